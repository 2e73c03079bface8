"""Translating with any translator so that each pin comes through, and checking the result."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import regex
from anyascii import anyascii

from ... import languages
from ...models.vocabulary import Vocabulary
from ...records.record import FAILED, UNUSABLE
from ...text.words import LETTER
from .. import Translation, Translator, deduplicated
from ..cache import mark_failed
from ..checks.postprocess import read
from ..checks.quality import fault, stock_replies
from ..context import parted, preceded
from .constraints import Constraint, between, pinned, settled, unpinned
from .placeholders import NAMES, MaskingStrategy, Placeholders, locate, whole
from .protected import find_constraints, is_intact
from .spelling import Spelling

WAYS = [
    MaskingStrategy("source"),
    MaskingStrategy("term"),
    MaskingStrategy("code"),
    *(MaskingStrategy("name", n) for n in range(len(NAMES))),
]
MENDABLE = ("untranslated", "wrong_language", "unknown_characters")  # Another way may cure these.
MENDING = 3  # How many of the ways are tried once the pins have come through.
LONG = 1.4  # Times its source's length.
_STOP = regex.compile(r"\p{Sentence_Terminal}+\P{L}*\p{L}")  # Within a text.
IN_PARTS, NOT_KEPT, NOT_ENFORCED = "translated_in_parts", "not_kept", "term_not_enforced"


class _Sentence(NamedTuple):
    text: str
    pins: tuple[Constraint, ...]
    context: str = ""


def enforce_constraints(
    texts: Sequence[str], translator: Translator, lang_pair: tuple[str, str]
) -> list[Translation]:
    """A text with pins gives a translation with pins. One without is protected all the same."""
    guard = _Guard(translator, lang_pair)
    given = [(*unpinned(text), context) for text, context in map(parted, texts)]
    sentences = [guard.prepared(*each) for each in given]
    translations = []
    for (plain, pins, _), sentence, done in zip(
        given, sentences, guard.translate(sentences), strict=True
    ):
        if not _parts(sentence) and _parts(
            _Sentence(plain, tuple(pins or find_constraints(plain, lang_pair)))
        ):
            done = done._replace(flag="untranslated")  # The model can read none of its words.
        translations.append(done if pins else done._replace(text=unpinned(done.text)[0]))
    return translations


def prepare_supplied(source: str, translation: str, lang_pair: tuple[str, str]) -> Translation:
    """The user's own translation of a pinned text: only unwrapped, with the pins that it has."""
    text, pins = unpinned(source)
    translation, failure = read(text, translation, languages.name(lang_pair[1]), may_chat=False)
    if failure:
        return Translation(source, failure, supplied=True)
    places = locate([whole(other or text[a:b]) for a, b, other in pins], translation)
    found = [
        Constraint(*places[n], pins[n].other and text[pins[n].start : pins[n].end]) for n in places
    ]
    lacking = [
        NOT_ENFORCED if pin.other else NOT_KEPT for n, pin in enumerate(pins) if n not in places
    ]
    translation = pinned(translation, found)
    lacking += [] if is_intact(text, translation) else [NOT_KEPT]
    flag = _fault(_Sentence(text, tuple(pins)), translation, lang_pair) or next(iter(lacking), None)
    return Translation(translation, flag, supplied=True)


class _Guard:
    def __init__(self, translator: Translator, lang_pair: tuple[str, str]) -> None:
        self.translator, self.lang_pair, self.ask = translator, lang_pair, deduplicated(self._ask)
        self.vocabulary: Vocabulary | None = getattr(translator, "vocabulary", None)
        self._asked: dict[_Sentence, list[str]] = defaultdict(list)  # What was sent for each.

    def _ask(self, texts: Sequence[str]) -> list[Translation]:
        """Unwrapped replies. Where one holds no translation, the text itself stands in."""
        language, replies = languages.name(self.lang_pair[1]), {}
        for asked, reply in zip(texts, self.translator(texts, *self.lang_pair), strict=True):
            text, _ = parted(asked)
            translation, failure = read(text, reply.text, language, may_chat=not self.vocabulary)
            replies[asked] = Translation(text if failure else translation, failure or reply.flag)
        bare = {text: parted(text)[0] for text in texts}
        stock = stock_replies({bare[text]: reply.text for text, reply in replies.items()})
        return [
            Translation(bare[x], "repeated_reply") if bare[x] in stock else replies[x]
            for x in texts
        ]

    def prepared(self, text: str, pins: Sequence[Constraint], context: str) -> _Sentence:
        pins = pins or find_constraints(text, self.lang_pair)
        unreadable = Spelling(text, pins, self.vocabulary).unreadable() if self.vocabulary else ()
        return _Sentence(text, tuple(sorted([*pins, *unreadable])), context)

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
        # A translator may translate the context too, or answer it. Then it must do without.
        in_context = self._attempt(
            [x for x in distinct if x.context and x not in done], WAYS[0], True
        )
        done |= {x: found for x, found in in_context.items() if _is_alone(x.text, found)}
        waiting = [each for each in distinct if each not in done]
        for number, way in enumerate(WAYS):
            for sentence, found in self._attempt(waiting, way).items():
                if sentence not in done or not found.flag:
                    done[sentence] = found
            may_mend = number + 1 < MENDING
            waiting = [
                x for x in waiting if x not in done or (may_mend and done[x].flag in MENDABLE)
            ]
        if stubborn := [each for each in distinct if each not in done]:
            done |= self._in_parts(stubborn)
        failures = {each: flag for each in distinct if (flag := done[each].flag) in UNUSABLE}
        mark_failed({text: str(why) for x, why in failures.items() for text in self._asked[x]})
        return [done[each] for each in sentences]

    def _in_parts(self, sentences: Sequence[_Sentence]) -> dict[_Sentence, Translation]:
        parts = {each: [_Sentence(part, ()) for part in _parts(each)] for each in sentences}
        found = self._attempt([part for own in parts.values() for part in own], WAYS[0])
        texts, done = {part.text: reply.text for part, reply in found.items()}, {}
        for sentence, own in parts.items():
            self._asked[sentence] += [text for part in own for text in self._asked[part]]
            flags = (found[part].flag for part in own if part in found)
            # A lone word may well be the same in both languages.
            failure = next((flag for flag in flags if flag in FAILED - {"untranslated"}), IN_PARTS)
            done[sentence] = _joined(sentence, texts)._replace(flag=failure)
        return done

    def _attempt(
        self, sentences: Sequence[_Sentence], way: MaskingStrategy, in_context: bool = False
    ) -> dict[_Sentence, Translation]:
        """The translations in which all the pins came through."""
        written = self.written if sentences and way.shows == "name" else {}
        tries = [
            Placeholders(each.text, each.pins, way, self.vocabulary, written) for each in sentences
        ]
        found = {}
        replies = self.ask(
            [
                preceded(x.text, y.context * in_context)
                for x, y in zip(tries, sentences, strict=True)
            ]
        )
        for sentence, stand_ins, reply in zip(sentences, tries, replies, strict=True):
            self._asked[sentence].append(stand_ins.text)
            if (text := stand_ins.restore(reply.text)) is not None:
                found[sentence] = Translation(
                    text, reply.flag or _fault(sentence, text, self.lang_pair)
                )
        return found


def _is_alone(source: str, found: Translation) -> bool:
    """Whether it is a good translation of no more than its source."""
    ours, theirs = source, unpinned(found.text)[0]
    has_more_sentences = len(_STOP.findall(theirs)) > len(_STOP.findall(ours))
    is_long = len(anyascii(theirs)) > LONG * len(anyascii(ours))
    return not (found.flag or (has_more_sentences and is_long))


def _joined(sentence: _Sentence, parts: dict[str, str]) -> Translation:
    """The pins in the source's order, with the translations of the `parts` between them."""
    joined = ""
    for gap, pin in zip(between(*sentence[:2]), (*sentence.pins, None), strict=True):
        if part := parts.get(own := gap.strip()):
            gap = gap.replace(own, part if own.endswith(".") else part.removesuffix("."))
        joined += gap + (settled(sentence.text, pin, opens=not pin.start) if pin else "")
    return Translation(joined)


def _parts(sentence: _Sentence) -> list[str]:
    """The text between the pins that needs translating."""
    return [gap.strip() for gap in between(*sentence[:2]) if LETTER.search(gap)]


def _fault(sentence: _Sentence, translation: str, lang_pair: tuple[str, str]) -> str | None:
    """Pins are no evidence of a translation's language or numbers, unless all of it is a copy."""
    text, pins = unpinned(translation)
    found = fault(" ".join(between(*sentence[:2])), " ".join(between(text, pins)), lang_pair)
    is_copy = pins and _parts(sentence) and text.casefold() == sentence.text.casefold()
    return found or (fault(text, text, lang_pair) if is_copy else None)
