"""JSON files whose records are wrapped in something else, such as a list for each split.

Each record stores the keys that lead to it in the wrapper, as `way`. It gains fields for what only
that location says about it, such as its split, and loses them again when it is written back.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from ... import migrations
from ...errors import CodecError
from .. import fields
from ..layouts import detect, hf, infer_schema
from ..layouts.paths import ANY, Steps, joined, members
from ..layouts.schema import LAYOUTS
from ..options import Options
from ..records import Json

MAX_DEPTH = 4  # Levels of nesting that are searched.
PREVIEW = 20  # Items of a list that show whether it holds records.
_SPLIT = re.compile(r"(?i)(\w+[_-])?(train(ing)?|dev(el(opment)?)?|val(id(ation)?)?|test|eval)\d*")


class Unwrapped(NamedTuple):
    records: list[tuple[Any, Json]]  # Each with the format data that `wrap` needs.
    rest: Any = None  # The file without its records, unless it is written as a plain array.


def unwrap(top: Any, options: Options) -> Unwrapped | None:
    """Return the records within a JSON value. Return None if it is no wrapper or holds none."""
    if isinstance(top, dict) and (rows := _transposed(top)):
        return Unwrapped([(row, {}) for row in rows])
    given = top[:PREVIEW] if isinstance(top, list) else [top]
    if detect.are_named_records(given, options):
        return None
    if isinstance(top, dict) and _is_by_id(top, options):
        return Unwrapped(
            [
                (record, _location_data((id,), {"id": id}, record, "id"))
                for id, record in top.items()
            ],
            {},
        )
    if detect.have_spans(given, options) or not (lists := _lists(top, options)):
        return None
    key_at, name = _distinguishing_key(lists)
    records = []
    for keys, items in lists.items():
        key = {name: keys[key_at]} if name else {}
        added = _inherited(top, keys) | key
        records += [
            (item, _location_data((*keys, None), added, item, name, key_at)) for item in items
        ]
        items.clear()
    return Unwrapped(records, top)


def _location_data(keys: Steps, added: Json, record: Any, name: str, key_at: int = 0) -> Json:
    """Return the format data that says where a record belongs.

    keys: The keys that lead to the record. A final None means the end of a list.
    added: The fields that the record gains from its location.
    name: The added field that repeats the key at position `key_at`.
    """
    added = {k: v for k, v in added.items() if not (isinstance(record, dict) and k in record)}
    return {"way": keys, "added": added} | ({"keyed": [key_at, name]} if name in added else {})


def _transposed(top: Json) -> list[Json] | None:
    """Return the rows of a table that is saved by columns, as pandas and `datasets` do."""
    columns = {}
    for name, column in top.items():
        is_numbered = isinstance(column, dict) and all(map(str.isdecimal, column))
        if not (is_numbered or isinstance(column, list)):
            return None
        columns[name] = list(column.values()) if is_numbered else column
    if len(set(map(len, columns.values()))) != 1:
        return None
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    [key, *_] = fields.find(top, None) or [""]
    is_numbered = isinstance(top.get(key), dict)
    texts = [row[key] for row in rows[:PREVIEW] if isinstance(row.get(key), str)]
    # A list of strings without spaces is more likely the tokens of a single record.
    has_texts = any(is_numbered or " " in text for text in texts)
    return rows if has_texts or any(map(hf.tokens_key, rows[:PREVIEW])) else None


def _is_by_id(top: Json, options: Options) -> bool:
    """Return whether an object maps ids to records."""
    first = list(islice(top.values(), PREVIEW))
    if len(first) < 2 or not all(isinstance(value, dict) for value in top.values()):
        return False
    is_alike = all(value.keys() & first[0].keys() for value in first)
    return is_alike and _are_records(first, options)


def _are_records(items: Sequence[Any], options: Options) -> bool:
    return detect.are_named_records(items, options) or detect.have_spans(items, options)


def _lists(top: Any, options: Options) -> dict[Steps, list[Any]]:
    """Return the lists of records by their locations. Deeply nested ones count only with spans."""
    found: dict[Steps, list[Any]] = {}
    level: list[tuple[Steps, Any]] = [((), top)]
    has_text = any(isinstance(value, str) and " " in value for _, value in members(top))
    for depth in range(MAX_DEPTH):
        level = [
            ((*keys, key), member)
            for keys, value in level
            for key, member in members(value)
            if isinstance(member, dict | list)
        ]
        # Lists whose locations differ only in list positions are judged together.
        by_pattern: dict[Steps, dict[Steps, list[Any]]] = defaultdict(dict)
        for keys, value in level:
            if isinstance(value, list):
                by_pattern[tuple(ANY if type(step) is int else step for step in keys)][keys] = value
        for pattern, lists in by_pattern.items():
            items = list(islice(chain.from_iterable(lists.values()), detect.SAMPLE))
            # Beside a text, pairs of strings are more likely its entities and their labels.
            are_labels = has_text and any(
                isinstance(item, list) and type(item[-1]) is str for item in items if item
            )
            is_shallow = depth < 2 and ANY not in pattern and not are_labels
            are_records = is_shallow and detect.are_named_records(items[:PREVIEW], options)
            if are_records or detect.have_spans(items, options):
                found |= lists
        level = [(keys, value) for keys, value in level if keys not in found]
    return {keys: items for keys, items in found.items() if items}


def _distinguishing_key(lists: dict[Steps, list[Any]]) -> tuple[int, str]:
    """Return the depth at which the lists' locations differ, and a field name for that key."""
    locations, first_records = list(lists), [items[0] for items in lists.values()]
    steps = enumerate(zip(*locations, strict=False))
    differing = [n for n, at_depth in steps if len({x for x in at_depth if type(x) is str}) > 1]
    key_at = differing[0] if differing else len(locations[0]) - 1
    are_splits = all(_SPLIT.fullmatch(str(keys[key_at])) for keys in locations)
    shapes = {frozenset(x) if isinstance(x, dict) else type(x) for x in first_records}
    is_uneven = len(set(map(len, locations))) > 1 or differing[1:]
    if is_uneven or (differing and len(shapes) > 1 and not are_splits):
        listed = ", ".join(joined(*keys) for keys in locations[:5])
        raise CodecError(f"It has lists of different kinds of record: {listed}. Save each apart.")
    if isinstance(first_records[0], dict) and not are_splits:
        for layout in LAYOUTS.values():  # Records that are one relation each may lack its label.
            for relation in (spec for spec in layout.relations or () if not spec.at):
                if relation.label not in first_records[0] and infer_schema.fits(
                    layout, first_records[:1]
                ):
                    return key_at, relation.label
    if not differing:
        return key_at, ""
    return key_at, "split" if are_splits else "category"


def _inherited(top: Any, keys: Steps) -> Json:
    """Return the short values of the objects that enclose a list, such as a dialogue's id."""
    values: Json = {}
    for step in keys[:-1]:
        top = top[step]
        if type(step) is int and isinstance(top, dict):
            short = (k for k, v in top.items() if isinstance(v, int | str) and " " not in str(v))
            values |= {key: top[key] for key in short}
    return values


def wrap(rest: Any, records: Iterable[tuple[Any, Json, Json]]) -> Any:
    """Put records back into their wrapper. Each comes with its added fields and its format data."""
    keys = migrations.location_of_records(rest)
    for values, added, format_data in records:
        keys = list(format_data.get("way", keys))
        if "keyed" in format_data:  # A record whose label was corrected moves to that label's list.
            key_at, name = format_data["keyed"]
            keys[key_at] = str(added.get(name, keys[key_at]))
        holder = rest
        for step, following in pairwise(keys):
            if isinstance(holder, dict) and not isinstance(holder.get(step), dict | list):
                holder[step] = [] if following is None else {}
            holder = holder[step]
        if keys[-1] is None:
            holder.append(values)
        else:
            holder[keys[-1]] = values
    return rest
