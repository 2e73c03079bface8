"""Projection by string matching: too sparse to label a corpus, but seldom wrong."""

from collections.abc import Sequence

from ...records.record import Range
from ...text.texts import SentencePair
from ...text.words import find_words, squeezed
from ..method import Candidate, Method, NBest


class Match(Method):
    """Place a span where the target spells it, or its translation alone, word for word."""

    def propose(self, pairs: Sequence[SentencePair]) -> list[list[NBest]]:
        alone = self.alone(pairs)
        return [[_find(pair, span, alone) for span in pair.spans] for pair in pairs]


def _find(pair: SentencePair, span: Range, alone: dict[str, str]) -> NBest:
    name = pair.source[span[0] : span[1]]
    repeats = _occurrences(name, pair.source, find_words(pair.source))
    # A model often ends even a lone word with a full stop.
    for text in (name, alone[name], alone[name].rstrip(".。")):
        found = _occurrences(text, pair.target, pair.words)
        if span in repeats and len(found) == len(repeats):  # Otherwise it is unclear which.
            return NBest([Candidate(*found[repeats.index(span)], score=1.0)])
    return NBest([], "no_match")


def _occurrences(wanted: str, text: str, words: Sequence[Range]) -> list[Range]:
    """The runs of words that spell `wanted`, but for case and spacing."""
    wanted, found = squeezed(wanted).casefold(), []
    for first, (start, _) in enumerate(words):
        spelled = ""
        for edges in words[first:]:
            spelled += text[slice(*edges)].casefold()
            if spelled == wanted:
                found.append((start, edges[1]))
            if not wanted.startswith(spelled):
                break
    return found
