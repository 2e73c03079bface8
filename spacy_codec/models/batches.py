"""Batches that are sorted by length and fit in memory. They are halved when it runs out."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from .. import progress
from ..errors import CodecError
from .hardware import empty_cache, free_memory, out_of_memory, recover

Item = TypeVar("Item")
Result = TypeVar("Result")

# A batch's room on a CPU does not follow the free memory, as results depend a little on batches.
CPU_ROOM, USUAL_ROOM = "SPACY_CODEC_BATCH_MB", "200"
CELLS = 50_000
GPU_SHARE = 0.4  # Of its free memory. CTranslate2 keeps its share while torch uses its own.
_WORTH_FREEING = 50_000_000  # Bytes.
# cuDNN's kernel is left out: it plans anew for each shape, and few batches have the same.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TokenBudget:
    """How many padded tokens a batch may have, if each takes `cost` bytes on the device."""

    def __init__(
        self, device: torch.device, cost: int, most_on_cpu: int = 2048, precision: str = "int8"
    ) -> None:
        self.device, self.cost, self._most_on_cpu = device, cost, most_on_cpu
        self._rooms = 1 if precision == "int8" else 4  # Larger weights pay off on larger batches.

    @cached_property
    def tokens(self) -> int:
        """Found on first use, when the weights have taken their room."""
        if self.device.type == "cpu":
            return min(self._rooms * _cpu_room() // self.cost, self._most_on_cpu)
        room = max(1, int(GPU_SHARE * free_memory(self.device)) // self.cost)
        # A power of two, so that runs on one GPU have the same batches.
        return min(1 << room.bit_length() - 1, 16 * self._most_on_cpu)


def _cpu_room() -> int:
    megabytes = os.environ.get(CPU_ROOM) or USUAL_ROOM
    if not megabytes.isdecimal():
        raise CodecError(f"{CPU_ROOM} is {megabytes!r}. Set it to a whole number, such as 400.")
    return int(megabytes) * 1_000_000


def map_by_shape(
    function: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    shape: Callable[[Item], Sequence[int]],
) -> list[Result]:
    """Apply `function` to batches that `by_shape` makes, keeping the items' order."""
    results: dict[int, Result] = {}
    for batch in by_shape(list(map(shape, items))):
        results.update(zip(batch, function([items[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(items))]


def by_shape(shapes: Sequence[Sequence[int]], cells: int = CELLS) -> Iterator[list[int]]:
    """The indexes of matrices, in batches that need little padding and have about `cells`."""
    batch: list[int] = []
    height = width = 0
    for index in sorted(range(len(shapes)), key=lambda index: sum(shapes[index])):
        rows, columns = shapes[index]
        if batch and (len(batch) + 1) * max(height, rows) * max(width, columns) > cells:
            yield batch
            batch, height, width = [], 0, 0
        batch.append(index)
        height, width = max(height, rows), max(width, columns)
    if batch:
        yield batch


def map_batches(
    function: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    size: Callable[[Item], int],
    budget: TokenBudget,
) -> list[Result]:
    """Apply `function` to batches, keeping the items' order. `budget` remembers any halving."""
    sizes = [max(1, size(item)) for item in items]
    waiting = sorted(range(len(items)), key=lambda index: -sizes[index])
    results: dict[int, Result] = {}
    failed_alone, total = None, sum(sizes)
    while (done := len(results)) < len(items):
        batch = waiting[done : done + max(1, budget.tokens // sizes[waiting[done]])]
        try:
            with sdpa_kernel(KERNELS):
                found = function([items[index] for index in batch])
            results.update(zip(batch, found, strict=True))
            progress.advance(len(items) * sum(sizes[index] for index in batch) / total)
            if len(batch) * sizes[batch[0]] * budget.cost > _WORTH_FREEING:
                empty_cache()
            continue
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            if batch == failed_alone:
                raise CodecError(
                    f"Out of memory on a single sentence ({str(error).strip()[:100]}). "
                    "Use a smaller model or another device."
                ) from None
        recover()  # Not until here: the error holds the failed batch's tensors.
        if len(batch) == 1:
            failed_alone = batch
        else:
            budget.tokens = len(batch) // 2 * sizes[batch[0]]
    return [results[index] for index in range(len(items))]
