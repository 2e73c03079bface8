"""People's corrections: reading them, applying them, and what they say of a corpus's quality."""
