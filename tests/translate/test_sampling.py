from functools import partial
from itertools import pairwise

import pytest
import tiny
import torch

from spacy_codec.models.model import load_model
from spacy_codec.settings import Settings
from spacy_codec.translate.translators.model import ModelTranslator
from spacy_codec.translate.translators.sampling import Sampler, sample


@pytest.mark.parametrize("no_repeat", [0, 2])
@pytest.mark.parametrize("family", ["nllb", "mbart50", "t5", "flan"])
def test_the_sampler_draws_what_plain_passes_would(checkpoint, family, no_repeat, monkeypatch):
    model = load_model(checkpoint(family), device="cpu", precision="float32")
    direction = model.direction("en", "de")
    sources = [direction.source(model.vocabulary.encode(line).ids) for line in tiny.LINES[:4]]
    limits = [3, 20, 9, 18]
    actual = sample(direction, sources, limits, no_repeat, Sampler(sources, 0.5, 0))
    monkeypatch.setattr(model, "network", None)
    assert actual == sample(direction, sources, limits, no_repeat, Sampler(sources, 0.5, 0))
    assert all(0 < len(ids) <= limit for ids, limit in zip(actual, limits, strict=True))
    if no_repeat:
        assert all(len(set(pairwise(ids))) == len(ids) - 1 for ids in actual)


def test_tokens_are_drawn_by_their_tempered_probabilities():
    sampler = Sampler([[n] for n in range(2000)], temperature=0.5, seed=0)
    drawn = sampler.draw(torch.tensor([[0.25, 0.75]]).log().expand(2000, 2), list(range(2000)))
    assert drawn.float().mean() == pytest.approx(0.9, abs=0.02)


def test_a_real_model_draws_the_same_alone_and_beside_a_long_sentence():
    settings = Settings(model="google-t5/t5-small", device="cpu", temperature=1.0)
    translate = partial(ModelTranslator(settings), source="en", target="de")
    texts = ["We waited.", tiny.LINES[1], "It rained all day, " * 6 + "so we stayed at home."]
    assert translate(texts) == [translate([text])[0] for text in texts]
