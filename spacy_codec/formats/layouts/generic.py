"""Reading and writing a record according to its layout's schema.

Fields that the schema does not name pass through. A translation is written into the record's
`frame`, which is the record without its text, spans and relations, and each span into its template,
which is its item without its offsets.
"""

import warnings
import zlib
from collections import defaultdict, namedtuple
from itertools import pairwise
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...records import relations
from ...records.record import COREFERENCE, ENTS, CharSpan
from .. import offset_fields, records
from ..files import brief, json_copy
from ..records import Json, RecordFields, Words
from ..resolver import ReadState
from . import find_spans, infer_schema, linking, packing, paths
from .mapper import OffsetMapper, mapper_of, name_at, parts_of, put_name, runs_of, value_at
from .paths import CLUSTER, LABEL, QUOTE, get, matches, put, steps_of
from .schema import Schema, SpanListSpec

# Saved Docs hold a checksum of this class's `repr`, so its name and fields must not change.
_ChecksumSpan = namedtuple("Mention", "start end label group id kb_id")  # type: ignore[name-match]


def parse(
    values: Json, record: RecordFields, format_data: Json, layout: Schema, state: ReadState
) -> Doc:
    """Build a record's Doc.

    values: The record's fields. Those that the schema describes are removed.
    format_data: Receives what `dump` needs to write the record again.
    """
    unpacked, format_data["packed"] = packing.unpacked(values, layout)
    mapper = mapper_of(layout, unpacked)
    _check_lists(unpacked, layout)
    listed, first_entries = _listed(unpacked, layout)
    records.check_size(len(mapper.text), len(listed))
    found = (_read_span(*entry, mapper, state) for entry in listed)
    keeps_id = set(first_entries)
    spans = linking.with_ids(
        [span if n in keeps_id else span._replace(id="") for n, span in enumerate(found)]
    )
    templates, clusters, removed = {}, defaultdict(list), list[str]()
    for span, (spec, keys, item) in zip(spans, listed, strict=True):
        templates[span.id] = _template(spec, keys, item, span, mapper, removed)
        if (cluster := _captured(spec, keys).get(CLUSTER)) is not None:
            clusters[cluster].append(span)
    format_data["items"] = templates

    if layout.relations is None or (layout.spans and state.options.layout is None):
        layout = layout.with_changes(relations=infer_schema.relations_in(unpacked, spans, layout))
    group = linking.ENDS if layout.spans else ENTS
    reader = linking.RelationReader(mapper, state, spans, list(clusters.values()), group)
    reader.by_index = [None if first is None else spans[first] for first in first_entries]
    if any(start == end for start, end in mapper.marked.values()) and not layout.spans:
        links, format_data["lacks_end"] = [], True
        spans += _without_empty_end(layout, mapper)
    else:
        links = reader.read(unpacked, layout.relations or ())
    for members in clusters.values():
        links += relations.chained(span.id for span in members)

    lists = [spec.at for spec in layout.spans or layout.relations or ()]
    is_annotated = any(not at or _containers(unpacked, at) for at in lists)
    has_links = links or any(_containers(unpacked, spec.at) for spec in layout.relations or ())
    fields = {name: value_at(values, name, str) for name in layout.fields}
    as_read = {key: values.pop(key) for key in list(values) if key in (*layout.keys, *fields)}
    frame = _frame({key: unpacked[key] for key in as_read if key not in fields}, layout)
    format_data["layout"] = layout.to_dict()
    format_data["frame"] = offset_fields.pruned(frame, mapper.text, removed)
    format_data["sentences"] = len(mapper.sentence_starts)
    format_data |= {"padding": mapper.padding} if mapper.padding else {}
    record["behind"] = [f"the field {name}" for name in (*removed, *reader.removed)]
    record["verbatim"] = {**record.get("verbatim", {}), "described": as_read}
    if removed and not state.options.layout:
        _warn_of_unread(unpacked, layout)

    content = mapper.content
    ranges = content.ranges if isinstance(content, Words) and layout.sentences else ()
    doc = records.build(
        state.lang,
        content,
        record,
        records.assign_groups(spans, state.options.spans_key) if is_annotated else None,
        fields=fields,
        sentence_starts=[ranges[n][0] for n in mapper.sentence_starts if n < len(ranges)] or None,
        relations=links if has_links else None,
    )
    format_data["checksum"] = _checksum(doc)
    return doc


def _check_lists(values: Json, layout: Schema) -> None:
    for at in [spec.at for spec in layout.spans] + [spec.at for spec in layout.relations or ()]:
        for _, container in _containers(values, at):
            if not isinstance(container, list | dict):
                raise CodecError(f"{at!r} must be a list, not {brief(container)}. Correct it.")


def _listed(
    values: Json, layout: Schema
) -> tuple[list[tuple[SpanListSpec, paths.Steps, Any]], list[int | None]]:
    """Return an entry for each fragment of each item, and the index of each item's first entry.

    Each fragment becomes a span. A relation that refers to the item points to its first fragment.
    """
    listed: list[tuple[SpanListSpec, paths.Steps, Any]] = []
    first_entries = []
    for spec in layout.spans:
        for keys, item in matches(values, steps_of(spec.at)):
            parts = [run for part in parts_of(spec, item) for run in runs_of(spec, part)]
            first_entries.append(len(listed) if parts else None)
            listed += [(spec, keys, part) for part in parts]
    return listed, first_entries


def _without_empty_end(layout: Schema, mapper: OffsetMapper) -> list[CharSpan]:
    """Return the ends of a relation whose marks are not empty. Each id is the opening mark."""
    warnings.warn(
        "In some records a pair of marks is empty. They have no relation, and their class is kept "
        "only in this layout.",
        stacklevel=1,
    )
    spans = (CharSpan(*mapper.marked[x.marks], x.named, id=x.marks[0]) for x in layout.span_specs)
    return [span for span in spans if span.start < span.end]


def _with_empty_end(values: Json, spans: list[CharSpan], mapper: OffsetMapper) -> list[CharSpan]:
    """Write a record that lacks an end, with empty marks at the text's edge. Return other spans."""
    by_id = {span.id: span for span in spans}
    for spec, edge in zip(mapper.layout.span_specs, (0, len(mapper.text)), strict=False):
        span = by_id.pop(spec.marks[0], CharSpan(edge, edge, ""))
        mapper.marked[spec.marks] = span[:2]
    _write_text(values, mapper)
    return list(by_id.values())


def _warn_of_unread(values: Json, layout: Schema) -> None:
    """Warn if a record has a list of spans that the file's first records did not have."""
    described = {key: values[key] for key in layout.keys & values.keys()}
    for found, *_ in find_spans.span_lists([described]):
        read = {
            keys[:-1] for spec in layout.spans for keys, _ in matches(values, steps_of(spec.at))
        }
        if not read.intersection(keys[:-1] for keys, _ in matches(values, steps_of(found.at))):
            warnings.warn(
                f"The list {found.at!r:.80} looks like spans, but is not read. To read it, "
                "describe it with --layout, as docs/layouts.md shows.",
                stacklevel=1,
            )


def _containers(values: Json, at: str) -> list[tuple[paths.Steps, Any]]:
    """Return the lists or objects that contain the items at a path, with their locations."""
    found = matches(values, paths.stem(steps_of(at))) if at else ()
    return [(keys, container) for keys, container in found if container is not None]


def _captured(spec: SpanListSpec, keys: paths.Steps) -> Json:
    """Map each step of the list's path, such as `<label>`, to the key that it matched."""
    return dict(zip(steps_of(spec.at), keys, strict=True))


def _read_span(
    spec: SpanListSpec, keys: paths.Steps, item: Any, mapper: OffsetMapper, state: ReadState
) -> CharSpan:
    captured = _captured(spec, keys)
    offsets = mapper.read(spec, item, state, captured.get(QUOTE))
    label = name_at(item, spec.label) if spec.label else captured.get(LABEL, spec.named)
    id = "" if get(item, spec.id) is None else name_at(item, spec.id)
    return CharSpan(*offsets, str(label), spec.group or ENTS, id)


def _template(
    spec: SpanListSpec,
    keys: paths.Steps,
    item: Any,
    span: CharSpan,
    mapper: OffsetMapper,
    removed: list[str],
) -> Json:
    """Return an item without its offsets and text, along with the paths that held its text."""
    if not spec.at:
        return {}
    quote = mapper.text[span.start : span.end]
    same_text = [paths.joined(key) for key, value in paths.members(item) if value == quote]
    repeats = [path for path in same_text if path != spec.label]
    words = [paths.joined(key) for key, value in paths.members(item) if value == quote.split()]
    words = [
        path for path in words if not str(spec.label).startswith(path) and path not in spec.each
    ]
    bare = linking.blanked(item, [*spec.offset_paths, *repeats, *words])
    template = {
        "at": spec.at,
        "way": keys,
        "item": offset_fields.pruned(bare, mapper.text, removed),
    }
    return template | {"repeats": repeats} | ({"word_lists": words} if words else {})


def _frame(values: Json, layout: Schema) -> Json:
    """Return the record with its text and offsets set to None, and its lists of spans emptied."""
    to_blank = list(layout.texts)
    to_blank += [path for spec in layout.spans if not spec.at for path in spec.offset_paths]
    for relation in layout.relations or ():
        ends = () if relation.at else (relation.head, relation.child)
        to_blank += [path for end in ends for path in (*end.offset_paths, *end.each)]
    frame = linking.blanked(values, to_blank)
    for spec in layout.spans:
        for keys, container in _containers(frame, spec.at):
            put(frame, keys, type(container)())
    for relation in layout.relations or ():
        for keys, container in _containers(frame, relation.at):
            put(frame, keys, [item for item in container if linking.is_implicit(relation, item)])
    return frame


def _checksum(doc: Doc) -> int:
    """Return a checksum of the Doc's spans and relations, to tell whether they have changed."""
    spans = sorted(_ChecksumSpan(*span) for span in records.mentions_of(doc))
    links = [relation[:3] for relation, *_ in records.links_of(doc)]
    return zlib.crc32(ascii((spans, links)).encode())


def dump(doc: Doc, format_data: Json, layout: Schema) -> tuple[Json | None, list[CharSpan]]:
    """Return a record's fields, or None if the layout cannot express it, and the spans lost.

    format_data: What `parse` stored. It is empty if the record was read from another layout.
    """
    as_read = records.verbatim(doc)
    if "described" in as_read and format_data.get("checksum") == _checksum(doc):
        set_aside = as_read.get("stale", {})
        original = {key: set_aside.get(key, value) for key, value in as_read["described"].items()}
        return json_copy(original), []
    for name in set(layout.fields).difference(doc._.codec_fields or ()):
        raise CodecError(f"The records have no {name}, which this layout needs. Write another.")
    values = json_copy(format_data.get("frame", {}))
    links = records.links_of(doc, same_layout=bool(format_data))
    spans = sorted(records.mentions_of(doc))
    mapper = _mapper_of(doc, layout)
    mapper.padding = format_data.get("padding", "")
    for path in layout.texts:  # This puts the text first among the fields.
        put(values, steps_of(path), None)
    if format_data.get("lacks_end") and not links:
        return values, _with_empty_end(values, spans, mapper)

    _create_lists(values, doc, layout)
    # Relations that give their ends' offsets need no list of spans for those ends.
    if ends_have_offsets := all(spec.has_location for spec in layout.span_specs):
        spans = [span for span in spans if span.group != linking.ENDS]
    if layout.spans:
        references, lost = _write_spans(values, spans, links, format_data, mapper)
    else:
        ends = {end for link in links for end in (link.head, link.child)}
        references, lost = {}, sorted(set(spans) - ends)

    if any(CLUSTER in spec.at for spec in layout.spans):  # The spans' lists show the clusters.
        links = [link for link in links if link.relation.kind != COREFERENCE]
    if format_data.get("sentences", 1) != len(mapper.sentence_starts):
        links = [_without_list_fields(link) for link in links]
    lists = layout.relations or ()
    has_all_relations = not lists or linking.write(values, lists, links, mapper, references)
    lost = linking.write_further_fragments(values, lists, lost, mapper)
    needs_a_span = ends_have_offsets and any(not spec.at for spec in layout.spans)
    if not has_all_relations or (needs_a_span and not spans):
        return None, spans
    _write_text(values, mapper)
    return packing.packed(values, format_data.get("packed", {})), lost


def _mapper_of(doc: Doc, layout: Schema) -> OffsetMapper:
    if not (layout.tokens or layout.sentences):
        return OffsetMapper(layout, doc.text)
    words = Words.of(doc)
    starts = records.sentence_boundaries(doc, words)[:-1] if layout.sentences else None
    return OffsetMapper(layout, words, starts or [0])


def _create_lists(values: Json, doc: Doc, layout: Schema) -> None:
    """Create the lists of an annotated record. An absent list would mean that it is unannotated."""
    lists = [] if records.is_blank(doc) else [spec.at for spec in layout.spans]
    if doc._.codec_relations is not None:
        lists += [spec.at for spec in layout.relations or ()]
    for at in lists:
        if at and not _containers(values, at):
            put(values, paths.stem(steps_of(at)), {} if LABEL in at else [])


def _write_spans(
    values: Json,
    spans: list[CharSpan],
    links: list[records.Link],
    format_data: Json,
    mapper: OffsetMapper,
) -> tuple[dict[str, Json], list[CharSpan]]:
    """Write the spans. Return how a relation refers to each, and the spans that did not fit."""
    lists, references = mapper.layout.spans, {}
    if not lists[0].at:
        for spec, span in zip(lists, spans, strict=False):
            mapper.write(spec, values, span)
        return {}, spans[len(lists) :]
    chains = relations.clusters(link.relation for link in links)
    first_in_chain = {id: chain[0] for chain in chains for id in chain}
    clusters: dict[object, int] = {}
    templates = format_data.get("items", {})
    known = (get(each.get("item"), spec.id) for each in templates.values() for spec in lists)
    last_id = max((id for id in known if isinstance(id, int)), default=0)
    written: dict[object, tuple[int, Any]] = {}  # Each item's index and value, by its source item.
    lost = []
    for span in spans:
        old = json_copy(templates.get(span.id, {}))
        spec = next((each for each in lists if each.at == old.get("at")), lists[0])
        quote = mapper.text[span.start : span.end]
        item = mapper.write(spec, _filled(old, quote), span)
        origin = (spec.at, *old["way"], span.label) if "way" in old else span
        index, first_fragment = written.setdefault(origin, (len(written), item))
        cluster = clusters.setdefault(first_in_chain.get(span.id, index), len(clusters))
        if first_fragment is not item:  # Add this fragment to the item that is already written.
            for path in spec.each or filter(None, [spec.words]):
                get(first_fragment, path).extend(get(item, path))
        else:
            if spec.id and get(item, spec.id) is None:
                put_name(item, spec.id, last_id + index + 1)
            captured = {LABEL: span.label, QUOTE: quote, CLUSTER: cluster}
            keys = _location_for(values, spec, old, captured)
            if keys[-1] != paths.ANY and next(matches(values, keys), None):
                lost.append(span)  # The label is a key here, and it already has its one item.
                continue
            put(values, keys, item)
        references[span.id] = {
            "index": index,
            "id": get(first_fragment, spec.id),
            "cluster": cluster,
        }
    return references, lost


def _filled(template: Json, quote: str) -> Any:
    """Return a template's item, with the span's new text wherever it had the old text."""
    item = template.get("item")
    for path in template.get("repeats", ()):
        item = put(item, steps_of(path), quote)
    for path in template.get("word_lists", ()):
        item = put(item, steps_of(path), quote.split())
    return item


def _location_for(values: Json, spec: SpanListSpec, template: Json, captured: Json) -> paths.Steps:
    """Return where to put an item: in the list that it came from, or else in the first list."""
    *steps, last = steps_of(spec.at)
    keys = template.get("way") or next(iter(_containers(values, spec.at)), [()])[0]
    inner = (captured.get(step, keys[n] if n < len(keys) else step) for n, step in enumerate(steps))
    return *inner, captured.get(last, last)


def _without_list_fields(link: records.Link) -> records.Link:
    """Return a relation with its list fields emptied, as they may hold old sentence numbers."""
    more: Json = {
        k: [] if isinstance(v, list | tuple) else v for k, v in link.relation.more.items()
    }
    return link._replace(relation=link.relation._replace(more=more))


def _write_text(values: Json, mapper: OffsetMapper) -> None:
    layout = mapper.layout
    words = mapper.content.words if isinstance(mapper.content, Words) else []
    boundaries = [*mapper.sentence_starts, len(words)]
    parts = [
        (layout.text, mapper.marked_text()),
        (layout.tokens, records.join_tokens(words) if layout.spaced else words),
        (layout.sentences, [words[start:end] for start, end in pairwise(boundaries)]),
    ]
    for path, value in parts:
        if path:
            put(values, steps_of(path), value)
