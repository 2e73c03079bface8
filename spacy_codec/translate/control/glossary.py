"""Finding a glossary's terms in a sentence."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ...text.words import find_words
from .. import Constraint


class Glossary:
    """Terms match whole words. A term in lower case matches text in any case."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms = {tuple(_words(term)): equivalent for term, equivalent in terms.items()}
        self._lengths: dict[str, set[int]] = defaultdict(set)  # In words, by a term's first word.
        for words in filter(None, self._terms):
            self._lengths[words[0].lower()].add(len(words))

    def find(self, text: str) -> Iterator[Constraint]:
        """Yield a constraint for every occurrence of a term, including those that overlap."""
        ranges, words = find_words(text), _words(text)
        for first, word in enumerate(words):
            for length in self._lengths.get(word.lower(), ()):
                run = tuple(words[first : first + length])
                if equivalent := self._terms.get(run) or self._terms.get(
                    tuple(map(str.lower, run))
                ):
                    yield Constraint(ranges[first][0], ranges[first + len(run) - 1][1], equivalent)


def _words(text: str) -> list[str]:
    words = (text[start:end].replace("’", "'") for start, end in find_words(text))
    return [unicodedata.normalize("NFC", word) for word in words]
