// Starts the page, and connects its controls to the editor.
/** @import {Corpus} from "./types.mjs" */
/** @import {Filter} from "./state/search.mjs" */
/** @import {Action, Run} from "./view/actions.mjs" */
import { Editor, Refusal } from "./state/editor.mjs";
import { UndoHistory } from "./state/history.mjs";
import { DecisionLog } from "./state/log.mjs";
import { NO_FILTER } from "./state/search.mjs";
import { SENTENCE } from "./state/selection.mjs";
import { Store } from "./state/storage.mjs";
import { quoted } from "./state/text.mjs";
import { actionsOf } from "./view/actions.mjs";
import { byId, element } from "./view/elements.mjs";
import { focusRows, watchButtons, watchKeys } from "./view/input.mjs";
import { drawList, isSelectionVisible, scrollToSelection } from "./view/list.mjs";
import { enterRow, watchPointer } from "./view/pointer.mjs";
import { appliesTo, buildToolbar, drawToolbar, showMessages } from "./view/toolbar.mjs";
import { loadFiles } from "./view/transfer.mjs";

/** @type {Corpus} */
const corpus = JSON.parse(byId("corpus").textContent);
const pageName = `${corpus.header.corpus} ${corpus.round}`;
const tabStore = new Store(() => sessionStorage, `spacy-codec tab ${pageName}:`);
const preferences = new Store(() => localStorage, "spacy-codec preference:");
const log = new DecisionLog(
  corpus,
  new Store(() => localStorage, `spacy-codec:${corpus.header.corpus}:`),
);
const editor = new Editor(log, new UndoHistory(log, tabStore));
const actions = actionsOf({ editor, perform });
const filterFields = /** @type {(keyof Filter)[]} */ (Object.keys(NO_FILTER));

function draw() {
  drawList(editor);
  drawToolbar(editor);
  const { filter, listed, position } = editor;
  for (const name of filterFields) {
    if (name === "sample") byId(name).checked = Boolean(filter.sample);
    else if (byId(name).value !== filter[name]) byId(name).value = filter[name];
  }
  // A reload returns to this tab's view, and a later visit to the last view of any tab.
  const view = { filter, key: listed[position]?.key };
  tabStore.set("view", view);
  preferences.set(`view ${pageName}`, view);
}

/** Does something, says what it did or why it was refused, and draws the result.
 * @param {Run} run */
function perform(run) {
  try {
    const said = [run() ?? []].flat();
    showMessages(
      said.map((part) => (typeof part === "string" ? { kind: "done", parts: [part] } : part)),
    );
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    showMessages([{ kind: "fault", parts: [error.message] }]);
  }
  draw();
}

/** Runs an action, if its kind of selection is made and can be seen.
 * @param {Action} action */
function act(action) {
  const { label, on = [], staysPut } = action;
  getSelection()?.removeAllRanges();
  perform(() => {
    if (!appliesTo(action, editor)) {
      const needed = on.includes("sentence") ? "press “Deselect”" : `select the ${on.join(" or ")}`;
      throw new Refusal(`“${label}” is not for the ${editor.selectionName}. First ${needed}.`);
    }
    if (on.length && !isSelectionVisible())
      return { kind: "hint", parts: [`The selection was off the screen. Press “${label}” again.`] };
    return action.run();
  });
  if (!staysPut) scrollToSelection(true);
}

buildToolbar(actions);
watchKeys(actions, editor, act);
watchButtons(actions, act);
watchPointer(editor, () => perform(() => {}));
// A tap brings up other tools, which may cover what it selected.
byId("rows").addEventListener("click", ({ target }) => {
  const { keep } = /** @type {HTMLElement} */ (target).dataset;
  if (keep) {
    enterRow(editor, /** @type {Node} */ (target));
    perform(() => editor.keep(log.stateOf(editor.row).heads[Number(keep)]));
    focusRows();
  }
  if (editor.selection.kind !== "sentence") scrollToSelection(false);
});

// Filters and files

/** @param {Event} event */
function applyFilter({ target }) {
  const { id, type, value, checked } = /** @type {HTMLInputElement} */ (target);
  const chosen = type === "checkbox" && !checked ? "" : value;
  if (chosen !== editor.filter[/** @type {keyof Filter} */ (id)])
    perform(() => editor.list({ ...editor.filter, record: "", [id]: chosen }));
}
for (const type of ["input", "change"]) byId("view").addEventListener(type, applyFilter);
byId("view").addEventListener("submit", (event) => event.preventDefault());
byId("files").addEventListener("change", async () => {
  const reading = [...(byId("files").files ?? [])].map(async (file) => ({
    name: file.name,
    text: await file.text(),
  }));
  const files = await Promise.all(reading);
  byId("files").value = "";
  perform(() => loadFiles(files, editor));
});

// The reviewer's name, other tabs, and later visits

function showName() {
  const fallback =
    preferences.get("nameless") ?? `Reviewer ${Math.floor(1000 + 9000 * Math.random())}`;
  preferences.set("nameless", fallback);
  Object.assign(byId("name"), { value: preferences.get("name") ?? "", placeholder: fallback });
  sign();
}

function sign() {
  log.by = byId("name").value.trim().toWellFormed() || byId("name").placeholder;
}

byId("name").addEventListener("input", () => {
  preferences.set("name", byId("name").value);
  sign();
});

addEventListener("storage", ({ key }) => {
  if (key === null) return log.storeAgain();
  if (preferences.nameOf(key) === "name") return showName();
  const batch = log.store.nameOf(key);
  if (!batch) return;
  const currentHeads = () => editor.listed.length && JSON.stringify(log.stateOf(editor.row).heads);
  const before = currentHeads();
  log.refresh(batch);
  if (currentHeads() !== before) {
    editor.selection = SENTENCE;
    showMessages([{ kind: "hint", parts: ["Another tab has changed this sentence."] }]);
  }
  drawList(editor);
  drawToolbar(editor);
});
addEventListener("beforeunload", (event) => {
  if (!log.store.isWorking && !log.isSaved) event.preventDefault();
});
addEventListener("resize", () => drawToolbar(editor));

const examples = editor.index.examples();
for (const entry of document.querySelectorAll("[data-examples]")) {
  const phrases = examples.get(entry.getAttribute("data-examples") ?? "") ?? [];
  entry.append(element("small", "", ...phrases.map((phrase) => ` ${quoted(phrase)}`)));
}

const lastView = tabStore.get("view") ?? preferences.get(`view ${pageName}`);
const isSmallScreen = matchMedia("(max-width: 40em), (max-height: 30em)").matches;
editor.list({ ...NO_FILTER, ...lastView?.filter }, lastView?.key);
byId("help").toggleAttribute("open", !isSmallScreen);
byId("finder").toggleAttribute(
  "open",
  !isSmallScreen || Object.values(editor.filter).some(Boolean),
);
history.scrollRestoration = "manual";
showName();
draw();
scrollToSelection(true);
