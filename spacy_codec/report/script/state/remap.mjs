// Mapping offsets from a text to an edited version of it.
/** @import {Extent} from "../types.mjs" */
import {
  areSimilar,
  findPhrase,
  findWithin,
  isSame,
  overlaps,
  sliceOf,
  splitsWord,
  union,
  unitsOf,
  wordsOf,
} from "./text.mjs";

/** @typedef {(a: string, b: string) => boolean} Match */

/** @type {Match} */
const areEqual = (a, b) => a === b;

/** Returns the longest run of matching words within two ranges of word indices.
 * @type {(old: string[], edited: string[], from: Extent, to: Extent, match: Match) => {i: number, j: number, size: number}} */
function longestRun(old, edited, from, to, match) {
  let best = { i: 0, j: 0, size: 0 };
  let previous = new Uint32Array(edited.length + 1);
  for (let i = from[0]; i < from[1]; i++) {
    const sizes = new Uint32Array(edited.length + 1);
    for (let j = to[0]; j < to[1]; j++) {
      const size = (sizes[j + 1] = match(old[i], edited[j]) ? previous[j] + 1 : 0);
      if (size > best.size) best = { i: i + 1 - size, j: j + 1 - size, size };
    }
    previous = sizes;
  }
  return best;
}

/** Maps indices of old words to edited ones: equal runs, longest first, and then similar words.
 * @param {string[]} old
 * @param {string[]} edited */
function alignWords(old, edited) {
  /** @type {Map<number, number>} */
  const aligned = new Map();
  /** @type {[Extent, Extent][]} */
  const gaps = [
    [
      [0, old.length],
      [0, edited.length],
    ],
  ];
  for (const [from, to] of gaps) {
    const equal = longestRun(old, edited, from, to, areEqual);
    const { i, j, size } = equal.size ? equal : longestRun(old, edited, from, to, areSimilar);
    for (let n = 0; n < size; n++) aligned.set(i + n, j + n);
    if (size)
      gaps.push(
        [
          [from[0], i],
          [to[0], j],
        ],
        [
          [i + size, from[1]],
          [j + size, to[1]],
        ],
      );
  }
  return aligned;
}

/** Returns the ranges of a text's words that another version of it does not have as they are.
 * @type {(text: string, other: string) => Extent[]} */
export function changedWords(text, other) {
  const [words, otherWords] = [wordsOf(text), wordsOf(other)];
  const aligned = alignWords(words, otherWords);
  return unitsOf(text).filter((_, n) => words[n] !== otherWords[aligned.get(n) ?? -1]);
}

/** Returns a function from a range of the old text to its range in the edited one. A range whose
 * words were replaced covers the replacement, and one whose words were deleted gives null.
 * @param {string} old
 * @param {string} edited
 * @returns {(range: Extent) => Extent | null} */
export function offsetMap(old, edited) {
  if (old === edited) return (range) => range;
  const [from, to] = [unitsOf(old), unitsOf(edited)];
  const [oldWords, newWords] = [wordsOf(old), wordsOf(edited)];
  const aligned = alignWords(oldWords, newWords).set(-1, -1).set(from.length, to.length);
  const at = (/** @type {number} */ index) => aligned.get(index) ?? NaN;
  const isKept = (/** @type {number} */ index) => oldWords[index] === newWords[at(index)];

  /** Returns the index of the edited word at which a range's edge lies.
   * @param {number} edge The index of the range's first or last word.
   * @param {number} otherEdge
   * @param {-1 | 1} outward */
  function mapEdge(edge, otherEdge, outward) {
    let neighbour = edge + outward;
    while (!aligned.has(neighbour)) neighbour += outward;
    const isBesideEdit = neighbour !== edge + outward;
    const isIntact = isKept(edge) && aligned.has(otherEdge);
    if (aligned.has(edge) && (isBesideEdit || isIntact)) return at(edge);
    // Changed words outside the range are taken to have been replaced one for one.
    return at(neighbour) + edge - neighbour;
  }

  return (range) => {
    const inside = [...from.keys()].filter((index) => overlaps(from[index], range));
    if (!inside.length) return null;
    const [first, last] = [inside[0], inside[inside.length - 1]];
    if (inside.every((index) => isKept(index) && at(index) - at(first) === index - first))
      return [
        to[at(first)][0] + range[0] - from[first][0],
        to[at(last)][1] + range[1] - from[last][1],
      ];

    const matched = inside.filter((index) => aligned.has(index)).map(at);
    const start = Math.min(mapEdge(first, last, -1), ...matched);
    const end = Math.max(mapEdge(last, first, 1), ...matched);
    const replacement = start <= end ? union(to[start], to[end]) : null;

    // Words that were moved past others are aligned with nothing.
    const words = sliceOf(old, range);
    const taken = [...from.keys()].filter((index) => aligned.has(index) && !inside.includes(index));
    const isFree = (/** @type {Extent} */ found) =>
      !taken.some((index) => overlaps(to[at(index)], found));
    const isMoved = (/** @type {Extent} */ found) =>
      isSame(wordsOf(sliceOf(edited, found)), wordsOf(words)) ||
      (!matched.length && !(replacement && overlaps(found, replacement)));
    const moved = findPhrase(words, edited).filter(isFree).find(isMoved);
    if (moved || !replacement) return moved ?? null;
    return (splitsWord(old, range) && findWithin(words, edited, replacement)) || replacement;
  };
}
