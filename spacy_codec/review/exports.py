"""Corrections from another tool: some of a corpus's records, as people left them."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import accumulate
from math import inf
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Indel
from spacy.tokens import Doc

from .. import formats
from ..corpus.archive import Archive
from ..errors import CodecError, say
from ..formats.records import is_blank
from ..formats.table import Holds, candidates
from ..pipeline.extensions import projection_of
from ..pipeline.relations import relations_of
from ..pipeline.spans import mentions_of
from ..projection.incomplete import unwanted
from ..projection.record import ARGUMENT, COREFERENCE, ENTS, RELATION, Mention, Projection, Relation
from ..segment.words import squeezed
from .decisions import Decision, standing
from .matching import Known, match
from .rewording import targets_of
from .rows import Row, fingerprint, unrevised
from .tracing import Tracing

MANY = 20  # More reworded records than this, if they are most of a file, need confirming.
# These formats have room for relations, but do not say so when there are none.
_ROOMY = {"brat", "oneie", "label-studio", "dygie"}


class Exported(NamedTuple):
    """A record. Its mentions' offsets skip white space, which some tools change."""

    number: int
    text: str
    id: str | None
    mentions: list[Mention]
    relations: list[Relation] | None
    answer: str | None  # Prodigy's; or "ignore" where the record has no annotation.
    stamp: tuple[object, ...]  # What tools note when a person handles a record.
    is_timed: bool  # Whether the tool would have noted that.
    by: str = ""
    has_clusters: bool = False  # Whether it has a list for them, though that may be empty.
    has_only_ends: bool = False  # As in TACRED, which says nothing of a sentence's other spans.


class Paired(NamedTuple):
    exported: Exported
    is_stamped: bool
    is_late: bool  # Whether its text is more like the run's than like the reviewed one.


class Export:
    """A record counts as reviewed if it was changed, or if it has a tool's verdict.

    trusting: Count the other records as reviewed too.
    """

    def __init__(
        self,
        path: Path,
        archive: Archive,
        options: formats.Options,
        trusting: bool = False,
        reworded: bool = False,
    ) -> None:
        self.path, self._policies = path, archive.policies
        self._is_flat = candidates(formats.guess(path, options))[-1].holds < Holds.OVERLAPS
        docs = formats.read(path, "xx", options)
        exported = [_exported(number, doc) for number, doc in enumerate(docs, 1)]
        if not exported:
            raise CodecError(f"{path} has no records. Export the corrected ones again.")
        self._at = datetime.fromtimestamp(path.stat().st_mtime, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        linked = [each.relations for each in exported if each.relations is not None]
        # The kinds and labels of relation that the file is seen to have room for.
        self._room = {name for each in linked for x in each for name in (x.kind, x.label)}
        self._room |= {RELATION, ARGUMENT} if linked else set()
        self._room |= {COREFERENCE for each in exported if each.has_clusters}
        self._writing = formats.Options(**archive.settings.get("output", {"format": "spacy"}))
        self._unwritten: set[tuple[int, int]] = set()  # Records, and the numbers of relations.
        self._round, self._counted = 1, 0
        self._labels: set[str] = set()
        self._own_groups: set[str] = set()  # Those that were not projected.
        self._with_own_relations: set[int] = set()  # Records whose relations were not projected.
        self._stamps: dict[int, tuple[object, ...]] = {}
        known = [self._survey(record, doc) for record, doc in archive.records()]
        self._paired = self._pair_up(exported, known, archive.corpus, reworded)
        self._is_corpus = path.resolve() == archive.corpus.resolve()
        self._trusting = trusting
        absent = [record for record in known if record.number not in self._paired]
        # The numbers of the corpus's records that count as rejected, and of the others that the
        # file lacks. What a copy lacks may have been deleted, or only not exported.
        self.deleted = {record.number for record in absent if self._is_corpus}
        self.lacking = {record.number for record in absent if all(record.texts)} - self.deleted
        self.has_most = len(self.lacking) < len(self._paired)
        self.untouched = 0  # Records with no sign that anyone saw them, once all are decided.
        if new := {mention.label for each in exported for mention in each.mentions} - self._labels:
            say(f"Warning: {path} has labels that the corpus lacks: {', '.join(sorted(new))}.")

    def _survey(self, record: int, doc: Doc) -> Known:
        projection, ours = projection_of(doc), _exported(record, doc)
        base, mentions = unrevised(projection), mentions_of(doc)
        self._labels.update(mention.label for mention in mentions)
        self._labels.update(span.label for each in base.excerpts() for span in each.spans)
        self._labels.update(label for _, label in base.offered)
        own = set(mentions) - {span.mention for span in projection.placed}
        self._own_groups |= {mention.group for mention in own} - {ENTS}
        rounds = (each["round"] + 1 for docket in base.dockets for each in docket.decisions)
        self._round = max([self._round, *rounds])
        self._stamps[record] = ours.stamp
        if ours.relations and not projection.relations:
            self._with_own_relations.add(record)
        if roomless := {each[:3] for each in formats.without_room(doc, self._writing)}:
            numbered = enumerate(projection.relations)
            self._unwritten.update((record, n) for n, each in numbered if each[:3] in roomless)
        now, before = (squeezed("".join(self._written(x).values())) for x in (projection, base))
        return Known(record, ours.id, (now, before))

    def _written(self, projection: Projection) -> dict[int, str]:
        """The sentences that the corpus's file has, by index."""
        gone = unwanted(replace(projection, **self._policies))  # type: ignore[arg-type]
        places = enumerate(targets_of(projection))
        texts = {n: projection.target[a:b] for n, (a, b) in places if (a, b) not in gone}
        return {n: text for n, text in texts.items() if text.strip()}

    def _pair_up(
        self, exported: list[Exported], known: list[Known], corpus: Path, reworded: bool
    ) -> dict[int, list[Paired]]:
        """By the corpus's numbers. Several people may have had the same record."""
        texts = [squeezed(each.text) for each in exported]
        unchanged = {text for record in known for text in record.texts}
        changed = sum(text not in unchanged for text in texts)
        if changed > max(1, len(exported) / 2, min(MANY, len(known) / 2)) and not reworded:
            raise CodecError(
                f"{self.path} has other words than {corpus} in {changed:,} of its "
                f"{len(exported):,} records, so it may be for another translation. Name the corpus "
                "that it was made from, or use `correct --reworded` if people changed them all."
            )
        found = match(texts, [each.id for each in exported], known)
        paired: dict[int, list[Paired]] = {}
        for each, text, ours in zip(exported, texts, found, strict=True):
            if not ours:
                raise CodecError(
                    f"{self.path}, record {each.number}: {corpus} has no one record that is like "
                    f"{each.text!r:.60}. Corrections must be for this corpus. If the words were "
                    "changed so much, export all the records, in order or with their ids."
                )
            # What the source's own annotators left passes through a run, and is no new verdict.
            stamp = self._stamps[ours.number]
            is_stamped = each.stamp != stamp and any(each.stamp)
            if not is_stamped and each.answer == stamp[0]:
                each = each._replace(answer=None)
            now, before = (Indel.distance(text, own) if own else inf for own in ours.texts)
            paired.setdefault(ours.number, []).append(Paired(each, is_stamped, before < now))
        if changed:
            say(f"{self.path} changes the words of {changed:,} of the records.")
        return paired

    def decide(self, projection: Projection, rows: list[Row]) -> Iterator[tuple[Row, Decision]]:
        record = rows[0].record
        deleted = Paired(Exported(record, "", None, [], None, "reject", (), False), False, False)
        for each in self._paired.get(record, [deleted] if record in self.deleted else []):
            if each.exported.answer != "ignore":
                decided = list(self._decided(each, projection, rows))
                self._counted += bool(decided)
                yield from decided

    def _decided(
        self, paired: Paired, projection: Projection, rows: list[Row]
    ) -> Iterator[tuple[Row, Decision]]:
        exported, is_stamped, is_late = paired
        version = rows[0].projection if is_late else projection
        written = self._written(version)
        shown = {n: rows[n].original if is_late else rows[n].applied for n in written}
        mentions = [x for x in exported.mentions if x.group not in self._own_groups]
        tracing = Tracing(version, rows, shown, self._is_flat, exported.has_only_ends)
        text = "" if exported.answer == "reject" else exported.text
        removable = {
            number
            for number, each in enumerate(version.relations)
            if self._room & {each.kind, each.label}
            and (rows[0].record, number) not in self._unwritten
        }
        found = tracing.decisions(text, mentions, exported.relations or [], removable)
        added = tracing.added(exported.relations or []) if text else []
        if added and rows[0].record not in self._with_own_relations:
            raise CodecError(
                f"{self.path}, record {exported.number}: The relation {added[0].label!r:.40} is "
                "new or changed, but only removing one can be applied. Take that change back, or "
                "use this file as it is, in place of the corpus."
            )

        def is_news(row: Row, decision: Decision) -> bool:
            """A copy may be from before the last round, and then shows the run's own work."""
            old = [row.applied] if self._is_corpus else [row.applied, row.original]
            return all(decision.outcome != each.content for each in old)

        news = {n for n, decision in found.items() if is_news(rows[n], decision)}
        if not (news or is_stamped or (self._trusting and not exported.is_timed)):
            self.untouched += not exported.is_timed
            return
        for n, decision in found.items():
            # Only of the corpus itself is it known which decisions its editor saw.
            seen = standing(rows[n].decisions) if self._is_corpus and n in news else []
            replaces = tuple(sorted(each.id for each in seen))
            signed = {"by": exported.by or self.path.name, "at": self._at, "round": self._round}
            named = {"id": fingerprint([decision.outcome, replaces]), "replaces": replaces}
            yield rows[n], decision.model_copy(update=signed | named)

    def finish(self, corpus: Path) -> None:
        if not self._counted:
            say(
                f"Warning: No record of {self.path} counts as reviewed, as none was changed or has "
                "a tool's verdict. If people checked them all, add --accept-unchanged."
            )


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
    name = studio.get("data", {}).get("id", meta.get("id"))
    is_roomy = _ROOMY.intersection([*record, studio.get("dialect")])
    has_relations = is_roomy or doc._.codec_relations is not None
    return Exported(
        number,
        doc.text,
        None if name is None else str(name),
        mentions,
        relations_of(doc) if has_relations else None,
        answer,
        stamp=(answer, meta.get("_timestamp"), annotation.get("lead_time")),
        is_timed="lead_time" in annotation,
        by=str(meta.get("_annotator_id") or ""),
        has_clusters=not {"clusters", "coreference"}.isdisjoint(record.get("keys", ())),
        has_only_ends=formats.has_only_ends(doc),
    )
