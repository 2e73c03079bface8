// The listed sentences, the selection, and every change that can be made to what is selected.
// A method that changes something returns a sentence that says what it did.
/** @import {Decision, End, Extent, Label, Row, Span, Verdict, Version} from "../types.mjs" */
/** @import {UndoHistory} from "./history.mjs" */
/** @import {DecisionLog} from "./log.mjs" */
/** @import {Correction, Proposal} from "./propagate.mjs" */
/** @import {Filter} from "./search.mjs" */
/** @import {Selected} from "./selection.mjs" */
import { contentOf, endOf, versionOf } from "./decisions.mjs";
import {
  findOverlap,
  itemsOf,
  nameItem,
  nextCandidate,
  replaceSpan,
  spanAt,
  verdictAfterEdit,
  withText,
} from "./editing.mjs";
import { changesFor } from "./propagate.mjs";
import { describeLink, linksOf, relabelLink, relationKey, toggleLink } from "./relations.mjs";
import { NO_FILTER, SearchIndex } from "./search.mjs";
import { SENTENCE, rangeOf, spansAt } from "./selection.mjs";
import {
  counted,
  extentOf,
  isRightToLeft,
  isSame,
  moveEdge,
  overlaps,
  quoted,
  sliceOf,
  union,
  unitsOf,
} from "./text.mjs";

/** An action that cannot be done. Its message is for the reviewer. */
export class Refusal extends Error {}

/** @param {Row} row */
export const nameRow = ({ record, sentence }) =>
  `Record ${record}${sentence ? `.${sentence}` : ""}`;

export class Editor {
  filter = NO_FILTER;
  /** @type {Row[]} The rows stay listed until the next `list`, whatever is decided on them. */
  listed = [];
  position = 0;
  /** @type {Selected} */
  selection = SENTENCE;
  isByLetters = false;

  /** @param {DecisionLog} log
   * @param {UndoHistory} history */
  constructor(log, history) {
    this.log = log;
    this.history = history;
    this.index = new SearchIndex(log);
  }

  // What is selected

  get row() {
    if (!this.listed.length)
      throw new Refusal("No sentence is listed. Change the search or the filters.");
    return this.listed[this.position];
  }

  get version() {
    return this.log.stateOf(this.row).version;
  }

  get items() {
    return itemsOf(this.row, this.version);
  }

  get links() {
    return linksOf(this.row, this.version);
  }

  get item() {
    return this.items[this.#selected("span").index];
  }

  get span() {
    const { span } = this.item;
    if (!span)
      throw new Refusal(
        "This span is not in the translation. Select its words, and press “Move a span here”.",
      );
    return span;
  }

  get link() {
    return this.links[this.#selected("relation").index];
  }

  get words() {
    return this.#selected("words").range;
  }

  /** The index of the only span that the selected words overlap, if there is just one. */
  get overlapped() {
    const spans = this.selection.kind === "words" ? spansAt(this.items, this.words) : [];
    return spans.length === 1 ? spans[0].index : undefined;
  }

  /** The selection in words. */
  get selectionName() {
    const { selection, row, version } = this;
    if (selection.kind === "span") return `span ${nameItem(row, version, selection.index)}`;
    if (selection.kind === "relation")
      return `relation ${describeLink(this.log, row, version, this.link).name}`;
    if (selection.kind === "words")
      return `words ${quoted(sliceOf(version.text, selection.range))}`;
    return `sentence ${quoted(version.text)}`;
  }

  /** @template {Selected["kind"]} Kind
   * @param {Kind} kind */
  #selected(kind) {
    if (this.selection.kind !== kind) throw new Refusal(`Select the ${kind} first.`);
    return /** @type {Selected & {kind: Kind}} */ (this.selection);
  }

  /** @param {string} text */
  unitsOf(text) {
    return unitsOf(text, this.isByLetters ? "letters" : "words");
  }

  // Selecting

  /** Lists the matching rows, and goes to the one with this key, or else to the first open one.
   * @param {Filter} filter
   * @param {string} [key] */
  list(filter, key) {
    this.filter = filter;
    this.listed = this.index.list(filter);
    const isOpen = (/** @type {Row} */ row) => {
      const { isAudited, verdict } = this.log.stateOf(row);
      return filter.sample ? !isAudited : Boolean(filter.record) || verdict === "unreviewed";
    };
    const position = this.listed.findIndex((row) => row.key === key);
    this.goTo(position < 0 ? this.listed.findIndex(isOpen) : position);
  }

  /** @param {number} position */
  goTo(position) {
    this.position = Math.max(0, Math.min(position, this.listed.length - 1));
    this.selection = SENTENCE;
  }

  /** Goes to a row, even if the filter hides it.
   * @param {Row} row */
  reveal(row) {
    if (!this.listed.includes(row)) this.listed = this.listed.toSpliced(this.position, 0, row);
    this.goTo(this.listed.indexOf(row));
  }

  /** Selects the sentence's next span, and after the last, its relations. */
  selectNext() {
    /** @type {Selected[]} */
    const all = [
      ...this.items.map((_, index) => /** @type {const} */ ({ kind: "span", index })),
      ...this.links.map((_, index) => /** @type {const} */ ({ kind: "relation", index })),
    ];
    if (!all.length)
      throw new Refusal("This sentence has no span. Select words, and press “Add span”.");
    this.selection = all[(all.findIndex((each) => isSame(each, this.selection)) + 1) % all.length];
  }

  selectFirstWord() {
    const [range] = this.unitsOf(this.version.text);
    if (!range) throw new Refusal("There is no translation. Press “Edit words”, and write one.");
    this.selection = { kind: "words", range };
  }

  /** Switches between words and letters. Selected words grow to whole units, so all of them show. */
  toggleLetters() {
    this.isByLetters = !this.isByLetters;
    if (this.selection.kind !== "words") return;
    const units = this.unitsOf(this.version.text).filter((unit) => overlaps(unit, this.words));
    this.selection = { kind: "words", range: units.reduce(union) };
  }

  /** Moves the start (edge 0) or end (1) of the selected span, or of the selected words.
   * @param {0 | 1} edge
   * @param {boolean} isRightward */
  moveEdge(edge, isRightward) {
    const { text } = this.version;
    const [units, isForward] = [this.unitsOf(text), isRightward !== isRightToLeft(text)];
    const range = rangeOf(this.selection, this.items) ?? extentOf(this.span);
    const moved = moveEdge(range, edge, isForward, units);
    if (this.selection.kind === "span") return this.moveSpan(this.selection.index, moved);
    // One selected word slides along, which is the keyboard's way to a distant word.
    const widened = moveEdge(range, edge ? 0 : 1, isForward, units);
    const slid = moveEdge(widened, edge, isForward, units);
    this.selection = {
      kind: "words",
      range: isSame(moved, range) && edge !== Number(isForward) ? slid : moved,
    };
  }

  // Changing the sentence

  /** Records a decision on the current row, which deselects all within it.
   * @param {Verdict} verdict
   * @param {Version} version
   * @param {string} what
   * @param {number} [source] */
  #decide(verdict, version, what, source) {
    const { row } = this;
    const summary = `${nameRow(row)}: ${what}.`;
    const isAudited = Boolean(this.filter.sample);
    this.history.decide([{ row, verdict, version, isAudited }], summary, source);
    this.selection = SENTENCE;
    return summary;
  }

  /** Returns a row's state, unless a dispute has to be settled first. */
  undisputed(row = this.row) {
    const state = this.log.stateOf(row);
    if (state.status === "disputed")
      throw new Refusal(
        `Reviewers disagree on ${nameRow(row).toLowerCase()}. First keep one version.`,
      );
    return state;
  }

  /** @param {Version} version
   * @param {string} what
   * @param {number} [source] */
  #edit(version, what, source) {
    const { verdict, version: old } = this.undisputed();
    if (contentOf(version) === contentOf(old)) throw new Refusal("That changes nothing.");
    const note = verdict === "rejected" ? ". The sentence is no longer rejected" : "";
    return this.#decide(verdictAfterEdit(this.row, verdict, version), version, what + note, source);
  }

  /** Gives the sentence a verdict, and goes to the next.
   * @param {"accepted" | "rejected"} verdict */
  judge(verdict) {
    const { row } = this;
    const isLast = this.position === this.listed.length - 1;
    const losesRecord = verdict === "rejected" && row.sentence > 0 && row.isClassified;
    const what = losesRecord ? "rejected, which leaves out its whole record" : verdict;
    const summary = this.#decide(verdict, this.undisputed().version, what);
    this.goTo(this.position + 1);
    return isLast ? `${summary} That was the last sentence in this list.` : summary;
  }

  reset() {
    return this.#decide("unreviewed", versionOf(this.row), "reset to how it was before the review");
  }

  /** Settles a dispute.
   * @param {Decision} head */
  keep(head) {
    const what = `kept the version of ${quoted(head.by || "an earlier reviewer")}`;
    return this.#decide(head.verdict, versionOf(this.row, head), what);
  }

  /** @param {string} text */
  setText(text) {
    const version = withText(this.row, this.version, text);
    const lost = this.version.spans.length - version.spans.length;
    return this.#edit(
      version,
      `changed the words${lost ? `, which removed ${counted(lost, "span")}` : ""}`,
    );
  }

  /** The row that holds the classes of the current record. */
  get classRow() {
    const first = this.log.firstOf(this.row);
    if (!first)
      throw new Refusal(
        "A class is changed in its record's first sentence, which this page lacks.",
      );
    return first;
  }

  /** From a later sentence of the record, this leaves the first one's verdict as it is.
   * @param {string[]} names */
  setClasses(names) {
    const row = this.classRow;
    const { verdict, version: old } = this.undisputed(row);
    const version = { ...old, classes: names.toSorted() };
    const what = `changed the class from ${quoted(old.classes.join(", "))} to ${quoted(names.join(", "))}`;
    if (row === this.row) return this.#edit(version, what);
    if (isSame(version, old)) throw new Refusal("That changes nothing.");
    const summary = `Record ${row.record}: ${what}.`;
    this.history.decide([{ row, verdict, version }], summary);
    return summary;
  }

  // Changing a span

  /** Puts a span in place of another, or adds it, and selects it.
   * @param {Span | undefined} old
   * @param {Span} span
   * @param {string} what */
  #putSpan(old, span, what) {
    const version = replaceSpan(this.version, old, span);
    const other = findOverlap(this.row, version.spans, span);
    if (other) {
      const words = quoted(sliceOf(version.text, extentOf(other)));
      throw new Refusal(`That would overlap ${words}. Move or remove that span first.`);
    }
    const summary = this.#edit(version, what, span.source);
    this.selection = {
      kind: "span",
      index: this.items.findIndex((item) => isSame(item.span, span)),
    };
    return summary;
  }

  /** @param {number} index
   * @param {Extent} range */
  moveSpan(index, range) {
    const { row, version } = this;
    const item = this.items[index];
    const what = `moved span ${nameItem(row, version, index)} to ${quoted(sliceOf(version.text, range))}`;
    return this.#putSpan(item.span, spanAt(item, range), what);
  }

  resizeSpan() {
    if (this.overlapped === undefined)
      throw new Refusal("To resize a span, select words that overlap it and no other.");
    return this.moveSpan(this.overlapped, this.words);
  }

  nextGuess() {
    const range = nextCandidate(this.row, this.version, this.item);
    if (!range)
      throw new Refusal("There is no other guess. Select the words, and press “Move a span here”.");
    return this.moveSpan(this.#selected("span").index, range);
  }

  /** @param {Label} label */
  addSpan({ name, group }) {
    const what = `added a span ${name} on the ${this.selectionName}`;
    return this.#putSpan(undefined, spanAt({ label: name, group }, this.words), what);
  }

  /** @param {string} label */
  relabelSpan(label) {
    return this.#putSpan(
      this.span,
      { ...this.span, label },
      `changed ${this.selectionName} to ${label}`,
    );
  }

  removeSpan() {
    const { span } = this;
    return this.#edit(
      replaceSpan(this.version, span, undefined),
      `removed ${this.selectionName}`,
      span.source,
    );
  }

  /** Applies the ticked proposals of "Same phrase".
   * @type {(phrase: string, chosen: Proposal[], correction: Correction) => string} */
  propagate(phrase, chosen, correction) {
    const { changes, spans } = changesFor(chosen, correction, this.log);
    if (!spans)
      throw new Refusal("Those sentences have changed in the meantime. Nothing was done.");
    const summary = `Changed ${counted(spans, "span")} of ${quoted(phrase)} in ${counted(changes.length, "sentence")}.`;
    this.history.decide(changes, summary);
    const skipped = chosen.length - spans;
    return skipped ? `${summary} ${skipped} could no longer be changed as shown.` : summary;
  }

  // Changing a relation

  /** Records a version in which a relation is new or has a new label, and selects that relation.
   * @type {(version: Version, index: number, what: string) => string} */
  #putLink(version, index, what) {
    const links = linksOf(this.row, version);
    const twin = links.find(
      (link, n) => n !== index && relationKey(link) === relationKey(links[index]),
    );
    if (twin)
      throw new Refusal(`That relation is listed already${twin.isRemoved ? ". Restore it" : ""}.`);
    const summary = this.#edit(version, what);
    this.selection = { kind: "relation", index };
    return summary;
  }

  /** Adds a relation from the selected span.
   * @param {End} child
   * @param {Label} label */
  addLink(child, { name, group }) {
    const link = { label: name, kind: group, head: endOf(this.span), child };
    const version = { ...this.version, linked: [...this.version.linked, link] };
    const what = `added relation ${describeLink(this.log, this.row, version, link).name}`;
    return this.#putLink(version, this.links.length, what);
  }

  /** @param {string} label */
  relabelLink(label) {
    if (this.link.isRemoved) throw new Refusal("This relation is removed. Restore it first.");
    const version = relabelLink(this.row, this.version, this.link, label);
    return this.#putLink(
      version,
      this.#selected("relation").index,
      `changed ${this.selectionName} to ${label}`,
    );
  }

  /** @param {boolean} isRemoving Whether to remove the relation, or else to restore it. */
  toggleLink(isRemoving) {
    const done = isRemoving ? "removed" : "restored";
    if (Boolean(this.link.isRemoved) === isRemoving) throw new Refusal("That changes nothing.");
    return this.#edit(toggleLink(this.version, this.link), `${done} ${this.selectionName}`);
  }

  // Undo and Redo

  /** Undoes or redoes the last step, and goes to its sentence if it has only one.
   * @param {"undo" | "redo"} direction */
  undoOrRedo(direction) {
    const outcome = this.history[direction]();
    if (!outcome) throw new Refusal(`There is nothing to ${direction} in this tab.`);
    const { summary, changed, blocked, isLoad } = outcome;
    const rows = [...changed, ...blocked];
    if (isLoad) this.list(this.filter, this.listed[this.position]?.key);
    else if (rows.length === 1) this.reveal(rows[0]);
    this.selection = SENTENCE;
    const why = "changed since, in another tab or by a loaded file";
    if (!isLoad && !changed.length)
      throw new Refusal(`Not ${direction}ne, as it has been ${why}. ${summary}`);
    const rest = blocked.length ? ` Not in ${counted(blocked.length, "sentence")} ${why}.` : "";
    return `${direction === "undo" ? "Undone" : "Redone"}. ${summary}${rest}`;
  }
}
