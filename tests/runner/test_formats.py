"""What a run checks before it translates, and outputs that are folders."""

import json
from pathlib import Path

import datasets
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
    return [
        text.replace("sailed to", "segelte nach").replace("nach Home", "zu uns") for text in texts
    ]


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


@pytest.mark.parametrize("source", ["in.jsonl", "in.txt --nlp sailors --output-format hf"])
def test_label_names_that_lack_inside_tags_are_refused_before_translating(source):
    record = {"tokens": ["Ada", "sailed", "to", "Suez"], "ner_tags": [1, 0, 0, 2]}
    Path("in.jsonl").write_text(json.dumps(record))
    Path("in.txt").write_text("Ada sailed to Port Said.\n")
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "Port Said"}])
    nlp.to_disk("sailors")
    result = project(f"{source} out.jsonl --label-names O,B-PER,B-LOC")
    assert not ASKED and "--label-names O,B-PER,B-LOC,I-PER,I-LOC" in result.stderr


def tacred(*ports):
    """Return records in which Ada sails to a port. The translator loses a port called `Home`."""
    ends = {"subj_start": 0, "subj_end": 0, "obj_start": 3, "obj_end": 3}
    labels = {"relation": "visits", "subj_type": "PER", "obj_type": "LOC"}
    return [{"token": ["Ada", "sailed", "to", port, "."], **ends, **labels} for port in ports]


def written(path):
    return [(doc.text, len(doc._.codec_relations)) for doc in formats.read(path, "de")]


@pytest.mark.parametrize("layout", ["tacred", "opennre"])
def test_a_layout_of_one_relation_can_be_asked_for(layout):
    Path("in.json").write_text(json.dumps(tacred("Suez", "Aden")))
    assert project(f"in.json out.json --output-format {layout}").exit_code == 0
    assert written("out.json") == [(f"Ada segelte nach {x} .", 1) for x in ("Suez", "Aden")]


def test_such_a_layout_is_refused_before_translating_records_with_no_relation():
    Path("in.conll").write_text(samples.FILES["plain.conll"])
    result = project("in.conll out.json --output-format tacred")
    assert "No record has all that tacred needs" in result.stderr and not ASKED


def test_a_record_that_lost_an_end_is_not_counted_as_written():
    Path("in.json").write_text(json.dumps(tacred("Suez", "Home")))
    result = project("in.json out.json --incomplete keep")
    assert written("out.json") == [("Ada segelte nach Suez .", 1)]
    assert "Wrote 1 of 2 records" in result.output and "no room for them" not in result.output
    assert json.loads(Path("out.json.left-out.jsonl").read_text())["reason"] == "lost_span"


def test_a_question_that_lost_its_answer_is_not_counted_as_written():
    answers = {"text": ["Suez"], "answer_start": [14]}
    first = {"context": "Ada sailed to Suez.", "question": "Where to?", "answers": answers}
    second = first | {"context": "Ada sailed to Home.", "answers": answers | {"text": ["Home"]}}
    Path("in.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(second)}\n")
    assert "Wrote 1 of 2 records" in project("in.jsonl out.jsonl --flagged keep").output
    assert len(Path("out.jsonl").read_text().splitlines()) == 1


def test_an_evaluation_split_reports_a_record_that_lost_an_end():
    splits = {"train": tacred("Aden"), "test": tacred("Suez", "Home")}
    splits = {name: datasets.Dataset.from_list(rows) for name, rows in splits.items()}
    datasets.DatasetDict(splits).save_to_disk("en")
    assert "Wrote 1 of 2 records" in project("en de").output
    assert len(datasets.load_from_disk("de")["test"]) == 1
    assert "| test | 2 | 1 |" in Path("de/README.md").read_text()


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
