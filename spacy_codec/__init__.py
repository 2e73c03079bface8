"""Translate span-labelled text and keep its labels."""

from .errors import CodecError

__version__ = "0.1.0"
__all__ = ["CodecError", "__version__"]
