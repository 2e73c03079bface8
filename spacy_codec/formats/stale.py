"""Fields that point into a record's text, and so must not pass to its translation."""

import ast
import json
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ..segment import tags
from .files import WHOLE

LONG = 5  # A list of this many items is seldom as long as the sentence by chance.
LITERAL = 100_000  # Characters. Python's parser takes much memory for more.
_START = re.compile(r"(?i)start|begin|^from$|offset$")
_END = re.compile(r"(?i)end|stop|^to$|length")
_PLACES = re.compile(r"(?i)span|offset|position|range|indices|_start$")
_PER_TOKEN = re.compile(r"(?i)tag|pos$|lemma|head|dep|feat|token|word|space|slot|seq|_ids$|box")
_UNREAD = re.compile(r"""start(_offset)?["']\s*:""")  # In a cell that `decoded` cannot read.
_ARRAY = re.compile(r"array\((\[[^][]*\])(?:,\s*dtype=\w+)?\)")
_MARKED = re.compile(r"\[[^][]+ : [^][]+\]|\[[^][]+\][({]|<(\w+)[^<>]*>[^<>]+</\1>")


def take(meta: dict[str, Any], text: str, sizes: Collection[int]) -> dict[str, Any]:
    """Take them out of a record's unknown fields. `sizes` are the ways to count its tokens."""
    keys = [key for key, value in meta.items() if _points(key, decoded(value), text, sizes)]
    keys += _edge_keys(meta, len(text))
    for key in keys:
        warnings.warn(
            f"The field {key!r:.60} looks like labels or offsets, but is not read as spans, so it "
            "is left out once the text is translated. docs/formats.md lists what is read.",
            stacklevel=1,
        )
    return {key: meta.pop(key) for key in dict.fromkeys(keys)}


def decoded(cell: Any) -> Any:
    """The list or object that a table's cell spells, as JSON, Python or NumPy write it."""
    text = cell.strip() if isinstance(cell, str) else ""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    source = _ARRAY.sub(r"\1", text[:LITERAL])
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        items = re.findall(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s\[\]]+""", source)
        is_array = text[0] == "[" and not any("," in x for x in items if x[0] not in "'\"")
        literal = f"[{', '.join(items)}]" if is_array else source
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(literal)))
    return cell


def _points(key: str, value: Any, text: str, sizes: Collection[int], depth: int = 0) -> bool:
    if isinstance(value, str):
        is_tagged = len(items := value.split()) > 1 and tags.are_tags(items)
        return is_tagged or bool(_UNREAD.search(value)) or _is_marked_copy(value, text)
    if isinstance(value, dict) and depth < LONG:
        inner = (_points(name, each, text, sizes, depth + 1) for name, each in value.items())
        return bool(_edge_keys(value, len(text))) or any(inner)
    if not isinstance(value, list | tuple) or not value or depth >= LONG:
        return False
    may_be_classes = key.lower() == "tags" and isinstance(value[0], str)
    is_per_token = len(value) >= LONG or (_PER_TOKEN.search(key) and not may_be_classes)
    if (len(value) in sizes and is_per_token) or key == "spans":
        return True
    if len(value) > 1 and tags.are_tags(value):
        return True
    numbers = [each for each in value[:3] if type(each) is int]
    is_named = bool(_PLACES.search(key))
    if numbers and is_named and all(0 <= number <= len(text) for number in numbers):
        return True
    if depth and len(numbers) > 1 and not key and _is_range(numbers[0], numbers[1], len(text)):
        return True
    return any(_points(key * is_named, each, text, sizes, depth + 1) for each in value)


def _edge_keys(values: dict[str, Any], length: int) -> list[str]:
    """Those such as `subj_start` and `subj_end`, if their values could be a range of the text."""
    numbers = {k: int(float(v)) for k, v in values.items() if WHOLE.fullmatch(_scalar(v))}
    starts = [key for key in numbers if _START.search(key) and not _END.search(key)]
    ends = [key for key in numbers if _END.search(key)]
    pairs = [(a, b) for a in starts for b in ends if _is_range(numbers[a], numbers[b], length)]
    pairs += [(key, key) for key in starts if key == "answer_start" or key.lower() == "offset"]
    return [key for pair in pairs for key in pair if numbers[key] <= length]


def _scalar(value: Any) -> str:
    return str(value) if isinstance(value, int | float | str) else ""


def _is_range(start: int, end: int, length: int) -> bool:
    return 0 <= start <= end <= length


def _is_marked_copy(value: str, text: str) -> bool:
    words = set(re.findall(r"\w+", text)) if _MARKED.search(value) else set()
    return bool(words) and words <= set(re.findall(r"\w+", value))
