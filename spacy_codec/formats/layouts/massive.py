"""MASSIVE's and SLURP's records, with slots as in `wake me at [time : five]`."""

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
    key = next(key for key in _KEYS if key in values)
    bare, slots = inline.unbracketed(require(values, key, str), _SLOT)
    text = require(values, _KEYS[key], str, bare)
    # In unspaced scripts, the marked text has spaces that the plain one lacks.
    ours, theirs = ([at for at, x in enumerate(each) if not x.isspace()] for each in (bare, text))
    if squeezed(bare).lower() != squeezed(text).lower() or len(ours) != len(theirs):
        raise CodecError(f"{key!r} does not spell {_KEYS[key]!r}. Mark slots as [label : text].")
    places, mentions = dict(zip(ours, theirs, strict=True)), []
    for start, end, slot in slots:
        inside = [places[at] for at in range(start, end) if at in places] or [0, -1]
        mentions.append(CharSpan(inside[0], inside[-1] + 1, slot["label"]))
    values.pop(key), values.pop(_KEYS[key], None)
    intent = values.pop("intent") if isinstance(values.get("intent"), str) else ""
    record["jsonl"]["marked"] = key
    return records.with_intent(records.build(state.lang, text, record, mentions), intent)


def dump(doc: Doc, format_data: Json) -> tuple[Json, list[CharSpan]]:
    text, bracketed, lost = inline.bracketed(doc, _SLOT, _wrap)
    key = format_data.get("marked", "annot_utt")
    values = {_KEYS[key]: text, key: bracketed}
    if doc.cats and (intent := records.intent_of(doc)):
        values["intent"] = intent
    return values, lost


def _wrap(text: str, mention: CharSpan) -> str:
    return f"[{re.sub(r'[][:]', '_', mention.label)} : {text}]"
