"""Each task's usual measures, from what a record's prediction and its gold annotation share."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .examples import ENDS, Example

SPANS = "spans"
CLASSES = "classes"
RELATIONS = "relations"
ARGUMENTS = "arguments"
ANSWERS = "answers"
EXACT_MATCH = "exact_match"  # The share of records whose classes and spans are all right.
_PUNCTUATION = str.maketrans("", "", string.punctuation)

Key = tuple[Any, ...]  # What two annotations share if they are the same. The label is first.
# Keyed by the task, the label ("" for the whole task) and what is counted, such as "correct".
Counts = Counter[tuple[str, str, str]]


class Annotation(NamedTuple):
    """One record's labels. Gold has only the tasks that it was annotated for."""

    items: Mapping[str, Mapping[Key, float | None]]  # By task, each with its confidence.
    answers: Mapping[str, Sequence[str]]  # By the question's name.


def annotation_of(example: Example, masked: Iterable[int] = ()) -> Annotation:
    """Return an example's labels, without the spans that touch a `masked` word."""
    items: dict[str, dict[Key, float | None]] = {}
    hidden, spans = set(masked), example.spans
    if example.labels.spans or example.tag_probs is not None:
        own = (span for span in spans if span.group != ENDS and hidden.isdisjoint(span.words))
        items[SPANS] = {(span.label, span.start, span.end): span.score for span in own}
    if example.classes:
        items[CLASSES] = chosen_classes(example.classes)
    for kind, _ in example.labels.relations if example.relations is not None else ():
        items[task_of(kind)] = {}
    for head, child, label, kind, score in example.relations or ():
        items.setdefault(task_of(kind), {})[label, spans[head][:2], spans[child][:2]] = score
    answers = {
        question.name: [" ".join(example.text_of(answer)) for answer in question.answers]
        for question in example.questions
    }
    return Annotation(items, answers)


def task_of(kind: str) -> str:
    """Return the task under which relations of this kind are scored."""
    return ARGUMENTS if kind == "argument" else RELATIONS


def chosen_classes(probs: Mapping[str, float]) -> dict[Key, float | None]:
    """Return the likeliest class if the probabilities sum to 1, and else those above a half."""
    if probs and abs(sum(probs.values()) - 1) < 1e-3:
        best = max(probs, key=probs.__getitem__)
        return {(best,): probs[best]}
    return {(name,): prob for name, prob in probs.items() if prob >= 0.5}


def compare(predicted: Annotation, gold: Annotation) -> Counts:
    """Count, for one record, all that the measures are made of."""
    counts: Counts = Counter()
    is_right = {}
    for task, wanted in gold.items.items():
        found = predicted.items.get(task, {}).keys()
        for kind, keys in (("correct", found & wanted), ("predicted", found), ("gold", wanted)):
            counts[task, "", kind] += len(keys)
            counts.update((task, str(key[0]), kind) for key in keys)
        is_right[task] = found == wanted.keys()
        counts.update({(task, "", "records"): 1, (task, "", "right"): is_right[task]})
    if is_right.keys() >= {SPANS, CLASSES}:
        counts[EXACT_MATCH, "", "records"] += 1
        counts[EXACT_MATCH, "", "right"] += is_right[SPANS] and is_right[CLASSES]
    for name, texts in gold.answers.items():
        answer = _tokens(next(iter(predicted.answers.get(name, ())), ""))
        references = list(map(_tokens, texts)) or [[]]
        counts[ANSWERS, "", "questions"] += 1
        counts[ANSWERS, "", "right"] += answer in references
        best_f1 = max(_token_f1(answer, reference) for reference in references)
        counts[ANSWERS, "", "f1"] += best_f1  # type: ignore[assignment]
    return counts


def _tokens(answer: str) -> list[str]:
    """Normalise as SQuAD's script does, with which XQuAD is scored too."""
    return re.sub(r"\b(a|an|the)\b", " ", answer.lower().translate(_PUNCTUATION)).split()


def _token_f1(answer: list[str], reference: list[str]) -> float:
    if not (answer and reference):
        return float(answer == reference)
    return 2 * (Counter(answer) & Counter(reference)).total() / (len(answer) + len(reference))


def main_ratio(counts: Counts, task: str) -> tuple[float, float]:
    """Return a task's main measure as a numerator and a denominator, which add up over records."""
    if task == ANSWERS:
        return counts[task, "", "f1"], counts[task, "", "questions"]
    if task in (CLASSES, EXACT_MATCH):
        return counts[task, "", "right"], counts[task, "", "records"]
    return 2 * counts[task, "", "correct"], counts[task, "", "predicted"] + counts[task, "", "gold"]


def main_scores(counts: Counts) -> dict[str, float]:
    """Return each task's main measure, from 0 to 100: accuracy for classes, and F1 for the rest."""
    ratios = {task: main_ratio(counts, task) for task, _, _ in counts}
    return {task: 100 * part / whole for task, (part, whole) in ratios.items() if whole}


def measures(counts: Counts) -> dict[str, dict[str, Any]]:
    """Return all of each task's measures, overall and under `labels`, from 0 to 100."""
    tables: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for (task, label, kind), number in counts.items():
        tables[task][label][kind] = number
    results: dict[str, dict[str, Any]] = {}
    for task, table in tables.items():
        whole = table.pop("")
        if task == ANSWERS:
            asked = whole["questions"]
            means = {"f1": 100 * whole["f1"] / asked, EXACT_MATCH: 100 * whole["right"] / asked}
            results[task] = means | {"questions": asked}
            continue
        accuracy = {"accuracy": 100 * whole["right"] / whole["records"]}
        labels = {label: precision_recall(own) for label, own in sorted(table.items())}
        in_gold = [own["f1"] for own in labels.values() if own["gold"]]
        macro = {"macro_f1": sum(in_gold) / max(len(in_gold), 1), "labels": labels}
        results[task] = accuracy if task in (CLASSES, EXACT_MATCH) else {}
        results[task] |= {} if task == EXACT_MATCH else precision_recall(whole) | macro
    return results


def precision_recall(counts: Mapping[str, int]) -> dict[str, Any]:
    correct, predicted, gold = (counts.get(kind, 0) for kind in ("correct", "predicted", "gold"))
    return {
        "precision": 100 * correct / max(predicted, 1),
        "recall": 100 * correct / max(gold, 1),
        "f1": 200 * correct / max(predicted + gold, 1),
        "correct": correct,
        "predicted": predicted,
        "gold": gold,
    }


def judged(predicted: Example, gold: Example) -> tuple[Annotation, Annotation]:
    """Return both annotations, without the predictions that the gold says nothing about."""
    unannotated = set(gold.masked).difference(word for span in gold.spans for word in span.words)
    found = annotation_of(predicted, unannotated)
    known = {label for _, label in gold.labels.spans}
    spans = {key: score for key, score in found.items.get(SPANS, {}).items() if key[0] in known}
    return found._replace(items={**found.items, SPANS: spans}), annotation_of(gold)


def count(predicted: Iterable[Example], gold: Iterable[Example]) -> Counts:
    """Return the total counts of predicted examples against their gold ones."""
    counts: Counts = Counter()
    for found, wanted in zip(predicted, gold, strict=True):
        counts.update(compare(*judged(found, wanted)))
    return counts
