"""Translating with any translator so that each pin comes through, and checking the result."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import regex

from ..models.vocabulary import Vocabulary
from ..segment.words import LETTER
from . import Translation, Translator, remembering
from .checks import fault
from .pins import Pin, between, pinned, settled, unpinned
from .protected import is_intact, pins_in
from .spelling import Spelling
from .standins import NAMES, StandIns, Way, locate, whole

WAYS = [Way("source"), Way("term"), Way("code"), *(Way("name", n) for n in range(len(NAMES)))]
MENDABLE = ("untranslated", "wrong_language", "unknown_characters")  # Another way may cure these.
MENDING = 3  # How many of the ways are tried once the pins have come through.
IN_PARTS, NOT_KEPT, NOT_ENFORCED = "translated_in_parts", "not_kept", "term_not_enforced"


class _Sentence(NamedTuple):
    text: str
    pins: tuple[Pin, ...]


def translate_guarded(
    texts: Sequence[str], translator: Translator, route: tuple[str, str]
) -> list[Translation]:
    """A text with pins gives a translation with pins. One without is protected all the same."""
    guard = _Guard(translator, route)
    sentences = [guard.prepared(*unpinned(text)) for text in texts]
    translations = []
    for text, sentence, done in zip(texts, sentences, guard.translate(sentences), strict=True):
        plain, pins = unpinned(text)
        if not _parts(sentence) and _parts(_Sentence(plain, tuple(pins or pins_in(plain, route)))):
            done = done._replace(flag="untranslated")  # The model can read none of its words.
        translations.append(done if pins else done._replace(text=unpinned(done.text)[0]))
    return translations


def checked(source: str, translation: str, route: tuple[str, str]) -> Translation:
    """The user's own translation of a pinned text: unchanged, but with the pins that it has."""
    text, pins = unpinned(source)
    places = locate([whole(other or text[a:b]) for a, b, other in pins], translation)
    found = [Pin(*places[n], pins[n].other and text[pins[n].start : pins[n].end]) for n in places]
    lacking = [
        NOT_ENFORCED if pin.other else NOT_KEPT for n, pin in enumerate(pins) if n not in places
    ]
    translation = pinned(translation, found)
    lacking += [] if is_intact(text, translation) else [NOT_KEPT]
    flag = lacking[0] if lacking else _fault(_Sentence(text, tuple(pins)), translation, route)
    return Translation(translation, flag, supplied=True)


class _Guard:
    def __init__(self, translator: Translator, route: tuple[str, str]) -> None:
        self.route, self.ask = route, remembering(lambda texts: translator(texts, *route))
        self.vocabulary: Vocabulary | None = getattr(translator, "vocabulary", None)

    def prepared(self, text: str, pins: Sequence[Pin]) -> _Sentence:
        pins = pins or pins_in(text, self.route)
        unreadable = Spelling(text, pins, self.vocabulary).unreadable() if self.vocabulary else ()
        return _Sentence(text, tuple(sorted([*pins, *unreadable])))

    @cached_property
    def written(self) -> dict[str, str]:
        """How the translator writes each stand-in name."""
        vocabulary = self.vocabulary
        asked = NAMES if not vocabulary or vocabulary.is_cased else list(map(str.lower, NAMES))
        replies = (regex.sub(r"\p{P}+$", "", reply.text) for reply in self.ask(asked))
        return {name: reply or name for name, reply in zip(NAMES, replies, strict=True)}

    def translate(self, sentences: Sequence[_Sentence]) -> list[Translation]:
        """Try each way in turn. If none works, translate the parts between the pins."""
        distinct = list(dict.fromkeys(sentences))
        done = {each: _joined(each, {}) for each in distinct if not _parts(each)}
        waiting = [each for each in distinct if each not in done]
        for number, way in enumerate(WAYS):
            for sentence, found in self._attempt(waiting, way).items():
                if sentence not in done or not found.flag:
                    done[sentence] = found
            may_mend = number + 1 < MENDING
            waiting = [
                x for x in waiting if x not in done or (may_mend and done[x].flag in MENDABLE)
            ]
        if failed := [each for each in distinct if each not in done]:
            parts = [_Sentence(part, ()) for each in failed for part in _parts(each)]
            translated = {part.text: x.text for part, x in self._attempt(parts, WAYS[0]).items()}
            done.update((each, _joined(each, translated)) for each in failed)
        return [done[each] for each in sentences]

    def _attempt(self, sentences: Sequence[_Sentence], way: Way) -> dict[_Sentence, Translation]:
        """The translations in which all the pins came through."""
        written = self.written if sentences and way.shows == "name" else {}
        tries = [StandIns(*each, way, self.vocabulary, written) for each in sentences]
        found = {}
        replies = self.ask([each.text for each in tries])
        for sentence, stand_ins, reply in zip(sentences, tries, replies, strict=True):
            if (text := stand_ins.restore(reply.text)) is not None:
                found[sentence] = Translation(
                    text, reply.flag or _fault(sentence, text, self.route)
                )
        return found


def _joined(sentence: _Sentence, parts: dict[str, str]) -> Translation:
    """The pins in the source's order, with the translations of the `parts` between them."""
    joined = ""
    for gap, pin in zip(between(*sentence), (*sentence.pins, None), strict=True):
        if part := parts.get(own := gap.strip()):
            gap = gap.replace(own, part if own.endswith(".") else part.removesuffix("."))
        joined += gap + (settled(sentence.text, pin, opens=not pin.start) if pin else "")
    return Translation(joined, IN_PARTS if parts else None)


def _parts(sentence: _Sentence) -> list[str]:
    """The text between the pins that needs translating."""
    return [gap.strip() for gap in between(*sentence) if LETTER.search(gap)]


def _fault(sentence: _Sentence, translation: str, route: tuple[str, str]) -> str | None:
    """Pins are no evidence of a translation's language or numbers, unless all of it is a copy."""
    text, pins = unpinned(translation)
    found = fault(" ".join(between(*sentence)), " ".join(between(text, pins)), route)
    is_copy = pins and _parts(sentence) and text.casefold() == sentence.text.casefold()
    return found or (fault(text, text, route) if is_copy else None)
