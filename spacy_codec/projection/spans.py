"""A batch's source spans and their candidates, as tensors of word positions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..records.record import Range
from .alignment import SMOOTHING, Alignment


class WordSpans:
    """Spans of words, from slot `start` to slot `end` inclusive. Both are [spans, candidates].

    The methods take a value for each word, [..., spans, slots], and return one for each candidate.
    """

    def __init__(self, start: Tensor, end: Tensor) -> None:
        self.start, self.end, self.size = start, end, (end - start + 1).double()
        self._before, self._after = start - 1, end + 1

    def first(self, values: Tensor) -> Tensor:
        return _at(values, self.start)

    def last(self, values: Tensor) -> Tensor:
        return _at(values, self.end)

    def before(self, values: Tensor) -> Tensor:
        return _at(values, self._before)

    def after(self, values: Tensor) -> Tensor:
        return _at(values, self._after)

    def sum(self, values: Tensor) -> Tensor:
        prefix_sums = values.cumsum(-1, dtype=torch.float64)
        return self.last(prefix_sums) - self.before(prefix_sums)

    def length_ratio(self, lengths: Tensor, expected: Tensor) -> Tensor:
        """Return the log of each span's length over the expected one, smoothed by 3 letters."""
        return ((self.sum(lengths) + 3) / expected).log()


class Spans:
    """A batch of source spans, each with its own copy of its sentence pair's words and links.

    Values from the links are [kinds, spans, target slots]. The last kind is the joint one.

    source_spans: For each span, the index of its pair and its character range.
    """

    def __init__(self, alignment: Alignment, source_spans: Sequence[tuple[int, Range]]) -> None:
        self.alignment, self.source_spans = alignment, source_spans
        self.pair = pair = alignment.tensor([n for n, _ in source_spans])
        self.source, self.target = alignment.source.rows(pair), alignment.target.rows(pair)
        bounds = alignment.tensor([span for _, span in source_spans])
        starts, is_word = self.source.ranges[..., 0], self.source.is_word
        before, up_to = ((is_word & (starts < at)).sum(1, True) for at in bounds.split(1, 1))
        first = (before + 1).minimum(is_word.sum(1, keepdim=True))
        self.span = WordSpans(first, up_to.maximum(first))
        self.slots = torch.arange(starts.shape[1], device=alignment.device)
        self.is_in_span = (self.span.start <= self.slots) & (self.slots <= self.span.end)
        source_letters, target_letters = (x.length.sum(1, True) for x in (self.source, self.target))
        growth = (target_letters + 20) / (source_letters + 20)
        self.expected_length = (self.span.sum(self.source.length) + 3) * growth

        self.links = alignment.links[:, pair]
        self.source_totals = alignment.source_totals[:, pair]
        self.totals = alignment.target_totals[:, pair]
        # The weight of each target word's links to the span, and to the rest of the source.
        self.to_span = self.weighted(self.is_in_span.double())
        self.to_rest = self.totals - SMOOTHING - self.to_span
        self.inside, self.outside = self.to_span / self.totals, self.to_rest / self.totals
        importance = self.source.length.sqrt() * self.is_in_span
        importance /= importance.sum(1, keepdim=True)
        # The share of the span that each target word translates.
        self.covers = self.weighted(importance / self.source_totals)
        self.alike = (alignment.alike[pair] * self.is_in_span[..., None]).amax(1)
        self.common = alignment.common[pair]

    def weighted(self, weights: Tensor) -> Tensor:
        """Return each target word's sum of links, given a weight for each source word."""
        return (weights[..., None, :] @ self.links)[..., 0, :]

    def origin(self, is_chosen: Tensor) -> Tensor:
        """Return the share of each target word's joint links that go to these source words."""
        return (is_chosen.double()[:, None] @ self.links[-1])[:, 0] / self.totals[-1]

    def links_of(self, slot: Tensor) -> Tensor:
        """Return the links of one given source word for each span."""
        return self.links[:, torch.arange(len(slot), device=slot.device), slot[:, 0]]


def _at(values: Tensor, slots: Tensor) -> Tensor:
    return values.gather(-1, slots if values.ndim == 2 else slots.expand(len(values), -1, -1))
