"""DyGIE's documents. A span's `id_` is its old place, by which relations and events name it."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from .. import records
from ..events import MENTIONS, UNTYPED
from ..files import brief, need
from ..parsing import Parsing
from ..records import Json, Mention, Record, Words
from .gliner import mention_of

_LINKS = ("relations", "events", "clusters")  # The last is not listed by sentence.


def recognises(values: Json) -> bool:
    match values.get("sentences"):
        case [[str(), *_], *_]:
            return "ner" in values or "doc_key" in values
    return False


def parse(values: Json, record: Record, parsing: Parsing) -> Doc:
    sentences = _lists(values, "sentences")
    if not all(isinstance(word, str) for word in chain(*sentences)):
        raise CodecError("'sentences' must hold lists of strings.")
    words = Words(list(chain(*sentences)))
    mentions = [_named(item, words) for item in chain(*_lists(values, "ner"))]
    links = {key: _lists(values, key) for key in _LINKS if key in values}
    items = [item for key, lists in links.items() for item in _items(key, lists)]
    linked = [_named([*place, UNTYPED], words) for item in items for place in _places(item)]
    known = {mention.id for mention in mentions}
    mentions += dict.fromkeys(m._replace(group=MENTIONS) for m in linked if m.id not in known)
    for key in ("sentences", "ner", *links):
        values.pop(key, None)
    record["jsonl"]["links"] = links
    firsts = accumulate(map(len, sentences), initial=0)
    starts = [words.ranges[first][0] for first in firsts if first < len(words.words)]
    grouped = records.grouped(mentions, parsing.options.spans_key)
    return records.build(parsing.lang, words, record, grouped, sentence_starts=starts)


def _lists(values: Json, key: str) -> list[list[Any]]:
    found: list[Any] = need(values, key, list, [])
    if not all(isinstance(each, list) for each in found):
        raise CodecError(f"{key!r} must be a list of lists, not {brief(found)}.")
    return found


def _named(item: Any, words: Words) -> Mention:
    return mention_of(item, words)._replace(id=f"{item[0]}-{item[1]}")


def _items(key: str, lists: list[list[Any]]) -> Iterator[Any]:
    """Each relation, each trigger or argument of an event, or each member of a cluster."""
    for item in chain(*lists):
        yield from item if key == "events" and isinstance(item, list) else [item]


def _places(item: Any) -> list[tuple[int, int]]:
    match item:
        case [int() as a, int() as b, int() as c, int() as d, *_]:
            return [(a, b), (c, d)]
        case [int() as first, int() as last, *_]:
            return [(first, last)]
        case [int() as trigger, str(), *_]:
            return [(trigger, trigger)]
    raise CodecError(f"{brief(item)} names no tokens. Give its first and its last.")


def dump(doc: Doc, own: Json) -> tuple[Json, list[Mention]]:
    words = Words.of(doc)
    mentions = sorted(map(words.to_words, records.mentions_of(doc)))
    inner = {n for mention in mentions for n in range(mention.start + 1, mention.end)}
    opening = (Mention(token.idx, token.idx + 1, "") for token in doc if token.is_sent_start)
    firsts = {words.to_words(mention).start for mention in opening}
    edges = sorted({0, *firsts, len(words.words)} - inner)
    now = {mention.id: (mention.start, mention.end - 1) for mention in mentions}

    def moved(item: Any) -> list[Any] | None:
        places = [now.get(f"{first}-{last}") for first, last in _places(item)]
        if None in places:
            return None
        numbers = [number for place in places for number in place or ()]
        return (
            [numbers[0], *item[1:]]
            if isinstance(item[1], str)
            else numbers + list(item[len(numbers) :])
        )

    def by_sentence(items: list[Any], first: Any) -> list[list[Any]]:
        lists: list[list[Any]] = [[] for _ in edges[1:]]
        for item in items:
            lists[bisect_right(edges, first(item)) - 1].append(item)
        return lists

    entities = [[a, b - 1, label] for a, b, label, *_ in mentions if label != UNTYPED]
    values: Json = (
        {} if "doc_key" in records.values_of(doc, {}) else {"doc_key": records.digest(doc)}
    )
    values["sentences"] = [words.words[start:end] for start, end in pairwise(edges)]
    values["ner"] = by_sentence(entities, lambda item: item[0])
    for key, lists in own.get("links", {}).items():
        if key == "relations":
            values[key] = by_sentence(list(filter(None, map(moved, chain(*lists)))), lambda x: x[0])
        elif key == "events":
            events = [list(map(moved, event)) for event in chain(*lists) if event]
            as_read = [list(filter(None, event)) for event in events if event[0]]
            values[key] = by_sentence(as_read, lambda event: event[0][0])
        else:
            clusters = [list(filter(None, map(moved, cluster))) for cluster in lists]
            values[key] = [cluster for cluster in clusters if len(cluster) > 1]
    return values, []
