"""The last step before the writer: sentences are treated, and all that is lost is listed."""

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
from .shards import Shard

LISTS = DROPPED, FLAGGED, LEFT_OUT, SKIPPED = (
    "dropped.jsonl",
    "flagged.jsonl",
    "left-out.jsonl",
    "skipped.jsonl",
)
FAILURES = "codec_failures"  # The field that says what is wrong with a record that was kept.


class Writer:
    """`lists` has an open file for each of the `LISTS`. If `marked`, records get `FAILURES`."""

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
        self._tally, self._losses = Counts(), Losses()
        self._models: dict[str, list[Any]] = {}
        self._counts = Counter(read=0, written=0, incomplete=0, flagged=0)
        self._left_out, self._failed = Counter[str](), Counter[str]()
        self._relations = Counter[str]()  # `all`, and the dropped ones by reason.

    def __call__(self, shard: Shard) -> Iterator[Doc]:
        for key, value in (shard.models or {}).items():
            if value not in self._models.setdefault(key, []):
                self._models[key].append(value)
        return map(self._treated, shard.records, shard.docs())

    def note(self, name: str, **entry: Any) -> None:
        self.lists[name].write(json.dumps(entry, ensure_ascii=False) + "\n")

    def models(self) -> dict[str, Any]:
        return {key: _merged(values) for key, values in self._models.items()}

    def counts(self) -> dict[str, Any]:
        """`left_out` and `failed` count sentences, by reason."""
        reasons = {
            "left_out": self._left_out,
            "failed": self._failed,
            "relations": +self._relations,
        }
        ranked = {name: dict(counts.most_common()) for name, counts in reasons.items()}
        return {**self._counts, **ranked, **self._tally.to_dict(), "skewed": self._losses.skewed()}

    def _treated(self, record: int, doc: Doc) -> Doc:
        whole = replace(projection_of(doc), incomplete=self.incomplete, flagged=self.flagged)
        if self.report:
            store(doc, whole)
            self.report.add(doc, record)
        doc = apply_policy(doc, whole, self.incomplete, self.flagged)
        rest = projection_of(doc)
        if self.marked:
            _mark(doc, failures_of(rest), keeps_questions=self.incomplete == "keep")
        if rest.sentences and not formats.can_write(doc, self.options):
            doc = without_sentences(doc, filters.LOST_SPAN if rest.dropped else relations.NO_ROOM)
            rest = projection_of(doc)
        roomless = formats.unsupported_relations(doc, self.options) if rest.relations else []
        if roomless:  # They are listed here, so the writer need not warn of them.
            set_relations(doc, [each for each in relations_of(doc) if each not in roomless])
        has_pos = any(link.pos for link in rest.word_links)
        if has_pos and not formats.writes_pos(doc, self.path, self.options):
            rest = replace(rest, left_behind=(*rest.left_behind, POS))
        is_written = bool(rest.sentences or not whole.sentences)
        self._count(whole, rest, is_written)
        self._losses.add(doc, rest, is_written)
        self._list(record, whole, rest)
        for ends, reason in relations.dropped(rest, roomless):
            self.note(DROPPED, record=record, **dump_source(ends), reason=reason)
            self._relations[reason] += 1
        self._relations["all"] += len(rest.relations)
        return doc

    def _count(self, whole: Projection, rest: Projection, is_written: bool) -> None:
        doubts = filters.flagged_sentences(whole)
        self._counts.update(
            read=1,
            written=int(is_written),
            incomplete=len(filters.incomplete_sentences(whole)),
            flagged=len(doubts),
        )
        # Someone who keeps copies and the like still needs to hear of a silent translator.
        failures = UNANSWERED if self.flagged == "keep" else UNUSABLE
        self._failed.update(reason for reason in doubts.values() if reason in failures)
        self._left_out.update(sentence.reason for sentence in rest.left_out)
        self._tally.add(replace(rest, flags=whole.flags, sentences=whole.sentences))

    def _list(self, record: int, whole: Projection, rest: Projection) -> None:
        for start, end, reason in whole.flags:
            around = (ours for ours, (a, b), _ in whole.sentences if a <= start and end <= b)
            source = whole.source[slice(*next(around, (0, len(whole.source))))]
            self.note(
                FLAGGED, record=record, reason=reason, text=whole.target[start:end], source=source
            )
        for (start, end), text, reason in rest.left_out:
            self.note(
                LEFT_OUT, record=record, reason=reason, text=text, source=whole.source[start:end]
            )
        for span in rest.dropped:
            self.note(DROPPED, record=record, **dump_source(span.source), reason=span.reason)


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
    record = formats.record_of(doc).copy()
    record["meta"] = {**record.get("meta", {}), FAILURES: ",".join(failures)}
    if keeps_questions and record.get("jsonl", {}).get("answers"):
        # With its mark, a question that lost its answers cannot pass for an unanswerable one.
        record["jsonl"] = {**record["jsonl"], "answers": 0}
    doc._.codec_record = record


def _merged(values: list[Any]) -> Any:
    """One value for all shards. Workers can differ, and a shard may need no translation engine."""
    values = [value for value in values if value != "none"] or values
    return values[0] if len(values) == 1 else " and ".join(map(str, values))
