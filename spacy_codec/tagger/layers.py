"""Spans as IOB2 tags. Spans that overlap go into layers, and each layer has a tag for each word."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import CodecError
from ..projection.record import ENTS
from .examples import Example, Mark

FILE, VERSION = "layers.json", 1  # The version is that of the saved tagger.


class TagLayer(NamedTuple):
    """The spans of a group that lie so deep under longer ones. Tag 0 is `O`; then B, I by label."""

    group: str
    depth: int
    labels: tuple[str, ...]

    @property
    def tags(self) -> list[str]:
        return ["O", *(f"{edge}-{label}" for label in self.labels for edge in "BI")]

    def encode(self, example: Example) -> tuple[np.ndarray, np.ndarray]:
        """Each word's tag, and its weight in the loss."""
        tags, weights = np.zeros(len(example.words), int), np.ones(len(example.words), "float32")
        weights[list(example.unknown)] = 0
        for depth, mark in stacked(example.marks):
            if (mark.group, depth) == self[:2] and mark.label in self.labels:
                first = 1 + 2 * self.labels.index(mark.label)
                tags[mark.start], tags[mark.start + 1 : mark.end] = first, first + 1
                weights[mark.start : mark.end] = mark.score
        return tags, weights

    def decode(self, scores: np.ndarray) -> Iterator[Mark]:
        """From log-probabilities, [words, tags]. A span is as sure as its least sure word."""
        tags = best_path(scores)
        chances = np.exp(scores[np.arange(len(tags)), tags])
        for start in np.flatnonzero(tags % 2).tolist():
            inner = tags[start] + 1
            end = next(n for n in count(start + 1) if n == len(tags) or tags[n] != inner)
            label = self.labels[tags[start] // 2]
            yield Mark(start, end, label, self.group, float(chances[start:end].min()))


def layers_of(examples: Iterable[Example]) -> list[TagLayer]:
    """Those that the examples need, the entities' first."""
    labels = defaultdict(set)
    for example in examples:
        for depth, mark in stacked(example.marks):
            labels[mark.group, depth].add(mark.label)
    order = sorted(labels, key=lambda key: (key[0] != ENTS, key))
    return [TagLayer(*key, tuple(sorted(labels[key]))) for key in order]


def save_layers(layers: Sequence[TagLayer], folder: Path) -> None:
    (folder / FILE).write_text(json.dumps({"version": VERSION, "layers": layers}))


def load_layers(folder: Path) -> list[TagLayer]:
    saved = json.loads((folder / FILE).read_bytes())
    if saved["version"] > VERSION:
        raise CodecError("This tagger was saved by a newer spacy-codec. Upgrade spacy-codec.")
    return [TagLayer(group, depth, tuple(labels)) for group, depth, labels in saved["layers"]]


def stacked(marks: Sequence[Mark]) -> Iterator[tuple[int, Mark]]:
    """Each with its depth: from the longest down, the first at which its words are free."""
    taken: dict[tuple[str, int], set[int]] = defaultdict(set)
    for mark in sorted(marks, key=lambda mark: (mark.start - mark.end, mark)):
        depth = next(n for n in count() if taken[mark.group, n].isdisjoint(mark.words))
        taken[mark.group, depth].update(mark.words)
        yield depth, mark


def best_path(scores: np.ndarray) -> np.ndarray:
    """Viterbi's, among the sequences in which `I` only continues a span of its own label."""
    tags = scores.argmax(1)
    before = np.r_[0, tags[:-1]][: len(tags)]
    if ((tags % 2 == 1) | (tags == 0) | (before == tags) | (before == tags - 1)).all():
        return tags
    inner = np.arange(2, scores.shape[1], 2)
    totals, origins = np.r_[0, np.full(scores.shape[1] - 1, -np.inf)], np.empty(scores.shape, int)
    for word, own in enumerate(scores):
        origins[word] = totals.argmax()
        origins[word, inner] = inner - (totals[inner - 1] >= totals[inner])
        totals = totals[origins[word]] + own
    tags[-1] = totals.argmax()
    for word in range(len(tags) - 1, 0, -1):
        tags[word - 1] = origins[word, tags[word]]
    return tags
