"""Time and memory on Europarl English to German with t5-small, as ratios from one run.

Each row runs in a process of its own, after a warm-up, and without the time to load the model.
"""

import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import peer
import torch
import typer
from caching import CachedEvidence, CachedMarking
from gold import T5, parallel, read
from sacrebleu import corpus_chrf
from spacy.tokens import Doc, Span
from tables import print_table
from timing import COST, HOURS, alone, cost, ctranslate2_alone, hours, plain_passes, timed

from spacy_codec import stages
from spacy_codec.corpus.jobs import UNTREATED
from spacy_codec.evaluation import evaluate
from spacy_codec.models.hardware import choose_device, has_bfloat16
from spacy_codec.models.model import Encoded
from spacy_codec.pipeline.docs import original_of
from spacy_codec.pipeline.projector import Projector
from spacy_codec.settings import Settings

# Where the hardware has no bfloat16 instructions, that precision is emulated, and very slow.
PRECISIONS = ["auto", *["bfloat16"] * has_bfloat16(choose_device("auto")), "float32"]


def warm(docs: list[Doc], **settings: Any) -> Projector:
    projector = Projector(Settings(model=T5, output="target", **UNTREATED | settings))
    list(projector.pipe([doc for doc in docs if doc.ents][:8]))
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


def simalign(data: Path) -> dict[str, Any]:
    sources, golds = parallel(data, "Europarl", "de")
    project = partial(peer.project, peer.load(str(choose_device("auto"))))
    list(map(project, sources[:8], golds))
    targets, row = timed(lambda: list(map(project, sources, golds)))
    return row | {"f1": evaluate(targets, golds, samples=0)["f1"]}


def outside(data: Path) -> dict[str, Any]:
    """All but the models' own work, on one core: they are asked once, and then replayed."""
    torch.set_num_threads(1)
    sources = parallel(data, "Europarl", "de")[0]
    projector = warm(sources)
    lattice = projector.method
    with TemporaryDirectory() as folder:
        for name, source in lattice.evidence.items():
            lattice.evidence[name] = CachedEvidence(Path(folder, name), lambda x=source: x)
        lattice.marking = partial(CachedMarking, Path(folder, "markers"))
        drafts = stages.translate(list(map(original_of, sources)), lattice, lattice.translate)
        found = lattice._inquire([x for draft in drafts for x in draft.pairs if x.searchable])
        _, row = timed(lambda: [deque(projector.pipe(sources), maxlen=0) for _ in range(5)])
    pools = [pool for inquiry in found for pool in inquiry.pools]
    marked = [len(pool.ranges) for pool in pools if pool.shortlist]
    return {
        "Spans a second outside the models": f"{5 * len(pools) / row['seconds']:.0f}",
        "Pairs that the model sees": f"{mean(len(x.links) > 1 for x in found):.0%}",
        "Spans that get markers": f"{len(marked) / len(pools):.0%}",
        "Their candidates": f"{mean(marked):.1f}",
    }


def translate(data: Path, records: int, engine: str, precision: str) -> dict[str, Any]:
    """`engine` translates alone, unless it is ours, which projects too."""
    sources, golds = (read(data, "Europarl", lang)[:records] for lang in ("en", "de"))
    direction = Projector(Settings(model=T5, precision=precision)).method.direction
    if engine == "ours":
        projector = warm(read(data, "Europarl", "en")[records:], precision=precision)
        texts, row = timed(lambda: [doc.text for doc in projector.pipe(sources)])
    elif engine == "ctranslate2":
        texts, row = ctranslate2_alone(direction, [doc.text for doc in sources], 300)
    else:
        generate(direction, sources[:1])
        texts, row = timed(lambda: generate(direction, sources))
    chrf = corpus_chrf(texts, [[doc.text for doc in golds]]).score
    return row | {"chrf": chrf, "precision": direction.model.precision}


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
    runs = [("lattice", each, evidence) for evidence in ("auto", "model") for each in PRECISIONS]
    runs.append(("align", "auto", "auto"))
    rounds = [[alone(plain, data, 1), *(alone(onto, data, *run) for run in runs)] for _ in range(2)]
    unit, *best = (min(each, key=lambda row: row["seconds"]) for each in zip(*rounds, strict=True))
    rows = [[*cost("One float32 pass", unit, unit), ""]]
    for (method, *_), row in zip(runs, best, strict=True):
        name = ", ".join(filter(None, [f"`{method}`", row.get("evidence"), row["precision"]]))
        rows.append([*cost(name.replace("encoder,", "encoder and "), row, unit), row["f1"]])
    row = min((alone(simalign, data) for _ in rounds), key=lambda row: row["seconds"])
    rows.append([*cost("SimAlign, float32", row, unit), row["f1"]])
    row, unit = alone(onto, data, "paper", "auto", "auto", step), alone(plain, data, step)
    name = f"`paper`, {row['precision']}, one record in {step}"
    rows.append([*cost(name, row, unit), row["f1"]])
    print_table([*COST, "F1"], rows)


def compare_translation(data: Path, count: int) -> None:
    measure = partial(alone, translate, data, count)
    runs = []
    for precision in ("auto", "float32"):
        rounds = [[measure(x, precision) for x in ("ctranslate2", "ours")] for _ in range(2)]
        unit, row = (min(each, key=lambda x: x["seconds"]) for each in zip(*rounds, strict=True))
        runs += [("CTranslate2 alone", unit, unit), ("Translating and projecting", row, unit)]
    runs.append(("transformers' `generate` alone", measure("generate", "float32"), unit))
    rows = []
    for name, row, unit in runs:
        ratio, rate = f"{row['seconds'] / unit['seconds']:.2f}", count / row["seconds"]
        rows.append([f"{name}, {row['precision']}", ratio, rate, row["memory"], row["chrf"]])
    print_table(["4 beams", "Times as long", "Sentences a second", "Peak GB", "chrF"], rows)
    print_table(HOURS, [hours(f"t5-small, {runs[1][1]['precision']}", rows[1][2])])


BLANK = "import spacy; nlp = spacy.blank('en')"
FIRST = f"""{BLANK}
projector = nlp.add_pipe("codec_projector", config=dict(model={T5!r}, evidence=sys.argv[1]))
doc = nlp.make_doc("Only France and Britain backed the proposal.")
doc.ents = [doc.char_span(5, 11, "LOC")]
assert projector(doc)._.projected.ents
"""


def compare_starts() -> None:
    """A new process's time to its first projected sentence, at best of three."""

    def seconds(program: str, evidence: str = "") -> float:
        command = [sys.executable, "-c", f"import os, sys; {program}\nos._exit(0)", evidence]
        start = partial(subprocess.run, command, check=True, capture_output=True)
        return min(timed(start)[1]["seconds"] for _ in range(3))

    unit = seconds(BLANK)
    times = {"`spacy.blank` alone": unit}
    times |= {f"A first sentence, evidence `{x}`": seconds(FIRST, x) for x in ("auto", "model")}
    rows = [[name, each, each / unit] for name, each in times.items()]
    print_table(["From a new process to", "Seconds", "Times as long"], rows)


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
    found = alone(outside, data)
    print_table(list(found), [list(found.values())])
    compare_starts()
    compare_sizes(data)


if __name__ == "__main__":
    typer.run(main)
