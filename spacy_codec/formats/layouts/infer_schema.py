"""Inferring a schema from the names of a record's keys, and from the text that its offsets fit."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...errors import CodecError
from ...records.record import CharSpan
from ...text.offset_fields import RELATIONS
from .. import fields
from ..files import brief
from ..records import Json, Words
from . import infer_offsets
from .find_spans import FoundList, is_number, offset_paths_in, span_lists
from .infer_offsets import Fit, Proof
from .paths import ANY, NAMED, get, joined, matches, stem, steps_of
from .schema import RelationSpec, Schema, SpanListSpec, SpanSpec

TEXTS = 4  # This many of a record's strings, and of its lists of strings, are tried as its text.
_ENDS = [  # The names of a relation's two ends.
    re.compile(rf"(?i)({names})(_?(span|id|idx|index|text))?")
    for names in (
        "head|from|subj(ect)?|arg1|source|h|e1|em1",
        "child|tail|to|obj(ect)?|arg2|target|t|e2|em2",
    )
]
_TYPE = re.compile(r"(?i)label|type|relation|predicate|^r$")


def fits(layout: Schema, sample: Sequence[Json]) -> bool | None:
    """Return whether some record has all that the layout names, or None if its lists are empty."""
    kinds = [(layout.text, str), (layout.tokens, str if layout.spaced else list)]
    kinds.append((layout.sentences, list))
    sample = [x for x in sample if all(isinstance(get(x, at), kind) for at, kind in kinds if at)]
    [first] = layout.spans[:1] or (layout.relations or ())[:1]
    at, spec = first.at, first if isinstance(first, SpanListSpec) else first.head
    if spec.marks:
        return any(spec.marks[0] in get(values, layout.text) for values in sample)
    items = [item for _, item in _items(sample, at)]
    if ANY in stem(steps_of(at)):  # Several lists, some of which may hold something else.
        holders = [x for values in sample for _, x in matches(values, stem(steps_of(at)))]
        if any(isinstance(x, str | int) for x in (*holders, *items)):
            return False
    if not items:
        return None if any(steps_of(at)[0] in values for values in sample) else False
    if spec.end and not layout.inclusive and any(_is_single(spec, item) for item in items):
        return False
    if spec.start:
        return any(is_number(get(x, spec.start)) and _has(x, spec.label or "") for x in items)
    kind = list if spec.words else str
    return any(isinstance(get(item, spec.words or spec.quote), kind) for item in items)


def _is_single(spec: SpanSpec, item: Any) -> bool:
    """Return whether a span's start equals its end, which only an inclusive end can do."""
    return is_number(start := get(item, spec.start)) and start == get(item, spec.end)


def is_exclusive(layout: Schema, sample: Sequence[Json]) -> bool:
    """Return whether the ends of one-relation records are exclusive, as none equals its start."""
    return len(sample) > 2 and not any(
        _is_single(x, values) for x in layout.span_specs for values in sample
    )


def _has(item: Any, path: str) -> bool:
    return get(item, path) is not None


def _items(sample: Sequence[Json], at: str) -> list[tuple[Json, Any]]:
    return [(values, item) for values in sample for _, item in matches(values, steps_of(at))]


def describe(sample: Sequence[Json], text_fields: Sequence[str] | None) -> Schema | None:
    """Return the schema under which the records' lists of spans fit one of their texts."""
    lists = span_lists(sample)
    fitting = (_fitting_text(found, sample, text_fields) for found in lists[:TEXTS])
    if not (layout := next(filter(None, fitting), None)):
        return None
    kept: list[Json] = []
    for spec, labels, _ in lists:
        fit = infer_offsets.fit(layout, spec.at, spec, sample)
        is_within_span = any(spec.at.startswith(f"{each['at']}.") for each in kept)
        if fit.proof and not is_within_span:
            label = next((path for path in labels if path not in fit.quotes), None)
            name = [step for step in steps_of(spec.at) if step not in (ANY, *NAMED)][-1]
            details = {"label": label, "group": str(name) if kept else None, **_quoted(spec, fit)}
            kept.append(spec.to_dict() | details)
    return infer_offsets.recounted(layout.with_changes(spans=kept), sample)


def describe_loosely(sample: Sequence[Json], text_fields: Sequence[str] | None) -> Schema | None:
    """Return the simplest schema for a list of spans that fits too badly for `describe`.

    Some of its records are broken, or its spans cut words. Reading with this schema reports each
    such error, where the file would otherwise be taken for text with no spans.
    """
    for spec, labels, omits_zero in span_lists(sample)[:TEXTS]:
        for candidate in _text_candidates(sample[0], text_fields):
            if "spaced" in candidate:
                continue
            counted = {"omits_zero": omits_zero, "bytes": infer_offsets.counts_bytes(spec)}
            layout = Schema.model_validate(candidate | counted)
            if infer_offsets.is_mostly_within(layout, spec, sample):
                quote = infer_offsets.likely_quote(layout, spec, sample)
                label = next((path for path in labels if path != quote), None)
                details = spec.to_dict() | {"label": label, "quote": None if spec.each else quote}
                return infer_offsets.recounted(layout.with_changes(spans=[details]), sample)
    return None


def _quoted(spec: SpanListSpec, fit: Fit) -> Json:
    """Return a spec's `quote` and `each`. An item with fragments may have a list of quotes too."""
    quote = fit.quotes[0] if fit.quotes else None
    listed = [quote.removesuffix(".0")] if quote and spec.each and quote.endswith(".0") else []
    is_per_fragment = not spec.each or listed or str(quote).startswith(spec.each)
    return {"quote": quote if is_per_fragment else None, "each": [*spec.each, *listed]}


def _fitting_text(
    found: FoundList, sample: Sequence[Json], text_fields: Sequence[str] | None
) -> Schema | None:
    """Return the schema of the text, and of the convention, that a list of spans fits best."""
    best, proof = None, Proof.NONE
    for candidate in _text_candidates(sample[0], text_fields):
        layout = Schema.model_validate(candidate | {"omits_zero": found.omits_zero})
        layout, fit = infer_offsets.best_fit(layout, found.spans.at, found.spans, sample)
        # Small numbers fit the words of any string, so only quotes show that they count those.
        if fit.proof > proof and (fit.proof == Proof.QUOTES or not layout.spaced):
            best, proof = layout, fit.proof
        if proof == Proof.QUOTES:
            break
    return best


def _text_candidates(values: Json, text_fields: Sequence[str] | None) -> Iterator[Json]:
    """Yield each way to take a part of the record as its text, the likeliest first."""
    text, *others = fields.find(values, text_fields) or text_fields or [""]
    strings, tokens = _texts(values)
    is_usual = text in strings
    strings = [text] if is_usual else strings[:TEXTS]
    yield from ({"text": path, "fields": others} for path in strings)
    for path in tokens[:TEXTS]:
        is_spelled = is_usual and Words(get(values, path), get(values, text)).fits
        yield {"tokens": path, "text": text if is_spelled else None, "fields": others}
    yield from ({"tokens": path, "spaced": True, "fields": others} for path in strings[:1])


def _texts(values: Json) -> tuple[list[str], list[str]]:
    """Return the paths of a record's strings, longest first, and of its lists of strings."""
    found = [(joined(key), value) for key, value in values.items()]
    found += [
        (f"{a}.{joined(b)}", x) for a, y in found if isinstance(y, dict) for b, x in y.items()
    ]
    found.sort(key=lambda each: -len(each[1]) if isinstance(each[1], str | list) else 0)
    strings = [path for path, value in found if isinstance(value, str)]
    lists = [(path, value) for path, value in found if isinstance(value, list) and value]
    tokens = [path for path, value in lists if all(isinstance(word, str) for word in value)]
    return strings, sorted(tokens, key=lambda path: not re.search("(?i)token|word|sent|text", path))


def relations_in(
    values: Json, spans: Sequence[CharSpan], layout: Schema | None = None
) -> list[RelationSpec] | None:
    """Infer the specs of a record's relation lists, each from its first item.

    The specs of `layout` are kept if they fit, or if the record has no relations.
    """
    given = list(layout.relations or ()) if layout else []
    if given and (items := _items([values], given[0].at)):
        head, (_, first) = given[0].head, items[0]
        if isinstance(get(first, head.index or head.cluster or head.id), int | str):
            return given
    specs = []
    for key, value in values.items():
        first = value[0] if isinstance(value, list) and value else None
        if not (first and isinstance(first, dict | list)):
            continue
        spec = _relation_list(f"{joined(key)}.*", first, spans)
        has_usual_key = RELATIONS.fullmatch(key)
        # Under any other key, the items must be objects whose ends refer to the record's spans.
        if spec and (has_usual_key or (spans and type(first) is dict and not spec.head.quote)):
            specs.append(spec)
        elif has_usual_key and spans:
            raise CodecError(
                f"Cannot tell which spans the relation {brief(first)} joins. Describe it "
                "with --layout, as docs/layouts.md shows, or add --layout '{relations: []}' to "
                "leave the relations out."
            )
    return specs or given or None


def _relation_list(at: str, item: Any, spans: Sequence[CharSpan]) -> RelationSpec | None:
    """Return the spec of a list of relations, judging by one item, or None if it is no relation."""
    keys: list[Any]
    match item:
        case [int(), int(), int(), int(), str(), *_]:
            head, child = SpanSpec(start="0", end="1"), SpanSpec(start="2", end="3")
            return RelationSpec(at=at, label="4", head=head, child=child)
        case [int(), int(), str()]:
            keys = [0, 1, 2]
        case [_, str(), _]:
            keys = [0, 2, 1]
        case dict():
            names = sorted(item, key=lambda key: not key.endswith("span"))
            keys = [next(filter(pattern.fullmatch, names), None) for pattern in _ENDS]
            keys.append(next((x for x in names if _TYPE.search(x) and x not in keys), None))
        case _:
            return None
    ends = [] if None in keys else [_end(joined(key), item[key], spans) for key in keys[:2]]
    if not (ends and ends[0] and ends[1]):
        return None
    id = "id" if _has(item, "id") else None
    return RelationSpec(at=at, label=joined(keys[2]), head=ends[0], child=ends[1], id=id)


def _end(path: str, value: Any, spans: Sequence[CharSpan]) -> SpanSpec | None:
    """Return the spec of a relation's end: a span's id or index, its offsets, or its text."""
    if isinstance(value, int | str):
        has_ids = isinstance(value, str) or any(not x.id.startswith("#") for x in spans)
        is_id = re.search("(?i)id$", path) or any(x.id == str(value) for x in spans)
        if has_ids and is_id:
            return SpanSpec(id=path)
        return SpanSpec(index=path) if isinstance(value, int) else SpanSpec(quote=path)
    inner = {
        key: f"{path}.{key}" for key in ("label", "id") if isinstance(value, dict) and key in value
    }
    if offsets := offset_paths_in(value, f"{path}."):
        return SpanSpec.model_validate(offsets | inner | {"each": ()})
    quote = next((key for key in ("text", "name", "mention") if _has(value, key)), None)
    return SpanSpec(quote=f"{path}.{quote}") if quote else None
