"""What the defaults keep out of a corpus: invented text, and spans of low confidence.

All is with the lexicon, the encoder and the shipped weights. The output folder is a cache.
"""

import csv
import random
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import typer
from sets import Set, every_set
from spacy.tokens import Doc
from tables import print_table

from spacy_codec import formats
from spacy_codec.evidence.filler import Filler
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.pipeline.projector import Projector
from spacy_codec.projection.record import INVENTED
from spacy_codec.search.lattice import UNRELATED
from spacy_codec.search.ranker import Ranker
from spacy_codec.segment.tokens import stop_words
from spacy_codec.settings import LABSE

# A language model read `SAMPLE` pairs a language, and saw none of our flags. Those not listed are
# clean. `invented` is two or more made-up words; `one_word` and `unsure` are not scored.
LABELS, SAMPLE = Path(__file__).with_name("invented_labels.csv"), 400
BANDS = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9, 1.01]


class Machine(Set):
    """CoNLL-2003's training set, with its published machine translations."""

    @cached_property
    def docs(self) -> tuple[list[Doc], list[Doc]]:
        folder = self.data / self.corpus
        targets = list(formats.read(folder / self.lang / "translated.conll", self.lang))
        return list(map(formats.pair, formats.read(folder / "en.conll", "en"), targets)), targets


def projected(each: Set, docs: Iterable[Doc]) -> list[Doc]:
    lattice = each.lattice(Ranker.load(), None)
    lattice.evidence = {"lexicon": each.lexicon(), "encoder": each.encoder(LABSE)}
    projector = Projector(lattice.settings)
    projector.method = lattice
    return list(projector.pipe(docs))


def flags(each: Set, docs: list[Doc]) -> list[set[str]]:
    """For each of these of the set's records, with the filler of the whole set."""
    pairs = ((doc.text, doc._.translation) for doc in each.docs[0])
    filler = Filler(pairs, stop_words("en"))
    return [
        {flag.reason for flag in own.flags}
        | ({INVENTED} if filler.find(own.source, own.target) else set())
        for own in map(projection_of, docs)
    ]


def machine(data: Path, output: Path) -> None:
    with LABELS.open() as file:
        labels = {(row["lang"], int(row["record"])): row["label"] for row in csv.DictReader(file)}
    rows = []
    for lang in dict.fromkeys(lang for lang, _ in labels):
        each = Machine(data, output, "conll-mt", lang)
        numbers = random.Random(lang).sample(range(len(each.docs[0])), SAMPLE)
        found = flags(each, projected(each, [each.docs[0][n] for n in numbers]))
        truth = [labels.get((lang, n + 1), "clean") for n in numbers]
        rows.append([lang])
        for label in ("invented", "clean"):
            own = [x for x, kind in zip(found, truth, strict=True) if kind == label]
            rows[-1] += [len(own), sum(INVENTED in x for x in own), sum(map(bool, own))]
    rows.append(["All", *map(sum, list(zip(*rows, strict=True))[1:])])
    caught = [f"`{INVENTED}`", "Any flag"]
    print_table(["", "With invented text", *caught, "Clean", *caught], rows)


def human(results: dict[Set, list[Doc]]) -> None:
    counts: dict[str, Counter[str]] = {}
    for each, docs in results.items():
        for found in flags(each, docs):
            for name in (each.corpus, "All"):
                counts.setdefault(name, Counter()).update([*found, "all", *["any"] * bool(found)])
    rows = [
        [
            name,
            own["all"],
            *(f"{own[key] / own['all']:.2%}" for key in (INVENTED, UNRELATED, "any")),
        ]
        for name, own in sorted(counts.items(), key=lambda item: item[0] == "All")
    ]
    print_table(["Human", "Records", f"`{INVENTED}`", f"`{UNRELATED}`", "Any flag"], rows)


def floor(results: dict[Set, list[Doc]]) -> None:
    """By confidence, how many placed spans are exactly a gold one, and how many touch none."""
    spans = []
    for each, docs in results.items():
        for doc, gold in zip(docs, each.docs[1], strict=True):
            theirs = [span for group in (gold.ents, *gold.spans.values()) for span in group]
            for ours in projection_of(doc).placed:
                near = [(x.start_char, x.end_char) for x in theirs if x.label_ == ours.label]
                touches = any(start < ours.end and ours.start < end for start, end in near)
                spans.append((ours.score, (ours.start, ours.end) in near, not touches))
    rows = []
    for low, high in pairwise(BANDS):
        _, right, astray = zip(*(span for span in spans if low <= span[0] < high), strict=True)
        shares = (f"{sum(kind) / len(kind):.0%}" for kind in (right, astray))
        rows.append([f"{low:g} to {min(high, 1):g}", len(right), *shares])
    print_table(["Confidence", "Spans", "Exactly right", "On other words"], rows)


def main(data: Path, output: Path) -> None:
    results = {each: projected(each, each.docs[0]) for each in every_set(data, output)}
    floor(results)
    human(results)
    machine(data, output)


if __name__ == "__main__":
    typer.run(main)
