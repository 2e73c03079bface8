"""The names by which a dataset numbers its tags and its spans' labels."""

from collections.abc import Mapping
from typing import Any

from spacy.tokens import Doc

from ..segment import tags
from .records import record_of


def rename_classes(doc: Doc, rename: Mapping[str, str]) -> Doc:
    """Make them follow its spans' new labels. Those of the record as a whole stay."""
    if not rename:
        return doc
    record = record_of(doc)
    own = record.get("jsonl", {})
    if "names" in own:
        own["names"] = _renamed(own["names"], rename)
        record.get("verbatim", {}).pop("tags", None)  # Or the old numbers could be written.
    for key, names in own.get("classes", {}).items():
        if isinstance(names, dict) and key != "relations":
            own["classes"][key] = _renamed(names, rename)
    return doc


def _renamed(names: Any, rename: Mapping[str, str]) -> Any:
    if isinstance(names, dict):
        return {key: _renamed(inner, rename) for key, inner in names.items()}
    return list(dict.fromkeys(_new_name(name, rename) for name in names))


def _new_name(name: str, rename: Mapping[str, str]) -> str:
    tag = tags.normal(name)
    if tags.is_tag(name) and tag[2:] in rename:
        return tag[:2] + rename[tag[2:]]
    return rename.get(name, name)
