"""Fields that point into a record's text or repeat it, and so must not pass to its translation."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from ..records.record import CharSpan
from ..text.offset_fields import MARKS, is_copy, lists_spans, offset_keys, refers_to_text

LITERAL = 100_000  # Characters. Python's parser takes much memory for more.
_ARRAY = re.compile(r"array\((\[[^][]*\])(?:,\s*dtype=\w+)?\)")
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s\[\]]+""")  # A string, or a number.


def take(
    meta: dict[str, Any], text: str, sizes: Collection[int], spans: Sequence[CharSpan] = ()
) -> dict[str, Any]:
    """Take them out of a record's unknown fields. `sizes` are the ways to count its tokens."""
    keys = [key for key, value in meta.items() if refers_to_text(key, decoded(value), text, sizes)]
    copies = [key for key, value in meta.items() if is_copy(value, text, spans)]
    keys += offset_keys(meta, len(text))
    keys += [key for key in copies if not spans and MARKS.search(meta[key])]
    copies += [key for key, value in meta.items() if lists_spans(value, text, spans)]
    for key in keys:
        warnings.warn(
            f"The field {key!r:.60} looks like labels or offsets, but is not read as spans, so it "
            "is left out once the text is translated. docs/formats.md lists what is read.",
            stacklevel=1,
        )
    return {key: meta.pop(key) for key in dict.fromkeys(keys + copies)}


def pruned(value: Any, text: str, gone: list[str]) -> Any:
    """Without whatever in it points into the text, or repeats it. `gone` gets the keys of that."""
    if isinstance(value, list):
        kept = [
            x for x in value if not (isinstance(x, dict | list) and refers_to_text("", x, text, ()))
        ]
        gone += ["*"] * (len(kept) < len(value))
        return [pruned(each, text, gone) for each in kept]
    if not isinstance(value, dict):
        return value
    void, rest = offset_keys(value, len(text)), {}
    for key, member in value.items():
        within: list[str] = []
        member = pruned(member, text, within)
        if key in void or refers_to_text(key, member, text, ()) or is_copy(member, text):
            gone.append(key)
        else:
            rest[key] = member
            gone += (f"{key}.{name}" for name in within)
    return rest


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
