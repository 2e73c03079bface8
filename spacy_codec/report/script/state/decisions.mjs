// What a set of decisions says of a sentence. review/decisions.py is its twin, and explains it.
/** @import {Decision, Row, Span, Status, Version} from "../types.mjs" */

export const ENTS = "ents";

/** @type {(row: Row, decision?: Decision) => Version} */
export const versionOf = (row, decision) =>
  decision
    ? { text: decision.text ?? row.text, spans: decision.spans, unlinked: decision.unlinked }
    : row;

/** @type {(row: Row, span: Span) => string} */
export const groupOf = (row, span) =>
  span.source === undefined ? (span.group ?? ENTS) : row.slots[span.source].group;

/** @param {Version} version */
export function contentOf({ text, spans, unlinked }) {
  const listed = spans.map((x) =>
    JSON.stringify([x.start, x.end, x.label, x.source, x.group ?? ENTS]),
  );
  return JSON.stringify([text, listed.sort(), unlinked.toSorted()]);
}

/** @type {(row: Row, version: Version) => boolean} */
export const isOriginal = (row, version) => contentOf(version) === contentOf(row);

/** Two decisions agree if this is the same.
 * @type {(row: Row, decision: Decision) => string} */
export const outcomeOf = (row, decision) =>
  decision.verdict === "rejected" ? "" : contentOf(versionOf(row, decision));

/** @param {Decision[]} decisions */
export function live(decisions) {
  const undone = new Set(
    decisions.flatMap((each) => (each.verdict === "undone" ? each.replaces : [])),
  );
  return decisions.filter((each) => each.verdict !== "undone" && !undone.has(each.id));
}

/** The live ones that no live one replaces, however indirectly.
 * @param {Decision[]} decisions */
export function standing(decisions) {
  const alive = live(decisions);
  const parents = new Map(decisions.map((each) => [each.id, each.replaces]));
  const replaced = new Set(alive.flatMap((each) => each.replaces));
  for (const id of replaced) for (const parent of parents.get(id) ?? []) replaced.add(parent);
  return alive.filter((each) => !replaced.has(each.id));
}

/** One standing decision for each outcome. More than one is a dispute.
 * @param {Row} row
 * @param {Decision[]} decisions */
export function sidesOf(row, decisions) {
  const all = standing(decisions);
  const voiced = all.filter(
    (each) => each.verdict !== "unreviewed" || !isOriginal(row, versionOf(row, each)),
  );
  const strength = (/** @type {Decision} */ x) =>
    `${Number(x.verdict !== "unreviewed")}${x.at}\0${x.id}`;
  const found = (voiced.length ? voiced : all).sort((a, b) => (strength(a) < strength(b) ? -1 : 1));
  return [...new Map(found.map((each) => [outcomeOf(row, each), each])).values()];
}

/** @type {(row: Row, sides: Decision[]) => Status} */
export function statusOf(row, [decision, ...others]) {
  if (!decision) return "unreviewed";
  if (others.length) return "disputed";
  if (decision.verdict === "rejected") return "rejected";
  const isUnchanged = isOriginal(row, versionOf(row, decision));
  if (decision.verdict === "unreviewed") return isUnchanged ? "unreviewed" : "mended";
  return isUnchanged && row.review !== "corrected" ? "accepted" : "corrected";
}
