// Which sentences are listed, and how far the work has come.
/** @import {Row, Slot, Status} from "../types.mjs" */
/** @import {Ledger} from "./ledger.mjs" */
import { folded, sliceOf } from "./text.mjs";

/** @typedef {Record<"search" | "record" | "label" | "status" | "flag" | "phrase", string>} Filter */

/** A tagger's span has no source, so it goes by its own words.
 * @type {(row: Row, slot: Slot) => string} */
export function phraseOf(row, { range, offers: [offer] }) {
  return range ? sliceOf(row.source, range) : offer ? sliceOf(row.text, [offer[0], offer[1]]) : "";
}

export class Finder {
  #ledger;
  /** @type {string[]} For each row. */
  #texts = [];
  /** @type {Map<string, {row: Row, source: number}[]>} */
  #uses = new Map();

  /** @param {Ledger} ledger */
  constructor(ledger) {
    this.#ledger = ledger;
    const { rows } = ledger.corpus;
    this.sample = rows
      .filter((row) => row.rank !== undefined)
      .sort((a, b) => Number(a.rank) - Number(b.rank));
    for (const row of rows) {
      this.#texts.push(folded(`${row.source}\n${row.text}`));
      row.slots.forEach((slot, source) => {
        const phrase = phraseOf(row, slot).toLowerCase();
        if (!this.#uses.has(phrase)) this.#uses.set(phrase, []);
        this.#uses.get(phrase)?.push({ row, source });
      });
    }
  }

  /** Every span with this source phrase, in whatever case.
   * @param {string} phrase */
  usesOf(phrase) {
    return this.#uses.get(phrase.toLowerCase()) ?? [];
  }

  /** A record's sentences come in their order, whatever else is asked for.
   * @param {Filter} filter */
  list({ search, record, label, status, flag, phrase }) {
    const { rows } = this.#ledger.corpus;
    if (record)
      return rows
        .filter((row) => row.record === Number(record))
        .sort((a, b) => a.sentence - b.sentence);
    const words = folded(search.trim());
    const using = new Set(phrase ? this.usesOf(phrase).map(({ row }) => row) : []);
    return (words ? this.#saying(words) : rows).filter(
      (row) =>
        (!phrase || using.has(row)) &&
        (!label || this.#hasLabel(row, label)) &&
        (!status || this.#hasStatus(row, status)) &&
        (!flag || this.#hasFlag(row, flag)),
    );
  }

  /** Of the rows that have decisions.
   * @returns {Record<Status, number>} */
  counts() {
    const counts = {
      unreviewed: 0,
      accepted: 0,
      corrected: 0,
      rejected: 0,
      mended: 0,
      disputed: 0,
    };
    for (const row of this.#ledger.decided) counts[this.#ledger.stateOf(row).status]++;
    return counts;
  }

  /** Of the random sample: how many are judged with none skipped, and how many after that. */
  audited() {
    const judged = this.sample.map((row) => this.#ledger.stateOf(row).isDrawn);
    const inOrder = [...judged, false].indexOf(false);
    return { inOrder, beyond: judged.filter(Boolean).length - inOrder };
  }

  /** The commonest source phrases of each label. */
  examples() {
    /** @type {Map<string, string[]>} */
    const examples = new Map();
    for (const [{ row, source }] of [...this.#uses.values()].sort((a, b) => b.length - a.length)) {
      const slot = row.slots[source];
      const known = examples.get(slot.label) ?? [];
      if (known.length < 3) examples.set(slot.label, [...known, phraseOf(row, slot)]);
    }
    return examples;
  }

  /** The rows that have these words in either language, before or after editing.
   * @param {string} words */
  #saying(words) {
    const edited = this.#ledger.decided.filter((row) => {
      const { text } = this.#ledger.stateOf(row).version;
      return text !== row.text && folded(text).includes(words);
    });
    const { rows } = this.#ledger.corpus;
    const found = new Set(edited);
    return rows.filter((row, n) => this.#texts[n].includes(words) || found.has(row));
  }

  /** @type {(row: Row, label: string) => boolean} */
  #hasLabel(row, label) {
    const { spans } = this.#ledger.stateOf(row).version;
    const isUnplaced = (/** @type {number} */ n) => !spans.some((span) => span.source === n);
    return (
      spans.some((x) => x.label === label) ||
      row.slots.some((x, n) => x.label === label && isUnplaced(n))
    );
  }

  /** @type {(row: Row, wanted: string) => boolean} */
  #hasStatus(row, wanted) {
    const { status } = this.#ledger.stateOf(row);
    return status === wanted || (wanted === "unreviewed" && status === "mended");
  }

  /** @type {(row: Row, flag: string) => boolean} */
  #hasFlag(row, flag) {
    const { spans } = this.#ledger.stateOf(row).version;
    if (flag === ":missing")
      return spans.filter((x) => x.source !== undefined).length < row.slots.length;
    if (flag === ":suggested") return row.suggested.length > 0;
    return flag === ":doubtful" ? row.flags.length > 0 : row.flags.includes(flag);
  }
}
