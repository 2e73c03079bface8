// Words, letters and ranges of a text.
/** @import {Extent, Span} from "../types.mjs" */

const SEGMENTERS = {
  words: new Intl.Segmenter(undefined, { granularity: "word" }),
  letters: new Intl.Segmenter(undefined, { granularity: "grapheme" }),
};
const RIGHT_TO_LEFT =
  /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/gu;
const SURROGATE = /[\ud800-\udfff]/;
const BLANK = /^[\s\x1c-\x1f\x85]*$/; // As Python has it.

/** @param {string} text */
export const lengthOf = (text) => [...text].length;

/** @param {string} text */
export const isBlank = (text) => BLANK.test(text);

/** @type {(text: string, range: Extent) => string} */
export const sliceOf = (text, range) =>
  SURROGATE.test(text) ? [...text].slice(...range).join("") : text.slice(...range);

/** @type {(span: Span) => Extent} */
export const extentOf = ({ start, end }) => [start, end];

/** @type {(a: Extent, b: Extent) => boolean} */
export const overlaps = (a, b) => a[0] < b[1] && b[0] < a[1];

/** @type {(a: unknown, b: unknown) => boolean} */
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** By majority, since an Arabic sentence may well open with a name in Latin letters.
 * @param {string} text */
export function isRightToLeft(text) {
  const theirs = text.match(RIGHT_TO_LEFT)?.length ?? 0;
  return theirs > 0 && 3 * theirs > (text.match(/\p{L}/gu)?.length ?? 0);
}

/** White space is in no unit, and a letter keeps its marks.
 * @param {string} text
 * @param {"words" | "letters"} kind
 * @returns {Extent[]} */
export function unitsOf(text, kind = "words") {
  let at = 0;
  return [...SEGMENTERS[kind].segment(text)].flatMap(({ segment }) => {
    /** @type {Extent} */
    const unit = [at, (at += lengthOf(segment))];
    return isBlank(segment) ? [] : [unit];
  });
}

/** @type {(a: Extent, b: Extent) => Extent} */
export const joined = (a, b) => [Math.min(a[0], b[0]), Math.max(a[1], b[1])];

/** With its start (side 0) or end (1) moved a unit on or back, if anything is left of it.
 * @param {Extent} range
 * @param {0 | 1} side
 * @param {boolean} isOnward
 * @param {Extent[]} units
 * @returns {Extent} */
export function nudged(range, side, isOnward, units) {
  const edges = units.map((unit) => unit[side]);
  const edge = isOnward
    ? edges.find((at) => at > range[side])
    : edges.findLast((at) => at < range[side]);
  const [start, end] = range.with(side, edge ?? range[side]);
  return start < end ? [start, end] : range;
}

/** With its nearer edge at that unit.
 * @type {(range: Extent, unit: Extent) => Extent} */
export function reaching(range, unit) {
  const isEnd = unit[0] + unit[1] > range[0] + range[1];
  return isEnd ? [range[0], unit[1]] : [unit[0], range[1]];
}

/** Each place where these words stand, but not within others.
 * @param {string} words
 * @param {string} text
 * @returns {Extent[]} */
export function placesOf(words, text) {
  if (!text.includes(words)) return [];
  const [units, letters, size] = [unitsOf(text), [...text], lengthOf(words)];
  const ends = new Set(units.map(([, end]) => end));
  return units
    .map(([start]) => /** @type {Extent} */ ([start, start + size]))
    .filter((range) => ends.has(range[1]) && letters.slice(...range).join("") === words);
}

/** For searching: without case, accents and optional vowel signs.
 * @param {string} text */
export const folded = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u200b]/g, "")
    .toLowerCase();
