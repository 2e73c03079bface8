"""Words, tokens and sentences. Only `tokens` and `sentences` need spaCy."""
