"""Runs that commits d7fa0dd and f360d0b wrote: version 1 of replies, and 3 of projections."""

import shutil
from pathlib import Path

import pytest
import spacy
from scripted import GERMAN
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app
from spacy_codec.pipeline.functions import import_code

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


@pytest.fixture
def caches(asked, tmp_path, monkeypatch):
    """What commit f360d0b left, in another folder than it was made in."""
    old = Path(__file__).with_name("f360d0b-caches")
    monkeypatch.chdir(shutil.copytree(old, tmp_path / "moved"))
    import_code.cache_clear()


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_cache_that_was_named_by_paths_serves_the_same_code_anywhere(caches, is_edited):
    Path("en.jsonl").rename("renamed.jsonl")
    Path("own.py").write_text(Path("own.py").read_text() + "# Edited." * is_edited)
    how = "--to de --method match --translator test_kept --code own.py"
    assert len(entities_after(f"project renamed.jsonl de.jsonl {how}", "de.jsonl")) == 4
    assert Path("asked").exists() == is_edited


def test_a_dataset_gives_up_its_cache_and_side_files_and_pays_for_nothing(
    caches, asked, monkeypatch
):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", Path("cache"))
    split = "reisen/data/train-00000-of-00001.parquet"
    assert len(entities_after(f"project trips reisen {HOW}", split)) == 4 and not asked
    shared = {path.name for path in Path("reisen").rglob("*") if path.is_file()}
    assert {name for name in shared if not name.startswith("README.md")} == {Path(split).name}
