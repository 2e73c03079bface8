"""Reviewers' corrections: reading, merging and applying them, and auditing a corpus with them."""
