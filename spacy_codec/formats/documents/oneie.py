"""Events as OneIE, X-Gear and TextEE write them. A span's `id_` is its mention's or event's."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...records.record import ARGUMENT, RELATION, UNTYPED, Relation
from ...records.relations import chained, clusters
from .. import files, records
from ..events import ARGUMENTS, MENTIONS, TRIGGERS, with_links
from ..files import Entry, brief, require, require_words
from ..options import Options
from ..records import CharSpan, Json, RecordFields, Words

_LINKED = ("relation_mentions", "entity_coreference", "event_coreference")
_SUBWORDS = ("pieces", "token_lens")


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    return ((where, partial(_parse, x, lang)) for where, x in files.json_values(path, options))


def _parse(load: Callable[[], Any], lang: str) -> Doc:
    values = files.require_object(load())
    text_key = next((key for key in ("sentence", "text") if key in values), None)
    words = Words(require_words(values, "tokens"), require(values, text_key or "text", str, ""))
    entities, events = (
        require(values, f"{kind}_mentions", list, []) for kind in ("entity", "event")
    )
    mentions = [_mention(m, m, "entity_type", MENTIONS, words) for m in entities]
    ids = {mention.id for mention in mentions}
    mentions += [
        _mention(e, require(e, "trigger", dict), "event_type", TRIGGERS, words) for e in events
    ]
    if len({(mention.group, mention.id) for mention in mentions}) < len(mentions):
        raise CodecError("Two mentions or two events have the same id. Give each its own.")
    for argument in (a for event in events for a in require(event, "arguments", list, [])):
        if not isinstance(argument, dict) or str(argument.get("entity_id")) not in ids:
            raise CodecError(f"The argument {brief(argument)} names no entity mention. Add it.")
    starts = [
        require({"start": n}, "start", int) for n in require(values, "sentence_starts", list, [])
    ]
    format_data = {
        key: values[key] for key in ("entity_mentions", "event_mentions", *_LINKED) if key in values
    }
    as_read = {key: values[key] for key in (*_SUBWORDS, text_key) if key in values}
    record: RecordFields = {
        "meta": {
            key: value
            for key, value in values.items()
            if key not in (*format_data, *as_read, "tokens", "sentence_starts")
        },
        "keys": list(values),
        "verbatim": {"values": as_read},
        "oneie": {"links": format_data, "text_key": text_key},
    }
    offsets = [words.ranges[start][0] for start in starts if 0 <= start < len(words.ranges)]
    return records.build(lang, words, record, mentions, sentence_starts=offsets)


def _mention(owner: Any, span: Any, label_key: str, group: str, words: Words) -> CharSpan:
    start, end = require(span, "start", int), require(span, "end", int)
    if owner.get("id") in (None, ""):
        raise CodecError(f"'id' is missing from {brief(owner)}. Add it.")
    label = require(owner, label_key, str, "") or UNTYPED
    mention = words.to_chars(CharSpan(start, end, label, group, str(owner["id"])))
    found = words.text[mention.start : mention.end]
    # Tokenisers rewrite quotes and dashes, and ACE gives a whole mention's text with its head.
    ours, theirs = (_letters(text) for text in (found, require(span, "text", str, found)))
    if ours not in theirs:
        raise CodecError(
            f"Tokens {start} to {end} are {brief(found)}, not {brief(span['text'])}. "
            "Correct the offsets: they count tokens from 0, and the end is exclusive."
        )
    return mention


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def relations_in(links: Json) -> Iterator[Relation]:
    """None if a mention and an event share an id, as then only this format can tell them apart."""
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
    label = (
        link.get("relation_subtype") or link.get("relation_type") if isinstance(link, dict) else ""
    )
    return (
        [Relation(str(label or ""), ends[0], ends[1])] if len(ends := _members(link)) == 2 else []
    )


def _members(link: Any) -> list[str]:
    lists = link.values() if isinstance(link, dict) else [link]
    return [_id(x) for each in lists if isinstance(each, list | tuple) for x in each]


def _id(member: Any) -> str:
    return str(member.get("entity_id", member.get("id")) if isinstance(member, dict) else member)


def _standing(links: Json, doc: Doc) -> Json:
    """Without the links that were taken off the Doc though their spans stay."""
    if doc._.codec_relations is None:
        return links
    links, now = files.plain(links), [link.relation[:4] for link in records.links_of(doc)]
    for event in links.get("event_mentions") or ():
        if event.get("arguments"):
            event["arguments"] = [x for x in event["arguments"] if _argument(event, x)[:4] in now]
    if isinstance(pairs := links.get(_LINKED[0]), list):
        links[_LINKED[0]] = [x for x in pairs if all(each[:4] in now for each in _relation(x))]
    joined = clusters(Relation(*each) for each in now)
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

    A relabelled relation is among them, as `_standing` has removed it under its old label.
    """
    known = list(relations_in(links))
    added = [x for x in records.links_of(doc) if x.relation[:4] not in (y[:4] for y in known)]
    links = files.plain(links)

    def owner(mention: CharSpan) -> Json:
        """Return a span's entity or event. `_dump` gives a new one its offsets and its type."""
        is_trigger, span = mention.group == TRIGGERS, {"start": 0, "end": 0, "text": ""}
        listed = links.setdefault("event_mentions" if is_trigger else "entity_mentions", [])
        if all(str(each["id"]) != mention.id for each in listed):
            listed.append({"id": mention.id, **({"trigger": span} if is_trigger else span)})
        return next(each for each in listed if str(each["id"]) == mention.id)

    for mention in records.mentions_of(doc):
        if mention.id and mention.group in (TRIGGERS, MENTIONS):
            owner(mention)
    for relation, head, child in added:
        first, second = owner(head), owner(child)
        members = [
            {"entity_id": end["id"], "text": doc.text[mention.start : mention.end]}
            for end, mention in ((first, head), (second, child))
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
    doc = with_links(doc) if ARGUMENTS in doc.spans else doc
    record = records.record_of(doc)
    words, as_read = Words.of(doc), records.verbatim(doc).get("values")
    links = _with_added(_standing(record["oneie"]["links"], doc), doc)
    mentions = records.mentions_of(doc)
    found = {(mention.group, mention.id): mention for mention in mentions}

    def moved(span: Json, mention: CharSpan) -> Json:
        counted = words.to_words(mention)
        if as_read is not None and (span["start"], span["end"]) == counted[:2]:
            return span
        text = {"text": doc.text[mention.start : mention.end]} if "text" in span else {}
        return {**span, "start": counted.start, "end": counted.end, **text}

    def typed(owner: Json, key: str, mention: CharSpan) -> Json:
        return owner if mention.label == UNTYPED else {**owner, key: mention.label}

    spans: dict[str, Json | None] = {}  # By id: where each is now, or None if it is gone.
    entities, events = [], []
    for entity in links.get("entity_mentions") or ():
        mention = found.pop((MENTIONS, str(entity["id"])), None)
        spans[str(entity["id"])] = new = mention and moved(entity, mention)
        if mention and new:
            entities.append(typed(new, "entity_type", mention))
    triggers: dict[str, Json | None] = {}
    for event in links.get("event_mentions") or ():
        mention = found.pop((TRIGGERS, str(event["id"])), None)
        triggers[str(event["id"])] = new = mention and moved(event["trigger"], mention)
        if mention:
            event = {**typed(event, "event_type", mention), "trigger": new}
            if event.get("arguments"):
                event["arguments"] = _relink(event["arguments"], spans, as_read is None)
            events.append(event)
    values = {"tokens": words.words, "entity_mentions": entities, "event_mentions": events}
    for key in _LINKED:
        if key in links:
            ends = triggers if key == "event_coreference" else spans
            values[key] = _links(
                links[key], ends, as_read is None, whole=key == "relation_mentions"
            )
    if text_key := record["oneie"]["text_key"]:
        values[text_key] = doc.text
    if "sentence_starts" in record["keys"]:
        starts = (CharSpan(t.idx, t.idx + 1, "") for t in doc if t.is_sent_start)
        values["sentence_starts"] = sorted({words.to_words(start).start for start in starts})
    values = records.values_of(doc, {**values, **(as_read or {})})
    absent = {"entity_mentions", "event_mentions"} - set(links)
    return {k: v for k, v in values.items() if k not in absent}, list(found.values())


def _relink(members: Iterable[Any], spans: dict[str, Any], refresh: bool) -> list[Any]:
    """Leave out references to spans that are gone, and refresh what the others repeat of theirs."""
    result = []
    for member in members:
        is_object = isinstance(member, dict)
        span = spans.get(_id(member), {})
        if span is not None:
            repeated = ("text", "start", "end") if is_object and refresh else ()
            news = {key: span[key] for key in repeated if key in member and key in span}
            result.append({**member, **news} if news else member)
    return result


def _links(links: Any, spans: dict[str, Any], refresh: bool, whole: bool) -> Any:
    """Relations need their `whole` list of members; a coreference chain needs any one."""
    if not isinstance(links, list | tuple):
        return links
    result = []
    for link in links:
        holder = link if isinstance(link, dict) else {"": link}
        lists = {key: value for key, value in holder.items() if isinstance(value, list | tuple)}
        left = {key: _relink(members, spans, refresh) for key, members in lists.items()}
        if all(len(left[k]) == len(lists[k]) or (left[k] and not whole) for k in lists):
            result.append({**link, **left} if isinstance(link, dict) else left.get("", link))
    return result
