"""Translating a record's fields as one text, so that they share their words, and splitting it."""

from collections.abc import Callable, Mapping, Sequence

import regex
from anyascii import anyascii

from . import Translate

LONGEST = 0.4  # Of the model's length limit, as for a sentence.
RATIO, SLACK = 1.5, 12  # How far a part's length may be from the expected one; and in letters.
# Models trained on single sentences merge or drop those that a full stop parts, but tend to copy
# these. Each is tried on the records that the one before it failed on.
SEPARATORS = ("/", "|")

_CLOSED = regex.compile(r"\p{Sentence_Terminal}\p{P}*$")
_FULL_WIDTH = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]$")


def translate_together(
    records: Mapping[int, Sequence[str]], translate: Translate, size: Callable[[str], float]
) -> dict[int, list[str]]:
    """The translations of each record's sentences, for the records where that works."""
    done: dict[int, list[str]] = {}
    for separator in SEPARATORS:
        texts = {n: join(sources, separator) for n, sources in records.items() if n not in done}
        short_enough = {n: text for n, text in texts.items() if text and size(text) <= LONGEST}
        for n, whole in zip(short_enough, translate(list(short_enough.values())), strict=True):
            if not whole.flag and (parts := split(records[n], whole.text, separator)):
                done[n] = parts
    return done


def join(sources: Sequence[str], separator: str) -> str:
    """One text with no full stop before a separator; or none, if the separator is in use."""
    if any(f" {separator} " in source for source in sources):
        return ""
    return f" {separator} ".join(
        [*(source.removesuffix(".") for source in sources[:-1]), sources[-1]]
    )


def split(sources: Sequence[str], translation: str, separator: str) -> list[str] | None:
    """Each source's part, unless the parts' number or lengths leave doubt about it."""
    spaces = " " * any(separator in source for source in sources)  # As in "km/h".
    parts = [part.strip() for part in translation.split(f"{spaces}{separator}{spaces}")]
    if len(parts) != len(sources) or not all(parts):
        return None
    # Lengths in ASCII letters are comparable between scripts.
    ours, theirs = ([len(anyascii(text)) + 1 for text in texts] for texts in (sources, parts))
    for before, after in zip(ours, theirs, strict=True):
        expected = before * sum(theirs) / sum(ours)
        if max(expected, after) > RATIO * min(expected, after) + SLACK:
            return None
    return list(map(_restored, sources, parts))


def _restored(source: str, part: str) -> str:
    """With the capital and the full stop that joining may have cost it."""
    if source[0].isupper() and part.split()[0].islower():
        part = part[0].upper() + part[1:]
    if source.endswith(".") and not _CLOSED.search(part):
        part += "。" if _FULL_WIDTH.search(part) else "."
    return part
