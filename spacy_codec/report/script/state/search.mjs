// Searching and filtering the sentences, and counting how far the review has come.
/** @import {Row, SourceSpan, Status} from "../types.mjs" */
/** @import {DecisionLog} from "./log.mjs" */
import { groupBy } from "./grouping.mjs";
import { foldText, sliceOf } from "./text.mjs";

/** @typedef {Record<"search" | "record" | "label" | "status" | "flag" | "sample", string>} Filter */
/** @typedef {{row: Row, source: number}} Occurrence A source span, by its index in a row. */

/** @type {Filter} */
export const NO_FILTER = { search: "", record: "", label: "", status: "", flag: "", sample: "" };

/** Returns a span's source words. A tagger's span has no source, so it gives its own words.
 * @type {(row: Row, span: SourceSpan) => string} */
export function phraseOf(row, { range, candidates: [best] }) {
  if (range) return sliceOf(row.source, range);
  return best ? sliceOf(row.text, [best[0], best[1]]) : "";
}

export class SearchIndex {
  #log;
  #texts; // The folded source and translation of each row.
  #occurrences; // The source spans, by their folded phrase.

  /** @param {DecisionLog} log */
  constructor(log) {
    this.#log = log;
    const { rows } = log.corpus;
    this.sample = rows
      .filter((row) => row.rank !== undefined)
      .sort((a, b) => Number(a.rank) - Number(b.rank));
    this.#texts = rows.map((row) => foldText(`${row.source}\0${row.text}`));
    this.#occurrences = groupBy(
      rows.flatMap((row) => row.sourceSpans.map((_, source) => ({ row, source }))),
      ({ row, source }) => foldText(phraseOf(row, row.sourceSpans[source])),
    );
  }

  /** @param {string} phrase */
  occurrencesOf(phrase) {
    return this.#occurrences.get(foldText(phrase)) ?? [];
  }

  /** Returns the matching rows. The random sample and a record are each listed whole.
   * @param {Filter} filter */
  list({ search, record, label, status, flag, sample }) {
    if (sample) return this.sample;
    if (record) return this.#log.rowsOf(Number(record));
    const query = foldText(search);
    return (query ? this.#search(query) : this.#log.corpus.rows).filter(
      (row) =>
        (!label || this.#hasLabel(row, label)) &&
        (!status || this.#hasStatus(row, status)) &&
        (!flag || this.#hasFlag(row, flag)),
    );
  }

  /** Counts the rows that have decisions, by status.
   * @returns {Record<Status, number>} */
  counts() {
    const counts = {
      unreviewed: 0,
      accepted: 0,
      corrected: 0,
      rejected: 0,
      partial: 0,
      disputed: 0,
    };
    for (const row of this.#log.decided) counts[this.#log.stateOf(row).status]++;
    return counts;
  }

  /** Counts the sample's judged sentences before the first skipped one, and after it. */
  audited() {
    const judged = this.sample.map((row) => this.#log.stateOf(row).isAudited);
    const inOrder = [...judged, false].indexOf(false);
    return { inOrder, beyond: judged.filter(Boolean).length - inOrder };
  }

  /** Returns the three commonest source phrases of each label. */
  examples() {
    /** @type {Map<string, string[]>} */
    const examples = new Map();
    const commonest = [...this.#occurrences.values()].sort((a, b) => b.length - a.length);
    for (const [{ row, source }] of commonest) {
      const span = row.sourceSpans[source];
      const known = examples.get(span.label) ?? [];
      if (known.length < 3) examples.set(span.label, [...known, phraseOf(row, span)]);
    }
    return examples;
  }

  /** Returns the rows that have the folded query in either language, before or after editing.
   * @param {string} query */
  #search(query) {
    const edited = this.#log.decided.filter((row) => {
      const { text } = this.#log.stateOf(row).version;
      return text !== row.text && foldText(text).includes(query);
    });
    const found = new Set(edited);
    return this.#log.corpus.rows.filter(
      (row, n) => this.#texts[n].includes(query) || found.has(row),
    );
  }

  /** @type {(row: Row, label: string) => boolean} */
  #hasLabel(row, label) {
    const { spans } = this.#log.stateOf(row).version;
    const isMissing = (/** @type {number} */ n) => !spans.some(({ source }) => source === n);
    return (
      spans.some((span) => span.label === label) ||
      row.sourceSpans.some((span, n) => span.label === label && isMissing(n)) ||
      this.#log.stateOf(this.#log.firstOf(row) ?? row).version.classes.includes(label)
    );
  }

  /** @type {(row: Row, wanted: string) => boolean} */
  #hasStatus(row, wanted) {
    const { status } = this.#log.stateOf(row);
    return status === wanted || (wanted === "unreviewed" && status === "partial");
  }

  /** @type {(row: Row, flag: string) => boolean} */
  #hasFlag(row, flag) {
    const { spans } = this.#log.stateOf(row).version;
    if (flag === ":missing")
      return spans.filter(({ source }) => source !== undefined).length < row.sourceSpans.length;
    if (flag === ":suggested") return row.suggested.length > 0;
    return flag === ":doubtful" ? row.flags.length > 0 : row.flags.includes(flag);
  }
}
