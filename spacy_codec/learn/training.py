"""Running stages of training: when each one stops, which weights are kept, and how it resumes."""

import math
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import torch

from .. import migrations, progress
from ..errors import CodecError, log
from ..files.writing import publish
from ..models.hardware import out_of_memory
from . import scoring
from .examples import Example
from .loop import Optimizer, Schedule, bucketed, fit, shuffled_forever
from .losses import Row, batch_loss, rows_of
from .network import Network
from .predictor import Predictor

BATCH_SUBWORDS, BATCH_ROWS = 512, 8  # A batch is full when it has at least so many of both.
HEAD_RATE = 10  # How many times as fast the heads learn, which start from nothing.
WARMUP = 30  # The most steps over which the learning rate rises, in a stage that may stop early.
EVALUATE_EVERY = 60  # Steps between evaluations, or a sixth of the steps so far if that is more.
# A stage has converged when the mean of its last `PATIENCE` scores is under `GAIN` points above
# the best score before them. A low score is noisier, so the patience grows to one evaluation for
# each `ERROR_PER_EVALUATION` points by which the best score is under 100.
GAIN, PATIENCE, FEWEST_EVALUATIONS = 1.0, 2, 5
ERROR_PER_EVALUATION = 7
DECAY = 0.25  # After convergence the learning rate falls to 0, over this share of the steps so far.
# The shares by which weights move towards the start of an anchored stage, and towards a second
# model. The first that lowers the held-out score by less than `MOVING_COST` points is taken.
ANCHORING, AVERAGING, MOVING_COST = (0.5, 0.25), (1 / 3, 1 / 6), 1.0
SAVE_EVERY = 120  # Seconds.
CHECKPOINT_VERSION = 2

Weights = dict[str, torch.Tensor]


class Part(NamedTuple):
    """Examples, and the share of each batch that they get, relative to a stage's other parts."""

    examples: Sequence[Example]
    weight: float = 1
    is_replay: bool = False  # Whether it only keeps what was learned, and counts for no epoch.


@dataclass(frozen=True)
class Stage:
    """One stage of training, with its data, its learning rate and the bounds on its length.

    parts: Returns the data. It is called when the stage starts, with the model as it is then.
    epochs: Its passes over the parts that are not replayed, within the two bounds.
    rate: Its share of the network's highest learning rate.
    max_subwords: The most that it reads, which bounds its time.
    until_converged: Whether it ends earlier, once the held-out score stops improving.
    min_epochs: The passes before which it does not end in that way.
    is_anchored: Whether its weights then go back towards those that it began with, as far as the
        held-out score allows. That keeps what a trained model knew.
    """

    name: str
    parts: Callable[[Callable[[], Predictor], random.Random], Sequence[Part]]
    rate: float
    epochs: float
    min_steps: int
    max_subwords: float
    until_converged: bool = False
    min_epochs: float = 0
    is_anchored: bool = False


@dataclass
class Progress:
    """All that a stopped training needs, beside the weights and the optimizer."""

    stage: int = 0
    schedule: dict[str, int] = field(default_factory=dict)  # Empty between stages.
    curve: list[tuple[str, int, float]] = field(default_factory=list)  # Stage, step and score.
    best_score: float = -1
    best_weights: Weights = field(default_factory=dict)


@dataclass
class Training:
    """Runs a network through its stages, scoring it and saving checkpoints on the way.

    held_out: What the learning curve is measured on.
    keeps_best: Whether the weights with the best score on it are kept, in place of the last.
    effort: Multiplies each stage's steps, and the shortest interval between evaluations.
    checkpoint: A file from which a stopped training goes on.
    second_model: A short stage that trains another model from the same first weights, which is
        then averaged in (Wortsman et al. 2022). The checkpoint has the weights from before that.
    """

    network: Network
    stages: Sequence[Stage]
    held_out: Sequence[Example]
    held_out_name: str = "held-out records"
    keeps_best: bool = False
    seed: int = 0
    effort: float = 1
    checkpoint: Path | None = None
    second_model: Stage | None = None
    progress: Progress = field(default_factory=Progress)

    def run(self) -> None:
        first_weights = _copied(self.network) if self.second_model else {}
        saved = self._resume()
        try:
            while self.progress.stage < len(self.stages):
                self._run_stage(self.stages[self.progress.stage], saved)
                self.progress.stage, self.progress.schedule, saved = self.progress.stage + 1, {}, {}
                self._save(stage_start=self.network.trainable())
            self.network.load_state_dict(self.progress.best_weights, strict=False)
            if self.second_model:
                self._average_with(self.second_model, first_weights)
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            raise CodecError(
                f"Training ran out of memory on {self.network.device}. Stop other programs that "
                "use it, or choose a smaller --encoder or another --device."
            ) from None

    def _run_stage(self, stage: Stage, saved: dict[str, Any]) -> None:
        network, seed = self.network, self.seed * 100 + self.progress.stage
        rng = random.Random(seed)
        stage_start = _copied(network) if self.progress.stage or stage.is_anchored else {}
        parts = [
            (rows, part)
            for part in stage.parts(network.predictor, rng)
            if (rows := list(rows_of(part.examples, network)))
        ]
        if not parts:
            return
        optimizer = new_optimizer(network, stage.rate)
        schedule, earliest_stop = self._plan(stage, parts)
        if self.progress.schedule:
            network.load_state_dict(saved["weights"], strict=False)
            optimizer.load_state_dict(saved["optimizer"])
            schedule = Schedule(**self.progress.schedule)
        steps = fit(
            batched(_mixed(parts, rng), rng),
            partial(batch_loss, network),
            optimizer,
            schedule,
            seed,
        )
        number = f"{self.progress.stage + 1}/{len(self.stages)} " if len(self.stages) > 1 else ""
        title = number + stage.name + (" (at most)" if stage.until_converged else "")
        last_saved = time.monotonic()
        network.train()
        with progress.bar(title, schedule.steps, schedule.done, unit="steps") as bar:
            for _ in steps:
                progress.advance(1)
                if self._is_due(stage, schedule):
                    self._evaluate(stage, schedule.done, partial(bar.write, file=sys.stderr))
                    may_stop = stage.until_converged and schedule.done >= earliest_stop
                    if may_stop and self._has_converged(stage, schedule):
                        schedule.decay_from = schedule.done
                        schedule.steps = min(schedule.steps, math.ceil((1 + DECAY) * schedule.done))
                        bar.total = schedule.steps
                if time.monotonic() - last_saved > SAVE_EVERY:
                    self.progress.schedule, state = asdict(schedule), optimizer.state_dict()
                    self._save(stage_start, weights=network.trainable(), optimizer=state)
                    last_saved = time.monotonic()
        if stage.is_anchored:
            *_, score = self.progress.curve[-1]
            self._interpolate(_copied(network), stage_start, ANCHORING, score - MOVING_COST)

    def _average_with(self, stage: Stage, first_weights: Weights) -> None:
        own, score = _copied(self.network), _mean(self._scores())
        self.network.load_state_dict(first_weights, strict=False)
        replace(self, stages=[stage], checkpoint=None, second_model=None, progress=Progress()).run()
        # Translations undervalue the second model, but the user's development set is trusted.
        lowest = score if self.keeps_best else score - MOVING_COST
        share = self._interpolate(own, _copied(self.network), AVERAGING, lowest)
        log(f"That model makes up {share:.0%} of the result, going by {self.held_out_name}.")

    def _interpolate(
        self, own: Weights, other: Weights, shares: Sequence[float], lowest: float
    ) -> float:
        """Load `own` weights, with the first share of `other` that scores above `lowest`.

        Return that share, or 0 if there is none.
        """
        for share in (*shares, 0):
            weights = {name: weight.lerp(other[name], share) for name, weight in own.items()}
            self.network.load_state_dict(weights, strict=False)
            if share and _mean(self._scores()) > lowest:
                break
        return share

    def _scores(self) -> dict[str, float]:
        return scoring.main_scores(evaluate(self.network.predictor(), self.held_out))

    def _plan(self, stage: Stage, parts: Sequence[tuple[list[Row], Part]]) -> tuple[Schedule, int]:
        """Return the stage's schedule, and the first step at which it may count as converged.

        Sizes are in subwords, and replay lengthens an epoch.
        """
        new_rows = [row for rows, part in parts if not part.is_replay for row in rows]
        new_weight = sum(part.weight for _, part in parts if not part.is_replay)
        new_size = sum(len(row.window.ids) for row in new_rows)
        batch_size = max(BATCH_SUBWORDS, BATCH_ROWS * new_size / max(len(new_rows), 1))
        epoch_size = new_size * sum(part.weight for _, part in parts) / (new_weight or 1)
        total_size = min(stage.epochs * epoch_size, stage.max_subwords)
        wanted = max(stage.min_steps, total_size / batch_size)
        steps = math.ceil(self.effort * wanted)
        if not stage.until_converged:
            return Schedule.linear(steps), steps
        schedule = Schedule(steps, min(WARMUP, steps // 10), round(steps / (1 + DECAY)))
        return schedule, round(self.effort * stage.min_epochs * epoch_size / batch_size)

    def _curve(self, stage: Stage) -> list[tuple[int, float]]:
        return [(step, score) for name, step, score in self.progress.curve if name == stage.name]

    def _is_due(self, stage: Stage, schedule: Schedule) -> bool:
        """Return whether to evaluate now: at the end, and before it if that decides anything."""
        if schedule.done == schedule.steps:
            return True
        if not stage.until_converged:
            return self.keeps_best and schedule.done == schedule.steps * 2 // 3
        last = max((step for step, _ in self._curve(stage)), default=0)
        interval = max(self.effort * EVALUATE_EVERY, last / 6, 10)
        return last + interval <= schedule.done < schedule.decay_from

    def _evaluate(self, stage: Stage, step: int, show: Callable[[str], None]) -> None:
        overall = _mean(scores := self._scores())
        self.progress.curve.append((stage.name, step, round(overall, 2)))
        listed = ", ".join(
            f"{task.replace('_', ' ')} {score:.1f}" for task, score in scores.items()
        )
        show(f"{stage.name}, step {step:,}: {listed} on {self.held_out_name}")
        if self.keeps_best and overall >= self.progress.best_score:
            self.progress.best_score, self.progress.best_weights = overall, _copied(self.network)

    def _has_converged(self, stage: Stage, schedule: Schedule) -> bool:
        scores = [score for _, score in self._curve(stage)]
        patience = max(PATIENCE, round((100 - max(scores)) / ERROR_PER_EVALUATION))
        earlier, recent = scores[:-patience], scores[-patience:]
        is_flat = mean(recent) < max(earlier, default=-GAIN) + GAIN
        is_done = scores[-1] == 100 or (is_flat and len(scores) >= FEWEST_EVALUATIONS)
        return is_done and schedule.done < schedule.decay_from

    def _save(self, stage_start: dict[str, Any], **within_stage: Any) -> None:
        """Write a checkpoint.

        stage_start: The weights that the stage began with. On resuming, its pseudo-labels are
            made again from these.
        """
        if self.checkpoint:
            self.checkpoint.parent.mkdir(parents=True, exist_ok=True)
            state = {"version": CHECKPOINT_VERSION, "progress": vars(self.progress)}
            draft = self.checkpoint.with_suffix(".new")
            torch.save(state | {"stage_start": stage_start, **within_stage}, draft)
            publish(draft, self.checkpoint)

    def _resume(self) -> dict[str, Any]:
        """Restore the progress and the stage's first weights, and return the checkpoint."""
        if not (self.checkpoint and self.checkpoint.exists()):
            return {}
        with torch.serialization.safe_globals(migrations.PICKLED_CLASSES):
            saved = torch.load(self.checkpoint, "cpu", weights_only=True)
        saved = migrations.training_checkpoint(saved)
        self.progress = Progress(**saved["progress"])
        self.network.load_state_dict(saved.pop("stage_start"), strict=False)
        log(f"Resuming, after {self.progress.stage} of {len(self.stages)} stages.")
        return saved


def new_optimizer(network: Network, rate: float = 1) -> Optimizer:
    """Return an optimizer with this share of the network's highest learning rate."""
    learning_rate = rate * network.learning_rate
    in_encoder, weights = set(network.model.base_model.parameters()), network.trainable().values()
    return Optimizer(
        ([weight for weight in weights if weight in in_encoder], learning_rate),
        ([weight for weight in weights if weight not in in_encoder], HEAD_RATE * learning_rate),
    )


def evaluate(predictor: Predictor, gold: Sequence[Example]) -> scoring.Counts:
    return scoring.count(predict(predictor, gold), gold)


def predict(predictor: Predictor, gold: Sequence[Example]) -> list[Example]:
    """Return the predictions for labelled examples, whose labels are hidden from the model."""
    with progress.reporting(lambda _: None):
        return predictor([example.unlabelled() for example in gold])


def _mean(scores: dict[str, float]) -> float:
    return sum(scores.values()) / max(len(scores), 1)


def _copied(network: Network) -> Weights:
    return {name: weight.detach().cpu().clone() for name, weight in network.trainable().items()}


def _mixed(parts: Sequence[tuple[list[Row], Part]], rng: random.Random) -> Iterator[Row]:
    """Yield rows without end, drawing from each part in proportion to its weight."""
    streams = [shuffled_forever(rows, rng) for rows, _ in parts]
    weights = [part.weight for _, part in parts]
    while True:
        yield next(rng.choices(streams, weights)[0])


def batched(rows: Iterator[Row], rng: random.Random) -> Iterator[list[Row]]:
    def length(row: Row) -> int:
        return len(row.window.ids)

    def is_full(batch: list[Row]) -> bool:
        return len(batch) >= BATCH_ROWS and len(batch) * length(batch[-1]) >= BATCH_SUBWORDS

    return bucketed(rows, length, is_full, rng)
