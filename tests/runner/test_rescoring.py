"""A job that learns from the whole corpus, and then revises each shard."""

import os
from pathlib import Path

import pytest
from runner.cheap import Studious, run_one, write_corpus

from spacy_codec import formats


def scores(path):
    return {ent._.codec_score for doc in formats.read(path, "de") for ent in doc.ents}


def test_a_second_pass_knows_the_whole_corpus_and_resumes(tmp_path):
    source, out = write_corpus(tmp_path / "en.conll", 10), tmp_path / "de.spacy"
    with pytest.raises(KeyboardInterrupt):
        run_one(source, out, Studious(second_trap="N9"))
    run_one(source, out, job := Studious(log=tmp_path / "log"))
    assert job.noted() == ["load", "again N9", "again N10"]
    assert scores(out) == {0.1}


def test_a_shard_that_is_made_again_makes_the_second_pass_start_over(tmp_path):
    source, out = write_corpus(tmp_path / "en.conll", 10), tmp_path / "de.spacy"
    with pytest.raises(KeyboardInterrupt):
        run_one(source, out, Studious(second_trap="N9"))
    (tmp_path / "de.spacy.partial/shards/000002").write_bytes(b"damaged")
    run_one(source, out, job := Studious(log=tmp_path / "log"))
    assert sum(note.startswith("again") for note in job.noted()) == 10


def test_workers_share_the_second_pass(tmp_path, monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    source = write_corpus(tmp_path / "en.conll", 10)
    run_one(source, tmp_path / "de.spacy", Studious(), running={"workers": 2})
    assert scores(tmp_path / "de.spacy") == {0.1}
