"""The one type that a model reads, learns from and predicts. Offsets count words."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

ENTS = "ents"  # The group that stands for `doc.ents`.
ENDS = "ends"  # The group of a relation's two spans, where they are input and not predicted.

Words = tuple[str, ...]


class WordSpan(NamedTuple):
    start: int
    end: int
    label: str
    group: str = ENTS
    score: float = 1.0  # The confidence in it, which is its weight in the loss.

    @property
    def words(self) -> range:
        return range(self.start, self.end)

    @property
    def type(self) -> tuple[str, str]:
        return self.group, self.label


class Relation(NamedTuple):
    """A link between two of an example's spans, which it names by their indexes."""

    head: int
    child: int
    label: str
    kind: str = "relation"  # Or "argument", which leads from an event's trigger.
    score: float = 1.0

    @property
    def type(self) -> tuple[str, str]:
        return self.kind, self.label


class Question(NamedTuple):
    """A question about an example's text. With no answers, it is unanswerable."""

    name: str
    words: Words
    answers: tuple[WordSpan, ...] = ()


class LabelSet(NamedTuple):
    """The labels that a file uses. Its examples are no evidence against any other label."""

    spans: frozenset[tuple[str, str]] = frozenset()  # Groups and labels.
    classes: frozenset[str] = frozenset()
    relations: frozenset[tuple[str, str]] = frozenset()  # Kinds and labels.


class Example(NamedTuple):
    words: Words
    spans: tuple[WordSpan, ...] = ()
    masked: tuple[int, ...] = ()  # Unannotated words, which may be in a span that is not listed.
    classes: Mapping[str, float] = {}  # The probability of each class that is not ruled out.
    relations: tuple[Relation, ...] | None = None  # None if nobody annotated them.
    questions: tuple[Question, ...] = ()
    pair: Words = ()  # A second text that the classes are about too, such as a hypothesis.
    breaks: tuple[int, ...] = ()  # The words that start a paragraph, other than the first.
    joined: tuple[int, ...] = ()  # Han characters that are one dictionary word with the one before.
    labels: LabelSet = LabelSet()
    tag_probs: np.ndarray | None = None  # [words, tags]. Soft labels, taught in place of `spans`.
    lang: str = ""
    origin: str = ""  # What a text shares with its translations, so that they are held out as one.

    def text_of(self, span: WordSpan) -> Words:
        return self.words[span.start : span.end]

    def unlabelled(self) -> "Example":
        """Return only what a model is given: the texts, the questions and any given spans."""
        return self._replace(
            spans=tuple(span for span in self.spans if span.group == ENDS),
            masked=(),
            classes={},
            relations=None,
            questions=tuple(question._replace(answers=()) for question in self.questions),
            labels=LabelSet(),
            tag_probs=None,
        )

    def with_spans(self, is_kept: Callable[[WordSpan], bool]) -> "Example":
        """Return a copy with only the spans that `is_kept` accepts, and their relations."""
        kept = [index for index, span in enumerate(self.spans) if is_kept(span)]
        renumbered = {old: new for new, old in enumerate(kept)}
        relations = self.relations and tuple(
            relation._replace(head=renumbered[relation.head], child=renumbered[relation.child])
            for relation in self.relations
            if relation.head in renumbered and relation.child in renumbered
        )
        return self._replace(spans=tuple(self.spans[index] for index in kept), relations=relations)


def label_set(examples: Sequence[Example]) -> LabelSet:
    """Return the labels that the examples use."""
    spans = (span.type for example in examples for span in example.spans if span.group != ENDS)
    classes = (name for example in examples for name in example.classes)
    relations = (link.type for example in examples for link in example.relations or ())
    return LabelSet(frozenset(spans), frozenset(classes), frozenset(relations))


def with_label_set(examples: Iterable[Example]) -> list[Example]:
    """Return one file's examples, each with the `LabelSet` of the whole file.

    A record's further text fields arrive both as questions and as a pair. The questions are kept
    only if the file has answers, and the pairs only if it has classes.
    """
    examples = list(examples)
    labels = label_set(examples)
    has_answers = any(question.answers for example in examples for question in example.questions)
    return [
        example._replace(
            labels=labels,
            questions=example.questions if has_answers else (),
            pair=example.pair if labels.classes else (),
        )
        for example in examples
    ]


def stacked(spans: Iterable[WordSpan]) -> Iterator[tuple[int, WordSpan]]:
    """Yield each span with its depth: the first layer of its group in which its words are free.

    Longer spans go first, so a nested span lies deeper than the one around it.
    """
    taken: dict[tuple[str, int], set[int]] = defaultdict(set)
    for span in sorted(spans, key=lambda span: (span.start - span.end, span)):
        depth = next(n for n in count() if taken[span.group, n].isdisjoint(span.words))
        taken[span.group, depth].update(span.words)
        yield depth, span
