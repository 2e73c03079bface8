"""Reading and writing a record by the description of its layout.

What the description does not name passes through. A translation is written into the record's
`frame`, which is what is left of it without its text, spans and relations.
"""

import zlib
from collections import defaultdict
from itertools import accumulate, chain, pairwise
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...projection import relations
from ...projection.record import COREFERENCE, ENTS, Mention
from .. import records, stale
from ..files import brief, need_words, plain
from ..parsing import Parsing
from ..records import Json, Record, Words
from . import guessing, linking, paths
from .description import Description, SpanList
from .paths import CLUSTER, LABEL, QUOTE, get, matches, put, steps_of
from .ruler import Ruler, name_at, put_name, unmarked, value_at


def parse(values: Json, record: Record, own: Json, layout: Description, parsing: Parsing) -> Doc:
    """Build the Doc, taking what it holds out of `values`. `own` gets what writing needs."""
    opened, own["packed"] = guessing.unpacked(values)
    ruler = _ruler(layout, opened)
    for at in [each.at for each in layout.spans] + [each.at for each in layout.relations or ()]:
        if odd := [
            holder for _, holder in _holders(opened, at) if not isinstance(holder, list | dict)
        ]:
            raise CodecError(f"{at!r} must be a list, not {brief(odd[0])}. Correct it.")
    listed = [
        (each, *found) for each in layout.spans for found in matches(opened, steps_of(each.at))
    ]
    records.check_size(len(ruler.text), len(listed))
    mentions = linking.with_ids([_mention(*each, ruler, parsing) for each in listed])
    own["items"], clusters, gone = {}, defaultdict(list), list[str]()
    for mention, (spans, way, item) in zip(mentions, listed, strict=True):
        own["items"][mention.id] = _template(spans, way, item, mention, ruler, gone)
        if (cluster := _captured(spans, way).get(CLUSTER)) is not None:
            clusters[cluster].append(mention)
    if layout.relations is None or (layout.spans and parsing.options.layout is None):
        found = guessing.relations_in(opened, mentions, layout)
        layout = layout.model_validate(layout.plain() | {"relations": found})
    group = linking.ENDS if layout.spans else ENTS
    linker = linking.Linker(ruler, parsing, mentions, list(clusters.values()), group)
    links = linker.read(opened, layout.relations or ())
    links += [x for each in clusters.values() for x in relations.chained(m.id for m in each)]

    lists = [each.at for each in layout.spans or layout.relations or ()]
    is_annotated = any(not at or _holders(opened, at) for at in lists)
    has_links = links or any(_holders(opened, each.at) for each in layout.relations or ())
    fields = {name: value_at(values, name, str) for name in layout.fields}
    as_read = {key: values.pop(key) for key in list(values) if key in (*layout.keys, *fields)}
    frame = _frame({key: opened[key] for key in as_read if key not in fields}, layout)
    own |= {"layout": layout.plain(), "frame": stale.pruned(frame, ruler.text, gone)}
    record["behind"] = [f"the field {name}" for name in (*gone, *linker.gone)]
    own["sentences"] = len(ruler.firsts)
    record["verbatim"] = {**record.get("verbatim", {}), "described": as_read}
    ranges = ruler.content.ranges if isinstance(ruler.content, Words) and layout.sentences else ()
    doc = records.build(
        parsing.lang,
        ruler.content,
        record,
        records.grouped(mentions, parsing.options.spans_key) if is_annotated else None,
        fields=fields,
        sentence_starts=[ranges[n][0] for n in ruler.firsts if n < len(ranges)] or None,
        relations=links if has_links else None,
    )
    own["checksum"] = _checksum(doc)
    return doc


def _ruler(layout: Description, values: Json) -> Ruler:
    text = value_at(values, layout.text, str) if layout.text else None
    if layout.sentences:
        lists = value_at(values, layout.sentences, list)
    elif layout.spaced:
        lists = [records.unspaced(value_at(values, layout.tokens, str))]
    elif layout.tokens:
        lists = [value_at(values, layout.tokens, list)]
    else:
        return unmarked(layout, str(text), values)
    name = str(layout.sentences or layout.tokens)
    sentences = [need_words({name: each}, name) for each in lists]
    firsts = list(accumulate(map(len, sentences[:-1]), initial=0))
    words = Words(list(chain(*sentences)), text)
    if text is not None and not words.fits:
        raise CodecError(f"The tokens do not spell {layout.text!r}. Correct one of the two.")
    return Ruler(layout, words, firsts)


def _holders(values: Json, at: str) -> list[tuple[paths.Steps, Any]]:
    found = matches(values, paths.stem(steps_of(at))) if at else ()
    return [(way, holder) for way, holder in found if holder is not None]


def _captured(spans: SpanList, way: paths.Steps) -> Json:
    return dict(zip(steps_of(spans.at), way, strict=True))


def _mention(
    spans: SpanList, way: paths.Steps, item: Any, ruler: Ruler, parsing: Parsing
) -> Mention:
    keys = _captured(spans, way)
    place = ruler.read(spans, item, parsing, keys.get(QUOTE))
    label = name_at(item, spans.label) if spans.label else keys.get(LABEL, spans.named)
    id = "" if get(item, spans.id) is None else name_at(item, spans.id)
    return Mention(*place, str(label), spans.group or ENTS, id)


def _template(
    spans: SpanList, way: paths.Steps, item: Any, mention: Mention, ruler: Ruler, gone: list[str]
) -> Json:
    """An item with nothing that held only for the text as read. Some keys `repeat` the span."""
    if not spans.at:
        return {}
    quote = ruler.text[mention.start : mention.end]
    same = [paths.joined(key) for key, value in paths.members(item) if value == quote]
    repeats = [path for path in same if path != spans.label]
    rest = stale.pruned(linking.blanked(item, [*spans.pointers, *repeats]), ruler.text, gone)
    return {"at": spans.at, "way": way, "item": rest, "repeats": repeats}


def _frame(values: Json, layout: Description) -> Json:
    blank = [*layout.texts, *(x for each in layout.spans if not each.at for x in each.pointers)]
    for each in layout.relations or ():
        blank += [] if each.at else [*each.head.pointers, *each.child.pointers]
    frame = linking.blanked(values, blank)
    for spans in layout.spans:
        for way, holder in _holders(frame, spans.at):
            put(frame, way, type(holder)())
    for each in layout.relations or ():
        for way, holder in _holders(frame, each.at):
            put(frame, way, [item for item in holder if linking.is_implicit(each, item)])
    return frame


def _checksum(doc: Doc) -> int:
    links = [relation[:3] for relation, *_ in records.links_of(doc)]
    return zlib.crc32(ascii((sorted(records.mentions_of(doc)), links)).encode())


def dump(doc: Doc, own: Json, layout: Description) -> tuple[Json | None, list[Mention]]:
    """`own` is empty for a record that came in another layout. None if it must be left out."""
    as_read = records.verbatim(doc)
    if "described" in as_read and own.get("checksum") == _checksum(doc):
        return plain(as_read["described"]), []
    for name in set(layout.fields).difference(doc._.codec_fields or ()):
        raise CodecError(f"The records have no {name}, which this layout needs. Write another.")
    values, links = plain(own.get("frame", {})), records.links_of(doc, is_own=bool(own))
    mentions = sorted(records.mentions_of(doc))
    ruler = _ruler_of(doc, layout, mentions)
    for path in layout.texts:  # So that they come first.
        put(values, steps_of(path), None)
    _open_lists(values, doc, layout)
    if by_place := all(spot.has_place for spot in layout.spots):
        mentions = [mention for mention in mentions if mention.group != linking.ENDS]
    if layout.spans:
        names, lost = _write_spans(values, mentions, links, own, ruler)
    else:
        names, lost = {}, sorted(set(mentions) - {end for link in links for end in link[1:]})
    if any(CLUSTER in spans.at for spans in layout.spans):
        links = [link for link in links if link.relation.kind != COREFERENCE]
    if own.get("sentences", 1) != len(ruler.firsts):  # Lists of numbers may have counted those.
        links = [_without_numbers(link) for link in links]
    is_whole = not layout.relations or linking.write(values, layout.relations, links, ruler, names)
    if not is_whole or (by_place and not mentions and any(not x.at for x in layout.spans)):
        return None, mentions
    _write_text(values, ruler)
    return guessing.packed(values, own.get("packed", {})), lost


def _ruler_of(doc: Doc, layout: Description, mentions: list[Mention]) -> Ruler:
    if not (layout.tokens or layout.sentences):
        return Ruler(layout, doc.text)
    words = Words.of(doc)
    firsts = records.sentence_edges(doc, words)[:-1] if layout.sentences else None
    return Ruler(layout, words, firsts or [0])


def _open_lists(values: Json, doc: Doc, layout: Description) -> None:
    """An empty list says that there are none, and no list that nobody looked."""
    lists = [] if records.is_blank(doc) else [spans.at for spans in layout.spans]
    if doc._.codec_relations is not None:
        lists += [each.at for each in layout.relations or ()]
    for at in lists:
        if at and not _holders(values, at):
            put(values, paths.stem(steps_of(at)), {} if LABEL in at else [])


def _write_spans(
    values: Json, mentions: list[Mention], links: list[records.Link], own: Json, ruler: Ruler
) -> tuple[dict[str, Json], list[Mention]]:
    """RETURNS: How relations can name each span, and the spans that found no room."""
    lists, names = ruler.layout.spans, {}
    if not lists[0].at:
        for spans, mention in zip(lists, mentions, strict=False):
            ruler.write(spans, values, mention)
        return {}, mentions[len(lists) :]
    first = {id: each[0] for each in relations.clusters(x.relation for x in links) for id in each}
    clusters: dict[object, int] = {}
    templates = own.get("items", {})
    known = (get(each.get("item"), spans.id) for each in templates.values() for spans in lists)
    last_id = max((id for id in known if isinstance(id, int)), default=0)
    for index, mention in enumerate(mentions):
        old = plain(templates.get(mention.id, {}))
        spans = next((each for each in lists if each.at == old.get("at")), lists[0])
        item, quote = old.get("item"), ruler.text[mention.start : mention.end]
        for path in old.get("repeats", ()):
            item = put(item, steps_of(path), quote)
        if spans.id and get(item, spans.id) is None:
            item = put_name(item, spans.id, last_id + index + 1)
        cluster = clusters.setdefault(first.get(mention.id, index), len(clusters))
        keys = {LABEL: mention.label, QUOTE: quote, CLUSTER: cluster}
        *steps, last = steps_of(spans.at)
        way = old.get("way") or next(iter(_holders(values, spans.at)), [()])[0]
        inner = (keys.get(step, way[n] if n < len(way) else step) for n, step in enumerate(steps))
        put(values, [*inner, last], ruler.write(spans, item, mention))
        names[mention.id] = {"index": index, "id": get(item, spans.id), "cluster": cluster}
    return names, []


def _without_numbers(link: records.Link) -> records.Link:
    more: Json = {
        k: [] if isinstance(v, list | tuple) else v for k, v in link.relation.more.items()
    }
    return link._replace(relation=link.relation._replace(more=more))


def _write_text(values: Json, ruler: Ruler) -> None:
    layout = ruler.layout
    words = ruler.content.words if isinstance(ruler.content, Words) else []
    parts = [
        (layout.text, ruler.marked_text()),
        (layout.tokens, records.spaced(words) if layout.spaced else words),
        (layout.sentences, [words[a:b] for a, b in pairwise([*ruler.firsts, len(words)])]),
    ]
    for path, value in parts:
        if path:
            put(values, steps_of(path), value)
