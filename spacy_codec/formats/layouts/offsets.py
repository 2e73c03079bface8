"""JSON records with a text and character offsets: Prodigy's, spaCy's, doccano's and their like."""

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
from ..files import brief, plain, require
from ..options import DEFAULTS
from ..records import ENTS, NESTED, CharSpan, Json, RecordFields, Words
from ..resolver import ReadState
from . import find_spans, linking
from .schema import Schema

_KEYS = ("spans", "entities", "ents", "label", "labels", "annotation")
DECLINED = ("reject", "ignore")  # Prodigy's answers, to a record or to one span.
_USUAL = ("start", "end", "label")
_DOCCANO = ("start_offset", "end_offset", "label")
# What tools call a span's start and end, and its label.
_EDGES = [_DOCCANO[:2], _USUAL[:2], ("start_char", "end_char"), ("begin", "end"), ("from", "to")]
_LABELS = ("label", "labels", "entity", "entity_group", "type", "tag", "kind")
# Like `text`, these may repeat the span.
_REPEATS = ("word", "value", "mention", "body", "surface", "span_text", "phrase")
# How each dialect that can be asked for is laid out.
LAYOUTS: dict[str, Json] = {
    "prodigy": {"key": "spans"},
    "doccano": {"key": "label", "triples": True},
    "spacy-pairs": {"key": "entities", "triples": True},
    "label-studio-min": {"key": "label", "span_keys": ("start", "end", "labels")},
}
_ENDS = {end: {x: f"{end}_span.{x}" for x in (*_USUAL, "id")} for end in ("head", "child")}
_PRODIGY = Schema.model_validate(
    {
        "relations": [
            {"at": at, "label": "label", **_ENDS} for at in ("relations.*", linking.CLUSTERS)
        ]
    }
)


def parse(values: Json, text: str, record: RecordFields, state: ReadState) -> Doc:
    """Build the Doc, taking what it holds out of `values`. What is left of those passes through."""
    key, group, is_annotated = spans_key(values), state.options.spans_key, is_judged(values)
    items = [each for item in (values.pop(key) if key else []) for each in _one_label_each(item)]
    records.check_size(len(text), len(items))
    if declined := [x for x in items if isinstance(x, dict) and x.get("answer") in DECLINED]:
        items = [item for item in items if item not in declined]
        record["verbatim"] = {**record.get("verbatim", {}), "declined": declined}
    mentions = [_mention(item, text, state) for item in items]
    format_data = record["jsonl"]
    format_data.update(key=key, **_style_of(items, mentions, text), group=group)
    if any(map(RELATIONS.fullmatch, values)):  # They may name a span by any id that it has.
        ids = (str(_id_of(item).get("id", "")) for item in items)
        mentions = [each._replace(id=id) for each, id in zip(mentions, ids, strict=True)]
    relations = linking.take(values, format_data, mentions, text, state)
    mentions[: len(items)], format_data["extras"] = _with_ids(
        mentions[: len(items)], items, bool(relations)
    )
    content = _take_tokens(values, text, record)
    gaps = [*require(values, "unannotated", list, []), *declined]
    missing = [_mention(gap, text, state, "-")[:2] for gap in gaps]
    if key and values.get("_view_id") == "ner":  # Prodigy asked only whether these spans are right.
        missing = [(0, len(text))]
    values.pop("unannotated", None)
    grouped = records.grouped(mentions, group) if key or is_annotated or mentions else None
    return records.build(state.lang, content, record, grouped, missing=missing, relations=relations)


def _with_ids(
    mentions: list[CharSpan], items: list[Any], has_relations: bool
) -> tuple[list[CharSpan], Json]:
    """A span's order and other fields follow it by its id. One that needs an id gets `#n`."""
    has_fields = any(isinstance(item, dict) and set(item) - {*_names(item)} for item in items)
    if mentions == sorted(mentions) and not (has_fields or has_relations):
        return mentions, {}
    named = [each._replace(id=each.id or f"#{n}") for n, each in enumerate(mentions)]
    extras: Json = {}
    for mention, item in zip(named, items, strict=True):
        extras.setdefault(mention.id, []).append(item if isinstance(item, dict) else {})
    return named, extras


def _style_of(items: list[Any], mentions: list[CharSpan], text: str) -> Json:
    """Whether spans are lists or objects; and an object's keys, with those that repeat its text."""
    spans = zip(items, mentions, strict=True)
    objects = [(item, text[each.start : each.end]) for item, each in spans if type(item) is dict]
    return {
        "triples": any(isinstance(item, list) for item in items),
        "span_keys": _names(objects[0][0]) if objects else _USUAL,
        "repeats": [key for key in _REPEATS if all(item.get(key) == x for item, x in objects)],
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
    """Whether Prodigy or Label Studio says that a person went through it, finding spans or not."""
    in_prodigy = values.get("answer") == "accept" and "accept" not in values  # Which has classes.
    return in_prodigy or bool(values.get("annotation_id"))


def _word(token: Any, text: str) -> str:
    """spaCy's tokens have only their offsets."""
    if isinstance(token, dict) and "text" not in token:
        return text[require(token, "start", int) : require(token, "end", int)]
    return require(token, "text", str, "")


def spans_key(values: Json) -> str | None:
    """A usual key, or else the only one whose items all have two offsets and a label."""
    keys = [key for key in _KEYS if _holds_spans(key, values.get(key))]
    lists = {key: value for key, value in values.items() if isinstance(value, list) and value}
    others = [key for key in lists.keys() - {"tokens"} if all(map(is_span, lists[key]))]
    filled = [key for key in keys if values[key]] or (others if len(others) == 1 else [])
    return next(iter(filled or keys), None)


def is_span(item: Any) -> bool:
    if isinstance(item, dict):
        *edges, label = map(item.get, _names(item))
        return label is not None and all(WHOLE.fullmatch(str(edge)) for edge in edges)
    return isinstance(item, list) and list(map(type, item)) == [int, int, str]


def has_own_label(item: Any, text: str) -> bool:
    """Return whether a span's label is more than its text again, which `entity` may well be."""
    if not isinstance(item, dict):
        return True
    start, end, label = map(item.get, _names(item))
    return label != text[int(float(str(start))) : int(float(str(end)))]


def _names(item: Json) -> tuple[str, ...]:
    edges = next((pair for pair in _EDGES if pair[0] in item), _USUAL[:2])
    return *edges, next((name for name in _LABELS if name in item), "label")


def _one_label_each(item: Any) -> list[Any]:
    """Label Studio gives a span a list of labels."""
    if isinstance(item, dict) and _names(item)[2] == "labels":
        return [{**item, "labels": [label]} for label in require(item, "labels", list)]
    return [item]


def _holds_spans(key: str, value: Any) -> bool:
    """Some of the keys can also hold a record's classes."""
    if key == "annotation":
        return isinstance(value, list) and all(map(is_span, value))
    if key.startswith("label"):
        return isinstance(value, list) and all(isinstance(item, list | dict) for item in value)
    if value is not None and not isinstance(value, list):
        raise CodecError(f"{key!r} must be a list of spans, not {brief(value)}.")
    return value is not None


def _mention(item: Any, text: str, state: ReadState, label: str | None = None) -> CharSpan:
    if isinstance(item, list) and len(item) == 3:
        item = dict(zip(_USUAL, item, strict=True))
    first, last, name = _names(item) if isinstance(item, dict) else _USUAL
    place = state.locate(
        text, require(item, first, int), require(item, last, int), item.get("text")
    )
    given = {name: item[name][0] if name == "labels" else item[name]} if name in item else item
    label = label or (
        str(given[name]) if type(given.get(name)) is int else require(given, name, str)
    )
    if not label.strip():
        raise CodecError(f"The span {brief(item)} has an empty label. Give it one.")
    id, kb_id = ("" if item.get(key) is None else str(item[key]) for key in ("id", "kb_id"))
    group = (
        ENTS if name == "entity" else require(item, "group", str, ENTS)
    )  # Rasa has other groups.
    return CharSpan(*place, label, group, id, kb_id)


def dump(doc: Doc, format_data: Json, dialect: str | None) -> Json:
    """The spans and tokens, laid out as they were read (`own`) unless a `dialect` is named."""
    record, as_read = records.record_of(doc), records.verbatim(doc)
    order = {id: n for n, id in enumerate(format_data.get("extras", ()))}
    mentions = sorted(
        records.mentions_of(doc), key=lambda mention: (order.get(mention.id, 0), mention)
    )
    is_annotated = not records.is_blank(doc)
    is_prodigy = dialect == "prodigy" or (not dialect and not format_data and is_annotated)
    if is_new := bool(dialect and dialect != _dialect_of(format_data)):
        format_data = LAYOUTS[str(dialect)]
    is_own = "linking" in format_data and "tags" not in format_data and not is_prodigy
    linked = Schema.model_validate(format_data["linking"]) if is_own else _PRODIGY
    ends = [x for x in mentions if x.group == linking.ENDS and linked.span_specs[0].has_place]
    mentions = [mention for mention in mentions if mention not in ends]
    is_implied = not mentions and not dialect and (ends or is_judged(record.get("meta", {})))
    key = (format_data.get("key") or (None if is_implied else "spans")) if is_annotated else None
    as_strings = format_data.get("strings") and not is_prodigy
    tokens = [token.text for token in doc if token.text.strip() or not as_strings]
    words = Words(tokens, doc.text)
    values: Json = {}
    if "tokens" in as_read and not is_new and not (is_prodigy and format_data.get("strings")):
        values["tokens"] = as_read["tokens"]
    elif is_prodigy or not (record.get("untokenized") or is_new):
        values["tokens"] = tokens if as_strings else list(map(_token, doc))
    if key:
        values[key] = _items(mentions, doc, words, format_data, is_prodigy)
    if key and not is_new and "declined" in as_read:
        values[key] += as_read["declined"]
    elif key and (gaps := missing_of(doc)):
        values["unannotated"] = [{"start": start, "end": end} for start, end in gaps]
    items = zip(mentions, values.get(key or "", ()), strict=False)
    names = {x.id: {"index": n, **_id_of(item)} for n, (x, item) in enumerate(items)}
    names |= {mention.id: {} for mention in ends}
    lists = linking.dump(doc, linked, is_own or _is_prodigys(format_data), doc.text, names)
    if linked.span_specs[0].start == _PRODIGY.span_specs[0].start:
        counts = not is_own or all("token_start" in x for x in values.get(key or "", ()))
        for item in chain(*lists.values()):
            _count_tokens(item, words, ends, counts)
    return values | lists


def _is_prodigys(format_data: Json) -> bool:
    return "head_span.start" in str(format_data.get("linking"))


def _id_of(item: Any) -> Json:
    return {"id": item[key]} if (key := find_spans.id_key(item)) else {}


def _count_tokens(relation: Json, words: Words, ends: list[CharSpan], counts: bool) -> None:
    """Prodigy also names each end by its last token. One that is no span has no label."""
    for side in ("head", "child"):
        span = relation[f"{side}_span"]
        first, end = words.to_words(CharSpan(span["start"], span["end"], ""))[:2]
        span |= {"token_start": first, "token_end": end - 1} if counts else {}
        relation[side] = end - 1
        if (span["start"], span["end"], UNTYPED) in (mention[:3] for mention in ends):
            span["label"] = None


def _items(
    mentions: Sequence[CharSpan], doc: Doc, words: Words, format_data: Json, counts: bool
) -> list[Any]:
    """Each span with the fields that it was read with, and if it was projected, its origin."""
    if format_data.get("triples"):
        return [list(mention[:3]) for mention in mentions]
    as_read = {id: iter(items) for id, items in format_data.get("extras", {}).items()}
    origins, items = records.origins_of(doc), []
    for mention in mentions:
        original = next(as_read.get(mention.id, iter(())), None)
        items.append(
            _item(mention, original, doc, words, format_data, counts) | origins.get(mention, {})
        )
    return items


def _own_names(format_data: Json) -> tuple[str, ...]:
    return tuple(
        format_data.get("span_keys") or (_DOCCANO if format_data.get("doccano") else _USUAL)
    )


def _dialect_of(format_data: Json) -> str | None:
    """The one that a record was read in, if it has a name."""
    if not format_data.get("key"):
        return None
    if format_data.get("pair"):
        return "spacy-pairs"
    if format_data.get("triples") or _own_names(format_data) == _DOCCANO:
        return "doccano"
    if _own_names(format_data)[2] == "labels":
        return "label-studio-min"
    return "prodigy" if (format_data["key"], _own_names(format_data)) == ("spans", _USUAL) else None


def _token(t: Token) -> Json:
    place = {"start": t.idx, "end": t.idx + len(t)}
    return {"text": t.text, **place, "id": t.i, "ws": bool(t.whitespace_)}


def _item(
    mention: CharSpan,
    original: Json | None,
    doc: Doc,
    words: Words,
    format_data: Json,
    counts: bool,
) -> Json:
    """With `counts`, it gives its tokens' numbers too."""
    item = dict(original or {})
    first, last, name = _names(item) if item else _own_names(format_data)
    item.update({first: mention.start, last: mention.end})
    if name == "labels":
        item.update(text="", labels=[mention.label])
    elif str(item.get(name)) != mention.label:
        item[name] = mention.label
    for key in item.keys() & {"text", *format_data.get("repeats", ())}:
        item[key] = doc.text[mention.start : mention.end]
    if counts or "token_start" in item:
        counted = words.to_words(mention)
        item.update(token_start=counted.start, token_end=counted.end - 1)  # Prodigy's is inclusive.
    if original is None:
        ids = {
            "id": "" if re.fullmatch(r"#\d+", mention.id) else mention.id,
            "kb_id": mention.kb_id,
        }
        item.update({key: value for key, value in ids.items() if value})
        if mention.group not in (ENTS, NESTED, format_data.get("group")):
            item["group"] = mention.group
    return item


def migrated_relations(format_data: Json, doc: Doc) -> list[Relation]:
    """Earlier releases kept them as they were read, beside each span's item as read."""
    values, source = {"relations": plain(format_data.pop("relations"))}, get_projection(doc) or {}
    items = [(id, item) for id, each in format_data["extras"].items() for item in each]
    parts = ((id, *(item.get(name, 0) for name in _names(item))) for id, item in items)
    mentions = [CharSpan(start, end, label, id=id) for id, start, end, label in parts]
    state = ReadState(doc.lang_, DEFAULTS)
    try:
        return (
            linking.take(values, format_data, mentions, source.get("source", doc.text), state) or []
        )
    except CodecError:  # They still pass through, as they did then.
        records.record_of(doc).setdefault("meta", {}).update(values)
        return []
