"""Filler: the same invented ending on the translations of unrelated sentences.

It may be one word, or short beside its sentence. Only a whole corpus shows it for what it is.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import regex

from ..records.record import Range
from ..text.words import romanised_length, romanised_letters
from .hallucinations import LETTERS, WHOLE

RECURS = 3  # The fewest sources that it must follow.
STEM = 3  # Letters, so that `Aug` is `August`.

_WORD = regex.compile(r"[\w\p{M}]+")
_WORDS = regex.compile(r"\p{L}.*[\p{L}\p{M}]", regex.DOTALL)
_BREAK = regex.compile(r"\p{Sentence_Terminal}(?=\W*\p{L})")


class RepeatedHallucinations:
    """Learned from pairs of a sentence and its translation. `stop_words` are the source's."""

    def __init__(self, pairs: Iterable[tuple[str, str]], stop_words: Collection[str]) -> None:
        sources = defaultdict(set)
        for source, target in pairs:
            if ending := _ending(source, target):
                sources[_key(target, ending)].add(source)
        self.endings = {
            key
            for key, texts in sources.items()
            if len(texts) >= RECURS and not _share_a_word(texts, stop_words)
        }

    def find(self, source: str, target: str) -> Range | None:
        ending = _ending(source, target) if self.endings else None
        return ending if ending and _key(target, ending) in self.endings else None


def _ending(source: str, target: str) -> Range | None:
    """The words after a copy of the source's last word, or in a sentence more than it has."""
    words = _WORD.findall(source)
    if not words:
        return None
    copies = [word.end() for word in _WORD.finditer(target) if word[0] == words[-1]]
    breaks = [stop.end() for stop in _BREAK.finditer(target)]
    extra_sentences = breaks[len(_BREAK.findall(source)) :]
    for end in copies[::-1] + extra_sentences[-1:]:
        rest = _WORDS.search(target, end)
        is_whole = romanised_length(target[:end]) >= WHOLE * romanised_length(source)
        if rest and is_whole and romanised_length(rest[0]) >= LETTERS:
            return rest.span()
    return None


def _key(target: str, ending: Range) -> str:
    return romanised_letters(target[slice(*ending)])


def _share_a_word(sources: Collection[str], stop_words: Collection[str]) -> bool:
    """Then their ending may be its translation."""
    stems: Counter[str] = Counter()
    for source in sources:
        words = _WORD.findall(source.lower())
        stems.update({word[:STEM] for word in words if word.isalpha() and word not in stop_words})
    return 2 * max(stems.values(), default=0) >= len(sources)
