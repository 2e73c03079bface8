"""Reading and setting a Doc's spans as character offsets, and its relations."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from spacy.tokens import Doc, Span, SpanGroup

from ..errors import CodecError
from ..records.record import ENTS, KINDS, RELATION, CharSpan, Range, Relation


def mentions_of(doc: Doc, groups: Iterable[str] | None = None) -> list[CharSpan]:
    """Return a Doc's entities, and then the spans of the named groups (by default, all)."""
    chosen = [(name, doc.spans[name]) for name in (doc.spans if groups is None else groups)]
    return [
        CharSpan(span.start_char, span.end_char, span.label_, group, span.id_, span.kb_id_)
        for group, spans in ((ENTS, doc.ents), *chosen)
        for span in spans
    ]


def spans_of(doc: Doc, mentions: Iterable[CharSpan]) -> dict[str, list[Span]]:
    """Return the mentions as `Span`s of the Doc, by group, and widened to whole tokens."""
    groups: dict[str, list[Span]] = {ENTS: []}
    for start, end, label, group, id, kb_id in mentions:
        span = doc.char_span(start, end, label, kb_id, alignment_mode="expand", span_id=id)
        assert span is not None, "a mention lies within the text"
        groups.setdefault(group, []).append(span)
    return groups


def set_groups(
    doc: Doc, spans: Mapping[str, list[Span]], attrs: Mapping[str, Mapping[str, Any]]
) -> None:
    """Replace each span group that `attrs` names, with those attributes and its `spans`."""
    for name, own in attrs.items():
        members = spans.get(name, [])
        doc.spans[name] = SpanGroup(doc, name=name, attrs=deepcopy(dict(own)), spans=members)


def unannotate(doc: Doc, ranges: Iterable[Range]) -> None:
    """Set the entity tag to missing for the tokens in these ranges that are in no entity."""
    gaps = (doc.char_span(a, b, alignment_mode="expand") for a, b in ranges if a < b)
    if unknown := {token.i for gap in gaps for token in gap or () if not token.ent_type}:
        doc.set_ents([], missing=[doc[i : i + 1] for i in unknown], default="unmodified")


def relations_of(doc: Doc) -> list[Relation]:
    """Return the relations that `doc._.codec_relations` holds as plain data."""
    return list(map(_checked, doc._.codec_relations or ()))


def set_relations(doc: Doc, relations: Iterable[Relation]) -> None:
    doc._.codec_relations = [
        {key: value for key, value in each._asdict().items() if value != {}} for each in relations
    ]


def _checked(given: Any) -> Relation:
    match given:
        case {"label": str(label), "head": str(head), "child": str(child)} if head and child:
            if (kind := given.get("kind", RELATION)) in KINDS:
                return Relation(label, head, child, kind, given.get("more", {}))
    raise CodecError(
        f"{given!r:.80} in doc._.codec_relations is no relation. Give it a label, and as its head "
        f"and child the `id_` of two spans. Its kind, if it has one, is among {', '.join(KINDS)}."
    )
