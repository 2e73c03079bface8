"""The ranker: small models over named features, which choose a candidate and give a confidence."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .alignment import Features
from .candidates import Candidates, Names

Weights = dict[str, float]


class Ranking(NamedTuple):
    """Probabilities for a batch of candidates, each [spans, candidates]."""

    probability: Tensor  # That the candidate is the best on its shortlist.
    confidence: Tensor  # That it is exactly right.
    absent: Tensor  # That the span has no counterpart, judging by this candidate.


@dataclass(frozen=True)
class Ranker:
    """Weights by feature name. A feature without a weight is ignored, and so is the reverse."""

    propose: Weights  # Candidate generation: a softmax over every span of target words.
    choose: Weights  # A softmax over a shortlist.
    absent: Weights  # The log-odds, from the best candidate, that the span has no counterpart.
    confidence: Weights  # The log-odds that a candidate is exactly right.
    unrelated: Weights  # The log-odds that the pair's two texts do not translate each other.
    # Each feature's weight in each hidden unit. The units weigh one aligner against another by
    # their reliability features, and are extra inputs to `choose`, `absent` and `confidence`.
    hidden: dict[str, list[float]] = field(default_factory=dict)

    def knows(self, kind: str) -> bool:
        """Return whether the ranker was fitted with this kind of link."""
        return any(name.startswith(f"{kind}_") for name in self.choose)

    def weights(self, part: str, names: Names, like: Tensor) -> Tensor:
        """Return one part's weights for these features: [names], or [names, units] if `hidden`."""
        key = part, names, like.device, like.dtype
        if key not in self._tensors:
            by_name = getattr(self, part)
            unknown = [0.0] * len(next(iter(by_name.values()))) if part == "hidden" else 0.0
            self._tensors[key] = like.new_tensor([by_name.get(name, unknown) for name in names])
        return self._tensors[key]

    @cached_property
    def _tensors(self) -> dict[tuple[Any, ...], Tensor]:
        return {}

    def linear(self, part: str, shortlist: Candidates) -> Tensor:
        weights = self.weights(part, shortlist.names, shortlist.values)
        return torch.tensordot(weights.t(), shortlist.values, 1)

    def with_units(self, shortlist: Candidates) -> Candidates:
        """Add the hidden units' activations to the candidates' features."""
        if not self.hidden:
            return shortlist
        units = self.linear("hidden", shortlist).relu_()
        names = shortlist.names + unit_names(len(units))
        return replace(shortlist, names=names, values=torch.cat([shortlist.values, units]))

    def with_choice(self, shortlist: Candidates) -> Candidates:
        """Add the hidden units and each candidate's `probability` of being chosen as features."""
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
