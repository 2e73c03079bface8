"""A multilingual encoder such as LaBSE, which gives subword vectors for word alignment."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.functional import normalize

from ..records.record import Range
from ..text.words import without_inner_spaces
from .batches import TokenBudget, map_batches
from .checkpoint import Checkpoint
from .hardware import choose_device, choose_precision, within_memory
from .loading import encoder_tokenizer, pretrained, quiet, revision, stored_embeddings
from .quantization import Quantizer
from .vocabulary import can_read

# The most tokens in a batch. On a CPU, larger ones gain nothing, and have more padding.
CPU_TOKENS, GPU_TOKENS = 384, 16_384
# Their mean similarity is an encoder's baseline, which is subtracted from all similarities.
_UNRELATED = ["The old farmer sold seven goats at market", "Warum regnet es morgen wieder so stark"]


class States(NamedTuple):
    """A text's subwords, and a unit vector for each. A text in an unknown script has none."""

    ranges: list[Range]
    vectors: Tensor  # On the encoder's device.


class _Subwords(NamedTuple):
    ids: list[int]
    rows: list[int]  # The positions of the ids that cover text, unlike the special tokens.
    ranges: list[Range]  # The characters that each of those covers.


Read = Callable[[Sequence[str]], list[States]]  # `Encoder.states` or `Encoder.embeddings`.


class Encoder:
    """Gives the hidden states of `layers`: by default two middle ones, which align words best."""

    def __init__(
        self, name: str, device: str, precision: str, layers: tuple[int, ...] = ()
    ) -> None:
        load = partial(pretrained, name=name, setting="encoder")
        config = load(transformers.AutoConfig)
        self.tokenizer = encoder_tokenizer(name, config)
        depth = config.num_hidden_layers
        self.layers = layers or (round(depth * 5 / 12), round(depth * 2 / 3))
        self.name, self.revision, self.device = name, revision(name), choose_device(device)
        self.precision = choose_precision(precision, self.device)
        self._load = partial(load, num_hidden_layers=max(self.layers), dtype="float32")
        table = stored_embeddings(name) or self._checkpoint.module.get_input_embeddings()
        self._embed = partial(Checkpoint(table).rows, table.weight)
        # A token has a state in each layer, and passes through a few wider ones.
        cost = 4 * config.hidden_size * (max(self.layers) + 24)
        self._budget = TokenBudget(self.device, cost, CPU_TOKENS, max_on_gpu=GPU_TOKENS)
        self.limit = self.tokenizer.model_max_length
        pieces = self.tokenizer.backend_tokenizer.model
        if hasattr(pieces, "max_input_chars_per_word"):  # A Thai clause is one long word to it.
            pieces.max_input_chars_per_word = 400

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        """The full model. It takes seconds to import, and the embeddings alone often suffice."""
        return Checkpoint(self._load(transformers.AutoModel))

    @cached_property
    def module(self) -> Any:
        """The transformers module, on the device and in the chosen precision."""
        with within_memory(self.name, self.device):
            return on_device(Quantizer(self._checkpoint, self.device, self.precision))

    def describe(self, role: str) -> dict[str, str]:
        """Load the model, and return its name, revision, device and precision for the manifest."""
        _ = self.module
        named = {
            role: self.name,
            "revision" if role == "model" else f"{role}_revision": self.revision,
        }
        return named | {"device": str(self.device), "precision": self.precision}

    @torch.inference_mode()
    def states(self, texts: Sequence[str]) -> list[States]:
        """Return contextual vectors. Their dot product is the mean cosine over the `layers`."""
        subwords = self._subwords(texts)
        return map_batches(self._encode, subwords, lambda text: len(text.ids), self._budget)

    @torch.inference_mode()
    def embeddings(self, texts: Sequence[str]) -> list[States]:
        """Return static vectors: the rows of the encoder's embedding table."""
        subwords = self._subwords(texts)
        ids = [text.ids[row] for text in subwords for row in text.rows]
        distinct, inverse = torch.tensor([0, *ids], device=self.device).unique(return_inverse=True)
        vectors = normalize(self._embed(distinct).float())[inverse[1:]]
        parts = vectors.split([len(text.rows) for text in subwords])
        return [States(text.ranges, part) for text, part in zip(subwords, parts, strict=True)]

    def similarity(self, read: Read) -> Callable[[Tensor, Tensor], np.ndarray]:
        """Return a cosine similarity that is rescaled to about 0 for unrelated subwords."""

        @cache
        def chance() -> float:
            first, second = (states.vectors for states in read(_UNRELATED))
            return float((first @ second.T).mean()) if len(first) and len(second) else 0.0

        def rescaled(rows: Tensor, columns: Tensor) -> np.ndarray:
            cosine = (rows @ columns.mT).cpu().numpy().astype(float)
            return (cosine - chance()) / (1 - chance() + 1e-6)

        return rescaled

    def size(self, text: str) -> int:
        """Return a text's length in subwords, including the special tokens."""
        return len(self.tokenizer.tokenize(without_inner_spaces(text)[0], verbose=False)) + 2

    def _subwords(self, texts: Sequence[str]) -> list[_Subwords]:
        views, origins = zip(*map(without_inner_spaces, texts), strict=True)
        batch = self.tokenizer(list(views), truncation=True, max_length=self.limit)
        unknown, found = self.tokenizer.unk_token_id, []
        for tokens, origin in zip(batch.encodings, origins, strict=True):
            ids, offsets = tokens.ids, tokens.offsets
            rows = [n for n, (start, end) in enumerate(offsets) if start < end]
            ranges = [(origin[a], origin[b - 1] + 1) for a, b in offsets if a < b]
            lengths = (end - start for start, end in ranges)
            if unknown in ids and not can_read(self.name, unknown, (ids[n] for n in rows), lengths):
                rows, ranges = [], []
            found.append(_Subwords(ids, rows, ranges))
        return found

    def _encode(self, batch: list[_Subwords]) -> list[States]:
        padding = {"padding_side": "right", "return_tensors": "pt"}
        with quiet():
            inputs = self.tokenizer.pad({"input_ids": [text.ids for text in batch]}, **padding)
        hidden = self.module(**inputs.to(self.device), output_hidden_states=True).hidden_states
        units = [normalize(hidden[n], dim=-1) for n in self.layers]
        vectors = torch.cat(units, -1) / len(units) ** 0.5
        return [
            States(text.ranges, rows[text.rows]) for text, rows in zip(batch, vectors, strict=True)
        ]


_loaded: dict[tuple[object, ...], Encoder] = {}


def load_encoder(name: str, device: str, precision: str, layers: tuple[int, ...] = ()) -> Encoder:
    """Return the process's shared copy of an encoder, loading it if it is new or has changed."""
    key = (name, device, precision, layers)
    if key not in _loaded or _loaded[key].revision != revision(name):
        _loaded[key] = Encoder(*key)
    return _loaded[key]


def on_device(quantizer: Quantizer) -> Any:
    """Move a checkpoint's module to the quantizer's device and precision, in place.

    The embedding table stays in its file: it is most of the model, and few of its rows are read.
    """
    module = quantizer.checkpoint.module
    table = module.get_input_embeddings()
    table.forward = partial(quantizer.checkpoint.rows, table.weight)
    del table.weight
    for layer in module.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.forward = partial(_multiply, quantizer.linear(layer))  # type: ignore[method-assign]
            layer.weight = torch.nn.Parameter(torch.empty(0), requires_grad=False)
    return module.to(quantizer.device)


def _multiply(product: Any, inputs: Tensor) -> Tensor:
    return product(inputs.flatten(0, -2)).float().unflatten(0, inputs.shape[:-1])
