// Saving and loading the corrections file.
/** @import {Editor} from "../state/editor.mjs" */
/** @import {DecisionLog} from "../state/log.mjs" */
/** @import {Message} from "./toolbar.mjs" */
import { fileDecisions, fileName, fileText } from "../state/files.mjs";
import { counted } from "../state/text.mjs";
import { element } from "./elements.mjs";

/** @param {DecisionLog} log
 * @returns {Message} */
export function saveFile(log) {
  const { header, command } = log.corpus;
  const download = fileName(header.title, log.by, new Date());
  const href = URL.createObjectURL(new Blob([fileText(log)], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download }).click();
  log.isSaved = true;
  const parts = ["Saved to your downloads. Send that file back."];
  if (!command) return { kind: "done", parts };
  const line = element("code", "", command.join(` ${download} `));
  const how = " To apply it, put it beside the corpus and run this, with any colleagues' files: ";
  return { kind: "done", parts: [...parts, element("span", "command", how, line)] };
}

/** Loads files as one step, each whole or not at all, and lists the sentences again.
 * @param {{name: string, text: string}[]} files
 * @param {Editor} editor
 * @returns {Message[]} The refusals, and then what was loaded. */
export function loadFiles(files, editor) {
  const { log, history } = editor;
  /** @type {Message[]} */
  const messages = [];
  const loaded = files.flatMap(({ name, text }) => {
    try {
      return [{ name, decisions: fileDecisions(text, name, log) }];
    } catch (error) {
      const reason =
        error instanceof SyntaxError
          ? "It is not whole JSON."
          : /** @type {Error} */ (error).message;
      messages.push({ kind: "fault", parts: [`${name} was not loaded. ${reason}`] });
      return [];
    }
  });
  if (!loaded.length) return messages;
  const summary = `Loaded ${loaded.map(({ name }) => name).join(", ")}.`;
  const added = history.load(
    loaded.flatMap(({ decisions }) => decisions),
    summary,
  );
  editor.list(editor.filter, editor.listed[editor.position]?.key);
  const { disputed } = editor.index.counts();
  const dispute = `Reviewers disagree on ${counted(disputed, "sentence")}. Set Status to “Disputed”, and choose.`;
  if (disputed) messages.push({ kind: "fault", parts: [dispute] });
  const sentences = counted(new Set(added.map(({ key }) => key)).size, "sentence");
  return [
    ...messages,
    { kind: "done", parts: [`${summary} There are new decisions on ${sentences}.`] },
  ];
}
