"""Projection by string matching: too sparse to label a corpus, but seldom wrong."""

from collections.abc import Sequence

from ...records.record import Range
from ...text.texts import SentencePair
from ...text.words import find_words, squeezed
from ..method import Candidate, Method, NBest


class Match(Method):
    """Projects a span to where the target has its text, or its translation, word for word."""

    def propose(self, pairs: Sequence[SentencePair]) -> list[list[NBest]]:
        translations = self.translate_spans(pairs)
        return [[_find(pair, span, translations) for span in pair.spans] for pair in pairs]


def _find(pair: SentencePair, span: Range, translations: dict[str, str]) -> NBest:
    name = pair.source[span[0] : span[1]]
    repeats = _occurrences(name, pair.source, find_words(pair.source))
    # A model often ends even a lone word with a full stop.
    for text in (name, translations[name], translations[name].rstrip(".。")):
        found = _occurrences(text, pair.target, pair.words)
        if span in repeats and len(found) == len(repeats):  # Otherwise the match is ambiguous.
            return NBest([Candidate(*found[repeats.index(span)], score=1.0)])
    return NBest([], "no_match")


def _occurrences(wanted: str, text: str, words: Sequence[Range]) -> list[Range]:
    """Return the spans of words that spell `wanted`, ignoring case and spacing."""
    wanted, found = squeezed(wanted).casefold(), []
    for first, (start, _) in enumerate(words):
        spelled = ""
        for word in words[first:]:
            spelled += text[slice(*word)].casefold()
            if spelled == wanted:
                found.append((start, word[1]))
            if not wanted.startswith(spelled):
                break
    return found
