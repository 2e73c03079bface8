"""Reading weights from memory-mapped files, so that only the copy that runs takes up memory."""

import ctypes
import mmap
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

BLOCK = 1 << 21  # Numbers read at a time.
PAGE_TABLE_SPAN = 1 << 21  # Bytes. Reading one page may map in all the others of its page table.
# A mapped file with no modified page, as Linux lists it in /proc/self/smaps.
_UNCHANGED_FILE = re.compile(
    rb"^(\w+)-(\w+) \S+ \w+ \S+ [1-9].*\n(?:[A-Z].*\n)*?Anonymous: +0 kB", re.MULTILINE
)


class Checkpoint:
    """A float32 transformers module on the CPU, whose weights are memory-mapped from their files.

    Pages that have been read count towards the process's memory, so `release` gives them back.
    The module still runs, though slowly, as each layer reads and releases its weights.
    """

    def __init__(self, module: Any) -> None:
        self.module = module.eval().requires_grad_(False)
        self.release = _releaser(module) if sys.platform == "linux" else lambda part=None: None
        self.release()
        for layer in module.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.forward = partial(self.multiply, [layer.weight], layer.bias)  # type: ignore[method-assign]

    def blocks(self, *weights: Tensor) -> Iterator[Tensor]:
        """Yield the rows of these matrices in blocks, releasing each block's pages after use."""
        for weight in weights:
            for block in weight.split(BLOCK // weight.shape[1]):
                yield block
                self.release()

    def multiply(self, weights: list[Tensor], bias: Tensor | None, inputs: Tensor) -> Tensor:
        """Apply a linear layer whose weights are read block by block."""
        products = [functional.linear(inputs, block) for block in self.blocks(*weights)]
        return torch.cat(products, -1) + (0 if bias is None else bias)

    def rows(self, table: Tensor, ids: Tensor) -> Tensor:
        """Return `table[ids]`, block by block, as reading a row also maps in its neighbours."""
        distinct, inverse = ids.cpu().unique(return_inverse=True)
        sizes = torch.bincount(distinct // (BLOCK // table.shape[1]))
        found = []
        for block_ids in distinct.split(sizes[sizes > 0].tolist()):
            found.append(table[block_ids])
            self.release(table[block_ids[0] : block_ids[-1] + 1])
        return torch.cat(found).to(ids.device)[inverse]


def _releaser(module: Any) -> Callable[..., None]:
    """Return a function that drops the pages of some rows, or by default of all the weights.

    The pages are read again when they are needed.
    """
    storages = {weight.data_ptr(): weight.untyped_storage() for weight in module.parameters()}
    mappings = []
    for addresses in _UNCHANGED_FILE.findall(Path("/proc/self/smaps").read_bytes()):
        start, end = (int(address, 16) for address in addresses)
        # Holding on to the storages keeps their addresses from being reused.
        if held := [storage for at, storage in storages.items() if start <= at < end]:
            mappings.append((start, end, held))
    advise = ctypes.CDLL(None).madvise

    def release(part: Tensor | None = None) -> None:
        for start, end, _ in mappings:
            if part is not None:  # Going through all of a large file would take long.
                first, last = part.data_ptr(), part.data_ptr() + part.nbytes
                start = max(start, first - first % PAGE_TABLE_SPAN)
                end = min(end, last - last % PAGE_TABLE_SPAN + PAGE_TABLE_SPAN)
            if start < end:
                advise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)

    return release
