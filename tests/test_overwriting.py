"""No command loses a file that it did not write, or that was edited since."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app

RUN = "project en.conll {} --to de --onto de.txt --evidence lexicon --min-score 0"
COMMANDS = {
    "out.conll": RUN.format("out.conll"),
    "out.conll.dropped.jsonl": RUN.format("out.conll"),
    "out.conll.manifest.json": RUN.format("out.conll"),
    "page.html": RUN.format("out.conll --report page.html"),
    "out.jsonl": "convert en.conll out.jsonl",
    "de.lexicon": "lexicon en.txt de.txt de.lexicon --to de",
    "plots.html": "artifacts en.conll en.conll --report plots.html",
}
NOTE = "=SUM(A1)"
FORMULA = '=HYPERLINK("http://example.org","Anna")'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("en.conll").write_text("Anna B-PER\nlives O\nhere O\n")
    Path("en.txt").write_text("Anna lives here\n")
    Path("de.txt").write_text("Anna wohnt hier\n")


def command(line):
    return CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)


def copies():
    return sorted(path.read_bytes() for path in Path().glob("*.edited-*"))


@pytest.mark.parametrize(("name", "line"), COMMANDS.items())
def test_other_work_is_kept_and_our_own_is_replaced(name, line):
    again = line + " --restart" * line.startswith("project")
    Path(name).write_bytes(b"Mine")
    assert f"is kept as {name}.edited-" in command(line).stderr
    assert command(again).exit_code == 0 and copies() == [b"Mine"]
    Path(name).write_bytes(edited := Path(name).read_bytes() + b" ")
    command(again)
    assert copies() == sorted([b"Mine", edited])


def test_one_kind_of_output_does_not_pass_for_another():
    command(RUN.format("out.jsonl"))
    corpus = Path("out.jsonl").read_bytes()
    command("convert en.conll out.jsonl")
    assert copies() == [corpus]


def test_a_corpus_from_another_machine_is_known_by_its_manifest(monkeypatch, tmp_path):
    command(RUN.format("first/out.conll"))
    shutil.copytree("first", ".", dirs_exist_ok=True)
    assert command(RUN.format("out.conll --scheme bioes")).exit_code == 0 and not copies()


def test_correct_does_not_write_over_the_manifest_that_it_reads():
    command(RUN.format("out.conll"))
    shutil.copy("out.conll", "fixed.conll")
    result = command("correct out.conll fixed.conll new.conll --report out.conll.manifest.json")
    assert result.exit_code == 1 and "would change the input" in result.stderr


@pytest.mark.parametrize("sign", "=+-@")
def test_no_cell_is_a_formula_and_offsets_read_back(sign):
    text = sign + FORMULA[1:]
    span = {"start": text.index("Anna"), "end": text.index("Anna") + 4, "label": "PER"}
    Path("en.jsonl").write_text(json.dumps({"text": text, "note": NOTE, "spans": [span]}))
    command("convert en.jsonl out.csv")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
    [doc] = formats.read("out.csv", "en")
    assert (doc.text, doc.ents[0].text) == (text, "Anna")
    assert doc._.codec_record["meta"]["note"] == NOTE


def test_a_token_is_no_formula_where_a_spreadsheet_would_open_it():
    Path("in.conll").write_text(f"@anna\tB-PER\n{FORMULA}\tO\n")
    command("convert in.conll out.tsv")
    assert Path("out.tsv").read_text().split()[::2] == ["@anna", f"'{FORMULA}"]
    assert [token.text for token in next(formats.read("out.tsv", "en"))] == ["@anna", FORMULA]
