"""Exports beside their teachers and spaCy's own CNN: size, accuracy and speed.

`teachers` has a pipeline from `spacy-codec train` for each of conll-mt's languages, in a folder
named as the language is, and one for MASSIVE's four in `massive`. Whatever is finished is kept in
the output folder. After changing a teacher or the export, name a new one.
"""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import mean, median
from typing import Any

import spacy
import torch
from harness.caching import DiskCachedBackend, cached
from harness.tables import print_table, spread
from harness.timing import alone, timed
from spacy import training
from spacy.language import Language
from spacy.tokens import Doc

from spacy_codec import evaluation, formats
from spacy_codec.learn.student import Shape
from spacy_codec.training.export import Export
from spacy_codec.training.labelling import language_of, predictions, without_labels

MASSIVE = ("de", "sw", "am", "ta")
CNN_EPOCHS = 5
PEER = "`en_core_web_sm`'s `ner`"


@dataclass
class Task:
    """A teacher, with text to distil it on and gold to score it on."""

    name: str
    data: Path
    teachers: Path
    output: Path
    split: str

    @property
    def texts(self) -> list[Path]:
        if self.name == "massive":
            return [self.data / f"massive/train/{lang}.txt" for lang in MASSIVE]
        return [self.data / "conll-mt" / self.name / name for name in ("native.txt", "news.txt")]

    @cached_property
    def gold(self) -> list[Doc]:
        """MASSIVE has only a development split here, so its second half is the test."""
        if self.name != "massive":
            return list(formats.read(self.data / f"conll-mt/{self.name}/{self.split}.conll", "xx"))
        half = slice(1016, None) if self.split == "test" else slice(1016)
        files = (self.data / f"massive/intents/{lang}.dev.jsonl" for lang in MASSIVE)
        return [doc for file in files for doc in list(formats.read(file, "xx"))[half]]

    def path(self, name: str) -> Path:
        return self.output / self.name / name

    def teacher(self) -> tuple[Language, DiskCachedBackend]:
        """Load the teacher, with a cache so that it computes no window's logits twice."""
        pipe = (nlp := spacy.load(self.teachers / self.name)).get_pipe("ner")
        logits = DiskCachedBackend(self.path("logits.pickle"), pipe.predictor.backend)
        pipe.predictor = replace(pipe.predictor, backend=logits)
        return nlp, logits

    def scores(self, nlp: Language) -> dict[str, float]:
        found = predictions(nlp, self.gold)
        return evaluation.main_scores(evaluation.evaluate(found, self.gold, samples=0))

    def teachers_row(self) -> dict[str, Any]:
        path = self.path(f"teacher.{self.split}.pickle")
        return cached(path, lambda: {"scores": self.scores(spacy.load(self.teachers / self.name))})

    def export(self, name: str, **settings: Any) -> dict[str, Any]:
        """Write an export, and return its own report with its CPU seconds."""

        def write() -> dict[str, Any]:
            teacher, logits = self.teacher()
            job = Export(teacher, **{"text": self.texts} | settings)
            meta, times = timed(lambda: job.write(self.path(name)))
            logits.save()
            return meta["spacy_codec"]["export"] | {"cpu": times["cpu"] + logits.seconds_saved}

        return cached(self.path(f"{name}.pickle"), write)

    def row(self, name: str, **settings: Any) -> dict[str, Any]:
        """Return an export's report, with its scores on the gold."""
        report = self.export(name, **settings)
        path = self.path(f"{name}.{self.split}.pickle")
        return report | {"scores": cached(path, lambda: self.scores(spacy.load(self.path(name))))}

    def cnn_row(self) -> dict[str, Any]:
        path = self.path(f"cnn.{self.split}.pickle")
        return cached(path, lambda: {"scores": self.scores(self.cnn())})

    def cnn(self) -> Language:
        """Train spaCy's default `ner` on the teacher's entities in the student's text."""
        teacher, _ = self.teacher()
        files = (formats.read(path, language_of(teacher, path)) for path in self.texts)
        tagged = predictions(teacher, (doc for file in files for doc in file))
        spacy.util.fix_random_seed(0)
        nlp = spacy.blank("xx")
        nlp.add_pipe("ner")
        examples = [training.Example(without_labels(doc, nlp), doc) for doc in tagged]
        optimizer = nlp.initialize(lambda: examples)
        for _ in range(CNN_EPOCHS):
            random.shuffle(examples)
            for batch in spacy.util.minibatch(examples, 32):
                nlp.update(batch, drop=0.1, sgd=optimizer)
        return nlp


def print_scores(tasks: Sequence[Task], rows: dict[str, list[dict[str, Any]]]) -> None:
    """Print a column for each task and measure, and the mean F1 over conll-mt's languages."""
    first = next(iter(rows.values()))
    columns = [(n, measure) for n, own in enumerate(first) for measure in own["scores"]]
    news = [n for n, task in enumerate(tasks) if task.name != "massive"]
    table = []
    for name, own in rows.items():
        average = mean(own[n]["scores"]["spans"] for n in news) if news else ""
        table.append([name, *(own[n]["scores"].get(task, "") for n, task in columns), average])
    headings = (f"{tasks[n].name}: {measure}" for n, measure in columns)
    print_table(["", *headings, "conll-mt's mean"], table)


def print_reports(tasks: Sequence[Task], rows: Sequence[dict[str, Any]]) -> None:
    cells = [
        [task.name, x["bytes"] / 1e6, x["words"], x["agreement"].get("spans", ""), x["cpu"] / 60]
        for task, x in zip(tasks, rows, strict=True)
    ]
    print_table(["", "MB", "Words of text", "Agreement on spans", "CPU minutes"], cells)


def small(tasks: Sequence[Task]) -> None:
    rows = [task.row("small", student=Shape()) for task in tasks]
    print_scores(tasks, {"The teacher": list(map(Task.teachers_row, tasks)), "`--small`": rows})
    print_reports(tasks, rows)


def full(tasks: Sequence[Task]) -> None:
    rows = [task.row("full") for task in tasks]
    print_scores(tasks, {"The teacher": list(map(Task.teachers_row, tasks)), "Full": rows})
    print_reports(tasks, rows)


def cnn(tasks: Sequence[Task]) -> None:
    print_scores(tasks, {"spaCy's CNN": list(map(Task.cnn_row, tasks))})


def time_pipeline(name: str, config: dict, texts: list[str], threads: int) -> dict[str, float]:
    """Time loading, a stream of texts, and single texts. It reads no text twice.

    One thread is timed in CPU seconds, which other work on the machine changes less.
    """
    torch.set_num_threads(threads)
    clock = time.process_time if threads == 1 else time.perf_counter
    start = clock()
    nlp = spacy.load(name, enable=["ner"], config=config)
    nlp(texts[0])
    loaded = clock()
    for _ in nlp.pipe(texts[30:]):
        pass
    speed, singles = sum(len(text.split()) for text in texts[30:]) / (clock() - loaded), []
    for text in texts[1:30]:
        before = clock()
        nlp(text)
        singles.append(clock() - before)
    return {"load": loaded - start, "speed": speed, "single": 1000 * median(singles)}


def time_export(task: Task, name: str, threads: int, count: int) -> dict[str, float]:
    return alone(
        time_pipeline,
        str(task.path(name)),
        {"components.ner.threads": threads},
        sample(task, count),
        threads,
    )


def sample(task: Task, count: int) -> list[str]:
    lines = [line for path in task.texts for line in path.read_text("utf-8").splitlines()]
    return spread(lines, count)


def print_speeds(tasks: Sequence[Task], threads: int) -> None:
    """Each pipeline runs in a process of its own. The two slow ones read fewer of the texts."""
    for task in tasks:
        task.export("small", student=Shape())
        task.export("full")
        many, few = (12_000, 1000) if task.name == "massive" else (5000, 300)
        teacher = str(task.teachers / task.name)
        rows = {
            "The teacher": alone(time_pipeline, teacher, {}, sample(task, few), threads),
            "Full": time_export(task, "full", threads, few),
            "`--small`": time_export(task, "small", threads, many),
            PEER: alone(time_pipeline, "en_core_web_sm", {}, sample(task, many), threads),
        }
        cells = [
            [name, round(x["speed"]), f"{x['single']:.2f}", f"{x['load']:.2f}"]
            for name, x in rows.items()
        ]
        print_table(
            [task.name, "Words a second", "Milliseconds for one text", "Seconds to load"], cells
        )


def one_thread(tasks: Sequence[Task]) -> None:
    print_speeds(tasks, 1)


def two_threads(tasks: Sequence[Task]) -> None:
    print_speeds(tasks, 2)


def trade_off(tasks: Sequence[Task]) -> None:
    """Plot the first task's students, of several shapes, efforts and texts, by speed and F1."""
    from matplotlib import pyplot

    task, (figure, axes), cells = (
        tasks[0],
        pyplot.subplots(figsize=(7, 4), layout="constrained"),
        [],
    )
    lines = [line for path in task.texts for line in path.read_text("utf-8").splitlines()]
    quarter = task.path("quarter.txt")
    quarter.write_text("\n".join(lines[::4]), "utf-8")
    students = {
        "small": ("The default: 192 wide, 4 deep", {"student": Shape()}),
        "narrow": ("96 wide, 2 deep", {"student": Shape(96, 2)}),
        "wide": ("256 wide, 6 deep", {"student": Shape(256, 6)}),
        "longer": ("Twice the steps", {"student": Shape(), "effort": 2}),
        "quarter": ("A quarter of the text", {"student": Shape(), "text": [quarter]}),
    }
    for name, (title, settings) in students.items():
        row, speed = task.row(name, **settings), time_export(task, name, 1, 5000)["speed"]
        point, megabytes = (speed, row["scores"]["spans"]), row["bytes"] / 1e6
        cells.append([title, megabytes, round(speed), point[1], row["agreement"]["spans"]])
        axes.plot(*point, "o", label=f"{title} ({megabytes:.0f} MB)")
    axes.axhline(task.teachers_row()["scores"]["spans"], c="grey", ls="--", label="The teacher")
    axes.set(xlabel="Words a second on one thread", ylabel=f"F1 ({task.name}, {task.split})")
    axes.set_xlim(left=0)
    axes.legend()
    figure.savefig(task.output / "students.png", dpi=100)
    print_table([task.name, "MB", "Words a second", "F1", "Agreement"], cells)


TABLES = small, full, cnn, one_thread, two_threads, trade_off


def main(
    data: Path,
    teachers: Path,
    output: Path,
    tables: list,
    names: str = "hau,swa,yor,zul,massive",
    split: str = "test",
) -> None:
    tasks = [Task(name, data, teachers, output, split) for name in names.split(",")]
    for table in tables:
        table(tasks)
