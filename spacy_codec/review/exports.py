"""Corrections from another tool: some of a corpus's records, with the spans that people left."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import Doc

from .. import formats
from ..corpus.archive import Archive
from ..errors import CodecError, say
from ..formats.records import is_blank
from ..formats.table import Holds, candidates
from ..pipeline.extensions import projection_of
from ..pipeline.spans import mentions_of
from ..projection import incomplete
from ..projection.record import ENTS, Dropped, Excerpt, Mention, Placed, Projection, Source
from ..projection.review import moved, verdict_on
from .rows import Row
from .saved import Decision


class Exported(NamedTuple):
    """A record. Its mentions' offsets skip white space, which some tools change."""

    number: int
    text: str
    id: object
    mentions: list[Mention]
    answer: str | None  # Prodigy's; or "ignore" where the record has no annotation.
    stamp: tuple[object, ...]  # What tools note when a person handles a record.
    is_timed: bool  # Whether the tool would have noted that.


class Candidates(NamedTuple):
    """What one pass over the corpus finds."""

    size: int
    labels: set[str]
    alike: dict[str, list[Exported]]  # For each exported text, the corpus's records that have it.


class Export:
    """With `trusting`, every record counts as reviewed, even if the file is the whole corpus."""

    corpus = None  # It holds no audit.

    def __init__(
        self, path: Path, archive: Archive, options: formats.Options, trusting: bool = False
    ) -> None:
        self.path, self._policies = path, archive.policies
        self._is_flat = candidates(formats.guess(path, options))[-1].holds < Holds.OVERLAPS
        docs = formats.read(path, "xx", options)
        exported = [_exported(number, doc) for number, doc in enumerate(docs, 1)]
        if not exported:
            raise CodecError(f"{path} has no records. Export the corrected ones again.")
        written, labels, alike = self._candidates(
            archive, {_squeezed(each.text) for each in exported}
        )
        self._records = self._pair_up(exported, alike, archive.corpus)
        # Records that are missing from the corpus itself were deleted, and from a copy, not chosen.
        self._is_corpus = path.resolve() == archive.corpus.resolve()
        is_subset = len(self._records) < written and not self._is_corpus
        self._is_chosen = trusting or is_subset
        if is_subset and not any(is_stamped for _, is_stamped in self._records.values()):
            say(
                f"{path} has {len(self._records):,} of the corpus's {written:,} records, so even "
                "its unchanged ones count as reviewed. The others do not."
            )
        if new := {mention.label for each in exported for mention in each.mentions} - labels:
            say(f"Warning: {path} has labels that the corpus lacks: {', '.join(sorted(new))}.")

    def _candidates(self, archive: Archive, wanted: set[str]) -> Candidates:
        written = 0
        alike: dict[str, list[Exported]] = defaultdict(list)
        labels: set[str] = set()
        for record, doc in archive.records():
            projection = projection_of(doc)
            labels.update(mention.label for mention in mentions_of(doc))
            labels.update(span.label for span in projection.dropped)
            text = "".join(projection.target[at] for at in self._visible(projection))
            written += bool(text)
            if text in wanted:
                alike[text].append(_exported(record, doc))
        return Candidates(written, labels, alike)

    def _pair_up(
        self, exported: list[Exported], alike: dict[str, list[Exported]], corpus: Path
    ) -> dict[int, tuple[Exported, bool]]:
        """Each by its number in the corpus, with whether a tool stamped it."""
        paired: dict[int, tuple[Exported, bool]] = {}
        for each in exported:
            if not (found := alike.get(_squeezed(each.text))):
                raise CodecError(
                    f"{self.path}, record {each.number}: {corpus} has no record "
                    f"{each.text!r:.60}. Corrections must be for this corpus, with its texts "
                    "unchanged. To change a translation, project again with --translations."
                )
            named = [ours for ours in found if ours.id == each.id] or found
            ours = next((ours for ours in named if ours.number not in paired), named[-1])
            # What the source's own annotators left passes through a run, and is no new verdict.
            is_stamped = each.stamp != ours.stamp and any(each.stamp)
            if not is_stamped and each.answer == ours.answer:
                each = each._replace(answer=None)
            paired[ours.number] = each, is_stamped
        return paired

    def _visible(self, projection: Projection) -> list[int]:
        """The offsets of the characters that the corpus has, but for white space."""
        cut = incomplete.Cut(replace(projection, **self._policies))  # type: ignore[arg-type]
        text = projection.target
        return [at for at in range(len(text)) if not text[at].isspace() and cut.spares(at, at + 1)]

    def decide(
        self, record: int, projection: Projection, rows: list[Row]
    ) -> Iterator[tuple[int, Decision]]:
        exported, is_stamped = self._records.get(record, (None, False))
        if not exported and self._is_corpus:
            exported = Exported(record, "", None, [], "reject", (), False)
        if not exported or exported.answer == "ignore":
            return
        offsets, mentions = self._visible(projection), defaultdict(list)
        starts = [row.excerpt.sentence.target[0] for row in rows]
        for mention in exported.mentions:
            mention = mention._replace(
                start=offsets[mention.start], end=offsets[mention.end - 1] + 1
            )
            mentions[bisect_right(starts, mention.start) - 1].append(mention)
        decisions = {}
        for index, excerpt in enumerate(row.excerpt for row in rows):
            start, end = excerpt.sentence.target
            if not any(start <= at < end for at in offsets):
                continue
            placed = _traced(excerpt, mentions[index], self._is_flat)
            decisions[index] = Decision(verdict_on(excerpt, placed), placed)
            if exported.answer == "reject":
                decisions[index] = Decision("rejected", excerpt.placed)
        is_changed = any(each.verdict != "accepted" for each in decisions.values())
        if is_changed or is_stamped or (self._is_chosen and not exported.is_timed):
            yield from decisions.items()

    def finish(self, corpus: Path) -> None:
        """Every record has been found already."""


def _exported(number: int, doc: Doc) -> Exported:
    record = formats.record_of(doc)
    meta, studio = record.get("meta", {}), record.get("jsonl", {})
    annotation = studio.get("annotation", meta)
    is_unseen = is_blank(doc) and meta.get("answer") != "reject"
    before = [0, *accumulate(not character.isspace() for character in doc.text)]
    mentions = [
        Mention(before[mention.start], before[mention.end], *mention[2:])
        for mention in mentions_of(doc)
    ]
    answer = "ignore" if is_unseen else meta.get("answer")
    answer = answer if answer in ("accept", "reject", "ignore") else None
    stamp = answer, meta.get("_timestamp"), annotation.get("lead_time")
    name = studio.get("data", {}).get("id", meta.get("id"))
    return Exported(number, doc.text, name, mentions, answer, stamp, "lead_time" in annotation)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _traced(excerpt: Excerpt, mentions: list[Mention], is_flat: bool) -> list[Placed]:
    """Each mention as the source span that it most likely stands for, or else as a new one."""
    spans, placed = excerpt.sought, []
    if is_flat:  # Such a file says nothing of span groups.
        placed = [span for span in excerpt.placed if span.source.group != ENTS]
        spans = [span for span in spans if span.source.group == ENTS]
        mentions = [mention for mention in mentions if mention.group == ENTS]
    offers = [
        (agreement, m, s)
        for m, mention in enumerate(mentions)
        for s, span in enumerate(spans)
        if (agreement := _agreement(mention, span))
    ]
    free_mentions, free_spans = set(range(len(mentions))), set(range(len(spans)))
    for _, m, s in sorted(offers, key=lambda offer: offer[0], reverse=True):
        if m in free_mentions and s in free_spans:
            free_mentions.remove(m)
            free_spans.remove(s)
            placed.append(replace(moved(spans[s], *mentions[m][:2]), label=mentions[m].label))
    at, lowest = excerpt.sentence.source[0], min([0, *(span.source.index for span in spans)])
    for number, m in enumerate(sorted(free_mentions), 1):
        start, end, label, group, _, kb_id = mentions[m]
        source = Source(group, lowest - number, "", label, kb_id, "", at, at)
        placed.append(Placed(source, label, start, end, 1.0))
    return placed


def _agreement(mention: Mention, span: Placed | Dropped) -> tuple[int, ...] | None:
    """Its id tells most, unless a reader made it up. Then its place, then its runners-up."""
    is_named = mention.id == span.source.id and mention.id[:1] not in ("", "#")
    shared, is_unmoved = 0, False
    if isinstance(span, Placed):
        shared = max(min(mention.end, span.end) - max(mention.start, span.start), 0)
        is_unmoved = mention[:2] == (span.start, span.end)
    is_alike = mention.label == span.label
    is_runner_up = any(mention[:2] == place[:2] for place in span.runners_up)
    return (
        (is_alike, is_named, is_unmoved, shared, is_runner_up) if is_alike or is_unmoved else None
    )
