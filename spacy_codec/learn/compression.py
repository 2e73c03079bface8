"""A torch network as an ONNX file, with int8 layers and embeddings of four or eight bits."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import CodecError
from ..models.quantization import quantize
from .runtime import new_session
from .windows import Arrays

OPSET = 17
STEP = 0.335  # In standard deviations. It fits 16 values best to a normal distribution (Max 1960).
TOLERANCE = 0.05  # The share of the logits' norm by which the file may differ from the network.


class FourBitEmbedding(nn.Module):
    """An embedding table with two numbers in each byte, and a scale for each row."""

    codes: Tensor
    scales: Tensor
    centre: Tensor

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.width = table.shape[1]
        self.register_buffer("centre", table.mean(0))
        packed = [self._packed(rows - self.centre) for rows in table.split(1000)]
        codes, scales = map(torch.cat, zip(*packed, strict=True))
        self.register_buffer("codes", codes)
        self.register_buffer("scales", scales)

    def _packed(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return rows' bytes and scales. The first half of a row is in the bytes' low bits."""
        norms = rows.norm(dim=1, keepdim=True).clamp(min=1e-12)
        steps = STEP * norms / self.width**0.5
        digits = (rows / steps + 7.5).round().clamp(0, 15)
        scales = norms / (digits - 7.5).norm(dim=1, keepdim=True)  # Each row keeps its length.
        low, high = nn.functional.pad(digits, (0, self.width % 2)).chunk(2, 1)
        return (low + 16 * high).to(torch.uint8), scales

    def forward(self, ids: Tensor) -> Tensor:
        """Return [windows, subwords, width], for ids of [windows, subwords]."""
        codes = self.codes[ids].float()
        high = (codes * (1 / 16)).floor()
        digits = torch.cat([codes - 16 * high, high], -1)[:, :, : self.width]
        return (digits - 7.5) * self.scales[ids] + self.centre


class MixedEmbedding(nn.Module):
    """An embedding table with the rows that are `is_precise` in int8, and the rest in four bits."""

    codes: Tensor
    scales: Tensor
    is_precise: Tensor
    rows: Tensor

    def __init__(self, table: Tensor, is_precise: Tensor) -> None:
        super().__init__()
        precise = table[is_precise]
        self.register_buffer("scales", precise.abs().amax(1, keepdim=True) / 127 + 1e-12)
        self.register_buffer("codes", (precise / self.scales).round().to(torch.int8))
        self.coarse = FourBitEmbedding(table[:1] if is_precise.all() else table[~is_precise])
        self.register_buffer("is_precise", is_precise)
        rows = torch.where(is_precise, is_precise.cumsum(0), (~is_precise).cumsum(0)) - 1
        self.register_buffer("rows", rows.int())  # Each id's row in its own part of the table.

    def forward(self, ids: Tensor) -> Tensor:
        is_precise, rows = self.is_precise[ids], self.rows[ids].long()
        precise_rows = rows * is_precise.long()  # An id takes row 0 of the part that it is not in.
        precise = self.codes[precise_rows].float() * self.scales[precise_rows]
        return torch.where(is_precise[:, :, None], precise, self.coarse(rows - precise_rows))


class OnnxInt8Linear(nn.Module):
    """A linear layer in int8. A row's result does not depend on the other rows of its batch.

    bound: The size at which inputs are clipped. Without one, each row is scaled to its largest.
    """

    weight: Tensor
    scale: Tensor

    def __init__(self, layer: nn.Linear, bound: float | None) -> None:
        super().__init__()
        weight, scale, _ = quantize(layer.weight.data)
        self.register_buffer("weight", weight.T.contiguous())
        self.register_buffer("scale", scale)
        self.bias, self.bound = layer.bias, bound

    def forward(self, inputs: Tensor) -> Tensor:
        if self.bound:
            outputs = _Int8Product.apply(inputs, self.weight, self.scale, self.bound / 127)
        else:
            extremes = inputs.amax(-1, keepdim=True), -inputs.amin(-1, keepdim=True)
            largest = torch.maximum(*extremes) + 1e-12
            scaled = inputs * largest.reciprocal()
            outputs = _Int8Product.apply(scaled, self.weight, self.scale, 1 / 127) * largest
        return outputs if self.bias is None else outputs + self.bias


class _Int8Product(torch.autograd.Function):
    """Rounds inputs to 256 multiples of `step`, and multiplies them by scaled int8 weights.

    In ONNX, both sides are dequantised first, which a runtime turns into one integer product.
    """

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, scale: Tensor, step: float) -> Tensor:
        return ((inputs / step).round().clamp(-128, 127) * step) @ (weight * scale)

    @staticmethod
    def symbolic(graph: Any, inputs: Any, weight: Any, scale: Any, step: float) -> Any:
        steps = graph.op("Constant", value_t=torch.tensor(step))
        zero_point = graph.op("Constant", value_t=torch.tensor(128, dtype=torch.uint8))
        rounded = graph.op("QuantizeLinear", inputs, steps, zero_point)
        left = graph.op("DequantizeLinear", rounded, steps, zero_point)
        return graph.op("MatMul", left, graph.op("DequantizeLinear", weight, scale, axis_i=1))


def to_int8(module: nn.Module, bound: float | None = None) -> None:
    """Replace all the linear layers within a module by `OnnxInt8Linear`s."""
    for parent in list(module.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, OnnxInt8Linear(child, bound))


@torch.no_grad()
def to_onnx(network: nn.Module, traced: Arrays, checked: Arrays) -> bytes:
    """Return a network that gives logits by task as an ONNX file, for inputs of any size.

    traced, checked: Two batches of inputs with different sizes. Tracing can fix a size for good,
        so the file is compared with the network on the second.
    """
    wanted = network.eval()(*map(torch.from_numpy, checked.values()))
    axes = {name: dict(enumerate(_AXES[name])) for name in (*traced, *wanted)}
    file = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network,
                tuple(map(torch.from_numpy, traced.values())),
                file,  # type: ignore[arg-type]
                input_names=list(traced),
                output_names=list(wanted),
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
        _check(content := file.getvalue(), checked, wanted)
    except Exception as error:  # ONNX Runtime's errors have no other base in common.
        raise CodecError(
            f"This model cannot be converted to ONNX ({str(error).strip()[:200]}). Export it with "
            "--small, or train it again with an --encoder such as LaBSE or XLM-R."
        ) from None
    return content


_AXES = dict.fromkeys(
    ("input_ids", "attention_mask", "token_type_ids", "tags", "answers"), ("windows", "subwords")
) | {
    "edges": ("windows", "edges"),
    "word_tags": ("windows", "words"),
    "classes": ("windows",),
    "spans": ("spans",),
    "pairs": ("pairs",),
    "relations": ("pairs",),
}


def _check(content: bytes, inputs: Arrays, wanted: Mapping[str, Tensor]) -> None:
    session = new_session(content, threads=1)
    found = session.run(None, {given.name: inputs[given.name] for given in session.get_inputs()})
    for own, (task, logits) in zip(found, wanted.items(), strict=True):
        if not np.linalg.norm(own - logits.numpy()) <= TOLERANCE * float(logits.norm()):
            raise ValueError(f"its {task} would change")
