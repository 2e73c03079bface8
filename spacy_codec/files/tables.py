"""Rows out of CSV and TSV, and cells that a spreadsheet takes for text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from .text import MAX_LINE, LineError

Row = tuple[int, list[str]]  # A line number and cells.
DELIMITERS = ",;\t|"

_FORMULA = re.compile(r"""'*["\s]*[-=+@－＝＋＠]""")  # Between tabs, a spreadsheet skips a quote.
_NUMBER = re.compile(r"[-+](\d*[.,]?\d+([eE][-+]?\d+)?)?")  # Or a lone sign. Neither runs.


def guarded(cell: str) -> str:
    """A spreadsheet takes a cell for text, not a formula, if an apostrophe leads it."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def delimiter(lines: Sequence[str]) -> str:
    """The one that gives the lines the same number of cells. Quoted text has no say."""
    sample = re.sub(r""""[^"]*"|['"]""", "", "\n".join(lines[:200]))
    try:
        return csv.Sniffer().sniff(sample, DELIMITERS).delimiter
    except csv.Error:  # One column, or rows too uneven to tell.
        return max(DELIMITERS, key=sample.partition("\n")[0].count)


def rows(lines: Iterable[tuple[int, str]], delimiter: str, quoted: bool) -> Iterator[Row]:
    """The rows that are not blank. A quoted cell has its lines' own ends, if they have any."""
    split = ((number, line.rstrip("\r\n").split(delimiter)) for number, line in lines)
    found = _unquoted(lines, delimiter) if quoted else split
    return (row for row in found if any(map(str.strip, row[1])))


def _unquoted(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    ended = (line if line.endswith("\n") else line.rstrip("\r") + "\n" for _, line in lines)
    reader = csv.reader(ended, delimiter=delimiter, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        message = f'Invalid CSV ({error}). Close each quote, and write one inside a field as "".'
        raise LineError(message, number) from None
