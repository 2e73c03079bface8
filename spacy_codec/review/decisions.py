"""The one model of what people decide. `report/script/state/decisions.mjs` is its twin.

A decision says all that a sentence should be, and names the decisions that its author saw and
replaced. None is ever changed or deleted, so merging is the union of sets, and no result depends
on the order of tabs, files or rounds. Those that nothing replaces stand. If they differ, the
sentence is disputed until a decision replaces them all.
"""

from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..projection.record import ENTS

Natural = Annotated[int, Field(strict=True, ge=0, lt=2**31)]
Name = Annotated[str, Field(pattern=r"\S")]
# `unreviewed` changes a sentence without judging the rest of it, or withdraws a judgement.
# `undone` makes the decisions that it replaces count as never made.
Verdict = Literal["accepted", "corrected", "rejected", "unreviewed", "undone"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class DecidedSpan(_Frozen):
    """Offsets count from the start of the translated sentence."""

    start: Natural
    end: Natural
    label: Name
    source: Natural | None = None  # Its number among the row's slots, unless a person added it.
    group: Name = ENTS  # These two are given only for an added span.
    kb_id: str = ""


class Draw(_Frozen):
    """That a sentence was judged as part of a random sample."""

    sample: str
    rank: Natural
    shown: tuple[tuple[Natural, Natural, str], ...] = Field(min_length=1)  # The run's own spans.


class Decision(_Frozen):
    id: Name  # No other decision on this sentence has it.
    key: str
    record: Natural
    by: str
    at: str
    round: Natural
    replaces: tuple[str, ...]
    verdict: Verdict
    text: Name | None = None  # If its words are not the run's.
    spans: tuple[DecidedSpan, ...]
    unlinked: tuple[Natural, ...]  # The numbers of the relations that it removes.
    audit: Draw | None = None

    @property
    def content(self) -> tuple[Any, ...]:
        spans = sorted((x.start, x.end, x.label, str(x.source), x.group) for x in self.spans)
        return self.text, tuple(spans), tuple(sorted(self.unlinked))

    @property
    def outcome(self) -> tuple[Any, ...] | None:
        """Two decisions agree if this is the same."""
        return None if self.verdict == "rejected" else self.content

    def abstains(self, original: "Decision") -> bool:
        return self.verdict == "unreviewed" and self.content == original.content


def live(decisions: Collection[Decision]) -> list[Decision]:
    undone = {id for each in decisions if each.verdict == "undone" for id in each.replaces}
    return [each for each in decisions if each.verdict != "undone" and each.id not in undone]


def standing(decisions: Collection[Decision]) -> list[Decision]:
    """Of one sentence's decisions, the live ones that no live one replaces, however indirectly."""
    alive, parents = live(decisions), {each.id: each.replaces for each in decisions}
    replaced: set[str] = set()
    waiting = [id for each in alive for id in each.replaces]
    while waiting:
        if (id := waiting.pop()) not in replaced:
            replaced.add(id)
            waiting += parents.get(id, ())
    return [each for each in alive if each.id not in replaced]


def sides(decisions: Collection[Decision], original: Decision) -> list[Decision]:
    """One standing decision for each outcome. More than one is a dispute."""
    found = standing(decisions)
    found = [each for each in found if not each.abstains(original)] or found
    return list({each.outcome: each for each in _weakest_first(found)}.values())


def _weakest_first(decisions: Iterable[Decision]) -> list[Decision]:
    return sorted(decisions, key=lambda each: (each.verdict != "unreviewed", each.at, each.id))
