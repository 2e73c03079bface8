"""Words that a translator made up, as models do after a headline or a table row.

They are a run of words that nothing links to the source, in a translation that is whole without it.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ..records.record import Range
from ..text.texts import SentencePair
from ..text.words import dictionary_words, romanised_length
from . import Aligner, spelled_alike

LINKED = 0.2  # The least weight of a word's links, if it has a counterpart.
WORDS, LETTERS = 2, 8  # The shortest run,
SHARE = 0.3  # and the shortest beside its source, in letters.
INNER = 30  # The shortest within a sentence, where grammar puts words with no counterpart too.
WHOLE = 0.9  # The rest has at least this share of the source's letters,
COVERED = 0.85  # and links to this share of them.


def find_hallucinations(
    pairs: Sequence[SentencePair], sources: Sequence[Aligner] = ()
) -> list[Range | None]:
    """For each pair, such a run in its target. Spelling comes first, then each source in turn."""
    suspects = {n: [_spelled(pair)] for n, pair in enumerate(pairs) if is_long(pair)}
    for source in sources:
        suspects = {n: links for n, links in suspects.items() if _unlinked(pairs[n], links)}
        found = source.links([pairs[n] for n in suspects]) if suspects else []
        for n, links in zip(suspects, found, strict=True):
            suspects[n] += links.between_words(pairs[n]).values()
    return [_judged(pair, suspects[n]) if n in suspects else None for n, pair in enumerate(pairs)]


def is_long(pair: SentencePair) -> bool:
    source, target = romanised_length(pair.source), romanised_length(pair.target)
    return bool(source and pair.words) and target >= WHOLE * source + max(LETTERS, SHARE * source)


def _spelled(pair: SentencePair) -> np.ndarray:
    source, target = pair.spellings
    alike = spelled_alike(target, source)
    return alike * (alike > 0.7)


def _judged(pair: SentencePair, links: list[np.ndarray]) -> Range | None:
    """The longest unlinked run that the translation can spare."""
    sizes = np.array(list(map(romanised_length, pair.spellings[0])))
    is_linked = np.max(links, 0).sum(0) >= LINKED
    if sizes @ is_linked < COVERED * sizes.sum():
        return None
    spare = romanised_length(pair.target) - WHOLE * romanised_length(pair.source)
    runs = [
        (a, b) for a, b in _unlinked(pair, links) if romanised_length(pair.target[a:b]) <= spare
    ]
    return max(runs, key=lambda run: run[1] - run[0], default=None)


def _unlinked(pair: SentencePair, links: list[np.ndarray]) -> list[Range]:
    """The runs that are long enough. Each of `links` is [target words, source words]."""
    is_linked = (np.sum(links, 2).max(0) >= LINKED).tolist()
    words = [n for n, word in enumerate(pair.spellings[1]) if romanised_length(word)]
    runs, share = [], SHARE * romanised_length(pair.source)
    for has_links, group in groupby(words, is_linked.__getitem__):
        run = list(group)
        start, end = pair.words[run[0]][0], pair.words[run[-1]][1]
        text = pair.target[start:end]
        least = max(LETTERS if run[-1] == words[-1] else INNER, share)
        if not has_links and romanised_length(text) >= least and _count_words(text) >= WORDS:
            runs.append((start, end))
    return runs


def _count_words(text: str) -> int:
    return sum(bool(romanised_length(text[a:b])) for a, b in dictionary_words(text))
