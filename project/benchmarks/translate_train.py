"""The paper's translate-train, on CoNLL-2003's published machine translations and MasakhaNER 2.0.

A row that only adds a stage of training goes on from the checkpoint of the row before it. The
checkpoints and scores are kept in the output folder, so a run can be stopped and started again, or
shared out by --languages. After changing the recipe, name a new folder.
"""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean

import numpy as np
import torch
from harness.commands import project_onto
from harness.steps import LABELS
from harness.tables import print_table, spread

from spacy_codec.learn import scoring
from spacy_codec.learn.active_learning import most_informative
from spacy_codec.learn.examples import Example, with_label_set
from spacy_codec.learn.network import Network, open_network
from spacy_codec.learn.recipe import TrainingData
from spacy_codec.learn.training import predict
from spacy_codec.settings import LABSE
from spacy_codec.training.data import DataFile, DataReader
from spacy_codec.training.tagger import fit

ROWS = {
    "english": "English only",
    "peer": "T-Projection's labels, and the English",
    "corpus": "Our corpus",
    "text": "With `--text`",
    "gold": "With `--text` and 100 gold sentences",
    "chosen": "The same, with 100 that `choose` picks of the 1,000",
    "no-loc": "The same 100 as before, with LOC never marked",
    "alone100": "100 gold sentences alone",
    "alone1000": "1,000 gold sentences alone",
}
FOLLOWS = {"text": "corpus", "gold": "text", "chosen": "text", "no-loc": "text"}
CASE_SAMPLE = 500  # Sentences.


@dataclass
class Language:
    data: Path
    output: Path
    lang: str
    encoder: str
    seed: int

    def read(self, **paths: Sequence[Path]) -> TrainingData:
        files = [DataFile(role, path, self.lang) for role in paths for path in paths[role]]
        return DataReader(files, LABELS).read()[0]

    def split(self, name: str) -> Sequence[Example]:
        return self.read(corpus=[self.data / self.lang / f"{name}.conll"]).corpus

    @cached_property
    def projected(self) -> TrainingData:
        english, given = self.data / "en.conll", self.data / self.lang
        path = self.output / f"{self.lang}.spacy"
        project_onto(english, given / "translated.conll", path, self.lang)
        return self.read(corpus=[path], text=[given / "native.txt"])

    def training_data(self, row: str) -> TrainingData:
        few, english = self.split("few"), self.data / "en.conll"
        if row == "english":
            return self.read(corpus=[english])
        if row == "peer":
            return self.read(corpus=[self.data / self.lang / "translated.conll", english])
        if row.startswith("alone"):
            return TrainingData(spread(few, int(row.removeprefix("alone"))))
        gold = spread(few, 100) if row in ("gold", "no-loc") else []
        if row == "no-loc":
            gold = with_label_set(x.with_spans(lambda span: span.label != "LOC") for x in gold)
        if row == "chosen":
            predictor = self.network("text").predictor()
            chosen = most_informative(predict(predictor, few), predictor.schema, 100)
            gold = [few[number] for number in chosen]
        text = () if row == "corpus" else self.projected.text
        return TrainingData(self.projected.corpus, self.projected.source, text, gold)

    def path(self, row: str, suffix: str) -> Path:
        return self.output / self.lang / f"{row}.{self.seed}.{suffix}"

    def network(self, row: str) -> Network:
        checkpoint = self.path(row, "pt")
        if row == "english":  # The same for every language.
            checkpoint = self.output / checkpoint.name
        if row in FOLLOWS and not checkpoint.exists():
            if not self.path(FOLLOWS[row], "done").exists():
                self.network(FOLLOWS[row])
            shutil.copy(self.path(FOLLOWS[row], "pt"), checkpoint)
        data = self.training_data(row)
        torch.manual_seed(self.seed)
        fit(network := open_network(self.encoder), data, seed=self.seed, checkpoint=checkpoint)
        self.path(row, "done").parent.mkdir(exist_ok=True)
        self.path(row, "done").touch()
        return network

    def scores(self, row: str, split: str) -> dict[str, float]:
        """Return the row's F1, and for the row `text` also its other measures."""
        if not (path := self.path(row, f"{split}.json")).exists():
            predictor, gold = self.network(row).predictor(), self.split(split)
            predicted = predict(predictor, gold)
            scores = {"F1": f1(predicted, gold)}
            if row == "text":
                scores["Calibration error"] = calibration_error(predicted, gold)
                sample = spread(gold, CASE_SAMPLE)
                as_written = f1(spread(predicted, CASE_SAMPLE), sample)
                for name, change in ("lower case", str.lower), ("capitals", str.upper):
                    changed = [x._replace(words=tuple(map(change, x.words))) for x in sample]
                    scores[f"F1 lost in {name}"] = as_written - f1(
                        predict(predictor, changed), sample
                    )
            path.write_text(json.dumps(scores))
        return json.loads(path.read_text())


def f1(predicted: Sequence[Example], gold: Sequence[Example]) -> float:
    return scoring.main_scores(scoring.count(predicted, gold))["spans"]


def calibration_error(predicted: Sequence[Example], gold: Sequence[Example]) -> float:
    """Return by how many points confidence and precision differ, as a mean over ten bins."""
    judged = [
        (span.score, span[:3] in {right[:3] for right in expected.spans})
        for example, expected in zip(predicted, gold, strict=True)
        for span in example.spans
    ]
    confidences, is_right = np.array(judged).T
    gaps = np.bincount(np.minimum(10 * confidences, 9).astype(int), confidences - is_right)
    return float(100 * np.abs(gaps).sum() / len(judged))


def main(
    data: Path,
    output: Path,
    languages: str = "hau,swa,yor,zul",
    rows: str = ",".join(ROWS),
    split: str = "test",
    encoder: str = LABSE,
    seed: int = 0,
) -> None:
    def print_rows(title: str, values: dict[str, list[float]]) -> None:
        table = [[name, *own, mean(own)] for name, own in values.items()]
        print_table([title, *languages.split(","), "Mean"], table)

    langs = [Language(data / "conll-mt", output, x, encoder, seed) for x in languages.split(",")]
    scores = {row: [lang.scores(row, split) for lang in langs] for row in rows.split(",")}
    print_rows(f"F1 on {split}", {ROWS[row]: [x["F1"] for x in scores[row]] for row in scores})
    if found := scores.get("text"):
        print_rows(ROWS["text"], {name: [own[name] for own in found] for name in found[0]})
