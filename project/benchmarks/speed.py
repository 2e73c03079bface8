"""Time and memory on Europarl English to German with t5-small, as ratios from one run.

Each row runs in a process of its own, after a warm-up, and without the time to load the model.
"""

from collections import deque
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
import typer
from gold import T5, parallel, read
from sacrebleu import corpus_chrf
from spacy.tokens import Doc, Span
from tables import print_table
from timing import COST, alone, cost, plain_passes, timed

from spacy_codec import stages
from spacy_codec.evaluation import evaluate
from spacy_codec.models.hardware import choose_device, has_bfloat16
from spacy_codec.models.model import Encoded
from spacy_codec.pipeline.docs import original_of
from spacy_codec.pipeline.projector import Projector
from spacy_codec.settings import Settings

# Where the hardware has no bfloat16 instructions, that precision is emulated, and very slow.
PRECISIONS = ["auto", *["bfloat16"] * has_bfloat16(choose_device("auto")), "float32"]


def warm(docs: list[Doc], **settings: Any) -> Projector:
    projector = Projector(Settings(model=T5, output="target", **settings))
    list(projector.pipe([doc for doc in docs if doc.ents][:2]))
    return projector


def plain(data: Path, step: int) -> dict[str, Any]:
    method = stages.make_method(Settings(model=T5, precision="float32"))
    originals = [original_of(doc) for doc in parallel(data, "Europarl", "de")[0][::step]]
    drafts = stages.translate(originals, method, method.translate)
    pairs = [pair for draft in drafts for pair in draft.pairs if pair.searchable]
    return plain_passes([Encoded(pair, method.direction) for pair in pairs])


def onto(
    data: Path, method: str, precision: str, evidence: str = "auto", step: int = 1
) -> dict[str, Any]:
    sources, golds = (docs[::step] for docs in parallel(data, "Europarl", "de"))
    projector = warm(sources, method=method, precision=precision, evidence=evidence)
    work = projector.method.direction.model.work
    work.clear()
    targets, row = timed(lambda: list(projector.pipe(sources)))
    return row | work | projector.describe() | {"f1": evaluate(targets, golds, samples=0)["f1"]}


def translate(
    data: Path, records: int, precision: str | None, evidence: str = "auto"
) -> dict[str, Any]:
    """Translate and project; with no precision, only translate, with transformers' `generate`."""
    sources, golds = (read(data, "Europarl", lang)[:records] for lang in ("en", "de"))
    if precision:
        projector = warm(sources, precision=precision, evidence=evidence)
        texts, row = timed(lambda: [doc.text for doc in projector.pipe(sources)])
        row |= projector.describe()
    else:
        direction = Projector(Settings(model=T5, precision="float32")).method.direction
        generate(direction, sources[:1])
        texts, row = timed(lambda: generate(direction, sources))
    return row | {"chrf": corpus_chrf(texts, [[doc.text for doc in golds]]).score}


def generate(direction: Any, docs: list[Doc]) -> list[str]:
    model, texts = direction.model, {}
    rows = sorted(
        enumerate(direction.source(model.vocabulary.encode(d.text).ids) for d in docs),
        key=lambda row: len(row[1]),
    )
    for start in range(0, len(rows), 16):
        numbers, ids = zip(*rows[start : start + 16], strict=True)
        batch = model.vocabulary.tokenizer.pad({"input_ids": list(ids)}, return_tensors="pt")
        outputs = model.module.generate(**batch.to(model.device), num_beams=4, max_new_tokens=300)
        texts.update(zip(numbers, map(model.vocabulary.decode, outputs.tolist()), strict=True))
    return [texts[number] for number in range(len(docs))]


def scaled(data: Path, kind: str, size: int) -> dict[str, Any]:
    sources = parallel(data, "Europarl", "de")[0]
    projector, docs = warm(sources), SHAPES[kind][0](sources, size)
    return timed(lambda: deque(projector.pipe(docs), maxlen=0))[1]


def corpus(sources: list[Doc], records: int) -> Iterator[Doc]:
    return (doc.copy() for doc in islice(cycle(sources[:256]), records))


def document(sources: list[Doc], characters: int) -> list[Doc]:
    """The same 10,000 characters over and over, in one Doc with one supplied translation."""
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


def compare_projection(data: Path, step: int) -> None:
    """Rows take turns, and each keeps its faster round, as a shared machine's speed drifts."""
    runs = [("lattice", "auto", "auto"), *(("lattice", each, "model") for each in PRECISIONS)]
    runs.append(("align", "auto", "auto"))
    rounds = [[alone(plain, data, 1), *(alone(onto, data, *run) for run in runs)] for _ in range(2)]
    unit, *best = (min(each, key=lambda row: row["seconds"]) for each in zip(*rounds, strict=True))
    rows = [[*cost("Plain float32 pass", unit, unit), ""]]
    for (method, *_), row in zip(runs, best, strict=True):
        name = ", ".join(filter(None, [f"`{method}`", row.get("evidence"), row["precision"]]))
        rows.append([*cost(name.replace("encoder,", "encoder and "), row, unit), row["f1"]])
    row, unit = alone(onto, data, "paper", "auto", "auto", step), alone(plain, data, step)
    name = f"`paper`, {row['precision']}, one record in {step}"
    rows.append([*cost(name, row, unit), row["f1"]])
    print_table([*COST, "F1"], rows)


def compare_translation(data: Path, translated: int) -> None:
    unit = alone(translate, data, translated, None)
    runs = [("`generate` alone, float32", unit)]
    for precision, evidence in (("auto", "auto"), ("auto", "model"), ("float32", "model")):
        row = alone(translate, data, translated, precision, evidence)
        name = f"With projecting, evidence `{evidence}`, {row['engine']}, {row['precision']}"
        runs.append((name, row))
    rows = []
    for name, row in runs:
        speed = f"{unit['seconds'] / row['seconds']:.2f}"
        rows.append([name, speed, translated / row["seconds"], row["memory"], f"{row['chrf']:.2f}"])
    print_table(["4 beams", "Times as fast", "Sentences a second", "Peak GB", "chrF"], rows)


def compare_sizes(data: Path) -> None:
    rows = []
    for kind, (_, size) in SHAPES.items():
        small, large = (alone(scaled, data, kind, count) for count in (size, 10 * size))
        memory = f"{small['memory']} to {large['memory']}"
        rows.append(
            [kind, f"{size:,} to {10 * size:,}", large["seconds"] / small["seconds"], memory]
        )
    print_table(["Ten times the", "Size", "Times the time", "Peak GB"], rows)


def main(data: Path, translated: int = 200, step: int = 10) -> None:
    print(f"{torch.get_num_threads()} threads, torch {torch.__version__}\n")
    compare_projection(data, step)
    compare_translation(data, translated)
    compare_sizes(data)


if __name__ == "__main__":
    typer.run(main)
