"""Working a thing out once."""

from collections.abc import Callable, Hashable, Iterable, MutableMapping, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def recall(
    known: MutableMapping[Any, Result],
    items: Sequence[Item],
    compute: Callable[[list[Item]], Iterable[Result]],
    key: Callable[[Item], Hashable] = lambda item: item,
) -> list[Result]:
    """Each item's result. Those that are not `known` are computed in one call, and added."""
    keys = list(map(key, items))
    if new := {each: item for each, item in zip(keys, items, strict=True) if each not in known}:
        known.update(zip(new, compute(list(new.values())), strict=True))
    return [known[each] for each in keys]
