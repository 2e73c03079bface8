"""A job that learns from the whole corpus, and then revises each shard."""

import pytest
from runner.cheap import Rescoring, run_one, write_corpus

from spacy_codec import formats


def test_rescoring_knows_the_whole_corpus_and_an_interruption_repeats_no_shard(tmp_path):
    source, out = write_corpus(tmp_path / "en.conll", 10), tmp_path / "de.spacy"
    with pytest.raises(KeyboardInterrupt):
        run_one(source, out, Rescoring(second_trap="N9"))
    run_one(source, out, job := Rescoring(log=tmp_path / "log"))
    assert job.noted() == ["load"]
    assert {ent._.codec_score for doc in formats.read(out, "de") for ent in doc.ents} == {0.1}
