// Making elements. Text is only ever appended as text.
/** @import {Extent} from "../types.mjs" */
import { isRightToLeft, overlaps } from "../state/text.mjs";

/** @typedef {{range: Extent, item: number, style: string, tag: string, note?: string}} Highlight */
/** @typedef {{units?: Extent[], changed?: Extent[]}} Marking Words to point at, and words to stress. */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {string} reason */
export const withSpaces = (reason) => reason.replaceAll("_", " ");

/** @param {string} name
 * @param {string} className
 * @param {(Node | string)[]} children */
export function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} text */
export const isolated = (text) => element("bdi", "", text);

/** @type {(data: Record<string, string | number>, ...children: (Node | string)[]) => HTMLElement} */
export function button(data, ...children) {
  const made = element("button", "", ...children);
  Object.assign(made.dataset, data);
  return made;
}

/** @param {boolean} checked */
export const checkbox = (checked) =>
  Object.assign(document.createElement("input"), { type: "checkbox", checked });

/** @param {Highlight} highlight */
function drawTag({ style, tag, note, item }) {
  const made = element("b", style, isolated(tag), note ? element("i", "", note) : "");
  made.dataset.items = String(item);
  return made;
}

/** Draws a text with its spans. They may overlap, so it is cut at every edge of one.
 * @param {string} text
 * @param {Highlight[]} highlights
 * @param {Marking} marking */
export function drawText(text, highlights, { units = [], changed = [] } = {}) {
  const letters = [...text];
  const size = (/** @type {Highlight} */ { range }) => range[1] - range[0];
  const stopOf = (/** @type {Highlight} */ { range }) => Math.min(range[1], letters.length);
  const edges = [
    ...new Set([0, letters.length, ...highlights.flatMap((x) => [x.range[0], stopOf(x)])]),
  ];
  edges.sort((a, b) => a - b);

  /** @type {(start: number, end: number) => (Node | string)[]} */
  function drawWords(start, end) {
    const pieces = [];
    for (const unit of units.filter((each) => overlaps(each, [start, end]))) {
      const [from, to] = [Math.max(unit[0], start), Math.min(unit[1], end)];
      const style = changed.some((range) => overlaps(range, unit)) ? "differs" : "";
      const word = element("span", style, letters.slice(from, to).join(""));
      word.dataset.unit = `${from} ${to}`;
      pieces.push(letters.slice(start, from).join(""), word);
      start = to;
    }
    return [...pieces, letters.slice(start, end).join("")];
  }

  const pieces = edges.slice(1).flatMap((end, n) => {
    const over = highlights.filter(({ range }) => range[0] <= edges[n] && end <= range[1]);
    if (!over.length) return drawWords(edges[n], end);
    over.sort((a, b) => size(a) - size(b));
    const tags = over.filter((each) => stopOf(each) === end).map(drawTag);
    const piece = element("mark", over[0].style, ...drawWords(edges[n], end), ...tags);
    piece.classList.toggle("nested", over.length > 1);
    piece.dataset.items = over.map(({ item }) => item).join(" ");
    return [piece];
  });
  return Object.assign(element("div", "entities", ...pieces), {
    dir: isRightToLeft(text) ? "rtl" : "ltr",
  });
}

/** @param {Element} word
 * @returns {Extent} */
export function unitOf(word) {
  const [start, end] = String(word.getAttribute("data-unit")).split(" ").map(Number);
  return [start, end];
}
