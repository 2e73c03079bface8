"""One record as an object, in whichever dialect. JSON files, tables and Parquet all hold these."""

from collections.abc import Sequence
from typing import Any

from spacy.tokens import Doc

from .. import fields, records
from ..files import need, need_object
from ..options import Options
from ..parsing import Parsing
from ..records import Json, Mention, Record
from . import doubted, dygie, gliner, hf, labelstudio, massive, offsets

# Each has `recognises`, `parse` and `dump`. The others share their layouts, in `offsets` and `hf`.
_DISTINCT: dict[str, Any] = {
    "label-studio": labelstudio,
    "gliner": gliner,
    "dygie": dygie,
    "massive": massive,
}
NAMES = [*offsets.LAYOUTS, "hf", *_DISTINCT]


def parse(values: Any, record: Record, parsing: Parsing, wanted: Any = None) -> Doc:
    """`wanted` are the text fields, unless the options name them."""
    own = record.setdefault("jsonl", {})
    match values:
        case [str() as text, dict() as labels]:
            values, own["pair"] = {"text": text, **labels}, True
    record.setdefault("keys", list(need_object(values)))
    record["meta"], cats = values, records.pop_cats(values)
    if aside := doubted.set_aside(values, parsing):
        record["verbatim"] = {**record.get("verbatim", {}), "stale": aside}
    doc = _parse(values, record, parsing, parsing.options.fields or wanted)
    doc.cats = doc.cats or cats
    return doc


def _parse(values: Json, record: Record, parsing: Parsing, wanted: Any) -> Doc:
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
    records.check_size(len(text) + sum(map(len, texts.values())), 0)
    if isinstance(values.get("answers"), dict):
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
        any(dialect.recognises(values) for dialect in (gliner, dygie, massive))
        or hf.tags_key(values) is not None
        or isinstance(others.get("answers"), dict)
        or offsets.is_judged(others)
        or hf.spaced_key(others, str(values[texts[0]]))
        or offsets.spans_key({k: v for k, v in others.items() if isinstance(v, list)})
    )


def dump(doc: Doc, dialect: str | None, options: Options) -> tuple[Json | None, list[Mention]]:
    """The values that the Doc itself holds, or None if it must be left out; and the spans lost."""
    record = records.record_of(doc)
    own = record.get("jsonl", {})
    key = "text" if dialect else record.get("text_key", "text")
    cats = {"cats": doc.cats} if doc.cats else {}
    values: Json | None
    lost: list[Mention] = []
    if (name := dialect or own.get("dialect")) in _DISTINCT:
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
    return values and {**values, **cats}, lost


def named(options: Options) -> str | None:
    return options.format if options.format in NAMES else None
