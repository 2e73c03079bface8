// The page's one selection, and what a tap makes of it. Selecting never changes a sentence.
/** @import {Extent} from "../types.mjs" */
/** @import {Item} from "./editing.mjs" */
import { extentOf, isSame, overlaps, sliceOf, union } from "./text.mjs";

/**
 * What is selected in the current sentence: only the sentence, some words, a span or a relation.
 * `isAnchor` marks a single word that the next tap extends, however far away that is.
 * @typedef {{kind: "sentence"}
 *   | {kind: "words", range: Extent, isAnchor?: boolean}
 *   | {kind: "span" | "relation", index: number}} Selected
 */

/** @type {Selected} */
export const SENTENCE = { kind: "sentence" };

/** Returns the offsets of the selected words or span, if there are any.
 * @type {(selection: Selected, items: Item[]) => Extent | undefined} */
export function rangeOf(selection, items) {
  if (selection.kind === "words") return selection.range;
  const span = selection.kind === "span" ? items[selection.index].span : undefined;
  return span && extentOf(span);
}

/** Returns the spans that overlap a range, the shortest first.
 * @type {(items: Item[], range: Extent) => {index: number, range: Extent}[]} */
export function spansAt(items, range) {
  const size = (/** @type {Extent} */ [start, end]) => end - start;
  return items
    .flatMap(({ span }, index) => (span ? [{ index, range: extentOf(span) }] : []))
    .filter((span) => overlaps(span.range, range))
    .sort((a, b) => size(a.range) - size(b.range));
}

/** Returns the selection after a tap on a word or letter of the current sentence.
 * @type {(selection: Selected, items: Item[], text: string, unit: Extent) => Selected} */
export function afterTap(selection, items, text, unit) {
  const range = rangeOf(selection, items);
  const [span] = spansAt(items, unit);
  const isEntering = span && !(range && overlaps(range, span.range));
  if (isEntering) return { kind: "span", index: span.index };
  if (selection.kind === "words" && isSame(range, unit)) return SENTENCE;
  if (range && !overlaps(range, unit)) {
    const between = sliceOf(text, [Math.min(range[1], unit[1]), Math.max(range[0], unit[0])]);
    const isAdjacent = !/[\p{L}\p{N}]/u.test(between);
    if (isAdjacent || (selection.kind === "words" && selection.isAnchor))
      return { kind: "words", range: union(range, unit) };
  }
  return { kind: "words", range: unit, isAnchor: true };
}

/** Returns the selection for text that the browser has highlighted, as after a drag.
 * @type {(items: Item[], range: Extent) => Selected} */
export function afterHighlight(items, range) {
  const span = spansAt(items, range).find((each) => isSame(each.range, range));
  return span ? { kind: "span", index: span.index } : { kind: "words", range };
}
