// Where the reviewer is, and what each action does there. It knows nothing of the document.
/** @import {Decision, Extent, Label, Row, Span, Verdict, Version} from "../types.mjs" */
/** @import {Finder, Filter} from "./finding.mjs" */
/** @import {Ledger} from "./ledger.mjs" */
import { contentOf, versionOf } from "./decisions.mjs";
import {
  itemsOf,
  nextOffer,
  obstacle,
  relinked,
  spanFor,
  swapped,
  verdictAfter,
} from "./editing.mjs";
import {
  extentOf,
  isRightToLeft,
  isSame,
  joined,
  nudged,
  overlaps,
  reaching,
  sliceOf,
  unitsOf,
} from "./text.mjs";

/** An action that cannot be done. Its message is for the reviewer. */
export class Refusal extends Error {}

export class Editor {
  /** @type {Row[]} They stay until the filter changes, whatever is decided on them. */
  listed = [];
  position = 0;
  active = 0; // Among the current row's items: the outlined one.
  /** @type {Extent | null} Words that are picked. That alone changes nothing. */
  picked = null;
  /** @type {Extent | null} A pick that is only there for the arrows to start from. */
  #provisional = null;
  isSampling = false;
  isByLetters = false;

  /** @param {Ledger} ledger
   * @param {Finder} finder */
  constructor(ledger, finder) {
    this.ledger = ledger;
    this.finder = finder;
  }

  get row() {
    if (!this.listed.length)
      throw new Refusal("No sentence is listed. Change the search or the filters.");
    return this.listed[this.position];
  }

  /** That of the current row, if it can be changed. */
  get state() {
    const state = this.ledger.stateOf(this.row);
    if (state.status === "disputed")
      throw new Refusal("Reviewers disagree here. First keep one version.");
    return state;
  }

  get items() {
    return itemsOf(this.row, this.ledger.stateOf(this.row).version);
  }

  get item() {
    const item = this.items[this.active];
    if (!item) throw new Refusal("This sentence has no span. Pick words, and press “Add span”.");
    return item;
  }

  /** @param {string} text */
  unitsOf(text) {
    return unitsOf(text, this.isByLetters ? "letters" : "words");
  }

  // Moving about

  /** A filtered sample would not be a random one.
   * @param {Filter} filter */
  list(filter) {
    this.listed = this.isSampling ? this.finder.sample : this.finder.list(filter);
    const isOpen = (/** @type {Row} */ row) => {
      const { isDrawn, verdict } = this.ledger.stateOf(row);
      return this.isSampling ? !isDrawn : verdict === "unreviewed";
    };
    this.goTo(filter.record && !this.isSampling ? 0 : this.listed.findIndex(isOpen));
  }

  /** Outlines its least confident span.
   * @param {number} position */
  goTo(position) {
    this.position = Math.max(0, Math.min(position, this.listed.length - 1));
    const scores = (this.listed.length ? this.items : []).map(({ span, slot }) =>
      span ? (slot?.offers[0]?.[2] ?? 1) : -1,
    );
    this.outline(Math.max(0, scores.indexOf(Math.min(...scores))));
  }

  /** @param {number} active */
  outline(active) {
    [this.active, this.picked] = [active, null];
  }

  /** Gives what was undone. Its sentence is shown, even if the filter would hide it. */
  undo() {
    const undone = this.ledger.undo();
    if (!undone) throw new Refusal("There is nothing to undo in this tab.");
    const [row, ...others] = undone.rows;
    this.picked = null;
    if (undone.isLoaded || others.length || row === this.listed[this.position]) return undone;
    if (!this.listed.includes(row)) this.listed = this.listed.toSpliced(this.position, 0, row);
    this.goTo(this.listed.indexOf(row));
    return undone;
  }

  // Judging

  /** @param {Verdict} verdict
   * @param {Version} version */
  #decide(verdict, version) {
    this.ledger.decide([{ row: this.row, verdict, version, isDrawn: this.isSampling }]);
    this.picked = null;
  }

  /** Gives whether there is a next sentence.
   * @param {"accepted" | "rejected"} verdict */
  judge(verdict) {
    if (this.picked && verdict === "accepted") {
      this.picked = null;
      throw new Refusal(
        "Not accepted yet: the words that you picked are in no span. To use such words, press “Move here” or “Add span”.",
      );
    }
    const isLast = this.position === this.listed.length - 1;
    this.#decide(verdict, this.state.version);
    this.goTo(this.position + 1);
    return !isLast;
  }

  startOver() {
    if (this.state.status !== "unreviewed") this.#decide("unreviewed", this.row);
  }

  /** Ends a dispute.
   * @param {Decision} side */
  keep(side) {
    this.#decide(side.verdict, versionOf(this.row, side));
  }

  // Editing

  /** @param {Version} version */
  edit(version) {
    const { verdict, version: old } = this.state;
    if (contentOf(version) !== contentOf(old))
      this.#decide(verdictAfter(this.row, verdict, version), version);
    this.outline(Math.max(0, Math.min(this.active, this.items.length - 1)));
  }

  /** @param {Span | undefined} old
   * @param {Span | undefined} span */
  #swap(old, span) {
    const version = swapped(this.state.version, old, span);
    const other = span && obstacle(this.row, version, span);
    if (other) {
      const words = sliceOf(version.text, extentOf(other));
      throw new Refusal(`That would overlap “${words}”. Move or remove that span first.`);
    }
    this.edit(version);
    if (span)
      this.active = Math.max(
        0,
        this.items.findIndex((item) => isSame(item.span, span)),
      );
  }

  /** @param {Extent} place */
  move(place) {
    this.#swap(this.item.span, spanFor(this.item, place));
  }

  remove() {
    this.#swap(this.item.span, undefined);
  }

  offer() {
    const place = nextOffer(this.row, this.state.version, this.item);
    if (!place)
      throw new Refusal("No other free place is on offer. Pick the words, and press “Move here”.");
    this.move(place);
  }

  /** @param {Label} label */
  relabel({ name }) {
    const { span } = this.item;
    this.#swap(span, span && { ...span, label: name });
  }

  /** @param {Label} label
   * @param {Extent} place */
  add({ name, group }, place) {
    this.#swap(undefined, spanFor({ label: name, group }, place));
  }

  /** @param {number} number */
  relink(number) {
    this.edit(relinked(this.state.version, number));
  }

  beginPicking() {
    this.picked = this.#provisional = this.#freeUnit();
  }

  /** The first word that no span has. */
  #freeUnit() {
    const { text, spans } = this.state.version;
    const units = this.unitsOf(text);
    if (!units.length)
      throw new Refusal("There is no translation. Press “Edit words”, and write one.");
    return units.find((unit) => !spans.some((span) => overlaps(extentOf(span), unit))) ?? units[0];
  }

  /** Moves an edge of the picked words, or else of the outlined span. That may have no place yet.
   * @param {0 | 1} side
   * @param {boolean} isRightward */
  nudge(side, isRightward) {
    const { text } = this.state.version;
    const [units, isOnward] = [this.unitsOf(text), isRightward !== isRightToLeft(text)];
    const step = (/** @type {Extent} */ range, /** @type {0 | 1} */ edge) =>
      nudged(range, edge, isOnward, units);
    if (this.picked) {
      // A lone word slides along, which is the quick way to one far off.
      const moved = step(this.picked, side);
      this.picked = isSame(moved, this.picked) ? step(step(moved, side ? 0 : 1), side) : moved;
    } else if (this.item.span) this.move(step(extentOf(this.item.span), side));
    else this.beginPicking();
  }

  // Pointing

  /** The innermost of the items whose spans touch these words, unless the outlined one does.
   * @param {Extent} range */
  #itemsAt(range) {
    const size = (/** @type {Span} */ { start, end }) => end - start;
    const touched = this.items.flatMap(({ span }, n) =>
      span && overlaps(extentOf(span), range) ? [{ span, n }] : [],
    );
    touched.sort(
      (a, b) =>
        Number(b.n === this.active) - Number(a.n === this.active) || size(a.span) - size(b.span),
    );
    return touched.map(({ n }) => n);
  }

  /** A tap or a click, which never changes anything: it outlines a span or picks words.
   * @param {Extent} unit
   * @param {boolean} isArriving Whether it is what made this row the current one.
   * @param {boolean} isRepeated Whether it is the second of a double-click. */
  tap(unit, isArriving, isRepeated) {
    const [touched] = this.#itemsAt(unit);
    const isReleasing = this.picked && overlaps(this.picked, unit) && !isRepeated;
    if (this.picked && this.picked === this.#provisional) this.picked = unit;
    else if (this.picked) this.picked = isReleasing ? null : joined(this.picked, unit);
    else if (touched !== undefined) this.active = touched;
    else if (!isArriving) this.picked = unit;
  }

  /** A Shift-click.
   * @param {Extent} unit */
  reach(unit) {
    const span = this.items[this.active]?.span;
    if (span && !this.picked) this.move(reaching(extentOf(span), unit));
    else this.picked = reaching(this.picked ?? unit, unit);
  }

  /** Moves the span that it starts on, or the only one that it touches. Otherwise it picks.
   * @param {Extent} first
   * @param {Extent} last */
  drag(first, last) {
    const range = joined(first, last);
    const touched = this.#itemsAt(range);
    const dragged = this.#itemsAt(first)[0] ?? (touched.length === 1 ? touched[0] : undefined);
    if (dragged === undefined) return void (this.picked = range);
    this.outline(dragged);
    this.move(range);
  }
}
