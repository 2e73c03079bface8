"""Transferring a Doc's `user_data`, which holds its extensions' values, to its translation.

A value about the whole Doc is copied, and a value on a span follows that span. Anything else would
be wrong for the translation, so it is only named in the projection's `left_behind`.
"""

import re
from collections.abc import Collection, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any

import numpy as np
from spacy.tokens import Doc

from .. import languages
from ..records import relations
from ..records.record import Projection, SourceSpan, SpanExtension
from ..text.offset_fields import offset_keys, refers_to_text
from .spans import set_relations

EXTENSION = "._."  # spaCy's key for an extension's value is (this, name, start, end).
RECORD: Any = (EXTENSION, "codec_record", None, None)
_RELATIONS: Any = (EXTENSION, "codec_relations", None, None)
_NOT_TRANSFERRED = {
    "LEMMA": "lemmas",
    "TAG": "fine-grained tags",
    "MORPH": "morphology",
    "DEP": "parse",
}
LANGUAGE_KEY = re.compile(r"(lang|language|locale)(_?code)?", re.IGNORECASE)
_ABOUT = ("meta", "metadata", "jsonl", "data")  # Under these, fields are about the whole record.


def partition(doc: Doc, spans: Sequence[SourceSpan]) -> tuple[list[SpanExtension], list[str]]:
    """Return the extension values on these spans, and the names of what cannot be transferred."""
    extensions = []
    behind = [name for attribute, name in _NOT_TRANSFERRED.items() if doc.has_annotation(attribute)]
    behind += (doc.user_data.get(RECORD) or {}).get("behind", ())
    user_values = {key: value for key, value in doc.user_data.items() if not _is_internal(key)}
    by_name = {_name(key): value for key, value in user_values.items()}
    offsets = offset_keys(by_name, len(doc.text)) if by_name else ()
    for key, value in user_values.items():
        name, span_range = _name(key), _offsets(key)
        owners = [span for span in spans if (span.start, span.end) == span_range]
        if (span_range and not owners) or name in offsets or _refers_to_doc(value, name, doc):
            behind.append(name)
        else:
            extensions += [SpanExtension(span.group, span.index, key[1], value) for span in owners]
    return extensions, list(dict.fromkeys(behind))


def transferable(source: Doc, left_behind: Collection[str]) -> dict[Any, Any]:
    """Return the part of a Doc's `user_data` that holds for its translation too, uncopied."""
    data: dict[Any, Any] = {
        key: value
        for key, value in source.user_data.items()
        if not (_is_internal(key) or _offsets(key) or _name(key) in left_behind)
    }
    if source.user_data.get(_RELATIONS) is not None:
        data[_RELATIONS] = []  # The target has none but those from `attach`.
    if (record := source.user_data.get(RECORD)) is not None:
        data[RECORD] = record
    return data


def restate_language(data: dict[Any, Any], projection: Projection) -> None:
    """Change each field of the record in this `user_data` that names the source language."""
    _restate(data.get(RECORD) or {}, projection)


def _restate(fields: dict[Any, Any], projection: Projection) -> None:
    for key, value in fields.items():
        if key in _ABOUT and isinstance(value, dict):
            _restate(value, projection)
        elif isinstance(value, str) and LANGUAGE_KEY.fullmatch(str(key)):
            fields[key] = languages.restated(value, projection.source_lang, projection.target_lang)


def attach(target: Doc, projection: Projection) -> None:
    """Set the relations and span extensions of a target Doc, at its spans' present offsets."""
    if projection.relations:
        set_relations(target, relations.kept(projection))
    if names := {extension.name for extension in projection.span_extensions}:
        for key in [key for key in target.user_data if _offsets(key) and key[1] in names]:
            del target.user_data[key]
        placed = {(span.source.group, span.source.index): span for span in projection.placed}
        for group, number, name, value in projection.span_extensions:
            if span := placed.get((group, number)):
                moved: Any = EXTENSION, name, span.start, span.end
                target.user_data[moved] = deepcopy(value)


def _is_extension(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) == 4 and key[0] == EXTENSION


@lru_cache(100)  # Every Doc has the same few keys.
def _is_internal(key: Any) -> bool:
    name = str(key[1] if _is_extension(key) else key)
    return name.partition("_")[0] == "codec" or (_is_extension(key) and name == "translation")


def _offsets(key: Any) -> tuple[int, int | None] | None:
    """Return the offsets in the key of a span's or token's extension. A token's has no end."""
    return key[2:] if _is_extension(key) and key[2] is not None else None


def _name(key: Any) -> str:
    if not _is_extension(key):
        return f"user_data[{key!r}]"
    owner = "doc" if key[2] is None else "token" if key[3] is None else "span"
    return f"{owner}._.{key[1]}"


def _refers_to_doc(value: Any, key: str, doc: Doc) -> bool:
    """Return whether a value holds parts of the Doc, offsets in it, or a model's states for it."""
    members = list(value.values()) if isinstance(value, dict) else value
    if isinstance(members, list | tuple) and any(_refers_to_doc(x, "", doc) for x in members):
        return True
    is_spacys = type(value).__module__.startswith("spacy") or isinstance(value, np.ndarray)
    return is_spacys or refers_to_text(key, value, doc.text, {len(doc)})
