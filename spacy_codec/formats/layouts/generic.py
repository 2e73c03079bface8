"""Reading and writing a record by the description of its layout.

What the description does not name passes through. A translation is written into the record's
`frame`, which is what is left of it without its text, spans and relations.
"""

import warnings
import zlib
from collections import defaultdict
from itertools import pairwise
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...records import relations
from ...records.record import COREFERENCE, ENTS, CharSpan
from .. import offset_fields, records
from ..files import brief, plain
from ..records import Json, RecordFields, Words
from ..resolver import ReadState
from . import find_spans, infer_schema, linking, packing, paths
from .mapper import OffsetMapper, mapper_of, name_at, parts_of, put_name, runs_of, value_at
from .paths import CLUSTER, LABEL, QUOTE, get, matches, put, steps_of
from .schema import Schema, SpanListSpec


def parse(
    values: Json, record: RecordFields, format_data: Json, layout: Schema, state: ReadState
) -> Doc:
    """Build the Doc, taking what it holds out of `values`. `own` gets what writing needs."""
    opened, format_data["packed"] = packing.unpacked(values, layout)
    mapper = mapper_of(layout, opened)
    for at in [each.at for each in layout.spans] + [each.at for each in layout.relations or ()]:
        if odd := [
            holder for _, holder in _holders(opened, at) if not isinstance(holder, list | dict)
        ]:
            raise CodecError(f"{at!r} must be a list, not {brief(odd[0])}. Correct it.")
    listed, firsts = _listed(opened, layout)
    records.check_size(len(mapper.text), len(listed))
    found = (_mention(*each, mapper, state) for each in listed)
    keeps_id = set(firsts)
    mentions = linking.with_ids(
        [x if n in keeps_id else x._replace(id="") for n, x in enumerate(found)]
    )
    format_data["items"], clusters, gone = {}, defaultdict(list), list[str]()
    for mention, (spans, way, item) in zip(mentions, listed, strict=True):
        format_data["items"][mention.id] = _template(spans, way, item, mention, mapper, gone)
        if (cluster := _captured(spans, way).get(CLUSTER)) is not None:
            clusters[cluster].append(mention)
    if layout.relations is None or (layout.spans and state.options.layout is None):
        layout = layout.changed(relations=infer_schema.relations_in(opened, mentions, layout))
    group = linking.ENDS if layout.spans else ENTS
    linker = linking.Linker(mapper, state, mentions, list(clusters.values()), group)
    linker.numbered = [None if first is None else mentions[first] for first in firsts]
    if any(start == end for start, end in mapper.marked.values()) and not layout.spans:
        links, format_data["lacks_end"] = [], True
        mentions += _without_empty_end(layout, mapper)
    else:
        links = linker.read(opened, layout.relations or ())
    links += [x for each in clusters.values() for x in relations.chained(m.id for m in each)]

    lists = [each.at for each in layout.spans or layout.relations or ()]
    is_annotated = any(not at or _holders(opened, at) for at in lists)
    has_links = links or any(_holders(opened, each.at) for each in layout.relations or ())
    fields = {name: value_at(values, name, str) for name in layout.fields}
    as_read = {key: values.pop(key) for key in list(values) if key in (*layout.keys, *fields)}
    frame = _frame({key: opened[key] for key in as_read if key not in fields}, layout)
    format_data |= {
        "layout": layout.plain(),
        "frame": offset_fields.pruned(frame, mapper.text, gone),
    }
    record["behind"] = [f"the field {name}" for name in (*gone, *linker.gone)]
    if gone and not state.options.layout:
        _warn_of_unread(opened, layout)
    format_data["sentences"] = len(mapper.firsts)
    format_data |= {"padding": mapper.padding} if mapper.padding else {}
    record["verbatim"] = {**record.get("verbatim", {}), "described": as_read}
    ranges = mapper.content.ranges if isinstance(mapper.content, Words) and layout.sentences else ()
    doc = records.build(
        state.lang,
        mapper.content,
        record,
        records.grouped(mentions, state.options.spans_key) if is_annotated else None,
        fields=fields,
        sentence_starts=[ranges[n][0] for n in mapper.firsts if n < len(ranges)] or None,
        relations=links if has_links else None,
    )
    format_data["checksum"] = _checksum(doc)
    return doc


def _listed(
    values: Json, layout: Schema
) -> tuple[list[tuple[SpanListSpec, paths.Steps, Any]], list[int | None]]:
    """Return an entry for each place of each item, and the position of each item's first entry.

    Each place is a span. A relation that names the item leads to the first.
    """
    listed: list[tuple[SpanListSpec, paths.Steps, Any]] = []
    firsts = []
    for spans in layout.spans:
        for way, item in matches(values, steps_of(spans.at)):
            parts = [run for part in parts_of(spans, item) for run in runs_of(spans, part)]
            firsts.append(len(listed) if parts else None)
            listed += [(spans, way, part) for part in parts]
    return listed, firsts


def _without_empty_end(layout: Schema, mapper: OffsetMapper) -> list[CharSpan]:
    """Return the ends of a relation that lacks one. A span's id is its first mark."""
    warnings.warn(
        "In some records a pair of marks is empty. They have no relation, and their class is kept "
        "only in this layout.",
        stacklevel=1,
    )
    spans = (CharSpan(*mapper.marked[x.marks], x.named, id=x.marks[0]) for x in layout.span_specs)
    return [span for span in spans if span.start < span.end]


def _with_empty_end(values: Json, mentions: list[CharSpan], mapper: OffsetMapper) -> list[CharSpan]:
    """Undo `_without_empty_end`, with empty marks at the text's edge. Return the other spans."""
    by_id = {mention.id: mention for mention in mentions}
    for spec, edge in zip(mapper.layout.span_specs, (0, len(mapper.text)), strict=False):
        span = by_id.pop(spec.marks[0], CharSpan(edge, edge, ""))
        mapper.marked[spec.marks] = span[:2]
    _write_text(values, mapper)
    return list(by_id.values())


def _warn_of_unread(values: Json, layout: Schema) -> None:
    """A record may have spans in a place where the file's first records had none."""
    for spans, *_ in find_spans.span_lists(
        [{key: values[key] for key in layout.keys & values.keys()}]
    ):
        read = {way[:-1] for each in layout.spans for way, _ in matches(values, steps_of(each.at))}
        if not read.intersection(way[:-1] for way, _ in matches(values, steps_of(spans.at))):
            warnings.warn(
                f"The list {spans.at!r:.80} looks like spans, but is not read. To read it, "
                "describe it with --layout, as docs/layouts.md shows.",
                stacklevel=1,
            )


def _holders(values: Json, at: str) -> list[tuple[paths.Steps, Any]]:
    found = matches(values, paths.stem(steps_of(at))) if at else ()
    return [(way, holder) for way, holder in found if holder is not None]


def _captured(spans: SpanListSpec, way: paths.Steps) -> Json:
    return dict(zip(steps_of(spans.at), way, strict=True))


def _mention(
    spans: SpanListSpec, way: paths.Steps, item: Any, mapper: OffsetMapper, state: ReadState
) -> CharSpan:
    keys = _captured(spans, way)
    place = mapper.read(spans, item, state, keys.get(QUOTE))
    label = name_at(item, spans.label) if spans.label else keys.get(LABEL, spans.named)
    id = "" if get(item, spans.id) is None else name_at(item, spans.id)
    return CharSpan(*place, str(label), spans.group or ENTS, id)


def _template(
    spans: SpanListSpec,
    way: paths.Steps,
    item: Any,
    mention: CharSpan,
    mapper: OffsetMapper,
    gone: list[str],
) -> Json:
    """An item with nothing that held only for the text as read. Some keys `repeat` the span."""
    if not spans.at:
        return {}
    quote = mapper.text[mention.start : mention.end]
    same = [paths.joined(key) for key, value in paths.members(item) if value == quote]
    repeats = [path for path in same if path != spans.label]
    words = [paths.joined(key) for key, value in paths.members(item) if value == quote.split()]
    words = [
        path for path in words if not str(spans.label).startswith(path) and path not in spans.each
    ]
    bare = linking.blanked(item, [*spans.pointers, *repeats, *words])
    template = {"at": spans.at, "way": way, "item": offset_fields.pruned(bare, mapper.text, gone)}
    return template | {"repeats": repeats} | ({"word_lists": words} if words else {})


def _frame(values: Json, layout: Schema) -> Json:
    blank = [*layout.texts, *(x for each in layout.spans if not each.at for x in each.pointers)]
    for each in layout.relations or ():
        ends = () if each.at else (each.head, each.child)
        blank += [path for end in ends for path in (*end.pointers, *end.each)]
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


def dump(doc: Doc, format_data: Json, layout: Schema) -> tuple[Json | None, list[CharSpan]]:
    """`own` is empty for a record that came in another layout. None if it must be left out."""
    as_read = records.verbatim(doc)
    if "described" in as_read and format_data.get("checksum") == _checksum(doc):
        aside = as_read.get("stale", {})
        return plain({key: aside.get(key, x) for key, x in as_read["described"].items()}), []
    for name in set(layout.fields).difference(doc._.codec_fields or ()):
        raise CodecError(f"The records have no {name}, which this layout needs. Write another.")
    values, links = (
        plain(format_data.get("frame", {})),
        records.links_of(doc, is_own=bool(format_data)),
    )
    mentions = sorted(records.mentions_of(doc))
    mapper = _mapper_of(doc, layout)
    mapper.padding = format_data.get("padding", "")
    for path in layout.texts:  # So that they come first.
        put(values, steps_of(path), None)
    if format_data.get("lacks_end") and not links:
        return values, _with_empty_end(values, mentions, mapper)
    _open_lists(values, doc, layout)
    if by_place := all(spec.has_place for spec in layout.span_specs):
        mentions = [mention for mention in mentions if mention.group != linking.ENDS]
    if layout.spans:
        names, lost = _write_spans(values, mentions, links, format_data, mapper)
    else:
        names, lost = {}, sorted(set(mentions) - {end for link in links for end in link[1:]})
    if any(CLUSTER in spans.at for spans in layout.spans):
        links = [link for link in links if link.relation.kind != COREFERENCE]
    if format_data.get("sentences", 1) != len(
        mapper.firsts
    ):  # Lists of numbers may have counted those.
        links = [_without_numbers(link) for link in links]
    is_whole = not layout.relations or linking.write(values, layout.relations, links, mapper, names)
    lost = linking.write_further_places(values, layout.relations or (), lost, mapper)
    if not is_whole or (by_place and not mentions and any(not x.at for x in layout.spans)):
        return None, mentions
    _write_text(values, mapper)
    return packing.packed(values, format_data.get("packed", {})), lost


def _mapper_of(doc: Doc, layout: Schema) -> OffsetMapper:
    if not (layout.tokens or layout.sentences):
        return OffsetMapper(layout, doc.text)
    words = Words.of(doc)
    firsts = records.sentence_edges(doc, words)[:-1] if layout.sentences else None
    return OffsetMapper(layout, words, firsts or [0])


def _open_lists(values: Json, doc: Doc, layout: Schema) -> None:
    """An empty list says that there are none, and no list that nobody looked."""
    lists = [] if records.is_blank(doc) else [spans.at for spans in layout.spans]
    if doc._.codec_relations is not None:
        lists += [each.at for each in layout.relations or ()]
    for at in lists:
        if at and not _holders(values, at):
            put(values, paths.stem(steps_of(at)), {} if LABEL in at else [])


def _write_spans(
    values: Json,
    mentions: list[CharSpan],
    links: list[records.Link],
    format_data: Json,
    mapper: OffsetMapper,
) -> tuple[dict[str, Json], list[CharSpan]]:
    """RETURNS: How relations can name each span, and the spans that found no room."""
    lists, names = mapper.layout.spans, {}
    if not lists[0].at:
        for spans, mention in zip(lists, mentions, strict=False):
            mapper.write(spans, values, mention)
        return {}, mentions[len(lists) :]
    first = {id: each[0] for each in relations.clusters(x.relation for x in links) for id in each}
    clusters: dict[object, int] = {}
    templates = format_data.get("items", {})
    known = (get(each.get("item"), spans.id) for each in templates.values() for spans in lists)
    last_id = max((id for id in known if isinstance(id, int)), default=0)
    written: dict[object, tuple[int, Any]] = {}  # Each item's number and value, by its origin.
    lost = []
    for mention in mentions:
        old = plain(templates.get(mention.id, {}))
        spans = next((each for each in lists if each.at == old.get("at")), lists[0])
        quote = mapper.text[mention.start : mention.end]
        item = mapper.write(spans, _filled(old, quote), mention)
        origin = (spans.at, *old["way"], mention.label) if "way" in old else mention
        index, whole = written.setdefault(origin, (len(written), item))
        cluster = clusters.setdefault(first.get(mention.id, index), len(clusters))
        if whole is not item:  # It is a further place of an item that is written already.
            for path in spans.each or filter(None, [spans.words]):
                get(whole, path).extend(get(item, path))
        else:
            if spans.id and get(item, spans.id) is None:
                put_name(item, spans.id, last_id + index + 1)
            keys = {LABEL: mention.label, QUOTE: quote, CLUSTER: cluster}
            way = _way_to(values, spans, old, keys)
            if way[-1] != paths.ANY and next(matches(values, way), None):
                lost.append(mention)  # Its label is a key, which has room for one item.
                continue
            put(values, way, item)
        names[mention.id] = {"index": index, "id": get(whole, spans.id), "cluster": cluster}
    return names, lost


def _filled(template: Json, quote: str) -> Any:
    """Return a template's item, with the new text of its span wherever it had the old one."""
    item = template.get("item")
    for path in template.get("repeats", ()):
        item = put(item, steps_of(path), quote)
    for path in template.get("word_lists", ()):
        item = put(item, steps_of(path), quote.split())
    return item


def _way_to(values: Json, spans: SpanListSpec, template: Json, keys: Json) -> paths.Steps:
    """Return where an item goes: into the list that it came from, or else the first."""
    *steps, last = steps_of(spans.at)
    way = template.get("way") or next(iter(_holders(values, spans.at)), [()])[0]
    inner = (keys.get(step, way[n] if n < len(way) else step) for n, step in enumerate(steps))
    return *inner, keys.get(last, last)


def _without_numbers(link: records.Link) -> records.Link:
    more: Json = {
        k: [] if isinstance(v, list | tuple) else v for k, v in link.relation.more.items()
    }
    return link._replace(relation=link.relation._replace(more=more))


def _write_text(values: Json, mapper: OffsetMapper) -> None:
    layout = mapper.layout
    words = mapper.content.words if isinstance(mapper.content, Words) else []
    parts = [
        (layout.text, mapper.marked_text()),
        (layout.tokens, records.spaced(words) if layout.spaced else words),
        (layout.sentences, [words[a:b] for a, b in pairwise([*mapper.firsts, len(words)])]),
    ]
    for path, value in parts:
        if path:
            put(values, steps_of(path), value)
