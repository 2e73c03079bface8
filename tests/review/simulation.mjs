// Reviewers who press buttons at random, on the page's own state and with no browser.
import { endKey, endOf } from "../../spacy_codec/report/script/state/decisions.mjs";
import { Editor, Refusal } from "../../spacy_codec/report/script/state/editor.mjs";
import { fileDecisions, fileText } from "../../spacy_codec/report/script/state/files.mjs";
import { UndoHistory } from "../../spacy_codec/report/script/state/history.mjs";
import { DecisionLog } from "../../spacy_codec/report/script/state/log.mjs";
import { correctionOf, proposalsFor } from "../../spacy_codec/report/script/state/propagate.mjs";
import { linksOf } from "../../spacy_codec/report/script/state/relations.mjs";
import { NO_FILTER, phraseOf } from "../../spacy_codec/report/script/state/search.mjs";
import { Store } from "../../spacy_codec/report/script/state/storage.mjs";
import { extentOf, sliceOf } from "../../spacy_codec/report/script/state/text.mjs";

/** Returns a function that picks one of a list. */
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

export function open(corpus, by = "", storage = new Storage(), session = new Storage()) {
  const log = Object.assign(new DecisionLog(corpus, new Store(() => storage, "")), { by });
  const editor = new Editor(log, new UndoHistory(log, new Store(() => session, "")));
  editor.list(NO_FILTER);
  return editor;
}

export const save = (editor) => fileText(editor.log);

export function load({ log, history }, ...files) {
  return history.load(
    files.flatMap((text) => fileDecisions(text, "file", log)),
    "Loaded.",
  );
}

/** Returns all that the page shows of the decisions. */
export function shown({ log }) {
  return log.corpus.rows.map((row) => {
    const { status, version, heads, isAudited } = log.stateOf(row);
    return { status, version, isAudited, by: heads.map((head) => head.by) };
  });
}

/** Returns each row's relations that hold, as a label and the words of both ends. */
export function relationsShown({ log }) {
  function wordsAt(row, { sentence, ...end }) {
    const { text, spans } = log.stateOf(
      sentence ? log.rowsOf(row.record)[sentence - 1] : row,
    ).version;
    const span = spans.find((each) => endKey(endOf(each)) === endKey(end));
    return span && sliceOf(text, extentOf(span));
  }
  return log.corpus.rows.map((row) =>
    linksOf(row, log.stateOf(row).version)
      .filter(({ isRemoved }) => !isRemoved)
      .map(({ label, head, child }) => [label, wordsAt(row, head), wordsAt(row, child)])
      .filter((parts) => parts.every(Boolean)),
  );
}

function attempt(action) {
  try {
    action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
}

export const undoOrRedo = (editor, pick) =>
  attempt(() => editor.undoOrRedo(pick(["undo", "undo", "redo"])));

/** Selects something, and does one action that is no undo. It may be refused. */
export function fiddle(editor, pick) {
  const { log, index } = editor;
  const { labels, relationLabels, classes } = log.corpus;
  editor.list({ ...NO_FILTER, sample: pick(["on", "", ""]) });
  editor.goTo(pick([...editor.listed.keys()]));
  const { row, version, items, links } = editor;
  const { heads } = log.stateOf(row);
  const word = pick(editor.unitsOf(version.text));
  const on = (kind, choices, action) => () => {
    const choice = pick(choices);
    if (choice === undefined) return;
    editor.selection = kind === "words" ? { kind, range: choice } : { kind, index: choice };
    action();
  };
  const onSpan = (action) => on("span", [...items.keys()], action);
  const onLink = (action) => on("relation", [...links.keys()], action);
  const otherEnds = log.rowsOf(row.record).flatMap((home) =>
    log
      .stateOf(home)
      .version.spans.filter((span) => home === row || span.source !== undefined)
      .map((span) => ({ ...(home !== row && { sentence: home.sentence }), ...endOf(span) })),
  );
  const [before, after] = [
    [0, word?.[0] ?? 0],
    [word?.[1] ?? 0, Infinity],
  ].map((x) => sliceOf(version.text, x));
  const actions = [
    () => editor.judge("accepted"),
    () => editor.judge("rejected"),
    () => editor.reset(),
    () => editor.setText(before + pick(["neu", "😀 x", "ไป"]) + after),
    () => editor.setClasses([pick(classes).name]),
    on("words", [word], () => editor.addSpan(pick(labels))),
    onSpan(() => editor.nextGuess()),
    onSpan(() => editor.removeSpan()),
    onSpan(() => editor.moveEdge(pick([0, 1]), pick([true, false]))),
    onSpan(() => editor.relabelSpan(pick(labels).name)),
    onSpan(() => editor.span && editor.addLink(pick(otherEnds), pick(relationLabels))),
    onLink(() => editor.toggleLink(!editor.link.isRemoved)),
    onLink(() => editor.relabelLink(pick(relationLabels).name)),
    onSpan(() => {
      const { sourceSpan, source } = editor.item;
      if (source === undefined) return;
      const [phrase, correction] = [phraseOf(row, sourceSpan), correctionOf(row, version, source)];
      editor.propagate(
        phrase,
        proposalsFor(index.occurrencesOf(phrase), correction, log),
        correction,
      );
    }),
  ];
  attempt(heads.length > 1 && pick([true, false]) ? () => editor.keep(pick(heads)) : pick(actions));
}

/** Three people work, undo, save and load each other's files. Returns every file that was saved. */
export function teamwork(corpus, pick, steps) {
  const editors = ["Anna", "Ben", "Cy"].map((name) => open(corpus, name));
  const files = [];
  for (let step = 0; step < steps; step++) {
    const editor = pick(editors);
    const kind = pick(["edit", "edit", "edit", "edit", "edit", "undo", "save", "load"]);
    if (kind === "edit") fiddle(editor, pick);
    if (kind === "undo") undoOrRedo(editor, pick);
    if (kind === "save") files.push(save(editor));
    if (kind === "load" && files.length) load(editor, pick(files));
  }
  return [...files, ...editors.map(save)];
}
