// What a set of decisions says about a sentence. review/decisions.py has the same logic in Python,
// and explains it.
/** @import {Decision, End, Row, Span, Status, Version} from "../types.mjs" */

export const ENTS = "ents";

/** Returns the sentence as a decision has it, or without one, as the run left it.
 * @type {(row: Row, decision?: Decision) => Version} */
export const versionOf = (row, decision) => ({
  text: decision?.text ?? row.text,
  spans: (decision ?? row).spans,
  unlinked: (decision ?? row).unlinked,
  relabelled: decision?.relabelled ?? [],
  linked: decision?.linked ?? [],
  classes: decision?.classes?.toSorted() ?? row.classes.toSorted(),
});

/** @type {(row: Row, span: Span) => string} */
export const groupOf = (row, span) =>
  span.source === undefined ? (span.group ?? ENTS) : row.sourceSpans[span.source].group;

/** Returns how a relation refers to a span of its own sentence.
 * @type {(span: Span) => End} */
export const endOf = ({ source, start, end, label }) =>
  source === undefined ? { start, end, label } : { source };

/** @param {End} end */
export const endKey = ({ sentence, source, start, end, label }) =>
  JSON.stringify([sentence, source, start, end, label]);

/** Returns a string that is equal for equal versions, whatever the order of their lists.
 * @param {Version} version */
export function contentOf({ text, spans, unlinked, relabelled, linked, classes }) {
  const lists = [
    spans.map(({ start, end, label, source, group }) => [start, end, label, source, group ?? ENTS]),
    linked.map(({ label, kind, head, child }) => [label, kind, endKey(head), endKey(child)]),
    unlinked,
    relabelled,
    classes,
  ];
  return JSON.stringify([text, lists.map((list) => list.map((x) => JSON.stringify(x)).sort())]);
}

/** @type {(row: Row, version: Version) => boolean} */
export const isOriginal = (row, version) => contentOf(version) === contentOf(versionOf(row));

/** Returns a string that is equal for two decisions that agree.
 * @type {(row: Row, decision: Decision) => string} */
export const outcomeOf = (row, decision) =>
  decision.verdict === "rejected" ? "" : contentOf(versionOf(row, decision));

/** Returns the decisions that have not been undone.
 * @param {Decision[]} decisions */
export function live(decisions) {
  const undone = new Set(
    decisions.flatMap(({ verdict, replaces }) => (verdict === "undone" ? replaces : [])),
  );
  return decisions.filter(({ verdict, id }) => verdict !== "undone" && !undone.has(id));
}

/** Returns the live decisions that no live decision replaces, directly or indirectly.
 * @param {Decision[]} decisions */
export function heads(decisions) {
  const alive = live(decisions);
  const parents = new Map(decisions.map(({ id, replaces }) => [id, replaces]));
  const replaced = new Set(alive.flatMap(({ replaces }) => replaces));
  for (const id of replaced) for (const parent of parents.get(id) ?? []) replaced.add(parent);
  return alive.filter(({ id }) => !replaced.has(id));
}

/** Returns one head for each outcome. If there are several, they conflict: that is a dispute.
 * @param {Row} row
 * @param {Decision[]} decisions */
export function distinctHeads(row, decisions) {
  const all = heads(decisions);
  const opinions = all.filter(
    (head) => head.verdict !== "unreviewed" || !isOriginal(row, versionOf(row, head)),
  );
  const priority = (/** @type {Decision} */ { verdict, at, id }) =>
    `${Number(verdict !== "unreviewed")}${at}\0${id}`;
  const sorted = (opinions.length ? opinions : all).sort((a, b) =>
    priority(a) < priority(b) ? -1 : 1,
  );
  return [...new Map(sorted.map((head) => [outcomeOf(row, head), head])).values()];
}

/** @type {(row: Row, distinct: Decision[]) => Status} */
export function statusOf(row, [decision, ...others]) {
  if (!decision) return "unreviewed";
  if (others.length) return "disputed";
  if (decision.verdict === "rejected") return "rejected";
  const isUnchanged = isOriginal(row, versionOf(row, decision));
  if (decision.verdict === "unreviewed") return isUnchanged ? "unreviewed" : "partial";
  return isUnchanged && row.review !== "corrected" ? "accepted" : "corrected";
}
