"""Spans that are marked within the text, in square brackets."""

import re
import warnings
from collections.abc import Callable, Iterable

from spacy.tokens import Doc

from . import records
from .records import CharSpan


def unbracketed(
    bracketed: str, pattern: re.Pattern[str]
) -> tuple[str, list[tuple[int, int, re.Match]]]:
    """The text, and where the group `text` of each match lies in it."""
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
    """The Doc on one line, plain and with its spans marked; and the spans that overlap those."""
    flat, rest = records.flatten(records.mentions_of(doc))
    text = re.sub(r"[^\S \xa0]", " ", doc.text)
    found, spans = unbracketed(_wrapped(text, flat, wrap), pattern)
    if (found, [span[:2] for span in spans]) != (text, [mention[:2] for mention in flat]):
        warnings.warn("Brackets that would pass for labels are written as ⟦ ⟧.", stacklevel=1)
        text = text.replace("[", "⟦").replace("]", "⟧")
    return text, _wrapped(text, flat, wrap), rest


def _wrapped(text: str, mentions: Iterable[CharSpan], wrap: Callable[[str, CharSpan], str]) -> str:
    pieces, done = [], 0
    for mention in mentions:
        pieces += [text[done : mention.start], wrap(text[mention.start : mention.end], mention)]
        done = mention.end
    return "".join(pieces) + text[done:]
