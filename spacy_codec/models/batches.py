"""Length-sorted batching within a memory budget, which is halved if memory runs out."""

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

# On a CPU, the batch size ignores the free memory, because results depend slightly on batching.
BATCH_MB_VARIABLE, DEFAULT_BATCH_MB = "SPACY_CODEC_BATCH_MB", "200"
MAX_CELLS = 50_000  # Numbers in a padded batch of alignment matrices.
GPU_SHARE = 0.4  # Of the free memory. CTranslate2 keeps its share while torch uses its own.
_WORTH_FREEING = 50_000_000  # After a batch of this many bytes, the allocators' caches are emptied.
# cuDNN's kernel is left out: it plans anew for each shape, and few batches have the same.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TokenBudget:
    """The number of padded tokens in a batch, if each takes `cost` bytes on the device."""

    def __init__(
        self,
        device: torch.device,
        cost: int,
        max_on_cpu: int = 2048,
        precision: str = "int8",
        max_on_gpu: int | None = None,
    ) -> None:
        self.device, self.cost, self._max_on_cpu = device, cost, max_on_cpu
        self._max_on_gpu = max_on_gpu or 16 * max_on_cpu
        # Larger weights need larger batches to run efficiently.
        self._memory_factor = 1 if precision == "int8" else 4

    @cached_property
    def tokens(self) -> int:
        """The limit. It is computed on first use, once the weights have taken their memory."""
        if self.device.type == "cpu":
            return min(self._memory_factor * _cpu_batch_bytes() // self.cost, self._max_on_cpu)
        fitting = max(1, int(GPU_SHARE * free_memory(self.device)) // self.cost)
        # Rounding down to a power of two gives all runs on one GPU the same batches.
        power_of_two = 1 << (fitting.bit_length() - 1)
        return min(power_of_two, self._max_on_gpu)


def _cpu_batch_bytes() -> int:
    megabytes = os.environ.get(BATCH_MB_VARIABLE) or DEFAULT_BATCH_MB
    if not megabytes.isdecimal():
        raise CodecError(
            f"{BATCH_MB_VARIABLE} is {megabytes!r}. Set it to a whole number, such as 400."
        )
    return int(megabytes) * 1_000_000


def map_by_shape(
    function: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    shape: Callable[[Item], Sequence[int]],
) -> list[Result]:
    """Apply `function` to batches of similar shape, and return results in the items' order."""
    results: dict[int, Result] = {}
    for batch in by_shape(list(map(shape, items))):
        results.update(zip(batch, function([items[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(items))]


def by_shape(shapes: Sequence[Sequence[int]], cells: int = MAX_CELLS) -> Iterator[list[int]]:
    """Group the indexes of matrices into batches with little padding and at most `cells`."""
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
    """Apply `function` to batches of similar size, and return results in the items' order.

    When memory runs out, the batch is halved, and `budget` stays at the lower size.
    """
    sizes = [max(1, size(item)) for item in items]
    longest_first = sorted(range(len(items)), key=lambda index: -sizes[index])
    results: dict[int, Result] = {}
    failed_alone, total = None, sum(sizes)
    while (done := len(results)) < len(items):
        batch = longest_first[done : done + max(1, budget.tokens // sizes[longest_first[done]])]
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
        recover()  # Only now, as the exception held the failed batch's tensors.
        if len(batch) == 1:
            failed_alone = batch
        else:
            budget.tokens = len(batch) // 2 * sizes[batch[0]]
    return [results[index] for index in range(len(items))]
