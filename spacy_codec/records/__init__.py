"""The record of a projected text, and its stored form. No spaCy here."""
