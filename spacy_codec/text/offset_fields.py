"""Detecting the unknown fields of a record that refer to its text, and so not to a translation."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from ..records.record import CharSpan
from . import tags

WHOLE = re.compile(r"\d{1,12}(\.0)?")  # An integer, as any program may write it.
MIN_PER_TOKEN_ITEMS = 5  # A list of this many items is seldom as long as the sentence by chance.
MAX_DEPTH = 5  # The levels of nested lists and objects that are searched.
_UNIT = "(_?(token|word|char|byte|index|idx|pos))?$"
START = re.compile(rf"(?i)start|begin|offset$|^(from|first){_UNIT}")
END = re.compile(rf"(?i)end|stop|length|limit|^(to|last){_UNIT}")
# Keys whose value holds both a start and an end.
RANGE_KEY = re.compile(r"(?i)^pos$|position|span|offset|range|loc|ind(ex|ices)")
_LONE_START = re.compile(r"(?i)answer_start|^offset$|start_char|[- ]offset$|_start_index$")
_OFFSET_LIST = re.compile(r"(?i)span|offset|position|range|indices|_start$")
_PER_TOKEN = re.compile(r"(?i)tag|pos$|lemma|head|dep|feat|token|word|space|slot|seq|_ids$|box")
_UNPARSED_OFFSET = re.compile(r"""start(_offset)?["']\s*:""")  # In a cell that could not be parsed.
MAX_GROWTH = 4  # A parse of a text has at most this many words and tags for each of its words.
CHANCE_WORDS = 2  # Another field could share this many words with the text by chance.
MARKS = re.compile(r"\[.+\]|<.+>|\{.+\}|\$\w+\$")
_WORD = re.compile(r"[^\W_]+")
RELATIONS = re.compile(r"(?i)(relation|rel|triple|triplet|spo)(s|_?list|_?mentions)?|coreference")


@lru_cache(1)  # Each of a record's fields is compared with the same text.
def _words(text: str) -> list[re.Match[str]]:
    return list(_WORD.finditer(text))


def lists_spans(value: Any, text: str, spans: Sequence[CharSpan]) -> bool:
    """Return whether a string spells out every span with its label, as in `PER: Ada`."""
    if not (isinstance(value, str) and spans and re.search(r"[:=|\[<]", value)):
        return False
    parts = {part for span in spans for part in (span.label, text[span.start : span.end])}
    is_short = len(value) <= 2 * len(text) + sum(len(span.label) + 10 for span in spans)
    return is_short and value not in parts and all(part in value for part in parts)


def is_copy(value: Any, text: str, spans: Sequence[CharSpan] = ()) -> bool:
    """Return whether a value repeats the text: as it is, parsed, or with spans marked or masked."""
    if not isinstance(value, str) or not (found := _WORD.findall(value)):
        return False
    words = _words(text)
    if len(found) < len(words) and not spans:
        return False
    if len(found) > MAX_GROWTH * (len(words) + 1):  # It is another text, which may hold this one.
        return False
    inside = {at for span in spans for at in range(span.start, span.end)}
    outside = [word[0] for word in words if word.start() not in inside]
    is_marked = MARKS.search(value) and (outside or words)
    wanted = outside if outside and is_marked else [word[0] for word in words]
    rest = iter(found)
    return bool(is_marked or len(wanted) > CHANCE_WORDS) and all(word in rest for word in wanted)


def refers_to_text(key: str, value: Any, text: str, sizes: Collection[int], depth: int = 0) -> bool:
    """Return whether a value, or any nested in it, holds tags or offsets of the text.

    sizes: The lengths that a list would have if it had an item for each token.
    """
    if isinstance(value, str):
        is_tagged = len(items := value.split()) > 1 and tags.are_tags(items)
        is_repeated = depth > 0 and value == text and len(items) > CHANCE_WORDS
        return is_tagged or is_repeated or bool(_UNPARSED_OFFSET.search(value))
    if depth >= MAX_DEPTH or not value or not isinstance(value, dict | list | tuple):
        return False
    if isinstance(value, dict):
        inner = (
            refers_to_text(str(name), item, text, sizes, depth + 1) for name, item in value.items()
        )
        return bool(offset_keys(value, len(text))) or any(inner)
    if (
        _is_annotation_list(key, value)
        or _is_per_token(key, value, sizes)
        or _holds_offsets(key, value, len(text))
    ):
        return True
    inner_key = key if _OFFSET_LIST.search(key) else ""
    return any(refers_to_text(inner_key, item, text, sizes, depth + 1) for item in value)


def _is_per_token(key: str, items: Sequence[Any], sizes: Collection[int]) -> bool:
    """Return whether a list has an item for each token, flat or grouped by sentence."""
    if (
        all(isinstance(item, list | tuple) for item in items)
        and sum(map(len, items)) >= MIN_PER_TOKEN_ITEMS
    ):
        return len(items) in sizes or sum(map(len, items)) in sizes
    may_be_classes = key.lower() == "tags" and isinstance(items[0], str)
    is_significant = len(items) >= MIN_PER_TOKEN_ITEMS or (
        bool(_PER_TOKEN.search(key)) and not may_be_classes
    )
    return (len(items) in sizes and is_significant) or (len(items) > 1 and tags.are_tags(items))


def _holds_offsets(key: str, items: Sequence[Any], length: int) -> bool:
    """Return whether a list holds offsets, by its key or, if it has none, as a start and an end."""
    numbers = [item for item in items[:3] if type(item) is int]
    if key:
        return bool(numbers and _OFFSET_LIST.search(key)) and all(0 <= n <= length for n in numbers)
    return len(numbers) > 1 and _is_range(numbers[0], numbers[1], length)


def offset_keys(values: dict[str, Any], length: int) -> list[str]:
    """Return keys such as `subj_start` and `subj_end`, if their values could be a text range."""
    numbers = {str(k): int(float(v)) for k, v in values.items() if WHOLE.fullmatch(_scalar(v))}
    starts = [key for key in numbers if START.search(key) and not END.search(key)]
    ends = [key for key in numbers if END.search(key)]
    pairs = [(a, b) for a in starts for b in ends if _is_range(numbers[a], numbers[b], length)]
    pairs += [(key, key) for key in starts if _LONE_START.search(key)]
    return [key for pair in pairs for key in pair if numbers[key] <= length]


def _scalar(value: Any) -> str:
    return str(value) if isinstance(value, int | float | str) else ""


def _is_range(start: int, end: int, length: int) -> bool:
    return 0 <= start <= end <= length


def _is_annotation_list(key: str, items: Sequence[Any]) -> bool:
    return key == "spans" or (
        bool(RELATIONS.fullmatch(key)) and isinstance(items[0], dict | list | tuple)
    )
