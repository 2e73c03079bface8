"""Choosing one candidate for each span, so that none overlap."""

from collections.abc import Sequence

from .method import Candidate

BEAM = 64


def assign(spans: Sequence[Sequence[Candidate]]) -> list[Candidate | None]:
    """The non-overlapping choice with the most gain.

    Dynamic programming over spans. Two partial choices are alike if they block the same
    characters of the spans still to come, so it is exact unless over `BEAM` kinds remain.
    """
    masks = [[(1 << c.end) - (1 << c.start) for c in candidates] for candidates in spans]
    wanted = [0] * (len(spans) + 1)
    for index in reversed(range(len(spans))):
        wanted[index] = wanted[index + 1]
        for mask in masks[index]:
            wanted[index] |= mask
    states: dict[int, tuple[float, list[Candidate | None]]] = {0: (0.0, [])}
    for index, candidates in enumerate(spans):
        choices = [*zip(candidates, masks[index], strict=True), (None, 0)]
        following: dict[int, tuple[float, list[Candidate | None]]] = {}
        for taken, (gain, chosen) in states.items():
            for candidate, mask in choices:
                key = (taken | mask) & wanted[index + 1]
                total = gain + (candidate.gain if candidate else 0)
                if not taken & mask and (key not in following or total > following[key][0]):
                    following[key] = (total, [*chosen, candidate])
        states = dict(sorted(following.items(), key=lambda state: -state[1][0])[:BEAM])
    return states[0][1]
