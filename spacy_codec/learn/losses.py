"""Examples as the rows of a batch, and a batch's loss. What is unannotated teaches nothing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .examples import Example, Question
from .heads.answers import answer_positions, question_windows
from .heads.classes import pair_windows
from .heads.relations import SpanPairs
from .heads.spans import SpanHead, text_windows
from .network import Network
from .schema import Schema
from .windows import Window

IMPOSSIBLE = -1e4  # The logit that masks a choice out of a softmax.


class Row(NamedTuple):
    """A window, with the tasks that it teaches."""

    window: Window
    example: Example
    tags: bool = False
    classes: bool = False
    pairs: SpanPairs = ()
    question: Question | None = None


def rows_of(examples: Sequence[Example], network: Network) -> Iterator[Row]:
    """Yield a row for each window of each task that the examples are annotated for."""
    schema, subwords = network.schema, network.subwords
    subwords.prefetch(example.words + example.pair for example in examples)
    for example in examples:
        has_tags = bool(example.labels.spans) and (
            bool(example.spans) or len(example.masked) < len(example.words)
        )
        has_classes = bool(example.classes)
        if has_classes and example.pair:
            for window in pair_windows(example, subwords):
                yield Row(window, example, classes=True)
            has_classes = False
        if has_tags or has_classes:
            for window in text_windows(example, subwords):
                yield Row(window, example, has_tags, has_classes)
        if example.relations is not None and example.labels.relations:
            for window, pairs in schema.relations.windows(example, subwords):
                yield Row(window, example, pairs=pairs)
        for question in example.questions if schema.answers.is_learned else ():
            for window in question_windows(example, question, subwords):
                yield Row(window, example, question=question)


def batch_loss(network: Network, rows: Sequence[Row]) -> Tensor:
    """Return the sum of the tasks' mean losses, each weighted by its share of the rows."""
    logits, schema = network.run([row.window for row in rows], bfloat16=True), network.schema
    losses = []
    if chosen := [n for n, row in enumerate(rows) if row.tags]:
        losses.append(len(chosen) * _tag_loss(schema.spans, logits["tags"], rows, chosen))
    if chosen := [n for n, row in enumerate(rows) if row.classes]:
        losses.append(_class_loss(schema, logits["classes"][chosen], [rows[n] for n in chosen]))
    if related := [row for row in rows if row.pairs]:
        losses.append(_relation_loss(schema, logits["relations"], related))
    if chosen := [n for n, row in enumerate(rows) if row.question]:
        losses.append(_answer_loss(logits["answers"][chosen], [rows[n] for n in chosen]))
    return torch.stack(losses).sum() / len(rows)


def _tag_loss(head: SpanHead, logits: Tensor, rows: Sequence[Row], chosen: list[int]) -> Tensor:
    """Return the mean cross-entropy of the `chosen` rows' words. A word averages its subwords.

    A file says nothing about labels that it never uses. So where the target is `O`, the
    probabilities of those labels' tags are added to that of `O`.
    """
    targets = np.zeros(logits.shape, "float32")
    outside = np.ones((len(rows), 1, logits.shape[2]), bool)
    words = 0
    for index in chosen:
        window, example = rows[index][:2]
        lengths = np.diff(window.edges)  # Each word's number of subwords.
        shares = head.targets(example)[window.words] / lengths[:, None]
        targets[index, window.edges[0] : window.edges[-1]] = head.split(shares, lengths)
        outside[index] = head.outside(example.labels.spans)
        words += len(lengths)
    is_outside, layers = _like(logits, outside), []
    for part in head.columns:
        scores = logits[..., part].log_softmax(-1)
        any_outside = scores.where(is_outside[..., part], IMPOSSIBLE).logsumexp(-1, keepdim=True)
        layers += [any_outside, scores[..., 1:]]
    return -(torch.cat(layers, -1) * _like(logits, targets)).sum() / words


def _class_loss(schema: Schema, logits: Tensor, rows: Sequence[Row]) -> Tensor:
    parts = zip(*(schema.classes.targets(row.example) for row in rows), strict=True)
    targets, is_known = (_like(logits, np.stack(part)) for part in parts)
    if schema.classes.exclusive:
        return -(logits.log_softmax(1) * targets).sum()
    return _binary_loss(logits, targets, is_known)


def _relation_loss(schema: Schema, logits: Tensor, rows: Sequence[Row]) -> Tensor:
    parts = zip(*(schema.relations.targets(row.example, row.pairs) for row in rows), strict=True)
    targets, is_known = (_like(logits, np.concatenate(part)) for part in parts)
    if not schema.relations.exclusive:
        return _binary_loss(logits, targets, is_known)
    # One more column, whose logit is 0, stands for no relation.
    scores = functional.pad(logits.where(is_known, IMPOSSIBLE), (0, 1)).log_softmax(1)
    targets = torch.cat([targets, ~targets.any(1, keepdim=True)], 1)
    return -(scores * targets / targets.sum(1, keepdim=True)).sum()


def _answer_loss(logits: Tensor, rows: Sequence[Row]) -> Tensor:
    """Return the cross-entropy of answers' starts and ends, among word boundaries and "none"."""
    is_possible = np.zeros(logits.shape, bool)
    is_possible[:, 0] = True
    for own, (window, *_) in zip(is_possible, rows, strict=True):
        own[window.edges[:-1], 0] = True
        own[np.array([*window.edges[1:], *window.later_edges]) - 1, 1] = True
    positions = np.array(
        [answer_positions(row.window, row.question) for row in rows if row.question]
    )
    scores = logits.where(_like(logits, is_possible), IMPOSSIBLE)
    return functional.cross_entropy(scores, _like(logits, positions), reduction="sum") / 2


def _binary_loss(logits: Tensor, targets: Tensor, is_known: Tensor) -> Tensor:
    weights = is_known.float()
    return functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")


def _like(logits: Tensor, array: np.ndarray) -> Tensor:
    """Return the array as a tensor on the logits' device."""
    return torch.from_numpy(array).to(logits.device)
