"""Projection by word alignment from a multilingual encoder, as in SimAlign and awesome-align."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ..models.batches import map_batches
from ..models.loading import load_encoder, revision
from ..projection.record import Range
from ..segment.texts import Pair
from ..settings import AlignConfig
from .method import Candidate, Method, Proposal

Worded = tuple[str, Sequence[Range]]  # A text and its words.


class Align(Method):
    config: AlignConfig

    @cached_property
    def _encoder(self) -> tuple[Any, Any]:
        name, device, layers = self.config.encoder, self.settings.device, self.config.layer
        return load_encoder(name, "", device, "method-config", num_hidden_layers=layers)

    def load(self) -> dict[str, str]:
        name, device = self.config.encoder, str(self._encoder[1].device)
        return {"model": name, "revision": revision(name), "device": device, "precision": "float32"}

    def size(self, text: str) -> float:
        return len(self._encoder[0].tokenize(text, verbose=False)) / 512

    @torch.inference_mode()
    def propose(self, pairs: Sequence[Pair]) -> list[list[Proposal]]:
        return map_batches(self._project, pairs, lambda pair: len(pair.words), 1024)

    def _project(self, pairs: list[Pair]) -> list[list[Proposal]]:
        sources = self._embed([(pair.source, pair.source_words) for pair in pairs])
        targets = self._embed([(pair.target, pair.words) for pair in pairs])
        results = []
        for pair, source, target in zip(pairs, sources, targets, strict=True):
            similarity = (source[0] @ target[0].T + 1) / 2
            rows, columns = match(similarity, self.config.rounds).nonzero()
            links = np.zeros((len(pair.source_words), len(pair.words)))
            np.add.at(links, (source[1][rows], target[1][columns]), similarity[rows, columns])
            results.append([self._repair(pair, links, span) for span in pair.spans])
        return results

    def _embed(self, texts: list[Worded]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each text's unit-length subword states, and the word that each belongs to."""
        tokenizer, encoder = self._encoder
        words = [[text[start:end] for start, end in ranges] for text, ranges in texts]
        batch = tokenizer(
            words, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt"
        )
        states = encoder(**batch.to(encoder.device)).last_hidden_state
        states = torch.nn.functional.normalize(states, dim=-1).cpu().numpy()
        owners = [np.array([-1 if w is None else w for w in e.word_ids]) for e in batch.encodings]
        return [(row[o >= 0], o[o >= 0]) for row, o in zip(states, owners, strict=True)]

    def _repair(self, pair: Pair, links: np.ndarray, span: Range) -> Proposal:
        """Join the words aligned to a span into runs, over small gaps. The strongest run wins."""
        inside = np.array([span[0] <= start < span[1] for start, _ in pair.source_words])
        strength, outside = links[inside].sum(0), links[~inside].sum(0)
        wordlike = np.array([pair.target[start].isalnum() for start, _ in pair.words])
        name = pair.source[span[0] : span[1]]
        plain_edges = name[0].isalnum() and name[-1].isalnum()
        aligned = np.flatnonzero(
            (strength > 0) & (strength >= outside) & (wordlike | (not plain_edges))
        )
        if not len(aligned):
            aligned = np.flatnonzero((strength > 0) & wordlike)
        gap = self.config.gap + inside.sum() // 4
        runs = [
            r for r in np.split(aligned, np.flatnonzero(np.diff(aligned) > gap + 1) + 1) if len(r)
        ]
        candidates = []
        for run in runs:
            share = float(strength[run].sum() / strength.sum())
            start, end = pair.words[run[0]][0], pair.words[run[-1]][1]
            candidates.append(Candidate(start, end, min(share, 1.0), share))
        return Proposal(sorted(candidates, key=lambda c: -c.gain))


def match(similarity: np.ndarray, rounds: int) -> np.ndarray:
    """Mutual best matches; each later round adds those of which one side is still unmatched."""
    links = np.zeros(similarity.shape, bool)
    for _ in range(rounds if similarity.size else 0):
        rows, columns = links.any(1, keepdims=True), links.any(0, keepdims=True)
        open_ = similarity * np.where(rows & columns, 0, np.where(rows | columns, 0.9, 1))
        best = (open_ == open_.max(1, keepdims=True)) & (open_ == open_.max(0, keepdims=True))
        links |= best & (open_ > 0)
    return links
