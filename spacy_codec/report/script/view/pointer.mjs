// The mouse and touch. A finger only taps, since its drags are for scrolling.
/** @import {Extent} from "../types.mjs" */
/** @import {Editor} from "../state/editor.mjs" */
import { joined } from "../state/text.mjs";
import { byId, unitOf } from "./elements.mjs";
import { firstShown, showPicked } from "./list.mjs";

const SLIP = 10; // Pixels that a hand may move during a click.

/** @type {(box: DOMRect, event: MouseEvent) => number} */
function distanceTo({ left, right, top, bottom }, { clientX: x, clientY: y }) {
  return Math.max(left - x, x - right, 0) + 100 * Math.max(top - y, y - bottom, 0); // Its line first.
}

/** @type {(side: Element, event: MouseEvent) => Element | undefined} */
function nearestWord(side, event) {
  const distance = (/** @type {Element} */ word) =>
    Math.min(...[...word.getClientRects()].map((box) => distanceTo(box, event)));
  const words = [...side.querySelectorAll("[data-unit]")].map((word) => ({
    word,
    away: distance(word),
  }));
  return words.sort((a, b) => a.away - b.away)[0]?.word;
}

/** Its first and last word, if the mouse has moved like a drag and is still at the sentence.
 * @type {(side: Element, from: MouseEvent, to: MouseEvent) => [Extent, Extent] | null} */
function draggedOver(side, from, to) {
  const [first, last] = [nearestWord(side, from), nearestWord(side, to)];
  const { top, bottom } = side.getBoundingClientRect();
  if (!first || !last || to.clientY < top - SLIP || to.clientY > bottom + SLIP) return null;
  const least = first === last ? Math.max(SLIP, first.getBoundingClientRect().width / 2) : SLIP;
  const moved = Math.hypot(to.clientX - from.clientX, to.clientY - from.clientY);
  return moved >= least ? [unitOf(first), unitOf(last)] : null;
}

/** @param {Editor} editor
 * @param {(action: () => void) => void} perform Does it, and draws the result. */
export function watchPointer(editor, perform) {
  const main = byId("rows");
  /** @type {{side: Element, from: MouseEvent} | null} */
  let press = null;
  let wasDrag = false;

  /** Makes the row of an element the current one. Gives whether it was not. */
  function arriveAt(/** @type {Element} */ inside) {
    const position =
      firstShown(editor) + [...main.children].findIndex((pair) => pair.contains(inside));
    const isArriving = position !== editor.position;
    if (isArriving) editor.goTo(position);
    return isArriving;
  }

  main.addEventListener("mousedown", (event) => {
    const side = /** @type {Element} */ (event.target).closest(".codec-pair > .target");
    press =
      side && event.button === 0 && event.detail <= 1 && !event.shiftKey
        ? { side, from: event }
        : null;
    wasDrag = false;
  });

  addEventListener("mousemove", (event) => {
    const ends = press && draggedOver(press.side, press.from, event);
    if (press && (ends || wasDrag)) showPicked(press.side, ends && joined(...ends));
    wasDrag ||= Boolean(ends);
  });

  addEventListener("mouseup", (event) => {
    if (!press) return;
    const [{ side }, ends] = [press, draggedOver(press.side, press.from, event)];
    press = null;
    wasDrag ||= Boolean(ends);
    if (!wasDrag || !side.isConnected) return;
    showPicked(side, null);
    perform(() => {
      if (!ends) return;
      arriveAt(side);
      editor.drag(...ends);
    });
  });

  main.addEventListener("click", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    const isAfterDrag = wasDrag && event.detail > 0; // A key can press a button too.
    if (isAfterDrag || target === main || !main.contains(target)) return;
    const { keep, relink } = target.closest("button")?.dataset ?? {};
    const isRepeated = event.detail > 1;
    if (isRepeated && (keep || relink)) return;
    const word = target.closest("[data-unit]");
    const item = parseInt(
      target.closest(".codec-pair > .entities [data-items]")?.getAttribute("data-items") ?? "",
    );
    perform(() => {
      const isArriving = arriveAt(target);
      if (keep) editor.keep(editor.ledger.stateOf(editor.row).sides[Number(keep)]);
      else if (relink) editor.relink(Number(relink));
      else if (word && event.shiftKey && !isArriving) editor.reach(unitOf(word));
      else if (word) editor.tap(unitOf(word), isArriving, isRepeated);
      else if (item >= 0)
        editor.active = item; // Picked words stay so, to move it there.
      else editor.picked = null;
    });
  });

  // Pointing at a span outlines it on both sides.
  main.addEventListener("mouseover", (event) => {
    for (const mark of main.querySelectorAll(".linked")) mark.classList.remove("linked");
    const marked = /** @type {Element} */ (event.target).closest("[data-items]");
    const selector = `mark[data-items~="${parseInt(marked?.getAttribute("data-items") ?? "")}"]:not(.filtered)`;
    for (const mark of marked?.closest(".codec-pair")?.querySelectorAll(selector) ?? [])
      mark.classList.add("linked");
  });
}
