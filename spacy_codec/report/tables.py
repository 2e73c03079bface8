"""The tables of `spacy-codec artifacts`, as text and as a page of plots."""

from pathlib import Path
from typing import Any

from ..artifacts import TITLES, Tables
from .page import templates

PLOTTED = ("original", "translated", "true", "predicted", "accuracy", "copied", "changed", "lost")


def as_text(tables: Tables) -> str:
    blocks = []
    for name, rows in tables.items():
        lines = [["", *map(_heading, next(iter(rows.values())))]]
        lines += [[_printable(row), *map(_cell, cells.items())] for row, cells in rows.items()]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        aligned = [[line[0].ljust(first), *map(str.rjust, line[1:], widths)] for line in lines]
        blocks.append("\n  ".join([TITLES[name], *map("  ".join, aligned)]))
    return "\n\n".join(blocks)


def write_page(tables: Tables, title: str, path: Path) -> None:
    plots = []
    for name, rows in tables.items():
        series = [column for column in next(iter(rows.values())) if column in PLOTTED]
        top = max(cells[column] for cells in rows.values() for column in series) or 1
        plots.append({"title": TITLES[name], "rows": rows, "series": series, "top": top})
    page = templates().get_template("tables.html")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page.render(title=title, plots=plots, cell=_cell), encoding="utf-8")


def _heading(column: str) -> str:
    return "95%" if column == "margin" else column.capitalize()


def _printable(label: str) -> str:
    return label if label.isprintable() else repr(label)


def _cell(item: tuple[str, Any]) -> str:
    column, value = item
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    return {"change": "{:+.1f}", "margin": "±{:.1f}"}.get(column, "{:.1f}").format(value)
