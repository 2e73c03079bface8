"""A job that needs no model: it "translates" into capitals and loses the spans labelled LOST."""

import json
import os
import signal
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import handmade

from spacy_codec import CodecError
from spacy_codec.pipeline import packing
from spacy_codec.pipeline.extensions import RESULT, projection_of
from spacy_codec.records.record import Sentence
from spacy_codec.report import Report
from spacy_codec.runner import Input, Job, Output, Task, run
from spacy_codec.runner.outputs import Page
from spacy_codec.runner.shards import Result
from spacy_codec.runner.steps import Step
from spacy_codec.settings import Settings
from spacy_codec.text.tokens import blank

REASONS = {"LOST": "no place", "SKIP": "filtered"}
blank("en"), blank("de")  # Once, rather than in each process that is forked to be killed.


def project(doc, score=0.5, lang="de"):
    sents = list(doc.sents) if doc.has_annotation("SENT_START") else [doc[:]]
    sentences = [Sentence(*[(sent.start_char, sent.end_char)] * 2) for sent in sents]

    def place(span):
        return REASONS.get(span.label, (span.start, span.end))

    return handmade.project(
        doc, doc.text.upper(), place, score, target_lang=lang, sentences=sentences
    )


class ReadsDocs(Step):
    needs_docs = True


@dataclass
class Capitals(Job):
    settings: Settings = field(default_factory=Settings)
    steps: tuple = (ReadsDocs(),)
    lang: str = "de"
    revision: str = "one"
    weights: Path | None = None
    log: Path | None = None  # Receives a line for each load and each record.
    trap: str | None = None  # The word at which `spring` is called.
    loaded: bool = False

    def identity(self):
        return {"target_lang": self.lang}

    def files(self):
        return [self.weights] if self.weights else []

    def load(self):
        if not self.loaded:
            self.note("load")
        self.loaded = True
        return {"model": "capitals", "revision": self.revision}

    def __call__(self, shard):
        results, docs = [], self.project(packing.unpack(shard.docbin, shard.lang))
        for each, doc in zip(shard.inputs, docs, strict=True):
            data = {key: value for key, value in doc.user_data.items() if key != RESULT}
            results.append(Result(each.number, projection_of(doc), doc.cats, data))
        return replace(shard, results=results)

    def project(self, docs):
        for position, doc in enumerate(docs):
            if self.trap in doc.text.split():
                self.spring()
            self.note(doc._.translation or doc.text)
            # Like a real model's, the result depends on how the Docs were batched.
            yield project(doc, 1 / (1 + position), self.lang)

    def spring(self):
        raise KeyboardInterrupt

    def note(self, text):
        if self.log:
            with self.log.open("a") as log:
                log.write(json.dumps([os.getpid(), text]) + "\n")

    def noted(self):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [json.loads(line)[1] for line in lines]


class DiesOnce(Capitals):
    def spring(self):
        if "died" not in self.noted():
            self.note("died")
            os.kill(os.getpid(), signal.SIGKILL)


class Refuses(Capitals):
    def spring(self):
        raise CodecError("This record cannot be done.")


@dataclass
class Rescoring(Capitals):
    """It gives every span a hundredth of the number of records as its score."""

    second_trap: str | None = None

    def fit_rescorer(self, projections):
        score = sum(1 for _ in projections) / 100

        def rescore(projection):
            if self.second_trap in projection.target.split():
                raise KeyboardInterrupt
            placed = tuple(replace(span, score=score) for span in projection.placed)
            return replace(projection, placed=placed)

        return lambda shard: list(map(rescore, shard))


def write_corpus(path, count):
    """Every fifth record has a span that will be lost."""
    records = (
        f"Ann B-PER\nsaw O\nn{i} {'O' if i % 5 else 'B-LOST'}\n\n" for i in range(1, count + 1)
    )
    path.write_text("".join(records))
    return path


def run_one(source, output, job=None, *, shard_size=4, running=(), report=None, **settings):
    source = source if isinstance(source, Input) else Input(source, "en")
    task = Task(
        job or Capitals(),
        source,
        Output(output, report=report and Page(report, Report), **settings),
    )
    return run([task], shard_size=shard_size, **dict(running))[0]


def run_until(step, source, output, job, settings):
    """Be killed just before the `step`th operation on the output's folder."""
    steps = iter(range(step, -1, -1))

    def count(event, arguments):
        if str(output.parent) in str(arguments[:1]) and not next(steps):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    run_one(source, output, job, **settings)


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}
