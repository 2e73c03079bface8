"""Choosing a device and a precision, and multiplying matrices in it."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import CodecError

# oneDNN's output settings: float32, with no scale, shift or activation.
_PLAIN: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")


def choose_device(name: str) -> torch.device:
    if name == "auto":
        gpu = "cuda" if torch.cuda.is_available() else "mps"
        name = gpu if gpu == "cuda" or torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:100]
        raise CodecError(f"Cannot use the device {name!r} ({cause}). Try 'auto'.") from None


def choose_precision(name: str, device: torch.device) -> str:
    """`auto` is the fastest precision that this hardware has instructions for."""
    if name == "int8" and device.type != "cpu":
        raise CodecError("The precision 'int8' runs on the CPU only. Use 'auto' on a GPU.")
    if name != "auto":
        return name
    if device.type == "cuda":
        return "bfloat16" if has_bfloat16(device) else "float32"
    return "int8" if _cpu_has(device, "avx2") else "float32"


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return _cpu_has(device, "avx512_bf16")


def _cpu_has(device: torch.device, feature: str) -> bool:
    features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and bool(features.get(feature))


def matrix(precision: str, *layers: torch.nn.Linear) -> Callable[[Tensor], Tensor]:
    """A linear layer, or several side by side, as a function from [rows, in] to [rows, out]."""
    weight = _join([layer.weight for layer in layers])
    bias = None if layers[0].bias is None else _join([layer.bias for layer in layers])
    if precision == "int8":
        return _Int8(weight, bias)
    dtype = getattr(torch, precision)
    weight, bias = weight.to(dtype), bias if bias is None else bias.to(dtype)
    return lambda inputs: functional.linear(inputs.to(dtype), weight, bias)


class _Int8:
    """oneDNN's product of unsigned inputs and signed weights, which `torch.compile` also uses.

    Each input row has its own scale, so that no sentence's scores depend on its batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        blocks, scales, sums = zip(*map(_quantize, weight.split(8192)), strict=True)
        self.weight = torch.ops.onednn.qlinear_prepack(torch.cat(blocks), None)
        self.scale, self.bias = torch.cat(scales), bias
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.offset = -128 * torch.cat(sums) * self.scale  # Undoes the inputs' shift by 128.

    def __call__(self, inputs: Tensor) -> Tensor:
        largest = torch.maximum(inputs.amax(-1, keepdim=True), -inputs.amin(-1, keepdim=True))
        scale = largest.clamp_(min=1e-12).div_(127)
        shifted = (inputs / scale).add_(128.5).to(torch.uint8)
        weights = (self.weight, self.scale, self.zeros, self.offset)
        outputs = torch.ops.onednn.qlinear_pointwise(shifted, 1.0, 0, *weights, *_PLAIN).mul_(scale)
        return outputs if self.bias is None else outputs.add_(self.bias)


def _quantize(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Integer weights, with each row's scale and sum.

    AVX2 adds neighbouring products in 16 bits, so no two neighbours may add up to more than 128.
    """
    pairs = functional.pad(rows, (0, rows.shape[1] % 2)).unflatten(1, (-1, 2))
    largest = torch.maximum(rows.abs().amax(1), pairs.sum(2).abs().amax(1))
    scale = largest.clamp_(min=1e-12).div_(127)
    rounded = (rows / scale[:, None]).round_()
    return rounded.to(torch.int8), scale, rounded.sum(1)


def _join(tensors: list[Tensor]) -> Tensor:
    return tensors[0].detach() if len(tensors) == 1 else torch.cat(tensors).detach()
