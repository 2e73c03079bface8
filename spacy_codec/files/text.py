"""Lines out of plain files, however they were saved."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TextIO

from ..errors import CodecError

MAX_LINE = 32_000_000  # Characters in a line.
MAX_WHOLE = 1_000_000_000  # Bytes in a file that is parsed whole.
HEAD = 200_000  # Characters that a layout is guessed from.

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


def suffix(path: Path) -> str:
    """The extension in lower case, without a `.gz` after it."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def lines(path: Path, options: Decoding | None = None) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends. U+2028 and the like are text, as they are to `wc -l`."""
    return ((number, line.rstrip("\r\n")) for number, line in ended_lines(path, options))


def ended_lines(path: Path, options: Decoding | None = None) -> Iterator[tuple[int, str]]:
    with _opened(path, options) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise LineError(f"The line has over {MAX_LINE:,} characters. Split it.", number)
            yield number, _decoded(line, number, file.encoding, options)


def head(path: Path, options: Decoding | None = None) -> list[str]:
    """The first lines, to guess a layout from. Only a sole one can be incomplete."""
    with _opened(path, options) as file:
        text = _decoded(file.read(HEAD), 1, file.encoding, options)
        found = [line.rstrip("\r") for line in text.split("\n" if "\n" in text else "\r")]
        return found[:-1] if not found[-1] or (found[1:] and file.read(1)) else found


def whole(path: Path, options: Decoding | None = None) -> str:
    """All of a file's text, with its own line ends."""
    too_large = CodecError(f"This kind of file can have at most {MAX_WHOLE:,} bytes. Split it.")
    if path.stat().st_size > MAX_WHOLE:
        raise too_large
    with _opened(path, options) as file:
        pieces = []
        for piece in iter(partial(file.read, HEAD), ""):
            pieces.append(piece)
            if file.buffer.tell() > MAX_WHOLE:  # Once it is unzipped.
                raise too_large
        return _decoded("".join(pieces), 1, file.encoding, options)


@contextmanager
def _opened(path: Path, options: Decoding | None) -> Iterator[TextIO]:
    raw: Any = gzip.open(path) if _is_zipped(path) else path.open("rb")  # noqa: SIM115
    named = options.encoding if options else None
    try:
        start = raw.read(1 << 16)
        raw.seek(0)
        shown = json.detect_encoding(start)  # UTF-8, unless its first bytes say otherwise.
        newline = "\r" if b"\r" in start and b"\n" not in start else "\n"
        # One name serves all of a command's files, and would garble those that are plainly UTF-8.
        sample = start.decode(errors="replace")[:-1]
        is_plain = shown != "utf-8" or not (sample.isascii() or "\ufffd" in sample)
        try:
            encoding = shown if is_plain else named or shown
            file = io.TextIOWrapper(raw, encoding, "codec_mark", newline)
        except LookupError:
            raise CodecError(f"Unknown encoding {named!r}. Try cp1252.") from None
        yield file
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise CodecError(f"It is no whole gzip file ({error}). Compress it again.") from None
    finally:
        raw.close()


def _decoded(text: str, line: int, encoding: str, options: Decoding | None) -> str:
    if fault := re.search("[\0\udcff]", text):
        name = encoding.upper().removesuffix("-SIG")
        other = ", or name its encoding, as in --encoding cp1252" if options else ""
        message = f"The line is not {name} text, or holds a NUL. Save the file as UTF-8{other}."
        raise LineError(message, line + text.count("\n", 0, fault.start()))
    return text


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def create(path: Path) -> TextIO:
    """A zipped file is given no time, so that the same text makes the same bytes."""
    raw: Any = gzip.GzipFile(path, "wb", mtime=0) if _is_zipped(path) else path.open("wb")
    return io.TextIOWrapper(raw, "utf-8", newline="")
