"""Peak memory against corpus size, with no model. Every sentence has three words that are new."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import spacy
from spacy.tokens import Doc
from tables import print_table
from timing import alone, timed

from spacy_codec import formats
from spacy_codec.corpus import Input, Job, Output, Task, run
from spacy_codec.pipeline.docs import original_of
from spacy_codec.pipeline.extensions import build_target, store
from spacy_codec.projection.record import Placed, Projection, Sentence
from spacy_codec.segment.tokens import tokenize
from spacy_codec.settings import Settings

SIZES = (5_000, 50_000)
SENTENCE = "Anna{0} said on Monday that the talks{0} about a new bridge in Berg{0} had gone well ."


def project(doc: Doc, target: str) -> Doc:
    """Every span stays where it is."""
    spans = [Placed(each, each.label, each.start, each.end, 1.0) for each in original_of(doc).spans]
    projection = Projection(
        source_lang="en",
        target_lang="de",
        source=doc.text,
        target=target,
        tokens=tokenize(target, "de"),
        sentences=[Sentence((0, len(doc.text)), (0, len(target)))],
        placed=spans,
    )
    store(doc, projection)
    return build_target(doc)


class Capitals(Job):
    settings = Settings()

    def load(self) -> dict[str, Any]:
        return {"model": "none"}

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        return (project(doc, doc.text.upper()) for doc in docs)


def convert(source: Path, output: Path) -> None:
    formats.write(formats.read(source, "en"), output)


def translate(source: Path, output: Path) -> None:
    run([Task(Capitals(), Input(source, "en"), Output(output))])


def stream(count: int) -> None:
    """The source's words never change, since its Vocab is the user's own."""
    nlp = spacy.blank("en")
    deque((project(nlp("Hello"), SENTENCE.format(n)) for n in range(count)), 0)


def peak(work: Callable[..., None], *arguments: Any) -> str:
    return timed(lambda: work(*arguments))[1]["memory"]


def measure(count: int, folder: Path) -> dict[str, str]:
    conll, docbin = folder / "en.conll", folder / "en.spacy"
    with conll.open("w") as file:
        for n in range(count):
            for word in SENTENCE.format(n).split():
                print(word, {"A": "B-PER", "B": "B-LOC"}.get(word[0], "O"), file=file)
            print(file=file)
    return {
        "`convert`, CoNLL to `.spacy`": alone(peak, convert, conll, docbin),
        "`convert`, `.spacy` to `.jsonl`": alone(peak, convert, docbin, folder / "en.jsonl"),
        "`project`, CoNLL to `.spacy`": alone(peak, translate, conll, folder / "de.spacy"),
        "A stream of target Docs": alone(peak, stream, count),
    }


def main(sizes: list[int]) -> None:
    columns = []
    for count in sizes:
        with TemporaryDirectory() as folder:
            columns.append(measure(count, Path(folder)))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(["Peak GB", *(f"{count:,} sentences" for count in sizes)], rows)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:] or SIZES)))
