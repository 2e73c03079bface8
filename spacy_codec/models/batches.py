"""Batches by token budget, sorted by length, halved when memory runs out."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from ..errors import CodecError

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_batches(
    function: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    size: Callable[[Item], int],
    budget: int,
) -> list[Result]:
    """Apply `function` to batches of at most `budget` padded tokens, keeping the items' order."""
    sizes = [max(1, size(item)) for item in items]
    waiting = sorted(range(len(items)), key=lambda index: -sizes[index])
    results: dict[int, Result] = {}
    while len(results) < len(items):
        done = len(results)
        batch = waiting[done : done + max(1, budget // sizes[waiting[done]])]
        try:
            results.update(zip(batch, function([items[index] for index in batch]), strict=True))
        except (RuntimeError, MemoryError) as error:
            if not _out_of_memory(error):
                raise
            if len(batch) == 1:
                raise CodecError(
                    "Out of memory on a single sentence. Use a smaller model or another device."
                ) from None
            budget = len(batch) // 2 * sizes[batch[0]]
    return [results[index] for index in range(len(items))]


def _out_of_memory(error: Exception) -> bool:
    """torch's CPU and MPS allocators and CTranslate2 raise plain RuntimeErrors."""
    worded = any(words in str(error) for words in ("out of memory", "allocate memory", "bad_alloc"))
    return worded or isinstance(error, MemoryError | torch.OutOfMemoryError)
