// Which action a key stands for. Someone who types words has asked for none.

// Milliseconds. Keys so close together may be a word's letters, which go on until a longer pause.
const [CLOSE, PAUSE] = [600, 1200];
const LONGEST = 5; // More shortcuts in a row than this are work, and no word's first letters.

/** A word's letters can be undone, but an undo cannot. So it has no plain letter.
 * @type {Record<string, string>} */
const KEYS = {
  a: "accept",
  x: "reject",
  n: "offer",
  s: "span",
  c: "clear",
  l: "letters",
  k: "up",
  j: "down",
  "+": "add",
  "=": "label",
  "*": "mend",
  "/": "search",
  "Ctrl+z": "undo",
  "Ctrl+s": "save",
  "Ctrl+o": "load",
  Enter: "enter",
  "Shift+Enter": "place",
  Escape: "escape",
  Delete: "remove",
  ArrowUp: "up",
  ArrowDown: "down",
  PageUp: "previous",
  PageDown: "next",
  ArrowLeft: "endLeft",
  ArrowRight: "endRight",
  "Shift+ArrowLeft": "startLeft",
  "Shift+ArrowRight": "startRight",
};

/** @typedef {Pick<KeyboardEvent, "key" | "code" | "ctrlKey" | "metaKey" | "shiftKey">} Press */

/** @param {Press} press */
export const isCharacter = ({ key, ctrlKey, metaKey }) =>
  !ctrlKey &&
  !metaKey &&
  (!/^[A-Z]\w+$/.test(key) || ["Dead", "Process", "Backspace"].includes(key));

/** On an Amharic or Thai keyboard, a letter goes by its position. A capital is no shortcut.
 * @param {Press} press
 * @returns {string | undefined} */
export function actionOf({ key, code, ctrlKey, metaKey, shiftKey }) {
  if (key === "Dead" || key === "Process") return undefined;
  const letter = (/^[a-z]$/i.test(key) ? key : /^Key(.)$/.exec(code)?.[1])?.toLowerCase();
  const isShifted = shiftKey && (letter || key.length > 1);
  return KEYS[`${ctrlKey || metaKey ? "Ctrl+" : ""}${isShifted ? "Shift+" : ""}${letter ?? key}`];
}

/** A word's first letters may be shortcuts. Its next shows that they were not meant. */
export class Typing {
  #last = -Infinity;
  #steps = 0;
  #isTyping = false;
  /** @type {(string | undefined)[]} */
  #run = [];

  /** Gives null for a shortcut. Otherwise, the number of steps that there were before the word.
   * @param {number} time
   * @param {string | undefined} name That of its action, if it is a shortcut.
   * @param {number} steps That could be undone now. */
  press(time, name, steps) {
    const isRepeated = (name === "accept" || name === "reject") && name === this.#run.at(-1);
    const isWork = !this.#isTyping && (isRepeated || this.#run.length > LONGEST);
    if (isWork || time - this.#last > (this.#isTyping ? PAUSE : CLOSE))
      [this.#steps, this.#isTyping, this.#run] = [steps, false, []];
    this.#last = time;
    this.#run.push(name);
    this.#isTyping ||= !name;
    return this.#isTyping ? this.#steps : null;
  }

  /** Whether the word goes on. */
  isAt(/** @type {number} */ time) {
    return this.#isTyping && time - this.#last <= PAUSE;
  }

  /** Anything but a character ends it. */
  end() {
    this.#last = -Infinity;
  }
}
