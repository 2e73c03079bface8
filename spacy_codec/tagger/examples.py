"""Texts as a tagger learns from them. Offsets count words."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ..projection.record import ENTS


class Mark(NamedTuple):
    start: int
    end: int
    label: str
    group: str = ENTS
    score: float = 1.0  # The confidence in it, which is its weight in the loss.

    @property
    def words(self) -> range:
        return range(self.start, self.end)


class Example(NamedTuple):
    words: tuple[str, ...]
    marks: tuple[Mark, ...] = ()
    unknown: tuple[int, ...] = ()  # Words that may be in a span that is not among the marks.

    def name(self, mark: Mark) -> tuple[str, ...]:
        return self.words[mark.start : mark.end]

    def only(self, labels: Collection[str]) -> "Example":
        """For a text that people labelled. A span of another label is known to be none of these."""
        return self._replace(marks=tuple(mark for mark in self.marks if mark.label in labels))

    def keeping(self, labels: Collection[str]) -> "Example":
        """For a translation, where it is not known: "Dutch" may have become a place's name."""
        others = (n for mark in self.marks if mark.label not in labels for n in mark.words)
        return self.only(labels)._replace(unknown=tuple(sorted({*self.unknown, *others})))


def labels_of(examples: Iterable[Example]) -> set[str]:
    return {mark.label for example in examples for mark in example.marks}


def score(found: Sequence[Sequence[Mark]], gold: Sequence[Example]) -> dict[str, float]:
    """Exact-span precision, recall and F1, from 0 to 1. Unannotated words are not judged."""
    counts: Counter[str] = Counter()
    for marks, example in zip(found, gold, strict=True):
        right, unknown = {mark[:4] for mark in example.marks}, set(example.unknown)
        ours = {mark[:4] for mark in marks if mark[:4] in right or unknown.isdisjoint(mark.words)}
        counts.update(correct=len(ours & right), predicted=len(ours), gold=len(right))
    correct, predicted, wanted = counts["correct"], counts["predicted"], counts["gold"]
    return {
        "p": correct / max(predicted, 1),
        "r": correct / max(wanted, 1),
        "f": 2 * correct / max(predicted + wanted, 1),
    }
