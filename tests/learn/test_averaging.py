"""The second model, which learns the source language alone and is averaged in."""

from pathlib import Path

import pytest
import torch
from learn.records import LINES, record, write
from learn.test_train import read
from review.guesses import corpus

from spacy_codec.learn import recipe, training
from spacy_codec.learn.examples import LabelSet
from spacy_codec.learn.network import open_network

PAIRS = [(f"[Ann|PER] met [Rome|LOC] {n}", f"[Ann|0] saw [Oslo|1] {n}") for n in range(20)]


def network_for(data, encoder):
    network = open_network(encoder)
    network.extend(network.schema.extended(data.labelled))
    network.prepare_for_training("cpu")
    return network


@pytest.mark.parametrize(
    ("scores", "has_dev", "share"),
    [
        ([80, 79.5], False, 1 / 3),
        ([80, 78, 79.5], False, 1 / 6),
        ([80, 78, 78], False, 0),
        ([80, 79.5, 79.5], True, 0),
        ([80, 80.5], True, 1 / 3),
    ],
)
def test_the_second_model_gets_the_share_that_the_held_out_score_allows(
    encoder, monkeypatch, scores, has_dev, share
):
    corpus("de.spacy", PAIRS)
    network, left = network_for(read("de.spacy"), encoder), iter(scores)
    bias = network.trainable()["model.classifier.bias"]
    first = bias.detach().clone()
    monkeypatch.setattr(training.Training, "_scores", lambda _: {"spans": next(left)})
    monkeypatch.setattr(training.Training, "_run_stage", lambda _, x, __: bias.data.add_(x.rate))
    own, second = (training.Stage("", None, rate, 0, 0, 0) for rate in (1, 7))
    training.Training(network, [own], [], keeps_best=has_dev, second_model=second).run()
    assert torch.allclose(bias - first, torch.tensor((1 - share) * 1.0 + share * 7))


@pytest.mark.parametrize(
    ("files", "known", "is_trained"),
    [
        ({}, LabelSet(), True),
        ({"text": ["gold.jsonl"]}, LabelSet(), True),
        ({"gold": ["gold.jsonl"]}, LabelSet(), False),
        ({}, LabelSet(frozenset({("ents", "PER")})), False),
    ],
)
def test_it_is_not_trained_where_it_would_undo_the_gold_or_an_earlier_model(
    encoder, files, known, is_trained
):
    corpus("de.spacy", PAIRS)
    write("gold.jsonl", LINES)
    data = read("de.spacy", **files)
    assert bool(recipe.source_stage(data, network_for(data, encoder), known)) == is_trained


@pytest.mark.parametrize(
    "others",
    [
        ["Ann saw the [Dutch|NORP]"],
        [record("Ann left", intent="exit"), record("Ann saw", intent="sight")],
    ],
)
def test_it_is_not_trained_if_the_source_cannot_teach_every_label(train, others):
    corpus("de.spacy", PAIRS)
    write("other.jsonl", others)
    assert "Source alone" not in train("--effort 0.1", files="de.spacy other.jsonl", lang="de")


def test_a_training_that_stops_in_the_second_model_resumes_to_the_same_weights(train, monkeypatch):
    def stopping(*_):
        raise KeyboardInterrupt

    corpus("de.spacy", PAIRS)
    options = {"files": "de.spacy", "lang": "de"}
    monkeypatch.setattr(training, "MOVING_COST", 101)
    assert "33% of the result" in train("--effort 0.1", output="whole", **options)
    with monkeypatch.context() as patch:
        patch.setattr(training.Training, "_interpolate", stopping)
        train("--effort 0.1", 130, **options)
    assert "Resuming" in train("--effort 0.1", **options)
    whole, resumed = (Path(x, "ner/model.safetensors").read_bytes() for x in ("whole", "out"))
    assert whole == resumed
