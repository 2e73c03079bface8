// The shapes of the page's data. Offsets count code points, as they do in Python.

/** @typedef {[number, number]} Extent */

/**
 * @typedef {object} Span
 * @property {number} start
 * @property {number} end
 * @property {string} label
 * @property {number} [source] Its number among the row's slots, unless a person added it.
 * @property {string} [group] Of an added span that is no entity.
 */

/**
 * All that a person can change about a sentence.
 * @typedef {object} Version
 * @property {string} text
 * @property {Span[]} spans
 * @property {number[]} unlinked
 */

/** @typedef {"accepted" | "corrected" | "rejected" | "unreviewed" | "undone"} Verdict */
/** @typedef {"accepted" | "corrected" | "rejected" | "unreviewed" | "mended" | "disputed"} Status */

/**
 * review/decisions.py describes it.
 * @typedef {object} Decision
 * @property {string} id
 * @property {string} key
 * @property {number} record
 * @property {string} by
 * @property {string} at
 * @property {number} round
 * @property {string[]} replaces
 * @property {Verdict} verdict
 * @property {string} [text]
 * @property {Span[]} spans
 * @property {number[]} unlinked
 * @property {{sample: string, rank: number, shown: [number, number, string][]}} [audit]
 */

/**
 * What a person wants of a sentence, before it is signed and becomes a decision.
 * @typedef {{row: Row, verdict: Verdict, version: Version, isDrawn?: boolean}} Change
 */

/**
 * A span that the translation could hold.
 * @typedef {object} Slot
 * @property {string} label
 * @property {string} was Its label in the source.
 * @property {string} group
 * @property {Extent | null} range In the source.
 * @property {[number, number, number][]} offers Places in the run's text, with confidences.
 * @property {string | null} reason Why the run did not place it.
 */

/** @typedef {{number: number, label: string, ends: {text: string, slot: number | null}[]}} Link */

/**
 * A sentence as the run left it. It is also its own first Version.
 * @typedef {object} Row
 * @property {string} key
 * @property {number} record
 * @property {number} sentence From 1, or 0 if it is its record's only one.
 * @property {number | null} confidence
 * @property {Verdict} review
 * @property {string[]} flags
 * @property {string} source
 * @property {string} text
 * @property {number} room The characters after it in its record.
 * @property {Span[]} spans
 * @property {number[]} unlinked
 * @property {Slot[]} slots
 * @property {number} sought How many of those a file of version 1 lists.
 * @property {Slot[]} suggested
 * @property {Slot[]} filtered
 * @property {Link[]} relations
 * @property {Decision[]} decisions Those of earlier rounds.
 * @property {number} [rank] In the random sample.
 */

/** @typedef {{name: string, group: string, meaning: string}} Label */

/**
 * @typedef {object} Corpus
 * @property {{format: string, version: number, corpus: string, translation: string, title: string}} header
 * @property {number} round
 * @property {string} sample
 * @property {[string, string] | null} command
 * @property {[string, string]} languages
 * @property {Label[]} labels
 * @property {number} sentences
 * @property {Row[]} rows
 */

export {};
