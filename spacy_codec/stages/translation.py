"""The first stage: splitting records into sentences, and pairing each with its translation."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from .. import progress
from ..files.privacy import alias_for
from ..projection.baselines.markers import Markers
from ..projection.lattice import Lattice
from ..projection.method import Method
from ..records.record import (
    FAILED,
    NOT_A_TRANSLATION,
    POS,
    TRANSLATED_APART,
    Flag,
    Projection,
    Range,
    Sentence,
)
from ..settings import LABSE, Settings
from ..text.sentences import Size, boundaries_in, join, pair_with, split_sentences
from ..text.texts import Record, SentencePair, Supplied, TranslatedRecord, within
from ..text.tokens import find_units, function_words, stop_words, tokenize
from ..text.words import rough_size, split_ranges, strip_range
from ..translate import Segment, Translate, Translation
from ..translate.checks.quality import check_supplied
from ..translate.control.constraints import fixed_spans
from ..translate.control.glossary import Glossary
from ..translate.control.protected import find_constraints, tags_in
from ..translate.joint import translate_together

MAX_SIZE = 0.96  # Of the model's length limit. Markers and language tags take the rest.


class _Split(NamedTuple):
    """A record that is split into sentences."""

    record: Record
    spans: list[Range]  # The spans to project: distinct, sorted, and stripped of white space.
    labels: dict[Range, str]
    sentences: list[Range]
    fields: dict[str, list[Range]]  # The sentences of each field that needs translating.
    kept: list[Range]  # The spans whose text is to be copied, in order.

    def segments(self, ranges: Sequence[Range]) -> Iterator[tuple[str, Sequence[Range]]]:
        """Yield each sentence that needs translating, with the `ranges` that lie in it."""
        for start, end in () if self.record.supplied else self.sentences:
            yield self.record.text[start:end], within(ranges, start, end)
        for name, sentences in self.fields.items():
            yield from ((self.record.fields[name][a:b], ()) for a, b in sentences)


def sentences_of(record: Record, settings: Settings) -> list[str]:
    """Return the sentences of a record that are looked up in the `translations` file."""
    return [text for text, _ in _split(record, settings, rough_size).segments(())]


def translate(
    records: Sequence[Record],
    method: Method,
    into: Translate,
    glossary: Glossary | None = None,
    check_parallel: bool = False,
    context: int = 0,
) -> list[TranslatedRecord]:
    """Give each text its translation, from the user or else from `into`, sentence by sentence.

    check_parallel: Whether to check that what `into` returns translates the source.
    context: How many preceding sentences `into` is shown with each sentence.
    """
    return [
        _join_segments(split, parts, method, check_parallel)
        for split, parts in _translate_segments(records, method, into, glossary, context)
    ]


def bitext(
    records: Sequence[Record],
    method: Method,
    into: Translate,
    glossary: Glossary | None = None,
    context: int = 0,
) -> Iterator[tuple[str, str]]:
    """Yield each sentence with its translation, as `translate` pairs them, unless that failed."""
    for split, parts in _translate_segments(records, method, into, glossary, context):
        _, sentences, translations = _target_of(split, parts, method)
        for sentence, translation in zip(sentences, translations, strict=True):
            if translation.flag not in FAILED:
                yield split.record.text[slice(*sentence.source)], translation.text


def _translate_segments(
    records: Sequence[Record],
    method: Method,
    into: Translate,
    glossary: Glossary | None,
    context: int,
) -> Iterator[tuple[_Split, Iterator[Translation]]]:
    """Split the records into segments, and yield each record with its segments' translations."""
    size = rough_size if method.settings.translations else method.size
    splits = [_split(record, method.settings, size) for record in records]
    context = 0 if isinstance(method, Markers) else context
    segments = [_segments(split, method, glossary, context) for split in splits]
    spans = [[ranges for _, ranges in split.segments(split.spans)] for split in splits]
    joint = {
        n: segments[n]
        for n, split in enumerate(splits)
        if method.settings.joint and split.fields and len(segments[n]) > 1
    }
    together = translate_together(joint, into, size)
    apart = [n for n in range(len(records)) if n not in together]
    batch = [segment for n in apart for segment in segments[n]]
    batch_spans = [ranges for n in apart for ranges in spans[n]]
    with progress.step(len(records), len(set(batch))):
        translated = iter(method.translate_segments(batch, batch_spans, into))
    for index, split in enumerate(splits):
        translations = (
            together[index] if index in together else islice(translated, len(segments[index]))
        )
        parts = list(map(_with_fixed_spans, spans[index], segments[index], translations))
        if index in joint and index not in together:
            parts[0] = parts[0]._replace(flag=parts[0].flag or TRANSLATED_APART)
        yield split, iter(parts)


def _split(record: Record, settings: Settings, size: Size) -> _Split:
    text = record.text
    wanted = [span for span in reversed(record.spans) if settings.includes_label(span.label)]
    labels = {
        strip_range(text, span.start, span.end): settings.renamed(span.label) for span in wanted
    }
    spans = sorted(labels)
    fields = {
        name: split_sentences(field, boundaries_in(field, settings.lang_pair[0]), [], size)
        for name, field in record.fields.items()
        if name not in record.supplied_fields
    }
    sentences = split_sentences(text, record.boundaries, spans, size)
    kept = {
        strip_range(text, s.start, s.end) for s in record.spans if settings.copies_label(s.label)
    }
    return _Split(record, spans, labels, sentences, fields, sorted(kept))


def _segments(
    split: _Split, method: Method, glossary: Glossary | None, context: int
) -> list[Segment]:
    """Return a record's sentences and then its fields', with their constraints and context."""
    source, lang_pair = split.record.text, method.settings.lang_pair
    sentences = [] if split.record.supplied else split.sentences
    segments = []
    for index, (text, kept) in enumerate(split.segments(split.kept)):
        # The method `markers` puts brackets into the text, which would shift the constraints.
        constraints = (
            () if isinstance(method, Markers) else find_constraints(text, lang_pair, kept, glossary)
        )
        before = sentences[max(index - context, 0) : index] if index < len(sentences) else []
        segments.append(Segment(text, constraints, " ".join(source[a:b] for a, b in before)))
    return segments


def _with_fixed_spans(spans: Sequence[Range], source: Segment, target: Translation) -> Translation:
    if not source.constraints:
        return target
    return target._replace(fixed_spans=tuple(fixed_spans(spans, source, target)))


def _join_segments(
    split: _Split, parts: Iterator[Translation], method: Method, check_parallel: bool
) -> TranslatedRecord:
    """Join a record's translated segments, and make a `SentencePair` of each sentence.

    parts: The translations of the main text's sentences, and then of the other fields' sentences.
    """
    record, supplied = split.record, split.record.supplied
    source_lang, lang = method.settings.lang_pair
    target, sentences, translations = _target_of(split, parts, method)
    fields, field_flags = _translated_fields(split, parts)
    given_tokens = supplied.tokens if supplied else ()
    tokens = given_tokens or _tokens_of(target, lang, sentences, translations)
    units = _without_spaces(target, tokens) if given_tokens else find_units(target, tokens)

    can_link, wanted = isinstance(method, Lattice), method.settings.word_links
    has_encoder = isinstance(method, Lattice) and "encoder" in method.aligner_names
    if wanted is None:  # The encoder can align all the tokens later, on demand.
        wanted = not has_encoder
    is_linked = can_link and bool(record.pos or wanted)  # Parts of speech follow the alignment.
    pairs, flags, stops = [], [], (stop_words(source_lang), stop_words(lang))
    for sentence, part in zip(sentences, translations, strict=True):
        source, offset = record.text[slice(*sentence.source)], sentence.source[0]
        spans = within(split.spans, *sentence.source)
        if spans and max(method.size(source), method.size(part.text)) > MAX_SIZE:
            spans = ()  # They are reported as `too_long`, like spans that cross sentences.
        pair = SentencePair(
            source,
            spans,
            part.text,
            words=_outside_tags(within(units, *sentence.target), part.text, spans, source),
            supplied=part.supplied,
            bracketed=part.bracketed,
            fixed=bool(given_tokens),
            stop_words=stops,
            fixed_spans=part.fixed_spans,
            labels=[split.labels[start + offset, end + offset] for start, end in spans],
            is_linked=is_linked,
            check_parallel=part.supplied or (check_parallel and not supplied),
        )
        pairs.append(pair)
        flags += [Flag(*sentence.target, part.flag)] if part.flag else []
    annotation = record.source_annotation()
    if record.pos and not can_link:
        annotation["left_behind"] = (*record.left_behind, POS)
    projection = Projection(
        source_lang=source_lang,
        target_lang=lang,
        source=record.text,
        target=target,
        tokens=tuple(tokens),
        sentences=tuple(sentences),
        **annotation,
        flags=(*flags, *field_flags),
        fields={**fields, **record.supplied_fields},
        linker=alias_for(method.settings.encoder or LABSE) if has_encoder and not is_linked else "",
    )
    trimmed: Sequence[Collection[str]] = ((), ())
    if method.settings.trim:
        target_words = (target[start:end] for start, end in tokens)
        in_source = function_words(record.text.split(), source_lang)
        trimmed = in_source, function_words(target_words, lang)
    earlier = supplied.earlier if supplied else None
    return TranslatedRecord(
        projection, record.spans, pairs, bool(given_tokens), trimmed, earlier, record.pos
    )


def _target_of(
    split: _Split, parts: Iterator[Translation], method: Method
) -> tuple[str, list[Sentence], list[Translation]]:
    """Return the whole translation, its sentences, and the translation of each sentence."""
    text, lang_pair = split.record.text, method.settings.lang_pair
    if supplied := split.record.supplied:
        paired = pair_with(text, split.sentences, supplied, lang_pair[1], method.size)
        sentences = list(supplied.sentences or paired)
        return supplied.text, sentences, _supplied_parts(text, supplied, sentences, lang_pair)
    translations = list(islice(parts, len(split.sentences)))
    return *join(text, split.sentences, [part.text for part in translations]), translations


def _translated_fields(split: _Split, parts: Iterator[Translation]) -> tuple[dict, list[Flag]]:
    fields, flags = {}, []
    for name, sentences in split.fields.items():
        translations = list(islice(parts, len(sentences)))
        fields[name], _ = join(
            split.record.fields[name], sentences, [part.text for part in translations]
        )
        flags += [Flag(0, 0, part.flag) for part in translations if part.flag]
    return fields, flags


def _tokens_of(
    target: str, lang: str, sentences: Sequence[Sentence], parts: Sequence[Translation]
) -> list[Range]:
    """Tokenise a translation, and split its tokens at markup tags and at constrained spans."""
    known_edges = (
        sentence.target[0] + edge
        for sentence, part in zip(sentences, parts, strict=True)
        for _, fixed in part.fixed_spans
        for edge in fixed
    )
    return split_ranges(tokenize(target, lang), chain(known_edges, *tags_in(target)))


def _without_spaces(text: str, tokens: Sequence[Range]) -> list[Range]:
    """Strip the tokens of white space, of which a Doc makes tokens too."""
    return [(a, b) if text[a:b].isalnum() else strip_range(text, a, b) for a, b in tokens]


def _outside_tags(
    words: Sequence[Range], target: str, spans: Sequence[Range], source: str
) -> Sequence[Range]:
    """Return the target words outside markup tags, or all if a source span overlaps a tag."""
    in_tags = _overlapping(words, tags_in(target))
    if not in_tags or _overlapping(spans, tags_in(source)):
        return words
    return tuple(word for word in words if word not in in_tags)


def _supplied_parts(
    source: str, supplied: Supplied, sentences: Sequence[Sentence], lang_pair: tuple[str, str]
) -> list[Translation]:
    """Return each sentence's part of a supplied translation, with any quality flag.

    An earlier run's translation is not checked again, and the spans that it copied stay fixed.
    """
    if not (earlier := supplied.earlier):
        texts = ((source[slice(*s.source)], supplied.text[slice(*s.target)]) for s in sentences)
        # Among several sentences, one with no translation may be merged with its neighbour.
        is_judged = len(sentences) == 1 or not supplied.text.strip()
        return [
            Translation(
                b, check_supplied(a, b, lang_pair) if b or is_judged else None, supplied=True
            )
            for a, b in texts
        ]
    parts = []
    for view in earlier.sentence_views()[: len(sentences)]:
        (at, _), (start, end), _ = view.sentence
        certain = {
            strip_range(earlier.source, span.source.start, span.source.end): span
            for span in view.placed
            if span.score == 1 and not span.runners_up and not span.source.is_added
        }
        known = [
            ((a - at, b - at), (s.start - start, s.end - start)) for (a, b), s in certain.items()
        ]
        is_suspect = NOT_A_TRANSLATION in view.flags
        parts.append(
            Translation(supplied.text[start:end], supplied=is_suspect, fixed_spans=tuple(known))
        )
    return parts


def _overlapping(ranges: Sequence[Range], others: Sequence[Range]) -> set[Range]:
    return {(a, b) for start, end in others for a, b in ranges if a < end and start < b}
