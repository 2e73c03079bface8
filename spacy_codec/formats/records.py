"""Building a Doc from a file's record, and reading it back for writers.

Offsets count characters unless a docstring says that they count words.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, TypedDict

from spacy.parts_of_speech import IDS
from spacy.tokens import Doc

from ..errors import CodecError
from ..pipeline.extensions import RESULT, missing_of, projection_of
from ..pipeline.spans import mentions_of as mentions_of
from ..pipeline.spans import relations_of, set_relations, spans_of, unannotate
from ..pipeline.user_data import RECORD
from ..records.record import COREFERENCE, ENTS, RELATION, CharSpan, Range, Relation
from ..records.relations import among
from ..text import tags
from ..text.tokens import make_doc, shared_vocab, token_ranges, tokenize
from ..text.words import run_together, split_overlapping, split_ranges, strip_range
from . import offset_fields
from .files import check_depth, to_json
from .options import MAX_SPANS, MAX_TEXT

Json = dict[str, Any]
NESTED = "nested"  # The group for spans that overlap a longer one in `doc.ents`.
OMITTED = object()  # A writer gives a field this value to leave it out of the output.
MENTIONS, TRIGGERS, ARGUMENTS = "mentions", "triggers", "arguments"  # The span groups of events.
INTENT_JOINER = "#"  # Joins the intents of a sentence that has several, as in ATIS.


class RecordFields(TypedDict, total=False):
    """What a file's record held beside its text and spans. It is stored as `doc._.codec_record`."""

    meta: Json  # Ids and unknown fields, which pass through from any format to any other.
    text_key: str  # The name of the field that holds the Doc's text.
    keys: list[str]  # The names of all fields, in their original order.
    partial: bool  # The file has labels, but some or all of these tokens are unannotated.
    untokenized: bool  # The Doc's tokens do not come from the file, or were split to fit its spans.
    verbatim: Json  # Data that is valid only for the original text and tokens, with their `digest`.
    behind: list[str]  # The names of annotations that cannot be transferred to a translation.
    # Each format stores under its own key what its writer needs to restore the record's layout.
    # The code calls such a value `format_data`.
    blocks: Json
    brat: Json
    conll: Json
    jsonl: Json
    mrqa: bool
    oneie: Json
    paragraphs: bool
    parallel: Json
    pipes: Json
    pubtator: Json
    rasa: Json
    snips: Json
    spacy2: Json
    squad: Json
    table: Json
    webanno: Json


class Link(NamedTuple):
    """A relation together with the spans at its two ends."""

    relation: Relation
    head: CharSpan
    child: CharSpan


class Words:
    """A text with its tokens as a file lists them: without whitespace tokens, but perhaps empty."""

    def __init__(self, words: Sequence[str], text: str | None = None) -> None:
        """Use the spacing of `text` if the words spell it, or else that of their script."""
        self.words = list(words)
        ranges = None if text is None else self._locate(text)
        self.fits = ranges is not None
        if text is None or ranges is None:
            text = run_together([word.strip() for word in words if word.strip()])
            ranges = self._locate(text) or []
        self.text, self.ranges = text, ranges
        self._starts = [start for start, _ in ranges]
        self._ends = [end for _, end in ranges]

    @classmethod
    def of(cls, doc: Doc) -> "Words":
        words = verbatim(doc).get("words") or [t.text for t in doc if t.text.strip()]
        return cls(words, doc.text)

    def _locate(self, text: str) -> list[Range] | None:
        """Return each word's range in the text, or None if the words do not spell the text."""
        ranges, end = [], 0
        for word in map(str.strip, self.words):
            start = text.find(word, end)
            if start < 0 or text[end:start].strip():
                return None
            end = start + len(word)
            ranges.append((start, end))
        return None if text[end:].strip() else ranges

    def to_chars(self, span: CharSpan) -> CharSpan:
        """Convert a span with word offsets to character offsets."""
        if not 0 <= span.start < span.end <= len(self.words):
            raise CodecError(
                f"The span from token {span.start} to {span.end} does not lie within the "
                f"{len(self.words)} tokens. Tokens count from 0, and the end is exclusive."
            )
        return CharSpan(self._starts[span.start], self._ends[span.end - 1], *span[2:])

    def to_words(self, span: CharSpan) -> CharSpan:
        """Convert a span with character offsets to word offsets."""
        start, end = bisect_right(self._ends, span.start), bisect_left(self._starts, span.end)
        return span._replace(start=start, end=end)

    def tokens(self) -> list[Range]:
        """Return the ranges of spaCy tokens, where any gap but a single space is a token too."""
        tokens: list[Range] = []
        position = 0
        for start, end in [*(r for r in self.ranges if r[0] < r[1]), (len(self.text), None)]:
            if tokens and self.text.startswith(" ", position):
                position += 1
            if position < start:
                tokens.append((position, start))
            if end is not None:
                tokens.append((start, end))
                position = end
        return tokens


def check_size(characters: int, spans: int) -> None:
    if characters > MAX_TEXT:
        raise CodecError(f"The record's text has over {MAX_TEXT:,} characters. Split it.")
    if spans > MAX_SPANS:
        raise CodecError(f"The record has over {MAX_SPANS:,} spans. Split it.")


def build(
    lang: str,
    content: str | Words,
    record: RecordFields,
    spans: Sequence[CharSpan] | None = None,
    *,
    missing: Sequence[Range] = (),
    fields: Mapping[str, str] | None = None,
    sentence_starts: Iterable[int] | None = None,
    relations: Iterable[Relation] | None = None,
) -> Doc:
    """Build the Doc of one record.

    content: The text, which is tokenised here, or the file's own tokens.
    spans: The record's spans, or None if it is unannotated.
    missing: Unannotated ranges within an annotated record.
    fields: Further texts to translate, such as a question.
    """
    text = content if isinstance(content, str) else content.text
    check_size(len(text) + sum(map(len, (fields or {}).values())), len(spans or ()))
    check_depth(record)
    stripped = [_stripped(span, text) for span in spans or ()]
    as_read = dict(record.get("verbatim", {}))
    if isinstance(content, str):
        tokens = tokenize(text, lang)
    else:
        tokens = content.tokens()
        if any(not word or word != word.strip() for word in content.words):
            as_read["words"] = content.words
    pieces = split_ranges(tokens, (offset for span in stripped for offset in span[:2]))
    if meta := record.get("meta"):
        counts = {len(text.split()), len(tokens if isinstance(content, str) else content.words)}
        if removed := offset_fields.take(meta, text, counts, stripped):
            as_read["stale"] = as_read.get("stale", {}) | removed
    not_transferred = list(record.get("behind", ()))
    not_transferred += [f"the field {name}" for name in as_read.get("stale", ())]

    shared = shared_vocab(lang)
    doc = make_doc(shared.vocab, text, pieces, sentence_starts)
    if spans is not None:
        groups = spans_of(doc, stripped)
        doc.set_ents(groups.pop(ENTS))
        doc.spans.update(groups)
        unannotate(doc, missing)
    record = {
        **record,
        "behind": list(dict.fromkeys(not_transferred)),
        "verbatim": {**as_read, "digest": digest(doc)} if as_read else {},
        "partial": bool(missing),
        "untokenized": isinstance(content, str) or len(pieces) > len(tokens),
    }
    doc.user_data[RECORD] = {key: value for key, value in record.items() if value}
    if fields:
        doc._.codec_fields = dict(fields)
    if relations is not None:
        set_relations(doc, relations)
    return shared.track(doc)


def _stripped(span: CharSpan, text: str) -> CharSpan:
    """Return a span without whitespace around its text or label. Neither may be empty."""
    start, end = strip_range(text, span.start, span.end)
    if not (label := span.label.strip()):
        raise CodecError(f"The span {text[start:end]!r:.60} has no label. Give it one.")
    if start == end:
        raise CodecError(f"A {label} span holds nothing but white space. Remove it.")
    return CharSpan(start, end, label, *span[3:])


def from_tags(
    lang: str, words: Words, given: Sequence[str], record: RecordFields, scheme: str = ""
) -> Doc:
    """Build the Doc of a sentence that has a tag for each word."""
    spans, missing = decode_tags(words, given, scheme)
    return build(lang, words, record, spans, missing=missing, sentence_starts=[0])


def decode_tags(
    words: Words, given: Sequence[str], scheme: str = ""
) -> tuple[list[CharSpan], list[Range]]:
    """Return the spans that tags encode, and the ranges of the unannotated words."""
    if len(given) != len(words.words):
        counts = f"{len(words.words)} tokens but {len(given)} tags"
        raise CodecError(f"There are {counts}. Give each one.")
    found = [tags.check(tags.prefixed(tag, scheme)) for tag in given]
    spans = [words.to_chars(span) for span in tags.decode(found)]
    return spans, [words.ranges[i] for i, tag in enumerate(found) if tag == tags.UNKNOWN]


def to_tags(doc: Doc, scheme: str | None) -> tuple[list[str], list[str], list[CharSpan]]:
    """Return the Doc's words, their tags, and the overlapping spans that tags cannot encode."""
    words = Words.of(doc)
    flat, rest = split_overlapping(map(words.to_words, mentions_of(doc)))
    found = tags.encode(flat, len(words.words), scheme or "iob2", unknown_words(doc, words))
    placed = {span[:3] for span in flat}
    return words.words, found, [span for span in rest if span[:3] not in placed]


def join_tokens(items: Iterable[str], filler: str = "\xa0") -> str:
    """Join words or tags with spaces, replacing any whitespace within them by `filler`."""
    return " ".join(re.sub(r"[ \t\r\n]", filler, item) or "_" for item in items)


def split_tokens(line: str) -> list[str]:
    return re.findall(r"[^ \t\r\n]+", line)


def assign_groups(spans: Sequence[CharSpan], spans_key: str | None = None) -> list[CharSpan]:
    """Assign spans to groups. Of overlapping entities, all but the longest become nested."""
    in_groups = [span for span in spans if span.group != ENTS]
    entities = [span for span in spans if span.group == ENTS]
    if spans_key and spans_key != ENTS:
        return in_groups + [span._replace(group=spans_key) for span in entities]
    flat, rest = split_overlapping(sorted(entities, key=lambda span: span.start - span.end))
    return flat + [span._replace(group=NESTED) for span in sorted(rest)] + in_groups


def links_of(doc: Doc, same_layout: bool = True) -> list[Link]:
    """Return the Doc's relations with their spans.

    same_layout: Whether they are written in the layout that they were read from. Otherwise their
        extra fields are omitted.
    """
    if not (relations := relations_of(doc)):
        return []
    by_id = {span.id: span for span in reversed(mentions_of(doc))}
    return [
        Link(
            relation if same_layout else relation._replace(more={}),
            by_id[relation.head],
            by_id[relation.child],
        )
        for relation in among(relations, by_id)
    ]


def set_pos(doc: Doc, words: Words, given: Sequence[str]) -> None:
    """Set the parts of speech that are valid Universal Dependencies tags."""
    known = {at: pos for (at, _), pos in zip(words.ranges, given, strict=True) if pos in IDS}
    for token in doc if known else ():
        token.pos_ = known.get(token.idx, "")


def pos_of(doc: Doc, words: Words) -> list[str]:
    known = {token.idx: token.pos_ for token in doc if token.pos_ not in ("", "SPACE")}
    return [known.get(start, "_") for start, _ in words.ranges]


def relation_kind(label: str) -> str:
    """Infer a relation's kind from its label, for formats that do not store the kind."""
    return COREFERENCE if label.lower() in ("coref", "coreference", "same_as") else RELATION


def sentence_boundaries(doc: Doc, words: Words) -> list[int]:
    """Return the word indices of sentence starts outside spans, followed by the word count."""
    spans = map(words.to_words, mentions_of(doc))
    inside_spans = {n for span in spans for n in range(span.start + 1, span.end)}
    first_tokens = (CharSpan(token.idx, token.idx + 1, "") for token in doc if token.is_sent_start)
    return sorted(
        {0, *(words.to_words(token).start for token in first_tokens), len(words.words)}
        - inside_spans
    )


def with_intent(doc: Doc, intent: str) -> Doc:
    doc.cats = {intent: 1.0} if intent else {}
    return doc


def intent_of(doc: Doc) -> str:
    if set(doc.cats.values()) - {0.0} == {1.0}:
        return INTENT_JOINER.join(name for name, score in doc.cats.items() if score)
    return str(record_of(doc).get("meta", {}).get("intent") or "")


def digest(doc: Doc) -> str:
    """Return a checksum of the Doc's text and tokenisation."""
    return blake2b(to_json([doc.text, token_ranges(doc)]).encode(), digest_size=8).hexdigest()


def projection_fields(doc: Doc) -> dict[CharSpan, Json]:
    """Return the fields `score` and `source_text` for each projected span."""
    projection = projection_of(doc) if doc.user_data.get(RESULT) else None
    placed = projection.placed if projection and projection.target == doc.text else ()
    return {span.mention: {"score": span.score, "source_text": span.source.text} for span in placed}


def record_of(doc: Doc) -> RecordFields:
    return doc.user_data.get(RECORD) or RecordFields()


def verbatim(doc: Doc) -> Json:
    """Return the record's verbatim data, or nothing if its text or tokens have since changed."""
    as_read = record_of(doc).get("verbatim", {})
    return as_read if as_read and as_read["digest"] == digest(doc) else {}


def is_blank(doc: Doc) -> bool:
    """Return whether the Doc is unannotated, as opposed to annotated as having no spans."""
    return not (doc.has_annotation("ENT_IOB") or doc.spans)


def unknown_words(doc: Doc, words: Words) -> list[CharSpan]:
    """Return the runs of unannotated words, with word offsets."""
    ranges = [(0, len(doc.text))] if is_blank(doc) else missing_of(doc)
    return [words.to_words(CharSpan(*found, "")) for found in ranges]


def output_fields(doc: Doc, format_values: Mapping[str, Any]) -> Json:
    """Return all fields of an output record, in their original order.

    They are the format's own values, the further texts, and the fields that pass through.
    """
    record = record_of(doc)
    set_aside = verbatim(doc).get("stale", {})
    # A key's first mention fixes its position, and its last mention fixes its value.
    values = {**format_values, **set_aside, **record.get("meta", {})}
    values |= {**set_aside, **(doc._.codec_fields or {}), **format_values}
    values = {key: value for key, value in values.items() if value is not OMITTED}
    return {**{key: values[key] for key in record.get("keys", ()) if key in values}, **values}


def pop_cats(meta: Json) -> dict[str, float]:
    """Remove and return the field `cats`, if it holds class scores as in spaCy."""
    cats = meta.get("cats")
    if isinstance(cats, dict) and cats and all(isinstance(v, int | float) for v in cats.values()):
        return dict(meta.pop("cats"))
    return {}
