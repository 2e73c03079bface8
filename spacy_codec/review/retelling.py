"""An export's text as our sentences. Tools change white space, and only people change words."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence

import regex
from rapidfuzz.distance import Indel

from ..segment.words import UNSPACED, find_words, squeezed

AHEAD = 2000  # Characters that are compared beyond a sentence, to find where it ends.
_IN_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]{2}")
_STOP = regex.compile(r"[\p{Sentence_Terminal}\p{Pe}\p{Pf}\"]")
_TIGHT = regex.compile(r".[\p{Terminal_Punctuation}\p{Pe}]|\p{Ps}.")


def letters(text: str) -> list[int]:
    """The offsets of all but its white space."""
    return [at for at, character in enumerate(text) if not character.isspace()]


def divided(text: str, sentences: Sequence[str]) -> Iterator[str]:
    """The part of a text that stands for each of these sentences. A deleted one gets none."""
    offsets, new, old = [*letters(text), len(text)], squeezed(text), squeezed("".join(sentences))
    starts = [*(bisect_left(offsets, start) for start, _ in find_words(text)), len(new)]
    cut = 0
    for sentence in map(squeezed, sentences):
        old, end = old[len(sentence) :], cut + len(sentence)
        if not old:
            end = len(new)
        elif not new.startswith(sentence + old[:AHEAD], cut):
            ends = [cut, *(at for at in starts if cut < at <= end + AHEAD // 4)]
            rest, limit = old[:AHEAD], end + AHEAD
            end = min(
                ends,
                key=lambda at: (
                    Indel.distance(sentence, new[cut:at]) + Indel.distance(rest, new[at:limit]),
                    at > cut and not _STOP.match(new[at - 1]),
                    -at,
                ),
            )
        yield text[offsets[cut] : offsets[end]].strip()
        cut = end


def respaced(theirs: str, ours: str, token_starts: Collection[int]) -> str:
    """Their words, with our spacing wherever theirs may only be that of tokens."""
    new, old = letters(theirs), letters(ours)
    runs = Indel.editops(squeezed(theirs), squeezed(ours)).as_matching_blocks()
    # For each of their letters that follows the same one as in ours, its number in ours.
    kept = {run.a + n: run.b + n for run in runs for n in range(1, run.size)}
    given = {n: theirs[new[n - 1] + 1 : new[n]] for n in range(1, len(new))}
    own = {n: ours[old[k - 1] + 1 : old[k]] for n, k in kept.items()}
    is_tokenised = any(given[n] and not own[n] and old[k] in token_starts for n, k in kept.items())

    def gap(n: int) -> str:
        pair = theirs[new[n - 1]] + theirs[new[n]]
        is_unspaced = UNSPACED.search(pair)
        if n not in kept:
            return "" if is_tokenised and (is_unspaced or _TIGHT.match(pair)) else given[n]
        is_split = not own[n] and _IN_WORD.match(pair) and old[kept[n]] not in token_starts
        return given[n] if (is_split or not given[n]) and not is_unspaced else own[n]

    return "".join((gap(n) if n else "") + theirs[at] for n, at in enumerate(new))
