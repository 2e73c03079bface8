// Writing and reading the corrections file. review/saved.py reads it too.
/** @import {Corpus, Decision, End, Row, Span} from "../types.mjs" */
/** @import {DecisionLog} from "./log.mjs" */
import { ENTS, endKey, endOf, outcomeOf, versionOf } from "./decisions.mjs";
import { extentOf, isBlank, lengthOf, sliceOf } from "./text.mjs";

const JUDGEMENTS = ["accepted", "corrected", "rejected"];

/** Returns the file's text, with a decision on each line so that two files can be compared.
 * @param {DecisionLog} log */
export function fileText(log) {
  const order = (/** @type {Decision} */ { key, at, id }) => `${key} ${at} ${id}`;
  const sorted = log.all.sort((a, b) => a.record - b.record || (order(a) < order(b) ? -1 : 1));
  const lines = sorted.map((decision) => JSON.stringify(decision));
  return `${JSON.stringify(log.corpus.header).slice(0, -1)},"decisions":[\n${lines.join(",\n")}\n]}\n`;
}

/** Returns a name that is new for each save, so no browser renames it, and needs no shell quoting.
 * @param {string} title
 * @param {string} by
 * @param {Date} now */
export function fileName(title, by, now) {
  const safe = (/** @type {string} */ text) =>
    [...text.replace(/[^\p{L}\p{M}\p{N}._-]+/gu, "_").replace(/^[._-]+/, "")].slice(0, 25).join("");
  const time = now.toISOString().replace(/[-:]|\..*/g, "");
  return [safe(title), safe(by), time, "corrections.json"].filter(Boolean).join(".");
}

/** Returns all of a file's decisions, or throws an error that says what is wrong.
 * @param {string} text
 * @param {string} name
 * @param {DecisionLog} log
 * @returns {Decision[]} */
export function fileDecisions(text, name, log) {
  const { header } = log.corpus;
  const saved = JSON.parse(text);
  if (saved?.format !== header.format || !Array.isArray(saved.decisions)) {
    throw new Error("It is not a file that a report saved.");
  }
  if (saved.version > header.version) {
    throw new Error("A newer spacy-codec wrote it. Upgrade, and write this report again.");
  }
  return saved.decisions.map((/** @type {any} */ entry) => {
    const row = log.rows.get(entry?.key);
    // A large corpus's pages list different sentences. `correct` checks those that this one lacks.
    if (!row && entry?.key && saved.translation !== header.translation) {
      throw new Error(
        saved.corpus === header.corpus
          ? `This page does not list record ${entry.record}. Apply the file with spacy-codec correct.`
          : `It was made for another corpus or translation (${saved.title}).`,
      );
    }
    const decision =
      saved.version === 1 && row ? migrateV1(entry, row, saved.corpus, name, log.corpus) : entry;
    if (
      !isDecision(decision) ||
      (row && !(fits(decision, row) && matchesLog(decision, row, log)))
    ) {
      throw new Error(`Its decision on record ${entry?.record} is damaged.`);
    }
    return decision;
  });
}

/** Returns the decisions of a value in the browser's storage: a batch, or an entry of version 1.
 * @param {string} name
 * @param {any} stored
 * @param {DecisionLog} log
 * @returns {Decision[]} */
export function storedDecisions(name, stored, { rows, corpus }) {
  const named = rows.get(name);
  const entries = named ? migrateV1(stored, named, corpus.header.corpus, "", corpus) : stored;
  return [entries]
    .flat()
    .filter(isDecision)
    .filter((decision) => {
      const row = rows.get(decision.key);
      return !row || fits(decision, row);
    });
}

/** Converts an entry of version 1, which lists offsets for each source span and suggestion.
 * @param {any} entry
 * @param {Row} row
 * @param {string} origin The fingerprint of the corpus that it was made on.
 * @param {string} by
 * @param {Corpus} corpus */
function migrateV1(entry, row, origin, by, corpus) {
  const { verdict, places, audit: rank } = entry ?? {};
  const listed = [...row.sourceSpans.slice(0, row.listedInV1), ...row.suggested];
  if (!Array.isArray(places) || !JUDGEMENTS.includes(verdict)) return null;
  const isMiscounted = places.length < row.listedInV1 || places.slice(listed.length).some(Boolean);
  if (isMiscounted && verdict !== "rejected") return null;
  const spans = listed.flatMap(({ label, group }, n) => {
    const identity = n < row.listedInV1 ? { source: n } : group === ENTS ? {} : { group };
    return places[n] ? [{ start: places[n][0], end: places[n][1], label, ...identity }] : [];
  });
  const isSameCorpus = origin === corpus.header.corpus; // Then its author saw what this one shows.
  const shown = row.spans.map(({ start, end, label }) => [start, end, label]);
  const isAudited = isSameCorpus && rank !== undefined && shown.length > 0;
  return {
    id: `${origin} ${verdict} ${JSON.stringify(places)} ${rank ?? null}`,
    key: row.key,
    record: row.record,
    by,
    at: "",
    round: 1,
    replaces: row.decisions.filter(({ round }) => isSameCorpus && !round).map(({ id }) => id),
    verdict,
    spans,
    unlinked: row.unlinked,
    ...(isAudited && { audit: { sample: corpus.sample, rank, shown } }),
  };
}

/** Returns whether a value has the keys and types of a decision.
 * @param {any} value
 * @returns {value is Decision} */
function isDecision(value) {
  /** @typedef {(value: any) => boolean} Test */
  /** @type {(list: any, test: Test) => boolean} */
  const isList = (list, test) => Array.isArray(list) && list.every(test);
  /** @type {Record<string, Test>} */
  const is = {
    count: (n) => Number.isInteger(n) && n >= 0,
    text: (text) => typeof text === "string",
    name: (text) => is.text(text) && !isBlank(text),
    range: (span) => [span?.start, span?.end].every(is.count) && is.name(span.label),
    span: (span) => is.range(span) && is.count(span.source ?? 0),
    end: (end) => (is.count(end?.source) || is.range(end)) && is.count(end.sentence ?? 0),
    relation: (x) => [x?.label, x?.kind].every(is.text) && [x.head, x.child].every(is.end),
    relabelling: (pair) => is.count(pair?.[0]) && is.text(pair[1]),
  };
  return (
    [value?.id, value?.key].every(is.name) &&
    [value.by, value.at].every(is.text) &&
    [value.record, value.round].every(is.count) &&
    [...JUDGEMENTS, "unreviewed", "undone"].includes(value.verdict) &&
    (value.text === undefined || is.name(value.text)) &&
    (value.audit === undefined || (is.text(value.audit?.sample) && is.count(value.audit.rank))) &&
    isList(value.replaces, is.text) &&
    isList(value.spans, is.span) &&
    isList(value.unlinked, is.count) &&
    isList(value.relabelled ?? [], is.relabelling) &&
    isList(value.linked ?? [], is.relation) &&
    isList(value.classes ?? [], is.name)
  );
}

/** Returns whether all that a decision refers to is in its sentence.
 * @type {(decision: Decision, row: Row) => boolean} */
function fits(decision, row) {
  const { text, spans, unlinked, relabelled, linked } = versionOf(row, decision);
  const sources = spans.flatMap((span) => span.source ?? []);
  const isInside = (/** @type {Span} */ span) =>
    !isBlank(sliceOf(text, extentOf(span))) && span.end <= lengthOf(text) + row.charsAfter;
  const exists = (/** @type {End} */ end) =>
    end.source === undefined
      ? spans.some((span) => endKey(endOf(span)) === endKey(end))
      : end.source < row.sourceSpans.length;
  const numbers = [...unlinked, ...relabelled.map(([number]) => number)];
  return (
    spans.every(isInside) &&
    new Set(sources).size === sources.length &&
    sources.every((source) => source < row.sourceSpans.length) &&
    numbers.every((number) => row.relations.some((relation) => relation.number === number)) &&
    linked.every(
      ({ head, child }) => !head.sentence && exists(head) && (child.sentence || exists(child)),
    ) &&
    (!decision.classes || row.sentence <= 1)
  );
}

/** Returns false if the log has a decision of the same id with another outcome.
 * @type {(decision: Decision, row: Row, log: DecisionLog) => boolean} */
function matchesLog(decision, row, log) {
  const known = log.decisionsOn(row).find(({ id }) => id === decision.id) ?? decision;
  return outcomeOf(row, known) === outcomeOf(row, decision);
}
