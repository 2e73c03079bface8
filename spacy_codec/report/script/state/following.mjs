// Where spans go when the words of their text are changed.
/** @import {Extent} from "../types.mjs" */
import { joined, lengthOf, overlaps, sliceOf, unitsOf } from "./text.mjs";

/** A stretch of the old text, and what stands for it in the new one.
 * @typedef {{from: Extent, to: Extent | null, isKept: boolean}} Step */

/** 1 for the same word, 0 for an unlike one, and between for another form or spelling.
 * @param {string} a
 * @param {string} b */
function likeness(a, b) {
  if (a === b) return 1;
  const [x, y] = [a.toLowerCase(), b.toLowerCase()];
  const least = Math.min(x.length, y.length);
  let [head, tail] = [0, 0];
  while (head < least && x[head] === y[head]) head++;
  while (head + tail < least && x.at(-1 - tail) === y.at(-1 - tail)) tail++;
  const share = (head + tail) / Math.max(x.length, y.length);
  return share >= 0.5 ? 0.9 * share : 0;
}

/** The numbers of the words that are the same or alike, in order: a weighted common subsequence.
 * @param {string[]} old
 * @param {string[]} fresh */
function anchors(old, fresh) {
  const best = Array.from({ length: old.length + 1 }, () => new Float64Array(fresh.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--) {
      const paired = best[i + 1][j + 1] + likeness(old[i], fresh[j]);
      best[i][j] = Math.max(best[i + 1][j], best[i][j + 1], paired);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < old.length && j < fresh.length;) {
    const worth = likeness(old[i], fresh[j]);
    if (worth && best[i][j] === best[i + 1][j + 1] + worth) pairs.push([i++, j++]);
    else if (best[i][j] === best[i + 1][j]) i++;
    else j++;
  }
  return pairs;
}

/** Between anchors, words stand for each other one by one if they are as many, or else all together.
 * @param {string} old
 * @param {string} fresh */
function stepsOf(old, fresh) {
  const [from, to] = [unitsOf(old), unitsOf(fresh)];
  const words = [from.map((unit) => sliceOf(old, unit)), to.map((unit) => sliceOf(fresh, unit))];
  /** @type {Step[]} */
  const steps = [];
  let [i, j] = [0, 0];
  for (const [a, b] of [...anchors(words[0], words[1]), [from.length, to.length]]) {
    if (a - i === b - j) {
      for (; i < a; i++, j++) steps.push({ from: from[i], to: to[j], isKept: false });
    } else if (i < a) {
      const replacement = j < b ? joined(to[j], to[b - 1]) : null;
      steps.push({ from: joined(from[i], from[a - 1]), to: replacement, isKept: false });
    }
    if (a < from.length) steps.push({ from: from[a], to: to[b], isKept: true });
    [i, j] = [a + 1, b + 1];
  }
  return steps;
}

/** Gives a function from a range of the old text to its place in the new, or null if it is gone.
 * @param {string} old
 * @param {string} fresh
 * @returns {(range: Extent) => Extent | null} */
export function follower(old, fresh) {
  if (old === fresh) return (range) => range;
  const steps = stepsOf(old, fresh);

  /** Of a step that reaches beyond the range, only the range's own letters if they are there.
   * @type {(step: Step, range: Extent) => Extent | null} */
  function share({ from, to, isKept }, range) {
    /** @type {Extent} */
    const inside = [Math.max(from[0], range[0]), Math.min(from[1], range[1])];
    if (!to || inside[1] - inside[0] === from[1] - from[0]) return to;
    const [before, after] = [sliceOf(old, from), sliceOf(fresh, to)];
    const words = sliceOf(old, inside);
    const found = after.indexOf(words);
    if (found < 0) return isKept ? to : null;
    const start =
      to[0] + (before === after ? inside[0] - from[0] : lengthOf(after.slice(0, found)));
    return [start, start + lengthOf(words)];
  }

  return (range) => {
    const own = steps.filter((step) => overlaps(step.from, range));
    const words = sliceOf(old, range);
    const parts = own.flatMap((step) => [share(step, range)].filter((part) => part !== null));
    const place = parts.length ? parts.reduce(joined) : null;
    if (place && sliceOf(fresh, place) === words) return place;
    if (own.every((step) => step.isKept)) return place;
    // The words may have been moved, past others that then seem to have stayed.
    const taken = steps.filter((step) => step.isKept && !own.includes(step));
    const isFree = (/** @type {Extent} */ at) => !taken.some(({ to }) => to && overlaps(to, at));
    const least = own.some((step) => step.isKept) ? 1 : Number.MIN_VALUE;
    const runs = runsOf(fresh, unitsOf(words).length).filter(isFree);
    const scores = runs.map((run) => likeness(words, sliceOf(fresh, run)));
    const best = Math.max(...scores);
    return best >= least ? runs[scores.indexOf(best)] : place;
  };
}

/** Every run of so many words.
 * @type {(text: string, count: number) => Extent[]} */
function runsOf(text, count) {
  const units = unitsOf(text);
  return units.slice(count - 1).map((last, n) => joined(units[n], last));
}
