"""Steps that the tagger experiments share. One whose output exists is skipped."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.evaluation import evaluate
from spacy_codec.runner import Input, Job, Output, ProjectJob, Task, run
from spacy_codec.settings import Settings

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LABELS = ["PER", "ORG", "LOC"]


def for_tagging(path: Path, lang: str) -> list[Doc]:
    """A file's sentences with only their outer PER, ORG and LOC entities."""
    docs = list(formats.read(path, lang))
    for doc in docs:
        others = [ent for ent in doc.ents if ent.label_ not in LABELS]
        doc.set_ents([], outside=others, default="unmodified")
        doc.spans.clear()
    return docs


def step(job: Job, records: Input, output: Path, incomplete: str | None = None) -> Path:
    """With every sentence and span, so that methods are compared on the same records."""
    if not output.exists():
        job.settings = replace(job.settings, min_score=0)
        incomplete = incomplete or ("mark" if output.suffix == ".spacy" else "keep")
        written = Output(output, incomplete=incomplete, flagged="keep")
        run([Task(job, records, written)], shard_size=50)
    return output


def translated(source: Path, config: dict[str, Any], output: Path) -> Path:
    """The sentences with their translations attached, so that every method gets the same ones."""
    if not output.exists():
        lang, job = config["source_lang"], ProjectJob(Settings(**config, labels=[]))
        targets = step(job, Input(source, lang), output.with_name("translations.spacy"))
        docs = list(formats.read(source, lang))
        for doc, target in zip(docs, formats.read(targets, "xx"), strict=True):
            doc._.translation = target.text
        formats.write(docs, output)
    return output


def for_training(config: dict[str, Any]) -> ProjectJob:
    """`paper` filters training data, which it would take a shared translation not to be."""
    filtered = {"method_config": {"filter": True}} if config["method"] == "paper" else {}
    return ProjectJob(Settings(**config | filtered))


def count(predicted: Path, gold: Path) -> np.ndarray:
    """(sentences, 3): correct, predicted and gold spans."""
    pairs = zip(formats.read(predicted, "xx"), formats.read(gold, "xx"), strict=True)
    scores = [evaluate([ours], [theirs], samples=0) for ours, theirs in pairs]
    return np.array([[s["correct"], s["predicted"], s["gold"]] for s in scores])
