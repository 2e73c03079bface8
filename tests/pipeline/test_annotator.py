"""Translate-test. Translations are looked up, and the real aligner places the spans."""

import json
import pickle

import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example
from typer.testing import CliRunner

from spacy_codec import CodecError, formats
from spacy_codec.cli import make_app
from spacy_codec.pipeline.prediction import SCORES
from spacy_codec.projection.baselines.align import Align
from spacy_codec.projection.method import NBest
from spacy_codec.translate import Translation
from spacy_codec.translate.translators.model import ModelTranslator

GERMAN = "Anna Weber  wohnt in München.\n\nSie kaufte ein Haus in Frankreich."
ENGLISH = {
    "Anna Weber  wohnt in München.": "Anna Weber lives in Munich.",
    "Sie kaufte ein Haus in Frankreich.": "She bought a house in France.",
    "Was kaufte sie?": "What did she buy?",
}
ENTITIES = [("Anna Weber", "PER"), ("München", "LOC"), ("Frankreich", "LOC")]
NAMES = {"Anna Weber": "PER", "Munich": "LOC", "France": "LOC"}


@pytest.fixture(autouse=True)
def dictionary(monkeypatch):
    def translate(self, texts, source, target):
        return [Translation(ENGLISH[text]) for text in texts]

    monkeypatch.setattr(ModelTranslator, "__call__", translate)


def find(doc, text, label, id=""):
    start = doc.text.index(text)
    return doc.char_span(start, start + len(text), label, span_id=id)


@spacy.Language.component("test_reader")
def reader(doc):
    """Answers the question that it can read, and says whether there was one."""
    asked = [id for id, text in doc._.codec_fields.items() if text == "What did she buy?"]
    doc.spans["answers"] = [find(doc, "a house", "ANSWER", id) for id in asked]
    doc.cats = {"asked": float(bool(asked)), "silent": float(not asked)}
    return doc


@spacy.Language.component("test_events")
def events(doc):
    if "triggers" not in doc.spans:
        doc.spans["triggers"] = [find(doc, "bought", "Buying", "new")]
    (trigger,) = doc.spans["triggers"]
    assert trigger.text == "bought"
    roles = {"She": "Buyer", "a house": "Goods"}
    doc.spans["arguments"] = [find(doc, text, role, trigger.id_) for text, role in roles.items()]
    doc.spans["arguments"].attrs["of"] = "triggers"
    return doc


@pytest.fixture(scope="module")
def pipelines(tmp_path_factory):
    folders = {}
    for name in ("entity_ruler", "test_reader", "test_events", "test_relates"):
        nlp, folders[name] = spacy.blank("en"), str(tmp_path_factory.mktemp(name))
        component = nlp.add_pipe(name)
        if name == "entity_ruler":
            component.add_patterns([{"pattern": k, "label": v} for k, v in NAMES.items()])
        nlp.to_disk(folders[name])
    return folders


@pytest.fixture
def german(pipelines, tiny_nllb):
    def make(pipeline="entity_ruler", **config):
        nlp = spacy.blank("de")
        usual = {"pipeline": pipelines.get(pipeline, pipeline), "model": tiny_nllb}
        nlp.add_pipe("codec_annotator", config={**usual, "method": "align", **config})
        return nlp

    return make


@pytest.fixture
def annotate(pipelines, tiny_nllb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, pipeline):
        options = ["--from", "de", "--nlp", pipelines[pipeline], "--model", tiny_nllb]
        arguments = ["annotate", *line.split(), *options, "--method", "align"]
        result = CliRunner().invoke(make_app(), arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result.stderr

    return invoke


def listed(spans):
    return [(span.text, span.label_) for span in spans]


def test_entities_land_on_the_untouched_doc(german):
    nlp = german()
    doc = nlp.make_doc(GERMAN)
    doc.ents = [Span(doc, 3, 4, "STALE")]
    tokens = [token.text_with_ws for token in doc]
    assert nlp(doc) is doc and [token.text_with_ws for token in doc] == tokens
    assert listed(doc.ents) == ENTITIES
    assert doc.ents[1]._.codec_source["text"] == "Munich" and doc.ents[1]._.codec_score > 0.5
    (copy,) = DocBin(store_user_data=True, docs=[doc]).get_docs(nlp.vocab)
    assert copy.ents[1]._.codec_source["text"] == "Munich"


def test_batches_keep_order_contexts_and_coarse_tokens(german):
    nlp = german(batch_size=2)
    words = ["Sie", "kaufte", "ein", "Haus", "in Frankreich."]
    texts = ["", GERMAN, " \n", Doc(nlp.vocab, words, [True] * 4 + [False])]
    found = nlp.pipe(zip(texts, "abcd", strict=True), as_tuples=True)
    assert [(listed(doc.ents), context) for doc, context in found] == [
        ([], "a"),
        (ENTITIES, "b"),
        ([], "c"),
        ([("in Frankreich.", "LOC")], "d"),
    ]


def test_a_span_group_leaves_the_docs_own_entities_and_is_scored(german):
    nlp = german(spans_key="names", rename={"LOC": "GPE"}, labels=["GPE"])
    doc = nlp.make_doc(GERMAN)
    doc.ents = [Span(doc, 3, 4, "OWN")]
    assert listed(nlp(doc).spans["names"]) == [("München", "GPE"), ("Frankreich", "GPE")]
    assert listed(doc.ents) == [("wohnt", "OWN")]
    gold = nlp.make_doc(GERMAN)
    gold.spans["names"] = [find(gold, "München", "GPE")]
    scores = nlp.evaluate([Example(nlp.make_doc(GERMAN), gold)])
    assert (scores["spans_names_p"], scores["spans_names_r"]) == (0.5, 1.0)


def test_a_saved_pipeline_loads_pickles_and_evaluates(german, tmp_path):
    german().to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    gold = nlp.make_doc(GERMAN)
    gold.ents = [find(gold, *entity) for entity in [*ENTITIES, ("Haus", "LOC")]]
    scores = nlp.evaluate([Example(nlp.make_doc(GERMAN), gold)])
    assert (scores["ents_p"], scores["ents_r"]) == (1.0, 0.75)
    component = pickle.loads(pickle.dumps(nlp.get_pipe("codec_annotator")))
    assert listed(component.from_bytes(component.to_bytes())(nlp.make_doc(GERMAN)).ents) == ENTITIES


def test_the_pipeline_reads_translated_fields_and_its_classes_come_back(german):
    nlp = german("test_reader")
    doc = nlp.make_doc(GERMAN)
    doc._.codec_fields, doc.ents = {"q": "Was kaufte sie?"}, [Span(doc, 0, 2, "OWN")]
    assert nlp(doc).cats == {"asked": 1.0, "silent": 0.0}
    assert doc._.codec_fields == {"q": "Was kaufte sie?"}
    assert listed(doc.ents) == [("Anna Weber", "OWN")]


def test_arguments_come_back_with_their_links(german):
    doc = german("test_events")(GERMAN)
    assert [(span.text, span.id_) for span in doc.spans["triggers"]] == [("kaufte", "new")]
    assert listed(doc.spans["arguments"]) == [("Sie", "Buyer"), ("ein Haus", "Goods")]
    assert {span.id_ for span in doc.spans["arguments"]} == {"new"}
    assert doc.spans["arguments"].attrs == {"of": "triggers"}


def test_what_cannot_work_is_refused(german, checkpoint):
    with pytest.raises(CodecError, match="cannot translate German to English"):
        german(model=checkpoint("t5"), method="lattice")(GERMAN)
    with pytest.raises(CodecError, match="writes its own translation"):
        german(method="markers")
    with pytest.raises(CodecError, match="Cannot load the spaCy pipeline"):
        german("no_such_pipeline")(GERMAN)
    with pytest.raises(CodecError, match="Set `lang`"):
        spacy.blank("xx").add_pipe("codec_annotator")


def test_a_one_way_model_places_spans_if_another_translates(german, checkpoint, tiny_nllb):
    doc = german(model=checkpoint("t5"), translator=tiny_nllb, method="lattice")(GERMAN)
    assert len(doc.ents) + len(doc._.codec_dropped) == len(ENTITIES)


def test_a_files_own_labels_are_replaced_and_a_second_run_does_nothing(annotate, tmp_path):
    cut = [{"start": 21, "end": 24, "label": "GOLD"}]  # Within "München".
    (tmp_path / "de.jsonl").write_text(json.dumps({"id": 7, "text": GERMAN, "spans": cut}))
    line = "de.jsonl out.jsonl --report out.html"
    assert "3 = 3 projected" in annotate(line, "entity_ruler")
    (doc,) = formats.read("out.jsonl", "de")
    assert (doc.text, listed(doc.ents), doc._.codec_record["meta"]["id"]) == (GERMAN, ENTITIES, 7)
    assert "Munich" in (tmp_path / "out.html").read_text("utf-8")
    assert "up to date" in annotate(line, "entity_ruler")


def test_dropping_sentences_keeps_the_given_spans_of_the_others(annotate, tmp_path, monkeypatch):
    doc = spacy.blank("de")(GERMAN)
    doc.spans["notes"] = [find(doc, "wohnt", "VERB", "a"), find(doc, "Haus", "NOUN", "b")]
    doc.spans["notes"].attrs["by"] = "user"
    doc[-2].lemma_ = "frankreich"
    formats.write([doc], "de.spacy")
    propose = Align.propose

    def lose_munich(self, pairs):
        found = zip(pairs, propose(self, pairs), strict=True)
        return [[*row[:1], NBest([])] if "Munich" in p.source else row for p, row in found]

    monkeypatch.setattr(Align, "propose", lose_munich)
    annotate("de.spacy out.spacy --given notes --incomplete drop", "entity_ruler")
    (doc,) = formats.read("out.spacy", "de")
    assert doc.text == "Sie kaufte ein Haus in Frankreich." and listed(doc.ents) == ENTITIES[2:]
    assert [(span.text, span.id_) for span in doc.spans["notes"]] == [("Haus", "b")]
    assert doc.spans["notes"].attrs == {"by": "user"} and doc[-2].lemma_ == "frankreich"
    lines = map(json.loads, (tmp_path / "out.spacy.dropped.jsonl").read_bytes().splitlines())
    assert {line["text"]: line["reason"] for line in lines} == {
        "Munich": "not_in_translation",
        "Anna Weber": "sentence_removed",
        "wohnt": "sentence_removed",
    }


def test_answers_are_written_into_the_original_context(annotate, tmp_path):
    asked = {"id": "q", "question": "Was kaufte sie?", "answers": []}
    squad = {"data": [{"paragraphs": [{"context": GERMAN, "qas": [asked]}]}]}
    (tmp_path / "de.json").write_text(json.dumps(squad))
    annotate("de.json out.json", "test_reader")
    written = json.loads((tmp_path / "out.json").read_bytes())["data"][0]["paragraphs"][0]
    answer = {"text": "ein Haus", "answer_start": GERMAN.index("ein Haus")}
    assert (written["context"], written["qas"]) == (GERMAN, [{**asked, "answers": [answer]}])


@pytest.mark.parametrize("option, id", [("", "new"), ("--given triggers", "e1")])
def test_an_event_file_gets_linked_arguments(annotate, tmp_path, option, id):
    trigger = {"start": 1, "end": 2, "text": "kaufte"}
    gold = [{"entity_id": "m", "role": "Place"}]
    record = {
        "sentence": "Sie kaufte ein Haus in Frankreich.",
        "tokens": ["Sie", "kaufte", "ein", "Haus", "in", "Frankreich", "."],
        "entity_mentions": [{"id": "m", "start": 5, "end": 6}],
        "event_mentions": [
            {"id": "e1", "event_type": "Buying", "trigger": trigger, "arguments": gold}
        ],
    }
    (tmp_path / "de.json").write_text(json.dumps(record))
    annotate(f"de.json out.json {option}", "test_events")
    written = json.loads((tmp_path / "out.json").read_bytes())
    (event,) = written["event_mentions"]
    places = {m["id"]: (m["start"], m["end"]) for m in written["entity_mentions"]}
    assert (event["id"], event["trigger"]) == (id, trigger)
    assert [(a["role"], a["text"], places[a["entity_id"]]) for a in event["arguments"]] == [
        ("Buyer", "Sie", (0, 1)),
        ("Goods", "ein Haus", (2, 4)),
    ]


@spacy.Language.component("test_relates")
def relates(doc):
    """Relates the given buyer, which has no id, to a span of its own."""
    (buyer,) = doc.spans["people"]
    buyer.id_ = "buyer"
    doc.spans["people"] = [buyer]
    doc.spans["goods"] = [find(doc, "a house", "THING", "house")]
    doc._.codec_relations = [{"label": "buys", "head": "buyer", "child": "house"}]
    return doc


def test_a_relation_to_a_given_span_comes_back(annotate):
    doc = spacy.blank("de")("Sie kaufte ein Haus in Frankreich.")
    doc.spans["people"] = [find(doc, "Sie", "PER")]
    formats.write([doc], "de.spacy")
    annotate("de.spacy out.spacy --given people", "test_relates")
    (doc,) = formats.read("out.spacy", "de")
    texts = [(span.id_, span.text) for group in ("people", "goods") for span in doc.spans[group]]
    assert texts == [("buyer", "Sie"), ("house", "ein Haus")]
    assert [(x["head"], x["label"], x["child"]) for x in doc._.codec_relations] == [
        ("buyer", "buys", "house")
    ]


def test_a_span_is_no_more_confident_than_the_tagger_that_found_it(german):
    @spacy.Language.component("test_unsure")
    def unsure(doc):
        doc.user_data[SCORES] = [(ent.start_char, ent.end_char, "PER", 0.3) for ent in doc.ents]
        return doc

    nlp = german()
    nlp.get_pipe("codec_annotator").nlp.add_pipe("test_unsure")
    anna, munich, _ = nlp(GERMAN).ents
    assert anna._.codec_score == 0.3 < 0.5 < munich._.codec_score
