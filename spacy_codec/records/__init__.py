"""A projected record, its filters and its stored form. Nothing here needs spaCy."""
