"""Corpora made without a model. `[words|n]` is span n's place, and `[words|n?]` its runner-up."""

import json
import re
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import handmade
from runner.cheap import Capitals, run_one
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app
from spacy_codec.formats.records import links_of
from spacy_codec.pipeline.extensions import projection_of, store
from spacy_codec.records.record import Alternative, Relation, Sentence, WordLink

BRACKETS = re.compile(r"\[(.*?)\|(.*?)]")
PAIRS = [
    ("[Ann|PER] saw [Rome|LOC]", "[Ann|0] sah [das|1] [Rom|1?]"),
    ("[Bob|PER] sank", "Der [Bob|0] sank"),
    ("[Eve|PER] left", "Eva ging"),
    ("nothing here", "nichts hier"),
]
ALIKE = [(f"[Ann|PER] saw {n}", f"[Ann|0] sah {n}") for n in range(40)]
LONG = [("[Ann|PER] met [Eve|PER] there", "Dann traf [Ann|0] dort die [Eva|1] an")] * 2
PLACES = [("[Ann|PER] met [Eve|PER] in [Rome|LOC]", "Dann traf [Ann|0] die [Eva|1] im [Rom|2] an")]


def parse(marked):
    found = [
        (len(BRACKETS.sub(r"\1", marked[: each.start()])), each[1], each[2])
        for each in BRACKETS.finditer(marked)
    ]
    return BRACKETS.sub(r"\1", marked), [(at, at + len(text), name) for at, text, name in found]


class Guesses(Capitals):
    """Later records get higher scores."""

    def __init__(self, targets, relates=False):
        super().__init__()
        self.targets, self.relates = iter(enumerate(targets)), relates

    def project(self, docs):
        for doc, (number, marked) in zip(docs, self.targets, strict=False):
            text, places = parse(marked)
            at = {name: (start, end) for start, end, name in places}
            tokens = [word.span() for word in re.finditer(r"\S+", text)]

            def place(span, at=at):
                return at.get(str(span.index), "not_in_translation")

            score = (number + 1) / (number + 2)
            parts = (_sentences(each) for each in (doc.text, text))
            known = {"sentences": list(map(Sentence, *parts)), "tokens": tokens}
            words = range(min(len(doc), len(tokens)))
            known["word_links"] = [WordLink(n, tokens[n][0]) for n in words]
            handmade.project(doc, text, place, score, target_lang="de", **known)
            projection = projection_of(doc)
            placed = [
                replace(span, runners_up=(Alternative(*other, 0.1),))
                if (other := at.get(f"{span.source.index}?"))
                else span
                for span in projection.placed
            ]
            projection = replace(projection, placed=placed)
            store(doc, _related(projection) if self.relates else projection)
            yield doc._.projected


def _sentences(text):
    return [each.span() for each in re.finditer(r"\S.*?(?:\.(?= )|$)", text)] or [(0, 0)]


def _related(projection):
    """With a relation from the first span to each other: MET to a person, or else SAW."""
    placed = [
        replace(x, source=replace(x.source, id=f"T{x.source.index}")) for x in projection.placed
    ]
    relations = [
        Relation("MET" if x.label == "PER" else "SAW", placed[0].source.id, x.source.id)
        for x in placed[1:]
    ]
    return replace(projection, placed=placed, relations=relations)


def corpus(name="de.jsonl", pairs=PAIRS, relates=False, fields=(), **settings):
    """Writes it, and its report as NAME.html. `fields` has further fields for each record."""
    records = (
        {"text": text, "spans": [{"start": a, "end": b, "label": label} for a, b, label in spans]}
        for text, spans in (parse(source) for source, _ in pairs)
    )
    records = (record | more for record, more in zip_longest(records, fields, fillvalue={}))
    Path("en.jsonl").write_text("\n".join(map(json.dumps, records)))
    job = Guesses([target for _, target in pairs], relates)
    settings = {"incomplete": "keep"} | settings
    return run_one(Path("en.jsonl"), Path(name), job, report=Path(f"{name}.html"), **settings)


def codec(line, exit_code=0):
    result = CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def entities(path):
    return [[ent.text for ent in doc.ents] for doc in formats.read(path, "de")]


def labelled(path):
    """Each record as it is written in `PAIRS`."""
    records = []
    for doc in formats.read(path, "de"):
        records.append(doc.text)
        for ent in reversed(doc.ents):
            text = records.pop()
            records.append(
                f"{text[: ent.start_char]}[{ent.text}|{ent.label_}]{text[ent.end_char :]}"
            )
    return records


def relations(path):
    """Each record's, as the head's words, the label and the child's words."""
    return [
        sorted(
            f"{doc.text[slice(*head[:2])]} {relation.label} {doc.text[slice(*child[:2])]}"
            for relation, head, child in links_of(doc)
        )
        for doc in formats.read(path, "de")
    ]


def manifest(path):
    return json.loads(Path(f"{path}.manifest.json").read_bytes())


def page_data(report):
    return json.loads(re.search(r'id="corpus">(.*?)</script>', Path(report).read_text("utf-8"))[1])


def old_file(report, entries, name="fixes.json"):
    """Save as a page of format version 1 did. `entries` go by their record's number."""
    data = page_data(report)
    keys = {row["record"]: row["key"] for row in data["rows"]}
    listed = [{"key": keys[n], "verdict": "corrected", **entry} for n, entry in entries.items()]
    Path(name).write_text(json.dumps(data["header"] | {"version": 1, "decisions": listed}))


def decide(report, record, sentence, **decision):
    """Save one decision as the page does."""
    data = page_data(report)
    [row] = (x for x in data["rows"] if (x["record"], x["sentence"]) == (record, sentence))
    usual = {"id": "a", "by": "", "at": "", "round": 1, "replaces": [], "unlinked": []}
    usual["spans"] = row["spans"]
    listed = [{"key": row["key"], "record": record, "verdict": "corrected", **usual, **decision}]
    Path("page.json").write_text(json.dumps(data["header"] | {"decisions": listed}))
