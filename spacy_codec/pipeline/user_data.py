"""What a Doc holds beside its spans. It travels to the translation, or is named as left behind."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from spacy.tokens import Doc

from .. import languages
from ..records import relations
from ..records.record import Projection, SourceSpan, SpanExtension
from ..text.offset_fields import offset_keys, refers_to_text
from .relations import set_relations

EXTENSION = "._."  # spaCy keeps one in `user_data`, under this, its name, a start and an end.
_STAYING = {"LEMMA": "lemmas", "TAG": "fine-grained tags", "MORPH": "morphology", "DEP": "parse"}
LANGUAGE_KEY = re.compile(r"(lang|language|locale)(_?code)?", re.IGNORECASE)
_ABOUT = ("meta", "metadata", "jsonl", "data")  # Under these, fields are about the whole record.


def partition(doc: Doc, spans: Sequence[SourceSpan]) -> tuple[list[SpanExtension], list[str]]:
    """The values of extensions on these spans, and the names of all that cannot travel."""
    notes = []
    behind = [name for attribute, name in _STAYING.items() if doc.has_annotation(attribute)]
    behind += (doc._.codec_record or {}).get("behind", ())
    own = {key: value for key, value in doc.user_data.items() if not _is_ours(key)}
    offsets = (
        offset_keys({_name(key): value for key, value in own.items()}, len(doc.text)) if own else ()
    )
    for key, value in own.items():
        name, place = _name(key), _place(key)
        owners = [span for span in spans if (span.start, span.end) == place]
        if (place and not owners) or name in offsets or _describes(value, name, doc):
            behind.append(name)
        else:
            notes += [SpanExtension(span.group, span.index, key[1], value) for span in owners]
    return notes, list(dict.fromkeys(behind))


def copy_user_data(source: Doc, target: Doc, projection: Projection) -> None:
    """That which is about the Doc as a whole."""
    for key, value in source.user_data.items():
        if not (_is_ours(key) or _place(key) or _name(key) in projection.left_behind):
            target.user_data[key] = deepcopy(value)


def restate_language(fields: dict[Any, Any], projection: Projection) -> None:
    """A record's field that names the source's language is made to name the target's."""
    for key, value in fields.items():
        if key in _ABOUT and isinstance(value, dict):
            restate_language(value, projection)
        elif isinstance(value, str) and LANGUAGE_KEY.fullmatch(str(key)):
            fields[key] = languages.restated(value, projection.source_lang, projection.target_lang)


def attach(target: Doc, projection: Projection) -> None:
    """Give the target what follows its spans, wherever they are placed now."""
    if projection.relations:
        set_relations(target, relations.kept(projection))
    if names := {note.name for note in projection.notes}:
        for key in [key for key in target.user_data if _place(key) and key[1] in names]:
            del target.user_data[key]
        placed = {(span.source.group, span.source.index): span for span in projection.placed}
        for group, number, name, value in projection.notes:
            if span := placed.get((group, number)):
                moved: Any = EXTENSION, name, span.start, span.end
                target.user_data[moved] = deepcopy(value)


def _is_extension(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) == 4 and key[0] == EXTENSION


def _is_ours(key: Any) -> bool:
    name = str(key[1] if _is_extension(key) else key)
    return name.partition("_")[0] == "codec" or (_is_extension(key) and name == "translation")


def _place(key: Any) -> tuple[int, int | None] | None:
    """That of a span's extension, or of a token's, which has no end."""
    return key[2:] if _is_extension(key) and key[2] is not None else None


def _name(key: Any) -> str:
    if not _is_extension(key):
        return f"user_data[{key!r}]"
    owner = "doc" if key[2] is None else "token" if key[3] is None else "span"
    return f"{owner}._.{key[1]}"


def _describes(value: Any, key: str, doc: Doc) -> bool:
    """Whether it holds parts of the Doc, offsets in it, or a model's states for it."""
    members = list(value.values()) if isinstance(value, dict) else value
    if isinstance(members, list | tuple) and any(_describes(x, "", doc) for x in members):
        return True
    is_spacys = type(value).__module__.startswith("spacy") or isinstance(value, np.ndarray)
    return is_spacys or refers_to_text(key, value, doc.text, {len(doc)})
