"""Copying a checkpoint's layers to a device in a chosen precision, including dynamic int8."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .checkpoint import Checkpoint
from .hardware import limit_kernel_cache

Function = Callable[[Tensor], Tensor]
IN_PLACE = "in place"  # Not a precision for users: float32, read from the files at each use.
# oneDNN's output settings: float32, with no scale, shift or activation.
_FLOAT_OUTPUT: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")


class Quantizer:
    """Turns a checkpoint's layers into functions that run on one device in one precision."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device, precision: str) -> None:
        self.checkpoint, self.device, self.precision = checkpoint, device, precision
        self._tables: dict[Tensor, Tensor] = {}

    def in_float32(self, part: Any) -> Any:
        """Copy a small part, such as a norm, a bias or position embeddings, in float32."""
        return (part.clone() if torch.is_tensor(part) else deepcopy(part)).to(self.device)

    def linear(self, *layers: Any) -> Function:
        """Return one linear layer, or several fused side by side: [rows, in] to [rows, out]."""
        biases = [layer.bias for layer in layers if layer.bias is not None]
        bias = torch.cat(biases) if biases else None
        return self._product([layer.weight for layer in layers], bias)

    def table(self, weight: Tensor) -> Function:
        """Return an embedding lookup. int8 would blur the rows, so it reads them from the file."""
        if self.precision in ("int8", IN_PLACE):
            return partial(self.checkpoint.rows, weight)
        table = self._table(weight)
        return lambda ids: table[ids].float()

    def head(self, weight: Tensor, size: int) -> list[Function]:
        """Return the output layer in chunks of `size` tokens, sharing a tied `table`'s copy."""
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
            return Int8Linear(self.checkpoint.blocks(*weights), bias)
        weight = self._copy(weights)
        bias = None if bias is None else bias.to(weight)
        return lambda inputs: functional.linear(inputs.to(weight.dtype), weight, bias)

    def _copy(self, weights: list[Tensor]) -> Tensor:
        """Stack matrices in the device and precision. A single one that is so is not copied."""
        copies = [weight.to(self.device, getattr(torch, self.precision)) for weight in weights]
        joined = torch.cat(copies) if len(copies) > 1 else copies[0]
        self.checkpoint.release()
        return joined


class Int8Linear:
    """A dynamically quantised linear layer, on the oneDNN kernel that `torch.compile` uses.

    Each input row has its own scale, so that no sentence's scores depend on its batch.
    """

    def __init__(self, blocks: Iterable[Tensor], bias: Tensor | None) -> None:
        limit_kernel_cache(16)
        rows, scales, sums = zip(*map(quantize, blocks), strict=True)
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
        outputs = torch.ops.onednn.qlinear_pointwise(shifted, 1.0, 0, *weights, *_FLOAT_OUTPUT)
        if self.bias is None:
            return outputs.mul_(scale)
        return torch.addcmul(self.bias, outputs, scale, out=outputs)


def quantize(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return int8 weights, with each row's scale and sum.

    AVX2 adds neighbouring products in 16 bits, so no two neighbours may add up to more than 128.
    """
    pairs = rows[:, :-1:2] + rows[:, 1::2]
    extremes = [part for each in (rows, pairs) for part in (each.amax(1), -each.amin(1))]
    scale = torch.stack(extremes).amax(0).clamp_(min=1e-12).div_(127)
    rounded = (rows / scale[:, None]).round_()
    return rounded.to(torch.int8), scale, rounded.sum(1)
