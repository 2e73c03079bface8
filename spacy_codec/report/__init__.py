"""HTML views of projections: the review page for a corpus, and one Doc for a notebook."""

from .page import Report, show

__all__ = ["Report", "show"]
