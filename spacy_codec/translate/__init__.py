"""What a translator is. The kinds are in the modules. No spaCy here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from ..memory import memoize_batch
from ..records.record import Range

REMEMBERED = 20_000  # Translations kept for sentences that recur.


class Translation(NamedTuple):
    text: str
    flag: str | None = None  # Why it is doubtful, such as `looping`.
    bracketed: Sequence[Range] = ()  # What stood in brackets, for the method `markers`.
    supplied: bool = False  # Whether it is the user's own.
    fixed_spans: Sequence[
        tuple[Range, Range]
    ] = ()  # Spans that went through in pins, and to where.


class Translator(Protocol):
    def __call__(self, texts: Sequence[str], source: str, target: str) -> list[Translation]:
        """Translate between two language codes. With no texts, only load and check them."""


class NullTranslator:
    """Leaves every text as it is, and says so."""

    def __call__(self, texts: Sequence[str], source: str, target: str) -> list[Translation]:
        return [Translation(text, "not_in_translations") for text in texts]


Translate = Callable[[Sequence[str]], list[Translation]]  # A translator, set to its languages.


def copied(texts: Sequence[str]) -> list[Translation]:
    return list(map(Translation, texts))


def deduplicated(translate: Translate) -> Translate:
    """Translate a text only once, even if it recurs in a later call."""
    memory: dict[str, Translation] = {}

    def translate_once(texts: Sequence[str]) -> list[Translation]:
        if len(memory) > REMEMBERED:
            memory.clear()
        return memoize_batch(memory, texts, translate)

    return translate_once
