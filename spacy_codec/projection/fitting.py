"""Fitting the ranker's linear models to spans whose gold projections are known."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..records.record import Range
from .candidates import Candidates, Names
from .cascade import MIN_PROBABILITY
from .ranker import Ranker, Weights

L2_PENALTY = 10.0  # On each weight's distance from its prior. The bias gets a hundredth of it.


class LabelledSpans(NamedTuple):
    """Training examples for the ranker."""

    shortlist: Candidates
    is_right: Tensor  # [spans, candidates]. A row may have several right candidates, or none.
    is_absent: Tensor  # [spans]: whether the translation has no counterpart to it.

    @classmethod
    def of(cls, shortlist: Candidates, answers: Sequence[Collection[Range]]) -> "LabelledSpans":
        rows = zip(shortlist.ranges.tolist(), answers, strict=True)
        is_right = [[tuple(candidate) in right for candidate in ranges] for ranges, right in rows]
        flags = shortlist.is_real.new_tensor
        return cls(shortlist, flags(is_right) & shortlist.is_real, flags([not x for x in answers]))

    def rows(self, spans: Tensor | slice) -> "LabelledSpans":
        return LabelledSpans(
            self.shortlist.rows(spans), self.is_right[spans], self.is_absent[spans]
        )


def fit(spans: LabelledSpans, prior: Ranker) -> Ranker:
    """Refit a ranker, regularised towards `prior`, whose `propose` and `hidden` parts are kept."""
    shortlist, is_right, _ = spans.rows(spans.is_right.any(1))
    inputs = prior.with_units(shortlist)

    def loss(weights: Tensor) -> Tensor:
        scores = torch.tensordot(weights, inputs.values, 1)
        return -log_probability(scores, inputs.is_real, is_right).sum()

    ranker = replace(prior, choose=minimise(loss, inputs.names, prior.choose, inputs.values))
    absent = logistic_regression(*absent_examples(spans, ranker), prior.absent)
    confidence = logistic_regression(*confidence_examples(spans, ranker), prior.confidence)
    return replace(ranker, absent=absent, confidence=confidence)


def absent_examples(spans: LabelledSpans, ranker: Ranker) -> tuple[Names, Tensor, Tensor]:
    """Return the feature names, values and labels for `absent`: each span's best candidate."""
    inputs = ranker.with_choice(spans.shortlist)
    best = inputs.columns(inputs["probability"].argmax(1, keepdim=True))
    return best.names, best.values[..., 0], spans.is_absent


def confidence_examples(spans: LabelledSpans, ranker: Ranker) -> tuple[Names, Tensor, Tensor]:
    """Return the feature names, values and labels for `confidence`: the likely candidates."""
    inputs = ranker.with_choice(spans.shortlist)
    is_likely = inputs["probability"] >= MIN_PROBABILITY
    return inputs.names, inputs.values[:, is_likely], spans.is_right[is_likely]


def logistic_regression(names: Names, values: Tensor, answers: Tensor, prior: Weights) -> Weights:
    """Fit weights to `values`, [features, examples], regularised towards `prior`."""

    def loss(weights: Tensor) -> Tensor:
        scores = weights @ values
        return binary_cross_entropy_with_logits(scores, answers.to(scores), reduction="sum")

    return minimise(loss, names, prior, values)


def log_probability(scores: Tensor, is_real: Tensor, is_right: Tensor) -> Tensor:
    """Return each span's log-probability that a softmax of the scores picks a right candidate."""
    every, right = (scores.where(mask, -torch.inf).logsumexp(1) for mask in (is_real, is_right))
    return right - every


@torch.enable_grad()
def minimise(
    loss: Callable[[Tensor], Tensor], names: Names, prior: Weights, like: Tensor, steps: int = 120
) -> Weights:
    """Return `prior` with the named weights refitted by L-BFGS, under an L2 penalty."""
    centre = like.new_tensor([prior.get(name, 0.0) for name in names])
    penalty = like.new_tensor([L2_PENALTY / (100 if name == "bias" else 1) for name in names])
    weights = centre.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=steps, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        total = loss(weights) + (penalty * (weights - centre) ** 2).sum() / 2
        total.backward()
        return total

    optimiser.step(step)
    return prior | {name: round(w, 3) for name, w in zip(names, weights.tolist(), strict=True)}
