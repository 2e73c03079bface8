"""The first cut: a linear model scores every run of target words, and the best few get features.

It is cheap because it is linear in the words. Each word gets a score for being first in a run,
last, just before, just after and inside; a run then takes four lookups and a prefix sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from .alignment import Features
from .features import describe
from .spans import Spans, WordSpans

Names = tuple[str, ...]
POSITIONS = ("first", "last", "before", "after", "sum")


class CandidateScorer(NamedTuple):
    """All that the first cut reads of a batch of spans."""

    names: Names  # Of its weights: each word feature in each position, and two for the length.
    words: Tensor  # [word features, spans, slots]
    is_word: Tensor
    length: Tensor
    expected_length: Tensor

    @classmethod
    def of(cls, spans: Spans) -> "CandidateScorer":
        source, target, span = spans.source, spans.target, spans.span
        inside, is_name = spans.inside[-1], span.first(source.upper) & span.last(source.upper)
        features = {
            "inside": inside * target.part,
            "log_inside": (inside + 0.02).log(),
            "outside": spans.outside[-1] * target.part,
            "covers": spans.covers[-1],
            "held": spans.held[-1].log1p(),
            "other": spans.other[-1].log1p(),
            "alike": spans.alike,
            "part": target.part,
            "inner": target.inner,
            "joined": target.joined,
            "function": target.function,
            "common": spans.common,
            "capital": target.upper & is_name,
            "punctuation": target.punctuation & (span.sum(source.punctuation) == 0),
        }
        words, names = _stacked(features, inside), _weight_names(tuple(features))
        return cls(names, words, target.is_word, target.length, spans.expected_length)

    def runs(self) -> WordSpans:
        """Every run of the batch's longest sentence."""
        count, slots = self.is_word.shape
        edges = torch.triu_indices(slots - 2, slots - 2, device=self.is_word.device) + 1
        return WordSpans(*edges[:, None].expand(-1, count, -1))

    def scores(self, weights: Tensor, runs: WordSpans) -> Tensor:
        by_position, (longer, shorter) = weights[:-2].view(len(POSITIONS), -1), weights[-2:]
        by_word = torch.tensordot(by_position, self.words, 1)
        scores = sum(getattr(runs, at)(own) for at, own in zip(POSITIONS, by_word, strict=True))
        ratio = runs.length_ratio(self.length, self.expected_length)
        scores = scores + ratio * torch.where(ratio > 0, longer, -shorter)
        return scores.where(runs.last(self.is_word), -torch.inf)


@dataclass(frozen=True)
class Candidates:
    """The candidates of a batch of spans. A feature that no source gave is left out."""

    places: Tensor  # [spans, candidates, 2], in characters.
    is_real: Tensor  # [spans, candidates]. A short sentence has too few to fill its row.
    names: Names
    values: Tensor  # [features, spans, candidates]

    @classmethod
    def of(cls, spans: Spans, runs: WordSpans, is_real: Tensor, more: Features) -> "Candidates":
        starts, ends = spans.target.ranges.long().unbind(2)
        places = torch.stack([runs.first(starts), runs.last(ends)], 2)
        features = describe(spans, runs) | more
        return cls(places, is_real, tuple(features), _stacked(features, runs.size))

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        """One below the other. The features that a part lacks are 0."""
        names = tuple(dict.fromkeys(name for own in {x.names: 0 for x in parts} for name in own))
        shape = sum(len(x.places) for x in parts), max(x.places.shape[1] for x in parts)
        places, is_real = parts[0].places.new_zeros(*shape, 2), parts[0].is_real.new_zeros(shape)
        values, index = parts[0].values.new_zeros(len(names), *shape), cache(names.index)
        end = 0
        for part in parts:
            count, width = part.is_real.shape
            own = slice(end, end := end + count), slice(width)
            places[own], is_real[own] = part.places, part.is_real
            values[list(map(index, part.names)), *own] = part.values
        return cls(places, is_real, names, values)

    def __getitem__(self, name: str) -> Tensor:
        return self.values[self.names.index(name)]

    def plus(self, features: Features) -> "Candidates":
        values = torch.cat([self.values, _stacked(features, self.values[0])])
        return replace(self, names=(*self.names, *features), values=values)

    def rows(self, spans: Tensor | slice) -> "Candidates":
        return Candidates(
            self.places[spans], self.is_real[spans], self.names, self.values[:, spans]
        )

    def columns(self, candidates: Tensor) -> "Candidates":
        """These candidates of each span."""
        own = torch.arange(len(candidates), device=candidates.device)[:, None], candidates
        return Candidates(self.places[own], self.is_real[own], self.names, self.values[:, *own])


def best_runs(scores: Tensor, runs: WordSpans, count: int) -> tuple[WordSpans, Tensor]:
    """With whether each is real. The best stands in for those that are not."""
    best, order = scores.topk(min(count, scores.shape[1]))
    order = order.where(is_real := best.isfinite(), order[:, :1])
    return WordSpans(runs.start.gather(1, order), runs.end.gather(1, order)), is_real


def _stacked(features: Features, like: Tensor) -> Tensor:
    values = like.new_empty(len(features), *like.shape)
    for row, feature in zip(values, features.values(), strict=True):
        row.copy_(feature)
    return values


@cache
def _weight_names(features: Names) -> Names:
    return (*(f"{at}_{name}" for at in POSITIONS for name in features), "longer", "shorter")
