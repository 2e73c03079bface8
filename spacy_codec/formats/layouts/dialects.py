"""Passing a record to the reader or writer of its layout, for JSON, tables and Parquet alike."""

from collections.abc import Sequence
from typing import Any

from spacy.tokens import Doc

from ...records.record import Relation
from ...text import tags
from .. import fields, records
from ..files import require, require_object
from ..options import Options
from ..records import CharSpan, Json, Link, RecordFields, Words
from ..resolver import ReadState
from . import argilla, dygie, generic, hf, labelstudio, massive, offsets, predictions
from .schema import LAYOUTS, Schema

# The dialects with a structure of their own. Each module has `recognises`, `parse` and `dump`.
_DISTINCT: dict[str, Any] = {
    "label-studio": labelstudio,
    "dygie": dygie,
    "massive": massive,
}
NAMES = [*offsets.LAYOUTS, "hf", *_DISTINCT, *LAYOUTS]
_CLASS_WORDS = 3  # A longer string beside a text is another text, and not its class.
UPOS = "upos"  # The key of the tokens' parts of speech.
DESCRIBED = "described"  # The dialect's name for a schema that is not in `layouts.yml`.


def parse(values: Any, record: RecordFields, state: ReadState, text_fields: Any = None) -> Doc:
    """Build a record's Doc. `text_fields` names its texts, unless the options do."""
    format_data = record.setdefault("jsonl", {})
    if pair := as_object(values):
        values, format_data["pair"] = pair
    values = require_object(values)
    values.update(format_data.get("added", {}))
    record.setdefault("keys", list(values))
    record["meta"], cats = values, records.pop_cats(values)
    if aside := argilla.keep_submitted(values, state) | predictions.set_aside(values, state):
        record["verbatim"] = {**record.get("verbatim", {}), "stale": aside}
    pos = _take_pos(values, format_data)
    doc = _parse(values, record, state, state.options.fields or text_fields)
    if pos:
        records.set_pos(doc, Words.of(doc), pos)
    doc.cats = doc.cats or cats
    return doc


def as_object(values: Any) -> tuple[Json, bool | str] | None:
    """Convert a pair of a text and its labels to an object. Also return the kind of pair."""
    match values:
        case [str() as text, dict() as labels]:
            return {"text": text, **labels}, True
        case [str() as text, list() as spans]:
            if (" " in text or spans) and all(map(offsets.is_span, spans)):
                return {"text": text, "entities": spans}, "spans"
        case [str() as text, str() as name]:
            if 0 < len(name.split()) <= _CLASS_WORDS and not tags.is_tag(name):
                return {"text": text, "cats": {name: 1.0}}, "class"
    return None


def as_pair(values: Json, kind: bool | str) -> Any:
    """Convert an object back to a pair, unless it has more than such a pair can hold."""
    if kind == "class":
        is_pair = values.keys() == {"text", "cats"} and len(values["cats"]) == 1
        return [values["text"], *values["cats"]] if is_pair else values
    text = values.pop("text")
    has_only_spans = kind == "spans" and values.keys() == {"entities"}
    return [text, values["entities"] if has_only_spans else values]


def _take_pos(values: Json, format_data: Json) -> list[str]:
    """Remove and return the tokens' parts of speech, if the record has them."""
    pos, tokens = values.get(UPOS), values.get(hf.tokens_key(values) or "")
    is_strings = isinstance(pos, list) and all(type(tag) is str for tag in pos)
    if is_strings and pos and tokens and len(pos) == len(tokens):
        format_data[UPOS] = True
        return values.pop(UPOS)
    return []


def is_distinct(values: Json) -> bool:
    """Return whether a record is in one of the dialects that have a structure of their own."""
    return any(dialect.recognises(values) for dialect in _DISTINCT.values())


def _parse(values: Json, record: RecordFields, state: ReadState, text_fields: Any) -> Doc:
    if (layout := state.layout) and layout.texts:
        rows = (name for name, row in LAYOUTS.items() if row is layout)
        record["jsonl"]["dialect"] = next(rows, DESCRIBED)
        return generic.parse(values, record, record["jsonl"], layout, state)
    for name, dialect in _DISTINCT.items():
        if dialect.recognises(values):
            record["jsonl"]["dialect"] = name
            return dialect.parse(values, record, state)
    key = hf.tags_key(values, state.label_names)
    if key is not None and not state.options.fields:
        return hf.parse(values, key, record, state)
    texts = {name: require(values, name, str) for name in fields.choose(values, text_fields)}
    for name in texts:
        del values[name]
    record["text_key"] = next(iter(texts))
    text = texts.pop(record["text_key"])
    if "annotation_id" in values:
        labelstudio.refuse_path(text)
    records.check_size(len(text) + sum(map(len, texts.values())), 0)
    if hf.has_answers(values):
        doc = hf.parse_answers(values, text, record, state)
    elif key := hf.spaced_key(values, text):
        doc = hf.parse_spaced(values, key, text, record, state.lang)
    else:
        doc = offsets.parse(values, text, record, state)
    if texts:
        doc._.codec_fields = texts
    return doc


def is_labelled(values: Json, texts: Sequence[str]) -> bool:
    """Return whether a table's row has spans in any dialect, beside its text fields `texts`."""
    others = {key: value for key, value in values.items() if key not in texts}
    return bool(
        any(dialect.recognises(values) for dialect in (dygie, massive))
        or hf.tags_key(values) is not None
        or hf.has_answers(others)
        or offsets.is_judged(others)
        or hf.spaced_key(others, str(values[texts[0]]))
        or offsets.list_key(others)
    )


def dump(doc: Doc, dialect: str | None, options: Options) -> tuple[Json | None, list[CharSpan]]:
    """Return a Doc's text and labels as fields, or None if it is skipped, and the spans lost."""
    record = records.record_of(doc)
    format_data = record.get("jsonl", {})
    key = "text" if dialect else record.get("text_key", "text")
    cats = {"cats": doc.cats} if doc.cats else {}
    values: Json | None
    lost: list[CharSpan] = []
    name = dialect or format_data.get("dialect")
    has_doccano_relations = "from_id" in str(format_data.get("linking"))
    if name == "doccano" and doc._.codec_relations is not None and not has_doccano_relations:
        name = "doccano-relations"
    if name in LAYOUTS or name == DESCRIBED:
        format_data = format_data if name == format_data.get("dialect") else {}
        layout = (
            Schema.model_validate(format_data["layout"])
            if "layout" in format_data
            else LAYOUTS[name]
        )
        values, lost = generic.dump(doc, format_data, layout)
    elif name in _DISTINCT:
        values, lost = _DISTINCT[name].dump(
            doc, format_data if name == format_data.get("dialect") else {}
        )
        cats = {} if values and "intent" in values else cats
    elif dialect == "hf" or (not dialect and "tags" in format_data):
        values, lost = hf.dump(doc, format_data, options)
    elif not dialect and "spaced" in format_data:
        values, lost = hf.dump_spaced(doc, format_data, key, options)
    elif not dialect and "answers" in format_data:
        answers, lost = hf.dump_answers(doc, format_data)
        values = answers and {key: doc.text, **answers}
    else:
        values = {key: doc.text, **offsets.dump(doc, format_data, dialect)}
    pos = {UPOS: records.pos_of(doc, Words.of(doc))} if UPOS in format_data and not dialect else {}
    return values and {**values, **pos, **cats}, lost


def can_dump(doc: Doc, format_data: Json, dialect: str | None) -> bool:
    """Return whether `dump` gives a record for the Doc, and does not skip it."""
    if layout := layout_of(format_data, dialect):
        if all(spec.at for spec in layout.spans) and all(x.at for x in layout.relations or ()):
            return True  # Its lists may be empty.
        same_layout = dialect in (None, format_data.get("dialect"))
        return generic.dump(doc, format_data if same_layout else {}, layout)[0] is not None
    has_answers = not dialect and "answers" in format_data
    return not has_answers or hf.dump_answers(doc, format_data)[0] is not None


def named(options: Options) -> str | None:
    """Return the dialect or named layout that the options ask for, if any."""
    return options.format if options.format in NAMES else None


def layout_of(format_data: Json, dialect: str | None = None) -> Schema | None:
    """Return the schema of the named `dialect`, or else the one that a record was read with."""
    if "layout" in format_data and not dialect:
        return Schema.model_validate(format_data["layout"])
    return LAYOUTS.get(dialect or format_data.get("dialect", ""))


def unsupported_relations(
    doc: Doc, links: list[Link], format_data: Json, dialect: str | None
) -> list[Relation]:
    """Return the relations that `dump` leaves out."""
    name = dialect or format_data.get("dialect") or ("hf" if "tags" in format_data else None)
    if layout := layout_of(format_data, dialect):
        lists = layout.relations or ()
        capacity = len(links) if any(spec.at for spec in lists) else len(lists)
        return [link.relation for link in links[capacity:]]
    if name == "hf" and not format_data.keys() >= {"linking", "tags"}:
        flat = hf.tagged_spans(doc)
        return [x.relation for x in links if x.head not in flat or x.child not in flat]
    has_none = name == "massive" or (not dialect and format_data.keys() & ("spaced", "answers"))
    return [link.relation for link in links] if has_none else []
