import numpy as np
import pytest
import spacy

from spacy_codec import CodecError
from spacy_codec.pipeline.bias import fit_bias


def skewed(seed, size=900, classes=3):
    """True classes, and noisy scores that favour the last class."""
    random = np.random.default_rng(seed)
    gold = random.integers(classes, size=size)
    noise = random.normal(size=(size, classes))
    return gold, 1.5 * np.eye(classes)[gold] + noise + np.linspace(-1, 1, classes)


@pytest.mark.parametrize("counts", [[450, 450], [300] * 3, [700, 0, 200], [90, 10, 400, 100, 300]])
def test_predictions_get_the_wanted_distribution(counts):
    _, scores = skewed(0, classes=len(counts))
    chosen = (scores + fit_bias(scores, counts)).argmax(1)
    assert np.bincount(chosen).tolist() == counts


def test_a_bias_fitted_on_one_set_helps_on_another():
    bias = fit_bias(skewed(0)[1])
    assert bias == pytest.approx([1, 0, -1], abs=0.2)
    gold, scores = skewed(1)
    assert ((scores + bias).argmax(1) == gold).mean() > (scores.argmax(1) == gold).mean() + 0.05


def test_scores_that_fit_already_or_are_all_tied_get_no_bias():
    assert not fit_bias(np.eye(3)).any() and not fit_bias(np.zeros((9, 3))).any()


@pytest.mark.parametrize(
    ("scores", "shares"),
    [([], None), ([[1.0]], None), ([[0, np.nan]], None), ([[0, 1]], [1]), ([[0, 1]], [2, -1])],
)
def test_bad_scores_and_shares_are_refused(scores, shares):
    with pytest.raises(CodecError):
        fit_bias(scores, shares)


def scored(nlp, *cats):
    docs = [nlp.make_doc("text") for _ in cats]
    for doc, each in zip(docs, cats, strict=True):
        doc.cats = each
    return docs


def test_the_component_adjusts_cats_and_is_saved(tmp_path):
    nlp = spacy.blank("en")
    cats = [{"no": 1 - p, "yes": p} for p in (0.1, 0.2, 0.3, 0.4)]
    nlp.add_pipe("codec_bias").fit(scored(nlp, *cats), {"yes": 3, "no": 1})
    nlp.to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    docs = list(nlp.pipe(scored(nlp, *cats)))
    assert [doc.cats["yes"] > 0.5 for doc in docs] == [False, True, True, True]
    assert sum(docs[0].cats.values()) == pytest.approx(1)


def test_the_component_explains_misuse():
    nlp = spacy.blank("en")
    bias = nlp.add_pipe("codec_bias")
    with pytest.raises(CodecError, match="not been fitted"):
        nlp("text")
    with pytest.raises(CodecError, match="through a classifier"):
        bias.fit(scored(nlp, {}))
    with pytest.raises(CodecError, match="sum to 1"):
        bias.fit(scored(nlp, {"a": 0.9, "b": 0.8}))
    with pytest.raises(CodecError, match="own labels"):
        bias.fit(scored(nlp, {"a": 0.9, "b": 0.1}), {"A": 1, "B": 1})
    with pytest.raises(CodecError, match="newer"):
        bias.from_bytes(b'{"version": 99}')
