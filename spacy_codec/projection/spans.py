"""A batch's spans as tensors, and runs of words: a span is one, and so is each place for it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..records.record import Range
from .alignment import SMOOTHING, Alignment


class WordSpans:
    """Runs of words, from slot `start` to slot `end`, both included. Each is [spans, runs].

    The methods read values of words, [..., spans, slots], and give [..., spans, runs].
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
        """The log of how much longer than expected each is, with 3 letters added for stability."""
        return ((self.sum(lengths) + 3) / expected).log()


class Spans:
    """Each span, with its own row of its pair's words. `sought` has the pair's number, and a range.

    What comes from the links is [kinds, spans, target slots], or lacks the kinds if it is joint.
    """

    def __init__(self, alignment: Alignment, sought: Sequence[tuple[int, Range]]) -> None:
        self.alignment, self.sought = alignment, sought
        self.pair = pair = alignment.tensor([n for n, _ in sought])
        self.source, self.target = alignment.source.rows(pair), alignment.target.rows(pair)
        edges = alignment.tensor([span for _, span in sought])
        starts, is_word = self.source.ranges[..., 0], self.source.is_word
        before, up_to = ((is_word & (starts < at)).sum(1, True) for at in edges.split(1, 1))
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
        self.held = self.weighted(self.is_in_span.double())  # Each word's links to the span,
        self.other = self.totals - SMOOTHING - self.held  # and to the rest of the source.
        self.inside, self.outside = self.held / self.totals, self.other / self.totals
        importance = self.source.length.sqrt() * self.is_in_span
        importance /= importance.sum(1, keepdim=True)
        self.covers = self.weighted(importance / self.source_totals)  # Its share of the span.
        self.alike = (alignment.alike[pair] * self.is_in_span[..., None]).amax(1)
        self.common = alignment.common[pair]

    def weighted(self, weights: Tensor) -> Tensor:
        """The sum of the links, with a weight for each source word."""
        return (weights[..., None, :] @ self.links)[..., 0, :]

    def origin(self, is_chosen: Tensor) -> Tensor:
        """How far each target word comes from these source words, by the joint links."""
        return (is_chosen.double()[:, None] @ self.links[-1])[:, 0] / self.totals[-1]

    def links_of(self, slot: Tensor) -> Tensor:
        """Those of one source word for each span."""
        return self.links[:, torch.arange(len(slot), device=slot.device), slot[:, 0]]


def _at(values: Tensor, slots: Tensor) -> Tensor:
    return values.gather(-1, slots if values.ndim == 2 else slots.expand(len(values), -1, -1))
