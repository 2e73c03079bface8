"""Which sources of evidence are asked, and how far they are believed."""

import itertools
import json
from pathlib import Path

import invented
import numpy as np
import pytest
import spacy
from tiny import ENCODER

from spacy_codec import CodecError, migrations
from spacy_codec.align import Links
from spacy_codec.align.hmm import NULL_PROBABILITY, PRIOR_JUMPS, forward_backward
from spacy_codec.projection import weights
from spacy_codec.projection.lattice import Lattice
from spacy_codec.settings import DEFAULT_MIN_SCORE, LABSE, MBERT, Settings
from spacy_codec.text.texts import SentencePair
from spacy_codec.text.words import find_words

T5 = "google-t5/t5-small"


def prepared(source, target, *names, **config):
    nlp = spacy.blank("en")
    projector = nlp.add_pipe("codec_projector", config={"evidence": "encoder", **config})
    doc = nlp.make_doc(source)
    doc.ents = [doc.char_span(source.index(x), source.index(x) + len(x), x) for x in names]
    doc._.translation = target
    return projector, doc


def placed(*texts, **config):
    projector, doc = prepared(*texts, **config)
    return {ent.label_: ent.text for ent in projector(doc)._.projected.ents}


@pytest.mark.parametrize(
    "config", [{}, {"method": "align", "evidence": "auto", "encoder": ENCODER}]
)
@pytest.mark.parametrize(
    ("lang", "target", "wanted"),
    [
        ("th", "พี่ชายของฉันทำงานที่โรงพยาบาลทุกวัน", "โรงพยาบาล"),
        ("ja", "私の兄は毎日病院で働いています", "病院"),
        ("zh", "我哥哥每天在医院工作", "医院"),
    ],
)
def test_unspaced_text_is_read_as_running_text(lang, target, wanted, config):
    source = "My brother works at the hospital every day"
    found = placed(source, target, "hospital", target_lang=lang, model="no/such", **config)
    assert wanted in found["hospital"] and len(found["hospital"]) <= len(wanted) + 3 * bool(config)


def test_aligns_confidence_tells_a_translation_from_a_guess():
    def score(target):
        config = {"method": "align", "evidence": "auto", "encoder": ENCODER}
        projector, doc = prepared("They visited the hospital", target, "hospital", **config)
        return projector(doc)._.projected.ents[0]._.codec_score

    assert score("Sie besuchten das Krankenhaus") - 0.15 > score("Sie besuchten den Frosch")


@pytest.mark.parametrize(
    ("config", "reader"), [({"encoder": MBERT}, MBERT), ({"evidence": "model", "model": T5}, T5)]
)
def test_text_that_a_source_cannot_read_gets_a_warning_and_no_weight(config, reader):
    projector, doc = prepared("Wake me on Monday", "ሰኞ ላይ ቀስቅሰኝ", "Monday", **config)
    pair = SentencePair(doc.text, [(11, 17)], doc._.translation, find_words(doc._.translation))
    with pytest.warns(UserWarning, match=f"{reader} cannot read"):
        [state] = projector.method.cascade([pair], projector.method.aligners)
    names = state.spans[0].shortlist.names
    assert [name for name in names if name.endswith("_given")] == ["joint_given"]


class Guessing:
    """An encoder that does not know the language. It counts the pairs that it is asked about."""

    asked = 0

    def links(self, pairs):
        self.asked += len(pairs)
        return list(map(self.link, pairs, map(np.random.default_rng, itertools.count())))

    def link(self, pair, rng):
        shape = len(pair.words), len(pair.source_words)
        forward, back = (0.4 * rng.dirichlet([0.2] * b, a) for a, b in (shape, shape[::-1]))
        return Links(pair.source_words, pair.words, {"encoder": forward, "encoder_back": back.T})


def test_a_source_that_guesses_does_little_harm_and_is_spared_the_plain_cases():
    config = {"target_lang": "luo", "evidence": "lexicon", "word_links": False}
    projector = spacy.blank("en").add_pipe("codec_projector", config=config)
    projector.learn_lexicon(invented.docs(200))
    projector.method.aligners["encoder"] = guessing = Guessing()
    docs = projector.pipe(invented.docs(200, seed=1))
    found = [[ent.text for ent in doc._.projected.ents] for doc in docs]
    wanted = [[thing] for *_, thing in invented.corpus(200, seed=1)]
    assert sum(a == b for a, b in zip(found, wanted, strict=True)) >= 190
    assert 0 < guessing.asked < 100


def test_without_its_default_encoder_a_run_warns_once_and_goes_on(monkeypatch, tmp_path):
    monkeypatch.setattr("spacy_codec.projection.lattice.LABSE", str(tmp_path))
    texts = "We flew to Italy.", "Wir flogen nach Italien.", "Italy"
    projector, doc = prepared(*texts, evidence="auto", model=T5)
    with pytest.warns(UserWarning, match="without an encoder") as caught:
        found = [projector(doc.copy())._.projected.ents[0].text for _ in range(2)]
    assert found == ["Italien"] * 2 and len(caught) == 1
    assert projector.describe()["evidence"] == "model" and "encoder" not in projector.describe()
    for asked in ({"evidence": "encoder"}, {"evidence": "auto", "encoder": str(tmp_path)}):
        with pytest.raises(CodecError, match="--encoder"):
            placed(*texts, model=T5, **asked)


def test_the_error_for_a_language_that_the_model_lacks_points_to_other_evidence():
    with pytest.raises(CodecError) as caught:
        Lattice(Settings(model=T5, target_lang="bm")).load()
    assert "--onto FILE --evidence encoder,lexicon" in caught.value.__notes__[0]


def test_weights_from_before_there_were_other_sources_keep_to_the_model():
    old = json.loads((Path(__file__).parents[1] / "releases/0.1.0/weights.json").read_bytes())
    assert list(Lattice(Settings(model=T5), weights.load(old)).aligners) == ["model"]


@pytest.mark.parametrize(("article_weight", "wanted"), [(0, "Krankenhaus"), (9, "das Krankenhaus")])
def test_version_2_weights_keep_their_convention(article_weight, wanted, tmp_path):
    """One of these features has been renamed since, and one dropped."""
    choose = {
        "context_covered": 9,
        "context_back_inside": 9,
        "first_function_added": article_weight,
    }
    old = {"version": 2, "propose": {}, "choose": choose, "hidden": {}}
    old |= {"absent": {"bias": -9}, "confidence": {"bias": 9}, "unrelated": {"bias": -9}}
    (path := tmp_path / "weights.json").write_text(json.dumps(old))
    texts = "They visited the hospital today", "Sie besuchten heute das Krankenhaus", "hospital"
    assert placed(*texts, weights=str(path)) == {"hospital": wanted}


def test_older_features_are_made_of_ones_that_exist():
    sums = json.loads(Path(migrations.__file__).with_name("features_v2.json").read_bytes())
    assert {
        name for terms in sums.values() for name in terms
    } <= weights.shipped().confidence.keys()


def test_forward_backward_agrees_with_trying_every_path():
    ratios, links = np.random.default_rng(0).gamma(0.5, size=(3, 4)), np.zeros((3, 5))
    for path in itertools.product(range(5), repeat=3):  # Place 0 is for an unlinked word.
        chance, here = 1.0, 0
        for row, place in enumerate(path):
            jumps = PRIOR_JUMPS[len(PRIOR_JUMPS) // 2 + np.arange(1, 5) - here]
            linked = (
                (1 - NULL_PROBABILITY) * jumps[place - 1] / jumps.sum() * ratios[row, place - 1]
            )
            chance, here = chance * (linked if place else NULL_PROBABILITY), place or here
        links[range(3), path] += chance
    padded = np.pad(ratios, ((0, 2), (0, 3)), constant_values=9)[None]
    found = forward_backward(padded, np.array([[3, 4]]), PRIOR_JUMPS).links[0, :3, :4]
    np.testing.assert_allclose(found, links[:, 1:] / links[0].sum())


def test_a_pair_that_is_no_translation_is_flagged_and_doubted():
    source = "The new railway will link Munich with the coast by 2030."
    for target, flags in (
        ("Die neue Bahn soll München bis 2030 mit der Küste verbinden.", []),
        ("Eine Übersetzung dieses Buches fehlt leider noch immer.", ["not_a_translation"]),
    ):
        config = {"encoder": LABSE, "method_config": {"decline": 1}}
        projector, doc = prepared(source, target, "Munich", flagged="keep", min_score=0, **config)
        [ent] = projector(doc)._.projected.ents
        assert [flag["reason"] for flag in doc._.codec_flags] == flags
        assert ent._.codec_score < DEFAULT_MIN_SCORE if flags else ent._.codec_score > 0.7


@pytest.mark.parametrize(("name", "wanted"), [("Spain", "Espagne"), ("the Union", "l’Union")])
def test_an_elided_article_is_taken_in_only_if_the_source_has_an_article(name, wanted):
    texts = "Spain voted against the Union.", "L'Espagne a voté contre l’Union."
    assert placed(*texts, name, target_lang="fr") == {name: wanted}
