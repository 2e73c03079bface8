"""Repositories as the hub really lays them out, served on loopback."""

import json
from pathlib import Path

import datasets
import hub
import pytest
import tiny
import torch
import transformers

from spacy_codec.runner.card import model_entry
from spacy_codec.settings import NLLB

ENGLISH, GERMAN = "Anna left Berlin.", "Anna verließ Berlin."
RECORD = {"text": ENGLISH, "spans": [{"start": 10, "end": 16, "label": "LOC"}]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def nllb_repository(folder):
    """As NLLB-600M's: float32 weights in `pytorch_model.bin` alone, and 256,206 tokens."""
    folder.mkdir()
    tokenizer, config = tiny.nllb(folder, first_code=256_001)
    config.update({"d_model": 8, "encoder_layers": 1, "decoder_layers": 1})
    torch.manual_seed(0)
    model = transformers.M2M100ForConditionalGeneration(config)
    with torch.no_grad():  # It always writes one word and then ends, which is quick.
        table, norm = model.get_input_embeddings().weight, model.model.decoder.layer_norm
        table[config.eos_token_id] = norm.bias[:] = 3.0
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    config.architectures = [type(model).__name__]
    for part in (config, model.generation_config, tokenizer):
        part.save_pretrained(folder)
    assert (config.vocab_size, model.dtype) == (256_206, torch.float32)
    return folder


def test_the_default_model_works_in_its_own_layout_and_all_its_languages():
    Path("en.jsonl").write_text(json.dumps(RECORD))
    Path("de.txt").write_text(GERMAN, "utf-8")
    datasets.DatasetDict(train=datasets.Dataset.from_list([RECORD])).save_to_disk("trips")
    codes = tiny.NLLB_CODES
    how = "--evidence model --beams 1"
    everything = f"{how} --flagged keep --incomplete keep --min-score 0"
    with hub.serving({NLLB: {"main": nllb_repository(Path("repository"))}}) as server:
        every, tuned, dataset, check = server.codec(
            f"project en.jsonl out/{{lang}}.jsonl --to {','.join(codes)} {everything}",
            "finetune en.jsonl tuned --to de --onto de.txt --method match",
            f"project trips tuned-trips --to yue_Hant --model {Path.cwd()}/tuned {everything}",
            f"check --to sat_Olck {how}",
        )
    assert (every[0], tuned[0], dataset[0]) == (0, 0, 0), (every, tuned, dataset)
    assert len(codes) == 202
    for code in codes:
        manifest = json.loads(Path(f"out/{code}.jsonl.manifest.json").read_bytes())
        assert manifest["counts"]["written"] == 1
        assert manifest["models"]["revision"] == hub.commit_of("main")
    # Random weights translate nothing, so `check` fails, but its fast paths must be exact.
    assert "encoder 'eng_Latn', decoder '</s> sat_Beng'" in check[1] and "warning" not in check[1]
    assert sum(x.startswith("GET") and x.endswith(".bin") for x in server.requests) == 1
    card = Path("tuned-trips/README.md").read_text("utf-8")
    assert "| model | tuned |  | cc-by-nc-4.0 |" in card
    assert "# trips in Cantonese" in card and "language:\n- yue\n" in card


def test_a_dataset_that_needs_a_script_comes_from_the_hubs_copy():
    for subset, text in (("en", ENGLISH), ("other", "Anna left Madrid.")):
        for split in ("train", "test"):
            rows = datasets.Dataset.from_list([RECORD | {"text": text}])
            rows.to_parquet(f"copy/{subset}/{split}/0000.parquet")
    for name in ("trips", "bare"):
        Path(name).mkdir()
        Path(name, f"{name}.py").write_text("raise SystemExit")
        Path(name, "README.md").write_text("---\nlicense: other\nlicense_name: trips-1.0\n---\n")
    for split in ("train", "test"):
        Path(f"{split}.txt").write_text(GERMAN, "utf-8")
    repositories = {
        "some/trips": {"main": "trips", "refs/convert/parquet": "copy"},
        "some/bare": {"main": "bare"},
    }
    how = "de --to de --onto {split}.txt --evidence lexicon"
    with hub.serving(repositories) as server:
        chosen, unchosen, bare = server.codec(
            f"project some/trips {how} --subset en",
            f"project some/trips {how}",
            f"project some/bare {how}",
        )
    assert chosen[0] == 0, chosen[1]
    assert datasets.load_dataset("de", cache_dir="cache")["test"]["text"][:] == [GERMAN]
    assert "Its licence is trips-1.0." in Path("de/README.md").read_text("utf-8")
    assert unchosen[0] == 1 and "--subset of the hub's copy: en, other" in unchosen[1]
    assert bare[0] == 1 and "is built by a script" in bare[1]


def test_a_hub_that_is_out_of_reach_hides_no_licence_of_nllb_and_is_asked_once(monkeypatch):
    with hub.serving({}) as server:
        monkeypatch.setattr(hub.Handler, "do_HEAD", lambda own: server.requests.append(own.path))
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "cache")
        for name, file, content in [
            ("tuned", "config.json", '{"vocab_size": 256206}'),
            ("named", "README.md", "---\nlicense: other\nlicense_name: own-terms\n---\n"),
        ]:
            snapshot = Path(f"cache/models--some--{name}/snapshots/{'a' * 40}")
            snapshot.mkdir(parents=True)
            (snapshot / file).write_text(content)
        names = NLLB, "some/tuned", "some/named", "some/unknown"
        found = [model_entry(name, "a" * 40, "model")["license"] for name in names]
    assert found == ["cc-by-nc-4.0", "cc-by-nc-4.0", "own-terms", "not known"]
    assert len(server.requests) == 2
