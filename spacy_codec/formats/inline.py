"""Spans that are marked inline with square brackets, as in Rasa and MASSIVE."""

import re
import warnings
from collections.abc import Callable, Iterable

from spacy.tokens import Doc

from ..text.words import split_overlapping
from . import records
from .records import CharSpan


def unbracketed(
    bracketed: str, pattern: re.Pattern[str]
) -> tuple[str, list[tuple[int, int, re.Match]]]:
    """Remove the markup. Return the plain text, and the range of each match's group `text`."""
    pieces, spans, length, done = [], [], 0, 0
    for match in pattern.finditer(bracketed):
        pieces += [bracketed[done : match.start()], match["text"]]
        start = length + match.start() - done
        length, done = start + len(match["text"]), match.end()
        spans.append((start, length, match))
    return "".join(pieces) + bracketed[done:], spans


def bracketed(
    doc: Doc, pattern: re.Pattern[str], wrap: Callable[[str, CharSpan], str]
) -> tuple[str, str, list[CharSpan]]:
    """Return the Doc's text on one line, the same with markup, and the spans left unmarked."""
    flat, rest = split_overlapping(records.mentions_of(doc))
    text = re.sub(r"[^\S \xa0]", " ", doc.text)
    found, spans = unbracketed(_wrapped(text, flat, wrap), pattern)
    if (found, [span[:2] for span in spans]) != (text, [span[:2] for span in flat]):
        warnings.warn("Brackets that would pass for labels are written as ⟦ ⟧.", stacklevel=1)
        text = text.replace("[", "⟦").replace("]", "⟧")
    return text, _wrapped(text, flat, wrap), rest


def _wrapped(text: str, spans: Iterable[CharSpan], wrap: Callable[[str, CharSpan], str]) -> str:
    pieces, done = [], 0
    for span in spans:
        pieces += [text[done : span.start], wrap(text[span.start : span.end], span)]
        done = span.end
    return "".join(pieces) + text[done:]
