import json

import numpy as np
import pytest
import spacy
import tiny
import torch
from spacy.tokens import Doc
from typer.testing import CliRunner

from spacy_codec import CodecError, cli
from spacy_codec.search.fitting import Case, fit
from spacy_codec.search.lattice import Lattice, LatticeConfig, _squash
from spacy_codec.search.method import Models
from spacy_codec.search.ranker import Pool, Ranker
from spacy_codec.search.segments import Pair, Segment
from spacy_codec.text import find_words

T5 = "google-t5/t5-small"


def segment(source, target, *names):
    spans = [(source.index(name), source.index(name) + len(name)) for name in names]
    return Segment(source, spans, target, find_words(target))


SEGMENTS = [
    segment("Anna Weber left Berlin.", "Anna Weber verließ Berlin", "Anna Weber", "Berlin"),
    segment(
        "Only France backed it (twice).", "Nur Frankreich unterstützte den Vorschlag.", "France"
    ),
    segment("Berlin", "我住在北京。", "Berlin"),
]


def lattice(model, **settings):
    models = Models(source_lang="en", target_lang="de", model=model, device="cpu", **settings)
    return Lattice(models, LatticeConfig(prune=0, sure=1), Ranker.load())


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_marker_scores_equal_a_plain_forward_pass(checkpoint, family):
    method = lattice(checkpoint(family), precision="float32")
    direction = method.models.direction
    module, vocabulary = direction.model.module, direction.model.vocabulary
    prefix = direction.layout.target

    def plain(source, ids):
        inputs = {
            "input_ids": torch.tensor([source]),
            "decoder_input_ids": torch.tensor([prefix + ids]),
        }
        scores = module(**inputs).logits[0, len(prefix) - 1 :].log_softmax(-1)
        return scores[range(len(ids) + 1), [*ids, vocabulary.eos]].numpy()

    for each, pools in zip(SEGMENTS, method.pools(SEGMENTS), strict=True):
        pair = Pair(each, direction)
        for span, pool in zip(each.spans, pools, strict=True):
            unmarked = plain(pair.marked(span), pair.target.ids)
            for n, candidate in enumerate(pool.ranges):
                a, b = pair.target.covering(*candidate)
                marked = plain(pair.marked(span), vocabulary.mark(pair.target.ids, a, b))
                after = marked[b + 2 : b + 4].sum() - unmarked[b : b + 2].sum()
                found = [pool.signals[name][n] for name in ("open", "close", "after")]
                expected = _squash(np.array([marked[a], marked[b + 1], after]))
                np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_batched_equals_unbatched_equals_plain_passes(checkpoint, family, monkeypatch):
    method = lattice(checkpoint(family), precision="float32")
    together = method.pools(SEGMENTS)
    apart = [method.pools([each])[0] for each in SEGMENTS]
    monkeypatch.setattr(method.models.direction.model, "network", None)
    for others in (apart, method.pools(SEGMENTS)):
        for ours, theirs in zip(sum(together, []), sum(others, []), strict=True):  # noqa: RUF017
            assert ours.ranges == theirs.ranges
            for name, values in ours.signals.items():
                np.testing.assert_allclose(values, theirs.signals[name], atol=1e-3, err_msg=name)


def test_a_batch_takes_four_decoder_calls(checkpoint):
    method = lattice(checkpoint("t5"))
    method.propose(SEGMENTS[:1])  # The first use also weighs the attention heads.
    work = method.models.direction.model.work
    work.clear()
    method.propose(SEGMENTS * 3)
    assert work["calls"] == 4


def test_only_doubtful_spans_get_markers():
    models = Models(source_lang="en", target_lang="de", model=T5)
    source, target = "Anna Weber said so in the end.", "Das sagte Anna Weber dann doch noch."
    given = [segment(source, target, "in the end", "Anna Weber")]
    [[doubtful, plain]] = Lattice(models, LatticeConfig(), Ranker.load()).pools(given)
    assert "close" in doubtful.signals and "close" not in plain.signals
    assert plain.ranges == [(10, 20)]


@pytest.mark.parametrize(("family", "two_way"), [("t5", False), ("nllb", True)])
def test_only_two_way_models_give_a_reverse_score(checkpoint, family, two_way):
    pool = lattice(checkpoint(family)).pools(SEGMENTS)[0][0]
    assert ("back" in pool.signals) == two_way


def onto(source, target, names, **config):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": name} for name in names])
    nlp.add_pipe("codec_projector", config={"model": T5, **config})
    doc = nlp.make_doc(source)
    doc._.translation = target
    return nlp(doc)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (
            "The United Nations met in Vienna.",
            "In Wien tagten die Vereinten Nationen.",
            {"United Nations": "Vereinten Nationen", "Vienna": "Wien"},
        ),
        (
            "The plant now meets ISO 14001, they say.",
            "Das Werk erfüllt jetzt ISO 14001, heißt es.",
            {"ISO 14001": "ISO 14001"},
        ),
        (
            "They fled because the river had flooded the lower town.",
            "Sie flohen, weil der Fluss die Unterstadt überschwemmt hatte.",
            {"the river had flooded the lower town": "der Fluss die Unterstadt überschwemmt hatte"},
        ),
    ],
)
def test_real_projections(source, target, expected):
    ents = onto(source, target, expected)._.projected.ents
    assert {ent._.codec_source["text"]: ent.text for ent in ents} == expected


def test_an_answer_leaves_out_the_full_stop_that_german_tokens_keep():
    nlp = spacy.blank("en")
    nlp.add_pipe("codec_projector", config={"model": T5})
    doc = nlp.make_doc("The bridge was built in 1987.")
    doc.spans["answers"], doc._.translation = [doc[5:6]], "Gebaut wurde die Brücke 1987."
    assert [span.text for span in nlp(doc)._.projected.spans["answers"]] == ["1987"]


def test_repeated_mentions_keep_their_order():
    doc = onto("Paris is old, but I love Paris.", "Paris ist alt, aber ich liebe Paris.", ["Paris"])
    assert [(e._.codec_source["index"], e.start) for e in doc._.projected.ents] == [(0, 0), (1, 7)]


def test_a_span_that_was_left_out_is_declined():
    names = ["Italy", "Mozambique"]
    doc = onto("We sell rice to Italy and Mozambique.", "Wir verkaufen Reis an Italien.", names)
    assert [ent.text for ent in doc._.projected.ents] == ["Italien"]
    assert [(d["text"], d["reason"]) for d in doc._.codec_dropped] == [
        ("Mozambique", "not_in_translation")
    ]


def test_fitting_finds_the_signal_that_matters():
    rng, cases = np.random.default_rng(0), []
    for n in range(200):
        signals = {"useful": rng.normal(size=3) - 5 * (n % 4 == 0), "noise": rng.normal(size=3)}
        right = {(int(signals["useful"].argmax()), 9)} if n % 4 else set()
        cases.append(Case(Pool([(0, 9), (1, 9), (2, 9)], signals), right))
    ranker = fit(cases)
    chosen = [{(c.start, c.end) for c in ranker.options(x.pool, 0.5).candidates[:1]} for x in cases]
    assert np.mean([found == case.right for found, case in zip(chosen, cases, strict=True)]) > 0.9


PLACES = [("Italy", "Italien"), ("Spain", "Spanien"), ("Vienna", "Wien"), ("Poland", "Polen")]
PLACES += [("Sweden", "Schweden"), ("Munich", "München"), ("Egypt", "Ägypten"), ("Rome", "Rom")]
VERBS = [("live", "leben"), ("work", "arbeiten"), ("wait", "warten"), ("stay", "bleiben")]


def habit(vocab):
    """Parallel Docs whose German labels take in the preposition."""
    for (place, ort), (verb, german) in ((p, v) for p in PLACES for v in VERBS):
        yield (
            Doc(vocab, ["We", verb, "in", place, "."], ents=["O", "O", "O", "B-X", "O"]),
            Doc(vocab, ["Wir", german, "in", ort, "."], ents=["O", "O", "B-X", "I-X", "O"]),
        )


def test_calibration_learns_a_habit_and_is_saved_with_the_pipeline(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": "Norway"}])
    projector = nlp.add_pipe("codec_projector", config={"model": T5})

    def placed(pipeline):
        doc = pipeline.make_doc("They sleep in Norway.")
        doc._.translation = "Sie schlafen in Norwegen."
        return [ent.text for ent in pipeline(doc)._.projected.ents]

    assert placed(nlp) == ["Norwegen"]
    projector.calibrate(*zip(*habit(nlp.vocab), strict=True))
    nlp.to_disk(tmp_path)
    assert placed(nlp) == placed(spacy.load(tmp_path)) == ["in Norwegen"]


def test_the_calibrate_command(tmp_path, tiny_nllb):
    from spacy_codec import formats

    paths = [str(tmp_path / name) for name in ("en.conll", "de.conll", "weights.json")]
    for docs, path in zip(zip(*habit(spacy.blank("en").vocab), strict=True), paths, strict=False):
        formats.write(docs, path)
    arguments = ["calibrate", *paths, "--to", "de", "--model", tiny_nllb]
    assert CliRunner().invoke(cli.make_app(), arguments).exit_code == 0
    assert Ranker.load(json.loads((tmp_path / "weights.json").read_text())) != Ranker.load()
    refused = CliRunner().invoke(cli.make_app(), [*arguments, "--rename", "X=Y"])
    assert refused.exit_code == 1
    assert "name their labels alike" in refused.output


@pytest.mark.parametrize(
    ("data", "message"), [([], "not ranker weights"), ({"version": 2}, "Upgrade")]
)
def test_unreadable_weights_are_refused(data, message):
    with pytest.raises(CodecError, match=message):
        Ranker.load(data)
