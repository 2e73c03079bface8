"""One record as an object, in whichever dialect. JSON files, tables and Parquet all hold these."""

from collections.abc import Sequence
from typing import Any

from spacy.tokens import Doc

from ...records.record import Relation
from ...text import tags
from .. import fields, records
from ..files import need, need_object
from ..options import Options
from ..parsing import Parsing
from ..records import CharSpan, Json, Link, RecordFields, Words
from . import argilla, described, doubted, dygie, hf, labelstudio, massive, offsets
from .description import LAYOUTS, Description
from .linking import ENDS

# Each has `recognises`, `parse` and `dump`. The others share their layouts, in `offsets` and `hf`.
_DISTINCT: dict[str, Any] = {
    "label-studio": labelstudio,
    "dygie": dygie,
    "massive": massive,
}
NAMES = [*offsets.LAYOUTS, "hf", *_DISTINCT, *LAYOUTS]
_CLASS_WORDS = 3  # A longer string beside a text is another text, and not its class.
UPOS = "upos"  # The key of the tokens' parts of speech.
DESCRIBED = "described"  # The dialect of a layout that has no row.


def parse(values: Any, record: RecordFields, parsing: Parsing, wanted: Any = None) -> Doc:
    """`wanted` are the text fields, unless the options name them."""
    own = record.setdefault("jsonl", {})
    if pair := as_object(values):
        values, own["pair"] = pair
    values = need_object(values)
    values.update(own.get("added", {}))
    record.setdefault("keys", list(values))
    record["meta"], cats = values, records.pop_cats(values)
    if aside := argilla.keep_submitted(values, parsing) | doubted.set_aside(values, parsing):
        record["verbatim"] = {**record.get("verbatim", {}), "stale": aside}
    pos = _take_pos(values, own)
    doc = _parse(values, record, parsing, parsing.options.fields or wanted)
    if pos:
        records.set_pos(doc, Words.of(doc), pos)
    doc.cats = doc.cats or cats
    return doc


def as_object(values: Any) -> tuple[Json, bool | str] | None:
    """Return a pair of a text and its labels as an object, and which kind of pair it is."""
    match values:
        case [str() as text, dict() as labels]:
            return {"text": text, **labels}, True
        case [str() as text, list() as spans] if " " in text or spans:
            return (
                ({"text": text, "entities": spans}, "spans")
                if all(map(offsets.is_span, spans))
                else None
            )
        case [str() as text, str() as name] if 0 < len(
            name.split()
        ) <= _CLASS_WORDS and not tags.is_tag(name):
            return {"text": text, "cats": {name: 1.0}}, "class"
    return None


def as_pair(values: Json, kind: bool | str) -> Any:
    """Undo `as_object`. A record with more than such a pair can hold stays an object."""
    if kind == "class":
        is_pair = values.keys() == {"text", "cats"} and len(values["cats"]) == 1
        return [values["text"], *values["cats"]] if is_pair else values
    text = values.pop("text")
    return [
        text,
        values["entities"] if kind == "spans" and values.keys() == {"entities"} else values,
    ]


def _take_pos(values: Json, own: Json) -> list[str]:
    pos, tokens = values.get(UPOS), values.get(hf.tokens_key(values) or "")
    if (
        isinstance(pos, list)
        and tokens
        and len(pos) == len(tokens)
        and all(type(x) is str for x in pos)
    ):
        own[UPOS] = True
        return values.pop(UPOS)
    return []


def is_distinct(values: Json) -> bool:
    return any(dialect.recognises(values) for dialect in _DISTINCT.values())


def _parse(values: Json, record: RecordFields, parsing: Parsing, wanted: Any) -> Doc:
    if (layout := parsing.layout) and layout.texts:
        rows = (name for name, row in LAYOUTS.items() if row is layout)
        record["jsonl"]["dialect"] = next(rows, DESCRIBED)
        return described.parse(values, record, record["jsonl"], layout, parsing)
    for name, dialect in _DISTINCT.items():
        if dialect.recognises(values):
            record["jsonl"]["dialect"] = name
            return dialect.parse(values, record, parsing)
    key = hf.tags_key(values, parsing.label_names)
    if key is not None and not parsing.options.fields:
        return hf.parse(values, key, record, parsing)
    texts = {name: need(values, name, str) for name in fields.choose(values, wanted)}
    for name in texts:
        del values[name]
    record["text_key"] = next(iter(texts))
    text = texts.pop(record["text_key"])
    if "annotation_id" in values:
        labelstudio.refuse_path(text)
    records.check_size(len(text) + sum(map(len, texts.values())), 0)
    if hf.has_answers(values):
        doc = hf.parse_answers(values, text, record, parsing)
    elif key := hf.spaced_key(values, text):
        doc = hf.parse_spaced(values, key, text, record, parsing.lang)
    else:
        doc = offsets.parse(values, text, record, parsing)
    if texts:
        doc._.codec_fields = texts
    return doc


def is_labelled(values: Json, texts: Sequence[str]) -> bool:
    """Whether a table's row has spans in any dialect, beside the text fields `texts`."""
    others = {key: value for key, value in values.items() if key not in texts}
    return bool(
        any(dialect.recognises(values) for dialect in (dygie, massive))
        or hf.tags_key(values) is not None
        or hf.has_answers(others)
        or offsets.is_judged(others)
        or hf.spaced_key(others, str(values[texts[0]]))
        or offsets.spans_key({k: v for k, v in others.items() if isinstance(v, list)})
    )


def dump(doc: Doc, dialect: str | None, options: Options) -> tuple[Json | None, list[CharSpan]]:
    """The values that the Doc itself holds, or None if it must be left out; and the spans lost."""
    record = records.record_of(doc)
    own = record.get("jsonl", {})
    key = "text" if dialect else record.get("text_key", "text")
    cats = {"cats": doc.cats} if doc.cats else {}
    values: Json | None
    lost: list[CharSpan] = []
    name = dialect or own.get("dialect")
    is_doccanos = "from_id" in str(own.get("linking"))
    if name == "doccano" and doc._.codec_relations is not None and not is_doccanos:
        name = "doccano-relations"
    if name in LAYOUTS or name == DESCRIBED:
        own = own if name == own.get("dialect") else {}
        layout = Description.model_validate(own["layout"]) if "layout" in own else LAYOUTS[name]
        values, lost = described.dump(doc, own, layout)
    elif name in _DISTINCT:
        values, lost = _DISTINCT[name].dump(doc, own if name == own.get("dialect") else {})
        cats = {} if values and "intent" in values else cats
    elif dialect == "hf" or (not dialect and "tags" in own):
        values, lost = hf.dump(doc, own, options)
    elif not dialect and "spaced" in own:
        values, lost = hf.dump_spaced(doc, own, key, options)
    elif not dialect and "answers" in own:
        answers, lost = hf.dump_answers(doc, own)
        values = answers and {key: doc.text, **answers}
    else:
        values = {key: doc.text, **offsets.dump(doc, own, dialect)}
    pos = {UPOS: records.pos_of(doc, Words.of(doc))} if UPOS in own and not dialect else {}
    return values and {**values, **pos, **cats}, lost


def named(options: Options) -> str | None:
    return options.format if options.format in NAMES else None


def layout_of(own: Json, dialect: str | None = None) -> Description | None:
    """The row of the table, or the user's own, that a record came in or is to be written in."""
    if "layout" in own and not dialect:
        return Description.model_validate(own["layout"])
    return LAYOUTS.get(dialect or own.get("dialect", ""))


def without_room(doc: Doc, links: list[Link], own: Json, dialect: str | None) -> list[Relation]:
    """The relations that `dump` leaves out."""
    name = dialect or own.get("dialect") or ("hf" if "tags" in own else None)
    if layout := layout_of(own, dialect):
        lists = layout.relations or ()
        room = len(links) if any(each.at for each in lists) else len(lists)
        return [link.relation for link in links[room:]]
    if name == "hf" and not own.keys() >= {"linking", "tags"}:
        # It numbers the spans that tags can hold.
        flat = records.flatten(x for x in records.mentions_of(doc) if x.group != ENDS)[0]
        return [x.relation for x in links if x.head not in flat or x.child not in flat]
    has_none = name == "massive" or (not dialect and own.keys() & ("spaced", "answers"))
    return [link.relation for link in links] if has_none else []
