"""Compare English-only training, translate-train and translate-test on German text.

Each step is skipped if its output exists, so a run can be stopped and started again.
"""

import random
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from quick_tagger import QuickTagger
from spacy.tokens import Doc
from steps import LABELS, count, for_training, interval, read, resampled, step, translated

from spacy_codec import formats
from spacy_codec.corpus import AnnotateJob

ENGLISH = "wikigold/wikigold.conll.txt"
GERMAN = {
    "GermEval": "germeval2014/NER-de-dev.tsv",
    "PUD": "uner-pud/de_pud-ud-test.iob2",
}
ROWS = [
    "english",
    *(f"train-{method}" for method in ("markers", "align", "paper", "lattice")),
    *(f"test-{method}" for method in ("align", "paper", "lattice")),
]


def main(
    data: Path,
    output: Path,
    train_size: int = 250,
    test_size: Annotated[int, typer.Option(help="Sentences of each German set.")] = 100,
    steps: int = 200,
    seeds: int = 1,
    train_model: str = "google-t5/t5-small",
    test_model: str = "google/flan-t5-base",
    tagger: str = "hf:dslim/bert-base-NER",
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    rows: Annotated[str, typer.Option(help="Run only these rows.")] = ",".join(ROWS),
) -> None:
    output.mkdir(parents=True, exist_ok=True)
    english, gold = output / "english.spacy", output / "gold.spacy"
    if not gold.exists():
        formats.write(sample(data / ENGLISH, "en", train_size), english)
        german = [doc for name in GERMAN.values() for doc in sample(data / name, "de", test_size)]
        formats.write(german, gold)
    into_german = {"source_lang": "en", "target_lang": "de"}
    student = QuickTagger(encoder)
    predictions: dict[str, list[Path]] = {}
    for row in rows.split(","):
        strategy, _, method = row.partition("-")
        projected = output / f"{row}.spacy"
        if strategy == "test":
            config = {**into_german, "model": test_model, "method": method, "labels": LABELS}
            into_english = {"source_lang": "de", "target_lang": "en", "model": test_model}
            source = translated(gold, into_english, output / "translated.spacy")
            predictions[row] = [step(AnnotateJob(config, tagger), source, "de", projected)]
            continue
        docs = list(formats.read(english, "en"))
        if strategy == "train":
            config, source = {**into_german, "model": train_model}, english
            if method != "markers":  # It translates for itself.
                source = translated(english, config, output / "english" / "translated.spacy")
            job = for_training({**config, "method": method})
            docs += formats.read(step(job, source, "en", projected), "de")
        predictions[row] = [output / f"{row}.{seed}.spacy" for seed in range(seeds)]
        for seed, path in enumerate(predictions[row]):
            if not path.exists():
                student.fit(docs, steps, seed)
                formats.write(student.tag(list(formats.read(gold, "de"))), path)
    if seeds:
        print(table(predictions, gold))


def sample(path: Path, lang: str, size: int) -> list[Doc]:
    return random.Random(0).sample(read(path, lang), size)


def table(predictions: dict[str, list[Path]], gold: Path) -> str:
    """F1 with 95% bootstrap intervals over sentences. A row's seeds are pooled."""
    counts = {row: sum(count(path, gold) for path in paths) for row, paths in predictions.items()}
    total = len(list(formats.read(gold, "de")))
    sets = dict(zip(GERMAN, np.split(np.arange(total), len(GERMAN)), strict=True))
    sets["Both"] = np.arange(total)
    lines = [["", *sets, "Each seed", "Against `lattice`", "Against English only"], ["-"] * 7]
    for row, ours in counts.items():
        cells = [row, *(interval(resampled(ours[part])) for part in sets.values())]
        cells.append(", ".join(f"{resampled(count(p, gold))[0]:.1f}" for p in predictions[row]))
        for other in (f"{row.partition('-')[0]}-lattice", "english"):
            paired = other in counts and other != row
            cells.append(
                interval(resampled(ours) - resampled(counts[other]), "+") if paired else ""
            )
        lines.append(cells)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    typer.run(main)
