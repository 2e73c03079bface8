"""`spacy-codec export`: both kinds, as spaCy pipelines, as packages, and as deploy.md uses them."""

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pytest
import spacy
from learn.records import record, spans, write
from review.guesses import codec
from spacy.cli.package import package
from spacy.training import Example
from tokenizers import Tokenizer

from spacy_codec import CodecError

PEOPLE, PLACES = ("Ann", "Bob", "Eve", "Max", "Ann Eve"), ("Rome", "Oslo", "Lima")
ENDINGS = ("", " and met", " in the", " of the Dutch", " .")
RECORDS = [
    record(f"[{who}|PER] {verb} [{where}|LOC]{ending}", intent=intent)
    for who, (verb, intent), where, ending in product(
        PEOPLE, (("saw", "sight"), ("left", "exit")), PLACES, ENDINGS
    )
]
RECORDS += [record("ไป" * n + "[ลำปาง|LOC]" + "กัน" * (n % 3), intent="exit") for n in range(1, 13)]
TEXTS = [each["text"] for each in RECORDS[::7]]
TEXTS += ["", " ", "Ann\n\nEve saw", "ann saw rome", "\u200b", "Bob saw Oslo . " * 150]


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    """It holds a `model` for spans and classes, and its exports `full` and `small`."""
    folder = tmp_path_factory.mktemp("exports")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write("train.jsonl", RECORDS)
        write("test.jsonl", [record("[Bob|PER] saw [Zanzibar|LOC] in [Rome|LOC]", intent="sight")])
        Path("private.txt").write_text("Ann saw Quixotic\n")
        codec(
            f"train train.jsonl model --lang sw --encoder {encoder} --effort 0.6 --test test.jsonl"
        )
        codec("export model full")
        files = "--text train.jsonl --text private.txt --test test.jsonl"
        Path("report").write_text(codec(f"export model small --small {files} --effort 0.3"))
    return folder


@pytest.fixture(scope="module", params=["full", "small"])
def nlp(request, folder):
    return spacy.load(folder / request.param)


def result(doc):
    ents = [(ent.start, ent.end, ent.label_, ent._.codec_score) for ent in doc.ents]
    return ents, {name: round(prob, 5) for name, prob in doc.cats.items()}


@pytest.mark.parametrize(
    ("text", "wanted", "intent"),
    [
        ("Ann Eve saw Oslo", [("Ann Eve", "PER"), ("Oslo", "LOC")], "sight"),
        ("BOB LEFT ROME", [("BOB", "PER"), ("ROME", "LOC")], "exit"),
        ("ไปลำปางกัน", [("ลำปาง", "LOC")], "exit"),
        ("Bob saw Oslo . " * 150, [("Bob", "PER"), ("Oslo", "LOC")] * 150, "sight"),
    ],
    ids=["plain", "capitals", "unspaced", "long"],
)
def test_it_finds_spans_and_classes_with_confidences(nlp, text, wanted, intent):
    doc = nlp(text)
    assert (spans(doc.ents), max(doc.cats, key=doc.cats.get)) == (wanted, intent)
    assert all(0 < ent._.codec_score <= 1 for ent in doc.ents)


def test_the_result_is_the_same_however_it_is_run(nlp):
    wanted = [result(nlp(text)) for text in TEXTS]
    with ThreadPoolExecutor(4) as pool:
        assert list(map(result, pool.map(nlp, TEXTS))) == wanted
    nlp.to_disk("again")
    for copy in (nlp, pickle.loads(pickle.dumps(nlp)), spacy.load("again")):
        assert list(map(result, copy.pipe(TEXTS))) == wanted
    threaded = spacy.load("again", config={"components.ner.threads": 2})
    assert result(threaded.from_bytes(nlp.to_bytes())(TEXTS[-1])) == wanted[-1]
    assert list(map(result, threaded.pipe(TEXTS, n_process=2, batch_size=8))) == wanted


def test_it_is_sourced_after_another_component_and_scored(nlp):
    other = spacy.blank("en")
    other.add_pipe("entity_ruler").add_patterns([{"label": "SHIP", "pattern": "Oslo"}])
    other.add_pipe("ner", source=nlp)
    assert spans(other("Bob saw Oslo").ents) == [("Bob", "PER"), ("Oslo", "SHIP")]
    gold = {"entities": [(0, 3, "PER"), (8, 12, "LOC")]}
    assert (
        other.evaluate([Example.from_dict(other.make_doc("Bob saw Oslo"), gold)])["ents_f"] == 0.5
    )


def test_the_report_and_the_meta_have_the_measures_and_the_teachers_sources(folder):
    report = (folder / "report").read_text()
    assert re.search(r"Size: +0\.\d MB\n +Speed: +[\d,]+ tokens a second", report)
    assert re.search(r"Agreement: +span F1 (100|9\d)\.\d, accuracy 100.0 .* 20 held-out", report)
    assert "accuracy 100.0 on test.jsonl, where the original has 100.0" in report
    assert "cc-by-nc-4.0" in report
    model, small = (spacy.util.load_meta(folder / x / "meta.json") for x in ("model", "small"))
    assert small["sources"][:-3] == model["sources"]
    assert [x["name"] for x in small["sources"][-3:]] == [
        "train.jsonl",
        "private.txt",
        "test.jsonl",
    ]
    scores = json.loads(codec(f"evaluate {folder}/small {folder}/test.jsonl --json"))
    assert scores["f1"] == pytest.approx(100 * small["performance"]["ents_f"])


def test_the_tokenizer_by_itself_composes_accents_as_the_pipeline_does(folder):
    normalizer = Tokenizer.from_file(str(folder / "small/ner/tokenizer.json")).normalizer
    assert normalizer.normalize_str("Lome\u0301") == normalizer.normalize_str("Lomé")


def test_no_file_has_a_word_of_the_texts(folder):
    files = [path.read_bytes() for path in folder.glob("*/**/*") if path.is_file()]
    assert not any(word in content for content in files for word in (b"Quixotic", b"Zanzibar"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model out --small", "--small needs text"),
        ("model out --small --text private.txt", "needs at least 50"),
        ("model out --text absent.txt", "no such file"),
        ("model out --text test.jsonl --test test.jsonl", "no text but what --test has"),
        ("model out --test private.txt", "has no labels"),
        ("small out", "not a model that `spacy-codec train` wrote"),
        ("model/ner out", "Name the folder that `train` wrote"),
        ("model out --min-agreement 0.8", "out of 100"),
        ("model model", "would change the input"),
        ("model report", "is a file"),
        ("model out --small --text train.jsonl --effort 0.01 --min-agreement 99", "times as many"),
    ],
)
def test_what_cannot_be_exported_well_is_refused(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    assert message in codec(f"export {arguments}", 1)
    assert not Path("out").exists()


def test_an_export_is_not_trained_further(folder, train):
    assert "is an export" in train(f"--encoder {folder}/full", 1)


def test_a_newer_or_incomplete_export_is_refused(folder):
    shutil.copytree(folder / "small", "copy")
    Path("copy/ner/model.onnx").unlink()
    with pytest.raises(CodecError, match=r"lacks its model\.onnx"):
        spacy.load("copy")
    Path("copy/ner/export.json").write_text('{"version": 2}')
    with pytest.raises(CodecError, match="newer spacy-codec"):
        spacy.load("copy")


ALONE = """
import importlib.util, multiprocessing, pickle, spacy

if __name__ == "__main__":
    assert not any(map(importlib.util.find_spec, ["torch", "transformers", "spacy_codec"]))
    for nlp in (spacy.load("xx_tagger_small"), __import__("xx_tagger_full").load()):
        nlp = pickle.loads(pickle.dumps(nlp))
        docs = nlp.pipe(["Bob left Oslo", "ไปลำปางกัน"], n_process=2, batch_size=1)
        print([(ent.label_, ent._.codec_score > 0) for doc in docs for ent in doc.ents])
"""


def test_wheels_run_side_by_side_without_torch_or_spacy_codec(folder):
    def run(*command, **settings):
        return subprocess.check_output(command, text=True, **settings)

    [line] = re.findall(r"Package: +python (.*)", (folder / "report").read_text())
    shutil.copytree(folder / "small", "small")
    run(sys.executable, *line.split())
    [wheel] = Path().glob("*/dist/*.whl")
    # The second package is only laid out, as building it would show nothing new.
    package(
        folder / "full", Path(), code_paths=[folder / "full/ner/standalone.py"], create_sdist=False
    )
    [second] = Path().glob("*_full-*")
    shutil.copy(second / "meta.json", second / "xx_tagger_full")
    clean = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    run(sys.executable, "-m", "venv", "--without-pip", "fresh")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        "fresh",
        "install",
        "--no-compile",
        wheel,
        env=clean,
    )
    Path(second, "script.py").write_text(ALONE)
    printed = run("fresh/bin/python", second / "script.py", env=clean)
    assert printed.splitlines() == [str([("PER", True), ("LOC", True), ("LOC", True)])] * 2


def test_the_deployment_guides_examples_run(folder):
    from fastapi.testclient import TestClient

    shutil.copytree(folder / "small", "small")
    page = (Path(__file__).parents[2] / "docs/deploy.md").read_text("utf-8")
    page = page.replace("Anna Weber", "Ann Eve").replace("wohnt in München", "saw Oslo")
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", page.replace('"de_news"', '"small"'), re.DOTALL
    ):
        exec(example, names)
    [reply] = TestClient(names["app"]).post("/tag", json=["Bob left Oslo"]).json()
    assert [(x["text"], x["label"]) for x in reply["entities"]] == [("Bob", "PER"), ("Oslo", "LOC")]
    assert {"PERSON": "Ann Eve", "PHONE_NUMBER": "+49 30 901820"}.items() <= names["found"].items()
    assert names["tags"] == ["B-PER", "I-PER", "O", "B-LOC"]
