"""Reading another annotation tool's export of some of a corpus's records as decisions."""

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
from ..errors import CodecError, log
from ..formats.classes import class_names
from ..formats.records import is_blank
from ..formats.table import Capability, candidates
from ..pipeline.extensions import projection_of
from ..pipeline.spans import mentions_of, relations_of
from ..records.filters import sentences_to_drop
from ..records.record import ARGUMENT, COREFERENCE, ENTS, RELATION, CharSpan, Projection, Relation
from ..runner.store import ProjectionStore
from .decisions import Decision, heads
from .diff import RecordDiff
from .matching import CorpusRecord, match
from .relation_diff import Edge, RelationDiff, label_key
from .remap_offsets import target_ranges
from .rows import Row, fingerprint, unrevised
from .text_alignment import comparable

MAX_REWORDED = 20  # More reworded records than this, if they are most of a file, need confirming.
# These formats store relations, but have no empty list to show that a record has none.
_SILENT_WITHOUT_RELATIONS = {"brat", "oneie", "label-studio", "dygie"}


class ExportedRecord(NamedTuple):
    """An export's record. Its mentions' offsets skip white space, which some tools change."""

    number: int
    text: str
    id: str | None
    mentions: list[CharSpan] | None  # None if it says nothing about spans.
    relations: list[Relation] | None
    answer: str | None  # Prodigy's; or "ignore" where the record has no annotation.
    stamp: tuple[object, ...]  # The answer, time and duration that tools note of a review.
    is_timed: bool  # Whether its tool notes the duration of every review.
    by: str = ""
    classes: tuple[str, ...] | None = None
    has_clusters: bool = False  # Whether it has a list of coreference clusters, even an empty one.
    has_only_relation_ends: bool = False  # As in TACRED, which omits a sentence's other spans.


class MatchedRecord(NamedTuple):
    """An export's record, once it is matched with one of the corpus's."""

    exported: ExportedRecord
    is_stamped: bool  # Whether a tool noted a review of it after the run.
    predates_review: bool  # Whether its text is more like the run's than like the reviewed one.


class Export:
    """Another tool's file, as decisions on a corpus.

    A record counts as reviewed if it was changed, or if it has a tool's verdict.

    accept_unchanged: Count the other records as reviewed too.
    reworded: Take the file even if most of its texts differ from the corpus's.
    """

    def __init__(
        self,
        path: Path,
        store: ProjectionStore,
        options: formats.Options,
        accept_unchanged: bool = False,
        reworded: bool = False,
    ) -> None:
        self.path, self._policies = path, store.policies
        self._is_flat = (
            Capability.OVERLAPS not in candidates(formats.guess(path, options))[-1].stores
        )
        docs = formats.read(path, "xx", options)
        exported = [_exported(number, doc) for number, doc in enumerate(docs, 1)]
        if not exported:
            raise CodecError(f"{path} has no records. Export the corrected ones again.")
        self._at = datetime.fromtimestamp(path.stat().st_mtime, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        linked = [each.relations for each in exported if each.relations is not None]
        # The kinds and labels of relation that the file evidently can store.
        self._storable = {name for each in linked for x in each for name in (x.kind, x.label)}
        self._storable |= {RELATION, ARGUMENT} if linked else set()
        self._storable |= {COREFERENCE for each in exported if each.has_clusters}
        self._writing = formats.Options(**store.settings.get("output", {"format": "spacy"}))
        self._unwritten: set[tuple[int, int]] = set()  # Records, and the numbers of relations.
        self._round, self._counted = 1, 0
        self._labels: set[str] = set()
        self._classes: set[str] = set()
        self._relation_labels: dict[str, tuple[str, str]] = {}  # With kinds, by `label_key`.
        self._unprojected_groups: set[str] = set()  # Span groups that were not projected.
        self._with_unprojected_relations: set[int] = (
            set()
        )  # Records whose relations were not projected.
        self._stamps: dict[int, tuple[object, ...]] = {}
        known = [self._scan(record, doc) for record, doc in store.records()]
        self._matched = self._match_records(exported, known, store.corpus, reworded)
        self._is_corpus = path.resolve() == store.corpus.resolve()
        self._accept_unchanged = accept_unchanged
        absent = [record for record in known if record.number not in self._matched]
        # The numbers of the corpus's records that count as rejected, and of the others that the
        # file lacks. What a copy lacks may have been deleted, or only not exported.
        self.deleted = {record.number for record in absent if self._is_corpus}
        self.lacking = {record.number for record in absent if all(record.texts)} - self.deleted
        self.has_most = len(self.lacking) < len(self._matched)
        self.untouched = 0  # Records with no sign that anyone saw them, once all are decided.
        labels = {mention.label for each in exported for mention in each.mentions or ()}
        labels |= {name for each in exported for name in self._classes_of(each) or ()}
        labels |= {x.label for each in linked for x in each if self._is_new_label(x)}
        if new := labels - self._labels - self._classes:
            log(f"Warning: {path} has labels that the corpus lacks: {', '.join(sorted(new))}.")

    def _classes_of(self, exported: ExportedRecord) -> tuple[str, ...] | None:
        """Return an exported record's classes, or None if the corpus has none to correct."""
        # Rasa and Snips files need an intent, so a record without one is written with "unknown".
        is_placeholder = exported.classes == ("unknown",) and "unknown" not in self._classes
        return exported.classes if self._classes and not is_placeholder else None

    def _is_new_label(self, relation: Relation) -> bool:
        is_known = label_key(relation.label) in self._relation_labels
        return not (is_known or relation.is_of_cluster or self._with_unprojected_relations)

    def _scan(self, record: int, doc: Doc) -> CorpusRecord:
        """Note a corpus record's labels, round and relations, and return what to match it by."""
        projection, written = projection_of(doc), _exported(record, doc)
        base, mentions = unrevised(projection), mentions_of(doc)
        self._labels.update(mention.label for mention in mentions)
        self._labels.update(span.label for each in base.sentence_views() for span in each.spans)
        self._labels.update(label for _, label in base.offered)
        self._classes.update(doc.cats, written.classes or (), base.classes or ())
        for relation in (*base.relations, *projection.relations):
            self._relation_labels[label_key(relation.label)] = relation.label, relation.kind
        unprojected = set(mentions) - {span.mention for span in projection.placed}
        self._unprojected_groups |= {mention.group for mention in unprojected} - {ENTS}
        decisions = (decision for history in base.decision_logs for decision in history.decisions)
        self._round = max([self._round, *(decision["round"] + 1 for decision in decisions)])
        self._stamps[record] = written.stamp
        if written.relations and not projection.relations:
            self._with_unprojected_relations.add(record)
        if unsupported := {each[:3] for each in formats.unsupported_relations(doc, self._writing)}:
            numbered = enumerate(projection.relations)
            self._unwritten.update((record, n) for n, each in numbered if each[:3] in unsupported)
        now, before = (comparable("".join(self._written(x).values())) for x in (projection, base))
        return CorpusRecord(record, written.id, (now, before))

    def _written(self, projection: Projection) -> dict[int, str]:
        """Return the sentences that the corpus's file has, by index."""
        gone = sentences_to_drop(replace(projection, **self._policies))  # type: ignore[arg-type]
        ranges = enumerate(target_ranges(projection))
        texts = {n: projection.target[a:b] for n, (a, b) in ranges if (a, b) not in gone}
        return {n: text for n, text in texts.items() if text.strip()}

    def _match_records(
        self,
        exported: list[ExportedRecord],
        known: list[CorpusRecord],
        corpus: Path,
        reworded: bool,
    ) -> dict[int, list[MatchedRecord]]:
        """Group the export's records by the corpus's numbers, as several people may share one."""
        texts = [comparable(each.text) for each in exported]
        unchanged = {text for record in known for text in record.texts}
        changed = sum(text not in unchanged for text in texts)
        if changed > max(1, len(exported) / 2, min(MAX_REWORDED, len(known) / 2)) and not reworded:
            raise CodecError(
                f"{self.path} has other words than {corpus} in {changed:,} of its "
                f"{len(exported):,} records, so it may be for another translation. Name the corpus "
                "that it was made from, or use `correct --reworded` if people changed them all."
            )
        found = match(texts, [each.id for each in exported], known)
        paired: dict[int, list[MatchedRecord]] = {}
        for entry, text, matched in zip(exported, texts, found, strict=True):
            if not matched:
                raise CodecError(
                    f"{self.path}, record {entry.number}: {corpus} has no one record that is like "
                    f"{entry.text!r:.60}. Corrections must be for this corpus. If the words were "
                    "changed so much, export all the records, in order or with their ids."
                )
            # What the source's own annotators left passes through a run, and is no new verdict.
            stamp = self._stamps[matched.number]
            is_stamped = entry.stamp != stamp and any(entry.stamp)
            if not is_stamped and entry.answer == stamp[0]:
                entry = entry._replace(answer=None)
            now, before = (Indel.distance(text, other) if other else inf for other in matched.texts)
            paired.setdefault(matched.number, []).append(
                MatchedRecord(entry, is_stamped, before < now)
            )
        if changed:
            log(f"{self.path} changes the words of {changed:,} of the records.")
        return paired

    def decide(self, projection: Projection, rows: list[Row]) -> Iterator[tuple[Row, Decision]]:
        """Yield the export's decisions on the sentences of one of the corpus's records."""
        record = rows[0].record
        deleted = MatchedRecord(
            ExportedRecord(record, "", None, [], None, "reject", (), False), False, False
        )
        for paired in self._matched.get(record, [deleted] if record in self.deleted else []):
            if paired.exported.answer != "ignore":
                decided = list(self._decided(paired, projection, rows))
                self._counted += bool(decided)
                yield from decided

    def _decided(
        self, paired: MatchedRecord, projection: Projection, rows: list[Row]
    ) -> Iterator[tuple[Row, Decision]]:
        exported, is_stamped, predates_review = paired
        found = self._compare(
            exported, rows[0].projection if predates_review else projection, rows, predates_review
        )

        def is_change(row: Row, decision: Decision) -> bool:
            """Return whether a decision is new. A copy may be from before the last round."""
            old = [row.applied] if self._is_corpus else [row.applied, row.original]
            return all(decision.outcome != each.content for each in old)

        changed = {n for n, decision in found.items() if is_change(rows[n], decision)}
        if not (changed or is_stamped or (self._accept_unchanged and not exported.is_timed)):
            self.untouched += not exported.is_timed
            return
        for index, decision in found.items():
            # Only of the corpus itself is it known which decisions its editor saw.
            seen = heads(rows[index].decisions) if self._is_corpus and index in changed else []
            replaces = tuple(sorted(each.id for each in seen))
            signed = {"by": exported.by or self.path.name, "at": self._at, "round": self._round}
            named = {"id": fingerprint([decision.outcome, replaces]), "replaces": replaces}
            yield rows[index], decision.model_copy(update=signed | named)

    def _compare(
        self, exported: ExportedRecord, version: Projection, rows: list[Row], predates_review: bool
    ) -> dict[int, Decision]:
        """Return the record as the export has it: a decision for each sentence of `version`."""
        record, source_relations = rows[0].record, len(rows[0].projection.relations)
        shown = {
            n: rows[n].original if predates_review else rows[n].applied
            for n in self._written(version)
        }
        mentions = exported.mentions and [
            mention
            for mention in exported.mentions
            if mention.group not in self._unprojected_groups
        ]
        diff = RecordDiff(version, rows, shown, self._is_flat, exported.has_only_relation_ends)
        found = diff.decisions("" if exported.answer == "reject" else exported.text, mentions)

        def can_store(edge: Edge, number: int | None) -> bool:
            added = range(source_relations, len(version.relations))
            is_unwritten = any(
                (record, n) in self._unwritten for n in (added if number is None else [number])
            )
            return bool(self._storable & {edge.kind, edge.label}) and not is_unwritten

        relations = [] if record in self._with_unprojected_relations else exported.relations or []
        found = RelationDiff(diff, relations, self._relation_labels, can_store).apply(found)
        if found and (classes := self._classes_of(exported)) is not None:
            first = found.get(0, rows[0].applied)  # The file may lack the first sentence.
            changed = None if classes == rows[0].classes else classes
            if changed != first.classes:
                found[0] = first.model_copy(update={"classes": changed, "audit": None})
        return found

    def finish(self, corpus: Path) -> None:
        if not self._counted:
            log(
                f"Warning: No record of {self.path} counts as reviewed, as none was changed or has "
                "a tool's verdict. If people checked them all, add --accept-unchanged."
            )


def _exported(number: int, doc: Doc) -> ExportedRecord:
    """Return what a Doc says about its labels and about who reviewed it."""
    record = formats.record_of(doc)
    meta, format_data = record.get("meta", {}), record.get("jsonl", {})
    annotation = format_data.get("annotation", meta)
    classes = class_names(doc)
    is_unseen = is_blank(doc) and classes is None and meta.get("answer") != "reject"
    before = [0, *accumulate(not character.isspace() for character in doc.text)]
    mentions = [
        CharSpan(before[mention.start], before[mention.end], *mention[2:])
        for mention in mentions_of(doc)
    ]
    answer = "ignore" if is_unseen else meta.get("answer")
    answer = answer if answer in ("accept", "reject", "ignore") else None
    name = format_data.get("data", {}).get("id", meta.get("id"))
    can_store = _SILENT_WITHOUT_RELATIONS.intersection([*record, format_data.get("dialect")])
    has_relations = can_store or doc._.codec_relations is not None
    return ExportedRecord(
        number,
        doc.text,
        None if name is None else str(name),
        None if is_blank(doc) else mentions,
        relations_of(doc) if has_relations else None,
        answer,
        stamp=(answer, meta.get("_timestamp"), annotation.get("lead_time")),
        is_timed="lead_time" in annotation,
        by=str(meta.get("_annotator_id") or ""),
        classes=classes,
        has_clusters=not {"clusters", "coreference"}.isdisjoint(record.get("keys", ())),
        has_only_relation_ends=formats.has_only_relation_ends(doc),
    )
