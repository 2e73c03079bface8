import json
import pickle
import random
from pathlib import Path

import invented
import numpy as np
import pytest
import spacy
from typer.testing import CliRunner

from spacy_codec import CodecError, formats
from spacy_codec.align import learning
from spacy_codec.align.lexicon import Lexicon
from spacy_codec.cli import make_app
from spacy_codec.runner import Input, Output, Task, project_job, run
from spacy_codec.runner.steps import Project
from spacy_codec.settings import Settings
from spacy_codec.text.texts import SentencePair
from spacy_codec.text.words import find_words
from spacy_codec.translate import Translation

LANG_PAIR = ("en", "luo")
TEXTS = [(source, target) for source, target, *_ in invented.corpus(200)]
WANTED = [[thing] for *_, thing in invented.corpus(12, seed=1)]
PROJECT = "project en.jsonl out.jsonl --to luo --onto luo.txt --evidence lexicon --model no/such"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spacy.blank("en")
    docs = list(invented.docs(12, seed=1))
    Path("luo.txt").write_text("".join(f"{doc._.translation}\n" for doc in docs), "utf-8")
    formats.write(map(_untranslated, docs), "en.jsonl")
    for name, lines in zip(("more.en", "more.luo"), zip(*TEXTS, strict=True), strict=True):
        Path(name).write_text("\n".join(lines), "utf-8")


def _untranslated(doc):
    doc._.translation = None
    return doc


def command(line):
    return CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)


def things(docs):
    return [[ent.text for ent in doc.ents] for doc in docs]


def pipeline(**config):
    nlp = spacy.blank("en")
    usual = {"target_lang": "luo", "evidence": ["lexicon"], "model": "no/such", "output": "target"}
    return nlp, nlp.add_pipe("codec_projector", config=usual | config)


def test_a_language_that_no_model_knows_is_projected_with_no_model():
    result = command(f"{PROJECT} --bitext more.en more.luo")
    assert things(formats.read("out.jsonl", "luo")) == WANTED
    models = json.loads(Path("out.jsonl.manifest.json").read_bytes())["models"]
    assert models["evidence"] == "lexicon" and "model" not in models
    assert "evidence lexicon" in result.stderr and "no/such" not in result.stderr
    signature = command("evaluate out.jsonl out.jsonl").output
    assert "lexicon" in signature and "no/such" not in signature


def test_a_lexicon_is_learned_from_our_own_translations_which_are_made_once(tiny_nllb, monkeypatch):
    asked, known = [], {source: target for source, target, *_ in invented.corpus(200, seed=1)}

    def attempt(self, direction, texts, no_repeat):
        asked.extend(texts := [text.lower().removesuffix(".") for text in texts])
        return [Translation(known[text]) for text in texts]

    monkeypatch.setattr("spacy_codec.translate.translators.model.ModelTranslator._attempt", attempt)
    # The made-up translation is not Swahili, so it would be flagged.
    monkeypatch.setattr("spacy_codec.translate.control.enforce.check_translation", lambda *_: None)
    formats.write((_untranslated(doc) for doc in invented.docs(200, seed=1)), "en.jsonl")
    result = command(f"project en.jsonl out.jsonl --to sw --evidence lexicon --model {tiny_nllb}")
    assert things(formats.read("out.jsonl", "sw"))[:12] == WANTED
    assert sorted(asked) == sorted(known)
    assert (
        f"translator {Path(tiny_nllb).name} " in result.stderr
        and "engine ctranslate2" in result.stderr
    )


def test_a_saved_lexicon_serves_many_runs():
    assert command("lexicon more.en more.luo luo.lexicon --to luo").exit_code == 0
    assert command(f"{PROJECT} --lexicon {{lang}}.lexicon").exit_code == 0
    assert things(formats.read("out.jsonl", "luo")) == WANTED
    assert "for en and luo" in command(f"{PROJECT} --lexicon luo.lexicon --to yo --restart").stderr


def test_a_pipeline_learns_on_request_and_saves_what_it_learned():
    nlp, projector = pipeline()
    with pytest.raises(CodecError, match="learn_lexicon"):
        nlp(next(invented.docs(1)))
    projector.learn_lexicon([*invented.docs(100), *TEXTS[100:]])
    nlp.to_disk("saved")
    copies = spacy.load("saved"), pipeline()[0].from_bytes(nlp.to_bytes())
    for each in (projector, pickle.loads(pickle.dumps(projector)), *copies):
        assert things(each.pipe(invented.docs(12, seed=1))) == WANTED


def test_a_result_does_not_depend_on_its_batch():
    nlp, projector = pipeline()
    projector.learn_lexicon(TEXTS[:30])
    together, apart = nlp.pipe(invented.docs(40, 2)), map(nlp, invented.docs(40, 2))
    assert [doc.to_bytes() for doc in together] == [doc.to_bytes() for doc in apart]


@pytest.mark.parametrize("room", [learning.MAX_WORD_PAIRS, 1500])
def test_order_and_repeats_make_no_difference_even_when_room_is_short(room, monkeypatch):
    monkeypatch.setattr(learning, "MAX_WORD_PAIRS", room)
    shuffled = random.Random(0).sample(TEXTS * 2, 2 * len(TEXTS))
    first, second = (learning.learn(iter(texts), LANG_PAIR) for texts in (TEXTS, shuffled))
    assert first.to_bytes() == second.to_bytes()
    assert (first.pairs == len(set(TEXTS))) == (room > 1500) and first.pairs > 30


def test_one_lexicon_serves_both_ways():
    lexicon, (english, other) = learning.learn(TEXTS, LANG_PAIR), TEXTS[0]
    [out] = lexicon.links([SentencePair(english, [], other, find_words(other))])
    [back] = lexicon.for_lang_pair(LANG_PAIR[::-1]).links(
        [SentencePair(other, [], english, find_words(english))]
    )
    np.testing.assert_allclose(out.weights["lexicon"], back.weights["lexicon_back"].T, atol=1e-4)


def test_resumed_and_shared_runs_give_the_same_bytes(monkeypatch):
    def stop_in_the_third_shard(step, shard, call=Project.__call__):
        if shard.inputs[0].number > 8:
            raise KeyboardInterrupt
        return call(step, shard)

    def project(name, **running):
        job = project_job(Settings(source_lang="en", target_lang="luo", evidence="lexicon"))
        records = Input(Path("en.jsonl"), "en", onto=Input(Path("luo.txt"), "luo"))
        run([Task(job, records, Output(Path(name, "out.spacy")))], shard_size=4, **running)
        return Path(name, "out.spacy").read_bytes()

    whole = project("whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Project, "__call__", stop_in_the_third_shard)
        project("resumed")
    assert project("resumed") == whole
    pytest.importorskip("ray")
    assert project("shared", workers=2) == whole


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bitext more.en luo.txt", "more.en has 200 lines, but luo.txt has 12"),
        ("--bitext more.en more.en", "no line with its translation"),
        ("--bitext more.en more.luo --lexicon my.lexicon", "not both"),
        ("--bitext more.luo more.en", "the other way round"),
        ("--bitext more.en missing.txt", "missing.txt"),
        ("--bitext more.en more.luo --evidence encoder", "--bitext is for learning a lexicon"),
        ("--lexicon luo.txt", "luo.txt is not a lexicon"),
        ("--lexicon missing.lexicon", "Cannot read the lexicon missing.lexicon"),
        ("--evidence lexicon,dictionary", "Give auto, or some of"),
        ("--method align", "takes no evidence"),
    ],
)
def test_misuse_is_explained(options, message):
    result = command(f"{PROJECT} {options}")
    assert result.exit_code == 1 and message in result.stderr
    assert not Path("out.jsonl").exists()


def test_damaged_and_newer_lexicons_are_refused(monkeypatch):
    data = learning.learn(TEXTS[:20], LANG_PAIR).to_bytes()
    for damaged in (b"", data[:100], data[:-30], data[:60] + bytes(40) + data[100:]):
        with pytest.raises(CodecError, match="not a lexicon"):
            Lexicon.from_bytes(damaged)
    monkeypatch.setattr("spacy_codec.align.lexicon.FORMAT_VERSION", 0)
    with pytest.raises(CodecError, match="Upgrade"):
        Lexicon.from_bytes(data)


@pytest.mark.parametrize("examples", [[], dict(TEXTS), TEXTS[0], "more.en", [("a", None)]])
def test_what_is_not_parallel_text_is_refused(examples):
    projector = spacy.blank("en").add_pipe("codec_projector", config={"evidence": "lexicon"})
    with pytest.raises(CodecError, match="learn a lexicon from"):
        projector.learn_lexicon(examples)


def test_a_lexicon_learned_the_wrong_way_round_gets_a_warning(recwarn):
    config = {"target_lang": "luo", "evidence": "lexicon"}
    projector = (nlp := spacy.blank("en")).add_pipe("codec_projector", config=config)
    texts = [(source, target) for source, target, *_ in invented.corpus(400)]
    for wrong in (False, True):
        projector.learn_lexicon(tuple(map(nlp.make_doc, x[::-1] if wrong else x)) for x in texts)
        list(projector.pipe(invented.docs(12, seed=1)))
        assert any("knows hardly any words" in str(each.message) for each in recwarn) == wrong
