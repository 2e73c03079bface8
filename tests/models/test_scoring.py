"""The fast scorer, against transformers' own forward pass."""

import numpy as np
import pytest
import tiny
import torch
import transformers

from spacy_codec import CodecError
from spacy_codec.models.model import Model, load_model
from spacy_codec.models.network import Network
from spacy_codec.models.plain import PlainDecoder
from spacy_codec.models.prefix_tree import Path, PrefixTreeDecoder, along
from spacy_codec.models.quantization import Int8Linear

SOURCES = ["Only [ France ] and Britain backed the proposal in 1987.", "Why?", "The train left."]
TARGETS = ["Nur Frankreich.", "Der Zug verließ Berlin am Mittag, und Anna winkte!", "Anna Weber"]
every_family = pytest.mark.parametrize("family", tiny.FAMILIES)


def encoded(direction):
    encode = direction.model.vocabulary.encode
    sources = [direction.source(encode(text, brackets=True).ids) for text in SOURCES]
    return sources, [direction.prefixes.target + encode(text, target=True).ids for text in TARGETS]


@torch.inference_mode()
def reference(module, source, target):
    """The log-probability of each target token but the first."""
    target = torch.tensor(target)
    logits = module(input_ids=torch.tensor([source]), decoder_input_ids=target[None]).logits[0]
    return logits[:-1].log_softmax(-1).gather(1, target[1:, None])[:, 0].numpy()


@torch.inference_mode()
def branching_scores(model):
    """Trunks, branches, and branches of branches in freed slots, each with its scores."""
    sources, targets = encoded(model.direction("en", "de"))
    decoder, marks = model.tree_decoder(sources), model.vocabulary
    paths = decoder.grow([(Path(tree), ids) for tree, ids in enumerate(targets)])
    opened = decoder.grow([(p.cut(at), [marks.open, 20, 21]) for p in paths for at in (2, 3)])
    decoder.read([along(path, 1) for path in opened])
    decoder.retain(paths + opened[1::2])
    paths += decoder.grow([(path.cut(5), [marks.close, 22]) for path in opened[1::2]])
    scores = decoder.read([along(path, 1) for path in paths])
    return [(sources[p.tree], p.tokens, found) for p, found in zip(paths, scores, strict=True)]


@every_family
def test_branches_score_as_in_a_plain_pass(checkpoint, family):
    model = load_model(checkpoint(family), device="cpu", precision="float32")
    assert isinstance(model.tree_decoder([[5, 6]]), PrefixTreeDecoder)
    module = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint(family))
    for source, target, scores in branching_scores(model):
        np.testing.assert_allclose(scores, reference(module, source, target), atol=1e-3)


@every_family
@pytest.mark.parametrize("precision", ["float32", "int8"])
@torch.inference_mode()
def test_batched_equals_unbatched(checkpoint, family, precision):
    direction = load_model(checkpoint(family), None, "cpu", precision).direction("en", "de")
    pairs = [(source, target) for source in SOURCES for target in TARGETS]
    alone = [direction.likelihoods([pair])[0] for pair in pairs]
    # In int8, a last-digit difference can tip a rounding.
    tolerance = 1e-3 if precision == "float32" else 0.1
    np.testing.assert_allclose(direction.likelihoods(pairs), alone, atol=tolerance)


@every_family
@torch.inference_mode()
def test_attention_and_states_match_plain_passes(checkpoint, family):
    model = Model(checkpoint(family), None, torch.device("cpu"), "float32")
    sources, targets = encoded(model.direction("en", "de"))
    fast, plain = model.tree_decoder(sources), PlainDecoder(model.module, sources, model.work)
    head_weights = torch.arange(8.0).view(2, 2, 2) / 8
    for decoder in (fast, plain):
        decoder.grow([(Path(tree), ids) for tree, ids in enumerate(targets)], head_weights)
    found, wanted = ([*decoder.attention, *decoder.states()] for decoder in (fast, plain))
    for actual, expected in zip(found, wanted, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("fault", [lambda *_: torch.zeros(()), None])
def test_a_fast_scorer_that_disagrees_or_fails_gives_way(tiny_nllb, monkeypatch, tmp_path, fault):
    monkeypatch.setenv("SPACY_CODEC_CACHE", str(tmp_path))
    monkeypatch.setattr(Network, "logits", fault)
    model = Model(tiny_nllb, None, torch.device("cpu"), "int8")
    with pytest.warns(UserWarning, match="Using plain forward passes"):
        assert isinstance(model.tree_decoder([[5, 6]]), PlainDecoder)
    for source, target, scores in branching_scores(model):
        np.testing.assert_allclose(scores, reference(model.module, source, target), atol=1e-3)


def test_a_precision_with_no_kernel_gives_way_to_float32(tiny_nllb, monkeypatch):
    def missing(*_):
        raise RuntimeError("not implemented")

    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", missing)
    model = Model(tiny_nllb, None, torch.device("cpu"), "int8")
    with pytest.warns(UserWarning, match="unreliable in int8"):
        assert model.network and (model.precision, model.scoring_precision) == ("int8", "float32")


@pytest.mark.parametrize("width", [64, 65])
def test_int8_sums_do_not_saturate(width):
    layer = torch.nn.Linear(width, 3).requires_grad_(False)
    layer.weight[:] = torch.tensor([[1.0], [-1.0], [0.5]])
    inputs = torch.tensor([[1.0], [-2.0]]).repeat(1, width)
    np.testing.assert_allclose(
        Int8Linear([layer.weight], layer.bias)(inputs), layer(inputs), rtol=0.02
    )


def test_an_unusable_device_is_named(tiny_nllb):
    with pytest.raises(CodecError, match=r"'cuda:99'.*Try 'auto'"):
        load_model(tiny_nllb, device="cuda:99")


@every_family
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("auto", 0.1)])
def test_cuda_scores_as_the_cpu_does(checkpoint, family, precision, tolerance):
    models = (
        load_model(checkpoint(family), None, *x) for x in (("cpu", "float32"), ("cuda", precision))
    )
    cpu, cuda = (np.hstack([scores for *_, scores in branching_scores(m)]) for m in models)
    assert np.abs(cpu - cuda).mean() < tolerance
