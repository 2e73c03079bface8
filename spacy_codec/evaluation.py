"""Exact-span scores. Offsets here skip white space, so that spacing and tokens do not matter."""

import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
from spacy.tokens import Doc

from . import __version__
from .errors import CodecError
from .formats.documents.squad import GROUPS as ANSWER_GROUPS
from .projection.record import ENTS
from .segment.words import squeezed

ERRORS = ("boundary", "label", "missed", "spurious")
RAN = ("model", "translator", "evidence", "encoder")  # Of a run's manifest.
SIGNED = (*RAN, "method", "source_lang", "target_lang")


class _Key(NamedTuple):
    """What two spans share if they are the same."""

    start: int
    end: int
    label: str
    question: str


def evaluate(
    predicted: Iterable[Doc],
    gold: Iterable[Doc],
    *,
    labels: Collection[str] | None = None,
    rename: Mapping[str, str] | None = None,
    groups: Collection[str] | None = None,
    samples: int = 1000,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Score the spans of `predicted` against those of `gold`, record by record.

    labels: Score only these, after both sides' labels have gone through `rename`.
    groups: Score only these span groups, of which `ents` is one.
    samples, seed: Of the bootstrap over records; no samples, no interval.
    settings: Those of the run that made the predictions, for the signature.
    RETURNS: Plain data. Precision, recall, F1 and coverage run from 0 to 100.
    """
    by_record = []
    by_label: dict[str, Counter[str]] = defaultdict(Counter)
    errors = Counter(dict.fromkeys(ERRORS, 0))
    confidences: list[tuple[float, bool]] = []
    for docs in _paired(predicted, gold):
        ours, theirs = (_spans(doc, labels, rename or {}, groups) for doc in docs)
        correct = ours.keys() & theirs.keys()
        by_record.append((len(correct), len(ours), len(theirs)))
        for kind, keys in (("correct", correct), ("predicted", ours), ("gold", theirs)):
            for key in keys:
                by_label[key.label][kind] += 1
        errors.update(_errors(ours.keys() - correct, theirs.keys() - correct))
        confidences += [(p, key in correct) for key, p in ours.items() if p is not None]
    counts = np.array(by_record)
    used = {key: (settings or {}).get(key) for key in SIGNED} | {
        "labels": ",".join(sorted(labels or ())),
        "rename": ",".join(f"{old}={new}" for old, new in sorted((rename or {}).items())),
        "groups": ",".join(sorted(groups or ())),
        "records": len(counts),
        "bootstrap": samples and f"{samples},seed={seed}",
    }
    signed = [f"{key}:{value}" for key, value in used.items() if value]
    return {
        **_scores(*counts.sum(axis=0).tolist()),
        "records": len(counts),
        "interval": _interval(counts, samples, seed) if samples else None,
        "labels": {
            label: _scores(n["correct"], n["predicted"], n["gold"])
            for label, n in sorted(by_label.items())
        },
        "errors": dict(errors),
        "confidence": _confidence(confidences) if confidences else None,
        "signature": "|".join([f"spacy-codec:{__version__}", "match:exact", *signed]),
    }


def _paired(predicted: Iterable[Doc], gold: Iterable[Doc]) -> Iterable[tuple[Doc, Doc]]:
    pairs = zip_longest(predicted, gold)
    number = 0
    for number, (ours, theirs) in enumerate(pairs, 1):
        texts = [_letters(doc.text) for doc in (ours, theirs) if doc is not None]
        if len(texts) == 2 and texts[0] == texts[1]:
            yield ours, theirs
            continue
        left = chain([(ours, theirs)], pairs)
        rest = Counter(i for pair in left for i, doc in enumerate(pair) if doc is not None)
        problems = []
        if rest[0] != rest[1]:
            totals = [number - 1 + rest[i] for i in (0, 1)]
            problems.append(f"There are {totals[0]:,} predicted records and {totals[1]:,} gold.")
        if len(texts) == 2:
            shared = next(i for i, (a, b) in enumerate(zip_longest(*texts)) if a != b)
            shown = [_near(doc.text, shared) for doc in (ours, theirs)]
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
    return [0, *accumulate(len(_letters(character)) for character in text)]


def _near(text: str, offset: int) -> str:
    at = bisect_left(_offsets(text), offset)
    return text[max(at - 20, 0) : at + 30]


def _spans(
    doc: Doc,
    labels: Collection[str] | None,
    rename: Mapping[str, str],
    groups: Collection[str] | None,
) -> dict[_Key, float | None]:
    """Each distinct span, whichever group holds it, with its confidence if it has one."""
    offsets = _offsets(doc.text)
    found = {}
    for group, spans in ((ENTS, doc.ents), *doc.spans.items()):
        for span in spans if not groups or group in groups else ():
            label = rename.get(span.label_, span.label_)
            if not labels or label in labels:
                question = span.id_ if group in ANSWER_GROUPS else ""
                key = _Key(offsets[span.start_char], offsets[span.end_char], label, question)
                found[key] = span._.codec_score
    return found


def _errors(predicted: Collection[_Key], gold: Collection[_Key]) -> Counter[str]:
    """Pair off the wrong spans: first those with the same edges, then those that overlap.

    A pair is a `boundary` error if its labels agree, and otherwise a `label` error.
    """

    def overlap(a: _Key, b: _Key) -> int:
        return min(a.end, b.end) - max(a.start, b.start) if a.question == b.question else 0

    pairs = sorted(
        (a[:2] != b[:2], a.label != b.label, -shared, a, b)
        for a in predicted
        for b in gold
        if (shared := overlap(a, b)) > 0
    )
    ours, theirs, errors = set(predicted), set(gold), Counter[str]()
    for _, relabelled, _, a, b in pairs:
        if a in ours and b in theirs:
            ours.remove(a)
            theirs.remove(b)
            errors["label" if relabelled else "boundary"] += 1
    errors.update(spurious=len(ours), missed=len(theirs))
    return errors


def _scores(correct: int, predicted: int, gold: int) -> dict[str, Any]:
    return {
        "precision": 100 * correct / max(predicted, 1),
        "recall": 100 * correct / max(gold, 1),
        "f1": 200 * correct / max(predicted + gold, 1),
        "correct": correct,
        "predicted": predicted,
        "gold": gold,
    }


def _interval(counts: np.ndarray, samples: int, seed: int) -> list[float]:
    """F1's 95% percentile interval. `counts` is (records, 3): correct, predicted and gold."""
    # Records with equal counts are interchangeable, so a resample is one multinomial draw.
    kinds, sizes = np.unique(counts, axis=0, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(counts), sizes / len(counts), samples)
    f1 = [_scores(*totals)["f1"] for totals in draws @ kinds]
    return [float(edge) for edge in np.percentile(f1, [2.5, 97.5])]


def _confidence(spans: Sequence[tuple[float, bool]]) -> dict[str, Any]:
    """Expected calibration error over ten equal bins, and precision above each threshold."""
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
