"""Glossaries and translations in tables, as spreadsheets and text editors save them."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from langcodes import Language
from langcodes.data_dicts import LANGUAGE_ALPHA3

from .. import languages
from ..errors import CodecError
from ..files import tables
from ..files import text as text_file
from ..files.tables import Row
from ..files.text import LineError
from .entries import Entry, LangPair, escape, is_code_for, unescape

SOURCE, TARGET, OTHER = range(3)  # What a column holds. OTHER is a third language.

_HEADINGS = {
    **dict.fromkeys(("source", "src", "original", "term", "terms", "text", "sentence"), SOURCE),
    **dict.fromkeys(("target", "tgt", "translation", "translations"), TARGET),
}
_HEADING_AFFIX = re.compile(r"[ _](terms?|text|sentence|language)$|^required ")

_FORMULA_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|ERROR!|N/A)|Err:\d{3}")


def read(path: Path, lang_pair: LangPair) -> Iterator[Entry]:
    """Yield each row's source text and translation."""
    rows = _rows(path, lang_pair)
    header, columns = _header(rows, lang_pair)
    width = 2 if header is None else len(rows[header][1])
    has_others = header is not None and OTHER in (
        _side(cell, lang_pair) for cell in rows[header][1]
    )
    for line, cells in rows if header is None else rows[header + 1 :]:
        if any(map(str.strip, cells[width:])):
            raise LineError(
                f"The row has more than {width} cells. Put quotes around a cell that holds the "
                "separator, or name the columns in a first row, two of them source and target.",
                line,
            )
        padded = cells + [""] * width
        texts = (unescape(padded[column]).replace("\r\n", "\n") for column in columns)
        source, target = map(tables.unescape_formula, texts)
        if source != target and _FORMULA_ERROR.fullmatch(target):
            message = f"A spreadsheet took the translation for a formula, and left {target}."
            raise LineError(f"{message} Type it again after an apostrophe.", line)
        if target or not has_others:  # Otherwise the row is only for the other languages.
            yield line, source, target


def write(sentences: Sequence[str], path: Path) -> None:
    """Write a table with an empty target column. CSV gets the byte-order mark that Excel needs."""
    is_csv = path.suffix.lower() == ".csv"
    with text_file.create(path) as file:
        file.write("\ufeffsource,target\n" if is_csv else "source\ttarget\n")
        for sentence in map(escape, sentences):
            cell = tables.escape_formula(sentence)
            if is_csv or cell.startswith('"'):  # In TSV, no other cell needs quoting.
                cell = tables.quote(cell)
            file.write(cell + (",\n" if is_csv else "\t\n"))


def is_unfilled(path: Path, lang_pair: LangPair) -> bool:
    """Return whether the file is as `write` left it, with no translations."""
    rows = [cells for _, cells in _rows(path, lang_pair)]
    return rows[:1] == [["source", "target"]] and not any(any(cells[1:]) for cells in rows[1:])


def _rows(path: Path, lang_pair: LangPair) -> list[Row]:
    kind = "xlsx" if path.suffix.lower() == ".xlsx" else "csv"
    if kind == "csv" and (path.suffix.lower() == ".xls" or zipfile.is_zipfile(path)):
        raise CodecError("This is a workbook or an archive. Save the sheet as .xlsx or CSV UTF-8.")
    is_header = partial(_is_header, lang_pair=lang_pair)
    return list(tables.read_table(path, kind, is_header, from_spreadsheet=True)[0])


def _is_header(line: str, lang_pair: LangPair) -> bool:
    cells = re.split(f"[{tables.DELIMITERS}]", line)
    return {SOURCE, TARGET} <= {_side(cell, lang_pair) for cell in cells}


def _header(rows: Sequence[Row], lang_pair: LangPair) -> tuple[int | None, tuple[int, int]]:
    """Return the index of the header row, if there is one, and the source and target columns."""
    for index, (line, cells) in enumerate(rows[: tables.TITLE_ROWS]):
        sides = [_side(cell, lang_pair) for cell in cells]
        if SOURCE in sides and TARGET in sides:
            return index, (
                _column(SOURCE, line, cells, lang_pair),
                _column(TARGET, line, cells, lang_pair),
            )
        if OTHER in sides and (SOURCE in sides or TARGET in sides):
            raise LineError(
                f"The columns are {', '.join(filter(None, cells))}, but the text goes from "
                f"{lang_pair[0]} to {lang_pair[1]}. Use another file, or add a first row: "
                "source,target.",
                line,
            )
        if sum(bool(cell.strip()) for cell in cells) > 1:  # A title fills only one cell.
            break
    return None, (0, 1)


def _column(side: int, line: int, cells: Sequence[str], lang_pair: LangPair) -> int:
    """Return the column of one side. Among several, prefer the one called `source` or `target`."""
    name = ("source", "target")[side]
    found = [n for n, cell in enumerate(cells) if _side(cell, lang_pair) == side]
    found = [n for n in found if cells[n].strip().lower() == name] or found
    if len(found) > 1:
        listed = " and ".join(repr(cells[n]) for n in found)
        raise LineError(f"{listed} could each be the {name}. Call just one of them {name}.", line)
    return found[0]


@cache
def _side(heading: str, lang_pair: LangPair) -> int | None:
    """Return the side that a heading such as `Source text`, `de-DE` or `German (Austria)` names."""
    name, _, remark = heading.strip(' "\t)').lower().partition("(")
    name = _HEADING_AFFIX.sub("", name.strip())
    if name in _HEADINGS:
        return OTHER if _language_side(remark, lang_pair) == OTHER else _HEADINGS[name]
    return _language_side(name, lang_pair)


def _language_side(name: str, lang_pair: LangPair) -> int | None:
    codes = [name] if re.fullmatch(r"[a-z]{2,3}([-_]\w{2,4}){0,2}", name) else []
    for speaker in ("en", *map(languages.short, lang_pair)):
        codes += [code for code, known in _language_names(speaker).items() if name == known]
    for side, lang in enumerate(lang_pair):
        if name == languages.name(lang).lower() or any(is_code_for(code, lang) for code in codes):
            return side
    # Nearly any three letters are the code of some language.
    is_known = any(re.split("[-_]", code)[0] in _language_names("en") for code in codes)
    return OTHER if is_known else None


@cache
def _language_names(speaker: str) -> dict[str, str]:
    """Return the names, in the language `speaker`, of all languages with a two-letter code."""
    codes = (code for code in LANGUAGE_ALPHA3 if len(code) == 2)
    return {code: Language.get(code).language_name(speaker).lower() for code in codes}
