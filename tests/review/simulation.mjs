// Reviewers who press buttons at random, on the page's own state and with no browser.
import { reworded } from "../../spacy_codec/report/script/state/editing.mjs";
import { Editor, Refusal } from "../../spacy_codec/report/script/state/editor.mjs";
import { fileDecisions, fileText } from "../../spacy_codec/report/script/state/files.mjs";
import { Finder, phraseOf } from "../../spacy_codec/report/script/state/finding.mjs";
import { Ledger } from "../../spacy_codec/report/script/state/ledger.mjs";
import { casesOf, lookOf, mended } from "../../spacy_codec/report/script/state/mending.mjs";
import { Shelf } from "../../spacy_codec/report/script/state/shelf.mjs";
import { sliceOf } from "../../spacy_codec/report/script/state/text.mjs";

const EVERYTHING = { search: "", record: "", label: "", status: "", flag: "", phrase: "" };

/** Gives a function that picks one of a list. */
export function seeded(seed) {
  return (list) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return list[
      Math.floor(((Math.imul(seed ^ (seed >>> 15), 2246822507) >>> 0) / 2 ** 32) * list.length)
    ];
  };
}

export class Storage {
  getItem(key) {
    return this[key] ?? null;
  }
  setItem(key, value) {
    this[key] = value;
  }
  removeItem(key) {
    delete this[key];
  }
}

export function open(corpus, by = "", storage = new Storage()) {
  const ledger = Object.assign(new Ledger(corpus, new Shelf(() => storage, "")), { by });
  const editor = new Editor(ledger, new Finder(ledger));
  editor.list(EVERYTHING);
  return editor;
}

export const save = (editor) => fileText(editor.ledger);

export function load({ ledger }, ...files) {
  return ledger.merge(files.flatMap((text) => fileDecisions(text, "file", ledger)));
}

/** All that the page shows of the decisions. */
export function shown({ ledger }) {
  return ledger.corpus.rows.map((row) => {
    const { status, version, sides, isDrawn } = ledger.stateOf(row);
    const { text, spans, unlinked } = version;
    return { status, text, spans, unlinked, isDrawn, by: sides.map((side) => side.by) };
  });
}

/** One action that is no undo. It may be refused, or change nothing. */
export function fiddle(editor, pick) {
  const { ledger, finder } = editor;
  editor.isSampling = pick([true, false, false]);
  editor.list(EVERYTHING);
  editor.goTo(pick([...editor.listed.keys()]));
  editor.outline(pick([...editor.items.keys()]) ?? 0);
  const { sides, version } = ledger.stateOf(editor.row);
  const word = pick(editor.unitsOf(version.text)) ?? [0, 0];
  const around = [sliceOf(version.text, [0, word[0]]), sliceOf(version.text, [word[1], Infinity])];
  const actions = [
    () => editor.judge("accepted"),
    () => editor.judge("rejected"),
    () => editor.startOver(),
    () => editor.offer(),
    () => editor.remove(),
    () => editor.nudge(pick([0, 1]), pick([true, false])),
    () => editor.relabel(pick(ledger.corpus.labels)),
    () => word[1] && editor.add(pick(ledger.corpus.labels), word),
    () => editor.row.relations.length && editor.relink(pick(editor.row.relations).number),
    () => editor.edit(reworded(editor.row, version, around.join(pick(["neu", "😀 x", "ไป"])))),
    () => {
      const { slot, source } = editor.item;
      if (source === undefined) return;
      const model = lookOf(editor.state.version, source);
      const cases = casesOf(finder.usesOf(phraseOf(editor.row, slot)), model, ledger);
      const open = cases.filter(({ remedy }) => !["same", "stuck", "closed"].includes(remedy));
      if (open.length) ledger.decide(mended(open, model, ledger));
    },
  ];
  try {
    sides.length > 1 && pick([true, false]) ? editor.keep(pick(sides)) : pick(actions)();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
}

/** Three people work, undo, save and load each other's files. Gives every file that was saved. */
export function teamwork(corpus, pick, steps) {
  const editors = ["Anna", "Ben", "Cy"].map((name) => open(corpus, name));
  const files = [];
  for (let step = 0; step < steps; step++) {
    const editor = pick(editors);
    const kind = pick(["edit", "edit", "edit", "edit", "edit", "undo", "save", "load"]);
    if (kind === "edit") fiddle(editor, pick);
    if (kind === "undo" && editor.ledger.steps) editor.undo();
    if (kind === "save") files.push(save(editor));
    if (kind === "load" && files.length) load(editor, pick(files));
  }
  return [...files, ...editors.map(save)];
}
