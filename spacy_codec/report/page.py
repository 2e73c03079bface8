"""The self-contained page, and its single-Doc form for notebooks."""

import heapq
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from spacy.tokens import Doc

from ..pipeline.extensions import projection_of
from ..projection.tally import Tally
from .drawing import draw


class Report:
    """Collects projected Docs. It counts all of them and keeps the `limit` weakest sentences."""

    def __init__(self, title: str = "Projected spans", *, limit: int = 20_000) -> None:
        self.title = title
        self.limit = limit
        self._tally = Tally()
        self._languages = ("", "")
        self._records = self._sentences = 0
        self._heap: list[tuple[float, int, dict[str, Any]]] = []

    def add(self, doc: Doc, record: int | None = None) -> None:
        """Add the source or the target Doc of a projection, as record number `record`."""
        projection = projection_of(doc)
        self._records += 1
        self._tally.add(projection)
        self._languages = (projection.source_lang, projection.target_lang)
        for excerpt in projection.excerpts():
            self._sentences += 1
            confidence = excerpt.confidence
            rank = 0.0 if excerpt.flags else 2.0 if confidence is None else confidence
            if len(self._heap) == self.limit and -rank <= self._heap[0][0]:
                continue
            row = {
                "record": record or self._records,
                "confidence": None if confidence is None else round(confidence, 2),
                "labels": sorted({span.label for span in excerpt.spans}),
                "dropped": excerpt.lost,
                "flags": excerpt.flags,
                "sides": draw(projection, excerpt),
            }
            keep = heapq.heappush if len(self._heap) < self.limit else heapq.heappushpop
            keep(self._heap, (-rank, -self._sentences, row))

    def write(self, path: str | Path) -> None:
        page = _templates().get_template("report.html")
        html = page.render(
            title=self.title,
            languages=self._languages,
            records=self._records,
            sentences=self._sentences,
            counts=self._tally.to_dict(),
            histogram=self._tally.histogram,
            rows=[row for _, _, row in sorted(self._heap, reverse=True)],
        )
        Path(path).write_text(html, encoding="utf-8")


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
