"""A review of projected corpora, with their gold labels as the reviewer, and the shipped weights.

An error is a span that is projected wrongly, or a dropped one that the gold has.
"""

import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness.sets import ParallelSet
from harness.tables import print_table

from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.pipeline.spans import mentions_of
from spacy_codec.projection import weights
from spacy_codec.records.record import CharSpan, ProjectedSpan, Projection, SentenceView
from spacy_codec.review import audit

LANGUAGES = {"MASSIVE": ["sw", "am", "ta", "th"], "MAFAND": ["lug", "twi", "tsn"]}
SHARES = (10, 20, 30, 50)  # Of the sentences, in percent.
DRAWS, AUDITED = 100, 50


class Judged(NamedTuple):
    view: SentenceView
    wrong: list[ProjectedSpan]
    missed: int
    fixable: int  # The wrong spans whose first alternative is right.


def project(dataset: ParallelSet) -> list[Projection]:
    projector = dataset.projector(weights.shipped(), "lexicon,encoder")
    return [projection_of(doc) for doc in projector.pipe(dataset.docs[0])]


def judge(projection: Projection, gold: list[CharSpan]) -> list[Judged]:
    unfound = {span[:3] for span in gold} - {span.mention[:3] for span in projection.placed}
    judged, right = [], {span[:3] for span in gold}
    for view in projection.sentence_views():
        wrong = [span for span in view.placed if span.mention[:3] not in right]
        lost = Counter(
            span.label for span in view.projectable_spans if not isinstance(span, ProjectedSpan)
        )
        missed = lost & Counter(label for *_, label in unfound)
        alternatives = [(*span.runners_up[0][:2], span.label) for span in wrong if span.runners_up]
        judged.append(Judged(view, wrong, missed.total(), len(unfound.intersection(alternatives))))
    return judged


def reading(sentences: list[Judged]) -> list[object]:
    errors = [len(x.wrong) + x.missed for x in sorted(sentences, key=lambda x: x.view.review_order)]
    found = [100 * sum(errors[: len(errors) * share // 100]) / sum(errors) for share in SHARES]
    fixable = 100 * sum(x.fixable for x in sentences) / sum(len(x.wrong) for x in sentences)
    with_spans = sum(bool(x.view.projectable_spans) for x in sentences)
    return [f"{len(errors):,} ({with_spans:,})", sum(errors), *found, fixable]


def auditing(sentences: list[Judged]) -> list[object]:
    eligible = [x for x in sentences if x.view.placed]
    verdicts = [(len(x.view.placed) - len(x.wrong), len(x.view.placed)) for x in eligible]
    right, placed = map(sum, zip(*verdicts, strict=True))
    expected = sum(sum(x.view.span_confidences) for x in eligible)
    samples = (random.Random(seed).sample(verdicts, AUDITED) for seed in range(DRAWS))
    intervals = [audit.estimate(dict(enumerate(sample)))["interval"] for sample in samples]
    covered = sum(low <= 100 * right / placed <= high for low, high in intervals)
    width = sum(high - low for low, high in intervals) / DRAWS
    return [100 * right / placed, 100 * expected / placed, covered, width]


def main(data: Path, output: Path) -> None:
    judged = {}
    for corpus, langs in LANGUAGES.items():
        for dataset in (ParallelSet(data, output, corpus, lang) for lang in langs):
            records = zip(project(dataset), map(mentions_of, dataset.docs[1]), strict=True)
            judged[str(dataset)] = [x for record in records for x in judge(*record)]
        judged[f"{corpus}, together"] = [x for lang in langs for x in judged[f"{corpus} {lang}"]]
    header = ["Set", "Sentences (with spans)", "Errors", *(f"In the first {n}%" for n in SHARES)]
    print_table(
        [*header, "Corrected by one key"], [[name, *reading(x)] for name, x in judged.items()]
    )
    header = [
        "Set",
        "Precision",
        "The summary's estimate",
        "Intervals that hold the precision, of 100",
        "Their width, in points",
    ]
    print_table(header, [[name, *auditing(x)] for name, x in judged.items()])
