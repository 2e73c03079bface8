"""Projection by word alignment from a multilingual encoder, as in SimAlign and awesome-align."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
import torch
import transformers

from ..models.batches import map_batches
from ..models.hardware import choose_device
from ..models.loading import pretrained, revision
from ..text import Range, find_words, split_ranges
from .method import Method
from .segments import Candidate, Options, Segment


@dataclass(frozen=True, kw_only=True)
class AlignConfig:
    encoder: str = "google-bert/bert-base-multilingual-cased"
    layer: int = 8
    rounds: int = 2  # 1 is SimAlign's Argmax; more is its Itermax.
    gap: int = 2  # Unaligned words that a span may bridge.


@cache
def _load(name: str, layer: int, device: torch.device) -> tuple[Any, Any]:
    setting = "method-config"
    encoder = pretrained(transformers.AutoModel, name, setting, num_hidden_layers=layer)
    return pretrained(transformers.AutoTokenizer, name, setting), encoder.to(device).eval()


class Align(Method):
    Config: ClassVar[type] = AlignConfig
    config: AlignConfig

    @cached_property
    def _encoder(self) -> tuple[Any, Any]:
        return _load(self.config.encoder, self.config.layer, choose_device(self.models.device))

    def load(self) -> dict[str, str]:
        name, device = self.config.encoder, str(self._encoder[1].device)
        return {"model": name, "revision": revision(name), "device": device, "precision": "float32"}

    def size(self, text: str) -> float:
        return len(self._encoder[0].tokenize(text, verbose=False)) / 512

    @torch.inference_mode()
    def propose(self, segments: list[Segment]) -> list[list[Options]]:
        return map_batches(self._project, segments, lambda segment: len(segment.words), 1024)

    def _project(self, segments: list[Segment]) -> list[list[Options]]:
        words = [split_ranges(find_words(s.source), np.ravel(s.spans).tolist()) for s in segments]
        sources = self._embed([(s.source, w) for s, w in zip(segments, words, strict=True)])
        targets = self._embed([(segment.target, segment.words) for segment in segments])
        results = []
        for segment, ranges, source, target in zip(segments, words, sources, targets, strict=True):
            similarity = (source[0] @ target[0].T + 1) / 2
            rows, columns = match(similarity, self.config.rounds).nonzero()
            links = np.zeros((len(ranges), len(segment.words)))
            np.add.at(links, (source[1][rows], target[1][columns]), similarity[rows, columns])
            results.append([self._repair(segment, ranges, links, span) for span in segment.spans])
        return results

    def _embed(self, texts: list[tuple[str, list[Range]]]) -> list[tuple[np.ndarray, np.ndarray]]:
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

    def _repair(
        self, segment: Segment, words: list[Range], links: np.ndarray, span: Range
    ) -> Options:
        """Join the words aligned to a span into runs, over small gaps. The strongest run wins."""
        inside = np.array([span[0] <= start < span[1] for start, _ in words])
        strength, outside = links[inside].sum(0), links[~inside].sum(0)
        wordlike = np.array([segment.target[start].isalnum() for start, _ in segment.words])
        name = segment.source[span[0] : span[1]]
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
            start, end = segment.words[run[0]][0], segment.words[run[-1]][1]
            candidates.append(Candidate(start, end, min(share, 1.0), share))
        return Options(sorted(candidates, key=lambda c: -c.gain))


def match(similarity: np.ndarray, rounds: int) -> np.ndarray:
    """Mutual best matches; each later round adds those of which one side is still unmatched."""
    links = np.zeros(similarity.shape, bool)
    for _ in range(rounds if similarity.size else 0):
        rows, columns = links.any(1, keepdims=True), links.any(0, keepdims=True)
        open_ = similarity * np.where(rows & columns, 0, np.where(rows | columns, 0.9, 1))
        best = (open_ == open_.max(1, keepdims=True)) & (open_ == open_.max(0, keepdims=True))
        links |= best & (open_ > 0)
    return links
