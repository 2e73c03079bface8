// The table of everything that a button or a key can do.
/** @import {Editor} from "../state/editor.mjs" */
/** @import {Selected} from "../state/selection.mjs" */
/** @import {Message} from "./toolbar.mjs" */
import { SENTENCE } from "../state/selection.mjs";
import { byId } from "./elements.mjs";
import { PAGE, firstShown } from "./list.mjs";
import {
  promptClass,
  promptMove,
  promptNewRelation,
  promptNewSpan,
  promptRelationLabel,
  promptReset,
  promptSamePhrase,
  promptSpanLabel,
  promptWords,
  searchedSpan,
} from "./prompts.mjs";
import { saveFile } from "./transfer.mjs";

/** @typedef {() => string | Message | (string | Message)[] | void} Run A string says what was done. */
/** @typedef {{editor: Editor, perform: (run: Run) => void}} Page */

/**
 * @typedef {object} Action
 * @property {string} name
 * @property {string} label
 * @property {Run} run
 * @property {string[]} [keys] The first is shown on its button.
 * @property {Selected["kind"][]} [on] The selections that it acts on, which have to be in view.
 * @property {"status-bar" | "tools" | "verdicts"} [bar] Where the toolbar has its button.
 * @property {unknown[]} [needs] Labels without which the page does not have it.
 * @property {boolean} [repeats] Whether a double click or a held key does it again.
 * @property {boolean} [staysPut] Whether it leaves the page scrolled as it is.
 * @property {() => boolean} [isShown]
 * @property {() => boolean} [isEnabled]
 * @property {() => boolean} [isPressed]
 */

/** Where actions share a key, the one for the present selection runs.
 * @param {Page} page
 * @returns {Action[]} */
export function actionsOf(page) {
  const { editor } = page;
  const { log, history } = editor;
  const { classes, relationLabels } = log.corpus;

  /** @type {(edge: 0 | 1, isRightward: boolean) => Action} */
  const edgeAction = (edge, isRightward) => ({
    name: `${edge ? "end" : "start"}${isRightward ? "Right" : "Left"}`,
    label: `${edge ? "End" : "Start"} ${isRightward ? "→" : "←"}`,
    keys: [`${edge ? "" : "Shift+"}Arrow${isRightward ? "Right" : "Left"}`],
    on: ["words", "span"],
    repeats: true,
    run: () => editor.moveEdge(edge, isRightward),
  });

  // With only the sentence selected, as after a removal, every tool asks before it changes anything.
  /** @type {Action[]} */
  // prettier-ignore
  const tools = [
    edgeAction(0, false), edgeAction(0, true), edgeAction(1, false), edgeAction(1, true),
    { name: "letters", label: "By letters", keys: ["L"], on: ["sentence", "words", "span"],
      run: () => editor.toggleLetters(), isPressed: () => editor.isByLetters,
      isShown: () => editor.isByLetters || editor.selection.kind !== "sentence" },
    { name: "resize", label: "Resize span", keys: ["Shift+Enter"], on: ["words"],
      run: () => editor.resizeSpan(), isEnabled: () => editor.overlapped !== undefined },
    { name: "move", label: "Move a span here", keys: ["M"], on: ["words"],
      run: () => promptMove(page) },
    { name: "add", label: "Add span", keys: ["+"], on: ["words"], run: () => promptNewSpan(page) },
    { name: "guess", label: "Next guess", keys: ["N"], on: ["span"], repeats: true,
      run: () => editor.nextGuess() },
    { name: "label", label: "Change label", keys: ["="], on: ["span"],
      run: () => promptSpanLabel(page) },
    { name: "remove", label: "Remove span", keys: ["Delete"], on: ["span"],
      run: () => editor.removeSpan() },
    { name: "link", label: "Add relation", keys: ["+"], on: ["span"],
      run: () => promptNewRelation(page), needs: relationLabels },
    { name: "relabel", label: "Change label", keys: ["="], on: ["relation"],
      run: () => promptRelationLabel(page) },
    { name: "unlink", label: "Remove relation", keys: ["Delete"], on: ["relation"],
      run: () => editor.toggleLink(true), isShown: () => !editor.link.isRemoved },
    { name: "restore", label: "Restore relation", keys: ["+"], on: ["relation"],
      run: () => editor.toggleLink(false), isShown: () => Boolean(editor.link.isRemoved) },
    { name: "phrase", label: "Same phrase", keys: ["*"], on: ["span", "sentence"],
      run: () => promptSamePhrase(page),
      isShown: () => editor.selection.kind === "span" || searchedSpan(editor) >= 0 },
    { name: "words", label: "Edit words", keys: ["Enter"], on: ["sentence", "words", "span"],
      run: () => promptWords(page) },
    { name: "class", label: "Change class", keys: ["="], on: ["sentence"],
      run: () => promptClass(page), needs: classes },
    { name: "reset", label: "Reset sentence", on: ["sentence"], run: () => promptReset(page),
      isEnabled: () => log.stateOf(editor.row).status !== "unreviewed" },
  ];

  // Selected words are a correction that has not been made yet, so no verdict passes over them.
  /** @type {Action[]} */
  // prettier-ignore
  const verdicts = [
    { name: "accept", label: "Accept", keys: ["A"], on: ["sentence", "span", "relation"],
      run: () => editor.judge("accepted") },
    { name: "reject", label: "Reject", keys: ["X"], on: ["sentence", "span", "relation"],
      run: () => editor.judge("rejected") },
    { name: "undo", label: "Undo", keys: ["Ctrl+Z"], repeats: true,
      run: () => editor.undoOrRedo("undo"), isEnabled: () => history.done.length > 0 },
    { name: "redo", label: "Redo", keys: ["Ctrl+Y", "Ctrl+Shift+Z"], repeats: true,
      run: () => editor.undoOrRedo("redo"), isEnabled: () => history.undone.length > 0 },
    { name: "save", label: "Save", keys: ["Ctrl+S"], staysPut: true, run: () => saveFile(log) },
  ];

  /** @type {Action[]} */
  // prettier-ignore
  const navigation = [
    { name: "deselect", label: "Deselect", keys: ["Escape"], bar: "status-bar", staysPut: true,
      run: () => void (editor.selection = SENTENCE),
      isShown: () => editor.selection.kind !== "sentence" },
    { name: "nextSpan", label: "Next span", keys: ["S"], repeats: true,
      run: () => editor.selectNext() },
    { name: "firstWord", label: "First word", keys: ["ArrowRight", "ArrowLeft"],
      on: ["sentence", "relation"], run: () => editor.selectFirstWord() },
    { name: "up", label: "Previous sentence", keys: ["ArrowUp", "K"], repeats: true,
      run: () => editor.goTo(editor.position - 1) },
    { name: "down", label: "Next sentence", keys: ["ArrowDown", "J"], repeats: true,
      run: () => editor.goTo(editor.position + 1) },
    { name: "previous", label: "Previous page", keys: ["PageUp"], repeats: true,
      run: () => editor.goTo(firstShown(editor) - PAGE) },
    { name: "next", label: "Next page", keys: ["PageDown"], repeats: true,
      run: () => editor.goTo(firstShown(editor) + PAGE) },
    { name: "search", label: "Search", keys: ["/"], staysPut: true,
      run: () => { byId("finder").toggleAttribute("open", true); byId("search").focus(); } },
    { name: "load", label: "Load corrections", keys: ["Ctrl+O"], staysPut: true,
      run: () => byId("files").click() },
  ];

  return [
    ...tools.map((action) => /** @type {Action} */ ({ ...action, bar: "tools" })),
    ...verdicts.map((action) => /** @type {Action} */ ({ ...action, bar: "verdicts" })),
    ...navigation,
  ].filter(({ needs }) => !needs || needs.length > 0);
}
