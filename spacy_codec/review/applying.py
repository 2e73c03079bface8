"""A record as its decisions leave it. That depends on the set of them alone, but for disputes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..projection.record import Docket, Excerpt, Placed, Projection, Review, Source
from ..projection.review import moved, revise
from ..segment.words import strip_range
from .decisions import Decision
from .rewording import reworded
from .rows import Row


def applied(rows: Sequence[Row], decisions: Sequence[list[Decision]]) -> Projection:
    """From a record's rows, and all the decisions on each."""
    base, chosen, dockets = rows[0].projection, {}, []
    for row, own in zip(rows, decisions, strict=True):
        if decision := _chosen(row, own):
            chosen[row.index] = decision
        if own:
            listed = tuple(each.plain() for each in sorted(own, key=lambda x: (x.at, x.id)))
            dockets.append(Docket(row.index, listed, decision.id if decision else None))
    verdicts = {n: _review(rows[n], decision) for n, decision in chosen.items()}
    kept = {n: decision for n, decision in chosen.items() if decision.verdict != "rejected"}
    new = reworded(base, {n: decision.text for n, decision in kept.items() if decision.text})
    excerpts, unlinked = new.excerpts(), set(base.unlinked)
    placed: list[Placed] = []
    for n in chosen:
        if decision := kept.get(n):
            placed += _placed(rows[n], decision, excerpts[n], new.target)
            unlinked = unlinked.difference(rows[n].relations).union(decision.unlinked)
        else:
            placed += excerpts[n].placed
    return replace(
        revise(new, verdicts, placed),
        unlinked=tuple(sorted(unlinked)),
        dockets=tuple(dockets),
        unrevised=replace(base, dockets=()),
    )


def _chosen(row: Row, decisions: list[Decision]) -> Decision | None:
    """A disputed sentence stays as the corpus has it."""
    if not (found := row.sides(decisions)):
        return None
    decision = found[0] if len(found) == 1 else row.applied
    is_idle = decision.abstains(row.original) and row.original.verdict == "unreviewed"
    return None if is_idle else decision


def _review(row: Row, decision: Decision) -> Review:
    if decision.verdict in ("rejected", "unreviewed"):
        return decision.verdict
    is_same = decision.content == row.original.content and row.original.verdict != "corrected"
    return "accepted" if is_same else "corrected"


def _placed(row: Row, decision: Decision, excerpt: Excerpt, text: str) -> Iterator[Placed]:
    """`excerpt` is the row's in `text`, which has the decision's words."""
    (source_at, _), (at, _), _ = excerpt.sentence
    followed = {span.source: span for span in excerpt.spans}
    lowest = min([0, *(slot.source.index for slot in row.slots)])
    for number, span in enumerate(decision.spans, 1):
        start, end = strip_range(text, at + span.start, at + span.end)
        if span.source is None:
            names = span.label, span.kb_id, ""
            source = Source(span.group, lowest - number, "", *names, source_at, source_at)
            yield Placed(source, span.label, start, end, 1.0)
            continue
        source = row.slots[span.source].source
        old = followed.get(source)
        if old and decision.verdict != "unreviewed":
            yield replace(moved(old, start, end), label=span.label)
        elif isinstance(old, Placed) and old.mention[:3] == (start, end, span.label):
            yield old  # Nobody has looked at this one.
        else:  # With no runners-up, no later pass moves it.
            yield Placed(source, span.label, start, end, 1.0)
