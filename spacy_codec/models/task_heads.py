"""Loading a checkpoint with a task head, such as a token classifier, in a fast precision."""

import warnings
from functools import cache
from typing import Any

import torch
import transformers

from ..errors import CodecError
from .checkpoint import Checkpoint
from .encoder import on_device
from .hardware import choose_device, choose_precision, has_bfloat16, out_of_memory, within_memory
from .loading import load_text_tokenizer, pretrained
from .quantization import Quantizer

PROBE = "Maria Keller left Berlin at noon to meet the board of Siemens."
MAX_ERROR = 0.2  # The most that a lower precision may change the probe's logits, by their norm.


@cache
def load_with_head(name: str, head: str, device_name: str, precision: str) -> tuple[Any, Any]:
    """Return a checkpoint's tokenizer and model. `head` is the end of an `AutoModel` class name.

    A model that does not reproduce its float32 logits in the chosen precision runs in float32.
    """
    device = choose_device(device_name)
    if precision == "auto" and has_bfloat16(device):
        precision = "bfloat16"  # int8 is a little faster, but changes more predictions.
    precision = choose_precision(precision, device)
    model = _load(name, head)
    tokenizer = load_text_tokenizer(name, model.config, "nlp")
    with within_memory(name, device):
        if precision != "float32":
            probe = tokenizer(PROBE, return_tensors="pt")
            if _convert(Quantizer(Checkpoint(model), device, precision), probe):
                return tokenizer, model
            warnings.warn(f"{name} is unreliable in {precision}: using float32.", stacklevel=2)
            model = _load(name, head)
        return tokenizer, model.to(device).eval()


def _load(name: str, head: str) -> Any:
    kind = getattr(transformers, f"AutoModel{head}")
    model, found = pretrained(kind, name, "nlp", dtype="float32", output_loading_info=True)
    if found["missing_keys"]:
        raise CodecError(f"{name} lacks trained weights for this task. Name a model {head}.")
    return model


@torch.no_grad()
def _convert(quantizer: Quantizer, probe: Any) -> bool:
    """Convert the quantizer's model in place, and return whether its logits stay close."""
    expected = quantizer.checkpoint.module(**probe)[0]
    try:
        found = on_device(quantizer)(**probe.to(quantizer.device))[0].cpu()
    except Exception as error:  # There is no kernel, or a layer reads its weights directly.
        if out_of_memory(error):
            raise
        return False
    return bool((found - expected).norm() <= MAX_ERROR * expected.norm())
