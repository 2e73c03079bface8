"""Converting a model for CTranslate2, once."""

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
    """The folder of the converted model."""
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


def names(ids: Iterable[int]) -> list[str]:
    """Tokens are named by their ids, so that no vocabulary can be misread."""
    return [str(index) for index in ids]


def _layers(model: Model) -> Any:
    """CTranslate2's description of the model, over the checkpoint's own weights."""
    from ctranslate2.converters import TransformersConverter

    config, vocabulary, module = model.config, model.vocabulary, model.checkpoint.module
    tokens = names(range(config.vocab_size))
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
    """As CTranslate2 would, but it holds three copies of a matrix and overwrites the original."""
    from ctranslate2.specs.model_spec import visit_spec

    # The embeddings and the output layer are often one matrix, and are then rounded once.
    users = defaultdict(list)

    def collect(layer: Any, name: str, weight: Any) -> None:
        if name.endswith("/weight") and hasattr(layer, "weight_scale"):
            users[weight.data_ptr()].append(layer)

    visit_spec(layers, collect)
    for sharing in users.values():
        rounded = _rounded(sharing[0].weight, checkpoint)
        for layer in sharing:
            layer.weight, layer.weight_scale = rounded


def _rounded(weight: torch.Tensor, checkpoint: Checkpoint) -> tuple[torch.Tensor, torch.Tensor]:
    integers, scales, done = (
        torch.empty(weight.shape, dtype=torch.int8),
        torch.empty(len(weight)),
        0,
    )
    for block in checkpoint.blocks(weight):
        rows, done = slice(done, done + len(block)), done + len(block)
        scales[rows] = (127 / block.abs().amax(1)).nan_to_num(posinf=1)
        integers[rows] = (block * scales[rows, None]).round_()
    return integers, scales
