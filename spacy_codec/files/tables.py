"""Reading CSV, TSV and .xlsx tables, and escaping cells that a spreadsheet would evaluate."""

import csv
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from ..errors import CodecError
from . import text as text_file
from .text import MAX_LINE, Decoding, LineError

Row = tuple[int, list[str]]  # A line number and cells.
DELIMITERS = ",;\t|"
MAX_CELL = 32_767  # The most characters that a workbook's cell holds.
TITLE_ROWS = 5  # Titles may stand above the header, which is looked for in this many rows.

# A spreadsheet that opens TSV skips a leading quotation mark, so one may precede the operator.
_FORMULA = re.compile(r"""'*["\s]*[-=+@－＝＋＠]""")
_SIGNED_NUMBER = re.compile(r"[-+](\d*[.,]?\d+([eE][-+]?\d+)?)?")  # A lone sign is harmless too.
_ALL_QUOTED_ROW = re.compile(r'"[^\t]*"(\t"[^\t]*")+')
_QUOTED_JSON = re.compile(r'(^|\t)"[\[{].*""')
_CELL_WITH_DOUBLED_QUOTES = re.compile(r'"[^"]*(""[^"]*)+"')


def escape_formula(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def quote(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"')


def tsv_cell(text: str) -> str:
    """Return a TSV cell that `read_table` reads as this text, with spaces for tabs and breaks."""
    text = re.sub(r"[\t\r\n]", " ", text)
    return quote(text) if _CELL_WITH_DOUBLED_QUOTES.fullmatch(text) else text


def read_table(
    path: Path,
    kind: str,
    is_header: Callable[[str], object],
    options: Decoding | None = None,
    *,
    from_spreadsheet: bool = False,
) -> tuple[Iterator[Row], str]:
    """Return the non-blank rows of a table, and the delimiter between their cells.

    kind: `xlsx`, `tsv`, or `csv`, whose delimiter is detected.
    is_header: Recognises a header line. Sentences are full of commas, so a header is the most
        reliable sign of the delimiter.
    from_spreadsheet: Whether a spreadsheet probably saved the file. Spreadsheets quote the cells
        of TSV, while in a corpus that a script wrote, a quotation mark is usually text.
    """
    if kind == "xlsx":
        return read_workbook(path), ","
    head, lines = text_file.head(path, options), text_file.lines_with_ends(path, options)
    if head and re.fullmatch("sep=.", head[0]):  # Excel's hint about the delimiter is no row.
        head = head[1:]
        lines = ((number, line if number > 1 else "") for number, line in lines)
    head = [line for line in head if line.strip()]
    headers = list(filter(is_header, head[:TITLE_ROWS]))
    delimiter = "\t" if kind == "tsv" else _detect_delimiter(headers[:1] or head)
    if from_spreadsheet and delimiter == "\t":
        is_quoted = _is_valid_quoted_tsv(list(text_file.lines(path, options)))
    elif kind == "tsv":
        has_quoted_header = any(map(_ALL_QUOTED_ROW.fullmatch, head[:1]))
        is_quoted = has_quoted_header or any(map(_QUOTED_JSON.search, head))
    else:
        is_quoted = True
    rows = _csv_rows(lines, delimiter) if is_quoted else _plain_tsv_rows(lines)
    return (row for row in rows if any(map(str.strip, row[1]))), delimiter


def _detect_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that gives the lines equally many cells, ignoring quoted text."""
    sample = re.sub(r""""[^"]*"|['"]""", "", "\n".join(lines[:200]))
    try:
        return csv.Sniffer().sniff(sample, DELIMITERS).delimiter
    except csv.Error:  # There is one column, or the rows are too uneven to tell.
        return max(DELIMITERS, key=sample.partition("\n")[0].count)


def _is_valid_quoted_tsv(lines: Sequence[tuple[int, str]]) -> bool:
    """Return whether a TSV file reads as CSV does, with no merged cells and no bare quotes."""
    try:
        rows = list(_csv_rows(lines, "\t"))
    except LineError:
        return False
    raw = {number: line.split("\t") for number, line in lines}
    width = max(map(len, raw.values()), default=0)
    has_merged_cells = any(len(cells) > width or "\t" in "".join(cells) for _, cells in rows)
    has_bare_quotes = any('"' in cell and cell in raw[n] for n, cells in rows for cell in cells)
    return not (has_merged_cells or has_bare_quotes)


def _plain_tsv_rows(lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    """Split lines at tabs. Quotation marks are text, unless a quoted cell has doubled ones."""
    is_quoted = _CELL_WITH_DOUBLED_QUOTES.fullmatch
    for number, line in lines:
        cells = line.rstrip("\r\n").split("\t")
        yield number, [unquote(cell) if is_quoted(cell) else cell for cell in cells]


def _csv_rows(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    """Parse quoted cells, which may span lines and then keep those lines' own ends."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    terminated = (line if line.endswith("\n") else line.rstrip("\r") + "\n" for _, line in lines)
    reader = csv.reader(terminated, delimiter=delimiter, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        message = f'Invalid CSV ({error}). Close each quote, and write one inside a field as "".'
        raise LineError(message, number) from None


def read_workbook(path: Path) -> Iterator[Row]:
    """Yield the non-blank rows of an .xlsx file's first sheet."""
    import openpyxl

    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheet, *others = book.worksheets
            if others:
                warnings.warn(f"{path}: Only the first sheet is read: {sheet.title}.", stacklevel=1)
            sheet.reset_dimensions()  # Some programs state them wrongly.
            width = 0
            for number, values in enumerate(sheet.values, 1):
                cells = ["" if value is None else str(value) for value in values]
                while cells and not cells[-1].strip():
                    cells.pop()
                width = max(width, len(cells))
                if cells:
                    yield number, cells + [""] * (width - len(cells))
    except Exception as error:  # The library has no error of its own for a damaged file.
        raise CodecError(f"It is no .xlsx workbook ({error!s:.80}). Save it again.") from None


def write_workbook(rows: Iterable[list[str]], path: Path) -> None:
    """Write rows to an .xlsx file, with every cell typed as text."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    try:
        for row in rows:
            if any(len(text) > MAX_CELL for text in row):
                raise CodecError(f"A workbook's cell holds {MAX_CELL:,} characters. Write .csv.")
            cells = [WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", text)) for text in row]
            for cell in cells:
                cell.data_type = "s"  # Never a formula.
            sheet.append(cells)
    finally:
        book.save(path)
