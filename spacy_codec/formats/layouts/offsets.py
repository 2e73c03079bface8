"""JSON records with a text and character offsets, as Prodigy, spaCy and doccano write them."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from spacy.tokens import Doc, Token

from ...errors import CodecError
from ...pipeline.extensions import get_projection, missing_of
from ...records.record import UNTYPED, Relation
from ...text.offset_fields import RELATIONS, WHOLE
from .. import records
from ..files import brief, json_copy, require
from ..options import DEFAULTS
from ..records import ENTS, NESTED, CharSpan, Json, RecordFields, Words
from ..resolver import ReadState
from . import find_spans, linking
from .schema import Schema

_LIST_KEYS = ("spans", "entities", "ents", "label", "labels", "annotation")
DECLINED = ("reject", "ignore")  # Prodigy's negative answers, for a record or for one span.
_USUAL_KEYS = ("start", "end", "label")
DOCCANO_KEYS = ("start_offset", "end_offset", "label")
# What tools call a span's start and end, and its label.
_OFFSET_KEYS = [
    DOCCANO_KEYS[:2],
    _USUAL_KEYS[:2],
    ("start_char", "end_char"),
    ("begin", "end"),
    ("from", "to"),
]
_LABEL_KEYS = ("label", "labels", "entity", "entity_group", "type", "tag", "kind")
# Like `text`, these keys may repeat the span's text.
_QUOTE_KEYS = ("word", "value", "mention", "body", "surface", "span_text", "phrase")
# The format data of each dialect that `--output-format` can name.
LAYOUTS: dict[str, Json] = {
    "prodigy": {"key": "spans"},
    "doccano": {"key": "label", "triples": True},
    "spacy-pairs": {"key": "entities", "triples": True},
    "label-studio-min": {"key": "label", "span_keys": ("start", "end", "labels")},
}
_ENDS = {end: {x: f"{end}_span.{x}" for x in (*_USUAL_KEYS, "id")} for end in ("head", "child")}
_PRODIGY = Schema.model_validate(
    {
        "relations": [
            {"at": at, "label": "label", **_ENDS} for at in ("relations.*", linking.CLUSTERS)
        ]
    }
)


def parse(values: Json, text: str, record: RecordFields, state: ReadState) -> Doc:
    """Build a record's Doc, and remove its fields from `values`. The rest pass through."""
    key, group, is_annotated = spans_key(values), state.options.spans_key, is_judged(values)
    items = [
        single for item in (values.pop(key) if key else []) for single in _one_label_each(item)
    ]
    records.check_size(len(text), len(items))
    if declined := [x for x in items if isinstance(x, dict) and x.get("answer") in DECLINED]:
        items = [item for item in items if item not in declined]
        record["verbatim"] = {**record.get("verbatim", {}), "declined": declined}
    spans = [_read_span(item, text, state) for item in items]
    format_data = record["jsonl"]
    format_data.update(key=key, **_style_of(items, spans, text), group=group)
    if any(map(RELATIONS.fullmatch, values)):  # Relations may use any of a span's ids.
        ids = (str(_id_of(item).get("id", "")) for item in items)
        spans = [span._replace(id=id) for span, id in zip(spans, ids, strict=True)]
    relations = linking.take(values, format_data, spans, text, state)
    listed, further_ends = spans[: len(items)], spans[len(items) :]
    listed, format_data["extras"] = _with_ids(listed, items, bool(relations))
    spans = listed + further_ends
    content = _take_tokens(values, text, record)
    unannotated = [*require(values, "unannotated", list, []), *declined]
    missing = [_read_span(item, text, state, "-")[:2] for item in unannotated]
    if key and values.get("_view_id") == "ner":  # Prodigy asked only whether these spans are right.
        missing = [(0, len(text))]
    values.pop("unannotated", None)
    grouped = records.assign_groups(spans, group) if key or is_annotated or spans else None
    return records.build(state.lang, content, record, grouped, missing=missing, relations=relations)


def take_stored_relations(doc: Doc, format_data: Json) -> list[Relation]:
    """Remove and parse the relations that releases before 0.3 stored as they were read."""
    values = {"relations": json_copy(format_data.pop("relations"))}
    spans = []
    for id, items in format_data["extras"].items():
        for item in items:
            start, end, label = (item.get(key, 0) for key in span_keys(item))
            spans.append(CharSpan(start, end, label, id=id))
    source_text = (get_projection(doc) or {}).get("source", doc.text)
    state = ReadState(doc.lang_, DEFAULTS)
    try:
        return linking.take(values, format_data, spans, source_text, state) or []
    except CodecError:  # They pass through as an unknown field, as they did then.
        records.record_of(doc).setdefault("meta", {}).update(values)
        return []


def _with_ids(
    spans: list[CharSpan], items: list[Any], has_relations: bool
) -> tuple[list[CharSpan], Json]:
    """Give the spans ids if their order or extra fields matter. Also return the items by id."""
    has_fields = any(isinstance(item, dict) and set(item) - {*span_keys(item)} for item in items)
    if spans == sorted(spans) and not (has_fields or has_relations):
        return spans, {}
    named = [span._replace(id=span.id or f"#{n}") for n, span in enumerate(spans)]
    extras: Json = {}
    for span, item in zip(named, items, strict=True):
        extras.setdefault(span.id, []).append(item if isinstance(item, dict) else {})
    return named, extras


def _style_of(items: list[Any], spans: list[CharSpan], text: str) -> Json:
    """Return whether spans are lists or objects, their keys, and the keys that quote them."""
    pairs = zip(items, spans, strict=True)
    objects = [(item, text[span.start : span.end]) for item, span in pairs if type(item) is dict]
    return {
        "triples": any(isinstance(item, list) for item in items),
        "span_keys": span_keys(objects[0][0]) if objects else _USUAL_KEYS,
        "repeats": [
            key for key in _QUOTE_KEYS if all(item.get(key) == quote for item, quote in objects)
        ],
    }


def _take_tokens(values: Json, text: str, record: RecordFields) -> str | Words:
    if not (tokens := require(values, "tokens", list, [])):
        return text
    words = Words([each if isinstance(each, str) else _word(each, text) for each in tokens], text)
    if not words.fits:
        raise CodecError("The tokens do not spell the text. Correct or remove 'tokens'.")
    record["jsonl"]["strings"] = isinstance(tokens[0], str)
    record["verbatim"] = {**record.get("verbatim", {}), "tokens": values.pop("tokens")}
    return words


def is_judged(values: Json) -> bool:
    """Return whether Prodigy or Label Studio says that a person annotated the record."""
    # A Prodigy record with an `accept` list was annotated for classes, and not for spans.
    in_prodigy = values.get("answer") == "accept" and "accept" not in values
    return in_prodigy or bool(values.get("annotation_id"))


def _word(token: Any, text: str) -> str:
    """Return a token's text. spaCy's JSON has only its offsets."""
    if isinstance(token, dict) and "text" not in token:
        return text[require(token, "start", int) : require(token, "end", int)]
    return require(token, "text", str, "")


def spans_key(values: Json) -> str | None:
    """Return the key of a record's spans: a usual key, or else that of its only list of spans."""
    keys = [key for key in _LIST_KEYS if _holds_spans(key, values.get(key))]
    lists = {key: value for key, value in values.items() if isinstance(value, list) and value}
    others = [key for key in lists.keys() - {"tokens"} if all(map(is_span, lists[key]))]
    filled = [key for key in keys if values[key]] or (others if len(others) == 1 else [])
    return next(iter(filled or keys), None)


def list_key(values: Json) -> str | None:
    """Return a record's `spans_key`, ignoring any usual key that holds no list."""
    return spans_key({key: value for key, value in values.items() if isinstance(value, list)})


def is_span(item: Any) -> bool:
    if isinstance(item, dict):
        *offsets, label = map(item.get, span_keys(item))
        return label is not None and all(WHOLE.fullmatch(str(offset)) for offset in offsets)
    return isinstance(item, list) and list(map(type, item)) == [int, int, str]


def has_own_label(item: Any, text: str) -> bool:
    """Return whether a span's label differs from its text. The key `entity` may hold either."""
    if not isinstance(item, dict):
        return True
    start, end, label = map(item.get, span_keys(item))
    return label != text[int(float(str(start))) : int(float(str(end)))]


def span_keys(item: Json) -> tuple[str, ...]:
    """Return the keys of a span object's start, end and label."""
    offsets = next((pair for pair in _OFFSET_KEYS if pair[0] in item), _USUAL_KEYS[:2])
    return *offsets, next((name for name in _LABEL_KEYS if name in item), "label")


def _one_label_each(item: Any) -> list[Any]:
    """Return a copy of a span for each of its labels, as Label Studio gives it a list of them."""
    if isinstance(item, dict) and span_keys(item)[2] == "labels":
        return [{**item, "labels": [label]} for label in require(item, "labels", list)]
    return [item]


def _holds_spans(key: str, value: Any) -> bool:
    """Return whether a usual key holds spans. Some of these keys can also hold classes."""
    if key == "annotation":
        return isinstance(value, list) and all(map(is_span, value))
    if key.startswith("label"):
        return isinstance(value, list) and all(isinstance(item, list | dict) for item in value)
    if value is not None and not isinstance(value, list):
        raise CodecError(f"{key!r} must be a list of spans, not {brief(value)}.")
    return value is not None


def _read_span(item: Any, text: str, state: ReadState, label: str | None = None) -> CharSpan:
    """Parse a span's object or triple. A given `label` replaces its own, which it may lack."""
    if isinstance(item, list) and len(item) == 3:
        item = dict(zip(_USUAL_KEYS, item, strict=True))
    start_key, end_key, label_key = span_keys(item) if isinstance(item, dict) else _USUAL_KEYS
    start, end = require(item, start_key, int), require(item, end_key, int)
    start, end = state.offsets.locate(text, start, end, item.get("text"))
    if not label:
        holder = item
        if label_key in item:
            holder = {label_key: item["labels"][0] if label_key == "labels" else item[label_key]}
        is_number = type(holder.get(label_key)) is int
        label = str(holder[label_key]) if is_number else require(holder, label_key, str)
    if not label.strip():
        raise CodecError(f"The span {brief(item)} has an empty label. Give it one.")
    id, kb_id = ("" if item.get(key) is None else str(item[key]) for key in ("id", "kb_id"))
    # In Rasa, whose label is called `entity`, `group` means something else.
    group = ENTS if label_key == "entity" else require(item, "group", str, ENTS)
    return CharSpan(start, end, label, group, id, kb_id)


def dump(doc: Doc, format_data: Json, dialect: str | None) -> Json:
    """Return a Doc's tokens, spans and relations, in the `dialect` or else as they were read."""
    record, as_read = records.record_of(doc), records.verbatim(doc)
    order = {id: n for n, id in enumerate(format_data.get("extras", ()))}
    spans = sorted(records.mentions_of(doc), key=lambda span: (order.get(span.id, 0), span))
    is_annotated = not records.is_blank(doc)
    is_prodigy = dialect == "prodigy" or (not dialect and not format_data and is_annotated)
    if is_converted := bool(dialect and dialect != _dialect_of(format_data)):
        format_data = LAYOUTS[str(dialect)]
    keeps_schema = "linking" in format_data and "tags" not in format_data and not is_prodigy
    schema = Schema.model_validate(format_data["linking"]) if keeps_schema else _PRODIGY
    # Spans that are only the ends of relations are written within those relations.
    ends = [
        span for span in spans if span.group == linking.ENDS and schema.span_specs[0].has_location
    ]
    spans = [span for span in spans if span not in ends]
    needs_no_list = not spans and not dialect and (ends or is_judged(record.get("meta", {})))
    key = None
    if is_annotated:
        key = format_data.get("key") or (None if needs_no_list else "spans")

    values: Json = {}
    had_strings = format_data.get("strings")
    as_strings = had_strings and not is_prodigy
    tokens = [token.text for token in doc if token.text.strip() or not as_strings]
    words = Words(tokens, doc.text)
    if "tokens" in as_read and not is_converted and not (is_prodigy and had_strings):
        values["tokens"] = as_read["tokens"]
    elif is_prodigy or not (record.get("untokenized") or is_converted):
        values["tokens"] = tokens if as_strings else list(map(_token, doc))

    if key:
        values[key] = _items(spans, doc, words, format_data, is_prodigy)
    if key and not is_converted and "declined" in as_read:
        values[key] += as_read["declined"]
    elif key and (missing := missing_of(doc)):
        values["unannotated"] = [{"start": start, "end": end} for start, end in missing]

    items = values.get(key or "", ())
    pairs = enumerate(zip(spans, items, strict=False))
    references = {span.id: {"index": n, **_id_of(item)} for n, (span, item) in pairs}
    references |= {span.id: {} for span in ends}
    same_layout = keeps_schema or _has_prodigy_relations(format_data)
    relations = linking.dump(doc, schema, same_layout, doc.text, references)
    if schema.span_specs[0].start == _PRODIGY.span_specs[0].start:
        with_tokens = not keeps_schema or all("token_start" in item for item in items)
        for relation in chain(*relations.values()):
            _add_token_indices(relation, words, ends, with_tokens)
    return values | relations


def _has_prodigy_relations(format_data: Json) -> bool:
    return "head_span.start" in str(format_data.get("linking"))


def _id_of(item: Any) -> Json:
    return {"id": item[key]} if (key := find_spans.id_key(item)) else {}


def _add_token_indices(
    relation: Json, words: Words, ends: list[CharSpan], with_tokens: bool
) -> None:
    """Add the token indices that Prodigy has for a relation's ends, and clear untyped labels."""
    for side in ("head", "child"):
        item = relation[f"{side}_span"]
        first, end = words.to_words(CharSpan(item["start"], item["end"], ""))[:2]
        item |= {"token_start": first, "token_end": end - 1} if with_tokens else {}
        relation[side] = end - 1
        if (item["start"], item["end"], UNTYPED) in (span[:3] for span in ends):
            item["label"] = None


def _items(
    spans: Sequence[CharSpan], doc: Doc, words: Words, format_data: Json, with_tokens: bool
) -> list[Any]:
    """Return each span's item, with its original extra fields and any projection score."""
    if format_data.get("triples"):
        return [list(span[:3]) for span in spans]
    as_read = {id: iter(items) for id, items in format_data.get("extras", {}).items()}
    origins, items = records.projection_fields(doc), []
    for span in spans:
        original = next(as_read.get(span.id, iter(())), None)
        items.append(
            _item(span, original, doc, words, format_data, with_tokens) | origins.get(span, {})
        )
    return items


def _stored_span_keys(format_data: Json) -> tuple[str, ...]:
    return tuple(format_data.get("span_keys") or _USUAL_KEYS)


def _dialect_of(format_data: Json) -> str | None:
    """Return the name of the dialect that a record was read in, if it has one."""
    if not format_data.get("key"):
        return None
    if format_data.get("pair"):
        return "spacy-pairs"
    if format_data.get("triples") or _stored_span_keys(format_data) == DOCCANO_KEYS:
        return "doccano"
    if _stored_span_keys(format_data)[2] == "labels":
        return "label-studio-min"
    is_prodigy = format_data["key"] == "spans" and _stored_span_keys(format_data) == _USUAL_KEYS
    return "prodigy" if is_prodigy else None


def _token(token: Token) -> Json:
    offsets = {"start": token.idx, "end": token.idx + len(token)}
    return {"text": token.text, **offsets, "id": token.i, "ws": bool(token.whitespace_)}


def _item(
    span: CharSpan,
    original: Json | None,
    doc: Doc,
    words: Words,
    format_data: Json,
    with_tokens: bool,
) -> Json:
    """Return one span's object. With `with_tokens`, it has token indices too."""
    item = dict(original or {})
    start_key, end_key, label_key = span_keys(item) if item else _stored_span_keys(format_data)
    item.update({start_key: span.start, end_key: span.end})
    if label_key == "labels":
        item.update(text="", labels=[span.label])
    elif str(item.get(label_key)) != span.label:
        item[label_key] = span.label
    for key in item.keys() & {"text", *format_data.get("repeats", ())}:
        item[key] = doc.text[span.start : span.end]
    if with_tokens or "token_start" in item:
        counted = words.to_words(span)
        item.update(token_start=counted.start, token_end=counted.end - 1)  # An inclusive end.
    if original is None:
        ids = {
            "id": "" if re.fullmatch(r"#\d+", span.id) else span.id,
            "kb_id": span.kb_id,
        }
        item.update({key: value for key, value in ids.items() if value})
        if span.group not in (ENTS, NESTED, format_data.get("group")):
            item["group"] = span.group
    return item
