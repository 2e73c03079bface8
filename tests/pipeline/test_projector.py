"""The component's settings, and what it puts on a Doc."""

import shutil
from itertools import count, islice

import pytest
import spacy
from spacy.tokens import DocBin, Span
from thinc.api import ConfigValidationError

from spacy_codec import CodecError, stages
from spacy_codec.pipeline.extensions import get_projection, projection_of, supply
from spacy_codec.projection.method import Candidate, Method, NBest
from spacy_codec.records.counts import Counts
from spacy_codec.settings import METHODS, Settings

T5 = "google-t5/t5-small"
TEXT = "Only France and Britain backed the proposal."


def entities(doc):
    return [(ent.text, ent.label_) for ent in doc.ents]


def reasons(doc):
    return [(span["text"], span["reason"]) for span in doc._.codec_dropped]


@pytest.fixture
def places(monkeypatch):
    """In place of the search: a span's text maps to scored target texts, by default itself."""
    table = {}

    class Lookup(Method):
        def propose(self, pairs):
            return [[self.find(s.source[a:b], s.target) for a, b in s.spans] for s in pairs]

        def find(self, name, target):
            found = [(target.find(t), len(t), p) for t, p in table.get(name, {name: 0.9}).items()]
            return NBest([Candidate(at, at + size, p, p) for at, size, p in found if at >= 0])

    monkeypatch.setitem(stages.METHODS, "lattice", Lookup)
    return table


def supplied(nlp, text, translation):
    doc = nlp.make_doc(text)
    doc._.translation = translation
    return nlp(doc)


def test_a_real_model_translates_a_document_and_places_its_entities(make_nlp):
    nlp = make_nlp(model=T5, beams=4, rename={"PERSON": "PER"})
    doc = nlp(f"{TEXT} José Núñez lives in Berlin.\n\n* * *\n\nAnna Weber likes [old] trains 🎉.")
    target = doc._.projected
    assert entities(target) == [
        ("Frankreich", "GPE"),
        ("Großbritannien", "GPE"),
        ("José Núñez", "PER"),
        ("Berlin", "GPE"),
        ("Anna Weber", "PER"),
    ]
    assert target.text.startswith("Nur Frankreich und Großbritannien ")
    assert ".\n\n* * *\n\nAnna Weber " in target.text and "🎉" in target.text
    assert [sentence[0].text for sentence in target.sents] == ["Nur", "José", "*", "Anna"]
    assert [ent._.codec_source["text"] for ent in target.ents] == [ent.text for ent in doc.ents]
    assert all(0 < ent._.codec_score <= 1 for ent in target.ents)
    assert doc._.codec_dropped == doc._.codec_flags == []
    assert nlp.get_pipe("codec_projector").describe()["engine"] == "ctranslate2"


@pytest.mark.parametrize("method", [name for name in METHODS if name != "prompt"])
def test_every_method_places_a_name_with_a_real_model(make_nlp, method):
    target = make_nlp(model=T5, method=method)("I live in Berlin.")._.projected
    assert target.text in ("Ich lebe in Berlin.", "Ich wohne in Berlin.")  # A near tie.
    assert entities(target) == [("Berlin", "GPE")]


def test_a_bare_component_loads_nothing_until_it_is_used(tmp_path):
    nlp = spacy.blank("en")
    assert nlp.add_pipe("codec_projector").settings.model == "facebook/nllb-200-distilled-600M"
    nlp.replace_pipe("codec_projector", "codec_projector", config={"model": str(tmp_path)})
    with pytest.raises(CodecError, match="name another"):
        nlp(TEXT)


def test_annotations_are_carried_over(make_nlp, echo, places):
    nlp = make_nlp(spans=["sc", "empty"])
    doc = nlp.make_doc("The Bank of New York Mellon fell.")
    doc.ents = [Span(doc, 1, 6, "ORG", kb_id="Q1", span_id="bank")]
    nested = [(1, 6, "ORG"), (3, 5, "GPE"), (4, 7, "ODD"), (3, 5, "CITY")]
    doc.spans.update(sc=[Span(doc, *span) for span in nested], empty=[], unwanted=[doc[:1]])
    doc.spans["sc"].attrs["by"] = "rule"
    doc.cats = {"news": 1.0}
    target = nlp(doc)._.projected
    assert (target.lang_, target.text, target.cats) == ("de", doc.text, {"news": 1.0})
    assert [(e.start, e.end, e.kb_id_, e.id_) for e in target.ents] == [(1, 6, "Q1", "bank")]
    assert [(span.start, span.end, span.label_) for span in target.spans["sc"]] == nested
    assert [span._.codec_source["label"] for span in target.spans["sc"]] == [n[2] for n in nested]
    assert list(target.spans) == ["sc", "empty"] and target.spans["sc"].attrs == {"by": "rule"}


def test_each_way_to_lose_a_span_has_its_reason(make_nlp, places):
    nlp = make_nlp(rename={"GPE": "LOC"}, labels=["LOC", "X"], min_score=0.3)
    places.update(France={"Paris": 0.9}, Britain={"Paris": 0.5}, Berlin={"Sie": 0.2})
    doc = nlp.make_doc("Anna Weber  saw France, Britain, Berlin and Rome.")
    doc.spans["sc"] = [Span(doc, 2, 3, "X"), Span(doc, 10, 11, "X")]
    doc._.translation = "Sie sah Paris."
    assert entities(nlp(doc)._.projected) == [("Paris", "LOC")]
    assert dict(reasons(doc)) == {
        "Anna Weber": "filtered",
        "Britain": "overlap",
        "Berlin": "low_score",
        " ": "empty",
        "Rome": "not_in_translation",
    }


@pytest.mark.parametrize("output", ["source", "target"])
@pytest.mark.parametrize(
    ("config", "text", "tags"),
    [
        ({}, "Berlin und Paris. Berlin siegt.", "B???BOO"),
        ({"incomplete": "keep"}, "Berlin und Paris. Berlin siegt.", "BOOOBOO"),
        ({"incomplete": "drop"}, "Berlin siegt.", "BOO"),
    ],
)
def test_a_lost_entity_is_not_taught_as_nothing(make_nlp, places, output, config, text, tags):
    nlp = make_nlp(output=output, **config)
    doc = supplied(nlp, "Berlin and France. Berlin wins.", "Berlin und Paris. Berlin siegt.")
    [copy] = DocBin(docs=[doc], store_user_data=True).get_docs(nlp.vocab)
    for target in (doc, copy) if output == "target" else (doc._.projected, copy._.projected):
        assert (target.text, "".join(token.ent_iob_ or "?" for token in target)) == (text, tags)
        assert len(target.ents) + len(target._.codec_dropped) == 3


def test_dropping_every_sentence_leaves_an_empty_doc(make_nlp, places):
    doc = supplied(make_nlp(incomplete="drop"), "France wins.", "Paris siegt.")
    assert doc._.projected.text == "" and reasons(doc) == [("France", "not_in_translation")]


def test_runners_up_are_kept_on_tokens_for_placed_and_dropped_spans(make_nlp, places):
    places.update(France={"Einstimmig": 0.9, "Ein": 0.5, "zw": 0.4}, Britain={"drei": 0.1})
    doc = supplied(make_nlp(min_score=0.3), f"Hello. {TEXT}", "Hallo. Einstimmig zweisilbig drei.")
    projection = get_projection(doc)
    spans = [*projection["placed"], *projection["dropped"]]
    found = [[(projection["target"][a:b], p) for a, b, p in span["runners_up"]] for span in spans]
    assert found == [[("zweisilbig", 0.4)], [("drei", 0.1)]]


def test_dropped_spans_are_counted_under_their_new_label(make_nlp, places):
    doc, tally = supplied(make_nlp(rename={"GPE": "LOC"}), TEXT, "Nur France."), Counts()
    tally.add(projection_of(doc))
    assert tally.to_dict()["labels"] == {"LOC": {"placed": 1, "dropped": 1}}


def test_tokens_supplied_for_another_translation_are_not_used(make_nlp, places):
    nlp = make_nlp()
    supply(doc := nlp.make_doc(TEXT), "Ja", tokens=[(0, 2)])
    doc._.translation = "Nur France."
    assert [token.text for token in nlp(doc)._.projected] == ["Nur", "France", "."]


def test_entities_that_collide_take_the_best_places_together(make_nlp, places):
    places.update(France={"eins": 0.9, "zwei": 0.8}, Britain={"eins": 0.7, "drei": 0.1})
    target = supplied(make_nlp(), TEXT, "eins zwei drei")._.projected
    assert [(e.text, e._.codec_source["text"]) for e in target.ents] == [
        ("eins", "Britain"),
        ("zwei", "France"),
    ]


@pytest.mark.parametrize(
    ("lang", "translation", "france", "britain", "wanted"),
    [
        ("de", "Der Frankreich-Britannien-Plan", "Frankreich", "Britannien", None),
        (
            "de",
            "Frankreich-Reise und Britannien",
            "Frankreich",
            "Britannien",
            ["Frankreich-Reise", "Britannien"],
        ),
        ("zh", "只有法国和Britain支持。", "法国", "Britain", None),
        ("ja", "フランスとイギリスだけ。", "フランス", "イギリス", None),
        ("th", "ฝรั่งเศสและอังกฤษเท่านั้น", "ฝรั่งเศส", "อังกฤษ", None),
        ("ko", "프랑스 영국 지지", "프랑스", "영국", None),
        ("vi", "Chỉ Pháp và Anh.", "Pháp", "Anh", None),
        ("swh_Latn", "Ufaransa na Uingereza.", "Ufaransa", "Uingereza", None),
    ],
)
def test_spans_lie_on_tokens_which_split_only_if_they_must(
    make_nlp, places, lang, translation, france, britain, wanted
):
    places.update(France={france: 0.9}, Britain={britain: 0.9})
    target = supplied(make_nlp(target_lang=lang), TEXT, translation)._.projected
    assert target.text == translation
    assert [ent.text for ent in target.ents] == (wanted or [france, britain])


def test_a_supplied_translation_is_paired_sentence_by_sentence(make_nlp, places):
    places.update(France={"Frankreich": 0.9})
    german = " Anna Weber fuhr 2007 nach Frankreich.  Dort blieb sie lange.\nBerlin ist weit weg. "
    english = "Anna Weber went to France in 2007 and stayed there for long. Berlin is far away."
    target = supplied(make_nlp(), english, german)._.projected
    assert target.text == german
    assert [ent.text for ent in target.ents] == ["Anna Weber", "Frankreich", "Berlin"]


def test_pipe_batches_streams_and_keeps_order(make_nlp, echo, places):
    texts = (f"Anna Weber left{' Berlin' * (n % 3)} in {n // 2 * 6}." for n in count())
    docs = list(islice(make_nlp().pipe(texts, batch_size=5), 10))
    assert [doc._.projected.text for doc in docs] == [doc.text for doc in docs]
    assert [len(call) for call in echo] == [5, 5]


def test_a_sentence_that_recurs_is_translated_once(make_nlp, echo, places):
    assert len(list(make_nlp(batch_size=2).pipe([TEXT] * 6))) == 6
    assert [len(call) for call in echo] == [1]


@pytest.mark.parametrize(("output", "lang"), [("source", "en"), ("target", "de")])
def test_contexts_survive_in_both_output_modes(make_nlp, echo, output, lang):
    given = [(TEXT, {"n": 0}), ("", None), ("Why Berlin?", 2)]
    found = list(make_nlp(output=output).pipe(given, as_tuples=True))
    assert [(doc.text, context) for doc, context in found] == given
    assert {doc.lang_ for doc, _ in found} == {lang}


def test_components_share_a_model_and_may_name_a_translator(make_nlp, checkpoint):
    settings = ({}, {"target_lang": "sw", "method": "paper"}, {"translator": checkpoint("t5")})
    own = [make_nlp(**c).get_pipe("codec_projector") for c in settings]
    assert len({id(each.method.direction.model) for each in own}) == 1
    assert own[0].translator.backend.model is own[0].method.direction.model
    assert own[2].translator.backend.model.name == checkpoint("t5")


def test_loading_covers_a_separate_translator(make_nlp, checkpoint, tmp_path):
    def projector(**config):
        return make_nlp(**config).get_pipe("codec_projector")

    shutil.copytree(checkpoint("t5"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(CodecError, match="Cannot load"):
        projector(translator=str(tmp_path)).load()
    for step in ("load", "describe"):
        with pytest.raises(CodecError, match="cannot translate English to Swahili"):
            getattr(projector(translator=checkpoint("t5"), target_lang="sw"), step)()
    assert (
        projector(translator=checkpoint("t5")).describe()["translator"].startswith(checkpoint("t5"))
    )


@pytest.mark.parametrize("value", [-1, float("nan")])
@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"match"}))
def test_no_amount_or_count_of_a_method_may_be_negative(method, value):
    numbers = [key for key, old in vars(METHODS[method]).items() if type(old) in (int, float)]
    for key in set(numbers) - {"min_span_score"}:
        with pytest.raises(CodecError, match=key):
            Settings(method=method, method_config={key: value})


def test_spacy_checks_the_names_and_types_of_settings(make_nlp):
    for config in ({"beam": 2}, {"beams": "two"}):
        with pytest.raises(ConfigValidationError, match="beam"):
            make_nlp(**config)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"target_lang": "germann"}, "Did you mean 'de'"),
        ({"target_lang": ""}, "Unknown language code"),
        ({"source_lang": "xx"}, "Set `source_lang`"),
        ({"method": "magic"}, "must be 'lattice', "),
        ({"precision": "int4"}, "must be 'auto', 'float32'"),
        ({"incomplete": "hide"}, "must be 'auto', 'mark'"),
        ({"method": "match", "method_config": {"k": 1}}, "It has none"),
        ({"min_score": 2.0}, "less than or equal to 1"),
        ({"batch_size": 0}, "greater than or equal to 1"),
        ({"method": "paper", "method_config": {"depth": 1}}, "no setting 'depth'"),
        ({"method": "paper", "method_config": {"k": "5"}}, "k cannot be '5'"),
        ({"weights": "absent.json"}, "Cannot read the ranker weights"),
        ({"method": "markers"}, "cannot project onto a supplied one"),
    ],
)
def test_a_bad_setting_is_explained(make_nlp, config, message):
    with pytest.raises(CodecError, match=message):
        supplied(make_nlp(**config), TEXT, "Nur Frankreich.")


def test_a_translation_must_be_text(make_nlp):
    with pytest.raises(CodecError, match="must be a string, not list"):
        supplied(make_nlp(), TEXT, ["Nur"])


@pytest.mark.parametrize("method", ["lattice", "paper"])
def test_plain_passes_place_spans_where_the_fast_scorer_does(make_nlp, monkeypatch, method):
    nlp, found = make_nlp(method=method, device="cpu", precision="float32"), []
    model = nlp.get_pipe("codec_projector").method.direction.model
    for network in (model.network, None):
        monkeypatch.setattr(model, "network", network)
        target = supplied(nlp, "Anna Weber left Berlin.", "Berlin verließ Anna Weber.")._.projected
        found.append({(ent.text, ent.label_): ent._.codec_score for ent in target.ents})
    assert found[0] and found[1] == pytest.approx(found[0], abs=1e-3)
