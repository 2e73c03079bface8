"""Words as an encoder's subwords. A long text is read in windows, each with context around it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from .examples import Words

LONGEST_WORD = 16  # In subwords. The rest of a word is not read.
CACHED_WORDS = 200_000

Arrays = dict[str, np.ndarray]


class Window(NamedTuple):
    """One row of the encoder's input."""

    ids: list[int]
    words: slice  # The words of the text that this window is responsible for.
    edges: list[int]  # Where in the ids each of those words starts, and where the last one ends.
    later_edges: list[int]  # Where each whole word of the context after them ends.
    second: int  # Where the second segment starts, or the number of ids if there is none.
    spans: Sequence[tuple[int, int, int]] = ()  # Each span's two marker positions and label number.
    pairs: Sequence[tuple[int, int]] = ()  # The pairs of those spans that may be related.
    earlier_edges: Sequence[int] = ()  # Where each word of the context before `words` starts.

    @property
    def all_edges(self) -> list[int]:
        """The edges of all its words. Each subword of a first segment counts as a word."""
        edges = [*self.earlier_edges, *self.edges, *self.later_edges]
        return [*range(self.second), *edges] if self.second < len(self.ids) else edges


class Subwords:
    """Cuts words into subwords as they would be cut in running text, and lays out windows.

    limit: The most ids that the encoder reads at once.
    lowercase: Whether the model knows only lower case.
    """

    def __init__(self, tokenizer: Tokenizer, limit: int, lowercase: bool = False) -> None:
        self.tokenizer, self.limit, self.lowercase = tokenizer, limit, lowercase
        self._cache: dict[str, list[int]] = {}
        self._best_forms: dict[str, str] = {}
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A text's own `[SEP]` is only text.
        # "a" is any ordinary word. It shows where the tokenizer puts special ids and segments.
        self._filler = tokenizer.encode("a", add_special_tokens=False).ids
        self._single, self._double = self._frame(None), self._frame("a")
        self.second_type = tokenizer.encode("a", "a").type_ids[-1]

    def _frame(self, second: str | None) -> list[list[int]]:
        """Return the special ids before, between and after one or two texts."""
        encoding = self.tokenizer.encode("a", second)
        parts: list[list[int]] = [[] for _ in range(3 if second else 2)]
        part = 0
        for id, sequence in zip(encoding.ids, encoding.sequence_ids, strict=True):
            if sequence is None:
                parts[part].append(id)
            else:
                part = sequence + 1
        return parts

    def prefetch(self, texts: Iterable[Words]) -> None:
        """Cut many texts' new words in one call, which is much faster than text by text."""
        if len(self._cache) > CACHED_WORDS:
            self._cache, self._best_forms = {}, {}
        self._add(chain.from_iterable(texts))

    def _add(self, words: Iterable[str]) -> dict[str, list[int]]:
        cache = self._cache
        if new := list(set(words).difference(cache)):
            # After another word, since byte-level tokenizers mark a word's start by its space.
            texts = [f"a {word.lower() if self.lowercase else word}" for word in new]
            encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
            skipped = len(self._filler)
            for word, encoding in zip(new, encodings, strict=True):
                cache[word] = encoding.ids[skipped : skipped + LONGEST_WORD] or self._filler
        return cache

    def of(self, words: Sequence[str]) -> list[list[int]]:
        """Return each word's subword ids."""
        try:
            return list(map(self._cache.__getitem__, words))
        except KeyError:
            return list(map(self._add(words).__getitem__, words))

    def read(self, words: Words) -> list[list[int]]:
        """Return each word's ids, with the capitals restored if the text has all or none."""
        return self.of(self.truecased(words) if is_caseless(words) else words)

    def truecased(self, words: Words) -> Words:
        """Give each word the case in which the vocabulary knows it best.

        That is the one with the fewest subwords, and then the lowest ids, since a vocabulary lists
        its subwords by frequency.
        """
        best = self._best_forms
        if forms := {x: (x.lower(), x.capitalize(), x.upper()) for x in words if x not in best}:
            ids = self._add(chain.from_iterable(forms.values()))
            for word, own in forms.items():
                best[word] = min(own, key=lambda form: (len(ids[form]), ids[form][0]))
        return tuple(map(best.__getitem__, words))

    def windows(
        self, pieces: Sequence[list[int]], width: int, context: int, first: Sequence[int] = ()
    ) -> Iterator[Window]:
        """Cover a text, given as each word's subword ids, with windows of at most `width` ids.

        context: The ids at each side of a window that are only read.
        first: The ids of a text that comes before it in each window, such as a question.
        """
        first = first[: min(width, self.limit) // 2]
        opening, *middle, closing = self._double if first else self._single
        opening = [*opening, *first, *chain(*middle)]
        room = min(width, self.limit) - len(opening) - len(closing)
        subwords = list(chain.from_iterable(pieces))
        if 0 < len(subwords) <= room:  # Only a short cut: most texts fit in one window.
            ids = opening + subwords + closing
            own = list(accumulate(map(len, pieces), initial=len(opening)))
            yield Window(ids, slice(0, len(pieces)), own, [], len(opening if first else ids))
            return
        context = context * room // width
        edges = [0, *accumulate(map(len, pieces))]
        start = 0
        while start < len(pieces):
            first_read = bisect_left(edges, edges[start] - context)
            left = edges[first_read]
            right = min(left + room, len(subwords))
            last = right if right == len(subwords) else right - context
            end = max(start + 1, bisect_right(edges, last) - 1)
            ids, shift = opening + subwords[left:right] + closing, len(opening) - left
            own = [edge + shift for edge in edges[start : end + 1]]
            later = [edge + shift for edge in edges[end + 1 : bisect_right(edges, right)]]
            earlier = [edge + shift for edge in edges[first_read:start]]
            second = len(opening if first else ids)
            yield Window(ids, slice(start, end), own, later, second, earlier_edges=earlier)
            start = end


def is_caseless(words: Words) -> bool:
    """Return whether a text, in a script that has both cases, is written in only one of them."""
    text = "".join(words)
    if len(words) < 2 or not (text.islower() or text.isupper()):
        return False
    cased = sum(word.lower() != word.upper() for word in words)
    return 2 * cased > sum(word[:1].isalpha() for word in words)


def collate(windows: Sequence[Window], padding: int, second_type: int) -> Arrays:
    """Return the network's inputs. The positions in `spans` index the flattened ids."""
    sizes = np.array([len(window.ids) for window in windows])
    positions = np.arange(sizes.max())
    mask = positions < sizes[:, None]
    ids = np.full(mask.shape, padding)
    ids[mask] = list(chain.from_iterable(window.ids for window in windows))
    is_second = positions >= np.array([window.second for window in windows])[:, None]
    spans: list[tuple[int, int, int]] = []
    pairs: list[tuple[int, int]] = []
    for row, window in enumerate(windows):
        pairs += [(len(spans) + a, len(spans) + b) for a, b in window.pairs]
        offset = row * len(positions)
        spans += [(offset + start, offset + end, type) for start, end, type in window.spans]
    arrays = {
        "input_ids": ids,
        "attention_mask": mask,
        "token_type_ids": second_type * (is_second & mask),
        "spans": np.array(spans).reshape(-1, 3),
        "pairs": np.array(pairs).reshape(-1, 2),
    }
    return {name: array.astype("int64") for name, array in arrays.items()}


def collate_words(windows: Sequence[Window]) -> Arrays:
    """Return a student's inputs: the ids, and the edges of words. Padding words have no ids."""
    ids, edges = [window.ids for window in windows], [window.all_edges for window in windows]
    most_ids, most_edges = max(map(len, ids)), max(map(len, edges))
    return {
        "input_ids": np.array([row + [0] * (most_ids - len(row)) for row in ids], "int64"),
        "edges": np.array([row + row[-1:] * (most_edges - len(row)) for row in edges], "int64"),
    }


def uncollate(outputs: Arrays, windows: Sequence[Window]) -> list[Arrays]:
    """Return each window's part of the network's outputs."""
    rows = {name: list(array) for name, array in outputs.items() if name != "relations"}
    if "relations" in outputs:
        cuts = list(accumulate(len(window.pairs) for window in windows))
        rows["relations"] = np.split(outputs["relations"], cuts[:-1])
    return [dict(zip(rows, parts, strict=True)) for parts in zip(*rows.values(), strict=True)]
