"""Word order: neighbours tend to translate neighbours. This is the HMM of Vogel et al. (1996)."""

from typing import NamedTuple

import numpy as np

REACH = 7  # Longer jumps are all alike.
UNLINKED = 0.2  # The share of words that translate nothing.
# The chance of each jump from -REACH to REACH, before any language is known.
USUAL = 1 / (1 + np.abs(np.arange(-REACH, REACH + 1) - 0.8)) ** 1.5


class Walk(NamedTuple):
    links: np.ndarray  # [pairs, rows, columns]: the chance that a row comes from a column.
    jumps: np.ndarray  # How often each jump was made.


def walk(ratios: np.ndarray, sizes: np.ndarray, jumps: np.ndarray = USUAL) -> Walk:
    """Go through each pair's rows in order, and find the column that each comes from.

    ratios: [pairs, rows, columns], how much likelier a row's word is for a column's being there.
    sizes: [pairs, 2], the rows and columns that are not padding.
    """
    count, rows, columns = ratios.shape
    places = np.arange(columns + 1)  # The walk starts in place 0, before the first column.
    distance = np.clip(places - places[:, None], -REACH, REACH) + REACH
    step = np.where(distance % (2 * REACH), jumps[distance], jumps[distance] / REACH)
    real = (places > 0) & (places <= sizes[:, 1:])
    leaving = 1 / (real @ step.T)
    going_on = np.arange(rows)[:, None, None] < sizes[:, :1]
    padded = np.pad(ratios, ((0, 0), (0, 0), (1, 0))).transpose(1, 0, 2)
    linked = (1 - UNLINKED) * padded * real * going_on
    stays = np.where(going_on, UNLINKED, 1.0)

    before, arriving = np.zeros((2, rows, count, columns + 1))
    scales, here = np.ones((rows, count, 1)), np.tile(places == 0, (count, 1))
    for row in range(rows):
        before[row] = here * leaving
        arriving[row] = before[row] @ step
        here = arriving[row] * linked[row] + here * stays[row]
        scales[row] = here.sum(1, keepdims=True)
        here /= scales[row]
    after, rest = np.zeros_like(before), np.ones((count, columns + 1))
    for row in reversed(range(rows)):
        after[row] = rest * linked[row] / scales[row]
        rest = after[row] @ step.T * leaving + rest * stays[row] / scales[row]

    made = before.reshape(-1, columns + 1).T @ after.reshape(-1, columns + 1) * step
    counts = np.bincount(distance.ravel(), made.ravel(), len(jumps))
    return Walk((arriving * after).transpose(1, 0, 2)[..., 1:], counts)
