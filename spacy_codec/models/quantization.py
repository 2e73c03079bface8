"""A checkpoint's layers as functions, copied once to a device in a precision."""

import os
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .checkpoint import Checkpoint

Function = Callable[[Tensor], Tensor]
IN_PLACE = "in place"  # Not a precision for users: float32, read from the files at each use.
# oneDNN's output settings: float32, with no scale, shift or activation.
_PLAIN: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")


class Quantizer:
    def __init__(self, checkpoint: Checkpoint, device: torch.device, precision: str) -> None:
        self.checkpoint, self.device, self.precision = checkpoint, device, precision
        self._tables: dict[Tensor, Tensor] = {}

    def small(self, part: Any) -> Any:
        """A norm, a bias or a table of positions. These stay in float32."""
        return (part.clone() if torch.is_tensor(part) else deepcopy(part)).to(self.device)

    def linear(self, *layers: Any) -> Function:
        """A linear layer, or several side by side, from [rows, in] to [rows, out]."""
        biases = [layer.bias for layer in layers if layer.bias is not None]
        bias = torch.cat(biases) if biases else None
        return self._product([layer.weight for layer in layers], bias)

    def table(self, weight: Tensor) -> Function:
        """From token ids to their float32 rows. int8 would blur them, so it leaves them on file."""
        if self.precision in ("int8", IN_PLACE):
            return partial(self.checkpoint.rows, weight)
        table = self._table(weight)
        return lambda ids: table[ids].float()

    def head(self, weight: Tensor, size: int) -> list[Function]:
        """The output layer, `size` tokens at a time. It shares a `table`'s copy."""
        whole = weight if self.precision in ("int8", IN_PLACE) else self._table(weight)
        return [self._product([part], None) for part in whole.split(size)]

    def _table(self, weight: Tensor) -> Tensor:
        if weight not in self._tables:
            self._tables[weight] = self._copy([weight])
        return self._tables[weight]

    def _product(self, weights: list[Tensor], bias: Tensor | None) -> Function:
        if self.precision == IN_PLACE:
            return partial(self.checkpoint.multiply, weights, bias)
        if self.precision == "int8":
            return Int8(self.checkpoint.blocks(*weights), bias)
        weight = self._copy(weights)
        bias = None if bias is None else bias.to(weight)
        return lambda inputs: functional.linear(inputs.to(weight.dtype), weight, bias)

    def _copy(self, weights: list[Tensor]) -> Tensor:
        """One above the other. What is as it should be already is not copied."""
        copies = [weight.to(self.device, getattr(torch, self.precision)) for weight in weights]
        joined = torch.cat(copies) if len(copies) > 1 else copies[0]
        self.checkpoint.release()
        return joined


class Int8:
    """oneDNN's product of unsigned inputs and signed weights, which `torch.compile` also uses.

    Each input row has its own scale, so that no sentence's scores depend on its batch.
    """

    def __init__(self, blocks: Iterable[Tensor], bias: Tensor | None) -> None:
        # It would keep a kernel for each of the last 1,024 shapes of input, and few come again.
        for setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(setting, "16")
        rows, scales, sums = zip(*map(_quantize, blocks), strict=True)
        self.weight = torch.ops.onednn.qlinear_prepack(torch.cat(rows), None)
        self.scale, self.bias = torch.cat(scales), bias
        self.zeros = torch.zeros(len(self.scale), dtype=torch.long)
        self.offset = -128 * torch.cat(sums) * self.scale  # Undoes the inputs' shift by 128.

    def __call__(self, inputs: Tensor) -> Tensor:
        largest = torch.maximum(inputs.amax(-1, keepdim=True), -inputs.amin(-1, keepdim=True))
        scale = largest.clamp_(min=1e-12).div_(127)
        # numpy makes bytes several times as fast as torch does.
        shifted = torch.from_numpy((inputs / scale).add_(128.5).numpy().astype("uint8"))
        weights = (self.weight, self.scale, self.zeros, self.offset)
        outputs = torch.ops.onednn.qlinear_pointwise(shifted, 1.0, 0, *weights, *_PLAIN)
        if self.bias is None:
            return outputs.mul_(scale)
        return torch.addcmul(self.bias, outputs, scale, out=outputs)


def _quantize(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Integer weights, with each row's scale and sum.

    AVX2 adds neighbouring products in 16 bits, so no two neighbours may add up to more than 128.
    """
    pairs = rows[:, :-1:2] + rows[:, 1::2]
    edges = [part for each in (rows, pairs) for part in (each.amax(1), -each.amin(1))]
    scale = torch.stack(edges).amax(0).clamp_(min=1e-12).div_(127)
    rounded = (rows / scale[:, None]).round_()
    return rounded.to(torch.int8), scale, rounded.sum(1)
