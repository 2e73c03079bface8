"""Marking a model's predictions in their records, so that they are never taken for gold labels.

The mark is the field `unreviewed`, which passes between formats like any other. It holds a checksum
of the record's labels, so it stops applying when a person changes them.
"""

from collections.abc import Iterable
from hashlib import blake2b

from spacy.tokens import Doc

from ..pipeline.extensions import RESULT, projection_of
from ..records.record import CharSpan, Projection
from ..text.words import split_overlapping, squeezed
from .records import Json, intent_of, mentions_of, record_of

MARK = "unreviewed"


def mark(doc: Doc) -> Doc:
    """Mark the Doc's labels as a model's predictions, in place."""
    return _with_meta(doc, _meta_of(doc) | {MARK: _checksum_of(doc)})


def has_mark(doc: Doc) -> bool:
    return MARK in _meta_of(doc)


def is_unreviewed(doc: Doc, projection: Projection | None = None) -> bool:
    """Return whether a model labelled the Doc, and no person has changed or accepted its labels.

    projection: The projection that made the Doc, if it is stored beside the corpus and not on the
        Doc.
    """
    if _is_accepted_in_tool(doc):
        return False
    if projection := projection_of(doc) if doc.user_data.get(RESULT) else projection:
        projected = _checksum(projection.target, (span.mention for span in projection.placed))
        is_approved = all(sentence.is_approved for sentence in projection.sentences)
        return not is_approved and projected == _checksum(doc.text, mentions_of(doc))
    if has_mark(doc):
        return _meta_of(doc)[MARK] == _checksum_of(doc)
    spans_as_read = record_of(doc).get("jsonl", {}).get("extras", {}).values()
    return any(span.get("source_text") for spans in spans_as_read for span in spans)


def with_current_mark(doc: Doc) -> Doc:
    """Return a copy of a marked Doc, with its mark renewed, or removed if it has been reviewed."""
    if is_unreviewed(doc):
        return mark(doc.copy())
    return _with_meta(doc.copy(), {k: value for k, value in _meta_of(doc).items() if k != MARK})


def _is_accepted_in_tool(doc: Doc) -> bool:
    """Return whether Prodigy or Label Studio says that a person submitted the record."""
    meta, format_data = _meta_of(doc), record_of(doc).get("jsonl", {})
    is_task = (
        format_data.get("dialect") == "label-studio" and format_data["source"] != "predictions"
    )
    # Marked records are exported as `predictions`, so any annotation of theirs is a person's.
    # A projected corpus is exported as `annotations`, which only `completed_by` tells apart.
    is_submitted = is_task and (has_mark(doc) or "completed_by" in format_data["annotation"])
    return bool(is_submitted or meta.get("answer") == "accept" or meta.get("annotation_id"))


def _meta_of(doc: Doc) -> Json:
    return record_of(doc).get("meta", {})


def _with_meta(doc: Doc, meta: Json) -> Doc:
    doc._.codec_record = {**record_of(doc), "meta": meta}
    return doc


def _checksum_of(doc: Doc) -> str:
    return f"guess-{_checksum(doc.text, mentions_of(doc), intent_of(doc))}"


def _checksum(text: str, spans: Iterable[CharSpan], intent: str = "") -> str:
    """Hash the part of an annotation that every format keeps: each character's outermost label."""
    labels = [""] * len(text)
    outermost, _ = split_overlapping(sorted(spans, key=lambda span: (span.start - span.end, span)))
    for start, end, label, *_ in outermost:
        labels[start:end] = ["".join(filter(str.isalnum, label))] * (end - start)
    visible = [label for label, letter in zip(labels, text, strict=True) if not letter.isspace()]
    return blake2b(ascii((squeezed(text), visible, intent)).encode(), digest_size=4).hexdigest()
