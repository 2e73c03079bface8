"""Carrying characters that a model lacks through translation, under stand-ins that it has."""

from itertools import count

import regex
from anyascii import anyascii
from rapidfuzz import fuzz, process

from ..models.vocabulary import Vocabulary
from ..segment.words import LETTER
from .punctuation import Punctuation

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_ORDINARY = regex.compile(r"(?:(?=\p{Ll})\p{Latin}|\p{M})+")  # To be translated, not restored.
_FULL_WIDTH = regex.compile(r"[\uff01-\uff5e]")


class StandIns:
    """`Núñez` goes in as `Nunez`, and an emoji or `</s>` as `X1`. `restore` undoes both.

    Punctuation stays in `text`, for the vocabulary to read as ASCII, and is restored too.
    """

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._names: dict[str, str] = {}
        self._symbols: dict[str, tuple[str, str]] = {}  # The pattern to find, and the symbol.
        self._free = (f"X{n}" for n in count(1) if f"X{n}" not in text)
        self._plain = set(_WORD.findall(text))
        self.text = regex.sub(r"</?\w+>|[\p{L}\p{M}\p{N}]+|\X", self._replace, text)
        self._punctuation = Punctuation(self.text, vocabulary.view)

    def restore(self, translation: str) -> str:
        originals, translation = {}, self._punctuation.restore(translation)
        words = sorted(set(_WORD.findall(translation)) - set(self._symbols))
        for spelled, name in self._names.items():
            # An inflected or slightly respelt name is still the name.
            others = [w for w in words if w == spelled or not (w in self._plain or w.islower())]
            for word, _, _ in process.extract(spelled, others, scorer=fuzz.ratio, score_cutoff=80):
                if word.startswith(spelled):
                    originals[word] = name + word.removeprefix(spelled)
                elif spelled not in words:
                    originals.setdefault(word, name)
        translation = _WORD.sub(lambda word: originals.get(word[0], word[0]), translation)
        for pattern, symbol in self._symbols.values():
            translation, found = regex.subn(pattern, symbol.replace("\\", r"\\"), translation)
            translation += "" if found else f" {symbol}"
        return translation.strip()

    def _replace(self, match: regex.Match[str]) -> str:
        unit, vocabulary = match[0], self._vocabulary
        if unit.isascii() and unit.isalnum():
            return unit
        seen = [vocabulary.view(grapheme) for grapheme in regex.findall(r"\X", unit)]
        known = [vocabulary.knows(part) for part in seen]
        tag = len(unit) > 2 and unit[0] == "<"
        if not tag and LETTER.search(unit) and (any(known) or vocabulary.knows(anyascii(unit))):
            spelled = "".join(seen) if any(known) else anyascii(unit)
            if spelled == unit or _ORDINARY.fullmatch(unit):
                return spelled
            # A spelling that another word has too could not be told from it afterwards.
            if spelled not in self._plain and self._names.setdefault(spelled, unit) == unit:
                return spelled
        elif all(known) and not tag and not _disguised(unit, "".join(seen)):
            return unit
        stand_in = next(self._free)
        # The spaces that set a stand-in apart are taken away with it.
        before = bool(match.string[: match.start()][-1:].strip())
        after = match.string[match.end() :][:1].isalnum()
        self._symbols[stand_in] = (" ?" * before + rf"{stand_in}(?!\d)" + " ?" * after, unit)
        return " " * before + stand_in + " " * after


def _disguised(unit: str, seen: str) -> bool:
    """Whether a symbol would pass for something else: a flag for `FR`, or `10²` for `102`."""
    if not seen or seen == unit or unit.isdecimal() or _FULL_WIDTH.match(unit):
        return False
    return seen.isalnum() or not regex.match(r"[\p{P}\p{Dash}`´]", unit)
