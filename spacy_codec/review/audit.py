"""Precision from the verdicts on a random sample of sentences."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import count, takewhile
from math import sqrt
from typing import Any

import numpy as np

from ..errors import say
from .decisions import Decision, Draw, live
from .rows import Row

Z = 1.96


class Audits:
    """Give it all of a corpus's decisions. A run that moves spans draws a sample of its own."""

    def __init__(self) -> None:
        self._verdicts: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
        self._rounds: dict[str, int] = {}  # In which each sample was begun.

    def add(self, row: Row, decisions: Collection[Decision]) -> None:
        judgements = [each for each in row.sides(decisions) if each.verdict != "unreviewed"]
        for decision in live(decisions) if judgements else ():
            if draw := decision.audit:
                self._verdicts[draw.sample][draw.rank] = _judged(row, draw, judgements)
                begun = self._rounds.get(draw.sample, decision.round)
                self._rounds[draw.sample] = min(begun, decision.round)

    def estimates(self) -> list[dict[str, Any]]:
        """One for each sample, the earliest first."""
        estimates = []
        for sample in sorted(self._rounds, key=lambda name: (self._rounds[name], name)):
            verdicts = self._verdicts[sample]
            if found := estimate(verdicts):
                estimates.append(found | {"round": self._rounds[sample]})
            if (counted := found["sentences"] if found else 0) < len(verdicts):
                say(
                    f"Warning: Sentence {counted + 1} of the random sample was skipped, so the "
                    f"audit leaves out the {len(verdicts) - counted:,} after it. Judge it too."
                )
        return estimates


def _judged(row: Row, draw: Draw, judgements: list[Decision]) -> tuple[int, int]:
    """The right and the placed spans. One is right if every standing decision keeps it."""

    def keeps(decision: Decision, start: int, end: int, label: str) -> bool:
        places = [(x.start, x.end) for x in decision.spans if x.label == label]
        if decision.text:
            return row.text[start:end] in (decision.text[a:b] for a, b in places)
        return (start, end) in places

    is_rejected = any(each.verdict == "rejected" for each in judgements)
    right = sum(all(keeps(each, *span) for each in judgements) for span in draw.shown)
    return 0 if is_rejected else right, len(draw.shown)


def estimate(verdicts: Mapping[int, tuple[int, int]]) -> dict[str, Any] | None:
    """From the right and the placed spans of each sentence, by its rank in the sample.

    Only the sentences before the first gap count, since people do not skip at random.
    """
    counted = [verdicts[rank] for rank in takewhile(verdicts.__contains__, count())]
    if not counted:
        return None
    right, placed = np.array(counted).T
    share = right.sum() / placed.sum()
    # As if a sentence's spans always failed together: a few errors cannot show that they don't.
    size = placed.sum() ** 2 / (placed**2).sum()
    return {
        "precision": round(100 * float(share), 1),
        "interval": [round(100 * edge, 1) for edge in _wilson(float(share), float(size))],
        "sentences": len(counted),
        "spans": int(placed.sum()),
    }


def _wilson(share: float, size: float) -> tuple[float, float]:
    centre = size * share + Z**2 / 2
    margin = Z * sqrt(size * share * (1 - share) + Z**2 / 4)
    return max(centre - margin, 0) / (size + Z**2), (centre + margin) / (size + Z**2)
