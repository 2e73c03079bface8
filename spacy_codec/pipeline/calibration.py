"""From labelled Docs and their labelled translations to examples for the ranker."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from spacy.tokens import Doc

from ..errors import CodecError
from ..search.fitting import Case, fit
from ..search.lattice import Lattice, LatticeConfig
from ..search.segments import Segment
from ..text import Range, trim
from .extensions import ENTS, supply
from .tokens import token_ranges

if TYPE_CHECKING:
    from .projector import Projector

FEWEST = 10

Example = tuple[Segment, list[set[Range]]]  # For each span, every target range that would be right.


def refit(projector: "Projector", sources: Iterable[Doc], golds: Iterable[Doc]) -> dict[str, Any]:
    """The projector's weights, moved as far as these examples warrant."""
    if not isinstance(lattice := projector.method, Lattice):
        raise CodecError("Only the method 'lattice' has a ranker to calibrate. Use that method.")
    # What is right by the user's habits may be unlikely by the present weights, so look widely.
    wide = Lattice(lattice.models, LatticeConfig(pool=10, prune=0), lattice.ranker)
    found = cases(wide, list(examples(projector, sources, golds)))
    if (usable := sum(bool(case.right) for case in found)) < FEWEST:
        raise CodecError(
            f"Only {usable} source spans have a gold span of the same label, and calibrating needs "
            f"{FEWEST}. Label more, and check that both sides name their labels alike."
        )
    return fit(found, lattice.ranker).dump()


def cases(lattice: Lattice, given: list[Example], natural: bool = True) -> list[Case]:
    pools = lattice.pools([segment for segment, _ in given])
    return [
        Case(pool, right, natural)
        for each, (_, rights) in zip(pools, given, strict=True)
        for pool, right in zip(each, rights, strict=True)
    ]


def examples(
    projector: "Projector", sources: Iterable[Doc], golds: Iterable[Doc]
) -> Iterator[Example]:
    """A gold span is right for a source span of the same group, label and, if both have it, id."""
    for source, gold in zip_longest(sources, golds):
        if source is None or gold is None:
            raise CodecError(
                "The source and the gold differ in their number of records. Pair them."
            )
        if source._.translation is None:
            supply(source, gold.text, tokens=token_ranges(gold))
        plan, text = projector.plan(source), gold.text
        plan.searchable()
        right: dict[Range, set[Range]] = {}
        for span in plan.spans:
            group = gold.ents if span["group"] == ENTS else gold.spans.get(span["group"], ())
            alike = [each for each in group if each.label_ == projector.label(span)]
            alike = [each for each in alike if span["id"] and each.id_ == span["id"]] or alike
            ranges = right.setdefault(trim(plan.source, span["start"], span["end"]), set())
            ranges.update(trim(text, each.start_char, each.end_char) for each in alike)
        for segment, (at, _), (shift, stop) in zip(
            plan.segments, plan.sources, plan.targets, strict=True
        ):
            if segment.spans and segment.words:
                found = [right[start + at, end + at] for start, end in segment.spans]
                yield (
                    segment,
                    [
                        {(a - shift, b - shift) for a, b in each if shift <= a and b <= stop}
                        for each in found
                    ],
                )
