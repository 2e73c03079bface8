"""The way through, in two stages: `translate` makes drafts, and `place` makes projections."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from . import progress
from .align.encoder import EncoderAligner
from .align.lexicon import Lexicon
from .files.privacy import alias_for, path_of
from .models.encoder import load_encoder
from .projection import weights as stored_weights
from .projection.baselines.align import Align
from .projection.baselines.markers import Markers
from .projection.baselines.match import Match
from .projection.baselines.paper import Paper
from .projection.baselines.prompt import Prompt
from .projection.lattice import Lattice
from .projection.method import Method, PairResult
from .projection.resolve import resolve_spans
from .projection.token_alignment import Tokens, token_links
from .records.record import (
    HALLUCINATION,
    NOT_A_TRANSLATION,
    POS,
    TRANSLATED_APART,
    Flag,
    Projection,
    Range,
    Sentence,
    WordLink,
)
from .records.review import carry_over
from .settings import LABSE, Settings
from .text.sentences import Size, boundaries_in, join, pair_with, split_sentences
from .text.texts import Record, SentencePair, Supplied, TranslatedRecord, within
from .text.tokens import find_units, function_words, stop_words, tokenize
from .text.words import rough_size, split_ranges, strip_range
from .translate import Segment, Translate, Translation, copied
from .translate.cache import mark_failed
from .translate.checks.quality import check_supplied
from .translate.control.constraints import fixed_spans
from .translate.control.glossary import Glossary
from .translate.control.protected import find_constraints, tags_in
from .translate.joint import translate_together

FULL = 0.96  # Of the model's length limit; markers and language tags take the rest.
METHODS: dict[str, type[Method]] = {
    "lattice": Lattice,
    **dict.fromkeys(("paper", "exact", "beam"), Paper),
    "markers": Markers,
    "align": Align,
    "match": Match,
    "prompt": Prompt,
}


def make_method(
    settings: Settings,
    translate: Translate = copied,
    weights: dict[str, Any] | None = None,
    lexicon: Lexicon | None = None,
) -> Method:
    if (kind := METHODS[settings.method]) is not Lattice:
        return kind(settings, translate)
    return Lattice(settings, None if weights is None else stored_weights.load(weights), lexicon)


class _Split(NamedTuple):
    """An original in sentences."""

    original: Record
    spans: list[Range]  # Those to place: distinct, in order, and without edge spaces.
    labels: dict[Range, str]
    sentences: list[Range]
    fields: dict[str, list[Range]]  # The sentences of each field that needs translating.
    kept: list[Range]  # The spans whose text is to be copied, in order.

    def segments(self, ranges: Sequence[Range]) -> Iterator[tuple[str, Sequence[Range]]]:
        """All that needs translating, each sentence with its part of the text's `ranges`."""
        for start, end in () if self.original.supplied else self.sentences:
            yield self.original.text[start:end], within(ranges, start, end)
        for name, sentences in self.fields.items():
            yield from ((self.original.fields[name][a:b], ()) for a, b in sentences)


def sentences_of(original: Record, settings: Settings) -> list[str]:
    """The sentences that `translations` is asked for."""
    return [text for text, _ in _split(original, settings, rough_size).segments(())]


def translate(
    originals: Sequence[Record],
    method: Method,
    into: Translate,
    glossary: Glossary | None = None,
    check_parallel: bool = False,
    context: int = 0,
) -> list[TranslatedRecord]:
    """Give each text its translation, from the user or else from `into`, sentence by sentence.

    check_parallel: Whether `into` may reply anything at all, so that its replies must be judged.
    context: How many of the sentences before each `into` is shown.
    """
    size = rough_size if method.settings.translations else method.size
    splits = [_split(original, method.settings, size) for original in originals]
    context = 0 if isinstance(method, Markers) else context
    records = [_segments(split, method, glossary, context) for split in splits]
    spans = [[ranges for _, ranges in split.segments(split.spans)] for split in splits]
    joint = {
        n: record
        for n, record in enumerate(records)
        if method.settings.joint and splits[n].fields and len(record) > 1
    }
    together = translate_together(joint, into, size)
    apart = [n for n in range(len(records)) if n not in together]
    segments = [segment for n in apart for segment in records[n]]
    segment_spans = [ranges for n in apart for ranges in spans[n]]
    with progress.step(len(originals), len(set(segments))):
        written, drafts = iter(method.translate_segments(segments, segment_spans, into)), []
    for n, (split, record) in enumerate(zip(splits, records, strict=True)):
        translations = together[n] if n in together else islice(written, len(record))
        parts = list(map(_with_fixed_spans, spans[n], record, translations))
        if n in joint and n not in together:
            parts[0] = parts[0]._replace(flag=parts[0].flag or TRANSLATED_APART)
        drafts.append(_draft(split, iter(parts), method, check_parallel))
    return drafts


def place(drafts: Sequence[TranslatedRecord], method: Method) -> Iterator[Projection]:
    """An earlier run's sentences were judged then, so they only have their spans placed."""
    asked = [
        [x for x in each.pairs if x.searchable or x.is_linked or not each.earlier]
        for each in drafts
    ]
    pairs = list(chain.from_iterable(asked))
    with progress.step(len(drafts), 3 * len(pairs)):  # A model or two read each pair's two texts.
        found = iter(method.search(pairs))
    for draft, own in zip(drafts, asked, strict=True):
        findings = list(islice(found, len(own)))
        proposals = (x.proposals for x, pair in zip(findings, own, strict=True) if pair.searchable)
        projection = resolve_spans(draft, proposals, method.settings)
        if any(pair.is_linked for pair in own):
            projection = replace(projection, word_links=(*_links(projection, findings, draft.pos),))
        yield (
            carry_over(draft.earlier, projection)
            if draft.earlier
            else _doubted(projection, findings)
        )


def link_later(projection: Projection) -> list[WordLink]:
    """For one that was made without them. Few users want them, and they double the work."""
    evidence = EncoderAligner(load_encoder(path_of(projection.linker), "auto", "auto"))
    pairs = [SentencePair(a, (), b, ()) for a, b in map(projection.texts, projection.sentences)]
    return list(
        _links(projection, [PairResult(links=x) for x in evidence.links(pairs)] if pairs else [])
    )


def _links(
    projection: Projection, findings: Sequence[PairResult], tags: Sequence[str] = ()
) -> Iterator[WordLink]:
    all_tokens = projection.source_tokens, projection.tokens
    languages = projection.source_lang, projection.target_lang
    for sentence, finding in zip(projection.sentences, findings, strict=True):
        sides, texts = [], projection.texts(sentence)
        parts = zip(texts, all_tokens, sentence[:2], languages, strict=True)
        for text, tokens, (start, end), lang in parts:
            ranges = [(a, b) for a, b in within(tokens, start, end) if text[a:b].strip()]
            sides.append(Tokens(text, ranges, function_words((text[a:b] for a, b in ranges), lang)))
        source, target = sides
        for ours, theirs, is_sure in token_links(finding.links, source, target):
            number = bisect_left(all_tokens[0], (sentence.source[0] + source.ranges[ours][0], 0))
            pos = tags[number] if tags and is_sure and not finding.is_unrelated else ""
            yield WordLink(number, sentence.target[0] + target.ranges[theirs][0], pos)


def _doubted(projection: Projection, findings: Sequence[PairResult]) -> Projection:
    """With flags on the sentences that are unrelated to their source, or have invented words."""
    flags = []
    for sentence, finding in zip(projection.sentences, findings, strict=True):
        start, end = sentence.target
        if finding.is_unrelated:
            flags.append(Flag(start, end, NOT_A_TRANSLATION))
            # Either side may be the one that a translator was asked about.
            mark_failed(dict.fromkeys(projection.texts(sentence), NOT_A_TRANSLATION))
        if words := finding.hallucination:
            flags.append(Flag(start + words[0], start + words[1], HALLUCINATION))
    return replace(projection, flags=(*projection.flags, *flags)) if flags else projection


def _split(original: Record, settings: Settings, size: Size) -> _Split:
    text = original.text
    wanted = [span for span in reversed(original.spans) if settings.includes_label(span.label)]
    labels = {
        strip_range(text, span.start, span.end): settings.renamed(span.label) for span in wanted
    }
    spans = sorted(labels)
    fields = {
        name: split_sentences(field, boundaries_in(field, settings.lang_pair[0]), [], size)
        for name, field in original.fields.items()
        if name not in original.supplied_fields
    }
    sentences = split_sentences(text, original.boundaries, spans, size)
    kept = {
        strip_range(text, s.start, s.end) for s in original.spans if settings.copies_label(s.label)
    }
    return _Split(original, spans, labels, sentences, fields, sorted(kept))


def _segments(
    split: _Split, method: Method, glossary: Glossary | None, context: int
) -> list[Segment]:
    """Return a record's sentences and then its fields', with their constraints and context."""
    source, lang_pair = split.original.text, method.settings.lang_pair
    sentences = [] if split.original.supplied else split.sentences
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


def _draft(
    split: _Split, parts: Iterator[Translation], method: Method, check_parallel: bool
) -> TranslatedRecord:
    """`parts` are the translations of the split's segments: its sentences, and then its fields'."""
    original, supplied = split.original, split.original.supplied
    source_lang, lang = method.settings.lang_pair
    target, sentences, own = _target_of(split, parts, method)
    fields, field_flags = _translated_fields(split, parts)
    given_tokens = supplied.tokens if supplied else ()
    tokens = given_tokens or _tokens_of(target, lang, sentences, own)
    units = _without_spaces(target, tokens) if given_tokens else find_units(target, tokens)

    can_link, wanted = isinstance(method, Lattice), method.settings.word_links
    has_encoder = isinstance(method, Lattice) and "encoder" in method.aligner_names
    is_linked = can_link and bool(original.pos or (not has_encoder if wanted is None else wanted))
    pairs, flags, stops = [], [], (stop_words(source_lang), stop_words(lang))
    for sentence, part in zip(sentences, own, strict=True):
        source, offset = original.text[slice(*sentence.source)], sentence.source[0]
        spans = within(split.spans, *sentence.source)
        if spans and max(method.size(source), method.size(part.text)) > FULL:
            spans = ()  # Like spans that are in no one sentence, they are too long.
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
    projection = Projection(
        source_lang=source_lang,
        target_lang=lang,
        source=original.text,
        target=target,
        tokens=tuple(tokens),
        sentences=tuple(sentences),
        groups=original.groups,
        flags=(*flags, *field_flags),
        fields={**fields, **original.supplied_fields},
        is_tagged=original.is_tagged,
        unannotated=tuple(original.unannotated),
        is_classified=original.is_classified,
        relations=tuple(original.relations),
        source_tokens=tuple(original.tokens),
        linker=alias_for(method.settings.encoder or LABSE) if has_encoder and not is_linked else "",
        notes=tuple(original.notes),
        left_behind=(*original.left_behind, *[POS] * bool(original.pos and not can_link)),
    )
    draft = TranslatedRecord(projection, original.spans, pairs, bool(given_tokens))
    draft = draft._replace(pos=original.pos)
    if method.settings.trim:
        ours = function_words(original.text.split(), source_lang)
        theirs = function_words((target[start:end] for start, end in tokens), lang)
        draft = draft._replace(function_words=(ours, theirs))
    return draft._replace(earlier=supplied.earlier) if supplied else draft


def _target_of(
    split: _Split, parts: Iterator[Translation], method: Method
) -> tuple[str, list[Sentence], list[Translation]]:
    """The whole translation, its sentences, and the translation of each."""
    text, lang_pair = split.original.text, method.settings.lang_pair
    if supplied := split.original.supplied:
        paired = pair_with(text, split.sentences, supplied, lang_pair[1], method.size)
        sentences = list(supplied.sentences or paired)
        return supplied.text, sentences, _supplied_parts(text, supplied, sentences, lang_pair)
    own = list(islice(parts, len(split.sentences)))
    return *join(text, split.sentences, [part.text for part in own]), own


def _translated_fields(split: _Split, parts: Iterator[Translation]) -> tuple[dict, list[Flag]]:
    fields, flags = {}, []
    for name, sentences in split.fields.items():
        own = list(islice(parts, len(sentences)))
        fields[name], _ = join(split.original.fields[name], sentences, [part.text for part in own])
        flags += [Flag(0, 0, part.flag) for part in own if part.flag]
    return fields, flags


def _tokens_of(
    target: str, lang: str, sentences: Sequence[Sentence], parts: Sequence[Translation]
) -> list[Range]:
    """The language's tokens, cut at the edges of tags and of the places that are already known."""
    known_edges = (
        sentence.target[0] + edge
        for sentence, part in zip(sentences, parts, strict=True)
        for _, place in part.fixed_spans
        for edge in place
    )
    return split_ranges(tokenize(target, lang), chain(known_edges, *tags_in(target)))


def _without_spaces(text: str, tokens: Sequence[Range]) -> list[Range]:
    """A Doc has a token for each run of extra white space."""
    return [(a, b) if text[a:b].isalnum() else strip_range(text, a, b) for a, b in tokens]


def _outside_tags(
    words: Sequence[Range], target: str, spans: Sequence[Range], source: str
) -> Sequence[Range]:
    """No place starts or ends in a tag, unless one of the source's spans does."""
    in_tags = _overlapping(words, tags_in(target))
    if not in_tags or _overlapping(spans, tags_in(source)):
        return words
    return tuple(word for word in words if word not in in_tags)


def _supplied_parts(
    source: str, supplied: Supplied, sentences: Sequence[Sentence], lang_pair: tuple[str, str]
) -> list[Translation]:
    """An earlier run's translations are not judged again, and its certain places stay."""
    if not (earlier := supplied.earlier):
        texts = ((source[slice(*s.source)], supplied.text[slice(*s.target)]) for s in sentences)
        # A lone sentence may have been left out, or paired with its neighbour.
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
