"""Training a student on a teacher's probabilities for unlabelled text."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .. import progress
from ..models.hardware import has_bfloat16
from .augmentation import with_invented_names, with_lower_case, with_swapped_spans
from .examples import Example
from .heads.classes import pair_windows
from .heads.probabilities import UNCALIBRATED
from .heads.spans import text_windows
from .loop import Optimizer, Schedule, bucketed, fit
from .losses import Row
from .schema import Schema
from .student import Student
from .windows import Subwords, collate_words

RATE = 3e-3
BATCH_WORDS = 512
EPOCHS, FEWEST_STEPS, MOST_STEPS = 10, 300, 8000
SWAPPED = 0.3  # The share of spans that are replaced by others with their label, in each epoch.


def student_schema(teacher: Schema) -> Schema:
    """Return a teacher's spans and classes. The classes that it teaches are calibrated already."""
    classes = replace(teacher.classes, calibration=UNCALIBRATED)
    return Schema(teacher.spans, classes, lowercase=teacher.lowercase)


def distil(
    student: Student,
    schema: Schema,
    subwords: Subwords,
    taught: Sequence[Example],
    effort: float = 1,
    seed: int = 0,
) -> None:
    """Train the student on examples that a teacher's `Predictor` returned."""
    rng = random.Random(seed)
    words = sum(len(example.words) + len(example.pair) for example in taught)
    steps = math.ceil(effort * min(max(EPOCHS * words / BATCH_WORDS, FEWEST_STEPS), MOST_STEPS))

    def length(row: Row) -> int:
        return len(row.window.all_edges)

    def is_full(batch: list[Row]) -> bool:
        return len(batch) * length(batch[-1]) >= BATCH_WORDS

    batches = bucketed(_rows(taught, schema, subwords, rng), length, is_full, rng)
    optimizer = Optimizer((student.train().parameters(), RATE))
    with progress.bar("Distilling", steps, unit="steps"):
        for _ in fit(
            batches, partial(_loss, student, schema), optimizer, Schedule.linear(steps), seed
        ):
            progress.advance(1)


def _rows(
    taught: Sequence[Example], schema: Schema, subwords: Subwords, rng: random.Random
) -> Iterator[Row]:
    """Yield the examples' windows without end, augmented anew in each epoch."""
    while True:
        swapped = with_swapped_spans(taught, SWAPPED, rng)
        epoch = with_lower_case(with_invented_names(swapped, rng), rng)
        subwords.prefetch(example.words + example.pair for example in epoch)
        for example in rng.sample(epoch, len(epoch)):
            has_tags, has_classes = bool(schema.spans.layers), bool(example.classes)
            if example.pair:
                yield from (Row(x, example, classes=True) for x in pair_windows(example, subwords))
                has_classes = False
            if has_tags or has_classes:
                for window in text_windows(example, subwords):
                    yield Row(window, example, has_tags, has_classes)


def _loss(student: Student, schema: Schema, rows: Sequence[Row]) -> Tensor:
    """Return the mean cross-entropy with the teacher, over words' tags and rows' classes."""
    inputs = map(torch.from_numpy, collate_words([row.window for row in rows]).values())
    with torch.autocast("cpu", torch.bfloat16, has_bfloat16(torch.device("cpu"))):
        logits = {task: own.float() for task, own in student(*inputs).items()}
    losses = []
    if words := sum(len(row.window.edges) - 1 for row in rows if row.tags):
        targets = np.zeros(logits["word_tags"].shape, "float32")
        for own, row in zip(targets, rows, strict=True):
            if row.tags:
                probs = schema.spans.targets(row.example)[row.window.words]
                own[len(row.window.earlier_edges) :][: len(probs)] = probs
        scores = [logits["word_tags"][..., part].log_softmax(-1) for part in schema.spans.columns]
        losses.append(-(torch.cat(scores, -1) * torch.from_numpy(targets)).sum() / words)
    if chosen := [number for number, row in enumerate(rows) if row.classes]:
        wanted = np.array([list(rows[n].example.classes.values()) for n in chosen], "float32")
        is_exclusive = schema.classes.exclusive
        loss_of = (
            functional.cross_entropy
            if is_exclusive
            else functional.binary_cross_entropy_with_logits
        )
        total = loss_of(logits["classes"][chosen], torch.from_numpy(wanted), reduction="sum")
        losses.append(total / len(chosen))
    return torch.stack(losses).sum()
