"""Formats whose files have a structure of their own, from one tool or data set."""
