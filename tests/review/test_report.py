import re
from html import unescape

import pytest
import spacy
from runner.cheap import project
from spacy.tokens import Doc

from spacy_codec import CodecError
from spacy_codec.pipeline.extensions import get_projection
from spacy_codec.report import Report, show

MARKUP = '</script><img src=x onerror="document.title=1">{label}&amp;<!--'
VOCAB = spacy.blank("xx").vocab


def pair(words, *spans, score=0.5):
    doc = Doc(VOCAB, words.split() if isinstance(words, str) else words)
    doc.spans["sc"] = [spacy.tokens.Span(doc, *span) for span in spans]
    return project(doc, score)


@pytest.fixture
def view(visit, tmp_path):
    def open_report(docs, **settings):
        report = Report(**settings)
        for doc in docs:
            report.add(doc)
        report.write(tmp_path / "report.html")
        return visit(tmp_path / "report.html")

    return open_report


def test_the_weakest_come_first_and_are_counted(view):
    flagged = pair("again again")
    get_projection(flagged)["flags"] = [{"start": 0, "end": 5, "reason": "looping"}]
    page = view(
        [
            pair("nothing here"),
            pair("Ann left", (0, 1, "PER"), (1, 2, "SKIP"), score=1.0),
            pair("in Rome", (1, 2, "LOC"), score=0.25),
            pair("Bob sank", (0, 1, "PER"), (1, 2, "LOST"), score=0.95),
            flagged,
        ]
    )
    assert page.records() == ["4", "5", "3", "2", "1"]
    page.click(page.at("#statistics summary"))
    assert "PER\t2\t0" in page.text("#labels")
    assert "no place\t1" in page.text("#reasons")
    assert page.texts("#histogram div") == ["", "", "1", "", "", "", "", "", "", "2"]
    page.choose("#flag", "looping")
    assert page.records() == ["5"] and "looping" in page.text("main")
    page.choose("#label", "PER")
    assert page.text("#listing") == "No sentence matches"


def test_matching_spans_share_a_number_and_a_colour_and_are_selected_together(view):
    page = view([pair("Ann met Bob", (0, 1, "PER"), (2, 3, "PER"))])
    ann, bob, *target = styles(page, "main mark", "backgroundColor")
    assert ann != bob and target == [ann, bob]
    assert page.texts("main b bdi") == ["1 PER", "2 PER"] * 2
    page.click(page.at("main mark", "Bob"))
    assert [text[:3] for text in page.texts("mark.selected")] == ["Bob", "BOB"]


def styles(page, selector, name):
    script = "return [...document.querySelectorAll(arguments[0])].map((e) => getComputedStyle(e))"
    return page.run(f"{script}.map((style) => style.{name})", selector)


def test_users_text_stays_text(view):
    settings = {"title": MARKUP, "guidelines": f"{MARKUP}: {MARKUP}\n{MARKUP}", "corpus": MARKUP}
    page = view([pair([MARKUP, MARKUP], (1, 2, MARKUP))], **settings)
    page.choose("#label", MARKUP)
    page.fill("#name", MARKUP)
    page.press("s Shift+Left")
    page.save()
    for keys in ("*", "Escape Escape Right +"):
        page.press(keys)
        assert MARKUP[:30] in page.text("dialog") and page.texts("img") == []
    assert page.driver.title == page.text("#guidelines") == MARKUP
    assert page.text("main .entities").count(MARKUP) == 3


def test_labels_are_explained_by_the_sender_or_else_by_us_and_by_examples(view):
    docs = [pair("Ann saw Rome today", (0, 1, "PER"), (2, 3, "LOC"), (3, 4, "agent"))]
    page = view(docs, guidelines="PER: Without titles\nNote: Ask if unsure.")
    assert page.texts("#meanings dd") == [
        "The name of a place, such as a country, town or river “Rome”",
        "Without titles “Ann”",
        "“today”",
    ]
    assert page.text("#guidelines") == "Note: Ask if unsure."


def test_each_side_runs_in_its_own_direction(view):
    doc = pair("BBC said so today", (0, 1, "ORG"))
    get_projection(doc)["target"] = "BBC قالت ذلك اليوم"
    assert styles(view([doc]), "main .entities", "direction") == ["ltr", "rtl"]


def test_of_over_20_000_sentences_the_weakest_are_listed_a_page_at_a_time(view):
    doc = Doc(VOCAB, ["Ann"] * 101, sent_starts=[True] * 101)
    doc.spans["sc"] = [spacy.tokens.Span(doc, n, n + 1, "PER") for n in range(101)]
    docs = [project(doc.copy(), score) for score in (0.9, 0.1)] * 100
    page = view(docs)
    assert "Only the 20,000 least confident" in page.text("#partial")
    assert page.records() == [f"2.{n}" for n in range(1, 21)]
    page.press("Page_Down a x s Right Delete")
    assert page.records() == [f"2.{n}" for n in range(21, 41)]
    decisions = page.save()
    # A colleague's page may list sentences that this one does not.
    page = view(docs, limit=10)
    page.run("localStorage.clear(); sessionStorage.clear()")
    page.reload()
    assert "new decisions on 3 sentences" in page.load("fixes.json")
    assert page.save() == decisions


def test_a_notebook_shows_each_sentence_with_its_overlapping_spans():
    doc = Doc(VOCAB, list("ab<dxy"), sent_starts=[True, False, False, False, True, False])
    doc.spans["sc"] = [doc.char_span(0, 5, "ONE"), doc.char_span(2, 7, "TWO")]
    project(doc)
    sides = re.findall(r'<div class="entities".*?</div>', show(doc)._repr_html_())
    texts = [unescape(re.sub("<i>.*?</i>|<.*?>", "", side)) for side in sides]
    assert texts == ["a b <ONE dTWO", "A B <ONE DTWO", "x y", "X Y"]


def test_a_doc_that_was_not_projected_is_explained():
    with pytest.raises(CodecError, match="has not been projected"):
        show(Doc(VOCAB, ["Ann"]))
