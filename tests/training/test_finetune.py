import json
from pathlib import Path

import pytest
import torch
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app
from spacy_codec.models.model import load_model
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.training.pairs import examples
from spacy_codec.translate import Translation
from spacy_codec.translate.translators.model import ModelTranslator

ENGLISH = "Only France and Britain backed Anna Weber."
GERMAN = "Nur Frankreich und Großbritannien unterstützten Anna Weber."
ALONE = {"France": "Frankreich.", "Britain": "England", "Anna Weber": "Anna Weberin"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        ModelTranslator, "__call__", lambda _, xs, *route: [Translation(ALONE[x]) for x in xs]
    )
    write(ENGLISH, GERMAN, [(ENGLISH.index(name), name) for name in ALONE])


def write(english, german, names):
    spans = [{"start": at, "end": at + len(name), "label": "X", "group": "g"} for at, name in names]
    Path("en.jsonl").write_text(json.dumps({"text": english, "spans": spans}))
    Path("de.txt").write_text(german, encoding="utf-8")


def finetune(model, options="--method match", output="tuned"):
    line = f"finetune en.jsonl {output} --to de --onto de.txt --model {model} {options}"
    return CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)


def pairs(name):
    (doc,) = formats.read("tuned.pairs.de.spacy", "de")
    return doc, list(examples(projection_of(doc), load_model(name, precision="float32")))


def test_matching_finds_copies_and_translations_in_both_directions(tiny_nllb):
    assert finetune(tiny_nllb).exit_code == 0
    decode = load_model(tiny_nllb).vocabulary.decode
    found = [(decode(each.source), decode(each.target)) for each in pairs(tiny_nllb)[1]]
    forward = [
        (ENGLISH, GERMAN),
        (ENGLISH.replace("France", "[ France ]"), GERMAN.replace("Frankreich", "[ Frankreich ]")),
        tuple(text.replace("Anna Weber", "[ Anna Weber ]") for text in (ENGLISH, GERMAN)),
    ]
    assert found == forward + [pair[::-1] for pair in forward]


def test_a_repeated_name_is_matched_in_order_or_not_at_all(tiny_nllb):
    write("France beat France.", "Frankreich schlug Frankreich.", [(12, "France")])
    finetune(tiny_nllb)
    doc, _ = pairs(tiny_nllb)
    assert [span.start_char for span in doc.spans["g"]] == [18]
    write("France beat France.", "Frankreich schlug sich.", [(12, "France")])
    result = finetune(tiny_nllb)
    assert result.exit_code == 1 and "nothing to learn" in result.stderr


def test_alignment_finds_what_matching_cannot(checkpoint):
    assert finetune(checkpoint("t5"), "").exit_code == 0
    doc, found = pairs(checkpoint("t5"))
    assert [span.text for span in doc.spans["g"]] == ["Frankreich", "Großbritannien", "Anna Weber"]
    assert len(found) == 4  # This T5 does not translate into English.


@pytest.mark.parametrize("family", ["nllb", "m2m100", "mbart50", "marian", "flan"])
def test_the_saved_model_loads_and_prefers_the_marked_pairs(checkpoint, family):
    base = checkpoint(family)
    result = finetune(base, "--method match --epochs 15 --learning-rate 3e-3 --precision float32")
    assert result.exit_code == 0, result.stderr
    example = pairs(base)[1][1]

    def log_probability(name):
        direction = load_model(name, precision="float32").direction("en", "de")
        inputs = {"input_ids": [example.source], "decoder_input_ids": [example.target[:-1]]}
        logits = direction.model.module(**{k: torch.tensor(v) for k, v in inputs.items()}).logits[0]
        scores = logits.log_softmax(-1)[range(len(logits)), example.target[1:]]
        return float(scores[example.forced - 1 :].sum())

    assert log_probability("tuned") > log_probability(base) + 5
    record = json.loads(Path("tuned/codec_finetune.json").read_text())
    assert record["format_version"] == 1 and record["losses"][-1] < record["losses"][0]


def test_a_seed_repeats_and_only_an_earlier_result_is_replaced(tiny_nllb):
    finetune(tiny_nllb)
    weights = Path("tuned/model.safetensors").read_bytes()
    assert "up to date" in finetune(tiny_nllb).stderr
    assert Path("tuned/model.safetensors").read_bytes() == weights
    assert "finetune did not write it" in finetune(tiny_nllb, output=".").stderr
    assert "is the model to be tuned" in finetune("tuned").stderr
