"""MASSIVE and SLURP records, whose slots are marked as in `wake me at [time : five]`."""

import re

from spacy.tokens import Doc

from ...errors import CodecError
from ...text.words import squeezed
from .. import inline, records
from ..files import require
from ..records import CharSpan, Json, RecordFields
from ..resolver import ReadState

_SLOT = re.compile(r"\[(?P<label>[^][:]+?) : (?P<text>[^][]+)\]")
_KEYS = {"annot_utt": "utt", "sentence_annotation": "sentence"}  # The marked text and the plain.


def recognises(values: Json) -> bool:
    return any(key in values for key in _KEYS)


def parse(values: Json, record: RecordFields, state: ReadState) -> Doc:
    """Return a record's Doc. The fields that it uses are removed from `values`."""
    key = next(key for key in _KEYS if key in values)
    bare, slots = inline.unbracketed(require(values, key, str), _SLOT)
    text = require(values, _KEYS[key], str, bare)
    # In unspaced scripts, the marked text has spaces that the plain one lacks.
    bare_indices, text_indices = _visible_indices(bare), _visible_indices(text)
    if squeezed(bare).lower() != squeezed(text).lower() or len(bare_indices) != len(text_indices):
        raise CodecError(f"{key!r} does not spell {_KEYS[key]!r}. Mark slots as [label : text].")
    to_text, spans = dict(zip(bare_indices, text_indices, strict=True)), []
    for start, end, slot in slots:
        # A slot of nothing but spaces becomes an empty span.
        inside = [to_text[at] for at in range(start, end) if at in to_text] or [0, -1]
        spans.append(CharSpan(inside[0], inside[-1] + 1, slot["label"]))
    values.pop(key)
    values.pop(_KEYS[key], None)
    intent = values.pop("intent") if isinstance(values.get("intent"), str) else ""
    record["jsonl"]["marked"] = key
    return records.with_intent(records.build(state.lang, text, record, spans), intent)


def _visible_indices(text: str) -> list[int]:
    return [at for at, letter in enumerate(text) if not letter.isspace()]


def dump(doc: Doc, format_data: Json) -> tuple[Json, list[CharSpan]]:
    """Return a Doc's record, and the spans that cannot be written in brackets."""
    text, bracketed, lost = inline.bracketed(doc, _SLOT, _wrap)
    key = format_data.get("marked", "annot_utt")
    values = {_KEYS[key]: text, key: bracketed}
    if doc.cats and (intent := records.intent_of(doc)):
        values["intent"] = intent
    return values, lost


def _wrap(text: str, span: CharSpan) -> str:
    return f"[{re.sub(r'[][:]', '_', span.label)} : {text}]"
