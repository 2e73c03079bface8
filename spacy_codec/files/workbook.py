"""Rows of text in an .xlsx file."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from ..errors import CodecError
from .tables import Row

CELL = 32_767  # The most characters that a cell holds.


def read(path: Path) -> Iterator[Row]:
    """The rows of an .xlsx file's first sheet that are not blank."""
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


def write(rows: Iterable[list[str]], path: Path) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    try:
        for row in rows:
            if any(len(text) > CELL for text in row):
                raise CodecError(f"A workbook's cell holds {CELL:,} characters. Write .csv.")
            cells = [WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", text)) for text in row]
            for cell in cells:
                cell.data_type = "s"  # Never a formula.
            sheet.append(cells)
    finally:
        book.save(path)
