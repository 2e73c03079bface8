"""Lines and rows out of plain files, however they were saved."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol, TextIO

from ..errors import CodecError

Row = tuple[int, list[str]]  # A line number and cells.
DELIMITERS = ",;\t|"
MAX_LINE = 32_000_000  # Characters in a line.
MAX_JSON = 1_000_000_000  # Bytes in a JSON document, which is parsed whole.

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
codecs.register_error("codec_mark", lambda error: ("\udcff", error.end))


class Decoding(Protocol):
    """The options for a file whose encoding the user can name."""

    @property
    def encoding(self) -> str | None: ...


class LineError(CodecError):
    """An error that knows its line better than the record it is in."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def located(error: Exception, path: Path, where: int | str | None = None) -> CodecError:
    where = error.line if isinstance(error, LineError) else where
    place = "" if where is None else f":{where}" if isinstance(where, int) else f", {where}"
    message = f"Cannot read it: {error.strerror}." if isinstance(error, OSError) else error
    return CodecError(f"{path}{place}: {message}")


def lines(path: Path, options: Decoding | None = None) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends. U+2028 and the like are text, as they are to `wc -l`."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
    encoding = _encoding(start, options.encoding if options else None)
    newline = "\r" if b"\r" in start and b"\n" not in start else "\n"
    with path.open(encoding=encoding, errors="codec_mark", newline=newline) as file:
        limit = MAX_JSON if path.suffix.lower() == ".json" else MAX_LINE
        for number, line in enumerate(iter(partial(file.readline, limit + 1), ""), 1):
            if len(line) > limit:
                raise LineError(f"The line has over {limit:,} characters. Split it.", number)
            if "\udcff" in line or "\0" in line:
                problem = f"The line is not {encoding.upper()} text, or holds a NUL"
                other = ", or name its encoding, as in --encoding cp1252" if options else ""
                raise LineError(f"{problem}. Save the file as UTF-8{other}.", number)
            yield number, (line.removeprefix("\ufeff") if number == 1 else line).rstrip("\r\n")


def _encoding(start: bytes, named: str | None) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if named:
        try:
            " ".encode(named)
        except LookupError:
            raise CodecError(f"Unknown encoding {named!r}. Try cp1252.") from None
        return named
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 20 + 4 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def head(path: Path, options: Decoding | None = None) -> list[str]:
    """The first lines, to guess a layout from."""
    found, size = [], 0
    for _, line in lines(path, options):
        found.append(line)
        size += len(line) + 1
        if size > 200_000:
            break
    return found


def create(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="")


def delimiter(lines: Sequence[str]) -> str:
    """The one that gives most lines the same number of cells, and more than one."""

    def agreement(delimiter: str) -> tuple[int, int]:
        widths = Counter(re.sub(r'"[^"]*"', "", line).count(delimiter) for line in lines[:200])
        return max(((count, width) for width, count in widths.items() if width), default=(0, 0))

    return max(DELIMITERS, key=agreement)


def rows(lines: Iterable[tuple[int, str]], delimiter: str, quoted: bool) -> Iterator[Row]:
    """The rows that are not blank."""
    split = ((number, line.split(delimiter)) for number, line in lines)
    found = _unquoted(lines, delimiter) if quoted else split
    return (row for row in found if any(map(str.strip, row[1])))


def _unquoted(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader((line + "\n" for _, line in lines), delimiter=delimiter, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        message = f'Invalid CSV ({error}). Close each quote, and write one inside a field as "".'
        raise LineError(message, number) from None
