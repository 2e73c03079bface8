"""What the default filters keep out of a corpus: hallucinations, and spans of low confidence.

It uses the lexicon, the encoder and the shipped weights. The output folder is a cache.
"""

import csv
import random
from collections import Counter
from functools import cache, cached_property
from pathlib import Path

from harness.sets import ParallelSet, every_set
from harness.tables import print_table
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.align.hallucinations import RepeatedHallucinations
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.pipeline.projector import Projector
from spacy_codec.projection import weights
from spacy_codec.records.record import HALLUCINATION, NOT_A_TRANSLATION
from spacy_codec.text.tokens import stop_words

# A language model labelled `SAMPLE` pairs for each language, without seeing our flags. Those not
# listed are clean. `invented` is two or more added words; `one_word` and `unsure` are not scored.
LABELS, SAMPLE = Path(__file__).with_name("invented_labels.csv"), 400
THRESHOLDS = [0, 0.1, 0.25, 0.4, 0.7]


class MachineTranslated(ParallelSet):
    """CoNLL-2003's training set, with its published machine translations."""

    @cached_property
    def docs(self) -> tuple[list[Doc], list[Doc]]:
        folder = self.data / self.corpus
        targets = list(formats.read(folder / self.lang / "translated.conll", self.lang))
        return list(map(formats.pair, formats.read(folder / "en.conll", "en"), targets)), targets


def projector(dataset: ParallelSet) -> Projector:
    return dataset.projector(weights.shipped(), "lexicon,encoder")


@cache
def projected(dataset: ParallelSet) -> list[Doc]:
    return list(projector(dataset).pipe(dataset.docs[0]))


def flags(dataset: ParallelSet, docs: list[Doc]) -> list[set[str]]:
    """Return each Doc's flags, including the hallucinations that repeat in the whole set."""
    repeated = RepeatedHallucinations(stop_words("en"))
    for doc in dataset.docs[0]:
        repeated.add(doc.text, doc._.translation)
    return [
        {flag.reason for flag in projection.flags}
        | ({HALLUCINATION} if repeated.find(projection.source, projection.target) else set())
        for projection in map(projection_of, docs)
    ]


def machine(data: Path, output: Path) -> None:
    with LABELS.open() as file:
        labels = {(row["lang"], int(row["record"])): row["label"] for row in csv.DictReader(file)}
    rows = []
    for lang in dict.fromkeys(lang for lang, _ in labels):
        dataset = MachineTranslated(data, output, "conll-mt", lang)
        numbers = random.Random(lang).sample(range(len(dataset.docs[0])), SAMPLE)
        found = flags(dataset, list(projector(dataset).pipe(dataset.docs[0][n] for n in numbers)))
        truth = [labels.get((lang, n + 1), "clean") for n in numbers]
        rows.append([lang])
        for label in ("invented", "clean"):
            flag_sets = [x for x, kind in zip(found, truth, strict=True) if kind == label]
            rows[-1] += [
                len(flag_sets),
                sum(HALLUCINATION in x for x in flag_sets),
                sum(map(bool, flag_sets)),
            ]
    rows.append(["All", *map(sum, list(zip(*rows, strict=True))[1:])])
    caught = [f"`{HALLUCINATION}`", "Any flag"]
    print_table(["", "With invented text", *caught, "Clean", *caught], rows)


def human(data: Path, output: Path) -> None:
    counts: dict[str, Counter[str]] = {}
    for dataset in every_set(data, output):
        for found in flags(dataset, projected(dataset)):
            for name in (dataset.corpus, "All"):
                counts.setdefault(name, Counter()).update(
                    [*found, "all", "any"] if found else ["all"]
                )
    rows = [
        [
            name,
            tally["all"],
            *(
                f"{tally[key] / tally['all']:.2%}"
                for key in (HALLUCINATION, NOT_A_TRANSLATION, "any")
            ),
        ]
        for name, tally in sorted(counts.items(), key=lambda item: item[0] == "All")
    ]
    print_table(
        ["Human", "Records", f"`{HALLUCINATION}`", f"`{NOT_A_TRANSLATION}`", "Any flag"], rows
    )


def floor(data: Path, output: Path) -> None:
    """Show what each `min_score` drops of right, misplaced and untranslated spans.

    The last kind is made by cutting a span's words out of the translation. Flagged sentences are
    filtered out in any case, so they do not count.
    """
    right, misplaced, absent = [], [], []
    for dataset in every_set(data, output):
        for doc, gold in zip(projected(dataset), dataset.docs[1], strict=True):
            gold_spans = [span for group in (gold.ents, *gold.spans.values()) for span in group]
            for placed in () if doc._.codec_flags else projection_of(doc).placed:
                near = [(x.start_char, x.end_char) for x in gold_spans if x.label_ == placed.label]
                if (placed.start, placed.end) in near:
                    right.append(placed.score)
                elif near and not any(a < placed.end and placed.start < b for a, b in near):
                    misplaced.append(placed.score)
        found = projector(dataset).method.search(
            [pair for pair, _ in dataset.kinds_of_pair()["omitted"]]
        )
        n_best_lists = (x.n_best_lists[0] for x in found if not x.is_unrelated)
        absent += [x.candidates[0].score if x.candidates else -1 for x in n_best_lists]
    kinds = {"Exactly right": right, "On other words": misplaced, "Not in the translation": absent}
    rows = [
        [
            f"{threshold:g}",
            *(f"{sum(x < threshold for x in own) / len(own):.1%}" for own in kinds.values()),
        ]
        for threshold in THRESHOLDS
    ]
    print_table(["`min_score`", *(f"{name} ({len(own):,})" for name, own in kinds.items())], rows)


TABLES = [floor, human, machine]


def main(data: Path, output: Path, tables: list) -> None:
    for table in tables:
        table(data, output)
