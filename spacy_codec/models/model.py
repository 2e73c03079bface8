"""A translation model, loaded once in a process and shared by every component that names it."""

import json
import warnings
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import PurePath
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
import transformers

from .. import __version__
from ..errors import CodecError, log
from ..records.record import Range
from ..text.texts import SentencePair
from .batches import TokenBudget, map_batches
from .cache import cached_folder
from .checkpoint import Checkpoint
from .families import Prefixes, family_of
from .hardware import choose_device, choose_precision, out_of_memory, recover, within_memory
from .loading import load_tokenizer, pretrained, revision
from .network import Network
from .plain import PlainDecoder
from .prefix_tree import Encoding, Ids, Path, PrefixTreeDecoder, along
from .quantization import IN_PLACE, Quantizer
from .reference import Reference
from .vocabulary import Vocabulary, can_read

TreeDecoder = PrefixTreeDecoder | PlainDecoder
_loaded: WeakValueDictionary[tuple[Any, ...], "Model"] = WeakValueDictionary()
_recent: deque["Model"] = deque(maxlen=2)  # Kept alive for the next component that names them.


def load_model(
    name: str,
    tokenizer: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    setting: str = "model",
) -> "Model":
    """Return the process's shared copy of a model. `setting` is named in errors."""
    chosen_device = choose_device(device)
    key = (name, tokenizer, chosen_device, choose_precision(precision, chosen_device))
    model = _loaded.get(key)
    if model is None or model.revision != revision(name):
        model = _loaded[key] = Model(*key, setting)
        _recent.append(model)
    return model


class Model:
    """An encoder-decoder model. Its tokenizer loads at once, and its weights on first use."""

    def __init__(
        self,
        name: str,
        tokenizer: str | None,
        device: torch.device,
        precision: str,
        setting: str = "model",
    ) -> None:
        self.name, self.device, self._setting = name, device, setting
        self.config = pretrained(transformers.AutoConfig, name, setting)
        self.revision = revision(name)
        loaded = load_tokenizer(name, self.config, tokenizer, setting)
        self.vocabulary = Vocabulary(loaded)
        self._prefixes = cache(partial(family_of(loaded, self.config), loaded, self.config))
        self.overflows_in_float16 = self.config.model_type == "t5"
        self.precision = (
            "float32" if self.overflows_in_float16 and precision == "float16" else precision
        )
        self.limit: int = min(512, getattr(self.config, "max_position_embeddings", 512))
        self.work: Counter[str] = Counter()  # Decoder calls and positions so far.

    def direction(self, source: str, target: str) -> "Direction":
        return Direction(self, self._prefixes(source, target), source, target)

    def load_module(self, precision: str = "float32") -> Any:
        """Load a fresh copy of the transformers module, on the CPU."""
        kind = transformers.AutoModelForSeq2SeqLM
        return pretrained(kind, self.name, self._setting, dtype=precision)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        """The memory-mapped weights, from which the scorer and CTranslate2 make their copies."""
        return Checkpoint(self.load_module())

    @cached_property
    def module(self) -> Any:
        """The transformers module on the device, for when no faster engine can run."""
        precision = "float32" if self.device.type == "cpu" else self.scoring_precision
        with within_memory(self.name, self.device):
            return self.load_module(precision).to(self.device).eval().requires_grad_(False)

    def cache_name(self, kind: str) -> str:
        return f"{PurePath(self.name).name}-{self.revision[:16]}-{kind}"

    @cached_property
    def reference(self) -> Reference:
        return Reference(*self._self_check["reference"])

    @cached_property
    def network(self) -> Network | None:
        """The fast scorer, in `precision` or else float32. None if it fails its self-check."""
        problem = self._self_check["fault"]
        for precision in () if problem else dict.fromkeys([self.precision, "float32"]):
            network, problem = self._build_network(self.reference, self.device, precision)
            if network:
                if precision != self.precision:
                    problem = f"{self.name} is unreliable in {self.precision}"
                    warnings.warn(f"{problem}: scoring in float32.", stacklevel=2)
                return network
            recover()
        warnings.warn(
            f"The fast scorer does not reproduce {self.name} ({problem}). "
            "Using plain forward passes, which are much slower.",
            stacklevel=2,
        )
        return None

    @cached_property
    def _self_check(self) -> dict[str, Any]:
        """The reference scores, and any way in which the fast scorer fails them. Cached on disk."""

        def check() -> dict[str, Any]:
            log(f"Checking {self.name}. This is done once.")
            with within_memory(self.name, torch.device("cpu")):
                reference = Reference.of(self.checkpoint.module, self.vocabulary)
            _, problem = self._build_network(reference, torch.device("cpu"), IN_PLACE)
            return {"reference": reference, "fault": problem}

        name = self.cache_name(f"checked-{__version__}-transformers{transformers.__version__}")
        try:
            folder = cached_folder(name, lambda to: (to / "found").write_text(json.dumps(check())))
        except OSError:  # There is nowhere to keep it.
            return check()
        return json.loads((folder / "found").read_text())

    def _build_network(
        self, reference: Reference, device: torch.device, precision: str
    ) -> tuple[Network | None, str]:
        """Return a network that reproduces the reference scores, or else None and the reason."""
        quantizer = Quantizer(self.checkpoint, device, precision)
        with within_memory(self.name, device):
            try:
                network = Network(quantizer)
                difference = reference.difference(reference.scores_by(network))
            except Exception as error:  # No kernel, or transformers has moved what it reads.
                if out_of_memory(error):
                    raise
                return None, repr(error)
        if difference < (0.01 if precision in ("float32", IN_PLACE) else 1):
            return network, ""
        return None, f"log-probabilities differ by {difference:.3g}"

    @property
    def scoring_precision(self) -> str:
        return self.network.precision if self.network else "float32"

    def token_bytes(self, precision: str) -> int:
        """Return the size of one token's keys and values in all the decoder's layers."""
        layers, heads = self.decoder_shape
        width = heads * getattr(self.config, "d_kv", self.config.d_model // heads)
        return 2 * layers * width * (2 if precision.endswith("16") else 4)

    @cached_property
    def budget(self) -> TokenBudget:
        """The batch size for scoring, with room for each token's source and branches."""
        precision = self.scoring_precision
        return TokenBudget(self.device, 4 * self.token_bytes(precision), precision=precision)

    def tree_decoder(self, sources: Sequence[Ids], block: int = 1) -> TreeDecoder:
        """Encode the sources, and return a decoder with an empty prefix tree for each."""
        if self.network is None:
            return PlainDecoder(self.module, sources, self.work)
        return PrefixTreeDecoder(self.network, sources, self.work, block)

    def encode(self, sources: Sequence[Ids]) -> Sequence[torch.Tensor]:
        """Return the encoder's hidden states, [tokens, width] for each source."""
        if self.network is None:
            return self.tree_decoder(sources).states()
        return Encoding(self.network, sources).states.split(list(map(len, sources)))

    @property
    def decoder_shape(self) -> tuple[int, int]:
        """The decoder's numbers of layers and of attention heads."""
        config = self.config
        if config.model_type == "t5":
            return config.num_decoder_layers, config.num_heads
        return config.decoder_layers, config.decoder_attention_heads


@dataclass(frozen=True)
class Direction:
    """A model that is bound to one language pair."""

    model: Model
    prefixes: Prefixes
    source_lang: str
    target_lang: str

    def source(self, ids: list[int]) -> list[int]:
        """Return the encoder's input for a text's ids."""
        return [*self.prefixes.source, *ids, self.model.vocabulary.eos]

    def reversed(self) -> "Direction | None":
        """Return the opposite direction, if the model translates that way too."""
        try:
            return self.model.direction(self.target_lang, self.source_lang)
        except CodecError:
            return None

    def likelihoods(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return log P(target | source) for each pair of texts, including the end token."""
        vocabulary, prefix = self.model.vocabulary, self.prefixes.target

        def score(batch: list[tuple[list[int], list[int]]]) -> list[float]:
            decoder = self.model.tree_decoder([self.source(ids) for ids, _ in batch])
            paths = decoder.grow([(Path(n), prefix + ids) for n, (_, ids) in enumerate(batch)])
            queries = [along(path, len(prefix), [vocabulary.eos]) for path in paths]
            return [float(scores.sum()) for scores in decoder.read(queries)]

        ids = [(vocabulary.encode(a).ids, vocabulary.encode(b, target=True).ids) for a, b in pairs]
        return map_batches(score, ids, lambda pair: max(map(len, pair)) + 8, self.model.budget)


class Encoded:
    """A sentence pair in a model's subwords."""

    def __init__(self, pair: SentencePair, direction: Direction) -> None:
        self.pair, self.direction = pair, direction
        self.vocabulary = direction.model.vocabulary
        self.source = self.vocabulary.encode(pair.source)
        self.target = self.vocabulary.encode(pair.target, target=True)
        self.size = max(len(self.source.ids), len(self.target.ids)) + 8
        # Each target word's first token, and the token after its last.
        self.first, self.last = np.array([self.target.covering(*w) for w in pair.words]).T

    @cached_property
    def readable(self) -> bool:
        """Whether the model's vocabulary covers most of both sentences."""
        name, unk = self.direction.model.name, self.vocabulary.unk
        sides = (self.source, self.target)
        return all(
            can_read(name, unk, side.ids, np.subtract(side.ends, side.starts)) for side in sides
        )

    def plain(self) -> list[int]:
        """Return the encoder's input for the source sentence."""
        return self.direction.source(self.source.ids)

    def marked(self, span: Range) -> list[int]:
        """Return the encoder's input for the source sentence, with markers around a span."""
        ids = self.vocabulary.with_markers(self.source.ids, *self.source.covering(*span))
        return self.direction.source(ids)
