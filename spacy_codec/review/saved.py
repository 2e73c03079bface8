"""The corrections file that the report saves. docs/review.md describes it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .. import migrations
from ..errors import CodecError, log
from ..formats import DEFAULTS, files
from ..formats.files import brief, require
from ..records.record import Projection
from .decisions import Decision, RelationEnd
from .rows import CorpusIndex, Row

FORMAT, VERSION = "spacy-codec corrections", 3

Json = dict[str, Any]


def header(index: CorpusIndex, title: str) -> Json:
    """Return the keys that the file has before its decisions."""
    names = {"corpus": index.corpus, "translation": index.translation, "title": title}
    return {"format": FORMAT, "version": VERSION, **names}


def is_saved(path: Path) -> bool:
    """Return whether the page saved a file. Any other is taken for another tool's export."""
    if not path.is_file() or files.suffix(path) != ".json":
        return False
    try:
        return any(f'"{FORMAT}"' in line for line in files.head(path, DEFAULTS))
    except CodecError as error:
        raise files.located(error, path) from None


class SavedDecisions:
    """The decisions of one file.

    index: Returns the fingerprints of the whole corpus, which only version 1 needs.
    """

    def __init__(self, path: Path, index: Callable[[], CorpusIndex] = CorpusIndex) -> None:
        self.path, self._index = path, index
        self._entries: dict[str, list[Json]] = defaultdict(list)
        try:
            content = files.load_json(path, DEFAULTS)
            self._version = require(content, "version", int)
            if self._version > VERSION:
                raise CodecError(f"It has format version {self._version}. Upgrade spacy-codec.")
            self._corpus = require(content, "corpus", str)
            self.title = require(content, "title", str, "")
            for entry in require(content, "decisions", list):
                self._entries[require(entry, "key", str)].append(entry)
        except CodecError as error:
            raise files.located(error, path) from None
        self._waiting = dict.fromkeys(self._entries)

    def decide(self, projection: Projection, rows: list[Row]) -> Iterator[tuple[Row, Decision]]:
        for row in rows:
            self._waiting.pop(row.key, None)
            for entry in self._entries.get(row.key, ()):
                if not (decision := self._decision(entry, row, rows)):
                    raise CodecError(
                        f"{self.path}, record {row.record}: {brief(entry)} is damaged. Save the "
                        "corrections from the report again."
                    )
                yield row, decision

    def finish(self, corpus: Path) -> None:
        if self._waiting:
            first, *_ = self._entries[next(iter(self._waiting))]
            raise CodecError(
                f"{self.path} was made for another corpus or translation ({self.title!r:.60}): "
                f"{corpus} lacks {len(self._waiting):,} of its {len(self._entries):,} sentences, "
                f"such as one in record {brief(first.get('record'))}. Name the corpus that the "
                "report was written with."
            )
        if not self._entries:
            log(f"Warning: {self.path} holds no decisions. Judge some sentences, and save again.")

    def _decision(self, entry: Json, row: Row, rows: list[Row]) -> Decision | None:
        """Return an entry as a decision on one of a record's rows, or None if it is damaged."""
        try:
            migrated = self._migrate_v1(entry, row) if self._version == 1 else entry
            decision = Decision.model_validate(migrated)
        except ValidationError:
            return None
        if decision.text == row.text:
            decision = decision.model_copy(update={"text": None})
        if decision.classes is not None and tuple(sorted(decision.classes)) == row.classes:
            decision = decision.model_copy(update={"classes": None})
        return decision if _fits(decision, row, rows) else None

    def _migrate_v1(self, entry: Json, row: Row) -> Json | None:
        """Convert an entry of version 1, taking what it does not say from the corpus."""
        labels = [span.label for span in row.view.projectable_spans]
        suggested = [(span.label, span.source.group) for span in row.view.suggested]
        if not (converted := migrations.correction(entry, self._corpus, labels, suggested)):
            return None
        decision = row.original.plain() | converted | {"by": self.path.name}
        corpus = self._index()
        if self._corpus == corpus.corpus:  # Its author saw what this corpus shows.
            decision["replaces"] = [earlier.id for earlier in row.decisions if not earlier.round]
            shown = [(span.start, span.end, span.label) for span in row.original.spans]
            if shown and (rank := entry.get("audit")) is not None:
                decision["audit"] = {"sample": corpus.sample, "rank": rank, "shown": shown}
        return decision


def _fits(decision: Decision, row: Row, rows: list[Row]) -> bool:
    """Return whether everything that a decision refers to exists in its sentence or record."""
    text, spans = decision.text or row.text, decision.spans
    sources = [span.source for span in spans if span.source is not None]

    def exists(end: RelationEnd) -> bool:
        if end.sentence is not None and not 0 < end.sentence <= len(rows):
            return False
        if end.source is not None:
            return end.source < len((rows[end.sentence - 1] if end.sentence else row).source_spans)
        return end.sentence is not None or any(span.as_end == end for span in spans)

    return (
        all(text[x.start : x.end].strip() and x.end <= len(text) + row.chars_after for x in spans)
        and len(set(sources)) == len(sources)
        and all(source < len(row.source_spans) for source in sources)
        and {*decision.unlinked, *dict(decision.relabelled)} <= set(row.relations)
        and all(exists(x.head) and exists(x.child) and not x.head.sentence for x in decision.linked)
        and (decision.classes is None or row.index == 0)
    )
