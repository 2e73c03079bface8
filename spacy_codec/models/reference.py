"""What transformers itself scores for a sentence. Each faster engine must reproduce it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from .network import Network
from .prefix_tree import Path, PrefixTreeDecoder, along
from .vocabulary import Vocabulary

FORK = 2  # The last target leaves the first after this many tokens.


class Reference(NamedTuple):
    sources: list[list[int]]
    targets: list[list[int]]  # From the decoder's start token to the end of the sentence.
    scores: list[list[float]]  # Of each target token but the first.

    @classmethod
    @torch.inference_mode()
    def of(cls, module: Any, vocabulary: Vocabulary) -> "Reference":
        """Two sources of unequal length, and a branch with markers."""
        start, end = [module.config.decoder_start_token_id or 0], [vocabulary.eos]
        ids = vocabulary.encode("The train left Berlin at noon.").ids
        marked = vocabulary.with_markers(ids, FORK - 1, 3)
        sources = [each + end for each in (marked, ids, marked)]
        targets = [start + each + end for each in (ids, ids[:3], marked)]
        given, wanted = (
            pad_sequence(list(map(torch.tensor, rows)), True, -1) for rows in (sources, targets)
        )
        inputs = {"attention_mask": given >= 0, "decoder_input_ids": wanted.clamp(min=0)}
        logits = module(input_ids=given.clamp(min=0), use_cache=False, **inputs).logits
        scores = [
            rows[: len(target) - 1].log_softmax(-1)[range(len(target) - 1), target[1:]].tolist()
            for rows, target in zip(logits, targets, strict=True)
        ]
        return cls(sources, targets, scores)

    def difference(self, scores: Sequence[Any]) -> float:
        """The mean difference between log-probabilities."""
        return float(np.abs(np.hstack(scores) - np.hstack(self.scores)).mean())

    @torch.inference_mode()
    def scores_by(self, network: Network) -> list[np.ndarray]:
        forest, (first, second, branch) = (
            PrefixTreeDecoder(network, self.sources[:2], Counter()),
            self.targets,
        )
        paths = forest.grow([(Path(0), first), (Path(1), second)])
        paths += forest.grow([(paths[0].cut(FORK), branch[FORK:])])
        return forest.read([along(path, 1) for path in paths])
