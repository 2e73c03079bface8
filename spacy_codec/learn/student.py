"""The small network that a trained model is distilled into: convolutions over words."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .schema import Schema

DROPOUT = 0.1
DILATIONS = 1, 2, 1, 3  # Those of successive layers, which then repeat.


class Shape(NamedTuple):
    width: int = 192
    depth: int = 4


class ProjectedEmbedding(nn.Module):
    """A student's embeddings in training: a learned projection of the teacher's, with their case.

    Only the `common` subwords also have weights of their own. So every subword has a useful vector,
    and none shows whether a few records had it.
    """

    features: Tensor
    own_rows: Tensor

    def __init__(
        self, embeddings: Tensor, pieces: Sequence[str], common: Sequence[int], width: int
    ) -> None:
        super().__init__()
        vectors = functional.layer_norm(embeddings, embeddings.shape[1:])
        vectors -= vectors.mean(0)
        spellings = torch.tensor(list(map(_spelling, pieces)), dtype=vectors.dtype)
        self.register_buffer("features", torch.cat([vectors, 4 * spellings], 1))
        self.projection = nn.Linear(self.features.shape[1], width, bias=False)
        self.register_buffer("own_rows", torch.zeros(len(pieces), dtype=torch.long))
        self.own_rows[list(common)] = torch.arange(1, len(common) + 1)
        zeros = torch.zeros(len(common) + 1, width)
        self.own = nn.Embedding.from_pretrained(zeros, freeze=False, padding_idx=0)

    def forward(self, ids: Tensor) -> Tensor:
        distinct, inverse = ids.unique(return_inverse=True)
        vectors = self.projection(self.features[distinct]) + self.own(self.own_rows[distinct])
        return functional.embedding(inverse, vectors)

    @torch.no_grad()
    def table(self) -> Tensor:
        return self.projection(self.features) + self.own(self.own_rows)


def _spelling(piece: str) -> tuple[bool, ...]:
    letters = piece.removeprefix("##").lstrip("▁Ġ")
    return (
        letters[:1].isupper(),
        letters.isupper(),
        letters.islower(),
        letters[:1].isdigit(),
        not letters[:1].isalnum(),
        letters != piece,
    )


class Student(nn.Module):
    """Tags words and classifies texts.

    A word's vector is made from its first subword, its last, and their mean. Residual convolutions
    follow, and halfway through them each word is given a summary of its whole window.
    """

    def __init__(self, embedding: nn.Module, schema: Schema, shape: Shape) -> None:
        super().__init__()
        self.embedding, self.width, width = embedding, shape.width, shape.width
        self.mix = nn.Linear(3 * width, width)
        self.convolutions = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(shape.depth))
        self.summary = nn.Linear(width, width)
        self.heads = nn.ModuleDict()
        if schema.spans.layers:
            self.heads["word_tags"] = nn.Linear(width, schema.spans.columns[-1].stop)
        if schema.classes.labels:
            self.heads["classes"] = nn.Linear(2 * width, len(schema.classes.labels))

    def forward(self, input_ids: Tensor, edges: Tensor) -> dict[str, Tensor]:
        """Return the logits of each task that it has. `windows.collate_words` makes the inputs.

        Outside training, all the windows must have the same number of words.
        word_tags: [windows, words, tags]. classes: [windows, classes].
        """
        states = self._words(self.embedding(input_ids), edges[:, :-1, None], edges[:, 1:, None])
        mask = (edges[:, 1:] > edges[:, :-1])[..., None] if self.training else None
        for number, convolution in enumerate(self.convolutions):
            inputs = self._normalised(states, mask)
            if number == len(self.convolutions) // 2:
                states = states + self.summary(inputs.amax(1, keepdim=True))
            reach = DILATIONS[number % len(DILATIONS)]
            padded = functional.pad(inputs, (0, 0, reach, reach))
            neighbours = torch.cat([padded[:, : -2 * reach], inputs, padded[:, 2 * reach :]], -1)
            states = states + convolution(neighbours).relu()
        states, logits = self._normalised(states, mask), {}
        if "word_tags" in self.heads:
            logits["word_tags"] = self.heads["word_tags"](states)
        if "classes" in self.heads:
            mean = states.mean(1) if mask is None else states.sum(1) / mask.sum(1)
            logits["classes"] = self.heads["classes"](torch.cat([mean, states.amax(1)], -1))
        return logits

    def _words(self, vectors: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        """Return [windows, words, width], from the subwords' vectors and each word's range."""
        positions = torch.arange(vectors.shape[1], device=vectors.device)
        is_within = (positions >= starts) & (positions < ends)
        weights = [
            is_within / (ends - starts).clamp(min=1),
            positions == starts,
            positions == ends - 1,
        ]
        parts = torch.cat([weight.float() @ vectors for weight in weights], -1)
        return self.mix(self._dropped(parts))

    def _normalised(self, states: Tensor, mask: Tensor | None) -> Tensor:
        states = self._dropped(functional.layer_norm(states, [self.width]))
        return states if mask is None else states * mask

    def _dropped(self, states: Tensor) -> Tensor:
        """Apply dropout with one mask for all a window's words, which is many times as fast."""
        if not self.training:
            return states
        return states * functional.dropout(torch.ones_like(states[:, :1]), DROPOUT)
