"""What a whole text says of its capitalised words, which one sentence may not show."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np

Words = Sequence[str]

POOLED = 0.85  # The share of a word's label that its other uses decide, if it has many.
ORDINARY = 2.0  # By how much the log-odds of `O` rise for a word that is often written small.


class Capitals:
    """How a text uses capitals. In a script that has none, no word is a name to it."""

    def __init__(self, texts: Sequence[Words]) -> None:
        self.small = Counter(x for words in texts for x in words if not has_capital(x))
        self.large = Counter(x.lower() for words in texts for x in words[1:] if has_capital(x))

    def is_ordinary(self, word: str) -> bool:
        return self.small[word.lower()] > 0.15 * self.large[word.lower()]

    def is_name(self, word: str) -> bool:
        return has_capital(word) and self.large[word.lower()] > 0 and not self.is_ordinary(word)


@dataclass(frozen=True)
class Gazetteer:
    """By a word's checksum, so that a shared tagger lists nobody's name.

    An entry has the word's uses, whether it is ordinary, and its mean chance of `O` and each label.
    """

    entries: Mapping[str, tuple[int, bool, list[float]]] = field(default_factory=dict)

    @classmethod
    def learn(cls, texts: Sequence[Words], scores: Sequence[np.ndarray]) -> "Gazetteer":
        """From each text's log-probabilities, [words, tags]."""
        uses, is_ordinary = defaultdict(list), Capitals(texts).is_ordinary
        for words, rows in zip(texts, scores, strict=True):
            for word, row in zip(words, rows, strict=True):
                if has_capital(word):
                    uses[word].append(_by_label(np.exp(row, dtype=float)))
        means = {word: np.mean(chances, 0).round(4).tolist() for word, chances in uses.items()}
        return cls({_key(x): (len(uses[x]), is_ordinary(x), mean) for x, mean in means.items()})

    def mend(self, words: Words, scores: np.ndarray) -> np.ndarray:
        scores = scores.copy()
        for word, row in zip(words, scores, strict=True) if self.entries else ():
            if has_capital(word) and (entry := self.entries.get(_key(word))):
                (uses, is_ordinary, usual), own = entry, np.exp(row, dtype=float) + 1e-12
                share = POOLED * uses / (uses + 1)
                own *= np.repeat(1 - share + share * np.array(usual) / _by_label(own), 2)[1:]
                own[0] *= np.exp(ORDINARY * is_ordinary)
                row[:] = np.log(own / own.sum())
        return scores


def has_capital(word: str) -> bool:
    return word != word.lower()


def _key(word: str) -> str:
    return blake2b(word.encode(errors="replace"), digest_size=6).hexdigest()


def _by_label(chances: np.ndarray) -> np.ndarray:
    """From the probabilities of the tags, those of `O` and of each label."""
    return np.r_[chances[0], chances[1::2] + chances[2::2]]
