"""What a user moves, commits or uploads: it costs no translation, and gives nothing away."""

import json
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import datasets
import pytest
import spacy
import tiny
from review.guesses import codec
from scripted import GERMAN

from spacy_codec import formats
from spacy_codec.pipeline.functions import import_code
from spacy_codec.runner.shards import read_shards
from spacy_codec.translate.translators.model import ModelTranslator

TEXTS = list(GERMAN)
ROWS = [{"text": x, "spans": [{"start": 0, "end": x.index(" "), "label": "PER"}]} for x in TEXTS]
CODE = """
import os, spacy, scripted

@spacy.registry.misc("test_shared")
def translate(texts):
    if os.environ.get("FAIL_ON") in texts:
        raise ConnectionError("The service is down.")
    open("asked", "a").writelines(text + "\\n" for text in texts)
    return ["" if "Oslo" in text and os.environ.get("SKIP") else scripted.translated(text) for text in texts]
"""  # noqa: E501
HOW = "--to de --method match --translator test_shared --code own.py"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    import_code.cache_clear()
    Path("own.py").write_text(CODE)
    Path("en.jsonl").write_text("\n".join(map(json.dumps, ROWS)))


def asked():
    """Return the sentences that were sent to the translator since the last call."""
    log = Path("asked")
    texts = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [text for text in texts if text in GERMAN]


def move_to(name):
    """Copy the project, as git or another machine would, so that its files' times change too."""
    os.chdir(shutil.copytree(Path.cwd(), Path.cwd().with_name(name), copy_function=shutil.copy))
    import_code.cache_clear()


def test_moving_and_renaming_cost_no_translation():
    codec(f"project en.jsonl de.jsonl {HOW}")
    assert asked() == TEXTS
    move_to("elsewhere")
    Path("own.py").rename("mine.py")
    Path("other.jsonl").write_text("\n".join(map(json.dumps, ROWS[::-1])))
    codec(f"project other.jsonl new.conll {HOW.replace('own.py', str(Path('mine.py').resolve()))}")
    assert not asked() and len(list(formats.read("new.conll", "de"))) == 4


def test_an_unfinished_run_resumes_elsewhere_though_its_paths_were_absolute(monkeypatch):
    Path("terms.csv").write_text("source,target\nsofa,Sofa\n")
    line = "project {0}/en.jsonl {0}/de.jsonl --glossary {0}/terms.csv --shard-size 2 " + HOW
    monkeypatch.setenv("FAIL_ON", TEXTS[3])
    codec(line.format(Path.cwd()), 1)
    assert asked() == TEXTS[:2]
    monkeypatch.delenv("FAIL_ON")
    move_to("elsewhere")
    assert "2 of 4 records are done" in codec(line.format(Path.cwd()))
    assert asked() == TEXTS[2:]


def test_a_local_model_is_known_by_its_content(tiny_nllb, monkeypatch):
    shutil.copytree(tiny_nllb, "model")
    how = "--to de --method match --beams 1 --flagged keep --incomplete keep"
    codec(f"project en.jsonl de.jsonl {how} --model model")
    move_to("elsewhere")
    monkeypatch.setattr(ModelTranslator, "_translate", None)
    codec(f"project en.jsonl new.jsonl {how} --model {Path('model').rename('renamed').resolve()}")
    assert Path("new.jsonl").read_bytes() == Path("de.jsonl").read_bytes()


def test_a_restart_costs_another_input_nothing():
    Path("few.jsonl").write_text(json.dumps(ROWS[0]))
    codec(f"project en.jsonl de.jsonl {HOW}")
    codec(f"project few.jsonl few.de.jsonl {HOW} --restart")
    codec(f"project en.jsonl de.conll {HOW}")
    assert asked() == [*TEXTS, TEXTS[0]]


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


@pytest.mark.skipif(not shutil.which("git"), reason="It needs git.")
def test_git_takes_no_side_file_that_holds_texts(monkeypatch):
    git("init")
    Path(".gitignore").write_text("asked\n__pycache__")
    datasets.Dataset.from_list(ROWS).to_parquet("trips/data/train.parquet")
    git("add", "-A")
    before = set(git("ls-files").split())
    monkeypatch.setenv("SKIP", "1")
    for output in ("de.jsonl", "out/de.jsonl"):
        codec(f"project en.jsonl {output} {HOW}")
    codec(f"project trips reisen {HOW}")
    monkeypatch.setenv("FAIL_ON", TEXTS[3])
    codec(f"project en.jsonl half/de.jsonl {HOW} --shard-size 2", 1)
    assert Path("de.jsonl.left-out.jsonl").exists() and Path("half/de.jsonl.partial").exists()
    git("add", "-A")
    corpora = {f"{x}de.jsonl{y}" for x in ("", "out/") for y in ("", ".manifest.json")}
    dataset = {"reisen/README.md", "reisen/data/train-00000-of-00001.parquet"}
    assert set(git("ls-files").split()) - before == {*corpora, *dataset, "out/.gitignore"}


def contents(path):
    """Return a file's bytes, with what DocBins have compressed."""
    if path.suffix == ".projections":
        shards = list(read_shards(path))
        return repr([(x.models, [doc.user_data for doc in x.docs()]) for x in shards]).encode()
    return zlib.decompress(path.read_bytes()) if path.suffix == ".spacy" else path.read_bytes()


def test_no_output_holds_an_absolute_path(tiny_nllb, tmp_path):
    here, out = Path.cwd(), tmp_path / "out"
    shutil.copytree(tiny_nllb, "model")
    Path("model/README.md").write_text("---\nlicense: mit\n---\n")
    tiny.bert("encoder", layers=3)
    spacy.blank("en").to_disk("names")
    Path("terms.csv").write_text("source,target\nsofa,Sofa\n")
    Path("de.txt").write_text("\n".join(GERMAN.values()))
    Path("en.txt").write_text("\n".join(TEXTS))
    Path("broken.jsonl").write_text(Path("en.jsonl").read_text() + "\n{")
    datasets.DatasetDict(train=datasets.Dataset.from_list(ROWS)).save_to_disk("trips")
    models = f"--model {here}/model --encoder {here}/encoder --beams 1"
    how = f"{models} --glossary {here}/terms.csv --flagged keep --incomplete keep --min-score 0"
    bitext = f"--bitext {here}/en.txt {here}/de.txt"
    for line in [
        f"project {here}/broken.jsonl {out}/de.spacy --to de {how} {bitext} --skip-invalid",
        f"project {here}/en.jsonl {out}/de.jsonl --to de --onto {here}/de.txt {how} "
        f"--report {out}/de.html --nlp {here}/names",
        f"correct {out}/de.jsonl {out}/de.jsonl {out}/fixed.spacy --report {out}/fixed.html",
        f"project {here}/en.jsonl {out}/again.jsonl --to de {how} --reuse {out}/fixed.spacy",
        f"project {here}/trips {out}/reisen --to de {how} --translator {here}/model",
        f"backtranslate {here}/en.jsonl {out}/back.jsonl --via de {how} --back-model {here}/model",
        f"finetune {here}/en.jsonl {out}/tuned --to de --onto de.txt --method match {models}",
    ]:
        codec(line)
    files = [path for path in out.rglob("*") if path.is_file()]
    assert [path for path in files if str(tmp_path).encode() in contents(path)] == []
    assert "| translator | model |  | mit |" in (out / "reisen/README.md").read_text()
    assert next(formats.read(out / "de.spacy", "de"))._.codec_alignment is not None
