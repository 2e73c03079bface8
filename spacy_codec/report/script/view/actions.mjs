// What each button and key does. An action may give a message.
/** @import {Editor} from "../state/editor.mjs" */
/** @import {Message} from "./list.mjs" */
import { Refusal } from "../state/editor.mjs";
import { phraseOf } from "../state/finding.mjs";
import { casesOf, lookOf, mended } from "../state/mending.mjs";
import { extentOf, sliceOf } from "../state/text.mjs";
import { askLabel, askMending, askWords } from "./dialogs.mjs";
import { byId, counted } from "./elements.mjs";
import { PAGE, firstShown } from "./list.mjs";
import { saveFile } from "./transfer.mjs";

/** @typedef {() => Message | void} Action */

/** @type {(kind: Message["kind"], text: string) => Message} */
export const told = (kind, text) => ({ kind, parts: [text] });

/** The actions `onRow` need their sentence to be in sight.
 * @param {Editor} editor
 * @param {(action: Action) => void} perform
 * @returns {Record<"onRow" | "moving" | "anywhere", Record<string, Action>>} */
export function actionsOf(editor, perform) {
  const { ledger, finder } = editor;
  const { labels } = ledger.corpus;

  /** Another tab may decide on the sentence while a dialog is open.
   * @template T
   * @param {(answer: T) => Message | void} use
   * @param {(answer: T) => string} recall So that no typed words are lost.
   * @returns {(answer: T) => void} */
  function later(use, recall = () => "") {
    const asked = JSON.stringify(editor.state.sides);
    return (answer) =>
      perform(() => {
        if (JSON.stringify(editor.state.sides) === asked) return use(answer);
        throw new Refusal(
          `Another tab has just changed this sentence. Look at it again.${recall(answer)}`,
        );
      });
  }

  /** @param {"accepted" | "rejected"} verdict */
  function judge(verdict) {
    if (!editor.judge(verdict))
      return told("done", "That was the last sentence in this list. Clear any search to see others, or press “Save”.");
  }

  function add() {
    const { picked } = editor;
    const { text } = editor.state.version;
    if (!labels.length) throw new Refusal("This corpus has no labels to add.");
    if (picked)
      return askLabel(
        sliceOf(text, picked),
        labels,
        undefined,
        later((label) => editor.add(label, picked)),
      );
    editor.beginPicking();
    return told(
      "hint",
      "Tap the words, or use the arrows. Then press “Add span” again, or “Move here”.",
    );
  }

  function label() {
    const { span, group } = editor.item;
    if (!span) throw new Refusal("The outlined span has no place yet. Place it first.");
    const own = labels.filter((each) => each.group === group);
    if (!own.length) throw new Refusal("This span's label cannot be changed.");
    askLabel(
      sliceOf(editor.state.version.text, extentOf(span)),
      own,
      span.label,
      later((x) => editor.relabel(x)),
    );
  }

  function mend() {
    const { slot, source } = editor.item;
    if (!slot || source === undefined)
      throw new Refusal("The outlined span is not from the source.");
    const [phrase, model] = [phraseOf(editor.row, slot), lookOf(editor.state.version, source)];
    const onDone = later((/** @type {ReturnType<typeof casesOf> | null} */ chosen) => {
      if (!chosen && editor.isSampling)
        throw new Refusal("Untick “Random sample” to list other sentences.");
      if (!chosen)
        return void byId("view").dispatchEvent(new CustomEvent("phrase", { detail: phrase }));
      const changes = mended(chosen, model, ledger);
      if (changes.length) ledger.decide(changes);
      return told(
        "done",
        `Fixed the phrase in ${counted(changes.length, "sentence")}. “Undo” takes them all back.`,
      );
    });
    askMending(phrase, model, casesOf(finder.usesOf(phrase), model, ledger), ledger, onDone);
  }

  function place() {
    if (!editor.picked)
      throw new Refusal("First pick the words: tap the first, and then the last.");
    editor.move(editor.picked);
  }

  function undo() {
    const { rows, isLoaded } = editor.undo();
    return told(
      "done",
      isLoaded ? "Unloaded those files." : `Undone, in ${counted(rows.length, "sentence")}.`,
    );
  }

  const words = () =>
    askWords(
      editor.row,
      editor.state.version,
      later(
        (version) => editor.edit(version),
        ({ text }) => ` You wrote: ${text}`,
      ),
    );
  return {
    onRow: {
      accept: () => judge("accepted"),
      reject: () => judge("rejected"),
      offer: () => editor.offer(),
      remove: () => editor.remove(),
      clear: () => editor.startOver(),
      enter: () => (editor.picked ? add() : words()),
      startLeft: () => editor.nudge(0, false),
      startRight: () => editor.nudge(0, true),
      endLeft: () => editor.nudge(1, false),
      endRight: () => editor.nudge(1, true),
      add,
      label,
      mend,
      place,
      words,
    },
    moving: {
      up: () => editor.goTo(editor.position - 1),
      down: () => editor.goTo(editor.position + 1),
      previous: () => editor.goTo(firstShown(editor) - PAGE),
      next: () => editor.goTo(firstShown(editor) + PAGE),
      span: () => editor.outline((editor.active + 1) % (editor.items.length || 1)),
      undo,
    },
    anywhere: {
      escape: () => editor.outline(editor.active),
      letters: () => void (editor.isByLetters = !editor.isByLetters),
      search: () => byId("search").focus(),
      load: () => byId("files").click(),
      save: () => saveFile(ledger),
    },
  };
}
