"""Reading and writing relations in any layout. An end is a span's index, id, offsets or text."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...records.record import ENTS, KINDS, CharSpan, Relation
from ...text.words import strip_range
from .. import offset_fields
from ..files import brief, json_copy
from ..records import Json, Link, Words, links_of, relation_kind
from ..resolver import ReadState
from . import infer_schema
from .mapper import OffsetMapper, name_at, parts_of, put_name
from .paths import get, matches, members, put, steps_of
from .schema import RelationSpec, Schema, SpanSpec

# How the output refers to each span, by the span's id: its `index`, `id` and `cluster` there.
References = Mapping[str, Mapping[str, Any]]

CLUSTERS = "coreference.*"  # Where a layout may list coreference apart from its other relations.
ENDS = "ends"  # The group of spans that a record has only as the ends of its relations.
_IMPLICIT = ("NULL", [-1])  # Placeholders for an aspect or opinion that is not in the text.
_NO_RELATION = re.compile(r"(?i)other|no[_ ]relation|none|n/?a")  # Classes with no direction.
# Keys among a relation's extra fields: the list that it is from, and an implicit end's placeholder.
_LIST, _IMPLICIT_END = "#list", "#implicit"


def with_ids(spans: Sequence[CharSpan]) -> list[CharSpan]:
    """Return the spans with unique ids. A missing or repeated id is replaced by `#n`."""
    uses = Counter(span.id for span in spans)
    return [
        span if span.id and uses[span.id] == 1 else span._replace(id=f"#{n}")
        for n, span in enumerate(spans)
    ]


class RelationReader:
    """Reads the relations of one record.

    spans: The spans that the record lists. A relation's end that is not among them is appended.
    group: The span group of such ends.
    """

    def __init__(
        self,
        mapper: OffsetMapper,
        state: ReadState,
        spans: list[CharSpan],
        clusters: Sequence[Sequence[CharSpan]] = (),
        group: str = ENDS,
    ) -> None:
        self.mapper, self.state, self.spans, self.group = mapper, state, spans, group
        self.listed, self.clusters = list(spans), clusters
        self.by_index: Sequence[CharSpan | None] = self.listed  # What an `index` counts.
        self.removed: list[str] = []  # The fields that cannot be transferred to a translation.

    def read(self, values: Json, lists: Sequence[RelationSpec]) -> list[Relation]:
        return [
            self._relation(spec, item, {_LIST: number} if number else {})
            for number, spec in enumerate(lists)
            for _, item in matches(values, steps_of(spec.at))
            if not is_implicit(spec, item)
        ]

    def _relation(self, layout: RelationSpec, item: Any, more: Json) -> Relation:
        ends, label = [layout.head, layout.child], name_at(item, layout.label)
        for side in (0, 1):  # A relation with an implicit end leads from its other end to itself.
            if implicit := _implicit_end(ends[side], item):
                more[_IMPLICIT_END], ends[side] = implicit, ends[1 - side]
        head, child = (self._end(spec, item) for spec in ends)
        for spec in ends:
            for number, part in enumerate(parts_of(spec, item)[1:], 1):
                offsets, id = self.mapper.read(spec, part, self.state), f"{spec.each[0]}#{number}"
                self.spans.append(CharSpan(*offsets, spec.named, self.group, id))
        more |= {"directed": False} if layout.directions else {}
        for is_reversed, direction in enumerate(layout.directions or ()):
            if label.endswith(direction):
                label, more["directed"] = label.removesuffix(direction), True
                head, child = (child, head) if is_reversed else (head, child)
        kind = item.get("kind") if isinstance(item, dict) else None
        if layout.at:
            offset_paths = [*layout.head.offset_paths, *layout.child.offset_paths]
            rest = offset_fields.pruned(blanked(item, offset_paths), self.mapper.text, self.removed)
            more |= {str(key): value for key, value in members(rest)}
        kind = kind if kind in KINDS else relation_kind(label)
        return Relation(label, head.id, child.id, kind, more)

    def _end(self, spec: SpanSpec, item: Any) -> CharSpan:
        """Return the span at one end of a relation."""
        if path := spec.index or spec.cluster:
            listed = self.by_index if spec.index else [members[0] for members in self.clusters]
            number = name_at(item, path)
            if number.isdecimal() and int(number) < len(listed) and (span := listed[int(number)]):
                return span
            raise CodecError(
                f"The relation {brief(item)} names span {number}, but there are {len(listed)}, "
                "counted from 0. Correct or remove it."
            )
        id = str(get(item, spec.id))
        named = [span for span in self.listed if spec.id and span.id == id]
        if not (named or spec.has_location):
            raise CodecError(
                f"The relation {brief(item)} names no span's id. Correct or remove it."
            )
        return named[0] if not spec.has_location else self._span_at(spec, item, named)

    def _span_at(self, spec: SpanSpec, item: Any, with_id: list[CharSpan]) -> CharSpan:
        """Return the span at an end's offsets or quote, adding a new one if there is none."""
        text, quote = self.mapper.text, get(item, spec.quote)
        quoted = [
            span for span in self.listed if not spec.start and text[span.start : span.end] == quote
        ]
        offsets = quoted[0][:2] if quoted else self.mapper.read(spec, item, self.state)
        offsets, label = strip_range(text, *offsets), str(get(item, spec.label) or "")
        at_offsets = [
            span for span in (*with_id, *self.spans) if strip_range(text, *span[:2]) == offsets
        ]
        same_label = [span for span in at_offsets if span.label == (label or spec.named)]
        if found := same_label or (at_offsets if self.group != ENTS else []):
            return found[0]
        id = f"#{len(self.spans)}"
        self.spans.append(CharSpan(*offsets, label or spec.named, self.group, id))
        return self.spans[-1]


def take(
    values: Json, format_data: Json, spans: list[CharSpan], content: str | Words, state: ReadState
) -> list[Relation] | None:
    """Read and remove the relations of a record whose spans a dialect has read.

    The spans are changed in place: they get ids, and any further ends are appended.
    """
    given = state.layout or Schema()
    named = with_ids(spans)
    lists = infer_schema.relations_in(values, named) if given.relations is None else given.relations
    if not lists:
        return values.pop("relations") if values.get("relations") == [] else None
    spans[:] = named
    relations = RelationReader(OffsetMapper(given, content), state, spans).read(values, lists)
    format_data["linking"] = given.model_validate(given.to_dict() | {"relations": lists}).to_dict()
    for key in Schema.model_validate(format_data["linking"]).keys:
        values.pop(key, None)
    return relations


def dump(
    doc: Doc, layout: Schema, same_layout: bool, content: str | Words, references: References
) -> Json:
    """Return the fields that hold a Doc's relations, in the form that `take` reads."""
    if doc._.codec_relations is None:
        return {}
    lists = layout.relations or ()
    values: Json = {steps_of(spec.at)[0]: [] for spec in lists[:1] if spec.at}
    links = [
        link
        for link in links_of(doc, same_layout)
        if {link.head.id, link.child.id} <= references.keys()
    ]
    write(values, lists, links, OffsetMapper(layout, content), references)
    return values


def is_implicit(layout: RelationSpec, item: Any) -> bool:
    """Return whether neither end of a relation is in the text, so that it can only pass through."""
    return all(_implicit_end(spec, item) for spec in (layout.head, layout.child))


def _implicit_end(spec: SpanSpec, item: Any) -> list[Any] | None:
    """Return the path and the placeholder of an implicit end, or None if the end is in the text."""
    path = None if spec.start else spec.words or spec.quote
    return [path, value] if (value := get(item, path)) in _IMPLICIT else None


def blanked(item: Any, paths: Sequence[str]) -> Any:
    """Return a copy of an item with None in place of the values at these paths."""
    item = deepcopy(item)
    for path in paths:
        item = put(item, steps_of(path), None) if get(item, path) is not None else item
    return item


def write_further_fragments(
    values: Json, lists: Sequence[RelationSpec], spans: list[CharSpan], mapper: OffsetMapper
) -> list[CharSpan]:
    """Write the ends' further fragments in a one-relation record. Return the other spans."""
    specs = (
        end for relation in lists if not relation.at for end in (relation.head, relation.child)
    )
    ends = {spec.each[0]: spec for spec in specs if spec.each}
    others = []
    for span in spans:
        path = span.id.rpartition("#")[0]
        if path in ends and isinstance(get(values, path), list):
            get(values, path).extend(get(mapper.write(ends[path], {}, span), path))
        else:
            others.append(span)
    return others


def write(
    values: Json,
    lists: Sequence[RelationSpec],
    links: Sequence[Link],
    mapper: OffsetMapper,
    references: References,
) -> bool:
    """Write relations into a record. Return False if it needs a relation that it does not have."""
    done = set()
    for count, (relation, *ends) in enumerate(links, 1):
        more, label = json_copy(relation.more), relation.label
        number = min(more.pop(_LIST, 0), len(lists) - 1)
        if relation.is_of_cluster:
            number = next((n for n, spec in enumerate(lists) if spec.at == CLUSTERS), number)
        layout = lists[number]
        if number in done and not layout.at:
            continue
        done.add(number)
        if layout.directions and more.pop("directed", not _NO_RELATION.fullmatch(label)):
            forwards, backwards = layout.directions
            label += backwards if ends[1] < ends[0] else forwards
            ends.sort()
        elif layout.directions and _NO_RELATION.fullmatch(label):
            ends.sort()
        implicit = more.pop(_IMPLICIT_END, None)
        is_list = isinstance(steps_of(layout.label)[0], int)
        item: Any = values  # Without a list, the record itself is the relation.
        if layout.at:
            item = list(more.values()) if is_list else more
        for spec, end in zip((layout.head, layout.child), ends, strict=True):
            item = mapper.write(spec, item, end) if spec.has_location else item
            for key, name in references.get(end.id, {}).items():
                item = put_name(item, getattr(spec, key), name)
        if implicit:
            item = put(item, steps_of(implicit[0]), implicit[1])
        if layout.id and get(item, layout.id) is None:
            item = put_name(item, layout.id, count)
        if relation.kind != relation_kind(relation.label) and layout.at and not is_list:
            item["kind"] = relation.kind
        item = put_name(item, layout.label, label)
        if layout.at:
            put(values, steps_of(layout.at), item)
    return all(spec.at or number in done for number, spec in enumerate(lists))
