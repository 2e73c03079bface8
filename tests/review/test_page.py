"""Reviewing in real browsers, through to the corrected corpus."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from review.browsing import PHONE, ROW
from review.guesses import ALIKE, LONG, PAIRS, codec, corpus, entities, labelled, relations
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app

# The report lists PAIRS as records 3 (a dropped span), 1, 2 and 4 (no spans).

firefox = pytest.mark.firefox

# Correcting


@firefox
def test_the_keyboard_alone_does_every_kind_of_fix(visit):
    corpus("de.conll")
    page = visit("de.conll.html")
    page.press("Right m 1 Enter a  s s n = p Enter a  Right Right Shift+Enter")
    page.press("Escape Right Shift+Right Shift+Right + l Enter  Enter")
    page.type(" tief\n")
    page.press("a x")
    page.save()
    summary = codec("correct de.conll fixes.json out.conll")
    assert labelled("out.conll") == [
        "[Ann|PER] sah das [Rom|PER]",
        "[Der Bob|PER] [sank|LOC] tief",
        "[Eva|PER] ging",
    ]
    assert "3 corrected, 1 rejected" in summary
    assert Path("out.conll.dropped.jsonl").read_text() == ""


def test_keys_move_a_span_past_another_but_never_onto_it(visit):
    corpus(pairs=LONG[:1])
    page = visit()
    page.press("s Right Right Right")
    assert "overlap “Eva”" in page.text("#message")
    page.press("Escape Right" + " Shift+Right" * 6 + " m Down Enter")
    assert page.corrected() == [["Eva", "an"]]


def test_removed_spans_are_listed_and_accepted_sentences_are_complete(visit):
    corpus("de.spacy", incomplete=None)
    page = visit("de.spacy.html")
    page.press("a s Delete a x")
    page.save()
    codec("correct de.spacy fixes.json out.spacy")
    dropped = map(json.loads, Path("out.spacy.dropped.jsonl").read_text().splitlines())
    assert [(span["text"], span["reason"]) for span in dropped] == [
        ("Ann", "removed_in_review"),
        ("Bob", "sentence_removed"),
        ("Eve", "not_in_translation"),
    ]
    assert [token.ent_iob_ for token in list(formats.read("de.spacy", "de"))[2]] == ["", ""]
    assert [token.ent_iob_ for token in list(formats.read("out.spacy", "de"))[1]] == ["O", "O"]


@firefox
def test_every_script_keeps_its_offsets(visit):
    cases = [
        ("😀 قالت [هيئة|0] الإذاعة ذلك", "Left", "هيئة الإذاعة"),
        ("👩‍👩‍👧 [ฉัน|0]ไปกรุงเทพ", "Right", "ฉันไป"),
        ("[ni|0] 🇳🇬 ọ̀yọ́", "Right", "ni 🇳🇬"),
        ("𠮷[野|0]家で", "l Shift+Left Right", "𠮷野家"),
        ("[O|0]ọ̀yọ́ 🇳🇬 ni", "Right", "Oọ̀"),
    ]
    corpus(pairs=[("😀 [it|X]", target) for target, _, _ in cases])
    page = visit()
    page.press(" a ".join(f"s {keys}" for _, keys, _ in cases))
    assert page.corrected() == [[wanted] for *_, wanted in cases]
    page.press("l Page_Up")
    for word in ("هيئة", "قالت"):
        page.click(page.word(word))
    page.push("resize")
    assert page.spans() == ["قالت هيئة الإذاعة|X"]


def test_a_record_of_many_sentences_takes_new_words_and_loses_a_relation(visit):
    source = "[Ann|PER] saw [Rome|LOC]. It rained. [Bob|PER] left."
    target = "[Ann|0] sah [Rom|1]. Es regnte. [Bob|2] ging."
    corpus("de.spacy", [PAIRS[1], (source, target)], relates=True)
    page = visit("de.spacy.html")
    page.fill("#record", "2")
    assert page.records() == ["2.1", "2.2", "2.3"]
    assert page.texts(".relation")[1] == "“Ann” (1) → MET → “Bob” (sentence 3)"
    page.press("s s s Delete Enter")
    page.fill("textarea", "Gestern sah Anna Rom.")
    page.press("a x")
    assert page.spans("main > :first-child") == ["Anna|PER", "Rom|LOC"]
    page.save()
    codec("correct de.spacy fixes.json out.spacy")
    assert labelled("out.spacy")[1] == "Gestern sah [Anna|PER] [Rom|LOC]. [Bob|PER] ging."
    assert relations("out.spacy")[1] == ["Anna MET Bob"]


def test_a_sentence_is_reset_only_after_a_second_press(visit):
    corpus(pairs=LONG[:1])
    page = visit()
    page.press("s Delete")
    page.push("reset")
    page.press("Enter Space")
    assert page.spans() == ["Eva|PER"]
    page.click(page.at("dialog button", "Reset"))
    assert page.corrected() == [["Ann", "Eva"]]


# Finding


def test_search_and_filters(visit):
    corpus(pairs=[*PAIRS, ("[Zurich|LOC] is near", "[Zürich|0] ist nah")])
    page = visit()
    for words, records in (("SANK", ["2"]), ("nothing", ["4"]), ("zurich ist", ["5"]), ("", None)):
        page.fill("#search", words)
        assert page.records() == (records or ["3", "1", "2", "5", "4"])
    page.press("Enter")
    page.type(" fort\n")
    page.fill("#search", "fort")
    assert page.records() == ["3"]
    page.fill("#search", "")
    page.press("Up x a")
    for field, value, records in (
        ("#status", "rejected", ["3"]),
        ("#status", "unreviewed", ["2", "5", "4"]),
        ("#label", "LOC", ["5"]),
        ("#status", "", ["1", "5"]),
        ("#flag", ":missing", []),
        ("#label", "", ["3"]),
    ):
        page.choose(field, value)
        assert page.records() == records
    page.fill("#search", "no such words")
    page.press("a s Delete")
    assert "No sentence is listed" in page.text("#message")


def test_search_ignores_tokenisation_and_spelling_variants(visit):
    corpus(pairs=[("Russia 's turn", "Rußland ist dran"), ("the EU", "die EU - Kommission , ja")])
    page = visit()
    for words, record in (("Russland", "1"), ("russia’s", "1"), ("EU-Kommission, ja", "2")):
        page.fill("#search", words)
        assert page.records() == [record]


@firefox
def test_a_reload_keeps_the_position_and_the_filters(visit):
    corpus(pairs=[*ALIKE, *PAIRS])
    page = visit()
    page.fill("#search", "Ann saw")
    page.choose("#label", "PER")
    page.press("Page_Down" + " j" * 15)
    before = page.selection(), page.text("#listing")
    page.reload()
    assert (page.selection(), page.text("#listing")) == before == (before[0], "21–40 of 41")
    assert page.run("return [search.value, label.value]") == ["Ann saw", "PER"]
    page.press("a")
    assert page.text("#message") == "✓ Record 35: accepted."


# A newcomer


@firefox
def test_everything_can_be_done_by_touch_on_a_phone(visit):
    corpus(pairs=LONG, relates=True)
    page = visit(size=PHONE)
    for words in ("traf", "Dann"):
        page.tap(page.word(words))
    page.tap(page.tool("add"))
    page.tap(page.at("dialog button", "PER"))
    page.tap(page.word("Eva"))
    page.tap(page.tool("startLeft"))
    page.tap(page.at(".relation"))
    page.tap(page.tool("unlink"))
    page.tap(page.tool("words"))
    page.type(" heute")
    page.tap(page.at("dialog button", "Use"))
    for action in ("accept", "reject", "save"):
        page.tap(page.tool(action))
    shutil.move(page.download(), "fixes.json")
    assert "0 of 2 kept" in codec("correct de.jsonl fixes.json out.jsonl")
    assert labelled("out.jsonl") == ["[Dann traf|PER] [Ann|PER] dort [die Eva|PER] an heute"]


# The text of each button that is cut off, off the screen or too small for a finger.
MISFITS = """return [...document.querySelectorAll(arguments[0])].filter((e) => {
    if (!e.checkVisibility()) return false;
    const {left, right, bottom, width, height} = e.getBoundingClientRect();
    const isInside = left >= 0 && right <= 320 && bottom <= 568 && e.scrollWidth <= e.clientWidth;
    const isOnTop = e.contains(document.elementFromPoint((left + right) / 2, bottom - 5));
    return !(isInside && isOnTop && Math.min(width, height) >= 44);
}).map((e) => e.innerText)"""


@pytest.mark.parametrize("pixels", [16, 32])
def test_the_smallest_phone_opens_on_a_sentence_and_fits_every_button(visit, pixels, request):
    corpus(pairs=LONG, relates=True, fields=[{"intent": "meet"}, {"intent": "greet"}])
    page = visit(size=(320, 568))
    if page.driver.name == "firefox":
        pytest.skip("its window cannot be so narrow")
    request.addfinalizer(lambda: page.set_text_size(16))
    page.set_text_size(pixels)
    page.reload()
    assert page.run("return getComputedStyle(rows).fontSize") == f"{pixels}px"
    box = page.run(f"return document.querySelector('{ROW} .target').getBoundingClientRect()")
    assert 0 <= box["top"] < page.run("return dock.offsetTop") - 2 * pixels
    for keys in ("Escape", "Right", "s", "Right", "s s"):
        page.press(keys)
        assert page.run(MISFITS, "#verdicts button, #tools button") == []
        assert page.run("return document.documentElement.scrollWidth") <= 320
    page.press("Escape Enter")
    assert page.run(MISFITS, "dialog button") == []


def test_the_command_can_be_pasted_after_every_save_and_success_is_not_red(visit):
    corpus("-it's $HOME.jsonl")
    page = visit("-it's $HOME.jsonl.html", by="Zoë; O'Neil")
    for keys in ("Right m 1 Enter a", "s s n"):
        page.press(f"{keys} Control+s")
        shutil.move(page.download(), ".")
        program, *words = shlex.split(page.text("#message code"))
        assert program == "spacy-codec" and CliRunner().invoke(make_app(), words).exit_code == 0
        Path(words[2]).unlink()
    assert entities("reviewed--it's $HOME.jsonl") == [["Ann", "Rom"], ["Bob"], ["Eva"], []]
    colour = page.run(
        "return getComputedStyle(message.firstChild).color.match(/\\d+/g).map(Number)"
    )
    assert page.text("#message").startswith("✓") and colour[0] < colour[1]
