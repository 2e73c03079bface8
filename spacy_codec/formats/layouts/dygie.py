"""DyGIE's documents. A span's `id_` is its old place, by which relations and events name it."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...records import relations
from ...records.record import ARGUMENT, RELATION, UNTYPED, Relation
from .. import records
from ..events import MENTIONS, TRIGGERS
from ..files import brief, require
from ..records import CharSpan, Json, RecordFields, Words
from ..resolver import ReadState

_LINKS = ("relations", "events", "clusters")  # The last is not listed by sentence.


def recognises(values: Json) -> bool:
    match values.get("sentences"):
        case [[str(), *_], *_]:
            return "ner" in values or "doc_key" in values
    return False


def is_labelled(values: Json) -> bool:
    return not values.keys().isdisjoint(("ner", *_LINKS))


def parse(values: Json, record: RecordFields, state: ReadState) -> Doc:
    sentences = _lists(values, "sentences")
    if not all(isinstance(word, str) for word in chain(*sentences)):
        raise CodecError("'sentences' must hold lists of strings.")
    words = Words(list(chain(*sentences)))
    mentions = [_named(item, words) for item in chain(*_lists(values, "ner"))]
    links = {key: _lists(values, key) for key in _LINKS if key in values}
    items = [item for key, lists in links.items() for item in _items(key, lists)]
    known = {mention.id for mention in mentions}
    for item in items:
        for place in _places(item):
            label, group = (item[1], TRIGGERS) if isinstance(item[1], str) else (UNTYPED, MENTIONS)
            if (mention := _named([*place, label], words)).id not in known:
                mentions.append(mention._replace(group=group))
                known.add(mention.id)
    for key in ("sentences", "ner", *links):
        values.pop(key, None)
    record["jsonl"]["links"] = links
    firsts = accumulate(map(len, sentences), initial=0)
    starts = [words.ranges[first][0] for first in firsts if first < len(words.words)]
    grouped = records.grouped(mentions, state.options.spans_key)
    return records.build(state.lang, words, record, grouped, sentence_starts=starts)


def _lists(values: Json, key: str) -> list[list[Any]]:
    found: list[Any] = require(values, key, list, [])
    if not all(isinstance(each, list) for each in found):
        raise CodecError(f"{key!r} must be a list of lists, not {brief(found)}.")
    return found


def _named(item: Any, words: Words) -> CharSpan:
    match item:
        case [int() as first, int() as last, str() as label, *_] if first <= last:
            if first >= 0 and last < len(words.words):
                return words.to_chars(CharSpan(first, last + 1, label, id=f"{first}-{last}"))
    raise CodecError(
        f"{brief(item)} is no span of the {len(words.words)} tokens. Give its first token and its "
        "last, counted from 0, and a label."
    )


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


def _ids(item: Any) -> list[str]:
    return [f"{first}-{last}" for first, last in _places(item)]


def _events(format_data: Json) -> list[Any]:
    events = chain(*format_data.get("links", {}).get("events", ()))
    return [event for event in events if event and isinstance(event[0], list | tuple)]


def relations_in(format_data: Json) -> Iterator[Relation]:
    for item in chain(*format_data["links"].get("relations", ())):
        head, child, *_ = _ids(item) * 2
        yield Relation(str([*item[4:], ""][0]), head, child, more={"rest": list(item[5:])})
    for number, (trigger, *arguments) in enumerate(_events(format_data)):
        for item in arguments:
            more = {"event": number, "rest": list(item[3:])}
            yield Relation(str([*item[2:], ""][0]), _ids(trigger)[0], _ids(item)[0], ARGUMENT, more)
    for cluster in format_data["links"].get("clusters", ()):
        yield from relations.chained(_ids(member)[0] for member in cluster)


def dump(doc: Doc, format_data: Json) -> tuple[Json, list[CharSpan]]:
    words = Words.of(doc)
    mentions, edges = (
        sorted(map(words.to_words, records.mentions_of(doc))),
        records.sentence_edges(doc, words),
    )
    now = {mention.id: [mention.start, mention.end - 1] for mention in mentions}
    links = [link.relation for link in records.links_of(doc, is_own=bool(format_data))]

    def by_sentence(items: list[Any], first: Any) -> list[list[Any]]:
        lists: list[list[Any]] = [[] for _ in edges[1:]]
        for item in items:
            lists[bisect_right(edges, first(item)) - 1].append(item)
        return lists

    def item_of(link: Relation) -> list[Any]:
        return [*now[link.child], link.label, *link.more.get("rest", ())]

    triggers = [(_ids(event[0])[0], event[0][1:]) for event in _events(format_data)]
    events: dict[object, list[Any]] = {
        n: [[now[id][0], *x]] for n, (id, x) in enumerate(triggers) if id in now
    }
    heads = {link.head for link in links if link.kind == ARGUMENT}
    for mention in (
        () if format_data else (x for x in mentions if x.group == TRIGGERS or x.id in heads)
    ):
        events[mention.id] = [[mention.start, mention.label]]
    first_events = {id: n for n, (id, _) in reversed(list(enumerate(triggers)))}
    for link in (each for each in links if each.kind == ARGUMENT):
        event = link.more.get("event", first_events.get(link.head, link.head))
        events.setdefault(event, [[now[link.head][0], ""]]).append(item_of(link))
    pairs = [[*now[each.head], *item_of(each)] for each in links if each.kind == RELATION]
    found = {
        "relations": by_sentence(pairs, lambda item: item[0]),
        "events": by_sentence(list(events.values()), lambda event: event[0][0]),
        "clusters": [[now[id] for id in cluster] for cluster in relations.clusters(links)],
    }
    typed = (x for x in mentions if x.label != UNTYPED and x.group != TRIGGERS)
    values: Json = (
        {} if "doc_key" in records.values_of(doc, {}) else {"doc_key": records.digest(doc)}
    )
    values["sentences"] = [words.words[start:end] for start, end in pairwise(edges)]
    found["ner"] = by_sentence([[a, b - 1, x] for a, b, x, *_ in typed], lambda item: item[0])
    had = records.record_of(doc).get("keys", ()) if format_data else ["ner"]
    return values | {
        key: found[key] for key in ("ner", *_LINKS) if any(found[key]) or key in had
    }, []
