"""Corpus-level rescoring: a second pass that judges each entity by the corpus's other entities.

The texts are split into folds, and each is scored from the other folds, so no span supports itself.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy import special

from ..records.record import (
    ENTS,
    SUGGESTED,
    Alternative,
    ProjectedSpan,
    Projection,
    Range,
    SourceSpan,
    UnprojectedSpan,
)
from ..text.words import dictionary_words
from .boundaries import (
    BoundaryModel,
    boundary_features,
    candidates_of,
    rescored,
    unreviewed_entities,
)

FOLDS = 4
MIN_ENTITIES, MAX_ENTITIES = 100, 30_000  # The least and the most confident entities to learn from.
CONFIDENT = 0.8
PENALTY = 5.0
NGRAM = 4  # The number of characters at a boundary that show whether it splits a word.
# A phrase is suggested if it is an entity this often elsewhere, and in this share of its uses.
MIN_MENTIONS, MIN_ENTITY_SHARE = 3, 0.7
# CHOICE weights `CorpusRescorer.features` in a softmax over a span's candidates. CONFIDENCE weights
# the resulting log-odds, the same features and a bias. The `second_pass` benchmark fits both.
CHOICE = np.array([0.59, 0.26, 0.09, 0.43, 0.36, -0.54, -0.19, -3.21, -0.97])
CONFIDENCE = np.array([0.32, 0.45, 0.16, 0.83, 0.47, 0.69, -0.3, -0.24, -1.7, -0.46, 0.67])

Entity = tuple[str, ProjectedSpan]  # A projected entity, after the target text that it is in.


def fit_rescorer(projections: Iterable[Projection]) -> "CorpusRescorer | None":
    """Fit a rescorer on the first projections, or return None if they have too few entities."""
    sample, confident = [], 0
    for projection in projections:
        spans = _entities(projection)
        confident += sum(span.score > CONFIDENT and bool(span.runners_up) for span in spans)
        sample.append((projection.target, spans))
        if confident >= MAX_ENTITIES or len(sample) >= 2 * MAX_ENTITIES:
            break
    return CorpusRescorer(sample) if confident >= MIN_ENTITIES else None


class _FoldCounts:
    """Counts by fold, which are read with one fold left out."""

    def __init__(self, by_fold: list[Counter]) -> None:
        self._by_fold, self.total = by_fold, Counter[Any]()
        for counts in by_fold:
            self.total.update(counts)

    def outside(self, fold: int, key: object) -> float:
        """Return a key's count in all the other folds."""
        return self.total.get(key, 0) - self._by_fold[fold].get(key, 0)


class CorpusRescorer:
    """Rescores projections' entities, and suggests ones that their sources lacked.

    sample: Target texts with their projected entities.
    """

    def __init__(self, sample: Sequence[tuple[str, list[ProjectedSpan]]]) -> None:
        self.choice, self.confidence = CHOICE, CONFIDENCE
        self.labels = sorted({span.label for _, spans in sample for span in spans})
        self.boundaries = _fit_boundaries(sample)
        self._texts = [text for text, _ in sample]
        # Each phrase's total confidence, by label and overall, and its frequency.
        entities, phrases = ([Counter[Any]() for _ in range(FOLDS)] for _ in range(2))
        for text, spans in sample:
            counts: Any = entities[_fold(text)]
            for span in spans:
                for start, end, score in candidates_of(span):
                    for key in (text[start:end], span.label), (text[start:end],):
                        counts[key] = counts.get(key, 0) + score
        self.entity_counts = _FoldCounts(entities)
        self.phrases = {key[0] for key in self.entity_counts.total}
        self.prefixes = {
            phrase[:end] for phrase in self.phrases for _, end in dictionary_words(phrase)
        }
        self._occurrences_in = {text: self._occurrences(text) for text in set(self._texts)}
        for text in self._texts:
            phrases[_fold(text)].update([text[a:b] for a, b in self._occurrences_in[text]])
        self.phrase_counts = _FoldCounts(phrases)

    @cached_property
    def ngram_counts(self) -> _FoldCounts:
        """Character n-grams. They are not needed if there is a space at every boundary."""
        ngrams = [Counter[Any]() for _ in range(FOLDS)]
        for text in self._texts:
            counts = ngrams[_fold(text)]
            for size in (NGRAM, NGRAM + 1):
                counts.update([text[at : at + size] for at in range(len(text) - size + 1)])
        return _FoldCounts(ngrams)

    def __call__(self, projections: Sequence[Projection]) -> list[Projection]:
        """Return the projections rescored. It is much faster on many than on one at a time."""
        entities = [
            (projection.target, span)
            for projection in projections
            for spans in unreviewed_entities(projection)
            for span in spans
        ]
        confidences = self._confidences(entities) if entities else {}
        return [
            self._with_suggestions(rescored(projection, lambda span: confidences[id(span)]))
            for projection in projections
        ]

    def features(self, entities: Sequence[Entity]) -> np.ndarray:
        """Return the features of all the entities' candidates, [candidates, features]."""
        rows, folds = [], []
        for text, span in entities:
            fold = _fold(text)
            for rank, (start, end, score) in enumerate(candidates_of(span)):
                rows.append((score, rank == 0, *self._counts(text, start, end, span.label, fold)))
                folds.append(fold)
        table = np.array(rows)
        scores, is_best, counts, cohesion = table[:, 0], table[:, 1], table[:, 2:5], table[:, 5:]
        boundaries = self.boundaries.scores(_boundary_features(entities), np.array(folds))
        return np.c_[
            np.log(scores + 1e-3),
            -np.log(1.001 - scores),
            is_best,
            _log_softmax(boundaries, [span for _, span in entities]),
            np.log1p(counts.clip(0)),
            cohesion,
        ]

    def _counts(self, text: str, start: int, end: int, label: str, fold: int) -> tuple[float, ...]:
        """Return a candidate's counts with this label, another and none, and its two cohesions."""
        phrase = text[start:end]
        same_label = self.entity_counts.outside(fold, (phrase, label))
        any_label = self.entity_counts.outside(fold, (phrase,))
        no_label = self.phrase_counts.outside(fold, phrase) - any_label
        left = self._cohesion(text, start, min(start + NGRAM, len(text)), start - 1, fold)
        right = self._cohesion(text, max(end - NGRAM, 0), end, end, fold)
        return same_label, any_label - same_label, no_label, left, right

    def _cohesion(self, text: str, start: int, end: int, outer: int, fold: int) -> float:
        """Return how often an n-gram at a boundary occurs with the character outside it."""
        if outer < 0 or not text[outer : outer + 1].strip() or end - start < NGRAM:
            return 0.0
        together = self.ngram_counts.outside(fold, text[min(start, outer) : max(end, outer + 1)])
        return together / (self.ngram_counts.outside(fold, text[start:end]) + 1)

    def _confidences(self, entities: Sequence[Entity]) -> dict[int, list[float]]:
        """Return the new confidences of each entity's candidates, by the `id` of its span."""
        spans = [span for _, span in entities]
        inputs = confidence_inputs(self.features(entities), spans, self.choice)
        confidences = iter(special.expit(inputs @ self.confidence).tolist())
        return {id(span): list(islice(confidences, 1 + len(span.runners_up))) for span in spans}

    def _occurrences(self, text: str) -> list[Range]:
        """Return the ranges at which a text has one of the known phrases as whole words."""
        words, found = dictionary_words(text), []
        for first, (start, _) in enumerate(words):
            for last in range(first, len(words)):
                if (phrase := text[start : words[last][1]]) not in self.prefixes:
                    break
                if phrase in self.phrases:
                    found.append((start, words[last][1]))
        return found

    def _with_suggestions(self, projection: Projection) -> Projection:
        suggested = tuple(self._suggestions(projection))
        is_same = suggested == projection.suggested
        return projection if is_same else replace(projection, suggested=suggested)

    def _suggestions(self, projection: Projection) -> Iterator[UnprojectedSpan]:
        """Yield the phrases that no span covers, though they are entities elsewhere."""
        text, fold, counts = projection.target, _fold(projection.target), self.entity_counts
        ranges = [(span.start, span.end) for span in projection.placed]
        ranges += [best[:2] for span in projection.dropped for best in span.runners_up[:1]]
        covered = {at for start, end in ranges for at in range(start, end)}
        known = self._occurrences_in
        occurrences = known[text] if text in known else self._occurrences(text)
        for start, end in sorted(occurrences, key=lambda found: found[0] - found[1]):
            phrase = text[start:end]
            is_free = covered.isdisjoint(range(start, end))
            if not is_free or counts.outside(fold, (phrase,)) < MIN_MENTIONS:
                continue
            count, label = max((counts.outside(fold, (phrase, name)), name) for name in self.labels)
            share = count / (max(self.phrase_counts.outside(fold, phrase), count) + 1)
            if share < MIN_ENTITY_SHARE:
                continue
            for (at, _), target, review in projection.sentences:
                if review == "unreviewed" and target[0] <= start and end <= target[1]:
                    covered.update(range(start, end))
                    source = SourceSpan(ENTS, -1 - start, "", label, "", "", at, at)
                    candidate = Alternative(start, end, round(share, 4))
                    yield UnprojectedSpan(source, label, SUGGESTED, target, (candidate,))


def confidence_inputs(
    features: np.ndarray, spans: Sequence[ProjectedSpan], choice: np.ndarray
) -> np.ndarray:
    """Return the inputs of `CONFIDENCE`. A span's candidates share its first-pass total score."""
    totals = [min(sum(candidate.score for candidate in candidates_of(span)), 1) for span in spans]
    probabilities = np.exp(_log_softmax(features @ choice, spans)) * np.repeat(
        totals, _sizes(spans)
    )
    log_odds = np.log((probabilities + 1e-3) / (1.001 - probabilities))
    return np.c_[log_odds, features, np.ones(len(features))]


def _fit_boundaries(sample: Sequence[tuple[str, list[ProjectedSpan]]]) -> BoundaryModel:
    """Fit the boundary model on the confident entities, in one version for each fold left out."""
    examples = [
        (text, span)
        for text, spans in sample
        for span in spans
        if span.score > CONFIDENT and span.runners_up
    ]
    folds = np.array([_fold(text) for text, _ in examples])
    weights = (folds != np.arange(FOLDS)[:, None]) * [span.score for _, span in examples]
    priors = [[0.0] * (1 + len(span.runners_up)) for _, span in examples]
    return BoundaryModel(
        _boundary_features(examples), priors, [0] * len(examples), weights, PENALTY
    )


def _log_softmax(scores: np.ndarray, spans: Sequence[ProjectedSpan]) -> np.ndarray:
    """Normalise the scores of each span's candidates, which follow each other."""
    sizes = _sizes(spans)
    return scores - np.repeat(np.logaddexp.reduceat(scores, sizes.cumsum() - sizes), sizes)


def _sizes(spans: Sequence[ProjectedSpan]) -> np.ndarray:
    return np.array([1 + len(span.runners_up) for span in spans])


def _entities(projection: Projection) -> list[ProjectedSpan]:
    """Return the entities to learn from: those of unreviewed and of approved sentences."""
    views = (view for view in projection.sentence_views() if view.sentence.review != "rejected")
    return [span for view in views for span in view.placed if span.source.group == ENTS]


def _boundary_features(entities: Sequence[Entity]) -> np.ndarray:
    return boundary_features(
        [(text, span, candidate) for text, span in entities for candidate in candidates_of(span)]
    )


def _fold(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace")) % FOLDS
