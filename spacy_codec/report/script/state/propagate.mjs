// "Same phrase": proposals to repeat the correction of one span wherever its source phrase occurs.
/** @import {Change, Extent, Row, Span, Version} from "../types.mjs" */
/** @import {DecisionLog} from "./log.mjs" */
/** @import {Occurrence} from "./search.mjs" */
import { versionOf } from "./decisions.mjs";
import { findOverlap, mapSpans, replaceSpan } from "./editing.mjs";
import { offsetMap } from "./remap.mjs";
import {
  extentOf,
  findPhrase,
  findWithin,
  foldText,
  isSame,
  lengthOf,
  overlaps,
  sliceOf,
  splitsWord,
} from "./text.mjs";

/** @typedef {{words: string, label: string} | null} Projected A source span's target, if it has one. */

/**
 * How a span differs from what the run made of it.
 * @typedef {object} Correction
 * @property {Projected} before
 * @property {Projected} after
 * @property {string} oldLabel
 * @property {boolean} isRewritten Whether the span's words were edited.
 * @property {boolean} isPartOfWord Whether the span now starts or ends inside a word.
 */

/**
 * @typedef {object} Proposal
 * @property {Row} row
 * @property {number} source
 * @property {Version} current
 * @property {Version} result
 * @property {boolean} isReviewed
 * @property {boolean} isSameError Whether it has the very error that was corrected.
 */

/** @type {(version: Version, source: number) => Span | undefined} */
export const spanOf = ({ spans }, source) => spans.find((span) => span.source === source);

/** @type {(version: Version, source: number) => Projected} */
export function projectedOf(version, source) {
  const span = spanOf(version, source);
  return span ? { words: sliceOf(version.text, extentOf(span)), label: span.label } : null;
}

/** @type {(row: Row, version: Version, source: number) => Correction} */
export function correctionOf(row, version, source) {
  const original = versionOf(row);
  const [old, span] = [spanOf(original, source), spanOf(version, source)];
  const before = projectedOf(original, source);
  const remapped = old && offsetMap(row.text, version.text)(extentOf(old));
  return {
    before,
    after: projectedOf(version, source),
    oldLabel: row.sourceSpans[source].label,
    isRewritten: Boolean(remapped && sliceOf(version.text, remapped) !== before?.words),
    isPartOfWord: Boolean(span && splitsWord(version.text, extentOf(span))),
  };
}

/** Returns the version with a span's words replaced, unless another span starts or ends in them.
 * @type {(version: Version, old: Span, words: string, label: string) => Version | undefined} */
function rewrite(version, old, words, label) {
  const edges = version.spans.flatMap(extentOf);
  if (edges.some((edge) => old.start < edge && edge < old.end)) return undefined;
  const growth = lengthOf(words) - (old.end - old.start);
  const shifted = mapSpans(version, (span) => ({
    ...span,
    start: span.start >= old.end ? span.start + growth : span.start,
    end: span.end >= old.end ? span.end + growth : span.end,
    label: span === old ? label : span.label,
  }));
  const { text } = version;
  return {
    ...shifted,
    text: sliceOf(text, [0, old.start]) + words + sliceOf(text, [old.end, Infinity]),
  };
}

/** Returns the free range nearest to a source span's own that has these words, in any form.
 * @type {(occurrence: Occurrence, version: Version, words: string, isPartOfWord: boolean) => Extent | undefined} */
function findTarget({ row, source }, version, words, isPartOfWord) {
  const old = spanOf(version, source);
  const part = old && isPartOfWord && findWithin(words, version.text, extentOf(old));
  const others = version.spans.filter((span) => span !== old);
  const distance = (/** @type {Extent} */ [start, end]) =>
    old ? Math.max(start - old.end, old.start - end) : start;
  return (part ? [part] : findPhrase(words, version.text))
    .filter(([start, end]) => !findOverlap(row, others, { start, end, label: "", source }))
    .sort((a, b) => distance(a) - distance(b))[0];
}

/** Repeats the parts of a correction that it has: a removal, a new label, new offsets or new words.
 * A span that nobody corrected is a model for both label and offsets, and a missing one for nothing.
 * @type {(occurrence: Occurrence, version: Version, correction: Correction) => {result?: Version, isSameError: boolean}} */
function repeat(occurrence, version, { before, after, oldLabel, isRewritten, isPartOfWord }) {
  const { source } = occurrence;
  const [old, current] = [spanOf(version, source), projectedOf(version, source)];
  const hasOldWords = Boolean(
    before && current && foldText(before.words) === foldText(current.words),
  );
  if (!after) {
    const result = before && old ? replaceSpan(version, old, undefined) : undefined;
    return { result, isSameError: hasOldWords };
  }
  const [isRelabelled, isMoved] = [after.label !== oldLabel, after.words !== before?.words];
  const label = old && isMoved && !isRelabelled ? old.label : after.label;
  // New words may need another inflection elsewhere, so a person has to tick each rewrite.
  if (old && isRewritten && hasOldWords)
    return { result: rewrite(version, old, after.words, label), isSameError: false };

  const keepsOffsets = isRelabelled && !isMoved;
  const found = keepsOffsets
    ? undefined
    : findTarget(occurrence, version, after.words, isPartOfWord);
  const range = found ?? (old && extentOf(old));
  if (!range) return { isSameError: false };
  const isInPlace = old && isSame(range, extentOf(old));
  const isSameMove = old ? before && (hasOldWords || overlaps(range, extentOf(old))) : !before;
  const isSameLabel = !old || old.label === label || (isRelabelled && old.label === oldLabel);
  return {
    result: replaceSpan(version, old, { start: range[0], end: range[1], label, source }),
    isSameError: Boolean(isSameLabel && (isInPlace || (isMoved && isSameMove))),
  };
}

/** Returns a proposal for each occurrence that would change, except in rejected or disputed rows.
 * @type {(occurrences: Occurrence[], correction: Correction, log: DecisionLog) => Proposal[]} */
export function proposalsFor(occurrences, correction, log) {
  return occurrences.flatMap(({ row, source }) => {
    const { version: current, status, verdict } = log.stateOf(row);
    if (status === "rejected" || status === "disputed") return [];
    const { result, isSameError } = repeat({ row, source }, current, correction);
    if (!result || isSame(projectedOf(result, source), projectedOf(current, source))) return [];
    return [{ row, source, current, result, isSameError, isReviewed: verdict !== "unreviewed" }];
  });
}

/** Returns the changes for the chosen proposals, and how many spans they change. Nobody has read
 * the rest of those sentences, so their verdicts stay as they are.
 * @type {(chosen: Proposal[], correction: Correction, log: DecisionLog) => {changes: Change[], spans: number}} */
export function changesFor(chosen, correction, log) {
  /** @type {Map<Row, Change>} */
  const changes = new Map();
  let spans = 0;
  for (const { row, source, current, result: shown } of chosen) {
    const { version, verdict } = log.stateOf(row);
    const { result } = repeat({ row, source }, changes.get(row)?.version ?? version, correction);
    // Another tab, or another proposal in this sentence, may have changed what was shown.
    const isAsShown = result && isSame(projectedOf(result, source), projectedOf(shown, source));
    if (!isAsShown || version !== current) continue;
    changes.set(row, { row, verdict, version: result });
    spans++;
  }
  return { changes: [...changes.values()], spans };
}
