// Saving and loading the corrections file.
/** @import {Ledger} from "../state/ledger.mjs" */
/** @import {Message} from "./list.mjs" */
import { fileDecisions, fileName, fileText } from "../state/files.mjs";
import { counted, element } from "./elements.mjs";

/** @param {Ledger} ledger
 * @returns {Message} */
export function saveFile(ledger) {
  const { header, command } = ledger.corpus;
  const download = fileName(header.title, ledger.by, new Date());
  const href = URL.createObjectURL(new Blob([fileText(ledger)], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download }).click();
  ledger.isSaved = true;
  const parts = ["Saved to your downloads. Send that file back."];
  if (!command) return { kind: "done", parts };
  const line = element("code", "", command.join(` ${download} `));
  const where = " To apply it, put it beside the corpus and run this, with any colleagues' files: ";
  return {
    kind: "done",
    parts: [...parts, element("span", "command", where, line)],
  };
}

/** All in one step. A file is taken whole or not at all.
 * @param {File[]} files
 * @param {Ledger} ledger
 * @returns {Promise<Message[]>} */
export async function loadFiles(files, ledger) {
  /** @type {Message[]} */
  const faults = [];
  const loaded = [];
  for (const file of files) {
    try {
      loaded.push({
        name: file.name,
        decisions: fileDecisions(await file.text(), file.name, ledger),
      });
    } catch (error) {
      const reason =
        error instanceof SyntaxError
          ? "It is not whole JSON."
          : /** @type {Error} */ (error).message;
      faults.push({ kind: "fault", parts: [`${file.name} was not loaded. ${reason}`] });
    }
  }
  if (!loaded.length) return faults;
  const keys = new Set(
    ledger.merge(loaded.flatMap(({ decisions }) => decisions)).map(({ key }) => key),
  );
  const disputed = ledger.decided.filter((row) => ledger.stateOf(row).status === "disputed");
  const news = `Loaded ${loaded.map(({ name }) => name).join(", ")}, with new decisions on ${counted(keys.size, "sentence")}.`;
  const dispute = `Reviewers disagree on ${counted(disputed.length, "sentence")}. Set Status to “Disputed”, and choose.`;
  if (disputed.length) faults.push({ kind: "fault", parts: [dispute] });
  return [{ kind: "done", parts: [news] }, ...faults];
}
