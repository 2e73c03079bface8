"""Aligning an export's text with the corpus's. Tools change white space, and people words."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

import regex
from rapidfuzz.distance import Indel

from ..records.record import CharSpan
from ..text.words import UNSPACED, find_words, squeezed

LOOKAHEAD = 2000  # Characters that are compared beyond a sentence, to find where it ends.
_IN_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]{2}")
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}\p{Pe}\p{Pf}\"]")
_TAKES_NO_SPACE = regex.compile(r".[\p{Terminal_Punctuation}\p{Pe}]|\p{Ps}.")


def non_space_offsets(text: str) -> list[int]:
    """Return the offset of each character that is not white space."""
    return [at for at, character in enumerate(text) if not character.isspace()]


def comparable(text: str) -> str:
    """Return the text without white space and in NFC, as tools change both."""
    return unicodedata.normalize("NFC", squeezed(text))


def restore_composition(
    edited: str, original: str, spans: Sequence[CharSpan]
) -> tuple[str, list[CharSpan]]:
    """Return an edited text with its unchanged letters composed or decomposed as in the original.

    spans: Spans of the edited text, with offsets that skip white space. They are returned with
        their offsets in the new text.
    """
    if unicodedata.is_normalized("NFC", edited + original):
        return edited, list(spans)
    letters, old_letters = regex.findall(r"\X", edited), regex.findall(r"\X", original)
    before = list(accumulate((len(squeezed(letter)) for letter in letters), initial=0))
    keys = [[unicodedata.normalize("NFC", x) for x in each] for each in (letters, old_letters)]
    for run in Indel.editops(*keys).as_matching_blocks():
        letters[run.a : run.a + run.size] = old_letters[run.b : run.b + run.size]
    after = list(accumulate((len(squeezed(letter)) for letter in letters), initial=0))

    def moved(offset: int) -> int:
        index = bisect_right(before, offset) - 1  # A span may end within a letter's marks.
        inside = offset - before[index]
        return min(after[index] + inside, after[index + 1]) if inside else after[index]

    spans = [span._replace(start=moved(span.start), end=moved(span.end)) for span in spans]
    return "".join(letters), [span for span in spans if span.start < span.end]


def split_like(text: str, sentences: Sequence[str]) -> Iterator[str]:
    """Yield the part of an edited text for each of its old sentences: "" for a deleted one."""
    offsets = [*non_space_offsets(text), len(text)]
    new, old = squeezed(text), squeezed("".join(sentences))
    starts = [*(bisect_left(offsets, start) for start, _ in find_words(text)), len(new)]
    cut = 0
    for sentence in map(squeezed, sentences):
        old, end = old[len(sentence) :], cut + len(sentence)
        if not old:
            end = len(new)
        elif not new.startswith(sentence + old[:LOOKAHEAD], cut):
            ends = [cut, *(at for at in starts if cut < at <= end + LOOKAHEAD // 4)]
            rest, limit = old[:LOOKAHEAD], end + LOOKAHEAD
            end = min(
                ends,
                key=lambda at: (
                    Indel.distance(sentence, new[cut:at]) + Indel.distance(rest, new[at:limit]),
                    at > cut and not _SENTENCE_END.match(new[at - 1]),
                    -at,
                ),
            )
        yield text[offsets[cut] : offsets[end]].strip()
        cut = end


def restore_spacing(edited: str, original: str, token_starts: Collection[int]) -> str:
    """Return the edited text with the original's spacing, wherever a tokenizer may have changed it.

    token_starts: The offsets of the original's tokens.
    """
    new, old = non_space_offsets(edited), non_space_offsets(original)
    runs = Indel.editops(squeezed(edited), squeezed(original)).as_matching_blocks()
    # Edited characters that follow the same one as before, with their numbers in the original.
    kept = {run.a + n: run.b + n for run in runs for n in range(1, run.size)}
    new_gaps = {n: edited[new[n - 1] + 1 : new[n]] for n in range(1, len(new))}
    old_gaps = {n: original[old[k - 1] + 1 : old[k]] for n, k in kept.items()}
    is_tokenised = any(
        new_gaps[n] and not old_gaps[n] and old[k] in token_starts for n, k in kept.items()
    )

    def gap_before(n: int) -> str:
        pair = edited[new[n - 1]] + edited[new[n]]
        is_unspaced = UNSPACED.search(pair)
        if n not in kept:
            is_tight = is_unspaced or _TAKES_NO_SPACE.match(pair)
            return "" if is_tokenised and is_tight else new_gaps[n]
        was_in_token = not old_gaps[n] and _IN_WORD.match(pair) and old[kept[n]] not in token_starts
        return new_gaps[n] if (was_in_token or not new_gaps[n]) and not is_unspaced else old_gaps[n]

    return "".join((gap_before(n) if n else "") + edited[at] for n, at in enumerate(new))
