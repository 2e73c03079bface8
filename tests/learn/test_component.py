"""`codec_tagger` on raw text, among other components, and as a trainable pipe."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
from learn.records import LINES, spans, write
from review.guesses import codec, parse
from spacy.cli.train import train as spacy_train
from spacy.training import Example

from spacy_codec import CodecError

NAMES = [f"[{a} {b}|PER] saw [Rome|LOC]" for a in ("Ann", "Bob") for b in ("Eve", "Max")]


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write(folder / "train.jsonl", [*LINES, *NAMES, "[Ann Eve|PER] 's Bank", "the and of ."])
    codec(f"train {folder}/train.jsonl {folder}/out --lang de --encoder {encoder}")
    return folder / "out"


def examples(nlp, lines, **cats):
    pairs = map(parse, lines)
    return [Example.from_dict(nlp.make_doc(x), {"entities": own, "cats": cats}) for x, own in pairs]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Ann Eve saw", ["Ann Eve"]),
        ("Ann\n\nEve saw", ["Ann", "Eve"]),
        ("Ann \r\n \r\nEve saw", ["Ann", "Eve"]),
        ("Ann Eve \u200b saw", ["Ann Eve"]),
        ("\ufeffAnn Eve\u200b saw\u200bRome\u200e", ["Ann Eve", "Rome"]),
        ("\u200b", []),
        ("Ann E\xadve saw", ["Ann E\xadve"]),
        ("Ann Eve's Bank", ["Ann Eve"]),
        ("ann eve saw rome", ["ann eve", "rome"]),
        ("ANN EVE SAW ROME", ["ANN EVE", "ROME"]),
    ],
)
def test_raw_text_is_safe(model, text, wanted):
    doc = spacy.load(model)(text)
    assert ([ent.text for ent in doc.ents], doc.text) == (wanted, text)


def test_blocked_tokens_are_left_alone(model):
    nlp = spacy.load(model)
    doc = nlp.make_doc("Ann saw Rome")
    doc.set_ents([], blocked=[doc[:1]], default="missing")
    assert spans(nlp(doc).ents) == [("Rome", "LOC")]
    assert [token.ent_iob_ for token in doc] == ["B", "O", "B"]


def test_a_blank_component_is_initialised_and_updated(encoder):
    nlp = spacy.blank("de")
    pipe = nlp.add_pipe("codec_tagger", config={"encoder": encoder})
    gold = examples(nlp, LINES[::2], sight=1.0, exit=0.0)
    with pytest.raises(CodecError, match="untrained"):
        nlp.update(gold)
    assert (pipe.add_label("SHIP"), pipe.add_label("SHIP")) == (1, 0)
    optimizer = nlp.initialize(lambda: gold)
    assert set(pipe.labels) == {"LOC", "PER", "SHIP", "sight", "exit"}
    losses = [nlp.update(gold, sgd=optimizer)["codec_tagger"] for _ in range(40)]
    assert losses[-1] < losses[0] / 10
    assert nlp.evaluate(gold)["ents_f"] == 1 and nlp("Ann saw Rome").cats["sight"] > 0.9


def test_a_loaded_model_learns_a_label_and_saves_and_pickles_what_it_holds(model):
    shutil.copytree(model, "own")
    nlp = spacy.load("own")
    nlp("Ann saw Rome")
    nlp.get_pipe("ner").add_label("NORP")
    gold = examples(nlp, [*LINES[:4], "[Ann|PER] saw the [Dutch|NORP]"])
    for _ in range(80):
        nlp.update(gold)
    pickled = pickle.dumps(nlp)
    nlp.to_disk("own")
    loaded = spacy.load("own")
    shutil.rmtree("own")
    for each in (nlp, loaded, pickle.loads(pickled)):
        assert spans(each("Ann saw the Dutch").ents) == [("Ann", "PER"), ("Dutch", "NORP")]


def test_spacy_train_trains_it(encoder):
    write("train.jsonl", LINES)
    codec("convert train.jsonl train.spacy")
    nlp = spacy.blank("de")
    nlp.add_pipe("codec_tagger", "ner", config={"encoder": encoder})
    nlp.config.to_disk("config.cfg")
    overrides = {"paths.train": "train.spacy", "paths.dev": "train.spacy"}
    overrides |= {"training.max_steps": 41, "training.eval_frequency": 20}
    spacy_train("config.cfg", "trained", overrides=overrides)
    assert spans(spacy.load("trained/model-best")("Bob saw Oslo").ents) == [
        ("Bob", "PER"),
        ("Oslo", "LOC"),
    ]


SPAWNING = """
import multiprocessing, sys, spacy

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    other = spacy.blank("en")
    other.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": "Ann"}])
    for nlp in (other, spacy.load(sys.argv[1])):
        docs = nlp.pipe(["Ann saw Rome"] * 2, n_process=2, batch_size=1)
        print([(ent.text, bool(ent._.codec_score)) for doc in docs for ent in doc.ents[-1:]])
"""


def test_workers_can_be_spawned_for_this_and_for_any_other_pipeline(model):
    """macOS and Windows start them so, and then all that is registered is pickled."""
    Path("script.py").write_text(SPAWNING)
    printed = subprocess.check_output([sys.executable, "script.py", model], text=True)
    assert printed.splitlines() == [str([("Ann", False)] * 2), str([("Rome", True)] * 2)]
