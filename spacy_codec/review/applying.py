"""Applying decisions to a record. Only a dispute makes the result depend on their order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from ..records.record import (
    DecisionLog,
    ProjectedSpan,
    Projection,
    Relation,
    Review,
    SentenceView,
    SourceSpan,
)
from ..records.review import moved, revise, with_ids
from ..text.words import strip_range
from .decisions import Decision, RelationEnd
from .remap_offsets import with_texts
from .rows import Row


def apply_decisions(rows: Sequence[Row], decisions: Sequence[list[Decision]]) -> Projection:
    """Return the record's projection, given its rows and all the decisions on each."""
    base, chosen, decision_logs = rows[0].projection, {}, []
    for row, row_decisions in zip(rows, decisions, strict=True):
        if decision := _effective(row, row_decisions):
            chosen[row.index] = decision
        if row_decisions:
            listed = tuple(
                each.plain() for each in sorted(row_decisions, key=lambda x: (x.at, x.id))
            )
            decision_logs.append(DecisionLog(row.index, listed, decision.id if decision else None))
    verdicts = {n: _review_status(rows[n], decision) for n, decision in chosen.items()}
    kept = {n: decision for n, decision in chosen.items() if decision.verdict != "rejected"}
    new = with_texts(base, {n: decision.text for n, decision in kept.items() if decision.text})
    sentence_views, unlinked = new.sentence_views(), set(base.unlinked)
    placed: list[ProjectedSpan] = []
    for index in chosen:
        if decision := kept.get(index):
            placed += _projected_spans(rows[index], decision, sentence_views[index], new.target)
            unlinked = unlinked.difference(rows[index].relations).union(decision.unlinked)
        else:
            placed += sentence_views[index].placed
    # The rest of a record may outlast a rejected first sentence, and keeps its corrected classes.
    classes = chosen[0].classes if 0 in chosen else None
    # Once the Doc has corrected classes, only the projection can say what the run's were.
    original_classes = base.classes if classes is None else rows[0].classes
    return replace(
        _with_relations(revise(new, verdicts, placed), rows, kept),
        unlinked=tuple(sorted(unlinked)),
        classes=original_classes if classes is None else classes,
        decision_logs=tuple(decision_logs),
        unrevised=replace(base, decision_logs=(), classes=original_classes),
    )


def _effective(row: Row, decisions: list[Decision]) -> Decision | None:
    """Return the decision to apply, if any. A disputed sentence stays as the corpus has it."""
    if not (found := row.distinct_heads(decisions)):
        return None
    decision = found[0] if len(found) == 1 else row.applied
    is_idle = decision.abstains(row.original) and row.original.verdict == "unreviewed"
    return None if is_idle else decision


def _review_status(row: Row, decision: Decision) -> Review:
    if decision.verdict in ("rejected", "unreviewed"):
        return decision.verdict
    is_same = decision.content == row.original.content and row.original.verdict != "corrected"
    return "accepted" if is_same else "corrected"


def _sources(row: Row, decision: Decision) -> Iterator[SourceSpan]:
    """Yield the source of each of a decision's spans. An added span gets an empty placeholder."""
    at = row.view.sentence.source[0]
    lowest = min([0, *(span.source.index for span in row.source_spans)])
    for number, span in enumerate(decision.spans, 1):
        if span.source is None:
            yield SourceSpan(span.group, lowest - number, "", span.label, span.kb_id, "", at, at)
        else:
            yield row.source_spans[span.source].source


def _projected_spans(
    row: Row, decision: Decision, view: SentenceView, text: str
) -> Iterator[ProjectedSpan]:
    """Yield a decision's spans. `text` is the edited record, and `view` this sentence in it."""
    at = view.sentence.target[0]
    remapped = {span.source: span for span in view.spans}
    for span, source in zip(decision.spans, _sources(row, decision), strict=True):
        start, end = strip_range(text, at + span.start, at + span.end)
        old = None if span.source is None else remapped.get(source)
        if old and decision.verdict != "unreviewed":
            yield replace(moved(old, start, end), label=span.label)
        elif isinstance(old, ProjectedSpan) and old.mention[:3] == (start, end, span.label):
            yield old  # Nobody has looked at this span, so it keeps its confidence.
        else:  # It gets no alternatives, so no later pass moves it.
            yield ProjectedSpan(source, span.label, start, end, 1.0)


def _with_relations(
    projection: Projection, rows: Sequence[Row], decisions: Mapping[int, Decision]
) -> Projection:
    """Relabel the source's relations, and append the added ones. Their spans get ids if need be."""
    labels = dict(pair for decision in decisions.values() for pair in decision.relabelled)
    numbered = enumerate(projection.relations)
    relations = [each._replace(label=labels.get(n, each.label)) for n, each in numbered]
    taken = {span.source.id for row in rows for span in row.view.spans}
    free_ids = (id for n in count(1) if (id := f"review-{n}") not in taken)
    new_ids: dict[SourceSpan, str] = {}

    def source_at(index: int, end: RelationEnd) -> SourceSpan | None:
        row = rows[end.sentence - 1 if end.sentence else index]
        if end.source is not None:
            return row.source_spans[end.source].source
        decision = decisions.get(row.index, row.original)
        spans = zip(decision.spans, _sources(row, decision), strict=True)
        return next(
            (source for span, source in spans if span.as_end == end.in_sentence(None)), None
        )

    def id_of(source: SourceSpan) -> str:
        if not source.id and source not in new_ids:
            new_ids[source] = next(free_ids)
        return source.id or new_ids[source]

    for index, decision in decisions.items():
        for added in decision.linked:
            # A span that was added to another sentence may have been changed there since.
            if (head := source_at(index, added.head)) and (child := source_at(index, added.child)):
                relations.append(Relation(added.label, id_of(head), id_of(child), added.kind))
    return with_ids(replace(projection, relations=tuple(relations)), new_ids)
