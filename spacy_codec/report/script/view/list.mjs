// The page of sentences, with the selection. A row is drawn again only when it has changed.
/** @import {Row} from "../types.mjs" */
/** @import {Editor} from "../state/editor.mjs" */
import { overlaps } from "../state/text.mjs";
import { byId, unitOf } from "./elements.mjs";
import { drawRow } from "./sentence.mjs";

export const PAGE = 20;

/** @type {Map<Row, {pair: HTMLElement, inputs: unknown[]}>} */
let drawnRows = new Map();

/** @param {Editor} editor */
export const firstShown = ({ position }) => position - (position % PAGE);

/** Marks the current row and what is selected in it, and unmarks the rest.
 * @param {Editor} editor */
function drawSelection(editor) {
  const [main, { selection }] = [byId("rows"), editor];
  for (const marked of main.querySelectorAll(".selected")) marked.classList.remove("selected");
  const current = main.children[editor.position - firstShown(editor)];
  for (const pair of new Set([currentPair(), current])) {
    if (!pair) continue;
    pair.ariaCurrent = pair === current ? "true" : null;
    for (const each of pair.querySelectorAll("button")) each.tabIndex = pair === current ? 0 : -1;
  }
  if (selection.kind === "sentence") return;
  const find = (/** @type {string} */ selector) => [
    ...current.querySelectorAll(`:scope > ${selector}`),
  ];
  const selected =
    selection.kind === "words"
      ? find(".target [data-unit]").filter((word) => overlaps(unitOf(word), selection.range))
      : selection.kind === "span"
        ? find(`.entities mark[data-items~="${selection.index}"]`)
        : find(`[data-relation="${selection.index}"]`);
  for (const each of selected) each.classList.add("selected");
}

/** @param {Editor} editor */
export function drawList(editor) {
  const { log, listed, filter } = editor;
  const [main, first, before] = [byId("rows"), firstShown(editor), drawnRows];
  drawnRows = new Map();
  for (const row of listed.slice(first, first + PAGE)) {
    // Classes and relations make a row depend on the other sentences of its record.
    const states = log.rowsOf(row.record).map((each) => log.stateOf(each));
    const dependsOnRecord = log.corpus.classes.length || log.corpus.relationLabels.length;
    const inputs = [
      filter.sample,
      editor.isByLetters,
      ...(dependsOnRecord ? states : [log.stateOf(row)]),
    ];
    const old = before.get(row);
    const isCurrent = old?.inputs.every((value, n) => value === inputs[n]);
    drawnRows.set(row, old && isCurrent ? old : { pair: drawRow(row, editor), inputs });
  }
  const pairs = [...drawnRows.values()].map(({ pair }) => pair);
  for (const child of [...main.children])
    if (!pairs.includes(/** @type {HTMLElement} */ (child))) child.remove();
  pairs.forEach((pair, n) => {
    if (main.children[n] !== pair) main.insertBefore(pair, main.children[n] ?? null);
  });
  drawSelection(editor);

  const order = filter.sample ? ", in random order" : "";
  byId("listing").textContent = listed.length
    ? `${first + 1}–${first + pairs.length} of ${listed.length.toLocaleString("en")}${order}`
    : "No sentence matches";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= listed.length;
  byId("filters").disabled = Boolean(filter.sample);
}

const currentPair = () => document.querySelector("#rows > [aria-current]");

/** Returns the selected element, and of a span's two sides, that in the translation. */
function selectedElement() {
  const pair = currentPair();
  const selected = pair?.querySelector(".target .selected") ?? pair?.querySelector(".selected");
  return selected ?? pair?.querySelector(".target");
}

/** Returns whether at least half of the selection is on the screen, and clear of the toolbar. */
export function isSelectionVisible() {
  const box = selectedElement()?.getBoundingClientRect();
  if (!box) return true;
  const floor = byId("dock").getBoundingClientRect().top;
  return Math.min(box.bottom, floor) - Math.max(box.top, 0) >= Math.min(box.height, floor) / 2;
}

/** Scrolls as little as is needed to show the whole current row, or else the selection alone.
 * @param {boolean} isWholeRow */
export function scrollToSelection(isWholeRow) {
  if (isWholeRow) currentPair()?.scrollIntoView({ block: "nearest" });
  if (!isSelectionVisible()) selectedElement()?.scrollIntoView({ block: "nearest" });
}
