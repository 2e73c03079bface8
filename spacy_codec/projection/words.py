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


class SentenceWords(NamedTuple):
    """One sentence's words, as ranges and as strings."""

    text: str
    ranges: Sequence[Range]
    words: Sequence[str]
    stop_words: Collection[str]
    spans: Sequence[Range] = ()


class WordTensors(NamedTuple):
    """Word features, each [sentences, slots]. A word's slot is its position, counted from 1.

    The first slot and at least the last are blank, so that every word has two neighbours.
    Numbers are float64, so that padding changes no digit that users see.
    """

    ranges: Tensor  # [sentences, slots, 2]
    is_word: Tensor
    length: Tensor  # In romanised letters.
    part: Tensor  # Its share of a dictionary word: under 1 for a character of an unspaced script.
    inner: Tensor  # Whether it is such a character, and not its word's first.
    joined: Tensor  # Whether no space comes before it.
    new_script: Tensor  # Whether its script differs from the previous word's.
    function: Tensor  # Whether it is a function word, such as an article or a preposition.
    labelled: Tensor  # Whether it is in a source span.
    short: Tensor  # Whether it is a very short word in lower case.
    punctuation: Tensor
    stop: Tensor  # Whether it ends a clause or a sentence.
    digit: Tensor
    paired: Tensor  # Whether it is a bracket or a quotation mark.
    unspaced: Tensor  # Whether its script is written without spaces.
    upper: Tensor
    lower: Tensor

    @classmethod
    def of(cls, texts: Sequence[SentenceWords], device: torch.device) -> "WordTensors":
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
        for row in np.flatnonzero(unspaced.any(1)).tolist():
            words = row, is_word[row]
            inner[words], part[words], function[words] = _dictionary_groups(
                texts[row], unspaced[words]
            )
        for row, text in enumerate(texts):
            for span in text.spans:
                first, after = (bisect_left(text.ranges, (offset,)) + 1 for offset in span)
                labelled[row, first:after] = True
            for slot in _elisions(text):
                function[row, slot : slot + 2], joined[row, slot + 2] = True, False
        arrays = [ranges, is_word, 1.0 * length, part, inner, joined, new_script, function]
        arrays += [labelled, lower & (length <= TINY), *flags]
        return cls(*(torch.as_tensor(array, device=device) for array in arrays))

    def rows(self, sentences: Tensor) -> "WordTensors":
        return WordTensors(*(each.index_select(0, sentences) for each in self))


def pad_ranges(ranges: Sequence[Sequence[Range]], is_used: np.ndarray) -> np.ndarray:
    """Return [sentences, slots, 2], with each sentence's ranges in the slots that it uses."""
    table = np.zeros((*is_used.shape, 2))
    offsets = chain.from_iterable(chain.from_iterable(ranges))
    table[is_used] = np.fromiter(offsets, int).reshape(-1, 2)
    return table


@lru_cache(50_000)
def _traits(word: str) -> bytes:
    """Pack a word's length, a hash of its script, and the last seven fields of `WordTensors`."""
    first, spelled = word[0], romanised(word) or " "  # Every word has a length.
    return struct.pack(
        "9i",
        len(spelled),
        crc32(unicodedata.name(first, "")[:4].encode()) >> 1,
        not any(map(str.isalnum, word)),
        spelled in (".", ",", ";", ":", "!", "?"),
        first.isdigit(),
        bool(_PAIRED.match(word)),
        bool(UNSPACED.match(word)),
        first.isupper(),
        first.islower(),
    )


def _dictionary_groups(text: SentenceWords, unspaced: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return `inner`, `part` and `function` for characters that a dictionary joins into words."""
    starts = {start for start, _ in dictionary_words(text.text)}
    inner = unspaced & [start not in starts for start, _ in text.ranges]
    groups = np.cumsum(~inner)
    dictionary_forms = [""] * (groups[-1] + 1)
    for group, word in zip(groups.tolist(), text.words, strict=True):
        dictionary_forms[group] += word.lower()
    is_function = np.array([form in text.stop_words for form in dictionary_forms])
    return inner, 1 / np.bincount(groups)[groups], is_function[groups]


def _elisions(text: SentenceWords) -> list[int]:
    """Return the slots of elided function words, such as the `l` of `l'Italie`."""
    if "'" not in text.text and "’" not in text.text:
        return []
    return [
        slot
        for slot, (word, following) in enumerate(pairwise(text.words), 1)
        if following in "'’" and f"{word.lower()}'" in text.stop_words
    ]
