"""Rescoring entities by a log-linear model of the characters around their boundaries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import optimize, sparse, special

from ..records.record import ENTS, Alternative, ProjectedSpan, Projection
from ..text.words import split_ranges
from .method import Candidate
from .resolve import assign

LENGTHS = np.array([1, 2, 3, 5, 8])  # Of the character n-grams on each side of a boundary.
ACROSS = 3  # The first so many lengths also pair the two sides of a boundary.
CONTEXT = 8  # The longest of them.
FEATURES = 2 * (2 + 4 * len(LENGTHS) + 2 * ACROSS) + 1
LBFGS_STEPS = 12
CURVATURE = 0.005  # About what one occurrence of a feature adds to the loss's second derivative.
_BASE, _MIXER = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9  # Large odd numbers, for hashing.


def candidates_of(span: ProjectedSpan) -> list[Alternative]:
    """Return a span's chosen range, followed by its alternatives."""
    return [Alternative(span.start, span.end, span.score), *span.runners_up]


def hashed(strings: Sequence[str]) -> np.ndarray:
    """Return a feature id for each string."""
    pieces = _Substrings(strings)
    return pieces.hashes(pieces.starts, pieces.ends)


class _Substrings:
    """Polynomial hashes of any ranges of some strings, which are laid end to end."""

    def __init__(self, strings: Sequence[str]) -> None:
        self.ends = np.cumsum([len(string) for string in strings], dtype=int)
        self.starts = np.r_[0, self.ends][:-1]
        codes = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.uint32)
        # Unsigned integers wrap around, so all of this is arithmetic modulo 2 ** 64.
        powers = np.full(len(codes), _BASE, np.uint64).cumprod()
        self._inverse_powers = np.full(len(codes) + 1, pow(_BASE, -1, 2**64), np.uint64).cumprod()
        self._sums = np.zeros(len(codes) + 1, np.uint64)
        np.cumsum(powers * (codes + 1), out=self._sums[1:])

    def hashes(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return (self._sums[ends] - self._sums[starts]) * self._inverse_powers[starts]


def boundary_features(candidates: Sequence[tuple[str, ProjectedSpan, Alternative]]) -> np.ndarray:
    """Return the ids of the features of candidates, [candidates, FEATURES].

    The features are the characters inside, outside and across each boundary, the candidate's text
    and its number of words, all with and without the label, and its text with the source span's.

    candidates: Each with its target text and its span.
    """
    windows, bounds = [], []
    for text, _, (start, end, _) in candidates:
        first = max(start - CONTEXT, 0)
        windows.append(text[first : end + CONTEXT])
        bounds.append((start - first, end - first, len(text[start:end].split())))
    pieces = _Substrings(windows)
    start, end, words = np.array(bounds, int).reshape(-1, 3).T[..., None]
    first, last = pieces.starts[:, None], pieces.ends[:, None]
    start, end = first + start, first + end
    inside = pieces.hashes(start, end)
    prefix = pieces.hashes(start, np.minimum(start + LENGTHS, end))
    suffix = pieces.hashes(np.maximum(end - LENGTHS, start), end)
    before = pieces.hashes(np.maximum(start - LENGTHS, first), start)
    after = pieces.hashes(end, np.minimum(end + LENGTHS, last))
    across = _paired(before, prefix)[:, :ACROSS], _paired(suffix, after)[:, :ACROSS]
    kinds = [inside, words.astype(np.uint64), prefix, suffix, before, after, *across]
    plain = np.hstack([_paired(values, np.uint64(n)) for n, values in enumerate(kinds, 1)])
    labels = hashed([span.label for _, span, _ in candidates])[:, None]
    sources = hashed([span.source.text for _, span, _ in candidates])[:, None]
    return np.hstack(
        [plain, _paired(plain, labels), _paired(_paired(sources, inside), np.uint64(0))]
    )


def _paired(first: np.ndarray, second: np.ndarray | np.uint64) -> np.ndarray:
    """Return a hash of each pair of hashes."""
    return (first ^ (first >> 29)) * np.uint64(_MIXER) + second


class BoundaryModel:
    """A softmax over each span's candidates, whose scores are added to the `priors`' log-odds.

    features: [candidates, features], the feature ids of all the spans' candidates. 0 is padding.
    priors: For each span, the prior of each of its candidates.
    answers_by_span: The index of each span's right candidate.
    weights: [versions, spans]. Each row weights the spans for one version of the model.
    penalty: The strength of the L2 regularisation.
    """

    def __init__(
        self,
        features: np.ndarray,
        priors: Sequence[Sequence[float]],
        answers_by_span: Sequence[int],
        weights: np.ndarray,
        penalty: float,
    ) -> None:
        self.ids, columns = np.unique(features[features > 0], return_inverse=True)
        rows = np.r_[0, np.cumsum((features > 0).sum(1))]
        table = sparse.csr_array((np.ones(len(columns)), columns, rows))
        # Features that always occur together get equal weights, so each such set is fitted as one.
        # That gives the same model, and most features are in large sets, as they occur only once.
        signatures = np.random.default_rng(0).random(len(features)) @ table
        _, first, sets, sizes = np.unique(signatures, True, True, True)
        table = table[:, first]
        # Each weight is scaled by the loss's rough curvature, so that L-BFGS needs far fewer steps.
        scales = 1 / np.sqrt(sizes * (penalty + CURVATURE * sizes * table.sum(0)))
        table = (table * (sizes * scales)).tocsr()
        penalties = penalty * sizes * scales**2
        counts = np.array(list(map(len, priors)))
        is_real = np.arange(counts.max()) < counts[:, None]
        prior = np.full(is_real.shape, -np.inf)
        prior[is_real] = list(chain.from_iterable(priors))
        answers = np.arange(len(priors)), np.array(answers_by_span)

        def loss(values: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
            scores = prior.copy()
            scores[is_real] += table @ values
            scores = special.log_softmax(scores, 1)
            errors = np.exp(scores)
            errors[answers] -= 1
            gradient = table.T @ (errors * weight[:, None])[is_real] + penalties * values
            return penalties @ values**2 / 2 - weight @ scores[answers], gradient

        zeros, limit = np.zeros(len(first)), {"maxiter": LBFGS_STEPS}
        fits = (
            optimize.minimize(loss, zeros, (row,), "L-BFGS-B", True, options=limit)
            for row in weights
        )
        self.values = np.array([fit.x * scales for fit in fits], "float32")[:, sets]

    def scores(self, features: np.ndarray, versions: np.ndarray | int = 0) -> np.ndarray:
        """Return each candidate's score, under its version of the model."""
        ids, positions = np.unique(features, return_inverse=True)  # Sorted, they are found faster.
        columns = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        values = self.values[:, columns] * (self.ids[columns] == ids)
        by_feature = values[np.reshape(versions, (-1, 1)), positions.reshape(features.shape)]
        return by_feature.sum(1, dtype=float)


def unreviewed_entities(projection: Projection) -> Iterator[list[ProjectedSpan]]:
    """Yield the entities of each sentence that nobody has reviewed."""
    for view in projection.sentence_views():
        if view.sentence.review == "unreviewed":
            yield [span for span in view.placed if span.source.group == ENTS]


def rescored(
    projection: Projection, rescore: Callable[[ProjectedSpan], Sequence[float]]
) -> Projection:
    """Rescore the unreviewed entities' candidates, and choose again the best without overlap."""
    changed = {}
    for spans in filter(None, unreviewed_entities(projection)):
        by_span = [_rescored_candidates(span, rescore) for span in spans]
        chosen = assign(
            [
                [Candidate(*candidate, 1 + candidate.score) for candidate in candidates]
                for candidates in by_span
            ]
        )
        if not all(chosen):
            continue
        for span, candidates, best in zip(spans, by_span, chosen, strict=True):
            assert best
            others = tuple(candidate for candidate in candidates if candidate != best[:3])
            changed[id(span)] = ProjectedSpan(span.source, span.label, *best[:3], others)
    if not changed:
        return projection
    placed = tuple(changed.get(id(span), span) for span in projection.placed)
    boundaries = (at for span in placed for at in (span.start, span.end))
    tokens = split_ranges(projection.tokens, boundaries)
    return replace(projection, placed=placed, tokens=tuple(tokens))


def _rescored_candidates(
    span: ProjectedSpan, rescore: Callable[[ProjectedSpan], Sequence[float]]
) -> list[Alternative]:
    """Return a span's candidates, best first. One that a constraint fixed keeps its score of 1."""
    if span.score == 1 and not span.runners_up:
        return candidates_of(span)
    scored = zip(candidates_of(span), rescore(span), strict=True)
    candidates = (
        Alternative(start, end, round(float(score), 4)) for (start, end, _), score in scored
    )
    return sorted(candidates, key=lambda candidate: -candidate.score)
