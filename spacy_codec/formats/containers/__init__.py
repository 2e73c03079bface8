"""Files that hold records of any layout: JSON, tables, Parquet and DocBin."""
