"""How time and memory grow with the input: a corpus, a Doc, a sentence's spans, and each format."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import spacy
from harness.gold import T5, parallel
from harness.tables import print_table
from harness.timing import alone, timed
from spacy.tokens import Doc, Span

from spacy_codec import formats
from spacy_codec.formats.layouts import dialects
from spacy_codec.pipeline import packing
from spacy_codec.pipeline.docs import record_from_doc
from spacy_codec.pipeline.extensions import build_target, projection_of, store
from spacy_codec.pipeline.projector import Projector
from spacy_codec.records.record import ProjectedSpan, Projection, Sentence
from spacy_codec.runner import Input, Job, Output, Task, run
from spacy_codec.runner.shards import Result, Shard
from spacy_codec.runner.steps import UNFILTERED, Step
from spacy_codec.settings import Settings
from spacy_codec.text.tokens import tokenize

SIZES = (2_000, 20_000)
SENTENCE = "Anna{0} said on Monday that the talks{0} about a new bridge in Berg{0} had gone well ."
SAMPLE = Path(__file__).parents[1] / "samples/en-train.jsonl"
FILES = {
    **dict.fromkeys(dialects.NAMES, "a.json"),
    **{name: f"a.{name}" for name in ("spacy", "conll", "parquet", "csv", "xlsx")},
    **dict.fromkeys(("brat", "parallel", "datasets"), "folder"),
    **dict.fromkeys(("pubtator", "pipes", "text"), "a.txt"),
    **dict.fromkeys(("spacy2", "snips"), "a.json"),
    "token-rows": "a.csv",
    "rasa": "a.yml",
}


def project(doc: Doc, target: str) -> Doc:
    """Project every span to its own offsets, with no model."""
    spans = [
        ProjectedSpan(span, span.label, span.start, span.end, 1.0)
        for span in record_from_doc(doc).spans
    ]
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


class Capitals(Step):
    needs_docs = True

    def load(self, translating: bool) -> dict[str, Any]:
        return {"model": "none"}

    def __call__(self, shard: Shard) -> Shard:
        docs = (project(doc, doc.text.upper()) for doc in packing.unpack(shard.docbin, shard.lang))
        pairs = zip(shard.inputs, docs, strict=True)
        results = [Result(each.number, projection_of(doc), {}, {}) for each, doc in pairs]
        return replace(shard, results=results)


def convert(source: Path, output: Path) -> None:
    formats.write(formats.read(source, "en"), output)


def translate(source: Path, output: Path) -> None:
    run([Task(Job(Settings(), [Capitals()]), Input(source, "en"), Output(output))])


def stream(count: int) -> None:
    """Make target Docs with ever new words. The source's Vocab, the user's own, does not grow."""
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
        "`project`, CoNLL to `.jsonl`": alone(peak, translate, conll, folder / "de.jsonl"),
        "A stream of target Docs": alone(peak, stream, count),
    }


def memory(data: Path) -> None:
    """Measure peak memory with no model, where every sentence has three new words."""
    columns = []
    for count in SIZES:
        with TemporaryDirectory() as folder:
            columns.append(measure(count, Path(folder)))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(["Peak GB", *(f"{count:,} sentences" for count in SIZES)], rows)


def scaled(data: Path, kind: str, size: int) -> dict[str, Any]:
    sources = parallel(data, "Europarl", "de")[0]
    projector = Projector(Settings(model=T5, output="target", **UNFILTERED))
    projector.load()
    docs = SHAPES[kind][0](sources, size)
    return timed(lambda: deque(projector.pipe(docs), maxlen=0))[1]


def corpus(sources: list[Doc], records: int) -> Iterator[Doc]:
    return (doc.copy() for doc in islice(cycle(sources[:256]), records))


def document(sources: list[Doc], characters: int) -> list[Doc]:
    """Return one Doc that repeats the same 10,000 characters, with a supplied translation."""
    parts: list[Doc] = []
    while sum(len(doc.text) + 1 for doc in parts) < 10_000:
        parts.append(sources[len(parts)])
    parts *= characters // 10_000
    doc = Doc.from_docs(parts, exclude=["user_data"])
    doc._.translation = " ".join(part._.translation for part in parts)
    return [doc]


def crowded(sources: list[Doc], spans: int) -> list[Doc]:
    docs = [doc.copy() for doc in sources if 30 <= len(doc) <= 40][:16]
    for doc in docs:
        doc.ents = [
            Span(doc, n * len(doc) // spans, n * len(doc) // spans + 1, "X") for n in range(spans)
        ]
    return docs


SHAPES = {
    "Records in a corpus": (corpus, 256),
    "Characters in a Doc": (document, 10_000),
    "Spans in a sentence": (crowded, 2),
}


def sizes(data: Path) -> None:
    rows = []
    for kind, (_, size) in SHAPES.items():
        small, large = (alone(scaled, data, kind, count) for count in (size, 10 * size))
        memory = f"{small['memory']} to {large['memory']}"
        rows.append(
            [kind, f"{size:,} to {10 * size:,}", large["seconds"] / small["seconds"], memory]
        )
    print_table(["Ten times the", "Size", "Times the time", "Peak GB"], rows)


def seconds(path: Path, times: int) -> float:
    start = time.process_time()
    for _ in range(times):
        deque(formats.read(path, "en"), maxlen=0)
    return (time.process_time() - start) / times


def reading_times(name: str, count: int, folder: Path) -> list[str]:
    """Time reading a small and a large file, in turns, as a machine's speed drifts."""
    small, large = (folder / f"{size}-{FILES[name]}" for size in ("small", "large"))
    for path, size in ((small, count), (large, 10 * count)):
        docs = islice(cycle(formats.read(SAMPLE, "en")), size)
        formats.write(docs, path, formats.Options(format=name))
    rounds = [(seconds(small, 10), seconds(large, 1)) for _ in range(5)]
    few, many = map(min, zip(*rounds, strict=True))
    return [name, f"{10 * count / many:,.0f}", f"{many / few:.1f}"]


def reading(data: Path, records: int = 400) -> None:
    rows = []
    for name in FILES:
        with TemporaryDirectory() as folder:
            rows.append(reading_times(name, records, Path(folder)))
    print_table(["Format", "Records a second", f"Times as long as {records}"], rows)


TABLES = [memory, sizes, reading]


def main(data: Path, tables: list) -> None:
    for table in tables:
        table(data)
