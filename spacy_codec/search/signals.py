"""Signals for every run of target words, from links and from spelling.

Each is a share, a ratio or a yes-or-no, so that it means the same whichever source gave it.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex
from anyascii import anyascii
from rapidfuzz.distance import Indel, JaroWinkler
from rapidfuzz.process import cdist

from ..evidence import Links, scaled
from ..projection.record import Range
from ..segment.texts import Pair

Signals = dict[str, np.ndarray]
TRUST = {"writing": 0.5}  # A kind of link's weight in their joint sum, if it is not 1.
_PAIRED = regex.compile(r'(?![‘’])["\p{Ps}\p{Pe}\p{Pi}\p{Pf}]')  # Brackets and quotes.


@lru_cache(50_000)
def _spelled(word: str) -> str:
    return anyascii(word).lower()


class Side:
    """One side's words. Arrays have an entry a word."""

    def __init__(self, text: str, words: Sequence[Range]) -> None:
        self.count = len(words)
        texts = [text[start:end] for start, end in words]
        self.spelled = [_spelled(word) for word in texts]
        self.length = np.array([max(1, len(word)) for word in self.spelled])
        self.mark = np.array([not any(c.isalnum() for c in word) for word in texts])
        self.stop = np.array([word in (".", ",", ";", ":", "!", "?") for word in self.spelled])
        self.digit = np.array([word[0].isdigit() for word in texts])
        self.paired = np.array([bool(_PAIRED.match(word)) for word in texts])
        self.starts, ends = np.array(words).T
        # These end in False, which is what stands before the first word and after the last.
        self.upper = np.array([*(word[0].isupper() for word in texts), False])
        self.lower = np.array([*(word[0].islower() for word in texts), False])
        self.short = self.lower & np.append(self.length <= 3, False)
        self.joined = np.r_[False, self.starts[1:] == ends[:-1], False, False]  # No space before.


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
        totals = np.cumsum(values, -1)
        return totals[..., self.j] - totals[..., self.i] + values[..., self.i]


class Alignment:
    """Soft links between a pair's words. Arrays are [kinds, target words, source words]."""

    def __init__(self, pair: Pair, evidence: Sequence[Links]) -> None:
        self.source = source = Side(pair.source, pair.source_words)
        self.target = target = Side(pair.target, pair.words)
        alike = cdist(target.spelled, source.spelled, scorer=JaroWinkler.similarity)
        self.alike = np.clip((alike - 0.65) / 0.35, 0, 1)
        kinds = {kind: x for each in evidence for kind, x in each.between_words(pair).items()}
        total = sum(TRUST.get(kind, 1) * weights for kind, weights in kinds.items())
        kinds["joint"] = scaled((total * (1 + self.alike * ~source.mark)) ** 1.5)
        self.kinds, links = list(kinds), np.stack(list(kinds.values()))
        self.share = links / (links.sum(1, keepdims=True) + 0.02)  # Of a source word.
        self.origin = links / (links.sum(2, keepdims=True) + 0.02)  # Of a target word.

    def candidates(self, span: Range) -> tuple[Runs, Signals]:
        """Every run of a plausible length, and its signals."""
        source, target = self.source, self.target
        a = min(int(np.searchsorted(source.starts, span[0])), source.count - 1)
        b = max(int(np.searchsorted(source.starts, span[1])) - 1, a)
        every = Runs(a, b, *np.triu_indices(target.count))
        size, wanted = every.sums(target.length), source.length[every.span].sum()
        plausible = (every.i == every.j) | ((size <= 2.5 * wanted + 25) & (size >= wanted / 5 - 5))
        runs = Runs(a, b, every.i[plausible], every.j[plausible])
        steps = (self._coverage, self._neighbours, self._spelling, self._sizes, self._edges)
        return runs, {name: values for step in steps for name, values in step(runs).items()}

    def _coverage(self, runs: Runs) -> Signals:
        """For each kind of link, how far the run and the span account for each other."""
        _, _, i, j = runs
        inside = self.origin[:, :, runs.span].sum(2)  # How far each word comes from the span.
        outside = self.origin.sum(2) - inside
        held, around = runs.sums(inside), np.pad(inside, ((0, 0), (1, 1)))
        covered = runs.sums(self.share[:, :, runs.span].transpose(0, 2, 1))  # Of each span word.
        weight = np.sqrt(self.source.length[runs.span])
        each = {
            "inside": held / (j - i + 1),
            "outside": np.log1p(runs.sums(outside)),
            "left_out": np.log1p(inside.sum(1, keepdims=True) - held + 1e-6),
            "covered": weight @ covered / weight.sum(),
            "first_covered": covered[:, 0],
            "last_covered": covered[:, -1],
            "first_inside": inside[:, i],
            "last_inside": inside[:, j],
            "before_inside": around[:, i],
            "after_inside": around[:, j + 2],
        }
        signals = {
            f"{kind}_{name}": values[n]
            for name, values in each.items()
            for n, kind in enumerate(self.kinds)
        }
        for name in ("covered", "first_inside", "last_inside"):
            signals[f"log_{name}"] = np.log(signals[f"joint_{name}"] + 0.02)
        return signals | {"least_covered": covered[-1].min(0)}

    def _neighbours(self, runs: Runs) -> Signals:
        """Whether the words at and beside the run's edges come from those of the span's."""
        origin = np.pad(self.origin[-1], 1)
        a, b, i, j = (index + 1 for index in runs)
        both_open = (i == 1) * (a == 1)
        both_close = (j == self.target.count) * (b == self.source.count)
        return {
            "first_is_first": origin[i, a],
            "last_is_last": origin[j, b],
            "first_is_before": origin[i, a - 1],
            "last_is_after": origin[j, b + 1],
            "before_is_before": origin[i - 1, a - 1] + both_open,
            "after_is_after": origin[j + 1, b + 1] + both_close,
        }

    def _spelling(self, runs: Runs) -> Signals:
        name, text = "".join(self.source.spelled[runs.span]), "".join(self.target.spelled)
        at = np.cumsum([0, *map(len, self.target.spelled)])
        edges = zip(at[runs.i].tolist(), at[runs.j + 1].tolist(), strict=True)
        spelling = cdist([name], [text[a:b] for a, b in edges], scorer=Indel.normalized_similarity)[
            0
        ]
        alike = self.alike[:, runs.span].max(1)
        ends = {"first_alike": alike[runs.i], "last_alike": alike[runs.j]}
        return {"spelling": spelling, "copied": spelling == 1, **ends}

    def _sizes(self, runs: Runs) -> Signals:
        source, target, (a, b, i, j) = self.source, self.target, runs
        ratio = np.log((runs.sums(target.length) + 3) / (source.length[runs.span].sum() + 3))
        ratio -= np.log((target.length.sum() + 20) / (source.length.sum() + 20))
        added_words = (j - i) - (b - a)
        return {
            "longer": np.maximum(ratio, 0),
            "shorter": np.maximum(-ratio, 0),
            "more_words": np.log1p(np.maximum(added_words, 0)),
            "fewer_words": np.log1p(np.maximum(-added_words, 0)),
            "moved": np.abs(i / target.count - a / source.count),
        }

    def _edges(self, runs: Runs) -> Signals:
        """Whether the run is written like the span: punctuation, capitals, small words, spaces."""
        source, target, (a, b, i, j) = self.source, self.target, runs
        added_marks = runs.sums(target.mark) - source.mark[runs.span].sum()
        is_name = source.upper[a] and source.upper[b]
        name_starts = is_name and not source.upper[(a - 1) % source.count]
        name_ends = is_name and not source.upper[(b + 1) % source.count]
        return {
            "first_mark": target.mark[i] != source.mark[a],
            "last_mark": target.mark[j] != source.mark[b],
            "last_stop": target.stop[j] & ~source.stop[b],
            "more_marks": np.log1p(np.maximum(added_marks, 0)),
            "unpaired": (runs.sums(target.paired) + source.paired[runs.span].sum()) % 2,
            "first_lowered": target.lower[i] & source.upper[a] & (j > i),
            "last_lowered": target.lower[j] & source.upper[b] & (j > i),
            "capital_before": target.upper[i - 1] & (i > 1) & name_starts,
            "capital_after": target.upper[j + 1] & name_ends,
            "first_short": target.short[i] & ~source.short[a],
            "both_short": target.short[i] & source.short[a],
            "short_before": target.short[i - 1] & source.short[a],
            "last_short": target.short[j] & ~source.short[b],
            "digits": (runs.sums(target.digit) > 0) != source.digit[runs.span].any(),
            "first_joined": target.joined[i] & ~source.joined[a],
            "last_joined": target.joined[j + 1] & target.joined[j + 2] & ~source.joined[b + 1],
        }
