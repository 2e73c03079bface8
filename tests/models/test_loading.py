"""Loading from a mock of the hub, which sees every request."""

import configparser
import hashlib
import shutil
import sys
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers
from huggingface_hub import constants
from huggingface_hub.utils._http import default_client_factory
from safetensors.torch import load_file, save_file

from spacy_codec import CodecError
from spacy_codec.models.commits import at_commits
from spacy_codec.models.loading import pretrained, revision

NAME, OLD, NEW = "our/model", "a" * 40, "b" * 40
KINDS = transformers.AutoConfig, transformers.AutoTokenizer, transformers.AutoModelForSeq2SeqLM
httpx = sys.modules[type(default_client_factory()).__module__.split(".")[0]]


class Hub:
    def __init__(self, folder, cache):
        self.folder, self.cache = Path(folder), cache / "models--our--model"
        self.latest, self.is_gated, self.requests = OLD, False, []

    def __call__(self, request):
        self.requests.append(path := request.url.path)
        if self.is_gated:
            return httpx.Response(401, headers={"X-Error-Code": "GatedRepo"})
        if path.startswith("/api/"):
            return httpx.Response(
                200, json=[] if "/tree/" in path else {"id": NAME, "sha": self.latest}
            )
        commit, _, name = path.partition("/resolve/")[2].partition("/")
        headers = {"X-Repo-Commit": self.latest if commit == "main" else commit}
        if not (self.folder / name).is_file():
            return httpx.Response(404, headers={**headers, "X-Error-Code": "EntryNotFound"})
        content = (self.folder / name).read_bytes()
        headers["ETag"] = hashlib.sha1(content).hexdigest()
        return httpx.Response(200, headers=headers, content=content)


@pytest.fixture
def hub(tiny_nllb, tmp_path, monkeypatch):
    hub = Hub(tiny_nllb, tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    huggingface_hub.set_client_factory(lambda: httpx.Client(transport=httpx.MockTransport(hub)))
    yield hub
    huggingface_hub.set_client_factory(default_client_factory)


def load():
    _, tokenizer, model = (pretrained(kind, NAME) for kind in KINDS)
    return tokenizer("Anna left Berlin.").input_ids, model.generation_config.to_diff_dict()


@pytest.mark.parametrize("family", ["nllb", "m2m100", "marian", "t5"])
@pytest.mark.parametrize("notes_absent_files", [True, False])
def test_a_cached_model_needs_no_request(hub, checkpoint, family, notes_absent_files):
    hub.folder = Path(checkpoint(family))
    first = load()
    if not notes_absent_files:
        shutil.rmtree(hub.cache / ".no_exist")
    hub.requests.clear()
    assert (load(), revision(NAME), hub.requests) == (first, OLD, [])


@pytest.mark.parametrize(
    "name",
    ["tokenizer.json", "tokenizer_config.json", "model.safetensors", "generation_config.json"],
)
def test_the_rest_of_a_model_is_downloaded_from_the_same_commit(hub, name):
    first = load()
    (file := hub.cache / "snapshots" / OLD / name).unlink()
    hub.latest = NEW
    assert (load(), revision(NAME), file.exists()) == (first, OLD, True)


def test_a_tokenizer_that_cannot_be_downloaded_is_not_made_up(hub, monkeypatch):
    pretrained(transformers.AutoConfig, NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(CodecError, match="Cannot load 'our/model'"):
        pretrained(transformers.AutoTokenizer, NAME)


def test_a_pinned_commit_is_downloaded_once_beside_the_latest(hub):
    hub.latest = NEW
    load()
    with at_commits({NAME: OLD}):
        load()
        hub.requests.clear()
        load()
        assert (revision(NAME), hub.requests) == (OLD, [])
    assert revision(NAME) == NEW


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("has_config", [False, True])
def test_a_gated_model_says_how_to_get_access(hub, kind, has_config):
    if has_config and kind is not transformers.AutoConfig:
        pretrained(transformers.AutoConfig, NAME)
    hub.is_gated = True
    with pytest.raises(CodecError, match=r"access at \S+/our/model.*hf auth login.*HF_TOKEN"):
        pretrained(kind, NAME)


def test_madlads_embeddings_are_not_taken_from_its_output_layer(checkpoint, tmp_path):
    """Its checkpoint has them only under the decoder's name, which transformers 5.17 misreads."""
    shutil.copytree(checkpoint("madlad"), tmp_path, dirs_exist_ok=True)
    weights = load_file(Path(checkpoint("madlad"), "model.safetensors"))
    inputs = weights["decoder.embed_tokens.weight"] = weights.pop("shared.weight")
    weights.pop("encoder.embed_tokens.weight", None)
    outputs = weights["lm_head.weight"] = inputs + 1
    save_file(weights, tmp_path / "model.safetensors")
    model = pretrained(transformers.AutoModelForSeq2SeqLM, str(tmp_path))
    assert torch.equal(model.encoder.embed_tokens.weight, inputs)
    assert torch.equal(model.lm_head.weight, outputs)
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[2] / "setup.cfg")
    assert "transformers>=5.17" not in setup["options"]["install_requires"]
