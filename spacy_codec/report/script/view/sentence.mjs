// One sentence beside its source. A span has the same number and colour on both sides.
/** @import {Decision, Row, Status, Version} from "../types.mjs" */
/** @import {Editor} from "../state/editor.mjs" */
/** @import {DecisionLog} from "../state/log.mjs" */
/** @import {Highlight, Marking} from "./elements.mjs" */
import { versionOf } from "../state/decisions.mjs";
import { differencesOf } from "../state/disputes.mjs";
import { itemsOf } from "../state/editing.mjs";
import { nameRow } from "../state/editor.mjs";
import { describeLink, linksOf } from "../state/relations.mjs";
import { extentOf, isSame } from "../state/text.mjs";
import { button, drawText, element, isolated, withSpaces } from "./elements.mjs";

const COLOURS = 10; // As many as pair.css defines.
/** @type {Record<Status, string>} */
const STATUSES = {
  unreviewed: "",
  accepted: "✓ Accepted",
  corrected: "✓ Corrected",
  rejected: "✗ Rejected",
  partial: "Partly corrected, not yet read",
  disputed: "⚠ Disputed",
};

/** @type {(row: Row, version: Version) => HTMLElement} */
function drawSource(row, version) {
  /** @type {Highlight[]} */
  const highlights = itemsOf(row, version).flatMap(({ sourceSpan, span }, item) => {
    if (!sourceSpan?.range) return [];
    const { range, reason, sourceLabel } = sourceSpan;
    const note = span ? "" : reason ? `missing: ${withSpaces(reason)}` : "removed";
    const style = span ? `c${item % COLOURS}` : "dropped";
    return [{ range, item, style, tag: `${item + 1} ${sourceLabel}`, note }];
  });
  for (const { range, sourceLabel: tag } of row.filtered) {
    if (range) highlights.push({ range, item: -1, style: "filtered", tag, note: "not wanted" });
  }
  return drawText(row.source, highlights);
}

/** Draws a translation. Confidences and suggestions are shown only while it `isOpen` for review.
 * @type {(row: Row, version: Version, isOpen?: boolean, marking?: Marking) => HTMLElement} */
export function drawTarget(row, version, isOpen = false, marking = {}) {
  const showsRun = isOpen && version.text === row.text;
  /** @type {Highlight[]} */
  const highlights = itemsOf(row, version).flatMap(({ sourceSpan, span, source, label }, item) => {
    const tag = `${item + 1} ${label}`;
    const candidates = showsRun ? (sourceSpan?.candidates ?? []) : [];
    if (span) {
      const score = candidates.find(
        ([start, end]) => start === span.start && end === span.end,
      )?.[2];
      const style = `c${item % COLOURS}`;
      return [{ range: extentOf(span), item, style, tag, note: score?.toFixed(2) }];
    }
    if (source !== undefined || !candidates.length) return [];
    const [start, end] = candidates[0];
    return [{ range: [start, end], item, style: "dropped", tag, note: "suggested" }];
  });
  const target = drawText(version.text, highlights, marking);
  target.classList.add("target");
  return target;
}

/** @type {(log: DecisionLog, row: Row, version: Version) => HTMLElement[]} */
function drawRelations(log, row, version) {
  return linksOf(row, version).map((link, index) => {
    const { name, isBroken } = describeLink(log, row, version, link);
    const note = link.isRemoved ? " removed" : isBroken ? " one of its spans is missing" : "";
    const drawn = element("div", "relation", element(note ? "s" : "span", "", name), note);
    drawn.dataset.relation = String(index);
    return drawn;
  });
}

/** Draws the classes of a row's record, and the further texts that they also describe.
 * @type {(log: DecisionLog, row: Row) => HTMLElement[]} */
function drawClasses(log, row) {
  if (!log.corpus.classes.length) return [];
  const { classes } = log.stateOf(log.firstOf(row) ?? row).version;
  const listed = (/** @type {string[]} */ names) => isolated(names.join(", ") || "none");
  const before = isSame(classes, versionOf(row).classes)
    ? []
    : [" (before: ", listed(row.classes), ")"];
  const heading = row.sentence ? "Class of the record: " : "Class: ";
  return [
    ...row.fields.map(([name, text]) =>
      element("div", "note", isolated(name), ": ", isolated(text)),
    ),
    element("div", "class", heading, element("strong", "", listed(classes)), ...before),
  ];
}

/** @param {Decision} decision */
function describeAuthor({ by, at, round }) {
  const when =
    at && new Date(at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  const name = `\u2068${by || "An earlier reviewer"}\u2069`;
  return [name, when, round && `round ${round}`].filter(Boolean).join(", ");
}

/** Draws one version of a disputed sentence, and marks where the others differ from it.
 * @type {(log: DecisionLog, row: Row, head: Decision, index: number) => HTMLElement} */
function drawSide(log, row, head, index) {
  const body = element("div", "", element("small", "", describeAuthor(head)));
  if (head.verdict === "rejected") body.append(element("div", "fault", STATUSES.rejected));
  else {
    const { words, items, notes } = differencesOf(log, row, head);
    const target = drawTarget(row, versionOf(row, head), false, { units: words, changed: words });
    for (const item of items)
      for (const mark of target.querySelectorAll(`mark[data-items~="${item}"]`))
        mark.classList.add("differs");
    body.append(target, notes.length ? element("p", "", `Differs in ${notes.join("; ")}`) : "");
  }
  return element("div", "side", body, button({ keep: index }, "Keep this"));
}

/** @type {(row: Row, editor: Editor) => HTMLElement} */
export function drawRow(row, editor) {
  const { log } = editor;
  const { status, verdict, version, heads, isAudited } = log.stateOf(row);
  const isOpen = verdict === "unreviewed";
  const awaitsAudit = editor.filter.sample && !isOpen && !isAudited;
  const about = element(
    "div",
    "about",
    element("span", "", nameRow(row)),
    element("strong", "", STATUSES[status] + (awaitsAudit ? ": judge it again" : "")),
    element("span", "", isOpen ? (row.confidence?.toFixed(2) ?? "") : isolated(heads[0].by)),
  );
  about.title = heads.map(describeAuthor).join("; ");
  const target = drawTarget(row, version, isOpen, { units: editor.unitsOf(version.text) });
  target.lang = log.corpus.languages[1].split("_")[0];
  const pair = element("div", `codec-pair ${status}`, about, drawSource(row, version), target);
  const flags = row.flags.map(withSpaces).join(", ");
  if (flags) pair.append(element("div", "flags", `⚠ Doubtful translation: ${flags}`));
  if (version.text !== row.text)
    pair.append(element("small", "note", "Before: ", isolated(row.text)));
  pair.append(...drawClasses(log, row), ...drawRelations(log, row, version));
  if (status === "disputed") pair.append(...heads.map((head, n) => drawSide(log, row, head, n)));
  for (const each of pair.querySelectorAll("button")) each.tabIndex = -1; // Until it is current.
  return pair;
}
