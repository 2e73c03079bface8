"""A hub model gets a new commit while a run is unfinished."""

import json
import shutil
from pathlib import Path

import pytest
import tiny
from huggingface_hub import constants
from review.guesses import codec

from spacy_codec.runner.journal import Journal

OLD, NEW = "a" * 40, "b" * 40
LINE = (
    "project en.conll de.conll --to de --shard-size 1 --evidence model,encoder "
    "--model our/placer --translator our/writer --encoder our/reader "
    "--flagged keep --incomplete keep"
)


@pytest.fixture(autouse=True)
def stopped_run(tmp_path, monkeypatch, tiny_nllb):
    monkeypatch.chdir(tmp_path)
    Path("en.conll").write_text("Anna B-PER\nleft O\n\nBerlin B-LOC\nwon O\n")
    bert = tiny.bert("bert", layers=3)
    for name, folder in (("placer", tiny_nllb), ("writer", tiny_nllb), ("reader", bert)):
        for commit in (OLD, NEW):
            shutil.copytree(folder, f"hub/models--our--{name}/snapshots/{commit}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    publish(OLD)
    save = Journal.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise OSError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "save", save_and_stop)
        codec(LINE, 1)
    publish(NEW)


def publish(commit):
    for model in Path("hub").iterdir():
        (model / "refs").mkdir(exist_ok=True)
        (model / "refs/main").write_text(commit)


def commits():
    models = json.loads(Path("de.conll.manifest.json").read_bytes())["models"]
    return {models["revision"], models["encoder_revision"], models["translator"].split()[1]}


def test_the_run_resumes_with_the_commits_that_it_began_with():
    for weights in Path("hub").glob(f"*/snapshots/{NEW}/model.safetensors"):
        weights.unlink()
    codec("project en.conll other.conll --to de --model our/placer --evidence model", 1)
    assert "1 of 2 records are done" in codec(LINE)
    assert commits() == {OLD}


def test_a_commit_that_is_gone_is_named_and_a_restart_takes_the_latest():
    shutil.rmtree(f"hub/models--our--placer/snapshots/{OLD}")
    message = codec(LINE, 1)
    assert OLD in message and "--restart" in message
    codec(f"{LINE} --restart")
    assert commits() == {NEW}
