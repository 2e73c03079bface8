"""Reading and writing text files, in any encoding, with any line ends, and with or without gzip."""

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
_UNDECODED = re.compile("[\0\udcff]")  # A NUL, or the mark of a byte that could not be decoded.
MAX_WHOLE = 1_000_000_000  # Bytes in a file that is parsed whole.
HEAD = 200_000  # Characters that a file's format is detected from.

codecs.register_error("codec_mark", lambda error: ("\udcff", error.end))


class Decoding(Protocol):
    """Any options object that can name a file's encoding."""

    @property
    def encoding(self) -> str | None: ...


class LineError(CodecError):
    """An error that points at one line, which is more precise than the record that contains it."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def located(error: Exception, path: Path, where: int | str | None = None) -> CodecError:
    """Return the error with the file, and the line or record, at the start of its message."""
    where = error.line if isinstance(error, LineError) else where
    separator = ":" if isinstance(where, int) else ", "
    position = "" if where is None else f"{separator}{where}"
    message = f"Cannot read it: {error.strerror}." if isinstance(error, OSError) else error
    return CodecError(f"{path}{position}: {message}")


def suffix(path: Path) -> str:
    """Return the file's extension in lower case, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def lines(path: Path, options: Decoding | None = None) -> Iterator[tuple[int, str]]:
    """Yield numbered lines without their ends. As for `wc -l`, U+2028 and the like end no line."""
    return ((number, line.rstrip("\r\n")) for number, line in lines_with_ends(path, options))


def lines_with_ends(path: Path, options: Decoding | None = None) -> Iterator[tuple[int, str]]:
    with _opened(path, options) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise LineError(f"The line has over {MAX_LINE:,} characters. Split it.", number)
            yield number, _check_decoded(line, number, file.encoding, options)


def head(path: Path, options: Decoding | None = None) -> list[str]:
    """Return the first lines, for format detection. They are complete unless there is only one."""
    with _opened(path, options) as file:
        text = _check_decoded(file.read(HEAD), 1, file.encoding, options)
        found = [line.rstrip("\r") for line in text.split("\n" if "\n" in text else "\r")]
        is_cut_off = len(found) > 1 and bool(file.read(1))
        return found[:-1] if is_cut_off or not found[-1] else found


def whole(path: Path, options: Decoding | None = None) -> str:
    """Return all of a file's text, with its line ends unchanged."""
    too_large = CodecError(f"This kind of file can have at most {MAX_WHOLE:,} bytes. Split it.")
    if path.stat().st_size > MAX_WHOLE:
        raise too_large
    with _opened(path, options) as file:
        pieces = []
        for piece in iter(partial(file.read, HEAD), ""):
            pieces.append(piece)
            if file.buffer.tell() > MAX_WHOLE:  # This counts the decompressed bytes.
                raise too_large
        return _check_decoded("".join(pieces), 1, file.encoding, options)


@contextmanager
def _opened(path: Path, options: Decoding | None) -> Iterator[TextIO]:
    raw: Any = gzip.open(path) if _is_zipped(path) else path.open("rb")  # noqa: SIM115
    named = options.encoding if options else None
    try:
        start = raw.read(1 << 16)
        raw.seek(0)
        detected = json.detect_encoding(start)  # UTF-8, unless its first bytes say otherwise.
        newline = "\r" if b"\r" in start and b"\n" not in start else "\n"
        # `--encoding` applies to all of a command's files, so it is ignored for clear UTF-8.
        sample = start.decode(errors="replace")[:-1]
        is_unambiguous = detected != "utf-8" or not (sample.isascii() or "\ufffd" in sample)
        try:
            encoding = detected if is_unambiguous else named or detected
            file = io.TextIOWrapper(raw, encoding, "codec_mark", newline)
        except LookupError:
            raise CodecError(f"Unknown encoding {named!r}. Try cp1252.") from None
        yield file
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise CodecError(f"It is no whole gzip file ({error}). Compress it again.") from None
    finally:
        raw.close()


def _check_decoded(text: str, line: int, encoding: str, options: Decoding | None) -> str:
    """Return the text, or raise an error at the first line with a NUL or an undecodable byte."""
    if fault := _UNDECODED.search(text):
        name = encoding.upper().removesuffix("-SIG")
        other = ", or name its encoding, as in --encoding cp1252" if options else ""
        message = f"The line is not {name} text, or holds a NUL. Save the file as UTF-8{other}."
        raise LineError(message, line + text.count("\n", 0, fault.start()))
    return text


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def create(path: Path) -> TextIO:
    """Open a file for writing UTF-8. Gzip gets no timestamp, so that output is reproducible."""
    raw: Any = gzip.GzipFile(path, "wb", mtime=0) if _is_zipped(path) else path.open("wb")
    return io.TextIOWrapper(raw, "utf-8", newline="")
