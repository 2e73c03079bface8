"""The gazetteer that a tagger of format version 1 was saved with. No new tagger has one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

POOLED = 0.85  # The share of a word's label that its other uses decide, if it has many.
ORDINARY = 2.0  # By how much the log-odds of `O` rise for a word that is often in lower case.


@dataclass(frozen=True)
class Gazetteer:
    """Statistics of words, which bias a tagger's scores.

    entries: By a word's hash, its number of occurrences, whether it is often in lower case, and
        its mean probability of `O` and of each label.
    """

    entries: Mapping[str, tuple[int, bool, list[float]]]

    def __call__(self, words: Sequence[str], scores: np.ndarray) -> np.ndarray:
        """Return the tags' log-probabilities, with the first layer's moved towards the entries."""
        scores = scores.copy()
        for word, row in zip(words, scores, strict=True):
            key = blake2b(word.encode(errors="replace"), digest_size=6).hexdigest()
            if entry := self.entries.get(key):
                uses, is_ordinary, usual = entry
                probs = np.exp(row[: 2 * len(usual) - 1], dtype=float) + 1e-12
                by_label, share = np.r_[probs[0], probs[1::2] + probs[2::2]], uses / (uses + 1)
                factors = 1 - POOLED * share + POOLED * share * np.array(usual) / by_label
                probs *= np.repeat(factors, 2)[1:]
                probs[0] *= np.exp(ORDINARY * is_ordinary)
                row[: len(probs)] = np.log(probs / probs.sum())
        return scores
