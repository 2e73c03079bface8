// Making other uses of a source phrase like one that a person has put right.
/** @import {Change, Extent, Row, Span, Version} from "../types.mjs" */
/** @import {Ledger} from "./ledger.mjs" */
import { obstacle, swapped } from "./editing.mjs";
import { extentOf, isSame, lengthOf, overlaps, placesOf, sliceOf } from "./text.mjs";

/** @typedef {{words: string, label: string} | null} Look How a use is translated, if it has a place. */
/** @typedef {{row: Row, source: number}} Use */
/** @typedef {"same" | "move" | "label" | "remove" | "rewrite" | "stuck" | "closed"} Remedy */
/** @typedef {{look: Look, remedy: Remedy, isReviewed: boolean, uses: Use[]}} Case Uses that are alike. */

/** @type {(version: Version, source: number) => Look} */
export function lookOf({ text, spans }, source) {
  const span = spans.find((each) => each.source === source);
  return span ? { words: sliceOf(text, extentOf(span)), label: span.label } : null;
}

/** With a span's own words replaced, and the other spans moved along.
 * @type {(version: Version, old: Span, look: NonNullable<Look>) => Version} */
function rewritten({ text, spans, unlinked }, old, { words, label }) {
  const growth = lengthOf(words) - (old.end - old.start);
  const moved = spans.map((span) => ({
    ...span,
    start: span.start >= old.end ? span.start + growth : span.start,
    end: span.end >= old.end ? span.end + growth : span.end,
    label: span === old ? label : span.label,
  }));
  const [before, after] = [sliceOf(text, [0, old.start]), sliceOf(text, [old.end, Infinity])];
  return { text: before + words + after, spans: moved, unlinked };
}

/** @type {(use: Use, version: Version, model: Look) => {remedy: Remedy, version: Version}} */
function remedied({ row, source }, version, model) {
  const old = version.spans.find((each) => each.source === source);
  if (!model) return { remedy: old ? "remove" : "same", version: swapped(version, old, undefined) };
  const { words, label } = model;
  if (old && lookOf(version, source)?.words === words) {
    return {
      remedy: old.label === label ? "same" : "label",
      version: swapped(version, old, { ...old, label }),
    };
  }
  const places = placesOf(words, version.text);
  const distance = (/** @type {Extent} */ [start]) => Math.abs(start - (old?.start ?? 0));
  for (const [start, end] of places.sort((a, b) => distance(a) - distance(b))) {
    const span = { start, end, label, source };
    const moved = swapped(version, old, span);
    if (!obstacle(row, moved, span)) return { remedy: "move", version: moved };
  }
  const isCut = (/** @type {Span} */ x) =>
    old && overlaps(extentOf(x), extentOf(old)) && (x.start > old.start || x.end < old.end);
  // The words are there, but in the way of another span. One that is just those is another use.
  const isBlocked = places.some((x) => !version.spans.some((span) => isSame(extentOf(span), x)));
  if (!old || isBlocked || version.spans.some(isCut)) return { remedy: "stuck", version };
  return { remedy: "rewrite", version: rewritten(version, old, model) };
}

/** The commonest first.
 * @type {(uses: Use[], model: Look, ledger: Ledger) => Case[]} */
export function casesOf(uses, model, ledger) {
  /** @type {Map<string, Case>} */
  const cases = new Map();
  for (const use of uses) {
    const { version, status, verdict } = ledger.stateOf(use.row);
    const isClosed = status === "rejected" || status === "disputed";
    const remedy = isClosed ? "closed" : remedied(use, version, model).remedy;
    const look = lookOf(version, use.source);
    const isReviewed = verdict !== "unreviewed" && remedy !== "same";
    const name = JSON.stringify([look, remedy, isReviewed]);
    if (!cases.has(name)) cases.set(name, { look, remedy, isReviewed, uses: [] });
    cases.get(name)?.uses.push(use);
  }
  return [...cases.values()].sort((a, b) => b.uses.length - a.uses.length);
}

/** Nobody has read the rest of those sentences, so their verdicts stay as they are.
 * @type {(cases: Case[], model: Look, ledger: Ledger) => Change[]} */
export function mended(cases, model, ledger) {
  /** @type {Map<Row, Change>} */
  const changes = new Map();
  for (const { uses, remedy } of cases) {
    for (const use of uses) {
      const before = changes.get(use.row) ?? ledger.stateOf(use.row);
      const after = remedied(use, before.version, model);
      // The phrase's other use in this sentence may have taken the place.
      if (after.remedy !== remedy) continue;
      changes.set(use.row, { row: use.row, verdict: before.verdict, version: after.version });
    }
  }
  return [...changes.values()];
}
