// Dialogs. Each changes something only when one of its own labelled buttons is pressed.
/** @import {Row, Version} from "../types.mjs" */
/** @import {Projected, Proposal} from "../state/propagate.mjs" */
import { withText } from "../state/editing.mjs";
import { nameRow } from "../state/editor.mjs";
import { groupBy } from "../state/grouping.mjs";
import { projectedOf } from "../state/propagate.mjs";
import { counted, isBlank, isRightToLeft, quoted } from "../state/text.mjs";
import { button, byId, checkbox, element, isolated } from "./elements.mjs";
import { drawTarget } from "./sentence.mjs";

/** @typedef {{name: string, note?: string}} Choice */

export const theDialog = () => /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));

/** Opens the dialog with the focus on its heading, so that no key has a default answer.
 * @param {string} title
 * @param {HTMLElement[]} body
 * @param {HTMLElement[]} buttons
 * @param {(answer: string) => void} onAnswer Gets the `answer` of the button that was pressed. */
function ask(title, body, buttons, onAnswer) {
  const dialog = theDialog();
  const heading = Object.assign(element("h2", "", title), { tabIndex: -1, autofocus: true });
  const footer = element("footer", "", ...buttons, button({ answer: "" }, "Cancel"));
  dialog.replaceChildren(heading, ...body, footer);
  dialog.onclick = (event) => {
    const answer = /** @type {Element} */ (event.target).closest("button")?.dataset.answer;
    if (answer === undefined) return;
    dialog.close();
    byId("rows").focus({ preventScroll: true });
    if (answer) onAnswer(answer);
  };
  dialog.oncancel = dialog.onkeydown = null;
  dialog.showModal();
}

/** Asks for one of some choices. The arrows and a choice's first letter move the focus to it.
 * @type {(title: string, choices: Choice[], onChoice: (index: number) => void) => void} */
export function askChoice(title, choices, onChoice) {
  const buttons = choices.map(({ name, note }, index) =>
    button(
      { answer: index },
      element("strong", "", isolated(name)),
      element("small", "", note ?? ""),
    ),
  );
  ask(title, [element("div", "choices", ...buttons)], [], (answer) => onChoice(Number(answer)));
  theDialog().onkeydown = ({ key }) => {
    const at = buttons.indexOf(/** @type {HTMLElement} */ (document.activeElement));
    const following = choices.map((_, n) => (at + 1 + n) % choices.length);
    const named = following.find(
      (n) => key.length === 1 && choices[n].name.toLowerCase().startsWith(key.toLowerCase()),
    );
    const stepped = { ArrowDown: following[0], ArrowUp: following.at(at < 0 ? -1 : -2) }[key];
    buttons[stepped ?? named ?? at]?.focus();
  };
}

/** Asks for any number of a corpus's classes.
 * @type {(title: string, names: string[], current: string[], onDone: (names: string[]) => void) => void} */
export function askClasses(title, names, current, onDone) {
  const boxes = names.map((name) => checkbox(current.includes(name)));
  const options = names.map((name, n) => element("label", "option", boxes[n], isolated(name)));
  const done = button({ answer: "done" }, "Use these classes");
  ask(title, options, [done], () => onDone(names.filter((_, n) => boxes[n].checked)));
}

/** Asks for a new translation, and previews where the spans will be.
 * @param {Row} row
 * @param {Version} version
 * @param {(text: string, isSaving: boolean) => void} onDone */
export function askWords(row, version, onDone) {
  const field = Object.assign(document.createElement("textarea"), {
    value: version.text,
    rows: 3,
    spellcheck: false,
    ariaLabel: "The translation",
  });
  const untouched = field.value; // A text area changes line breaks.
  const preview = element("div", "codec-pair");
  const buttons = [
    button({ answer: "done" }, "Use these words", element("kbd", "", "⏎")),
    button({ answer: "save" }, "Use and save", element("kbd", "", "Ctrl+S")),
  ];
  function typed() {
    if (field.value === untouched) return version.text;
    const lines = version.text.includes("\n") ? field.value : field.value.replace(/\s*\n\s*/g, " ");
    return lines.trim().toWellFormed();
  }
  field.oninput = () => {
    const result = withText(row, version, typed());
    const lost = version.spans.length - result.spans.length;
    const warning = isBlank(result.text)
      ? "⚠ A translation cannot be empty. To leave the sentence out, reject it."
      : lost && `⚠ ${counted(lost, "span")} will be removed.`;
    preview.replaceChildren(drawTarget(row, result), warning ? element("p", "fault", warning) : "");
    field.dir = isRightToLeft(field.value) ? "rtl" : "ltr";
    for (const each of buttons) each.toggleAttribute("disabled", isBlank(result.text));
  };
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || event.shiftKey) return;
    event.preventDefault();
    if (!event.repeat) buttons[0].click();
  };
  field.dispatchEvent(new Event("input"));
  const source = Object.assign(element("p", "source", row.source), { dir: "auto" });
  ask("Edit the translation", [source, field, preview], buttons, (answer) =>
    onDone(typed(), answer === "save"),
  );
  theDialog().oncancel = (event) => field.value === untouched || event.preventDefault();
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

/** @param {Projected} projected */
export const nameProjected = (projected) =>
  projected ? `${quoted(projected.words)} ${projected.label}` : "no span";

/** @param {Proposal} proposal */
function describeProposal({ source, current, result, isReviewed }) {
  const [before, after] = [current, result].map((each) => nameProjected(projectedOf(each, source)));
  const rewrite = current.text === result.text ? "" : ", by rewriting the words";
  return `${before} → ${after}${rewrite}${isReviewed ? ", already reviewed" : ""}`;
}

/** Draws proposals that make the same change: a box for them all, and each result with its own.
 * @type {(change: string, proposals: Proposal[], boxes: HTMLInputElement[]) => HTMLElement} */
function drawProposals(change, proposals, boxes) {
  const all = checkbox(false);
  const results = proposals.map(({ row, source, result }, n) => {
    const target = drawTarget(row, result);
    for (const mark of target.querySelectorAll(`mark[data-items~="${source}"]`))
      mark.classList.add("differs");
    const shown = element("div", "codec-pair", element("small", "", nameRow(row)), target);
    return element("label", "option result", boxes[n], shown);
  });
  const heading = element("strong", "", `${change} (${proposals.length})`);
  const group = element("div", "proposals", element("label", "option", all, heading), ...results);
  group.onchange = ({ target }) => {
    if (target === all) for (const box of boxes) box.checked = all.checked;
    all.checked = boxes.every((box) => box.checked);
    all.indeterminate = !all.checked && boxes.some((box) => box.checked);
  };
  group.dispatchEvent(new Event("change"));
  return group;
}

/** Shows the result of each proposal of "Same phrase", and asks which to apply.
 * @param {{title: string, summary: string}} heading
 * @param {Proposal[]} proposals
 * @param {(proposal: Proposal) => boolean} isTicked
 * @param {(chosen: Proposal[] | null) => void} onDone Gets null to list the phrase's sentences. */
export function askProposals({ title, summary }, proposals, isTicked, onDone) {
  const boxes = new Map(proposals.map((proposal) => [proposal, checkbox(isTicked(proposal))]));
  const groups = [...groupBy(proposals, describeProposal)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([change, alike]) =>
      drawProposals(
        change,
        alike,
        alike.flatMap((each) => boxes.get(each) ?? []),
      ),
    );
  const chosen = () => proposals.filter((proposal) => boxes.get(proposal)?.checked);
  const apply = button({ answer: "apply" });
  const list = element("div", "", ...groups);
  list.onchange = () => {
    const { length } = chosen();
    apply.textContent = `Change ${counted(length, "span")}`;
    apply.toggleAttribute("disabled", !length);
  };
  list.dispatchEvent(new Event("change"));
  const buttons = [
    ...(proposals.length ? [apply] : []),
    button({ answer: "list" }, "Search for it"),
  ];
  ask(title, [element("p", "", summary), list], buttons, (answer) =>
    onDone(answer === "apply" ? chosen() : null),
  );
}
