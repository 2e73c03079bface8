"""The page keeps decisions across tabs, reloads, colleagues and rounds, in real browsers."""

from pathlib import Path

import pytest
from review.browsing import ROW, SECOND, until
from review.guesses import (
    ALIKE,
    PAIRS,
    codec,
    corpus,
    entities,
    labelled,
    manifest,
    old_file,
    page_data,
)

firefox = pytest.mark.firefox


@firefox
def test_two_tabs_share_their_work_and_a_reload_keeps_it(visit):
    corpus()
    page = visit()
    page.new_tab()
    page.press("x s Delete a Control+z Control+z s s n")
    page.go_to_tab(0)
    until(lambda: page.spans(SECOND) == ["Ann|PER", "Rom|LOC"])
    page.press("j j s Shift+Left")
    page.reload()
    assert page.text("#progress") == "3 of 4 reviewed"
    assert page.corrected() == [["Ann", "Rom"], ["Der Bob"], []]


@firefox
def test_a_dispute_is_kept_until_someone_chooses(visit):
    corpus()
    for name, keys in (("Ben", "j s s n a x"), ("Cy", "j j j a")):
        page = visit(by=name)
        page.press(keys)
        page.save(f"{name}.json")
    page = visit(by="Anna")
    page.press("Right m 1 Enter a a")
    assert "disagree on 1 sentence" in page.load("Ben.json", "Cy.json")
    assert page.text("#progress") == "3 of 4 reviewed · ⚠ 1 disputed"
    page.press("Control+z")
    assert page.text("#progress") == "2 of 4 reviewed"
    page.load("Ben.json")
    page.fill("#record", "1")
    page.press("a")
    assert "First keep one" in page.text("#message")
    assert sorted(text.split(",")[0] for text in page.texts(".side small")) == ["Anna", "Ben"]
    assert page.corrected() == [["Ann", "das"], ["Eva"], []]
    assert manifest("out.jsonl")["disputed"] == [
        {"record": 1, "sentence": 1, "by": ["Anna", "Ben"]}
    ]
    bens = [text[:3] for text in page.texts(".side small")].index("Ben")
    page.click(page.at(".side button", nth=bens))
    page.save()
    assert "disagree" not in codec("correct de.jsonl fixes.json Ben.json both.jsonl")
    assert entities("both.jsonl")[0] == ["Ann", "Rom"]


def test_a_late_file_undoes_nothing_and_round_two_counts_round_one(visit):
    corpus()
    for name, keys in (("Anna", "Right m 1 Enter a s s n a x"), ("Ben", "j a")):
        page = visit(by=name)
        page.press(keys)
        page.save(f"{name}.json")
    codec("correct de.jsonl Anna.json one.jsonl")
    assert "records 1 (Anna, Ben)" in codec(
        "correct one.jsonl Ben.json late.jsonl --report two.html"
    )
    assert labelled("late.jsonl") == labelled("one.jsonl")
    page = visit("two.html", by="Cy")
    assert page.text("#progress") == "2 of 4 reviewed · ⚠ 1 disputed"
    assert "Spans projected: 3 · Dropped: 1" in page.text("#statistics summary")
    assert page.records()[:2] == ["1", "4"]
    page.press("Tab Enter j a")
    assert {(x["by"], x["round"]) for x in page.save()} == {("Anna", 1), ("Ben", 1), ("Cy", 2)}
    codec("correct late.jsonl fixes.json Anna.json Ben.json two.jsonl")
    assert not manifest("two.jsonl")["disputed"]
    assert "unreviewed" not in manifest("two.jsonl")["counts"]["reviews"]


def test_the_audit_survives_a_reload_a_merge_and_a_second_round(visit):
    corpus(pairs=ALIKE)
    page = visit(by="Anna")
    page.click(page.at("#sample"))
    page.press("a a")
    page.reload()
    page.press("a s Delete a j a")
    assert "Sample: 4 judged · ⚠ 1 more will count once you judge number 5" in page.text(
        "#progress"
    )
    page.save("Anna.json")
    sample = page.records()
    page = visit(by="Ben")
    for record in (sample[0], sample[4]):  # He does not come to them by chance.
        page.fill("#record", record)
        page.press("x")
    page.save("Ben.json")
    page.load("Anna.json")
    page.save("both.json")
    said = "Round 1: 50.0% precision before correcting (95% interval 15.0 to 85.0), from 4 spans"
    assert said in codec("correct de.jsonl both.json merged.jsonl")
    assert said in codec("correct de.jsonl Anna.json Ben.json one.jsonl --spread --report two.html")
    page = visit("two.html", by="Cy")
    page.press("j a")
    page.save()
    codec("correct one.jsonl fixes.json two.jsonl")
    assert manifest("two.jsonl")["audit"] == manifest("merged.jsonl")["audit"]


def test_files_for_another_translation_and_damaged_ones_are_refused(visit):
    corpus()
    page = visit()
    page.press("a a")
    page.save()
    Path("cut.json").write_text(Path("fixes.json").read_text()[:-9])
    Path("bad.json").write_text(Path("fixes.json").read_text().replace('"end":3', '"end":99'))
    page.load("fixes.json", "cut.json", "bad.json")
    cut, bad, loaded = page.texts("#message p")
    assert "not whole JSON" in cut and "record 1 is damaged" in bad and "Loaded fixes" in loaded
    corpus("other.jsonl", [(PAIRS[0][0], "[Ann|0] sah [ein|1] Rom"), *PAIRS[1:]])
    page = visit("other.jsonl.html")
    assert "another corpus or translation" in page.load("fixes.json")
    assert page.text("#progress") == "0 of 4 reviewed"
    assert "another corpus or translation" in codec("correct other.jsonl fixes.json out.jsonl", 1)
    assert not list(Path().glob("out*"))


def test_the_first_releases_file_and_unsaved_work_are_taken_up(visit):
    corpus()
    old_file(
        "de.jsonl.html",
        {2: {"places": [[0, 7]]}, 4: {"verdict": "rejected", "places": []}},
        "old.json",
    )
    page, data = visit(), page_data("de.jsonl.html")
    name = f"spacy-codec:{data['header']['corpus']}:{data['rows'][0]['key']}"
    page.run("localStorage.setItem(...arguments)", name, '{"verdict":"corrected","places":[[0,3]]}')
    page.reload()
    page.load("old.json")
    page.press("j j s Shift+Right")
    page.save()
    assert "disagree" not in codec("correct de.jsonl old.json fixes.json out.jsonl")
    assert entities("out.jsonl") == [["Ann", "das"], ["Bob"], ["Eva"]]


@firefox
def test_work_can_be_saved_where_storage_is_blocked_or_full(visit):
    corpus()
    frame = (
        '<iframe sandbox="allow-scripts allow-downloads" src="de.jsonl.html" width=1200 height=900>'
    )
    Path("blocked.html").write_text(frame)
    page = visit("blocked.html")
    page.driver.switch_to.frame(0)
    page.click(page.tool("reject"))
    assert "not keeping your work" in page.text("#dock")
    assert [each["verdict"] for each in page.save()] == ["rejected"]
    page.driver.switch_to.default_content()
    page = visit()
    assert "not keeping" not in page.text("#dock")
    page.run(
        "for (let n = 2 ** 23; n >= 1; n /= 2) try { localStorage[n] = 'x'.repeat(n) } catch {}"
    )
    page.press("a")
    assert "not keeping your work" in page.text("#dock") and len(page.save()) == 1


@firefox
def test_undo_and_redo_say_what_they_did_and_outlast_a_reload(visit):
    corpus()
    page = visit()
    page.press("j s Delete a x")
    page.reload()
    page.press("Control+z Control+z Control+z")
    assert page.text("#message") == "✓ Undone. Record 1: removed span 1 PER “Ann”."
    assert page.spans() == ["Ann|PER", "das|LOC"] and page.text("#progress").startswith("0 of")
    page.reload()
    page.push("redo")
    assert page.text("#message") == "✓ Redone. Record 1: removed span 1 PER “Ann”."
    page.press("Control+y")
    assert page.corrected() == [["das"], ["Bob"], [], []]
    page.press("j j a Control+y")
    assert "nothing to redo" in page.text("#message")


@firefox
def test_undo_and_redo_say_when_another_tab_has_blocked_them(visit):
    corpus()
    page = visit()
    page.press("j s Delete j s Delete Control+z s")
    page.new_tab()
    page.press("x k k s s Delete")
    page.go_to_tab(0)
    until(lambda: page.spans(SECOND) == [])
    assert page.selection().startswith("sentence")
    for key, said in (("y", "Not redone"), ("z", "Not undone")):
        page.press(f"Control+{key}")
        assert page.text("#message").startswith(f"⚠ {said}")
    assert page.corrected() == [[], [], []]


def test_the_reviewers_name_reaches_a_tab_that_is_open(visit):
    corpus()
    page = visit()
    page.new_tab()
    page.fill("#name", "Zoë")
    page.go_to_tab(0)
    until(lambda: page.run("return document.getElementById('name').value") == "Zoë")
    page.press("a")
    assert [decision["by"] for decision in page.save()] == ["Zoë"]


def test_a_loaded_file_refreshes_the_list_and_a_dispute_marks_its_differences(visit):
    corpus()
    page = visit(by="Ben")
    page.press("j s s n Enter")
    page.type(" gern\n")
    page.save("Ben.json")
    page = visit(by="Anna")
    page.press("j a")
    page.choose("#status", "disputed")
    assert page.records() == []
    page.load("Ben.json")
    assert page.records() == ["1"]
    sides = {text.split(",")[0]: text.splitlines()[-1] for text in page.texts(".side > div")}
    assert sides == {
        "Anna": "Differs in the wording; span 2 LOC “das”",
        "Ben": "Differs in the wording; span 2 LOC “Rom”",
    }
    assert sorted(text[:3] for text in page.texts(f"{ROW} .differs")) == ["Rom", "das", "ger"]
    page.press("Control+z")
    assert page.records() == []


@pytest.mark.parametrize(
    ("keys", "text", "precision"),
    [
        ("s s Delete", "Rom sieht Rom", 50),  # The other span has the same words.
        ("s s Delete", "Dann sah Rom auch Rom", 50),
        ("", "Gestern, ja, Rom sah Rom", 100),
        ("", "Rom sah das alte Roma", 100),
        ("s s Shift+Left", "Rom sah Rom nie", 50),
    ],
)
def test_the_audit_judges_spans_by_their_offsets_through_an_edit(visit, keys, text, precision):
    corpus(pairs=[("[Rome|LOC] saw [Rome|LOC]", "[Rom|0] sah [Rom|1]")])
    page = visit()
    page.click(page.at("#sample"))
    page.press(f"{keys} Enter")
    page.fill("textarea", text)
    page.corrected()
    assert manifest("out.jsonl")["audit"]["precision"] == precision
