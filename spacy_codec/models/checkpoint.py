"""Reading a model's weights in passing, so that only the copy that runs takes up memory."""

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
# A mapped file that nothing has written to, in Linux's list of a process's memory.
_UNCHANGED_FILE = re.compile(
    rb"^(\w+)-(\w+) \S+ \w+ \S+ [1-9].*\n(?:[A-Z].*\n)*?Anonymous: +0 kB", re.MULTILINE
)


class Checkpoint:
    """A float32 transformers module on the CPU, whose weights transformers has left in their files.

    The pages of such a file count as the process's own once read, so `release` gives them back.
    The module runs without holding them, though slowly.
    """

    def __init__(self, module: Any) -> None:
        self.module = module.eval().requires_grad_(False)
        self.release = _releaser(module) if sys.platform == "linux" else lambda: None
        self.release()
        for layer in module.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.forward = partial(self.multiply, [layer.weight], layer.bias)  # type: ignore[method-assign]

    def blocks(self, *weights: Tensor) -> Iterator[Tensor]:
        """The rows of these matrices, some at a time."""
        for weight in weights:
            for block in weight.split(BLOCK // weight.shape[1]):
                yield block
                self.release()

    def multiply(self, weights: list[Tensor], bias: Tensor | None, inputs: Tensor) -> Tensor:
        products = [functional.linear(inputs, block) for block in self.blocks(*weights)]
        return torch.cat(products, -1) + (0 if bias is None else bias)

    def rows(self, table: Tensor, ids: Tensor) -> Tensor:
        """`table[ids]`. Reading a row maps in its neighbours too, so this goes block by block."""
        wanted, places = ids.cpu().unique(return_inverse=True)
        sizes = torch.bincount(wanted // (BLOCK // table.shape[1]))
        found = []
        for near in wanted.split(sizes[sizes > 0].tolist()):
            found.append(table[near])
            self.release()
        return torch.cat(found).to(ids.device)[places]


def _releaser(module: Any) -> Callable[[], None]:
    """What is released is read again from the file when it is needed."""
    storages = {weight.data_ptr(): weight.untyped_storage() for weight in module.parameters()}
    mappings = []
    for edges in _UNCHANGED_FILE.findall(Path("/proc/self/smaps").read_bytes()):
        start, end = (int(edge, 16) for edge in edges)
        # Holding these keeps the addresses from being put to another use.
        if held := [storage for at, storage in storages.items() if start <= at < end]:
            mappings.append((ctypes.c_void_p(start), ctypes.c_size_t(end - start), held))
    advise = ctypes.CDLL(None).madvise

    def release() -> None:
        for start, size, _ in mappings:
            advise(start, size, mmap.MADV_DONTNEED)

    return release
