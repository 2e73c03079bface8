"""Reading and writing text files and tables, independently of any corpus format."""
