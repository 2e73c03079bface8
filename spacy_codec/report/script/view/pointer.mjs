// The mouse and touch in the list of sentences. They only ever select.
/** @import {Editor} from "../state/editor.mjs" */
import { SENTENCE, afterHighlight, afterTap } from "../state/selection.mjs";
import { union } from "../state/text.mjs";
import { byId, unitOf } from "./elements.mjs";
import { firstShown } from "./list.mjs";

/** Makes the row that holds a node the current one, and returns whether it was that already.
 * @type {(editor: Editor, node: Node) => boolean} */
export function enterRow(editor, node) {
  const shown = [...byId("rows").children].findIndex((pair) => pair.contains(node));
  const position = firstShown(editor) + shown;
  const wasCurrent = position === editor.position;
  if (!wasCurrent) editor.goTo(position);
  return wasCurrent;
}

/** Returns the words of a translation that have at least one letter in the browser's highlight.
 * @type {(target: Element, highlight: Range) => Element[]} */
function highlightedWords(target, highlight) {
  return [...target.querySelectorAll("[data-unit]")].filter((word) => {
    const letters = new Range();
    letters.selectNodeContents(/** @type {Node} */ (word.firstChild));
    return (
      highlight.compareBoundaryPoints(Range.END_TO_START, letters) < 0 &&
      highlight.compareBoundaryPoints(Range.START_TO_END, letters) > 0
    );
  });
}

/** @param {Editor} editor
 * @param {() => void} redraw */
export function watchPointer(editor, redraw) {
  const main = byId("rows");

  // A click on text that is highlighted starts anew, as any other click does.
  main.addEventListener("mousedown", ({ button, detail, shiftKey }) => {
    if (button === 0 && detail === 1 && !shiftKey) getSelection()?.removeAllRanges();
  });

  main.addEventListener("click", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (target === main || target.closest("button") || getSelection()?.type === "Range") return;
    const closest = (/** @type {string} */ selector) => target.closest(`#rows > * > ${selector}`);
    const word = closest(".target [data-unit]");
    const item = parseInt(closest(".entities [data-items]")?.getAttribute("data-items") ?? "");
    const relation = closest("[data-relation]")?.getAttribute("data-relation");
    const wasCurrent = enterRow(editor, target);
    const { selection, items, version } = editor;
    if (word && wasCurrent)
      editor.selection = afterTap(selection, items, version.text, unitOf(word));
    else if (item >= 0) editor.selection = { kind: "span", index: item };
    else if (relation) editor.selection = { kind: "relation", index: Number(relation) };
    else editor.selection = SENTENCE;
    redraw();
  });

  // Dragging highlights text as on any page. The selection follows, so there is never a second one.
  document.addEventListener("selectionchange", () => {
    const highlight = getSelection()?.type === "Range" && getSelection()?.getRangeAt(0);
    if (!highlight || !editor.listed.length || !highlight.intersectsNode(main)) return;
    const targets = [...main.querySelectorAll(":scope > * > .target")];
    const [words, ...others] = targets
      .map((target) => highlightedWords(target, highlight))
      .filter((found) => found.length);
    editor.selection = SENTENCE;
    if (words && !others.length) {
      enterRow(editor, words[0]);
      editor.selection = afterHighlight(editor.items, words.map(unitOf).reduce(union));
    }
    redraw();
  });
}
