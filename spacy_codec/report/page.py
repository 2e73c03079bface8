"""Writing the self-contained review page, and showing one Doc in a notebook."""

import heapq
import re
import shlex
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from spacy.tokens import Doc

from ..pipeline.extensions import projection_of
from ..records.counts import Counts
from ..records.record import ANSWERS
from ..review import saved
from ..review.rows import CorpusIndex, Row, rows_of
from .describing import Json, describe_rows, explain_labels
from .drawing import draw

SCRIPT = Path(__file__).with_name("script")


class Report:
    """Collects projected Docs, and writes the page in which people review them.

    It counts every sentence. It lists the `limit` least confident ones, a random sample, and
    those that people have decided on.

    guidelines: Text for the page. A line such as `PER: People's names` explains that label.
    corpus: The name of the Docs' file, for the command that applies the corrections.
    """

    def __init__(
        self,
        title: str = "Projected spans",
        *,
        limit: int = 20_000,
        guidelines: str = "",
        corpus: str | None = None,
    ) -> None:
        self.title, self.limit, self.guidelines, self.corpus = title, limit, guidelines, corpus
        self._counts = Counts()
        self._index = CorpusIndex()
        self._languages = ("", "")
        self._labels: set[tuple[str, str]] = set()  # Pairs of a span group and a label.
        self._relation_labels: set[tuple[str, str]] = set()  # Pairs of a kind and a label.
        self._classes: set[str] = set()
        self._is_multi_label = False
        self._records = self._sentences = 0
        self._least_confident: list[
            tuple[float, int, Json]
        ] = []  # A heap, with the most confident on top.
        self._decided: list[tuple[float, int, Json]] = []

    def add(self, doc: Doc, record: int | None = None) -> None:
        """Add the source or the target Doc of a projection, as record number `record`."""
        projection = projection_of(doc)
        self._records += 1
        self._languages = (projection.source_lang, projection.target_lang)
        self._counts.add(projection)
        self._labels.update(projection.offered)
        self._classes.update(doc.cats)
        rows = rows_of(record or self._records, doc)
        self._index.add(rows)
        for row, described in zip(rows, describe_rows(rows), strict=True):
            self._sentences += 1
            self._note_labels(row)
            is_judged = row.applied.verdict != "unreviewed" if row.decisions else False
            is_disputed = len(row.distinct_heads(row.decisions)) > 1
            # Disputes come first, and judged sentences after every unreviewed one.
            review_order = -1 if is_disputed else 3 if is_judged else row.view.review_order
            entry = -review_order, -self._sentences, described
            if row.decisions:
                self._decided.append(entry)
            else:
                is_full = len(self._least_confident) >= self.limit
                (heapq.heappushpop if is_full else heapq.heappush)(self._least_confident, entry)

    def _note_labels(self, row: Row) -> None:
        """Collect the labels of spans, relations and classes, which the page then offers."""
        spans = (*row.source_spans, *row.view.suggested)
        self._labels.update((span.source.group, span.label) for span in spans)
        relations = row.projection.relations
        self._relation_labels.update((relations[n].kind, relations[n].label) for n in row.relations)
        for decision in row.decisions:
            self._labels.update((row.group_of(span), span.label) for span in decision.spans)
            self._relation_labels.update((each.kind, each.label) for each in decision.linked)
            self._relation_labels.update((relations[n].kind, x) for n, x in decision.relabelled)
        for classes in (row.classes, *(decision.classes or () for decision in row.decisions)):
            self._classes.update(classes)
            self._is_multi_label |= len(classes) > 1

    def write(self, path: str | Path, counts: Counts | None = None) -> None:
        """Write the page. A run passes the `counts` of its manifest, to show instead of its own."""
        counts = counts or self._counts
        entries = sorted(self._least_confident + self._decided, reverse=True)
        rows = {row["key"]: row for *_, row in entries}
        for rank, (row, record_rows) in enumerate(self._index.sampled):
            described = rows.get(row.key) or list(describe_rows(record_rows))[row.index]
            rows[row.key] = described | {"rank": rank}
        names = {name for _, name in self._labels | self._relation_labels} | self._classes
        meanings, guidelines = explain_labels(names, self.guidelines)

        def offered(pairs: Iterable[tuple[str, str]]) -> list[Json]:
            return [
                {"name": name, "group": group, "meaning": meanings.get(name, "")}
                for group, name in sorted(pairs)
            ]

        # An answer belongs to a question, so the page cannot add one.
        labels = offered(pair for pair in self._labels if not pair[0].endswith(ANSWERS))
        relation_labels = offered(self._relation_labels)
        classes = offered(("", name) for name in self._classes)
        explained = labels + [each for each in relation_labels + classes if each["meaning"]]
        data = {
            "header": saved.header(self._index, self.title),
            "round": self._index.round,
            "sample": self._index.sample,
            "command": self._command(),
            "languages": self._languages,
            "labels": labels,
            "relationLabels": relation_labels,
            "classes": classes,
            "isMultiLabel": self._is_multi_label,
            "sentences": self._sentences,
            "rows": list(rows.values()),
        }
        page = templates().get_template("report.html")
        html = page.render(
            title=self.title,
            data=data,
            has_source=any(row["source"] for row in rows.values()),
            explained={each["name"]: each for each in explained}.values(),
            guidelines=guidelines,
            records=self._records,
            flags=sorted({flag for row in rows.values() for flag in row["flags"]}),
            limit=self.limit,
            counts=counts.to_dict(),
            histogram=counts.histogram,
            script=_script(),
        )
        Path(path).write_text(html, encoding="utf-8")

    def _command(self) -> list[str] | None:
        """Return the `correct` command, as its parts before and after the corrections' name."""
        if not self.corpus:
            return None
        stem = re.sub(r"^reviewed\d*-", "", self.corpus)
        output = f"reviewed{self._index.round if stem != self.corpus else ''}-{stem}"
        output = f"reviewed-{output}" if output == self.corpus else output
        corpus = f"./{self.corpus}" if self.corpus.startswith("-") else self.corpus
        return [f"spacy-codec correct {shlex.quote(corpus)}", shlex.quote(output)]


def _script() -> Markup:
    """Join the script's modules, as a local page cannot import any. `main` comes last."""
    paths = [*sorted(SCRIPT.glob("*/*.mjs")), SCRIPT / "main.mjs"]
    code = "\n".join(path.read_text("utf-8") for path in paths)
    return Markup(re.sub(r'^import [^;]+";\n|^export ', "", code, flags=re.MULTILINE))


def show(doc: Doc) -> Markup:
    """Return a projected Doc beside its source, as a string of HTML that a notebook displays."""
    projection = projection_of(doc)
    pairs = [(draw(projection, each), each.flags) for each in projection.sentence_views()]
    return _Displayed(templates().get_template("pair.html").render(pairs=pairs))


class _Displayed(Markup):
    def _repr_html_(self) -> str:
        return str(self)


@cache
def templates() -> Environment:
    """Return the Jinja environment of this package's HTML templates."""
    environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment
