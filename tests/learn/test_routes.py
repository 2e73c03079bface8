"""Text that was labelled through English, and choosing what to translate."""

import random
from pathlib import Path

import numpy as np
import pytest
import spacy
from learn.records import LINES, record, spans, write
from learn.test_parts import HEAD
from learn.test_train import read
from review.guesses import codec, corpus

from spacy_codec import formats
from spacy_codec.learn import pseudo_labels, recipe
from spacy_codec.learn.examples import Example, LabelSet, WordSpan

BOTH = LabelSet(frozenset({("ents", "LOC"), ("ents", "PER")}))
OUTSIDE, PLACE, PERSON = 0, 1, 3  # The tags `O`, `B-LOC` and `B-PER`.


def leaning(tag, prob):
    probs = np.full((1, 5), (1 - prob) / 4)
    probs[0, tag] = prob
    return probs


@pytest.mark.parametrize(
    ("teacher", "student", "tag"),
    [
        ({"spans": (WordSpan(0, 1, "LOC"),)}, leaning(PERSON, 0.8), PLACE),
        ({"spans": (WordSpan(0, 1, "LOC", score=0.3),)}, leaning(PERSON, 0.8), PERSON),
        ({"spans": (WordSpan(0, 1, "LOC"),)}, leaning(PERSON, 0.9999), PLACE),
        ({}, leaning(PERSON, 0.8), OUTSIDE),
        ({"masked": (0,)}, leaning(PERSON, 0.3), PERSON),
        ({"labels": LabelSet(frozenset({("ents", "LOC")}))}, leaning(PERSON, 0.3), PERSON),
    ],
)
def test_the_surer_of_teacher_and_student_wins_and_silence_is_no_vote(teacher, student, tag):
    text = Example(("Oyo",), labels=BOTH)._replace(**teacher)
    assert pseudo_labels.with_teacher(HEAD, text, student).argmax() == tag


@pytest.mark.parametrize(
    ("others", "word", "is_pooled"),
    [
        ("Oyo", "Oyo", True),
        ("Oyo", "Ọ̀yọ́", True),
        ("eGoli", "naseGoli", True),
        ("ማሊ", "ማሊ", True),
        ("中", "中", False),
        ("Oyo", "oyo", False),
        ("Oyo", "Kano", False),
    ],
)
def test_a_name_gets_the_label_of_its_other_uses_in_any_script(others, word, is_pooled):
    probs = np.vstack([*[leaning(PLACE, 0.95)] * 5, leaning(PERSON, 0.6)])
    found = pseudo_labels.pooled([*[others] * 5, word], probs)
    assert found[-1].argmax() == (PLACE if is_pooled else PERSON)


@pytest.mark.parametrize(("sure_of", "tag"), [(PERSON, PERSON), (OUTSIDE, PLACE)])
def test_pooling_finds_a_missed_name_but_leaves_a_confident_label(sure_of, tag):
    probs = np.vstack([*[leaning(PLACE, 0.95)] * 50, leaning(sure_of, 0.95)])
    assert pseudo_labels.pooled(["Paris"] * 51, probs)[-1].argmax() == tag


def test_a_pseudo_label_covers_whole_chinese_words():
    write("train.jsonl", LINES)
    Path("zh.txt").write_text("北京大学\n", "utf-8")
    [text] = read("train.jsonl", "zh", text=["zh.txt"]).text
    tags = (PLACE, 0.9), (PLACE + 1, 0.9), (PLACE + 1, 0.9), (OUTSIDE, 0.5)
    found = text._replace(tag_probs=np.vstack([leaning(*tag) for tag in tags]))
    scores = pseudo_labels.tag_scores(HEAD, [text], [found])
    assert text.words == tuple("北京大学")
    assert [span[:3] for span in HEAD.decode(scores, [text])[0]] == [(0, 4, "LOC")]


@pytest.mark.parametrize("name", ["de.spacy", "de.jsonl"])
def test_text_keeps_projected_labels_that_the_corpus_has_and_no_others(name):
    write("train.jsonl", LINES)
    corpus(name, [("[Ann|PER] likes [Dutch|MISC]", "[Ann|0] mag [Holland|1]")])
    write("plain.jsonl", ["Ann mag Holland", "[Eva|PER] ging"])
    plain, annotated = read("train.jsonl", text=["plain.jsonl", name]).text
    assert (plain.words, plain.spans, any(plain.labels)) == (("Eva", "ging"), (), False)
    assert (annotated.spans, annotated.masked) == ((WordSpan(0, 1, "PER", score=0.5),), (2,))


def test_the_teacher_teaches_a_name_that_the_corpus_lacks(train):
    pairs = [(f"[Ann|PER] met [Max|LOC] {n}", f"[Ann|0] saw [Max|1] {n}") for n in range(20)]
    corpus("de.spacy", pairs)
    train("--text de.spacy", lang="de")
    assert spans(spacy.load("out")("Ann saw Max").ents) == [("Ann", "PER"), ("Max", "LOC")]
    codec("convert de.spacy plain.txt")
    train("--text plain.txt", lang="de")
    assert ("Max", "LOC") not in spans(spacy.load("out")("Ann saw Max").ents)


@pytest.mark.parametrize(
    ("taught", "plain", "expected"),
    [(30, 5000, (30, 70)), (500, 5000, (50, 50)), (5000, 10, (90, 10)), (5, 7, (5, 7))],
)
def test_a_round_reads_the_teachers_text_however_much_plain_text_there_is(taught, plain, expected):
    texts = [Example(("Oyo",), labels=BOTH)] * taught + [Example(("Kano",))] * plain
    words = [text.words for text in recipe.sample_of(texts, 100, random.Random(0))]
    assert (words.count(("Oyo",)), words.count(("Kano",))) == expected


def test_the_gold_overrules_the_teacher_in_the_last_round(train):
    pairs = [(f"[Ann|PER] met [Max|LOC] {n}", f"[Ann|0] saw [Max|1] {n}") for n in range(20)]
    corpus("de.spacy", pairs)
    write("gold.jsonl", ["[Eve|PER] saw [Max|PER]", "[Max|PER] left [Rome|LOC]"])
    assert "Text and gold" in train("--text de.spacy --gold gold.jsonl", lang="de")
    assert spans(spacy.load("out")("Ann saw Max 3").ents) == [("Ann", "PER"), ("Max", "PER")]


def test_a_sample_prefers_varied_sentences_and_keeps_records_as_they_are():
    lines = [*LINES, "[Ann|PER] 3 [Rome|LOC] 1", "they flew to [Lima|LOC] today", LINES[0]]
    write("all.jsonl", [record(line, id=number) for number, line in enumerate(lines)])
    assert "Wrote 3 of 15 records" in codec("sample all.jsonl part.jsonl --count 3")
    docs = list(formats.read("part.jsonl", "en"))
    assert [doc[1].text for doc in docs] == ["saw", "left", "flew"]
    assert (spans(docs[2].ents), docs[2]._.codec_record["meta"]) == ([("Lima", "LOC")], {"id": 13})
    assert "Wrote 14 of 15 records" in codec("sample all.jsonl part.jsonl --count 99")


def test_a_random_sample_goes_by_its_seed():
    Path("text.txt").write_text("".join(f"sentence {n}\n" for n in range(200)))
    drawn = []
    for seed in (0, 0, 1):
        codec(f"sample text.txt part.txt --count 5 --random --seed {seed}")
        drawn.append(Path("part.txt").read_text().splitlines())
    assert drawn[0] == drawn[1] != drawn[2] and len(drawn[0]) == 5
    assert "part.txt" in codec("sample part.txt part.txt --count 1", 1)
