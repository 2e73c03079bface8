"""Pipelines and Docs in other processes."""

import json
import pickle
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest
import spacy
import tiny
from spacy.cli._util import app
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_codec import CodecError
from spacy_codec.pipeline.extensions import RESULT
from spacy_codec.projection.weights import dump, shipped

TEXT = "Only France and Britain backed the proposal."
CONFIG = """
[nlp]
lang = "en"
pipeline = ["projector"]
[components]
[components.projector]
factory = "codec_projector"
model = "{model}"
target_lang = "sw"
beams = 1
evidence = "model"
flagged = "keep"
"""
LOAD = """
import json, sys, spacy
from spacy.tokens import DocBin

def show(doc):
    target = doc._.projected
    ents = [[e.text, e.label_, e.id_, e._.codec_score, e._.codec_source] for e in target.ents]
    return [target.lang_, target.text, ents, [span["reason"] for span in doc._.codec_dropped]]

if __name__ == "__main__":
    vocab = spacy.blank("en").vocab
    assert "spacy_codec.models.model" not in sys.modules
    docs = list(DocBin().from_disk("docs.spacy").get_docs(vocab))
    sys.path.insert(0, "packages/en_codec-1.0")
    docs += [spacy.load("saved")(docs[0].text), __import__("en_codec").load()(docs[0].text)]
    print(json.dumps([*map(show, docs), show(spacy.load("assembled")(docs[0].text))[:2]]))
"""


def run(code, *arguments):
    """The timeout only turns a hang into a failure."""
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.check_output(command, text=True, timeout=300)


def test_saved_pipelines_and_docs_work_in_a_new_process(make_nlp, tiny_nllb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nlp = make_nlp(target_lang="sw", rename={"GPE": "LOC"})
    doc = nlp(TEXT)
    nlp.to_disk("saved")
    DocBin(store_user_data=True, docs=[doc]).to_disk("docs.spacy")
    (tmp_path / "config.cfg").write_text(CONFIG.format(model=tiny_nllb))
    (tmp_path / "packages").mkdir()
    for line in (
        "assemble config.cfg assembled",
        "package saved packages --name codec --version 1.0 --build none",
    ):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    package = tmp_path / "packages/en_codec-1.0"
    shutil.copy(package / "meta.json", package / "en_codec")  # As its setup.py does.
    meta = json.loads((package / "meta.json").read_text())
    assert any(name.replace("_", "-").startswith("spacy-codec") for name in meta["requirements"])
    exec(LOAD, namespace := {"__name__": "here"})
    wanted = namespace["show"](doc)
    assert len(wanted[2]) + len(wanted[3]) == 2
    assert json.loads(run(LOAD)) == [wanted, wanted, wanted, wanted[:2]]


WORKERS = """
import gc, sys, spacy, torch
torch.set_num_threads(2)
encoder, first, *others = sys.argv[1:]

def make(model, **config):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "Berlin"}])
    config |= {"model": model, "beams": 1, "encoder": encoder, "method_config": {"sure": 1}}
    nlp.add_pipe("codec_projector", config=config)
    return nlp

def project(nlp, **options):
    given = [(f"Train {n} left Berlin.", n) for n in range(4)]
    found = nlp.pipe(given, as_tuples=True, batch_size=1, **options)
    return [(doc.text, doc._.projected.text, len(doc.ents), n) for doc, n in found]

torch.ones(500, 500).exp().sum()
for output in ("source", "target"):
    nlp = make(first, output=output)
    assert project(nlp) == project(nlp, n_process=2)
del nlp
# The workers now let go of a model whose threads are in the parent.
nlp = make(others[0], translator=others[1])
spacy.Language.component("collect", func=lambda doc: [gc.collect(), doc][1])
nlp.add_pipe("collect")
print(len(project(nlp, n_process=2)))
"""


def test_workers_can_be_forked_after_the_model_has_run(checkpoint, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # Spinning threads crawl on a busy machine.
    assert run(WORKERS, tiny.ENCODER, *map(checkpoint, ("nllb", "t5", "flan"))) == "4\n"


@pytest.mark.parametrize(("device", "gpu"), [("auto", False), ("cpu", True), ("auto", True)])
def test_a_fork_is_refused_only_if_it_would_use_a_gpu(make_nlp, monkeypatch, device, gpu):
    projector = make_nlp(device=device).get_pipe("codec_projector")
    projector._pid = -1
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    monkeypatch.setattr("torch.cuda._is_in_bad_fork", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: gpu)
    refused = pytest.raises(CodecError, match="cannot share a GPU")
    with refused if gpu and device == "auto" else nullcontext():
        assert list(projector.pipe([])) == []


def test_a_pickled_component_leaves_its_model_behind(make_nlp):
    nlp = make_nlp()
    wanted = nlp(TEXT)._.projected.text
    data = pickle.dumps(nlp.get_pipe("codec_projector"))
    assert len(data) < 2000 and pickle.loads(data)(nlp.make_doc(TEXT))._.projected.text == wanted


def test_ranker_weights_are_saved_with_the_pipeline(make_nlp, tmp_path):
    ranker = dump(replace(shipped(), absent={"bias": 9.0}))
    (weights := tmp_path / "weights.json").write_text(json.dumps(ranker))
    nlp = make_nlp(weights=str(weights))
    nlp.to_disk(tmp_path / "saved")
    weights.unlink()
    for loaded in (
        spacy.load(tmp_path / "saved"),
        make_nlp(weights=str(weights)).from_bytes(nlp.to_bytes()),
    ):
        assert dump(loaded.get_pipe("codec_projector").method.ranker) == ranker
    loaded = spacy.load(tmp_path / "saved", config={"components.codec_projector.weights": None})
    assert loaded.get_pipe("codec_projector").method.ranker == shipped()


def test_what_a_newer_version_saved_is_refused(make_nlp):
    nlp = make_nlp()
    with pytest.raises(CodecError, match="Upgrade spacy-codec"):
        nlp.get_pipe("codec_projector").from_bytes(b'{"version": 99}')
    doc = nlp("")
    doc.user_data[RESULT]["version"] = 99
    with pytest.raises(CodecError, match="Upgrade spacy-codec"):
        _ = doc._.projected
