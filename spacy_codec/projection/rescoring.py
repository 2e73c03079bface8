"""Corpus-level rescoring: a second pass that judges each entity by the corpus's other entities.

The texts are split into folds, and each is scored from the other folds, so no span supports itself.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import log, log1p

import numpy as np
from scipy import special

from ..records.record import (
    ENTS,
    SUGGESTED,
    Alternative,
    ProjectedSpan,
    Projection,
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


def fit_rescorer(projections: Iterable[Projection]) -> "CorpusRescorer | None":
    """Fit a rescorer on the first projections, or return None if they have too few entities."""
    sample, confident = [], 0
    for projection in projections:
        if spans := _entities(projection):
            confident += sum(span.score > CONFIDENT and bool(span.runners_up) for span in spans)
        sample.append((projection.target, spans))
        if confident >= MAX_ENTITIES or len(sample) >= 2 * MAX_ENTITIES:
            break
    return CorpusRescorer(sample) if confident >= MIN_ENTITIES else None


class CorpusRescorer:
    """Rescores a projection's entities, and suggests ones that the source lacked.

    sample: Target texts with their projected entities.
    """

    def __init__(self, sample: Sequence[tuple[str, list[ProjectedSpan]]]) -> None:
        self.choice, self.confidence = CHOICE, CONFIDENCE
        self.labels = sorted({span.label for _, spans in sample for span in spans})
        examples = [
            (text, span)
            for text, spans in sample
            for span in spans
            if span.score > CONFIDENT and span.runners_up
        ]
        options = [_options(text, span) for text, span in examples]
        folds = np.array([_fold(text) for text, _ in examples])
        weights = (folds != np.arange(FOLDS)[:, None]) * [span.score for _, span in examples]
        priors = [[0.0] * len(each) for each in options]
        self.boundaries = BoundaryModel(options, priors, [0] * len(examples), weights, PENALTY)

        # By fold: each phrase's total confidence, by label and overall; its frequency; n-grams.
        self.entity_counts: list[Counter] = [Counter() for _ in range(FOLDS)]
        self.phrase_counts: list[Counter] = [Counter() for _ in range(FOLDS)]
        self.ngram_counts: list[Counter] = [Counter() for _ in range(FOLDS)]
        for text, spans in sample:
            entity_counts = self.entity_counts[_fold(text)]
            for span in spans:
                for start, end, score in candidates_of(span):
                    entity_counts.update(
                        {(text[start:end], span.label): score, (text[start:end],): score}
                    )
        self.phrases = {key[0] for entity_counts in self.entity_counts for key in entity_counts}
        self.prefixes = {x[:end] for x in self.phrases for _, end in dictionary_words(x)}
        for text, _ in sample:
            self.phrase_counts[_fold(text)].update(
                text[start:end] for start, end in self._occurrences(text)
            )
            ngram_counts = (
                text[at : at + n] for n in (NGRAM, NGRAM + 1) for at in range(len(text) - n + 1)
            )
            self.ngram_counts[_fold(text)].update(ngram_counts)

    def __call__(self, projection: Projection) -> Projection:
        projection = rescored(projection, partial(self._confidences, projection.target))
        return replace(projection, suggested=tuple(self._suggestions(projection)))

    def rescore(self, projections: Sequence[Projection]) -> list[Projection]:
        return list(map(self, projections))

    def features(self, text: str, span: ProjectedSpan) -> np.ndarray:
        """Return the features of a span's candidates, [candidates, features]."""
        fold = _fold(text)
        entity_counts, phrase_counts, ngram_counts = (
            partial(_out_of_fold, x, fold)
            for x in (self.entity_counts, self.phrase_counts, self.ngram_counts)
        )
        boundaries = self.boundaries.scores(_options(text, span), fold)
        boundaries -= np.logaddexp.reduce(boundaries)

        def cohesion(start: int, end: int, outer: int) -> float:
            """Return how often an n-gram at a boundary occurs with the character outside it."""
            if outer < 0 or not text[outer : outer + 1].strip() or end - start < NGRAM:
                return 0.0
            together = text[min(start, outer) : max(end, outer + 1)]
            return ngram_counts(together) / (ngram_counts(text[start:end]) + 1)

        rows = []
        for number, (start, end, score) in enumerate(candidates_of(span)):
            phrase = text[start:end]
            same_label, any_label = entity_counts((phrase, span.label)), entity_counts((phrase,))
            first_pass = log(score + 1e-3), -log(1.001 - score), number == 0
            counts = same_label, any_label - same_label, phrase_counts(phrase) - any_label
            left = cohesion(start, min(start + NGRAM, len(text)), start - 1)
            right = cohesion(max(end - NGRAM, 0), end, end)
            rows.append(
                [*first_pass, boundaries[number], *(log1p(max(x, 0)) for x in counts), left, right]
            )
        return np.array(rows)

    def _confidences(self, text: str, span: ProjectedSpan) -> list[float]:
        inputs = confidence_inputs(self.features(text, span), span, self.choice)
        return special.expit(inputs @ self.confidence).tolist()

    def _occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the ranges at which a text has one of the known phrases as whole words."""
        words = dictionary_words(text)
        for first, (start, _) in enumerate(words):
            for last in range(first, len(words)):
                if (phrase := text[start : words[last][1]]) not in self.prefixes:
                    break
                if phrase in self.phrases:
                    yield start, words[last][1]

    def _suggestions(self, projection: Projection) -> Iterator[UnprojectedSpan]:
        """Yield the phrases that no span covers, though they are entities elsewhere."""
        text, fold = projection.target, _fold(projection.target)
        candidates = [candidates_of(span)[0] for span in projection.placed]
        candidates += [
            candidate for span in projection.dropped for candidate in span.runners_up[:1]
        ]
        covered = {at for start, end, _ in candidates for at in range(start, end)}
        for start, end in sorted(
            self._occurrences(text), key=lambda occurrence: occurrence[0] - occurrence[1]
        ):
            phrase = text[start:end]
            if (
                not covered.isdisjoint(range(start, end))
                or _out_of_fold(self.entity_counts, fold, (phrase,)) < MIN_MENTIONS
            ):
                continue
            count, label = max(
                (_out_of_fold(self.entity_counts, fold, (phrase, x)), x) for x in self.labels
            )
            share = count / (max(_out_of_fold(self.phrase_counts, fold, phrase), count) + 1)
            if share < MIN_ENTITY_SHARE:
                continue
            for (at, _), target, review in projection.sentences:
                if review == "unreviewed" and target[0] <= start and end <= target[1]:
                    covered.update(range(start, end))
                    source = SourceSpan(ENTS, -1 - start, "", label, "", "", at, at)
                    candidate = Alternative(start, end, round(share, 4))
                    yield UnprojectedSpan(source, label, SUGGESTED, target, (candidate,))


def confidence_inputs(features: np.ndarray, span: ProjectedSpan, choice: np.ndarray) -> np.ndarray:
    """Return the inputs of `CONFIDENCE`. The candidates share the first pass's total score."""
    total = min(sum(candidate.score for candidate in candidates_of(span)), 1)
    probabilities = special.softmax(features @ choice) * total
    return np.c_[
        np.log((probabilities + 1e-3) / (1.001 - probabilities)), features, np.ones(len(features))
    ]


def _entities(projection: Projection) -> list[ProjectedSpan]:
    """Return the entities to learn from: those of unreviewed and of approved sentences."""
    views = (view for view in projection.sentence_views() if view.sentence.is_approved)
    approved = (span for view in views for span in view.placed)
    entities = [span for span in approved if span.source.group == ENTS]
    return entities + [span for spans in unreviewed_entities(projection) for span in spans]


def _options(text: str, span: ProjectedSpan) -> list[list[str]]:
    return [boundary_features(text, span, candidate) for candidate in candidates_of(span)]


def _fold(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace")) % FOLDS


def _out_of_fold(counts: Sequence[Counter], fold: int, key: object) -> float:
    """Return a key's count in all the folds but one."""
    return sum(each.get(key, 0) for number, each in enumerate(counts) if number != fold)
