"""Reproducible sampling: a translation depends on the seed, and not on the rest of its batch."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from transformers import NoRepeatNGramLogitsProcessor

from ...models.model import Direction
from ...models.prefix_tree import Path

TOP_K = 64  # Tokens are drawn from this many of the most probable.
# Attention's keys are padded to a multiple of this. Its sums are then taken in one order on a CPU,
# whatever the batch; int8 rounding would turn the least difference into another word.
BLOCK = 16


class Sampler:
    """Draws each sentence's tokens from its own seeded stream."""

    def __init__(self, sources: Sequence[list[int]], temperature: float, seed: int) -> None:
        digests = [hashlib.sha1(repr((seed, ids)).encode()).digest() for ids in sources]
        streams = [torch.Generator().manual_seed(int.from_bytes(d[:7])) for d in digests]
        draws = torch.stack([torch.rand(512, generator=stream) for stream in streams])
        self._draws, self._temperature = iter(draws.T), temperature

    def draw(self, scores: Tensor, rows: list[int]) -> Tensor:
        """Sample the next token of the sentences at `rows`. `scores` is [rows, vocabulary]."""
        top, tokens = scores.float().topk(min(TOP_K, scores.shape[1]))
        cumulative = (top / self._temperature).softmax(-1).cumsum(-1)
        thresholds = next(self._draws).to(top.device)[rows, None] * cumulative[:, -1:]
        return tokens.gather(1, (cumulative < thresholds).sum(1, keepdim=True))


@torch.inference_mode()
def sample(
    direction: Direction,
    sources: list[list[int]],
    limits: list[int],
    no_repeat: int,
    sampler: Sampler,
) -> list[list[int]]:
    """Return each translation's ids, without prefix or end token. A cut one reaches its limit."""
    decoder, eos = direction.model.tree_decoder(sources, BLOCK), direction.model.vocabulary.eos
    paths = [Path(tree) for tree in range(len(sources))]
    outputs: list[list[int]] = [[] for _ in sources]
    for token in direction.prefixes.target:
        paths = decoder.grow([(path, [token]) for path in paths])
    while paths:
        scores = decoder.following(paths)
        if no_repeat:
            ids = torch.tensor(np.stack([path.tokens for path in paths]), device=scores.device)
            scores = NoRepeatNGramLogitsProcessor(no_repeat)(ids, scores)
        drawn = sampler.draw(scores, [path.tree for path in paths]).tolist()
        branches = []
        for path, [token] in zip(paths, drawn, strict=True):
            if token != eos:
                outputs[path.tree].append(token)
                if len(outputs[path.tree]) < limits[path.tree]:
                    branches.append((path, [token]))
        paths = decoder.grow(branches)
    return outputs
