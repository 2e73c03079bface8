"""Joining a labelled record to its supplied translation."""

import re

from spacy.tokens import Doc

from ..errors import CodecError
from ..pipeline.extensions import supply
from ..text.tokens import token_ranges
from .lines import conll
from .records import is_blank, record_of

# Fields that label a record or link its spans. A bare number is a column with no header.
_LABEL = re.compile(
    r"label|intent|class|categor|sentiment|answer|accept|relation|coref|^(\d+|cats|tags?)$", re.I
)
_UNLABELLED = ("digest", "words", "rows", "comments")  # Of what a target kept verbatim.


def pair(source: Doc, target: Doc) -> Doc:
    """Supply `target` as the translation of `source`, which is changed and returned.

    The target gives its text, tokens, further texts, ids and comments, and none of its labels.
    """
    ours, theirs = record_of(source), record_of(target)
    # Tokens that the file did not have were cut at its gold spans, and would give those away.
    tokens = None if theirs.get("untokenized") else token_ranges(target)
    supply(source, target.text, tokens=tokens, fields=_fields(source, target))
    if "conll" in theirs:
        theirs = conll.without_labels(
            theirs, ours, source.has_annotation("POS") and is_blank(source)
        )
    record = ours.copy()
    record.pop("verbatim", None)
    meta = {key: value for key, value in theirs.get("meta", {}).items() if not _LABEL.search(key)}
    record["meta"] = {**ours.get("meta", {}), **meta}
    record["untokenized"] = tokens is None and bool(ours.get("untokenized"))
    if "conll" in theirs:
        record["conll"] = theirs["conll"]
    if "squad" in theirs and "squad" in ours:
        record["squad"] = {**theirs["squad"], "questions": ours["squad"]["questions"]}
    if as_read := theirs.get("verbatim"):
        record["verbatim"] = {key: as_read[key] for key in _UNLABELLED if key in as_read}
    source._.codec_record = record
    return source


def _fields(source: Doc, target: Doc) -> dict[str, str] | None:
    """The target's further texts under the source's names: matched by name, or else by order."""
    ours, theirs = source._.codec_fields or {}, target._.codec_fields or {}
    if not ours or not theirs:
        return None
    if ours.keys() <= theirs.keys():
        return {name: theirs[name] for name in ours}
    if len(ours) == len(theirs) and not ours.keys() & theirs.keys():
        return dict(zip(ours, theirs.values(), strict=True))
    absent = ", ".join(repr(name) for name in ours if name not in theirs)
    raise CodecError(
        f"The translation of {source.text[:40]!r} lacks the question or field {absent}. "
        "--onto needs the same records, with the same fields, in the same order."
    )
