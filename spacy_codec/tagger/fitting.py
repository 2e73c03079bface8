"""Fine-tuning: batches with little padding, and a loss that skips unknown words."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from ..models.batches import KERNELS
from .examples import Example
from .network import TagNetwork
from .windows import Window, windows_of

POOL = 1000  # Windows that are sorted by length together.
WARM_UP = 0.1  # Of the steps.
HEAD_RATE = 10  # How many times as fast the heads learn, which start from nothing.


@dataclass(frozen=True)
class Pacing:
    """So many passes over the examples, but within these bounds on the steps."""

    epochs: float
    least: int
    most: int
    rate: float = 1e-4
    subwords: int = 512  # In a batch.


def freeze(model: Any, share: float) -> None:
    """The embeddings, which are most of a multilingual encoder, and this share of its layers."""
    encoder, depth = model.base_model, model.config.num_hidden_layers
    stacks = (x for x in encoder.modules() if isinstance(x, nn.ModuleList) and len(x) == depth)
    stack = next(stacks, None)  # ALBERT has none: it uses one layer throughout.
    encoder.requires_grad_(False)
    (encoder if stack is None else stack[int(share * depth) :]).requires_grad_(True)
    encoder.get_input_embeddings().requires_grad_(False)


def trained(network: TagNetwork) -> dict[str, Tensor]:
    return {name: weight for name, weight in network.named_parameters() if weight.requires_grad}


class Fitting:
    """A stage of training. Each step depends only on the seed, so it can go on from any."""

    def __init__(
        self,
        network: TagNetwork,
        examples: Sequence[Example],
        pacing: Pacing,
        seed: int,
        effort: float = 1,
    ) -> None:
        self.network, self.pacing, self.seed = network, pacing, seed
        self.targets = [[layer.encode(x) for layer in network.layers] for x in examples]
        self.windows = list(windows_of([x.words for x in examples], network.tokenizer))
        size = sum(len(window.ids) for window in self.windows)
        wanted = math.ceil(pacing.epochs * size / pacing.subwords)
        self.steps = math.ceil(effort * min(max(wanted, pacing.least), pacing.most))
        inside = set(network.model.base_model.parameters())
        weights = trained(network).values()
        groups = [{"params": [x for x in weights if (x in inside) == y]} for y in (True, False)]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def run(self, done: int = 0) -> Iterator[int]:
        """After each step, how many are done."""
        for step, windows in islice(enumerate(self.batches()), done, self.steps):
            self.network.train()
            torch.manual_seed(self.seed * 1_000_003 + step)
            rising, falling = (step + 1) / (WARM_UP * self.steps), 1 - step / self.steps
            rate = self.pacing.rate * min(rising, falling / (1 - WARM_UP), 1)
            for group, factor in zip(self.optimizer.param_groups, (1, HEAD_RATE), strict=True):
                group["lr"] = rate * factor
            with sdpa_kernel(KERNELS):
                self.loss(windows).backward()
            nn.utils.clip_grad_norm_(trained(self.network).values(), 1.0, foreach=True)
            self.optimizer.step()
            self.optimizer.zero_grad()
            yield step + 1

    def loss(self, windows: Sequence[Window]) -> Tensor:
        losses = []
        for layer, scores in enumerate(self.network(windows)):
            parts = [[x[each.words] for x in self.targets[each.text][layer]] for each in windows]
            tags, weights = (
                torch.from_numpy(np.concatenate(x)).to(scores.device)
                for x in zip(*parts, strict=True)
            )
            losses.append(-(scores.gather(1, tags[:, None])[:, 0] * weights).mean())
        return torch.stack(losses).sum()

    def batches(self) -> Iterator[list[Window]]:
        chance, windows = random.Random(self.seed), list(self.windows)
        while True:
            chance.shuffle(windows)
            for start in range(0, len(windows), POOL):
                batches: list[list[Window]] = [[]]
                for window in sorted(windows[start : start + POOL], key=lambda x: len(x.ids)):
                    if len(batches[-1]) * len(window.ids) >= self.pacing.subwords:
                        batches.append([])
                    batches[-1].append(window)
                chance.shuffle(batches)
                yield from batches
