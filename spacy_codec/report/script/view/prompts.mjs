// The actions that need a dialog before they change the selection.
/** @import {End, Label} from "../types.mjs" */
/** @import {Editor} from "../state/editor.mjs" */
/** @import {Page} from "./actions.mjs" */
import { ENTS, endOf } from "../state/decisions.mjs";
import { itemsOf, nameItem } from "../state/editing.mjs";
import { Refusal, nameRow } from "../state/editor.mjs";
import { correctionOf, projectedOf, proposalsFor } from "../state/propagate.mjs";
import { NO_FILTER, phraseOf } from "../state/search.mjs";
import { counted, foldText, isSame, quoted } from "../state/text.mjs";
import { askChoice, askClasses, askProposals, askWords, nameProjected } from "./dialogs.mjs";
import { saveFile } from "./transfer.mjs";

/** Wraps what a dialog's answer does, so that it acts on the selection that it was opened for.
 * @template {unknown[]} Answer
 * @param {Page} page
 * @param {(...answer: Answer) => ReturnType<import("./actions.mjs").Run>} run
 * @param {(...answer: Answer) => string} recall Repeats typed words in a refusal.
 * @returns {(...answer: Answer) => void} */
function onAnswer({ editor, perform }, run, recall = () => "") {
  const snapshot = () =>
    JSON.stringify([editor.row.key, editor.selection, editor.undisputed().heads]);
  const asked = snapshot();
  return (...answer) =>
    perform(() => {
      if (editor.log.stateOf(editor.row).status !== "disputed" && snapshot() === asked)
        return run(...answer);
      throw new Refusal(
        `Another tab has just changed this sentence. Look at it again.${recall(...answer)}`,
      );
    });
}

/** @type {(page: Page, title: string, labels: Label[], run: (label: Label) => string | void) => void} */
function promptLabel(page, title, labels, run) {
  if (!labels.length) throw new Refusal("This corpus has no other label for that.");
  const choices = labels.map(({ name, group, meaning }) => {
    const notes = [![ENTS, "relation"].includes(group) && group, meaning];
    return { name, note: notes.filter(Boolean).join(" · ") };
  });
  askChoice(
    title,
    choices,
    onAnswer(page, (index) => run(labels[index])),
  );
}

/** @param {Page} page */
export function promptNewSpan(page) {
  const { editor } = page;
  const title = `Add a span on the ${editor.selectionName}`;
  promptLabel(page, title, editor.log.corpus.labels, (label) => editor.addSpan(label));
}

/** @param {Page} page */
export function promptSpanLabel(page) {
  const { editor } = page;
  const [{ group }, { label }] = [editor.item, editor.span];
  const others = editor.log.corpus.labels.filter((x) => x.group === group && x.name !== label);
  promptLabel(page, `Change ${editor.selectionName} to`, others, ({ name }) =>
    editor.relabelSpan(name),
  );
}

/** @param {Page} page */
export function promptRelationLabel(page) {
  const { editor } = page;
  const { kind, label } = editor.link;
  const others = editor.log.corpus.relationLabels.filter(
    (x) => x.group === kind && x.name !== label,
  );
  promptLabel(page, `Change ${editor.selectionName} to`, others, ({ name }) =>
    editor.relabelLink(name),
  );
}

/** @param {Page} page */
export function promptMove(page) {
  const { editor } = page;
  const { row, version, items, words } = editor;
  if (!items.length) throw new Refusal("This sentence has no span to move. Press “Add span”.");
  const choices = items.map(({ sourceSpan, span }, index) => ({
    name: nameItem(row, version, index),
    note: span && sourceSpan?.range ? `In the source: ${quoted(phraseOf(row, sourceSpan))}` : "",
  }));
  const move = onAnswer(page, (/** @type {number} */ index) => editor.moveSpan(index, words));
  askChoice(`Which span belongs on the ${editor.selectionName}?`, choices, move);
}

/** Asks for the other end, and then the label. In other sentences, only source spans can be ends.
 * @param {Page} page */
export function promptNewRelation(page) {
  const { editor } = page;
  const { log, row, span: head } = editor;
  const homes = [row, ...log.rowsOf(row.record).filter((each) => each !== row)];
  const choices = homes.flatMap((home) => {
    const { version, status } = log.stateOf(home);
    return itemsOf(home, version).flatMap(({ span, source }, index) => {
      const isElsewhere = home !== row;
      if (
        !span ||
        span === head ||
        (isElsewhere && (source === undefined || status === "rejected"))
      )
        return [];
      /** @type {End} */
      const end = { ...(isElsewhere && { sentence: home.sentence }), ...endOf(span) };
      return [
        { name: nameItem(home, version, index), note: isElsewhere ? nameRow(home) : "", end },
      ];
    });
  });
  if (!choices.length) throw new Refusal("A relation needs a second span. Add that first.");
  const title = `Add a relation from ${editor.selectionName} to`;
  const askLabel = (/** @type {number} */ index) => {
    const { name, end } = choices[index];
    promptLabel(page, `${title} ${name}`, log.corpus.relationLabels, (label) =>
      editor.addLink(end, label),
    );
  };
  askChoice(title, choices, onAnswer(page, askLabel));
}

/** @param {Page} page */
export function promptClass(page) {
  const { editor } = page;
  const { classes, isMultiLabel } = editor.log.corpus;
  const current = editor.undisputed(editor.classRow).version.classes;
  const title = `Change the class of record ${editor.row.record}`;
  if (isMultiLabel) {
    const setClasses = onAnswer(page, (/** @type {string[]} */ names) => editor.setClasses(names));
    return askClasses(
      title,
      classes.map(({ name }) => name),
      current,
      setClasses,
    );
  }
  const others = classes.filter(({ name }) => !current.includes(name));
  const from = current.length ? ` from ${quoted(current[0])}` : "";
  promptLabel(page, `${title}${from} to`, others, ({ name }) => editor.setClasses([name]));
}

/** @param {Page} page */
export function promptReset(page) {
  const { editor } = page;
  if (editor.undisputed().status === "unreviewed")
    throw new Refusal("Nobody has changed this sentence.");
  const choice = { name: "Reset sentence", note: "Take back its verdict and all its corrections." };
  askChoice(
    nameRow(editor.row),
    [choice],
    onAnswer(page, () => editor.reset()),
  );
}

/** @param {Page} page */
export function promptWords(page) {
  const { editor } = page;
  /** @type {(text: string, isSaving: boolean) => ReturnType<import("./actions.mjs").Run>} */
  function setText(text, isSaving) {
    const said = text === editor.version.text ? [] : [editor.setText(text)];
    return isSaving ? [...said, saveFile(editor.log)] : said;
  }
  askWords(
    editor.row,
    editor.version,
    onAnswer(page, setText, (text) => ` You wrote: ${text}`),
  );
}

/** Returns the index of the current sentence's source span that has the searched words, or -1.
 * @param {Editor} editor */
export function searchedSpan({ row, version, filter }) {
  const query = foldText(filter.search);
  const matches = row.sourceSpans.flatMap((span, source) => {
    const phrases = [phraseOf(row, span), projectedOf(version, source)?.words ?? ""].map(foldText);
    const isFound = query && phrases.some((phrase) => phrase.includes(query));
    return isFound ? [{ source, isWhole: phrases.includes(query) }] : [];
  });
  return (matches.find(({ isWhole }) => isWhole) ?? matches[0])?.source ?? -1;
}

/** Offers to repeat the correction of the selected span, or else of the one that was searched for.
 * @param {Page} page */
export function promptSamePhrase(page) {
  const { editor } = page;
  const { log, row, history, index, selection } = editor;
  const source = selection.kind === "span" ? selection.index : searchedSpan(editor);
  if (source < 0) throw new Refusal("Select a span first, or search for its words.");
  if (source >= row.sourceSpans.length) throw new Refusal("This span has no source phrase.");
  editor.selection = { kind: "span", index: source };

  const phrase = phraseOf(row, row.sourceSpans[source]);
  const correction = correctionOf(row, editor.undisputed().version, source);
  const others = index.occurrencesOf(phrase).filter((x) => x.row !== row || x.source !== source);
  const proposals = proposalsFor(others, correction, log);
  const [before, after] = [correction.before, correction.after].map(nameProjected);
  const isCorrected = !isSame(correction.before, correction.after);
  const isJustCorrected = isCorrected && history.hasJustChanged(row, source);
  const summary = [
    isCorrected ? `Here it was changed: ${before} → ${after}.` : `Here it has ${after}.`,
    `It occurs ${counted(others.length, "more time")}.`,
    proposals.length ? "Tick the results that are right." : "There is nothing to repeat.",
  ].join(" ");
  askProposals(
    { title: `The phrase ${quoted(phrase)} in other sentences`, summary },
    proposals,
    ({ isSameError, isReviewed }) => isJustCorrected && isSameError && !isReviewed,
    onAnswer(page, (chosen) =>
      chosen
        ? editor.propagate(phrase, chosen, correction)
        : editor.list({ ...NO_FILTER, search: phrase }, row.key),
    ),
  );
}
