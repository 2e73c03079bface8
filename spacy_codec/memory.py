"""Batch memoisation, and a garbage collection threshold that suits batches."""

import gc
from collections.abc import Callable, Hashable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

GC_THRESHOLD = 250_000

Item = TypeVar("Item")
Result = TypeVar("Result")


def memoize_batch(
    known: MutableMapping[Any, Result],
    items: Sequence[Item],
    compute: Callable[[list[Item]], Iterable[Result]],
    key: Callable[[Item], Hashable] = lambda item: item,
) -> list[Result]:
    """Return each item's result. Those not in `known` are computed in one call, and added."""
    keys = list(map(key, items))
    if new := {
        item_key: item for item_key, item in zip(keys, items, strict=True) if item_key not in known
    }:
        known.update(zip(new, compute(list(new.values())), strict=True))
    return [known[item_key] for item_key in keys]


@contextmanager
def gc_threshold() -> Iterator[None]:
    """Collect garbage less often, as each full collection visits all of torch's objects too."""
    previous = gc.get_threshold()
    gc.set_threshold(previous[0] and GC_THRESHOLD)
    try:
        yield
    finally:
        if previous[0] != GC_THRESHOLD:  # Or else another thread raised it, and restores it.
            gc.set_threshold(*previous)
