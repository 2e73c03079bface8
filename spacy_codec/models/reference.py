"""Reference scores from transformers' own forward pass, which faster engines must reproduce."""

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
    scores: list[list[float]]  # The log-probability of each target token but the first.

    @classmethod
    @torch.inference_mode()
    def of(cls, module: Any, vocabulary: Vocabulary) -> "Reference":
        """Score a fixed sentence, with two sources of unequal length and a branch with markers."""
        start, end = [module.config.decoder_start_token_id or 0], [vocabulary.eos]
        ids = vocabulary.encode("The train left Berlin at noon.").ids
        marked = vocabulary.with_markers(ids, FORK - 1, 3)
        sources = [each + end for each in (marked, ids, marked)]
        targets = [start + each + end for each in (ids, ids[:3], marked)]
        source_ids, target_ids = (
            pad_sequence(list(map(torch.tensor, rows)), True, -1) for rows in (sources, targets)
        )
        inputs = {"attention_mask": source_ids >= 0, "decoder_input_ids": target_ids.clamp(min=0)}
        logits = module(input_ids=source_ids.clamp(min=0), use_cache=False, **inputs).logits
        scores = [
            rows[: len(target) - 1].log_softmax(-1)[range(len(target) - 1), target[1:]].tolist()
            for rows, target in zip(logits, targets, strict=True)
        ]
        return cls(sources, targets, scores)

    def difference(self, scores: Sequence[Any]) -> float:
        """Return the mean absolute difference from the reference's log-probabilities."""
        return float(np.abs(np.hstack(scores) - np.hstack(self.scores)).mean())

    @torch.inference_mode()
    def scores_by(self, network: Network) -> list[np.ndarray]:
        """Return the same log-probabilities as the fast scorer computes them."""
        decoder = PrefixTreeDecoder(network, self.sources[:2], Counter())
        first, second, branch = self.targets
        paths = decoder.grow([(Path(0), first), (Path(1), second)])
        paths += decoder.grow([(paths[0].cut(FORK), branch[FORK:])])
        return decoder.read([along(path, 1) for path in paths])
