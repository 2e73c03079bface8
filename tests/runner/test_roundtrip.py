import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app
from spacy_codec.pipeline.projector import Projector
from spacy_codec.projection.method import Candidate, Method, NBest
from spacy_codec.runner.jobs import backtranslate_job
from spacy_codec.runner.shards import Shard
from spacy_codec.settings import Settings
from spacy_codec.translate import Translation

WORDS = {
    "de": {"Britain": "Großbritannien", "Oslo": "dort", "Rome": "Rom", "Bern": "???"},
    "en": {"Großbritannien": "the UK", "Rom": "there"},
}


class Glossary(Method):
    """Translates word for word. It finds a span again if that is still capitalised."""

    check_parallel, context = False, 0

    def __init__(self, settings):
        super().__init__(settings)
        lang = settings.target_lang
        self.words, self.score = WORDS[lang], {"de": 0.6, "en": 0.9}[lang]

    def gloss(self, text):
        return " ".join(self.words.get(word, word) for word in text.split())

    def load(self):
        return {"model": "glossary"}

    def describe(self, check, is_named):
        return {}

    def size(self, text):
        return 0.0

    def __call__(self, segments):
        texts = [segment.text for segment in segments]
        flags = ["unknown_characters" if "Bern" in text else None for text in texts]
        return list(map(Translation, map(self.gloss, texts), flags))

    def propose(self, pairs):
        return [[self.find(s, self.gloss(s.source[a:b])) for a, b in s.spans] for s in pairs]

    def find(self, pair, text):
        at = pair.target.index(text)
        return NBest([] if text.islower() else [Candidate(at, at + len(text), self.score)])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def glossary(monkeypatch):
    for part in ("method", "translator"):
        monkeypatch.setattr(Projector, part, property(lambda p: Glossary(p.settings)))


def backtranslate(line):
    return CliRunner().invoke(make_app(), ["backtranslate", *line.split()], catch_exceptions=False)


def write_spans(text, **labels):
    spans = [
        {"start": text.index(word), "end": text.index(word) + len(word), "label": label}
        for word, label in labels.items()
    ]
    Path("in.jsonl").write_text(json.dumps({"text": text, "spans": spans}) + "\n")


def test_losses_on_both_ways_are_told_in_terms_of_the_original(glossary):
    text = "See Britain now. See Oslo now. See Rome now. See Bern now."
    write_spans(text, Britain="GPE", Oslo="GPE", Rome="GPE")
    job = backtranslate_job(Settings(rename={"GPE": "LOC"}))
    source = list(enumerate(formats.read("in.jsonl", "en")))
    [doc] = job(Shard.from_docs(source, None, with_docbin=False)).docs()
    assert doc.text == "See the UK now. See dort now. See there now. See ??? now."
    [ent] = doc.ents
    assert (ent.text, ent.label_, ent._.codec_score) == ("the UK", "LOC", 0.6)
    assert (ent._.codec_source["text"], ent._.codec_source["label"]) == ("Britain", "GPE")
    lost = [
        (text[d["start"] : d["end"]], doc.text[slice(*d["sentence"])]) for d in doc._.codec_dropped
    ]
    assert lost == [("Oslo", "See dort now."), ("Rome", "See there now.")]
    [flag] = doc._.codec_flags
    assert doc.text[flag["start"] : flag["end"]] == "See ??? now."


def test_sentences_that_lost_a_span_can_be_left_out(glossary):
    write_spans("See Oslo now. See Britain now. See Rome now.", Britain="A", Oslo="A", Rome="A")
    result = backtranslate("in.jsonl out.spacy --via de --incomplete drop --report out.html")
    assert "3 = 1 projected" in result.stderr and "Oslo" in Path("out.html").read_text("utf-8")
    [doc] = formats.read("out.spacy", "en")
    assert (doc.text, doc.ents[0].text) == ("See the UK now.", "the UK")


def test_questions_with_the_same_answer_each_keep_theirs(glossary):
    answers = [{"text": "Britain", "answer_start": 4}]
    qas = [{"id": id, "question": "Is Britain near?", "answers": answers} for id in "ab"]
    squad = {"data": [{"paragraphs": [{"context": "See Britain now.", "qas": qas}]}]}
    Path("in.json").write_text(json.dumps(squad))
    assert backtranslate("in.json out.json --via de").exit_code == 0
    [paragraph] = json.loads(Path("out.json").read_text())["data"][0]["paragraphs"]
    moved = {"question": "Is the UK near?", "answers": [{"text": "the UK", "answer_start": 4}]}
    assert paragraph["qas"] == [{"id": id, **moved} for id in "ab"]


def test_the_seed_alone_decides_the_samples(tiny_nllb, monkeypatch):
    # A random model never stops, and its long babble is slow to translate back.
    monkeypatch.setattr(
        "spacy_codec.translate.translators.model.ModelTranslator._limit", lambda *_: 8
    )
    rows = ["A cat.\tIt waved.\tyes", "The train left.\tA cat.\tno", "A cat.\tWhy?\tno"]
    Path("in.tsv").write_text("\n".join(["premise\thypothesis\tlabel", *rows]) + "\n")

    def run(name, options):
        options += " --flagged keep"
        result = backtranslate(f"in.tsv {name}.tsv --via de --model {tiny_nllb} {options}")
        assert result.exit_code == 0, result.stderr
        return [line.split("\t") for line in Path(f"{name}.tsv").read_text("utf-8").splitlines()]

    whole = run("whole", "")
    assert whole == run("sharded", "--shard-size 1") != run("other", "--seed 1")
    assert whole[1][0] == whole[2][1] == whole[3][0] != "A cat."
    assert [row[2] for row in whole] == ["label", "yes", "no", "no"]
    settings = json.loads(Path("whole.tsv.manifest.json").read_text())["settings"]
    assert (settings["temperature"], settings["via"], settings["target_lang"]) == (0.5, "de", "en")


def test_a_model_that_goes_one_way_needs_a_second(checkpoint):
    Path("in.txt").write_text("A cat.\n")
    line = f"in.txt out.txt --via de --flagged keep --model {checkpoint('t5')}"
    result = backtranslate(line)
    assert result.exit_code == 1 and "cannot translate German" in result.stderr
    assert "--back-model" in result.stderr
    assert backtranslate(f"{line} --back-model {checkpoint('flan')}").exit_code == 0


def test_the_pivot_must_be_another_language():
    assert "another language" in backtranslate("in.txt out.txt --via en").stderr
