import re
from html import unescape

import pytest
import spacy
from corpus.cheap import project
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


def records(page):
    return [int(text.split()[1]) for text in page.locator("main .about").all_inner_texts()]


def test_the_weakest_come_first_and_can_be_filtered(view):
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
    assert records(page) == [4, 5, 3, 2, 1]
    assert "PER\t2\t0" in page.inner_text("#labels")
    assert "no place\t1" in page.inner_text("#reasons")
    bars = page.locator("#histogram div").all_inner_texts()
    assert bars == ["", "", "1", "", "", "", "", "", "", "2"]
    page.select_option("#label", "PER")
    assert records(page) == [4, 2]
    page.check("#dropped")
    assert records(page) == [4]
    page.check("#flagged")
    assert page.inner_text("#status") == "No sentence matches"
    page.select_option("#label", index=0)
    page.uncheck("#dropped")
    assert records(page) == [5] and "looping" in page.inner_text("main")


def test_matching_spans_share_a_colour_and_light_up_together(view):
    page = view([pair("Ann met Bob", (0, 1, "PER"), (2, 3, "PER"))])
    marks = page.locator("main mark")
    ann, bob, *target = marks.evaluate_all("m => m.map(e => getComputedStyle(e).backgroundColor)")
    assert ann != bob and target == [ann, bob]
    marks.nth(1).hover()
    assert [text[:3] for text in page.locator(".linked").all_inner_texts()] == ["Bob", "BOB"]


def test_users_text_stays_text(view):
    page = view([pair([MARKUP, MARKUP], (1, 2, MARKUP))], title=MARKUP)
    assert page.title() == MARKUP and page.locator("img").count() == 0
    page.select_option("#label", MARKUP)
    assert page.locator("main .entities").first.text_content().count(MARKUP) == 3


def test_each_side_runs_in_its_own_direction(view):
    doc = pair("BBC said so today", (0, 1, "ORG"))
    get_projection(doc)["target"] = "BBC قالت ذلك اليوم"
    sides = view([doc]).locator("main .entities")
    assert sides.evaluate_all("s => s.map(e => getComputedStyle(e).direction)") == ["ltr", "rtl"]


def test_a_large_corpus_is_drawn_a_page_at_a_time_and_reviewed_by_keyboard(view):
    docs = [pair("Ann left", (0, 1, "PER"), score=score) for score in (0.9, 0.1)] * 8000
    page = view(docs, limit=15_000)
    assert "Only the 15,000 least confident" in page.inner_text("header")
    assert "PER\t16,000" in page.inner_text("#labels")
    assert records(page) == list(range(2, 101, 2))
    for key in ("PageDown", "a", "x", "ArrowRight"):
        page.keyboard.press(key)
    assert records(page) == list(range(102, 201, 2))
    page.reload()
    assert page.inner_text("#progress") == "3 reviewed"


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
