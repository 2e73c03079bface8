"""Choosing a device and a precision, and multiplying matrices in it."""

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import CodecError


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
    return "int8" if _cpu_has(device, "avx512_vnni") else "float32"


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return _cpu_has(device, "avx512_bf16")


def _cpu_has(device: torch.device, feature: str) -> bool:
    features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and bool(features.get(feature))


class Matrix:
    """A linear layer, or several side by side, in a chosen precision."""

    def __init__(self, precision: str, *layers: torch.nn.Linear) -> None:
        weight = _join([layer.weight for layer in layers])
        self.dtype = torch.float32 if precision == "int8" else getattr(torch, precision)
        self.bias = None
        if layers[0].bias is not None:
            self.bias = _join([layer.bias for layer in layers]).to(self.dtype)
        self.scale = None
        if precision == "int8":
            blocks = [_quantize(block) for block in weight.split(8192)]
            self.weight = _join([block for block, _ in blocks]).T
            self.scale = _join([scale for _, scale in blocks]).T
        else:
            self.weight = weight.to(self.dtype)

    def __call__(self, inputs: Tensor) -> Tensor:
        """[rows, in] to [rows, out]."""
        if self.scale is None:
            return functional.linear(inputs.to(self.dtype), self.weight, self.bias)
        quantized, scale = _quantize(inputs)
        sums = torch._int_mm(quantized, self.weight)
        outputs = sums.view(torch.float32).copy_(sums).mul_(scale).mul_(self.scale)  # In place.
        return outputs if self.bias is None else outputs.add_(self.bias)


def _quantize(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row has its own scale, so that no sentence's scores depend on its batch."""
    largest = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    scale = largest.clamp_(min=1e-12).div_(127)
    return (rows / scale).round_().to(torch.int8), scale


def _join(tensors: list[Tensor]) -> Tensor:
    return tensors[0].detach() if len(tensors) == 1 else torch.cat(tensors).detach()
