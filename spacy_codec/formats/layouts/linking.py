"""Relations in a record of any layout. Their ends are spans' numbers, ids, places or texts."""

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
from ..files import brief, plain
from ..records import Json, Link, Words, kind_of, links_of
from ..resolver import ReadState
from . import infer_schema
from .mapper import OffsetMapper, name_at, parts_of, put_name
from .paths import get, matches, members, put, steps_of
from .schema import RelationSpec, Schema, SpanSpec

Names = Mapping[str, Mapping[str, Any]]  # By a span's own id: its `index`, `id` and `cluster`.

CLUSTERS = "coreference.*"  # Where a layout may keep those links apart from its relations.
ENDS = "ends"  # The group of spans that a record has only as the ends of its relations.
_IMPLICIT = ("NULL", [-1])  # An aspect or opinion that the text does not spell out.
_NO_RELATION = re.compile(r"(?i)other|no[_ ]relation|none|n/?a")  # Classes with no direction.
# Among a relation's further fields: which list it is from, and what stood for an implicit end.
_LIST, _UNSPELLED = "#list", "#implicit"


def with_ids(mentions: Sequence[CharSpan]) -> list[CharSpan]:
    """Each with an id of its own. One that needs an id gets `#n`."""
    uses = Counter(mention.id for mention in mentions)
    return [
        each if each.id and uses[each.id] == 1 else each._replace(id=f"#{n}")
        for n, each in enumerate(mentions)
    ]


class Linker:
    """It adds to `mentions`, which are as the record lists them, the ends that are not there."""

    def __init__(
        self,
        mapper: OffsetMapper,
        state: ReadState,
        mentions: list[CharSpan],
        clusters: Sequence[Sequence[CharSpan]] = (),
        group: str = ENDS,
    ) -> None:
        self.mapper, self.state, self.mentions, self.group = mapper, state, mentions, group
        self.listed, self.clusters = list(mentions), clusters
        self.numbered: Sequence[CharSpan | None] = self.listed  # What an `index` counts.
        self.gone: list[str] = []  # The keys of what cannot pass to a translation.

    def read(self, values: Json, lists: Sequence[RelationSpec]) -> list[Relation]:
        return [
            self._relation(each, item, {_LIST: number} if number else {})
            for number, each in enumerate(lists)
            for _, item in matches(values, steps_of(each.at))
            if not is_implicit(each, item)
        ]

    def _relation(self, layout: RelationSpec, item: Any, more: Json) -> Relation:
        span_specs, label = [layout.head, layout.child], name_at(item, layout.label)
        for side in (0, 1):
            if unspelled := _unspelled(span_specs[side], item):
                more[_UNSPELLED], span_specs[side] = unspelled, span_specs[1 - side]
        head, child = (self._end(spec, item) for spec in span_specs)
        for spec in span_specs:
            for number, part in enumerate(parts_of(spec, item)[1:], 1):
                place, id = self.mapper.read(spec, part, self.state), f"{spec.each[0]}#{number}"
                self.mentions.append(CharSpan(*place, spec.named, self.group, id))
        more |= {"directed": False} if layout.directions else {}
        for is_reversed, direction in enumerate(layout.directions or ()):
            if label.endswith(direction):
                label, more["directed"] = label.removesuffix(direction), True
                head, child = (child, head) if is_reversed else (head, child)
        kind = item.get("kind") if isinstance(item, dict) else None
        if layout.at:
            format_data = [*layout.head.pointers, *layout.child.pointers]
            rest = offset_fields.pruned(blanked(item, format_data), self.mapper.text, self.gone)
            more |= {str(key): value for key, value in members(rest)}
        return Relation(label, head.id, child.id, kind if kind in KINDS else kind_of(label), more)

    def _end(self, spec: SpanSpec, item: Any) -> CharSpan:
        if path := spec.index or spec.cluster:
            listed = self.numbered if spec.index else [members[0] for members in self.clusters]
            number = name_at(item, path)
            if number.isdecimal() and int(number) < len(listed) and (span := listed[int(number)]):
                return span
            raise CodecError(
                f"The relation {brief(item)} names span {number}, but there are {len(listed)}, "
                "counted from 0. Correct or remove it."
            )
        id = str(get(item, spec.id))
        named = [each for each in self.listed if spec.id and each.id == id]
        if not (named or spec.has_place):
            raise CodecError(
                f"The relation {brief(item)} names no span's id. Correct or remove it."
            )
        return named[0] if not spec.has_place else self._placed(spec, item, named)

    def _placed(self, spec: SpanSpec, item: Any, named: list[CharSpan]) -> CharSpan:
        text, quote = self.mapper.text, get(item, spec.quote)
        quoted = [x for x in self.listed if not spec.start and text[x.start : x.end] == quote]
        place = quoted[0][:2] if quoted else self.mapper.read(spec, item, self.state)
        place, label = strip_range(text, *place), str(get(item, spec.label) or "")
        there = [x for x in (*named, *self.mentions) if strip_range(text, *x[:2]) == place]
        alike = [x for x in there if x.label == (label or spec.named)]
        if found := alike or (there if self.group != ENTS else []):
            return found[0]
        id = f"#{len(self.mentions)}"
        self.mentions.append(CharSpan(*place, label or spec.named, self.group, id))
        return self.mentions[-1]


def take(
    values: Json,
    format_data: Json,
    mentions: list[CharSpan],
    content: str | Words,
    state: ReadState,
) -> list[Relation] | None:
    """For a dialect that reads its own spans. `mentions` get ids if need be, and further ends."""
    given = state.layout or Schema()
    named = with_ids(mentions)
    lists = infer_schema.relations_in(values, named) if given.relations is None else given.relations
    if not lists:
        return values.pop("relations") if values.get("relations") == [] else None
    mentions[:] = named
    relations = Linker(OffsetMapper(given, content), state, mentions).read(values, lists)
    format_data["linking"] = given.model_validate(given.plain() | {"relations": lists}).plain()
    for key in Schema.model_validate(format_data["linking"]).keys:
        values.pop(key, None)
    return relations


def dump(doc: Doc, layout: Schema, is_own: bool, content: str | Words, names: Names) -> Json:
    """The fields that `take` reads."""
    if doc._.codec_relations is None:
        return {}
    lists = layout.relations or ()
    values: Json = {steps_of(each.at)[0]: [] for each in lists[:1] if each.at}
    links = [x for x in links_of(doc, is_own) if {x.head.id, x.child.id} <= names.keys()]
    write(values, lists, links, OffsetMapper(layout, content), names)
    return values


def is_implicit(layout: RelationSpec, item: Any) -> bool:
    """Whether it has no span at all, and so can only pass through."""
    return all(_unspelled(spec, item) for spec in (layout.head, layout.child))


def _unspelled(spec: SpanSpec, item: Any) -> list[Any] | None:
    path = None if spec.start else spec.words or spec.quote
    return [path, value] if (value := get(item, path)) in _IMPLICIT else None


def blanked(item: Any, paths: Sequence[str]) -> Any:
    item = deepcopy(item)
    for path in paths:
        item = put(item, steps_of(path), None) if get(item, path) is not None else item
    return item


def write_further_places(
    values: Json, lists: Sequence[RelationSpec], mentions: list[CharSpan], mapper: OffsetMapper
) -> list[CharSpan]:
    """Write the further places of the ends of a record that is one relation. Return the others."""
    ends = {
        x.each[0]: x for each in lists for x in (each.head, each.child) if x.each and not each.at
    }
    others = []
    for mention in mentions:
        path = mention.id.rpartition("#")[0]
        if path in ends and isinstance(get(values, path), list):
            get(values, path).extend(get(mapper.write(ends[path], {}, mention), path))
        else:
            others.append(mention)
    return others


def write(
    values: Json,
    lists: Sequence[RelationSpec],
    links: Sequence[Link],
    mapper: OffsetMapper,
    names: Names,
) -> bool:
    """False if the record is itself a relation, which is gone."""
    done = set()
    for count, (relation, *ends) in enumerate(links, 1):
        more, label = plain(relation.more), relation.label
        apart = (n for n, x in enumerate(lists) if x.at == CLUSTERS and relation.is_of_cluster)
        layout = lists[number := next(apart, min(more.pop(_LIST, 0), len(lists) - 1))]
        if number in done and not layout.at:
            continue
        done.add(number)
        if layout.directions and more.pop("directed", not _NO_RELATION.fullmatch(label)):
            label += layout.directions[ends[1] < ends[0]]
            ends.sort()
        elif layout.directions and _NO_RELATION.fullmatch(label):
            ends.sort()
        unspelled = more.pop(_UNSPELLED, None)
        is_list = isinstance(steps_of(layout.label)[0], int)
        item: Any = values if not layout.at else list(more.values()) if is_list else more
        for spec, end in zip((layout.head, layout.child), ends, strict=True):
            item = mapper.write(spec, item, end) if spec.has_place else item
            for key, name in names.get(end.id, {}).items():
                item = put_name(item, getattr(spec, key), name)
        if unspelled:
            item = put(item, steps_of(unspelled[0]), unspelled[1])
        if layout.id and get(item, layout.id) is None:
            item = put_name(item, layout.id, count)
        if relation.kind != kind_of(relation.label) and layout.at and not is_list:
            item["kind"] = relation.kind
        item = put_name(item, layout.label, label)
        if layout.at:
            put(values, steps_of(layout.at), item)
    return all(each.at or number in done for number, each in enumerate(lists))
