"""The lexicon: a statistical word aligner, which needs no pretrained model.

A word's features are the word itself and its character n-grams, so that what is learned about one
inflected form carries over to the others.
"""

import io
import json
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
import regex
from scipy import sparse

from .. import languages
from ..errors import CodecError
from ..files.writing import replacing
from ..text.texts import SentencePair
from ..text.words import dictionary_words, romanised
from . import NO_LINKS, Links, spelling_similarity
from .hmm import both_ways

FORMAT_VERSION = 1
KINDS = ("lexicon", "lexicon_back")
FUNCTION_WORD_SHARE = 0.01  # The share of a corpus that a typical function word makes up.
NGRAM = 4
WORD_WEIGHT = 0.4  # The weight of a known word's own feature. Its n-grams share the rest.
PRIOR_RATIO = 0.1  # The likelihood ratio of two words about which nothing is known.
SPELLING_RATIO = 30.0  # What is added to that if the words are rare and spelled alike.
# A lexicon from this many pairs should know this share of any text.
MIN_PAIRS_TO_CHECK, MIN_KNOWN_SHARE = 200, 0.1
_HAN = regex.compile(r"\p{Han}")

WordPair = tuple[tuple[str, ...], tuple[str, ...]]  # A pair's target words, and its source words.


def _features(word: str) -> list[str]:
    """Return the word after a space, then its romanised n-grams, or its characters if Chinese."""
    spelled = f"<{romanised(word)}>"
    ngrams = [spelled[at : at + NGRAM] for at in range(max(1, len(spelled) - NGRAM + 1))]
    is_chinese = not word.isascii() and _HAN.search(word)
    return [f" {word}", *dict.fromkeys(word if is_chinese else ngrams)]


def word_pair(source: str, target: str) -> WordPair:
    def words(text: str) -> tuple[str, ...]:
        return tuple([text[a:b].replace(" ", "").casefold() for a, b in dictionary_words(text)])

    return words(target), words(source)


@dataclass(frozen=True)
class WordFeatures:
    """One language's word features, and how often each was seen."""

    names: Sequence[str]
    counts: np.ndarray

    @classmethod
    def of(cls, words: Iterable[str]) -> "WordFeatures":
        counts: dict[str, int] = {}
        for word, count in Counter(words).items():
            for name in _features(word):
                counts[name] = counts.get(name, 0) + count
        names = [name for name, count in counts.items() if count > 1]
        return cls(names, np.array([counts[name] for name in names], float))

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: n for n, name in enumerate(self.names)}

    @cached_property
    def total(self) -> float:
        """The number of word tokens that were counted, plus one."""
        return 1 + self.counts[[n for name, n in self.index.items() if name[0] == " "]].sum()

    def read(self, words: Sequence[str]) -> tuple[sparse.csr_array, np.ndarray]:
        """Return each word's feature weights, [words, features], and its relative frequency."""
        ids = [self._ids_by_word.get(word) or self._ids(word) for word in words]
        columns = np.fromiter(chain.from_iterable(ids), np.int32)
        sizes = np.array(list(map(len, ids)))
        starts = np.r_[0, sizes.cumsum()]
        word_entries = starts[:-1]  # A word's first feature is the word itself.
        is_known = columns >= 0
        is_known_word = is_known[word_entries]
        weights = np.repeat((1 - WORD_WEIGHT * is_known_word) / (sizes - 1), sizes)
        weights[word_entries] = WORD_WEIGHT
        known_starts = np.r_[0, is_known.cumsum()][starts].astype(np.int32)
        entries = weights[is_known].astype(np.float32), columns[is_known], known_starts
        shares = np.zeros(len(words))
        shares[is_known_word] = self.counts[columns[word_entries[is_known_word]]] / self.total
        return sparse.csr_array(entries, (len(words), len(self.names))), shares

    @cached_property
    def _ids_by_word(self) -> dict[str, tuple[int, ...]]:
        """A cache of `_ids`. It takes only the lexicon's own words, so its size is bounded."""
        return {}

    def _ids(self, word: str) -> tuple[int, ...]:
        """Return the ids of a word's features, with -1 for each that is unknown."""
        ids = tuple(map(self.index.get, _features(word), repeat(-1)))
        if ids[0] >= 0:
            self._ids_by_word[word] = ids
        return ids


class Batch:
    """Sentence pairs as padded arrays. Each list has the target's entry, then the source's."""

    def __init__(self, pairs: Sequence[WordPair], parts: Sequence[WordFeatures]) -> None:
        self.sizes = np.array([list(map(len, pair)) for pair in pairs])
        self.ids, self.features, self.shares = [], [], []
        for side, known in enumerate(parts):
            tokens = list(chain.from_iterable(pair[side] for pair in pairs))
            words = list(dict.fromkeys(tokens))
            index = dict(zip(words, range(len(words)), strict=True))
            is_word = np.arange(self.sizes[:, side].max()) < self.sizes[:, side, None]
            self.ids.append(np.zeros(is_word.shape, np.int32))
            self.ids[-1][is_word] = list(map(index.__getitem__, tokens))
            weights, share = known.read(words)
            self.features.append(weights)
            self.shares.append(share[self.ids[-1]])
        alike, is_real = np.zeros((2, len(pairs), *self.sizes.max(0)), np.float32)
        for pair_index, (target, source) in enumerate(pairs):
            unpadded = pair_index, slice(len(target)), slice(len(source))
            alike[unpadded], is_real[unpadded] = spelling_similarity(target, source), 1
        common = (self.shares[0][:, :, None] + self.shares[1][:, None]).astype(np.float32)
        self.prior = PRIOR_RATIO * is_real + SPELLING_RATIO * alike**2 / (1 + 300 * common)
        self._used_rows = np.unique(self.features[0].indices)  # Of a lexicon's table.
        self._used_features = self.features[0][:, self._used_rows]

    def ratios(self, table: sparse.csr_array) -> np.ndarray:
        """Return the likelihood ratios of the words, [pairs, target words, source words]."""
        if not table.nnz:  # As in the first round of training.
            return self.prior.astype(float)
        by_word = self._used_features @ _dense_product(table[self._used_rows], self.features[1])
        cells = self.ids[0][:, :, None] * by_word.shape[1] + self.ids[1][:, None]
        return self.prior + by_word.take(cells) * (self.prior > 0).astype(float)


def _dense_product(table: sparse.csr_array, features: sparse.csr_array) -> np.ndarray:
    """Return `table @ features.T` as a dense array, much faster than a sparse product does.

    It selects a column of the table for each entry of `features`, and weights it. Each column is
    then given the number of its entry's row, and `toarray` adds up those that have the same.
    """
    entries = features.tocoo()
    selected = table[:, entries.col]
    values = selected.data * entries.data.take(selected.indices)
    columns = entries.row.take(selected.indices)
    shape = table.shape[0], features.shape[0]
    return sparse.csr_array((values, columns, selected.indptr), shape).toarray()


@dataclass(frozen=True)
class Lexicon:
    """A trained aligner. Its links are `lexicon` and, from the source's side, `lexicon_back`."""

    lang_pair: tuple[str, str]  # The source and the target language.
    pairs: int  # The number of sentence pairs that it was trained on.
    parts: tuple[WordFeatures, WordFeatures]  # The target's, then the source's.
    table: sparse.csr_array  # How much more often than by chance two features are aligned.
    jumps: np.ndarray  # The HMM's jump probabilities in the two directions.

    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        keys, found = [word_pair(pair.source, pair.target) for pair in pairs], {}
        self._warn_if_foreign(keys)
        for members in batched([key for key in dict.fromkeys(keys) if all(key)]):
            batch = Batch(members, self.parts)
            ratios = batch.ratios(self.table)
            forward, back = both_ways(ratios, batch.sizes, self.jumps)
            strength = (1 - (1 + ratios) ** -0.3) / 0.6  # Word order alone makes a weak link.
            links = np.stack([forward.links, back.links], 1) * strength[:, None]
            common = batch.shares[0] / (batch.shares[0] + FUNCTION_WORD_SHARE)
            for pair_index, (rows, columns) in enumerate(batch.sizes):
                weights = dict(zip(KINDS, links[pair_index, :, :rows, :columns], strict=True))
                found[members[pair_index]] = weights, common[pair_index, :rows]
        return [
            Links(dictionary_words(pair.source), dictionary_words(pair.target), *found[key])
            if key in found
            else NO_LINKS
            for pair, key in zip(pairs, keys, strict=True)
        ]

    def _warn_if_foreign(self, pairs: Sequence[WordPair]) -> None:
        if self.pairs < MIN_PAIRS_TO_CHECK:
            return
        for side, (parts, lang) in enumerate(zip(self.parts, self.lang_pair[::-1], strict=True)):
            words = [word for pair in pairs[:30] for word in pair[side] if word[0].isalpha()]
            known = sum(f" {word}" in parts.index for word in words)
            if len(words) >= 40 and known < MIN_KNOWN_SHARE * len(words):
                warnings.warn(
                    f"The lexicon knows hardly any words of the text given as {lang!r}, so spans "
                    "will be placed badly. Check the text's language, and that the lexicon was "
                    "learned from its two languages in the right order.",
                    stacklevel=1,
                )

    def for_lang_pair(self, lang_pair: tuple[str, str]) -> "Lexicon":
        """Return the lexicon for a direction between its two languages, transposed if need be."""
        trained, wanted = (list(map(languages.short, pair)) for pair in (self.lang_pair, lang_pair))
        if trained == wanted:
            return self
        if trained == wanted[::-1]:
            transposed = {"table": self.table.T.tocsr(), "jumps": self.jumps[::-1]}
            return replace(self, lang_pair=lang_pair, parts=self.parts[::-1], **transposed)
        raise CodecError(
            f"The lexicon is for {' and '.join(self.lang_pair)}, not {' and '.join(lang_pair)}. "
            "Learn one for these languages with `spacy-codec lexicon`."
        )

    def to_bytes(self) -> bytes:
        about = {"version": FORMAT_VERSION, "route": self.lang_pair, "pairs": self.pairs}
        about["names"] = [side.names for side in self.parts]
        table, stream = self.table.tocoo(), io.BytesIO()
        np.savez_compressed(
            stream,
            about=np.frombuffer(json.dumps(about).encode(), np.uint8),
            target=self.parts[0].counts,
            source=self.parts[1].counts,
            ratios=table.data,
            places=table.coords,
            jumps=self.jumps,
        )
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "The saved lexicon") -> "Lexicon":
        try:
            arrays = np.load(io.BytesIO(data))
            about = json.loads(arrays["about"].tobytes())
            if about["version"] <= FORMAT_VERSION:
                target, source = map(
                    WordFeatures, about["names"], (arrays["target"], arrays["source"])
                )
                shape = len(target.names), len(source.names)
                places = arrays["places"].astype(np.int32)
                table = sparse.csr_array((arrays["ratios"], places), shape)
                lang_pair = tuple(about["route"])
                return cls(lang_pair, about["pairs"], (target, source), table, arrays["jumps"])
        except (BadZipFile, ZlibError, EOFError, LookupError, ValueError):
            raise CodecError(
                f"{name} is not a lexicon. Give a file that `spacy-codec lexicon` wrote."
            ) from None
        raise CodecError(f"{name} has format version {about['version']}. Upgrade spacy-codec.")

    def to_disk(self, path: str | Path) -> None:
        with replacing(Path(path), "lexicon") as draft:
            draft.write_bytes(self.to_bytes())

    @classmethod
    def from_disk(cls, path: str | Path) -> "Lexicon":
        try:
            return cls.from_bytes(Path(path).read_bytes(), str(path))
        except OSError as error:
            raise CodecError(
                f"Cannot read the lexicon {path}: {error.strerror}. "
                "Give a file that `spacy-codec lexicon` wrote."
            ) from None


def batched(pairs: Sequence[WordPair]) -> Iterator[list[WordPair]]:
    """Group sentence pairs by length, so that a batch needs little padding."""
    batch, words = [], 0
    for pair in sorted(pairs, key=lambda pair: (len(pair[0]) // 3, len(pair[1]))):
        batch.append(pair)
        if (words := words + sum(map(len, pair))) > 3000:
            yield batch
            batch, words = [], 0
    if batch:
        yield batch
