// A sentence's relations as a version has them, and changes to them.
/** @import {End, Relation, Row, Version} from "../types.mjs" */
/** @import {DecisionLog} from "./log.mjs" */
import { endKey, endOf } from "./decisions.mjs";
import { itemsOf } from "./editing.mjs";
import { extentOf, quoted, sliceOf } from "./text.mjs";

/**
 * A relation that can be selected. Only a source relation has a `number`, and can be restored.
 * @typedef {Relation & {number?: number, texts?: [string, string], isRemoved?: boolean}} Link
 */

/** Returns the source's relations, removed ones too, and then the added ones.
 * @type {(row: Row, version: Version) => Link[]} */
export function linksOf(row, { unlinked, relabelled, linked }) {
  const labels = new Map(relabelled);
  const projected = row.relations.map((relation) => ({
    ...relation,
    label: labels.get(relation.number) ?? relation.label,
    isRemoved: unlinked.includes(relation.number),
  }));
  return [...projected, ...linked];
}

/** @param {Relation} relation */
export const relationKey = ({ label, head, child }) => `${endKey(head)}${endKey(child)}${label}`;

/** Returns a relation in words, and whether one of its spans is missing from the translation.
 * @type {(log: DecisionLog, row: Row, version: Version, link: Link) => {name: string, isBroken: boolean}} */
export function describeLink(log, row, version, link) {
  /** @type {(end: End, sourceText?: string) => {name: string, isMissing: boolean}} */
  function describeEnd({ sentence, ...end }, sourceText = "") {
    const home = sentence ? log.rowsOf(row.record).find((each) => each.sentence === sentence) : row;
    if (!home) return { name: `${quoted(sourceText)} (sentence ${sentence})`, isMissing: false };
    const shown = sentence ? log.stateOf(home).version : version;
    const items = itemsOf(home, shown);
    const index = items.findIndex(({ span }) => span && endKey(endOf(span)) === endKey(end));
    const span = items[index]?.span;
    if (!span) return { name: sourceText ? quoted(sourceText) : "a span", isMissing: true };
    const words = quoted(sliceOf(shown.text, extentOf(span)));
    return {
      name: `${words} (${sentence ? `sentence ${sentence}` : index + 1})`,
      isMissing: false,
    };
  }
  const [head, child] = [link.head, link.child].map((end, n) => describeEnd(end, link.texts?.[n]));
  return {
    name: `${head.name} → \u2068${link.label}\u2069 → ${child.name}`,
    isBroken: head.isMissing || child.isMissing,
  };
}

/** @type {(row: Row, version: Version, link: Link, label: string) => Version} */
export function relabelLink(row, version, link, label) {
  const { number } = link;
  if (number === undefined) {
    const linked = version.linked.map((each) => (each === link ? { ...each, label } : each));
    return { ...version, linked };
  }
  const labels = new Map(version.relabelled).set(number, label);
  if (row.relations.some((each) => each.number === number && each.label === label))
    labels.delete(number);
  return { ...version, relabelled: [...labels] };
}

/** Returns the version without a relation, or with a removed one restored.
 * @type {(version: Version, link: Link) => Version} */
export function toggleLink(version, link) {
  const { number, isRemoved } = link;
  if (number === undefined)
    return { ...version, linked: version.linked.filter((each) => each !== link) };
  const others = version.unlinked.filter((each) => each !== number);
  const relabelled = version.relabelled.filter(([each]) => each !== number);
  return { ...version, relabelled, unlinked: isRemoved ? others : [...others, number] };
}
