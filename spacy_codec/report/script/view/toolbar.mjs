// The bar under the sentences: what was done, what is selected, and the buttons for that.
/** @import {Editor} from "../state/editor.mjs" */
/** @import {Action} from "./actions.mjs" */
import { nameRow } from "../state/editor.mjs";
import { button, byId, element } from "./elements.mjs";

/** @typedef {{kind: "done" | "fault" | "hint", parts: (Node | string)[]}} Message */

/** @type {Record<string, string>} */
const KEY_SIGNS = {
  "Shift+": "⇧",
  ArrowLeft: "←",
  ArrowRight: "→",
  Enter: "⏎",
  Delete: "Del",
  Escape: "Esc",
};

/** @type {Map<Action, HTMLElement>} */
const actionButtons = new Map();

/** @param {Action[]} actions */
export function buildToolbar(actions) {
  for (const action of actions) {
    const { name, label, bar, keys } = action;
    if (!bar) continue;
    const key = keys?.[0].replace(/Shift\+|\w+/g, (part) => KEY_SIGNS[part] ?? part);
    const made = button({ action: name }, label, key ? element("kbd", "", key) : "");
    actionButtons.set(action, byId(bar).appendChild(made));
  }
}

/** @type {(action: Action, editor: Editor) => boolean} */
export const appliesTo = ({ on }, { listed, selection }) =>
  !on || (listed.length > 0 && on.includes(selection.kind));

/** @param {Editor} editor */
function progressOf({ index, log, filter }) {
  const { accepted, corrected, rejected, disputed } = index.counts();
  const { inOrder, beyond } = index.audited();
  const number = (/** @type {number} */ n) => n.toLocaleString("en");
  const parts = [
    `${number(accepted + corrected + rejected)} of ${number(log.corpus.sentences)} reviewed`,
    disputed && `⚠ ${number(disputed)} disputed`,
    (filter.sample || inOrder + beyond) && `Sample: ${inOrder} judged`,
    beyond && `⚠ ${beyond} more will count once you judge number ${inOrder + 1}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** Shows the tools for the selection. The verdicts' bar keeps all its buttons, so they never move.
 * @param {Editor} editor */
export function drawToolbar(editor) {
  for (const [action, made] of actionButtons) {
    const applies = appliesTo(action, editor);
    made.hidden = action.bar !== "verdicts" && !(applies && (action.isShown?.() ?? true));
    made.ariaDisabled = String(!(applies && (action.isEnabled?.() ?? true)));
    if (action.isPressed) made.ariaPressed = String(action.isPressed());
  }
  const selected = editor.listed.length
    ? [element("span", "", `${nameRow(editor.row)}: `), editor.selectionName]
    : ["Nothing is selected"];
  byId("selection").replaceChildren(...selected);
  byId("progress").textContent = progressOf(editor);
  byId("unstored").hidden = editor.log.store.isWorking;
  document.documentElement.style.setProperty("--dock", `${byId("dock").offsetHeight}px`);
}

/** @param {Message[]} messages */
export function showMessages(messages) {
  const signs = { done: "✓ ", fault: "⚠ ", hint: "" };
  byId("message").replaceChildren(
    ...messages.map(({ kind, parts }) => element("p", kind, signs[kind], ...parts)),
  );
}
