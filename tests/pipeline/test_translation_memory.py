"""`keep`, `glossary`, `translations` and `flagged`, from the pipeline and from the command."""

import json
import re
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_codec import CodecError, formats
from spacy_codec.cli import make_app

WORDS = {
    "Play": "Spiele",
    "the": "die",
    "beatles": "Käfer",
    "in": "in",
    "kitchen": "Küche",
    "Where": "Wo",
    "are": "sind",
    "7": "9",
}
TEXT = "Play the beatles in the kitchen."
PATTERNS = [{"label": "artist", "pattern": "the beatles"}, {"label": "room", "pattern": "kitchen"}]


@spacy.registry.misc("test_word_by_word")
def word_by_word(texts, target_lang):
    return [re.sub(r"\w+", lambda word: WORDS.get(word[0], word[0]), text) for text in texts]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("terms.csv").write_text("English;German\nkitchen;Kombüse\n", encoding="utf-8-sig")
    Path("done.tsv").write_text(f"source\ttarget\n{TEXT}\tLeg The Beatles in der Küche auf.\n")


def english(**config):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns(PATTERNS)
    if config:
        usual = {"translator": "test_word_by_word", "method": "match"}
        nlp.add_pipe("codec_projector", config=usual | config)
    return nlp


def outcome(doc):
    target = doc._.projected
    flags = [flag["reason"] for flag in doc._.codec_flags]
    return target.text, [(ent.text, ent.label_) for ent in target.ents], flags


def command(line):
    name, *given = line.split()
    usual = ["--to", "de", "--translator", "test_word_by_word", "--method", "match"]
    return CliRunner().invoke(make_app(), [name, *usual, *given], catch_exceptions=False)


@pytest.mark.parametrize("label", ["artist", "band"])
def test_a_kept_label_may_have_its_old_name_or_its_new_one(label):
    doc = english(keep=[label], rename={"artist": "band"})(TEXT)
    spans = [("the beatles", "band"), ("Küche", "room")]
    assert outcome(doc) == ("Spiele the beatles in die Küche.", spans, [])
    assert doc._.projected.ents[0]._.codec_score == 1


def test_only_the_labelled_occurrence_is_kept():
    doc = spacy.blank("en")("Play the beatles in the beatles.")
    doc.ents = [doc.char_span(20, 31, "artist")]
    target = english(keep=["artist"]).get_pipe("codec_projector")(doc)._.projected
    assert target.text == "Spiele die Käfer in the beatles."
    assert [(ent.start_char, ent.end_char) for ent in target.ents] == [(20, 31)]


@pytest.mark.parametrize("joint", [False, True])
def test_terms_are_enforced_in_fields_too(joint):
    nlp = english(glossary="terms.csv", joint=joint)
    doc = nlp.make_doc(TEXT)
    doc._.codec_fields = {"question": "Where are the kitchen?"}
    target = nlp(doc)._.projected
    assert target.text == "Spiele die Käfer in die Kombüse."
    assert target.ents[-1].text == "Kombüse"
    assert target._.codec_fields == {"question": "Wo sind die Kombüse?"}


def test_a_saved_pipeline_needs_neither_file():
    files = {"glossary": "terms.csv", "translations": "done.tsv"}
    english(**files, keep=["artist"], flagged="keep").to_disk("saved")
    Path("terms.csv").unlink(), Path("done.tsv").unlink()
    nlp = spacy.load("saved")
    text, spans, flags = outcome(nlp(TEXT))
    assert (text, flags) == ("Leg The Beatles in der Küche auf.", ["term_not_enforced"])
    assert ("The Beatles", "artist") in spans
    with pytest.warns(UserWarning, match="lacks go to the translator"):
        assert nlp("Play the kitchen.")._.projected.text == "Spiele die Kombüse."


def test_with_no_translator_a_missing_sentence_is_left_out():
    nlp = english(translations="done.tsv", translator="none")
    with pytest.warns(UserWarning, match="lacks are left out, such as 'Clean the kitchen.'"):
        doc = nlp(f"Clean the kitchen. {TEXT}")
    assert doc._.projected.text == "Leg The Beatles in der Küche auf."
    lost = {(each["start"], each["reason"]) for each in doc._.codec_dropped}
    assert (10, "not_translated") in lost


@pytest.mark.parametrize(
    ("policy", "tags"),
    [("keep", ["OOOBO", "OOBO"]), ("mark", ["---B-", "OOBO"]), ("drop", ["OOBO"])],
)
def test_a_flagged_sentence_is_treated_as_asked(policy, tags):
    formats.write(map(english(), ["Play 7 in kitchen.", "Play the kitchen."]), "en.jsonl")
    assert "1 number_changed" in command(f"project en.jsonl de.spacy --flagged {policy}").stderr
    docs = formats.read("de.spacy", "de")
    assert ["".join(token.ent_iob_ or "-" for token in doc) for doc in docs] == tags
    listed = {"record": 1, "reason": "number_changed", "text": "Spiele 9 in Küche."}
    source = {"source": "Play 7 in kitchen."}
    assert json.loads(Path("de.spacy.flagged.jsonl").read_bytes()) == listed | source
    dropped = map(json.loads, Path("de.spacy.dropped.jsonl").read_text().splitlines())
    assert [span["reason"] for span in dropped] == ["sentence_removed"] * (policy == "drop")


def test_a_misspelt_label_and_a_changed_glossary_are_noticed():
    formats.write([english()(TEXT)], "en.jsonl")
    line = "project en.jsonl de.jsonl --keep artist,artsit --glossary terms.csv"
    assert "No span has the label artsit, which --keep lists" in command(line).stderr
    Path("terms.csv").write_text("kitchen,Kantine\n")
    command(line)
    assert [doc.text for doc in formats.read("de.jsonl", "de")] == [
        "Spiele the beatles in die Kantine."
    ]


def test_one_glossary_serves_the_languages_that_it_names():
    formats.write([english()(TEXT)], "en.jsonl")
    line = "project en.jsonl {lang}.jsonl --to de,fr --flagged keep --incomplete keep --glossary"
    Path("both.csv").write_text("en,fr,de\nkitchen,coquerie,Kombüse\nbeatles,,Pilzköpfe\n")
    assert command(f"{line} both.csv").exit_code == 0
    texts = [doc.text for lang in ("de", "fr") for doc in formats.read(f"{lang}.jsonl", lang)]
    assert texts == ["Spiele die Pilzköpfe in die Kombüse.", "Spiele die Käfer in die coquerie."]
    Path("one.csv").write_text("kitchen,Kombüse\n")
    assert "Several languages need {lang} in the name one.csv" in command(f"{line} one.csv").stderr


def test_a_span_stays_out_of_the_tags_around_it():
    nlp, text = english(keep=[]), 'Play <span class="n">kitchen</span> 1.'
    doc = spacy.tokens.Doc(nlp.vocab, re.split("(kitchen)", text), [False] * 3)
    assert outcome(nlp(doc))[1] == [("Küche", "room")]


def test_markers_takes_no_wording():
    with pytest.raises(CodecError, match="writes its own translation"):
        english(method="markers", keep=["artist"])
