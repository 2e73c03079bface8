"""The words of a batch's sentences, as tensors."""

import struct
import unicodedata
from bisect import bisect_left
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np
import regex
import torch
from torch import Tensor

from ..records.record import Range
from ..text.words import TINY, UNSPACED, dictionary_words, romanised

_PAIRED = regex.compile(r'(?![‘’])["\p{Ps}\p{Pe}\p{Pi}\p{Pf}]')  # Brackets and quotes.


class Side(NamedTuple):
    text: str
    ranges: Sequence[Range]
    words: Sequence[str]
    stop_words: Collection[str]
    spans: Sequence[Range] = ()


class WordTensors(NamedTuple):
    """Each tensor is [sentences, slots], and a word's slot is its number, counted from 1.

    The first slot and at least one at the end are blank, so that every word has two neighbours.
    Numbers are float64: padding then changes no digit that users see.
    """

    ranges: Tensor  # [sentences, slots, 2]
    is_word: Tensor
    length: Tensor  # In Latin letters.
    part: Tensor  # Its share of a dictionary word, which is less than 1 in unspaced scripts.
    inner: Tensor  # Whether it is such a part, and not the first.
    joined: Tensor  # Whether it touches the word before.
    new_script: Tensor
    function: Tensor  # Whether it is an article, a preposition or the like.
    labelled: Tensor  # Whether it is in a span.
    short: Tensor
    punctuation: Tensor
    stop: Tensor
    digit: Tensor
    paired: Tensor
    unspaced: Tensor
    upper: Tensor
    lower: Tensor

    @classmethod
    def of(cls, texts: Sequence[Side], device: torch.device) -> "WordTensors":
        counts = np.array([[len(text.words)] for text in texts])
        slots = np.arange(counts.max() + 2)
        is_word = (slots > 0) & (slots <= counts)
        ranges = pad_ranges([text.ranges for text in texts], is_word)
        traits = np.zeros((*is_word.shape, 9), np.int32)
        packed = b"".join(map(_traits, chain.from_iterable(text.words for text in texts)))
        traits[is_word] = np.frombuffer(packed, np.int32).reshape(-1, 9)
        length, script, *kinds = traits.transpose(2, 0, 1)
        *_, unspaced, _, lower = flags = np.array(kinds, bool)

        follows = is_word & (slots > 1)
        joined = follows & (ranges[..., 0] == np.roll(ranges[..., 1], 1, 1))
        new_script = follows & (script != np.roll(script, 1, 1))
        part, (inner, function, labelled) = 1.0 * is_word, np.zeros((3, *is_word.shape), bool)
        function[is_word] = [x.lower() in text.stop_words for text in texts for x in text.words]
        for n in np.flatnonzero(unspaced.any(1)).tolist():
            own = n, is_word[n]
            inner[own], part[own], function[own] = _dictionary_groups(texts[n], unspaced[own])
        for n, text in enumerate(texts):
            for span in text.spans:
                first, after = (bisect_left(text.ranges, (edge,)) + 1 for edge in span)
                labelled[n, first:after] = True
            for slot in _elisions(text):
                function[n, slot : slot + 2], joined[n, slot + 2] = True, False
        arrays = [ranges, is_word, 1.0 * length, part, inner, joined, new_script, function]
        arrays += [labelled, lower & (length <= TINY), *flags]
        return cls(*(torch.as_tensor(array, device=device) for array in arrays))

    def rows(self, sentences: Tensor) -> "WordTensors":
        return WordTensors(*(each.index_select(0, sentences) for each in self))


def pad_ranges(ranges: Sequence[Sequence[Range]], is_used: np.ndarray) -> np.ndarray:
    """[sentences, slots, 2], with each sentence's ranges in the slots that it uses."""
    table = np.zeros((*is_used.shape, 2))
    edges = chain.from_iterable(chain.from_iterable(ranges))
    table[is_used] = np.fromiter(edges, int).reshape(-1, 2)
    return table


def spelled(word: str) -> str:
    """As `length` counts it."""
    return romanised(word) or " "


@lru_cache(50_000)
def _traits(word: str) -> bytes:
    """Its length, a number for its script, and the last seven of the `WordTensors`."""
    first = word[0]
    return struct.pack(
        "9i",
        len(spelled(word)),
        crc32(unicodedata.name(first, "")[:4].encode()) >> 1,
        not any(map(str.isalnum, word)),
        spelled(word) in (".", ",", ";", ":", "!", "?"),
        first.isdigit(),
        bool(_PAIRED.match(word)),
        bool(UNSPACED.match(word)),
        first.isupper(),
        first.islower(),
    )


def _dictionary_groups(text: Side, unspaced: np.ndarray) -> tuple[np.ndarray, ...]:
    """`inner`, `part` and `function`, where the words are characters that a dictionary joins."""
    starts = {start for start, _ in dictionary_words(text.text)}
    inner = unspaced & [start not in starts for start, _ in text.ranges]
    groups = np.cumsum(~inner)
    wholes = [""] * (groups[-1] + 1)
    for group, word in zip(groups.tolist(), text.words, strict=True):
        wholes[group] += word.lower()
    is_function = np.array([whole in text.stop_words for whole in wholes])
    return inner, 1 / np.bincount(groups)[groups], is_function[groups]


def _elisions(text: Side) -> list[int]:
    """The slots of words such as the `l` of `l'Italie`."""
    if "'" not in text.text and "’" not in text.text:
        return []
    return [
        slot
        for slot, (word, following) in enumerate(pairwise(text.words), 1)
        if following in "'’" and f"{word.lower()}'" in text.stop_words
    ]
