"""What the translator does about bad output."""

import pytest

from spacy_codec.models.model import load_model
from spacy_codec.settings import Settings
from spacy_codec.translate import Segment, Translation
from spacy_codec.translate.control.enforce import enforce_constraints
from spacy_codec.translate.control.spelling import Spelling
from spacy_codec.translate.translators import engines
from spacy_codec.translate.translators.model import ModelTranslator

TEXTS = ["Only France and Britain backed the proposal.", "Why?", "The train left Berlin."]


def english_to_german(folder):
    return load_model(folder, None, "cpu", "float32").direction("en", "de")


def translator(direction, **settings):
    translate = ModelTranslator(Settings(**settings))
    translate.model = direction.model
    # From English into English, a copy is no fault.
    return lambda texts: enforce_constraints(list(map(Segment, texts)), translate, ("en", "en"))


@pytest.fixture
def scripted(tiny_nllb, monkeypatch):
    """Translate by `reply(source ids, limit, no_repeat)`. Also gives the sources of each call."""

    def translate(texts, reply):
        calls = []

        def generate(self, sources, prefix, limit, beams, no_repeat):
            calls.append(sources)
            return [reply(ids[1:-1], limit, no_repeat) for ids in sources]

        monkeypatch.setattr(engines.CTranslate2, "generate", generate)
        return translator(direction)(texts), calls

    direction = english_to_german(tiny_nllb)
    engines.engine_for(direction.model)
    return translate


@pytest.mark.parametrize(
    ("flag", "bad"),
    [
        ("looping", lambda limit: [20, 21] * 9),
        ("cut_off", lambda limit: list(range(20, 20 + limit))),
    ],
)
def test_a_bad_translation_is_retried_and_then_flagged(scripted, flag, bad):
    found, calls = scripted(TEXTS[:1], lambda ids, limit, retry: ids if retry else bad(limit))
    assert found == [Translation(TEXTS[0])] and len(calls) == 2
    assert scripted(TEXTS[:1], lambda ids, limit, retry: bad(limit))[0][0].flag == flag


def test_other_doubts_are_flagged(scripted):
    assert scripted(TEXTS[:1], lambda ids, *_: ids[:1])[0][0].flag == "too_short"
    assert scripted(TEXTS[:1], lambda ids, *_: [*ids, 3])[0][0].flag == "unknown_characters"
    assert scripted(TEXTS[:1], lambda *_: [])[0] == [Translation(TEXTS[0], "untranslated")]


@pytest.mark.parametrize("kept", [0, 3])
def test_a_translation_that_stops_early_is_made_in_parts(scripted, tiny_nllb, kept):
    text = f"{TEXTS[0][:-1]}; {TEXTS[0]}"
    whole = len(load_model(tiny_nllb).vocabulary.encode(text).ids)
    found, calls = scripted([text], lambda ids, *_: ids if len(ids) < whole else ids[:kept])
    assert found == [Translation(text)] and [len(call) for call in calls] == [1, 2]


def test_repeats_are_translated_once_and_letter_free_text_not_at_all(scripted):
    texts = ["Why?", "", "12:30 🎉", "Why?", "why " * 20 + "why"]
    found, calls = scripted(texts, lambda ids, *_: ids)
    assert found == [Translation(text) for text in texts] and sum(map(len, calls)) == 2


@pytest.mark.parametrize(
    "text",
    [
        "José Núñez met Antonín Dvořák.",
        "Jose\u0301 left Łódź for İzmir.",
        "Anna 🎉 waved </s> at [Berlin]🎉🎉 👩‍👩‍👧",
        "Peña and Pena took 5 µg, 3 mg and 2 m²",
        "Anna left X1 {twice} \\ why",
        "Anna met Владимир and 김 in 北京",
    ],
)
def test_what_the_model_cannot_spell_survives_translation(scripted, text):
    [found], [[source]] = scripted([text], lambda ids, *_: ids)
    assert 3 not in source and source.count(2) == 1
    assert found == Translation(text)


def test_names_are_restored_when_inflected(tiny_nllb):
    spelling = Spelling(text := "Núñez and Dvořák", [], load_model(tiny_nllb).vocabulary)
    assert spelling.respell(text) == "Nunez and Dvorak"
    assert spelling.restore("Nunezs und Dworak") == "Núñezs und Dvořák"


def test_sampling_follows_the_seed_whatever_the_batch(tiny_nllb):
    direction = english_to_german(tiny_nllb)
    first, other = (translator(direction, temperature=1.0, seed=seed) for seed in (1, 2))
    assert first(TEXTS) == [first([text])[0] for text in TEXTS] != other(TEXTS)
