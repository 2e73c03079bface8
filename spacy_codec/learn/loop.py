"""The one training loop: batches with little padding, a learning-rate schedule, and AdamW."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from ..errors import CodecError
from ..models.batches import KERNELS

Item = TypeVar("Item")

POOL = 1000  # Items that are drawn together and sorted by length.


@dataclass
class Schedule:
    """The learning rate rises for `warmup` steps, stays level, and falls to 0 from `decay_from`."""

    steps: int
    warmup: int
    decay_from: int
    done: int = 0

    @classmethod
    def linear(cls, steps: int, warmup: float = 0.1) -> "Schedule":
        return cls(steps, round(warmup * steps), round(warmup * steps))

    @property
    def factor(self) -> float:
        """The share of the highest learning rate that the next step takes."""
        rising = (self.done + 1) / max(self.warmup, 1)
        falling = (self.steps - self.done) / max(self.steps - self.decay_from, 1)
        return min(rising, falling, 1)


class Optimizer(torch.optim.AdamW):
    """AdamW with clipped gradients, for groups of weights that each have their own highest rate."""

    def __init__(self, *groups: tuple[Iterable[nn.Parameter], float]) -> None:
        listed = [{"params": list(weights), "peak": rate} for weights, rate in groups]
        super().__init__(listed, betas=(0.9, 0.98), fused=True)

    def update(self, factor: float) -> None:
        """Apply the gradients, at this share of the highest rates, and clear them."""
        for group in self.param_groups:
            group["lr"] = group["peak"] * factor
        weights = [weight for group in self.param_groups for weight in group["params"]]
        nn.utils.clip_grad_norm_(weights, 1.0)
        self.step()
        self.zero_grad()


def fit(
    batches: Iterator[Item],
    loss_of: Callable[[Item], Tensor],
    optimizer: Optimizer,
    schedule: Schedule,
    seed: int,
) -> Iterator[float]:
    """Take the schedule's remaining steps, and yield each one's loss.

    Each step is seeded by its number, so training can resume at any step. The caller may change
    the schedule between steps.
    """
    batches = islice(batches, schedule.done, None)
    while schedule.done < schedule.steps:
        torch.manual_seed(seed * 1_000_003 + schedule.done)
        with sdpa_kernel(KERNELS):
            loss = loss_of(next(batches))
        if not loss.isfinite():
            raise CodecError("Training diverged. Try a lower --learning-rate, or another --seed.")
        loss.backward()
        optimizer.update(schedule.factor)
        schedule.done += 1
        yield loss.item()


def shuffled_forever(items: Sequence[Item], rng: random.Random) -> Iterator[Item]:
    while True:
        yield from rng.sample(items, len(items))


def bucketed(
    items: Iterator[Item],
    length: Callable[[Item], int],
    is_full: Callable[[list[Item]], bool],
    rng: random.Random,
    pool: int = POOL,
) -> Iterator[list[Item]]:
    """Yield batches of items that are about equally long, in random order."""
    while drawn := sorted(islice(items, pool), key=length):
        batches: list[list[Item]] = [[]]
        for item in drawn:
            if batches[-1] and is_full(batches[-1]):
                batches.append([])
            batches[-1].append(item)
        yield from rng.sample(batches, len(batches))
