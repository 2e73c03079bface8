"""Compare English-only training, translate-train and translate-test on German text.

Each step is skipped if its output exists, so a run can be stopped and started again.
"""

import random
from pathlib import Path

import numpy as np
import typer
from gold import FLAN, T5
from quick_tagger import QuickTagger
from spacy.tokens import Doc
from steps import LABELS, count, for_tagging, for_training, step, translated
from tables import f1, interval, print_table

from spacy_codec import formats
from spacy_codec.corpus import AnnotateJob, Input
from spacy_codec.settings import Settings

ENGLISH = "wikigold/wikigold.conll.txt"
GERMAN = {
    "GermEval": "germeval2014/NER-de-dev.tsv",
    "PUD": "uner-pud/de_pud-ud-test.iob2",
}
TEST_SIZE = 150
TAGGER = "hf:dslim/bert-base-NER"
ROWS = [
    "english",
    *(f"train-{method}" for method in ("markers", "align", "paper", "lattice")),
    *(f"test-{method}" for method in ("align", "paper", "lattice")),
]


def main(data: Path, output: Path, size: int = 250, steps: int = 200, seeds: int = 3) -> None:
    english, gold = output / "english.spacy", german(data, output)
    formats.write(sample(data / ENGLISH, "en", size), english)
    into_german = {"source_lang": "en", "target_lang": "de"}
    student = QuickTagger()
    predictions: dict[str, list[Path]] = {}
    for row in ROWS:
        strategy, _, method = row.partition("-")
        projected = output / f"{row}.spacy"
        if strategy == "test":
            config = {**into_german, "model": FLAN, "method": method, "labels": LABELS}
            into_english = {"source_lang": "de", "target_lang": "en", "model": FLAN}
            source = translated(gold, into_english, output / "translated.spacy")
            job = AnnotateJob(Settings(**config), TAGGER)
            predictions[row] = [step(job, Input(source, "de"), projected)]
            continue
        docs = list(formats.read(english, "en"))
        if strategy == "train":
            config, source = {**into_german, "model": T5}, english
            if method != "markers":  # It translates for itself.
                source = translated(english, config, output / "english" / "translated.spacy")
            job = for_training({**config, "method": method})
            docs += formats.read(step(job, Input(source, "en"), projected), "de")
        predictions[row] = [output / f"{row}.{seed}.spacy" for seed in range(seeds)]
        for seed, path in enumerate(predictions[row]):
            if not path.exists():
                student.fit(docs, steps, seed)
                formats.write(student.tag(list(formats.read(gold, "de"))), path)
    compare(predictions, gold)


def german(data: Path, output: Path) -> Path:
    """The test sentences, equally many of each set."""
    docs = [doc for name in GERMAN.values() for doc in sample(data / name, "de", TEST_SIZE)]
    output.mkdir(parents=True, exist_ok=True)
    formats.write(docs, output / "gold.spacy")
    return output / "gold.spacy"


def sample(path: Path, lang: str, size: int) -> list[Doc]:
    return random.Random(0).sample(for_tagging(path, lang), size)


def compare(predictions: dict[str, list[Path]], gold: Path) -> None:
    """F1 with 95% bootstrap intervals over sentences. A row's seeds are pooled."""
    counts = {row: sum(count(path, gold) for path in paths) for row, paths in predictions.items()}
    total = len(list(formats.read(gold, "de")))
    sets = dict(zip(GERMAN, np.split(np.arange(total), len(GERMAN)), strict=True))
    sets["Both"] = np.arange(total)
    lines = []
    for row, ours in counts.items():
        cells = [row, *(interval(f1(ours[part])) for part in sets.values())]
        cells.append(", ".join(f"{f1(count(p, gold))[0]:.1f}" for p in predictions[row]))
        for other in (f"{row.partition('-')[0]}-lattice", "english"):
            paired = other in counts and other != row
            cells.append(interval(f1(ours) - f1(counts[other]), "+") if paired else "")
        lines.append(cells)
    print_table(["", *sets, "Each seed", "Against `lattice`", "Against English only"], lines)


if __name__ == "__main__":
    typer.run(main)
