// Functions from one version of a sentence to the next. None changes its arguments.
/** @import {End, Extent, Row, SourceSpan, Span, Verdict, Version} from "../types.mjs" */
import { ENTS, endKey, endOf, groupOf, isOriginal } from "./decisions.mjs";
import { offsetMap } from "./remap.mjs";
import { extentOf, isSame, overlaps, quoted, sliceOf } from "./text.mjs";

/**
 * A span that can be selected: a source span, which may be missing, an added one or a suggestion.
 * @typedef {object} Item
 * @property {string} label
 * @property {string} group
 * @property {Span} [span] Its offsets in the translation, if it has any.
 * @property {SourceSpan} [sourceSpan] What the run knew of it, unless a person added it.
 * @property {number} [source]
 */

/** Returns a sentence's spans in the order of the numbers that the page gives them.
 * @type {(row: Row, version: Version) => Item[]} */
export function itemsOf(row, version) {
  const projected = row.sourceSpans.map((sourceSpan, source) => {
    const span = version.spans.find((each) => each.source === source);
    const { label, group } = sourceSpan;
    return { label: span?.label ?? label, group, span, sourceSpan, source };
  });
  const added = version.spans
    .filter((span) => span.source === undefined)
    .map((span) => ({ label: span.label, group: groupOf(row, span), span }));
  const isFree = (/** @type {SourceSpan} */ { candidates: [best] }) =>
    best && !version.spans.some((span) => overlaps(extentOf(span), [best[0], best[1]]));
  const suggested = (version.text === row.text ? row.suggested : [])
    .filter(isFree)
    .map((sourceSpan) => ({ label: sourceSpan.label, group: sourceSpan.group, sourceSpan }));
  return [...projected, ...added, ...suggested];
}

/** Returns the number, label and words by which messages and dialogs name a span.
 * @type {(row: Row, version: Version, index: number) => string} */
export function nameItem(row, version, index) {
  const { label, span, sourceSpan, source } = itemsOf(row, version)[index];
  if (span) return `${index + 1} ${label} ${quoted(sliceOf(version.text, extentOf(span)))}`;
  const sourceWords = sourceSpan?.range ? ` ${quoted(sliceOf(row.source, sourceSpan.range))}` : "";
  return `${index + 1} ${label} (${source === undefined ? "suggested" : `missing${sourceWords}`})`;
}

/** @type {(item: Item, range: Extent) => Span} */
export function spanAt({ label, group, source, span }, [start, end]) {
  const identity = source === undefined ? group !== ENTS && { group } : { source };
  return { ...span, start, end, label, ...identity };
}

/** Returns the version with each span replaced, or removed where `replace` gives nothing.
 * Added relations follow the added spans at their ends, and are removed with them.
 * @type {(version: Version, replace: (span: Span) => Span | undefined) => Version} */
export function mapSpans(version, replace) {
  const spans = version.spans.map(replace);
  /** @type {(end: End) => End | undefined} */
  function follow(end) {
    if (end.sentence || end.source !== undefined) return end;
    const span = spans[version.spans.findIndex((old) => endKey(endOf(old)) === endKey(end))];
    return span && endOf(span);
  }
  const linked = version.linked.flatMap((relation) => {
    const [head, child] = [follow(relation.head), follow(relation.child)];
    return head && child ? [{ ...relation, head, child }] : [];
  });
  return { ...version, spans: spans.filter((span) => span !== undefined), linked };
}

/** Returns the version with one span in place of another. Either may be missing.
 * @type {(version: Version, old: Span | undefined, span: Span | undefined) => Version} */
export function replaceSpan(version, old, span) {
  if (old) return mapSpans(version, (each) => (each === old ? span : each));
  return { ...version, spans: span ? [...version.spans, span] : version.spans };
}

/** Returns a span that conflicts with this one: an entity that overlaps it, or its duplicate.
 * @type {(row: Row, spans: Span[], span: Span) => Span | undefined} */
export function findOverlap(row, spans, span) {
  const group = groupOf(row, span);
  const conflicts = (/** @type {Span} */ other) =>
    group === ENTS
      ? overlaps(extentOf(other), extentOf(span))
      : span.source === undefined &&
        other.label === span.label &&
        isSame(extentOf(other), extentOf(span));
  return spans.find((other) => other !== span && groupOf(row, other) === group && conflicts(other));
}

/** Returns the run's next likeliest candidate for a span, skipping those that overlap another.
 * @type {(row: Row, version: Version, item: Item) => Extent | undefined} */
export function nextCandidate(row, version, item) {
  const remap = offsetMap(row.text, version.text);
  const candidates = (item.sourceSpan?.candidates ?? [])
    .map(([start, end]) => remap([start, end]))
    .filter((range) => range !== null);
  const current = item.span && extentOf(item.span);
  const next = candidates.findIndex((range) => isSame(range, current)) + 1;
  const others = version.spans.filter((span) => span !== item.span);
  return [...candidates.slice(next), ...candidates.slice(0, next)].find(
    (range) => !isSame(range, current) && !findOverlap(row, others, spanAt(item, range)),
  );
}

/** Returns the version with a new text. A span is removed if its words were deleted, or if it would
 * overlap an entity, and then the span whose words are unchanged stays.
 * @type {(row: Row, version: Version, text: string) => Version} */
export function withText(row, version, text) {
  const remap = offsetMap(version.text, text);
  const remapped = version.spans.flatMap((old) => {
    const range = remap(extentOf(old));
    if (!range) return [];
    const isUnchanged = sliceOf(text, range) === sliceOf(version.text, extentOf(old));
    return [{ old, span: { ...old, start: range[0], end: range[1] }, isUnchanged }];
  });
  remapped.sort((a, b) => Number(b.isUnchanged) - Number(a.isUnchanged));
  /** @type {Map<Span, Span>} */
  const kept = new Map();
  for (const { old, span } of remapped) {
    if (!findOverlap(row, [...kept.values()], span)) kept.set(old, span);
  }
  return { ...mapSpans(version, (span) => kept.get(span)), text };
}

/** Returns a sentence's verdict after an edit. An edit reviews the sentence and ends a rejection,
 * and an edit that restores the run's version takes that review back.
 * @type {(row: Row, verdict: Verdict, version: Version) => Verdict} */
export function verdictAfterEdit(row, verdict, version) {
  if (verdict === "accepted") return verdict;
  return isOriginal(row, version) && row.review === "unreviewed" ? "unreviewed" : "corrected";
}
