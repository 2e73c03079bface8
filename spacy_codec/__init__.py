"""Translate span-labelled text and keep its labels."""

from importlib import import_module
from typing import Any

from .errors import CodecError

__version__ = "0.3.0"
__all__ = ["CodecError", "__version__", "project_dataset", "register_extensions"]


def register_extensions() -> None:
    """Add `doc._.projected` and the other extensions, as making any pipeline also does."""
    import_module(".pipeline.extensions", __name__)


def project_dataset(dataset: Any, to: str, **settings: Any) -> Any:
    """Translate a Hugging Face `Dataset` or `DatasetDict` into the language `to`, with its spans.

    `settings` are the component's, and `onto`, `nlp`, `fields`, `layout` and `label_names`.
    """
    return import_module(".runner.splits", __name__).project_dataset(dataset, to, **settings)
