"""Signals for every run of target words, from alignment evidence and from spelling.

Each is a share, a ratio or a yes-or-no, so that it means the same whichever model gave it.
"""

from functools import lru_cache

import numpy as np
import regex
from anyascii import anyascii
from rapidfuzz.distance import Indel, JaroWinkler
from rapidfuzz.process import cdist

from ..models.vocabulary import Pieces
from ..text import Range, find_words, split_ranges
from .evidence import Evidence
from .segments import Pair

Signals = dict[str, np.ndarray]
_PAIRED = regex.compile(r'(?![‘’])["\p{Ps}\p{Pe}\p{Pi}\p{Pf}]')  # Brackets and quotes.


@lru_cache(50_000)
def _spelled(word: str) -> str:
    return anyascii(word).lower()


class Side:
    """One side's words. Arrays have an entry a word."""

    def __init__(self, text: str, words: list[Range], pieces: Pieces) -> None:
        self.words = words
        texts = [text[start:end] for start, end in words]
        self.spelled = [_spelled(word) for word in texts]
        self.length = np.array([max(1, len(word)) for word in self.spelled])
        self.mark = np.array([not any(c.isalnum() for c in word) for word in texts])
        self.stop = np.array([word in (".", ",", ";", ":", "!", "?") for word in self.spelled])
        self.upper = np.array([word[0].isupper() for word in texts])
        self.lower = np.array([word[0].islower() for word in texts])
        self.digit = np.array([word[0].isdigit() for word in texts])
        self.short = self.lower & (self.length <= 3)
        self.paired = np.array([bool(_PAIRED.match(word)) for word in texts])
        starts, ends = np.array(words).T
        self.joined = np.r_[False, starts[1:] == ends[:-1], False]  # No space before this word.
        first, last = np.array([pieces.covering(*word) for word in words]).T[..., None]
        tokens = np.arange(len(pieces.ids))
        self.tokens = ((first <= tokens) & (tokens < last)).astype(np.float32)
        # A token such as `2.` speaks for the number, not for the full stop.
        self.tokens[self.mark] *= ~self.tokens[~self.mark].any(0)
        self.mean = self.tokens / np.maximum(1, self.tokens.sum(1, keepdims=True))


class Alignment:
    """Soft links between a pair's words: `links` is [kinds, target words, source words]."""

    KINDS = ("writing", "reading", "encoder", "joint")

    def __init__(self, pair: Pair, evidence: Evidence) -> None:
        segment = pair.segment
        edges = [edge for span in segment.spans for edge in span]
        words = split_ranges(find_words(segment.source), edges) or segment.spans
        self.source = source = Side(segment.source, words, pair.source)
        self.target = target = Side(segment.target, segment.words, pair.target)
        writing, reading = (
            _scaled(target.mean @ each @ source.tokens.T)
            for each in (evidence.writing, evidence.reading)
        )
        cosine = target.mean @ evidence.similarity @ source.mean.T
        cosine /= np.sqrt(np.outer(_norm(target), _norm(source)))
        sharp = np.exp(2.5 * (cosine - cosine.max()) / (cosine.std() + 1e-6))
        encoder = sharp / np.sqrt(sharp.sum(0) * sharp.sum(1, keepdims=True) + 1e-30)
        alike = cdist(target.spelled, source.spelled, scorer=JaroWinkler.similarity)
        self.alike = np.clip((alike - 0.65) / 0.35, 0, 1)
        joint = (0.5 * writing + reading + encoder) * (1 + self.alike * ~source.mark)
        self.links = np.stack([writing, reading, encoder, _scaled(joint**1.5)])
        self.share = self.links / (self.links.sum(1, keepdims=True) + 0.02)  # Of a source word.
        self.origin = self.links / (self.links.sum(2, keepdims=True) + 0.02)  # Of a target word.

    def candidates(self, span: Range) -> tuple[np.ndarray, np.ndarray, Signals]:
        """The first and last words of every run of a plausible length, and its signals."""
        starts = np.array(self.source.words)[:, 0]
        a = min(int(np.searchsorted(starts, span[0])), len(starts) - 1)
        b = max(int(np.searchsorted(starts, span[1])) - 1, a)
        i, j = np.triu_indices(len(self.target.words))
        size, wanted = _sums(self.target.length, i, j), self.source.length[a : b + 1].sum()
        plausible = (i == j) | ((size <= 2.5 * wanted + 25) & (size >= wanted / 5 - 5))
        i, j = i[plausible], j[plausible]
        return i, j, self._linked(a, b, i, j) | self._written(a, b, i, j)

    def _linked(self, a: int, b: int, i: np.ndarray, j: np.ndarray) -> Signals:
        """Source words a to b against target words i to j, all included."""
        inside = self.origin[:, :, a : b + 1].sum(2)
        outside = self.origin.sum(2) - inside
        weight = np.sqrt(self.source.length[a : b + 1])
        covered = _sums(self.share[:, :, a : b + 1].transpose(0, 2, 1), i, j)
        around = np.pad(inside, ((0, 0), (1, 1)))
        origin = np.pad(self.origin, ((0, 0), (1, 1), (1, 1)))
        held = _sums(inside, i, j)
        each = {
            "inside": held / (j - i + 1),
            "outside": np.log1p(_sums(outside, i, j)),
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
            for n, kind in enumerate(self.KINDS)
        }
        joint = origin[-1]
        return signals | {
            **{
                f"log_{name}": np.log(each[name][-1] + 0.02)
                for name in ("covered", "first_inside", "last_inside")
            },
            "least_covered": covered[-1].min(0),
            "first_is_first": joint[i + 1, a + 1],
            "last_is_last": joint[j + 1, b + 1],
            "first_is_before": joint[i + 1, a],
            "last_is_after": joint[j + 1, b + 2],
            "before_is_before": joint[i, a] + (i == 0) * (a == 0),
            "after_is_after": joint[j + 2, b + 2]
            + (j == len(joint) - 3) * (b == joint.shape[1] - 3),
        }

    def _written(self, a: int, b: int, i: np.ndarray, j: np.ndarray) -> Signals:
        source, target, span = self.source, self.target, slice(a, b + 1)
        name, text = "".join(source.spelled[span]), "".join(target.spelled)
        at = np.cumsum([0, *map(len, target.spelled)])
        runs = [
            text[start:end] for start, end in zip(at[i].tolist(), at[j + 1].tolist(), strict=True)
        ]
        spelling = cdist([name], runs, scorer=Indel.normalized_similarity)[0]
        ratio = np.log((_sums(target.length, i, j) + 3) / (source.length[span].sum() + 3))
        ratio -= np.log((target.length.sum() + 20) / (source.length.sum() + 20))
        alike = self.alike[:, span].max(1)
        marks = _sums(target.mark, i, j) - source.mark[span].sum()
        lower, upper = np.r_[target.lower, False], np.r_[target.upper, False]
        named = bool(source.upper[a] and source.upper[b])
        return {
            "spelling": spelling,
            "copied": spelling == 1,
            "first_alike": alike[i],
            "last_alike": alike[j],
            "longer": np.maximum(ratio, 0),
            "shorter": np.maximum(-ratio, 0),
            "more_words": np.log1p(np.maximum(j - i - (b - a), 0)),
            "fewer_words": np.log1p(np.maximum(b - a - (j - i), 0)),
            "moved": np.abs(i / len(target.words) - a / len(source.words)),
            "first_mark": target.mark[i] != source.mark[a],
            "last_mark": target.mark[j] != source.mark[b],
            "last_stop": target.stop[j] & ~source.stop[b],
            "more_marks": np.log1p(np.maximum(marks, 0)),
            "unpaired": (_sums(target.paired, i, j) + source.paired[span].sum()) % 2,
            "first_lowered": lower[i] & source.upper[a] & (j > i),
            "last_lowered": lower[j] & source.upper[b] & (j > i),
            "capital_before": upper[i - 1] & (i > 1) & (named and not source.upper[a - 1]),
            "capital_after": upper[j + 1]
            & (named and not source.upper[(b + 1) % len(source.words)]),
            "first_short": target.short[i] & ~source.short[a],
            "both_short": target.short[i] & source.short[a],
            "short_before": np.r_[target.short, False][i - 1] & source.short[a],
            "last_short": target.short[j] & ~source.short[b],
            "digits": (_sums(target.digit, i, j) > 0) != source.digit[span].any(),
            "first_joined": target.joined[i] & ~source.joined[a],
            "last_joined": target.joined[j + 1]
            & np.r_[target.joined, False][j + 2]
            & ~source.joined[b + 1],
        }


def _sums(values: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Sums over the last axis from each i to its j, both included."""
    totals = np.cumsum(values, -1)
    return totals[..., j] - totals[..., i] + values[..., i]


def _scaled(links: np.ndarray) -> np.ndarray:
    """Models park much of their attention on special tokens, some more than others."""
    return links / (links.sum(1).mean() + 1e-9)


def _norm(side: Side) -> np.ndarray:
    """Roughly the squared length of the mean of a word's unit vectors."""
    return 0.5 + 0.5 / np.maximum(1, side.tokens.sum(1))
