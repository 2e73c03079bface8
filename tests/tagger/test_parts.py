"""Layers, windows, the loss, names and choosing."""

import itertools
import random

import numpy as np
import pytest
import torch
import transformers
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_codec.pipeline.examples import example_of
from spacy_codec.tagger import names, recipe
from spacy_codec.tagger.choosing import most_informative
from spacy_codec.tagger.examples import Example, Mark, score
from spacy_codec.tagger.fitting import Fitting, trained
from spacy_codec.tagger.gazetteer import Gazetteer
from spacy_codec.tagger.layers import TagLayer, best_path, layers_of
from spacy_codec.tagger.network import Tagged, TagNetwork
from spacy_codec.tagger.windows import WIDTH, windows_of

LAYER = TagLayer("ents", 0, ("LOC", "PER"))
ANN = Example(("Ann", "saw", "Rome"), (Mark(0, 1, "PER"), Mark(2, 3, "LOC")))


def tagged(*rows):
    scores = np.log(np.array(rows) + 1e-9)
    return Tagged(list(LAYER.decode(scores)), [scores])


def test_any_spans_survive_as_layers_of_tags():
    chance = random.Random(0)
    for _ in range(200):
        edges = (sorted(chance.sample(range(9), 2)) for _ in range(chance.randrange(1, 6)))
        marks = {Mark(*each, chance.choice("AB"), chance.choice("xy")) for each in edges}
        example = Example(("w",) * 8, tuple(marks))
        found = []
        for layer in layers_of([example]):
            tags, _ = layer.encode(example)
            found += layer.decode(np.where(np.eye(len(layer.tags))[tags], 0, -9.0))
        assert sorted(found) == sorted(marks)


def test_the_best_path_is_that_of_brute_force():
    def is_valid(tags):
        return all(b % 2 or not b or a in (b, b - 1) for a, b in itertools.pairwise((0, *tags)))

    paths = list(filter(is_valid, itertools.product(range(5), repeat=4)))
    for scores in np.random.default_rng(0).normal(size=(40, 4, 5)):
        assert tuple(best_path(scores)) == max(paths, key=lambda x: scores[range(4), x].sum())


def test_windows_tag_each_word_once_and_point_at_its_subwords(tokenizer):
    chance = random.Random(0)
    choices = ["Ann", "xyz", "q" * 40, "\u200b", "[SEP]"]
    texts = [chance.choices(choices, k=size) for size in (0, 1, 30, 700)]
    windows = list(windows_of(texts, tokenizer))
    for number, words in enumerate(texts):
        own = [each for each in windows if each.text == number]
        assert [word for each in own for word in words[each.words]] == words
        for each in own:
            assert len(each.ids) <= WIDTH + 2
            for word, at in zip(words[each.words], each.edges, strict=False):
                assert (each.ids[at] == tokenizer.vocab["Ann"]) == (word == "Ann")


def test_unknown_words_teach_nothing_and_spans_count_by_their_confidence(encoder):
    network = recipe.new_network(recipe.Material([ANN]), encoder, "cpu", 0)

    def loss(*marks, unknown=(0, 1, 2)):
        fitting = Fitting(network, [Example(ANN.words, marks, unknown)], recipe.CORPUS, 0)
        return fitting.loss(fitting.windows).item()

    assert loss() == 0 < loss(unknown=(0, 2))
    assert loss(Mark(0, 1, "PER", score=0.5)) == pytest.approx(loss(Mark(0, 1, "PER")) / 2)


def test_a_label_that_is_left_out_is_unknown_and_not_outside():
    assert ANN.keeping(["PER"]) == Example(ANN.words, ANN.marks[:1], (2,))
    assert score([ANN.marks], [ANN.keeping(["PER"])])["f"] == 1
    assert score([ANN.marks], [ANN._replace(marks=ANN.marks[:1])])["p"] == 0.5


SHAPE = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
SHAPE |= {"intermediate_size": 16, "pad_token_id": 0}
MDEBERTA = {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
MDEBERTA |= {"share_att_key": True, "position_biased_input": False, "norm_rel_ebd": "layer_norm"}


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize(
    ("kind", "own"),
    [("deberta-v2", MDEBERTA), ("xlm-roberta", {}), ("albert", {}), ("modernbert", {})],
)
def test_other_encoders_train_and_load(kind, own, tokenizer, tmp_path):
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **SHAPE, **own)
    transformers.AutoModel.from_config(config).half().save_pretrained("base")
    tokenizer.save_pretrained("base")
    material = recipe.Material([ANN])
    network = recipe.new_network(material, "base", "cpu", 0)
    assert 0 < len(trained(network)) < len(list(network.parameters()))
    recipe.Training(network, recipe.stages_for(material), effort=0.4).run().save(tmp_path / "out")
    for precision in ("float32", "auto"):
        [found] = TagNetwork.load(tmp_path / "out", "cpu", precision).tag([ANN.words])
        assert [mark[:3] for mark in found.marks] == [mark[:3] for mark in ANN.marks]


def test_a_stopped_training_ends_with_the_same_weights(encoder, monkeypatch, tmp_path):
    material = recipe.Material([ANN], text=[("Bob", "saw", "Oslo")], gold=[ANN], dev=[ANN])

    def train(checkpoint):
        network = recipe.new_network(material, encoder, "cpu", 0)
        stages = recipe.stages_for(material)
        return trained(recipe.Training(network, stages, [ANN], 0, 0.1, checkpoint).run())

    whole, steps = train(None), itertools.count(1)
    monkeypatch.setattr(recipe, "SAVING", -1)

    def step(self, windows, loss=Fitting.loss):
        if next(steps) % 5 == 0:
            raise KeyboardInterrupt
        return loss(self, windows)

    monkeypatch.setattr(Fitting, "loss", step)
    for stops in range(9):  # noqa: B007
        try:
            resumed = train(tmp_path / "checkpoint")
            break
        except KeyboardInterrupt:
            continue
    assert stops >= 2
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_names_that_were_labelled_alike_are_swapped_into_the_corpus(monkeypatch):
    monkeypatch.setattr(names, "SWAPPED", 1)
    found = [("Ade", "PER"), ("Oyo", "LOC"), ("Ede", "PER"), ("Ede", "LOC")]
    labelled = [Example((word,), (Mark(0, 1, label),)) for word, label in found]
    swapped = names.with_mined([ANN] * 20, labelled, random.Random(0))
    assert set(swapped) == {ANN._replace(words=("Ade", "saw", "Oyo"))}


OUTSIDE, PERSON, PLACE = [1, 0, 0, 0, 0], [0.3, 0, 0, 0.7, 0], [0.1, 0.6, 0, 0.3, 0]


def test_a_name_leans_to_its_label_in_the_whole_text_and_a_common_word_to_none():
    texts = [("the", "Chief", "Ade")] * 3 + [("a", "chief", "left")]
    found = [tagged(OUTSIDE, PERSON, PERSON)] * 3 + [tagged(OUTSIDE, OUTSIDE, OUTSIDE)]
    gazetteer = Gazetteer.learn(texts, [each.scores[0] for each in found])
    mended = gazetteer.mend(("Chief", "Ade", "Oyo"), tagged(PERSON, PLACE, PLACE).scores[0])
    assert [mark[:3] for mark in LAYER.decode(mended)] == [(1, 2, "PER"), (2, 3, "LOC")]
    assert "Ade" not in repr(gazetteer)


def test_a_name_that_the_tagger_missed_is_not_taught_as_outside():
    [example] = names.self_labelled([("Ade", "saw", "Oyo")], [tagged(PERSON, OUTSIDE, OUTSIDE)])
    assert example == Example(example.words, (Mark(0, 1, "PER"),), (0, 2))


def test_the_chosen_sentences_are_doubtful_and_unlike_each_other():
    sure, unsure = [1, 0, 0, 0, 0], [0.5, 0.5, 0, 0, 0]
    texts = [("a", "b"), ("a", "Oyo"), ("b", "Oyo"), ("a", "Ede")]
    found = [tagged(sure, sure), *[tagged(sure, unsure)] * 3]
    assert most_informative(texts, found, 2) == [1, 3]


@pytest.mark.parametrize(
    ("tokens", "words"),
    [
        ("uya |e|Goli", ("uya", "eGoli")),
        ("mo |\u0301 |wa", ("mó", "wa")),
        ("ไ|ป|ไ|ห|น |A|n|n", ("ไป", "ไหน", "Ann")),
        ("北|京|5|km", ("北", "京", "5", "km")),
        ("a|\n|b", ("a", "b")),
    ],
)
def test_words_are_the_same_however_a_corpus_cut_them(tokens, words):
    parts = tokens.split("|")
    doc = Doc(Vocab(), [x.rstrip(" ") for x in parts], [x.endswith(" ") for x in parts])
    assert example_of(doc).words == words
