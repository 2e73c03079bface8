"""The last step before a format's writer: applying the policies, and listing what is lost."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from spacy.tokens import Doc

from .. import formats
from ..pipeline.docs import apply_policy, without_sentences
from ..pipeline.extensions import projection_of, store
from ..pipeline.spans import relations_of, set_relations
from ..records import filters, relations
from ..records.counts import Counts
from ..records.record import (
    ANSWERS,
    FILTERED,
    POS,
    REMOVED_IN_REVIEW,
    UNANSWERED,
    UNUSABLE,
    Projection,
)
from ..records.stored import dump_source
from .losses import Losses
from .shards import Result, Shard

LISTS = DROPPED, FLAGGED, LEFT_OUT, SKIPPED = (
    "dropped.jsonl",
    "flagged.jsonl",
    "left-out.jsonl",
    "skipped.jsonl",
)
FAILURES = "codec_failures"  # The field that says what is wrong with a record that was kept.


class Writer:
    """Makes the Docs that are written, and counts and lists all that is filtered out of them.

    incomplete, flagged: The policies for such sentences.
    lists: An open file for each of the `LISTS`.
    report: The review page, which gets each record before it is filtered.
    marked: Whether each record gets the field `FAILURES`.
    """

    def __init__(
        self,
        path: Path,
        options: formats.Options,
        incomplete: str,
        flagged: str,
        lists: Mapping[str, TextIO],
        report: Any = None,
        marked: bool = False,
    ) -> None:
        self.path, self.options, self.marked = path, options, marked
        self.incomplete, self.flagged, self.lists, self.report = incomplete, flagged, lists, report
        self.counts, self._losses = Counts(), Losses()
        self._models: dict[str, list[Any]] = {}  # All the values that each key had in any shard.
        self._read = self._written = 0
        self._failed = Counter[str]()  # The sentences that got no translation, by their flags.
        self._relations = Counter[str]()  # `all`, and the lost ones by reason.

    def __call__(self, shard: Shard) -> Iterator[Doc]:
        for key, value in (shard.models or {}).items():
            if value not in self._models.setdefault(key, []):
                self._models[key].append(value)
        return map(self._doc, shard.results)

    def add_to_list(self, name: str, **entry: Any) -> None:
        self.lists[name].write(json.dumps(entry, ensure_ascii=False) + "\n")

    def models(self) -> dict[str, Any]:
        """Return the manifest's `models`."""
        return {key: _merged(values) for key, values in self._models.items()}

    def all_counts(self) -> dict[str, Any]:
        """Return the manifest's `counts`."""
        return {
            "read": self._read,
            "written": self._written,
            **self.counts.to_dict(),
            "failed": dict(self._failed.most_common()),
            "relations": dict((+self._relations).most_common()),
            "skewed": self._losses.skewed(),
        }

    def _doc(self, result: Result) -> Doc:
        """Return a record's Doc under the policies. Its text is empty if no sentence remains."""
        number = result.number
        whole = replace(result.projection, incomplete=self.incomplete, flagged=self.flagged)
        doc, rest = result._replace(projection=whole).to_doc(), whole
        if self.report:
            store(doc, whole)
            self.report.add(doc, number)
        if result.doc is not None or filters.sentences_to_drop(whole):  # Else it is marked already.
            doc = apply_policy(doc, whole, self.incomplete, self.flagged)
            rest = projection_of(doc)
        if self.marked:
            _mark(doc, failures_of(rest), keeps_questions=self.incomplete == "keep")
        if rest.sentences and not formats.can_write(doc, self.options):
            doc = without_sentences(doc, filters.LOST_SPAN if rest.dropped else relations.NO_ROOM)
            rest = projection_of(doc)
        unsupported = formats.unsupported_relations(doc, self.options) if rest.relations else []
        if unsupported:  # They are listed here, so the format's writer need not warn of them.
            set_relations(doc, [link for link in relations_of(doc) if link not in unsupported])
        has_pos = any(link.pos for link in rest.word_links)
        if has_pos and not formats.writes_pos(doc, self.path, self.options):
            rest = replace(rest, left_behind=(*rest.left_behind, POS))
        self._count(doc, whole, rest)
        self._list(number, whole, rest)
        for ends, reason in relations.dropped(rest, unsupported):
            self.add_to_list(DROPPED, record=number, **dump_source(ends), reason=reason)
            self._relations[reason] += 1
        self._relations["all"] += len(rest.relations)
        return doc

    def _count(self, doc: Doc, whole: Projection, rest: Projection) -> None:
        """Count a record. `rest` is what remains of the `whole` projection in the corpus."""
        is_written = bool(rest.sentences or not whole.sentences)
        self._read += 1
        self._written += is_written
        self.counts.add(whole, rest)
        self._losses.add(doc, rest, is_written)
        # A user who keeps flagged sentences still needs to hear of a translator that was silent.
        failures = UNANSWERED if self.flagged == "keep" else UNUSABLE
        for reason in filters.flagged_sentences(whole).values():
            if reason in failures:
                self._failed[reason] += 1

    def _list(self, number: int, whole: Projection, rest: Projection) -> None:
        for start, end, reason in whole.flags:
            around = (source for source, (a, b), _ in whole.sentences if a <= start and end <= b)
            source = whole.source[slice(*next(around, (0, len(whole.source))))]
            text = whole.target[start:end]
            self.add_to_list(FLAGGED, record=number, reason=reason, text=text, source=source)
        for (start, end), text, reason in rest.left_out:
            source = whole.source[start:end]
            self.add_to_list(LEFT_OUT, record=number, reason=reason, text=text, source=source)
        for span in rest.dropped:
            self.add_to_list(DROPPED, record=number, **dump_source(span.source), reason=span.reason)


def failures_of(projection: Projection) -> list[str]:
    """Return the reasons why a record would mislead whoever scores a model against it."""
    reasons = {
        *filters.flagged_sentences(projection).values(),
        *filters.incomplete_sentences(projection).values(),
    }
    # A lost answer leaves no sentence incomplete, since in training its question goes with it.
    lost = (
        span.source
        for span in projection.dropped
        if span.reason not in (FILTERED, REMOVED_IN_REVIEW)
    )
    if projection.sentences and any(span.group.endswith(ANSWERS) for span in lost):
        reasons.add(filters.LOST_SPAN)
    return sorted(reasons)


def _mark(doc: Doc, failures: list[str], keeps_questions: bool) -> None:
    """Give a record the field that lists its failures."""
    record = formats.record_of(doc).copy()
    record["meta"] = {**record.get("meta", {}), FAILURES: ",".join(failures)}
    if keeps_questions and record.get("jsonl", {}).get("answers"):
        # With its mark, a question that lost its answers cannot pass for an unanswerable one.
        record["jsonl"] = {**record["jsonl"], "answers": 0}
    doc._.codec_record = record


def _merged(values: list[Any]) -> Any:
    """Join the shards' values of one key. Workers can differ, and a shard may use no engine."""
    values = [value for value in values if value != "none"] or values
    return values[0] if len(values) == 1 else " and ".join(map(str, values))
