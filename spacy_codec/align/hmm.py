"""Word order: neighbours tend to translate neighbours. This is the HMM of Vogel et al. (1996).

It reads a sentence word by word, and its state is the word of the other sentence that was last
linked. A jump is the distance from one state to the next.
"""

from typing import NamedTuple

import numpy as np

REACH = 7  # Longer jumps are all alike.
UNLINKED = 0.2  # The share of words that translate nothing.
# The probability of each jump from -REACH to REACH, before any language is known.
USUAL = 1 / (1 + np.abs(np.arange(-REACH, REACH + 1) - 0.8)) ** 1.5


class Posterior(NamedTuple):
    links: np.ndarray  # [pairs, rows, columns]: the probability that a row comes from a column.
    jumps: np.ndarray  # The expected count of each jump.


def both_ways(
    ratios: np.ndarray, sizes: np.ndarray, jumps: np.ndarray | None = None
) -> tuple[Posterior, Posterior]:
    """Reading the rows, and reading the columns. Both have the shape of `ratios`."""
    forward_jumps, back_jumps = (USUAL, USUAL) if jumps is None else jumps
    forward = forward_backward(ratios, sizes, forward_jumps)
    back = forward_backward(ratios.swapaxes(1, 2), sizes[:, ::-1], back_jumps)
    return forward, back._replace(links=back.links.swapaxes(1, 2))


def forward_backward(ratios: np.ndarray, sizes: np.ndarray, jumps: np.ndarray) -> Posterior:
    """Find the column that each of a pair's rows comes from.

    ratios: [pairs, rows, columns], how much likelier a row's word is for a column's being there.
    sizes: [pairs, 2], the rows and columns that are not padding.
    """
    count, rows, columns = ratios.shape
    states = np.arange(columns + 1)  # It starts in state 0, before the first column.
    distance = np.clip(states - states[:, None], -REACH, REACH) + REACH
    transition = np.where(distance % (2 * REACH), jumps[distance], jumps[distance] / REACH)
    is_word = (states > 0) & (states <= sizes[:, 1:])
    normaliser = 1 / (is_word @ transition.T)  # A short sentence has fewer states to jump to.
    # Each row's emissions, as odds against its being unlinked. Padding is all unlinked.
    emissions = np.zeros((rows, count, columns + 1))
    np.multiply(ratios.swapaxes(0, 1), is_word[:, 1:] * (1 / UNLINKED - 1), emissions[..., 1:])
    emissions[np.arange(rows)[:, None] >= sizes[:, 0]] = 0

    leaving, arriving = np.empty((2, *emissions.shape))
    scales, forward = [], np.tile(1.0 * (states == 0), (count, 1))
    for row in range(rows):
        np.matmul(np.multiply(forward, normaliser, leaving[row]), transition, arriving[row])
        forward += arriving[row] * emissions[row]
        scales.append(1 / forward.sum(1, keepdims=True))
        forward *= scales[row]
    backward = np.ones_like(forward)
    for row in reversed(range(rows)):
        backward *= scales[row]
        emissions[row] *= backward  # From here on, the weight of all that follows a link.
        backward += emissions[row] @ transition.T * normaliser

    made = leaving.reshape(-1, columns + 1).T @ emissions.reshape(-1, columns + 1) * transition
    arriving *= emissions
    counts = np.bincount(distance.ravel(), made.ravel(), len(jumps))
    return Posterior(arriving.swapaxes(0, 1)[..., 1:], counts)
