// Questions to the reviewer. Each gives an answer only when its own button is pressed.
/** @import {Label, Row, Version} from "../types.mjs" */
/** @import {Ledger} from "../state/ledger.mjs" */
/** @import {Case, Look, Remedy} from "../state/mending.mjs" */
import { ENTS } from "../state/decisions.mjs";
import { reworded } from "../state/editing.mjs";
import { extentOf, isBlank, isRightToLeft, sliceOf } from "../state/text.mjs";
import { button, byId, counted, element, isolated } from "./elements.mjs";
import { drawTarget } from "./sentence.mjs";

/** @type {Record<Remedy, string>} */
const REMEDIES = {
  same: "nothing to change",
  move: "move the span to those words",
  label: "change the label",
  remove: "remove the span",
  rewrite: "rewrite the translation's words",
  stuck: "fix it by hand, as those words are missing or taken",
  closed: "rejected or disputed",
};

export const theDialog = () => /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));

/** The second half of a double tap would land on whatever lay under the dialog.
 * @param {MouseEvent} first */
function absorbEcho(first) {
  const absorb = (/** @type {MouseEvent} */ event) => {
    const away = Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY);
    if (first.detail && event.detail && away < 20) event.stopPropagation();
  };
  addEventListener("click", absorb, { capture: true, signal: AbortSignal.timeout(400) });
}

/** @param {(Node | string)[]} heading
 * @param {HTMLElement[]} body
 * @param {HTMLElement[]} buttons
 * @param {(answer: string) => void} onAnswer Gets the `answer` of the button that was pressed. */
function ask(heading, body, buttons, onAnswer) {
  const dialog = theDialog();
  const footer = element("footer", "", ...buttons, button({ answer: "" }, "Cancel"));
  dialog.replaceChildren(element("h2", "", ...heading), element("div", "", ...body), footer);
  dialog.onclick = (event) => {
    const answer = /** @type {Element} */ (event.target).closest("button")?.dataset.answer;
    // The second half of the double-click that opened it is no answer.
    if (answer === undefined || event.detail > 1) return;
    dialog.close();
    absorbEcho(event);
    byId("rows").focus({ preventScroll: true });
    if (answer) onAnswer(answer);
  };
  dialog.onkeydown = (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault(); // Nor is the key that did.
  };
  dialog.oncancel = null;
  dialog.showModal();
}

/** @param {string} words
 * @param {Label[]} labels
 * @param {string | undefined} current
 * @param {(label: Label) => void} onChoice */
export function askLabel(words, labels, current, onChoice) {
  const choices = labels.map(({ name, group, meaning }, n) => {
    const notes = [name === current && "now", group !== ENTS && group, meaning].filter(Boolean);
    return button(
      { answer: n },
      element("strong", "", isolated(name)),
      element("small", "", notes.join(" · ")),
    );
  });
  const list = element("div", "choices", ...choices);
  list.onkeydown = ({ key }) => {
    const at = choices.indexOf(/** @type {HTMLElement} */ (document.activeElement));
    const onward = labels.map((_, n) => (at + 1 + n) % labels.length);
    const named = onward.find(
      (n) => key.length === 1 && labels[n].name.toLowerCase().startsWith(key.toLowerCase()),
    );
    choices[{ ArrowDown: onward[0], ArrowUp: onward.at(-2) }[key] ?? named ?? at]?.focus();
  };
  ask(["The label of “", isolated(words), "”"], [list], [], (answer) =>
    onChoice(labels[Number(answer)]),
  );
  choices[labels.findIndex(({ name }) => name === current)]?.focus();
}

/** @param {Row} row
 * @param {Version} version
 * @param {(version: Version) => void} onDone */
export function askWords(row, version, onDone) {
  const field = Object.assign(document.createElement("textarea"), {
    value: version.text,
    rows: 3,
    spellcheck: false,
  });
  const [preview, done, untouched] = [
    element("div", "codec-pair"),
    button({ answer: "done" }, "Use these words"),
    field.value,
  ];
  field.ariaLabel = "The translation";
  let result = version;
  field.oninput = () => {
    const lines = version.text.includes("\n") ? field.value : field.value.replace(/\s*\n\s*/g, " ");
    result =
      field.value === untouched ? version : reworded(row, version, lines.trim().toWellFormed());
    const lost = version.spans.length - result.spans.length;
    const warning = isBlank(result.text)
      ? "⚠ A translation cannot be empty. To leave the sentence out, reject it."
      : lost &&
        `⚠ ${counted(lost, "span")} will be removed. You can place ${lost > 1 ? "them" : "it"} again.`;
    preview.replaceChildren(drawTarget(row, result), warning ? element("p", "fault", warning) : "");
    field.dir = isRightToLeft(field.value) ? "rtl" : "ltr";
    done.toggleAttribute("disabled", isBlank(result.text));
  };
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || event.shiftKey) return;
    event.preventDefault();
    if (!event.repeat) done.click();
  };
  field.dispatchEvent(new Event("input"));
  const source = Object.assign(element("p", "source", row.source), { dir: "auto" });
  ask(["Edit the translation"], [source, field, preview], [done], () => onDone(result));
  theDialog().oncancel = (event) => field.value === untouched || event.preventDefault();
  field.setSelectionRange(field.value.length, field.value.length);
}

/** @param {Look} look */
const drawLook = (look) =>
  look ? ["“", isolated(look.words), "” ", isolated(look.label)] : ["no span"];

/** Changing someone's verdict or the translation's words takes a tick.
 * @param {string} phrase
 * @param {Look} model
 * @param {Case[]} cases
 * @param {Ledger} ledger
 * @param {(chosen: Case[] | null) => void} onDone Gets null if they are only to be listed. */
export function askMending(phrase, model, cases, ledger, onDone) {
  const boxes = cases.map(({ remedy, isReviewed }) => {
    const disabled = ["same", "stuck", "closed"].includes(remedy);
    const checked = !disabled && !isReviewed && remedy !== "rewrite";
    return Object.assign(document.createElement("input"), { type: "checkbox", disabled, checked });
  });
  const entries = cases.map(({ look, remedy, isReviewed, uses }, n) => {
    const { version } = ledger.stateOf(uses[0].row);
    const span = version.spans.find(({ source }) => source === uses[0].source);
    const [start, end] = span ? extentOf(span) : [0, 40];
    const near = sliceOf(version.text, [Math.max(0, start - 40), end + 40]);
    const example = near === version.text ? near : `…${near}…`;
    const what = `${counted(uses.length, isReviewed ? "reviewed place" : "place")}: ${REMEDIES[remedy]}`;
    const about = [
      element("strong", "", ...drawLook(look)),
      ` in ${what}`,
      element("small", "", isolated(example)),
    ];
    return element("label", "case", boxes[n], element("span", "", ...about));
  });
  const chosen = () => cases.filter((_, n) => boxes[n].checked);
  const mend = button({ answer: "mend" });
  const list = element("div", "", ...entries);
  list.onchange = () => {
    const count = chosen().reduce((sum, { uses }) => sum + uses.length, 0);
    mend.textContent = `Fix ${counted(count, "place")}`;
    mend.toggleAttribute("disabled", !count);
  };
  list.dispatchEvent(new Event("change"));
  const intro = element(
    "p",
    "",
    "In this sentence it is ",
    element("strong", "", ...drawLook(model)),
    ". Make the ticked places the same:",
  );
  const buttons = [mend, button({ answer: "list" }, "Show every sentence")];
  ask(["“", isolated(phrase), "” everywhere"], [intro, list], buttons, (answer) =>
    onDone(answer === "mend" ? chosen() : null),
  );
}
