"""One try at a sentence: a stand-in goes in for each pin, and is sought in the translation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Literal, NamedTuple, Protocol

import regex

from ...models.vocabulary import Vocabulary
from ...records.record import Range
from ...text.words import SELF_SPACED, UNSPACED
from .casing import Recased, has_one_case
from .constraints import Constraint, between, pinned, settled
from .protected import is_intact
from .punctuation import Punctuation
from .spelling import Spelling

# Even a very small model has met these, and has one way of writing each.
NAMES = ("Facebook", "Google", "Twitter", "John", "Spotify", "Youtube")

_SPACED = rf"(?:(?!{UNSPACED.pattern})[\p{{L}}\p{{M}}\p{{N}}])"
_WORDS = regex.compile(r"[\p{L}\p{M}\p{N}][\p{L}\p{M}\p{N}\s'’,&-]*")
_GLUED = regex.compile(f"{UNSPACED.pattern}|{SELF_SPACED.pattern}")
_CLOSED = regex.compile(r"\p{Sentence_Terminal}\p{P}*\s*$")
_ORDERED = regex.compile(r"(?<=</?)\p{L}[\w:.-]*|%(?=[-+.\d]*[a-z]\b)")


class MaskingStrategy(NamedTuple):
    """What stands in for a pin: its own text, a term's translation, a code like X1, or a name."""

    shows: Literal["source", "term", "code", "name"]
    turn: int = 0  # Which of the names comes first.


class MaskedText(Protocol):
    def restore(self, translation: str) -> str: ...


class Placeholders:
    """`text` is for the translator, and `restore` turns its reply into the pinned translation.

    written: How the translator writes each of the `NAMES`, for the ways that show them.
    """

    def __init__(
        self,
        source: str,
        pins: Sequence[Constraint],
        way: MaskingStrategy,
        vocabulary: Vocabulary | None = None,
        written: Mapping[str, str] = {},
    ) -> None:
        self.source, self._way, self._vocabulary = source, way, vocabulary
        is_first = way.shows == "source"
        spelling = vocabulary and Spelling(source, pins, vocabulary)
        self._pins = sorted([*pins, *(spelling.names() if spelling and not is_first else ())])
        self._gaps = between(source, self._pins)
        self._codes = (f"X{n}" for n in count(1) if f"X{n}" not in source.upper())
        turned = NAMES[way.turn :] + NAMES[: way.turn]
        self._names = ((n, written.get(n, n)) for n in turned if n.lower() not in source.lower())
        self._patterns: list[str] = []

        self._first, self._last = self._sent() if not is_first or vocabulary else (0, len(pins))
        sent = range(self._first, self._last)
        self.text = self._gaps[self._first] + "".join(
            self._show(n) + self._gaps[n + 1] for n in sent
        )
        self.text = self.text.strip()
        self._undo: list[MaskedText] = []
        if spelling:
            self.text = spelling.respell(self.text)
            self._undo.append(spelling)
        own = " ".join(self._gaps)
        if not is_first or (vocabulary and has_one_case(own)):
            self._undo.append(recased := Recased(self.text, own, vocabulary))
            self.text = recased.text
        if vocabulary:
            self._undo.append(Punctuation(self.text, vocabulary.view))

    def restore(self, reply: str) -> str | None:
        """None unless each stand-in is there exactly once, whole, with the tags in order."""
        for disguise in reversed(self._undo):
            reply = disguise.restore(reply)
        sent = self._pins[self._first : self._last]
        places = locate(self._patterns, reply := reply.strip())
        if len(places) < len(sent):
            return None
        order = sorted(places, key=places.__getitem__)
        if self._markup([sent[n] for n in order]) != self._markup(sent):
            return None
        for n in reversed(order):
            start, end = places[n]
            reply = reply[:start] + settled(self.source, sent[n], opens=not start) + reply[end:]
        start = self._pins[self._first - 1].end if self._first else 0
        end = self._pins[self._last].start if self._last < len(self._pins) else len(self.source)
        inner = self.source[start:end]
        start, end = start + len(inner) - len(inner.lstrip()), start + len(inner.rstrip())
        after = [Constraint(a - end, b - end) for a, b, _ in self._pins[self._last :]]
        before = pinned(self.source[:start], self._pins[: self._first])
        if sent and sent[0].start == start and self.source[start].isupper():
            reply = reply[0].title() + reply[1:]  # An article may now come before the first pin.
        translation = before + reply + pinned(self.source[end:], after)
        return translation if is_intact(self.source, translation) else None

    def _sent(self) -> Range:
        """Which pins go to the translator: not those outside the sentence, like a closing emoji."""
        pins, gaps = self._pins, self._gaps
        is_symbol = [not any(map(str.isalnum, self.source[a:b])) for a, b, _ in pins]
        first, last = 0, len(pins)
        while first < last and not gaps[first].strip() and is_symbol[first]:
            first += 1
        trailing = last
        while trailing > first and not (gaps[trailing].strip() or pins[trailing - 1].other):
            trailing -= 1
        if _CLOSED.search(gaps[trailing]):
            is_wrapped = first + 1 == trailing < last and self.source.startswith("<")
            return trailing if is_wrapped and not pins[first].start else first, trailing
        while last > trailing and is_symbol[last - 1]:
            last -= 1
        return first, last

    def _show(self, n: int) -> str:
        """The nth pin's stand-in. The pattern that finds it again goes into `_patterns`."""
        start, end, other = self._pins[n]
        text, shows = self.source[start:end], self._way.shows
        shown = {"source": text, "term": other}.get(shows)
        if shown and self._can_read(shown) and (other or self._is_unique(text)):
            self._patterns.append(whole(other or text))
            return shown
        if shows == "name" and (name := next(self._names, None)):
            stand_in, pattern = name[0], "|".join(map(regex.escape, name))
        else:
            stand_in = next(self._codes)
            pattern = rf"[XХ] ?{stand_in[1:]}(?!\d)"
        # The spaces that set a stand-in apart are taken away with it, unless words need them.
        edges = self.source[start - 1 : start], self.source[end : end + 1]
        before, after = edges[0].strip() not in ("", "(", '"', "“"), edges[1].isalnum()
        if not (_WORDS.match(text) and any(map(_GLUED.match, edges))):
            pattern = " ?" * before + f"(?:{pattern})" + " ?" * after
        self._patterns.append(pattern)
        return " " * before + stand_in + " " * after

    def _can_read(self, text: str) -> bool:
        """A model of ours is shown words alone. Anything else it would only mangle."""
        return not self._vocabulary or bool(_WORDS.fullmatch(text) and self._vocabulary.knows(text))

    def _is_unique(self, text: str) -> bool:
        return not any(regex.search(whole(text), gap, regex.IGNORECASE) for gap in self._gaps)

    def _markup(self, pins: Sequence[Constraint]) -> dict[str, list[str]]:
        """The pins whose order matters, by kind: the tags of one name, or `%s` and `%d`."""
        kinds = defaultdict(list)
        for start, end, _ in pins:
            for kind in _ORDERED.findall(text := self.source[start:end]):
                kinds[kind].append(text)
        return kinds


def whole(text: str) -> str:
    """A pattern for a text that is not part of a longer word, however it is spaced."""
    before, after = (bool(regex.match(_SPACED, edge)) for edge in (text[0], text[-1]))
    pattern = r"\s*".join(map(regex.escape, regex.findall(r"\w+|\S", text)))
    return f"(?<!{_SPACED})" * before + pattern + f"(?!{_SPACED})" * after


def locate(patterns: Sequence[str], text: str) -> dict[int, Range]:
    """Where each pattern matches, if it does so as often as it is listed. Longer ones go first."""
    places: dict[int, Range] = {}
    for pattern in sorted(dict.fromkeys(patterns), key=len, reverse=True):
        found = [match.span() for match in regex.finditer(pattern, text, regex.IGNORECASE)]
        listed = [n for n, each in enumerate(patterns) if each == pattern]
        if len(found) == len(listed):
            places.update(zip(listed, found, strict=True))
            for start, end in found:
                text = text[:start] + "\0" * (end - start) + text[end:]
    return places
