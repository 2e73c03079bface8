"""What nobody annotated is never written as `O`, and what nobody accepted never as a label."""

import json
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app

pytestmark = pytest.mark.filterwarnings("ignore:Some records have only")
GOOD, OTHER = "Anna lives in Berlin", "Tom works in Paris"
GERMAN = {GOOD: "Anna wohnt in Berlin", OTHER: "Tom arbeitet in Paris"}
ANNA, TOM = ({"start": 0, "end": end, "label": "PER"} for end in (4, 3))
spacy.registry.misc.register("test_two", func=lambda texts: [GERMAN.get(x, x) for x in texts])


def lines(first, second):
    return json.dumps({"text": GOOD, **first}) + "\n" + json.dumps({"text": OTHER, **second})


def tasks(**second):
    def result(span):
        value = {"start": 0, "end": span["end"], "labels": ["PER"]}
        return [{"type": "labels", "from_name": "label", "to_name": "text", "value": value}]

    second = {key: [{"result": result(TOM), **each} for each in x] for key, x in second.items()}
    first = {"data": {"text": GOOD}, "annotations": [{"result": result(ANNA)}]}
    return json.dumps([first, {"data": {"text": OTHER}, "annotations": [], **second}])


ACCEPTED = {"spans": [ANNA], "answer": "accept"}
FILES = {
    "dash.conll": "Anna B-PER\nlives O\nin O\nBerlin O\n\nTom -\nworks -\nin -\nParis -\n",
    "ignored.jsonl": lines(ACCEPTED, {"spans": [TOM], "answer": "ignore"}),
    "rejected.jsonl": lines(ACCEPTED, {"spans": [TOM], "answer": "reject"}),
    "one-rejected.jsonl": lines(ACCEPTED, {"spans": [TOM | {"answer": "reject"}]}),
    "bare.jsonl": lines({"spans": [ANNA]}, {}),
    "argilla.jsonl": lines({"annotation": [ANNA]}, {"annotation": None, "prediction": [TOM]}),
    "unseen.json": tasks(),
    "cancelled.json": tasks(annotations=[{"was_cancelled": True}]),
    "predicted.json": tasks(predictions=[{}]),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).write_text(content)


def command(line, exit_code=0):
    result = CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.stderr
    return result.stderr


def first_tags(path):
    return [doc[0].ent_iob_ for doc in formats.read(path, "xx")]


def project(source, output, more="", exit_code=0):
    flags = f"--to de --method match --translator test_two {more}"
    return command(f"project {source} {output} {flags}", exit_code)


@pytest.mark.parametrize("name", FILES)
def test_projecting_marks_it_or_leaves_it_out(name):
    for output, tags in {"de.spacy": ["B", ""], "de.conll": ["B"], "de.jsonl": ["B"]}.items():
        project(name, output)
        assert first_tags(output) == tags
    [gone] = map(json.loads, Path("de.conll.left-out.jsonl").read_text().splitlines())
    assert (gone["record"], gone["reason"], gone["source"]) == (2, "unannotated_source", OTHER)
    project(name, "all.conll", "--incomplete keep")
    assert first_tags("all.conll") == ["B", "O"]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("output", "tags"),
    [
        ("out.conll", ["B", ""]),
        ("out.spacy", ["B", ""]),
        ("out.yml", ["B"]),
        ("out.conll --incomplete drop", ["B"]),
        ("out.conll --incomplete keep", ["B", "O"]),
    ],
)
def test_converting_marks_it_or_leaves_it_out(name, output, tags):
    assert f"Wrote {len(tags)} record" in command(f"convert {name} {output}")
    assert first_tags(output.split()[0]) == tags


@pytest.mark.parametrize("name", ["argilla.jsonl", "predicted.json"])
def test_predictions_are_labels_on_request(name):
    command(f"convert {name} out.conll --suggestions")
    assert first_tags("out.conll") == ["B", "B"]


def test_prodigys_hashes_stay_with_the_source():
    Path("seen.jsonl").write_text(json.dumps({"text": GOOD, "_input_hash": 1, **ACCEPTED}))
    project("seen.jsonl", "de.jsonl")
    command("convert seen.jsonl same.jsonl")
    assert "_input_hash" in Path("same.jsonl").read_text()
    assert "_input_hash" not in Path("de.jsonl").read_text()


def test_labels_that_keep_nothing_are_an_error():
    assert "which are PER" in project("bare.jsonl", "de.conll", "--labels PERSON", exit_code=1)
