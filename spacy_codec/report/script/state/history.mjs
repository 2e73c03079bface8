// Undo and Redo. Each tab has its own history, which outlasts a reload.
/** @import {Change, Decision, Row} from "../types.mjs" */
/** @import {DecisionLog} from "./log.mjs" */
/** @import {Store} from "./storage.mjs" */
import { heads, outcomeOf, versionOf } from "./decisions.mjs";

const MAX_STEPS = 500;

/**
 * @typedef {object} Step
 * @property {string} batch The name of its decisions in the log.
 * @property {string} summary What the page said that it did.
 * @property {number} [source] The source span that it changed, if that is all it did.
 * @property {boolean} [isLoad]
 * @property {Decision[]} [unloaded] The decisions of a load that was undone.
 */

/**
 * What Undo or Redo did. The `blocked` rows have been changed since, and were left as they are.
 * @typedef {{summary: string, changed: Row[], blocked: Row[], isLoad?: boolean}} Outcome
 */

export class UndoHistory {
  #log;
  #store;

  /** @param {DecisionLog} log
   * @param {Store} store */
  constructor(log, store) {
    this.#log = log;
    this.#store = store;
    /** @type {Step[]} */
    this.done = store.get("done") ?? [];
    /** @type {Step[]} */
    this.undone = store.get("undone") ?? [];
  }

  /** Makes the changes, as one step.
   * @param {Change[]} changes
   * @param {string} summary
   * @param {number} [source] */
  decide(changes, summary, source) {
    this.#begin({ batch: this.#log.decide(changes), summary, source });
  }

  /** Adds the decisions of loaded files as one step, and returns those that were new.
   * @param {Decision[]} decisions
   * @param {string} summary */
  load(decisions, summary) {
    const unknown = this.#log.unknown(decisions);
    if (unknown.length) this.#begin({ batch: this.#log.add(unknown), summary, isLoad: true });
    return unknown;
  }

  /** Returns whether this source span was changed in the latest steps, which are all on its row.
   * @type {(row: Row, source: number) => boolean} */
  hasJustChanged(row, source) {
    const isElsewhere = (/** @type {Step} */ { batch, isLoad }) =>
      isLoad || this.#log.batch(batch).some(({ key }) => key !== row.key);
    const latest = this.done.slice(this.done.findLastIndex(isElsewhere) + 1);
    return latest.some((step) => step.source === source);
  }

  /** Loaded decisions are other people's, so undoing a load only forgets them.
   * @returns {Outcome | undefined} */
  undo() {
    const step = this.done.pop();
    if (!step) return undefined;
    if (step.isLoad) {
      const unloaded = this.#log.batch(step.batch);
      this.#log.remove(step.batch);
      this.#push(this.undone, { ...step, unloaded });
      return { summary: step.summary, changed: [], blocked: [], isLoad: true };
    }
    const { open, outcome } = this.#partition(step, (row, { id }) =>
      heads(this.#log.decisionsOn(row)).some((head) => head.id === id),
    );
    if (open.length) this.#log.cancel(open);
    this.#push(this.undone, open.length ? step : undefined);
    return outcome;
  }

  /** An undone decision stays undone, so Redo makes a new one with the same content.
   * @returns {Outcome | undefined} */
  redo() {
    const step = this.undone.pop();
    if (!step) return undefined;
    if (step.unloaded) {
      this.#push(this.done, { ...step, batch: this.#log.add(step.unloaded), unloaded: undefined });
      return { summary: step.summary, changed: [], blocked: [], isLoad: true };
    }
    const { open, outcome } = this.#partition(step, (row, { replaces }) => {
      const known = this.#log.decisionsOn(row);
      const before = known.filter(({ id }) => replaces.includes(id));
      return signatureOf(row, before) === signatureOf(row, heads(known));
    });
    const changes = open.map(({ row, decision }) => {
      const { verdict, audit } = decision;
      return { row, verdict, version: versionOf(row, decision), isAudited: Boolean(audit) };
    });
    this.#push(this.done, open.length ? { ...step, batch: this.#log.decide(changes) } : undefined);
    return outcome;
  }

  /** Divides a step's decisions into those that can be undone or redone, and the blocked ones.
   * @param {Step} step
   * @param {(row: Row, decision: Decision) => boolean} isOpen */
  #partition({ batch, summary }, isOpen) {
    const pairs = this.#log.batch(batch).flatMap((decision) => {
      const row = this.#log.rows.get(decision.key);
      return row ? [{ row, decision }] : [];
    });
    const open = pairs.filter(({ row, decision }) => isOpen(row, decision));
    const blocked = pairs.filter((pair) => !open.includes(pair)).map(({ row }) => row);
    return { open, outcome: { summary, changed: open.map(({ row }) => row), blocked } };
  }

  /** @param {Step} step */
  #begin(step) {
    this.undone = [];
    this.#push(this.done, step);
  }

  /** Adds a step, if there is one, to either stack, and stores both.
   * @param {Step[]} stack
   * @param {Step | undefined} step */
  #push(stack, step) {
    if (step) stack.push(step);
    this.#store.set("done", this.done.slice(-MAX_STEPS));
    this.#store.set("undone", this.undone.slice(-MAX_STEPS));
  }
}

/** Returns a string that is equal for two sets of decisions with the same verdicts and outcomes.
 * @type {(row: Row, decisions: Decision[]) => string} */
function signatureOf(row, decisions) {
  const outcomes = decisions.map((decision) => decision.verdict + outcomeOf(row, decision));
  return [...new Set(outcomes)].sort().join();
}
