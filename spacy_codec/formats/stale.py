"""Fields that point into a record's text or repeat it, and so must not pass to its translation."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from ..projection.record import Mention
from ..segment.pointers import START, edge_keys, points

LITERAL = 100_000  # Characters. Python's parser takes much memory for more.
_ARRAY = re.compile(r"array\((\[[^][]*\])(?:,\s*dtype=\w+)?\)")
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s\[\]]+""")  # A string, or a number.
FEW = 2  # So many words could be another field's too, by chance.
_MARKS = re.compile(r"\[.+\]|<.+>|\{.+\}|\$\w+\$")
_WORD = re.compile(r"[^\W_]+")


def take(
    meta: dict[str, Any], text: str, sizes: Collection[int], spans: Sequence[Mention] = ()
) -> dict[str, Any]:
    """Take them out of a record's unknown fields. `sizes` are the ways to count its tokens."""
    keys = [key for key, value in meta.items() if points(key, decoded(value), text, sizes)]
    copies = [key for key, value in meta.items() if _is_copy(value, text, spans)]
    keys += edge_keys(meta, len(text))
    keys += [key for key in copies if not spans and _MARKS.search(meta[key])]
    for key in keys:
        warnings.warn(
            f"The field {key!r:.60} looks like labels or offsets, but is not read as spans, so it "
            "is left out once the text is translated. docs/formats.md lists what is read.",
            stacklevel=1,
        )
    return {key: meta.pop(key) for key in dict.fromkeys(keys + copies)}


def _is_copy(value: Any, text: str, spans: Sequence[Mention]) -> bool:
    """Whether it is the text again: as it stands, parsed, or with its spans marked or masked."""
    if not isinstance(value, str) or not (found := _WORD.findall(value)):
        return False
    words = list(_WORD.finditer(text))
    inside = {at for span in spans for at in range(span.start, span.end)}
    outside = [word[0] for word in words if word.start() not in inside]
    is_marked = _MARKS.search(value) and (outside or words)
    wanted = outside if outside and is_marked else [word[0] for word in words]
    rest = iter(found)
    return bool(is_marked or len(wanted) > FEW) and all(word in rest for word in wanted)


def holds_labels(meta: dict[str, Any], text: str) -> str | None:
    """The first field that plainly does. A lone `start` and `end` could be anything."""
    lists = (k for k, v in meta.items() if points(k, _lists_in(decoded(v)), text, ()))
    marked = (k for k, v in meta.items() if _is_copy(v, text, ()) and _MARKS.search(v))
    edges = (key for key in edge_keys(meta, len(text)) if re.search(r"[-_\d]|[a-z][A-Z]", key))
    edges = (key for key in edges if "time" not in key.lower())
    quotes = tuple(value for value in meta.values() if isinstance(value, str) and value.strip())
    offsets = ((k, str(v)) for k, v in meta.items() if START.search(k.strip()))
    quoted = (key for key, at in offsets if at.isdecimal() and text.startswith(quotes, int(at[:9])))
    return next(chain(lists, marked, edges, quoted), None)


def _lists_in(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: each for key, each in value.items() if isinstance(each, dict | list)}


def pruned(value: Any, text: str) -> Any:
    """Without whatever in it points into the text, or repeats it."""
    if isinstance(value, list):
        is_void = [isinstance(x, dict | list) and points("", x, text, ()) for x in value]
        return [pruned(each, text) for each, void in zip(value, is_void, strict=True) if not void]
    if not isinstance(value, dict):
        return value
    void = edge_keys(value, len(text))
    inner = {key: pruned(each, text) for key, each in value.items() if key not in void}
    return {
        key: each
        for key, each in inner.items()
        if not (points(key, each, text, ()) or _is_copy(each, text, ()))
    }


def decoded(cell: Any) -> Any:
    """The list or object that a table's cell spells, as JSON, Python or NumPy write it."""
    text = cell.strip() if isinstance(cell, str) else ""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return json.loads(json.dumps(ast.literal_eval(_as_python(text[:LITERAL]))))
    return cell


def _as_python(text: str) -> str:
    """NumPy writes `array([...])` within a list, and no commas between an array's items."""
    source = _ARRAY.sub(r"\1", text)
    items = _ITEM.findall(source)
    has_commas = any("," in item for item in items if item[0] not in "'\"")
    return f"[{', '.join(items)}]" if text[0] == "[" and not has_commas else source
