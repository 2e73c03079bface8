"""Text files with a token or a sentence a line."""
