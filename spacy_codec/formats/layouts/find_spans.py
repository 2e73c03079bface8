"""Finding the lists of spans in records of an unknown layout, by the names of their keys."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from ...text.offset_fields import END, RANGE_KEY, START, WHOLE
from ..records import Json
from .paths import ANY, LABEL, MAX_MEMBERS, get, joined, leaves, members, steps_of, walk
from .schema import SpanListSpec

MAX_DEPTH = 7  # Levels of nesting that are searched.
MAX_LISTS = 50
SUGGESTED = re.compile(r"(?i:(^|_|\.)(pred(ict\w*|s)?|suggest\w*)($|_|\.))")
_NO_SPANS = re.compile(
    rf"(?i:token|word|sent(ence)?s|relat|triple|spo_|^unannotated)|{SUGGESTED.pattern}"
)
# Patterns for the key of a span's label, the likeliest first.
_LABEL_KEYS = "label|type|tag$|categ|class|kind|slot|polarity|display_?name|^entity$|^ner$|^role$"
# The keys under which an object may list spans by their label.
_BY_LABEL = re.compile(r"(?i)entities|ents|slots|spans|labels?|indexes")
_LENGTH = re.compile(r"(?i)length|^len$")
_IDS = ("id", "entity_id", "span_id", "mention_id", "ent_id")


class FoundList(NamedTuple):
    """A list of spans, with the paths that may hold their label, the likeliest first."""

    spans: SpanListSpec
    labels: list[str]
    omits_zero: bool = False


def span_lists(sample: Sequence[Json]) -> list[FoundList]:
    """Return every list in the records whose items have offsets and a label."""
    items: dict[str, list[Any]] = defaultdict(list)
    for values in sample:
        for at, item in (*_listed(values), *_listed_by_label(values)):
            items[at].append(item)
    candidates = (_found(at, items[at]) for at in items if not _NO_SPANS.search(at))
    lists = list(islice(filter(None, candidates), MAX_LISTS))
    # An item that has a label of its own does not take its key for one.
    paths = [found.spans.at for found in lists]
    roots = {steps_of(at)[0] for at in paths if LABEL not in at}
    redundant = {at for at in paths if LABEL in at and steps_of(at)[0] in roots}
    return [found for found in lists if found.spans.at not in redundant]


def _listed(values: Json) -> Iterator[tuple[str, Any]]:
    """Yield each list or object that is an item of a list, with its path."""
    for path, node in walk(values, MAX_DEPTH):
        if path.endswith(ANY) and isinstance(node, dict | list):
            yield path, node


def _listed_by_label(values: Json) -> Iterator[tuple[str, Any]]:
    """Yield the items of an object such as `{"entities": {"LOC": [[3, 7]]}}`."""
    for key in filter(_BY_LABEL.fullmatch, values):
        for member in values[key].values() if isinstance(values[key], dict) else ():
            if isinstance(member, list):
                yield from ((f"{key}.{LABEL}.{ANY}", item) for item in member[:MAX_MEMBERS])
            else:
                yield f"{key}.{LABEL}", member


def _found(at: str, items: list[Any]) -> FoundList | None:
    """Return the spec of a list's items, if they have offsets and a label."""
    with_offsets = (
        (item, offsets) for item in items[:MAX_MEMBERS] if (offsets := offset_paths_in(item))
    )
    item, offsets = next(with_offsets, (None, {}))
    labels = _labels_in(item, offsets, items)
    if not (offsets and (labels or LABEL in at)):
        return None
    starts = {str(get(each, offsets.get("start"))) for each in items}
    omits_zero = "start" in offsets and "None" in starts and "0" not in starts  # As protobuf does.
    offsets = _as_words(offsets, items) or offsets
    spans = SpanListSpec.model_validate({"at": at, **offsets, "id": id_key(item)})
    return FoundList(spans, labels, omits_zero and not spans.words)


def _as_words(offsets: Json, items: list[Any]) -> Json | None:
    """Return a `words` spec if what looked like a pair of offsets is a list of token indices."""
    path, _, last = offsets.get("start", "").rpartition(".")
    lists = [get(item, path) for item in items] if path and last == "0" else []
    lists = [each for each in lists if _are_numbers(each)]
    is_run = [all(b == a + 1 for a, b in pairwise(each)) for each in lists if len(each) != 2]
    if offsets.get("end") != f"{path}.1" or 2 * sum(is_run) <= len(is_run):
        return None
    return {"words": path, "each": offsets.get("each", ())}


def _are_numbers(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(item) is int for item in value)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | str) and bool(WHOLE.fullmatch(str(value)))


def id_key(item: Any) -> str | None:
    return next((key for key in _IDS if get(item, key) is not None), None)


def offset_paths_in(item: Any, prefix: str = "") -> Json | None:
    """Return the paths of an item's two offsets, and of any list of fragments that holds them."""
    if isinstance(item, list):
        numbers = [n for n, value in enumerate(item[:6]) if is_number(value)]
        is_pair = len(numbers) in (2, 3) and len(item) <= 5
        if is_pair or (prefix and _are_numbers(item)):
            start, end = numbers[:2] if is_pair else (0, 1)
            return {"start": f"{prefix}{start}", "end": f"{prefix}{end}"}
        return None
    if keys := _offset_keys([key for key, value in members(item) if is_number(value)]):
        return {name: prefix + joined(key) for name, key in keys.items()}
    if keys := _offset_keys([key for key, value in members(item) if _are_numbers(value)]):
        lists = {name: prefix + joined(key) for name, key in keys.items()}
        return {name: f"{path}.0" for name, path in lists.items()} | {"each": [*lists.values()]}
    for key, value in members(item):
        path = prefix + joined(key)
        is_several = isinstance(value, list) and value and isinstance(value[0], dict | list)
        inner = value[0] if is_several else value
        if not (RANGE_KEY.search(key) or isinstance(inner, dict)) or prefix.count(".") > MAX_DEPTH:
            continue
        if found := offset_paths_in(inner, f"{path}.0." if is_several else f"{path}."):
            if not is_several:
                return found
            # Items with labels of their own are spans, and not one span's fragments.
            if not _labels_in(inner, offset_paths_in(inner) or {}, []):
                return {"each": [path]} | found
    return None


def _offset_keys(keys: list[str]) -> dict[str, str]:
    """Choose the keys of a start, and of an end or a length. Prefer characters to tokens."""
    keys = sorted(keys, key=lambda key: "token" in key.lower())
    ends = [key for key in keys if END.search(key) and not re.search("(?i)sent", key)]
    starts = [key for key in keys if START.search(key) and not END.search(key)]
    if not (starts and ends):
        return {}
    return {"start": starts[0], "length" if _LENGTH.search(ends[0]) else "end": ends[0]}


def _labels_in(item: Any, offsets: Json, items: list[Any]) -> list[str]:
    """Return the paths that may hold an item's label, the likeliest first."""
    paths = [path for path, value in leaves(item) if isinstance(value, str | int)]
    paths = sorted(path for path in set(paths) if path not in offsets.values())
    if isinstance(item, list):  # What ends in a digit is more likely an id.
        direct = [path for path in paths if "." not in path]
        return sorted(direct, key=lambda path: str(get(item, path))[-1:].isdecimal())
    patterns = _LABEL_KEYS.split("|")

    def rank(path: str) -> tuple[bool, bool, int, int]:
        keys = [key for key in path.split(".") if key != "0"]
        matching = (n for n, pattern in enumerate(patterns) if re.match(pattern, keys[-1], re.I))
        priority = next(matching, len(patterns))
        has_label_key = priority < len(patterns)
        is_constant = len({str(get(each, path)) for each in items[:MAX_MEMBERS]}) == 1
        return not has_label_key, is_constant and not has_label_key, len(keys), priority

    def is_named(path: str) -> bool:
        keys = [key for key in path.split(".") if key != "0"]
        if keys[1:] and not isinstance(get(item, path), str):
            return False
        return keys[-1] == "name" or any(re.search(_LABEL_KEYS, key, re.I) for key in keys)

    return sorted(filter(is_named, paths), key=rank)
