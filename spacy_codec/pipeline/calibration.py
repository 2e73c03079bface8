"""From labelled translations, or from people's corrections, to lessons for the ranker."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import zip_longest

from spacy.tokens import Doc

from .. import stages
from ..errors import CodecError
from ..projection.record import Placed, Projection, Range
from ..search.fitting import Case, fit
from ..search.lattice import Lattice
from ..search.method import Method
from ..search.ranker import Ranker
from ..segment.texts import Original, Pair, Supplied, within
from ..segment.tokens import token_ranges
from ..segment.words import trim
from ..settings import LatticeConfig
from .docs import original_of
from .spans import marks_of

FEWEST = 10

Lesson = tuple[Pair, list[set[Range]]]  # For each span, every target range that would be right.


def refit(method: Method, taught: Iterable[Lesson]) -> Ranker:
    """The method's weights, moved as far as these lessons warrant."""
    if not isinstance(method, Lattice):
        raise CodecError("Only the method 'lattice' has a ranker to calibrate. Use that method.")
    # What is right by the user's habits may be unlikely by the present weights, so look widely.
    wide = copy(method)
    wide.config = LatticeConfig(pool=10, prune=0)
    found = cases(wide, list(taught))
    if (usable := sum(bool(case.right) for case in found)) < FEWEST:
        raise CodecError(
            f"Only {usable} source spans have a known place, and calibrating needs {FEWEST}. "
            "Label or review more, and check that both sides name their labels alike."
        )
    return fit(found, method.ranker)


def cases(lattice: Lattice, given: Sequence[Lesson]) -> list[Case]:
    pools = lattice.pools([pair for pair, _ in given])
    return [
        Case(pool, right)
        for each, (_, rights) in zip(pools, given, strict=True)
        for pool, right in zip(each, rights, strict=True)
    ]


def lessons(method: Method, sources: Iterable[Doc], golds: Iterable[Doc]) -> Iterator[Lesson]:
    """A gold span is right for a source span of the same group, label and, if both have it, id."""
    settings = method.settings
    for source, gold in zip_longest(sources, golds):
        if source is None or gold is None:
            raise CodecError("The sources and the golds differ in number. Give them in pairs.")
        original, text, marks = original_of(source, settings.spans), gold.text, marks_of(gold)
        if source._.translation != text:  # The right offsets count in the gold's text.
            original = replace(original, supplied=Supplied(text, token_ranges(gold)))
        right: dict[Range, set[Range]] = defaultdict(set)
        for span in (span for span in original.spans if settings.keeps(span.label)):
            label = settings.renamed(span.label)
            alike = [mark for mark in marks if (mark.group, mark.label) == (span.group, label)]
            alike = [mark for mark in alike if span.id and mark.id == span.id] or alike
            right[trim(original.text, span.start, span.end)] |= {trim(text, *m[:2]) for m in alike}
        yield from _taught(method, replace(original, fields={}), right)


def reviewed_lessons(method: Method, projections: Iterable[Projection]) -> Iterator[Lesson]:
    """From accepted and corrected sentences. A span that people left out has no place."""
    for projection in projections:
        text, right, spans = projection.source, defaultdict(set), []
        good = [x for x in projection.excerpts() if x.sentence.is_approved]
        for span in (span for excerpt in good for span in excerpt.sought):
            if not span.source.is_added:
                spans.append(span.source)
            if isinstance(span, Placed):
                right[trim(text, span.source.start, span.source.end)].add((span.start, span.end))
        if spans:
            starts = [each.source[0] for each in projection.sentences]
            supplied = Supplied(projection.target, sentences=projection.sentences)
            yield from _taught(method, Original(text, starts, spans, supplied=supplied), right)


def _taught(method: Method, original: Original, right: dict[Range, set[Range]]) -> Iterator[Lesson]:
    [draft] = stages.translate([original], method, method.translate)
    for ((at, _), target, _), pair in zip(draft.projection.sentences, draft.pairs, strict=True):
        if pair.searchable:
            found = (sorted(right[start + at, end + at]) for start, end in pair.spans)
            yield pair, [set(within(each, *target)) for each in found]
