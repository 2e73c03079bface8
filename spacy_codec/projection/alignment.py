"""A batch of sentence pairs as tensors: their words, their alignment, and its reliability."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..align import Links, mean_over, spelling_similarity, sum_over
from ..text.texts import SentencePair
from .words import SentenceWords, WordTensors, pad_ranges

Features = dict[str, Tensor]
# Each kind of link's weight in the joint sum, where it is not 1.
JOINT_WEIGHTS = {"model_writing": 0.5}
SMOOTHING = 0.02  # Added to a word's total link weight, so that a stray link is a small share.


class Alignment:
    """Soft word alignments. `links` is [kinds, pairs, source slots, target slots].

    The last kind, `joint`, is the sum of all the others. A kind whose name ends in `_back` counts
    in that sum, but has no features of its own.

    links_by_aligner: For each aligner, the links of each pair.
    """

    def __init__(
        self,
        pairs: Sequence[SentencePair],
        links_by_aligner: Iterable[Sequence[Links]],
        device: torch.device,
    ) -> None:
        self.pairs, self.device = pairs, device
        sources = [
            SentenceWords(
                pair.source, pair.source_words, pair.spellings[0], pair.stop_words[0], pair.spans
            )
            for pair in pairs
        ]
        targets = [
            SentenceWords(pair.target, pair.words, pair.spellings[1], pair.stop_words[1])
            for pair in pairs
        ]
        self.source, self.target = WordTensors.of(sources, device), WordTensors.of(targets, device)
        alike = np.zeros((*self.source.length.shape, self.target.length.shape[1]))
        for table, (source, target) in zip(alike, (x.spellings for x in pairs), strict=True):
            table[1 : len(source) + 1, 1 : len(target) + 1] = spelling_similarity(target, source).T
        self.alike = self.tensor(alike)
        self.common = torch.zeros_like(self.target.length)  # Target words' frequency, from 0 to 1.
        self._kinds: Features = {}
        for found in links_by_aligner:
            if any(links.weights for links in found):
                self._add(found)
        self._kinds["joint"] = self._joint()
        self.kinds = [kind for kind in self._kinds if not kind.endswith("_back")]
        self.links = torch.stack([self._kinds[kind] for kind in self.kinds])
        self.source_totals = self.links.sum(3) + SMOOTHING
        self.target_totals = self.links.sum(2) + SMOOTHING
        self.features = self._features()

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def by_kind(self, features: Features) -> Features:
        """Split features that have a row for each kind of link into one feature for each kind."""
        return {
            f"{kind}_{name}": row
            for name, rows in features.items()
            for kind, row in zip(self.kinds, rows.unbind(), strict=True)
        }

    def _add(self, found: Sequence[Links]) -> None:
        """Add one aligner's links, converted from its own ranges to words."""
        sides = [[links.source for links in found], [links.target for links in found]]
        counts = np.array([list(map(len, side)) for side in sides])
        sources, targets = (
            self.tensor(pad_ranges(side, np.arange(count.max()) < count[:, None]))
            for side, count in zip(sides, counts, strict=True)
        )
        kinds = next(list(links.weights) for links in found if links.weights)
        weights = np.zeros((len(kinds), len(found), targets.shape[1], sources.shape[1]))
        common = np.zeros((len(found), targets.shape[1], 1))
        for pair_index, links in enumerate(found):
            for kind_index, matrix in enumerate(links.weights.values()):
                weights[kind_index, pair_index, : len(links.target), : len(links.source)] = matrix
            if links.common is not None:
                common[pair_index, : len(links.target), 0] = links.common
        to_source = sum_over(self.source.ranges, sources)
        to_target = mean_over(self.target.ranges, targets)
        for kind, matrix in zip(kinds, self.tensor(weights), strict=True):
            self._kinds[kind] = to_source @ (to_target @ matrix).mT
        if common.any():
            self.common = (to_target @ self.tensor(common))[..., 0]

    def _joint(self) -> Tensor:
        """Sum all links, boosting similar spellings, and scale them to 1 per target word."""
        alike = self.alike * ~self.source.punctuation[..., None]
        total = torch.zeros_like(alike)
        for kind, links in self._kinds.items():
            total.add_(links, alpha=JOINT_WEIGHTS.get(kind, 1))
        is_linked = total.sum((1, 2), keepdim=True) > 0
        joint = total + alike * (total + ~is_linked)
        mean = joint.sum((1, 2)) / self.target.is_word.sum(1)
        return joint / (mean + 1e-9)[:, None, None]

    def _features(self) -> Features:
        """Return each pair's features: the reliability of its links, and its texts' likeness."""
        source, target = self.source, self.target
        weights = target.part / target.part.sum(1, keepdim=True)

        def mean(values: Tensor) -> Tensor:
            return (values * weights).sum(-1)

        def positions(words: WordTensors) -> Tensor:
            """Return relative positions, from -1 for the first word to 1 for the last."""
            steps = (words.is_word.sum(1, keepdim=True) - 1).clip(min=1)
            return (2 * (words.is_word.cumsum(1) - 1).double() / steps - 1) * words.is_word

        # Each link as a share of its target word's links, and of its source word's.
        origin = self.links / self.target_totals[:, :, None]
        share = self.links / self.source_totals[..., None]
        mutual = (share * origin).amax(2) / target.part.clip(min=1e-9)
        # Where each target word comes from according to all the other kinds of link.
        given = (links for kind, links in self._kinds.items() if kind != "joint")
        others = sum(links / (links.sum(1, keepdim=True) + SMOOTHING) for links in given) - origin
        others /= others.sum(2, keepdim=True) + SMOOTHING
        strength = mean(self.target_totals - SMOOTHING)
        trust = {
            "given": strength > 1e-12,
            "strength": strength,
            "peaked": mean(origin.amax(2)),
            "mutual": mean(mutual.sqrt()),
            "agreed": mean(torch.minimum(origin, others).sum(2)),
        }
        comes_from = (origin[-1] * positions(source)[..., None]).sum(1)
        length_ratio = (target.length.sum(1) + 10) / (source.length.sum(1) + 10)
        return self.by_kind(trust) | {
            "in_order": 3 * mean(comes_from * positions(target)),
            "word_ratio": ((target.part.sum(1) + 1) / (source.part.sum(1) + 1)).log(),
            "length_gap": length_ratio.log().abs(),
            "sentence_words": source.part.sum(1).log() / 3,
            "spelled_alike": mean(self.alike.amax(1) ** 2),
            "cased": mean(target.upper | target.lower),
            "bias": torch.ones_like(length_ratio),
        }
