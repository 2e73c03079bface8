"""Docs out of records. Offsets count characters unless they are said to count words."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, TypedDict

from spacy.parts_of_speech import IDS
from spacy.tokens import Doc

from ..errors import CodecError
from ..pipeline.extensions import RESULT, missing_of, projection_of
from ..pipeline.relations import relations_of, set_relations
from ..pipeline.spans import mentions_of as mentions_of
from ..pipeline.spans import spans_of, unannotate
from ..records.record import COREFERENCE, ENTS, RELATION, CharSpan, Range, Relation
from ..records.relations import among
from ..text import tags
from ..text.tokens import make_doc, shared_vocab, token_ranges, tokenize
from ..text.words import run_together, split_ranges, strip_range
from . import offset_fields
from .files import check_depth, to_json
from .options import MAX_SPANS, MAX_TEXT

Json = dict[str, Any]
NESTED = "nested"  # The group for spans that `doc.ents` has no room for.
OMITTED = object()  # As a format's own value, it keeps a passed-through field from being written.
INTENT_JOINER = "#"  # Between a sentence's several intents, as in ATIS.


class RecordFields(TypedDict, total=False):
    """What a file's record held beside its text and spans: `doc._.codec_record`."""

    meta: Json  # Ids and unknown fields, which pass from any format to any other.
    text_key: str  # The name of the field that is the Doc's text,
    keys: list[str]  # and the order of all fields.
    partial: bool  # The file has labels, but left some or all of these tokens unannotated.
    untokenized: bool  # The Doc's tokens are not the file's own, but were cut to fit its spans.
    verbatim: Json  # What holds only for the text and tokens as read, with their `digest`.
    behind: list[str]  # The names of annotation that it had, and that cannot travel.
    # How the record was laid out. Each is known to its own format alone.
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
    relation: Relation
    head: CharSpan
    child: CharSpan


class Words:
    """A text's tokens as a file lists them: never the spaces between, but perhaps an empty one."""

    def __init__(self, words: Sequence[str], text: str | None = None) -> None:
        """Take the spacing from `text` if the words spell it, or else as their script does."""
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
        ranges, end = [], 0
        for word in map(str.strip, self.words):
            start = text.find(word, end)
            if start < 0 or text[end:start].strip():
                return None
            end = start + len(word)
            ranges.append((start, end))
        return None if text[end:].strip() else ranges

    def to_chars(self, mention: CharSpan) -> CharSpan:
        """Turn a mention that counts words into one that counts characters."""
        if not 0 <= mention.start < mention.end <= len(self.words):
            raise CodecError(
                f"The span from token {mention.start} to {mention.end} does not lie within the "
                f"{len(self.words)} tokens. Tokens count from 0, and the end is exclusive."
            )
        return mention._replace(start=self._starts[mention.start], end=self._ends[mention.end - 1])

    def to_words(self, mention: CharSpan) -> CharSpan:
        start, end = bisect_right(self._ends, mention.start), bisect_left(self._starts, mention.end)
        return mention._replace(start=start, end=end)

    def tokens(self) -> list[Range]:
        """The ranges of a Doc's tokens, in which any gap but one trailing space is a token too."""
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
    mentions: Sequence[CharSpan] | None = None,
    *,
    missing: Sequence[Range] = (),
    fields: Mapping[str, str] | None = None,
    sentence_starts: Iterable[int] | None = None,
    relations: Iterable[Relation] | None = None,
) -> Doc:
    """A record's Doc. With no `mentions` it is unannotated, as its `missing` ranges always are."""
    text = content if isinstance(content, str) else content.text
    check_size(len(text) + sum(map(len, (fields or {}).values())), len(mentions or ()))
    check_depth(record)
    stripped = [
        CharSpan(*strip_range(text, *m[:2]), m.label.strip(), *m[3:]) for m in mentions or ()
    ]
    if unnamed := next((mention for mention in stripped if not mention.label), None):
        raise CodecError(f"The span {text[slice(*unnamed[:2])]!r:.60} has no label. Give it one.")
    if empty := next((mention for mention in stripped if mention.start == mention.end), None):
        raise CodecError(f"A {empty.label} span holds nothing but white space. Remove it.")
    as_read = dict(record.get("verbatim", {}))
    if isinstance(content, str):
        tokens = tokenize(text, lang)
    else:
        tokens = content.tokens()
        if any(not word or word != word.strip() for word in content.words):
            as_read["words"] = content.words
    pieces = split_ranges(tokens, (edge for mention in stripped for edge in mention[:2]))
    untokenized = isinstance(content, str) or len(pieces) > len(tokens)
    sizes = {len(text.split()), len(tokens if isinstance(content, str) else content.words)}
    if unread := offset_fields.take(record.get("meta", {}), text, sizes, stripped):
        as_read["stale"] = as_read.get("stale", {}) | unread
    behind = [*record.get("behind", ()), *(f"the field {x}" for x in as_read.get("stale", ()))]
    shared = shared_vocab(lang)
    doc = make_doc(shared.vocab, text, pieces, sentence_starts)
    if mentions is not None:
        spans = spans_of(doc, stripped)
        doc.set_ents(spans.pop(ENTS))
        doc.spans.update(spans)
        unannotate(doc, missing)
    as_read = {**as_read, "digest": digest(doc)} if as_read else {}
    record = {**record, "behind": list(dict.fromkeys(behind))}
    record = {**record, "verbatim": as_read, "partial": bool(missing), "untokenized": untokenized}
    doc._.codec_record = {key: value for key, value in record.items() if value}
    if fields:
        doc._.codec_fields = dict(fields)
    if relations is not None:
        set_relations(doc, relations)
    return shared.track(doc)


def from_tags(
    lang: str, words: Words, given: Sequence[str], record: RecordFields, scheme: str = ""
) -> Doc:
    """A sentence with a tag for each word."""
    mentions, missing = tagged(words, given, scheme)
    return build(lang, words, record, mentions, missing=missing, sentence_starts=[0])


def tagged(
    words: Words, given: Sequence[str], scheme: str = ""
) -> tuple[list[CharSpan], list[Range]]:
    """The spans, and the unannotated words."""
    if len(given) != len(words.words):
        counts = f"{len(words.words)} tokens but {len(given)} tags"
        raise CodecError(f"There are {counts}. Give each one.")
    found = [tags.check(tags.prefixed(tag, scheme)) for tag in given]
    mentions = [words.to_chars(mention) for mention in tags.decode(found)]
    return mentions, [words.ranges[i] for i, tag in enumerate(found) if tag == tags.UNKNOWN]


def to_tags(doc: Doc, scheme: str | None) -> tuple[list[str], list[str], list[CharSpan]]:
    """Its words, their tags, and the spans that tags cannot hold."""
    words = Words.of(doc)
    flat, rest = flatten(map(words.to_words, mentions_of(doc)))
    found = tags.encode(flat, len(words.words), scheme or "iob2", unknown_words(doc, words))
    placed = {mention[:3] for mention in flat}
    return words.words, found, [mention for mention in rest if mention[:3] not in placed]


def spaced(items: Iterable[str], filler: str = "\xa0") -> str:
    """Words or tags on one line, for `unspaced` to find again."""
    return " ".join(re.sub(r"[ \t\r\n]", filler, item) or "_" for item in items)


def unspaced(line: str) -> list[str]:
    return re.findall(r"[^ \t\r\n]+", line)


def grouped(mentions: Sequence[CharSpan], spans_key: str | None = None) -> list[CharSpan]:
    """Of overlapping spans the longest is the entity, and the others are nested."""
    named = [mention for mention in mentions if mention.group != ENTS]
    loose = [mention for mention in mentions if mention.group == ENTS]
    if spans_key and spans_key != ENTS:
        return named + [mention._replace(group=spans_key) for mention in loose]
    flat, rest = flatten(sorted(loose, key=lambda mention: mention.start - mention.end))
    return flat + [mention._replace(group=NESTED) for mention in sorted(rest)] + named


def links_of(doc: Doc, is_own: bool = True) -> list[Link]:
    """Its relations. They keep their further fields only in the layout that `is_own` to them."""
    if not (relations := relations_of(doc)):
        return []
    by_id = {mention.id: mention for mention in reversed(mentions_of(doc))}
    return [
        Link(each if is_own else each._replace(more={}), by_id[each.head], by_id[each.child])
        for each in among(relations, by_id)
    ]


def set_pos(doc: Doc, words: Words, given: Sequence[str]) -> None:
    """Those of the words' parts of speech that are Universal Dependencies'."""
    known = {at: pos for (at, _), pos in zip(words.ranges, given, strict=True) if pos in IDS}
    for token in doc if known else ():
        token.pos_ = known.get(token.idx, "")


def pos_of(doc: Doc, words: Words) -> list[str]:
    known = {token.idx: token.pos_ for token in doc if token.pos_ not in ("", "SPACE")}
    return [known.get(start, "_") for start, _ in words.ranges]


def kind_of(label: str) -> str:
    """For a format that has one kind of link."""
    return COREFERENCE if label.lower() in ("coref", "coreference", "same_as") else RELATION


def sentence_edges(doc: Doc, words: Words) -> list[int]:
    """The numbers of the words that start a sentence within no span, and the number of all."""
    mentions = map(words.to_words, mentions_of(doc))
    inner = {n for mention in mentions for n in range(mention.start + 1, mention.end)}
    opening = (CharSpan(token.idx, token.idx + 1, "") for token in doc if token.is_sent_start)
    return sorted({0, *(words.to_words(each).start for each in opening), len(words.words)} - inner)


def with_intent(doc: Doc, intent: str) -> Doc:
    doc.cats = {intent: 1.0} if intent else {}
    return doc


def intent_of(doc: Doc) -> str:
    if set(doc.cats.values()) - {0.0} == {1.0}:
        return INTENT_JOINER.join(name for name, score in doc.cats.items() if score)
    return str(record_of(doc).get("meta", {}).get("intent") or "")


def digest(doc: Doc) -> str:
    return blake2b(to_json([doc.text, token_ranges(doc)]).encode(), digest_size=8).hexdigest()


def origins_of(doc: Doc) -> dict[CharSpan, Json]:
    """For each projected span, its score and source text."""
    projection = projection_of(doc) if doc.user_data.get(RESULT) else None
    placed = projection.placed if projection and projection.target == doc.text else ()
    return {span.mention: {"score": span.score, "source_text": span.source.text} for span in placed}


def record_of(doc: Doc) -> RecordFields:
    return doc._.codec_record or RecordFields()


def verbatim(doc: Doc) -> Json:
    """What was kept of the record as read; nothing once its text or tokens have changed."""
    as_read = record_of(doc).get("verbatim", {})
    return as_read if as_read and as_read["digest"] == digest(doc) else {}


def is_blank(doc: Doc) -> bool:
    """Whether it has no annotation of spans at all, which is not the same as having no spans."""
    return not (doc.has_annotation("ENT_IOB") or doc.spans)


def unknown_words(doc: Doc, words: Words) -> list[CharSpan]:
    """The runs of words that have no tag, not even `O`."""
    gaps = [(0, len(doc.text))] if is_blank(doc) else missing_of(doc)
    return [words.to_words(CharSpan(*gap, "")) for gap in gaps]


def flatten(mentions: Iterable[CharSpan]) -> tuple[list[CharSpan], list[CharSpan]]:
    """Part mentions into those that overlap no earlier one that was kept, and the rest."""
    flat: list[CharSpan] = []
    rest = []
    for mention in mentions:
        at = bisect_left(flat, mention)
        if any(
            m.start < mention.end and mention.start < m.end for m in flat[max(at - 1, 0) : at + 1]
        ):
            rest.append(mention)
        else:
            flat.insert(at, mention)
    return flat, rest


def values_of(doc: Doc, format_data: Mapping[str, Any]) -> Json:
    """A format's `own` values, the further texts and the passed-through ones, in order as read."""
    record = record_of(doc)
    aside = verbatim(doc).get("stale", {})
    values = {
        **format_data,
        **aside,
        **record.get("meta", {}),
        **aside,
        **(doc._.codec_fields or {}),
        **format_data,
    }
    values = {key: value for key, value in values.items() if value is not OMITTED}
    return {**{key: values[key] for key in record.get("keys", ()) if key in values}, **values}


def pop_cats(meta: Json) -> dict[str, float]:
    """Take `cats` out of a record's fields, if it holds scores as spaCy's does."""
    cats = meta.get("cats")
    if isinstance(cats, dict) and cats and all(isinstance(v, int | float) for v in cats.values()):
        return dict(meta.pop("cats"))
    return {}
