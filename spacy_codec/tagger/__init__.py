"""Training a tagger on projected data, and tagging with it. It needs no spaCy."""
