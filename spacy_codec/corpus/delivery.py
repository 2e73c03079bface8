"""The last step before the writer: sentences are treated, and all that is lost is listed."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TextIO

from spacy.tokens import Doc

from ..pipeline.docs import treat
from ..pipeline.extensions import projection_of, store
from ..projection import incomplete, relations
from ..projection.record import UNANSWERED, UNUSABLE, Projection
from ..projection.tally import Tally
from .shards import Shard

LISTS = DROPPED, FLAGGED, LEFT_OUT, SKIPPED = (
    "dropped.jsonl",
    "flagged.jsonl",
    "left-out.jsonl",
    "skipped.jsonl",
)


class Delivery:
    """`lists` has an open file for each of the `LISTS`."""

    def __init__(
        self, incomplete: str, flagged: str, lists: Mapping[str, TextIO], report: Any = None
    ) -> None:
        self.incomplete, self.flagged, self.lists, self.report = incomplete, flagged, lists, report
        self._tally = Tally()
        self._models: dict[str, list[Any]] = {}
        self._counts = Counter(read=0, written=0, incomplete=0, flagged=0)
        self._left_out, self._failed = Counter[str](), Counter[str]()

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
        reasons = {"left_out": self._left_out, "failed": self._failed}
        ranked = {name: dict(counts.most_common()) for name, counts in reasons.items()}
        return {**self._counts, **ranked, **self._tally.to_dict()}

    def _treated(self, record: int, doc: Doc) -> Doc:
        whole = replace(projection_of(doc), incomplete=self.incomplete, flagged=self.flagged)
        if self.report:
            store(doc, whole)
            self.report.add(doc, record)
        doc = treat(doc, whole, self.incomplete, self.flagged)
        rest = projection_of(doc)
        self._count(whole, rest)
        self._list(record, whole, rest)
        return doc

    def _count(self, whole: Projection, rest: Projection) -> None:
        doubts = incomplete.flagged(whole)
        self._counts.update(
            read=1,
            written=int(bool(rest.sentences or not whole.sentences)),
            incomplete=len(incomplete.sentences(whole)),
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
            self.note(DROPPED, record=record, **vars(span.source), reason=span.reason)
        for ends, reason in relations.dropped(rest):
            self.note(DROPPED, record=record, **vars(ends), reason=reason)


def _merged(values: list[Any]) -> Any:
    """One value for all shards. Workers can differ, and a shard may need no translation engine."""
    values = [value for value in values if value != "none"] or values
    return values[0] if len(values) == 1 else " and ".join(map(str, values))
