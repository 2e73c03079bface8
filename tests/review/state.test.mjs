// Properties of the page's state. test_script.py runs it, in a folder that has a corpus.json.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { reworded } from "../../spacy_codec/report/script/state/editing.mjs";
import { Typing, actionOf } from "../../spacy_codec/report/script/state/typing.mjs";
import { Storage, fiddle, load, open, save, seeded, shown, teamwork } from "./simulation.mjs";

const corpus = JSON.parse(readFileSync("corpus.json", "utf8"));

function property(name, check) {
  test(name, () => {
    for (let seed = 1; seed <= 40; seed++) check(seeded(seed), `seed ${seed}`);
  });
}

function merged(...files) {
  const editor = open(corpus);
  for (const file of files) load(editor, file);
  return editor;
}

property("merging depends on no order, grouping or repetition", (pick, seed) => {
  const files = teamwork(corpus, pick, 40);
  const whole = merged(...files);
  const cut = pick([...files.keys()]);
  const halves = [files.slice(cut).reverse(), files.slice(0, cut)].map((x) => save(merged(...x)));
  assert.deepEqual(shown(merged(...halves, pick(files))), shown(whole), seed);
  assert.equal(save(merged(...files.toReversed())), save(whole), seed);
});

property("a person's earlier files change nothing in their last", (pick, seed) => {
  const [editor, files] = [open(corpus, "Anna"), []];
  for (let step = 0; step < 25; step++) {
    editor.ledger.steps && pick([true, false, false]) ? editor.undo() : fiddle(editor, pick);
    files.push(save(editor));
  }
  assert.deepEqual(shown(merged(...files.toReversed())), shown(editor), seed);
});

property("what two people decide apart is all kept, and nothing else is", (pick, seed) => {
  const editors = ["Anna", "Ben"].map((name) => open(corpus, name));
  for (let step = 0; step < 16; step++) fiddle(pick(editors), pick);
  const [first, second, both] = [...editors, merged(...editors.map(save))].map(shown);
  const outcome = ({ status, text, spans, unlinked }) =>
    status === "rejected" ||
    JSON.stringify([
      text,
      spans.map((x) => Object.entries(x).sort().join()).sort(),
      unlinked.toSorted(),
    ]);
  both.forEach((row, n) => {
    const given = [first[n], second[n]].filter(({ status }) => status !== "unreviewed");
    const outcomes = new Set(given.map(outcome));
    if (outcomes.size === 2)
      assert.deepEqual([row.status, row.by.sort()], ["disputed", ["Anna", "Ben"]], seed);
    else if (outcomes.size)
      assert.ok(outcomes.has(outcome(row)) && row.status !== "disputed", seed);
    else assert.equal(row.status, "unreviewed", seed);
  });
});

property("undo takes back each step exactly, loads and choices too", (pick, seed) => {
  const [files, storage, before] = [teamwork(corpus, pick, 20), new Storage(), []];
  const editor = open(corpus, "Dee", storage);
  for (let step = 0; step < 25; step++) {
    const [was, steps] = [shown(editor), editor.ledger.steps];
    pick([true, false, false, false])
      ? load(editor, pick(files), pick(files))
      : fiddle(editor, pick);
    if (editor.ledger.steps > steps) before.push(was);
    else assert.deepEqual(shown(editor), was, seed);
  }
  while (before.length) {
    editor.undo();
    assert.deepEqual(shown(editor), before.pop(), seed);
    assert.deepEqual(shown(open(corpus, "", storage)), shown(editor), seed);
  }
  assert.deepEqual(shown(merged(...files, save(editor))), shown(merged(...files)), seed);
});

property("tabs that do not hear of each other still lose nothing", (pick, seed) => {
  const storage = new Storage();
  const tabs = [open(corpus, "Anna", storage), open(corpus, "Anna", storage)];
  for (let step = 0; step < 20; step++) fiddle(pick(tabs), pick);
  assert.deepEqual(shown(open(corpus, "", storage)), shown(merged(...tabs.map(save))), seed);
});

for (const [before, text, after] of [
  ["Die [Weltbank] erwartet", "Nun erwartet es", "Nun erwartet es"],
  ["Die [Weltbnak] sagt es", "Auch die Weltbank sagt es", "Auch die [Weltbank] sagt es"],
  ["[Ann] sah [Rom]", "Rom sah Ann", "[Rom] sah [Ann]"],
  ["[Ann] sah [Rom]", "Ann besuchte heute Roma", "[Ann] besuchte heute [Roma]"],
  ["in [Rom] heute", "in New York heute", "in [New York] heute"],
  [
    "die [Bank von England] da",
    "die Bank des großen England da",
    "die [Bank des großen England] da",
  ],
  ["[Rom] und [Rom]", "Rom oder auch Rom", "[Rom] oder auch [Rom]"],
  ["[Ann] sah [Rom]", "Ann sah", "[Ann] sah"],
  ["[Ann] [Eva] ging", "Sie ging", "Sie ging"],
  ["[Ann] sah [Rom].", "Gestern sah Anna Rom.", "Gestern sah [Anna] [Rom]."],
  ["ngiya e[Goli]", "😀 siya kwaGoli", "😀 siya kwa[Goli]"],
  ["ฉันไป[กรุงเทพ]", "เขาจะไปกรุงเทพวันนี้", "เขาจะไป[กรุงเทพ]วันนี้"],
  ["قالت [هيئة الإذاعة] ذلك", "وقد قالت هيئة الإذاعة هذا", "وقد قالت [هيئة الإذاعة] هذا"],
]) {
  test(`spans follow from ${before} to ${text}`, () => {
    const spans = [...before.matchAll(/\[(.*?)]/g)].map(({ index, 1: words }, n) => {
      return { start: index - 2 * n, end: index - 2 * n + words.length, label: "X" };
    });
    const version = { text: before.replace(/[[\]]/g, ""), spans, unlinked: [] };
    const letters = [...text];
    for (const { start, end } of reworded({ slots: [] }, version, text).spans) {
      letters[start] = `[${letters[start]}`;
      letters[end - 1] += "]";
    }
    assert.equal(letters.join(""), after);
  });
}

test("a letter goes by its position on another script's keyboard", () => {
  assert.equal(actionOf({ key: "ฟ", code: "KeyA" }), "accept");
  assert.equal(actionOf({ key: "x", code: "KeyB" }), "reject");
  assert.equal(actionOf({ key: "Process", code: "KeyA" }), undefined);
});

test("shortcuts work again after a pause in typing", () => {
  const typing = new Typing();
  const presses = [
    [0, "accept", 4],
    [200, undefined, 5],
    [400, "span", 4],
    [2000, "accept", 4],
  ];
  assert.deepEqual(
    presses.map((press) => typing.press(...press)),
    [null, 4, 4, null],
  );
});

test("a stray key after a run of verdicts takes back only the last", () => {
  const typing = new Typing();
  for (let n = 0; n < 4; n++) typing.press(400 * n, "accept", n);
  assert.equal(typing.press(1600, undefined, 4), 3);
});
