"""Fitting the ranker's linear parts to spans whose right answers are known."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..projection.record import Range
from .ranker import FLOOR, Names, Pool, Ranker, Weights

STIFFNESS = 10.0  # Each weight's Gaussian prior has this precision.


class Case(NamedTuple):
    """A span's pool, and the target ranges that would be right: none if it has no counterpart."""

    pool: Pool
    right: set[Range]

    @property
    def answers(self) -> np.ndarray:
        return np.array([place in self.right for place in self.pool.places])


def fit(cases: Sequence[Case], prior: Ranker) -> Ranker:
    """With few cases, the weights stay near the `prior`'s. Its hidden units are kept."""
    shortlists = [Case(pool.shortlist or pool, right) for pool, right in cases]
    expanded = [Case(prior.expanded(pool), right) for pool, right in cases]
    propose, choose = _choice(shortlists, prior.propose), _choice(expanded, prior.choose)
    ranker = replace(prior, propose=propose, choose=choose)
    return replace(ranker, absent=absent(cases, ranker), confidence=confidence(cases, ranker))


def absent(cases: Sequence[Case], ranker: Ranker) -> Weights:
    judged = (ranker.judged(case.pool) for case in cases)
    best = [pool.best(1, pool["share"]) for pool in judged]
    return yes_or_no(best, [not case.right for case in cases], ranker.absent)


def confidence(cases: Sequence[Case], ranker: Ranker) -> Weights:
    judged = (ranker.judged(case.pool) for case in cases)
    likely = [pool.best((pool["share"] >= FLOOR).sum(), pool["share"]) for pool in judged]
    answers = [Case(pool, case.right).answers for pool, case in zip(likely, cases, strict=True)]
    return yes_or_no(likely, np.hstack(answers).tolist(), ranker.confidence)


def yes_or_no(pools: Sequence[Pool], answers: Sequence[bool], prior: Weights) -> Weights:
    """Logistic regression, with an answer for each candidate of each pool."""
    names = names_in(pools, prior)
    inputs, signs = table(pools, names), 2 * torch.tensor(answers) - 1
    return _minimise(
        lambda w: -torch.nn.functional.logsigmoid(inputs @ w * signs).sum(), names, prior
    )


def _choice(cases: Sequence[Case], prior: Weights) -> Weights:
    """A softmax over each pool that holds a right answer; any of several right ones will do."""
    if not (cases := [case for case in cases if case.answers.any()]):
        return prior
    pools = [case.pool for case in cases]
    names = names_in(pools, prior)
    inputs, (rows, masks) = table(pools, names), padded(cases)
    return _minimise(lambda w: surprise((inputs @ w)[rows], masks).sum(), names, prior)


def names_in(pools: Sequence[Pool], prior: Weights) -> Names:
    kinds = dict.fromkeys(pool.names for pool in pools)
    return tuple(dict.fromkeys([*prior, *(name for names in kinds for name in names)]))


def table(pools: Sequence[Pool], names: Names, dtype: type = np.float32) -> Tensor:
    """[every pool's candidates, signals]."""
    columns = {own: np.array([names.index(n) for n in own]) for own in {p.names for p in pools}}
    values: np.ndarray = np.zeros((sum(len(pool.ranges) for pool in pools), len(names)), dtype)
    at = 0
    for pool in pools:
        values[at : (at := at + len(pool.ranges)), columns[pool.names]] = pool.values.T
    return torch.from_numpy(values)


def padded(cases: Sequence[Case]) -> tuple[Tensor, Tensor]:
    """Each case's rows of the `table`; and [cases, 2, rows], which are its own and which right."""
    sizes = np.array([len(case.pool.ranges) for case in cases])
    own = np.arange(sizes.max()) < sizes[:, None]
    rows, right = np.zeros(own.shape, int), np.zeros_like(own)
    rows[own], right[own] = np.arange(sizes.sum()), np.hstack([case.answers for case in cases])
    return torch.tensor(rows), torch.tensor(np.stack([own, right], 1))


def surprise(scores: Tensor, masks: Tensor) -> Tensor:
    """For each case, minus the log of the right candidates' share."""
    every, right = torch.where(masks, scores[:, None], -torch.inf).logsumexp(-1).T
    return every - right


@torch.enable_grad()
def _minimise(loss: Callable[[Tensor], Tensor], names: Names, prior: Weights) -> Weights:
    centre = torch.tensor([prior.get(name, 0.0) for name in names])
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
