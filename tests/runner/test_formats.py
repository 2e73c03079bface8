"""What a run checks before it translates, and outputs that are folders."""

from pathlib import Path

import pytest
import samples
import spacy
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app

ASKED = []


@spacy.registry.misc("test_sailing")
def sailing(texts):
    ASKED.extend(texts)
    return [text.replace("sailed to", "segelte nach") for text in texts]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ASKED.clear()


def project(line):
    line = f"project {line} --to de --translator test_sailing --method match"
    return CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)


@pytest.mark.parametrize("name", ["brat", "parallel", "datasets"])
def test_a_folder_is_written_and_replaced_only_while_untouched(name):
    line = f"{samples.save('brat', Path())} out --output-format {name}"
    assert project(line).exit_code == project(f"{line} --restart").exit_code == 0
    [doc] = formats.read("out", "de")
    assert "segelte" in doc.text and [(x.text, x.label_) for x in doc.ents] == samples.SPANS
    Path("out/notes").write_text("Corrected.")
    assert "holds other work" in project(f"{line} --restart").stderr


def test_a_change_to_the_file_of_tags_is_noticed():
    samples.save("parallel", Path())
    project("parallel/text.en out.conll")
    Path("parallel/label.en").write_text("O O O O B-TOWN I-TOWN O\n")
    project("parallel/text.en out.conll")
    assert "Port\tB-TOWN" in Path("out.conll").read_text()


def test_a_label_with_no_number_is_found_before_translating():
    Path("in.conll").write_text("Ada B-PER\n\n" + samples.FILES["plain.conll"])
    result = project("in.conll out.jsonl --output-format hf --label-names O,B-PER,I-PER,B-LOC")
    assert "--label-names O,B-PER,I-PER,B-LOC,I-LOC" in result.stderr and not ASKED


def test_a_taggers_label_with_no_number_costs_no_work():
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "PER", "pattern": "Ada"}])
    nlp.to_disk("sailors")
    Path("in.txt").write_text("Ada sailed to Suez.\nThey sailed to Aden.\n")
    line = "in.txt out.jsonl --nlp sailors --shard-size 1 --output-format hf --label-names O,I-LOC"
    assert "I-PER has no number" in project(line).stderr and "Aden" not in "".join(ASKED)
    assert "1 of 2 records are done" in project(f"{line},I-PER").stderr


def test_a_run_with_no_spans_says_so_first():
    Path("in.jsonl").write_text('{"text": "Ada sailed to Suez."}\n')
    assert project("in.jsonl out.jsonl").stderr.startswith("Warning: in.jsonl has no spans")
