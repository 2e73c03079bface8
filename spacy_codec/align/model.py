"""An aligner on one pass of a translation model: its cross-attention and its encoder states."""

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
    """Gives three kinds of link.

    `model_writing` is the cross-attention as the decoder predicts a target token, and
    `model_reading` as it takes that token as input on the next step. `model_states` is the
    similarity of the encoder's states for the two sentences.
    """

    def __init__(self, direction: Direction) -> None:
        self.direction = direction

    @torch.inference_mode()
    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        encoded = [Encoded(pair, self.direction) for pair in pairs]
        readable, budget = [item for item in encoded if item.readable], self.direction.model.budget
        found = iter(map_batches(self._link, readable, lambda item: item.size, budget))
        return [next(found) if item.readable else NO_LINKS for item in encoded]

    def _link(self, batch: list[Encoded]) -> list[Links]:
        direction, back = self.direction, self.direction.reversed() or self.direction
        model, prefix = direction.model, direction.prefixes.target
        decoder = model.tree_decoder([item.plain() for item in batch])
        decoder.grow([(Path(n), prefix + e.target.ids) for n, e in enumerate(batch)], self._heads)
        targets = model.encode([back.source(item.target.ids) for item in batch])
        text, back_text = (slice(len(side.prefixes.source), -1) for side in (direction, back))
        results = []
        for item, maps, source, target in zip(
            batch, decoder.attention, decoder.states(), targets, strict=True
        ):
            writing, reading = maps[0, len(prefix) - 1 : -1, text], maps[1, len(prefix) :, text]
            cosine = normalize(target[back_text]) @ normalize(source[text]).T
            results.append(_by_word(item, writing, reading, cosine.cpu().numpy()))
        return results

    @cached_property
    def _heads(self) -> Tensor:
        """Each attention head's weight for `model_writing` and `model_reading`, [2, layers, heads].

        Which heads align words differs from model to model. So the model is shown some names and
        the same names reordered, and a head is weighted by its attention to each token's copy.
        """
        direction, model = self.direction, self.direction.model
        shuffle, encode = random.Random(0).sample, model.vocabulary.encode
        names = [shuffle(_PROBE.split(), 8) for _ in range(6)]
        sources = [direction.source(encode(", ".join(row)).ids) for row in names]
        targets = [encode(", ".join(shuffle(row, 8)), target=True).ids for row in names]
        prefix, (layers, heads) = direction.prefixes.target, model.decoder_shape
        decoder = model.tree_decoder(sources)
        each_head = torch.eye(layers * heads).view(-1, layers, heads)
        decoder.grow([(Path(n), prefix + ids) for n, ids in enumerate(targets)], each_head)
        mass = np.full((2, layers * heads), 1e-9)
        for maps, source, target in zip(decoder.attention, sources, targets, strict=True):
            copies = np.equal.outer(target, source)
            copies &= copies.sum(1, keepdims=True) == 1
            mass[0] += (maps[:, len(prefix) - 1 : -1] * copies).sum((1, 2))
            mass[1] += (maps[:, len(prefix) :] * copies).sum((1, 2))
        weights = (mass / mass.max(1, keepdims=True)) ** 3
        weights[weights < 0.05] = 0
        weights /= weights.sum(1, keepdims=True)
        return torch.tensor(weights).float().view(2, layers, heads)


def _by_word(item: Encoded, writing: np.ndarray, reading: np.ndarray, cosine: np.ndarray) -> Links:
    """Pool [target tokens, source tokens] matrices into links between words."""
    pair = item.pair
    source = _word_tokens(pair.source, pair.source_words, item.source)
    target = _word_tokens(pair.target, pair.words, item.target)
    source_count, target_count = (np.maximum(1, x.sum(1, keepdims=True)) for x in (source, target))
    source_mean, target_mean = source / source_count, target / target_count
    cosine = target_mean @ cosine @ source_mean.T
    # Roughly the squared lengths of the means of each word's unit vectors.
    cosine /= np.sqrt(np.outer(0.5 + 0.5 / target_count, 0.5 + 0.5 / source_count))
    sharp = np.exp(2.5 * (cosine - cosine.max()) / (cosine.std() + 1e-6))
    weights = {  # Models park much of their attention on special tokens, some more than others.
        "model_writing": _normalised(target_mean @ writing @ source.T),
        "model_reading": _normalised(target_mean @ reading @ source.T),
        "model_states": sharp / np.sqrt(sharp.sum(0) * sharp.sum(1, keepdims=True) + 1e-30),
    }
    return Links(pair.source_words, pair.words, weights)


def _normalised(weights: np.ndarray) -> np.ndarray:
    """Scale a matrix so that its rows sum to 1 on average."""
    return weights / (weights.sum(1).mean() + 1e-9)


def _word_tokens(text: str, words: Sequence[Range], pieces: Pieces) -> np.ndarray:
    """Return a [words, tokens] mask. A token such as `2.` counts for the number, not the stop."""
    first, last = np.array([pieces.covering(*word) for word in words]).T[..., None]
    tokens = np.arange(len(pieces.ids))
    covers = ((first <= tokens) & (tokens < last)).astype(np.float32)
    is_wordlike = np.array([any(map(str.isalnum, text[start:end])) for start, end in words])
    covers[~is_wordlike] *= ~covers[is_wordlike].any(0)
    return covers
