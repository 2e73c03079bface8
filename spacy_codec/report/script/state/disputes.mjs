// Where the versions of a disputed sentence differ.
/** @import {Decision, Extent, Row, Span, Version} from "../types.mjs" */
/** @import {DecisionLog} from "./log.mjs" */
import { versionOf } from "./decisions.mjs";
import { itemsOf, nameItem } from "./editing.mjs";
import { describeLink, linksOf, relationKey } from "./relations.mjs";
import { changedWords, offsetMap } from "./remap.mjs";
import { extentOf, isSame } from "./text.mjs";

/** Returns whether another version has this span on the same words, with the same label.
 * @type {(other: Version, version: Version, span: Span) => boolean} */
function hasSpan(other, version, span) {
  const range = offsetMap(version.text, other.text)(extentOf(span));
  return other.spans.some(
    (each) =>
      each.source === span.source && each.label === span.label && isSame(extentOf(each), range),
  );
}

/** Compares one decision with its rivals. Returns the words and the indices of the spans that one
 * of them lacks, and a note on each difference in spans, relations or classes.
 * @type {(log: DecisionLog, row: Row, decision: Decision) => {words: Extent[], items: number[], notes: string[]}} */
export function differencesOf(log, row, decision) {
  const version = versionOf(row, decision);
  const rivals = log
    .stateOf(row)
    .heads.filter((head) => head !== decision && head.verdict !== "rejected")
    .map((head) => versionOf(row, head));

  const items = itemsOf(row, version).flatMap(({ span, source }, index) => {
    const differs = (/** @type {Version} */ rival) =>
      span
        ? !hasSpan(rival, version, span)
        : source !== undefined && rival.spans.some((each) => each.source === source);
    return rivals.some(differs) ? [index] : [];
  });
  const links = linksOf(row, version).filter((link) =>
    rivals.some((rival) =>
      linksOf(row, rival).every(
        (each) => relationKey(each) !== relationKey(link) || each.isRemoved !== link.isRemoved,
      ),
    ),
  );
  const hasOtherClass = rivals.some(({ classes }) => !isSame(classes, version.classes));
  const notes = [
    ...items.map((index) => `span ${nameItem(row, version, index)}`),
    ...links.map(
      (link) =>
        `${link.isRemoved ? "no " : ""}relation ${describeLink(log, row, version, link).name}`,
    ),
    ...(hasOtherClass ? [`class ${version.classes.join(", ") || "none"}`] : []),
  ];
  const words = rivals.flatMap((rival) => changedWords(version.text, rival.text));
  const hasOtherText = rivals.some(({ text }) => text !== version.text);
  return { words, items, notes: hasOtherText ? ["the wording", ...notes] : notes };
}
