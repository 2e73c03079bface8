"""The corrections file that the report saves. docs/review.md describes it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import CodecError
from ..formats import DEFAULTS, files
from ..formats.files import brief, need
from ..projection.record import Placed, Projection, Review
from ..projection.review import moved, verdict_on
from ..segment.words import strip_range
from .rows import Row

FORMAT, VERSION = "spacy-codec corrections", 1


class Decision(NamedTuple):
    """What a person made of a sentence."""

    verdict: Review
    placed: list[Placed]
    audit: int | None = None  # Its rank in the random sample, if it was judged there.


def header(corpus: str, title: str) -> dict[str, Any]:
    """What the file has before its decisions."""
    return {"format": FORMAT, "version": VERSION, "corpus": corpus, "title": title}


def is_saved(path: Path) -> bool:
    """Whether the report saved it. Anything else is taken for another tool's export."""
    if not path.is_file() or files.suffix(path) != ".json":
        return False
    try:
        return any(f'"{FORMAT}"' in line for line in files.head(path, DEFAULTS))
    except CodecError as error:
        raise files.located(error, path) from None


class SavedDecisions:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            content = files.load_json(path, DEFAULTS)
            if (version := need(content, "version", int)) > VERSION:
                raise CodecError(f"It has format version {version}. Upgrade spacy-codec.")
            self.corpus, self.title = need(content, "corpus", str), need(content, "title", str, "")
            listed = need(content, "decisions", list)
            self._waiting = {need(each, "key", str): each for each in listed}
        except CodecError as error:
            raise files.located(error, path) from None
        self._count = len(self._waiting)

    def decide(
        self, record: int, projection: Projection, rows: list[Row]
    ) -> Iterator[tuple[int, Decision]]:
        """For each of the record's sentences that the file has, by index."""
        for index, row in enumerate(rows):
            if entry := self._waiting.pop(row.key, None):
                try:
                    yield index, _decision(entry, projection, row)
                except CodecError as error:
                    raise files.located(error, self.path, f"record {record}") from None

    def finish(self, corpus: Path) -> None:
        if first := next(iter(self._waiting.values()), None):
            raise CodecError(
                f"{self.path} was made for another corpus or translation ({self.title!r:.60}): "
                f"{corpus} lacks {len(self._waiting):,} of its {self._count:,} sentences, such as "
                f"{first.get('text')!r:.60}. Name the corpus that the report was written with."
            )


def _decision(entry: dict[str, Any], projection: Projection, row: Row) -> Decision:
    excerpt, places = row.excerpt, need(entry, "places", list)
    rank = need(entry, "audit", int) if "audit" in entry else None
    damaged = CodecError(f"{brief(entry)} is damaged. Save the corrections from the report again.")
    if entry.get("verdict") == "rejected":
        return Decision("rejected", excerpt.placed, rank)
    offered = [*excerpt.sought, *excerpt.suggested]  # Another run may have suggested others.
    fits = len(excerpt.sought) <= len(places) and not any(places[len(offered) :])
    if entry.get("verdict") not in ("accepted", "corrected") or not fits:
        raise damaged
    (at, stop), placed = excerpt.extent, []
    for span, place in zip(offered, places, strict=False):
        match place:
            case None:
                continue
            case [int(start), int(end)] if 0 <= start < end <= stop - at:
                start, end = strip_range(projection.target, at + start, at + end)
                if start < end:
                    placed.append(moved(span, start, end))
                    continue
        raise damaged
    return Decision(verdict_on(excerpt, placed), placed, rank)
