// Starts the page, and connects its controls to the editor.
/** @import {Corpus} from "./types.mjs" */
/** @import {Filter} from "./state/finding.mjs" */
/** @import {Action} from "./view/actions.mjs" */
import { Editor, Refusal } from "./state/editor.mjs";
import { Finder } from "./state/finding.mjs";
import { Ledger } from "./state/ledger.mjs";
import { Shelf } from "./state/shelf.mjs";
import { Typing, actionOf, isCharacter } from "./state/typing.mjs";
import { actionsOf, told } from "./view/actions.mjs";
import { theDialog } from "./view/dialogs.mjs";
import { byId, counted, element, isolated } from "./view/elements.mjs";
import { bringIntoSight, draw, isInSight, say } from "./view/list.mjs";
import { watchPointer } from "./view/pointer.mjs";
import { loadFiles } from "./view/transfer.mjs";

/** @type {Corpus} */
const corpus = JSON.parse(byId("corpus").textContent);
const ledger = new Ledger(
  corpus,
  new Shelf(() => localStorage, `spacy-codec:${corpus.header.corpus}:`),
);
const preferences = new Shelf(() => localStorage, "spacy-codec preference:");
const editor = new Editor(ledger, new Finder(ledger));
const typing = new Typing();
const actions = actionsOf(editor, perform);
const focusRows = () => byId("rows").focus({ preventScroll: true });

/** @param {Action} action */
function perform(action) {
  try {
    const message = action();
    say(...(message ? [message] : []));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say(told("fault", error.message));
  }
  draw(editor);
}

/** @param {string} name */
function act(name) {
  const isUnseen = name in actions.onRow && !isInSight();
  const instead = () => told("hint", "This sentence was off the screen. Press again to change it.");
  perform(
    isUnseen ? instead : (actions.onRow[name] ?? actions.moving[name] ?? actions.anywhere[name]),
  );
  if (!(name in actions.anywhere)) bringIntoSight();
}

// Finding

function list() {
  const names = ["search", "record", "label-filter", "status", "flag", "phrase"];
  const [search, record, label, status, flag, phrase] = names.map((name) => byId(name).value);
  /** @type {Filter} */
  const filter = { search, record, label, status, flag, phrase };
  editor.isSampling = byId("sample").checked;
  byId("phrase").hidden = !phrase;
  byId("phrase").replaceChildren("Only “", isolated(phrase), "” ✕");
  perform(() => editor.list(filter));
}

byId("view").addEventListener("input", ({ target }) => {
  if (target !== byId("record")) byId("record").value = "";
  if (target === byId("sample")) preferences.set(`sample ${corpus.sample}`, byId("sample").checked);
  list();
});
byId("view").addEventListener("submit", (event) => event.preventDefault());
byId("view").addEventListener("phrase", (event) => {
  /** @type {HTMLFormElement} */ (document.forms[0]).reset();
  byId("phrase").value = /** @type {CustomEvent} */ (event).detail;
  list();
  byId("view").scrollIntoView();
});
byId("phrase").addEventListener("click", () => {
  byId("phrase").value = "";
  list();
});

// Keys

/** Gives whether the key is a letter of a word. Then the word's earlier letters are undone.
 * @param {KeyboardEvent} event
 * @param {string | undefined} name */
function isTyped(event, name) {
  if (!isCharacter(event)) return event.key === "Enter" && typing.isAt(event.timeStamp);
  // Someone who has clicked on a word and types means to change it.
  const isShortcut = name !== undefined && (!editor.picked || ["add", "letters"].includes(name));
  const steps = typing.press(event.timeStamp, isShortcut ? name : undefined, ledger.steps);
  if (steps === null) return false;
  perform(() => {
    const count = ledger.steps - steps;
    const undone = count ? ` Undid ${counted(count, "change")} that its first letters made.` : "";
    while (ledger.steps > steps) editor.undo();
    return told("hint", `Typing changes nothing here.${undone} To type, press “Edit words”.`);
  });
  return true;
}

addEventListener("keydown", (event) => {
  const target = /** @type {Element} */ (event.target);
  const name = event.altKey ? undefined : actionOf(event);
  const isField = target.matches("select, textarea, input:not([type=checkbox])");
  const isOwnKey = target.matches("button, summary, input") && [" ", "Enter"].includes(event.key);
  if (theDialog().open && name !== "save") return;
  if (isField && ["enter", "escape"].includes(String(name)) && !event.isComposing) {
    event.preventDefault();
    return focusRows();
  }
  if ((isField || isOwnKey) && name !== "save" && name !== "load") return;
  // A lone space scrolls, and says nothing of the keys before it.
  if (event.altKey || (event.key === " " && !typing.isAt(event.timeStamp)) || isTyped(event, name))
    return;
  if (!name) return;
  if (!isCharacter(event)) typing.end();
  event.preventDefault();
  if (event.repeat && ["accept", "reject"].includes(name)) return; // Nobody reads that fast.
  focusRows();
  act(name);
});

// Buttons

addEventListener("click", ({ target, detail }) => {
  const pressed = /** @type {Element} */ (target).closest("button");
  const name = pressed?.dataset.action;
  if (!detail && !name) return;
  typing.end();
  // A button that kept the focus would be pressed again by Space.
  if (detail && pressed && !theDialog().open) focusRows();
  const isDoubled = detail > 1 && (name === "accept" || name === "reject");
  if (name && !isDoubled) act(name);
});
watchPointer(editor, perform);
byId("letters").addEventListener("change", () => act("letters"));
byId("files").addEventListener("change", async () => {
  const messages = await loadFiles([...(byId("files").files ?? [])], ledger);
  byId("files").value = "";
  editor.picked = null;
  say(...messages);
  draw(editor);
});

// Other tabs, and later visits

addEventListener("storage", ({ key }) => {
  const name = key && ledger.shelf.nameOf(key);
  const before = editor.listed.length && ledger.stateOf(editor.row).version.text;
  if (key === null) ledger.storeAgain();
  else if (name) ledger.refresh(name);
  if (editor.listed.length && before !== ledger.stateOf(editor.row).version.text)
    editor.picked = null;
  draw(editor);
});
addEventListener("beforeunload", (event) => {
  if (!ledger.shelf.isWorking && !ledger.isSaved) event.preventDefault();
});

const nameless =
  preferences.get("nameless") ?? `Reviewer ${Math.floor(1000 + 9000 * Math.random())}`;
const sign = () => (ledger.by = byId("name").value.trim().toWellFormed() || nameless);
preferences.set("nameless", nameless);
Object.assign(byId("name"), { value: preferences.get("name") ?? "", placeholder: nameless });
byId("name").addEventListener("input", () => {
  preferences.set("name", byId("name").value);
  sign();
});
sign();

const examples = editor.finder.examples();
for (const entry of document.querySelectorAll("[data-examples]")) {
  const phrases = examples.get(entry.getAttribute("data-examples") ?? "") ?? [];
  entry.append(element("small", "", ...phrases.flatMap((phrase) => [" “", isolated(phrase), "”"])));
}
byId("sample").checked = preferences.get(`sample ${corpus.sample}`) === true;
list();
