"""The HMM alignment model of Vogel et al. (1996), in which neighbours align to neighbours.

It reads one sentence word by word. Its state is the position in the other sentence of the last
aligned word, and a jump is the distance from one state to the next.
"""

from typing import NamedTuple

import numpy as np

MAX_JUMP = 7  # All longer jumps share one probability.
NULL_PROBABILITY = 0.2  # The probability that a word has no counterpart.
# The weight of each jump from -MAX_JUMP to MAX_JUMP, before anything has been learned.
PRIOR_JUMPS = 1 / (1 + np.abs(np.arange(-MAX_JUMP, MAX_JUMP + 1) - 0.8)) ** 1.5


class Posterior(NamedTuple):
    links: np.ndarray  # [pairs, rows, columns]: the probability that a row aligns to a column.
    jumps: np.ndarray  # The expected count of each jump.


def both_ways(
    ratios: np.ndarray, sizes: np.ndarray, jumps: np.ndarray | None = None
) -> tuple[Posterior, Posterior]:
    """Run the model over the rows and over the columns. Both results are shaped like `ratios`."""
    forward_jumps, back_jumps = (PRIOR_JUMPS, PRIOR_JUMPS) if jumps is None else jumps
    forward = forward_backward(ratios, sizes, forward_jumps)
    back = forward_backward(ratios.swapaxes(1, 2), sizes[:, ::-1], back_jumps)
    return forward, back._replace(links=back.links.swapaxes(1, 2))


def forward_backward(ratios: np.ndarray, sizes: np.ndarray, jumps: np.ndarray) -> Posterior:
    """Return the posterior probability that each row aligns to each column.

    ratios: [pairs, rows, columns], the likelihood ratio of a row's word given a column's word.
    sizes: [pairs, 2], the rows and columns that are not padding.
    """
    count, rows, columns = ratios.shape
    states = np.arange(columns + 1)  # It starts in state 0, before the first column.
    distance = np.clip(states - states[:, None], -MAX_JUMP, MAX_JUMP) + MAX_JUMP
    is_longest = distance % (2 * MAX_JUMP) == 0  # The longest jumps share out their weight.
    transition = np.where(is_longest, jumps[distance] / MAX_JUMP, jumps[distance])
    is_word = (states > 0) & (states <= sizes[:, 1:])
    normaliser = 1 / (is_word @ transition.T)  # A short sentence has fewer states to jump to.
    # Each row's emissions, as odds against null alignment. Padding is always null-aligned.
    emissions = np.zeros((rows, count, columns + 1))
    np.multiply(
        ratios.swapaxes(0, 1), is_word[:, 1:] * (1 / NULL_PROBABILITY - 1), emissions[..., 1:]
    )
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

    expected_transitions = (
        leaving.reshape(-1, columns + 1).T @ emissions.reshape(-1, columns + 1) * transition
    )
    arriving *= emissions
    counts = np.bincount(distance.ravel(), expected_transitions.ravel(), len(jumps))
    return Posterior(arriving.swapaxes(0, 1)[..., 1:], counts)
