"""A projection as sentence pairs, drawn with displaCy."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex
from markupsafe import Markup
from spacy.displacy import EntityRenderer

from ..pipeline.extensions import Dropped, Placed, Projection

FILTERED = "filtered"  # The reason given to spans that the user's label filter left out.
COLOURS = 10  # As many as pair.css defines.

# displaCy's own markup carries 400 bytes of inline style a span. Classes keep a large page small.
_MARK = '<mark class="{classes}" data-spans="{keys}">{text}{tags}</mark>'
_TAG = Markup('<b class="{}" title="{}"><bdi>{}</bdi>{}</b>')
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_LEFT_TO_RIGHT = regex.compile(r"\p{Bidi_Class=L}")


class Mark(NamedTuple):
    """A span to draw. It has the same `key` and `style` on both sides."""

    start: int
    end: int
    key: int
    style: str
    label: str
    note: str
    group: str


@dataclass
class Pair:
    """A sentence and its translation. `ranges` is as in `Projection.sentences`."""

    projection: Projection
    ranges: Sequence[int]
    placed: list[Placed] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)

    @property
    def lost(self) -> list[Dropped]:
        return [span for span in self.dropped if span["reason"] != FILTERED]

    @property
    def labels(self) -> list[str]:
        return sorted({s["label"] for s in self.placed} | {s["label"] for s in self.dropped})

    @property
    def confidence(self) -> float | None:
        """The weakest span's score, with a lost span as 0."""
        return 0.0 if self.lost else min((span["score"] for span in self.placed), default=None)

    def draw(self) -> tuple[Markup, Markup]:
        """The HTML of the source and of the target."""
        source, target = [], []
        for key, span in enumerate(self.placed):
            origin, style = span["source"], f"c{key % COLOURS}"
            group, score = origin["group"], f"{span['score']:.2f}"
            source.append(
                Mark(origin["start"], origin["end"], key, style, origin["label"], "", group)
            )
            target.append(Mark(span["start"], span["end"], key, style, span["label"], score, group))
        for key, gone in enumerate(self.dropped, len(self.placed)):
            reason, group = gone["reason"], gone["group"]
            style = FILTERED if reason == FILTERED else "dropped"
            source.append(
                Mark(gone["start"], gone["end"], key, style, gone["label"], reason, group)
            )
        return (
            _draw(self.projection["source"], self.ranges[:2], source),
            _draw(self.projection["target"], self.ranges[2:], target),
        )


def split(projection: Projection) -> Iterator[Pair]:
    """One pair a sentence, so that a weak span in a long document is easy to find."""
    whole = (0, len(projection["source"]), 0, len(projection["target"]))
    pairs = [Pair(projection, ranges) for ranges in projection["sentences"] or [whole]]

    def holding(offset: int, side: int) -> Pair:
        return pairs[max(bisect_right(pairs, offset, key=lambda p: p.ranges[side]) - 1, 0)]

    for placed in projection["placed"]:
        holding(placed["source"]["start"], 0).placed.append(placed)
    for dropped in projection["dropped"]:
        holding(dropped["start"], 0).dropped.append(dropped)
    for flag in projection["flags"]:
        holding(flag["start"], 2).flags.append(flag["reason"])
    yield from pairs


@cache
def _renderer() -> EntityRenderer:
    return EntityRenderer({"template": _MARK})


def _draw(text: str, bounds: Sequence[int], marks: list[Mark]) -> Markup:
    """displaCy draws no overlaps, so it is given the pieces between the edges of all marks."""
    edges = sorted({edge for mark in marks for edge in (mark.start, mark.end)})
    first, last = min([bounds[0], *edges]), max([bounds[1], *edges])
    marks = sorted(marks, key=lambda mark: mark.end - mark.start)
    pieces = []
    for start, end in pairwise(edges):
        if over := [mark for mark in marks if mark.start <= start and end <= mark.end]:
            params = {
                "classes": over[0].style + " nested" * (len(over) > 1),
                "keys": " ".join(str(mark.key) for mark in over),
                "tags": "".join(_tag(mark) for mark in over if mark.end == end),
            }
            pieces.append(
                {"start": start - first, "end": end - first, "label": "", "params": params}
            )
    text = text[first:last]
    renderer = _renderer()
    # By majority, since an Arabic sentence may well open with a name in Latin letters.
    is_rtl = len(_RIGHT_TO_LEFT.findall(text)) > len(_LEFT_TO_RIGHT.findall(text)) / 2
    renderer.direction = "rtl" if is_rtl else "ltr"
    return Markup(renderer.render_ents(text, pieces, None).strip())


def _tag(mark: Mark) -> Markup:
    note = Markup("<i>{}</i>").format(mark.note) if mark.note else ""
    return _TAG.format(mark.style, mark.group, mark.label, note)
