"""Containers: file types that can hold records of any layout, such as JSON, CSV and Parquet."""
