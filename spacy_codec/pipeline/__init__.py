"""The spaCy components, and the way between Docs and segments."""
