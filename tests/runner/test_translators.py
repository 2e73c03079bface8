"""Functions and servers as translators, from the pipeline and from the commands."""

import json
import pickle
import re
from pathlib import Path

import pytest
import spacy
from scripted import BOTH_WAYS, GERMAN, Raw, serving, translated
from typer.testing import CliRunner

from spacy_codec import CodecError, formats
from spacy_codec.cli import make_app
from spacy_codec.pipeline.functions import import_code
from spacy_codec.runner import project_job
from spacy_codec.runner.workers import Worker
from spacy_codec.settings import Settings

KEY = "sk-never-to-be-shown"
(TEXT, RIGHT), *_, (LAST, _) = GERMAN.items()
NAMES = [[text.split()[0], text.split()[-1][:-1]] for text in GERMAN]
CODE = """
import spacy, scripted

@spacy.registry.misc("test_logged")
def logged(texts):
    if texts == [{failing!r}]:
        raise RuntimeError("no credit")
    open("asked", "a").writelines(text + "\\n" for text in texts)
    return [scripted.translated(text) for text in texts]
"""
MATCH = "--method match --model no/such"


def register(name, function):
    spacy.registry.misc.register(name, func=function)


def plain(texts):
    return [translated(text) for text in texts]


def told(texts, source_lang, target_lang):
    assert {source_lang, target_lang} == {"en", "de"}
    assert not set(texts) & set(GERMAN if target_lang == "en" else GERMAN.values())
    return plain(texts)


register("test_plain", plain)
register("test_told", told)
register("test_made", lambda: plain)
register("test_made_for", lambda target_lang: plain)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("spacy_codec.projection.method.load_model", None)  # Nothing may load one.
    monkeypatch.setattr("spacy_codec.translate.translators.model.load_model", None)
    import_code.cache_clear()
    formats.write(map(english(), GERMAN), "en.jsonl")
    Path("de.txt").write_text("\n".join(GERMAN.values()))


@pytest.fixture
def server():
    with serving() as server:
        server.flags = f"--translator openai:tiny --translator-url {server.url}"
        yield server


def english(**config):
    nlp = spacy.blank("en")
    patterns = [{"label": "NAME", "pattern": name} for names in NAMES for name in names]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    if config:
        nlp.add_pipe("codec_projector", config={"method": "match"} | config)
    return nlp


def command(line):
    return CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)


def found(docs):
    return {doc.text: [ent.text for ent in doc.ents] for doc in docs}


def written(texts):
    assert found(formats.read("out.jsonl", "de")) == dict(zip(texts, NAMES, strict=True))
    assert not Path("out.jsonl.partial").exists()
    return json.loads(Path("out.jsonl.manifest.json").read_bytes())["models"]


@pytest.mark.parametrize(
    "translator", ["test_plain", "test_told", "test_made", "test_made_for", {"@misc": "test_made"}]
)
def test_a_registered_function_translates_and_is_saved(translator):
    english(translator=translator).to_disk("saved")
    nlp = spacy.load("saved")
    projector = pickle.loads(pickle.dumps(nlp.get_pipe("codec_projector")))
    for doc in (nlp(TEXT), projector(english()(TEXT))):
        assert found([doc._.projected]) == {RIGHT: NAMES[0]}
    assert projector.describe()["engine"] == "function"


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda texts: [*texts, "More."], "2 translations of 1 texts"),
        (lambda texts: [7] * len(texts), "a int in its list"),
        (lambda texts: "A", "returned a str"),
        (lambda texts: [1 / 0], r"ZeroDivisionError: .*test_translators.py, line \d+"),
        (lambda texts, key: texts, "missing 1 required positional argument: 'key'"),
    ],
)
def test_a_function_that_misbehaves_is_an_error(function, said):
    register("test_bad", function)
    with pytest.raises(CodecError, match=f"'test_bad' .*{said}"):
        english(translator="test_bad")(TEXT)


def test_an_empty_translation_is_flagged_and_left_out():
    register("test_empty", lambda texts: [" "] * len(texts))
    doc = english(translator="test_empty")(TEXT)
    assert (doc._.projected.text, doc._.codec_flags[0]["reason"]) == ("", "empty_reply")


def test_a_mended_function_resumes_within_a_shard():
    line = f"project en.jsonl out.jsonl --to de {MATCH} --translator test_logged --code own.py"
    Path("own.py").write_text(CODE.format(failing=LAST))
    result = command(line + ' --translator-config {"batch":1}')
    assert result.exit_code == 1 and "no credit (" in result.stderr and "resumes" in result.stderr
    Path("own.py").write_text(CODE.format(failing=None))
    import_code.cache_clear()
    assert "Reusing the translations" in command(line).stderr
    assert written(GERMAN.values()) == {"translator": "test_logged", "engine": "function"}
    asked = Path("asked").read_text().splitlines()
    assert len(asked) == len(set(asked))


def test_a_worker_imports_the_code_itself():
    Path("own.py").write_text(CODE.replace("test_logged", "test_far").format(failing=None))
    job = project_job(Settings(translator="test_far", code="own.py", method="match"))
    assert Worker([pickle.loads(pickle.dumps(job))]).load(0)["engine"] == "function"
    Path("broken.py").write_text("\nimport no_such_module")
    assert "broken.py, line 2" in command("check --to de --code broken.py").stderr


@pytest.mark.parametrize("placing", [MATCH, f"{MATCH} --shard-size 2", "--evidence lexicon"])
def test_no_reply_is_paid_for_twice(server, placing):
    line = f'project en.jsonl out.jsonl --to de {placing} --translator-config {{"concurrency":1}} '
    server.script[LAST] = [Raw(401, KEY)]
    result = command(line + server.flags)
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert result.exit_code == 1 and KEY not in result.output + str(files)
    with serving() as moved:
        line = line.replace(":1}", ":3}") + server.flags.replace(server.url, moved.url)
        assert command(line).exit_code == 0
        assert LAST in moved.asked() and set(server.asked()) & set(moved.asked()) == {LAST}
        assert (
            moved.url
            in json.loads(Path("out.jsonl.manifest.json").read_bytes())["models"]["server"]
        )
        moved.requests.clear()
        assert "up to date" in command(line).stderr and not moved.requests
    assert [doc.text for doc in formats.read("out.jsonl", "de")] == list(GERMAN.values())


def test_a_restart_asks_again_but_loses_nothing_if_it_fails(server):
    line = f'project en.jsonl out.jsonl --to de {MATCH} --translator-config {{"concurrency":1}} '
    server.script = {LAST: [Raw(401)] * 2, TEXT: [RIGHT, Raw(401)]}
    codes = [command(line + server.flags + more).exit_code for more in ("", " --restart", "")]
    assert codes == [1, 1, 1] and server.asked() == [*GERMAN, TEXT, LAST]
    assert command(f"{line}{server.flags} --restart").exit_code == 0
    assert server.asked().count(TEXT) == 3


def test_a_pipeline_holds_no_key(server):
    prompt = 'From {source}, "5" \\ {a}\n\n{text}'
    config = {"translator_url": server.url, "translator_config": {"prompt": prompt}}
    english(translator="openai:tiny", **config).to_disk("saved")
    nlp = spacy.load("saved")
    assert nlp(TEXT)._.projected.text == RIGHT
    assert server.requests[0]["messages"][0]["content"] == f'From English, "5" \\ {{a}}\n\n{TEXT}'
    assert KEY.encode() not in nlp.to_bytes() + pickle.dumps(nlp.get_pipe("codec_projector"))


@pytest.mark.parametrize("translator", ["test_told", "test_made_for", "server"])
def test_the_other_commands_take_any_translator(server, translator):
    flags = f"{MATCH} " + (server.flags if translator == "server" else f"--translator {translator}")
    assert command(f"backtranslate en.jsonl out.jsonl --via de {flags}").exit_code == 0
    assert written(GERMAN)["engine"] in ("function", "server")
    english().to_disk("names")
    assert command(f"annotate de.txt out.jsonl --from de --nlp names {flags}").exit_code == 0
    assert written(GERMAN.values())["translator"] in (translator, "openai:tiny")
    assert re.search("engine +(function|server)\n", command(f"check --to de {flags}").stdout)


def test_a_function_that_is_told_no_language_goes_one_way_only():
    flags = f"{MATCH} --translator test_one_way"
    asked = []
    register("test_one_way", lambda texts: asked.extend(texts) or plain(texts))
    for line in (
        "backtranslate en.jsonl o.jsonl --via de",
        "project en.jsonl {lang}.csv --to de,fr",
    ):
        assert "parameter `target_lang`" in command(f"{line} {flags}").stderr
    english().to_disk("names")
    command(f"annotate de.txt out.jsonl --from de --nlp names {flags}")
    assert written(GERMAN.values()) and sorted(asked) == sorted(GERMAN.values())


def test_the_default_model_is_optional_beside_another_translator(monkeypatch):
    def refuse(name, *_):
        raise CodecError(f"Cannot load {name}.")

    monkeypatch.setattr("spacy_codec.projection.method.load_model", refuse)
    nlp = english(translator="test_plain", method="lattice")
    with pytest.warns(UserWarning, match="Going on without .* Cannot load facebook/nllb"):
        assert found([nlp(TEXT)._.projected]) == {RIGHT: NAMES[0]}
    described = nlp.get_pipe("codec_projector").describe()
    assert described["evidence"] == "encoder" and "model" not in described
    for named in ({"model": "no/such"}, {"evidence": "model"}, {"method": "paper"}):
        with pytest.raises(CodecError, match="Cannot load"):
            english(**{"translator": "test_plain", "method": "lattice"} | named)(TEXT)
    monkeypatch.setattr("spacy_codec.projection.lattice.load_encoder", refuse)
    with pytest.warns(UserWarning), pytest.raises(CodecError, match="Nothing is left"):
        english(translator="test_plain", method="lattice")(TEXT)


def tagged(text):
    """What a model would answer that finds each span's own words."""
    if text in BOTH_WAYS:
        return BOTH_WAYS[text]
    _, spans, words = (json.loads(line.split(": ", 1)[1]) for line in text.splitlines())
    tags = {
        word: f"{'I' if at else 'B'}-{number}"
        for number, span in spans.items()
        for at, word in enumerate(span.split())
    }
    return f"```json\n{json.dumps([[word, tags.get(word, 'O')] for word in words])}\n```"


@pytest.mark.parametrize("onto", ["", "--onto de.txt"])
def test_the_method_prompt_has_each_word_tagged(server, onto):
    server.answer = tagged
    command(f"project en.jsonl out.jsonl --to de --method prompt {server.flags} {onto}")
    assert written(GERMAN.values())["tagger"] == "openai:tiny"
    assert len(server.requests) == (4 if onto else 8)


def prompting(server):
    config = {"method_config": {"model": "tiny"}, "translator_url": server.url}
    nlp = english(method="prompt", **config)
    doc = english()(TEXT)
    doc._.translation = RIGHT
    return nlp.get_pipe("codec_projector"), doc


def test_spans_that_overlap_are_tagged_apart(server):
    server.answer = tagged
    projector, doc = prompting(server)
    doc.spans["places"] = [spacy.tokens.Span(doc, 2, 4, "WHERE")]
    target = projector(doc)._.projected
    assert found([target]) == {RIGHT: NAMES[0]} and target.spans["places"][0].text == "in Berlin"


@pytest.mark.parametrize(
    ("old", "new"),
    [("B-2", "B-3"), ("wohnt", "lebt"), (', [".", "O"]', ""), ("```json", "Sure!"), ('"O"', "[]")],
)
def test_tags_that_do_not_fit_drop_the_spans(server, old, new):
    server.answer = lambda text: tagged(text).replace(old, new)
    projector, doc = prompting(server)
    assert [span["reason"] for span in projector(doc)._.codec_dropped] == ["bad_reply"] * 2
