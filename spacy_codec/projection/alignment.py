"""A batch of pairs as tensors: their words, the links between them, and how far to trust those."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..align import Links, mean_over, spelled_alike, sum_over
from ..text.texts import SentencePair
from .words import Side, WordTensors, pad_ranges

Features = dict[str, Tensor]
SAY = {"model_writing": 0.5}  # A kind of link's weight in their joint sum, if it is not 1.
SMOOTHING = 0.02  # Added to a word's total of links, so that a stray link is no large share of it.


class Alignment:
    """Soft links between words. `links` is [kinds, pairs, source slots, target slots].

    evidence: For each source, the links of each pair. The last kind, `joint`, sums them all.
    A kind that ends in `_back` counts in that sum, but earns no features of its own.
    """

    def __init__(
        self,
        pairs: Sequence[SentencePair],
        evidence: Iterable[Sequence[Links]],
        device: torch.device,
    ) -> None:
        self.pairs, self.device = pairs, device
        sources = [
            Side(x.source, x.source_words, x.spellings[0], x.stop_words[0], x.spans) for x in pairs
        ]
        targets = [Side(x.target, x.words, x.spellings[1], x.stop_words[1]) for x in pairs]
        self.source, self.target = WordTensors.of(sources, device), WordTensors.of(targets, device)
        alike = np.zeros((*self.source.length.shape, self.target.length.shape[1]))
        for table, (source, target) in zip(alike, (x.spellings for x in pairs), strict=True):
            table[1 : len(source) + 1, 1 : len(target) + 1] = spelled_alike(target, source).T
        self.alike = self.tensor(alike)
        self.common = torch.zeros_like(self.target.length)  # Each target word, from 0 to 1.
        self._kinds: Features = {}
        for found in evidence:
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
        """From features with a row for each kind of link, a feature for each."""
        return {
            f"{kind}_{name}": row
            for name, rows in features.items()
            for kind, row in zip(self.kinds, rows.unbind(), strict=True)
        }

    def _add(self, found: Sequence[Links]) -> None:
        """One source's links, from between its own ranges to between words."""
        sides = [[links.source for links in found], [links.target for links in found]]
        counts = np.array([list(map(len, side)) for side in sides])
        sources, targets = (
            self.tensor(pad_ranges(side, np.arange(count.max()) < count[:, None]))
            for side, count in zip(sides, counts, strict=True)
        )
        kinds = next(list(links.weights) for links in found if links.weights)
        weights = np.zeros((len(kinds), len(found), targets.shape[1], sources.shape[1]))
        common = np.zeros((len(found), targets.shape[1], 1))
        for n, links in enumerate(found):
            for k, own in enumerate(links.weights.values()):
                weights[k, n, : len(links.target), : len(links.source)] = own
            if links.common is not None:
                common[n, : len(links.target), 0] = links.common
        target = self.target
        to_source, to_target = (
            sum_over(self.source.ranges, sources),
            mean_over(target.ranges, targets),
        )
        for kind, own in zip(kinds, self.tensor(weights), strict=True):
            self._kinds[kind] = to_source @ (to_target @ own).mT
        if common.any():
            self.common = (to_target @ self.tensor(common))[..., 0]

    def _joint(self) -> Tensor:
        """The sum of the links, with more for words spelled alike. A mean target word has 1."""
        alike = self.alike * ~self.source.punctuation[..., None]
        total = torch.zeros_like(alike)
        for kind, links in self._kinds.items():
            total.add_(links, alpha=SAY.get(kind, 1))
        is_linked = total.sum((1, 2), keepdim=True) > 0
        joint = total + alike * (total + ~is_linked)
        mean = joint.sum((1, 2)) / self.target.is_word.sum(1)
        return joint / (mean + 1e-9)[:, None, None]

    def _features(self) -> Features:
        """[pairs]: how far to trust each kind of link, and how like the two texts are."""
        source, target = self.source, self.target
        weights = target.part / target.part.sum(1, keepdim=True)

        def mean(values: Tensor) -> Tensor:
            return (values * weights).sum(-1)

        def places(words: WordTensors) -> Tensor:
            """From -1 for the first word to 1 for the last."""
            steps = (words.is_word.sum(1, keepdim=True) - 1).clip(min=1)
            return (2 * (words.is_word.cumsum(1) - 1).double() / steps - 1) * words.is_word

        origin = self.links / self.target_totals[:, :, None]
        share = self.links / self.source_totals[..., None]
        mutual = (share * origin).amax(2) / target.part.clip(min=1e-9)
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
        comes_from = (origin[-1] * places(source)[..., None]).sum(1)
        length_ratio = (target.length.sum(1) + 10) / (source.length.sum(1) + 10)
        return self.by_kind(trust) | {
            "in_order": 3 * mean(comes_from * places(target)),
            "word_ratio": ((target.part.sum(1) + 1) / (source.part.sum(1) + 1)).log(),
            "length_gap": length_ratio.log().abs(),
            "sentence_words": source.part.sum(1).log() / 3,
            "spelled_alike": mean(self.alike.amax(1) ** 2),
            "cased": mean(target.upper | target.lower),
            "bias": torch.ones_like(length_ratio),
        }
