"""The engines, and what the translator does about bad output."""

import subprocess
import sys
from functools import partial

import pytest
import tiny
import torch

from spacy_codec import CodecError
from spacy_codec.models.batches import map_batches
from spacy_codec.models.model import Model, load_model
from spacy_codec.settings import Settings
from spacy_codec.translate import Translation, engines
from spacy_codec.translate.model import ModelTranslator
from spacy_codec.translate.standins import StandIns

TEXTS = ["Only France and Britain backed the proposal.", "Why?", "The train left Berlin."]


def english_to_german(folder):
    return load_model(folder, None, "cpu", "float32").direction("en", "de")


def translator(direction, **settings):
    translate = ModelTranslator(Settings(**settings))
    translate.model = direction.model
    return partial(translate, source="en", target="de")


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_ctranslate2_translates_as_transformers_does(checkpoint, family):
    direction = english_to_german(checkpoint(family))
    model, prefix = direction.model, direction.prefixes.target
    sources = [direction.source(model.vocabulary.encode(text).ids) for text in TEXTS]
    fast, plain = engines.engine_for(direction), engines.Transformers(model)
    assert fast.name == "ctranslate2"
    # A random model repeats one token unless it is forbidden to.
    for no_repeat in (0, 3) if prefix[1:] else (0,):
        wanted = [plain.generate([ids], prefix, 12, 1, no_repeat)[0] for ids in sources]
        assert all(wanted)
        for engine in (fast, plain):
            assert engine.generate(sources, prefix, 12, 1, no_repeat) == wanted
    for engine in (fast, plain):
        assert max(map(len, engine.generate(sources, prefix, 12, 4, 0))) == 12  # A cut shows.


def test_a_conversion_that_does_not_reproduce_the_model_is_not_used(checkpoint, tmp_path):
    """CTranslate2 starts Marian's decoder from zeros, which fine-tuning can make untrue."""
    base = english_to_german(checkpoint("marian")).model
    module = base.load_module()
    module.get_input_embeddings().weight.data[base.config.pad_token_id] = torch.linspace(-1, 1, 32)
    module.save_pretrained(tmp_path)
    base.vocabulary.tokenizer.save_pretrained(tmp_path)
    with pytest.warns(UserWarning, match="differ by .* Translating with transformers"):
        assert engines.engine_for(english_to_german(str(tmp_path))).name == "transformers"


def test_without_a_cache_transformers_translates(tiny_nllb, tmp_path, monkeypatch):
    wanted = translator(english_to_german(tiny_nllb), beams=1)(TEXTS)
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPACY_CODEC_CACHE", str(tmp_path / "file"))
    direction = Model(tiny_nllb, None, torch.device("cpu"), "float32").direction("en", "de")
    with pytest.warns(UserWarning, match="Translating with transformers"):
        assert translator(direction, beams=1)(TEXTS) == wanted


RACE = """
import importlib, multiprocessing, pkgutil, sys
import spacy_codec
assert not {"spacy", "torch", "transformers", "numpy"} & set(sys.modules)
for package in ("projection", "models", "translate", "evidence", "search"):
    for module in pkgutil.iter_modules([f"{spacy_codec.__path__[0]}/{package}"]):
        importlib.import_module(f"spacy_codec.{package}.{module.name}")
from spacy_codec.models import model
from spacy_codec.translate import engines

def convert():
    converter = engines._converter
    engines._converter = lambda *given: print("converting", flush=True) or converter(*given)
    together.wait()
    assert engines.engine_for(direction).name == "ctranslate2"

direction = model.load_model(sys.argv[1], device="cpu").direction("en", "de")
assert not {"spacy", "thinc"} & set(sys.modules)
context = multiprocessing.get_context("fork")
together, workers = context.Barrier(2), [context.Process(target=convert) for _ in range(2)]
[worker.start() for worker in workers]
[worker.join() for worker in workers]
assert [worker.exitcode for worker in workers] == [0, 0]
"""


def test_two_processes_without_spacy_convert_once(tiny_nllb, tmp_path, monkeypatch):
    monkeypatch.setenv("SPACY_CODEC_CACHE", str(tmp_path))
    printed = subprocess.check_output([sys.executable, "-c", RACE, tiny_nllb], text=True)
    assert printed == "converting\n"
    assert len([path for path in tmp_path.iterdir() if path.is_dir()]) == 1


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
    engines.engine_for(direction)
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


def test_names_are_restored_when_inflected_and_lost_symbols_are_appended(tiny_nllb):
    stand_ins = StandIns("Núñez and Dvořák 🎉", load_model(tiny_nllb).vocabulary)
    assert stand_ins.text == "Nunez and Dvorak X1"
    assert stand_ins.restore("Nunezs und Dworak") == "Núñezs und Dvořák 🎉"


def test_sampling_follows_the_seed_whatever_the_batch(tiny_nllb):
    direction = english_to_german(tiny_nllb)
    first, other = (translator(direction, temperature=1.0, seed=seed) for seed in (1, 2))
    assert first(TEXTS) == [first([text])[0] for text in TEXTS] != other(TEXTS)


@pytest.mark.parametrize(
    "error", [MemoryError(), torch.OutOfMemoryError(), RuntimeError("can't allocate memory")]
)
def test_a_batch_is_halved_when_memory_runs_out(error):
    tried = []

    def upper(batch, room=2):
        tried.append(len(batch))
        if len(batch) > room:
            raise error
        return [item.upper() for item in batch]

    assert map_batches(upper, "abcdefgh", len, 100) == list("ABCDEFGH")
    assert tried == [8, 4, 2, 2, 2, 2]
    with pytest.raises(CodecError, match="Out of memory on a single sentence"):
        map_batches(lambda batch: upper(batch, 0), "ab", len, 100)


def test_batches_keep_to_the_budget_and_hide_no_other_error():
    items = ["a", "bbbb", "cc", "d" * 9, "ee"]
    assert map_batches(lambda batch: [len(batch)] * len(batch), items, len, 6) == [3, 1, 3, 1, 3]
    with pytest.raises(RuntimeError, match="shape"):
        map_batches(lambda _: torch.ones(2).view(3), items, len, 6)
