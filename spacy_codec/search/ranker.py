"""Linear models over named signals: which candidates to score, which is best, and how surely."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np

from ..errors import CodecError
from ..projection.record import Range
from .method import Candidate, Proposal
from .signals import Signals

FORMAT_VERSION = 1
PARTS = ("propose", "choose", "absent", "confidence")
FLOOR = 0.01  # A less likely candidate is not worth having even when the best one is taken.
SPARE = 3

Weights = dict[str, float]


@dataclass
class Pool:
    """A span's candidates, and each signal's value for each of them."""

    ranges: list[Range]
    signals: Signals
    shortlist: "Pool | None" = None  # The wider choice that the pool was proposed from.
    passed_over: Sequence[Candidate] = ()  # The next few of that choice.

    def best(self, count: int, shares: np.ndarray) -> "Pool":
        signals = {name: values[:count] for name, values in self.signals.items()}
        rest = zip(self.ranges[count:], shares[count : count + SPARE].tolist(), strict=False)
        return Pool(self.ranges[:count], signals, self, [Candidate(*at, p) for at, p in rest])


@dataclass(frozen=True)
class Ranker:
    """A signal that a model cannot give is left out of the pool, and counts for nothing."""

    propose: Weights  # A softmax over every run of words, before any branch is scored.
    choose: Weights  # A softmax over the pool.
    absent: Weights  # The log-odds, from the best candidate, that the span has no counterpart.
    confidence: Weights  # The log-odds that a candidate is exactly right.

    @classmethod
    def load(cls, data: Any = None) -> "Ranker":
        """The given weights, or the shipped ones."""
        if data is None:
            data = json.loads(resources.files(__package__).joinpath("weights.json").read_text())
        try:
            version = int(data["version"])
            if version <= FORMAT_VERSION:
                return cls(*({name: float(w) for name, w in data[p].items()} for p in PARTS))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise CodecError(
                "These are not ranker weights. Give a file that `spacy-codec calibrate` wrote."
            ) from None
        raise CodecError(f"These weights have format version {version}. Upgrade spacy-codec.")

    def dump(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, **{part: getattr(self, part) for part in PARTS}}

    def judged(self, pool: Pool) -> Signals:
        """The pool's signals, with what the choice among them adds."""
        share = softmax(linear(self.choose, pool.signals))
        odds = np.log((share + 1e-3) / (1 - share + 1e-3))
        return pool.signals | {"share": share, "odds": odds, "bias": np.ones(len(share))}

    def proposal(self, pool: Pool, decline: float) -> Proposal:
        signals = self.judged(pool)
        share, confidence = signals["share"], sigmoid(linear(self.confidence, signals))
        order = np.argsort(-share, kind="stable")
        found = ((pool.ranges[n], float(confidence[n]), float(share[n])) for n in order)
        ranked = [Candidate(start, end, score, gain) for (start, end), score, gain in found]
        is_absent = sigmoid(linear(self.absent, signals))[order[0]] > decline
        count = 0 if is_absent else int((share >= FLOOR).sum())
        return Proposal(ranked[:count], spare=[*ranked[count:], *pool.passed_over])


def linear(weights: Weights, signals: Signals) -> np.ndarray:
    vector = np.array([weights.get(name, 0.0) for name in signals])
    return vector @ np.array(list(signals.values()), np.float64)


def softmax(scores: np.ndarray) -> np.ndarray:
    exponentials = np.exp(scores - scores.max())
    return exponentials / exponentials.sum()


def sigmoid(scores: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(scores / 2)
