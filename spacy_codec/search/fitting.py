"""Fitting the ranker to spans whose right answers are known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..projection.record import Range
from .ranker import FLOOR, Pool, Ranker, Weights
from .signals import Signals

# Each weight's Gaussian prior has this precision.
STIFFNESS = 10.0


@dataclass
class Case:
    """A span's pool, and the target ranges that would be right: none if it has no counterpart."""

    pool: Pool
    right: set[Range]
    natural: bool = True  # A made-up omission teaches `absent`, and says nothing of how often.


def fit(cases: Sequence[Case], prior: Ranker | None = None) -> Ranker:
    """Fit every part. With few cases, the weights stay near the `prior`'s."""
    prior = prior or Ranker({}, {}, {}, {})
    natural = [case for case in cases if case.natural]
    shortlists = [(case.pool.shortlist or case.pool, case.right) for case in natural]
    propose = _choice(shortlists, prior.propose)
    # The pool holds only close calls, so the choice within it starts from the wider one.
    choose = _choice([(case.pool, case.right) for case in natural], prior.choose or propose)
    ranker = replace(prior, propose=propose, choose=choose)
    absent, correct = [], []
    for case in cases:
        signals = ranker.judged(case.pool)
        rows = [{name: x[n] for name, x in signals.items()} for n in range(len(case.pool.ranges))]
        absent.append((rows[int(signals["share"].argmax())], not case.right))
        if case.natural:
            found = zip(rows, case.pool.ranges, strict=True)
            correct += [(row, at in case.right) for row, at in found if row["share"] >= FLOOR]
    return replace(
        ranker,
        absent=_yes_or_no(absent, prior.absent),
        confidence=_yes_or_no(correct, prior.confidence),
    )


def _choice(pools: Sequence[tuple[Pool, set[Range]]], prior: Weights) -> Weights:
    """A softmax over each pool that holds a right answer; any of several right ones will do."""
    pools = [(pool, right) for pool, right in pools if right & set(pool.ranges)]
    if not pools:
        return prior
    names = _names([pool.signals for pool, _ in pools], prior)
    values = np.zeros((len(pools), max(len(pool.ranges) for pool, _ in pools), len(names)))
    masks = np.full((2, *values.shape[:2]), -np.inf)  # Every candidate; the right ones.
    for n, (pool, right) in enumerate(pools):
        size = len(pool.ranges)
        values[n, :size] = np.transpose([pool.signals.get(name, [0] * size) for name in names])
        masks[:, n, :size] = [[0] * size, [0 if at in right else -np.inf for at in pool.ranges]]
    inputs, mask = torch.tensor(values), torch.tensor(masks)

    def loss(weights: Tensor) -> Tensor:
        every, right = (inputs @ weights + mask).logsumexp(-1)
        return (every - right).sum()

    return _minimise(loss, names, prior)


def _yes_or_no(rows: Sequence[tuple[Signals, bool]], prior: Weights) -> Weights:
    names = _names([row for row, _ in rows], prior)
    inputs = torch.tensor([[float(row.get(name, 0)) for name in names] for row, _ in rows]).double()
    signs = torch.tensor([1.0 if answer else -1.0 for _, answer in rows])
    return _minimise(
        lambda w: -torch.nn.functional.logsigmoid(inputs @ w * signs).sum(), names, prior
    )


def _names(rows: Sequence[Signals], prior: Weights) -> list[str]:
    return list(dict.fromkeys([*prior, *(name for row in rows for name in row)]))


@torch.enable_grad()
def _minimise(loss: Callable[[Tensor], Tensor], names: list[str], prior: Weights) -> Weights:
    centre = torch.tensor([prior.get(name, 0.0) for name in names]).double()
    stiffness = torch.tensor([0.1 if name == "bias" else STIFFNESS for name in names])
    weights = centre.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=120, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        total = loss(weights) + (stiffness * (weights - centre) ** 2).sum() / 2
        total.backward()
        return total

    optimiser.step(step)
    return {name: round(w, 3) for name, w in zip(names, weights.tolist(), strict=True)}
