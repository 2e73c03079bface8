"""Precision from the verdicts on a random sample of sentences."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import count, takewhile
from math import sqrt
from typing import Any

import numpy as np

from ..errors import log
from .decisions import AuditSample, Decision, live
from .remap_offsets import OffsetMap
from .rows import Row

Z = 1.96


class Audits:
    """Collects the verdicts on each sample. Each run that moves spans draws a new sample."""

    def __init__(self) -> None:
        self._verdicts: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
        self._rounds: dict[str, int] = {}  # The round in which each sample was begun.

    def add(self, row: Row, decisions: Collection[Decision]) -> None:
        judgements = [
            head for head in row.distinct_heads(decisions) if head.verdict != "unreviewed"
        ]
        for decision in live(decisions) if judgements else ():
            if audit := decision.audit:
                self._verdicts[audit.sample][audit.rank] = _count_right(row, audit, judgements)
                begun = self._rounds.get(audit.sample, decision.round)
                self._rounds[audit.sample] = min(begun, decision.round)

    def estimates(self) -> list[dict[str, Any]]:
        """Return the estimate of each sample, the earliest first."""
        estimates = []
        for sample in sorted(self._rounds, key=lambda name: (self._rounds[name], name)):
            verdicts = self._verdicts[sample]
            if found := estimate(verdicts):
                estimates.append(found | {"round": self._rounds[sample]})
            if (counted := found["sentences"] if found else 0) < len(verdicts):
                log(
                    f"Warning: Sentence {counted + 1} of the random sample was skipped, so the "
                    f"audit leaves out the {len(verdicts) - counted:,} after it. Judge it too."
                )
        return estimates


def _count_right(row: Row, audit: AuditSample, judgements: list[Decision]) -> tuple[int, int]:
    """Return how many of a sentence's spans every judgement keeps, and how many were shown."""
    is_rejected = any(decision.verdict == "rejected" for decision in judgements)
    right = sum(all(_keeps(row, each, *span) for each in judgements) for span in audit.shown)
    return 0 if is_rejected else right, len(audit.shown)


def _keeps(row: Row, decision: Decision, start: int, end: int, label: str) -> bool:
    """Return whether a decision has a span of the run, at the offsets that its edits lead to."""
    kept = [(span.start, span.end) for span in decision.spans if span.label == label]
    if not decision.text:
        return (start, end) in kept
    forward, backward = OffsetMap(row.text, decision.text), OffsetMap(decision.text, row.text)
    if unchanged := forward.exact(start, end):
        return unchanged in kept
    # Words that were moved past others look deleted, and inserted elsewhere.
    if any(decision.text[a:b] == row.text[start:end] and not backward.exact(a, b) for a, b in kept):
        return True
    if not (edited := forward.fuzzy(start, end)):
        return False
    # A boundary in an unchanged word must stay. One in an edited word may be anywhere in the edit.
    is_start_fixed, is_end_fixed = forward.exact(start, start + 1), forward.exact(end - 1, end)
    return any(
        (a == edited[0] if is_start_fixed else a >= edited[0])
        and (b == edited[1] if is_end_fixed else b <= edited[1])
        for a, b in kept
    )


def estimate(verdicts: Mapping[int, tuple[int, int]]) -> dict[str, Any] | None:
    """Estimate precision from each sentence's right and projected spans, by rank in the sample.

    Only the sentences before the first gap count, since people do not skip at random.
    """
    counted = [verdicts[rank] for rank in takewhile(verdicts.__contains__, count())]
    if not counted:
        return None
    right, placed = np.array(counted).T
    share = right.sum() / placed.sum()
    # The effective size assumes that a sentence's spans fail together, which a few errors cannot
    # disprove.
    size = placed.sum() ** 2 / (placed**2).sum()
    return {
        "precision": round(100 * float(share), 1),
        "interval": [round(100 * edge, 1) for edge in _wilson(float(share), float(size))],
        "sentences": len(counted),
        "spans": int(placed.sum()),
    }


def _wilson(share: float, size: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a proportion."""
    centre = size * share + Z**2 / 2
    margin = Z * sqrt(size * share * (1 - share) + Z**2 / 4)
    return max(centre - margin, 0) / (size + Z**2), (centre + margin) / (size + Z**2)
