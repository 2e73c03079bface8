"""The self-contained page, and its single-Doc form for notebooks."""

import heapq
import re
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from spacy.tokens import Doc

from ..pipeline.extensions import projection_of
from ..projection.incomplete import Cut, unwanted
from ..projection.record import ANSWERS
from ..projection.tally import Tally
from ..review import saved
from ..review.rows import Rows
from .describing import Json, described, meanings
from .drawing import draw

SCRIPT = Path(__file__).with_name("script")


class Report:
    """Collects projected Docs. It counts all, and lists the `limit` weakest unreviewed sentences.

    A random sample and those that people have decided on are listed too.

    guidelines: Shown as they are. A line such as `PER: People's names` explains that label.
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
        self._tally = Tally()
        self._rows = Rows()
        self._languages = ("", "")
        self._labels: set[tuple[str, str]] = set()  # Each after its group.
        self._records = self._sentences = 0
        self._weakest: list[tuple[float, int, Json]] = []  # A heap, the first to give up on top.
        self._decided: list[tuple[float, int, Json]] = []

    def add(self, doc: Doc, record: int | None = None) -> None:
        """Add the source or the target Doc of a projection, as record number `record`."""
        projection = projection_of(doc)
        self._records += 1
        self._languages = (projection.source_lang, projection.target_lang)
        lenient = replace(projection, incomplete="keep", flagged="keep")  # Only rejection cuts.
        self._tally.add(Cut(lenient).apply() if unwanted(lenient) else projection)
        self._labels.update(projection.offered)
        for row in self._rows.add(record or self._records, projection):
            self._sentences += 1
            spans = (*row.slots, *row.excerpt.suggested)
            self._labels.update((span.source.group, span.label) for span in spans)
            self._labels.update((row.group_of(x), x.label) for y in row.decisions for x in y.spans)
            is_judged = row.applied.verdict != "unreviewed" if row.decisions else False
            is_disputed = len(row.sides(row.decisions)) > 1
            trust = -1 if is_disputed else 3 if is_judged else row.excerpt.trust
            entry = -trust, -self._sentences, described(row)
            if row.decisions:
                self._decided.append(entry)
            else:
                is_full = len(self._weakest) >= self.limit
                (heapq.heappushpop if is_full else heapq.heappush)(self._weakest, entry)

    def write(self, path: str | Path) -> None:
        entries = sorted(self._weakest + self._decided, reverse=True)
        rows = {row["key"]: row for *_, row in entries}
        for rank, row in enumerate(self._rows.drawn):
            rows[row.key] = described(row) | {"rank": rank}
        explained, guidelines = meanings({label for _, label in self._labels}, self.guidelines)
        labels = [
            # An answer belongs to a question, so the page cannot add one.
            {"name": name, "group": group, "meaning": explained.get(name, "")}
            for group, name in sorted(self._labels)
            if not group.endswith(ANSWERS)
        ]
        data = {
            "header": saved.header(self._rows, self.title),
            "round": self._rows.round,
            "sample": self._rows.sample,
            "command": self._command(),
            "languages": self._languages,
            "labels": labels,
            "sentences": self._sentences,
            "rows": list(rows.values()),
        }
        page = _templates().get_template("report.html")
        html = page.render(
            title=self.title,
            data=data,
            has_source=any(row["source"] for row in rows.values()),
            guidelines=guidelines,
            records=self._records,
            flags=sorted({flag for row in rows.values() for flag in row["flags"]}),
            limit=self.limit,
            counts=self._tally.to_dict(),
            histogram=self._tally.histogram,
            script=_script(),
        )
        Path(path).write_text(html, encoding="utf-8")

    def _command(self) -> list[str] | None:
        """Its words before and after the name of the corrections."""
        if not self.corpus:
            return None
        stem = re.sub(r"^reviewed\d*-", "", self.corpus)
        output = f"reviewed{self._rows.round if stem != self.corpus else ''}-{stem}"
        output = f"reviewed-{output}" if output == self.corpus else output
        corpus = f"./{self.corpus}" if self.corpus.startswith("-") else self.corpus
        return [f"spacy-codec correct {shlex.quote(corpus)}", shlex.quote(output)]


def _script() -> Markup:
    """The modules as one, since a page that is a file can import none. Only `main` acts at once."""
    paths = [*sorted(SCRIPT.glob("*/*.mjs")), SCRIPT / "main.mjs"]
    code = "\n".join(path.read_text("utf-8") for path in paths)
    return Markup(re.sub(r'^import [^;]+";\n|^export ', "", code, flags=re.MULTILINE))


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
