"""Two spans in one word, as `Monday` and `morning` are in `Montagmorgen`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from ..align import Links
from ..records.record import Range
from ..text.texts import SentencePair
from .method import NBest

SHORTEST = 3  # Letters in a part of a compound.
CLEAR = 0.25  # The least mean link between each part and its span.


def separate(pair: SentencePair, evidence: Sequence[Links], proposals: list[NBest]) -> list[NBest]:
    """Where two spans' best places share just one word, cut it if the links show where."""
    proposals = list(proposals)
    placed = [] if pair.fixed else [n for n, each in enumerate(proposals) if each.candidates]
    for m, n in permutations(placed, 2):
        spans = pair.spans[m], pair.spans[n]
        if max(spans)[0] < min(spans)[1]:  # They overlap in the source too.
            continue
        left, right = proposals[m].candidates[0], proposals[n].candidates[0]
        shared = right.start, left.end
        meet = left.start <= right.start and left.end <= right.end and shared in pair.words
        if meet and (cut := _cut(pair, evidence, shared, spans)):
            for index, part in (m, left._replace(end=cut)), (n, right._replace(start=cut)):
                others = proposals[index].candidates[1:]
                proposals[index] = proposals[index]._replace(candidates=[part, *others])
    return proposals


def _cut(
    pair: SentencePair, evidence: Sequence[Links], word: Range, spans: Sequence[Range]
) -> int | None:
    """The place with the first span's links before it, and the second's after it."""
    start, end = word
    by_letter = replace(pair, words=[(at, at + 1) for at in range(start, end)])
    finer = [links for links in evidence if any(start < at < end for at, _ in links.target)]
    kinds = [weights for links in finer for weights in links.between_words(by_letter).values()]
    if not kinds or end - start < 2 * SHORTEST:
        return None
    belongs = [[a <= at < b for a, b in spans] for at, _ in pair.source_words]
    lead = np.subtract(*(np.mean(kinds, 0) @ belongs).T)  # Of the first span, at each letter.
    length = SHORTEST + int(np.cumsum(lead)[SHORTEST - 1 : -SHORTEST].argmax())
    return start + length if min(lead[:length].mean(), -lead[length:].mean()) > CLEAR else None
