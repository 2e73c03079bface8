"""Converting a checkpoint to CTranslate2's format, and caching the result."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from ...errors import log
from ...models.cache import cached_folder
from ...models.checkpoint import Checkpoint
from ...models.hardware import empty_cache
from ...models.loading import quiet
from ...models.model import Model


def converted(model: Model, precision: str) -> Path:
    """Return the folder of the converted model, converting it on first use."""
    import ctranslate2

    def convert(folder: Path) -> None:
        log(f"Converting {model.name} for CTranslate2, into {folder.parent}. This is done once.")
        with quiet():
            layers = _layers(model)
        if precision == "int8":
            _quantize(layers, model.checkpoint)
        empty_cache()
        layers.validate()
        layers.optimize(None if precision == "int8" else precision)
        layers.save(str(folder))
        model.checkpoint.release()

    return cached_folder(model.cache_name(f"{precision}-ct{ctranslate2.__version__}"), convert)


def token_names(ids: Iterable[int]) -> list[str]:
    """Return CTranslate2's names for tokens. They are the ids, so no vocabulary can be misread."""
    return [str(index) for index in ids]


def _layers(model: Model) -> Any:
    """Build CTranslate2's specification of the model, sharing the checkpoint's weights."""
    from ctranslate2.converters import TransformersConverter

    config, vocabulary, module = model.config, model.vocabulary, model.checkpoint.module
    tokens = token_names(range(config.vocab_size))
    if config.model_type == "marian":
        tokens[config.pad_token_id] = "<pad>"  # The converter removes it by this name.
    if config.model_type == "mbart":  # The converter relies on these optional keys.
        module.config.update({"tokenizer_class": "MBart50Tokenizer", "normalize_before": True})
    tokenizer = SimpleNamespace(
        bos_token=tokens[config.pad_token_id],
        pad_token=tokens[config.pad_token_id],
        eos_token=tokens[vocabulary.eos],
        unk_token=tokens[vocabulary.unk],
        unk_token_id=vocabulary.unk,
        special_tokens_map={},
        convert_ids_to_tokens=tokens.__getitem__,
        get_vocab=lambda: {name: index for index, name in enumerate(tokens)},
    )
    converter = TransformersConverter(model.name)
    converter.load_model = lambda *_, **__: module
    converter.load_tokenizer = lambda *_, **__: tokenizer
    return converter._load()


def _quantize(layers: Any, checkpoint: Checkpoint) -> None:
    """Quantise to int8. CTranslate2's own code makes three copies and overwrites the original."""
    from ctranslate2.specs.model_spec import visit_spec

    # The embeddings and the output layer are often one matrix, and are then rounded once.
    layers_by_matrix = defaultdict(list)

    def collect(layer: Any, name: str, weight: Any) -> None:
        if name.endswith("/weight") and hasattr(layer, "weight_scale"):
            layers_by_matrix[weight.data_ptr()].append(layer)

    visit_spec(layers, collect)
    for sharing in layers_by_matrix.values():
        rounded = _to_int8(sharing[0].weight, checkpoint)
        for layer in sharing:
            layer.weight, layer.weight_scale = rounded


def _to_int8(weight: torch.Tensor, checkpoint: Checkpoint) -> tuple[torch.Tensor, torch.Tensor]:
    """Return a matrix as 8-bit integers, with a scale for each row."""
    integers, scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight))
    done = 0
    for block in checkpoint.blocks(weight):
        rows, done = slice(done, done + len(block)), done + len(block)
        scales[rows] = (127 / block.abs().amax(1)).nan_to_num(posinf=1)
        integers[rows] = (block * scales[rows, None]).round_()
    return integers, scales
