"""DyGIE documents. A span's `id_` is its original token range, which relations and events use."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...records import relations
from ...records.record import ARGUMENT, RELATION, UNTYPED, Relation
from .. import records
from ..files import brief, require
from ..records import MENTIONS, TRIGGERS, CharSpan, Json, RecordFields, Words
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
    spans = [_read_span(item, words) for item in chain(*_lists(values, "ner"))]
    links = {key: _lists(values, key) for key in _LINKS if key in values}
    items = [item for key, lists in links.items() for item in _items(key, lists)]
    known = {span.id for span in spans}
    for item in items:
        for token_range in _token_ranges(item):
            label, group = (item[1], TRIGGERS) if isinstance(item[1], str) else (UNTYPED, MENTIONS)
            if (span := _read_span([*token_range, label], words)).id not in known:
                spans.append(span._replace(group=group))
                known.add(span.id)
    for key in ("sentences", "ner", *links):
        values.pop(key, None)
    record["jsonl"]["links"] = links
    sentence_starts = accumulate(map(len, sentences), initial=0)
    starts = [words.ranges[first][0] for first in sentence_starts if first < len(words.words)]
    grouped = records.assign_groups(spans, state.options.spans_key)
    return records.build(state.lang, words, record, grouped, sentence_starts=starts)


def _lists(values: Json, key: str) -> list[list[Any]]:
    found: list[Any] = require(values, key, list, [])
    if not all(isinstance(each, list) for each in found):
        raise CodecError(f"{key!r} must be a list of lists, not {brief(found)}.")
    return found


def _read_span(item: Any, words: Words) -> CharSpan:
    """Parse a span's first token, last token and label. Its id is made from the two indices."""
    match item:
        case [int() as first, int() as last, str() as label, *_] if first <= last:
            if first >= 0 and last < len(words.words):
                return words.to_chars(CharSpan(first, last + 1, label, id=f"{first}-{last}"))
    raise CodecError(
        f"{brief(item)} is no span of the {len(words.words)} tokens. Give its first token and its "
        "last, counted from 0, and a label."
    )


def _items(key: str, lists: list[list[Any]]) -> Iterator[Any]:
    """Yield each relation, each trigger or argument of an event, or each member of a cluster."""
    for item in chain(*lists):
        yield from item if key == "events" and isinstance(item, list) else [item]


def _token_ranges(item: Any) -> list[tuple[int, int]]:
    """Return the inclusive token ranges that an item refers to."""
    match item:
        case [int() as a, int() as b, int() as c, int() as d, *_]:
            return [(a, b), (c, d)]
        case [int() as first, int() as last, *_]:
            return [(first, last)]
        case [int() as trigger, str(), *_]:
            return [(trigger, trigger)]
    raise CodecError(f"{brief(item)} names no tokens. Give its first and its last.")


def _ids(item: Any) -> list[str]:
    return [f"{first}-{last}" for first, last in _token_ranges(item)]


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
    spans = sorted(map(words.to_words, records.mentions_of(doc)))
    boundaries = records.sentence_boundaries(doc, words)
    ranges = {span.id: [span.start, span.end - 1] for span in spans}
    links = [link.relation for link in records.links_of(doc, same_layout=bool(format_data))]

    def by_sentence(items: list[Any], first: Any) -> list[list[Any]]:
        lists: list[list[Any]] = [[] for _ in boundaries[1:]]
        for item in items:
            lists[bisect_right(boundaries, first(item)) - 1].append(item)
        return lists

    def item_of(link: Relation) -> list[Any]:
        return [*ranges[link.child], link.label, *link.more.get("rest", ())]

    triggers = [(_ids(event[0])[0], event[0][1:]) for event in _events(format_data)]
    events: dict[object, list[Any]] = {
        n: [[ranges[id][0], *rest]] for n, (id, rest) in enumerate(triggers) if id in ranges
    }
    heads = {link.head for link in links if link.kind == ARGUMENT}
    if not format_data:  # The record comes from another format, so all its events are new.
        for span in spans:
            if span.group == TRIGGERS or span.id in heads:
                events[span.id] = [[span.start, span.label]]
    first_events = {id: n for n, (id, _) in reversed(list(enumerate(triggers)))}
    for link in (link for link in links if link.kind == ARGUMENT):
        event = link.more.get("event", first_events.get(link.head, link.head))
        events.setdefault(event, [[ranges[link.head][0], ""]]).append(item_of(link))
    pairs = [[*ranges[link.head], *item_of(link)] for link in links if link.kind == RELATION]
    found = {
        "relations": by_sentence(pairs, lambda item: item[0]),
        "events": by_sentence(list(events.values()), lambda event: event[0][0]),
        "clusters": [[ranges[id] for id in cluster] for cluster in relations.clusters(links)],
    }
    entities = (span for span in spans if span.label != UNTYPED and span.group != TRIGGERS)
    has_doc_key = "doc_key" in records.output_fields(doc, {})
    values: Json = {} if has_doc_key else {"doc_key": records.digest(doc)}
    values["sentences"] = [words.words[start:end] for start, end in pairwise(boundaries)]
    found["ner"] = by_sentence(
        [[a, b - 1, label] for a, b, label, *_ in entities], lambda item: item[0]
    )
    original_keys = records.record_of(doc).get("keys", ()) if format_data else ["ner"]
    values |= {
        key: found[key] for key in ("ner", *_LINKS) if any(found[key]) or key in original_keys
    }
    return values, []
