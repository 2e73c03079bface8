"""Lists of spans that a record stores in another form: as a string, or as parallel lists."""

import re

from ...text.offset_fields import RANGE_KEY, RELATIONS, START
from .. import offset_fields
from ..files import to_json
from ..records import Json
from .paths import steps_of
from .schema import Schema

_STRING, _COLONS = "string", "colons"  # Parallel lists are recorded as the list of their keys.
_SLOT = r"(\d{1,9}):(\d{1,9}):([^\W\d][^,]*)"
_SLOTS = re.compile(rf"{_SLOT}(,{_SLOT})*")  # Such as 7:20:datetime,21:25:city.


def unpacked(values: Json, layout: Schema | None = None) -> tuple[Json, Json]:
    """Return the record with each such field as a list of items, and how each was stored."""
    result, packing = dict(values), Json()
    triples = (spans.at for spans in (layout.spans if layout else ()) if spans.start == "0")
    may_be_empty = {str(steps_of(at)[0]) for at in triples if at}
    for key, value in values.items():
        if isinstance(value, str) and value[:2] in ("[]", "[{", "[[", "[("):
            result[key], packing[key] = offset_fields.decoded(value), _STRING
        elif isinstance(value, str) and (_SLOTS.fullmatch(value) if value else key in may_be_empty):
            slots = re.findall(_SLOT, value)
            result[key], packing[key] = [[int(a), int(b), label] for a, b, label in slots], _COLONS
        elif isinstance(value, dict) and _are_columns(key, value):
            rows = zip(*value.values(), strict=True)
            result[key] = [dict(zip(value, row, strict=True)) for row in rows]
            packing[key] = list(value)
    return result, packing


def _are_columns(key: str, value: Json) -> bool:
    """Return whether an object holds spans or relations as parallel lists, one for each key."""
    lengths = {len(column) if isinstance(column, list) else -1 for column in value.values()}
    if len(lengths) != 1 or lengths == {-1}:
        return False
    has_names = any(isinstance(item, str | int) for column in value.values() for item in column[:1])
    has_offsets = any(map(RANGE_KEY.search, value)) and (has_names or lengths == {0})
    return bool(RELATIONS.fullmatch(key)) or any(map(START.search, value)) or has_offsets


def packed(values: Json, packing: Json) -> Json:
    """Return the record with its lists in the forms that `unpacked` found."""
    for key in packing.keys() & values.keys():
        if packing[key] == _COLONS:
            values[key] = ",".join(":".join(map(str, slot)) for slot in values[key])
        elif packing[key] != _STRING:
            values[key] = {name: [row.get(name) for row in values[key]] for name in packing[key]}
        elif not isinstance(values[key], str):
            values[key] = to_json(values[key])
    return values
