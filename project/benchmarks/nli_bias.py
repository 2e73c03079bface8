"""Translate-test on XNLI before and after bias correction. Each half gets the other's bias."""

from pathlib import Path

import numpy as np
from harness.steps import step
from harness.tables import accuracy, interval, print_table
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.corpus import Input, ProjectJob
from spacy_codec.pipeline.bias import ClassBias
from spacy_codec.pipeline.hf import load_pipeline
from spacy_codec.settings import Settings

CLASSES = ("entailment", "neutral", "contradiction")


def main(samples: Path, output: Path, model: str, nli: str = "hf:facebook/bart-large-mnli") -> None:
    rows, results = [], []
    for lang in ("de", "es"):
        job = ProjectJob(Settings(source_lang=lang, target_lang="en", model=model))
        english = step(
            job, Input(samples / f"xnli-{lang}.tsv", lang), output / f"xnli-{lang}-en.tsv"
        )
        docs = list(load_pipeline(nli, "en", "auto").pipe(formats.read(english, "en")))
        gold, before = np.array([column(doc, "label") for doc in docs]), best(docs)
        biases = {half: ClassBias() for half in "ab"}
        for half, bias in biases.items():
            bias.fit(doc for doc in docs if column(doc, "half") != half)
        after = best([biases[column(doc, "half")](doc) for doc in docs])
        results.append(np.array([before == gold, after == gold], float))
        premises = [doc.text for doc in formats.read(samples / "xnli-en.tsv", "en")]
        rows.append([lang, *accuracies(results[-1], premises), shares(before), shares(after)])
    rows.append(["Mean", *accuracies(np.mean(results, 0), premises), "", ""])
    classes = "/".join(name[0].upper() for name in CLASSES)
    print_table(["", "Before", "After", "Gain", f"{classes} before", f"{classes} after"], rows)


def column(doc: Doc, name: str) -> str:
    return doc._.codec_record["meta"][name]


def best(docs: list[Doc]) -> np.ndarray:
    return np.array([max(doc.cats, key=doc.cats.get).lower() for doc in docs])


def accuracies(right: np.ndarray, premises: list[str]) -> list[str]:
    before, after = (accuracy(each, premises) for each in right)
    return [interval(before), interval(after), interval(after - before, "+")]


def shares(predicted: np.ndarray) -> str:
    return " / ".join(f"{100 * (predicted == name).mean():.0f}" for name in CLASSES)
