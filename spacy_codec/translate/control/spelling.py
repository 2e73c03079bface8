"""Text outside a model's vocabulary: symbols become constraints, and names are romanised."""

from collections.abc import Iterator, Sequence

import regex
from rapidfuzz import fuzz, process

from ...models.vocabulary import Vocabulary
from ...text.words import LETTER
from .. import Constraint

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_UNIT = regex.compile(rf"{_WORD.pattern}|\X")
_ORDINARY = regex.compile(r"(?:(?=\p{Ll})\p{Latin}|\p{M})+")  # To be translated, not restored.
_FULL_WIDTH = regex.compile(r"[\uff01-\uff5e]")


class Spelling:
    """Respells a sentence's unconstrained words: `Núñez` goes in as `Nunez`, and is restored."""

    def __init__(
        self, text: str, constraints: Sequence[Constraint], vocabulary: Vocabulary
    ) -> None:
        for start, end, _ in constraints:
            text = text[:start] + " " * (end - start) + text[end:]
        self._text, self._vocabulary = text, vocabulary
        self._plain = set(_WORD.findall(text))
        self._names: dict[str, str] = {}  # The respelled form of each name, and the original.
        # The form in which the model reads each word or symbol, or None if it cannot.
        self._readings = {unit: self._spell(unit) for unit in dict.fromkeys(_UNIT.findall(text))}

    def unreadable(self) -> Iterator[Constraint]:
        """Yield a constraint for each word or symbol that the model cannot read in any form."""
        return (
            Constraint(*match.span())
            for match in _UNIT.finditer(self._text)
            if self._readings[match[0]] is None
        )

    def names(self) -> Iterator[Constraint]:
        """Yield a constraint for each name that had to be respelled."""
        return (
            Constraint(*match.span())
            for match in _WORD.finditer(self._text)
            if match[0] in self._names.values()
        )

    def respell(self, text: str) -> str:
        return _WORD.sub(lambda word: self._readings.get(word[0]) or word[0], text)

    def restore(self, translation: str) -> str:
        originals, words = {}, sorted(set(_WORD.findall(translation)))
        for spelled, name in self._names.items():
            # An inflected or slightly respelt name is still the name.
            others = [
                word
                for word in words
                if word == spelled or not (word in self._plain or word.islower())
            ]
            for word, _, _ in process.extract(spelled, others, scorer=fuzz.ratio, score_cutoff=80):
                if word.startswith(spelled):
                    originals[word] = name + word.removeprefix(spelled)
                elif spelled not in words:
                    originals.setdefault(word, name)
        return _WORD.sub(lambda word: originals.get(word[0], word[0]), translation)

    def _spell(self, unit: str) -> str | None:
        if unit.isascii() and unit.isalnum():
            return unit
        vocabulary = self._vocabulary
        seen = [vocabulary.view(grapheme) for grapheme in regex.findall(r"\X", unit)]
        known = [vocabulary.knows(part) for part in seen]
        if not LETTER.search(unit):
            return unit if all(known) and not _is_misread(unit, "".join(seen)) else None
        if not any(known):
            return None
        spelled = "".join(seen)
        if spelled == unit or _ORDINARY.fullmatch(unit):
            return spelled
        # A spelling that another word has too could not be told from it afterwards.
        is_unique = spelled not in self._plain and self._names.setdefault(spelled, unit) == unit
        return spelled if is_unique else None


def _is_misread(unit: str, seen: str) -> bool:
    """Return whether a symbol would be read as something else: a flag as `FR`, `10²` as `102`."""
    if not seen or seen == unit or unit.isdecimal() or _FULL_WIDTH.match(unit):
        return False
    return seen.isalnum() or not regex.match(r"[\p{P}\p{Dash}`´]", unit)
