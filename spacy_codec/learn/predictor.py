"""Running a model on examples. The network is any function from windows to their logits."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice

import numpy as np

from .examples import ENDS, ENTS, Example, WordSpan
from .heads.answers import question_windows
from .heads.classes import pair_windows
from .heads.spans import text_windows
from .schema import Schema
from .windows import Arrays, Subwords, Window

Backend = Callable[[Sequence[Window]], list[Arrays]]
Prior = Callable[[Sequence[str], np.ndarray], np.ndarray]


@dataclass
class Predictor:
    """Cuts examples into windows, runs a network on them, and decodes each head's logits.

    backend: Returns each window's logits, by task.
    prior: Changes the words' tag scores before they are decoded.
    """

    schema: Schema
    subwords: Subwords
    backend: Backend
    prior: Prior | None = None

    def __call__(self, examples: Sequence[Example]) -> list[Example]:
        """Return the examples with all that the model predicts. Spans that they have are kept."""
        self.subwords.prefetch(example.words for example in examples)
        found = self._read_texts(examples)
        if self.schema.classes.reads_pairs:
            found = self._read_pairs(found)
        if self.schema.relations.labels:
            found = self._relate(found)
        return self._answer(found) if self.schema.answers.is_learned else found

    def _run(self, groups: Sequence[Sequence[Window]]) -> list[list[Arrays]]:
        """Run all the windows together, and return their outputs in the same groups."""
        outputs = iter(self.backend(list(chain.from_iterable(groups))))
        return [list(islice(outputs, len(group))) for group in groups]

    def _reads_pair(self, example: Example) -> bool:
        return self.schema.classes.reads_pairs and bool(example.pair)

    def _read_texts(self, examples: Sequence[Example]) -> list[Example]:
        """Predict the spans and a single text's classes, in one pass."""
        schema, found = self.schema, list(examples)
        classified = [bool(schema.classes.labels) and not self._reads_pair(x) for x in examples]
        windows = [
            list(text_windows(example, self.subwords)) if schema.spans.layers or wanted else []
            for example, wanted in zip(examples, classified, strict=True)
        ]
        outputs = self._run(windows)
        if schema.spans.layers and any(windows):
            scores = self._word_scores(list(chain(*windows)), list(chain(*outputs)))
            found = self.with_spans(examples, scores)
        if not any(classified):
            return found
        windows = [own if wanted else [] for own, wanted in zip(windows, classified, strict=True)]
        return self._with_classes(found, windows, outputs)

    def _word_scores(self, windows: Sequence[Window], outputs: Sequence[Arrays]) -> np.ndarray:
        """Return [words, tags] in logs. An encoder tags subwords, and a student tags words."""
        if "tags" in outputs[0]:
            return self.schema.spans.word_scores(windows, [output["tags"] for output in outputs])
        own_words = [
            output["word_tags"][
                (first := len(window.earlier_edges)) : first + len(window.edges) - 1
            ]
            for window, output in zip(windows, outputs, strict=True)
        ]
        return self.schema.spans.normalised(np.concatenate(own_words))

    def with_spans(self, examples: Sequence[Example], scores: np.ndarray) -> list[Example]:
        """Return the examples with spans decoded from `scores`, [all words, tags] in logs."""
        if self.prior:
            scores = self.prior([word for example in examples for word in example.words], scores)
        probs, starts = np.exp(scores), accumulate((len(x.words) for x in examples), initial=0)
        decoded = self.schema.spans.decode(scores, examples)
        return [
            example._replace(
                spans=_merged(example, spans), tag_probs=probs[start : start + len(example.words)]
            )
            for example, spans, start in zip(examples, decoded, starts, strict=False)
        ]

    def _with_classes(
        self,
        examples: Sequence[Example],
        windows: Sequence[Sequence[Window]],
        outputs: Sequence[Sequence[Arrays]],
    ) -> list[Example]:
        """Return the examples, with classes for those that have windows."""
        found = list(examples)
        if chosen := [index for index, own in enumerate(windows) if own]:
            logits = [output["classes"] for index in chosen for output in outputs[index]]
            decoded = self.schema.classes.decode([windows[index] for index in chosen], logits)
            for index, classes in zip(chosen, decoded, strict=True):
                found[index] = found[index]._replace(classes=classes)
        return found

    def _read_pairs(self, examples: Sequence[Example]) -> list[Example]:
        self.subwords.prefetch(example.pair for example in examples)
        windows = [list(pair_windows(example, self.subwords)) for example in examples]
        return self._with_classes(examples, windows, self._run(windows))

    def _relate(self, examples: Sequence[Example]) -> list[Example]:
        head, found = self.schema.relations, []
        marked = [list(head.windows(example, self.subwords)) for example in examples]
        outputs = self._run([[window for window, _ in own] for own in marked])
        for example, own, logits in zip(examples, marked, outputs, strict=True):
            relations = (
                relation
                for (_, pairs), output in zip(own, logits, strict=True)
                for relation in head.decode(example, pairs, output["relations"])
            )
            found.append(example._replace(relations=tuple(relations)))
        return found

    def _answer(self, examples: Sequence[Example]) -> list[Example]:
        asked = [(example, question) for example in examples for question in example.questions]
        self.subwords.prefetch(question.words for _, question in asked)
        windows = [list(question_windows(*both, self.subwords)) for both in asked]
        answers = (
            tuple(self.schema.answers.decode(own, [output["answers"] for output in outputs]))
            for own, outputs in zip(windows, self._run(windows), strict=True)
        )
        return [
            example._replace(
                questions=tuple(
                    question._replace(answers=next(answers)) for question in example.questions
                )
            )
            for example in examples
        ]


def _merged(example: Example, predicted: Iterable[WordSpan]) -> tuple[WordSpan, ...]:
    """Return the given spans, and then the predicted ones that do not compete with them.

    An entity needs words that are not masked and in no other entity. A given group gains no span.
    """
    if not (example.spans or example.masked):
        return tuple(predicted)
    entities = (span for span in example.spans if span.group in (ENTS, ENDS))
    taken = {*example.masked, *(word for span in entities for word in span.words)}
    given = {span.group for span in example.spans}
    free = (
        span
        for span in predicted
        if (taken.isdisjoint(span.words) if span.group == ENTS else span.group not in given)
    )
    return (*example.spans, *free)
