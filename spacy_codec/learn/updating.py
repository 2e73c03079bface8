"""Training by steps that the caller takes, as `nlp.update` and `spacy train` do."""

from collections.abc import Sequence

from torch.nn.attention import sdpa_kernel

from ..models.batches import KERNELS
from .examples import Example
from .losses import batch_loss, rows_of
from .network import Network
from .training import new_optimizer

WARMUP = 10  # The steps over which the learning rate rises.
CHUNK_SUBWORDS = 1024  # The most subwords in one forward pass, which bounds the memory.


class Updater:
    """Accumulates a network's gradients, and applies them when it is told to."""

    def __init__(self, network: Network, device: str) -> None:
        network.prepare_for_training(device)
        self.network, self.optimizer, self.steps = network, new_optimizer(network), 0

    def backward(self, examples: Sequence[Example]) -> float:
        """Add the gradients of a batch, and return its loss.

        As in spaCy, an annotated example is evidence against every label that it does not have.
        """
        labels = self.network.schema.label_set
        complete = [example._replace(labels=labels) for example in examples]
        rows = sorted(rows_of(complete, self.network), key=lambda row: -len(row.window.ids))
        total, left = 0.0, rows
        while left:
            size = max(1, CHUNK_SUBWORDS // len(left[0].window.ids))
            chunk, left = left[:size], left[size:]
            with sdpa_kernel(KERNELS):
                loss = batch_loss(self.network.train(), chunk) * len(chunk) / len(rows)
            loss.backward()
            total += loss.item()
        return total

    def apply(self, learning_rate: float) -> None:
        """Take a step. spaCy's usual rate is for small networks, so the network's own caps it."""
        self.steps += 1
        self.optimizer.update(
            min(self.steps / WARMUP, learning_rate / self.network.learning_rate, 1)
        )
