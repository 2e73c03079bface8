"""Detecting labels that no layout reads, so that a labelled file is not taken for plain text."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from statistics import mean
from typing import Any

from ...errors import CodecError
from ...text import tags
from ...text.offset_fields import MARKS, START, is_copy, offset_keys
from .. import offset_fields
from ..files import brief
from ..lines.text import labelled_line
from ..records import Json
from ..resolver import converted, on_word_boundaries
from .find_spans import SUGGESTED
from .infer_offsets import MIN_SHARE
from .paths import ANY, get, joined, members, steps_of, walk

RARE = 0.1  # A field in no more than this share of the records may look like labels by chance.
NODES = 2000  # This many of a record's values are examined, as each is compared with its text.
DEPTH = 8  # Levels of nesting that are searched.
_LABEL_KEY = re.compile(
    r"(?i)entit|answer|aspect|term|span|select|target|trigger|arg|mention|slot|tripl|opinion|relat"
    r"|^(h|t|head|tail|subj\w*|obj\w*)\.|\.(subj|obj)"
)
_OFFSET_KEY = re.compile(r"(?i)span|offset|range|pos(itions?)?\b|indices|\*$")
_NO_LABELS = re.compile(rf"(?i:^(\w*_)?(token|word|sent|unannotated))|{SUGGESTED.pattern}")


def refuse_labels(sample: Sequence[Json], key: str) -> None:
    """Raise an error if the records seem to hold labels. `key` is the text's path, if known."""
    key = key or _likeliest_text(sample[0])
    votes, examples = defaultdict[str, list[bool]](list), dict[str, Any]()
    for values in sample:
        text, tokens = _text_at(values, key)
        for path, value in islice(_nodes(values), NODES):
            if path != key and (vote := _marks_text(path, value, text, tokens)) is not None:
                votes[path].append(vote)
                examples.setdefault(path, value)
    common = (path for path in votes if len(votes[path]) > RARE * len(sample))
    found = [path for path in common if mean(votes[path]) >= MIN_SHARE]
    texts = (get(values, key) for values in sample)
    marked = [text for text in texts if isinstance(text, str) and labelled_line([text])]
    if found:
        seen = f"The field {found[0]!r:.60}" if found[0] else "A record"
        seen += f" holds labels, such as {brief(examples[found[0]])}"
    elif 2 * len(marked) > len(sample):
        seen = f"The text holds labels, as in {brief(marked[0])}"
    else:
        return
    layout = {"tokens" if isinstance(get(sample[0], key), list) else "text": key}
    remedy = "Describe it with --layout, as docs/layouts.md shows."
    if spans := len(found) == 1 and _quote_spec(found[0], examples[found[0]], get(sample[0], key)):
        remedy = f"To take it as the spans, add --layout '{json.dumps(layout | {'spans': spans})}'."
    if key:
        remedy += f" To read only the text, add --layout '{json.dumps(layout)}'."
    raise CodecError(f"{seen}, in a layout that is not known. {remedy}")


def _quote_spec(path: str, example: Any, text: Any) -> Json | None:
    """Return the span spec for a field that quotes a part of the text, or lists such quotes."""
    if not (isinstance(example, str) and isinstance(text, str) and example in text):
        return None
    _, *rest = steps_of(path)
    if not rest:
        return {"quote": path}
    return {"at": path, "quote": "."} if rest == [ANY] else None


def _nodes(values: Json) -> Iterator[tuple[str, Any]]:
    """Yield each value in a record that could be a label, with its path."""
    for path, value in walk(values, DEPTH, parse=offset_fields.decoded, is_leaf=_NO_LABELS.search):
        if not _NO_LABELS.search(path):
            yield path, value
        elif isinstance(value, list) and not SUGGESTED.search(path):
            yield from _columns_of_tags(value, path)


def _columns_of_tags(tokens: list[Any], path: str) -> Iterator[tuple[str, Any]]:
    """Yield each column of tags in a list of tokens that are objects or pairs."""
    for key, _ in members(tokens[0] if tokens else None):
        column = [get(token, joined(key)) for token in tokens]
        if tags.are_tags(column) and set(column) != {"O"}:
            yield f"{path}.{ANY}.{joined(key)}", column


def _likeliest_text(values: Json) -> str:
    """Return the path of the longest string or list of words, if one is as long as a sentence."""

    def found(value: Any, path: str) -> Iterator[tuple[int, str]]:
        is_words = isinstance(value, list) and len(value) > 2 and all(type(x) is str for x in value)
        is_sentence = isinstance(value, str) and len(value) > 2 * len(value.split()) > 4
        if is_words or is_sentence:
            yield len(" ".join(value) if is_words else value), path
        for key, member in () if is_words or path.count(".") > 3 else islice(members(value), 50):
            yield from found(member, f"{path}.{joined(key)}".removeprefix("."))

    return max(found(values, ""), key=lambda each: each[0], default=(0, ""))[1]


def _text_at(values: Json, key: str) -> tuple[str, int]:
    """Return the text at a path, and its number of tokens, which is 0 unless it is a list."""
    text = get(values, key) if key else ""
    return (" ".join(map(str, text)), len(text)) if isinstance(text, list) else (str(text or ""), 0)


def _first_numbers(values: Json) -> Json:
    """Return the first of each list of numbers, such as `starts` and `ends` side by side."""
    lists = ((key, value) for key, value in values.items() if isinstance(value, list) and value)
    return {key: value[0] for key, value in lists if type(value[0]) is int}


def _marks_text(path: str, value: Any, text: str, tokens: int) -> bool | None:
    """Return whether a value marks a part of the text, or None if its kind of value never could."""

    def is_span(start: int, end: int) -> bool:
        is_part = start <= end and end - start < len(text) - 1
        conventions = ["", "inclusive", *(["utf8"] if "byte" in str(value).lower() else [])]
        covers_words = any(
            on_word_boundaries(text, converted(text, start, end, x)) for x in conventions
        )
        covers_tokens = tokens > 0 and end <= tokens
        return is_part and (covers_words or covers_tokens)

    match value:
        case dict() if keys := offset_keys(value, max(len(text), 10**9))[:2]:
            start, end = (int(float(value[key])) for key in keys)
            quotes = tuple(
                x for x in value.values() if isinstance(x, str) and x.strip() and x != text
            )
            is_quoted = any(
                text.startswith(quote, start)
                and on_word_boundaries(text, (start, start + len(quote)))
                for quote in quotes
            )
            if not (start or is_quoted):  # A start of 0 fits any text, so it shows nothing.
                return None
            return is_quoted or (keys[0] != keys[1] and is_span(start, end))
        case dict() if keys := offset_keys(firsts := _first_numbers(value), len(text))[:2]:
            start, end = (firsts[key] for key in keys)
            return is_span(start, end) if start and keys[0] != keys[1] else None
        case [int(start), int(), int(), *_] if _OFFSET_KEY.search(path) and value[2] == start + 2:
            run = takewhile(lambda each: each[0] == each[1], enumerate(value, start))
            return is_span(start, start + len(list(run)) - 1)  # It lists every character or token.
        case [int(start)] if START.search(path) and start:
            return start < len(text) and on_word_boundaries(text, (start, len(text)))
        case [int(start), int(end), *_] if _OFFSET_KEY.search(path):
            return is_span(start, end)
        case list() | str() if tags.are_tags(
            items := value.split() if type(value) is str else value
        ):
            return True if len(items) > 1 else None
        case str() if _OFFSET_KEY.search(path) and (
            found := re.match(r"(\d{1,9})[:-](\d{1,9})\b", value)
        ):
            return is_span(int(found[1]), int(found[2]))
        case str() if is_copy(value, text):
            return (
                bool(MARKS.search(value) or re.search(r"[\\/|=][OBI]\b", value)) and value != text
            )
        case str() if _LABEL_KEY.search(path) and value.strip():
            is_quote = re.search(rf"(?<![A-Za-z]){re.escape(value)}(?![A-Za-z])", text)
            return bool(is_quote or MARKS.search(value))
    return None
