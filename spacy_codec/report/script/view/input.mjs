// From keys and clicks to actions.
/** @import {Editor} from "../state/editor.mjs" */
/** @import {Action} from "./actions.mjs" */
import { keyName } from "../state/keys.mjs";
import { theDialog } from "./dialogs.mjs";
import { byId } from "./elements.mjs";
import { appliesTo } from "./toolbar.mjs";

const DOUBLE_CLICK = { milliseconds: 500, pixels: 20 };

/** Gives the keys back to the sentences. */
export const focusRows = () => byId("rows").focus({ preventScroll: true });

/** @type {(actions: Action[], editor: Editor, act: (action: Action) => void) => void} */
export function watchKeys(actions, editor, act) {
  let lastKeyInMenu = -Infinity;

  addEventListener("keydown", (event) => {
    if (event.defaultPrevented) return; // A dialog has used it, and may have closed since.
    const [target, name] = [/** @type {Element} */ (event.target), keyName(event)];
    const isFileKey = name === "Ctrl+S" || name === "Ctrl+O";
    if (theDialog().open) {
      // The Enter that opened a dialog is no answer to it, however long it is held.
      if (isFileKey || (event.repeat && name === "Enter")) event.preventDefault();
      const save = /** @type {HTMLElement | null} */ (
        theDialog().querySelector("[data-answer=save]")
      );
      return name === "Ctrl+S" ? save?.click() : undefined;
    }
    if (target.matches("select, input:not([type=checkbox])") && !isFileKey) {
      const isLeaving = (name === "Enter" || name === "Escape") && !event.isComposing;
      const isInMenu = target.matches("select");
      if (isInMenu) lastKeyInMenu = event.timeStamp;
      // A letter that was meant for a sentence must not choose an option.
      if (isLeaving || (isInMenu && /^(Shift\+)?\S$/.test(name))) event.preventDefault();
      return isLeaving ? focusRows() : undefined;
    }
    if (target.matches("button, summary, input") && name === "Enter") {
      return event.repeat ? event.preventDefault() : undefined;
    }
    const bound = actions.filter(({ keys }) => keys?.includes(name));
    const action = bound.find((each) => appliesTo(each, editor)) ?? bound[0];
    if (!action) return;
    event.preventDefault();
    if (event.repeat && !action.repeats) return;
    focusRows();
    act(action);
  });

  // A choice in a filter gives the keys back, unless the arrows are stepping through its options.
  byId("view").addEventListener("change", ({ target, timeStamp }) => {
    const isChoice = /** @type {Element} */ (target).matches("select, [type=checkbox]");
    if (isChoice && timeStamp - lastKeyInMenu > 100) focusRows();
  });
}

/** @type {(actions: Action[], act: (action: Action) => void) => void} */
export function watchButtons(actions, act) {
  /** @type {(event: Event) => Action | undefined} */
  function actionAt({ target }) {
    const pressed = /** @type {Element} */ (target).closest("button");
    return actions.find(({ name }) => name === pressed?.dataset.action);
  }

  // A double click or tap counts once, since its second half lands on whatever the first put there.
  /** @type {{event: MouseEvent, action?: Action, isOnButton: boolean} | undefined} */
  let first;
  const isSecond = (/** @type {MouseEvent} */ { timeStamp, x, y }) =>
    first !== undefined &&
    timeStamp - first.event.timeStamp < DOUBLE_CLICK.milliseconds &&
    Math.hypot(x - first.event.x, y - first.event.y) < DOUBLE_CLICK.pixels;

  /** @param {MouseEvent} event */
  function dropSecondClick(event) {
    if (!event.detail) return; // A key pressed it.
    const [target, action] = [/** @type {Element} */ (event.target), actionAt(event)];
    if (isSecond(event) && !(action?.repeats && action === first?.action)) {
      event.preventDefault();
      return event.stopPropagation();
    }
    // A label passes its click on to its field, which is not a second click.
    const isField = target.closest("label, input, select, textarea");
    first = isField ? undefined : { event, action, isOnButton: Boolean(target.closest("button")) };
  }
  addEventListener("click", dropSecondClick, { capture: true });
  addEventListener("mousedown", (event) => {
    if (first?.isOnButton && isSecond(event)) event.preventDefault(); // It would highlight a word.
  });

  addEventListener("click", (event) => {
    const action = actionAt(event);
    const isControl = /** @type {Element} */ (event.target).closest("button, summary");
    // A control that kept the focus would be pressed again by Space or Enter.
    if (event.detail && isControl && !theDialog().open) focusRows();
    if (action) act(action);
  });
}
