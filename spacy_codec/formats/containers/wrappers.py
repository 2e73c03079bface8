"""JSON files whose records lie within something else, such as a list for each split.

Each record remembers the `way` to its list. It gains fields for what only that place says about it,
such as its split, and loses them again when it is put back.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from ...errors import CodecError
from .. import fields
from ..layouts import detect, hf, infer_schema
from ..layouts.paths import ANY, Steps, joined, matches, members
from ..layouts.schema import LAYOUTS
from ..options import Options
from ..records import Json

DEEPEST = 4  # Levels that are looked into.
FEW = 20  # Items of a list that show whether it holds records.
_SPLIT = re.compile(r"(?i)(\w+[_-])?(train(ing)?|dev(el(opment)?)?|val(id(ation)?)?|test|eval)\d*")
_HERE = "\0records"  # Where release 0.2 stored that the records belong.


class Unwrapped(NamedTuple):
    records: list[tuple[Any, Json]]  # Each with what `wrapped` needs to put it back.
    rest: Any = None  # The file without its records, unless it is written as a plain array.


def unwrapped(top: Any, options: Options) -> Unwrapped | None:
    """Return None if the value is a record itself, or a list of them, or holds none."""
    if isinstance(top, dict) and (rows := _transposed(top)):
        return Unwrapped([(row, {}) for row in rows])
    given = top[:FEW] if isinstance(top, list) else [top]
    if detect.are_named_records(given, options):
        return None
    if isinstance(top, dict) and _is_by_id(top, options):
        return Unwrapped([(x, _own((id,), {"id": id}, x, "id")) for id, x in top.items()], {})
    if detect.have_spans(given, options) or not (lists := _lists(top, options)):
        return None
    key_at, name = _telling_key(lists)
    records = []
    for way, items in lists.items():
        key = {name: way[key_at]} if name else {}
        added = _inherited(top, way) | key
        records += [(item, _own((*way, None), added, item, name, key_at)) for item in items]
        items.clear()
    return Unwrapped(records, top)


def _own(way: Steps, added: Json, record: Any, name: str, key_at: int = 0) -> Json:
    """`name` is the field that repeats the step `key_at` of the way. A last step None appends."""
    added = {k: v for k, v in added.items() if not (isinstance(record, dict) and k in record)}
    return {"way": way, "added": added} | ({"keyed": [key_at, name]} if name in added else {})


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
    texts = [row[key] for row in rows[:FEW] if isinstance(row.get(key), str)]
    has_texts = any(is_numbered or " " in text for text in texts)  # And not one text's tokens.
    return rows if has_texts or any(map(hf.tokens_key, rows[:FEW])) else None


def _is_by_id(top: Json, options: Options) -> bool:
    first = list(islice(top.values(), FEW))
    if len(first) < 2 or not all(isinstance(value, dict) for value in top.values()):
        return False
    is_alike = all(value.keys() & first[0].keys() for value in first)
    return is_alike and _are_records(first, options)


def _are_records(items: Sequence[Any], options: Options) -> bool:
    return detect.are_named_records(items, options) or detect.have_spans(items, options)


def _lists(top: Any, options: Options) -> dict[Steps, list[Any]]:
    """Return the lists of records, by the way to each. Deep down, records must have spans."""
    found: dict[Steps, list[Any]] = {}
    level: list[tuple[Steps, Any]] = [((), top)]
    has_text = any(isinstance(value, str) and " " in value for _, value in members(top))
    for depth in range(DEEPEST):
        kinds: dict[Steps, dict[Steps, list[Any]]] = defaultdict(dict)
        level = [
            ((*way, key), x)
            for way, value in level
            for key, x in members(value)
            if isinstance(x, dict | list)
        ]
        for way, value in level:
            if isinstance(value, list):
                kinds[tuple(ANY if type(step) is int else step for step in way)][way] = value
        for kind, lists in kinds.items():
            items = list(islice((x for each in lists.values() for x in each), detect.SAMPLE))
            # Beside a text, pairs of strings are more likely its entities and their labels.
            are_labels = has_text and any(
                isinstance(x, list) and type(x[-1]) is str for x in items if x
            )
            is_shallow = depth < 2 and ANY not in kind and not are_labels
            is_named = is_shallow and detect.are_named_records(items[:FEW], options)
            found |= lists if is_named or detect.have_spans(items, options) else {}
        level = [(way, value) for way, value in level if way not in found]
    return {way: items for way, items in found.items() if items}


def _telling_key(lists: dict[Steps, list[Any]]) -> tuple[int, str]:
    """Return the step at which the lists' ways have different keys, and a name for that key."""
    ways, firsts = list(lists), [items[0] for items in lists.values()]
    steps = enumerate(zip(*ways, strict=False))
    differing = [n for n, keys in steps if len({x for x in keys if type(x) is str}) > 1]
    key_at = differing[0] if differing else len(ways[0]) - 1
    are_splits = all(_SPLIT.fullmatch(str(way[key_at])) for way in ways)
    shapes = {frozenset(x) if isinstance(x, dict) else type(x) for x in firsts}
    is_uneven = len(set(map(len, ways))) > 1 or differing[1:]
    if is_uneven or (differing and len(shapes) > 1 and not are_splits):
        listed = ", ".join(joined(*way) for way in ways[:5])
        raise CodecError(f"It has lists of different kinds of record: {listed}. Save each apart.")
    if isinstance(firsts[0], dict) and not are_splits:
        for layout in LAYOUTS.values():  # Records that are one relation each may lack its label.
            for relation in (each for each in layout.relations or () if not each.at):
                if relation.label not in firsts[0] and infer_schema.fits(layout, firsts[:1]):
                    return key_at, relation.label
    return key_at, "" if not differing else "split" if are_splits else "category"


def _inherited(top: Any, way: Steps) -> Json:
    """Return the short values of the items that a list lies within, such as a dialogue's id."""
    values: Json = {}
    for step in way[:-1]:
        top = top[step]
        if type(step) is int and isinstance(top, dict):
            short = (k for k, v in top.items() if isinstance(v, int | str) and " " not in str(v))
            values |= {key: top[key] for key in short}
    return values


def wrapped(rest: Any, records: Iterable[tuple[Any, Json, Json]]) -> Any:
    """Put each record, with its `added` fields apart and what it remembers, back into `rest`."""
    way: list[Any] = next(_old_ways(rest), [])
    for values, added, format_data in records:
        way = list(format_data.get("way", way))
        if (
            "keyed" in format_data
        ):  # A relation whose label was corrected moves to that label's list.
            key_at, name = format_data["keyed"]
            way[key_at] = str(added.get(name, way[key_at]))
        holder = rest
        for step, following in pairwise(way):
            if isinstance(holder, dict) and not isinstance(holder.get(step), dict | list):
                holder[step] = [] if following is None else {}
            holder = holder[step]
        if way[-1] is None:
            holder.append(values)
        else:
            holder[way[-1]] = values
    return rest


def _old_ways(rest: Any) -> Iterator[list[Any]]:
    for steps in ((ANY,), (ANY, ANY)):
        yield from ([*way, None] for way, value in matches(rest, steps) if value == _HERE)
