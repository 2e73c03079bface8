"""The second pass: what a corpus's own entities say about the places of each other.

The texts fall into folds, and each is judged only by the others, so no span vouches for itself.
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
from .boundaries import BoundaryModel, boundary_features, candidates_of, open_entities, rescored

FOLDS = 4
FEWEST, MOST = 100, 30_000  # Confident entities to learn from.
CONFIDENT = 0.8
PENALTY = 5.0
GRAM = 4  # The letters at an edge by which to judge whether it cuts a word.
# A phrase is suggested if it is an entity so many times elsewhere, in such a share of its uses.
OFTEN, USUALLY = 3, 0.7
# The weights of `CorpusRescorer.features` in a softmax over a span's places; and those of the
# winner's log-odds, the same features and a bias. The `second_pass` benchmark fits both.
CHOICE = np.array([0.59, 0.26, 0.09, 0.43, 0.36, -0.54, -0.19, -3.21, -0.97])
CONFIDENCE = np.array([0.32, 0.45, 0.16, 0.83, 0.47, 0.69, -0.3, -0.24, -1.7, -0.46, 0.67])


def fit_rescorer(projections: Iterable[Projection]) -> "CorpusRescorer | None":
    """From the first of them, if they hold enough."""
    sample, confident = [], 0
    for projection in projections:
        if spans := _entities(projection):
            confident += sum(span.score > CONFIDENT and bool(span.runners_up) for span in spans)
        sample.append((projection.target, spans))
        if confident >= MOST or len(sample) >= 2 * MOST:
            break
    return CorpusRescorer(sample) if confident >= FEWEST else None


class CorpusRescorer:
    def __init__(self, sample: Sequence[tuple[str, list[ProjectedSpan]]]) -> None:
        self.choice, self.confidence = CHOICE, CONFIDENCE
        self.labels = sorted({span.label for _, spans in sample for span in spans})
        taught = [
            (text, span)
            for text, spans in sample
            for span in spans
            if span.score > CONFIDENT and span.runners_up
        ]
        options = [_options(text, span) for text, span in taught]
        folds = np.array([_fold(text) for text, _ in taught])
        weights = (folds != np.arange(FOLDS)[:, None]) * [span.score for _, span in taught]
        priors = [[0.0] * len(each) for each in options]
        self.edges = BoundaryModel(options, priors, [0] * len(taught), weights, PENALTY)

        # By fold: a phrase's confidence as each label and as any, its uses, and runs of letters.
        self.named: list[Counter] = [Counter() for _ in range(FOLDS)]
        self.used: list[Counter] = [Counter() for _ in range(FOLDS)]
        self.grams: list[Counter] = [Counter() for _ in range(FOLDS)]
        for text, spans in sample:
            named = self.named[_fold(text)]
            for span in spans:
                for start, end, score in candidates_of(span):
                    named.update({(text[start:end], span.label): score, (text[start:end],): score})
        self.phrases = {key[0] for named in self.named for key in named}
        self.beginnings = {x[:end] for x in self.phrases for _, end in dictionary_words(x)}
        for text, _ in sample:
            self.used[_fold(text)].update(text[start:end] for start, end in self._uses(text))
            grams = (text[at : at + n] for n in (GRAM, GRAM + 1) for at in range(len(text) - n + 1))
            self.grams[_fold(text)].update(grams)

    def __call__(self, projection: Projection) -> Projection:
        projection = rescored(projection, partial(self._confidences, projection.target))
        return replace(projection, suggested=tuple(self._suggestions(projection)))

    def features(self, text: str, span: ProjectedSpan) -> np.ndarray:
        """[places, features]"""
        fold = _fold(text)
        named, used, grams = (partial(_apart, x, fold) for x in (self.named, self.used, self.grams))
        edges = self.edges.scores(_options(text, span), fold)
        edges -= np.logaddexp.reduce(edges)

        def bond(start: int, end: int, outer: int) -> float:
            """How often the letters inside an edge come with the one that is outside it here."""
            if outer < 0 or not text[outer : outer + 1].strip() or end - start < GRAM:
                return 0.0
            together = text[min(start, outer) : max(end, outer + 1)]
            return grams(together) / (grams(text[start:end]) + 1)

        rows = []
        for number, (start, end, score) in enumerate(candidates_of(span)):
            phrase = text[start:end]
            alike, any_label = named((phrase, span.label)), named((phrase,))
            first_pass = log(score + 1e-3), -log(1.001 - score), number == 0
            counts = alike, any_label - alike, used(phrase) - any_label
            left = bond(start, min(start + GRAM, len(text)), start - 1)
            right = bond(max(end - GRAM, 0), end, end)
            rows.append(
                [*first_pass, edges[number], *(log1p(max(x, 0)) for x in counts), left, right]
            )
        return np.array(rows)

    def _confidences(self, text: str, span: ProjectedSpan) -> list[float]:
        inputs = confidence_inputs(self.features(text, span), span, self.choice)
        return special.expit(inputs @ self.confidence).tolist()

    def _uses(self, text: str) -> Iterator[tuple[int, int]]:
        """Where it has one of the phrases, as whole words."""
        words = dictionary_words(text)
        for first, (start, _) in enumerate(words):
            for last in range(first, len(words)):
                if (phrase := text[start : words[last][1]]) not in self.beginnings:
                    break
                if phrase in self.phrases:
                    yield start, words[last][1]

    def _suggestions(self, projection: Projection) -> Iterator[UnprojectedSpan]:
        """Phrases that no span covers, though elsewhere they are entities."""
        text, fold = projection.target, _fold(projection.target)
        places = [candidates_of(span)[0] for span in projection.placed]
        places += [place for span in projection.dropped for place in span.runners_up[:1]]
        taken = {at for start, end, _ in places for at in range(start, end)}
        for start, end in sorted(self._uses(text), key=lambda use: use[0] - use[1]):
            phrase = text[start:end]
            if (
                not taken.isdisjoint(range(start, end))
                or _apart(self.named, fold, (phrase,)) < OFTEN
            ):
                continue
            count, label = max((_apart(self.named, fold, (phrase, x)), x) for x in self.labels)
            share = count / (max(_apart(self.used, fold, phrase), count) + 1)
            for (at, _), target, review in projection.sentences if share >= USUALLY else ():
                if review == "unreviewed" and target[0] <= start and end <= target[1]:
                    taken.update(range(start, end))
                    source = SourceSpan(ENTS, -1 - start, "", label, "", "", at, at)
                    place = Alternative(start, end, round(share, 4))
                    yield UnprojectedSpan(source, label, SUGGESTED, target, (place,))


def confidence_inputs(features: np.ndarray, span: ProjectedSpan, choice: np.ndarray) -> np.ndarray:
    """The places share out the first pass's confidence that one of them is right."""
    total = min(sum(place.score for place in candidates_of(span)), 1)
    chances = special.softmax(features @ choice) * total
    return np.c_[np.log((chances + 1e-3) / (1.001 - chances)), features, np.ones(len(features))]


def _entities(projection: Projection) -> list[ProjectedSpan]:
    """Those of unreviewed sentences, and those that people approved."""
    approved = (
        x for each in projection.sentence_views() if each.sentence.is_approved for x in each.placed
    )
    entities = [span for span in approved if span.source.group == ENTS]
    return entities + [span for spans in open_entities(projection) for span in spans]


def _options(text: str, span: ProjectedSpan) -> list[list[str]]:
    return [boundary_features(text, span, place) for place in candidates_of(span)]


def _fold(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace")) % FOLDS


def _apart(counts: Sequence[Counter], fold: int, key: object) -> float:
    return sum(each.get(key, 0) for number, each in enumerate(counts) if number != fold)
