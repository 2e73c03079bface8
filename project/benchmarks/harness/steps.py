"""The steps that make the data of the paper's Table 1. One whose output exists is skipped."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.runner import Input, Job, Output, Task, project_job, run
from spacy_codec.settings import Settings

LABELS = ["PER", "ORG", "LOC"]


def for_tagging(path: Path, lang: str) -> list[Doc]:
    """Return a file's sentences with only their outer PER, ORG and LOC entities."""
    docs = list(formats.read(path, lang))
    for doc in docs:
        others = [ent for ent in doc.ents if ent.label_ not in LABELS]
        doc.set_ents([], outside=others, default="unmodified")
        doc.spans.clear()
    return docs


def step(job: Job, records: Input, output: Path, incomplete: str | None = None) -> Path:
    """Run a job, keeping every sentence and span so that methods are compared alike."""
    if not output.exists():
        job.settings = replace(job.settings, min_score=0)
        incomplete = incomplete or ("mark" if output.suffix == ".spacy" else "keep")
        written = Output(output, incomplete=incomplete, flagged="keep")
        run([Task(job, records, written)], shard_size=50)
    return output


def translated(source: Path, config: dict[str, Any], output: Path) -> Path:
    """Save the sentences with their translations, so that every method gets the same ones."""
    if not output.exists():
        lang, job = config["source_lang"], project_job(Settings(**config, labels=[]))
        targets = step(job, Input(source, lang), output.with_name("translations.spacy"))
        docs = list(formats.read(source, lang))
        for doc, target in zip(docs, formats.read(targets, "xx"), strict=True):
            doc._.translation = target.text
        formats.write(docs, output)
    return output


def for_training(config: dict[str, Any]) -> Job:
    """Return a job for training data. `paper` would not filter a supplied translation."""
    filtered = {"method_config": {"filter": True}} if config["method"] == "paper" else {}
    return project_job(Settings(**config | filtered))
