"""Measuring translation artifacts: how a translated corpus differs from its original.

The measures follow Artetxe et al. (2020). Words are compared without letter case.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from spacy.tokens import Doc

from .errors import CodecError
from .formats.classes import UNLABELLED, class_field
from .formats.records import record_of
from .pipeline.spans import mentions_of
from .text.words import find_words

Row = dict[str, Any]
Tables = dict[str, dict[str, Row]]  # Rows by table and name. A `margin` is half a 95% interval.

TITLES = {
    "overlap": "Word overlap: % of a further field's words that are in the first",
    "length": "Words a field",
    "variety": "Distinct words, in equally many running words",
    "negation": "% of records with a negation word in the last field",
    "labels": "% of spans with each label",
    "spans": "Spans: copied letter for letter, changed, or lost",
    "classes": "% of records in each class",
    "accuracy": "Accuracy, %",
}
ALL = "(all)"
NEGATIONS = {  # English "t" is the end of "don't".
    "en": "no not t cannot never none nobody nothing nowhere neither nor",
    "de": "nein nicht nichts nie niemals niemand niemandem niemanden nirgends nirgendwo weder "
    "kein keine keinem keinen keiner keines",
    "es": "no nunca jamás nada nadie ni tampoco ningún ninguno ninguna",
    "fr": "non ne n jamais rien ni aucun aucune",
}

_PREDICTION_COLUMNS = ("cats", "prediction", "predicted", "label")


class Profile:
    """The measurements of one corpus.

    negations: The language's negation words. If there are none, negation is not measured.
    label: The column that holds a record's class. By default it is detected.
    subset: The column that says which part of the corpus a record belongs to.
    """

    def __init__(
        self,
        docs: Iterable[Doc],
        negations: Collection[str] = (),
        label: str | None = None,
        subset: str | None = None,
    ) -> None:
        # By table and row, a value for each record that has one.
        self.values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.labels: list[str | None] = []
        self.subsets: list[str | None] = []
        self.spans: list[tuple[int, str, str]] = []  # Record, label and text.
        self.first_seen: dict[str, int] = {}  # For each word, how many running words came before.
        self.words = 0
        negative = {word.casefold() for word in negations}
        for number, doc in enumerate(docs):
            self.labels.append(_class(doc, label))
            self.subsets.append(subset and _column(doc, subset))
            text = doc.text
            self.spans += [(number, m.label, text[m.start : m.end]) for m in mentions_of(doc)]
            self._add([_words(t) for t in (text, *(doc._.codec_fields or {}).values())], negative)

    def _add(self, fields: list[list[str]], negations: set[str]) -> None:
        first, *others = fields
        self.values["length"]["first"].append(len(first))
        if others:
            self.values["length"]["further"].append(sum(map(len, others)) / len(others))
        known = set(first)
        shares = [len(known & set(words)) / max(len(set(words)), 1) for words in others]
        for row in filter(None, (ALL, self.labels[-1])):
            if shares:
                self.values["overlap"][row].append(100 * sum(shares) / len(shares))
            if negations:
                self.values["negation"][row].append(100 * (not negations.isdisjoint(fields[-1])))
        for word in (word for words in fields for word in words):
            self.first_seen.setdefault(word, self.words)
            self.words += 1


def compare(original: Profile, translated: Profile) -> Tables:
    """Return tables that compare two corpora. Those with the same classes in order are paired."""
    parallel = original.labels == translated.labels
    tables: Tables = defaultdict(dict)
    for name, rows in original.values.items():
        for row in sorted(rows.keys() & translated.values[name].keys()):
            tables[name][row] = _change(rows[row], translated.values[name][row], parallel)
    size = min(original.words, translated.words)
    before, after = (sum(n < size for n in p.first_seen.values()) for p in (original, translated))
    tables["variety"][ALL] = {"original": before, "translated": after, "words": size}
    if original.spans:
        tables |= _spans(original, translated, parallel)
    return {name: tables[name] for name in TITLES if name in tables}


def score(gold: Profile, predicted: Iterable[Doc], rename: Mapping[str, str]) -> Tables:
    """Return the class distribution and the accuracy of predictions.

    `rename` applies to the gold and the predicted classes, and letter case is ignored.
    """
    predictions = [_prediction(doc, number) for number, doc in enumerate(predicted, 1)]
    if len(predictions) != len(gold.labels):
        raise CodecError(
            f"There are {len(predictions):,} predictions for {len(gold.labels):,} records. "
            "Give one for each record of the translated file, in its order."
        )
    gold_counts, predicted_counts, is_correct = Counter[str](), Counter[str](), defaultdict(list)
    for label, prediction, subset in zip(gold.labels, predictions, gold.subsets, strict=True):
        if label is not None:
            label, prediction = (rename.get(name, name).casefold() for name in (label, prediction))
            gold_counts[label] += 1
            predicted_counts[prediction] += 1
            for row in filter(None, (ALL, subset)):
                is_correct[row].append(100 * (label == prediction))
    if not gold_counts:
        raise CodecError("The translated records have no classes. Name their column with --label.")
    if gold_counts.keys().isdisjoint(predicted_counts):
        raise CodecError(
            f"The predicted classes, such as {next(iter(predicted_counts))[:40]!r}, are none of "
            f"the true ones ({', '.join(sorted(gold_counts)[:10])}). Match them with --rename."
        )
    return {
        "classes": _shares(true=gold_counts, predicted=predicted_counts),
        "accuracy": {
            row: {"accuracy": float(np.mean(hits)), "margin": _margin(hits), "records": len(hits)}
            for row, hits in sorted(is_correct.items())
        },
    }


def _change(before: Sequence[float], after: Sequence[float], parallel: bool) -> Row:
    """Return a row with both means, their difference and its margin of error."""
    paired = parallel and len(before) == len(after)
    old, new = float(np.mean(before)), float(np.mean(after))
    margin = _margin(np.subtract(after, before)) if paired else _margin(before, after)
    means = {"original": old, "translated": new, "change": new - old}
    return {**means, "margin": margin, "records": len(after)}


def _margin(*samples: Any) -> float | None:
    """Return half the 95% interval of a mean, or of the difference of two independent means."""
    if min(map(len, samples)) < 2:
        return None
    return 1.96 * math.sqrt(sum(np.var(each, ddof=1) / len(each) for each in samples))


def _shares(**columns: Counter[str]) -> dict[str, Row]:
    """Return each label's percentage in each of the named counts."""
    return {
        label: {name: 100 * n[label] / max(n.total(), 1) for name, n in columns.items()}
        for label in sorted(set().union(*columns.values()))
    }


def _spans(original: Profile, translated: Profile, parallel: bool) -> Tables:
    """Return the tables of span labels, and of copied, changed and lost spans.

    Spans are matched within each record if the corpora are parallel, and otherwise over the whole.
    """
    source, target = (
        Counter((record if parallel else 0, label, text) for record, label, text in profile.spans)
        for profile in (original, translated)
    )
    source_labels = Counter((record, label) for record, label, _ in source.elements())
    target_labels = Counter((record, label) for record, label, _ in target.elements())
    copied = Counter(label for _, label, _ in (source & target).elements())
    lost = Counter(label for _, label in (source_labels - target_labels).elements())
    before = Counter(label for _, label, _ in original.spans)
    after = Counter(label for _, label, _ in translated.spans)

    def row(total: int, copied: int, lost: int) -> Row:
        return {"spans": total, "copied": copied, "changed": total - copied - lost, "lost": lost}

    rows = {label: row(before[label], copied[label], lost[label]) for label in sorted(before)}
    return {
        "labels": _shares(original=before, translated=after),
        "spans": {ALL: row(before.total(), copied.total(), lost.total()), **rows},
    }


def _words(text: str) -> list[str]:
    return [text[start:end].casefold() for start, end in find_words(text) if text[start].isalnum()]


def _column(doc: Doc, name: str) -> str:
    columns = record_of(doc).get("meta", {})
    if name not in columns:
        raise CodecError(
            f"The record {doc.text[:40]!r} has no column {name!r}. "
            f"Name one of: {', '.join(columns) or 'it has none'}."
        )
    return str(columns[name]).strip()


def _class_value(doc: Doc) -> Any:
    """Return the value of the record's class field, or of a headerless table's last column."""
    columns = record_of(doc).get("meta", {})
    numbered = [name for name in columns if name.isdecimal()]
    return columns.get(class_field(doc) or (numbered[-1] if numbered else ""))


def _class(doc: Doc, column: str | None) -> str | None:
    found = _column(doc, column) if column else _class_value(doc)
    if found is None and doc.cats:
        found = max(doc.cats, key=doc.cats.__getitem__)
    label = str(found).strip() if isinstance(found, str | int) else ""
    return None if label in UNLABELLED else label


def _prediction(doc: Doc, number: int) -> str:
    """Return a record's predicted class. In a plain text file, that is the line itself."""
    columns = {name.lower(): value for name, value in record_of(doc).get("meta", {}).items()}
    predictions = (columns[name] for name in _PREDICTION_COLUMNS if name in columns)
    found = doc.cats or next(predictions, _class_value(doc))
    try:
        if isinstance(found, str) and found.startswith("{"):  # Scores in a table's cell.
            found = json.loads(found)
        if isinstance(found, dict):
            found = max(found, key=lambda label: float(found[label]))
    except (ValueError, TypeError):
        raise CodecError(
            f"""Cannot read the scores of prediction {number}. Write them as {{"yes": 0.9}}."""
        ) from None
    return str(doc.text if found is None else found).strip()
