// One sentence beside its source. A span has the same number and colour on both sides.
/** @import {Decision, Extent, Link, Row, Status, Version} from "../types.mjs" */
/** @import {Editor} from "../state/editor.mjs" */
/** @import {Highlight} from "./elements.mjs" */
import { versionOf } from "../state/decisions.mjs";
import { itemsOf } from "../state/editing.mjs";
import { extentOf, sliceOf } from "../state/text.mjs";
import { button, drawText, element, isolated, spoken } from "./elements.mjs";

const COLOURS = 10; // As many as pair.css defines.
/** @type {Record<Status, string>} */
const STATUSES = {
  unreviewed: "",
  accepted: "✓ Accepted",
  corrected: "✓ Corrected",
  rejected: "✗ Rejected",
  mended: "One phrase fixed, not yet read",
  disputed: "⚠ Disputed",
};

/** @type {(row: Row, version: Version) => HTMLElement} */
function drawSource(row, version) {
  /** @type {Highlight[]} */
  const highlights = itemsOf(row, version).flatMap(({ slot, span }, item) => {
    if (!slot?.range) return [];
    const note = span ? "" : slot.reason ? `missing: ${spoken(slot.reason)}` : "removed";
    const style = span ? `c${item % COLOURS}` : "dropped";
    return [{ range: slot.range, item, style, tag: `${item + 1} ${slot.was}`, note }];
  });
  for (const { range, was } of row.filtered) {
    if (range)
      highlights.push({ range, item: -1, style: "filtered", tag: was, note: "not wanted" });
  }
  return drawText(row.source, highlights);
}

/** Confidences and suggestions are for a sentence that is still open.
 * @type {(row: Row, version: Version, isOpen?: boolean, units?: Extent[]) => HTMLElement} */
export function drawTarget(row, version, isOpen = false, units = []) {
  /** @type {Highlight[]} */
  const highlights = itemsOf(row, version).flatMap(({ slot, span, source, label }, item) => {
    const [tag, offers] = [
      `${item + 1} ${label}`,
      isOpen && version.text === row.text ? (slot?.offers ?? []) : [],
    ];
    if (span) {
      const score = offers.find(([start, end]) => start === span.start && end === span.end)?.[2];
      return [
        { range: extentOf(span), item, style: `c${item % COLOURS}`, tag, note: score?.toFixed(2) },
      ];
    }
    if (source !== undefined || !offers.length) return [];
    return [
      { range: [offers[0][0], offers[0][1]], item, style: "dropped", tag, note: "suggested" },
    ];
  });
  const side = drawText(version.text, highlights, units);
  side.classList.add("target");
  return side;
}

/** @type {(link: Link, version: Version) => HTMLElement} */
function drawRelation({ number, label, ends }, version) {
  const spans = ends.map(({ slot }) => version.spans.find((span) => span.source === slot));
  const [head, child] = ends.map(({ text, slot }, n) => {
    const [span, place] = [spans[n], slot === null ? " (another sentence)" : ` (${slot + 1})`];
    return element(
      "span",
      "",
      isolated(span ? sliceOf(version.text, extentOf(span)) : text),
      place,
    );
  });
  const isRemoved = version.unlinked.includes(number);
  const isLost = ends.some(({ slot }, n) => slot !== null && !spans[n]);
  const said = element(
    isRemoved || isLost ? "s" : "span",
    "",
    head,
    " → ",
    isolated(label),
    " → ",
    child,
  );
  const note = isRemoved ? " removed " : isLost ? " one of its spans is missing " : " ";
  return element(
    "div",
    "relation",
    said,
    note,
    button({ relink: number }, isRemoved ? "Restore" : "Remove"),
  );
}

/** @param {Decision} decision */
function signature({ by, at, round }) {
  const when =
    at && new Date(at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  return [
    isolated(by || "An earlier reviewer"),
    when && `, ${when}`,
    round ? `, round ${round}` : "",
  ];
}

/** @type {(row: Row, side: Decision, index: number) => HTMLElement} */
function drawSide(row, side, index) {
  const version = versionOf(row, side);
  const removed = row.relations.filter(({ number }) => version.unlinked.includes(number));
  const notes = removed.map(
    ({ label, ends }) => `Removes ${ends[0].text} → ${label} → ${ends[1].text}`,
  );
  const body =
    side.verdict === "rejected"
      ? [STATUSES.rejected]
      : [drawTarget(row, version), notes.join("; ")];
  const who = element("small", "", ...signature(side));
  return element(
    "div",
    "side",
    element("div", "", who, element("div", "", ...body)),
    button({ keep: index }, "Keep this"),
  );
}

/** @type {(row: Row, editor: Editor) => HTMLElement} */
export function drawRow(row, editor) {
  const { status, verdict, version, sides, isDrawn } = editor.ledger.stateOf(row);
  const isOpen = verdict === "unreviewed";
  const isWaiting = editor.isSampling && !isOpen && !isDrawn;
  const about = element(
    "div",
    "about",
    element("span", "", `Record ${row.record}${row.sentence ? `.${row.sentence}` : ""}`),
    element("strong", "", STATUSES[status] + (isWaiting ? ": judge it again" : "")),
    element("span", "", isOpen ? (row.confidence?.toFixed(2) ?? "") : isolated(sides[0].by)),
  );
  about.title = sides.map((side) => element("p", "", ...signature(side)).textContent).join("; ");
  const target = drawTarget(row, version, isOpen, editor.unitsOf(version.text));
  target.lang = editor.ledger.corpus.languages[1].split("_")[0];
  const pair = element("div", `codec-pair ${status}`, about, drawSource(row, version), target);
  if (row.flags.length)
    pair.append(
      element("div", "flags", `⚠ Doubtful translation: ${row.flags.map(spoken).join(", ")}`),
    );
  if (version.text !== row.text)
    pair.append(element("small", "note", "Before: ", isolated(row.text)));
  if (status === "disputed") pair.append(...sides.map((side, n) => drawSide(row, side, n)));
  else pair.append(...row.relations.map((link) => drawRelation(link, version)));
  for (const each of pair.querySelectorAll("button")) each.tabIndex = -1; // Until it is current.
  return pair;
}
