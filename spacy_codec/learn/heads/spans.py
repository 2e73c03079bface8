"""Spans as IOB2 tags. Spans that overlap go into layers, and each layer has a tag for each word."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from ..examples import ENDS, ENTS, Example, WordSpan, stacked
from ..windows import Subwords, Window
from .probabilities import UNCALIBRATED, Calibration, log_softmax

WIDTH, CONTEXT = 192, 32  # A window's most subwords, and those at each side that are only read.


class TagLayer(NamedTuple):
    """One group's spans at one depth of nesting. Tag 0 is `O`, then each label has a B and an I."""

    group: str
    depth: int
    labels: tuple[str, ...]

    @property
    def tags(self) -> list[str]:
        return ["O", *(f"{edge}-{label}" for label in self.labels for edge in "BI")]


@dataclass(frozen=True)
class SpanHead:
    """The head that predicts spans, by giving each word an IOB2 tag in each layer.

    Its scores have a column for each tag of each layer, with the layers side by side.
    """

    layers: tuple[TagLayer, ...] = ()
    calibration: Calibration = UNCALIBRATED

    def extended(self, examples: Iterable[Example]) -> "SpanHead":
        """Return a copy with the examples' new layers and labels appended."""
        found = defaultdict(set)
        for example in examples:
            for depth, span in stacked(span for span in example.spans if span.group != ENDS):
                found[span.group, depth].add(span.label)
        labels = {layer[:2]: layer.labels for layer in self.layers}
        for key in sorted(found, key=lambda key: (key[0] != ENTS, key)):
            known = labels.get(key, ())
            labels[key] = (*known, *sorted(found[key].difference(known)))
        return replace(self, layers=tuple(TagLayer(*key, own) for key, own in labels.items()))

    @cached_property
    def columns(self) -> list[slice]:
        """Each layer's columns."""
        ends = accumulate((len(layer.tags) for layer in self.layers), initial=0)
        return [slice(start, end) for start, end in pairwise(ends)]

    @cached_property
    def continued(self) -> np.ndarray:
        """A map of tag columns from B-X to I-X, for a word's later subwords. Other tags stay."""
        own = (np.arange(len(layer.tags)) for layer in self.layers)
        parts = zip(own, self.columns, strict=True)
        return np.concatenate([part.start + tags + tags % 2 for tags, part in parts])

    def targets(self, example: Example) -> np.ndarray:
        """Return [words, tags]: each word's tag probabilities, times its weight in the loss."""
        if example.tag_probs is not None:
            return example.tag_probs
        targets = np.zeros((len(example.words), self.columns[-1].stop), "float32")
        targets[:, [part.start for part in self.columns]] = 1
        targets[list(example.masked)] = 0
        for depth, span in stacked(example.spans):
            for layer, part in zip(self.layers, self.columns, strict=True):
                if layer[:2] == (span.group, depth) and span.label in layer.labels:
                    first = part.start + 1 + 2 * layer.labels.index(span.label)
                    targets[span.start : span.end, part] = 0
                    targets[span.start, first] = span.score
                    targets[span.start + 1 : span.end, first + 1] = span.score
        return targets

    def outside(self, annotated: frozenset[tuple[str, str]]) -> np.ndarray:
        """Return which tags `O` may stand for, in a file that uses only the `annotated` labels."""
        return np.array(
            [
                tag == "O" or (layer.group, tag[2:]) not in annotated
                for layer in self.layers
                for tag in layer.tags
            ]
        )

    def word_scores(self, windows: Sequence[Window], logits: Sequence[np.ndarray]) -> np.ndarray:
        """Return [words, tags]: log-probabilities for all the windows' words, in order.

        Every subword is tagged, as `transformers.pipeline` expects, and a word takes their mean.
        """
        parts = zip(windows, logits, strict=True)
        subwords = np.concatenate(
            [own[window.edges[0] : window.edges[-1]] for window, own in parts]
        )
        edges = np.fromiter(chain.from_iterable(window.edges for window in windows), int)
        lengths = np.diff(edges)
        # The step from one window's last edge to the next window's first is not a word.
        is_within = np.ones(len(lengths), bool)
        is_within[np.cumsum([len(window.edges) for window in windows])[:-1] - 1] = False
        return self.merged(subwords, lengths[is_within])

    def merged(self, logits: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return [words, tags] in logs, from the logits of their pieces. `lengths` counts those."""
        starts = lengths.cumsum() - lengths
        scores = logits[:, self.continued]
        scores[starts] = logits[starts]
        return self.normalised(np.add.reduceat(scores, starts) / lengths[:, None].astype("float32"))

    def split(self, probs: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return [pieces, tags], from the words' probabilities. A later piece has I for B."""
        later = np.zeros_like(probs)
        np.add.at(later.T, self.continued, probs.T)
        pieces = later.repeat(lengths, 0)
        pieces[lengths.cumsum() - lengths] = probs
        return pieces

    def normalised(self, logits: np.ndarray) -> np.ndarray:
        """Return [words, tags]: each layer's log-probabilities, from the words' logits."""
        return np.hstack([log_softmax(logits[:, part]) for part in self.columns])

    def decode(self, scores: np.ndarray, examples: Sequence[Example]) -> list[list[WordSpan]]:
        """Return each example's spans, from the log-probabilities of all their words, in order."""
        offsets = np.cumsum([0, *(len(example.words) for example in examples)])
        breaks = (
            offset + word
            for offset, example in zip(offsets, examples, strict=False)
            for word in example.breaks
        )
        paragraphs = np.unique([*offsets, *breaks])
        found: list[list[WordSpan]] = [[] for _ in examples]
        for layer, part in zip(self.layers, self.columns, strict=True):
            starts, ends, labels, probs = _spans(scores[:, part], paragraphs)
            owners = np.searchsorted(offsets, starts, "right") - 1
            columns = owners, starts - offsets[owners], ends - offsets[owners], labels
            confidences = self.calibration(probs).round(4)
            for owner, start, end, label, score in zip(
                *(column.tolist() for column in (*columns, confidences)), strict=True
            ):
                found[owner].append(WordSpan(start, end, layer.labels[label], layer.group, score))
        return found


def text_windows(example: Example, subwords: Subwords) -> Iterator[Window]:
    """Cover the example's text with windows, each paragraph by itself."""
    for start, end in pairwise((0, *example.breaks, len(example.words))):
        for window in subwords.windows(subwords.read(example.words[start:end]), WIDTH, CONTEXT):
            if start:
                words = slice(start + window.words.start, start + window.words.stop)
                window = window._replace(words=words)
            yield window


def _spans(scores: np.ndarray, paragraphs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the starts, ends, label numbers and probabilities of one layer's spans.

    paragraphs: Each paragraph's first word, and last the number of words. No span crosses these.
    """
    # Odd tags are B, and even ones but 0 are I. Only a paragraph whose likeliest tags are not
    # valid IOB2 needs the Viterbi search.
    tags = scores.argmax(1)
    before = np.r_[0, tags]
    before[paragraphs] = 0
    is_inner = (tags > 0) & (tags % 2 == 0)
    is_invalid = is_inner & (before[:-1] != tags) & (before[:-1] != tags - 1)
    for number in np.unique(np.searchsorted(paragraphs, np.flatnonzero(is_invalid), "right")):
        words = slice(paragraphs[number - 1], paragraphs[number])
        tags[words] = best_path(scores[words])
    starts = np.flatnonzero(tags % 2)
    stops = np.flatnonzero(np.r_[(tags == 0) | (tags % 2 == 1), True])
    ends = stops[np.searchsorted(stops, starts, "right")]
    # A span is right if its words' tags are, and the next word does not continue it.
    totals = np.r_[0, scores[np.arange(len(tags)), tags].cumsum(dtype=float)]
    goes_on = np.exp(scores[np.minimum(ends, len(tags) - 1), tags[starts] + 1])
    goes_on[np.isin(ends, paragraphs)] = 0
    return starts, ends, tags[starts] // 2, np.exp(totals[ends] - totals[starts]) * (1 - goes_on)


def best_path(scores: np.ndarray) -> np.ndarray:
    """Return the Viterbi path, among those in which `I` only continues a span of its own label."""
    inner = np.arange(2, scores.shape[1], 2)
    totals, origins = np.full(scores.shape[1], -np.inf), np.empty(scores.shape, int)
    totals[0] = 0
    for word, own in enumerate(scores):
        origins[word] = totals.argmax()
        origins[word, inner] = inner - (totals[inner - 1] >= totals[inner])
        totals = totals[origins[word]] + own
    tags = np.empty(len(scores), int)
    tags[-1] = totals.argmax()
    for word in range(len(tags) - 1, 0, -1):
        tags[word - 1] = origins[word, tags[word]]
    return tags
