"""Scores for every task. Offsets here skip white space, so spacing and tokens do not matter."""

import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
from spacy.tokens import Doc

from . import __version__
from .errors import CodecError
from .formats.classes import classes_of
from .formats.documents.squad import GROUPS as ANSWER_GROUPS
from .formats.records import is_blank, links_of, mentions_of
from .learn import scoring
from .learn.scoring import ANSWERS, CLASSES, EXACT_MATCH, SPANS, Annotation, Counts
from .pipeline.examples import answers_by_question, is_learned
from .pipeline.extensions import missing_of
from .records.record import ENTS
from .text.words import squeezed

ERRORS = ("boundary", "label", "missed", "spurious")
MODEL_KEYS = ("model", "translator", "evidence", "encoder")  # Under `models` in a run's manifest.
SIGNATURE_KEYS = (*MODEL_KEYS, "method", "source_lang", "target_lang")
RELATION_TASKS = (scoring.RELATIONS, scoring.ARGUMENTS)


class _Key(NamedTuple):
    """What two spans share if they are the same."""

    label: str
    start: int
    end: int
    question: str


def evaluate(
    predicted: Iterable[Doc],
    gold: Iterable[Doc],
    *,
    against: Iterable[Doc] | None = None,
    given: Collection[str] = (),
    labels: Collection[str] | None = None,
    rename: Mapping[str, str] | None = None,
    groups: Collection[str] | None = None,
    samples: int = 1000,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Score `predicted` against `gold`, record by record, on each task that both have.

    against: Other predictions, to compare with.
    given: The span groups that the model was given, which are not scored.
    labels: Score only spans with these, after both sides' labels have gone through `rename`.
    groups: Score only these span groups, of which `ents` is one.
    samples, seed: Of the bootstrap over records; no samples, no interval.
    settings: Those of the run that made the predictions, for the signature.
    RETURNS: Plain data, with the spans' scores at the top and each other task's under its name.
        Measures run from 0 to 100.
    """
    reader = _Reader(labels, rename or {}, groups, given)
    gold = gold if against is None else list(gold)
    pairs = reader.annotations(predicted, gold)
    by_record = [scoring.compare(*pair) for pair in pairs]
    tasks = scoring.measures(_total(by_record))
    for task, own in tasks.items():
        own["interval"] = _interval(task, [by_record], samples, seed)
    spans = {"labels": {}, "interval": None, **scoring.precision_recall({})} | tasks.pop(SPANS, {})
    errors, confidences = Counter(dict.fromkeys(ERRORS, 0)), []
    for pair in pairs:
        found, wanted = (side.items.get(SPANS, {}) for side in pair)
        errors.update(_errors(found.keys() - wanted.keys(), wanted.keys() - found.keys()))
        confidences += [(prob, key in wanted) for key, prob in found.items() if prob is not None]
    used = {key: (settings or {}).get(key) for key in SIGNATURE_KEYS} | {
        "labels": ",".join(sorted(labels or ())),
        "rename": ",".join(f"{old}={new}" for old, new in sorted((rename or {}).items())),
        "groups": ",".join(sorted(groups or ())),
        "records": len(pairs),
        "bootstrap": samples and f"{samples},seed={seed}",
    }
    signed = [f"{key}:{value}" for key, value in used.items() if value]
    scores = spans | {
        "records": len(pairs),
        "errors": dict(errors),
        "confidence": _confidence(confidences) if confidences else None,
        **tasks,
        "signature": "|".join([f"spacy-codec:{__version__}", "match:exact", *signed]),
    }
    if against is not None:
        others = [scoring.compare(*pair) for pair in reader.annotations(against, gold)]
        scores["comparison"] = _comparison(by_record, others, samples, seed)
    return scores


def main_scores(scores: Mapping[str, Any]) -> dict[str, float]:
    """Return the usual measure of each task in what `evaluate` returned."""
    spans = {SPANS: scores["f1"]} if scores["gold"] and ANSWERS not in scores else {}
    others = (task for task in (CLASSES, EXACT_MATCH, *RELATION_TASKS, ANSWERS) if task in scores)
    return spans | {task: scores[task].get("accuracy", scores[task].get("f1")) for task in others}


@dataclass(frozen=True)
class _Reader:
    """Converts Docs to the annotations that are scored. The fields are `evaluate`'s arguments."""

    labels: Collection[str] | None
    rename: Mapping[str, str]
    groups: Collection[str] | None
    given: Collection[str]

    def annotations(
        self, predicted: Iterable[Doc], gold: Iterable[Doc]
    ) -> list[tuple[Annotation, Annotation]]:
        """Return each record's predicted and gold annotations, on the tasks of both files."""
        pairs = [self._pair(*docs) for docs in _paired(predicted, gold)]
        found = {task for own, _ in pairs for task in own.items}
        wanted = {task for _, own in pairs for task, items in own.items.items() if items}
        tasks = wanted & found if wanted else {SPANS}
        has_answers = any(any(own.answers.values()) for _, own in pairs)

        def scored(annotation: Annotation) -> Annotation:
            items = {task: keys for task, keys in annotation.items.items() if task in tasks}
            return Annotation(items, annotation.answers if has_answers else {})

        return [(prediction, scored(reference)) for prediction, reference in pairs]

    def _pair(self, predicted: Doc, gold: Doc) -> tuple[Annotation, Annotation]:
        """Return both annotations, less the spans predicted where the gold is unannotated."""
        found, wanted, offsets = self._read(predicted), self._read(gold), _offsets(gold.text)
        gaps = [(offsets[start], offsets[end]) for start, end in missing_of(gold)]
        items = dict(found.items)
        items[SPANS] = {
            key: score
            for key, score in found.items[SPANS].items()
            if key in wanted.items[SPANS] or not any(a < key[2] and key[1] < b for a, b in gaps)
        }
        if predicted.cats and is_blank(predicted):  # A text classifier is not scored on spans.
            del items[SPANS]
        return found._replace(items=items), wanted

    def _read(self, doc: Doc) -> Annotation:
        offsets, text = _offsets(doc.text), doc.text
        items: dict[str, dict[Any, float | None]] = {SPANS: self._spans(doc, offsets)}
        if (classes := classes_of(doc)) is not None:
            renamed = {self.rename.get(name, name): prob for name, prob in classes.items()}
            items[CLASSES] = scoring.chosen_classes(renamed)
        if doc._.codec_relations is not None:
            items |= {task: {} for task in RELATION_TASKS}
        for relation, *ends in filter(lambda link: is_learned(link.relation), links_of(doc)):
            task, head = scoring.task_of(relation.kind), ends[0]
            event = head.label if task == scoring.ARGUMENTS else ""
            places = (offsets[edge] for end in ends for edge in end[:2])
            items[task][self.rename.get(relation.label, relation.label), event, *places] = None
        answers = answers_by_question(doc._.codec_fields or (), mentions_of(doc))
        texts = {name: [text[x.start : x.end] for x in own] for name, own in answers.items()}
        return Annotation(items, texts)

    def _spans(self, doc: Doc, offsets: Sequence[int]) -> dict[_Key, float | None]:
        """Return each distinct span, in whichever group, with its confidence if it has one."""
        found, has_one_question = {}, len(doc._.codec_fields or ()) == 1
        for group, spans in ((ENTS, doc.ents), *doc.spans.items()):
            is_scored = group not in self.given and (not self.groups or group in self.groups)
            for span in spans if is_scored else ():
                label = self.rename.get(span.label_, span.label_)
                if not self.labels or label in self.labels:
                    question = span.id_ if group in ANSWER_GROUPS and not has_one_question else ""
                    key = _Key(label, offsets[span.start_char], offsets[span.end_char], question)
                    found[key] = span._.codec_score
        return found


def _paired(predicted: Iterable[Doc], gold: Iterable[Doc]) -> Iterator[tuple[Doc, Doc]]:
    """Yield the records in pairs, and raise an error if their texts or their numbers differ."""
    pairs = zip_longest(predicted, gold)
    number = 0
    for number, (found, wanted) in enumerate(pairs, 1):
        texts = [_letters(doc.text) for doc in (found, wanted) if doc is not None]
        if len(texts) == 2 and texts[0] == texts[1]:
            yield found, wanted
            continue
        left = chain([(found, wanted)], pairs)
        rest = Counter(i for pair in left for i, doc in enumerate(pair) if doc is not None)
        problems = []
        if rest[0] != rest[1]:
            totals = [number - 1 + rest[i] for i in (0, 1)]
            problems.append(f"There are {totals[0]:,} predicted records and {totals[1]:,} gold.")
        if len(texts) == 2:
            shared = next(i for i, (a, b) in enumerate(zip_longest(*texts)) if a != b)
            shown = [_near(doc.text, shared) for doc in (found, wanted)]
            problems.append(
                f"The texts of record {number} differ: {shown[0]!r} is predicted, and "
                f"{shown[1]!r} is gold."
            )
        raise CodecError(
            f"{' '.join(problems)} Both need the same texts in the same order: "
            "project with --onto the gold file, and --incomplete keep --flagged keep --min-score 0."
        )
    if not number:
        raise CodecError("There are no records to score.")


def _letters(text: str) -> str:
    """Remove what formats change: white space, and whether accents are composed."""
    return unicodedata.normalize("NFD", squeezed(text))


def _offsets(text: str) -> list[int]:
    """Map each offset in the text to its offset in `_letters(text)`."""
    return [0, *accumulate(len(_letters(character)) for character in text)]


def _near(text: str, offset: int) -> str:
    at = bisect_left(_offsets(text), offset)
    return text[max(at - 20, 0) : at + 30]


def _errors(predicted: Collection[Any], gold: Collection[Any]) -> Counter[str]:
    """Pair off the wrong spans: first those with the same edges, then those that overlap.

    A pair is a `boundary` error if its labels agree, and otherwise a `label` error.
    """

    def overlap(a: _Key, b: _Key) -> int:
        return min(a.end, b.end) - max(a.start, b.start) if a.question == b.question else 0

    pairs = sorted(
        (a[1:3] != b[1:3], a.label != b.label, -shared, a, b)
        for a in predicted
        for b in gold
        if (shared := overlap(a, b)) > 0
    )
    unmatched, missed, errors = set(predicted), set(gold), Counter[str]()
    for _, relabelled, _, found, wanted in pairs:
        if found in unmatched and wanted in missed:
            unmatched.remove(found)
            missed.remove(wanted)
            errors["label" if relabelled else "boundary"] += 1
    errors.update(spurious=len(unmatched), missed=len(missed))
    return errors


def _total(by_record: Iterable[Counts]) -> Counts:
    total: Counts = Counter()
    for counts in by_record:
        total.update(counts)
    return total


def _comparison(
    first: Sequence[Counts], second: Sequence[Counts], samples: int, seed: int
) -> dict[str, Any]:
    """Return, for each task that both have, their main scores and the first one's lead."""
    scores, others = (scoring.main_scores(_total(each)) for each in (first, second))
    return {
        task: {
            "score": score,
            "against": others[task],
            "difference": score - others[task],
            "interval": _interval(task, [first, second], samples, seed),
        }
        for task, score in scores.items()
        if task in others
    }


def _interval(
    task: str, systems: Sequence[Sequence[Counts]], samples: int, seed: int
) -> list[float] | None:
    """Return the 95% interval of one system's main score, or of its lead over another."""
    if not samples:
        return None
    rows = [
        [part for counts in record for part in scoring.main_ratio(counts, task)]
        for record in zip(*systems, strict=True)
    ]
    # Records with equal counts are interchangeable, so a resample is one multinomial draw.
    kinds, sizes = np.unique(rows, axis=0, return_counts=True)
    totals = np.random.default_rng(seed).multinomial(len(rows), sizes / len(rows), samples) @ kinds
    scores = 100 * totals[:, ::2] / np.maximum(totals[:, 1::2], 1)
    leads = scores[:, 0] - scores[:, 1:].sum(1)
    return [float(edge) for edge in np.percentile(leads, [2.5, 97.5])]


def _confidence(spans: Sequence[tuple[float, bool]]) -> dict[str, Any]:
    """Return the expected calibration error over ten bins, and the precision above each decile."""
    scores, correct = np.array(spans, dtype=float).T
    bins = np.clip(scores * 10, 0, 9).astype(int)
    thresholds = np.quantile(scores, np.arange(10) / 10, method="higher")
    return {
        "calibration_error": float(abs(np.bincount(bins, correct - scores)).sum() / len(scores)),
        "coverage": [
            {
                "min_score": float(threshold),
                "coverage": float(100 * np.mean(scores >= threshold)),
                "precision": float(100 * correct[scores >= threshold].mean()),
            }
            for threshold in np.unique(thresholds)
        ],
    }
