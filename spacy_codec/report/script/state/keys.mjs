// The name of a key press, as the table of actions spells it.

/** @typedef {Pick<KeyboardEvent, "key" | "code" | "ctrlKey" | "metaKey" | "shiftKey" | "altKey">} Press */

/** Returns a name such as "A", "Ctrl+Z" or "Shift+ArrowLeft". On an Amharic or Thai keyboard, a
 * letter goes by its position. A press that belongs to an input method has no name.
 * @param {Press} press */
export function keyName({ key, code, ctrlKey, metaKey, shiftKey, altKey }) {
  if (altKey || key === "Dead" || key === "Process") return "";
  const letter = /^[a-z]$/i.test(key) ? key : /^Key(.)$/.exec(code)?.[1];
  const isShifted = shiftKey && (letter || key.length > 1); // Some keyboards need Shift for "+".
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${isShifted ? "Shift+" : ""}${letter?.toUpperCase() ?? key}`;
}
