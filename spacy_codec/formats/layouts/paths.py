"""Places within a JSON value, such as `entities.*.start`. A number picks an item of a list."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

Steps = tuple[Any, ...]
ANY = "*"
# Like `ANY`, these stand for every key or item. They also say what that key or number means.
LABEL, QUOTE, CLUSTER = NAMED = "<label>", "<quote>", "<cluster>"


@lru_cache(10_000)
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
    step = steps[0]
    if step == ANY or step in NAMED:
        chosen = members(value)
    elif isinstance(value, dict):
        chosen = [(str(step), value[str(step)])] if str(step) in value else []
    else:
        is_there = isinstance(value, list | tuple) and isinstance(step, int) and step < len(value)
        chosen = [(step, value[step])] if is_there else []
    for key, member in chosen:
        yield from (((key, *way), found) for way, found in matches(member, steps[1:]))


def members(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list | tuple) else ()


def leaves(item: Any, depth: int = 3) -> Iterator[tuple[str, Any]]:
    """Yield the plain values within an item, with their paths. Of an inner list, only the first."""
    for key, member in members(item) if depth else ():
        if isinstance(member, dict | list):
            inner = leaves(member[:1] if isinstance(member, list) else member, depth - 1)
            yield from ((f"{joined(key)}.{path}", value) for path, value in inner)
        else:
            yield joined(key), member


def get(value: Any, path: str | None) -> Any:
    found = () if path is None else matches(value, steps_of(path))
    return next((each for _, each in found), None)


def put(holder: Any, steps: Sequence[Any], value: Any) -> Any:
    """`holder`, or a new one, with whatever lists and objects lead there. `ANY` appends."""
    if not steps:
        return value
    key, *rest = steps
    is_position = key == ANY or isinstance(key, int)
    if not (isinstance(holder, dict) or (isinstance(holder, list) and is_position)):
        holder = [] if is_position else {}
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
