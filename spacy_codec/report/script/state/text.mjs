// Words, letters and ranges of a text, and the wording of counts and quotations in messages.
/** @import {Extent, Span} from "../types.mjs" */

const SEGMENTERS = {
  words: new Intl.Segmenter(undefined, { granularity: "word" }),
  letters: new Intl.Segmenter(undefined, { granularity: "grapheme" }),
};
const RIGHT_TO_LEFT =
  /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/gu;
const SURROGATE = /[\ud800-\udfff]/;
const BLANK = /^[\s\x1c-\x1f\x85]*$/; // The characters that Python counts as white space.
const MIN_SHARED = 0.6; // The share of its letters that a word has in common with its other forms.
const MAX_QUOTED = 50;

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

/** @type {(a: Extent, b: Extent) => Extent} */
export const union = (a, b) => [Math.min(a[0], b[0]), Math.max(a[1], b[1])];

/** @type {(a: unknown, b: unknown) => boolean} */
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** Goes by the share of letters, since an Arabic sentence may open with a name in Latin ones.
 * @param {string} text */
export function isRightToLeft(text) {
  const count = text.match(RIGHT_TO_LEFT)?.length ?? 0;
  return count > 0 && 3 * count > (text.match(/\p{L}/gu)?.length ?? 0);
}

/** Returns the ranges of a text's words, or of its letters with their marks, but not its spaces.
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

/** @param {string} text */
export const wordsOf = (text) => unitsOf(text).map((unit) => sliceOf(text, unit));

/** Returns the range with its start (edge 0) or end (1) moved by one unit, unless that empties it.
 * @param {Extent} range
 * @param {0 | 1} edge
 * @param {boolean} isForward
 * @param {Extent[]} units
 * @returns {Extent} */
export function moveEdge(range, edge, isForward, units) {
  const offsets = units.map((unit) => unit[edge]);
  const offset = isForward
    ? offsets.find((at) => at > range[edge])
    : offsets.findLast((at) => at < range[edge]);
  const [start, end] = range.with(edge, offset ?? range[edge]);
  return start < end ? [start, end] : range;
}

/** Returns the text without case, accents, optional vowel signs or spaces, and with "ß" as "SS".
 * @param {string} text */
export const foldText = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\s\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u200b]/g, "")
    .replace(/[‘’]/g, "'")
    .toLowerCase()
    .toUpperCase();

/** Returns whether two words begin and end so alike that they may be forms of one word.
 * @type {(first: string, second: string) => boolean} */
export function areSimilar(first, second) {
  const [a, b] = [foldText(first), foldText(second)];
  const shortest = Math.min(a.length, b.length);
  let [prefix, suffix] = [0, 0];
  while (prefix < shortest && a[prefix] === b[prefix]) prefix++;
  while (prefix + suffix < shortest && a.at(-1 - suffix) === b.at(-1 - suffix)) suffix++;
  return prefix + suffix >= MIN_SHARED * Math.max(a.length, b.length);
}

/** Returns each range of the text that has the phrase's words, or similar forms of them.
 * @type {(phrase: string, text: string) => Extent[]} */
export function findPhrase(phrase, text) {
  const [wanted, units] = [wordsOf(phrase), unitsOf(text)];
  const startsAt = (/** @type {number} */ first) =>
    wanted.every(
      (word, n) => units[first + n] && areSimilar(word, sliceOf(text, units[first + n])),
    );
  return units.flatMap((unit, first) =>
    wanted.length && startsAt(first) ? [union(unit, units[first + wanted.length - 1])] : [],
  );
}

/** Returns the offsets at which `part` first occurs within a range of the text, or null.
 * @type {(part: string, text: string, range: Extent) => Extent | null} */
export function findWithin(part, text, range) {
  const within = sliceOf(text, range);
  const found = within.indexOf(part);
  const start = range[0] + lengthOf(within.slice(0, found));
  return found < 0 ? null : [start, start + lengthOf(part)];
}

/** Returns whether a range starts or ends inside a word.
 * @type {(text: string, range: Extent) => boolean} */
export const splitsWord = (text, range) =>
  unitsOf(text).some(([start, end]) => range.some((edge) => start < edge && edge < end));

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Returns the text in quotes, shortened, and isolated so that its direction affects nothing else.
 * @param {string} text */
export function quoted(text) {
  const isLong = lengthOf(text) > MAX_QUOTED;
  const shown = isLong ? `${sliceOf(text, [0, 30])}…${sliceOf(text, [-15, Infinity])}` : text;
  return `“\u2068${shown}\u2069”`;
}
