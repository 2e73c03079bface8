"""The small network that a trained model is distilled into: convolutions over words."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .schema import Schema

DROPOUT = 0.1
SUBWORD_DROPOUT = 0.1  # The share of a batch's subwords that show only their case.
DILATIONS = 1, 2, 1, 3  # Those of successive layers, which then repeat.


class Shape(NamedTuple):
    width: int = 192
    depth: int = 4


class ProjectedEmbedding(nn.Module):
    """A student's embeddings in training: a learned projection of the teacher's, and of their case.

    No subword has weights of its own. So those that the text lacks get useful vectors too, and no
    vector shows whether the text had its subword.
    """

    vectors: Tensor
    spellings: Tensor

    def __init__(self, embeddings: Tensor, pieces: Sequence[str], width: int) -> None:
        super().__init__()
        vectors = functional.layer_norm(embeddings, embeddings.shape[1:])
        self.register_buffer("vectors", vectors - vectors.mean(0))
        self.register_buffer("spellings", 4.0 * torch.tensor(list(map(_spelling, pieces))))
        self.projection = nn.Linear(vectors.shape[1] + self.spellings.shape[1], width, bias=False)

    def forward(self, ids: Tensor) -> Tensor:
        distinct, inverse = ids.unique(return_inverse=True)
        vectors = self.vectors[distinct] * (torch.rand(len(distinct), 1) >= SUBWORD_DROPOUT)
        features = torch.cat([vectors, self.spellings[distinct]], 1)
        return functional.embedding(inverse, self.projection(features))

    @torch.no_grad()
    def table(self) -> Tensor:
        """Return every subword's embedding, without dropout."""
        return self.projection(torch.cat([self.vectors, self.spellings], 1))


def _spelling(piece: str) -> tuple[bool, ...]:
    """Return a subword's case and kind, and last whether it has a mark of its place in a word."""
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
