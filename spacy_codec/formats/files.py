"""File helpers for the formats: reading lines, parsing JSON, and checking its values' types."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ..errors import CodecError
from ..files.text import LineError, create, head, lines, located, suffix, whole
from ..text.offset_fields import WHOLE
from .options import MAX_DEPTH, Options

# These are re-exported, so that a format's module needs only this one.
__all__ = ["LineError", "create", "head", "lines", "located", "suffix", "whole"]

# A reader yields each record's position (a line number or a phrase) and a function that parses it.
# A generator ends at its first error, so parsing is deferred to let the caller skip bad records.
Entry = tuple[int | str, Callable[[], Doc]]

_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTAINERS = (dict, list, tuple)
_TOO_DEEP = "The JSON is nested too deeply. Flatten it."
_KINDS = {str: "a string", int: "a whole number", list: "a list", dict: "an object"}


def parse_json(text: str, line: int = 1) -> Any:
    """Parse JSON that starts on `line`."""
    try:
        value = json.loads(text, strict=False, parse_int=_integer)
    except json.JSONDecodeError as error:
        message = f"Invalid JSON at column {error.colno} ({error.msg}). Correct it."
        raise LineError(message, line + error.lineno - 1) from None
    except RecursionError:
        raise LineError(_TOO_DEEP, line) from None
    if re.search(r"\\u[dD][89a-fA-F]", text) and _SURROGATE.search(to_json(value)):
        raise LineError("A string holds half of a surrogate pair (a cut emoji?). Remove it.", line)
    return value


def check_depth(value: Any) -> None:
    """Raise an error if lists and objects are nested more than `MAX_DEPTH` levels deep."""
    level = [value]
    for _ in range(MAX_DEPTH):
        containers = [node for node in level if isinstance(node, _CONTAINERS)]
        members = [node.values() if isinstance(node, dict) else node for node in containers]
        level = list(chain(*members))
        if not level:
            return
    raise CodecError(_TOO_DEEP)


def _integer(digits: str) -> int:
    """Parse a JSON integer. It must fit in 64 bits, as Docs are saved with msgpack."""
    if len(digits) > 20 or not -(2**63) <= int(digits) < 2**64:
        raise CodecError(f"The number {digits[:30]} is too long. Put it in quotes.")
    return int(digits)


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def json_copy(value: Any) -> Any:
    """Return a deep copy in JSON's types. A Doc that was saved and loaded has tuples for lists."""
    return json.loads(json.dumps(value))


def non_blank_lines(path: Path, options: Options) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in lines(path, options) if line.strip())


def load_json(path: Path, options: Options) -> Any:
    return parse_json(whole(path, options))


def json_layout(start: Iterable[str]) -> str:
    """Return `lines`, `array` or `object` (indented JSON), judging by a file's first lines."""
    first = next((line.strip() for line in start if line.strip()), "")
    if first.startswith("[") and not first.startswith('["'):
        return "array"
    return "object" if first == "{" or first.endswith(("[", "{", ",")) else "lines"


def json_values(path: Path, options: Options) -> Iterator[tuple[int | str, Callable[[], Any]]]:
    """Yield the position of each record in a JSON file, and a function that returns its value."""
    if json_layout(head(path, options)) == "lines":
        filled = non_blank_lines(path, options)
        yield from ((number, partial(parse_json, line, number)) for number, line in filled)
    else:
        values = load_json(path, options)
        yield from numbered(values if isinstance(values, list) else [values])


def numbered(values: Iterable[Any]) -> Iterator[tuple[int | str, Callable[[], Any]]]:
    """Yield values that are already parsed in the form that `json_values` yields."""
    return ((f"record {n}", partial(lambda x: x, value)) for n, value in enumerate(values, 1))


def write_array(values: Iterable[Any], path: Path) -> None:
    with create(path) as file:
        file.write("[")
        for number, value in enumerate(values):
            file.write((",\n" if number else "\n") + to_json(value))
        file.write("\n]\n")


def require_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise CodecError(f"A record must be a JSON object, not {brief(value)}.")
    return value


def require(holder: Any, key: str, kind: type, default: Any = None) -> Any:
    """Return a JSON object's value, checking its type. It must exist unless there is a default."""
    if not isinstance(holder, dict):
        raise CodecError(f"Expected an object with {key!r}, but found {brief(holder)}.")
    value = holder.get(key)
    if value is None and default is None:
        raise CodecError(f"{key!r} is missing from {brief(holder)}. Add it.")
    if value is None:
        return default
    if kind is int and WHOLE.fullmatch(str(value)):
        return int(float(value))
    if type(value) is not kind:
        raise CodecError(f"{key!r} must be {_KINDS[kind]}, not {brief(value)}.")
    return value


def require_words(holder: Any, key: str) -> list[str]:
    words: list[str] = require(holder, key, list)
    if not all(isinstance(word, str) for word in words):
        raise CodecError(f"{key!r} must be a list of strings, not {brief(words)}.")
    return words


def brief(value: Any) -> str:
    """Return a value as JSON, shortened for an error message."""
    text = to_json(value)
    return text if len(text) <= 70 else text[:69] + "…"
