"""Lines and JSON values out of files, however they were saved."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from spacy.tokens import Doc

from ..errors import CodecError
from .options import MAX_JSON, MAX_LINE, Options

# What a reader yields: where a record is (a line, or a phrase), and a call that parses it.
# A generator ends at its first error, so parsing is put off for the caller to skip bad records.
Entry = tuple[int | str, Callable[[], Doc]]

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_KINDS = {str: "a string", int: "a whole number", list: "a list", dict: "an object"}
codecs.register_error("codec_mark", lambda error: ("\udcff", error.end))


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


def lines(path: Path, options: Options) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends. U+2028 and the like are text, as they are to `wc -l`."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
    encoding = _encoding(start, options)
    newline = "\r" if b"\r" in start and b"\n" not in start else "\n"
    with path.open(encoding=encoding, errors="codec_mark", newline=newline) as file:
        limit = MAX_JSON if path.suffix.lower() == ".json" else MAX_LINE
        for number, line in enumerate(iter(partial(file.readline, limit + 1), ""), 1):
            if len(line) > limit:
                raise LineError(f"The line has over {limit:,} characters. Split it.", number)
            if "\udcff" in line or "\0" in line:
                raise LineError(
                    f"The line is not {encoding.upper()} text, or holds a NUL. Save the file as "
                    "UTF-8, or name its encoding, as in --encoding cp1252.",
                    number,
                )
            yield number, (line.removeprefix("\ufeff") if number == 1 else line).rstrip("\r\n")


def _encoding(start: bytes, options: Options) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if options.encoding:
        try:
            " ".encode(options.encoding)
        except LookupError:
            raise CodecError(f"Unknown encoding {options.encoding!r}. Try cp1252.") from None
        return options.encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 20 + 4 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def head(path: Path, options: Options) -> list[str]:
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


def parse_json(text: str, line: int = 1) -> Any:
    """Parse JSON that starts on `line`."""
    try:
        value = json.loads(text, strict=False, parse_int=_integer)
    except json.JSONDecodeError as error:
        message = f"Invalid JSON at column {error.colno} ({error.msg}). Correct it."
        raise LineError(message, line + error.lineno - 1) from None
    except RecursionError:
        raise LineError("The JSON is nested too deeply. Flatten it.", line) from None
    if re.search(r"\\u[dD][89a-fA-F]", text) and _SURROGATE.search(to_json(value)):
        raise LineError("A string holds half of a surrogate pair (a cut emoji?). Remove it.", line)
    return value


def _integer(digits: str) -> int:
    """A Doc is saved with msgpack, whose integers have 64 bits."""
    if len(digits) > 20 or not -(2**63) <= int(digits) < 2**64:
        raise CodecError(f"The number {digits[:30]} is too long. Put it in quotes.")
    return int(digits)


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def load_json(path: Path, options: Options) -> Any:
    if path.stat().st_size > MAX_JSON:
        raise CodecError(f"A JSON document can have at most {MAX_JSON:,} bytes. Split the file.")
    return parse_json("\n".join(line for _, line in lines(path, options)))


def json_layout(start: Iterable[str]) -> str:
    """Whether a file's first lines are JSON `lines`, an `array`, or one indented `object`."""
    first = next((line.strip() for line in start if line.strip()), "")
    if first.startswith("["):
        return "array"
    return "object" if first == "{" or first.endswith(("[", "{", ",")) else "lines"


def json_entries(
    path: Path, options: Options, parse: Callable[[dict[str, Any], bool], Doc]
) -> Iterator[Entry]:
    """Each object of a JSON file, for `parse(object, whether the file is an array)`."""
    layout = json_layout(line for _, line in lines(path, options))

    def build(value: Any) -> Doc:
        if not isinstance(value, dict):
            raise CodecError(f"A record must be a JSON object, not {brief(value)}.")
        return parse(value, layout == "array")

    def build_line(line: str, number: int) -> Doc:
        return build(parse_json(line, number))

    if layout == "lines":
        for number, line in lines(path, options):
            if line.strip():
                yield number, partial(build_line, line, number)
    else:
        values = load_json(path, options)
        for number, value in enumerate(values if isinstance(values, list) else [values], 1):
            yield f"record {number}", partial(build, value)


def need(holder: Any, key: str, kind: type, default: Any = None) -> Any:
    """A JSON object's value of a known type. It is required unless there is a default."""
    if not isinstance(holder, dict):
        raise CodecError(f"Expected an object with {key!r}, but found {brief(holder)}.")
    value = holder.get(key)
    if value is None and default is None:
        raise CodecError(f"{key!r} is missing from {brief(holder)}. Add it.")
    if value is None:
        return default
    if kind is int and re.fullmatch(r"\d{1,12}(\.0)?", str(value)):
        return int(float(value))
    if type(value) is not kind:
        raise CodecError(f"{key!r} must be {_KINDS[kind]}, not {brief(value)}.")
    return value


def need_words(holder: Any, key: str) -> list[str]:
    words: list[str] = need(holder, key, list)
    if not all(isinstance(word, str) for word in words):
        raise CodecError(f"{key!r} must be a list of strings, not {brief(words)}.")
    return words


def brief(value: Any) -> str:
    text = to_json(value)
    return text if len(text) <= 70 else text[:69] + "…"
