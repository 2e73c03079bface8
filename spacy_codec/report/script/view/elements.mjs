// Making elements. Text is only ever appended as text.
/** @import {Extent} from "../types.mjs" */
import { isRightToLeft } from "../state/text.mjs";

/** @typedef {{range: Extent, item: number, style: string, tag: string, note?: string}} Highlight */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {string} reason */
export const spoken = (reason) => reason.replaceAll("_", " ");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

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

/** @param {Highlight} highlight */
function drawTag({ style, tag, note, item }) {
  const made = element("b", style, isolated(tag), note ? element("i", "", note) : "");
  made.dataset.items = String(item);
  return made;
}

/** Spans may overlap, so the text is cut at every edge. A tag stands where its span ends.
 * @param {string} text
 * @param {Highlight[]} highlights
 * @param {Extent[]} units Each becomes an element that can be pointed at. */
export function drawText(text, highlights, units = []) {
  const letters = [...text];
  const size = (/** @type {Highlight} */ { range }) => range[1] - range[0];
  const endOf = (/** @type {Highlight} */ { range }) => Math.min(range[1], letters.length);
  const edges = [
    ...new Set([0, letters.length, ...highlights.flatMap((x) => [x.range[0], endOf(x)])]),
  ];
  edges.sort((a, b) => a - b);

  /** @type {(start: number, end: number) => (Node | string)[]} */
  function drawWords(start, end) {
    const pieces = [];
    for (const unit of units.filter(([a, b]) => a < end && start < b)) {
      const [from, to] = [Math.max(unit[0], start), Math.min(unit[1], end)];
      const word = element("span", "", letters.slice(from, to).join(""));
      word.dataset.unit = unit.join(" ");
      pieces.push(letters.slice(start, from).join(""), word);
      start = to;
    }
    return [...pieces, letters.slice(start, end).join("")];
  }

  const pieces = edges.slice(1).flatMap((end, n) => {
    const over = highlights.filter(({ range }) => range[0] <= edges[n] && end <= range[1]);
    if (!over.length) return drawWords(edges[n], end);
    over.sort((a, b) => size(a) - size(b));
    const tags = over.filter((each) => endOf(each) === end).map(drawTag);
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
