"""`train` on spans, and `choose`, as users run them."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import spacy
import transformers
from learn.records import LINES, OTHERS, spans, write
from review.guesses import codec, corpus, entities, page_data
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_codec import formats
from spacy_codec.learn import training
from spacy_codec.pipeline.examples import example_of
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.training.data import DataReader, data_files

SAMPLES = Path(__file__).parents[2] / "project/samples"


def read(corpus, lang="de", labels=None, **others):
    roles = {"corpus": [corpus], **others}
    files = [
        x for role, paths in roles.items() for x in data_files(role, [*map(Path, paths)], [lang])
    ]
    return DataReader(files, labels).read()[0]


def test_the_pipeline_tags_raw_text_given_tokens_and_long_texts(train):
    printed = train()
    assert "has not been scored" in printed and "no reliable estimate" in printed
    nlp = spacy.load("out")
    assert nlp.pipe_labels == {"ner": ["LOC", "PER"]} and nlp.meta["performance"] == {}
    assert spans(nlp("Bob saw\n Oslo").ents) == [("Bob", "PER"), ("Oslo", "LOC")]
    given = nlp(Doc(nlp.vocab, ["Ann", "left", "Ro", "me"], [True, True, False, False]))
    assert (len(given), spans(given.ents)) == (4, [("Ann", "PER"), ("Rome", "LOC")])
    assert sum(ent.text == "Ann" for ent in nlp("Ann left " * 400).ents) == 400
    assert [doc.ents for doc in nlp.pipe(["", " "])] == [(), ()]
    ruled = nlp.make_doc("Ann saw Rome")
    ruled.ents = [Span(ruled, 0, 1, "SHIP")]
    assert spans(nlp(ruled).ents) == [("Ann", "SHIP"), ("Rome", "LOC")]
    assert nlp.evaluate([Example(nlp.make_doc("Eve saw Oslo"), nlp("Eve saw Oslo"))])["ents_f"] == 1
    assert sorted(path.name for path in Path().iterdir()) == ["out", "train.jsonl"]


def test_it_is_saved_again_in_every_way_and_transformers_opens_it(train):
    train()
    nlp = spacy.load("out")
    nlp.to_disk("copy")
    fresh = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    pickled = pickle.loads(pickle.dumps(nlp))
    assert [ent.text for ent in pickled("Eve left Rome").ents] == ["Eve", "Rome"]
    shutil.rmtree("out")
    for each in (nlp, fresh, spacy.load("copy")):
        assert [ent.text for ent in each("Eve left Rome").ents] == ["Eve", "Rome"]
    nlp.to_disk("again")
    spacy.load("again").to_disk("again")
    assert [ent.text for ent in spacy.load("again")("Eve left Rome").ents] == ["Eve", "Rome"]
    found = transformers.pipeline("ner", "copy/ner", aggregation_strategy="simple")("Eve left Rome")
    assert [(x["word"], x["entity_group"]) for x in found] == [("Eve", "PER"), ("Rome", "LOC")]
    Path("copy/ner/layers.json").write_text('{"version": 99}')
    with pytest.raises(ValueError, match="Upgrade"):
        spacy.load("copy")


def test_overlapping_spans_come_back_in_their_group(train):
    bank = [{"start": 0, "end": 12, "label": "ORG"}, {"start": 8, "end": 12, "label": "LOC"}]
    Path("bank.jsonl").write_text(json.dumps({"text": "Bank of Lima left", "spans": bank}))
    train("--effort 2", files="train.jsonl bank.jsonl")
    doc = spacy.load("out")("Bank of Lima left")
    assert spans(doc.ents) == [("Bank of Lima", "ORG")]
    assert spans(doc.spans["nested"]) == [("Lima", "LOC")]


def test_an_unspaced_script_needs_no_tokenizer(train):
    write("th.jsonl", ["ไป[ลำปาง|LOC]กัน", "[ลำปาง|LOC]สวย", "กินข้าวกัน"])
    train(files="th.jsonl", lang="th")
    assert spans(spacy.load("out")("ไปลำปางกัน").ents) == [("ลำปาง", "LOC")]


def test_gold_has_the_last_word_and_the_meta_says_what_went_in(train, encoder):
    write("gold.jsonl", ["[Max|PER] saw [Lima|LOC]", "[Max|PER] left Oslo", "[Ann|PER] in Oslo"])
    write("dev.jsonl", ["[Max|PER] in [Lima|LOC] left Oslo"])
    Path("own.txt").write_text("Eve met Ann\nMax in Lima left Oslo\n")
    printed = train("--gold gold.jsonl --dev dev.jsonl --text own.txt")
    meta = spacy.load("out").meta
    assert meta["performance"] == {"ents_p": 1, "ents_r": 1, "ents_f": 1}
    assert "dev.jsonl (sw), which also chose its weights: span F1 100.0" in meta["description"]
    assert meta["spacy_codec"]["records"]["text"] == 1  # The other line is in --dev.
    roles = [(each["name"], each["role"]) for each in meta["sources"]]
    assert roles[:2] == [(Path(encoder).name, "encoder"), ("train.jsonl", "corpus")]
    assert "cc-by-nc-4.0" in printed
    assert not [x for x in Path("out").rglob("*.*") if encoder.encode() in x.read_bytes()]


def test_the_models_behind_a_corpus_are_named_with_their_revisions(train, monkeypatch):
    Path("card.md").write_text("---\nlicense: mit\n---\n")
    monkeypatch.setattr("transformers.utils.cached_file", lambda *_, **__: "card.md")
    models = {"model": "a/b", "revision": "1" * 40, "translator": "c/d " + "2" * 40}
    Path("train.jsonl.manifest.json").write_text(json.dumps({"models": models}))
    train("--effort 0.1")
    sources = {each["name"]: each for each in spacy.load("out").meta["sources"]}
    assert (sources["a/b"]["revision"], sources["a/b"]["license"]) == ("1" * 40, "mit")
    assert sources["c/d"]["revision"] == "2" * 40


@pytest.mark.parametrize("name", ["de.spacy", "de.conll", "de.jsonl"])
def test_any_format_brings_its_confidences_and_its_english(name):
    corpus(name)
    data = read(name, labels=["PER"])
    assert (data.corpus[0].spans[0].score, data.corpus[0].masked) == (0.5, (2,))
    assert [(x.words[0], len(x.spans)) for x in data.source[:3]] == [
        ("Ann", 1),
        ("Bob", 1),
        ("Eve", 1),
    ]


def test_confidences_survive_a_format_that_changes_the_spacing():
    corpus("de.spacy", [("[Ann|PER] left", "da, [Ann|0]")])
    [doc] = formats.read("de.spacy", "de")
    respaced = Doc(doc.vocab, ["da", ",", "Ann"], ents=["O", "O", "B-PER"])
    assert example_of(respaced, projection_of(doc)).spans[0].score == 0.5


def test_a_span_that_the_projection_filtered_out_leaves_the_names_unknown():
    corpus("de.spacy", [("[Ann|PER] likes [Dutch|MISC]", "[Ann|0] mag Holland")])
    [doc] = formats.read("de.spacy", "de")
    doc.user_data["codec"]["dropped"][0]["reason"] = "filtered"
    formats.write([doc], "filtered.spacy")
    [example] = read("filtered.spacy").corpus
    assert example.masked == (0, 2)


def test_an_english_corpus_among_several_languages_needs_no_code_in_its_name():
    shutil.copy(SAMPLES / "en-train.jsonl", "train.jsonl")
    shutil.copy(SAMPLES / "de-test.jsonl", "other.jsonl")
    assert data_files("corpus", [Path("train.jsonl")], ["de", "sw"])[0].lang == "en"
    with pytest.raises(ValueError, match="Cannot tell"):
        data_files("corpus", [Path("other.jsonl")], ["de", "sw"])


def test_every_gold_file_counts_and_english_is_told_by_short_sentences():
    write("a.jsonl", LINES[:2])
    write("b.jsonl", LINES[1:3])
    assert len(read(SAMPLES / "de-test.jsonl", "en", gold=["a.jsonl", "b.jsonl"]).gold) == 3
    with pytest.raises(ValueError, match="is in English"):
        read(SAMPLES / "de-test.jsonl", dev=[SAMPLES / "en-dev.jsonl"])


def test_a_prefix_that_a_supplied_token_brought_into_a_span_is_not_taught():
    corpus("zu.spacy", [("[ANC|ORG] met [al-Qaeda|ORG]", "[i-ANC|0] ne [al-Qaeda|1]")])
    [example] = read("zu.spacy", "zu").corpus
    assert list(map(example.text_of, example.spans)) == [("ANC",), ("al-Qaeda",)]


ENGLISH = ["[Ann|PER] said that they would be going to [Rome|LOC] with the other children"] * 10


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([], "--text bad.jsonl", "bad.jsonl has no text"),
        (["[Ann|PERSON] left"], "--gold bad.jsonl", "PERSON, but the corpus teaches LOC, PER"),
        (["[Ann|PER] [left|DATE]"], "--gold bad.jsonl", "share with --labels"),
        (["no spans"], "--dev bad.jsonl", "has no labels"),
        (LINES[:3], "--dev bad.jsonl", "3 of the 3 records of bad.jsonl are also in the training"),
        (OTHERS, "--gold bad.jsonl --test bad.jsonl", "leave out --test"),
        (ENGLISH, "--dev bad.jsonl", "is in English, but --dev needs Swahili"),
        ([], "--labels PER,GPE", "has the label GPE"),
        ([], "--gold absent.jsonl", "no such file"),
        ([], "--encoder ./absent", "no such folder"),
        ([], "--device tpu", "Cannot use the device"),
    ],
)
def test_what_would_mislead_is_refused(train, lines, options, message):
    if lines is ENGLISH:
        shutil.copy(SAMPLES / "sw-test.jsonl", "train.jsonl")
    write("bad.jsonl", lines)
    assert message in train(options, 1)
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize(("name", "text"), [("empty.conll", ""), ("plain.txt", "Ann left.\n")])
def test_a_corpus_needs_spans(train, name, text):
    Path(name).write_text(text)
    assert f"{name} has no labelled records" in train(exit_code=1, files=name)


def test_no_work_is_lost_or_repeated(train, monkeypatch):
    write("gold.jsonl", OTHERS)

    def stopping(network, rows, loss=training.batch_loss):
        if any("met" in row.example.words for row in rows):
            raise KeyboardInterrupt
        return loss(network, rows)

    with monkeypatch.context() as patch:
        patch.setattr(training, "batch_loss", stopping)
        assert "resumes the training" in train("--gold gold.jsonl --effort 0.1", 130)
    assert "seed" in train("--gold gold.jsonl --effort 0.1 --seed 1", 1)
    assert "Resuming, after 1 of 2 stages" in train("--gold gold.jsonl --effort 0.1")
    assert "up to date" in train("--gold gold.jsonl --effort 0.1")
    Path("out/notes.txt").write_text("Mine.")
    assert "holds other work" in train(exit_code=1)
    assert "is a file" in codec("train train.jsonl gold.jsonl --lang sw", 1)


def test_chosen_sentences_are_gold_only_once_they_are_reviewed(train):
    train()
    Path("own.txt").write_text("Ann saw Rome\nMax met Eve in Lima\nBob and the Dutch\n")
    codec("choose out own.txt todo.jsonl --count 2 --report todo.html")
    assert "Ann saw Rome" not in Path("todo.jsonl").read_text() + Path("todo.html").read_text()
    for flag in ("--gold", "--dev"):
        assert "nobody has reviewed" in train(f"{flag} todo.jsonl", 1)
    assert "exists" in codec("choose out own.txt todo.jsonl", 1)
    assert "no tagger" in codec("choose own.txt out new.jsonl", 1)
    assert "no spans" in codec("choose out own.txt new.txt", 1)
    assert "Wrote 1 " in codec("choose out own.txt next.jsonl --without todo.jsonl")
    assert "Eve" in sum(entities("todo.jsonl"), [])  # noqa: RUF017
    offered = {label["name"] for label in page_data("todo.html")["labels"]}
    assert offered == set(*spacy.load("out").pipe_labels.values())
    write("export.jsonl", ["[Max|PER] met [Eve|PER] in [Lima|LOC]"])
    assert "Warning" not in codec("correct todo.jsonl export.jsonl gold.jsonl")
    assert len(list(formats.read("gold.jsonl", "sw"))) == 2
    [example] = read("train.jsonl", "sw", gold=["gold.jsonl"]).gold
    assert [span.label for span in example.spans] == ["PER", "PER", "LOC"]


def test_an_annotator_lists_the_labels_that_it_sets():
    english = spacy.blank("en")
    patterns = [{"label": label, "pattern": label} for label in ("GPE", "DATE")]
    english.add_pipe("entity_ruler").add_patterns(patterns)
    english.to_disk("english")
    for config, labels in (
        ({}, ["LOC", "MISC", "ORG", "PER"]),
        ({"pipeline": "english", "rename": {"GPE": "LOC"}, "labels": ["LOC"]}, ["LOC"]),
    ):
        nlp = spacy.blank("de")
        nlp.add_pipe("codec_annotator", config=config)
        assert nlp.pipe_labels == {"codec_annotator": labels}
