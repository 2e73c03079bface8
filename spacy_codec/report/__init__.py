"""Projections to look at: a page for a corpus, and one pair for a notebook."""

from .page import Report, show

__all__ = ["Report", "show"]
