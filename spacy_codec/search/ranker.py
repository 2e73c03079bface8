"""Small models over named signals: which candidates to score, which is best, and how surely."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import resources
from typing import Any

import numpy as np

from ..errors import CodecError
from ..projection.record import Range
from .method import Candidate, Proposal

FORMAT_VERSION = 2  # Version 1 has no `unrelated` and no `hidden`.
PARTS = ("propose", "choose", "absent", "confidence", "unrelated")
FLOOR = 0.01  # A less likely candidate is not worth having even when the best one is taken.
SPARE = 3

Weights = dict[str, float]
Names = tuple[str, ...]


@dataclass(frozen=True)
class Pool:
    """A span's candidates, and each signal's value for each of them."""

    ranges: np.ndarray  # [candidates, 2]
    names: Names
    values: np.ndarray  # [signals, candidates]
    shortlist: "Pool | None" = None  # The wider choice that these were picked from.
    passed_over: Sequence[Candidate] = ()  # The next few of that choice.

    @classmethod
    def of(cls, ranges: Any, signals: Mapping[str, Any]) -> "Pool":
        return cls(np.array(ranges), (), np.zeros((0, len(ranges)), np.float32)).plus(signals)

    def plus(self, signals: Mapping[str, Any]) -> "Pool":
        """A signal may be one number, for all the candidates."""
        values = np.empty((len(self.names) + len(signals), len(self.ranges)), np.float32)
        values[: len(self.names)] = self.values
        for row, added in enumerate(signals.values(), len(self.names)):
            values[row] = added
        names = _shared((*self.names, *signals))
        return Pool(self.ranges, names, values, self.shortlist, self.passed_over)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[self.names.index(name)]

    @property
    def places(self) -> list[Range]:
        return list(map(tuple, self.ranges.tolist()))

    def best(self, count: int, scores: np.ndarray) -> "Pool":
        order = np.argsort(-scores, kind="stable")[:count]
        return Pool(self.ranges[order], self.names, self.values[:, order])


@dataclass(frozen=True)
class Ranker:
    """A signal that no source gave is left out of the pool, and counts for nothing."""

    propose: Weights  # A softmax over every run of words, for the shortlist.
    choose: Weights  # A softmax over a pool.
    absent: Weights  # The log-odds, from the best candidate, that the span has no counterpart.
    confidence: Weights  # The log-odds that a candidate is exactly right.
    unrelated: Weights  # The log-odds that the pair's two texts do not translate each other.
    # Each signal's weight in each hidden unit. The units weigh one source against another, by the
    # signs of how far to trust it. All parts but the first take them as further signals.
    hidden: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def load(cls, data: Any = None) -> "Ranker":
        """The given weights, or the shipped ones."""
        if data is None:
            return _shipped()
        try:
            version = int(data["version"])
            if version == 1:
                data = {**data, "unrelated": _shipped().unrelated, "hidden": {}}
            if version <= FORMAT_VERSION:
                parts: Any = ({name: float(w) for name, w in data[p].items()} for p in PARTS)
                rows = np.array(list(data["hidden"].values()), float).tolist()
                return replace(cls(*parts), hidden=dict(zip(data["hidden"], rows, strict=True)))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise CodecError(
                "These are not ranker weights. Give a file that `spacy-codec calibrate` wrote."
            ) from None
        raise CodecError(f"These weights have format version {version}. Upgrade spacy-codec.")

    def dump(self) -> dict[str, Any]:
        parts = {part: getattr(self, part) for part in (*PARTS, "hidden")}
        return {"version": FORMAT_VERSION, **parts}

    @cached_property
    def _arrays(self) -> dict[tuple[str, Names], np.ndarray]:
        return {}

    def linear(self, part: str, pool: Pool) -> np.ndarray:
        if (part, pool.names) not in self._arrays:
            weights = getattr(self, part)
            none = np.zeros_like(next(iter(weights.values()), 0))
            self._arrays[part, pool.names] = np.array([weights.get(n, none) for n in pool.names]).T
        return self._arrays[part, pool.names] @ pool.values

    def expanded(self, pool: Pool) -> Pool:
        """With the hidden units' values."""
        pool = pool.plus({"bias": 1})
        if not self.hidden:
            return pool
        units = np.maximum(self.linear("hidden", pool), 0)
        names = _shared(pool.names + unit_names(len(units)))
        return replace(pool, names=names, values=np.vstack([pool.values, units]))

    def judged(self, pool: Pool) -> Pool:
        """With each candidate's `share` of the choice among them."""
        pool = self.expanded(pool)
        share = softmax(self.linear("choose", pool))
        return pool.plus({"share": share, "odds": np.log((share + 1e-3) / (1 - share + 1e-3))})

    def favourite(self, pool: Pool) -> tuple[np.ndarray, float]:
        """The best place; and its share, or the chance that there is any place, if that is less."""
        judged = self.judged(pool)
        best = judged["share"].argmax()
        is_there = sigmoid(-self.linear("absent", judged))
        return pool.ranges[best], min(judged["share"][best], is_there[best])

    def narrowed(self, shortlist: Pool, most: int, least: float) -> Pool:
        """At most `most` candidates, each with a share of at least `least`."""
        share = self.judged(shortlist)["share"]
        count = int(np.clip((share >= least).sum(), 1, most))
        rest = shortlist.best(count + SPARE, share).places[count:]
        shares = np.sort(share)[::-1][count:].tolist()
        spare = [Candidate(*place, score) for place, score in zip(rest, shares, strict=False)]
        return replace(shortlist.best(count, share), shortlist=shortlist, passed_over=spare)

    def chance_unrelated(self, pool: Pool) -> float:
        return float(sigmoid(self.linear("unrelated", pool.plus({"bias": 1})))[0])

    def proposal(self, pool: Pool, decline: float, trust: float = 1.0) -> Proposal:
        """`trust` scales the confidences."""
        judged, places = self.judged(pool), pool.places
        share, confidence = judged["share"], trust * sigmoid(self.linear("confidence", judged))
        order, likely = np.argsort(-share, kind="stable"), int((share >= FLOOR).sum())
        found = ((places[n], float(confidence[n]), float(share[n])) for n in order)
        ranked = [Candidate(start, end, score, gain) for (start, end), score, gain in found]
        count = 0 if sigmoid(self.linear("absent", judged))[order[0]] > decline else likely
        return Proposal(ranked[:count], spare=[*ranked[count : likely + SPARE], *pool.passed_over])


@cache
def _shipped() -> Ranker:
    data = json.loads(resources.files(__package__).joinpath("weights.json").read_text())
    return Ranker.load(data)


@cache
def _shared(names: Names) -> Names:
    """One copy of the names serves every pool that has them."""
    return names


@cache
def unit_names(count: int) -> Names:
    return tuple(f"unit_{n}" for n in range(count))


def softmax(scores: np.ndarray) -> np.ndarray:
    exponentials = np.exp(scores - scores.max())
    return exponentials / exponentials.sum()


def sigmoid(scores: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(scores / 2)
