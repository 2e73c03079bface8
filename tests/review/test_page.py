"""Reviewing in a real browser, through to the corrected corpus."""

import json
from pathlib import Path

import pytest
from review.guesses import PAIRS, codec, corpus, entities

from spacy_codec import formats

# The report lists PAIRS as records 3 (a dropped span), 1, 2 and 4 (no spans).


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def save(page, name="fixes.json"):
    with page.expect_download() as download:
        press(page, "Control+s")
    download.value.save_as(name)
    return json.loads(Path(name).read_bytes())


def load(page, name):
    page.set_input_files("#files", name)
    page.wait_for_selector(f"#message:has-text('{name}')")
    return page.inner_text("#message")


def corrected(page):
    save(page)
    codec("correct de.jsonl fixes.json out.jsonl")
    return entities("out.jsonl")


def point(page, letter):
    """Just inside that letter of the current translation, which has no span before it."""
    script = """(side, n) => {
        const range = new Range();
        range.setStart(side.firstChild, n), range.setEnd(side.firstChild, n + 1);
        const box = range.getBoundingClientRect();
        return [box.left + 1, box.top + box.height / 2];
    }"""
    return page.locator("[aria-current] .entities").last.evaluate(script, letter)


@pytest.mark.parametrize("name", ["de.jsonl", "de.conll", "de.spacy"])
def test_the_keyboard_alone_places_moves_and_rejects(visit, name):
    corpus(name)
    page = visit(f"{name}.html")
    press(page, "ArrowRight a  s n a  Shift+ArrowLeft a  x")
    save(page)
    output = f"out{Path(name).suffix}"
    summary = codec(f"correct {name} fixes.json {output}")
    assert entities(output) == [["Ann", "Rom"], ["Der Bob"], ["Eva"]]
    assert "3 corrected, 1 rejected" in summary
    assert Path(f"{output}.dropped.jsonl").read_text() == ""


def test_removed_spans_are_listed_and_accepted_sentences_are_complete(visit):
    corpus("de.spacy", incomplete=None)
    page = visit("de.spacy.html")
    press(page, "a Delete a x")
    save(page)
    codec("correct de.spacy fixes.json out.spacy")
    dropped = map(json.loads, Path("out.spacy.dropped.jsonl").read_text().splitlines())
    assert [(span["text"], span["reason"]) for span in dropped] == [
        ("Ann", "removed_in_review"),
        ("Bob", "sentence_removed"),
        ("Eve", "not_in_translation"),
    ]
    assert [token.ent_iob_ for token in list(formats.read("de.spacy", "de"))[2]] == ["", ""]
    assert [token.ent_iob_ for token in list(formats.read("out.spacy", "de"))[1]] == ["O", "O"]


def test_the_mouse_places_a_span_and_moves_its_edge(visit):
    corpus(pairs=[("[Eve|PER] left", "Dann ging die Eva heim")])
    page = visit("de.jsonl.html")
    start, end = point(page, 11), point(page, 16)
    page.mouse.move(*start), page.mouse.down(), page.mouse.move(*end), page.mouse.up()
    assert corrected(page) == [["die Eva"]]
    page.keyboard.down("Shift"), page.mouse.click(*point(page, 1)), page.keyboard.up("Shift")
    assert corrected(page) == [["Dann ging die Eva"]]
    page.click("#remove")
    page.mouse.click(*point(page, 6))
    assert corrected(page) == [["ging"]]


@pytest.mark.parametrize(
    ("target", "keys", "wanted"),
    [
        ("😀 قالت [هيئة|0] الإذاعة ذلك", "ArrowLeft", "هيئة الإذاعة"),
        ("👩‍👩‍👧 [ฉัน|0]ไปกรุงเทพ", "ArrowRight", "ฉันไป"),
        ("𠮷[野|0]家で", "l Shift+ArrowLeft ArrowRight", "𠮷野家"),
        ("[O|0]ọ̀yọ́ 🇳🇬 ni", "l ArrowRight", "Oọ̀"),
        ("[ni|0] 🇳🇬 ọ̀yọ́", "ArrowRight", "ni 🇳🇬"),
    ],
)
def test_every_script_keeps_its_offsets(visit, target, keys, wanted):
    corpus(pairs=[("😀 [it|X]", target)])
    page = visit("de.jsonl.html")
    press(page, keys)
    assert corrected(page) == [[wanted]]


def test_undo_and_a_reload(visit):
    corpus()
    page = visit("de.jsonl.html")
    press(page, "x Delete a z z s n")
    page.reload()
    assert page.inner_text("#progress") == "2 reviewed"
    assert corrected(page) == [["Ann", "Rom"], ["Bob"], []]


def test_overlapping_entities_cannot_be_accepted_or_saved(visit):
    corpus()
    page = visit("de.jsonl.html")
    press(page, "j ArrowRight ArrowRight a")
    assert "overlap" in page.inner_text("#message")
    press(page, "j Control+s")
    assert page.inner_text("#message").startswith("Not saved")


def test_colleagues_merge_their_work_and_hear_of_disputes(visit):
    corpus()
    first, second = visit("de.jsonl.html"), visit("de.jsonl.html")
    press(first, "ArrowRight a a")
    press(second, "j s n a x")
    save(first, "first.json"), save(second, "second.json")
    assert "overruled decisions in the records 1." in load(first, "second.json")
    assert corrected(first) == [["Ann", "Rom"], ["Eva"], []]
    assert "disagree on 1" in codec("correct de.jsonl first.json second.json both.jsonl")
    assert entities("both.jsonl") == entities("out.jsonl")


def test_corrections_for_another_translation_are_refused(visit):
    corpus()
    page = visit("de.jsonl.html")
    press(page, "a a")
    save(page)
    corpus("other.jsonl", [(PAIRS[0][0], "[Ann|0] sah [ein|1] Rom"), *PAIRS[1:]])
    other = visit("other.jsonl.html")
    assert "another corpus or translation" in load(other, "fixes.json")
    assert other.inner_text("#progress") == "0 reviewed"
    assert "another corpus or translation" in codec("correct other.jsonl fixes.json out.jsonl", 1)
    assert not list(Path().glob("out*"))


def test_only_the_random_sample_counts_in_the_audit(visit):
    corpus(pairs=[(f"[Ann|PER] saw {n}", f"[Ann|0] sah {n}") for n in range(30)])
    page = visit("de.jsonl.html")
    page.check("#audit")
    press(page, "a a a Delete a")
    page.uncheck("#audit")
    for _ in range(10):  # The least confident.
        if "unreviewed" in page.get_attribute("[aria-current]", "class"):
            press(page, "x")
        else:
            press(page, "j")
    save(page)
    summary = codec("correct de.jsonl fixes.json out.jsonl")
    assert "75.0% precision before correcting (95% interval 30.1 to 95.4), from 4 spans" in summary
