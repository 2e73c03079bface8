"""A translation model, loaded once a process and shared by every component that names it."""

import os
import warnings
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
import transformers

from ..errors import CodecError
from ..projection.record import Range
from ..segment.texts import Pair
from .batches import map_batches
from .families import Prefixes, family_of
from .forest import Encoding, Forest, Ids, Path, along
from .hardware import choose_device, choose_precision
from .loading import load_tokenizer, pretrained, revision
from .network import Network
from .plain import PlainForest
from .vocabulary import Vocabulary, can_read

AnyForest = Forest | PlainForest
_loaded: WeakValueDictionary[tuple[Any, ...], "Model"] = WeakValueDictionary()
_recent: deque["Model"] = deque(maxlen=2)  # These outlive their components, for the next one.


def load_model(
    name: str, tokenizer: str | None = None, device: str = "auto", precision: str = "auto"
) -> "Model":
    place = choose_device(device)
    key = (name, tokenizer, place, choose_precision(precision, place))
    model = _loaded.get(key)
    if model is None or (os.path.isdir(name) and model.revision != revision(name)):
        model = _loaded[key] = Model(*key)
        _recent.append(model)
    return model


class Model:
    """The tokenizer loads at once; weights load when they are first needed."""

    def __init__(
        self, name: str, tokenizer: str | None, device: torch.device, precision: str
    ) -> None:
        self.name, self.device, self.precision = name, device, precision
        self.config = pretrained(transformers.AutoConfig, name)
        self.revision = revision(name)
        loaded = load_tokenizer(name, self.config, tokenizer)
        self.vocabulary = Vocabulary(loaded)
        self.limit: int = min(512, getattr(self.config, "max_position_embeddings", 512))
        self.budget = 2048 if device.type == "cpu" else 32768  # Tokens a batch.
        self.work: Counter[str] = Counter()  # Decoder calls and positions so far.
        self._prefixes = cache(partial(family_of(loaded, self.config), loaded, self.config))

    def direction(self, source: str, target: str) -> "Direction":
        return Direction(self, self._prefixes(source, target), source, target)

    def load_module(self) -> Any:
        """A fresh float32 copy of the transformers model, on the CPU."""
        return pretrained(transformers.AutoModelForSeq2SeqLM, self.name, dtype=torch.float32)

    @cached_property
    def module(self) -> Any:
        return self.load_module().to(self.device).eval().requires_grad_(False)

    @cached_property
    def network(self) -> Network | None:
        """The fast scorer, in `precision` or else float32, if it agrees with a plain pass."""
        try:
            network = Network(self.module, "float32")
            difference = self.disagreement(network)
        except Exception as error:  # A transformers release may have moved what it reads.
            difference, cause = np.inf, repr(error)
        else:
            cause = f"log-probabilities differ by {difference:.3g}"
        if difference > 0.01:
            warnings.warn(
                f"The fast scorer does not reproduce {self.name} ({cause}). "
                "Using plain forward passes, which are much slower.",
                stacklevel=2,
            )
            return None
        if self.precision == "float32":
            return network
        del network
        try:
            if self.disagreement(network := Network(self.module, self.precision)) < 1:
                return network
        except (AttributeError, RuntimeError, ValueError):  # No kernel, or no finite scores.
            pass
        problem = f"{self.name} is unreliable in {self.precision}"
        warnings.warn(f"{problem}: scoring in float32.", stacklevel=2)
        return Network(self.module, "float32")

    @property
    def scoring_precision(self) -> str:
        return self.network.precision if self.network else "float32"

    def forest(self, sources: Sequence[Ids], block: int = 1) -> AnyForest:
        if self.network is None:
            return PlainForest(self.module, sources, self.work)
        return Forest(self.network, sources, self.work, block)

    def encode(self, sources: Sequence[Ids]) -> Sequence[torch.Tensor]:
        """The encoder's states alone, [tokens, width] for each source."""
        if self.network is None:
            return self.forest(sources).states()
        return Encoding(self.network, sources).states.split(list(map(len, sources)))

    @property
    def decoder_shape(self) -> tuple[int, int]:
        """Its layers and attention heads."""
        config = self.config
        if config.model_type == "t5":
            return config.num_decoder_layers, config.num_heads
        return config.decoder_layers, config.decoder_attention_heads

    @torch.inference_mode()
    def disagreement(self, network: Network) -> float:
        """The mean difference from a plain pass, over a padded batch and a marked branch."""
        vocabulary, start = self.vocabulary, [self.config.decoder_start_token_id or 0]
        ids = vocabulary.encode("The train left Berlin at noon.").ids
        marked = vocabulary.mark(ids, 1, 3)
        sources = [[*marked, vocabulary.eos], [*ids, vocabulary.eos]]
        scores = []
        for forest in (
            Forest(network, sources, Counter()),
            PlainForest(self.module, sources, Counter()),
        ):
            paths = forest.grow([(Path(0), start + ids), (Path(1), start + ids[:3])])
            paths += forest.grow([(paths[0].cut(2), marked[1:])])
            scores.append(np.hstack(forest.read([along(path, 1) for path in paths])))
        return float(np.abs(scores[0] - scores[1]).mean())


@dataclass(frozen=True)
class Direction:
    """A model, set to translate one language into another."""

    model: Model
    prefixes: Prefixes
    source_lang: str
    target_lang: str

    def source(self, ids: list[int]) -> list[int]:
        return [*self.prefixes.source, *ids, self.model.vocabulary.eos]

    def reversed(self) -> "Direction | None":
        """The other way, if the model translates that way too."""
        try:
            return self.model.direction(self.target_lang, self.source_lang)
        except CodecError:
            return None

    def likelihoods(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """log P(target | source) for each pair of texts, end of sentence included."""
        vocabulary, prefix = self.model.vocabulary, self.prefixes.target

        def score(batch: list[tuple[list[int], list[int]]]) -> list[float]:
            forest = self.model.forest([self.source(ids) for ids, _ in batch])
            paths = forest.grow([(Path(n), prefix + ids) for n, (_, ids) in enumerate(batch)])
            queries = [along(path, len(prefix), [vocabulary.eos]) for path in paths]
            return [float(scores.sum()) for scores in forest.read(queries)]

        ids = [(vocabulary.encode(a).ids, vocabulary.encode(b, target=True).ids) for a, b in pairs]
        return map_batches(score, ids, lambda pair: max(map(len, pair)) + 8, self.model.budget)


class Encoded:
    """A sentence and its translation in a model's tokens."""

    def __init__(self, pair: Pair, direction: Direction) -> None:
        self.pair, self.direction = pair, direction
        self.vocabulary = direction.model.vocabulary
        self.source = self.vocabulary.encode(pair.source)
        self.target = self.vocabulary.encode(pair.target, target=True)
        self.size = max(len(self.source.ids), len(self.target.ids)) + 8
        # Each target word's first token, and the token after its last.
        self.first, self.last = np.array([self.target.covering(*w) for w in pair.words]).T

    @cached_property
    def readable(self) -> bool:
        name, unk = self.direction.model.name, self.vocabulary.unk
        sides = (self.source, self.target)
        return all(
            can_read(name, unk, side.ids, np.subtract(side.ends, side.starts)) for side in sides
        )

    def plain(self) -> list[int]:
        return self.direction.source(self.source.ids)

    def marked(self, span: Range) -> list[int]:
        ids = self.vocabulary.mark(self.source.ids, *self.source.covering(*span))
        return self.direction.source(ids)
