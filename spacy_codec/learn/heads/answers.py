"""Extractive question answering. Each window holds the question and a part of the text.

The window's first subword stands for "the answer is not here".
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ..examples import Example, Question, WordSpan
from ..windows import Subwords, Window
from .probabilities import UNCALIBRATED, Calibration, log_softmax

ANSWER, ANSWERS = "ANSWER", "answers"  # An answer's label and group.
WIDTH, CONTEXT = 384, 48  # A window's most subwords, and those at each side that are only read.
LONGEST = 40  # The most subwords in an answer.


@dataclass(frozen=True)
class AnswerHead:
    is_learned: bool = False
    abstains: bool = False  # Whether it has seen questions that have no answer.
    calibration: Calibration = UNCALIBRATED

    def extended(self, examples: Sequence[Example]) -> "AnswerHead":
        """Return a copy that also covers the examples' answered and unanswerable questions."""
        questions = (question for example in examples for question in example.questions)
        is_answered = [bool(question.answers) for question in questions]
        return replace(
            self,
            is_learned=self.is_learned or any(is_answered),
            abstains=self.abstains or not all(is_answered),
        )

    def decode(self, windows: Sequence[Window], logits: Sequence[np.ndarray]) -> list[WordSpan]:
        """Return the best answer of all a question's windows, or none if it abstains."""
        candidates = []
        for window, window_logits in zip(windows, logits, strict=True):
            edges = np.array([*window.edges, *window.later_edges])
            starts, ends = edges[: len(window.edges) - 1], edges[1:] - 1
            # [starts, ends]: by how much each span outscores "the answer is not here".
            margins = (
                window_logits[starts, 0, None] + window_logits[ends, 1] - window_logits[0].sum()
            )
            lengths = ends - starts[:, None]
            margins[(lengths < 0) | (lengths >= LONGEST)] = -np.inf
            candidates.append(margins)
        if not candidates:
            return []
        scores = np.concatenate([margins.ravel() for margins in candidates])
        if self.abstains and scores.max() < 0:
            return []
        prob = np.exp(log_softmax(np.r_[scores, 0 if self.abstains else -np.inf]).max())
        best = max(range(len(windows)), key=lambda n: candidates[n].max())
        first, last = divmod(int(candidates[best].argmax()), candidates[best].shape[1])
        offset, score = windows[best].words.start, round(float(self.calibration(prob)), 4)
        return [WordSpan(offset + first, offset + last + 1, ANSWER, ANSWERS, score)]


def question_windows(example: Example, question: Question, subwords: Subwords) -> Iterator[Window]:
    first = list(chain.from_iterable(subwords.read(question.words)))
    return subwords.windows(subwords.read(example.words), WIDTH, CONTEXT, first)


def answer_positions(window: Window, question: Question) -> tuple[int, int]:
    """Return where in the window the answer's first and last subwords are, or 0 and 0."""
    edges = [*window.edges, *window.later_edges]
    for answer in question.answers[:1]:
        start, end = answer.start - window.words.start, answer.end - window.words.start
        if 0 <= start < len(window.edges) - 1 and end < len(edges):
            return edges[start], edges[end] - 1
    return 0, 0
