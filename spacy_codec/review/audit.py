"""Precision from the verdicts on a random sample of sentences."""

from collections.abc import Mapping
from itertools import count, takewhile
from math import sqrt
from typing import Any

import numpy as np

from ..projection.record import Excerpt

SAMPLE = 200  # Sentences that the report offers.
Z = 1.96


def is_eligible(excerpt: Excerpt) -> bool:
    return bool(excerpt.placed) and excerpt.sentence.review != "rejected"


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
