"""Spans that are marked within the text, in square brackets."""

import re
import warnings
from collections.abc import Callable, Iterable

from spacy.tokens import Doc

from . import records
from .records import Mark


def unmarked(marked: str, pattern: re.Pattern[str]) -> tuple[str, list[tuple[int, int, re.Match]]]:
    """The text, and where the group `text` of each match lies in it."""
    pieces, spans, length, done = [], [], 0, 0
    for match in pattern.finditer(marked):
        pieces += [marked[done : match.start()], match["text"]]
        start = length + match.start() - done
        length, done = start + len(match["text"]), match.end()
        spans.append((start, length, match))
    return "".join(pieces) + marked[done:], spans


def marked(
    doc: Doc, pattern: re.Pattern[str], wrap: Callable[[str, Mark], str]
) -> tuple[str, str, list[Mark]]:
    """The Doc on one line, plain and with its spans marked; and the spans that overlap those."""
    flat, rest = records.flatten(records.marks_of(doc))
    text = re.sub(r"[^\S \xa0]", " ", doc.text)
    found, spans = unmarked(_wrapped(text, flat, wrap), pattern)
    if (found, [span[:2] for span in spans]) != (text, [mark[:2] for mark in flat]):
        warnings.warn("Brackets that would pass for labels are written as ⟦ ⟧.", stacklevel=1)
        text = text.replace("[", "⟦").replace("]", "⟧")
    return text, _wrapped(text, flat, wrap), rest


def _wrapped(text: str, marks: Iterable[Mark], wrap: Callable[[str, Mark], str]) -> str:
    pieces, done = [], 0
    for mark in marks:
        pieces += [text[done : mark.start], wrap(text[mark.start : mark.end], mark)]
        done = mark.end
    return "".join(pieces) + text[done:]
