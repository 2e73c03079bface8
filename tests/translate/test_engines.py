"""The two engines that run beam search, and the cache of conversions."""

import subprocess
import sys
from types import SimpleNamespace

import ctranslate2
import pytest
import tiny
import torch

from spacy_codec import CodecError
from spacy_codec.models.model import Model, load_model
from spacy_codec.models.reference import Reference
from spacy_codec.settings import Settings
from spacy_codec.translate.translators import conversion, engines
from spacy_codec.translate.translators.model import ModelTranslator

TEXTS = ["Only France and Britain backed the proposal.", "Why?", "The train left Berlin."]
CPU = torch.device("cpu")


def english_to_german(folder):
    return load_model(folder, None, "cpu", "float32").direction("en", "de")


def translate(model):
    translator = ModelTranslator(Settings(beams=1))
    translator.model = model
    return translator(TEXTS, "en", "de")


@pytest.fixture
def fresh(tiny_nllb, tmp_path, monkeypatch):
    """Loads a model anew, as another process would, with a cache that starts empty."""
    monkeypatch.setenv("SPACY_CODEC_CACHE", str(tmp_path))
    return lambda name=tiny_nllb: Model(name, None, CPU, "int8")


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_ctranslate2_translates_as_transformers_does(checkpoint, family):
    direction = english_to_german(checkpoint(family))
    model, prefix = direction.model, direction.prefixes.target
    sources = [direction.source(model.vocabulary.encode(text).ids) for text in TEXTS]
    fast, plain = engines.engine_for(direction.model), engines.Transformers(model)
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
        assert engines.engine_for(english_to_german(str(tmp_path)).model).name == "transformers"


def test_without_a_cache_transformers_translates(tiny_nllb, tmp_path, monkeypatch):
    wanted = translate(english_to_german(tiny_nllb).model)
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPACY_CODEC_CACHE", str(tmp_path / "file"))
    with pytest.warns(UserWarning, match="Translating with transformers"):
        assert translate(Model(tiny_nllb, None, CPU, "float32")) == wanted


RACE = """
import importlib, multiprocessing, pkgutil, sys
import spacy_codec
assert not {"spacy", "torch", "transformers", "numpy"} & set(sys.modules)
for package in ("projection", "models", "translate", "evidence", "search"):
    folder = f"{spacy_codec.__path__[0]}/{package}"
    for module in pkgutil.walk_packages([folder], f"spacy_codec.{package}."):
        importlib.import_module(module.name)
from spacy_codec.models import model
from spacy_codec.translate.translators import engines

def convert():
    together.wait()
    assert engines.engine_for(direction.model).name == "ctranslate2"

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
    done = subprocess.run([sys.executable, "-c", RACE, tiny_nllb], text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert [done.stderr.count(word) for word in ("Checking", "Converting")] == [1, 1]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_int8_is_converted_as_ctranslate2_would(checkpoint, fresh, tmp_path, family):
    model = fresh(checkpoint(family))
    actual = conversion.converted(model, "int8")
    assert model.reference.difference(model.reference.scores_by(model.network)) < 0.3  # Unspoiled.
    layers = conversion._layers(fresh(checkpoint(family)))
    layers.validate()
    layers.optimize("int8")
    layers.save(str(tmp_path))
    scores = [
        ctranslate2.Translator(str(folder)).score_batch([["20", "21"]], [["22", "23"]])[0].log_probs
        for folder in (actual, tmp_path)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_weights_are_loaded_once_and_the_first_start_is_explained(fresh, monkeypatch, capsys):
    loads, load = [], Model.load_module
    monkeypatch.setattr(Model, "load_module", lambda self: loads.append(1) or load(self))
    engine = "Translating with ctranslate2 on cpu, in int8."
    assert translate(model := fresh()) and model.network and len(loads) == 1
    checking, converting, translating = capsys.readouterr().err.splitlines()
    assert "Checking" in checking and "Converting" in converting and translating == engine
    assert translate(model := fresh()) and len(loads) == 1
    assert model.network and len(loads) == 2
    assert capsys.readouterr().err.splitlines() == [engine]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", ["model.bin", "config.json", "checksums.json", "found"])
@pytest.mark.parametrize("harm", ["cut", "zeroed", "deleted"])
def test_a_damaged_cache_is_made_again(fresh, tmp_path, capsys, name, harm):
    wanted = translate(fresh())
    path = next(tmp_path.glob(f"*/{name}"))
    whole, half = path.read_bytes(), path.stat().st_size // 2
    path.write_bytes(whole[:half] + (bytes(16) + whole[half + 16 :] if harm == "zeroed" else b""))
    if harm == "deleted":
        path.unlink()
    assert translate(fresh()) == wanted
    assert "is damaged" in capsys.readouterr().err and path.stat().st_size == len(whole)


def test_a_conversion_that_is_unreliable_in_int8_gives_way_to_float32(fresh, monkeypatch):
    model, differences = fresh(), iter([2.0, 0.0])
    assert model.reference
    monkeypatch.setattr(Reference, "difference", lambda *_: next(differences))
    with pytest.warns(UserWarning, match="unreliable in int8: translating in float32"):
        engine = engines.engine_for(model)
    assert (engine.name, engine.precision) == ("ctranslate2", "float32")


def test_missing_cublas_is_found_before_converting(fresh, monkeypatch, tmp_path):
    model = fresh()
    monkeypatch.setattr(model, "device", torch.device("cuda", 0))
    monkeypatch.setattr(engines, "CUBLAS", "libcublas-that-is-not-there.so")
    with pytest.warns(UserWarning, match="pip install nvidia-cublas-cu12.*with transformers"):
        assert engines._fast_engine(model) is None
    assert not list(tmp_path.iterdir())


def test_cublas_is_taken_from_its_pip_package(monkeypatch, tmp_path):
    listed = tmp_path / "nvidia_cublas_cu12-12.0.dist-info"
    listed.mkdir()
    (listed / "METADATA").write_text("Name: nvidia-cublas-cu12")
    (listed / "RECORD").write_text(f"{engines.CUBLAS},,")
    (tmp_path / engines.CUBLAS).touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(engines, "ctypes", SimpleNamespace(CDLL=(opened := []).append))
    engines.load_cublas()
    assert opened == [str(tmp_path / engines.CUBLAS)]


@pytest.mark.parametrize(
    ("family", "asked", "scores", "translates"),
    [
        ("nllb", "bfloat16", "bfloat16", "float16"),
        ("nllb", "float16", "float16", "float16"),
        ("madlad", "bfloat16", "bfloat16", "bfloat16"),
        ("madlad", "float16", "float32", "float32"),
    ],
)
def test_precisions_on_a_gpu(checkpoint, monkeypatch, family, asked, scores, translates):
    monkeypatch.setattr(engines, "load_cublas", lambda: None)
    kinds = {"float32", "float16", "bfloat16"}
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda *_: kinds)
    model = Model(checkpoint(family), None, torch.device("cuda", 0), asked)
    assert (model.precision, engines._precision_for(model)) == (scores, translates)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_full_device_at_loading_is_not_met_with_a_fallback(fresh, monkeypatch):
    def full(*_, **__):
        raise RuntimeError("cuBLAS failed with status CUBLAS_STATUS_ALLOC_FAILED")

    monkeypatch.setattr(ctranslate2, "Translator", full)
    with pytest.raises(CodecError, match="does not fit in the free memory of cpu"):
        translate(fresh())


def test_ctranslate2_frees_its_cache_and_goes_on_with_smaller_batches(fresh):
    wanted, model, emptied = translate(fresh()), fresh(), []
    engine = engines.engine_for(model)
    real = engine.translator

    def translate_batch(sources, **options):
        if len(sources) > 1:
            raise RuntimeError("CUDA failed with error out of memory")
        return real.translate_batch(sources, **options)

    engine.translator = SimpleNamespace(
        translate_batch=translate_batch,
        unload_model=lambda **how: emptied.append(real.unload_model(**how)),
        load_model=real.load_model,
    )
    assert translate(model) == wanted and emptied


def test_a_translator_that_cannot_be_loaded_names_its_own_flag(tmp_path):
    with pytest.raises(CodecError, match="with --translator"):
        ModelTranslator(Settings(translator=str(tmp_path)))([], "en", "de")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_ctranslate2_runs_on_cuda(checkpoint, family):
    model = load_model(checkpoint(family), None, "cuda")
    assert len(translate(model)) == 3 and engines.engine_for(model).name == "ctranslate2"
