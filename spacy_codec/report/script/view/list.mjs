// The page of sentences and the tools beneath it. A row is drawn again only when it has changed.
/** @import {Extent, Row} from "../types.mjs" */
/** @import {Editor} from "../state/editor.mjs" */
import { overlaps } from "../state/text.mjs";
import { byId, element, unitOf } from "./elements.mjs";
import { drawRow } from "./sentence.mjs";

export const PAGE = 20;

/** @type {Map<Row, {pair: HTMLElement, shows: unknown[]}>} */
let drawn = new Map();

/** @param {Editor} editor */
export const firstShown = ({ position }) => position - (position % PAGE);

/** @param {Element} pair
 * @param {Extent | null} range */
export function showPicked(pair, range) {
  for (const word of pair.querySelectorAll("[data-unit]")) {
    word.classList.toggle("picked", range !== null && overlaps(unitOf(word), range));
  }
}

/** @param {Editor} editor */
function drawRows(editor) {
  const [main, first, before] = [byId("rows"), firstShown(editor), drawn];
  drawn = new Map();
  for (const row of editor.listed.slice(first, first + PAGE)) {
    const shows = [editor.ledger.stateOf(row), editor.isSampling, editor.isByLetters];
    const old = before.get(row);
    const isFresh = old?.shows.every((value, n) => value === shows[n]);
    drawn.set(row, old && isFresh ? old : { pair: drawRow(row, editor), shows });
  }
  const pairs = [...drawn.values()].map(({ pair }) => pair);
  for (const child of [...main.children])
    if (!pairs.includes(/** @type {HTMLElement} */ (child))) child.remove();
  pairs.forEach((pair, n) => {
    if (main.children[n] !== pair) main.insertBefore(pair, main.children[n] ?? null);
    const isCurrent = first + n === editor.position;
    if (!isCurrent && !pair.ariaCurrent) return;
    pair.ariaCurrent = isCurrent ? "true" : null;
    for (const each of pair.querySelectorAll("button")) each.tabIndex = isCurrent ? 0 : -1;
    showPicked(pair, isCurrent ? editor.picked : null);
    for (const mark of pair.querySelectorAll(":scope > .entities mark")) {
      mark.classList.toggle(
        "active",
        isCurrent && mark.matches(`[data-items~="${editor.active}"]`),
      );
    }
  });
}

/** @param {Editor} editor */
function progressOf({ finder, ledger, isSampling }) {
  const { accepted, corrected, rejected, disputed } = finder.counts();
  const { inOrder, beyond } = finder.audited();
  const number = (/** @type {number} */ n) => n.toLocaleString("en");
  return [
    `${number(accepted + corrected + rejected)} of ${number(ledger.corpus.sentences)} reviewed`,
    disputed && `⚠ ${number(disputed)} disputed`,
    (isSampling || inOrder + beyond) && `Sample: ${inOrder} judged`,
    beyond && `⚠ ${beyond} more will count once you judge number ${inOrder + 1}`,
  ].filter(Boolean);
}

/** @param {Editor} editor */
export function draw(editor) {
  drawRows(editor);
  const [first, { length }] = [firstShown(editor), editor.listed];
  const order = editor.isSampling ? ", in random order" : "";
  byId("listing").textContent = length
    ? `${first + 1}–${first + drawn.size} of ${length.toLocaleString("en")}${order}`
    : "No sentence matches";
  byId("progress").textContent = progressOf(editor).join(" · ");
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= length;
  byId("filters").disabled = editor.isSampling;
  byId("letters").checked = editor.isByLetters;
  byId("dock").classList.toggle("picking", editor.picked !== null);
  const item = editor.picked && editor.items[editor.active];
  byId("moved").textContent = item ? String(editor.active + 1) : "";
  byId("unstored").hidden = editor.ledger.shelf.isWorking;
  document.body.style.paddingBottom = `${byId("dock").offsetHeight + 16}px`;
}

const currentPair = () => document.querySelector("#rows > [aria-current]");

/** Whether the most part of the current translation is on the screen, and clear of the tools. */
export function isInSight() {
  const box = currentPair()?.querySelector(".target")?.getBoundingClientRect();
  if (!box) return true;
  const floor = byId("dock").getBoundingClientRect().top;
  return Math.min(box.bottom, floor) - Math.max(box.top, 0) >= Math.min(box.height, floor) / 2;
}

export function bringIntoSight() {
  document.documentElement.style.scrollPaddingBottom = `${byId("dock").offsetHeight + 8}px`;
  currentPair()?.scrollIntoView({ block: "nearest" });
  if (!isInSight()) currentPair()?.querySelector(".target")?.scrollIntoView({ block: "nearest" });
}

/** @typedef {{kind: "done" | "fault" | "hint", parts: (Node | string)[]}} Message */

/** @param {Message[]} messages */
export function say(...messages) {
  const signs = { done: "✓ ", fault: "⚠ ", hint: "" };
  byId("message").replaceChildren(
    ...messages.map(({ kind, parts }) => element("p", kind, signs[kind], ...parts)),
  );
}
