"""Scoring markers in a fixed translation: three decoder calls serve a whole batch of spans.

1. Once a span, with its source marked: `[` before every word.
2. From each candidate's opening, `[` and the words after it: `]` at each of the ends.
3. From each end, `]` and two more tokens.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from ..models.forest import Path, Query, along
from ..models.model import AnyForest, Direction, Encoded
from ..projection.record import Range

AFTER = 2  # Tokens scored after `]`. Going on to the end of the sentence adds nothing.


class Marking:
    def __init__(self, direction: Direction, sought: Sequence[tuple[Encoded, Range]]) -> None:
        self.direction, self.sought = direction, sought
        self.start, self.vocabulary = len(direction.prefixes.target), direction.model.vocabulary

    @cached_property
    def _grown(self) -> tuple[AnyForest, list[Path]]:
        """Each span's trunk is its translation with no markers."""
        forest = self.direction.model.forest([tokens.marked(span) for tokens, span in self.sought])
        targets = [self.direction.prefixes.target + tokens.target.ids for tokens, _ in self.sought]
        return forest, forest.grow([(Path(n), ids) for n, ids in enumerate(targets)])

    def openings(self) -> list[np.ndarray]:
        """For each span, the log-odds of `[` against each word: no sum over the vocabulary."""
        (forest, trunks), queries = self._grown, []
        for (tokens, _), trunk in zip(self.sought, trunks, strict=True):
            after = tokens.first + self.start - 1
            following = np.append(trunk.tokens, self.vocabulary.eos)[after + 1]
            queries += [Query(trunk, after, self.vocabulary.open), Query(trunk, after, following)]
        logits = forest.read(queries, normalise=False)
        return [marker - word for marker, word in zip(logits[::2], logits[1::2], strict=True)]

    def scores(self, candidates: Sequence[Sequence[Range]]) -> list[np.ndarray]:
        """For each span, a row of log-probabilities for each candidate.

        They are those of `[`; of `]`; of what follows, less the same on the trunk; and if the model
        translates both ways, of the span as a translation of the candidate.
        """
        rows = np.array(self._branch(candidates))
        del self._grown
        if back := self.direction.reversed():
            texts = [
                (tokens.pair.target[start:end], tokens.pair.source[slice(*span)])
                for (tokens, span), ranges in zip(self.sought, candidates, strict=True)
                for start, end in ranges
            ]
            rows = np.column_stack([rows, back.likelihoods(texts)])
        remaining = iter(rows)
        return [np.array(list(islice(remaining, len(ranges)))) for ranges in candidates]

    def _branch(self, candidates: Sequence[Sequence[Range]]) -> list[tuple[float, ...]]:
        (forest, trunks), start, vocabulary = self._grown, self.start, self.vocabulary
        templates = [[*tokens.target.ids, vocabulary.eos] for tokens, _ in self.sought]
        places = [
            (n, *tokens.target.covering(*candidate))
            for n, (tokens, _) in enumerate(self.sought)
            for candidate in candidates[n]
        ]
        reach = {(n, opening): closing for n, opening, closing in sorted(places)}
        branches = [
            (trunks[n].cut(start + opening), [vocabulary.open, *templates[n][opening:closing]])
            for (n, opening), closing in reach.items()
        ]
        opened = dict(zip(reach, forest.grow(branches), strict=True))
        tails = [templates[n][closing : closing + AFTER] for n, _, closing in places]
        branches = [
            (opened[n, opening].cut(start + closing + 1), [vocabulary.close, *tail[:-1]])
            for (n, opening, closing), tail in zip(places, tails, strict=True)
        ]
        queries = []
        for (n, opening, closing), path, tail in zip(
            places, forest.grow(branches), tails, strict=True
        ):
            end = start + closing
            queries += [
                Query(path, [start + opening - 1, end], [vocabulary.open, vocabulary.close]),
                along(path, end + 2, tail[-1:]),
                along(trunks[n].cut(end + len(tail) - 1), end, tail[-1:]),
            ]
        scores = forest.read(queries)
        found = zip(scores[::3], scores[1::3], scores[2::3], strict=True)
        return [(*markers, tail.sum() - plain.sum()) for markers, tail, plain in found]
