"""Making a `Record` from a Doc, and updating a target Doc when its projection changes."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

from spacy.tokens import Doc

from ..errors import CodecError
from ..records import filters, stored
from ..records.record import ENTS, CharSpan, Projection, Sentence, SourceSpan, UnprojectedSpan
from ..text.sentences import boundaries_of
from ..text.texts import Record, Supplied
from ..text.tokens import token_ranges
from . import user_data
from .extensions import SCORES, SUPPLIED, build_target, missing_of, projection_of, store
from .spans import mentions_of, relations_of, set_groups, spans_of, unannotate

_TOKEN_ATTRIBUTES: Any = ["TAG", "POS", "MORPH", "LEMMA"]


def record_from_doc(doc: Doc, groups: Collection[str] | None = None) -> Record:
    """Return a Doc as a record, with its entities and the named span groups (by default, all)."""
    text, extensions = doc.text, doc._
    translation, fields = extensions.translation, extensions.codec_fields
    if not isinstance(translation, str | None):
        kind = type(translation).__name__
        raise CodecError(f"doc._.translation must be a string, not {kind}. Give it the text.")
    attrs = {n: dict(g.attrs) for n, g in doc.spans.items() if groups is None or n in groups}
    if ENTS in attrs:
        raise CodecError(f"The group name {ENTS!r} stands for doc.ents. Rename that span group.")
    known = doc.user_data.get(SUPPLIED) or {}
    # The offsets that `supply` stored no longer hold if the translation has been changed since.
    offsets = known if known.get("text", translation) == translation else {}
    tokens = [(start, end) for start, end in offsets.get("tokens") or ()]
    sentences = [Sentence((a, b), (c, d)) for a, b, c, d in offsets.get("sentences") or ()]
    earlier = stored.load(offsets["earlier"]) if "earlier" in offsets else None
    gaps = [(start, end) for start, end in missing_of(doc) if text[start:end].strip()]
    is_tagged = bool(gaps) or doc.has_annotation("ENT_IOB")
    # Without spans, a record's further fields can only describe it as a whole.
    has_more = fields or (extensions.codec_record or {}).get("meta")
    supplied = Supplied(translation or "", tokens, sentences, earlier)
    spans = tuple(_sources(doc, text, mentions_of(doc, attrs)))
    span_extensions, left_behind = user_data.partition(doc, spans)
    return Record(
        text,
        boundaries=tuple(boundaries_of(doc, text)),
        spans=spans,
        groups=attrs,
        fields=dict(fields or {}),
        supplied=None if translation is None else supplied,
        supplied_fields=dict(known.get("fields") or {}),
        is_tagged=is_tagged,
        unannotated=tuple(gaps),
        is_classified=bool(doc.cats or (has_more and not is_tagged and not doc.spans)),
        relations=tuple(relations_of(doc)),
        span_extensions=tuple(span_extensions),
        left_behind=tuple(left_behind),
        source_tokens=tuple(token_ranges(doc)),
        pos=[token.pos_ for token in doc] if doc.has_annotation("POS") else (),
    )


def apply_policy(doc: Doc, projection: Projection, incomplete: str, flagged: str = "keep") -> Doc:
    """Mark or drop the incomplete and flagged sentences of a target Doc.

    The Doc is changed in place, unless a sentence is dropped. Then a new Doc is returned.
    """
    projection = replace(projection, incomplete=incomplete, flagged=flagged)
    if filters.sentences_to_drop(projection):
        return _without_dropped_sentences(doc, projection)
    unannotate(doc, filters.sentences_to_mark(projection))
    store(doc, projection)
    user_data.attach(doc, projection)
    return doc


def relabelled(doc: Doc, projection: Projection) -> Doc:
    """Give a target Doc the spans of a revised projection, and keep the Doc's other spans.

    A new Doc is returned if the revision has split a token.
    """
    old = {span.mention for span in projection_of(doc).placed}
    mentions = [mention for mention in mentions_of(doc) if mention not in old]
    mentions += [span.mention for span in projection.placed]
    entities = sorted(mention[:2] for mention in mentions if mention.group == ENTS)
    for first, second in pairwise(entities):
        if second[0] < first[1]:
            names = " and ".join(f"{doc.text[start:end]!r:.40}" for start, end in (first, second))
            raise CodecError(f"The entities {names} overlap. Move or remove one of them.")
    groups: dict[str, Any] = {mention.group: {} for mention in mentions if mention.group != ENTS}
    groups |= {name: group.attrs for name, group in doc.spans.items()}
    store(doc, projection := replace(projection, groups={**groups, **projection.groups}))
    if list(projection.tokens) != token_ranges(doc):
        starts = [token.idx for token in doc]
        rows: Any = doc.to_array(_TOKEN_ATTRIBUTES)
        origins = [bisect_right(starts, start) - 1 for start, _ in projection.tokens]
        doc = build_target(doc).from_array(_TOKEN_ATTRIBUTES, rows[origins])
    spans = spans_of(doc, mentions)
    if spans[ENTS] or doc.has_annotation("ENT_IOB"):
        doc.set_ents(spans[ENTS])
    set_groups(doc, spans, groups)
    user_data.attach(doc, projection)
    return doc


def without_sentences(doc: Doc, reason: str) -> Doc:
    """Return a target Doc with all its sentences removed, and listed under this reason."""
    projection = projection_of(doc)
    reasons = {sentence.target: reason for sentence in projection.sentences}
    return _without_dropped_sentences(doc, projection, reasons)


def _without_dropped_sentences(
    doc: Doc, projection: Projection, reasons: filters.Reasons | None = None
) -> Doc:
    """Return a copy of a target Doc without the sentences that its projection drops.

    The Doc's other spans move along, or are listed as dropped if their sentence goes.

    reasons: The sentences to remove instead, each with its reason.
    """
    removal, mentions = filters.SentenceRemoval(projection, reasons), mentions_of(doc)
    rest, projected = removal.apply(), {span.mention for span in projection.placed}
    removed = [
        UnprojectedSpan(span, span.label, filters.SENTENCE_REMOVED, (0, 0))
        for span, mention in zip(_sources(doc, doc.text, mentions), mentions, strict=True)
        if mention not in projected and not removal.keeps(mention.start, mention.end)
    ]
    store(doc, replace(rest, dropped=(*rest.dropped, *removed)))
    new = build_target(doc)
    moved = [
        CharSpan(*removal.moved(*mention[:2]), *mention[2:])
        for mention in mentions
        if removal.keeps(*mention[:2])
    ]
    spans = spans_of(new, moved)
    new.set_ents(spans[ENTS], default="outside" if doc.has_annotation("ENT_IOB") else "missing")
    unannotate(new, filters.sentences_to_mark(rest))
    set_groups(new, spans, {name: group.attrs for name, group in doc.spans.items()})
    remaining = [removal.keeps(*token) for token in projection.tokens]
    rows: Any = doc.to_array(_TOKEN_ATTRIBUTES)
    return new.from_array(_TOKEN_ATTRIBUTES, rows[remaining])


def _sources(doc: Doc, text: str, mentions: Iterable[CharSpan]) -> Iterator[SourceSpan]:
    scores = {tuple(span): score for *span, score in doc.user_data.get(SCORES, ())}
    for _, members in groupby(mentions, lambda mention: mention.group):
        for index, (start, end, label, group, id, kb_id) in enumerate(members):
            score = scores.get((start, end, label), 1.0)
            yield SourceSpan(group, index, text[start:end], label, kb_id, id, start, end, score)
