"""Random taps, clicks, drags and keys change only the selection, and only by a named action."""

import json
import os
import random
import re

import pytest
from review.guesses import PLACES, corpus, page_data

from spacy_codec.review.decisions import Decision, heads

STEPS = 120
SEEDS = int(os.environ.get("GESTURE_SEEDS", 2))

# What the reviewer sees of the selection, and the decisions that the browser has stored.
SNAPSHOT = """
const row = document.querySelector("main > [aria-current]");
const units = [...row.querySelectorAll(".target [data-unit].selected")]
    .flatMap((word) => word.dataset.unit.split(" ").map(Number));
const shown = (selector) => [...document.querySelectorAll(selector)];
return {
    record: Number(row.querySelector(".about span").textContent.split(" ")[1]),
    name: selection.lastChild.data,
    words: units.length ? [units[0], units.at(-1)] : null,
    marked: [...new Set(shown(".selected").map((e) => row.contains(e) ? e.tagName : "outside"))],
    title: document.querySelector("dialog[open] h2")?.textContent,
    focus: document.activeElement.closest("dialog button, textarea")?.tagName,
    message: message.innerText,
    batches: Object.fromEntries(
        Object.entries(localStorage).filter(([key]) => key.startsWith("spacy-codec:"))),
    buttons: shown("dialog[open] button, body:not(:has(dialog[open])) #dock button:not([hidden])")
        .map((e) => e.dataset.action ?? e.dataset.answer),
    texts: shown("main :is([data-unit], b, .relation, .about, .class)").length,
};"""
BUTTON_KEYS = {
    "a": "accept",
    "x": "reject",
    "n": "guess",
    "Delete": "remove",
    "Shift+Enter": "resize",
    "+": "restore",
    "Control+z": "undo",
    "Control+y": "redo",
}
BUTTON_KEYS |= dict.fromkeys(["Left", "Right", "Shift+Left", "Shift+Right"], "edge")
OTHER_KEYS = re.findall(r"\S+", "s s s s j k l m = = + * Enter Escape Down Up Backspace Space q 1")
EDGES = ("startLeft", "startRight", "endLeft", "endRight")
# For each action that changes a sentence: the selections that it needs, and what it may change.
MAY_CHANGE = {
    "accept": ("sentence span relation", ""),
    "reject": ("sentence span relation", ""),
    "edge": ("span", "span"),
    "guess": ("span", "span"),
    "remove": ("span relation", "span relation"),
    "unlink": ("relation", "relation"),
    "restore": ("relation", "relation"),
    "resize": ("words", "words"),
    "Add a span": ("words", "words"),
    "Which span": ("words", "words"),
    "Change span": ("span", "span"),
    "Change relation": ("relation", "relation"),
    "Add a relation": ("span", "linked"),
    "Change the class": ("sentence", "classes"),
}


def random_gesture(page, rng, seen):
    """Do something, and return the name of the button or key that it was, if it was one."""
    kind = rng.choice(["text", "text", "drag", "key", "key", "button", "button", "button"])
    press, times = rng.choice([page.click, page.tap]), rng.choice([1, 1, 1, 2])
    if kind == "key":
        key = rng.choice([*BUTTON_KEYS, *OTHER_KEYS])
        page.press(key)
        is_answer = seen["focus"] and key in ("Enter", "Space", "Shift+Enter")
        return seen["title"] if is_answer else None if seen["title"] else BUTTON_KEYS.get(key)
    if kind == "button" or seen["title"]:
        name = rng.choice([x for x in seen["buttons"] if x not in ("save", "list")])
        key = "answer" if seen["title"] else "action"
        repeats = name in (*EDGES, "guess", "undo", "redo")
        page.click(page.at(f"[data-{key}='{name}']"), times=1 if repeats else times)
        return (name and seen["title"]) if seen["title"] else "edge" if name in EDGES else name
    texts = "main :is([data-unit], b, .relation, .about, .class)"
    first, second = (page.at(texts, nth=rng.randrange(seen["texts"])) for _ in range(2))
    page.click(first, to=second) if kind == "drag" else press(first, times=times)
    return None


def check_change(action, seen, old, new):
    """One decision, made by a named action, must differ from the last only in the selection."""
    kind, _, rest = seen["name"].partition(" ")
    needs, may_change = next(rule for name, rule in MAY_CHANGE.items() if action.startswith(name))
    assert kind in needs and new["record"] == seen["record"]
    may_change = kind if kind in may_change else may_change
    gone, added = (
        [x for x in a["spans"] if x not in b["spans"]] for a, b in ((old, new), (new, old))
    )
    if may_change == "span":
        index = int(rest.split()[0]) - 1
        unsourced = [x for x in old["spans"] if "source" not in x]
        selected = (
            [x for x in old["spans"] if x.get("source") == index]
            if index < 3
            else [unsourced[index - 3]]
        )
        assert gone == selected and len(added) <= 1
        assert all(x.get("source") == (index if index < 3 else None) for x in added)
    elif may_change == "words":
        assert [[x["start"], x["end"]] for x in added] == [seen["words"]]
        assert [x.get("source") for x in gone] in ([], [added[0].get("source")])
    else:
        assert old["spans"] == new["spans"]
    changed = {
        key
        for key in ("text", "unlinked", "relabelled", "linked", "classes")
        if old.get(key) != new.get(key)
    }
    follows_span = {"linked"} if any("source" not in x for x in gone) else set()
    assert (
        changed
        <= ({"unlinked", "relabelled", "linked"} if may_change == "relation" else {may_change})
        | follows_span
    )


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_gestures_change_only_the_selection_and_only_by_a_named_action(visit, seed):
    corpus(pairs=PLACES * 2, relates=True, fields=[{"intent": "meet"}, {"intent": "greet"}])
    page, rng = visit(size=[(1280, 1200), (390, 1100)][seed % 2]), random.Random(seed)
    current = {
        row["record"]: row | {"text": None, "classes": None}
        for row in page_data("de.jsonl.html")["rows"]
    }
    decisions, checked, seen = {}, 0, page.run(SNAPSHOT)
    original = dict(current)
    for step in range(STEPS):
        action = random_gesture(page, rng, seen)
        now = page.run(SNAPSHOT)
        where = f"step {step}: {action} on {seen['name']}"
        marks = {"sentence": [], "words": ["SPAN"], "span": ["MARK"], "relation": ["DIV"]}
        assert now["marked"] == marks[now["name"].split()[0]], where
        batches = [
            json.loads(now["batches"][key]) for key in now["batches"] if key not in seen["batches"]
        ]
        assert len(batches) <= bool(action), where
        for decision in batches[0] if batches else ():
            assert now["message"].startswith("✓"), where
            record, decisions[decision["id"]] = decision["record"], decision
            if action not in ("undo", "redo") and not action.startswith(
                ("The phrase", "Record", "Edit")
            ):
                check_change(action, seen, current[record], decision)
                checked += 1
            found = heads([Decision(**x) for x in decisions.values() if x["record"] == record])
            current[record] = decisions[found[0].id] if found else original[record]
        seen = now
    assert checked >= 5
