"""The data model of a review. `report/script/state/decisions.mjs` has the same logic for the page.

A decision says all that a sentence should be, and names the decisions that its author saw and
replaced. None is ever changed or deleted, so merging is the union of sets, and no result depends
on the order of tabs, files or rounds. The decisions that nothing replaces are the heads, as in
version control. If the heads conflict, the sentence is disputed until a decision replaces them all.
"""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..records.record import ENTS

Natural = Annotated[int, Field(strict=True, ge=0, lt=2**31)]
Name = Annotated[str, Field(pattern=r"\S")]
# `unreviewed` changes a sentence without judging the rest of it, or withdraws a judgement.
# `undone` makes the decisions that it replaces count as never made.
Verdict = Literal["accepted", "corrected", "rejected", "unreviewed", "undone"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class RelationEnd(_Frozen):
    """A source span by its index in its row, or else an added span by its offsets and label."""

    sentence: Natural | None = None  # Its number from 1, if it is not the decision's own sentence.
    source: Natural | None = None
    start: Natural | None = None
    end: Natural | None = None
    label: str | None = None

    def in_sentence(self, number: int | None) -> "RelationEnd":
        return self.model_copy(update={"sentence": number})


class AddedRelation(_Frozen):
    """A relation that the source lacks. Its head is in the decision's own sentence."""

    label: str
    kind: Literal["relation", "argument", "coreference"]
    head: RelationEnd
    child: RelationEnd


class DecidedSpan(_Frozen):
    """A span whose offsets count from the start of the translated sentence."""

    start: Natural
    end: Natural
    label: Name
    source: Natural | None = None  # Its index in `Row.source_spans`, unless a person added it.
    group: Name = ENTS  # The group and the `kb_id` are given only for an added span.
    kb_id: str = ""

    @property
    def as_end(self) -> RelationEnd:
        """How a relation of the same sentence refers to this span."""
        if self.source is not None:
            return RelationEnd(source=self.source)
        return RelationEnd(start=self.start, end=self.end, label=self.label)


class AuditSample(_Frozen):
    """The random sample in which a sentence was judged, and its position there."""

    sample: str
    rank: Natural
    shown: tuple[tuple[Natural, Natural, str], ...] = Field(min_length=1)  # The run's own spans.


class Decision(_Frozen):
    id: Name  # Unique among the decisions on its sentence.
    key: str
    record: Natural
    by: str
    at: str
    round: Natural
    replaces: tuple[str, ...]
    verdict: Verdict
    text: Name | None = None  # The new translation, if it differs from the run's.
    spans: tuple[DecidedSpan, ...]
    unlinked: tuple[Natural, ...]  # The numbers of the source's relations that it removes.
    relabelled: tuple[tuple[Natural, str], ...] = ()  # Numbers of such relations, with new labels.
    linked: tuple[AddedRelation, ...] = ()
    # The record's classes, if they differ from the run's. Only its first sentence can have them.
    classes: tuple[Name, ...] | None = None
    audit: AuditSample | None = None

    @property
    def content(self) -> tuple[Any, ...]:
        """The sentence's text, spans, relations and classes, in a form that ignores their order."""
        spans = sorted((x.start, x.end, x.label, str(x.source), x.group) for x in self.spans)
        content = self.text, tuple(spans), tuple(sorted(self.unlinked))
        # An export's decisions are named by a hash of this, so unused keys must not change it.
        if not (self.relabelled or self.linked) and self.classes is None:
            return content
        linked = sorted(relation.model_dump_json() for relation in self.linked)
        classes = None if self.classes is None else tuple(sorted(self.classes))
        return *content, tuple(sorted(self.relabelled)), tuple(linked), classes

    @property
    def outcome(self) -> tuple[Any, ...] | None:
        """A value that is equal for two decisions that agree."""
        return None if self.verdict == "rejected" else self.content

    def abstains(self, original: "Decision") -> bool:
        """Return whether it neither judges nor changes the sentence as the run left it."""
        return self.verdict == "unreviewed" and self.content == original.content


def live(decisions: Collection[Decision]) -> list[Decision]:
    """Return the decisions that have not been undone."""
    undone = {id for each in decisions if each.verdict == "undone" for id in each.replaces}
    return [each for each in decisions if each.verdict != "undone" and each.id not in undone]


def heads(decisions: Collection[Decision]) -> list[Decision]:
    """Return a sentence's live decisions that no live one replaces, directly or indirectly."""
    alive, parents = live(decisions), {each.id: each.replaces for each in decisions}
    replaced: set[str] = set()
    waiting = [id for each in alive for id in each.replaces]
    while waiting:
        if (id := waiting.pop()) not in replaced:
            replaced.add(id)
            waiting += parents.get(id, ())
    return [each for each in alive if each.id not in replaced]


def distinct_heads(decisions: Collection[Decision], original: Decision) -> list[Decision]:
    """Return one head for each outcome. If there are several, they conflict: that is a dispute."""
    found = heads(decisions)
    found = [head for head in found if not head.abstains(original)] or found
    found.sort(key=lambda head: (head.verdict != "unreviewed", head.at, head.id))
    return list({head.outcome: head for head in found}.values())
