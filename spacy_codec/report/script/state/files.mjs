// The corrections file, out and in. review/saved.py reads it too.
/** @import {Corpus, Decision, Row, Span} from "../types.mjs" */
/** @import {Ledger} from "./ledger.mjs" */
import { ENTS, outcomeOf } from "./decisions.mjs";
import { extentOf, isBlank, lengthOf, sliceOf } from "./text.mjs";

const JUDGEMENTS = ["accepted", "corrected", "rejected"];

/** A decision a line, so that two files can be compared.
 * @param {Ledger} ledger */
export function fileText(ledger) {
  const order = (/** @type {Decision} */ x) => `${x.key} ${x.at} ${x.id}`;
  const sorted = ledger.all.sort((a, b) => a.record - b.record || (order(a) < order(b) ? -1 : 1));
  const lines = sorted.map((each) => JSON.stringify(each));
  return `${JSON.stringify(ledger.corpus.header).slice(0, -1)},"decisions":[\n${lines.join(",\n")}\n]}\n`;
}

/** Each save has its own, or a browser would rename it. No shell needs it quoted.
 * @param {string} title
 * @param {string} by
 * @param {Date} now */
export function fileName(title, by, now) {
  const safe = (/** @type {string} */ text) =>
    [...text.replace(/[^\p{L}\p{M}\p{N}._-]+/gu, "_").replace(/^[._-]+/, "")].slice(0, 25).join("");
  const time = now.toISOString().replace(/[-:]|\..*/g, "");
  return [safe(title), safe(by), time, "corrections.json"].filter(Boolean).join(".");
}

/** All of a file's decisions, or an error that says what is wrong.
 * @param {string} text
 * @param {string} name
 * @param {Ledger} ledger
 * @returns {Decision[]} */
export function fileDecisions(text, name, ledger) {
  const { header } = ledger.corpus;
  const saved = JSON.parse(text);
  if (saved?.format !== header.format || !Array.isArray(saved.decisions)) {
    throw new Error("It is not a file that a report saved.");
  }
  if (saved.version > header.version) {
    throw new Error("A newer spacy-codec wrote it. Upgrade, and write this report again.");
  }
  return saved.decisions.map((/** @type {any} */ entry) => {
    const row = ledger.rows.get(entry?.key);
    // A large corpus's pages list different sentences. `correct` checks those that this one lacks.
    if (!row && entry?.key && saved.translation !== header.translation) {
      const isOwn = saved.corpus === header.corpus;
      throw new Error(
        isOwn
          ? `This page does not list record ${entry.record}. Apply the file with spacy-codec correct.`
          : `It was made for another corpus or translation (${saved.title}).`,
      );
    }
    const decision =
      saved.version === 1 && row ? upgraded(entry, row, saved.corpus, name, ledger.corpus) : entry;
    if (!isWhole(decision) || (row && !(fits(decision, row) && isAsKnown(decision, row, ledger)))) {
      throw new Error(`Its decision on record ${entry?.record} is damaged.`);
    }
    return decision;
  });
}

/** What the browser has kept: a batch, or a sentence's entry from a page of version 1.
 * @param {string} name
 * @param {any} stored
 * @param {Ledger} ledger
 * @returns {Decision[]} */
export function restored(name, stored, { rows, corpus }) {
  const old = rows.get(name);
  const entries = old ? [upgraded(stored, old, corpus.header.corpus, "", corpus)] : [stored].flat();
  return entries.filter(isWhole).filter((each) => {
    const row = rows.get(each.key);
    return !row || fits(each, row);
  });
}

/** Version 1 has a place for each span and suggestion, and not what it replaces.
 * @param {any} entry
 * @param {Row} row
 * @param {string} origin The name of the corpus that it was made on.
 * @param {string} by
 * @param {Corpus} corpus */
function upgraded(entry, row, origin, by, corpus) {
  const { verdict, places, audit: rank } = entry ?? {};
  const offered = [...row.slots.slice(0, row.sought), ...row.suggested];
  if (!Array.isArray(places) || !JUDGEMENTS.includes(verdict)) return null;
  const isMiscounted = places.length < row.sought || places.slice(offered.length).some(Boolean);
  if (isMiscounted && verdict !== "rejected") return null;
  const spans = offered.flatMap(({ label, group }, n) => {
    const origin = n < row.sought ? { source: n } : group === ENTS ? {} : { group };
    return places[n] ? [{ start: places[n][0], end: places[n][1], label, ...origin }] : [];
  });
  const isOwn = origin === corpus.header.corpus; // Then its author saw what the corpus shows.
  const shown = row.spans.map(({ start, end, label }) => [start, end, label]);
  return {
    id: `${origin} ${verdict} ${JSON.stringify(places)} ${rank ?? null}`,
    key: row.key,
    record: row.record,
    by,
    at: "",
    round: 1,
    replaces: row.decisions.filter((each) => isOwn && !each.round).map((each) => each.id),
    verdict,
    spans,
    unlinked: row.unlinked,
    ...(isOwn &&
      rank !== undefined &&
      shown.length && { audit: { sample: corpus.sample, rank, shown } }),
  };
}

/** @param {any} it
 * @returns {it is Decision} */
function isWhole(it) {
  const isCount = (/** @type {any} */ n) => Number.isInteger(n) && n >= 0;
  const isText = (/** @type {any} */ x) => typeof x === "string";
  const isName = (/** @type {any} */ x) => isText(x) && !isBlank(x);
  /** @type {(list: any, test: (x: any) => boolean) => boolean} */
  const isList = (list, test) => Array.isArray(list) && list.every(test);
  const isSpan = (/** @type {any} */ x) =>
    [x?.start, x?.end].every(isCount) &&
    isName(x.label) &&
    (x.source === undefined || isCount(x.source));
  return (
    [it?.id, it?.key].every(isName) &&
    [it.by, it.at].every(isText) &&
    [it.record, it.round].every(isCount) &&
    [...JUDGEMENTS, "unreviewed", "undone"].includes(it.verdict) &&
    (it.text === undefined || isName(it.text)) &&
    (it.audit === undefined || (isText(it.audit?.sample) && isCount(it.audit.rank))) &&
    isList(it.replaces, isText) &&
    isList(it.spans, isSpan) &&
    isList(it.unlinked, isCount)
  );
}

/** @type {(decision: Decision, row: Row) => boolean} */
function fits({ text, spans, unlinked }, row) {
  const size = lengthOf(text ?? row.text);
  const sources = spans.flatMap((span) => span.source ?? []);
  const isInside = (/** @type {Span} */ x) =>
    !isBlank(sliceOf(text ?? row.text, extentOf(x))) && x.end <= size + row.room;
  return (
    spans.every(isInside) &&
    new Set(sources).size === sources.length &&
    sources.every((source) => source < row.slots.length) &&
    unlinked.every((number) => row.relations.some((each) => each.number === number))
  );
}

/** @type {(decision: Decision, row: Row, ledger: Ledger) => boolean} */
function isAsKnown(decision, row, ledger) {
  const known = ledger.decisionsOn(row).find((each) => each.id === decision.id) ?? decision;
  return outcomeOf(row, known) === outcomeOf(row, decision);
}
