import pytest
import tiny
import torch

from spacy_codec.models.engines import Transformers
from spacy_codec.models.model import load_model
from spacy_codec.models.sampling import Sampler, sample
from spacy_codec.models.translate import Translator


@pytest.mark.parametrize("no_repeat", [0, 2])
@pytest.mark.parametrize("family", ["nllb", "mbart50", "t5", "flan"])
def test_the_sampler_draws_what_transformers_would(checkpoint, family, no_repeat):
    model = load_model(checkpoint(family), device="cpu", precision="float32")
    direction = model.direction("en", "de")
    sources = [direction.source(model.vocabulary.encode(line).ids) for line in tiny.LINES[:4]]
    prefix, limits = direction.layout.target, [3, 20, 9, 18]
    ours = sample(
        model.network,
        sources,
        prefix,
        limits,
        model.vocabulary.eos,
        no_repeat,
        Sampler(sources, 0.5, 0),
    )
    theirs = Transformers(model).generate(
        sources, prefix, 20, 1, no_repeat, Sampler(sources, 0.5, 0)
    )
    assert ours == [ids[:limit] for ids, limit in zip(theirs, limits, strict=True)]


def test_tokens_are_drawn_by_their_tempered_probabilities():
    sampler = Sampler([[n] for n in range(2000)], temperature=0.5, seed=0)
    drawn = sampler.draw(torch.tensor([[0.25, 0.75]]).log().expand(2000, 2), slice(None))
    assert drawn.float().mean() == pytest.approx(0.9, abs=0.02)


def test_a_real_model_draws_the_same_alone_and_beside_a_long_sentence():
    model = load_model("google-t5/t5-small", device="cpu")
    translate = Translator(model.direction("en", "de"), temperature=1.0)
    texts = ["We waited.", tiny.LINES[1], "It rained all day, " * 6 + "so we stayed at home."]
    assert translate(texts) == [translate([text])[0] for text in texts]
