"""The self-contained page, and its single-Doc form for notebooks."""

import heapq
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from spacy.tokens import Doc

from ..pipeline.extensions import projection_of
from ..projection.incomplete import unwanted
from ..projection.record import Dropped, Placed, Projection, Range
from ..projection.tally import Tally
from ..review import audit, saved
from ..review.rows import Row, Rows
from .drawing import direction, draw

Json = dict[str, Any]


class Report:
    """Collects projected Docs. It counts all, and lists a sample and the `limit` weakest."""

    def __init__(self, title: str = "Projected spans", *, limit: int = 20_000) -> None:
        self.title = title
        self.limit = limit
        self._tally = Tally()
        self._rows = Rows()
        self._languages = ("", "")
        self._records = self._sentences = 0
        # Heaps, with the first to be given up on top.
        self._weakest: list[tuple[tuple[float, int], Json]] = []
        self._sample: list[tuple[bytes, tuple[float, int], Json]] = []

    def add(self, doc: Doc, record: int | None = None) -> None:
        """Add the source or the target Doc of a projection, as record number `record`."""
        projection = projection_of(doc)
        self._records += 1
        self._tally.add(projection)
        self._languages = (projection.source_lang, projection.target_lang)
        record = record or self._records
        left_out = unwanted(projection)
        for row in self._rows.of(record, projection):
            self._sentences += 1
            urgency = -row.excerpt.trust, -self._sentences
            described = _described(record, projection, row)
            _offer(self._weakest, (urgency, described), self.limit)
            if audit.is_eligible(row.excerpt) and row.excerpt.sentence.target not in left_out:
                _offer(self._sample, (row.lot, urgency, described), audit.SAMPLE)

    def write(self, path: str | Path) -> None:
        rows = dict(self._weakest)
        for rank, (_, urgency, described) in enumerate(sorted(self._sample, reverse=True)):
            rows[urgency] = described | {"audit": rank}
        page = _templates().get_template("report.html")
        html = page.render(
            title=self.title,
            header=saved.header(self._rows.corpus, self.title),
            languages=self._languages,
            records=self._records,
            sentences=self._sentences,
            limit=self.limit,
            counts=self._tally.to_dict(),
            histogram=self._tally.histogram,
            rows=[rows[urgency] for urgency in sorted(rows, reverse=True)],
        )
        Path(path).write_text(html, encoding="utf-8")


def _offer(heap: list[Any], entry: Any, size: int) -> None:
    (heapq.heappush if len(heap) < size else heapq.heappushpop)(heap, entry)


def _described(record: int, projection: Projection, row: Row) -> Json:
    """What the page's script needs. Offsets count from the start of the texts that it is given."""
    excerpt, sought = row.excerpt, row.excerpt.sought
    start, end = excerpt.sentence.source
    start = min([start, *(span.source.start for span in excerpt.spans)])
    end = max([end, *(span.source.end for span in excerpt.spans)])
    texts = projection.source[start:end], projection.target[slice(*excerpt.extent)]
    source, target = ({"text": text, "direction": direction(text)} for text in texts)
    return {
        "key": row.key,
        "record": record,
        "confidence": excerpt.confidence,
        "review": excerpt.sentence.review,
        "dropped": excerpt.lost,
        "flags": excerpt.flags,
        "source": source,
        "target": target,
        "spans": [_span(span, start, excerpt.extent) for span in (*sought, *excerpt.suggested)],
        "unsought": [_span(s, start, excerpt.extent) for s in excerpt.dropped if s not in sought],
    }


def _span(span: Placed | Dropped, source_start: int, extent: Range) -> Json:
    old, (first, last) = span.source, extent
    own = [(span.start, span.end, span.score)] if isinstance(span, Placed) else []
    offers = [
        [start - first, end - first, score]
        for start, end, score in (*own, *span.runners_up)
        if first <= start and end <= last
    ]
    return {
        "label": span.label,
        "was": old.label,
        "group": old.group,
        "source": None if old.is_added else [old.start - source_start, old.end - source_start],
        "place": offers[0][:2] if own else None,
        "offers": offers,
        "reason": span.reason if isinstance(span, Dropped) else None,
    }


def show(doc: Doc) -> Markup:
    """A projected Doc beside its source, as a string of HTML that a notebook displays."""
    projection = projection_of(doc)
    pairs = [(draw(projection, each), each.flags) for each in projection.excerpts()]
    return _Displayed(_templates().get_template("pair.html").render(pairs=pairs))


class _Displayed(Markup):
    def _repr_html_(self) -> str:
        return str(self)


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return templates
