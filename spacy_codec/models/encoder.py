"""A multilingual encoder such as LaBSE, run on whole sentences."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor

from ..errors import CodecError
from ..projection.record import Range
from ..segment.words import running
from .batches import Budget, map_batches
from .checkpoint import Checkpoint
from .hardware import choose_device, choose_precision, fitting
from .loading import pretrained, revision
from .matrices import Copier
from .vocabulary import can_read

_UNRELATED = ["The old farmer sold seven goats at market", "Warum regnet es morgen wieder so stark"]


class States(NamedTuple):
    """A text's subwords. The product of two vectors is their mean cosine over the layers."""

    ranges: list[Range]
    vectors: np.ndarray


class Encoder:
    """It reads these `layers`, or else two of the middle ones, which align words best."""

    def __init__(
        self, name: str, device: str, precision: str, layers: tuple[int, ...] = ()
    ) -> None:
        load = partial(pretrained, name=name, setting="encoder")
        config = load(transformers.AutoConfig)
        self.tokenizer = load(transformers.AutoTokenizer, split_special_tokens=True)
        if config.is_encoder_decoder or not self.tokenizer.is_fast:
            raise CodecError(f"{name} is not a BERT-like encoder. Name one with --encoder.")
        depth = config.num_hidden_layers
        self.layers = layers or (round(depth * 5 / 12), round(depth * 2 / 3))
        self.name, self.revision, self.device = name, revision(name), choose_device(device)
        self.precision = choose_precision(precision, self.device)
        module = load(transformers.AutoModel, num_hidden_layers=max(self.layers), dtype="float32")
        with fitting(name, self.device):
            self.module = on_device(Copier(Checkpoint(module), self.device, self.precision))
        # A token has a state in each layer, and passes through a few wider ones.
        self._budget = Budget(self.device, 4 * config.hidden_size * (max(self.layers) + 24), 1024)
        self.limit = min(512, self.tokenizer.model_max_length)
        pieces = self.tokenizer.backend_tokenizer.model
        if hasattr(pieces, "max_input_chars_per_word"):  # A Thai clause is one long word to it.
            pieces.max_input_chars_per_word = 400

    def describe(self, role: str) -> dict[str, str]:
        named = {
            role: self.name,
            "revision" if role == "model" else f"{role}_revision": self.revision,
        }
        return named | {"device": str(self.device), "precision": self.precision}

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> list[States]:
        """A text that it cannot read has no subwords."""
        distinct = list(dict.fromkeys(texts))
        found = map_batches(self._encode, distinct, self.size, self._budget)
        return list(map(dict(zip(distinct, found, strict=True)).__getitem__, texts))

    def likeness(self, cosine: np.ndarray) -> np.ndarray:
        """From about 0 for unrelated subwords to 1, whatever the encoder."""
        return (cosine.astype(float) - self._chance) / (1 - self._chance + 1e-6)

    @cached_property
    def _chance(self) -> float:
        first, second = (states.vectors for states in self(_UNRELATED))
        return float((first @ second.T).mean()) if len(first) and len(second) else 0.0

    def size(self, text: str) -> int:
        return len(self.tokenizer.tokenize(running(text)[0], verbose=False)) + 2

    def _encode(self, texts: list[str]) -> list[States]:
        views, origins = zip(*map(running, texts), strict=True)
        options = {"padding": True, "padding_side": "right", "return_tensors": "pt"}
        batch = self.tokenizer(list(views), truncation=True, max_length=self.limit, **options)
        hidden = self.module(**batch.to(self.device), output_hidden_states=True).hidden_states
        units = [torch.nn.functional.normalize(hidden[n], dim=-1) for n in self.layers]
        vectors = torch.cat(units, -1).cpu().numpy() / len(units) ** 0.5
        results = []
        for tokens, origin, rows in zip(batch.encodings, origins, vectors, strict=True):
            kept = [n for n, (start, end) in enumerate(tokens.offsets) if start < end]
            ranges = [(origin[a], origin[b - 1] + 1) for a, b in tokens.offsets if a < b]
            ids, lengths = [tokens.ids[n] for n in kept], [end - start for start, end in ranges]
            count = len(kept) * can_read(self.name, self.tokenizer.unk_token_id, ids, lengths)
            results.append(States(ranges[:count], rows[kept[:count]]))
        return results


_loaded: dict[tuple[object, ...], Encoder] = {}


def load_encoder(name: str, device: str, precision: str, layers: tuple[int, ...] = ()) -> Encoder:
    """One copy serves every component that names it."""
    key = (name, device, precision, layers)
    if key not in _loaded or _loaded[key].revision != revision(name):
        _loaded[key] = Encoder(*key)
    return _loaded[key]


def on_device(copy: Copier) -> Any:
    """Its table of subwords stays on file: that is most of its size, and little of it is read."""
    module = copy.checkpoint.module
    table = module.get_input_embeddings()
    table.forward = partial(copy.checkpoint.rows, table.weight)
    del table.weight
    for layer in module.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.forward = partial(_multiply, copy.linear(layer))  # type: ignore[method-assign]
            layer.weight = torch.nn.Parameter(torch.empty(0), requires_grad=False)
    return module.to(copy.device)


def _multiply(product: Any, inputs: Tensor) -> Tensor:
    return product(inputs.flatten(0, -2)).float().unflatten(0, inputs.shape[:-1])
