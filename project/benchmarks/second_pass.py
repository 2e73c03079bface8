"""What corpus-level rescoring and corrections gain. Run `ranker --folds` first, into one folder.

The ranker and the second pass's weights are both fitted without the language that is scored.
With --shipped, the ranker is the package's own, which has seen the languages but needs no fitting.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import mean

import numpy as np
from harness.caching import cached, fingerprint
from harness.sets import ParallelSet, every_set
from harness.tables import print_table, progress
from ranker import held_out
from review import judge
from scipy import optimize, special

from spacy_codec import formats
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.pipeline.spans import mentions_of
from spacy_codec.projection import rescoring, weights
from spacy_codec.projection.boundaries import candidates_of, unreviewed_entities
from spacy_codec.projection.ranker import Ranker
from spacy_codec.records import stored
from spacy_codec.records.record import Projection
from spacy_codec.records.review import moved, revise
from spacy_codec.review.propagate import CorrectionModel

WHOLE = ["th", "my"]  # MASSIVE's languages whose training sentences are projected too.
FIXES = (100, 300)


@dataclass
class Corpus:
    set: ParallelSet
    ranker: Ranker = field(repr=False)

    def project(self, docs: list) -> list[Projection]:
        def run() -> list[stored.Stored]:
            results = self.set.projector(self.ranker, "lexicon,encoder").pipe(docs)
            return [stored.dump(projection_of(doc)) for doc in results]

        path = self.set.path("first-pass", fingerprint(self.ranker.choose, len(docs)))
        return list(map(stored.load, cached(path, run)))

    @cached_property
    def first(self) -> list[Projection]:
        return self.project(self.set.docs[0])

    @cached_property
    def gold(self) -> list[set]:
        return [{each[:3] for each in mentions_of(doc)} for doc in self.set.docs[1]]

    @cached_property
    def rescorer(self) -> rescoring.CorpusRescorer | None:
        docs, folder = [], self.set.data / "massive/train"
        if self.set.corpus == "MASSIVE" and self.set.lang in WHOLE:
            docs = list(formats.read(folder / "en.jsonl", "en"))
            lines = (folder / f"{self.set.lang}.txt").read_text("utf-8").split("\n")
            for doc, line in zip(docs, lines, strict=False):
                doc._.translation = line
        labelled = [doc for doc in docs if doc.ents]
        return rescoring.fit_rescorer(self.first + (self.project(labelled) if docs else []))

    @cached_property
    def examples(self) -> list[tuple]:
        """Each entity, with its candidates' features and which of them are right."""
        return [
            (
                span,
                self.rescorer.features([(projection.target, span)]),
                np.array(
                    [(*candidate[:2], span.label) in gold for candidate in candidates_of(span)]
                ),
            )
            for projection, gold in zip(self.first, self.gold, strict=True)
            for spans in (unreviewed_entities(projection) if self.rescorer else ())
            for span in spans
        ]

    def f1(self, projections: list[Projection], among: list[int] | None = None) -> float:
        numbers = range(len(projections)) if among is None else among
        pairs = [({x.mention[:3] for x in projections[n].placed}, self.gold[n]) for n in numbers]
        return 200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def fit(corpora: list[Corpus]) -> tuple[np.ndarray, np.ndarray]:
    """Fit `CHOICE` and `CONFIDENCE`, without MAFAND, whose licence is non-commercial."""
    examples = [x for each in corpora if each.set.corpus != "MAFAND" for x in each.examples]
    possible = [(values, right) for _, values, right in examples if right.sum() == 1]
    values, right = map(np.concatenate, zip(*possible, strict=True))
    sizes = [len(each) for _, each in possible]

    def softmax(scores: np.ndarray) -> tuple[float, np.ndarray]:
        totals = np.logaddexp.reduceat(scores, np.cumsum([0, *sizes[:-1]]))
        return totals.sum(), np.exp(scores - np.repeat(totals, sizes))

    def sigmoid(scores: np.ndarray) -> tuple[float, np.ndarray]:
        return np.logaddexp(scores, 0).sum(), special.expit(scores)

    choice = _maximum_likelihood(values, right, softmax)
    inputs = np.concatenate(
        [rescoring.confidence_inputs(x, [span], choice) for span, x, _ in examples]
    )
    right = np.concatenate([right for *_, right in examples])
    return choice, _maximum_likelihood(inputs, right, sigmoid)


def _maximum_likelihood(values: np.ndarray, right: np.ndarray, link: Callable) -> np.ndarray:
    """Fit weights. `link` gives the log of the normaliser, and the probabilities."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, probabilities = link(scores := values @ weights)
        gradient = values.T @ (probabilities - right) + weights
        return total - right @ scores + weights @ weights / 2, gradient

    return optimize.minimize(loss, np.zeros(values.shape[1]), jac=True).x.round(2)


def judged(corpus: Corpus, projections: list[Projection]) -> list[float]:
    """Return the share of errors in the least confident fifth, the precision, and its estimate."""
    records = zip(projections, map(mentions_of, corpus.set.docs[1]), strict=True)
    sentences = sorted(
        (x for each in records for x in judge(*each)), key=lambda x: x.view.review_order
    )
    errors = [len(x.wrong) + x.missed for x in sentences]
    scores = [probability for x in sentences for probability in x.view.span_confidences]
    precision = 1 - sum(len(x.wrong) for x in sentences) / len(scores)
    share = sum(errors[: len(errors) // 5]) / sum(errors)
    return [100 * share, 100 * precision, 100 * mean(scores)]


def suggested(corpus: Corpus, projections: list[Projection]) -> list[bool]:
    pairs = zip(projections, corpus.gold, strict=True)
    return [(*x.runners_up[0][:2], x.label) in gold for p, gold in pairs for x in p.suggested]


def corrected(projection: Projection, gold: set) -> Projection:
    """Return a projection as a reviewer who knows the gold would correct it."""
    free, placed = sorted(gold), []
    for span in sorted(projection.placed, key=lambda span: span.mention[:3] not in gold):
        if alike := [each for each in free if each[2] == span.label]:
            best = min(alike, key=lambda each: abs(each[0] - span.start) + abs(each[1] - span.end))
            free.remove(best)
            placed.append(moved(span, *best[:2]))
    return revise(projection, dict.fromkeys(range(len(projection.sentences)), "corrected"), placed)


def spread(corpus: Corpus, projections: list[Projection], spans: int) -> list[float]:
    """Return the unreviewed rest's F1 before and after the most uncertain spans are corrected."""
    trust = [min(x.review_order for x in each.sentence_views()) for each in projections]
    order = sorted(range(len(trust)), key=trust.__getitem__)
    count = np.searchsorted(np.cumsum([len(projections[n].placed) for n in order]), spans) + 1
    fixes = CorrectionModel(
        (projections[n], corrected(projections[n], corpus.gold[n])) for n in order[:count]
    )
    written = [
        [replace(x, placed=tuple(s for s in x.placed if s.score >= 0.25)) for x in version]
        for version in (projections, map(fixes, projections))
    ]
    return [corpus.f1(version, order[count:]) for version in written]


def main(data: Path, output: Path, shipped: bool = False) -> None:
    sets = [dataset for dataset in every_set(data, output) if dataset.corpus != "XQuAD"]
    corpora = [
        Corpus(dataset, weights.shipped() if shipped else held_out(dataset)) for dataset in sets
    ]
    corpora = [each for each in progress(corpora, "Studying") if each.rescorer]
    print("CHOICE = {}\nCONFIDENCE = {}\n".format(*(x.tolist() for x in fit(corpora))))
    rows, groups = [], {}
    for corpus in corpora:
        others = [each for each in corpora if each.set.lang != corpus.set.lang]
        corpus.rescorer.choice, corpus.rescorer.confidence = fit(others)
        second = corpus.rescorer(corpus.first)
        before, after = corpus.f1(corpus.first), corpus.f1(second)
        rows.append([corpus.set, before, after, f"{after - before:+.1f}"])
        groups.setdefault(corpus.set.corpus, []).append((corpus, second))
    rows.append(["Mean", *(mean(row[n] for row in rows) for n in (1, 2)), ""])
    print_table(["F1", "First pass", "Second pass", "Gain"], rows)
    rows = []
    for name, members in groups.items():
        first = np.mean([judged(corpus, corpus.first) for corpus, _ in members], 0)
        second = np.mean([judged(*member) for member in members], 0)
        offers = [x for member in members for x in suggested(*member)]
        changes = (f"{a:.1f} to {b:.1f}" for a, b in zip(first, second, strict=True))
        rows.append([name, *changes, f"{sum(offers)} of {len(offers)}"])
    header = ["Errors in the first 20%", "Precision", "Its estimate", "Suggestions that are right"]
    print_table(["From the first pass to the second", *header], rows)
    rows = []
    for name in ("MASSIVE", "MAFAND", "xSID"):
        large = [
            x for x in groups[name] if sum(len(each.placed) for each in x[1]) > max(FIXES) * 1.3
        ]
        gains = [np.mean([spread(*member, count) for member in large], 0) for count in FIXES]
        rows.append([f"{name}, {len(large)} languages", *(f"{a:.1f} to {b:.1f}" for a, b in gains)])
    print_table(
        ["F1 of the unreviewed rest", *(f"{count} spans reviewed" for count in FIXES)], rows
    )
