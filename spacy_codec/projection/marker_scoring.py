"""Constrained scoring of the markers `[` and `]` in a fixed translation, as in CODEC.

The source has the span in markers. Three decoder calls serve a whole batch of spans:

1. The translation without markers, the trunk, gives the score of `[` before every word.
2. A branch from each candidate's start, with `[` and the words after it, scores `]` at each end.
3. A branch from each end scores the two tokens after `]`.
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

TOKENS_AFTER = 2  # Tokens scored after `]`. Going on to the end of the sentence adds nothing.

EncodedSpans = Sequence[tuple[Encoded, Range]]  # Source spans, each with its sentence pair.


class MarkerScorer:
    def __init__(self, direction: Direction, source_spans: EncodedSpans) -> None:
        self.direction, self.source_spans = direction, source_spans
        self.start, self.vocabulary = len(direction.prefixes.target), direction.model.vocabulary

    @cached_property
    def _trunks(self) -> tuple[TreeDecoder, list[Path]]:
        """The decoder, and each span's trunk: the path of its translation without markers."""
        decoder = self.direction.model.tree_decoder(
            [tokens.marked(span) for tokens, span in self.source_spans]
        )
        targets = [
            self.direction.prefixes.target + tokens.target.ids for tokens, _ in self.source_spans
        ]
        return decoder, decoder.grow([(Path(n), ids) for n, ids in enumerate(targets)])

    def openings(self) -> list[np.ndarray]:
        """Return each span's log-odds of `[` against each word, which need no softmax."""
        (decoder, trunks), queries = self._trunks, []
        for (tokens, _), trunk in zip(self.source_spans, trunks, strict=True):
            after = tokens.first + self.start - 1
            following = np.append(trunk.tokens, self.vocabulary.eos)[after + 1]
            queries += [Query(trunk, after, self.vocabulary.open), Query(trunk, after, following)]
        logits = decoder.read(queries, normalise=False)
        return [marker - word for marker, word in zip(logits[::2], logits[1::2], strict=True)]

    def scores(self, candidates: Sequence[Sequence[Range]]) -> list[np.ndarray]:
        """Return, for each span, a row of log-probabilities for each candidate.

        The columns are those of `[`, of `]`, and of the next tokens relative to the trunk. A model
        that translates both ways adds that of the source span as a translation of the candidate.
        """
        rows = np.array(self._branch(candidates))
        del self._trunks
        if back := self.direction.reversed():
            texts = [
                (tokens.pair.target[start:end], tokens.pair.source[slice(*span)])
                for (tokens, span), ranges in zip(self.source_spans, candidates, strict=True)
                for start, end in ranges
            ]
            rows = np.column_stack([rows, back.likelihoods(texts)])
        remaining = iter(rows)
        return [np.array(list(islice(remaining, len(ranges)))) for ranges in candidates]

    def _branch(self, candidates: Sequence[Sequence[Range]]) -> list[tuple[float, ...]]:
        """Grow the candidates' branches, and return the first three columns of `scores`."""
        (decoder, trunks), start, vocabulary = self._trunks, self.start, self.vocabulary
        templates = [[*tokens.target.ids, vocabulary.eos] for tokens, _ in self.source_spans]
        positions = [
            (n, *tokens.target.covering(*candidate))
            for n, (tokens, _) in enumerate(self.source_spans)
            for candidate in candidates[n]
        ]
        last_closing = {(n, opening): closing for n, opening, closing in sorted(positions)}
        branches = [
            (trunks[n].cut(start + opening), [vocabulary.open, *templates[n][opening:closing]])
            for (n, opening), closing in last_closing.items()
        ]
        opened = dict(zip(last_closing, decoder.grow(branches), strict=True))
        tails = [templates[n][closing : closing + TOKENS_AFTER] for n, _, closing in positions]
        branches = [
            (opened[n, opening].cut(start + closing + 1), [vocabulary.close, *tail[:-1]])
            for (n, opening, closing), tail in zip(positions, tails, strict=True)
        ]
        queries = []
        for (index, opening, closing), path, tail in zip(
            positions, decoder.grow(branches), tails, strict=True
        ):
            end = start + closing
            queries += [
                Query(path, [start + opening - 1, end], [vocabulary.open, vocabulary.close]),
                along(path, end + 2, tail[-1:]),
                along(trunks[index].cut(end + len(tail) - 1), end, tail[-1:]),
            ]
        scores = decoder.read(queries)
        found = zip(scores[::3], scores[1::3], scores[2::3], strict=True)
        return [(*markers, tail.sum() - plain.sum()) for markers, tail, plain in found]


def opening_features(openings: Sequence[np.ndarray], is_word: Tensor) -> Features:
    """Return [spans, slots] features from the log-odds of `[` before each word."""
    log_odds = _scatter(np.concatenate(openings), is_word)
    return {
        "marked": is_word,
        "opening": _squash(log_odds.log_softmax(1).clip(min=-69)),
        # A model that has learned to copy brackets gives them good odds somewhere.
        "opening_probability": log_odds.sigmoid(),
        "opening_trust": _squash(log_odds.amax(1, keepdim=True)).expand_as(log_odds),
    }


def marker_features(
    scores: Sequence[np.ndarray],
    positions: Sequence[Sequence[Range]],
    source_spans: EncodedSpans,
    is_real: Tensor,
) -> Features:
    """Return [spans, candidates] features from the result of `MarkerScorer.scores`."""
    opening, closing, after, *back = (_scatter(x, is_real) for x in np.vstack(scores).T)
    path = opening + closing + after
    subword_boundaries = (
        {*tokens.target.starts, *tokens.target.ends} for tokens, _ in source_spans
    )
    splits = [
        len(set(candidate) - boundaries)
        for row, boundaries in zip(positions, subword_boundaries, strict=True)
        for candidate in row
    ]
    features = {
        "open": _squash(opening),
        "close": _squash(closing),
        "after": _squash(after),
        "path": _squash(path - path.amax(1, keepdim=True)),
        "close_probability": closing.exp(),
        "path_probability": path.softmax(1),
        "path_trust": _squash(path.amax(1, keepdim=True)),
        "subword_split": _scatter(np.array(splits), is_real),
    }
    if back:
        features["back"] = _squash(back[0] - back[0].amax(1, keepdim=True))
    return {name: values.where(is_real, 0) for name, values in features.items()}


def _scatter(values: np.ndarray, is_used: Tensor) -> Tensor:
    """Put values where a mask is true, and minus infinity elsewhere."""
    table = torch.full_like(is_used, -torch.inf, dtype=torch.float64)
    return table.masked_scatter(is_used, table.new_tensor(values))


def _squash(values: Tensor) -> Tensor:
    """Compress log-probabilities, as models differ most in how extreme theirs are."""
    return values.sign() * values.abs().log1p()
