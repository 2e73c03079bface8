"""Candidate generation: a linear model scores every target span, and the best few are kept.

This is cheap because the score is a sum over words. Each word gets a score for being first in a
span, last, just before, just after and inside, so a span costs four lookups and a prefix sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from .alignment import Features
from .features import candidate_features
from .spans import Spans, WordSpans

Names = tuple[str, ...]
POSITIONS = ("first", "last", "before", "after", "sum")


class CandidateScorer(NamedTuple):
    """The word features of a batch of source spans, from which every target span is scored."""

    names: Names  # The weights' names: each word feature in each position, and two for length.
    words: Tensor  # [word features, spans, slots]
    is_word: Tensor  # [spans, slots]
    length: Tensor  # [spans, slots], in romanised letters.
    expected_length: Tensor  # [spans, 1]

    @classmethod
    def of(cls, spans: Spans) -> "CandidateScorer":
        source, target, span = spans.source, spans.target, spans.span
        inside, is_name = spans.inside[-1], span.first(source.upper) & span.last(source.upper)
        features = {
            "inside": inside * target.part,
            "log_inside": (inside + 0.02).log(),
            "outside": spans.outside[-1] * target.part,
            "covers": spans.covers[-1],
            "held": spans.to_span[-1].log1p(),
            "other": spans.to_rest[-1].log1p(),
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

    def all_spans(self) -> WordSpans:
        """Return every span of words that the batch's longest target sentence has."""
        count, slots = self.is_word.shape
        bounds = torch.triu_indices(slots - 2, slots - 2, device=self.is_word.device) + 1
        return WordSpans(*bounds[:, None].expand(-1, count, -1))

    def scores(self, weights: Tensor, runs: WordSpans) -> Tensor:
        """Return [spans, candidates] scores, with minus infinity beyond a sentence's end."""
        by_position, (longer, shorter) = weights[:-2].view(len(POSITIONS), -1), weights[-2:]
        by_word = torch.tensordot(by_position, self.words, 1)
        scores = sum(
            getattr(runs, at)(selection) for at, selection in zip(POSITIONS, by_word, strict=True)
        )
        ratio = runs.length_ratio(self.length, self.expected_length)
        scores = scores + ratio * torch.where(ratio > 0, longer, -shorter)
        return scores.where(runs.last(self.is_word), -torch.inf)


@dataclass(frozen=True)
class Candidates:
    """The shortlisted candidates of a batch of spans, with their features."""

    ranges: Tensor  # [spans, candidates, 2], in characters.
    is_real: Tensor  # [spans, candidates]. A short sentence has too few to fill its row.
    names: Names
    values: Tensor  # [features, spans, candidates]

    @classmethod
    def of(cls, spans: Spans, runs: WordSpans, is_real: Tensor, extra: Features) -> "Candidates":
        starts, ends = spans.target.ranges.long().unbind(2)
        ranges = torch.stack([runs.first(starts), runs.last(ends)], 2)
        features = candidate_features(spans, runs) | extra
        return cls(ranges, is_real, tuple(features), _stacked(features, runs.size))

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        """Concatenate batches. A feature that one of them lacks is 0 there."""
        distinct_names = dict.fromkeys(part.names for part in parts)
        names = tuple(dict.fromkeys(name for group in distinct_names for name in group))
        shape = sum(len(x.ranges) for x in parts), max(x.ranges.shape[1] for x in parts)
        ranges, is_real = parts[0].ranges.new_zeros(*shape, 2), parts[0].is_real.new_zeros(shape)
        values, index = parts[0].values.new_zeros(len(names), *shape), cache(names.index)
        end = 0
        for part in parts:
            count, width = part.is_real.shape
            selection = slice(end, end := end + count), slice(width)
            ranges[selection], is_real[selection] = part.ranges, part.is_real
            values[list(map(index, part.names)), *selection] = part.values
        return cls(ranges, is_real, names, values)

    def __getitem__(self, name: str) -> Tensor:
        return self.values[self.names.index(name)]

    def plus(self, features: Features) -> "Candidates":
        """Return the same candidates with more features."""
        values = torch.cat([self.values, _stacked(features, self.values[0])])
        return replace(self, names=(*self.names, *features), values=values)

    def rows(self, spans: Tensor | slice) -> "Candidates":
        return Candidates(
            self.ranges[spans], self.is_real[spans], self.names, self.values[:, spans]
        )

    def columns(self, candidates: Tensor) -> "Candidates":
        """Select candidates by their indexes, [spans, selected]."""
        selection = torch.arange(len(candidates), device=candidates.device)[:, None], candidates
        return Candidates(
            self.ranges[selection], self.is_real[selection], self.names, self.values[:, *selection]
        )


def best_candidates(scores: Tensor, runs: WordSpans, count: int) -> tuple[WordSpans, Tensor]:
    """Return the top candidates, and a mask of the real ones. The best also fills the padding."""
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
