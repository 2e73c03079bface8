// The shapes of the page's data. Offsets count code points, as they do in Python.

/** @typedef {[number, number]} Extent A start and an exclusive end. */

/**
 * @typedef {object} Span
 * @property {number} start
 * @property {number} end
 * @property {string} label
 * @property {number} [source] Its index in the row's `sourceSpans`, unless a person added it.
 * @property {string} [group] The span group of an added span that is not an entity.
 */

/**
 * One end of a relation: a source span by its index, or an added span by its offsets and label.
 * `sentence` is given, from 1, only if the span is in another sentence of the record.
 * @typedef {{sentence?: number, source?: number, start?: number, end?: number, label?: string}} End
 */

/** @typedef {{label: string, kind: string, head: End, child: End}} Relation */

/**
 * Everything that a reviewer can change about a sentence.
 * @typedef {object} Version
 * @property {string} text
 * @property {Span[]} spans
 * @property {number[]} unlinked The numbers of the source's relations that are removed.
 * @property {[number, string][]} relabelled Numbers of the source's relations, with new labels.
 * @property {Relation[]} linked The added relations.
 * @property {string[]} classes The record's classes, sorted. Its first sentence decides them.
 */

/** @typedef {"accepted" | "corrected" | "rejected" | "unreviewed" | "undone"} Verdict */
/** @typedef {"accepted" | "corrected" | "rejected" | "unreviewed" | "partial" | "disputed"} Status */

/**
 * An entry of the corrections file, as review/decisions.py describes it.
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
 * @property {[number, string][]} [relabelled]
 * @property {Relation[]} [linked]
 * @property {string[]} [classes]
 * @property {{sample: string, rank: number, shown: [number, number, string][]}} [audit]
 */

/**
 * A decision before it has an id, an author and a time.
 * @typedef {{row: Row, verdict: Verdict, version: Version, isAudited?: boolean}} Change
 */

/**
 * A span of the source sentence, whether or not the run projected it.
 * @typedef {object} SourceSpan
 * @property {string} label
 * @property {string} sourceLabel Its label before any renaming.
 * @property {string} group
 * @property {Extent | null} range Its offsets in the source.
 * @property {[number, number, number][]} candidates Offsets in the run's text, with confidences.
 * @property {string | null} reason Why the run did not project it.
 */

/**
 * A relation of the source, whose head is in this sentence. `texts` are its ends' source words.
 * @typedef {Relation & {number: number, texts: [string, string]}} SourceRelation
 */

/**
 * A sentence as the run left it.
 * @typedef {object} Row
 * @property {string} key
 * @property {number} record
 * @property {number} sentence Its number from 1, or 0 if its record has no other sentence.
 * @property {number | null} confidence
 * @property {Verdict} review
 * @property {string[]} flags
 * @property {string} source
 * @property {string} text
 * @property {number} charsAfter The length of the rest of its record.
 * @property {Span[]} spans
 * @property {number[]} unlinked
 * @property {string[]} classes
 * @property {boolean} isClassified Whether its record is left out whole if one sentence is.
 * @property {[string, string][]} fields The names and translations of a class's further texts.
 * @property {SourceSpan[]} sourceSpans
 * @property {number} listedInV1 How many of the source spans a file of version 1 lists.
 * @property {SourceSpan[]} suggested
 * @property {SourceSpan[]} filtered
 * @property {SourceRelation[]} relations
 * @property {Decision[]} decisions The decisions of earlier rounds.
 * @property {number} [rank] Its position in the audit's random sample.
 */

/** @typedef {{name: string, group: string, meaning: string}} Label A relation's group is its kind. */

/**
 * @typedef {object} Corpus
 * @property {{format: string, version: number, corpus: string, translation: string, title: string}} header
 * @property {number} round
 * @property {string} sample
 * @property {[string, string] | null} command
 * @property {[string, string]} languages
 * @property {Label[]} labels
 * @property {Label[]} relationLabels
 * @property {Label[]} classes
 * @property {boolean} isMultiLabel Whether a record can have several classes.
 * @property {number} sentences
 * @property {Row[]} rows
 */

export {};
