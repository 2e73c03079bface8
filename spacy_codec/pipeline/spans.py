"""A Doc's spans as mentions, and mentions as a Doc's spans."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc, Span, SpanGroup
from spacy.training import Example

from ..records.record import ENTS, CharSpan, Range


def mentions_of(doc: Doc, groups: Iterable[str] | None = None) -> list[CharSpan]:
    """A Doc's entities, then the spans of these groups, or of all."""
    chosen = [(name, doc.spans[name]) for name in (doc.spans if groups is None else groups)]
    return [
        CharSpan(span.start_char, span.end_char, span.label_, group, span.id_, span.kb_id_)
        for group, spans in ((ENTS, doc.ents), *chosen)
        for span in spans
    ]


def spans_of(doc: Doc, mentions: Iterable[CharSpan]) -> dict[str, list[Span]]:
    """By group, widened to the Doc's tokens."""
    groups: dict[str, list[Span]] = {ENTS: []}
    for start, end, label, group, id, kb_id in mentions:
        span = doc.char_span(start, end, label, kb_id, alignment_mode="expand", span_id=id)
        assert span is not None, "a mention lies within the text"
        groups.setdefault(group, []).append(span)
    return groups


def set_groups(
    doc: Doc, spans: Mapping[str, list[Span]], attrs: Mapping[str, Mapping[str, Any]]
) -> None:
    """Replace each group that `attrs` names."""
    for name, own in attrs.items():
        members = spans.get(name, [])
        doc.spans[name] = SpanGroup(doc, name=name, attrs=deepcopy(dict(own)), spans=members)


def unannotate(doc: Doc, ranges: Iterable[Range]) -> None:
    """Say of the tokens in these ranges that are in no entity that nothing is known of them."""
    gaps = (doc.char_span(a, b, alignment_mode="expand") for a, b in ranges if a < b)
    if unknown := {token.i for gap in gaps for token in gap or () if not token.ent_type}:
        doc.set_ents([], missing=[doc[i : i + 1] for i in unknown], default="unmodified")


def span_scores(examples: Sequence[Example], groups: Iterable[str]) -> dict[str, Any]:
    """spaCy's usual scores for the entities, and for each of these span groups."""
    scores = get_ner_prf(examples)
    for key in groups:
        scores |= Scorer.score_spans(
            examples,
            f"spans_{key}",
            getter=lambda doc, attr: doc.spans.get(attr.removeprefix("spans_"), []),
            allow_overlap=True,
        )
    return scores
