"""A pair's words, the links between them, and the signs of how far to trust each kind of link."""

import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import regex

from ..evidence import Links, alike, scaled
from ..projection.record import Range
from ..segment.texts import Pair
from ..segment.words import UNSPACED, dictionary_words, romanised

Signals = dict[str, Any]  # Each has a number for every candidate, or one for them all.
SAY = {"writing": 0.5}  # A kind of link's weight in their joint sum, if it is not 1.
_PAIRED = regex.compile(r'(?![‘’])["\p{Ps}\p{Pe}\p{Pi}\p{Pf}]')  # Brackets and quotes.


def padded(values: np.ndarray, axes: int = 1) -> np.ndarray:
    """With a zero at both ends of the last axis, or the last two. `np.pad` is far slower."""
    shape = (*values.shape[:-axes], *(size + 2 for size in values.shape[-axes:]))
    result = np.zeros(shape, values.dtype)
    inner = result[..., 1:-1] if axes == 1 else result[..., 1:-1, 1:-1]
    inner[...] = values
    return result


@lru_cache(20_000)
def _traits(word: str) -> tuple[int, ...]:
    """Its length; whether it is each of seven kinds of word; and a number for its script."""
    spelled, first = romanised(word), word[0]
    return (
        max(1, len(spelled)),
        not any(map(str.isalnum, word)),
        spelled in (".", ",", ";", ":", "!", "?"),
        first.isdigit(),
        bool(_PAIRED.match(word)),
        bool(UNSPACED.match(word)),
        first.isupper(),
        first.islower(),
        hash(unicodedata.name(first, "")[:4]),
    )


class Side:
    """One side's words. Arrays have an entry a word."""

    def __init__(self, text: str, words: Sequence[Range], stop_words: Collection[str]) -> None:
        self.count = len(words)
        texts = [text[start:end] for start, end in words]
        self.spelled = list(map(romanised, texts))
        traits = np.array(list(map(_traits, texts))).T
        self.length, kinds, scripts = traits[0], traits[1:-1].astype(bool), traits[-1]
        self.mark, self.stop, self.digit, self.paired, self.unspaced = kinds[:5]
        self.starts, self.ends = np.array(words).T
        # These end in False, which is what stands before the first word and after the last.
        self.upper, self.lower = padded(kinds[5:])[:, 1:]
        self.short = self.lower & np.append(self.length <= 3, False)
        self.joined = np.append(padded(self.starts[1:] == self.ends[:-1]), False)  # To the last.
        # In an unspaced script the words are often characters, and then a dictionary groups them.
        opens = self.opening(dictionary_words(text) if self.unspaced.any() else ())
        self.inner = np.append(~opens & self.unspaced, False)
        group = np.cumsum(~self.inner[:-1])
        self.part = 1 / np.bincount(group)[group]  # Its share of a dictionary word.
        whole = [""] * (group[-1] + 1)
        for number, word in zip(group.tolist(), texts, strict=True):
            whole[number] += word.lower()
        self.function = np.array([*(whole[number] in stop_words for number in group), False])
        for n, (word, mark) in enumerate(pairwise(texts)):
            if mark in "'’" and f"{word.lower()}'" in stop_words:  # As in `l'Italie`.
                self.function[n : n + 2], self.joined[n + 2] = True, False
        self.new_script = padded(scripts[1:] != scripts[:-1])

    def opening(self, ranges: Sequence[Range]) -> np.ndarray:
        """Whether each word starts where one of the ranges does."""
        starts = {start for start, _ in ranges}
        return np.array([start in starts for start in self.starts.tolist()])

    def ranges(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The characters of runs of words."""
        return np.column_stack([self.starts[first], self.ends[last]])


class Runs(NamedTuple):
    """Source words a to b, against each run of target words i to j. All four are included."""

    a: int
    b: int
    i: np.ndarray
    j: np.ndarray

    @property
    def span(self) -> slice:
        return slice(self.a, self.b + 1)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each run, over the last axis."""
        totals = values.cumsum(-1)
        return totals.take(self.j, -1) - (totals - values).take(self.i, -1)


class Alignment:
    """Soft links between a pair's words. Arrays are [kinds, target words, source words]."""

    def __init__(self, pair: Pair, evidence: Sequence[Links]) -> None:
        self.source = source = Side(pair.source, pair.source_words, pair.stop_words[0])
        self.target = target = Side(pair.target, pair.words, pair.stop_words[1])
        self.alike = alike(target.spelled, source.spelled)
        kinds = {kind: x for each in evidence for kind, x in each.between_words(pair).items()}
        spelled = self.alike * ~source.mark
        total = sum(SAY.get(kind, 1) * weights for kind, weights in kinds.items())
        kinds["joint"] = scaled(total * (1 + spelled) if kinds else spelled)
        self.kinds, self.links = list(kinds), np.stack(list(kinds.values()))
        self.share = self.links / (self.links.sum(1, keepdims=True) + 0.02)  # Of a source word.
        self.origin = self.links / (self.links.sum(2, keepdims=True) + 0.02)  # Of a target word.
        self.labelled = np.array(
            [any(a <= at < b for a, b in pair.spans) for at, _ in pair.source_words]
        )
        within_text = target.unspaced & target.joined[: target.count]
        self.cuts = {  # The words that start within one of a source's own ranges.
            next(iter(each.weights)): np.append(within_text & ~target.opening(each.target), False)
            for each in evidence
            if each.weights
        }
        counted = [each.common_words(pair) for each in evidence if each.common is not None]
        self.common = np.append(counted[0], 0) if counted else np.zeros(target.count + 1)
        self.overall = self._overall()

    def by_kind(self, each: Signals) -> Signals:
        return {
            f"{kind}_{name}": values[n]
            for name, values in each.items()
            for n, kind in enumerate(self.kinds)
        }

    def _overall(self) -> dict[str, float]:
        """How far to trust each kind of link in this pair, and how like the two texts are."""
        source, target = self.source, self.target
        words = target.part / target.part.sum()
        mutual = np.sqrt(self.share / target.part[:, None] * self.origin)
        others = self.origin[:-1].sum(0) - self.origin
        others /= others.sum(2, keepdims=True) + 0.02
        each = {
            "given": np.ones(len(self.kinds)),
            "strength": self.links.sum(2) @ words,
            "peaked": self.origin.max(2) @ words,
            "mutual": mutual.max(2) @ words,
            "agreed": np.minimum(self.origin, others).sum(2) @ words,
        }
        comes_from = self.origin[-1] @ np.linspace(-1, 1, source.count)
        ratio = (target.length.sum() + 10) / (source.length.sum() + 10)
        return self.by_kind(each) | {
            "in_order": 3 * (comes_from * np.linspace(-1, 1, target.count)) @ words,
            "word_ratio": np.log((target.part.sum() + 1) / (source.part.sum() + 1)),
            "length_gap": abs(np.log(ratio)),
            "sentence_words": np.log(source.part.sum()) / 3,
            "spelled_alike": self.alike.max(1) ** 2 @ words,
            "function_words": target.function[:-1] @ words,
            "common_words": self.common[:-1] @ words,
            "cased": (target.upper | target.lower)[:-1] @ words,
        }
