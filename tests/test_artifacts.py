import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spacy_codec.cli import make_app

FILES = {
    "en.tsv": """premise|hypothesis|label|genre
The cat sat down.|The cat sat.|yes|pets
A dog ran off.|A dog ran.|yes|pets
It rained all day.|It didn't rain.|no|sky
It is late.|Go home.|-|sky""",
    "bt.tsv": """premise|hypothesis|label|genre
The cat sat down.|The kitten was seated.|yes|pets
A dog ran off.|A dog ran.|yes|pets
It rained all day.|It was dry.|no|sky
It is late.|Go home.|-|sky""",
    "en.conll": "Anna|B-PER\nleft|O\nBritain|B-LOC\n\nRome|B-LOC\nfell|O\n\nOslo|B-LOC\nfroze|O",
    "bt.conll": "Anna|B-PER\nleft|O\nUK|B-LOC\n\nIt|O\nfell|O\n\nOslo|B-LOC\nfroze|O",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        write(name, text)


def write(name, text):
    Path(name).write_text(text.replace("|", "\t") + "\n")


def artifacts(line):
    return CliRunner().invoke(make_app(), ["artifacts", *line.split()], catch_exceptions=False)


def tables(line):
    return json.loads(artifacts(f"{line} --json").stdout)


def test_overlap_length_variety_and_negation():
    found = tables("en.tsv bt.tsv")
    assert list(found["overlap"]) == ["(all)", "no", "yes"]
    assert found["overlap"]["yes"] == pytest.approx(
        {"original": 100, "translated": 62.5, "change": -37.5, "margin": 73.5, "records": 2}
    )
    assert found["length"]["first"]["original"] == 3.75
    assert found["variety"]["(all)"] == {"original": 19, "translated": 20, "words": 27}
    assert (found["negation"]["no"]["change"], found["negation"]["no"]["margin"]) == (-100, None)


def test_negation_needs_words_for_both_languages():
    assert "negation" not in tables("en.tsv bt.tsv --to sw")
    assert tables("en.tsv bt.tsv --to sw --negations Dry")["negation"]["no"]["change"] == 100


def test_spans_are_copied_changed_or_lost():
    found = tables("en.conll bt.conll")
    assert found["spans"]["LOC"] == {"spans": 3, "copied": 1, "changed": 1, "lost": 1}
    assert found["labels"]["PER"] == pytest.approx({"original": 25, "translated": 100 / 3})
    assert "overlap" not in found
    write("short.conll", "Oslo|B-LOC\nfroze|O")
    total = tables("en.conll short.conll")["spans"]["(all)"]
    assert total == {"spans": 4, "copied": 1, "changed": 0, "lost": 3}


@pytest.mark.parametrize("name", ["guess.txt", "guess.jsonl", "guess.tsv"])
def test_predictions_give_the_class_distribution_and_accuracy_by_subset(name):
    guesses = ["YES", "NO", "NO", "NO"]
    cats = [{"YES": 0.4, "NO": 0.4, guess: 0.6} for guess in guesses]
    write("guess.txt", "\n".join(guesses))
    write("guess.jsonl", "\n".join(json.dumps({"text": "x", "cats": each}) for each in cats))
    write("guess.tsv", "\n".join(["text|label|cats", *(f"x|no|{json.dumps(c)}" for c in cats)]))
    found = tables(f"en.tsv bt.tsv --predictions {name} --subset genre")
    assert found["classes"]["yes"] == pytest.approx({"true": 200 / 3, "predicted": 100 / 3})
    accuracy = {row: round(cells["accuracy"]) for row, cells in found["accuracy"].items()}
    assert accuracy == {"(all)": 67, "pets": 50, "sky": 100}


def test_a_table_with_no_header_has_its_classes_last():
    write("bare.tsv", "The cat sat down.|The cat sat.|yes\nA dog ran off.|A dog sat.|yes")
    assert tables("bare.tsv bare.tsv")["overlap"]["yes"]["records"] == 2


def test_the_table_and_the_page_show_labels_as_text():
    for name in ("en.tsv", "bt.tsv"):
        write(name, FILES[name].replace("yes", "<b>yes"))
    lines = artifacts("en.tsv bt.tsv --report out/page.html").stdout.splitlines()
    assert lines[3].split() == ["<b>yes", "100.0", "62.5", "-37.5", "±73.5", "2"]
    page = Path("out/page.html").read_text("utf-8")
    assert "&lt;b&gt;yes" in page and "<b>" not in page and "width: 62.5%" in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("en.tsv bt.tsv --label topic", "Name one of: label, genre"),
        ("en.tsv bt.tsv --subset genre", "--predictions"),
        ("en.tsv bt.tsv --predictions three.txt", "3 predictions for 4 records"),
        ("en.tsv bt.tsv --predictions four.txt", "--rename"),
        ("en.conll bt.conll --predictions three.txt", "--label"),
        ("en.tsv bt.tsv --report en.tsv", "would change the input"),
        ("en.tsv empty.txt", "no records"),
        ("en.tsv missing.tsv", "no such file"),
    ],
)
def test_bad_input_is_explained(line, message):
    write("three.txt", "0\n1\n1")
    write("four.txt", "0\n1\n1\n0")
    Path("empty.txt").touch()
    result = artifacts(line)
    assert result.exit_code == 1 and message in result.stderr
