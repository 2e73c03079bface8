"""Transferring relations. They refer to spans by id, so they follow their spans' projection."""

from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from .record import COREFERENCE, FILTERED, REMOVED_IN_REVIEW, Projection, Relation, SourceSpan

GROUP = "relations"  # The `group` of a lost relation, in a list of dropped spans.
END_LOST, NO_ROOM = "end_lost", "no_room_in_format"


def kept(projection: Projection) -> list[Relation]:
    """Return the relations that hold in the translation."""
    numbered = enumerate(projection.relations)
    remaining = (relation for index, relation in numbered if index not in projection.unlinked)
    return among(remaining, {span.source.id for span in projection.placed})


def among(relations: Iterable[Relation], ids: Collection[str]) -> list[Relation]:
    """Return the relations between these spans. A cluster that lost a member is linked up again."""
    relations = list(relations)
    whole = [each for each in relations if each.head in ids and each.child in ids]
    labels = {end: x.label for x in relations if x.kind == COREFERENCE for end in x.ends}
    part_of = {member: n for n, part in enumerate(clusters(whole)) for member in part}
    for cluster in clusters(relations):
        parts = {part_of.get(member, member): member for member in cluster if member in ids}
        whole += [Relation(labels[a], a, b, COREFERENCE) for a, b in pairwise(parts.values())]
    return whole


def chained(members: Iterable[str], label: str = "SAME_AS") -> list[Relation]:
    """Return a coreference cluster as a link from each member to the next."""
    return [Relation(label, a, b, COREFERENCE) for a, b in pairwise(dict.fromkeys(members))]


def clusters(relations: Iterable[Relation]) -> list[list[str]]:
    """Return the span ids of each coreference cluster."""
    cluster_of: dict[str, list[str]] = {}
    for relation in (each for each in relations if each.kind == COREFERENCE):
        first, second = (cluster_of.setdefault(end, [end]) for end in relation.ends)
        if first is not second:
            first += second
            cluster_of |= dict.fromkeys(second, first)
    return list({id(cluster): cluster for cluster in cluster_of.values()}.values())


def dropped(
    projection: Projection, unsupported: Collection[Relation] = ()
) -> Iterator[tuple[SourceSpan, str]]:
    """Yield each lost relation, as a span that covers both its ends, with the reason.

    unsupported: The relations that the output format cannot hold.
    """
    if not projection.relations:
        return
    placed = {span.source.id: span.source for span in projection.placed}
    lost = {span.source.id: span for span in projection.dropped if span.source.id not in placed}
    sources = placed | {id: span.source for id, span in lost.items()}
    unwritten = {each[:4] for each in unsupported}
    for index, relation in enumerate(projection.relations):
        missing = [end for end in relation.ends if end not in placed]
        is_removed = index in projection.unlinked
        if not (missing or is_removed or relation[:4] in unwritten):
            continue
        is_lost = any(end in lost and lost[end].reason != FILTERED for end in missing)
        ends = [sources[end] for end in relation.ends if end in sources]
        start, end = min((x.start for x in ends), default=0), max((x.end for x in ends), default=0)
        text = " → ".join(sources[id].text if id in sources else id for id in relation.ends)
        reasons = {
            END_LOST: is_lost,
            FILTERED: missing,
            REMOVED_IN_REVIEW: is_removed,
            NO_ROOM: True,
        }
        reason = next(reason for reason, holds in reasons.items() if holds)
        yield SourceSpan(GROUP, index, text, relation.label, "", "", start, end), reason
