"""Places within a JSON value, such as `entities.*.start`. A number picks an item of a list."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

Steps = tuple[Any, ...]
ANY = "*"
# Like `ANY`, these stand for every key or item. They also say what that key or number means.
LABEL, QUOTE, CLUSTER = NAMED = "<label>", "<quote>", "<cluster>"


@cache
def steps_of(path: str) -> Steps:
    names = (name.replace(r"\.", ".") for name in re.split(r"(?<!\\)\.", path) if name)
    return tuple(int(name) if name.isdecimal() else name for name in names)


def joined(*names: object) -> str:
    return ".".join(str(name).replace(".", r"\.") for name in names)


def matches(value: Any, steps: Steps) -> Iterator[tuple[Steps, Any]]:
    """Each value that lies there, with the keys and numbers that lead to it."""
    if not steps:
        yield (), value
        return
    for key, member in members(value):
        if steps[0] in (ANY, *NAMED) or str(steps[0]) == str(key):
            yield from (((key, *way), found) for way, found in matches(member, steps[1:]))


def members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list | tuple) else []


def get(value: Any, path: str | None) -> Any:
    found = () if path is None else matches(value, steps_of(path))
    return next((each for _, each in found), None)


def put(holder: Any, steps: Sequence[Any], value: Any) -> Any:
    """`holder`, or a new one, with whatever lists and objects lead there. `ANY` appends."""
    if not steps:
        return value
    key, *rest = steps
    if not isinstance(holder, dict | list):
        holder = [] if key == ANY or isinstance(key, int) else {}
    if isinstance(holder, dict):
        holder[str(key)] = put(holder.get(str(key)), rest, value)
    else:
        key = len(holder) if key == ANY else key
        holder += [None] * (key + 1 - len(holder))
        holder[key] = put(holder[key], rest, value)
    return holder


def stem(steps: Steps) -> Steps:
    """The way to the list or object that holds all of the items."""
    return steps[: next((n for n, step in enumerate(steps) if step in NAMED), len(steps) - 1)]
