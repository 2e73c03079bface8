"""From an exported record's text, spans and relations to a decision on each of its sentences."""

from collections.abc import Collection, Iterator, Mapping

from ..projection.record import COREFERENCE, ENTS, UNTYPED, Mention, Projection, Range, Relation
from ..projection.relations import clusters
from .decisions import DecidedSpan, Decision
from .retelling import divided, letters, respaced
from .rewording import Shift, targets_of
from .rows import Row


class Tracing:
    """The tool was given `version`: the sentences of the indices in `shown`, as those say."""

    def __init__(
        self,
        version: Projection,
        rows: list[Row],
        shown: Mapping[int, Decision],
        is_flat: bool,
        has_only_ends: bool,
    ) -> None:
        self.version, self.rows, self.shown, self.is_flat = version, rows, shown, is_flat
        self.has_only_ends = has_only_ends
        self._places = targets_of(version)
        self._ids: dict[str, str] = {}  # For the source's id of a span, the export's.

    def decisions(
        self,
        text: str,
        mentions: list[Mention],
        relations: list[Relation],
        removable: Collection[int],
    ) -> dict[int, Decision]:
        """The mentions' offsets skip white space. `removable` numbers the source's relations."""
        texts, decisions = self._texts(text), {}
        offsets = [at + offset for at, words in texts.values() for offset in letters(words)]
        placed = [
            x._replace(start=offsets[x.start], end=offsets[x.end - 1] + 1) for x in mentions if text
        ]
        for n, (at, words) in texts.items():
            row = self.rows[n]
            own = [x._replace(start=x.start - at, end=x.end - at) for x in placed]
            own = [mention for mention in own if 0 <= mention.start < len(words)]
            changes = {
                "verdict": "accepted",
                "text": None if words == row.text else words,
                "spans": tuple(self._spans(row, words, own)),
            }
            decisions[n] = row.original.model_copy(
                update=changes if words else {"verdict": "rejected"}
            )
        for n, decision in decisions.items():
            was = self.shown[n].unlinked
            lacking = ((x, self._lacks(x, relations, removable)) for x in self.rows[n].relations)
            unlinked = tuple(x for x, lacks in lacking if (x in was if lacks is None else lacks))
            decisions[n] = decision.model_copy(update={"unlinked": unlinked})
        return decisions

    def added(self, relations: list[Relation]) -> list[Relation]:
        """After `decisions`, those of the export's that the source lacks, or has otherwise."""
        known = {(_plain(x.label), *map(self._ids.get, x.ends)) for x in self.version.relations}
        drawn = (each for each in relations if each.kind != COREFERENCE)
        return [each for each in drawn if (_plain(each.label), *each.ends) not in known]

    def _old(self, index: int) -> str:
        return self.version.target[slice(*self._places[index])]

    def _texts(self, text: str) -> dict[int, tuple[int, str]]:
        """Each sentence's new words, and where they start once all have been changed."""
        texts, growth = {}, 0
        parts = divided(text, [self._old(n) for n in self.shown])
        for n, part in zip(self.shown, parts, strict=True):
            at, old = self._places[n][0], self._old(n)
            words = respaced(part, old, {start - at for start, _ in self.version.tokens})
            words = old if words == old.strip() else words
            texts[n] = at + growth, words
            growth += len(words) - len(old)
        return texts

    def _spans(self, row: Row, words: str, mentions: list[Mention]) -> Iterator[DecidedSpan]:
        """Each mention as the source span that it most likely stands for, or else as a new one."""
        shown, old = self.shown[row.index].spans, self._old(row.index)
        shift = Shift(old, words)
        if old != words:
            moved = ((span, shift.roughly(span.start, span.end)) for span in shown)
            shown = tuple(_at(span, place) for span, place in moved if place)
        slots = dict(enumerate(row.slots))
        if self.is_flat and not self.has_only_ends:  # Such a file says nothing of span groups.
            yield from (span for span in shown if row.group_of(span) != ENTS)
            slots = {n: slot for n, slot in slots.items() if slot.source.group == ENTS}
            mentions = [mention for mention in mentions if mention.group == ENTS]
        as_shown = {span.source: span for span in shown}
        added = {(x.start, x.end, x.label) for x in shown if x.source is None}
        offers = [
            (agreement, m, s)
            for m, mention in enumerate(mentions)
            for s in slots
            if mention[:3] not in added
            and (agreement := _agreement(mention, row, s, as_shown.get(s)))
        ]
        sources: dict[int, int] = {}
        for _, m, s in sorted(offers, key=lambda offer: offer[0], reverse=True):
            if m not in sources and s not in sources.values():
                sources[m] = s
                self._ids[slots[s].source.id] = mentions[m].id
        if self.has_only_ends:  # The other spans stay, unless an end was moved onto them.
            fresh = {x[:2] for x in mentions} - {(x.start, x.end) for x in shown}
            taken = {n for place in fresh for n in range(*place)}
            others = (x for x in shown if x.source not in sources.values())
            yield from (x for x in others if taken.isdisjoint(range(x.start, x.end)))
        for m, (start, end, label, group, _, kb_id) in enumerate(mentions):
            if m in sources:
                if self.has_only_ends and label == UNTYPED:  # Nor has it room for their labels.
                    label = as_shown.get(sources[m], slots[sources[m]]).label
                yield DecidedSpan(start=start, end=end, label=label, source=sources[m])
            else:
                yield DecidedSpan(start=start, end=end, label=label, group=group, kb_id=kb_id)

    def _lacks(
        self, number: int, relations: list[Relation], removable: Collection[int]
    ) -> bool | None:
        """Whether the export has this relation's ends but not the link, if it could have both."""
        relation = self.version.relations[number]
        given = {span.source.id for span in self.version.placed} & self._ids.keys()
        if number not in removable or not given.issuperset(relation.ends):
            return None
        ends = [self._ids[end] for end in relation.ends]
        together = clusters(relations) if relation.kind == COREFERENCE else []
        if any(set(ends) <= set(cluster) for cluster in together):  # Chained in any order.
            return False
        return not any(
            _plain(x.label) == _plain(relation.label) and [*x.ends] == ends for x in relations
        )


def _plain(label: str) -> str:
    """As brat must write it."""
    return "_".join(label.split()) or "Relation"


def _at(span: DecidedSpan, place: Range) -> DecidedSpan:
    return span.model_copy(update={"start": place[0], "end": place[1]})


def _agreement(
    mention: Mention, row: Row, number: int, shown: DecidedSpan | None
) -> tuple[int, ...] | None:
    """Its id tells most, unless a reader made it up. Then its place, then its runners-up."""
    slot, at = row.slots[number], row.excerpt.sentence.target[0]
    is_named = mention.id == slot.source.id and mention.id[:1] not in ("", "#")
    versions = [x for x in (shown, *row.original.spans) if x and x.source == number]
    is_unmoved = any(mention[:2] == (span.start, span.end) for span in versions)
    shared = max(min(mention.end, shown.end) - max(mention.start, shown.start), 0) if shown else 0
    is_alike = mention.label in (slot.label, shown and shown.label)
    is_runner_up = any(mention[:2] == (a - at, b - at) for a, b, _ in slot.runners_up)
    is_possible = is_alike or is_unmoved or (shared and (is_named or mention.label == UNTYPED))
    return (is_alike, is_named, is_unmoved, shared, is_runner_up) if is_possible else None
