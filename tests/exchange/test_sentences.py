"""`spacy-codec sentences`, and the way back through `project --translations`."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
import spacy
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app
from spacy_codec.exchange import read_translations, xliff

NAMES = ["todo.tsv", "todo.csv", "todo.xlf"]
AWKWARD = [
    "=1+2 is three",
    "- a dash; a comma, too",
    "+44 and @home",
    "@home we rest",
    "'=' is a sign",
    '"Row," she said',
    'a "quoted" word',
    "a\ttab and a\nbreak",
    "a bell\a, a null\0 and \uffff",
    "_x0007_ <b> &amp; ]]>",
    "cafe\u0301\xa0noir",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save({"text": "We row. They sail."}, {"text": "They  sail. It rains."})


def save(*records):
    Path("en.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def run(line, code=0):
    result = CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result.stderr


def table(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="," if name.endswith("csv") else "\t"))


def sources(name="todo.tsv"):
    return [source for source, _ in table(name)[1:]]


def fill(name):
    """As a translator's tool would, with `Satz 0` and so on; a table is also sorted."""
    if name.endswith("xlf"):
        tree = ElementTree.parse(name)
        for number, target in enumerate(tree.iter(f"{{{xliff.NAMESPACE}}}target")):
            target.text = f"Satz {number}"
        tree.write(name)
        return
    rows = sorted([source, f"Satz {number}"] for number, source in enumerate(sources(name)))
    with open(name, "w", encoding="utf-16", newline="") as file:
        writer = csv.writer(file, delimiter=";" if name.endswith("csv") else "\t")
        writer.writerows([["source", "target"], *rows])


def project(name, options=""):
    run(
        f"project en.jsonl de.jsonl --to de --translations {name} --translator none "
        f"--evidence lexicon --flagged keep --incomplete keep {options}"
    )
    return [doc.text for doc in formats.read("de.jsonl", "de")]


def test_each_sentence_stands_once_in_order_of_first_use():
    save(
        {"premise": "We row. They sail.", "hypothesis": "We  row."}, {"premise": "A.", "hypo": "B."}
    )
    assert "Wrote 4 sentences" in run("sentences en.jsonl todo.tsv")
    expected = "source\ttarget\nWe row.\t\nThey sail.\t\nA.\t\nB.\t\n"
    assert Path("todo.tsv").read_text("utf-8") == expected


@pytest.mark.parametrize("name", NAMES)
def test_awkward_sentences_are_found_again(name):
    save(*({"text": text} for text in AWKWARD))
    run(f"sentences en.jsonl {name} --to de")
    if not name.endswith("xlf"):
        assert not any(cell.startswith(tuple("=+-@")) for cell in sources(name))
    fill(name)
    assert project(name) == [f"Satz {number}" for number in range(len(AWKWARD))]


@pytest.mark.parametrize(("options", "count"), [("", 1), ("--labels X", 2), ("--spans other", 2)])
def test_the_pipelines_spans_decide_the_cuts_in_both_commands(options, count):
    nlp = spacy.blank("en")
    nlp.add_pipe("span_ruler").add_patterns([{"label": "BAND", "pattern": "Stop! Go"}])
    nlp.to_disk("bands")
    save({"text": "We heard Stop! Go there."})
    run(f"sentences en.jsonl todo.tsv --nlp bands {options}")
    fill("todo.tsv")
    assert project("todo.tsv", f"--nlp bands {options}") == [" ".join(["Satz 0", "Satz 1"][:count])]


def test_only_what_is_missing_is_written():
    Path("done.csv").write_text("source,target\nThey sail.,Sie segeln.\nIt rains.,\n")
    assert "the other 1." in run("sentences en.jsonl todo.tsv --translations done.csv")
    assert sources() == ["We row.", "It rains."]
    assert "--to" in run("sentences en.jsonl todo.tsv --translations done.tmx", 1)


def test_xliff_names_the_languages_as_tools_do():
    run("sentences en.jsonl todo.xlf --from eng_Latn --to swh_Latn")
    assert 'source-language="en" target-language="sw"' in Path("todo.xlf").read_text("utf-8")
    fill("todo.xlf")
    assert read_translations("todo.xlf", ("eng_Latn", "swh_Latn"))["We row."] == "Satz 0"


@pytest.mark.parametrize("name", NAMES)
def test_only_an_unfilled_file_is_replaced(name):
    run(f"sentences en.jsonl {name} --to fr")
    run(f"sentences en.jsonl {name} --to fr")
    fill(name)
    filled = Path(name).read_bytes()
    assert "holds translations" in run(f"sentences en.jsonl {name} --to de", 1)
    assert Path(name).read_bytes() == filled


def test_inputs_and_other_files_are_never_replaced():
    Path("en.tsv").write_text("text\nWe row.\n")
    assert "input" in run("sentences en.tsv en.tsv", 1)
    assert "other work" in run("sentences en.jsonl en.tsv", 1)
    assert "gives no format" in run("sentences en.jsonl todo.xlsx", 1)
    assert sorted(path.name for path in Path().iterdir()) == ["en.jsonl", "en.tsv"]


def test_broken_records_are_skipped_only_on_request():
    save({"text": "We row."}, {"text": 1})
    assert "--skip-invalid" in run("sentences en.jsonl todo.tsv", 1)
    assert "Skipped en.jsonl:2" in run("sentences en.jsonl todo.tsv --skip-invalid")
    assert sources() == ["We row."]
