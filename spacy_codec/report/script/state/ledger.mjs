// All the decisions that the page knows. They come in batches: one for each action or loaded set of
// files. The browser keeps each batch under its own name, so no tab ever overwrites another's.
/** @import {Change, Corpus, Decision, Row, Status, Verdict, Version} from "../types.mjs" */
/** @import {Shelf} from "./shelf.mjs" */
import { live, sidesOf, standing, statusOf, versionOf } from "./decisions.mjs";
import { restored } from "./files.mjs";

/** @typedef {{sides: Decision[], status: Status, verdict: Verdict, version: Version, isDrawn: boolean}} State */

const randomId = () =>
  [...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("");

export class Ledger {
  /** @type {Map<string, Decision[]>} */
  #batches = new Map();
  /** @type {Map<string, Map<string, Decision>>} By a row's key, and then by id. */
  #known = new Map();
  /** @type {Map<string, State>} */
  #states = new Map();
  /** @type {{name: string, isLoaded: boolean}[]} What this tab can undo. */
  #steps = [];
  by = "";
  isSaved = true;

  /** @param {Corpus} corpus
   * @param {Shelf} shelf */
  constructor(corpus, shelf) {
    this.corpus = corpus;
    this.shelf = shelf;
    this.rows = new Map(corpus.rows.map((row) => [row.key, row]));
    this.#index(
      "earlier rounds",
      corpus.rows.flatMap((row) => row.decisions),
    );
    for (const name of shelf.names()) this.refresh(name);
  }

  get all() {
    return [...this.#known.values()].flatMap((own) => [...own.values()]);
  }

  /** The listed rows that have decisions. */
  get decided() {
    return [...this.#known.keys()].flatMap((key) => this.rows.get(key) ?? []);
  }

  get steps() {
    return this.#steps.length;
  }

  /** @param {Row} row */
  decisionsOn(row) {
    return [...(this.#known.get(row.key)?.values() ?? [])];
  }

  /** The same object until the row's decisions change. A disputed row shows the run's version.
   * @param {Row} row
   * @returns {State} */
  stateOf(row) {
    const known = this.#states.get(row.key);
    if (known) return known;
    const decisions = this.decisionsOn(row);
    const sides = decisions.length ? sidesOf(row, decisions) : [];
    const agreed = sides.length === 1 ? sides[0] : undefined;
    const isJudged = sides.some((each) => each.verdict !== "unreviewed");
    const state = {
      sides,
      status: statusOf(row, sides),
      verdict: agreed?.verdict ?? "unreviewed",
      version: versionOf(row, agreed),
      isDrawn:
        isJudged && live(decisions).some((each) => each.audit?.sample === this.corpus.sample),
    };
    this.#states.set(row.key, state);
    return state;
  }

  /** One step. Each change replaces all that stands on its row.
   * @param {Change[]} changes */
  decide(changes) {
    const batch = changes.map((change) =>
      this.#signed(change, standing(this.decisionsOn(change.row))),
    );
    this.#steps.push({ name: this.#add(batch), isLoaded: false });
  }

  /** One step, unless none of them is new. Gives those that are.
   * @param {Decision[]} decisions */
  merge(decisions) {
    const unique = new Map(decisions.map((each) => [`${each.key} ${each.id}`, each]));
    const fresh = [...unique.values()].filter(({ key, id }) => !this.#known.get(key)?.has(id));
    if (fresh.length) this.#steps.push({ name: this.#add(fresh), isLoaded: true });
    return fresh;
  }

  /** Our own decisions may be in someone's file by now, so taking them back is a decision too.
   * Loaded ones are only forgotten, since they are not ours to take back. Gives the rows. */
  undo() {
    const step = this.#steps.pop();
    if (!step) return null;
    const batch = this.#batches.get(step.name) ?? [];
    const pairs = batch.flatMap((decision) => {
      const row = this.rows.get(decision.key);
      return row ? [{ row, decision }] : [];
    });
    if (step.isLoaded) {
      this.shelf.remove(step.name);
      this.#forget(step.name);
    } else {
      const undoing = pairs.map(({ row, decision }) => {
        const version = { text: row.text, spans: [], unlinked: [] };
        return this.#signed({ row, verdict: "undone", version }, [decision]);
      });
      this.#add(undoing);
    }
    return { rows: pairs.map(({ row }) => row), isLoaded: step.isLoaded };
  }

  /** Takes over what the shelf has under a name, which another tab may have written or removed.
   * @param {string} name */
  refresh(name) {
    const stored = this.shelf.get(name);
    if (stored === undefined) this.#forget(name);
    else this.#index(name, restored(name, stored, this));
  }

  /** After the browser's storage has been emptied. */
  storeAgain() {
    for (const [name, batch] of [...this.#batches].slice(1)) this.shelf.set(name, batch);
  }

  /** @type {(change: Change, replaced: Decision[]) => Decision} */
  #signed({ row, verdict, version, isDrawn }, replaced) {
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
      replaces: replaced.map((each) => each.id),
      verdict,
      ...(version.text !== row.text && { text: version.text }),
      spans: version.spans,
      unlinked: version.unlinked,
      ...(isDrawn && rank !== undefined && { audit: { sample: this.corpus.sample, rank, shown } }),
    };
  }

  /** @param {Decision[]} batch */
  #add(batch) {
    const name = randomId();
    this.#index(name, batch);
    this.shelf.set(name, batch);
    this.isSaved = false;
    return name;
  }

  /** @param {string} name
   * @param {Decision[]} batch */
  #index(name, batch) {
    this.#batches.set(name, batch);
    for (const each of batch) {
      this.#known.set(each.key, (this.#known.get(each.key) ?? new Map()).set(each.id, each));
      this.#states.delete(each.key);
    }
  }

  /** Other batches may hold some of the same decisions.
   * @param {string} name */
  #forget(name) {
    if (!this.#batches.delete(name)) return;
    this.#known.clear();
    this.#states.clear();
    for (const [other, batch] of this.#batches) this.#index(other, batch);
  }
}
