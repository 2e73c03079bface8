"""Working out a layout from the names of a record's keys, and from what its offsets fit."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from ...errors import CodecError
from ...projection.record import Mention
from ...segment.pointers import END, RELATIONS, START, WHOLE
from ...segment.words import squeezed
from .. import fields, stale
from ..files import brief, to_json
from ..parsing import is_whole
from ..records import Json, Words
from . import paths
from .description import Description, RelationList, SpanList, Spot
from .paths import get, joined, matches, members, steps_of

DEEPEST = 4  # Levels of a record that are looked into.
MOST = 0.9  # Of a sample's spans must fit.
# What a label's key holds, the likeliest first.
_LABEL_KEYS = "label|type|tag$|categ|class|kind|slot|polarity|displayname|^entity$"
_PAIR = re.compile(r"(?i)^pos$|position|span|offset|range|loc|ind(ex|ices)")
_LENGTH = re.compile(r"(?i)length|^len$")
SUGGESTED = re.compile(r"(?i:(^|_)(pred(ict\w*|s)?|suggest\w*)($|_|\.))")
_NO_SPANS = re.compile(
    rf"(?i:token|word|sent(ence)?s|relat|triple|spo_|^unannotated)|{SUGGESTED.pattern}"
)
_IDS = ("id", "entity_id", "span_id", "mention_id", "ent_id")
_ENDS = [  # The names of a relation's two ends.
    re.compile(rf"(?i)({names})(_?(span|id|idx|index|text))?")
    for names in (
        "head|from|subj(ect)?|arg1|source|h|e1|em1",
        "child|tail|to|obj(ect)?|arg2|target|t|e2|em2",
    )
]
_TYPE = re.compile(r"(?i)label|type|relation|predicate|^r$")


def unpacked(values: Json) -> tuple[Json, Json]:
    """With lists of objects where a field spells one, or has a list for each key; and which did."""
    opened, packing = dict(values), Json()
    for key, value in values.items():
        if isinstance(value, str) and value[:2] in ("[]", "[{", "[[", "[("):
            opened[key], packing[key] = stale.decoded(value), "string"
        elif isinstance(value, dict) and (
            RELATIONS.fullmatch(key) or any(START.search(x) or _PAIR.search(x) for x in value)
        ):
            lengths = {len(each) if isinstance(each, list) else -1 for each in value.values()}
            if len(lengths) == 1 and lengths != {-1}:
                rows = zip(*value.values(), strict=True)
                opened[key], packing[key] = (
                    [dict(zip(value, x, strict=True)) for x in rows],
                    [*value],
                )
    return opened, packing


def packed(values: Json, packing: Json) -> Json:
    for key in packing.keys() & values.keys():
        if packing[key] != "string":
            values[key] = {name: [row.get(name) for row in values[key]] for name in packing[key]}
        elif not isinstance(values[key], str):
            values[key] = to_json(values[key])
    return values


def fits(layout: Description, sample: Sequence[Json]) -> bool | None:
    """Whether a record has all that it names. None if they have no items to show that."""
    kinds = [(layout.text, str), (layout.tokens, str if layout.spaced else list)]
    kinds.append((layout.sentences, list))
    sample = [x for x in sample if all(isinstance(get(x, at), kind) for at, kind in kinds if at)]
    [first] = layout.spans[:1] or (layout.relations or ())[:1]
    at, spot = first.at, first if isinstance(first, SpanList) else first.head
    if spot.marks:
        return any(spot.marks[0] in get(values, layout.text) for values in sample)
    if not (items := [item for _, item in _items(sample, at)]):
        return None if any(steps_of(at)[0] in values for values in sample) else False
    if spot.end and not layout.inclusive and any(_is_single(spot, item) for item in items):
        return False
    if spot.start:
        return any(_is_number(get(x, spot.start)) and _has(x, spot.label or "") for x in items)
    kind = list if spot.words else str
    return any(isinstance(get(item, spot.words or spot.quote), kind) for item in items)


def _is_single(spot: Spot, item: Any) -> bool:
    return _is_number(start := get(item, spot.start)) and start == get(item, spot.end)


def is_exclusive(layout: Description, sample: Sequence[Json]) -> bool:
    """For records that are one relation each. If ends were inclusive, some would be starts too."""
    return len(sample) > 2 and not any(
        _is_single(x, values) for x in layout.spots for values in sample
    )


def id_key(item: Any) -> str | None:
    return next((key for key in _IDS if _has(item, key)), None)


def _has(item: Any, path: str) -> bool:
    return get(item, path) is not None


def _items(sample: Sequence[Json], at: str) -> list[tuple[Json, Any]]:
    return [(values, item) for values in sample for _, item in matches(values, steps_of(at))]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | str) and bool(WHOLE.fullmatch(str(value)))


def span_lists(sample: Sequence[Json]) -> list[SpanList]:
    """Wherever the records have a list of what has two offsets and a label."""
    found: dict[str, SpanList] = {}
    for at, item in (each for values in sample for each in _listed(values, "", DEEPEST)):
        place = _place_in(item) if at not in found and not _NO_SPANS.search(at) else None
        if place and (label := _label_in(item, place)):
            has_id = {"id": id_key(item)}
            found[at] = SpanList.model_validate({"at": at, "label": label, **place, **has_id})
    return list(found.values())


def _listed(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, member in members(value) if depth else ():
        inner = f"{path}.{paths.ANY if isinstance(value, list) else joined(key)}".removeprefix(".")
        if isinstance(value, list):
            yield inner, member
        yield from _listed(member, inner, depth - 1)


def _place_in(item: Any, prefix: str = "") -> Json | None:
    """The paths of its two offsets."""
    numbers = [joined(key) for key, value in members(item) if _is_number(value)]
    numbers.sort(key=lambda key: "token" in key.lower())
    if isinstance(item, list):
        is_pair = len(numbers) in (2, 3) and len(item) <= 5
        return {"start": prefix + numbers[0], "end": prefix + numbers[1]} if is_pair else None
    starts = [key for key in numbers if START.search(key) and not END.search(key)]
    ends = [key for key in numbers if END.search(key) and not re.search("(?i)sent", key)]
    if starts and ends:
        name = "length" if _LENGTH.search(ends[0]) else "end"
        return {"start": prefix + starts[0], name: prefix + ends[0]}
    for key, value in members(item):
        is_alone = isinstance(value, list) and len(value) == 1
        inner, step = (value[0], "0.") if is_alone else (value, "")
        is_named = _PAIR.search(key) or isinstance(inner, dict)
        if is_named and (found := _place_in(inner, f"{prefix}{joined(key)}.{step}")):
            return found
    return None


def _label_in(item: Any, place: Json) -> str | None:
    """Of several, one that is called a label comes first."""
    names = {
        f"{joined(key)}.0" if isinstance(value, list) else joined(key)
        for key, value in members(item)
        if isinstance(item, list) or re.search(_LABEL_KEYS, key, re.I)
    }
    found = sorted(x for x in names - set(place.values()) if isinstance(get(item, x), str | int))
    named = (x for sign in _LABEL_KEYS.split("|") for x in found if re.match(sign, x, re.I))
    return next(named, min(found, default=None))


def describe(sample: Sequence[Json], wanted: Sequence[str] | None) -> Description | None:
    """The text, and the way of counting, under which the records' spans are whole words."""
    if not (lists := span_lists(sample)):
        return None
    usual = fields.find(sample[0], wanted) or list(wanted or ())
    strings, tokens = _texts(sample[0])
    strings = usual[:1] if usual[:1] and usual[0] in strings else strings
    readings = [{"text": path} for path in strings]
    for path in tokens:
        is_spelled = (
            usual[:1] == strings[:1] != [] and Words(get(sample[0], path), sample[0][usual[0]]).fits
        )
        readings.append({"tokens": path, "text": usual[0]} if is_spelled else {"tokens": path})
    scored = []
    for reading, inclusive in product(readings, (False, True)):
        layout = Description.model_validate(
            {**reading, "inclusive": inclusive, "fields": usual[1:]}
        )
        score, _ = _fit(layout, lists[0], sample)
        scored.append((score, layout))
    score, layout = max(scored, key=lambda each: each[0], default=(0, Description()))
    if not score:
        return None
    kept = []
    for number, spans in enumerate(lists):
        score, quote = _fit(layout, spans, sample)
        group = [step for step in steps_of(spans.at) if step != paths.ANY][-1] if number else None
        kept += [spans.plain() | {"quote": quote, "group": group}] * bool(score)
    return Description.model_validate(layout.plain() | {"spans": kept})


def _texts(values: Json) -> tuple[list[str], list[str]]:
    """The paths of its strings, the longest first, and of its lists of strings."""
    found = [(joined(key), value) for key, value in values.items()]
    found += [
        (f"{a}.{joined(b)}", x) for a, y in found if isinstance(y, dict) for b, x in y.items()
    ]
    found.sort(key=lambda each: -len(each[1]) if isinstance(each[1], str | list) else 0)
    strings = [path for path, value in found if isinstance(value, str)]
    lists = [(path, value) for path, value in found if isinstance(value, list) and value]
    tokens = [path for path, value in lists if all(isinstance(word, str) for word in value)]
    return strings, sorted(tokens, key=lambda path: not re.search("(?i)token|word|sent|text", path))


def _fit(layout: Description, spans: SpanList, sample: Sequence[Json]) -> tuple[int, str | None]:
    """2 if a key repeats what the offsets cover, and that key; 1 if that is whole words; or 0."""
    items, whole, quotes = _items(sample, spans.at), 0, defaultdict[str, int](int)
    for values, item in items:
        with suppress(CodecError, TypeError, ValueError, AttributeError, OverflowError):
            start = int(get(item, spans.start))
            end = int(get(item, spans.end or spans.length))
            end += start if spans.length else layout.inclusive
            text = get(values, layout.text)
            if layout.tokens:
                words = Words(get(values, layout.tokens), text)
                text, (start, end) = words.text, words.to_chars(Mention(start, end, ""))[:2]
            is_inside = 0 <= start < end <= len(text)
            whole += (
                is_inside
                and text[start:end].strip() == text[start:end]
                and is_whole(text, (start, end))
            )
            for key, value in members(item) if is_inside else ():
                quotes[joined(key)] += squeezed(str(value)) == squeezed(text[start:end])
    quote = max(quotes, key=quotes.__getitem__, default="")
    if quotes[quote] >= MOST * len(items) and quote != spans.label:
        return 2, quote
    return int(whole >= (len(items) if layout.tokens else MOST * len(items))), None


def relations_in(
    values: Json, mentions: Sequence[Mention], layout: Description | None = None
) -> list[RelationList] | None:
    """From a record's first relation. The `layout`'s own stand, if they fit or it has none."""
    own = list(layout.relations or ()) if layout else []
    for _, item in _items([values], own[0].at)[:1] if own else ():
        if isinstance(
            get(item, own[0].head.index or own[0].head.cluster or own[0].head.id), int | str
        ):
            return own
    lists = []
    for key, items in values.items():
        if not (isinstance(items, list) and items and members(items[0])):
            continue
        found = _relation_list(f"{joined(key)}.*", items[0], mentions)
        is_named = RELATIONS.fullmatch(key)
        # Under any other name, it must have ends that name spans.
        if found and (is_named or (mentions and type(items[0]) is dict and not found.head.quote)):
            lists.append(found)
        elif is_named and mentions:
            raise CodecError(
                f"Cannot tell which spans the relation {brief(items[0])} joins. Describe it "
                "with --layout, as docs/layouts.md shows, or add --layout '{relations: []}' to "
                "leave the relations out."
            )
    return lists or own or None


def _relation_list(at: str, item: Any, mentions: Sequence[Mention]) -> RelationList | None:
    keys: list[Any]
    match item:
        case [int(), int(), int(), int(), str(), *_]:
            head, child = Spot(start="0", end="1"), Spot(start="2", end="3")
            return RelationList(at=at, label="4", head=head, child=child)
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
    ends = [] if None in keys else [_end(joined(key), item[key], mentions) for key in keys[:2]]
    if not (ends and ends[0] and ends[1]):
        return None
    id = "id" if _has(item, "id") else None
    return RelationList(at=at, label=joined(keys[2]), head=ends[0], child=ends[1], id=id)


def _end(path: str, value: Any, mentions: Sequence[Mention]) -> Spot | None:
    if isinstance(value, int | str):
        has_ids = isinstance(value, str) or any(not x.id.startswith("#") for x in mentions)
        is_id = re.search("(?i)id$", path) or any(x.id == str(value) for x in mentions)
        name = "id" if has_ids and is_id else "index" if isinstance(value, int) else "quote"
        return Spot.model_validate({name: path})
    inner = {key: f"{path}.{key}" for key in ("label", "id") if key in dict(members(value))}
    if place := _place_in(value, f"{path}."):
        return Spot.model_validate(place | inner)
    quote = next((key for key in ("text", "name", "mention") if _has(value, key)), None)
    return Spot(quote=f"{path}.{quote}") if quote else None
