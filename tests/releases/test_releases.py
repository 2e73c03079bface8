"""What earlier releases stored still opens. Each folder was written by the release of its name."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app
from spacy_codec.models.commits import at_commits
from spacy_codec.pipeline.extensions import get_projection
from spacy_codec.projection import weights
from spacy_codec.report import show

T5 = "google-t5/t5-small"
COMMIT = "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"
ENTITIES = [("Italien", "LOC"), ("Anna Weber", "PER")]
BARE = """
import spacy_codec
from spacy.tokens import DocBin
from spacy.vocab import Vocab

spacy_codec.register_extensions()
[doc] = DocBin().from_disk("sources.spacy").get_docs(Vocab())
print(doc._.projected.ents)
"""


@pytest.fixture(autouse=True, params=["0.1.0"])
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "old"))


def entities(doc):
    return [(ent.text, ent.label_) for ent in doc.ents]


def test_source_docs_keep_their_projection_and_lose_no_key():
    [doc] = DocBin().from_disk("sources.spacy").get_docs(spacy.blank("en").vocab)
    old, new = doc.user_data["codec"], get_projection(doc)
    assert old["version"] == 1 and old.keys() < new.keys()
    for key in ("placed", "dropped"):
        assert all(a.items() < b.items() for a, b in zip(old[key], new[key], strict=True))
    assert entities(doc._.projected) == ENTITIES
    assert "".join(token.ent_iob_ or "?" for token in doc._.projected) == "????B?BIOO"


def test_one_call_gives_the_extensions_to_a_program_with_no_pipeline():
    assert subprocess.check_output([sys.executable, "-c", BARE]) == b"(Italien, Anna Weber)\n"


def test_a_corpus_keeps_its_scores_and_losses():
    [doc] = formats.read("corpus.spacy", "de")
    assert entities(doc) == ENTITIES and all(ent._.codec_score > 0.5 for ent in doc.ents)
    assert [span["text"] for span in doc._.codec_dropped] == ["Mozambique"]
    assert "not_in_translation" in show(doc)


def test_a_pipeline_keeps_its_weights_and_projects():
    nlp = spacy.load("pipeline", exclude=["tokenizer", "vocab"])
    own = weights.load(json.loads(Path("weights.json").read_bytes()))
    assert nlp.get_pipe("codec_projector").method.ranker == own != weights.shipped()
    doc = nlp.make_doc("We flew to Italy.")
    doc.ents = [doc.char_span(11, 16, "LOC")]
    assert entities(nlp(doc)._.projected) == ENTITIES[:1]


def test_a_half_finished_run_resumes_and_is_then_up_to_date():
    line = f"project en.jsonl half.conll --to de --model {T5} --translator {T5} --shard-size 2"
    arguments = [*line.split(), "--device", "cpu", "--precision", "float32"]
    result = CliRunner().invoke(make_app(), arguments, catch_exceptions=False)
    assert "2 of 4 records are done" in result.stderr and "Wrote 4 of 4" in result.stderr
    sources, targets = formats.read("en.jsonl", "en"), formats.read("half.conll", "de")
    for source, target in zip(sources, targets, strict=True):
        assert sorted(e.label_ for e in target.ents) == sorted(e.label_ for e in source.ents)
    models = json.loads(Path("half.conll.manifest.json").read_bytes())["models"]
    assert models["revision"] == COMMIT
    with at_commits({T5: COMMIT}):  # The hub may have a newer one.
        assert "up to date" in CliRunner().invoke(make_app(), arguments).stderr
