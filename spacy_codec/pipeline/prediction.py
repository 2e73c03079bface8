"""A Doc as a trained model's input, and the model's predictions as the Doc's annotations."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from operator import add
from typing import NamedTuple
from unicodedata import normalize

import regex
from spacy.attrs import ENT_IOB, ENT_TYPE, IDX, LENGTH
from spacy.tokens import Doc, Span

from ..learn.examples import ENTS, Example, Question, Words, WordSpan
from ..learn.heads.answers import ANSWERS
from ..learn.schema import Schema
from ..text.words import UNSPACED, dictionary_words, find_words, is_spaced

SCORES = "codec_scores"  # In `user_data`: each predicted span's start, end, label and confidence.

Range = tuple[int, int]

_ACCENT = regex.compile(r"\p{M}+")
_LETTER = regex.compile(r"(?!\p{Han})\w\p{M}*")  # A Han character stays a word by itself.
_WITHIN_WORD = regex.compile(r"(?<=\p{L}\p{M}*)\p{L}|(?<=\d)\d")
_INVISIBLE = regex.compile(r"[\s\p{Cf}\p{Cc}]+")
_BLANK_LINE = regex.compile(r"\n[^\S\n]*\n|\r[^\S\n]*\r|[\f\u2029]")
_COLUMNS = [IDX, LENGTH, ENT_IOB, ENT_TYPE]
_BEGINS = 3  # spaCy's code for `B`. With no label, it blocks a token from being in an entity.


def words_of(text: str, tokens: Iterable[Range], edges: Collection[int] = ()) -> list[Range]:
    """Return the ranges of the words that a model reads, which are made of the visible tokens.

    Tokens that split a word are joined, as `e` and `Goli` are in `eGoli`. In a script without
    spaces, letters are joined into ICU's dictionary words, but never across one of the `edges`.
    """
    found = () if is_spaced(text) else dictionary_words(text)
    inner = inner_offsets(found).difference(edges)

    def continues_word(start: int, end: int) -> object:
        if _ACCENT.fullmatch(text, start, end):  # Some tokenizers even put a space before one.
            return True
        if found and UNSPACED.search(text, max(start - 1, 0), start + 1):
            return start in inner and _LETTER.fullmatch(text, start, end)
        return text[start - 1] != " " and _WITHIN_WORD.match(text, start)

    words: list[Range] = []
    for start, end in tokens:
        first = text[start]  # The first branch is only a short cut, which most tokens take.
        if not found and (first in ".,:()\"'-" or (first.isalnum() and text[start - 1] == " ")):
            words.append((start, end))
        elif not _INVISIBLE.fullmatch(text, start, end):
            words.append((words.pop()[0] if words and continues_word(start, end) else start, end))
    return words


def inner_offsets(words: Iterable[Range]) -> set[int]:
    """Return the offsets that lie between two characters of one word."""
    return {at for start, end in words for at in range(start + 1, end)}


def spelled(text: str, words: Iterable[Range]) -> Words:
    """Return the words in composed form, without white space and invisible characters."""
    return tuple([_composed(text[start:end]) for start, end in words])


@lru_cache(50_000)
def _composed(word: str) -> str:
    return word if word.isascii() and word.isalnum() else normalize("NFC", _INVISIBLE.sub("", word))


def field_words(text: str) -> Words:
    """Return the words of a question or another text that has no tokens."""
    return spelled(text, words_of(text, find_words(text)))


class Located(NamedTuple):
    """An example, with where its words are in their text."""

    example: Example
    starts: list[int]
    ends: list[int]

    @classmethod
    def of(cls, text: str, words: Sequence[Range]) -> "Located":
        starts, ends = [start for start, _ in words], [end for _, end in words]
        inner: tuple[int, ...] = ()
        if not text.isprintable():  # Only a short cut: a printable text has no line break.
            breaks = {bisect_left(starts, found.end()) for found in _BLANK_LINE.finditer(text)}
            inner = tuple(sorted(breaks - {0, len(words)}))
        return cls(Example(spelled(text, words), breaks=inner), starts, ends)

    def covering(self, start: int, end: int) -> Range:
        """Return the range of words that a range of characters touches."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)


class DocInput(NamedTuple):
    located: Located
    given: list[Span]  # The Doc's own spans, in the order of the example's.


def read_doc(doc: Doc, schema: Schema) -> DocInput:
    """Return what the model is given: the words, further texts, and spans that the Doc has."""
    text, (starts, lengths, iobs, labels) = doc.text, doc.to_array(_COLUMNS).T.tolist()
    tokens = list(zip(starts, map(add, starts, lengths), strict=True))
    has_entities = _BEGINS in iobs
    spans = [(ENTS, span) for span in doc.ents] if has_entities else []
    spans += [(name, span) for name in schema.span_groups for span in doc.spans.get(name, ())]
    edges = {edge for _, span in spans for edge in (span.start_char, span.end_char)}
    located = Located.of(text, words_of(text, tokens, edges))
    if schema.answers.is_learned or schema.classes.reads_pairs:
        example = _with_fields(located.example, doc._.codec_fields or {}, schema)
        located = located._replace(example=example)
    if not (spans or has_entities):
        return DocInput(located, [])
    given = [
        (WordSpan(*words, span.label_, group), span)
        for group, span in spans
        if range(*(words := located.covering(span.start_char, span.end_char)))
    ]
    blocked = (
        word
        for token, iob, label in zip(tokens, iobs, labels, strict=True)
        if iob == _BEGINS and not label
        for word in range(*located.covering(*token))
    )
    example = located.example._replace(spans=tuple(own for own, _ in given), masked=tuple(blocked))
    return DocInput(located._replace(example=example), [span for _, span in given])


def _with_fields(example: Example, fields: Mapping[str, str], schema: Schema) -> Example:
    """Return the example with a Doc's further texts, as its questions or as its second text."""
    if schema.answers.is_learned:
        questions = (Question(name, field_words(question)) for name, question in fields.items())
        example = example._replace(questions=tuple(questions))
    if schema.classes.reads_pairs:
        example = example._replace(pair=field_words(" ".join(fields.values())))
    return example


def annotate(doc: Doc, read: DocInput, predicted: Example, schema: Schema) -> None:
    """Set the predictions on the Doc. Its own entities stay, and so do tokens that are blocked."""
    scores = []

    def span_of(own: WordSpan, id: str = "") -> Span:
        start, end = read.located.starts[own.start], read.located.ends[own.end - 1]
        scores.append((start, end, own.label, own.score))
        span = doc.char_span(start, end, own.label, span_id=id)
        assert span is not None, "a word is made of whole tokens"
        return span

    spans = [*read.given, *map(span_of, predicted.spans[len(read.given) :])]
    if predicted.relations is not None:
        ends = (end for relation in predicted.relations for end in relation[:2])
        _assign_ids(spans, {*ends, *range(len(read.given), len(spans))})
        doc._.codec_relations = [
            {"label": label, "head": spans[head].id_, "child": spans[child].id_}
            | {"kind": kind, "score": score}
            for head, child, label, kind, score in predicted.relations
        ]
    groups: dict[str, list[Span]] = {layer.group: [] for layer in schema.spans.layers}
    tags_entities = ENTS in groups
    for own, span in zip(predicted.spans, spans, strict=True):
        groups.setdefault(own.group, []).append(span)
    if ENTS in groups:
        is_fresh = tags_entities and not (read.given or predicted.masked)
        doc.set_ents(groups.pop(ENTS), default="outside" if is_fresh else "unmodified")
        if tags_entities and not is_fresh:
            outside = [doc[token.i : token.i + 1] for token in doc if not token.ent_iob]
            doc.set_ents([], outside=outside, default="unmodified")
    for name, members in groups.items():
        attrs = doc.spans[name].attrs if name in doc.spans else {}
        doc.spans[name] = members
        doc.spans[name].attrs = attrs
    if schema.answers.is_learned:
        doc.spans[ANSWERS] = [
            span_of(answer, question.name)
            for question in predicted.questions
            for answer in question.answers
        ]
    doc.cats.update(predicted.classes)
    if scores:
        doc.user_data[SCORES] = [*doc.user_data.get(SCORES, ()), *scores]


def predicted_score(span: Span) -> float | None:
    """Return the confidence of the model that predicted a span, if one did."""
    wanted = [span.start_char, span.end_char, span.label_]
    return next((own for *key, own in span.doc.user_data.get(SCORES, ()) if key == wanted), None)


def _assign_ids(spans: Sequence[Span], chosen: Collection[int]) -> None:
    """Give each of the chosen spans an id that no other has, by which a relation can name it."""
    uses = Counter(span.id_ for span in spans)
    for number in sorted(chosen):
        span = spans[number]
        if not span.id_ or uses[span.id_] > 1:
            name = f"{span.id_}#{number}"
            span.id_ = name if name not in uses else f"{name}.{span.start}"
