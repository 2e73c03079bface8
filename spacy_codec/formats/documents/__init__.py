"""Formats whose files have a structure of their own, defined by one tool or dataset."""
