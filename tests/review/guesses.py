"""Corpora made without a model. `[words|n]` is span n's place, and `[words|n?]` its runner-up."""

import json
import re
from dataclasses import replace
from pathlib import Path

import handmade
from corpus.cheap import Capitals, run_one
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app
from spacy_codec.pipeline.extensions import projection_of, store
from spacy_codec.projection.record import Place

BRACKETS = re.compile(r"\[(.*?)\|(.*?)]")
PAIRS = [
    ("[Ann|PER] saw [Rome|LOC]", "[Ann|0] sah [das|1] [Rom|1?]"),
    ("[Bob|PER] sank", "Der [Bob|0] sank"),
    ("[Eve|PER] left", "Eva ging"),
    ("nothing here", "nichts hier"),
]


def parse(marked):
    found = [
        (len(BRACKETS.sub(r"\1", marked[: each.start()])), each[1], each[2])
        for each in BRACKETS.finditer(marked)
    ]
    return BRACKETS.sub(r"\1", marked), [(at, at + len(text), name) for at, text, name in found]


class Guesses(Capitals):
    """Later records get higher scores."""

    def __init__(self, targets):
        self.targets = iter(enumerate(targets))

    def __call__(self, docs):
        for doc, (number, marked) in zip(docs, self.targets, strict=False):
            text, places = parse(marked)
            at = {name: (start, end) for start, end, name in places}
            tokens = [word.span() for word in re.finditer(r"\S+", text)]

            def place(span, at=at):
                return at.get(str(span.index), "not_in_translation")

            score = (number + 1) / (number + 2)
            handmade.project(doc, text, place, score, tokens=tokens, target_lang="de")
            projection = projection_of(doc)
            placed = [
                replace(span, runners_up=(Place(*other, 0.1),))
                if (other := at.get(f"{span.source.index}?"))
                else span
                for span in projection.placed
            ]
            store(doc, replace(projection, placed=placed))
            yield doc._.projected


def corpus(name="de.jsonl", pairs=PAIRS, **settings):
    """Writes it, and its report as NAME.html."""
    records = (
        {"text": text, "spans": [{"start": a, "end": b, "label": label} for a, b, label in spans]}
        for text, spans in (parse(source) for source, _ in pairs)
    )
    Path("en.jsonl").write_text("\n".join(map(json.dumps, records)))
    job = Guesses([target for _, target in pairs])
    settings = {"incomplete": "keep"} | settings
    return run_one(Path("en.jsonl"), Path(name), job, report=Path(f"{name}.html"), **settings)


def codec(line, exit_code=0):
    result = CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def entities(path):
    return [[ent.text for ent in doc.ents] for doc in formats.read(path, "de")]
