"""Finding the lists of spans in records of an unknown layout, from the names of their keys."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from ...text.offset_fields import END, PLACE, START, WHOLE
from ..records import Json
from .paths import ANY, LABEL, get, joined, leaves, members, steps_of
from .schema import SpanListSpec

DEEPEST = 7  # Levels of a record that are looked into,
WIDEST = 200  # and members of each list or object.
MOST_LISTS = 50
SUGGESTED = re.compile(r"(?i:(^|_|\.)(pred(ict\w*|s)?|suggest\w*)($|_|\.))")
_NO_SPANS = re.compile(
    rf"(?i:token|word|sent(ence)?s|relat|triple|spo_|^unannotated)|{SUGGESTED.pattern}"
)
# What a label's key holds, the likeliest first.
_LABEL_KEYS = "label|type|tag$|categ|class|kind|slot|polarity|display_?name|^entity$|^ner$|^role$"
_BY_LABEL = re.compile(r"(?i)entities|ents|slots|spans|labels?|indexes")  # If it is an object.
_LENGTH = re.compile(r"(?i)length|^len$")
_IDS = ("id", "entity_id", "span_id", "mention_id", "ent_id")


class FoundList(NamedTuple):
    """A list of spans, with the paths that may be their label, the likeliest first."""

    spans: SpanListSpec
    labels: list[str]
    omits_zero: bool = False


def span_lists(sample: Sequence[Json]) -> list[FoundList]:
    """Return every list in the records whose items have offsets and a label."""
    items: dict[str, list[Any]] = defaultdict(list)
    for values in sample:
        for at, item in (*_listed(values, "", DEEPEST), *_listed_by_label(values)):
            items[at].append(item)
    found = (
        _found(at, format_data) for at, format_data in items.items() if not _NO_SPANS.search(at)
    )
    lists = list(islice(filter(None, found), MOST_LISTS))
    # An item that has a label of its own does not take its key for one.
    roots = {steps_of(each.spans.at)[0] for each in lists if LABEL not in each.spans.at}
    return [x for x in lists if LABEL not in x.spans.at or steps_of(x.spans.at)[0] not in roots]


def _listed(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, member in islice(members(value), WIDEST) if depth else ():
        if isinstance(member, dict | list):
            step = ANY if isinstance(value, list) else joined(key)
            inner = f"{path}.{step}".removeprefix(".")
            if isinstance(value, list):
                yield inner, member
            yield from _listed(member, inner, depth - 1)


def _listed_by_label(values: Json) -> Iterator[tuple[str, Any]]:
    """Yield the items of an object such as `{"entities": {"LOC": [[3, 7]]}}`."""
    for key in filter(_BY_LABEL.fullmatch, values):
        for member in values[key].values() if isinstance(values[key], dict) else ():
            if isinstance(member, list):
                yield from ((f"{key}.{LABEL}.{ANY}", item) for item in member[:WIDEST])
            else:
                yield f"{key}.{LABEL}", member


def _found(at: str, items: list[Any]) -> FoundList | None:
    placed = ((item, place) for item in items[:WIDEST] if (place := place_in(item)))
    item, place = next(placed, (None, {}))
    labels = _labels_in(item, place, items)
    if not (place and (labels or LABEL in at)):
        return None
    starts = {str(get(each, place.get("start"))) for each in items}
    omits_zero = "start" in place and "None" in starts and "0" not in starts  # As protobuf does.
    place = _as_words(place, items) or place
    spans = SpanListSpec.model_validate({"at": at, **place, "id": id_key(item)})
    return FoundList(spans, labels, omits_zero and not spans.words)


def _as_words(place: Json, items: list[Any]) -> Json | None:
    """Take a seeming pair of offsets for the numbers of all its tokens, if its length varies."""
    path, _, last = place.get("start", "").rpartition(".")
    lists = [get(item, path) for item in items] if path and last == "0" else []
    lists = [each for each in lists if _are_numbers(each)]
    is_run = [all(b == a + 1 for a, b in pairwise(each)) for each in lists if len(each) != 2]
    if place.get("end") != f"{path}.1" or 2 * sum(is_run) <= len(is_run):
        return None
    return {"words": path, "each": place.get("each", ())}


def _are_numbers(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(item) is int for item in value)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | str) and bool(WHOLE.fullmatch(str(value)))


def id_key(item: Any) -> str | None:
    return next((key for key in _IDS if get(item, key) is not None), None)


def place_in(item: Any, prefix: str = "") -> Json | None:
    """Return the paths of an item's two offsets, and of any list that they lie in."""
    if isinstance(item, list):
        numbers = [n for n, value in enumerate(item[:6]) if is_number(value)]
        is_pair = len(numbers) in (2, 3) and len(item) <= 5
        if is_pair or (prefix and _are_numbers(item)):
            start, end = numbers[:2] if is_pair else (0, 1)
            return {"start": f"{prefix}{start}", "end": f"{prefix}{end}"}
        return None
    if edges := _edges([key for key, value in members(item) if is_number(value)]):
        return {name: prefix + joined(key) for name, key in edges.items()}
    if edges := _edges([key for key, value in members(item) if _are_numbers(value)]):
        lists = {name: prefix + joined(key) for name, key in edges.items()}
        return {name: f"{path}.0" for name, path in lists.items()} | {"each": [*lists.values()]}
    for key, value in members(item):
        path = prefix + joined(key)
        is_several = isinstance(value, list) and value and isinstance(value[0], dict | list)
        inner = value[0] if is_several else value
        if not (PLACE.search(key) or isinstance(inner, dict)) or prefix.count(".") > DEEPEST:
            continue
        if found := place_in(inner, f"{path}.0." if is_several else f"{path}."):
            if not is_several:
                return found
            if not _labels_in(inner, place_in(inner) or {}, []):  # Or it is a list of spans itself.
                return {"each": [path]} | found
    return None


def _edges(keys: list[str]) -> dict[str, str]:
    """Choose the keys of a start, and of an end or a length. Those of characters come first."""
    keys = sorted(keys, key=lambda key: "token" in key.lower())
    ends = [key for key in keys if END.search(key) and not re.search("(?i)sent", key)]
    starts = [key for key in keys if START.search(key) and not END.search(key)]
    if not (starts and ends):
        return {}
    return {"start": starts[0], "length" if _LENGTH.search(ends[0]) else "end": ends[0]}


def _labels_in(item: Any, place: Json, items: list[Any]) -> list[str]:
    """Return the paths that may hold an item's label, the likeliest first."""
    paths = [path for path, value in leaves(item) if isinstance(value, str | int)]
    paths = sorted(set(paths).difference(x for x in place.values() if isinstance(x, str)))
    if isinstance(item, list):  # What ends in a digit is more likely an id.
        direct = [path for path in paths if "." not in path]
        return sorted(direct, key=lambda path: str(get(item, path))[-1:].isdecimal())
    signs = _LABEL_KEYS.split("|")

    def rank(path: str) -> tuple[bool, bool, int, int]:
        keys = [key for key in path.split(".") if key != "0"]
        sign = next((n for n, x in enumerate(signs) if re.match(x, keys[-1], re.I)), len(signs))
        is_called_so = sign < len(signs)
        is_constant = len({str(get(each, path)) for each in items[:WIDEST]}) == 1
        return not is_called_so, is_constant and not is_called_so, len(keys), sign

    def is_named(path: str) -> bool:
        keys = [key for key in path.split(".") if key != "0"]
        if keys[1:] and not isinstance(get(item, path), str):
            return False
        return keys[-1] == "name" or any(re.search(_LABEL_KEYS, key, re.I) for key in keys)

    return sorted(filter(is_named, paths), key=rank)
