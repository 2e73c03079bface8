"""Subword tokenisation with character offsets, in the same way for every model family.

Tokenizers differ in whether they give offsets and in what those cover, so subwords are matched
back to the text here. The model reads a normalised view of the text, which itself never changes.
"""

import unicodedata
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import regex
from anyascii import anyascii

from ..errors import CodecError
from ..records.record import Range
from ..text.words import LETTER

# A word, with any punctuation that tokenised text has set apart from it.
_CHUNK = regex.compile(
    r"(?:[(\[¿¡] )*\S+(?: (?:[,.;:!?)\]%]+|['’](?:s|re|ve|m|ll|d)|n['’]t)(?!\S))*"
)
_GRAPHEME = regex.compile(r"\X")
_INVISIBLE = regex.compile(r"[\s\p{Cc}\u200b\u200e\u200f\u2060\ufeff\xad]")
_NO_BRACKETS = str.maketrans("[]", "()")
_QUOTE = regex.compile(r"[\p{Quotation_Mark}《》`´]")
_SINGLE = regex.compile(r"SINGLE|APOSTROPHE|ACCENT")  # In a quote's Unicode name.
# What Moses' punctuation normaliser took out of NLLB's training text.
_MOSES = frozenset("„“”«»‚‘’`´–—")


@dataclass(frozen=True)
class Pieces:
    """Token ids, and the characters that each stands for."""

    ids: list[int]
    starts: list[int]
    ends: list[int]

    def covering(self, start: int, end: int) -> Range:
        """Return the range of the tokens that cover these characters, with any leading bare `▁`."""
        first = min(bisect_left(self.starts, start), bisect_right(self.ends, start))
        return first, max(first, bisect_left(self.starts, end))


def can_read(model: str, unknown: int, ids: Iterable[int], lengths: Iterable[int]) -> bool:
    """Return whether known tokens cover at least half of a text's characters, and warn if not."""
    tokens = list(zip(ids, lengths, strict=True))
    unknown_length = sum(length for token, length in tokens if token == unknown)
    if 2 * unknown_length <= sum(length for _, length in tokens):
        return True
    warnings.warn(
        f"{model} cannot read some of this text, so it gives no evidence there. "
        "Name a model that knows the script, or give --bitext.",
        stacklevel=1,
    )
    return False


def _punctuation(grapheme: str) -> str:
    """Return a quote or dash as Moses normalises it. A long dash gets spaces, to split words."""
    name = unicodedata.name(grapheme[0], "")
    if _QUOTE.fullmatch(grapheme):
        return "'" if _SINGLE.search(name) else '"'
    if regex.fullmatch(r"\p{Dash}", grapheme):
        return " - " if name.endswith(("EM DASH", "BAR")) else "-"
    return ""


class Vocabulary:
    """A translation model's tokenizer. `open` and `close` are the ids of the span markers."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.eos: int = tokenizer.eos_token_id
        self.unk: int = tokenizer.unk_token_id
        self.special = frozenset(tokenizer.all_special_ids) | set(
            getattr(tokenizer, "lang_code_to_id", {}).values()
        )
        # Marian has a separate subword model for the target language.
        self._has_target_vocabulary = hasattr(tokenizer, "spm_target")
        self._unseen = _MOSES if "Nllb" in type(tokenizer).__name__ else frozenset()
        self._chunk = lru_cache(50_000)(self._encode_chunk)
        self.knows = lru_cache(10_000)(self._knows)
        self.open, self.close = self._marker("["), self._marker("]")

    @cached_property
    def is_cased(self) -> bool:
        """Whether the model was trained on cased text, judging by its capitalised subwords."""
        words = [piece[1:] for piece in self.tokenizer.get_vocab() if piece[0] == "▁" and piece[2:]]
        return 20 * sum(map(str.istitle, words)) >= sum(map(str.islower, words))

    @cached_property
    def without_capitals(self) -> list[int]:
        """The ids of the lower-case letters whose capitals are not in the vocabulary."""
        pieces = self.tokenizer.get_vocab()
        small = (piece for piece in pieces if len(piece) == 1 and piece.islower())
        return sorted(pieces[letter] for letter in small if not self.knows(letter.upper()))

    def encode(self, text: str, *, target: bool = False, brackets: bool = False) -> Pieces:
        """Tokenise `text`. Its own brackets become parentheses, unless `brackets` keeps them."""
        pieces = Pieces([], [], [])
        for chunk in _CHUNK.finditer(text):
            offset = chunk.start()
            for index, start, end in self._chunk(
                chunk[0], target and self._has_target_vocabulary, brackets
            ):
                pieces.ids.append(index)
                pieces.starts.append(offset + start)
                pieces.ends.append(offset + end)
        return pieces

    def count(self, text: str) -> int:
        """Return the number of tokens that `encode` would give."""
        return sum(len(self._chunk(chunk, False, False)) for chunk in _CHUNK.findall(text))

    def with_markers(self, ids: list[int], first: int, last: int) -> list[int]:
        """Put the markers around `ids[first:last]`."""
        return [*ids[:first], self.open, *ids[first:last], self.close, *ids[last:]]

    def decode(self, ids: list[int]) -> str:
        ordinary = [index for index in ids if index not in self.special]
        text = self.tokenizer.decode(ordinary, clean_up_tokenization_spaces=False)
        return " ".join(text.split())

    def view(self, grapheme: str) -> str:
        """Return a character as the model reads it: normalised, and in ASCII if it is unknown."""
        if grapheme.isascii() and grapheme.isalnum():
            return grapheme
        normal = _INVISIBLE.sub("", unicodedata.normalize("NFKC", grapheme))
        normal = normal if grapheme.isascii() else normal.translate(_NO_BRACKETS)
        if self.knows(normal) and grapheme not in self._unseen:
            return normal
        plain = _punctuation(grapheme) or anyascii(normal).replace(" ", "").translate(_NO_BRACKETS)
        # Uncased letters and emoji have no spelling in ASCII that a model would recognise.
        cased = normal.lower() != normal.upper()
        spelled = cased if LETTER.match(normal) else len(plain.strip()) <= 2
        return plain if spelled and self.knows(plain) else normal

    def _knows(self, text: str) -> bool:
        return self.unk not in self._ids(text)

    def _ids(self, text: str, target: bool = False) -> list[int]:
        given = {"text_target" if target else "text": text}
        ids = self.tokenizer(**given, add_special_tokens=False, split_special_tokens=True).input_ids
        return [self.unk if index in self.special else index for index in ids]

    def _encode_chunk(self, chunk: str, target: bool, brackets: bool) -> list[tuple[int, int, int]]:
        """Return the id and the character range of each of a word's subwords."""
        spaced, origin = "", []
        for grapheme in _GRAPHEME.finditer(chunk):
            seen = self.view(grapheme[0])
            spaced += seen
            origin += [grapheme.span()] * len(seen.strip())
        if not origin:
            return []
        words = (spaced if brackets else spaced.translate(_NO_BRACKETS)).split()
        view, ids = "".join(words), self._ids(" ".join(words), target)
        names = [name.lstrip("▁") for name in self.tokenizer.convert_ids_to_tokens(ids)]
        pieces, at = [], 0
        for next_piece, (index, name) in enumerate(zip(ids, names, strict=True), 1):
            end = at + len(name)
            if not view.startswith(name, at):  # An unknown piece runs up to the next known one.
                following = next(filter(None, names[next_piece:]), None)
                end = len(view) if following is None else max(view.find(following, at + 1), at)
            start = origin[min(at, len(view) - 1)][0]
            pieces.append((index, start, origin[end - 1][1] if end > at else start))
            at = end
        return pieces

    def _marker(self, bracket: str) -> int:
        """Return a bracket's id, preferring the token that has a space before it."""
        ids = self._ids(bracket)
        if self.unk in ids:
            raise CodecError(
                f"{self.tokenizer.name_or_path} has no token for {bracket!r}, so it cannot place "
                "markers. Name another model."
            )
        return ids[-1]
