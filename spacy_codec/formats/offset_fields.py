"""Removing unknown fields that hold offsets into a record's text, or a copy of that text.

Such fields are wrong for the translation, so they must not pass through to it.
"""

import ast
import json
import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from ..records.record import CharSpan
from ..text.offset_fields import MARKS, is_copy, lists_spans, offset_keys, refers_to_text

MAX_LITERAL = 100_000  # Characters. Python's parser needs much memory for longer literals.
_ARRAY = re.compile(r"array\((\[[^][]*\])(?:,\s*dtype=\w+)?\)")
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s\[\]]+""")  # A string, or a number.


def take(
    meta: dict[str, Any], text: str, token_counts: Collection[int], spans: Sequence[CharSpan] = ()
) -> dict[str, Any]:
    """Remove such fields from `meta`, and return them.

    token_counts: The number of tokens in the text, under each plausible tokenisation.
    """
    suspicious = [
        key
        for key, value in meta.items()
        if refers_to_text(key, decoded(value), text, token_counts)
    ]
    copies = [key for key, value in meta.items() if is_copy(value, text, spans)]
    suspicious += offset_keys(meta, len(text))
    suspicious += [key for key in copies if not spans and MARKS.search(meta[key])]
    copies += [key for key, value in meta.items() if lists_spans(value, text, spans)]
    for key in suspicious:
        warnings.warn(
            f"The field {key!r:.60} looks like labels or offsets, but is not read as spans, so it "
            "is left out once the text is translated. docs/formats.md lists what is read.",
            stacklevel=1,
        )
    return {key: meta.pop(key) for key in dict.fromkeys(suspicious + copies)}


def pruned(value: Any, text: str, removed: list[str]) -> Any:
    """Return a JSON value without the parts that refer to the text. Add their keys to `removed`."""
    if isinstance(value, list):
        kept = [
            x for x in value if not (isinstance(x, dict | list) and refers_to_text("", x, text, ()))
        ]
        if len(kept) < len(value):
            removed.append("*")
        return [pruned(each, text, removed) for each in kept]
    if not isinstance(value, dict):
        return value
    with_offsets, rest = offset_keys(value, len(text)), {}
    for key, member in value.items():
        removed_within: list[str] = []
        member = pruned(member, text, removed_within)
        if key in with_offsets or refers_to_text(key, member, text, ()) or is_copy(member, text):
            removed.append(key)
        else:
            rest[key] = member
            removed += (f"{key}.{name}" for name in removed_within)
    return rest


def decoded(cell: Any) -> Any:
    """Return the list or object that a cell holds as JSON, Python or NumPy, or else the cell."""
    text = cell.strip() if isinstance(cell, str) else ""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return json.loads(json.dumps(ast.literal_eval(_as_python(text[:MAX_LITERAL]))))
    return cell


def _as_python(text: str) -> str:
    """Convert NumPy's syntax, with `array([...])` and no commas between items, to Python's."""
    source = _ARRAY.sub(r"\1", text)
    items = _ITEM.findall(source)
    has_commas = any("," in item for item in items if item[0] not in "'\"")
    return f"[{', '.join(items)}]" if text[0] == "[" and not has_commas else source
