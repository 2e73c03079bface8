"""Comparing an exported record's relations with the corpus's: the removed, relabelled and added."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from ..records.record import COREFERENCE, Relation
from ..records.relations import clusters
from .decisions import AddedRelation, Decision, RelationEnd
from .diff import RecordDiff
from .rows import relation_ends


class Edge(NamedTuple):
    """A relation between ends that both name their sentence."""

    label: str
    kind: str
    head: RelationEnd
    child: RelationEnd


def label_key(label: str) -> str:
    """Return a relation's label in the form that survives every format, which is brat's."""
    return "_".join(label.replace(":", " ").split()) or "Relation"


class RelationDiff:
    """Matches the relations that the tool was given with those that it exported.

    diff: The record's `RecordDiff`, after it has matched the spans.
    known: The label and kind of each of the corpus's relations, by `label_key`.
    can_store: Whether the tool saw a relation, and its export could hold it. It gets the relation
        and its number in the source, which is None for one that an earlier round added.
    """

    def __init__(
        self,
        diff: RecordDiff,
        exported: Iterable[Relation],
        known: Mapping[str, tuple[str, str]],
        can_store: Callable[[Edge, int | None], bool],
    ) -> None:
        self._diff, self._can_store = diff, can_store
        self._exported = [
            Edge(*known.get(label_key(label), (label, kind)), diff.ends[head], diff.ends[child])
            for label, head, child, kind, _ in exported
            if head in diff.ends and child in diff.ends
        ]
        self._unmatched = list(self._exported)

    def apply(self, decisions: Mapping[int, Decision]) -> dict[int, Decision]:
        """Return the decisions on a record's sentences, with the export's changes to relations."""
        kept = {n: decision for n, decision in decisions.items() if decision.verdict != "rejected"}
        labels = self._source_labels(kept)
        earlier = [edge for index in kept for edge in self._still_added(index, kept)]
        source_edges = self._source_edges(kept)
        present = [edge for number, edge in source_edges.items() if labels[number] is not None]
        added = earlier + self._new_edges([*present, *earlier])
        changed = {}
        for index, decision in kept.items():
            sentence_labels = {
                number: labels[number] for number in self._diff.rows[index].relations
            }
            original = self._diff.rows[index].projection.relations
            changes: dict[str, Any] = {
                "unlinked": tuple(
                    number for number, label in sentence_labels.items() if label is None
                ),
                "relabelled": tuple(
                    x for x in sentence_labels.items() if x[1] not in (None, original[x[0]].label)
                ),
                "linked": tuple(
                    _as_added(edge) for edge in added if edge.head.sentence == index + 1
                ),
            }
            changed[index] = decision.model_copy(update=changes)
        return {**decisions, **changed}

    def _source_edges(self, indices: Iterable[int]) -> dict[int, Edge]:
        """Return these sentences' source relations by number, with the labels that were shown."""
        rows, edges = self._diff.rows, {}
        ends = relation_ends(rows)
        for index in indices:
            labels = dict(self._diff.shown[index].relabelled)
            for number in rows[index].relations:
                label, head, child, kind, _ = rows[index].projection.relations[number]
                edges[number] = Edge(labels.get(number, label), kind, ends[head], ends[child])
        return edges

    def _source_labels(self, indices: Iterable[int]) -> dict[int, str | None]:
        """Return each source relation's label in the export, or None if it is removed."""
        edges = self._source_edges(indices)
        removed = {number for shown in self._diff.shown.values() for number in shown.unlinked}
        labels = {n: edge.label if self._take(edge) else None for n, edge in edges.items()}
        for number in [number for number, label in labels.items() if label is None]:
            edge = edges[number]
            if not self._was_seen(edge, number):
                labels[number] = None if number in removed else edge.label
            elif twin := next((x for x in self._unmatched if x[2:] == edge[2:]), None):
                self._unmatched.remove(twin)
                labels[number] = twin.label
        return labels

    def _still_added(self, index: int, decisions: Mapping[int, Decision]) -> Iterable[Edge]:
        """Yield the relations that an earlier round added to a sentence, unless they are gone."""
        spans = {x.as_end.in_sentence(n + 1) for n, each in decisions.items() for x in each.spans}
        for added in self._diff.shown[index].linked:
            ends = (end.in_sentence(end.sentence or index + 1) for end in (added.head, added.child))
            edge = Edge(added.label, added.kind, *(self._diff.moved_ends.get(x, x) for x in ends))
            has_ends = all(end.source is not None or end in spans for end in edge[2:])
            if has_ends and (self._take(edge) or not self._was_seen(edge, None)):
                yield edge

    def _new_edges(self, present: list[Edge]) -> list[Edge]:
        """Return the export's other relations, but no second link within one cluster."""
        new: list[Edge] = []
        for edge in dict.fromkeys(self._unmatched):
            if not (edge in present or _is_within_cluster(edge, [*present, *new])):
                new.append(edge)
        return new

    def _take(self, edge: Edge) -> bool:
        """Return whether the export has a relation, which then counts as matched."""
        for candidate in self._unmatched:
            if candidate[2:] == edge[2:] and label_key(candidate.label) == label_key(edge.label):
                self._unmatched.remove(candidate)
                return True
        return _is_within_cluster(edge, self._exported)  # A tool may chain it in any order.

    def _was_seen(self, edge: Edge, number: int | None) -> bool:
        """Return whether the tool had a relation's two spans, and the export has them still."""
        both = set(self._diff.moved_ends.values()) & set(self._diff.ends.values())
        return self._can_store(edge, number) and both.issuperset(edge[2:])


def _is_within_cluster(edge: Edge, edges: Iterable[Edge]) -> bool:
    """Return whether it is a coreference link between spans that these links join already."""
    if edge.kind != COREFERENCE:
        return False
    links = [Relation(x.label, repr(x.head), repr(x.child), x.kind) for x in edges]
    return any({repr(edge.head), repr(edge.child)} <= set(each) for each in clusters(links))


def _as_added(edge: Edge) -> AddedRelation:
    """Return a relation as a decision on the sentence of its head has it."""
    is_local = edge.child.sentence == edge.head.sentence
    child = edge.child.in_sentence(None) if is_local else edge.child
    ends = {"head": edge.head.in_sentence(None), "child": child}
    return AddedRelation.model_validate({"label": edge.label, "kind": edge.kind, **ends})
