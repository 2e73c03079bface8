"""A sentence and its translation, drawn with displaCy for a notebook."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex
from markupsafe import Markup
from spacy.displacy import EntityRenderer

from ..records.record import FILTERED, ProjectedSpan, Projection, Range, SentenceView

COLOURS = 10  # As many as pair.css defines.

# displaCy's own markup carries 400 bytes of inline style a span. Classes keep a large page small.
_HIGHLIGHT = '<mark class="{classes}" data-spans="{keys}">{text}{tags}</mark>'
_TAG = Markup('<b class="{}" title="{}"><bdi>{}</bdi>{}</b>')
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_LEFT_TO_RIGHT = regex.compile(r"\p{Bidi_Class=L}")


class Highlight(NamedTuple):
    """A span to draw. Its `key` and `style` are the same in the source and the target."""

    start: int
    end: int
    key: int
    style: str
    label: str
    note: str
    group: str


def draw(projection: Projection, view: SentenceView) -> tuple[Markup, Markup]:
    """Return the HTML of a sentence's source and of its translation."""
    source, target = [], []
    for key, span in enumerate(view.spans):
        old, group = span.source, span.source.group
        if isinstance(span, ProjectedSpan):
            style, note, score = f"c{key % COLOURS}", "", f"{span.score:.2f}"
            target.append(Highlight(span.start, span.end, key, style, span.label, score, group))
        else:
            style, note = FILTERED if span.reason == FILTERED else "dropped", span.reason
        source.append(Highlight(old.start, old.end, key, style, old.label, note, group))
    return (
        _draw(projection.source, view.sentence.source, source),
        _draw(projection.target, view.sentence.target, target),
    )


def direction(text: str) -> str:
    """Return the direction of most letters, as an Arabic sentence may open with a Latin name."""
    is_rtl = len(_RIGHT_TO_LEFT.findall(text)) > len(_LEFT_TO_RIGHT.findall(text)) / 2
    return "rtl" if is_rtl else "ltr"


@cache
def _renderer() -> EntityRenderer:
    return EntityRenderer({"template": _HIGHLIGHT})


def _draw(text: str, bounds: Range, highlights: list[Highlight]) -> Markup:
    """Draw a range of a text. displaCy draws no overlaps, so spans are cut where they meet."""
    edges = sorted({edge for highlight in highlights for edge in (highlight.start, highlight.end)})
    first, last = min([bounds[0], *edges]), max([bounds[1], *edges])
    highlights = sorted(highlights, key=lambda highlight: highlight.end - highlight.start)
    pieces = []
    for start, end in pairwise(edges):
        if over := [
            highlight
            for highlight in highlights
            if highlight.start <= start and end <= highlight.end
        ]:
            params = {
                "classes": f"{over[0].style} nested" if len(over) > 1 else over[0].style,
                "keys": " ".join(str(highlight.key) for highlight in over),
                "tags": "".join(_tag(highlight) for highlight in over if highlight.end == end),
            }
            pieces.append(
                {"start": start - first, "end": end - first, "label": "", "params": params}
            )
    text = text[first:last]
    renderer = _renderer()
    renderer.direction = direction(text)
    return Markup(renderer.render_ents(text, pieces, None).strip())


def _tag(highlight: Highlight) -> Markup:
    note = Markup("<i>{}</i>").format(highlight.note) if highlight.note else ""
    return _TAG.format(highlight.style, highlight.group, highlight.label, note)
