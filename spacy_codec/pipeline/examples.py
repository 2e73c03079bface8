"""Labelled Docs, and the sources of their projections, as examples to train on."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain
from typing import TypeVar

import regex
from spacy.tokens import Doc

from ..learn.examples import Example, Question, Relation, WordSpan, stacked
from ..records import record
from ..records.record import (
    ANSWERS,
    COREFERENCE,
    ENTS,
    CharSpan,
    ProjectedSpan,
    Projection,
    Range,
    UnprojectedSpan,
)
from ..text.tokens import token_ranges, tokenize
from ..text.words import dictionary_words, is_spaced, split_ranges
from .extensions import missing_of
from .prediction import Located, field_words, inner_offsets, words_of
from .spans import mentions_of, relations_of

Answer = TypeVar("Answer", CharSpan, record.SourceSpan)

_PREFIX = regex.compile(r"(?:\p{Ll}{1,7}|\p{Lu})([-'’])(?=\p{Lu})")  # As in `i-ANC` or `l'Italia`.
# What relation datasets call a pair that has none.
_NO_RELATION = regex.compile(r"no[ _-]?relation|other|none|n/?a", regex.IGNORECASE)


def example_of(doc: Doc, projection: Projection | None = None) -> Example:
    """Return all that a Doc is labelled with. The spans of `projection` have its confidences."""
    text = doc.text
    placed = projection.placed if projection else ()
    in_projection, in_doc = _visible(projection.target if projection else ""), _visible(text)
    by_offsets = {
        (in_projection[span.start], in_projection[span.end], span.label, span.source.group): span
        for span in placed
    }
    mentions, scores, cuts = [], {}, []
    for mention in mentions_of(doc):
        if span := by_offsets.get((in_doc[mention.start], in_doc[mention.end], *mention[2:4])):
            # Projection never splits a given translation's tokens, so the span may include a
            # prefix that the source's span lacks. It is cut off here.
            prefix = _PREFIX.match(text, mention.start, mention.end)
            if prefix and span.source.text and prefix[1] not in span.source.text[:8]:
                mention = mention._replace(start=prefix.end())
                cuts += prefix.span(1)
            scores[mention[:4]] = min(span.score, span.source.score)
        mentions.append(mention)
    relations = None if doc._.codec_relations is None else relations_of(doc)
    located = _located(text, split_ranges(token_ranges(doc), cuts), mentions)
    is_annotated = doc.has_annotation("ENT_IOB") or doc.spans
    gaps = missing_of(doc) if is_annotated else [(0, len(text))]
    example = _labelled(located, mentions, gaps, scores, relations)
    fields = {name: field_words(field) for name, field in (doc._.codec_fields or {}).items()}
    lost = [span.source for span in projection.dropped] if projection else []
    lost_answers = answers_by_question(fields, lost)
    questions = (
        Question(name, fields[name], tuple(_span(located, answer) for answer in answers))
        for name, answers in answers_by_question(fields, mentions).items()
        # A question whose answer was lost in projection would look unanswerable.
        if answers or not lost_answers[name]
    )
    pair = tuple(chain.from_iterable(fields.values()))
    return example._replace(
        classes=dict(doc.cats), questions=tuple(questions), pair=pair, joined=_joined(text, located)
    )


def _joined(text: str, located: Located) -> tuple[int, ...]:
    """Return the words that start within a dictionary word, as most Han characters do."""
    inner = inner_offsets(() if is_spaced(text) else dictionary_words(text))
    return tuple(number for number, start in enumerate(located.starts) if start in inner)


def answers_by_question(names: Collection[str], spans: Iterable[Answer]) -> dict[str, list[Answer]]:
    """Return the answers among `spans`. If there are several questions, their ids name them."""
    answers = [span for span in spans if span.group == ANSWERS]
    return {name: [x for x in answers if x.id == name or len(names) == 1] for name in names}


def source_example(projection: Projection, target: Example) -> Example:
    """Return the text that `target` was translated from, with all its spans."""
    text = projection.source
    spans: list[ProjectedSpan | UnprojectedSpan] = [*projection.placed, *projection.dropped]
    mentions = [
        CharSpan(span.source.start, span.source.end, span.label, span.source.group, span.source.id)
        for span in spans
        if not span.source.is_added
    ]
    edges = (edge for mention in mentions for edge in mention[:2])
    tokens = split_ranges(tokenize(text, projection.source_lang), edges)
    relations = None if target.relations is None else projection.relations
    located = _located(text, tokens, mentions)
    example = _labelled(located, mentions, projection.unannotated, {}, relations)
    # A projection does not keep the source's further texts, which a pair's class is about too.
    return example._replace(classes={} if target.pair else target.classes)


def _visible(text: str) -> list[int]:
    """Map each offset to the number of characters before it that are not white space."""
    return [0, *accumulate(not letter.isspace() for letter in text)]


def _located(text: str, tokens: Sequence[Range], mentions: Sequence[CharSpan]) -> Located:
    return Located.of(text, words_of(text, tokens, {x for span in mentions for x in span[:2]}))


def _span(located: Located, mention: CharSpan, score: float = 1) -> WordSpan:
    return WordSpan(*located.covering(*mention[:2]), mention.label, mention.group, score)


def _labelled(
    located: Located,
    mentions: Sequence[CharSpan],
    gaps: Iterable[Range],
    scores: Mapping[tuple, float],
    relations: Iterable[record.Relation] | None,
) -> Example:
    """Return the example with its spans other than answers, and the relations between those."""
    own = (mention for mention in mentions if not mention.group.endswith(ANSWERS))
    by_id = [(mention.id, _span(located, mention, scores.get(mention[:4], 1))) for mention in own]
    # Two entities that share a word cannot both be taught.
    layered = stacked({span for _, span in by_id if span.words})
    spans = sorted(span for depth, span in layered if not (depth and span.group == ENTS))
    numbers = {span: number for number, span in enumerate(spans)}
    ends = {id: numbers[span] for id, span in by_id if span in numbers}
    links = {
        Relation(ends[link.head], ends[link.child], link.label, link.kind)
        for link in relations or ()
        if is_learned(link) and ends.keys() >= {*link.ends} and ends[link.head] != ends[link.child]
    }
    return located.example._replace(
        spans=tuple(spans),
        masked=tuple(sorted({word for gap in gaps for word in range(*located.covering(*gap))})),
        relations=None if relations is None else tuple(sorted(links)),
    )


def is_learned(relation: record.Relation) -> bool:
    """Return whether it is a relation or a role, and not coreference or a word for "none"."""
    return relation.kind != COREFERENCE and not _NO_RELATION.fullmatch(relation.label)
