"""The tagger workflows, as project.yml declares them."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import spacy
import thinc.util
import tiny
import torch
from weasel.util import load_project_config
from workflows.running import python

from spacy_codec import formats

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copy(ROOT / "project.yml", tmp_path)
    shutil.copytree(ROOT / "project", tmp_path / "project")
    monkeypatch.chdir(tmp_path)


def run(workflow, section, **settings):
    overrides = [x for key, value in settings.items() for x in (f"--vars.{section}.{key}", value)]
    return python("-m", "spacy", "project", "run", workflow, ".", *overrides)


def test_events_are_projected_learnt_and_found_with_linked_roles(tiny_nllb, shallow_encoder):
    run("events", "events", test_model=tiny_nllb, encoder=shallow_encoder)
    target, found, given, through = (
        [json.loads(line) for line in Path(f"output/events/{name}.json").read_bytes().splitlines()]
        for name in ("target", "found", "given", "through-english")
    )

    def roles(record):
        events = record["event_mentions"]
        return [
            (e["trigger"]["text"], x["role"], x["text"]) for e in events for x in e["arguments"]
        ]

    assert [role[:2] for role in roles(target[1])] == [("kaufte", "Buyer"), ("kaufte", "Goods")]
    assert sorted(roles(found[1])) == sorted(roles(given[1])) == roles(target[1])
    assert [record["tokens"] for record in through] == [record["tokens"] for record in target]


@pytest.fixture
def encoder(tmp_path):
    """Stored in float16, as mDeBERTa is."""
    return tiny.bert(tmp_path / "encoder", layers=1, dtype=torch.float16)


def test_spacy_transformers_trains_on_a_float16_checkpoint(encoder):
    for name in ("parts/english", "dev"):
        Path("output/ner/parts").mkdir(parents=True, exist_ok=True)
        formats.write(
            formats.read("project/samples/en-dev.jsonl", "en"), f"output/ner/{name}.spacy"
        )
    run("combine", "ner", translated="project/samples/de-test.jsonl")
    run("train-spacy", "ner", encoder=encoder)
    nlp = spacy.load("output/ner/model-best")
    assert nlp.get_pipe("transformer").model.transformer.dtype == torch.float32
    assert nlp("Anna left.").has_annotation("ENT_IOB")


@pytest.mark.parametrize(
    ("epochs", "size", "records", "steps"),
    [(5, 16, 160, 10), (5, 4, 160, 40), (5, 16, 16000, 200), (0, 16, 160, 200), (1, 16, 3, 1)],
)
def test_only_a_short_training_is_scored_more_often(epochs, size, records, steps):
    frequency = runpy.run_path("project/scripts/train.py")["frequency"]
    batcher = {"@batchers": "spacy.batch_by_sequence.v1", "size": size}
    assert frequency({"max_epochs": epochs, "batcher": batcher}, records) == steps


def test_whatever_uses_the_gpu_checks_it_first():
    config = load_project_config(Path(), overrides={"vars.gpu": 77})
    scripts = {command["name"]: command["script"] for command in config["commands"]}
    users = {name for name, script in scripts.items() if " 77" in " ".join(script)}
    assert {scripts[name][0] for name in users} == {"python project/scripts/check_gpu.py 77"}
    assert {steps[0] for steps in config["workflows"].values() if users & {*steps}} == {"check-gpu"}


@pytest.mark.skipif(thinc.util.has_cupy or sys.platform == "darwin", reason="CuPy is not missing")
@pytest.mark.parametrize(("cuda", "remedy"), [("13.0", "install cupy-cuda13x"), (None, "no CUDA")])
def test_a_gpu_without_cupy_is_refused_with_the_remedy(monkeypatch, cuda, remedy):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    check = runpy.run_path("project/scripts/check_gpu.py")["check"]
    check(-1)
    with pytest.raises(SystemExit, match=remedy):
        check(0)


def test_the_papers_table_runs_on_stand_ins(tiny_nllb, encoder, tmp_path):
    files = {
        "conll2003/eng.train": "Anna B-PER\nleft O\nBerlin B-LOC\n\nDutch B-MISC\nwon O\n",
        "conll2003/eng.testa": "Weber B-PER\nwaved O\n",
        "masakhaner2/swa/test.txt": "Anna B-PER\nalikuja O\njana B-DATE\n",
    }
    for name, text in files.items():
        (tmp_path / "assets" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "assets" / name).write_text(text)
    models = dict.fromkeys(("model", "translator", "markers_model"), tiny_nllb)
    models |= dict.fromkeys(("aligner", "encoder"), encoder)
    printed = run("masakhaner", "masakhaner", languages="swa", seeds=1, **models)
    scores = json.loads(Path("output/masakhaner/scores.json").read_bytes())["swa"]
    assert len(scores) == 6
    assert f"| swa | {scores['english'][0]:.1f} (87.7) |" in printed
    assert f"| {scores['test-codec'][0]:.1f} (81.5) |" in printed
    (gold,) = formats.read("output/masakhaner/swa/gold.spacy", "sw")
    assert [ent.label_ for ent in gold.ents] == ["PER"]
