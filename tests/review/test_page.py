"""Reviewing in real browsers, through to the corrected corpus."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from review.browsing import PHONE, ROW, SECOND
from review.guesses import ALIKE, PAIRS, codec, corpus, entities, labelled, manifest
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app
from spacy_codec.pipeline.relations import relations_of

# The report lists PAIRS as records 3 (a dropped span), 1, 2 and 4 (no spans).

LONG = [("[Ann|PER] met [Eve|PER] there", "Dann traf [Ann|0] dort die [Eva|1] an")] * 2
firefox = pytest.mark.firefox

# Fixing


@firefox
def test_the_keyboard_alone_does_every_kind_of_fix(visit):
    corpus("de.conll")
    page = visit("de.conll.html")
    page.press("Right Shift+Enter a  s n = p Enter a  Shift+Left + Enter l Enter  Enter")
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
    page.press("Right Right Right")
    assert "overlap “Eva”" in page.text("#message")
    page.press("+" + " Shift+Right" * 6 + " Shift+Enter")
    assert page.corrected() == [["Eva", "an"]]


def test_removed_spans_are_listed_and_accepted_sentences_are_complete(visit):
    corpus("de.spacy", incomplete=None)
    page = visit("de.spacy.html")
    page.press("a Delete a x")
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
    page.press(" a ".join(keys for _, keys, _ in cases))
    assert page.corrected() == [[wanted] for *_, wanted in cases]
    page.click(page.word("ق", "main > :first-child"), to=page.word("ة", "main > :first-child"))
    assert page.spans() == ["قالت هيئة|X"]


def test_a_record_of_many_sentences_takes_new_words_and_loses_a_relation(visit):
    source = "[Ann|PER] saw [Rome|LOC]. It rained. [Bob|PER] left."
    corpus(
        "de.spacy",
        [*PAIRS[1:2], (source, "[Ann|0] sah [Rom|1]. Es regnte. [Bob|2] ging.")],
        relates=True,
    )
    page = visit("de.spacy.html")
    page.fill("#record", "2")
    assert page.records() == ["2.1", "2.2", "2.3"]
    assert page.texts(".relation")[1] == "Ann (1) → SAW → Bob (another sentence) Remove"
    page.press("Tab Enter Enter")
    page.fill("textarea", "Gestern sah Anna Rom.")
    page.press("a x")
    assert page.spans("main > :first-child") == ["Anna|PER", "Rom|LOC"]
    page.save()
    codec("correct de.spacy fixes.json out.spacy")
    assert labelled("out.spacy")[1] == "Gestern sah [Anna|PER] [Rom|LOC]. [Bob|PER] ging."
    assert [x.ends for x in relations_of(list(formats.read("out.spacy", "de"))[1])] == [
        ("T0", "T2")
    ]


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
        ("#label-filter", "LOC", ["5"]),
        ("#status", "", ["1", "5"]),
        ("#flag", ":missing", []),
        ("#label-filter", "", ["3"]),
    ):
        page.choose(field, value)
        assert page.records() == records


def test_a_phrase_is_mended_everywhere_and_those_sentences_stay_unreviewed(visit):
    pairs = [(f"[Bob|PER] saw [Rome|LOC] {n}", f"[Bob|0] sah [das|1] Rom {n}") for n in range(3)]
    pairs += [("[ROME|LOC] fell", "[Ruhm|0] fiel"), ("[Rome|LOC] too", "[auch|0] Rom"), PAIRS[1]]
    corpus("de.spacy", pairs)
    page = visit("de.spacy.html")
    page.fill("#record", "5")
    page.press("a")
    page.fill("#record", "1")
    page.click(page.word("das"), to=page.word("Rom"))
    page.press("Shift+Right *")
    assert [text.splitlines()[0] for text in page.texts(".case")] == [
        "“das” LOC in 2 places: move the span to those words",
        "“Rom” LOC in 1 place: nothing to change",
        "“Ruhm” LOC in 1 place: rewrite the translation's words",
        "“auch” LOC in 1 reviewed place: move the span to those words",
    ]
    page.click(page.at(".case input", nth=2))
    page.click(page.at("dialog button", "Fix 3"))
    page.press("*")
    page.click(page.at("dialog button", "Show"))
    assert sorted(page.records()) == ["1", "2", "3", "4", "5"]
    page.save()
    assert "1 accepted, 1 corrected, 4 unreviewed" in codec("correct de.spacy fixes.json out.spacy")
    assert entities("out.spacy") == [*[["Bob", "Rom"]] * 3, ["Rom"], ["auch"], ["Bob"]]
    second = list(formats.read("out.spacy", "de"))[1]
    assert [ent._.codec_score for ent in second.ents] == [2 / 3, 1]


# Accidents


@firefox
def test_clicks_change_nothing_and_a_drag_moves_the_span_that_is_dragged(visit):
    corpus(pairs=LONG)
    page = visit()
    page.click(page.word("dort"), times=2)
    page.press("Escape")
    page.click(page.word("Eva"), times=2)
    assert page.save() == []
    page.click(page.word("Eva", SECOND), to=page.word("die", SECOND))
    assert page.spans() == ["Ann|PER", "die Eva|PER"] and page.text("#progress")[0] == "1"
    page.click(page.word("dort"), shift=True)
    assert page.spans() == ["Ann|PER", "dort die Eva|PER"]
    page.click(page.word("Ann"))
    page.click(page.tool("remove"))
    page.click(page.word("traf"))
    assert page.corrected() == [["Ann", "Eva"], ["dort die Eva"]]
    page.click(page.word("Dann"), to=page.word("traf"))
    page.click(page.tool("place"))
    assert page.spans() == ["Dann traf|PER", "dort die Eva|PER"]


@firefox
def test_typing_and_keys_in_fields_fire_no_shortcut(visit):
    corpus()
    page = visit()
    page.click(page.tool("accept"), times=2)
    page.press("Space Backspace Escape")
    for keys in ("Shift+a n n a Enter", "s a x o n Space z u m Enter"):
        page.click(page.at("h1"))
        page.press(keys)
        assert "Typing changes nothing" in page.text("#message")
    page.click(page.word("sah"))
    page.press("x")
    page.run("document.getElementById('label-filter').focus()")
    page.press("a x Delete Left")
    page.fill("#search", "a")
    assert page.corrected() == entities("de.jsonl")
    assert manifest("out.jsonl")["counts"]["reviews"] == {"accepted": 1, "unreviewed": 3}


def test_a_tap_on_the_outlined_span_lets_its_edges_move_and_a_pick_is_never_accepted(visit):
    corpus(pairs=[("[Ann|PER] came", "Dann kam [Ann|0] an"), ("[Bob|PER] left", "Er ging")])
    page = visit()
    page.press("Right Escape Down")  # An arrow puts no missing span on a word.
    page.click(page.word("Ann"))
    page.click(page.tool("startLeft"))
    page.click(page.word("Dann"))
    page.click(page.tool("accept"))
    assert "Not accepted yet" in page.text("#message")
    assert page.corrected() == [["kam Ann"], []]


def test_a_double_tap_on_a_dialog_and_escape_in_the_editor_lose_nothing(visit):
    corpus(pairs=LONG)
    page = visit()
    page.press("Enter")
    page.type(" heute")
    page.press("Escape")
    page.run("window.reached = 0; rows.onclick = dock.onclick = help.onclick = () => reached++")
    page.click(page.at("dialog button", "Use"), times=2)
    assert page.run("return reached") == 0 and page.text(f"{ROW} > .target").endswith("heute")


def test_a_phrase_can_be_rewritten_twice_in_a_sentence(visit):
    corpus(
        pairs=[("[Bo|PER] left", "[Bo|0] ging"), ("[Bo|PER] met [Bo|PER]", "[Bau|0] traf [Bau|1]")]
    )
    page = visit()
    page.fill("#record", "1")
    page.press("*")
    page.click(page.at(".case input"))
    page.click(page.at("dialog button", "Fix 2"))
    assert page.corrected() == [["Bo"], ["Bo", "Bo"]]


def test_only_a_sentence_in_sight_is_judged_and_the_tools_never_move(visit):
    corpus(pairs=ALIKE)
    page = visit()
    accept, save = page.tool("accept"), page.tool("save")
    page.press("x")
    page.run("scrollTo(0, 9999)")
    page.click(accept)
    assert "Press again" in page.text("#message") and page.text("#progress").startswith("1 of")
    page.press("a Right Left  Up Up Right")
    assert page.texts(".about strong")[:3] == ["✗ Rejected", "✓ Accepted", ""]
    page.press("Down Right Left  Up")
    assert page.texts(".about strong")[:3] == ["✗ Rejected", "✓ Accepted", ""]
    assert page.tool("accept") == accept
    page.run("document.body.style.paddingTop = '900px'; scrollTo(0, 0)")
    page.run(
        f"scrollBy(0, document.querySelector('{ROW}').getBoundingClientRect().y + 20 - {save[1]})"
    )
    page.click(save)  # The rejected row lies beneath it.
    page.download().unlink()


# A newcomer


@firefox
def test_everything_can_be_done_by_touch_on_a_phone(visit):
    corpus(pairs=LONG, relates=True)
    page = visit(size=PHONE)
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")
    sizes = page.run(
        "return [...dock.querySelectorAll('button')].map((e) => [e.offsetWidth, e.offsetHeight])"
    )
    assert min(map(min, sizes)) >= 44
    page.tap(page.tool("accept"))  # The instructions fill the screen, so it only scrolls.
    page.tap(page.tool("add"))
    for words in ("traf", "Dann"):
        page.tap(page.word(words))
    page.tap(page.tool("add"))
    page.tap(page.at("dialog button", "PER"))
    page.tap(page.word("Eva"))
    page.tap(page.tool("startLeft"))
    page.tap(page.at(".relation button"))
    page.tap(page.tool("words"))
    page.type(" heute")
    page.tap(page.at("dialog button", "Use"))
    page.tap(page.tool("accept"))
    page.tap(page.tool("reject"))
    page.tap(page.tool("save"))
    shutil.move(page.download(), "fixes.json")
    assert "0 of 2 kept" in codec("correct de.jsonl fixes.json out.jsonl")
    assert labelled("out.jsonl") == ["[Dann traf|PER] [Ann|PER] dort [die Eva|PER] an heute"]


def test_the_command_can_be_pasted_after_every_save_and_success_is_not_red(visit):
    corpus("-it's $HOME.jsonl")
    page = visit("-it's $HOME.jsonl.html", by="Zoë; O'Neil")
    for keys in ("Right Shift+Enter a", "s n"):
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
