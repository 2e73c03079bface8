"""Splitting a compound that holds two spans, as `Montagmorgen` holds `Monday` and `morning`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from ..align import Links
from ..records.record import Range
from ..text.texts import SentencePair
from .method import NBest

MIN_PART = 3  # Letters in a part of a compound.
MIN_LINK = 0.25  # The least mean link between each part and its span.


def split_compounds(
    pair: SentencePair, alignments: Sequence[Links], n_best_lists: list[NBest]
) -> list[NBest]:
    """Where two spans' best candidates share one word, split it if the alignment shows where."""
    n_best_lists = list(n_best_lists)
    projected = [] if pair.fixed else [n for n, each in enumerate(n_best_lists) if each.candidates]
    for first, second in permutations(projected, 2):
        spans = pair.spans[first], pair.spans[second]
        if max(spans)[0] < min(spans)[1]:  # They overlap in the source too.
            continue
        left, right = n_best_lists[first].candidates[0], n_best_lists[second].candidates[0]
        shared = right.start, left.end
        share_one_word = (
            left.start <= right.start and left.end <= right.end and shared in pair.words
        )
        if share_one_word and (cut := _cut(pair, alignments, shared, spans)):
            for index, part in (first, left._replace(end=cut)), (second, right._replace(start=cut)):
                others = n_best_lists[index].candidates[1:]
                n_best_lists[index] = n_best_lists[index]._replace(candidates=[part, *others])
    return n_best_lists


def _cut(
    pair: SentencePair, alignments: Sequence[Links], word: Range, spans: Sequence[Range]
) -> int | None:
    """Return the offset with the first span's links before it and the second's after it."""
    start, end = word
    by_letter = replace(pair, words=[(at, at + 1) for at in range(start, end)])
    finer = [links for links in alignments if any(start < at < end for at, _ in links.target)]
    kinds = [weights for links in finer for weights in links.between_words(by_letter).values()]
    if not kinds or end - start < 2 * MIN_PART:
        return None
    in_span = [[a <= at < b for a, b in spans] for at, _ in pair.source_words]
    to_first, to_second = (np.mean(kinds, 0) @ in_span).T  # Each letter's links to the two spans.
    lead = to_first - to_second
    length = MIN_PART + int(np.cumsum(lead)[MIN_PART - 1 : -MIN_PART].argmax())
    return start + length if min(lead[:length].mean(), -lead[length:].mean()) > MIN_LINK else None
