"""Detecting hallucinations: words that a translator adds, as models do after a headline.

Within one sentence pair, a hallucination is a run of target words that nothing aligns to the
source, in a translation that is complete without it. Shorter ones show only across a corpus, as the
same ending on the translations of unrelated sentences.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np
import regex

from ..records.record import Range
from ..text.texts import SentencePair
from ..text.words import dictionary_words, romanised_length, romanised_letters
from . import Aligner, spelling_similarity

MIN_LINK = 0.2  # The least total link weight of a word that has a counterpart.
MIN_WORDS, MIN_LETTERS = 2, 8  # The shortest hallucination.
MIN_SHARE = 0.3  # Its least length, as a share of the source's.
MIN_INNER_LETTERS = 30  # Its least length in mid-sentence, where grammar also adds unaligned words.
MIN_REST = 0.9  # The least length of the rest of the translation, as a share of the source's.
MIN_COVERAGE = 0.85  # The share of the source's letters that must be aligned.
MIN_REPEATS = 3  # The number of different sources that a repeated ending must follow.
STEM = 3  # Source words are compared by this many letters, so that `Aug` matches `August`.

_WORD = regex.compile(r"[\w\p{M}]+")
_LAST_WORD = regex.compile(_WORD.pattern, regex.REVERSE)
_FIRST_TO_LAST_LETTER = regex.compile(r"\p{L}.*[\p{L}\p{M}]", regex.DOTALL)
_SENTENCE_BREAK = regex.compile(r"\p{Sentence_Terminal}(?=\W*\p{L})")


def find_hallucinations(
    pairs: Sequence[SentencePair], aligners: Sequence[Aligner] = ()
) -> list[Range | None]:
    """Return each target's hallucinated range, if any.

    Spelling is tried first. Each aligner then runs only on the pairs that are still suspect.
    """
    suspects = {
        n: [_spelling_links(pair)] for n, pair in enumerate(pairs) if is_suspiciously_long(pair)
    }
    for aligner in aligners:
        suspects = {n: links for n, links in suspects.items() if _unaligned_runs(pairs[n], links)}
        found = aligner.links([pairs[n] for n in suspects]) if suspects else []
        for n, links in zip(suspects, found, strict=True):
            suspects[n] += links.between_words(pairs[n]).values()
    return [
        _longest_hallucination(pair, suspects[n]) if n in suspects else None
        for n, pair in enumerate(pairs)
    ]


def is_suspiciously_long(pair: SentencePair) -> bool:
    """Return whether a translation is long enough to be complete and hold a hallucination."""
    source, target = romanised_length(pair.source), romanised_length(pair.target)
    return bool(source and pair.words) and target >= MIN_REST * source + max(
        MIN_LETTERS, MIN_SHARE * source
    )


def _spelling_links(pair: SentencePair) -> np.ndarray:
    source, target = pair.spellings
    alike = spelling_similarity(target, source)
    return alike * (alike > 0.7)


def _longest_hallucination(pair: SentencePair, links: list[np.ndarray]) -> Range | None:
    """Return the longest unaligned run without which the translation is still complete."""
    sizes = np.array(list(map(romanised_length, pair.spellings[0])))
    is_linked = np.max(links, 0).sum(0) >= MIN_LINK
    if sizes @ is_linked < MIN_COVERAGE * sizes.sum():
        return None
    excess = romanised_length(pair.target) - MIN_REST * romanised_length(pair.source)
    runs = [
        (a, b)
        for a, b in _unaligned_runs(pair, links)
        if romanised_length(pair.target[a:b]) <= excess
    ]
    return max(runs, key=lambda run: run[1] - run[0], default=None)


def _unaligned_runs(pair: SentencePair, links: list[np.ndarray]) -> list[Range]:
    """Return the long runs of unaligned words. Each matrix is [target words, source words]."""
    is_linked = (np.sum(links, 2).max(0) >= MIN_LINK).tolist()
    words = [n for n, word in enumerate(pair.spellings[1]) if romanised_length(word)]
    runs, share = [], MIN_SHARE * romanised_length(pair.source)
    for has_links, group in groupby(words, is_linked.__getitem__):
        run = list(group)
        start, end = pair.words[run[0]][0], pair.words[run[-1]][1]
        text = pair.target[start:end]
        min_length = max(MIN_LETTERS if run[-1] == words[-1] else MIN_INNER_LETTERS, share)
        if (
            not has_links
            and romanised_length(text) >= min_length
            and _count_words(text) >= MIN_WORDS
        ):
            runs.append((start, end))
    return runs


def _count_words(text: str) -> int:
    return sum(bool(romanised_length(text[a:b])) for a, b in dictionary_words(text))


class RepeatedHallucinations:
    """The endings that a translator has added to several unrelated sentences of a corpus.

    `add` all the corpus's sentences first, and then `find` the endings in each.

    stop_words: Those of the source language.
    """

    def __init__(self, stop_words: Collection[str]) -> None:
        self._stop_words = stop_words
        self._sources_by_ending: dict[str, set[str]] = defaultdict(set)

    def add(self, source: str, target: str) -> None:
        if ending := _extra_ending(source, target):
            self._sources_by_ending[romanised_letters(target[slice(*ending)])].add(source)

    @cached_property
    def endings(self) -> set[str]:
        return {
            ending
            for ending, sources in self._sources_by_ending.items()
            if len(sources) >= MIN_REPEATS and not _share_a_word(sources, self._stop_words)
        }

    def find(self, source: str, target: str) -> Range | None:
        """Return the range of one of the endings in a translation, if it has one."""
        ending = _extra_ending(source, target) if self.endings else None
        is_known = ending and romanised_letters(target[slice(*ending)]) in self.endings
        return ending if is_known else None


def _extra_ending(source: str, target: str) -> Range | None:
    """Return the target's words after a copy of the source's last word, or in an extra sentence."""
    if not (last_word := _LAST_WORD.search(source)):
        return None
    words = _WORD.finditer(target) if last_word[0] in target else ()
    copies = [word.end() for word in words if word[0] == last_word[0]]
    breaks = [stop.end() for stop in _SENTENCE_BREAK.finditer(target)]
    extra_sentences = breaks and breaks[len(_SENTENCE_BREAK.findall(source)) :]
    for end in copies[::-1] + extra_sentences[-1:]:
        rest = _FIRST_TO_LAST_LETTER.search(target, end)
        is_complete = romanised_length(target[:end]) >= MIN_REST * romanised_length(source)
        if rest and is_complete and romanised_length(rest[0]) >= MIN_LETTERS:
            return rest.span()
    return None


def _share_a_word(texts: Collection[str], stop_words: Collection[str]) -> bool:
    """Return whether half of the texts share a word, which their ending might translate."""
    stems: Counter[str] = Counter()
    for text in texts:
        words = _WORD.findall(text.lower())
        stems.update({word[:STEM] for word in words if word.isalpha() and word not in stop_words})
    return 2 * max(stems.values(), default=0) >= len(texts)
