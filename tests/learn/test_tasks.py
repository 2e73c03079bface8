"""Classes, relations, events and answers: from a file, through `train`, to Docs and scores."""

import json
from itertools import permutations, product
from pathlib import Path

import pytest
import spacy
from learn.records import LINES, record, spans, write
from review.guesses import codec
from spacy.tokens import Span

from spacy_codec import formats
from spacy_codec.learn import training

PEOPLE, PLACES = ("Ann", "Bob", "Eve", "Max"), ("Rome", "Oslo", "Lima")
INTENTS = [record(line, intent="sight" if "saw" in line else "exit") for line in LINES]


def best(doc):
    return max(doc.cats, key=doc.cats.get)


def scores(arguments):
    return json.loads(codec(f"evaluate {arguments} --json"))


def related(doc):
    names = {span.id_: span.text for own in (doc.ents, *doc.spans.values()) for span in own}
    return sorted((names[x["head"]], x["label"], names[x["child"]]) for x in doc._.codec_relations)


def test_intents_and_slots_come_from_one_model_and_both_are_scored(train):
    write("train.jsonl", INTENTS)
    printed = train()
    assert "Classes:    exit, sight" in printed and "Spans:      LOC, PER" in printed
    doc = spacy.load("out")("Bob saw Oslo")
    assert (best(doc), spans(doc.ents)) == ("sight", [("Bob", "PER"), ("Oslo", "LOC")])
    assert sum(doc.cats.values()) == pytest.approx(1)
    assert all(0.5 < ent._.codec_score <= 1 for ent in doc.ents)
    write("wrong.jsonl", [each | {"intent": "exit"} for each in INTENTS])
    found = scores("out wrong.jsonl")
    assert (found["f1"], found["classes"]["accuracy"], found["exact_match"]["accuracy"]) == (
        100,
        50,
        50,
    )
    assert found["classes"]["labels"]["exit"]["recall"] == 50
    assert "Accuracy = 50.0" in codec("evaluate train.jsonl wrong.jsonl")
    lead = scores("out train.jsonl --against wrong.jsonl")["comparison"]
    assert lead["spans"]["interval"] == [0, 0] and lead["classes"]["difference"] == 50
    assert 0 < lead["classes"]["interval"][0] < 50


def test_a_file_is_labelled_in_any_format_and_its_own_labels_are_not_read(train):
    write("train.jsonl", INTENTS)
    train()
    write("new.jsonl", [record("[Bob saw|LOC] Oslo", intent="exit", id="7")])
    for name in ("a.jsonl", "a.conll", "a.spacy", "a.yml", "a.csv"):
        codec(f"tag out new.jsonl {name}")
        write("right.jsonl", [record("[Bob|PER] saw [Oslo|LOC]", intent="sight")])
        assert scores(f"{name} right.jsonl")["exact_match"]["accuracy"] == 100, name
    assert json.loads(Path("a.jsonl").read_text())["id"] == "7"
    assert "nobody has reviewed" in train("--gold a.conll", 1)


def test_a_text_can_have_several_classes_or_none(train):
    texts = ["Ann saw", "Bob saw", "Ann met Bob", "the Dutch left", "Bob and Ann", "Eve saw"]
    write("train.jsonl", [{"text": x, "labels": [y for y in PEOPLE[:2] if y in x]} for x in texts])
    train("--effort 2")
    docs = spacy.load("out").pipe(["Ann met Bob", "Bob saw", "the Dutch left"])
    assert [[x for x, p in doc.cats.items() if p > 0.5] for doc in docs] == [
        ["Ann", "Bob"],
        ["Bob"],
        [],
    ]


def test_a_pair_is_classified_by_its_second_text_too(train):
    rows = [f"{who} saw\t{what}\t{what == 'Rome'}\n" for who, what in product(PEOPLE, PLACES)]
    Path("pairs.tsv").write_text("premise\thypothesis\tlabel\n" + "".join(rows))
    train(files="pairs.tsv")
    codec("export out packed")
    for model in ("out", "packed"):
        assert scores(f"{model} pairs.tsv")["classes"]["accuracy"] == 100


def test_relations_are_classified_between_given_entities(train):
    blocks = []
    for number, (a, b) in enumerate(permutations((*PEOPLE[:2], *PLACES[:2]), 2)):
        label = "Other" if (a in PEOPLE) == (b in PEOPLE) else "visits(e1,e2)"
        label = label.replace("e1,e2", "e2,e1") if a in PLACES else label
        blocks.append(f'{number}\t"<e1>{a}</e1> and <e2>{b}</e2>"\n{label}\nComment:\n\n')
    Path("relations.txt").write_text("".join(blocks))
    printed = train("--effort 2", files="relations.txt")
    assert "Relations:  visits" in printed and "Spans" not in printed
    found = scores("out relations.txt")
    assert (found["relations"]["macro_f1"], found["gold"]) == (100, 0)
    nlp = spacy.load("out")
    doc = nlp.make_doc("Rome and Bob")
    doc.ents = [Span(doc, 0, 1, "GPE", span_id="rome"), Span(doc, 2, 3, "PERSON")]
    assert related(nlp(doc)) == [("Bob", "visits", "Rome")]
    assert (spans(doc.ents), doc.ents[0].id_) == ([("Rome", "GPE"), ("Bob", "PERSON")], "rome")
    codec("tag out relations.txt tagged.txt")
    assert Path("tagged.txt").read_text().count("visits(e2,e1)") == 4
    assert scores("tagged.txt relations.txt")["relations"]["f1"] == 100
    assert scores("tagged.txt relations.txt")["records"] == 12


def event(number, who, verb, where):
    mentions = [{"id": x, "start": n, "end": n + 1, "text": x} for n, x in ((0, who), (2, where))]
    roles = (("Agent", who), ("Origin" if verb == "left" else "Theme", where))
    own = {"id": "e", "event_type": verb.title(), "trigger": {"start": 1, "end": 2, "text": verb}}
    own["arguments"] = [{"entity_id": x, "role": role, "text": x} for role, x in roles]
    tokens = {"tokens": [who, verb, where], "sentence": f"{who} {verb} {where}"}
    return {"wnd_id": str(number), **tokens, "entity_mentions": mentions, "event_mentions": [own]}


def test_events_are_found_with_their_roles_and_written_back(train):
    facts = product(PEOPLE[:2], ("saw", "left"), PLACES[:2])
    write("events.json", [event(number, *each) for number, each in enumerate(facts)])
    train("--effort 2", files="events.json")
    doc = spacy.load("out")("Bob left Oslo")
    assert spans(doc.spans["triggers"]) == [("left", "Left")]
    assert related(doc) == [("left", "Agent", "Bob"), ("left", "Origin", "Oslo")]
    assert scores("out events.json --given triggers")["arguments"]["f1"] == 100
    assert "span F1 100.0, argument F1 100.0 against" in codec(
        "export out packed --text events.json"
    )
    assert related(spacy.load("packed")("Bob left Oslo")) == related(doc)
    codec("tag out events.json tagged.json")
    [written] = json.loads(Path("tagged.json").read_text().splitlines()[-1])["event_mentions"]
    assert [(x["role"], x["text"]) for x in written["arguments"]] == [
        ("Agent", "Bob"),
        ("Origin", "Oslo"),
    ]


def test_questions_are_answered_in_long_texts_or_left_unanswered(train):
    paragraphs = []
    for who, where in product(PEOPLE[:2], ("Rome", "the")):
        text, qas = f"{who} saw {where}", []
        for name, answer in (("met", who), ("in", where)):
            answers = [{"text": answer, "answer_start": text.index(answer)}] * (answer != "the")
            qas.append({"id": f"{text} {name}", "question": name, "answers": answers})
        paragraphs.append({"context": text, "qas": qas})
    Path("qa.json").write_text(json.dumps({"data": [{"title": "", "paragraphs": paragraphs}]}))
    assert "Answers:" in train("--effort 4", files="qa.json")
    assert "has neither" in codec("export out small --small --text qa.json", 1)
    codec("export out packed")
    for model in ("out", "packed"):
        assert scores(f"{model} qa.json")["answers"]["exact_match"] == 100
    nlp = spacy.load("out")
    for text, wanted in (("Ann saw the", {"a": "Ann"}), ("saw the " * 400 + "Bob", {"a": "Bob"})):
        doc = nlp.make_doc(text)
        doc._.codec_fields = {"a": "met", "b": "in"} if len(doc) == 3 else {"a": "met"}
        assert {span.id_: span.text for span in nlp(doc).spans["answers"]} == wanted


def test_one_model_learns_several_languages_and_is_scored_on_each(train):
    write("train.sw.jsonl", LINES * 3)
    write("train.th.jsonl", ["ไป[ลำปาง|LOC]กัน", "[ลำปาง|LOC]สวย", "กินข้าวกัน"])
    write("test.sw.jsonl", ["[Eve|PER] saw left [Oslo|LOC]"])
    write("test.th.jsonl", ["ไป[ลำปาง|LOC]สวย"])
    printed = train("--test test.{lang}.jsonl", files="train.th.jsonl train.sw.jsonl", lang="sw,th")
    assert "test.sw.jsonl (sw): span F1 100.0" in printed
    assert "test.th.jsonl (th): span F1 100.0" in printed
    assert [ent.text for ent in spacy.load("out")("ไปลำปางกัน Ann saw").ents] == ["ลำปาง", "Ann"]
    assert "Cannot tell which" in train("--text train.jsonl", 1, "train.sw.jsonl", "sw,th")


def test_training_goes_on_from_a_model_with_a_new_label_and_keeps_the_rest(train):
    write(
        "train.jsonl", [*INTENTS, record("[Ann|PER] saw the Dutch in [Rome|LOC]", intent="sight")]
    )
    train(output="first")
    write("more.jsonl", [f"{who} saw the [Dutch|NORP] in Rome" for who in PEOPLE])
    printed = train("--encoder first", files="more.jsonl")
    assert "cc-by-nc-4.0" in printed
    nlp = spacy.load("out")
    assert [best(doc) for doc in nlp.pipe(["Ann saw Rome", "Ann left Oslo"])] == ["sight", "exit"]
    found = spans(nlp("Ann saw the Dutch in Rome").ents)
    assert found == [("Ann", "PER"), ("Dutch", "NORP"), ("Rome", "LOC")]
    assert {"train.jsonl", "more.jsonl"} <= {each["name"] for each in nlp.meta["sources"]}


def test_training_stops_when_the_held_out_score_does(train):
    numbers = product(range(30), repeat=2)
    write("train.jsonl", [f"{LINES[(a + b) % 12]} {a} {b}" for a, b in numbers])
    assert "spans 100.0 on held-out records" in train()
    curve = spacy.load("out").meta["spacy_codec"]["curve"]
    assert len(curve) >= 2 and curve[-1][1] < 400  # Twenty epochs would take over a thousand.


def test_a_level_score_does_not_stop_training_before_every_question_is_read(train, monkeypatch):
    monkeypatch.setattr(training.Training, "_scores", lambda _: {"answers": 100})
    answers = [{"text": "Ann", "answer_start": 0}]
    qas = [{"id": str(n), "question": f"met {n}", "answers": answers} for n in range(2000)]
    paragraphs = [{"context": "Ann saw Rome", "qas": qas}]
    Path("qa.json").write_text(json.dumps({"data": [{"title": "", "paragraphs": paragraphs}]}))
    train(files="qa.json")
    *_, (_, steps, _) = spacy.load("out").meta["spacy_codec"]["curve"]
    assert 2000 / 13 < steps < 400  # A step reads about 13 questions.


def test_a_corpus_with_shared_datelines_is_scored(train):
    dateline = "[Rome|LOC] , 25 may ( [Ann|PER] ) ."
    write("train.jsonl", [*LINES, dateline])
    write("test.jsonl", [dateline, *(f"[Ann|PER] saw {n}" for n in range(5))])
    assert "On test.jsonl" in train("--test test.jsonl --effort 0.05")
    assert len(list(formats.read("test.jsonl", "sw"))) == 6
