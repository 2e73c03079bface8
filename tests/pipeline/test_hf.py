import json
from pathlib import Path

import pytest
import spacy
import tiny
import torch
import transformers
from typer.testing import CliRunner

from spacy_codec import CodecError
from spacy_codec.cli import make_app
from spacy_codec.pipeline.extensions import projection_of, supply
from spacy_codec.pipeline.hf import load_pipeline
from spacy_codec.records.counts import Counts

READER = "distilbert/distilbert-base-cased-distilled-squad"


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    tokenizer = transformers.AutoTokenizer.from_pretrained(READER)
    shape = {"dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 2, "initializer_range": 0.5}
    config = transformers.DistilBertConfig(
        vocab_size=len(tokenizer), id2label={0: "yes", 1: "no"}, **shape
    )
    torch.manual_seed(0)
    transformers.DistilBertForSequenceClassification(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def with_fields(nlp, text, **fields):
    doc = nlp.make_doc(text)
    doc._.codec_fields = fields
    return doc


def test_a_classifier_scores_texts_and_pairs_as_transformers_does(classifier):
    nlp = load_pipeline(f"hf:{classifier}", "en", "cpu", "float32")
    docs = [with_fields(nlp, "It rains.", hypothesis="The street is wet."), "It rains.", "a " * 900]
    reference = transformers.pipeline("text-classification", classifier, top_k=None, device="cpu")
    inputs = [{"text": "It rains.", "text_pair": "The street is wet."}, *docs[1:]]
    for doc, expected in zip(nlp.pipe(docs), reference(inputs, truncation=True), strict=True):
        assert doc.cats == pytest.approx({e["label"]: e["score"] for e in expected}, abs=1e-4)


def test_three_texts_and_an_untrained_head_are_refused(classifier):
    nlp = load_pipeline(f"hf:{classifier}", "en")
    with pytest.raises(CodecError, match="--fields"):
        nlp(with_fields(nlp, "One", b="Two", c="Three"))
    with pytest.raises(CodecError, match="lacks trained weights"):
        spacy.blank("en").add_pipe("codec_hf_qa", config={"model": classifier}).load()


def test_a_reader_answers_each_question_also_beyond_its_first_window():
    nlp = load_pipeline(f"hf:{READER}", "en")
    text = "Anna Weber built the mill. " + "It rained again. " * 150 + "The mill burnt in 1921."
    asked = with_fields(nlp, text, who="Who built the mill?", when="When did the mill burn?")
    doc, empty = nlp.pipe([asked, with_fields(nlp, "", who="Who?")])
    assert {s.id_: s.text for s in doc.spans["answers"]} == {"who": "Anna Weber", "when": "1921"}
    assert not empty.spans["answers"]


def test_translate_test_copies_classes_back(tmp_path, tiny_nllb, classifier):
    record = {"premise": "Es regnet.", "hypothesis": "Es ist nass.", "label": "yes"}
    source, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    source.write_text(json.dumps(record))
    line = f"annotate {source} {output} --from de --model {tiny_nllb} --nlp hf:{classifier}"
    line += " --flagged keep"  # A random model writes no translation.
    assert CliRunner().invoke(make_app(), line.split(), catch_exceptions=False).exit_code == 0
    labelled = json.loads(output.read_text("utf-8"))
    assert set(labelled["cats"]) == {"yes", "no"} and record.items() <= labelled.items()
    assert labelled["cats"][labelled["prediction"]] > 0.5
    manifest = json.loads((tmp_path / "out.jsonl.manifest.json").read_bytes())
    assert manifest["models"]["nlp"] == f"hf:{Path(classifier).name}"


def test_translate_test_projects_answers_onto_the_original_context(tiny_nllb):
    nlp = spacy.blank("de")
    config = {"pipeline": f"hf:{READER}", "model": "google-t5/t5-small", "translator": tiny_nllb}
    nlp.add_pipe("codec_annotator", config=config)
    doc = with_fields(nlp, "Anna lebt seit Jahren in Frankreich.", q="Wo lebt Anna?")
    supply(doc, "Anna has lived in France for years.", fields={"q": "Where does Anna live?"})
    assert [(s.id_, s.text) for s in nlp(doc).spans["answers"]] == [("q", "Frankreich")]


def test_a_taggers_doubt_lowers_the_estimate_but_not_the_confidence_in_a_place():
    nlp = load_pipeline("hf:dslim/bert-base-NER", "en")
    nlp.add_pipe(
        "codec_projector",
        config={"target_lang": "de", "evidence": "encoder", "encoder": tiny.ENCODER},
    )
    found = {}
    for text, german in {
        "Merkel lives there .": "Dort wohnt Merkel .",
        "I like Zorp .": "Ich mag Zorp .",
    }.items():
        supply(doc := nlp.make_doc(text), german)
        projection = projection_of(nlp(doc))
        (tally := Counts()).add(projection)
        [span], [excerpt] = projection.placed, projection.sentence_views()
        assert excerpt.confidence == min(span.score, span.source.score)
        assert tally.to_dict()["estimated_precision"] == round(100 * excerpt.confidence, 1)
        found[span.source.text] = span.source.score
    assert 1 > found["Merkel"] > found["Zorp"]
