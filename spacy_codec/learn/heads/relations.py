"""Relations and event roles. The text is read again with markers around all its spans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations

import numpy as np

from ..examples import ENDS, ENTS, Example, Relation, WordSpan
from ..windows import Subwords, Window
from .probabilities import UNCALIBRATED, Calibration, log_softmax, sigmoid

WIDTH, CONTEXT = 384, 128  # So two spans are always compared if they are within CONTEXT subwords.
MARKERS = "[", "]"

SpanPairs = Sequence[tuple[int, int]]  # By the spans' indexes in their example.


@dataclass(frozen=True)
class RelationHead:
    """A pair of spans has a score for each label in one direction, and then for each in the other.

    "No relation" always scores 0.
    """

    labels: tuple[tuple[str, str], ...] = ()  # Each one's kind and label.
    span_labels: tuple[str, ...] = ()  # The span labels that have an embedding.
    groups: tuple[tuple[str, str, str], ...] = ()  # Each kind, with its head's and child's groups.
    exclusive: bool = True  # Whether two spans have at most one relation.
    calibration: Calibration = UNCALIBRATED

    def extended(self, examples: Sequence[Example]) -> "RelationHead":
        """Return a copy with the examples' new labels appended."""
        links = [(example, link) for example in examples for link in example.relations or ()]
        spans = (span for example in examples if example.relations for span in example.spans)
        groups = {
            (link.kind, _group(example.spans[link.head]), _group(example.spans[link.child]))
            for example, link in links
        }
        pairs = {(id(example), frozenset((link.head, link.child))) for example, link in links}
        return replace(
            self,
            labels=_appended(self.labels, {link.type for _, link in links}),
            span_labels=_appended(self.span_labels, {span.label for span in spans}),
            groups=_appended(self.groups, groups),
            exclusive=self.exclusive and len(pairs) >= 0.98 * len(links),
        )

    @cached_property
    def _span_types(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.span_labels, 1)}

    @cached_property
    def _allowed(self) -> dict[tuple[str, str], np.ndarray]:
        """For each pair of span groups, a mask of the relations allowed in each direction."""
        allowed = {}
        for _, *groups in self.groups:
            for first, second in (groups, groups[::-1]):
                forward = [(kind, first, second) in self.groups for kind, _ in self.labels]
                backward = [(kind, second, first) in self.groups for kind, _ in self.labels]
                allowed[first, second] = np.array(forward + backward)
        return allowed

    def windows(self, example: Example, subwords: Subwords) -> Iterator[tuple[Window, SpanPairs]]:
        """Yield the windows that have a pair of spans to judge, each with those pairs."""
        spans = example.spans
        pieces, opens, closes = _marked(example, subwords)
        edges = [0, *accumulate(map(len, pieces))]
        for window in subwords.windows(pieces, WIDTH, CONTEXT):
            shift = window.edges[0] - edges[window.words.start]
            last = window.words.stop + len(window.later_edges)
            # The spans that lie wholly in the window. A pair belongs to the window that is
            # responsible for its first span's start, so it is judged only once.
            seen = [n for n in opens if window.words.start <= opens[n] and closes[n] < last]
            pairs = [
                (a, b)
                for a, b in combinations(range(len(seen)), 2)
                if opens[seen[a]] < window.words.stop
                and (_group(spans[seen[a]]), _group(spans[seen[b]])) in self._allowed
            ]
            marked = [
                (
                    edges[opens[n]] + shift,
                    edges[closes[n]] + shift,
                    self._span_types.get(spans[n].label, 0),
                )
                for n in seen
            ]
            if pairs:
                window = window._replace(spans=marked, pairs=pairs)
                yield window, [(seen[a], seen[b]) for a, b in pairs]

    def allowed(self, example: Example, pairs: SpanPairs) -> np.ndarray:
        """Return [pairs, scores]: which relations the groups of each pair's spans allow."""
        groups = list(map(_group, example.spans))
        return np.array([self._allowed[groups[a], groups[b]] for a, b in pairs])

    def targets(self, example: Example, pairs: SpanPairs) -> tuple[np.ndarray, np.ndarray]:
        """Return two arrays of [pairs, scores]: which relations hold, and which are annotated."""
        rows = {pair: row for row, pair in enumerate(pairs)}
        targets = np.zeros((len(pairs), 2, len(self.labels)), "float32")
        for link in example.relations or ():
            for direction, pair in enumerate([(link.head, link.child), (link.child, link.head)]):
                if pair in rows and link.type in self.labels:
                    targets[rows[pair], direction, self.labels.index(link.type)] = 1
        is_annotated = [label in example.labels.relations for label in self.labels] * 2
        return targets.reshape(len(pairs), -1), self.allowed(example, pairs) & is_annotated

    def decode(self, example: Example, pairs: SpanPairs, logits: np.ndarray) -> Iterator[Relation]:
        """Yield the relations that score higher than "no relation"."""
        logits = np.where(self.allowed(example, pairs), logits, -np.inf)
        holds = logits > 0
        if self.exclusive:
            holds &= np.arange(logits.shape[1]) == logits.argmax(1)[:, None]
            probs = np.exp(log_softmax(np.pad(logits, ((0, 0), (0, 1)))))
        else:
            probs = sigmoid(logits)
        for row, column in np.argwhere(holds).tolist():
            is_reversed, number = divmod(column, len(self.labels))
            head, child = pairs[row][::-1] if is_reversed else pairs[row]
            kind, label = self.labels[number]
            score = round(float(self.calibration(probs[row, column])), 4)
            yield Relation(head, child, label, kind, score)


def _marked(
    example: Example, subwords: Subwords
) -> tuple[list[list[int]], dict[int, int], dict[int, int]]:
    """Return the words' ids with markers among them, and where each span opens and closes."""
    opening, closing = subwords.of(MARKERS)
    # Each entry is a sort key, subword ids and a span's index. A key starts with the word's index,
    # and then has 0 for a closing marker, 1 for an opening one and 2 for the word itself. The rest
    # of the key puts a longer span around a shorter.
    order: list[tuple[tuple[int, ...], list[int], int]] = []
    for index, span in enumerate(example.spans):
        order.append(((span.start, 1, -span.end, index), opening, index))
        order.append(((span.end, 0, -span.start, -index), closing, index))
    order += [((at, 2), ids, -1) for at, ids in enumerate(subwords.read(example.words))]
    order.sort()
    opens = {n: at for at, (key, _, n) in enumerate(order) if key[1] == 1}
    closes = {n: at for at, (key, _, n) in enumerate(order) if key[1] == 0}
    return [ids for _, ids, _ in order], opens, closes


def _group(span: WordSpan) -> str:
    """Return a span's group. Entities count as one group, however their file or Doc holds them."""
    return ENTS if span.group in (ENDS, "nested") else span.group


def _appended(known: tuple, found: set) -> tuple:
    return (*known, *sorted(found.difference(known)))
