"""Joining a labelled record to the translation that the user supplies with `--onto`."""

import re

from spacy.tokens import Doc

from ..errors import CodecError
from ..pipeline.extensions import supply
from ..text.tokens import token_ranges
from .lines import conll
from .records import is_blank, record_of

# Fields that label a record or link its spans. A bare number is a column with no header.
_LABEL_FIELD = re.compile(
    r"label|intent|class|categor|sentiment|answer|accept|relation|coref|^(\d+|cats|tags?)$", re.I
)
_VERBATIM_WITHOUT_LABELS = ("digest", "words", "rows", "comments")


def pair(source: Doc, target: Doc) -> Doc:
    """Attach `target` to `source` as its translation, and return the modified `source`.

    The target provides its text, tokens, further text fields, ids and comments, but none of its
    labels.
    """
    source_record, target_record = record_of(source), record_of(target)
    # If the file had no tokens, the Doc's were split at its gold spans and would reveal them.
    tokens = None if target_record.get("untokenized") else token_ranges(target)
    supply(source, target.text, tokens=tokens, fields=_fields(source, target))
    if "conll" in target_record:
        target_record = conll.without_labels(
            target_record, source_record, source.has_annotation("POS") and is_blank(source)
        )
    record = source_record.copy()
    record.pop("verbatim", None)
    meta = {
        key: value
        for key, value in target_record.get("meta", {}).items()
        if not _LABEL_FIELD.search(key)
    }
    record["meta"] = {**source_record.get("meta", {}), **meta}
    record["untokenized"] = tokens is None and bool(source_record.get("untokenized"))
    if "conll" in target_record:
        record["conll"] = target_record["conll"]
    if "squad" in target_record and "squad" in source_record:
        record["squad"] = {
            **target_record["squad"],
            "questions": source_record["squad"]["questions"],
        }
    if as_read := target_record.get("verbatim"):
        record["verbatim"] = {
            key: as_read[key] for key in _VERBATIM_WITHOUT_LABELS if key in as_read
        }
    source._.codec_record = record
    return source


def _fields(source: Doc, target: Doc) -> dict[str, str] | None:
    """Return the target's further texts under the source's names, matched by name or by order."""
    source_fields, target_fields = source._.codec_fields or {}, target._.codec_fields or {}
    if not source_fields or not target_fields:
        return None
    if source_fields.keys() <= target_fields.keys():
        return {name: target_fields[name] for name in source_fields}
    if len(source_fields) == len(target_fields) and not source_fields.keys() & target_fields.keys():
        return dict(zip(source_fields, target_fields.values(), strict=True))
    absent = ", ".join(repr(name) for name in source_fields if name not in target_fields)
    raise CodecError(
        f"The translation of {source.text[:40]!r} lacks the question or field {absent}. "
        "--onto needs the same records, with the same fields, in the same order."
    )
