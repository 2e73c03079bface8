"""Projection by word alignment from a multilingual encoder, as in SimAlign and awesome-align."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from torch import Tensor

from ...align import Links
from ...memory import memoize_batch
from ...models.encoder import Encoder, load_encoder
from ...records.record import Range
from ...settings import MBERT, AlignConfig
from ...text.texts import SentencePair
from ..method import Candidate, Method, NBest


class Align(Method):
    config: AlignConfig

    @cached_property
    def encoder(self) -> Encoder:
        settings, name = self.settings, self.config.encoder or self.settings.encoder or MBERT
        return load_encoder(name, settings.device, settings.precision, (self.config.layer,))

    @cached_property
    def _similarity(self) -> Callable[[Tensor, Tensor], np.ndarray]:
        return self.encoder.similarity(self.encoder.states)

    def load(self) -> dict[str, str]:
        return self.encoder.describe("model")

    def size(self, text: str) -> float:
        return self.encoder.size(text) / self.encoder.limit

    def propose(self, pairs: Sequence[SentencePair]) -> list[list[NBest]]:
        texts = [text for pair in pairs for text in (pair.source, pair.target)]
        states, results = memoize_batch({}, texts, self.encoder.states), []
        for pair, source, target in zip(pairs, states[::2], states[1::2], strict=True):
            cosine = (target.vectors @ source.vectors.T).cpu().numpy()
            matched = match((cosine + 1) / 2, self.config.rounds)
            similarity = self._similarity(target.vectors, source.vectors)
            weights = {"matched": matched, "alike": matched * similarity.clip(0)}
            links = Links(source.ranges, target.ranges, weights).between_words(pair)
            results.append([self._candidates(pair, links, span) for span in pair.spans])
        return results

    def _candidates(self, pair: SentencePair, links: dict[str, np.ndarray], span: Range) -> NBest:
        """Join the words aligned to a span into runs, over small gaps, and rank the runs."""
        inside = np.array([span[0] <= start < span[1] for start, _ in pair.source_words])
        strength, outside = (links["matched"] @ words for words in (inside, ~inside))
        alike = links["alike"] @ inside
        wordlike = np.array([pair.target[start].isalnum() for start, _ in pair.words])
        name = pair.source[span[0] : span[1]]
        has_word_boundaries = name[0].isalnum() and name[-1].isalnum()
        aligned = np.flatnonzero(
            (strength > 0) & (strength >= outside) & (wordlike | (not has_word_boundaries))
        )
        if not len(aligned):
            aligned = np.flatnonzero((strength > 0) & wordlike)
        gap = self.config.gap + inside.sum() // 4
        runs = [
            run
            for run in np.split(aligned, np.flatnonzero(np.diff(aligned) > gap + 1) + 1)
            if len(run)
        ]
        candidates = []
        for run in runs:
            share = float(strength[run].sum() / strength.sum())
            start, end = pair.words[run[0]][0], pair.words[run[-1]][1]
            similarity = min(float(alike[run[0] : run[-1] + 1].mean()), 1.0)
            candidates.append(Candidate(start, end, share * similarity**0.5, share))
        return NBest(sorted(candidates, key=lambda c: -c.gain))


def match(similarity: np.ndarray, rounds: int) -> np.ndarray:
    """SimAlign's Itermax: mutual best matches, then those of which one side is still unmatched."""
    links = np.zeros(similarity.shape, bool)
    for _ in range(rounds if similarity.size else 0):
        rows, columns = links.any(1, keepdims=True), links.any(0, keepdims=True)
        discounted = similarity * np.where(rows & columns, 0, np.where(rows | columns, 0.9, 1))
        best = (discounted == discounted.max(1, keepdims=True)) & (
            discounted == discounted.max(0, keepdims=True)
        )
        links |= best & (discounted > 0)
    return links
