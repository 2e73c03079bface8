// From one version of a sentence to the next. Nothing here changes what it is given.
/** @import {Extent, Row, Slot, Span, Verdict, Version} from "../types.mjs" */
import { ENTS, groupOf, isOriginal } from "./decisions.mjs";
import { follower } from "./following.mjs";
import { extentOf, isSame, overlaps, sliceOf } from "./text.mjs";

/**
 * Something that can be outlined: a source's span, an added one or a suggestion.
 * @typedef {object} Item
 * @property {string} label
 * @property {string} group
 * @property {Span} [span] Unless it has no place.
 * @property {Slot} [slot] Unless a person added it.
 * @property {number} [source]
 */

/** @type {(row: Row, version: Version) => Item[]} */
export function itemsOf(row, version) {
  const sourced = row.slots.map((slot, source) => {
    const span = version.spans.find((each) => each.source === source);
    return { label: span?.label ?? slot.label, group: slot.group, span, slot, source };
  });
  const added = version.spans
    .filter((span) => span.source === undefined)
    .map((span) => ({ label: span.label, group: groupOf(row, span), span }));
  const isOpen = (/** @type {Slot} */ { offers: [offer] }) =>
    offer && !version.spans.some((span) => overlaps(extentOf(span), [offer[0], offer[1]]));
  const suggested = (version.text === row.text ? row.suggested : [])
    .filter(isOpen)
    .map((slot) => ({ label: slot.label, group: slot.group, slot }));
  return [...sourced, ...added, ...suggested];
}

/** @type {(item: Item, place: Extent) => Span} */
export function spanFor({ label, group, source, span }, [start, end]) {
  const origin = source === undefined ? group !== ENTS && { group } : { source };
  return { ...span, start, end, label, ...origin };
}

/** With a span in place of another. Either may be missing.
 * @type {(version: Version, old: Span | undefined, span: Span | undefined) => Version} */
export function swapped({ text, spans, unlinked }, old, span) {
  const listed = old ? spans.map((each) => (each === old ? span : each)) : [...spans, span];
  return { text, spans: listed.filter((each) => each !== undefined), unlinked };
}

/** Another span that is in this one's way. Entities cannot share a word, and others can.
 * @type {(row: Row, version: Version, span: Span) => Span | undefined} */
export function obstacle(row, version, span) {
  const group = groupOf(row, span);
  const clashes = (/** @type {Span} */ other) =>
    group === ENTS
      ? overlaps(extentOf(other), extentOf(span))
      : span.source === undefined &&
        other.label === span.label &&
        isSame(extentOf(other), extentOf(span));
  return version.spans.find(
    (other) => other !== span && groupOf(row, other) === group && clashes(other),
  );
}

/** The run's next likeliest place that is free.
 * @type {(row: Row, version: Version, item: Item) => Extent | undefined} */
export function nextOffer(row, version, item) {
  const follow = follower(row.text, version.text);
  const places = (item.slot?.offers ?? [])
    .map(([start, end]) => follow([start, end]))
    .filter((x) => x !== null);
  const now = item.span && extentOf(item.span);
  const after = places.findIndex((place) => isSame(place, now)) + 1;
  return [...places.slice(after), ...places.slice(0, after)].find((place) => {
    const span = spanFor(item, place);
    return !isSame(place, now) && !obstacle(row, swapped(version, item.span, span), span);
  });
}

/** With other words. A span whose words are gone, or have gone into another entity, is removed.
 * @type {(row: Row, version: Version, text: string) => Version} */
export function reworded(row, version, text) {
  const follow = follower(version.text, text);
  const followed = version.spans.flatMap((old) => {
    const place = follow(extentOf(old));
    if (!place) return [];
    const isIntact = sliceOf(text, place) === sliceOf(version.text, extentOf(old));
    return [{ span: { ...old, start: place[0], end: place[1] }, isIntact }];
  });
  /** @type {Version} */
  const kept = { text, spans: [], unlinked: version.unlinked };
  for (const { span } of followed.toSorted((a, b) => Number(b.isIntact) - Number(a.isIntact))) {
    if (!obstacle(row, kept, span)) kept.spans.push(span);
  }
  return {
    ...kept,
    spans: followed.map(({ span }) => span).filter((span) => kept.spans.includes(span)),
  };
}

/** @type {(version: Version, number: number) => Version} */
export function relinked({ text, spans, unlinked }, number) {
  const others = unlinked.filter((each) => each !== number);
  return { text, spans, unlinked: unlinked.includes(number) ? others : [...others, number] };
}

/** A verdict that was given stays. Editing implies one only as long as something is changed.
 * @type {(row: Row, verdict: Verdict, version: Version) => Verdict} */
export function verdictAfter(row, verdict, version) {
  if (verdict === "accepted" || verdict === "rejected") return verdict;
  return isOriginal(row, version) && row.review === "unreviewed" ? "unreviewed" : "corrected";
}
