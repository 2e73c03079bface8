"""What one pass over a sentence pair says about which words translate which.

This work is shared by all the sentence's spans.
"""

import random
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..models.forest import Path
from ..models.model import Direction
from .segments import Pair

# Text that any translation would copy, for finding the attention heads that follow meaning.
_PROBE = "Maria Oslo 1987 Tanaka Nairobi 42 Boris Lima Omar Toronto 305 Sofia Kofi Madrid 76 Nokia"


@dataclass
class Evidence:
    """Each array is [target tokens, source tokens]."""

    writing: np.ndarray  # Cross-attention as the decoder predicts a target token,
    reading: np.ndarray  # and as it reads that token on the next step.
    similarity: np.ndarray  # The cosine of the two sides' encoder states.


def gather(pairs: list[Pair]) -> list[Evidence]:
    direction = pairs[0].direction
    model, back = direction.model, direction.reversed() or direction
    mix = head_weights(direction)
    forest = model.forest([pair.plain() for pair in pairs])
    prefix = direction.layout.target
    forest.grow([(Path(n), prefix + pair.target.ids) for n, pair in enumerate(pairs)], mix)
    targets = model.encode([back.source(pair.target.ids) for pair in pairs])
    text, back_text = (slice(len(each.layout.source), -1) for each in (direction, back))
    results = []
    for maps, source, target in zip(forest.attention, forest.states(), targets, strict=True):
        source, target = (
            torch.nn.functional.normalize(x) for x in (source[text], target[back_text])
        )
        writing, reading = maps[0, len(prefix) - 1 : -1, text], maps[1, len(prefix) :, text]
        results.append(Evidence(writing, reading, (target @ source.T).cpu().numpy()))
    return results


def head_weights(direction: Direction) -> Tensor:
    """How far to trust each head when writing and when reading, [2, layers, heads].

    Which heads align words differs from model to model. So each model is shown some names and the
    same names reordered, and a head counts by how much it attends to a token's own copy.
    """
    model, key = direction.model, ("heads", direction.source_lang, direction.target_lang)
    if key not in model.derived:
        shuffle, encode = random.Random(0).sample, model.vocabulary.encode
        names = [shuffle(_PROBE.split(), 8) for _ in range(6)]
        sources = [direction.source(encode(", ".join(row)).ids) for row in names]
        targets = [encode(", ".join(shuffle(row, 8)), target=True).ids for row in names]
        prefix, (layers, heads) = direction.layout.target, model.decoder_shape
        forest = model.forest(sources)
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
        model.derived[key] = torch.tensor(weights).float().view(2, layers, heads)
    return model.derived[key]
