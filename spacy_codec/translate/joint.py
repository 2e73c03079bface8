"""Joint translation: a record's fields go to the translator as one text, to share wording."""

from collections.abc import Callable, Mapping, Sequence

import regex
from anyascii import anyascii

from . import Segment, Translate, Translation, concatenate

MAX_SIZE = 0.4  # The longest joined text, as a share of the model's length limit.
# A part may be this many times longer or shorter than expected, plus this many letters.
MAX_RATIO, SLACK = 1.5, 12
# Models trained on single sentences merge or drop sentences that a full stop separates, but tend
# to copy these signs. Each is tried on the records where the one before it failed.
SEPARATORS = ("/", "|")

_ENDS_WITH_STOP = regex.compile(r"\p{Sentence_Terminal}\p{P}*$")
_FULL_WIDTH = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]$")


def translate_together(
    records: Mapping[int, Sequence[Segment]], translate: Translate, size: Callable[[str], float]
) -> dict[int, list[Translation]]:
    """Translate each record's segments as one text. Records where that fails are left out."""
    done: dict[int, list[Translation]] = {}
    for separator in SEPARATORS:
        joined = {
            index: segment
            for index, sources in records.items()
            if index not in done
            and (segment := join(sources, separator))
            and size(segment.text) <= MAX_SIZE
        }
        for index, whole in zip(joined, translate(list(joined.values())), strict=True):
            if not whole.flag and (parts := split(records[index], whole, separator)):
                done[index] = parts
    return done


def join(sources: Sequence[Segment], separator: str) -> Segment | None:
    """Join segments with a separator in place of their full stops, unless one already holds it."""
    spaced = f" {separator} "
    if _contains(sources, spaced):
        return None
    pieces: list[Segment | str] = []
    for source in sources[:-1]:
        pieces += source.slice(0, len(source.text) - 1) if _has_stop(source) else source, spaced
    return concatenate([*pieces, sources[-1]])


def split(
    sources: Sequence[Segment], translation: Translation, separator: str
) -> list[Translation] | None:
    """Split a joint translation, or return None if the parts' number or lengths look wrong."""
    if _contains(sources, separator):  # As in "km/h".
        separator = f" {separator} "
    whole = Segment(translation.text, translation.constraints)
    parts, start = [], 0
    for text in whole.text.split(separator):
        first = start + len(text) - len(text.lstrip())
        parts.append(whole.slice(first, first + len(text.strip())))
        start += len(text) + len(separator)
    if len(parts) != len(sources) or not all(part.text for part in parts):
        return None
    return list(map(_restore_style, sources, parts)) if _lengths_agree(sources, parts) else None


def _contains(sources: Sequence[Segment], separator: str) -> bool:
    """Return whether any of the segments, or of their glossary terms, holds the separator."""
    terms = [constraint.term for source in sources for constraint in source.constraints]
    return any(separator in text for text in [*terms, *(source.text for source in sources)])


def _has_stop(source: Segment) -> bool:
    """Return whether a segment ends in a full stop that is not part of a constraint."""
    return source.gaps()[-1].endswith(".")


def _lengths_agree(sources: Sequence[Segment], parts: Sequence[Segment]) -> bool:
    """Compare the shares of the text in romanised letters, which suit any pair of scripts."""
    source_lengths = [len(anyascii(source.text)) + 1 for source in sources]
    part_lengths = [len(anyascii(part.text)) + 1 for part in parts]
    for source_length, part_length in zip(source_lengths, part_lengths, strict=True):
        expected = source_length * sum(part_lengths) / sum(source_lengths)
        if max(expected, part_length) > MAX_RATIO * min(expected, part_length) + SLACK:
            return False
    return True


def _restore_style(source: Segment, part: Segment) -> Translation:
    """Give a part the initial capital and the full stop that joining may have removed."""
    pieces: list[Segment | str] = [part]
    if source.gaps()[0][:1].isupper() and part.gaps()[0] and part.text.split()[0].islower():
        pieces = [part.text[0].upper(), part.slice(1, len(part.text))]
    if _has_stop(source) and not _ENDS_WITH_STOP.search(part.text):
        pieces.append("。" if _FULL_WIDTH.search(part.text) else ".")
    text, constraints, _ = concatenate(pieces)
    return Translation(text, constraints=constraints)
