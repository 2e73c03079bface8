"""Scoring markers in a fixed translation: three decoder calls serve a whole batch of spans.

1. Once a span, with its source marked: `[` before every word.
2. From each candidate's opening, `[` and the words after it: `]` at each of the ends.
3. From each end, `]` and two more tokens.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ..models.model import Direction, Encoded, TreeDecoder
from ..models.prefix_tree import Path, Query, along
from ..records.record import Range
from .alignment import Features

AFTER = 2  # Tokens scored after `]`. Going on to the end of the sentence adds nothing.

Sought = Sequence[tuple[Encoded, Range]]  # Spans, each with its pair.


class MarkerScorer:
    def __init__(self, direction: Direction, sought: Sought) -> None:
        self.direction, self.sought = direction, sought
        self.start, self.vocabulary = len(direction.prefixes.target), direction.model.vocabulary

    @cached_property
    def _grown(self) -> tuple[TreeDecoder, list[Path]]:
        """Each span's trunk is its translation with no markers."""
        forest = self.direction.model.tree_decoder(
            [tokens.marked(span) for tokens, span in self.sought]
        )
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


def opening_features(openings: Sequence[np.ndarray], is_word: Tensor) -> Features:
    """[spans, slots], from the log-odds of `[` before each word."""
    log_odds = _spread(np.concatenate(openings), is_word)
    return {
        "marked": is_word,
        "opening": _squash(log_odds.log_softmax(1).clip(min=-69)),
        # A model that has learned to carry brackets gives them good odds somewhere.
        "opening_probability": log_odds.sigmoid(),
        "opening_trust": _squash(log_odds.amax(1, keepdim=True)).expand_as(log_odds),
    }


def marker_features(
    scores: Sequence[np.ndarray], places: Sequence[Sequence[Range]], sought: Sought, is_real: Tensor
) -> Features:
    """[spans, candidates], from `MarkerScorer.scores`."""
    opening, closing, after, *back = (_spread(x, is_real) for x in np.vstack(scores).T)
    path = opening + closing + after
    edges = ({*tokens.target.starts, *tokens.target.ends} for tokens, _ in sought)
    splits = [len(set(x) - own) for row, own in zip(places, edges, strict=True) for x in row]
    features = {
        "open": _squash(opening),
        "close": _squash(closing),
        "after": _squash(after),
        "path": _squash(path - path.amax(1, keepdim=True)),
        "close_probability": closing.exp(),
        "path_probability": path.softmax(1),
        "path_trust": _squash(path.amax(1, keepdim=True)),
        "subword_split": _spread(np.array(splits), is_real),
    }
    if back:
        features["back"] = _squash(back[0] - back[0].amax(1, keepdim=True))
    return {name: values.where(is_real, 0) for name, values in features.items()}


def _spread(values: np.ndarray, is_used: Tensor) -> Tensor:
    """In the places that are used, with minus infinity in the others."""
    table = torch.full_like(is_used, -torch.inf, dtype=torch.float64)
    return table.masked_scatter(is_used, table.new_tensor(values))


def _squash(values: Tensor) -> Tensor:
    """Models differ most in how extreme their log-probabilities are, so compress those."""
    return values.sign() * values.abs().log1p()
