"""Long and odd texts: nothing is cut, altered or lost without a word."""

import random
from itertools import pairwise

import pytest
from spacy.tokens import Doc, Span

from spacy_codec.pipeline.extensions import get_projection, supply
from spacy_codec.text.sentences import boundaries_of, split_sentences
from spacy_codec.text.tokens import blank, make_doc, tokenize
from spacy_codec.translate.translators.engines import CTranslate2

ODD = [
    *[
        "",
        " ",
        "\n\n",
        "\t ",
        "\xa0",
        "\u200b",
        "\u200d",
        "\u0301",
        "\x00",
        "\x1c",
        "\ufeff",
        "\r\n",
    ],
    *[
        "🎉",
        "👩‍👩‍👧",
        "🇩🇪",
        "[",
        "]",
        "[ Berlin ]",
        "</s>",
        "<unk>",
        "deu_Latn",
        "▁",
        "\\1",
        "X1",
        "…",
    ],
    *["Zoe\u0301", "ẹ́", "ﬁ", "½", "ﷺ", "İ", "北京", "鸡鹰", "。", "กำลัง", "עִבְרִית", "می‌خواهم"],
    *["Anna", "Berlin", "left", "don't", "3,5", "U.S.", ".", ". The", "?", '"', "(", "-"],
]


def document(text, lang="en"):
    return make_doc(blank(lang).vocab, text, tokenize(text, lang))


def check(doc):
    """Every span is placed or dropped, once; what is placed is a proper span."""
    target, projection = doc._.projected, get_projection(doc)
    assert target.text == projection["target"]
    assert doc._.translation in (None, target.text)
    given = {"ents": doc.ents, **doc.spans}
    spans = [*(placed["source"] for placed in projection["placed"]), *doc._.codec_dropped]
    assert sorted((span["group"], span["index"]) for span in spans) == sorted(
        (group, index) for group in given for index in range(len(given[group]))
    )
    placed = [*target.ents, *(span for group in target.spans.values() for span in group)]
    assert len(placed) == len(projection["placed"])
    assert all(span.text == span.text.strip() != "" for span in placed)
    assert all(0 <= span._.codec_score <= 1 for span in placed)
    covered = "".join(projection["source"][a:b] for a, b, _, _ in projection["sentences"])
    assert "".join(covered.split()) == "".join(doc.text.split())


def random_text(rng):
    return "".join(rng.choice(ODD) + rng.choice(["", " ", " "]) for _ in range(rng.randint(0, 9)))


def random_doc(rng):
    doc = document(random_text(rng))
    edges = sorted(rng.sample(range(len(doc) + 1), min(len(doc) + 1, 4)))
    doc.ents = [Span(doc, *span, "E") for span in pairwise(edges) if rng.random() < 0.7]
    doc.spans["sc"] = [Span(doc, *sorted(rng.choices(edges, k=2)), "S") for _ in range(2)]
    return doc


@pytest.mark.parametrize(
    ("family", "method", "lang"),
    [
        ("nllb", "lattice", "de"),
        ("nllb", "lattice", "zh"),
        ("m2m100", "lattice", "th"),
        ("marian", "lattice", "de"),
        ("t5", "lattice", "fr"),
        ("mbart50", "paper", "ja"),
        ("nllb", "beam", "sw"),
        ("nllb", "markers", "de"),
    ],
)
def test_every_span_is_placed_or_dropped(make_nlp, checkpoint, family, method, lang, request):
    if family not in ("marian", "t5"):
        request.getfixturevalue("echo")
    rng = random.Random(f"{family} {method} {lang}")
    docs = [random_doc(rng) for _ in range(40)]
    for doc in docs[8:] if method != "markers" else ():
        doc._.translation = text = random_text(rng)
        if rng.random() < 0.3:
            supply(doc, text, tokens=tokenize(text, "xx"))
    nlp = make_nlp(model=checkpoint(family), method=method, target_lang=lang)
    for doc in nlp.get_pipe("codec_projector").pipe(docs):
        check(doc)
    assert sum(len(doc._.projected.ents) for doc in docs) > 0


@pytest.mark.parametrize("text", ["", " \n ", "12:30 - 14:00", "🎉 !!!\n\n…"])
def test_text_without_letters_is_copied(make_nlp, echo, text):
    assert make_nlp()(text)._.projected.text == text and not echo


HUGE = {
    "token": "Anna" * 1500,
    "punctuation": "Anna " + "!" * 3000,
    "unspaced": "北京" * 700,
    "symbols": "a🎉" * 600,
    "sentence": "Anna left and " * 400,
}


@pytest.mark.parametrize("name", HUGE)
@pytest.mark.parametrize("translation", ["none", "text", "sentence"])
def test_nothing_exceeds_a_hard_length_limit(make_nlp, checkpoint, name, translation):
    doc = document(text := f"Berlin. {HUGE[name]} Berlin")
    doc.ents = [Span(doc, 0, 1, "SHORT"), Span(doc, 2, len(doc), "LONG")]
    if translation != "none":
        whole = [(0, len(text)) * 2] if translation == "sentence" else None
        supply(doc, text, sentences=whole)
    make_nlp(model=checkpoint("marian")).get_pipe("codec_projector")(doc)
    check(doc)
    assert {span["label"]: span["reason"] for span in doc._.codec_dropped}["LONG"] == "too_long"


def test_a_long_doc_costs_in_proportion_and_keeps_its_paragraphs(make_nlp, echo):
    nlp, work = make_nlp(precision="float32", method_config={"sure": 1}), []
    model = nlp.get_pipe("codec_projector").method.direction.model
    paragraph = "Anna Weber left at noon. " + "The train left at noon, and the dog waved. " * 9
    for count in (25, 250):
        before = model.work["positions"]
        doc = nlp("\n\n".join(f"{n} {paragraph}".strip() for n in range(1000, 1000 + count)))
        work.append(model.work["positions"] - before)
        target = doc._.projected
        assert target.text == doc.text and len(list(target.sents)) == 10 * count
        check(doc)
    assert len(doc.text) > 100_000 and 0 < work[1] <= 11 * work[0]


def test_a_doubtful_translation_is_flagged_where_it_stands(make_nlp, monkeypatch):
    monkeypatch.setattr(CTranslate2, "generate", lambda *_: [[20, 21] * 9])
    doc = make_nlp()("1.\n\nThe train left.")
    assert doc._.codec_flags == [
        {"start": 4, "end": len(doc._.projected.text), "reason": "looping"}
    ]


def sentences(doc, spans=(), limit=1000):
    return [
        doc.text[a:b]
        for a, b in split_sentences(
            doc.text, boundaries_of(doc, doc.text), spans, lambda t: len(t) / limit
        )
    ]


@pytest.mark.parametrize(
    "wanted",
    [
        ["Mr. Smith left.", " ", '"Why?" she asked.', " ", "(No idea.)"],
        ["A headline", "\n", "A line that is\nwrapped here.", "\n\n", "next paragraph"],
        ["我住在北京。", "", "你呢？"],
    ],
)
def test_sentences_are_found_where_none_are_set(wanted):
    assert sentences(document("".join(wanted))) == wanted[::2]


def test_sentences_that_are_set_are_kept_but_never_cut_a_span():
    words = ["Yahoo", "!", "Japan", "fell", ".", "It", "rose"]
    doc = Doc(blank("en").vocab, words, sent_starts=[True, False, True, False, False, False, True])
    assert sentences(doc) == ["Yahoo !", "Japan fell . It", "rose"]
    assert sentences(doc, [(0, 13)]) == ["Yahoo ! Japan fell . It", "rose"]


def test_a_long_sentence_is_cut_at_its_weakest_joint_outside_spans():
    doc = document("one two three, four five, six seven eight nine")
    assert sentences(doc, limit=80) == ["one two three, four five,", "six seven eight nine"]
    assert sentences(doc, [(20, 29)], 80) == ["one two three,", "four five, six seven eight nine"]


def test_a_long_run_of_punctuation_is_kept_from_spacys_tokenizer(monkeypatch):
    monkeypatch.setattr(blank("en"), "tokenizer", None)
    doc = document(text := " Why  not\n" + "!" * 20_000 + " ")
    assert doc.text == text and [t.text for t in doc[:6]] == [" ", "Why", " ", "not", "\n", "!"]
