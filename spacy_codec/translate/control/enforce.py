"""Enforcing constraints on any translator, by retrying with other placeholders until they hold."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import regex
from anyascii import anyascii

from ... import languages
from ...models.vocabulary import Vocabulary
from ...records.record import FAILED, UNUSABLE
from ...text.words import LETTER
from .. import Constraint, Segment, Translation, Translator, concatenate, deduplicated
from ..cache import mark_failed
from ..checks.postprocess import extract_translation
from ..checks.quality import check_translation, find_stock_replies
from .constraints import render
from .placeholders import NAMES, MaskingStrategy, Placeholders, locate, whole_word_pattern
from .protected import find_constraints, is_intact
from .spelling import Spelling

STRATEGIES = [  # In the order in which they are tried.
    MaskingStrategy("source"),
    MaskingStrategy("term"),
    MaskingStrategy("code"),
    *(MaskingStrategy("name", first_name) for first_name in range(len(NAMES))),
]
# A translation that meets its constraints but has one of these flags is tried again, with at most
# so many of the strategies.
RETRIED_FLAGS = ("untranslated", "wrong_language", "unknown_characters")
QUALITY_ATTEMPTS = 3
MAX_CONTEXT = 600  # Characters.
MAX_GROWTH = 1.4  # A translation that is this many times as long may include its context.
IN_PARTS, NOT_KEPT, NOT_ENFORCED = "translated_in_parts", "not_kept", "term_not_enforced"

_SENTENCE_BREAK = regex.compile(r"\p{Sentence_Terminal}+\P{L}*\p{L}")


def enforce_constraints(
    segments: Sequence[Segment], translator: Translator, lang_pair: tuple[str, str]
) -> list[Translation]:
    """Translate segments, and return with each translation where its constraints ended up.

    In a segment without constraints, URLs, markup and the like are protected but not reported.
    """
    enforcer = _Enforcer(translator, lang_pair)
    protected = [
        segment._replace(
            constraints=segment.constraints or find_constraints(segment.text, lang_pair)
        )
        for segment in segments
    ]
    readable = list(map(enforcer.protect_unreadable, protected))
    done = enforcer.translate(readable)
    translations = []
    for given, before, after in zip(segments, protected, readable, strict=True):
        translation = done[after]
        if _translatable_parts(before) and not _translatable_parts(after):
            translation = translation._replace(flag="untranslated")  # The model can read no word.
        translations.append(
            translation if given.constraints else translation._replace(constraints=())
        )
    return translations


def prepare_supplied(source: Segment, translation: str, lang_pair: tuple[str, str]) -> Translation:
    """Locate the constraints in a user's own translation, and flag it if one is missing."""
    language = languages.name(lang_pair[1])
    text, failure = extract_translation(source.text, translation, language, may_chat=False)
    if failure:
        return Translation(source.text, failure, supplied=True, constraints=source.constraints)
    wanted = [term or source.text[start:end] for start, end, term in source.constraints]
    ranges = locate(list(map(whole_word_pattern, wanted)), text)
    found, flags = [], []
    for index, (start, end, term) in enumerate(source.constraints):
        if index in ranges:
            found.append(Constraint(*ranges[index], source.text[start:end] if term else ""))
        else:
            flags.append(NOT_ENFORCED if term else NOT_KEPT)
    target = Segment(text, tuple(sorted(found)))
    if not is_intact(source.text, target):
        flags.append(NOT_KEPT)
    flag = _check_quality(source, target, lang_pair) or next(iter(flags), None)
    return Translation(text, flag, supplied=True, constraints=target.constraints)


class _Enforcer:
    """The attempts at one batch of segments."""

    def __init__(self, translator: Translator, lang_pair: tuple[str, str]) -> None:
        self.translator, self.lang_pair = translator, lang_pair
        self.request = deduplicated(self._request)
        self.vocabulary: Vocabulary | None = getattr(translator, "vocabulary", None)
        self._sent: dict[Segment, list[str]] = defaultdict(list)  # Each segment's masked texts.

    def protect_unreadable(self, segment: Segment) -> Segment:
        """Add a constraint on each symbol or word that the model's vocabulary cannot spell."""
        if not self.vocabulary:
            return segment
        unreadable = Spelling(segment.text, segment.constraints, self.vocabulary).unreadable()
        return segment._replace(constraints=tuple(sorted([*segment.constraints, *unreadable])))

    def translate(self, segments: Sequence[Segment]) -> dict[Segment, Translation]:
        """Try each masking strategy in turn, and last translate the parts between constraints."""
        segments = list(dict.fromkeys(segments))
        done = {each: _assemble(each, {}) for each in segments if not _translatable_parts(each)}

        # A translator may translate the context too, or answer it. Then it must do without.
        with_context = [each for each in segments if each.context and each not in done]
        for segment, translation in self._attempt(with_context, STRATEGIES[0], True).items():
            if not (translation.flag or _includes_context(segment.text, translation.text)):
                done[segment] = translation

        pending = [each for each in segments if each not in done]
        for attempt, strategy in enumerate(STRATEGIES, 1):
            for segment, translation in self._attempt(pending, strategy).items():
                if segment not in done or not translation.flag:
                    done[segment] = translation
            retried = RETRIED_FLAGS if attempt < QUALITY_ATTEMPTS else ()
            pending = [each for each in pending if each not in done or done[each].flag in retried]
        if pending:
            done |= self._translate_in_parts(pending)

        failed = [each for each in segments if done[each].flag in UNUSABLE]
        mark_failed({text: str(done[each].flag) for each in failed for text in self._sent[each]})
        return done

    def _translate_in_parts(self, segments: Sequence[Segment]) -> dict[Segment, Translation]:
        """Translate the text between constraints piece by piece, keeping the source's order."""
        parts_of = {each: list(map(Segment, _translatable_parts(each))) for each in segments}
        all_parts = [part for parts in parts_of.values() for part in parts]
        translated = self._attempt(all_parts, STRATEGIES[0])
        done = {}
        for segment, parts in parts_of.items():
            self._sent[segment] += [text for part in parts for text in self._sent[part]]
            flags = (translated[part].flag for part in parts if part in translated)
            # A lone word may well be the same in both languages.
            flag = next((flag for flag in flags if flag in FAILED - {"untranslated"}), IN_PARTS)
            done[segment] = _assemble(segment, translated)._replace(flag=flag)
        return done

    def _attempt(
        self, segments: Sequence[Segment], strategy: MaskingStrategy, use_context: bool = False
    ) -> dict[Segment, Translation]:
        """Translate with one strategy, and return the translations that meet their constraints."""
        names = self.translated_names if segments and strategy.shows == "name" else {}
        masked = [Placeholders(segment, strategy, self.vocabulary, names) for segment in segments]
        requests = [
            Segment(
                placeholders.text, context=segment.context[-MAX_CONTEXT:] if use_context else ""
            )
            for segment, placeholders in zip(segments, masked, strict=True)
        ]
        found = {}
        for segment, placeholders, reply in zip(
            segments, masked, self.request(requests), strict=True
        ):
            self._sent[segment].append(placeholders.text)
            if target := placeholders.restore(reply.text):
                flag = reply.flag or _check_quality(segment, target, self.lang_pair)
                found[segment] = Translation(target.text, flag, constraints=target.constraints)
        return found

    @cached_property
    def translated_names(self) -> dict[str, str]:
        """How the translator writes each of the names that serve as placeholders."""
        is_cased = not self.vocabulary or self.vocabulary.is_cased
        replies = self.request([Segment(name if is_cased else name.lower()) for name in NAMES])
        spellings = (regex.sub(r"\p{P}+$", "", reply.text) for reply in replies)
        return {name: spelling or name for name, spelling in zip(NAMES, spellings, strict=True)}

    def _request(self, masked: Sequence[Segment]) -> list[Translation]:
        """Call the back end and clean its output. A failure gives the input back, with a flag."""
        texts, contexts = [each.text for each in masked], [each.context for each in masked]
        options: dict[str, Any] = {"contexts": contexts} if any(contexts) else {}
        replies = self.translator(texts, *self.lang_pair, **options)
        language, translations = languages.name(self.lang_pair[1]), []
        for source, reply in zip(texts, replies, strict=True):
            text, failure = extract_translation(
                source, reply.text, language, may_chat=not self.vocabulary
            )
            translations.append(Translation(source if failure else text, failure or reply.flag))
        pairs = list(zip(texts, translations, strict=True))
        stock = find_stock_replies({source: translation.text for source, translation in pairs})
        return [
            Translation(source, "repeated_reply") if source in stock else translation
            for source, translation in pairs
        ]


def _includes_context(source: str, translation: str) -> bool:
    """Return whether a translation has both more sentences than its source and far more letters."""
    breaks = _SENTENCE_BREAK.findall
    has_more_sentences = len(breaks(translation)) > len(breaks(source))
    return has_more_sentences and len(anyascii(translation)) > MAX_GROWTH * len(anyascii(source))


def _assemble(segment: Segment, translated: Mapping[Segment, Translation]) -> Translation:
    """Put the constraints in the source's order, with the translated parts between them."""
    pieces: list[Segment | str] = []
    for gap, constraint in zip(segment.gaps(), (*segment.constraints, None), strict=True):
        part = gap.strip()
        if (translation := translated.get(Segment(part))) and (text := translation.text):
            gap = gap.replace(part, text if part.endswith(".") else text.removesuffix("."))
        pieces.append(gap)
        if constraint:
            pieces.append(render(segment.text, constraint, is_initial=constraint.start == 0))
    text, constraints, _ = concatenate(pieces)
    return Translation(text, constraints=constraints)


def _translatable_parts(segment: Segment) -> list[str]:
    """Return the stretches of text between the constraints that hold any letter."""
    return [gap.strip() for gap in segment.gaps() if LETTER.search(gap)]


def _check_quality(source: Segment, target: Segment, lang_pair: tuple[str, str]) -> str | None:
    """Run the quality checks on the unconstrained text, and on all of it if it is a copy."""
    if flag := check_translation(" ".join(source.gaps()), " ".join(target.gaps()), lang_pair):
        return flag
    is_copy = target.text.casefold() == source.text.casefold()
    if is_copy and target.constraints and _translatable_parts(source):
        return check_translation(target.text, target.text, lang_pair)
    return None
