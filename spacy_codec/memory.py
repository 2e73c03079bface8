"""Working a thing out once, and keeping the garbage collector from going over it again."""

import gc
from collections.abc import Callable, Hashable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def memoize_batch(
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


@contextmanager
def gc_threshold() -> Iterator[None]:
    """A batch's many small objects would set off collections that visit all of torch's too."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and 50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
