"""Pins: the parts of a sentence whose form in the translation is settled beforehand.

A pin travels inside its sentence's string, so that whatever joins, splits or remembers sentences
carries it along. Its marks are lone surrogates, which no Doc's text can hold.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from ...records.record import Range

_PIN = regex.compile("\ud800(.*?)\ud801(.*?)\ud802", regex.DOTALL)


class Constraint(NamedTuple):
    start: int
    end: int
    other: str = ""  # What a glossary term is in the other language. Anything else is copied.


def pinned(text: str, pins: Iterable[Constraint]) -> str:
    for start, end, other in sorted(pins, reverse=True):
        text = f"{text[:start]}\ud800{text[start:end]}\ud801{other}\ud802{text[end:]}"
    return text


def unpinned(with_pins: str) -> tuple[str, list[Constraint]]:
    text, *rest = _PIN.split(with_pins)
    pins = []
    for shown, other, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        pins.append(Constraint(len(text), len(text) + len(shown), other))
        text += shown + after
    return text, pins


def settled(source: str, pin: Constraint, opens: bool) -> str:
    """A pin as the translation has it. A term in lower case takes the source's capitals."""
    text, term = source[pin.start : pin.end], pin.other
    if term.islower() and source.isupper() and " " in source:
        term = term.upper()
    if opens and source[:1].isupper() and term.islower():
        term = term[0].title() + term[1:]
    return pinned(term or text, [Constraint(0, len(term or text), term and text)])


def between(text: str, pins: Sequence[Constraint]) -> list[str]:
    """The text before each pin, and after the last."""
    edges = [0, *(edge for pin in pins for edge in pin[:2]), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def carried(spans: Sequence[Range], source: str, target: str) -> Iterator[tuple[Range, Range]]:
    """The places of the spans that are a glossary term, or that lie in copied text."""
    (ours, our_pins), (theirs, their_pins) = unpinned(source), unpinned(target)
    for start, end, other in our_pins:
        named = (other, ours[start:end]) if other else (ours[start:end], "")
        for pin in their_pins:
            if (theirs[pin.start : pin.end].upper(), pin.other) == (named[0].upper(), named[1]):
                break
        else:
            continue
        their_pins.remove(pin)
        shift = pin.start - start
        for a, b in spans:
            if (a, b) == (start, end):
                yield (a, b), (pin.start, pin.end)
            elif start <= a and b <= end and not other:
                yield (a, b), (a + shift, b + shift)
