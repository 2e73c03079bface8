"""Paths into a JSON value, such as `entities.*.start`. A number selects an item of a list."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

Steps = tuple[Any, ...]
MAX_MEMBERS = 200  # `walk` visits this many members of each list or object.
ANY = "*"
# Like `ANY`, these steps match every key or position. They also capture it, and say what it means.
LABEL, QUOTE, CLUSTER = NAMED = "<label>", "<quote>", "<cluster>"


@lru_cache(10_000)
def steps_of(path: str) -> Steps:
    """Split a path at its unescaped dots, converting list positions to integers."""
    names = (name.replace(r"\.", ".") for name in re.split(r"(?<!\\)\.", path) if name)
    return tuple(int(name) if name.isdecimal() else name for name in names)


def joined(*names: object) -> str:
    """Join keys into a path, escaping any dots within them."""
    return ".".join(str(name).replace(".", r"\.") for name in names)


def matches(value: Any, steps: Steps) -> Iterator[tuple[Steps, Any]]:
    """Yield each value that a path matches, with the keys and positions that lead to it."""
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
        yield from (((key, *keys), found) for keys, found in matches(member, steps[1:]))


def members(value: Any) -> Iterable[tuple[Any, Any]]:
    """Return an object's keys and values, or a list's positions and items. A scalar has none."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list | tuple) else ()


def walk(
    value: Any,
    depth: int,
    path: str = "",
    *,
    parse: Callable[[Any], Any] = lambda value: value,
    is_leaf: Callable[[str], object] = lambda path: False,
) -> Iterator[tuple[str, Any]]:
    """Yield a value and everything within it, each with its path, in which list items are `*`.

    parse: Is applied to each value first, so that a string of JSON can be walked too.
    is_leaf: Says of a path that its value is to be yielded, but neither parsed nor entered.
    """
    if is_leaf(path):
        yield path, value
        return
    yield path, (value := parse(value))
    for key, member in islice(members(value), MAX_MEMBERS if depth else 0):
        step = ANY if isinstance(value, list) else joined(key)
        inner = f"{path}.{step}".removeprefix(".")
        yield from walk(member, depth - 1, inner, parse=parse, is_leaf=is_leaf)


def leaves(item: Any, depth: int = 3) -> Iterator[tuple[str, Any]]:
    """Yield the scalars within an item, with their paths. Of a nested list, take the first item."""
    for key, member in members(item) if depth else ():
        if isinstance(member, dict | list):
            inner = leaves(member[:1] if isinstance(member, list) else member, depth - 1)
            yield from ((f"{joined(key)}.{path}", value) for path, value in inner)
        else:
            yield joined(key), member


def get(value: Any, path: str | None) -> Any:
    """Return the first value that a path matches, or None."""
    found = () if path is None else matches(value, steps_of(path))
    return next((match for _, match in found), None)


def put(holder: Any, steps: Sequence[Any], value: Any) -> Any:
    """Set a value at a path, creating containers as needed, and return the root. `ANY` appends."""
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
    """Return the steps to the list or object that contains all the items that a path matches."""
    return steps[: next((n for n, step in enumerate(steps) if step in NAMED), len(steps) - 1)]
