"""Masking a segment's constraints with placeholders, and restoring them in the translation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Literal, NamedTuple, Protocol

import regex

from ...models.vocabulary import Vocabulary
from ...records.record import Range
from ...text.words import SELF_SPACED, UNSPACED
from .. import Constraint, Segment, concatenate
from .casing import Recased, has_one_case
from .constraints import render
from .protected import is_intact
from .punctuation import Punctuation
from .spelling import Spelling

# Even a very small model has seen these names, and always writes each in the same way.
NAMES = ("Facebook", "Google", "Twitter", "John", "Spotify", "Youtube")

_SPACED = rf"(?:(?!{UNSPACED.pattern})[\p{{L}}\p{{M}}\p{{N}}])"
_WORDS = regex.compile(r"[\p{L}\p{M}\p{N}][\p{L}\p{M}\p{N}\s'’,&-]*")
_NO_SPACE_NEEDED = regex.compile(f"{UNSPACED.pattern}|{SELF_SPACED.pattern}")
_ENDS_WITH_STOP = regex.compile(r"\p{Sentence_Terminal}\p{P}*\s*$")
_ORDERED = regex.compile(r"(?<=</?)\p{L}[\w:.-]*|%(?=[-+.\d]*[a-z]\b)")


class MaskingStrategy(NamedTuple):
    """What replaces a constraint: its own text, a term's equivalent, a code like X1, or a name."""

    shows: Literal["source", "term", "code", "name"]
    first_name: int = 0  # The index of the first of `NAMES` to use.


class MaskedText(Protocol):
    """A change to the translator's input that can be undone in its output."""

    def restore(self, translation: str) -> str: ...


class Placeholders:
    """A masked segment. `text` goes to the translator, and `restore` unmasks the output.

    vocabulary: The vocabulary of a local translation model. Other back ends have none.
    translated_names: How the translator writes each of `NAMES`.
    """

    def __init__(
        self,
        segment: Segment,
        strategy: MaskingStrategy,
        vocabulary: Vocabulary | None = None,
        translated_names: Mapping[str, str] = {},
    ) -> None:
        source, constraints, _ = segment
        is_retry = strategy.shows != "source"
        spelling = vocabulary and Spelling(source, constraints, vocabulary)
        if spelling and is_retry:
            constraints = tuple(sorted([*constraints, *spelling.names()]))
        self._source = Segment(source, constraints)
        self._gaps, self._strategy, self._vocabulary = self._source.gaps(), strategy, vocabulary

        self._codes = (f"X{n}" for n in count(1) if f"X{n}" not in source.upper())
        names = NAMES[strategy.first_name :] + NAMES[: strategy.first_name]
        unused_names = (name for name in names if name.lower() not in source.lower())
        self._names = ((name, translated_names.get(name, name)) for name in unused_names)

        # The first attempt gives a chat model or a function the whole sentence.
        first, last = self._inner_constraints() if is_retry or vocabulary else (0, len(constraints))
        self._first, self._last = first, last
        self._patterns: list[str] = []  # For each placeholder, what finds it in the output.
        text = self._gaps[first]
        for index in range(first, last):
            placeholder, pattern = self._placeholder(constraints[index])
            text += placeholder + self._gaps[index + 1]
            self._patterns.append(pattern)
        self.text = text.strip()

        self._changes: list[MaskedText] = []
        if spelling:
            self.text = spelling.respell(self.text)
            self._changes.append(spelling)
        unconstrained = " ".join(self._gaps)
        if is_retry or (vocabulary and has_one_case(unconstrained)):
            self._changes.append(recased := Recased(self.text, unconstrained, vocabulary))
            self.text = recased.text
        if vocabulary:
            self._changes.append(Punctuation(self.text, vocabulary.view))

    def restore(self, reply: str) -> Segment | None:
        """Unmask the output. Give None unless each placeholder occurs once, with tags in order."""
        for change in reversed(self._changes):
            reply = change.restore(reply)
        reply, source = reply.strip(), self._source
        masked = source.constraints[self._first : self._last]
        ranges = locate(self._patterns, reply)
        if len(ranges) < len(masked):
            return None
        order = sorted(ranges, key=ranges.__getitem__)
        if self._ordered_markup([masked[index] for index in order]) != self._ordered_markup(masked):
            return None

        sent_start, sent_end = self._sent_range()
        starts_with_name = (
            masked and masked[0].start == sent_start and source.text[sent_start].isupper()
        )
        pieces: list[Segment | str] = [source.slice(0, sent_start)]
        position = 0
        for index in order:
            start, end = ranges[index]
            gap = reply[position:start]
            if starts_with_name and position == 0:  # An article may now come before the name.
                gap = gap[:1].title() + gap[1:]
            pieces += gap, render(source.text, masked[index], is_initial=start == 0)
            position = end
        target = concatenate([*pieces, reply[position:], source.slice(sent_end, len(source.text))])
        return target if is_intact(source.text, target) else None

    def _sent_range(self) -> Range:
        """Return the range of the source that went to the translator, without outer spaces."""
        text, constraints, _ = self._source
        start = constraints[self._first - 1].end if self._first else 0
        end = constraints[self._last].start if self._last < len(constraints) else len(text)
        sent = text[start:end]
        return start + len(sent) - len(sent.lstrip()), start + len(sent.rstrip())

    def _inner_constraints(self) -> tuple[int, int]:
        """Return the slice of the constraints that lie within the sentence proper.

        The others, such as a final emoji or tags around the whole sentence, need no translation.
        """
        (text, constraints, _), gaps = self._source, self._gaps
        is_symbol = [not any(map(str.isalnum, text[start:end])) for start, end, _ in constraints]
        first, last = 0, len(constraints)
        while first < last and not gaps[first].strip() and is_symbol[first]:
            first += 1
        trailing = last  # The first of the copied constraints that no text follows.
        while trailing > first and not (gaps[trailing].strip() or constraints[trailing - 1].term):
            trailing -= 1
        if _ENDS_WITH_STOP.search(gaps[trailing]):
            is_wrapped = first + 1 == trailing < last and text.startswith("<")
            return trailing if is_wrapped and not constraints[first].start else first, trailing
        while last > trailing and is_symbol[last - 1]:
            last -= 1
        return first, last

    def _placeholder(self, constraint: Constraint) -> tuple[str, str]:
        """Return a constraint's placeholder, and the pattern that finds it in the output."""
        start, end, term = constraint
        source, shows = self._source.text, self._strategy.shows
        text = source[start:end]
        shown = {"source": text, "term": term}.get(shows)
        if shown and self._can_read(shown) and (term or self._is_unique(text)):
            return shown, whole_word_pattern(term or text)
        if shows == "name" and (spellings := next(self._names, None)):
            placeholder, pattern = spellings[0], "|".join(map(regex.escape, spellings))
        else:
            placeholder = next(self._codes)
            pattern = rf"[XХ] ?{placeholder[1:]}(?!\d)"

        # Spaces that are added around a placeholder are removed with it, unless the constraint is
        # a word from a script without spaces, which needs them in the translation.
        previous, following = source[start - 1 : start], source[end : end + 1]
        before = "" if previous.strip() in ("", "(", '"', "“") else " "
        after = " " if following.isalnum() else ""
        if not (_WORDS.match(text) and any(map(_NO_SPACE_NEEDED.match, (previous, following)))):
            pattern = f"{' ?' if before else ''}(?:{pattern}){' ?' if after else ''}"
        return before + placeholder + after, pattern

    def _can_read(self, text: str) -> bool:
        """Return whether to show a text unmasked. A local model mangles all but words."""
        return not self._vocabulary or bool(_WORDS.fullmatch(text) and self._vocabulary.knows(text))

    def _is_unique(self, text: str) -> bool:
        return not any(
            regex.search(whole_word_pattern(text), gap, regex.IGNORECASE) for gap in self._gaps
        )

    def _ordered_markup(self, constraints: Sequence[Constraint]) -> dict[str, list[str]]:
        """Group the constraints whose order matters: the tags of one name, or `%s` and `%d`."""
        kinds = defaultdict(list)
        for start, end, _ in constraints:
            text = self._source.text[start:end]
            for kind in _ORDERED.findall(text):
                kinds[kind].append(text)
        return kinds


def whole_word_pattern(text: str) -> str:
    """Return a pattern that matches a text with any spacing, but not inside a longer word."""
    before = f"(?<!{_SPACED})" if regex.match(_SPACED, text[0]) else ""
    after = f"(?!{_SPACED})" if regex.match(_SPACED, text[-1]) else ""
    return before + r"\s*".join(map(regex.escape, regex.findall(r"\w+|\S", text))) + after


def locate(patterns: Sequence[str], text: str) -> dict[int, Range]:
    """Map the index of each pattern to its match, if it matches exactly as often as it is listed.

    Longer patterns go first, and no text is matched twice.
    """
    ranges: dict[int, Range] = {}
    for pattern in sorted(dict.fromkeys(patterns), key=len, reverse=True):
        found = [match.span() for match in regex.finditer(pattern, text, regex.IGNORECASE)]
        indexes = [index for index, other in enumerate(patterns) if other == pattern]
        if len(found) == len(indexes):
            ranges.update(zip(indexes, found, strict=True))
            for start, end in found:
                text = text[:start] + "\0" * (end - start) + text[end:]
    return ranges
