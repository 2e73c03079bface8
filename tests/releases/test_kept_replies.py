"""A run and a corpus that commit d7fa0dd wrote: version 1 of replies, and 3 of projections."""

import shutil
from pathlib import Path

import pytest
import spacy
from scripted import GERMAN
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app

HOW = "--to de --method match --translator test_release"


@pytest.fixture
def asked(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("d7fa0dd"), tmp_path / "old"))
    asked = []

    def translate(texts):
        asked.extend(text for text in texts if text in GERMAN)
        return [GERMAN.get(text, text) for text in texts]

    spacy.registry.misc.register("test_release", func=translate)
    return asked


def entities_after(line, output):
    result = CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return [ent.text for doc in formats.read(output, "de") for ent in doc.ents]


def test_an_unfinished_run_pays_only_for_the_rest(asked):
    found = entities_after(f"project en.jsonl half.jsonl {HOW}", "half.jsonl")
    assert (found, asked) == (["Anna", "Tom", "Maria"], ["Maria flew to Oslo."])


def test_a_finished_corpus_is_reused(asked):
    found = entities_after(f"project en.jsonl new.conll {HOW} --reuse whole.jsonl", "new.conll")
    assert (found, asked) == (["Anna", "Tom", "Maria"], [])
