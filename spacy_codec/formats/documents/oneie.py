"""Events as OneIE, X-Gear and TextEE write them. A span's `id_` is its mention's or event's id."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from spacy.tokens import Doc, Span

from ...errors import CodecError
from ...records.record import ARGUMENT, RELATION, UNTYPED, Relation
from ...records.relations import chained, clusters
from .. import files, records
from ..files import Entry, brief, require, require_words
from ..options import Options
from ..records import ARGUMENTS, MENTIONS, TRIGGERS, CharSpan, Json, RecordFields, Words

_LINKED = ("relation_mentions", "entity_coreference", "event_coreference")
_SUBWORDS = ("pieces", "token_lens")


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    for where, load in files.json_values(path, options):
        yield where, partial(_parse, load, lang)


def _parse(load: Callable[[], Any], lang: str) -> Doc:
    values = files.require_object(load())
    text_key = next((key for key in ("sentence", "text") if key in values), None)
    words = Words(require_words(values, "tokens"), require(values, text_key or "text", str, ""))
    entities, events = (
        require(values, f"{kind}_mentions", list, []) for kind in ("entity", "event")
    )
    spans = [_read_span(m, m, "entity_type", MENTIONS, words) for m in entities]
    ids = {span.id for span in spans}
    spans += [
        _read_span(e, require(e, "trigger", dict), "event_type", TRIGGERS, words) for e in events
    ]
    if len({(span.group, span.id) for span in spans}) < len(spans):
        raise CodecError("Two mentions or two events have the same id. Give each its own.")
    for argument in (a for event in events for a in require(event, "arguments", list, [])):
        if not isinstance(argument, dict) or str(argument.get("entity_id")) not in ids:
            raise CodecError(f"The argument {brief(argument)} names no entity mention. Add it.")
    starts = [
        require({"start": n}, "start", int) for n in require(values, "sentence_starts", list, [])
    ]
    links = {
        key: values[key] for key in ("entity_mentions", "event_mentions", *_LINKED) if key in values
    }
    as_read = {key: values[key] for key in (*_SUBWORDS, text_key) if key in values}
    record: RecordFields = {
        "meta": {
            key: value
            for key, value in values.items()
            if key not in (*links, *as_read, "tokens", "sentence_starts")
        },
        "keys": list(values),
        "verbatim": {"values": as_read},
        "oneie": {"links": links, "text_key": text_key},
    }
    offsets = [words.ranges[start][0] for start in starts if 0 <= start < len(words.ranges)]
    return records.build(lang, words, record, spans, sentence_starts=offsets)


def _read_span(owner: Any, item: Any, label_key: str, group: str, words: Words) -> CharSpan:
    """Parse an entity mention or trigger. `owner` has its id and label, and `item` its offsets."""
    start, end = require(item, "start", int), require(item, "end", int)
    if owner.get("id") in (None, ""):
        raise CodecError(f"'id' is missing from {brief(owner)}. Add it.")
    label = require(owner, label_key, str, "") or UNTYPED
    span = words.to_chars(CharSpan(start, end, label, group, str(owner["id"])))
    found = words.text[span.start : span.end]
    # Tokenisers rewrite quotes and dashes, and ACE gives a whole mention's text with its head.
    covered, quoted = (_letters(text) for text in (found, require(item, "text", str, found)))
    if covered not in quoted:
        raise CodecError(
            f"Tokens {start} to {end} are {brief(found)}, not {brief(item['text'])}. "
            "Correct the offsets: they count tokens from 0, and the end is exclusive."
        )
    return span


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def relations_in(links: Json) -> Iterator[Relation]:
    """Yield the arguments, relations and coreference links of a record.

    Nothing is yielded if a mention and an event share an id, as a Doc could not tell them apart.
    """
    entities, events = (links.get(f"{kind}_mentions") or () for kind in ("entity", "event"))
    if not {str(x["id"]) for x in entities}.isdisjoint(str(x["id"]) for x in events):
        return
    for event in events:
        yield from (_argument(event, each) for each in event.get("arguments") or ())
    for key in _LINKED:
        for link in links[key] if isinstance(links.get(key), list | tuple) else ():
            yield from _relation(link) if key == _LINKED[0] else chained(_members(link))


def _argument(event: Json, argument: Json) -> Relation:
    role = str(argument.get("role", ""))
    return Relation(role, str(event["id"]), str(argument["entity_id"]), ARGUMENT)


def _relation(link: Any) -> list[Relation]:
    """Return a list with the relation, or an empty list if the link does not have two ends."""
    label = ""
    if isinstance(link, dict):
        label = link.get("relation_subtype") or link.get("relation_type") or ""
    ends = _members(link)
    return [Relation(str(label), ends[0], ends[1])] if len(ends) == 2 else []


def _members(link: Any) -> list[str]:
    """Return the ids that a relation or a coreference chain refers to."""
    lists = link.values() if isinstance(link, dict) else [link]
    return [_id(x) for each in lists if isinstance(each, list | tuple) for x in each]


def _id(member: Any) -> str:
    return str(member.get("entity_id", member.get("id")) if isinstance(member, dict) else member)


def _without_removed(links: Json, doc: Doc) -> Json:
    """Return the record's links without those that have been removed from the Doc."""
    if doc._.codec_relations is None:
        return links
    links, current = files.json_copy(links), [link.relation[:4] for link in records.links_of(doc)]
    for event in links.get("event_mentions") or ():
        if event.get("arguments"):
            event["arguments"] = [
                x for x in event["arguments"] if _argument(event, x)[:4] in current
            ]
    if isinstance(pairs := links.get(_LINKED[0]), list):
        links[_LINKED[0]] = [x for x in pairs if all(each[:4] in current for each in _relation(x))]
    joined = clusters(Relation(*each) for each in current)
    for key in (key for key in _LINKED[1:] if isinstance(links.get(key), list)):
        for link in links[key]:
            ids = set(_members(link))
            largest = max((ids.intersection(each) for each in joined), key=len, default=set())
            lists = link.values() if isinstance(link, dict) else [link]
            for members in (each for each in lists if isinstance(each, list) and largest):
                members[:] = [each for each in members if _id(each) in largest]
    return links


def _with_added(links: Json, doc: Doc) -> Json:
    """Add the Doc's triggers, mentions and relations that the record lacked.

    A relabelled relation is among them, as `_without_removed` has removed it under its old label.
    """
    known = list(relations_in(links))
    added = [x for x in records.links_of(doc) if x.relation[:4] not in (y[:4] for y in known)]
    links = files.json_copy(links)

    def owner(span: CharSpan) -> Json:
        """Return a span's entity or event. `_dump` gives a new one its offsets and its type."""
        is_trigger, placeholder = span.group == TRIGGERS, {"start": 0, "end": 0, "text": ""}
        listed = links.setdefault("event_mentions" if is_trigger else "entity_mentions", [])
        if all(str(each["id"]) != span.id for each in listed):
            listed.append(
                {"id": span.id, **({"trigger": placeholder} if is_trigger else placeholder)}
            )
        return next(each for each in listed if str(each["id"]) == span.id)

    for span in records.mentions_of(doc):
        if span.id and span.group in (TRIGGERS, MENTIONS):
            owner(span)
    for relation, head, child in added:
        first, second = owner(head), owner(child)
        members = [
            {"entity_id": end["id"], "text": doc.text[span.start : span.end]}
            for end, span in ((first, head), (second, child))
        ]
        if relation.kind == ARGUMENT:
            first.setdefault("arguments", []).append(members[1] | {"role": relation.label})
        elif relation.kind == RELATION:
            label = {"relation_type": relation.label.partition(":")[0]}
            label |= {"relation_subtype": relation.label} if ":" in relation.label else {}
            arguments = [each | {"role": f"Arg-{n}"} for n, each in enumerate(members, 1)]
            pair = {"id": f"{head.id}-{child.id}-{relation.label}", **label, "arguments": arguments}
            links.setdefault(_LINKED[0], []).append(pair)
        elif not any(set(relation.ends) <= set(each) for each in clusters(relations_in(links))):
            key, name = (
                (_LINKED[2], "events") if head.group == TRIGGERS else (_LINKED[1], "entities")
            )
            pair = {
                "id": f"{head.id}-{child.id}",
                name: [{"id": first["id"]}, {"id": second["id"]}],
            }
            links.setdefault(key, []).append(pair)
    return links


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    with files.create(path) as file:
        for doc in docs:
            values, lost = _dump(doc)
            file.write(files.to_json(values) + "\n")
            yield from lost


def _dump(doc: Doc) -> tuple[Json, list[CharSpan]]:
    if "oneie" not in records.record_of(doc):
        raise CodecError("Only records read from an event file can be written as one. Use .jsonl.")
    doc = _with_event_links(doc) if ARGUMENTS in doc.spans else doc
    record = records.record_of(doc)
    words, as_read = Words.of(doc), records.verbatim(doc).get("values")
    links = _with_added(_without_removed(record["oneie"]["links"], doc), doc)
    spans = records.mentions_of(doc)
    found = {(span.group, span.id): span for span in spans}

    def moved(item: Json, span: CharSpan) -> Json:
        counted = words.to_words(span)
        if as_read is not None and (item["start"], item["end"]) == counted[:2]:
            return item
        text = {"text": doc.text[span.start : span.end]} if "text" in item else {}
        return {**item, "start": counted.start, "end": counted.end, **text}

    def typed(owner: Json, key: str, span: CharSpan) -> Json:
        return owner if span.label == UNTYPED else {**owner, key: span.label}

    entity_items: dict[str, Json | None] = {}  # Each entity by its id, or None if it was lost.
    entities, events = [], []
    for entity in links.get("entity_mentions") or ():
        span = found.pop((MENTIONS, str(entity["id"])), None)
        entity_items[str(entity["id"])] = new = span and moved(entity, span)
        if span and new:
            entities.append(typed(new, "entity_type", span))
    trigger_items: dict[str, Json | None] = {}
    for event in links.get("event_mentions") or ():
        span = found.pop((TRIGGERS, str(event["id"])), None)
        trigger_items[str(event["id"])] = new = span and moved(event["trigger"], span)
        if span:
            event = {**typed(event, "event_type", span), "trigger": new}
            if event.get("arguments"):
                event["arguments"] = _relink(event["arguments"], entity_items, as_read is None)
            events.append(event)
    values = {"tokens": words.words, "entity_mentions": entities, "event_mentions": events}
    for key in _LINKED:
        if key in links:
            ends = trigger_items if key == "event_coreference" else entity_items
            values[key] = _links(
                links[key], ends, as_read is None, needs_all=key == "relation_mentions"
            )
    if text_key := record["oneie"]["text_key"]:
        values[text_key] = doc.text
    if "sentence_starts" in record["keys"]:
        starts = (CharSpan(t.idx, t.idx + 1, "") for t in doc if t.is_sent_start)
        values["sentence_starts"] = sorted({words.to_words(start).start for start in starts})
    values = records.output_fields(doc, {**values, **(as_read or {})})
    absent = {"entity_mentions", "event_mentions"} - set(links)
    return {k: v for k, v in values.items() if k not in absent}, list(found.values())


def _relink(members: Iterable[Any], spans: dict[str, Any], refresh: bool) -> list[Any]:
    """Drop references to lost spans. With `refresh`, update the others' text and offsets."""
    result = []
    for member in members:
        is_object = isinstance(member, dict)
        span = spans.get(_id(member), {})
        if span is not None:
            repeated = ("text", "start", "end") if is_object and refresh else ()
            news = {key: span[key] for key in repeated if key in member and key in span}
            result.append({**member, **news} if news else member)
    return result


def _links(links: Any, spans: dict[str, Any], refresh: bool, needs_all: bool) -> Any:
    """Return the links that survive. A relation `needs_all` its members, and a chain needs one."""
    if not isinstance(links, list | tuple):
        return links
    result = []
    for link in links:
        holder = link if isinstance(link, dict) else {"": link}
        lists = {key: value for key, value in holder.items() if isinstance(value, list | tuple)}
        left = {key: _relink(members, spans, refresh) for key, members in lists.items()}
        if all(len(left[k]) == len(lists[k]) or (left[k] and not needs_all) for k in lists):
            result.append({**link, **left} if isinstance(link, dict) else left.get("", link))
    return result


def _with_event_links(doc: Doc) -> Doc:
    """Return a copy of a Doc with its `arguments` group converted to mentions and event links.

    A pipeline gives events as span groups alone: `triggers`, labelled with the event type, and
    `arguments`, labelled with the role. An argument has the `id_` of its trigger, and stays in its
    group if there is no such trigger.
    """
    doc = doc.copy()
    doc._.codec_relations = None
    spans: dict[str, Span] = {}
    events: dict[str, Json] = {}
    triggers = list(doc.spans.get(TRIGGERS, ()))
    for number, trigger in enumerate(triggers):
        if not trigger.id_ or trigger.id_ in events:
            trigger.id_ = f"#{number}"
        fields = {
            "id": trigger.id_,
            "event_type": trigger.label_,
            "trigger": _offsets(trigger),
        }
        events[trigger.id_] = {**fields, "arguments": []}
    for span in doc.spans[ARGUMENTS]:
        if event := events.get(span.id_):
            id = f"{span.start}_{span.end}"
            spans[id] = Span(doc, span.start, span.end, UNTYPED, span_id=id)
            event["arguments"].append({"entity_id": id, "role": span.label_, "text": span.text})
    doc.spans[ARGUMENTS] = [span for span in doc.spans[ARGUMENTS] if span.id_ not in events]
    doc.spans[TRIGGERS], doc.spans[MENTIONS] = triggers, list(spans.values())
    format_data = records.record_of(doc)["oneie"]
    emptied: Json = {key: [] for key in format_data["links"]}  # The old links no longer apply.
    format_data["links"] = emptied | {
        "entity_mentions": [{"id": id, **_offsets(span)} for id, span in spans.items()],
        "event_mentions": list(events.values()),
    }
    return doc


def _offsets(span: Span) -> Json:
    return {"start": span.start, "end": span.end, "text": span.text}
