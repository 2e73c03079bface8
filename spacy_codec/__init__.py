"""Translate span-labelled text and keep its labels."""

from importlib import import_module

from .errors import CodecError

__version__ = "0.2.0"
__all__ = ["CodecError", "__version__", "register_extensions"]


def register_extensions() -> None:
    """Add `doc._.projected` and the other extensions, as making any pipeline also does."""
    import_module(".pipeline.extensions", __name__)
