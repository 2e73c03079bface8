"""Named entities from CoNLL-2003's English labels, by each route and by all of them together.

The translations are published ones, so no translation model runs. A row that only adds stages of
training goes on from the checkpoint of another row. The checkpoints and scores are kept in the
output folder, so a run can be stopped and started again, or shared out by --languages. After
changing the recipe, name a new folder.
"""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from harness.commands import codec, evaluate, project_onto
from harness.steps import LABELS
from harness.tables import print_table, spread

from spacy_codec import formats
from spacy_codec.learn import scoring
from spacy_codec.learn.active_learning import most_informative
from spacy_codec.learn.examples import Example, with_label_set
from spacy_codec.learn.network import Network, open_network
from spacy_codec.learn.recipe import TrainingData
from spacy_codec.learn.training import predict
from spacy_codec.settings import LABSE
from spacy_codec.text.tokens import blank_for_tagging
from spacy_codec.training.data import DataFile, DataReader
from spacy_codec.training.tagger import PIPE, fit


class Row(NamedTuple):
    title: str
    follows: str = ""  # The row whose training it goes on from.
    text: tuple[str, ...] = ()  # "plain", "annotated" or both.
    gold: str = ""  # How its 100 gold sentences are picked, if it has any.


BOTH = "plain", "annotated"
ROWS = {
    "english": Row("English only"),
    "english-text": Row("English and text", "english", ("plain",)),
    "english-annotated": Row("English, and text labelled through English", "english", BOTH),
    "translate-test": Row("Translate-test, with the English model"),
    "peer": Row("T-Projection's labels, and the English"),
    "corpus": Row("The translated corpus"),
    "3000": Row("3,000 sentences of it that `sample` picks, and all the English"),
    "1000": Row("1,000 sentences of it that `sample` picks, and all the English"),
    "text": Row("The corpus and text", "corpus", ("plain",)),
    "gold": Row("The corpus, text and 100 gold sentences", "text", ("plain",), "spread"),
    "no-loc": Row("The same, with LOC never marked in the gold", "text", ("plain",), "no-loc"),
    "all": Row("Every route", "corpus", BOTH),
    "all-gold": Row("Every route, and 100 gold sentences", "all", BOTH, "spread"),
    "chosen": Row("The same, with 100 that `choose` picks of the 1,000", "all", BOTH, "chosen"),
    "alone100": Row("100 gold sentences alone"),
    "alone1000": Row("1,000 gold sentences alone"),
}
SETS = {
    "conll-mt": ("hau", "swa", "yor", "zul"),
    "conll-eu": ("es", "nl"),
    "uncased-ner": ("amh", "ara", "zho"),
}
SAMPLE = 500  # Sentences.
KEEP_ALL = "--incomplete", "mark", "--flagged", "mark", "--no-order-check"  # As `annotate` does.


@dataclass
class Language:
    data: Path
    output: Path
    lang: str
    encoder: str
    seed: int

    @cached_property
    def folder(self) -> Path:
        return next(self.data / name / self.lang for name in SETS if self.lang in SETS[name])

    @property
    def has_misc(self) -> bool:
        return self.lang in SETS["conll-eu"]

    def read(self, **paths: Sequence[Path]) -> TrainingData:
        files = [DataFile(role, path, self.lang) for role in paths for path in paths[role]]
        # The English model is one for all languages, so it learns all four labels.
        is_english = paths["corpus"] == [self.data / "conll-mt/en.conll"]
        return DataReader(files, None if self.has_misc or is_english else LABELS).read()[0]

    def split(self, name: str) -> Sequence[Example]:
        """Return a file of gold, or for "annotated" a sample of the labels through English."""
        if name == "annotated":
            return spread(self.read(corpus=[self.text(name)]).corpus, SAMPLE)
        return self.read(corpus=[self.folder / f"{name}.conll"]).corpus

    def projected(self) -> Path:
        english, [translated] = self.folder.parent / "en.conll", self.folder.glob("translated.*")
        return project_onto(english, translated, self.output / f"{self.lang}.spacy", self.lang)

    def through_english(self, text: Path, english: Path) -> Path:
        """Label the text by tagging its English translation, and projecting the spans back."""
        teacher = self.output / f"english.{self.seed}"
        if not teacher.exists():
            nlp = blank_for_tagging(["en"])
            nlp.add_pipe("codec_tagger", PIPE).use(self.network("english"))
            nlp.to_disk(teacher)
        output = self.output / f"{self.lang}.{text.stem}.{self.seed}.spacy"
        return project_onto(english, text, output, self.lang, "--nlp", teacher, *KEEP_ALL)

    def text(self, kind: str) -> Path:
        if kind == "plain":
            return self.folder / "native.txt"
        name = "news" if (self.folder / "news.txt").exists() else "native"
        return self.through_english(self.folder / f"{name}.txt", self.folder / f"{name}.en.txt")

    def within_budget(self, count: int) -> TrainingData:
        """Return the translations of the sentences that `sample` picks, and all the English."""
        chosen = self.output / f"{self.folder.parent.name}.{count}.spacy"
        codec("sample", self.folder.parent / "en.conll", chosen, "--count", count, output=chosen)
        origins = {"".join(doc.text.split()) for doc in formats.read(chosen, "en")}
        data = self.read(corpus=[self.projected(), self.folder.parent / "en.conll"])
        corpus = [x for x in data.corpus if x.origin in origins or x.lang == "en"]
        return TrainingData(corpus, [x for x in data.source if x.origin in origins])

    def training_data(self, row: str) -> TrainingData:
        english, text = self.data / "conll-mt/en.conll", list(map(self.text, ROWS[row].text))
        if row.startswith("english"):
            return self.read(corpus=[english], text=text)
        if row == "peer":
            return self.read(corpus=[self.folder / "translated.conll", english])
        if row.isdigit():
            return self.within_budget(int(row))
        if row.startswith("alone"):
            return TrainingData(spread(self.split("few"), int(row.removeprefix("alone"))))
        return replace(self.read(corpus=[self.projected()], text=text), gold=self.gold(ROWS[row]))

    def gold(self, row: Row) -> list[Example]:
        if not row.gold:
            return []
        few = self.split("few")
        if row.gold == "chosen":
            predictor = self.network(row.follows).predictor()
            chosen = most_informative(predict(predictor, few), predictor.schema, 100)
            return [few[number] for number in chosen]
        unmarked = "LOC" if row.gold == "no-loc" else None
        gold = spread(few, 100)
        return with_label_set(x.with_spans(lambda span: span.label != unmarked) for x in gold)

    def path(self, row: str, suffix: str) -> Path:
        is_shared = row == "english" and suffix in ("pt", "done")
        return self.output / ("en" if is_shared else self.lang) / f"{row}.{self.seed}.{suffix}"

    def network(self, row: str) -> Network:
        checkpoint, before = self.path(row, "pt"), ROWS[row].follows
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        if before and not checkpoint.exists():
            if not self.path(before, "done").exists():
                self.network(before)
            shutil.copy(self.path(before, "pt"), checkpoint)
        data = self.training_data(row)
        torch.manual_seed(self.seed)
        fit(network := open_network(self.encoder), data, seed=self.seed, checkpoint=checkpoint)
        self.path(row, "done").touch()
        return network

    def scores(self, row: str, split: str) -> dict[str, float]:
        if not (path := self.path(row, f"{split}.json")).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(self.measure(row, split)))
        return json.loads(path.read_text())

    def measure(self, row: str, split: str) -> dict[str, float]:
        """Return the row's F1, and for the rows with `--text` also its other measures."""
        if row == "translate-test":
            path = self.folder / f"{split}.conll"
            labelled = self.through_english(path, self.folder / f"{split}.en.txt")
            return {"F1": evaluate(labelled, path)["f1"]}
        predictor, gold = self.network(row).predictor(), self.split(split)
        predicted = predict(predictor, gold)
        scores = {"F1": f1(predicted, gold)}
        if row in ("text", "all") and split == "test":
            scores["Calibration error"] = calibration_error(predicted, gold)
            sample = spread(gold, SAMPLE)
            as_written = f1(spread(predicted, SAMPLE), sample)
            for name, change in ("lower case", str.lower), ("capitals", str.upper):
                changed = [x._replace(words=tuple(map(change, x.words))) for x in sample]
                scores[f"F1 lost in {name}"] = as_written - f1(predict(predictor, changed), sample)
        return scores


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
    languages: str = ",".join(SETS["conll-mt"]),
    rows: str = ",".join(row for row in ROWS if row != "translate-test"),
    split: str = "test",
    encoder: str = LABSE,
    seeds: str = "0",
) -> None:
    """Print a table of F1 by route and language, with a row for each seed, and further measures."""

    def print_rows(title: str, values: dict[str, list[float]]) -> None:
        table = [[name, *scores, mean(scores)] for name, scores in values.items()]
        print_table([title, *languages.split(","), "Mean"], table)

    scores = {}
    for row, seed in product(rows.split(","), seeds.split(",")):
        langs = (Language(data, output, lang, encoder, int(seed)) for lang in languages.split(","))
        scores[f"{ROWS[row].title}, seed {seed}"] = [lang.scores(row, split) for lang in langs]
    print_rows(f"F1 on {split}", {title: [x["F1"] for x in own] for title, own in scores.items()})
    for title, found in scores.items():
        if len(found[0]) > 1:
            print_rows(title, {name: [x[name] for x in found] for name in found[0]})
