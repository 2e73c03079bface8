"""Finding a source span in its translation. No spaCy here."""
