// All the decisions that the page knows. They come in batches: one for each action or loaded set of
// files. The browser keeps each batch under its own name, so no tab ever overwrites another's.
/** @import {Change, Corpus, Decision, Row, Status, Verdict, Version} from "../types.mjs" */
/** @import {Store} from "./storage.mjs" */
import { distinctHeads, heads, live, statusOf, versionOf } from "./decisions.mjs";
import { storedDecisions } from "./files.mjs";
import { groupBy } from "./grouping.mjs";
import { isSame } from "./text.mjs";

/**
 * What the decisions on a sentence add up to.
 * @typedef {object} State
 * @property {Decision[]} heads One for each outcome, so several in a dispute.
 * @property {Status} status
 * @property {Verdict} verdict
 * @property {Version} version In a dispute, this is the run's.
 * @property {boolean} isAudited Whether it was judged as part of the random sample.
 */

const randomId = () =>
  [...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("");

export class DecisionLog {
  /** @type {Map<string, Decision[]>} */
  #batches = new Map();
  /** @type {Map<string, Map<string, Decision>>} The decisions by their row's key, and then by id. */
  #known = new Map();
  /** @type {Map<string, State>} */
  #states = new Map();
  #records;
  by = "";
  isSaved = true;

  /** @param {Corpus} corpus
   * @param {Store} store */
  constructor(corpus, store) {
    this.corpus = corpus;
    this.store = store;
    this.rows = new Map(corpus.rows.map((row) => [row.key, row]));
    this.#records = groupBy(corpus.rows, (row) => row.record);
    const earlier = corpus.rows.flatMap((row) => row.decisions);
    this.#index("earlier rounds", earlier);
    for (const name of store.names()) this.refresh(name);
  }

  get all() {
    return [...this.#known.values()].flatMap((byId) => [...byId.values()]);
  }

  /** The page's rows that have decisions. */
  get decided() {
    return [...this.#known.keys()].flatMap((key) => this.rows.get(key) ?? []);
  }

  /** Returns those of a record's sentences that the page has, in their order.
   * @param {number} record */
  rowsOf(record) {
    return (this.#records.get(record) ?? []).toSorted((a, b) => a.sentence - b.sentence);
  }

  /** Returns the first sentence of a row's record, which decides its classes, if the page has it.
   * @param {Row} row */
  firstOf({ record }) {
    return this.#records.get(record)?.find(({ sentence }) => sentence <= 1);
  }

  /** @param {Row} row */
  decisionsOn(row) {
    return [...(this.#known.get(row.key)?.values() ?? [])];
  }

  /** @param {string} name */
  batch(name) {
    return this.#batches.get(name) ?? [];
  }

  /** Returns the same object until the row's decisions change.
   * @param {Row} row
   * @returns {State} */
  stateOf(row) {
    const cached = this.#states.get(row.key);
    if (cached) return cached;
    const decisions = this.decisionsOn(row);
    const distinct = decisions.length ? distinctHeads(row, decisions) : [];
    const agreed = distinct.length === 1 ? distinct[0] : undefined;
    const isJudged = distinct.some(({ verdict }) => verdict !== "unreviewed");
    const state = {
      heads: distinct,
      status: statusOf(row, distinct),
      verdict: agreed?.verdict ?? "unreviewed",
      version: versionOf(row, agreed),
      isAudited:
        isJudged && live(decisions).some(({ audit }) => audit?.sample === this.corpus.sample),
    };
    this.#states.set(row.key, state);
    return state;
  }

  /** Adds decisions that replace the heads of their rows, and returns the batch's name.
   * @param {Change[]} changes */
  decide(changes) {
    return this.add(
      changes.map((change) => this.#sign(change, heads(this.decisionsOn(change.row)))),
    );
  }

  /** Undoes decisions by adding others, since a saved file may hold them by now.
   * @param {{row: Row, decision: Decision}[]} cancelled */
  cancel(cancelled) {
    const batch = cancelled.map(({ row, decision }) => {
      const version = { ...versionOf(row), spans: [], unlinked: [] };
      return this.#sign({ row, verdict: "undone", version }, [decision]);
    });
    this.add(batch);
  }

  /** Returns those of the decisions that the log lacks, each once.
   * @param {Decision[]} decisions */
  unknown(decisions) {
    const unique = new Map(decisions.map((each) => [`${each.key} ${each.id}`, each]));
    return [...unique.values()].filter(({ key, id }) => !this.#known.get(key)?.has(id));
  }

  /** Stores a batch, and returns its name.
   * @param {Decision[]} batch */
  add(batch) {
    const name = randomId();
    this.#index(name, batch);
    this.store.set(name, batch);
    this.isSaved = false;
    return name;
  }

  /** @param {string} name */
  remove(name) {
    this.store.remove(name);
    this.#forget(name);
  }

  /** Reads a batch from the store, where another tab may have written or removed it.
   * @param {string} name */
  refresh(name) {
    const stored = this.store.get(name);
    if (stored === undefined) this.#forget(name);
    else this.#index(name, storedDecisions(name, stored, this));
  }

  /** Writes every batch again, after the browser's storage has been emptied. */
  storeAgain() {
    for (const [name, batch] of [...this.#batches].slice(1)) this.store.set(name, batch);
  }

  /** @type {(change: Change, replaced: Decision[]) => Decision} */
  #sign({ row, verdict, version, isAudited }, replaced) {
    const { text, spans, unlinked, relabelled, linked, classes } = version;
    /** @type {[number, number, string][]} */
    const shown = row.spans.map(({ start, end, label }) => [start, end, label]);
    const { rank } = row;
    return {
      id: randomId(),
      key: row.key,
      record: row.record,
      by: this.by,
      at: new Date().toISOString().replace(/\.\d+/, ""),
      round: this.corpus.round,
      replaces: replaced.map(({ id }) => id),
      verdict,
      ...(text !== row.text && { text }),
      spans,
      unlinked,
      ...(relabelled.length > 0 && { relabelled }),
      ...(linked.length > 0 && { linked }),
      ...(!isSame(classes, versionOf(row).classes) && { classes }),
      ...(isAudited &&
        rank !== undefined && { audit: { sample: this.corpus.sample, rank, shown } }),
    };
  }

  /** @param {string} name
   * @param {Decision[]} batch */
  #index(name, batch) {
    this.#batches.set(name, batch);
    for (const decision of batch) {
      const byId = this.#known.get(decision.key) ?? new Map();
      this.#known.set(decision.key, byId.set(decision.id, decision));
      this.#states.delete(decision.key);
    }
  }

  /** Drops a batch and indexes the others again, as they may hold some of the same decisions.
   * @param {string} name */
  #forget(name) {
    if (!this.#batches.delete(name)) return;
    this.#known.clear();
    this.#states.clear();
    for (const [other, batch] of this.#batches) this.#index(other, batch);
  }
}
