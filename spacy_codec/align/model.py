"""Links from one pass of a translation model: its cross-attention and its encoder's states."""

import random
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..models.batches import map_batches
from ..models.model import Direction, Encoded
from ..models.prefix_tree import Path
from ..models.vocabulary import Pieces
from ..records.record import Range
from ..text.texts import SentencePair
from . import NO_LINKS, Links

# Text that any translation would copy, for finding the attention heads that follow meaning.
_PROBE = "Maria Oslo 1987 Tanaka Nairobi 42 Boris Lima Omar Toronto 305 Sofia Kofi Madrid 76 Nokia"


class ModelAligner:
    """Its kinds of link are `model_writing`, the attention as the decoder predicts a target token;
    `model_reading`, as it reads that token on the next step; and `model_states`, from the states
    that its encoder gives the two sides.
    """

    def __init__(self, direction: Direction) -> None:
        self.direction = direction

    @torch.inference_mode()
    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        encoded = [Encoded(pair, self.direction) for pair in pairs]
        readable, budget = [each for each in encoded if each.readable], self.direction.model.budget
        found = iter(map_batches(self._link, readable, lambda each: each.size, budget))
        return [next(found) if each.readable else NO_LINKS for each in encoded]

    def _link(self, batch: list[Encoded]) -> list[Links]:
        direction, back = self.direction, self.direction.reversed() or self.direction
        model, prefix = direction.model, direction.prefixes.target
        forest = model.tree_decoder([each.plain() for each in batch])
        forest.grow([(Path(n), prefix + e.target.ids) for n, e in enumerate(batch)], self._heads)
        targets = model.encode([back.source(each.target.ids) for each in batch])
        text, back_text = (slice(len(way.prefixes.source), -1) for way in (direction, back))
        results = []
        for each, maps, source, target in zip(
            batch, forest.attention, forest.states(), targets, strict=True
        ):
            writing, reading = maps[0, len(prefix) - 1 : -1, text], maps[1, len(prefix) :, text]
            cosine = normalize(target[back_text]) @ normalize(source[text]).T
            results.append(_by_word(each, writing, reading, cosine.cpu().numpy()))
        return results

    @cached_property
    def _heads(self) -> Tensor:
        """How far to trust each head when writing and when reading, [2, layers, heads].

        Which heads align words differs from model to model. So each model is shown some names and
        the same names reordered, and a head counts by how much it attends to a token's own copy.
        """
        direction, model = self.direction, self.direction.model
        shuffle, encode = random.Random(0).sample, model.vocabulary.encode
        names = [shuffle(_PROBE.split(), 8) for _ in range(6)]
        sources = [direction.source(encode(", ".join(row)).ids) for row in names]
        targets = [encode(", ".join(shuffle(row, 8)), target=True).ids for row in names]
        prefix, (layers, heads) = direction.prefixes.target, model.decoder_shape
        forest = model.tree_decoder(sources)
        each_head = torch.eye(layers * heads).view(-1, layers, heads)
        forest.grow([(Path(n), prefix + ids) for n, ids in enumerate(targets)], each_head)
        mass = np.full((2, layers * heads), 1e-9)
        for maps, source, target in zip(forest.attention, sources, targets, strict=True):
            copies = np.equal.outer(target, source)
            copies &= copies.sum(1, keepdims=True) == 1
            mass[0] += (maps[:, len(prefix) - 1 : -1] * copies).sum((1, 2))
            mass[1] += (maps[:, len(prefix) :] * copies).sum((1, 2))
        weights = (mass / mass.max(1, keepdims=True)) ** 3
        weights[weights < 0.05] = 0
        weights /= weights.sum(1, keepdims=True)
        return torch.tensor(weights).float().view(2, layers, heads)


def _by_word(each: Encoded, writing: np.ndarray, reading: np.ndarray, cosine: np.ndarray) -> Links:
    """From [target tokens, source tokens] to words."""
    pair = each.pair
    source = _tokens_of(pair.source, pair.source_words, each.source)
    target = _tokens_of(pair.target, pair.words, each.target)
    source_count, target_count = (np.maximum(1, x.sum(1, keepdims=True)) for x in (source, target))
    source_mean, target_mean = source / source_count, target / target_count
    cosine = target_mean @ cosine @ source_mean.T
    # Roughly the squared lengths of the means of each word's unit vectors.
    cosine /= np.sqrt(np.outer(0.5 + 0.5 / target_count, 0.5 + 0.5 / source_count))
    sharp = np.exp(2.5 * (cosine - cosine.max()) / (cosine.std() + 1e-6))
    weights = {  # Models park much of their attention on special tokens, some more than others.
        "model_writing": _scaled(target_mean @ writing @ source.T),
        "model_reading": _scaled(target_mean @ reading @ source.T),
        "model_states": sharp / np.sqrt(sharp.sum(0) * sharp.sum(1, keepdims=True) + 1e-30),
    }
    return Links(pair.source_words, pair.words, weights)


def _scaled(weights: np.ndarray) -> np.ndarray:
    """So that the mean row sums to 1."""
    return weights / (weights.sum(1).mean() + 1e-9)


def _tokens_of(text: str, words: Sequence[Range], pieces: Pieces) -> np.ndarray:
    """[words, tokens]. A token such as `2.` speaks for the number, not for the full stop."""
    first, last = np.array([pieces.covering(*word) for word in words]).T[..., None]
    tokens = np.arange(len(pieces.ids))
    held = ((first <= tokens) & (tokens < last)).astype(np.float32)
    worded = np.array([any(map(str.isalnum, text[start:end])) for start, end in words])
    held[~worded] *= ~held[worded].any(0)
    return held
