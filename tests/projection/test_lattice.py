import json

import numpy as np
import pytest
import spacy
import tiny
import torch
from spacy.tokens import Doc
from typer.testing import CliRunner

from spacy_codec import CodecError, cli
from spacy_codec.align import CachedAligner, Links
from spacy_codec.models.model import Encoded
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.pipeline.projector import Projector
from spacy_codec.projection import weights
from spacy_codec.projection.candidates import Candidates
from spacy_codec.projection.cascade import Cascade
from spacy_codec.projection.fitting import LabelledSpans, fit
from spacy_codec.projection.lattice import Lattice
from spacy_codec.projection.marker_scoring import _squash
from spacy_codec.projection.ranker import Ranker
from spacy_codec.settings import Settings
from spacy_codec.text.texts import SentencePair
from spacy_codec.text.words import find_words

T5 = "google-t5/t5-small"


def paired(source, target, *names):
    spans = [(source.index(name), source.index(name) + len(name)) for name in names]
    return SentencePair(source, spans, target, find_words(target))


PAIRS = [
    paired("Anna Weber left Berlin.", "Anna Weber verließ Berlin", "Anna Weber", "Berlin"),
    paired(
        "Only France backed it (twice).", "Nur Frankreich unterstützte den Vorschlag.", "France"
    ),
    paired("Berlin", "我住在北京。", "Berlin"),
]


def lattice(model, **settings):
    config = {"prune": 0, "sure": 1}
    return Lattice(
        Settings(model=model, device="cpu", evidence="model", method_config=config, **settings)
    )


def shortlists(method, pairs):
    """For each pair, each span's candidates."""
    states = method.cascade(pairs, method.aligners)
    own = [[span.own_shortlist for span in each.spans] for each in states]
    return [[x.columns(x.is_real.nonzero().T[1:]) for x in spans] for spans in own]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_marker_scores_equal_a_plain_forward_pass(checkpoint, family):
    method = lattice(checkpoint(family), precision="float32")
    direction = method.direction
    module, vocabulary = direction.model.module, direction.model.vocabulary
    prefix = direction.prefixes.target

    def plain(source, ids):
        inputs = {
            "input_ids": torch.tensor([source]),
            "decoder_input_ids": torch.tensor([prefix + ids]),
        }
        scores = module(**inputs).logits[0, len(prefix) - 1 :].log_softmax(-1)
        return scores[range(len(ids) + 1), [*ids, vocabulary.eos]].numpy()

    for each, pools in zip(PAIRS, shortlists(method, PAIRS), strict=True):
        pair = Encoded(each, direction)
        for span, pool in zip(each.spans, pools, strict=True):
            unmarked = plain(pair.marked(span), pair.target.ids)
            for n, candidate in enumerate(pool.ranges[0].tolist()):
                a, b = pair.target.covering(*candidate)
                marked = plain(pair.marked(span), vocabulary.with_markers(pair.target.ids, a, b))
                after = marked[b + 2 : b + 4].sum() - unmarked[b : b + 2].sum()
                found = [pool[name][0, n] for name in ("open", "close", "after")]
                expected = _squash(torch.tensor([marked[a], marked[b + 1], after]))
                np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_batched_equals_unbatched_equals_plain_passes(checkpoint, family, monkeypatch):
    method = lattice(checkpoint(family), precision="float32")
    together = shortlists(method, PAIRS)
    apart = [shortlists(method, [each])[0] for each in PAIRS]
    monkeypatch.setattr(method.direction.model, "network", None)
    for others in (apart, shortlists(method, PAIRS)):
        for actual, expected in zip(sum(together, []), sum(others, []), strict=True):  # noqa: RUF017
            assert actual.ranges.tolist() == expected.ranges.tolist()
            np.testing.assert_allclose(actual.values, expected.values, atol=1e-3)


def test_a_batch_takes_four_decoder_calls(checkpoint):
    method = lattice(checkpoint("t5"))
    method.search(PAIRS[:1])  # The first use also weighs the attention heads.
    work = method.direction.model.work
    work.clear()
    method.search(PAIRS * 3)
    assert work["calls"] == 4


def test_only_doubtful_spans_get_markers():
    source, target = "Anna Weber said so in the end.", "Das sagte Anna Weber dann doch noch."
    given = [paired(source, target, "in the end", "Anna Weber")]
    [[doubtful, plain]] = shortlists(Lattice(Settings(model=T5, evidence="model")), given)
    assert "close" in doubtful.names and "close" not in plain.names
    assert plain.ranges[0, 0].tolist() == [10, 20]


def test_after_the_encoder_the_model_is_asked_only_in_greater_doubt():
    source, target = "Anna Weber said so in the end.", "Das sagte Anna Weber dann doch noch."
    given, first = [paired(source, target, "in the end")], Lattice(Settings(evidence="encoder"))
    chance = first.cascade(given, {"encoder": first.aligners["encoder"]})[0].spans[0].certainty
    for sure, asked in ((chance ** (1 / 5), False), (chance ** (1 / 7), True)):
        method = Lattice(Settings(model=T5, method_config={"sure": sure}))
        del method.aligners["embedding"]
        assert ("model" in method.cascade(given, method.aligners)[0].links) == asked


@pytest.mark.parametrize(("family", "two_way"), [("t5", False), ("nllb", True)])
def test_only_two_way_models_give_a_reverse_score(checkpoint, family, two_way):
    pool = shortlists(lattice(checkpoint(family)), PAIRS)[0][0]
    assert ("back" in pool.names) == two_way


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


def test_fitting_finds_the_feature_that_matters():
    values = torch.randn(3, 200, 3, generator=torch.Generator().manual_seed(0))
    is_absent = torch.arange(200) % 4 == 0
    values[0, is_absent] -= 5
    values[2] = 1
    places = torch.tensor([[0, 9], [1, 9], [2, 9]]).expand(200, 3, 2)
    shortlist = Candidates(places, values[2] > 0, ("useful", "noise", "bias"), values)
    best = values[0].argmax(1)
    answers = [set() if n % 4 == 0 else {(int(best[n]), 9)} for n in range(200)]
    ranking = fit(LabelledSpans.of(shortlist, answers), Ranker({}, {}, {}, {}, {})).rank(shortlist)
    chosen = ranking.probability.argmax(1)
    assert (chosen == best)[~is_absent].float().mean() > 0.9
    assert ((ranking.absent[range(200), chosen] > 0.5) == is_absent).float().mean() > 0.9


def test_every_tensor_is_made_on_the_cascades_device(checkpoint):
    """One that is made with no device named lands on `meta` here, and mixes with no other."""
    method = lattice(checkpoint("nllb"))
    states = method.cascade(PAIRS, method.aligners)
    known = {x.pair.key: x.links["model"] for x in states}
    evidence = {"model": CachedAligner(method.aligners["model"], known)}

    class Replayed:
        def __init__(self, direction, sought):
            self.sought = sought

        def openings(self):
            return [np.zeros(len(tokens.pair.words)) for tokens, _ in self.sought]

        def scores(self, candidates):
            return [-np.ones((len(own), 4)) for own in candidates]

    ranker = weights.load(weights.dump(method.ranker))
    cascade = Cascade(ranker, method.config, torch.device("cpu"), method.direction, Replayed)
    with torch.device("meta"):
        found = cascade(PAIRS, evidence)
    assert all("back" in span.shortlist.names for each in found for span in each.spans)


def test_links_and_states_that_are_kept_are_not_made_again(monkeypatch):
    method, states = Lattice(Settings(evidence="encoder", method_config={"sure": 1})), {}
    method.aligners["encoder"].states = states
    method.link_caches = {"encoder": {}}
    first = method.search(PAIRS)
    assert set(states) == {text for pair in PAIRS for text in (pair.source, pair.target)}
    monkeypatch.setattr(method.aligners["encoder"], "read", None)
    swapped = paired(PAIRS[0].source, PAIRS[1].target, "Berlin")
    assert method.search([swapped])[0].n_best_lists
    monkeypatch.setattr(method.aligners["encoder"], "links", None)
    assert method.search(PAIRS) == first


def test_the_search_knows_each_spans_label_after_renaming(monkeypatch):
    seen, search = [], Lattice.search
    monkeypatch.setattr(Lattice, "search", lambda self, x: seen.extend(x) or search(self, x))
    onto("We flew to Italy.", "Wir flogen nach Italien.", ["Italy"], rename={"X": "LOC"})
    assert [pair.labels for pair in seen] == [["LOC"]]


PLACES = [("Italy", "Italien"), ("Spain", "Spanien"), ("Vienna", "Wien"), ("Poland", "Polen")]
PLACES += [("Sweden", "Schweden"), ("Munich", "München"), ("Egypt", "Ägypten"), ("Rome", "Rom")]
VERBS = [("live", "leben"), ("work", "arbeiten"), ("wait", "warten"), ("stay", "bleiben")]


def with_own_conventions(vocab):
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
    projector.calibrate(*zip(*with_own_conventions(nlp.vocab), strict=True))
    nlp.to_disk(tmp_path)
    assert placed(nlp) == placed(spacy.load(tmp_path)) == ["in Norwegen"]


def test_calibration_leaves_the_docs_alone_and_reads_offsets_in_the_golds_text(tiny_nllb):
    def fitted(sources):
        before = [doc.to_bytes() for doc in (*sources, *golds)]
        found = Projector(Settings(model=tiny_nllb)).calibrate(sources, golds)
        assert [doc.to_bytes() for doc in (*sources, *golds)] == before
        return found

    sources, golds = zip(*with_own_conventions(spacy.blank("en").vocab), strict=True)
    wanted = fitted(sources)
    assert all(doc._.translation is None for doc in sources)
    for doc, gold in zip(sources, golds, strict=True):
        doc._.translation = f"Und heute {gold.text}"
    assert fitted(sources) == wanted


def test_a_span_has_runners_up_even_if_it_is_settled_or_declined():
    names = ["Italy", "Mozambique"]
    doc = onto("We sell rice to Italy and Mozambique.", "Wir verkaufen Reis an Italien.", names)
    [placed], [dropped] = (getattr(projection_of(doc), kind) for kind in ("placed", "dropped"))
    assert placed.runners_up and dropped.runners_up
    assert all(p[:2] != (placed.start, placed.end) and p.score < 0.5 for p in placed.runners_up)


def test_links_between_any_ranges_are_shared_out_to_words():
    pair = paired("New York", "纽约 city", "York")
    weights = np.array([[1.0, 0], [0, 0.5], [0, 1]])
    links = Links([(0, 8), (4, 6)], [(0, 2), (3, 5), (5, 7)], {"own": weights})
    np.testing.assert_allclose(links.between_words(pair)["own"], [[3 / 7, 4 / 7]] * 2 + [[0, 0.75]])


def test_the_calibrate_command(tmp_path, tiny_nllb):
    from spacy_codec import formats

    paths = [str(tmp_path / name) for name in ("en.conll", "de.conll", "weights.json")]
    for docs, path in zip(
        zip(*with_own_conventions(spacy.blank("en").vocab), strict=True), paths, strict=False
    ):
        formats.write(docs, path)
    arguments = ["calibrate", *paths, "--to", "de", "--model", tiny_nllb]
    assert CliRunner().invoke(cli.make_app(), arguments).exit_code == 0
    assert weights.load(json.loads((tmp_path / "weights.json").read_text())) != weights.shipped()
    refused = CliRunner().invoke(cli.make_app(), [*arguments, "--rename", "X=Y"])
    assert refused.exit_code == 1
    assert "name their labels alike" in refused.output


@pytest.mark.parametrize(
    ("data", "message"), [([], "not ranker weights"), ({"version": 99}, "Upgrade")]
)
def test_unreadable_weights_are_refused(data, message):
    with pytest.raises(CodecError, match=message):
        weights.load(data)
