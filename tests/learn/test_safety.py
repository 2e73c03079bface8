"""Defaults that lose no model, leak no text, forget no label and take no guess for gold."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest
import spacy
import torch
from learn.records import LINES, OTHERS, record, spans, write
from review.guesses import codec, corpus
from spacy.tokens import DocBin

TEXT = "Max met Eve in Lima\nBob and the Dutch\nEve saw Ann in Oslo\n"


def entities(text, model="out"):
    return spans(spacy.load(model)(text).ents)


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in Path(folder).rglob("*.*")}


def test_only_the_weights_depend_on_the_names_in_the_text(train):
    for name, output in (("Zorp", "out"), ("Quix", "other")):
        Path("own.txt").write_text(f"Eve met {name}\nBob and {name} left Oslo\n")
        train("--text own.txt --effort 0.3", output=output)
    first, second = contents("out"), contents("other")
    assert first.keys() == second.keys()
    differing = {path.name for path in first if first[path] != second[path]}
    assert differing <= {"model.safetensors", "layers.json", "meta.json"}
    assert not [path for path, content in first.items() if b"Zorp" in content]


def test_the_translation_model_is_named_after_the_component_and_docbin(train, tiny_nllb):
    shutil.copytree(tiny_nllb, "translator")
    Path("translator/README.md").write_text("---\nlicense: cc-by-nc-sa-4.0\n---\n")
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "PER", "pattern": "Anna"}])
    config = {"model": str(Path("translator").resolve()), "evidence": "model", "output": "target"}
    config |= {"flagged": "keep", "min_score": 0, "method_config": {"decline": 1}, "beams": 1}
    nlp.add_pipe("codec_projector", config=config)
    DocBin(docs=nlp.pipe(["Anna left.", "Anna waved."]), store_user_data=True).to_disk("de.spacy")
    shutil.rmtree("translator")
    assert "translator, cc-by-nc-sa-4.0" in train("--effort 0.1", files="de.spacy", lang="de")
    [doc, _] = DocBin().from_disk("de.spacy").get_docs(nlp.vocab)
    assert os.getcwd() not in repr(doc.user_data) + Path("out/meta.json").read_text()


@pytest.mark.parametrize("role", ["--gold people.jsonl", "corpus", "--encoder"])
def test_a_file_that_never_uses_a_label_does_not_erase_it(train, role):
    verbs = ("saw", "left", "met")
    lines = [f"[Max|PER] {verb} {place}" for verb in verbs for place in ("Rome", "Oslo")]
    write("people.jsonl", [f"{line} {end}" for line in lines for end in ("", "and", "in", "of")])
    if role == "--encoder":
        train(output="first")
        train("--encoder first", files="people.jsonl")
    elif role == "corpus":
        train(files="train.jsonl people.jsonl")
    else:
        train(role, lang="en")
    assert entities("Max saw Rome") == [("Max", "PER"), ("Rome", "LOC")]


@pytest.fixture
def chosen(train):
    train()
    Path("own.txt").write_text(TEXT)
    return lambda name, options="": codec(f"choose out own.txt {name} {options}")


def test_guesses_are_no_gold_after_a_copy_other_line_ends_or_a_conversion(train, chosen):
    chosen("todo.jsonl")
    chosen("todo.conll")
    chosen("todo.spacy")
    shutil.copy("todo.jsonl", "copy.jsonl")
    Path("todo.conll").write_bytes(Path("todo.conll").read_bytes().replace(b"\n", b"\r\n"))
    names = ["copy.jsonl", "todo.conll"]
    for source in ("copy.jsonl", "todo.conll", "todo.spacy"):
        for kind in ("conll", "jsonl", "csv", "spacy", "json --output-format label-studio"):
            codec(f"convert {source} {source}.{kind}")
            names.append(f"{source}.{kind.split()[0]}")
    for name in names:
        assert "nobody has reviewed" in train(f"--gold {name}", 1), name
    assert "nobody has reviewed" in train("--test copy.jsonl", 1)
    assert "nobody has reviewed" in codec("evaluate out copy.jsonl", 1)
    assert "cannot say so" in codec("convert copy.jsonl brat --output-format brat", 1)
    codec("convert copy.jsonl brat --output-format brat --suggestions")


def test_a_guess_is_gold_once_it_is_changed_accepted_or_unmarked(train, chosen):
    chosen("todo.jsonl")
    first, second, third = map(json.loads, Path("todo.jsonl").read_text().splitlines())
    first["spans"] = [{"start": 0, "end": len(first["text"]), "label": "PER"}]
    write("todo.jsonl", [first, second, third])
    assert "Only the 1 records" in train("--gold todo.jsonl --effort 0.01")
    assert "3 gold" in train("--gold todo.jsonl --effort 0.01 --suggestions")
    del third["unreviewed"]
    write("todo.jsonl", [first, second | {"answer": "accept"}, third])
    assert "3 gold" in train("--gold todo.jsonl --effort 0.01")


def test_label_studio_gets_guesses_as_predictions(train, chosen):
    chosen("todo.json", "--output-format label-studio")
    tasks = json.loads(Path("todo.json").read_text())
    assert all(task["predictions"] and not task.get("annotations") for task in tasks)
    assert "nobody has reviewed" in train("--gold todo.json", 1)
    Path("done.json").write_text(json.dumps([x | {"annotations": x["predictions"]} for x in tasks]))
    assert "3 gold" in train("--gold done.json --effort 0.01")


def test_a_projected_corpus_is_no_gold_even_after_a_copy(train):
    corpus("de.jsonl")
    shutil.copy("de.jsonl", "copy.jsonl")
    for name in ("de.jsonl", "copy.jsonl"):
        assert "nobody has reviewed" in train(f"--test {name}", 1)


def test_every_role_of_a_file_and_every_test_file_counts(train):
    write("gold.jsonl", OTHERS)
    train("--gold gold.jsonl --text gold.jsonl --effort 0.05")
    assert "up to date" not in train("--gold gold.jsonl --effort 0.05")
    write("a.jsonl", OTHERS[:1])
    write("b.jsonl", OTHERS[1:])
    printed = train("--test a.jsonl --test b.jsonl --effort 0.05")
    assert "On a.jsonl (sw): span F1" in printed and "On b.jsonl (sw): span F1" in printed


def test_an_earlier_model_is_kept_unless_the_new_one_is_as_good(train):
    write("test.jsonl", ["[Eve|PER] saw [Rome|LOC] left", "[Bob|PER] [Oslo|LOC] left"])
    write("wrong.jsonl", [line.replace("PER", "X").replace("LOC", "PER") for line in LINES])
    train("--test test.jsonl")
    printed = train("--test test.jsonl", files="wrong.jsonl")
    assert "kept as out.earlier-1" in printed and "span F1 100.0" in printed
    assert entities("Eve saw Rome", "out.earlier-1") == [("Eve", "PER"), ("Rome", "LOC")]
    assert "is replaced" in train("--test test.jsonl")
    assert sorted(path.name for path in Path().glob("out*")) == ["out", "out.earlier-1"]


def test_a_loaded_model_saves_its_own_weights_and_anyone_may_read_them(train):
    train()
    nlp = spacy.load("out")
    write("other.jsonl", [record("[Eve|SHIP] saw Rome")])
    train(files="other.jsonl")
    shutil.rmtree("out.earlier-1")
    nlp.to_disk("copy")
    assert entities("Eve saw Rome", "copy") == [("Eve", "PER"), ("Rome", "LOC")]
    usual = stat.S_IMODE(Path("train.jsonl").stat().st_mode)
    files = [*Path("out").rglob("*.*"), *Path("copy").rglob("*.*")]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {usual}


def test_it_trains_on_a_device_without_foreach_kernels(train, monkeypatch):
    """Apple's MPS is one."""
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *_: False)
    train("--effort 0.05")
    assert spacy.load("out").pipe_labels == {"ner": ["LOC", "PER"]}
