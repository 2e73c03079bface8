// Properties of the page's state. test_script.py runs it, in a folder that has a corpus.json.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { contentOf } from "../../spacy_codec/report/script/state/decisions.mjs";
import { withText } from "../../spacy_codec/report/script/state/editing.mjs";
import { keyName } from "../../spacy_codec/report/script/state/keys.mjs";
import {
  Storage,
  fiddle,
  load,
  open,
  save,
  seeded,
  shown,
  teamwork,
  undoOrRedo,
} from "./simulation.mjs";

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
    pick([true, false, false]) ? undoOrRedo(editor, pick) : fiddle(editor, pick);
    files.push(save(editor));
  }
  assert.deepEqual(shown(merged(...files.toReversed())), shown(editor), seed);
});

property("what two people decide apart is all kept, and nothing else is", (pick, seed) => {
  const editors = ["Anna", "Ben"].map((name) => open(corpus, name));
  for (let step = 0; step < 16; step++) fiddle(pick(editors), pick);
  const [first, second, both] = [...editors, merged(...editors.map(save))].map(shown);
  const outcome = ({ status, version }) => status === "rejected" || contentOf(version);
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

property("undo and redo take each step exactly, also after a reload", (pick, seed) => {
  const [files, storage, session] = [teamwork(corpus, pick, 20), new Storage(), new Storage()];
  const reload = () => open(corpus, "Dee", storage, session);
  const editor = reload();
  const states = [shown(editor)];
  for (let step = 0; step < 25; step++) {
    const isLoad = pick([true, false, false, false]);
    isLoad ? load(editor, pick(files), pick(files)) : fiddle(editor, pick);
    if (editor.history.done.length === states.length) states.push(shown(editor));
    assert.deepEqual(shown(editor), states.at(-1), seed);
  }
  // A redone decision is newer, so it may be listed after those that agree or conflict with it.
  const unsigned = (rows) => rows.map((row) => ({ ...row, by: row.by.length }));
  function go(direction, expected) {
    for (const state of expected) {
      reload().undoOrRedo(direction);
      assert.deepEqual(unsigned(shown(reload())), unsigned(state), `${seed}: ${direction}`);
    }
  }
  go("undo", states.toReversed().slice(1));
  go("redo", states.slice(1));
  go("undo", states.toReversed().slice(1));
  assert.deepEqual(shown(merged(...files, save(reload()))), shown(merged(...files)), seed);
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
  ["die [Länder] sagen", "die Staaten der EU sagen", "die [Staaten der EU] sagen"],
  ["die [Länder] der Welt", "die Staaten der EU der Welt", "die [Staaten der EU] der Welt"],
  ["für die [Länder]", "für alle Staaten der EU", "für alle [Staaten der EU]"],
  ["ein [Staat] hier", "ein Staaten der EU hier", "ein [Staaten der EU] hier"],
  ["[Vereinigte Staaten] da", "Staaten von Amerika da", "[Staaten von Amerika] da"],
  ["[Angela Merkl] sagte", "Frau Angela Merkel sagte", "Frau [Angela Merkel] sagte"],
  ["in [Rom] heute", "in Rom und Bern heute", "in [Rom] und Bern heute"],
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
    const version = { text: before.replace(/[[\]]/g, ""), spans, linked: [] };
    const letters = [...text];
    for (const { start, end } of withText({}, version, text).spans) {
      letters[start] = `[${letters[start]}`;
      letters[end - 1] += "]";
    }
    assert.equal(letters.join(""), after);
  });
}

test("a letter goes by its position on another script's keyboard", () => {
  assert.equal(keyName({ key: "ฟ", code: "KeyA" }), "A");
  assert.equal(keyName({ key: "x", code: "KeyB" }), "X");
  assert.equal(keyName({ key: "Process", code: "KeyA" }), "");
});
