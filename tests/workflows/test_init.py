"""From the wheel to a tagger, outside the checkout."""

import json
import os
import re
import shutil
import zipfile
from pathlib import Path

import pytest
import spacy
from review.guesses import codec
from weasel.util import load_project_config
from workflows.running import python

ROOT = Path(__file__).parents[2]
T5 = "google-t5/t5-small"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, built by way of the source distribution and unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    unwanted = shutil.ignore_patterns(".*", "output", "assets", "*.egg-info")
    python("-m", "build", shutil.copytree(ROOT, folder / "source", ignore=unwanted))
    [wheel] = folder.glob("source/dist/*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def run(site, monkeypatch, shallow_encoder):
    python("-m", "spacy_codec", "init", "mine", "--to", "de", "--model", T5, path=site)
    monkeypatch.chdir("mine")
    quick = "--vars.ner.encoder", shallow_encoder, "--vars.ner.training", " --effort 0.5"
    return lambda *arguments: python("-m", "spacy", "project", "run", *arguments, *quick, path=site)


def requirements(wheel):
    return " ".join(json.loads((wheel.parents[1] / "meta.json").read_bytes())["requirements"])


def test_translate_train_ends_in_a_package_that_tags_german(run):
    run("translate-train", ".", "--vars.ner.name", "german")
    meta = json.loads(Path("output/ner/model-best/meta.json").read_bytes())
    assert [meta["spacy_codec"]["records"][name] for name in ("corpus", "source")] == [60, 60]
    assert {"apache-2.0"} <= {x.get("license") for x in meta["sources"] if x["name"] == T5}
    scored = json.loads(Path("output/ner/scores.json").read_bytes())["ents_f"]
    assert scored == pytest.approx(meta["performance"]["ents_f"]) and scored > 0.5
    (package,) = Path("output/packages").glob("*/dist/*.whl")
    assert "onnxruntime" in requirements(package) and "spacy-codec" not in requirements(package)
    code = "import de_german; print(de_german.load()('Anna Weber lebt in Italien.').ents)"
    assert python("-c", code, path=package.parents[1]).strip() == "(Anna Weber, Italien)"


def test_every_route_says_how_long_it_takes_and_trains_on_all_the_sources(run):
    back = "--vars.ner.back_model", "google/flan-t5-base"
    printed = run("every-route", ".", "--vars.ner.budget", "8", *back)
    assert re.search(r"Translate 8 English records +about \d+ min", printed)
    meta = json.loads(Path("output/ner/model-best/meta.json").read_bytes())
    facts, sources = meta["spacy_codec"], meta["sources"]
    assert 60 < facts["records"]["corpus"] <= 68 and facts["records"]["text"] == 30
    assert ("annotated.spacy", "text") in {(source["name"], source["role"]) for source in sources}
    assert "Text, round 2" in {stage for stage, *_ in facts["curve"]}
    assert list(Path("output/packages").glob("*/dist/*"))


def test_parallel_text_trains_a_tagger(run):
    run("parallel", ".")
    assert json.loads(Path("output/parallel/scores.json").read_bytes())["ents_f"] > 0.2
    assert list(Path("output/packages").glob("*/dist/*.whl"))


@pytest.mark.parametrize("lang", ["sw", "am", "th"])
def test_a_project_has_all_that_it_names(lang):
    codec(f"init mine --to {lang}")
    config = load_project_config(Path("mine"))
    assert list(config["workflows"]) == [
        "every-route",
        "translate-train",
        "translate-test",
        "parallel",
        "spacy-train",
    ]
    assert config["vars"]["ner"]["to"] == lang and "nllb" in config["vars"]["ner"]["translator"]
    scripts = " ".join(line for command in config["commands"] for line in command["script"])
    assert [
        x for x in re.findall(r"project/[\w/.-]+", scripts) if not Path("mine", x).exists()
    ] == []
    # spaCy joins two variables that are neighbours in a list into one string.
    assert [x for command in config["commands"] for x in command.get("deps", []) if "," in x] == []
    assert ("stand-ins" in scripts) == (lang != "sw")
    training = spacy.util.load_config("mine/project/configs/ner_transformer.cfg")
    tokens = spacy.util.load_model_from_config(training, auto_fill=True).make_doc("ไปไหน")
    assert len(tokens) == (5 if lang == "th" else 1)


def test_init_leaves_a_used_folder_alone_and_refuses_an_unknown_language():
    Path("notes.txt").touch()
    assert "not an empty folder" in codec("init . --to sw", 1)
    assert "swahili" in codec("init mine --to swahili", 1)
    assert os.listdir() == ["notes.txt"]


def examples(page):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(r"```python\n([^`]*)```\s+```\n([^`]*)```", text)


def test_the_readmes_quick_start_prints_what_it_says(capsys):
    shutil.copytree(ROOT / "project/samples", "project/samples")
    readme = (ROOT / "README.md").read_text("utf-8")
    for command in re.findall(r"^spacy-codec ([^#\n]*)", readme, re.MULTILINE)[:3]:
        codec(command + " --effort 0.5" * command.startswith("train"))
    names = {}
    for code, printed in examples("README.md")[:2]:
        exec(code, names)
        assert capsys.readouterr().out == printed


def test_the_components_example_prints_what_it_says(capsys):
    pytest.importorskip("en_core_web_sm")
    code, printed = examples("docs/component.md")[0]
    assert "en_core_web_sm" in code
    exec(code, {})
    assert capsys.readouterr().out == printed
