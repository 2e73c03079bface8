"""Small models over named features: which candidates to describe, which is best, and how surely."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .alignment import Features
from .candidates import Candidates, Names

Weights = dict[str, float]


class Ranking(NamedTuple):
    """Each is [spans, candidates]."""

    probability: Tensor  # That a candidate is the best of its shortlist.
    confidence: Tensor  # That it is exactly right.
    absent: Tensor  # Judging by this candidate, that the span has no counterpart.


@dataclass(frozen=True)
class Ranker:
    """A feature that has no weight counts for nothing, and so does a weight with no feature."""

    propose: Weights  # The first cut: a softmax over every run of words.
    choose: Weights  # A softmax over a shortlist.
    absent: Weights  # The log-odds, from the best candidate, that the span has no counterpart.
    confidence: Weights  # The log-odds that a candidate is exactly right.
    unrelated: Weights  # The log-odds that the pair's two texts do not translate each other.
    # Each feature's weight in each hidden unit. The units weigh one source against another, by the
    # signs of how far to trust it. `choose`, `absent` and `confidence` take them as features too.
    hidden: dict[str, list[float]] = field(default_factory=dict)

    def knows(self, kind: str) -> bool:
        """Whether it was fitted with this kind of link."""
        return any(name.startswith(f"{kind}_") for name in self.choose)

    def weights(self, part: str, names: Names, like: Tensor) -> Tensor:
        """[names], or for `hidden`, [names, units]."""
        key = part, names, like.device, like.dtype
        if key not in self._tensors:
            own = getattr(self, part)
            unknown = [0.0] * len(next(iter(own.values()))) if part == "hidden" else 0.0
            self._tensors[key] = like.new_tensor([own.get(name, unknown) for name in names])
        return self._tensors[key]

    @cached_property
    def _tensors(self) -> dict[tuple[Any, ...], Tensor]:
        return {}

    def linear(self, part: str, shortlist: Candidates) -> Tensor:
        weights = self.weights(part, shortlist.names, shortlist.values)
        return torch.tensordot(weights.t(), shortlist.values, 1)

    def with_units(self, shortlist: Candidates) -> Candidates:
        if not self.hidden:
            return shortlist
        units = self.linear("hidden", shortlist).relu_()
        names = shortlist.names + unit_names(len(units))
        return replace(shortlist, names=names, values=torch.cat([shortlist.values, units]))

    def with_choice(self, shortlist: Candidates) -> Candidates:
        """With the units, and each candidate's `probability` of being chosen."""
        shortlist = self.with_units(shortlist)
        chosen = self.linear("choose", shortlist).where(shortlist.is_real, -torch.inf).softmax(1)
        log_odds = ((chosen + 1e-3) / (1 - chosen + 1e-3)).log()
        return shortlist.plus({"probability": chosen, "log_odds": log_odds})

    def rank(self, shortlist: Candidates) -> Ranking:
        inputs = self.with_choice(shortlist)
        confidence, absent = (self.linear(x, inputs).sigmoid() for x in ("confidence", "absent"))
        return Ranking(inputs["probability"], confidence, absent)

    def probability_unrelated(self, pairs: Features) -> Tensor:
        values = torch.stack(list(pairs.values()))
        return (self.weights("unrelated", tuple(pairs), values) @ values).sigmoid()


@cache
def unit_names(count: int) -> Names:
    return tuple(f"unit_{n}" for n in range(count))
