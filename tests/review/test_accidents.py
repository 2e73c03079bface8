"""No tap, click, drag or stray key makes a change that the reviewer did not ask for."""

import shutil

import pytest
from review.browsing import PHONE, SECOND
from review.guesses import (
    ALIKE,
    LONG,
    PLACES,
    codec,
    corpus,
    entities,
    labelled,
    manifest,
)

firefox = pytest.mark.firefox


def test_the_page_selects_no_span_by_itself(visit):
    corpus(pairs=LONG)
    page = visit()
    for keys in ("", "j", "k a", "Control+z"):
        page.press(f"{keys} Delete n = *")
        assert page.texts(".selected") == [] and page.selection().startswith("sentence")
        assert page.tools() == ["words", "reset"] and not page.texts("dialog[open]")
    assert page.corrected() == entities("de.jsonl")


@firefox
def test_a_tap_on_a_word_and_then_on_a_span_acts_on_that_span(visit):
    corpus(pairs=PLACES)
    page = visit(size=PHONE)
    for word in ("traf", "Eva"):
        page.tap(page.word(word))
    assert page.selection() == "span 2 PER “Eva”"
    page.tap(page.tool("remove"))
    assert page.text("#message") == "✓ Record 1: removed span 2 PER “Eva”."
    for word in ("im", "Rom"):
        page.tap(page.word(word))
    page.tap(page.tool("label"))
    page.tap(page.at("dialog button", "PER"))
    page.corrected()
    assert labelled("out.jsonl") == ["Dann traf [Ann|PER] die Eva im [Rom|PER] an"]


@firefox
def test_a_tap_on_a_span_and_the_next_word_lengthens_it_as_the_help_says(visit):
    corpus(pairs=PLACES)
    page = visit(size=PHONE)
    for word in ("Rom", "an"):
        page.tap(page.word(word))
    assert page.texts(".selected") == ["Rom", "an"] and page.save() == []
    page.tap(page.tool("accept"))  # It would lose the correction that is under way.
    assert "Deselect" in page.text("#message") and page.save() == []
    page.tap(page.tool("resize"))
    assert page.corrected() == [["Ann", "Eva", "Rom an"]]
    page.tap(page.word("an"))  # A tap within the selected span selects that word alone.
    page.tap(page.tool("resize"))
    assert page.corrected() == [["Ann", "Eva", "an"]]


@firefox
@pytest.mark.parametrize("kind", ["mouse", "touch"])
def test_a_double_click_counts_once(visit, kind):
    corpus(pairs=PLACES * 3)
    page = visit(size=PHONE)
    press = page.tap if kind == "touch" else page.click
    press(page.word("Ann"))
    press(page.tool("remove"), times=2)
    assert page.spans() == ["Eva|PER", "Rom|LOC"] and page.texts(".selected, dialog[open]") == []
    page.press("Delete Delete s s")
    press(page.tool("label"), times=2)
    press(page.at("dialog button", "LOC"), times=2)
    press(page.tool("accept"), times=2)
    assert [decision["record"] for decision in page.save()] == [1, 1, 1]
    assert page.spans("main > :first-child") == ["Eva|LOC", "Rom|LOC"]


@firefox
def test_a_drag_highlights_text_to_copy_and_changes_nothing(visit):
    corpus(pairs=LONG)
    page = visit()
    start, end = page.word("Dann", SECOND), page.word("an", SECOND)
    page.click([start[0] - 19, start[1]], to=[end[0] + 60, end[1]])
    assert page.selection() == "words “Dann traf Ann dort die Eva an”"
    page.press("Control+c Delete / Control+v")
    assert page.run("return search.value") == "Dann traf Ann dort die Eva an"
    page.fill("#search", "")
    page.click(page.word("Ann"), to=page.word("die"))
    page.click(page.word("dort"), times=2)
    assert page.selection() == "words “dort”"
    page.click(page.word("Eva"))
    page.click(page.word("traf"), shift=True)
    assert page.save() == []


@firefox
def test_a_span_covers_the_words_that_replace_its_own(visit):
    corpus(pairs=[("the [states|LOC] of the world", "die [Länder|0] der Welt")])
    page = visit()
    page.press("Enter")
    page.fill("textarea", "die Staaten der EU der Welt")
    assert page.corrected() == [["Staaten der EU"]]


def test_a_fix_to_a_rejected_sentence_reaches_the_corpus(visit):
    corpus(pairs=LONG[:1])
    page = visit()
    page.press("x s Right")
    assert "no longer rejected" in page.text("#message")
    assert page.corrected() == [["Ann dort", "Eva"]]


@firefox
def test_saving_while_editing_saves_the_typed_words(visit):
    corpus(pairs=LONG[:1])
    page = visit()
    page.press("Enter")
    page.type(" heute")
    page.press("Escape")  # It would lose them.
    assert [decision["text"] for decision in page.save()] == ["Dann traf Ann dort die Eva an heute"]
    assert "changed the words" in page.text("#message") and "Saved" in page.text("#message")
    page.press("Enter Control+a Backspace Control+s")
    assert page.texts("dialog[open]") and not list(page.downloads.iterdir())


@firefox
def test_keys_go_to_the_sentence_after_a_filter_is_chosen_and_never_choose_one(visit):
    corpus()
    page = visit()
    page.choose_by_mouse("#status", "unreviewed")
    page.press("a")
    assert page.text("#message") == "✓ Record 3: accepted."
    page.run("document.getElementById('status').focus()")
    page.press("a x Delete")
    assert page.run("return document.getElementById('status').value") == "unreviewed"
    page.fill("#search", "a x")
    page.click(page.tool("save"))
    shutil.move(page.download(), "fixes.json")
    page.press("Space Backspace")
    assert "1 accepted, 3 unreviewed" in codec("correct de.jsonl fixes.json out.jsonl")


@firefox
def test_a_stray_key_undoes_nothing_and_a_held_one_acts_once(visit):
    corpus(pairs=ALIKE)
    page = visit()
    page.press("a x a q Shift+a z")
    page.run(
        "rows.dispatchEvent(new KeyboardEvent('keydown', arguments[0]))",
        {"key": "a", "repeat": True, "bubbles": True},
    )
    page.corrected()
    reviews = manifest("out.jsonl")["counts"]["reviews"]
    assert reviews == {"accepted": 2, "rejected": 1, "unreviewed": 37}


def test_typing_on_a_word_changes_nothing(visit):
    corpus(pairs=LONG)
    page = visit()
    page.click(page.word("dort"))
    page.type("an x am Montag \n")
    assert page.texts(".about strong") == ["", ""]


def test_only_a_selection_in_sight_is_changed_and_the_verdicts_never_move(visit):
    corpus(pairs=ALIKE)
    page = visit()
    accept = page.tool("accept")
    for press in (lambda: page.click(accept), lambda: page.press("Delete")):
        page.press("s")
        page.run("scrollTo(0, 9999)")
        press()
        assert "off the screen" in page.text("#message")
    assert page.save() == [] and page.tool("accept") == accept
    page.press("Delete")
    assert page.spans() == []


def test_a_dialog_changes_nothing_once_another_tab_has_changed_its_sentence(visit):
    corpus(pairs=PLACES)
    page = visit()
    page.press("s =")
    page.new_tab()
    page.press("s Delete")
    page.go_to_tab(0)
    page.click(page.at("dialog button", "LOC"))
    assert "Another tab" in page.text("#message") and page.corrected() == [["Eva", "Rom"]]


# Same phrase

RUSSIA = [(f"[Russia|LOC] won {n}", f"[Russland|0] gewann {n}") for n in range(11)]


def ticked(page):
    return page.run("return [...document.querySelectorAll('.result input')].map((e) => e.checked)")


def test_same_phrase_on_a_span_that_the_run_dropped_proposes_nothing(visit):
    corpus(pairs=[("[Russia|LOC] lost", "Es verlor"), *RUSSIA])
    page = visit()
    page.press("s *")
    assert ticked(page) == [] and "11 more times" in page.text("dialog")
    page.press("Enter Space Escape")
    assert page.save() == []


def test_same_phrase_ticks_only_the_error_that_was_just_corrected(visit):
    wrong = [(f"[Russia|LOC] lost {n}", f"[Es|0] verlor {n}") for n in range(3)]
    corpus(pairs=[*wrong, *RUSSIA])
    page = visit()
    page.press("j j a k k k s Delete s *")
    assert page.texts(".proposals > :first-child") == [
        "“Russland” LOC → no span (11)",
        "“Es” LOC → no span (1)",
        "“Es” LOC → no span, already reviewed (1)",
    ]
    assert ticked(page) == [False] * 11 + [True, False]
    assert page.texts(".result .target")[11] == "Es verlor 1"
    page.press("Escape j j j a k k k k s *")
    assert not any(ticked(page))
    page.click(page.at(".proposals > :first-child", "“\u2068Es"))
    page.click(page.at("dialog button", "Change 1"))
    assert page.corrected() == [[], [], ["Es"], *[["Russland"]] * 11]


def test_same_phrase_relabels_and_trims_inflected_forms_and_leaves_their_words(visit):
    forms = ["das Europäische Parlament", "des Europäischen Parlaments", "dem EP"]
    corpus(
        "de.spacy",
        [
            *((f"the [EP|LOC] {n}", f"Wir und [{x}|0]") for n, x in enumerate(forms)),
            ("[UN|ORG]", "[UNO|0]"),
        ],
    )
    page = visit("de.spacy.html")
    page.press("s Shift+Right = o Enter *")
    assert ticked(page) == [True, True]
    page.click(page.at("dialog button", "Change 2"))
    assert page.text("#message") == "✓ Changed 2 spans of “EP” in 2 sentences."
    page.save()
    assert "1 corrected, 3 unreviewed" in codec("correct de.spacy fixes.json out.spacy")
    assert labelled("out.spacy")[:3] == [
        "Wir und das [Europäische Parlament|ORG]",
        "Wir und des [Europäischen Parlaments|ORG]",
        "Wir und [dem EP|ORG]",
    ]
    page.press("Control+z")
    assert page.spans(SECOND) == ["des Europäischen Parlaments|LOC"]


def test_same_phrase_acts_on_the_phrase_that_was_searched_for(visit):
    corpus(pairs=[("[Bob|PER] saw [Rome|LOC]", "[Bob|0] sah [das|1] Rom")] * 3 + RUSSIA[:1])
    page = visit()
    page.fill("#search", "rome")
    page.click(page.word("Rom"))
    page.press("m 2 Enter Escape *")
    assert "“Rome”" in page.text("dialog h2")
    page.click(page.at("dialog button", "Change 2"))
    assert page.corrected() == [*[["Bob", "Rom"]] * 3, ["Russland"]]
    page.fill("#search", "")
    page.press("s *")
    page.click(page.at("dialog button", "Search"))
    assert page.records() == ["1", "2", "3"]


def test_same_phrase_rewrites_words_only_where_that_is_ticked(visit):
    corpus(
        pairs=[("[Bo|PER] left", "[Bau|0] ging"), ("[Bo|PER] met [Bo|PER]", "[Bau|0] traf [Bau|1]")]
    )
    page = visit()
    page.fill("#record", "1")
    page.press("Enter")
    page.fill("textarea", "Bo ging")
    page.press("s *")
    assert ticked(page) == [False, False]
    page.click(page.at(".proposals input"))
    page.click(page.at("dialog button", "Change 2"))
    assert page.corrected() == [["Bo"], ["Bo", "Bo"]]
