"""The way through, in two stages: `translate` makes drafts, and `place` makes projections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from . import progress
from .evidence.lexicon import Lexicon
from .projection.record import APART, INVENTED, UNRELATED, Flag, Projection, Range, Sentence
from .projection.review import carry_over
from .search.baselines.align import Align
from .search.baselines.markers import Markers
from .search.baselines.match import Match
from .search.baselines.paper import Paper
from .search.baselines.prompt import Prompt
from .search.lattice import Lattice
from .search.method import Method
from .search.ranker import Ranker
from .search.settle import settle
from .segment.sentences import Size, boundaries_in, join, pair_with, split_sentences
from .segment.texts import Draft, Original, Pair, Segment, Supplied, within
from .segment.tokens import find_units, function_words, stop_words, tokenize
from .segment.words import rough_size, split_ranges, trim
from .settings import Settings
from .translate import Translate, Translation
from .translate.checks.faults import supplied_fault
from .translate.control.glossary import Glossary
from .translate.control.pins import carried, pinned, unpinned
from .translate.control.protected import pins_in, tags_in
from .translate.joint import translate_together
from .translate.translators.replies import note_failed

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
    settings: Settings, weights: dict[str, Any] | None = None, lexicon: Lexicon | None = None
) -> Method:
    kind = METHODS[settings.method]
    return Lattice(settings, Ranker.load(weights), lexicon) if kind is Lattice else kind(settings)


class _Split(NamedTuple):
    """An original in sentences."""

    original: Original
    spans: list[Range]  # Those to place: distinct, in order, and without edge spaces.
    sentences: list[Range]
    fields: dict[str, list[Range]]  # The sentences of each field that needs translating.
    kept: list[Range]  # The spans whose text is to be copied, in order.

    def segments(self, ranges: Sequence[Range]) -> Iterator[Segment]:
        """All that needs translating, each sentence with its part of the text's `ranges`."""
        for start, end in () if self.original.supplied else self.sentences:
            yield self.original.text[start:end], within(ranges, start, end)
        for name, sentences in self.fields.items():
            yield from ((self.original.fields[name][a:b], ()) for a, b in sentences)


def sentences_of(original: Original, settings: Settings) -> list[str]:
    """The sentences that `translations` is asked for."""
    return [text for text, _ in _split(original, settings, rough_size).segments(())]


def translate(
    originals: Sequence[Original], method: Method, into: Translate, glossary: Glossary | None = None
) -> list[Draft]:
    """Give each text its translation, from the user or else from `into`, sentence by sentence."""
    size = rough_size if method.settings.translations else method.size
    splits = [_split(original, method.settings, size) for original in originals]
    records = [_segments(split, method, glossary) for split in splits]
    joint = {
        n: [text for text, _ in record]
        for n, record in enumerate(records)
        if method.settings.joint and splits[n].fields and len(record) > 1
    }
    together = translate_together(joint, into, lambda text: size(unpinned(text)[0]))
    apart = [segment for n, record in enumerate(records) if n not in together for segment in record]
    with progress.step(len(originals), len({text for text, _ in apart})):
        written, drafts = iter(method.write(apart, into)), []
    for n, (split, record) in enumerate(zip(splits, records, strict=True)):
        own = map(Translation, together[n]) if n in together else written
        parts = list(map(_unpinned, record, islice(own, len(record))))
        if n in joint and n not in together:
            parts[0] = parts[0]._replace(flag=parts[0].flag or APART)
        drafts.append(_draft(split, iter(parts), method))
    return drafts


def place(drafts: Sequence[Draft], method: Method) -> Iterator[Projection]:
    pairs = [pair for draft in drafts for pair in draft.pairs if pair.searchable]
    new = [pair for draft in drafts if not draft.earlier for pair in draft.pairs]
    with progress.step(len(drafts), 3 * len(pairs)):  # A model or two read each pair's two texts.
        found = iter(method.propose(pairs) if pairs else [])
        doubts = zip(method.unrelated(new), method.invented(new), strict=True)
    for draft in drafts:
        projection = settle(draft, found, method.settings)
        if draft.earlier:
            yield carry_over(draft.earlier, projection)
        else:
            yield _doubted(projection, doubts)


def _doubted(projection: Projection, doubts: Iterator[tuple[bool, Range | None]]) -> Projection:
    """`doubts` says of each sentence whether it is unrelated, and which words are invented."""
    flags = list(projection.flags)
    for sentence, (is_unrelated, invented) in zip(projection.sentences, doubts, strict=False):
        start, end = sentence.target
        if is_unrelated:
            flags.append(Flag(start, end, UNRELATED))
        if Flag(start, end, UNRELATED) in flags:
            # Either side may be the one that a translator was asked about.
            note_failed(dict.fromkeys(projection.texts(sentence), UNRELATED))
        if invented:
            flags.append(Flag(start + invented[0], start + invented[1], INVENTED))
    return replace(projection, flags=tuple(flags))


def _split(original: Original, settings: Settings, size: Size) -> _Split:
    text = original.text
    spans = sorted({trim(text, s.start, s.end) for s in original.spans if settings.keeps(s.label)})
    fields = {
        name: split_sentences(field, boundaries_in(field, settings.route[0]), [], size)
        for name, field in original.fields.items()
        if name not in original.supplied_fields
    }
    sentences = split_sentences(text, original.boundaries, spans, size)
    kept = {trim(text, s.start, s.end) for s in original.spans if settings.copies(s.label)}
    return _Split(original, spans, sentences, fields, sorted(kept))


def _segments(split: _Split, method: Method, glossary: Glossary | None) -> list[Segment]:
    """Each with its pins, unless the method puts marks of its own into the text."""
    segments = list(split.segments(split.spans))
    if isinstance(method, Markers):
        return segments
    return [
        (pinned(text, pins_in(text, method.settings.route, kept, glossary)), spans)
        for (text, kept), (_, spans) in zip(split.segments(split.kept), segments, strict=True)
    ]


def _unpinned(segment: Segment, translation: Translation) -> Translation:
    (source, spans), (text, _) = segment, unpinned(translation.text)
    return translation._replace(text=text, carried=tuple(carried(spans, source, translation.text)))


def _draft(split: _Split, parts: Iterator[Translation], method: Method) -> Draft:
    """`parts` are the translations of the split's segments."""
    original, supplied = split.original, split.original.supplied
    source_lang, lang = method.settings.route
    if supplied:
        paired = pair_with(original.text, split.sentences, supplied, lang, method.size)
        target, sentences = supplied.text, list(supplied.sentences or paired)
        own = _supplied_parts(original.text, supplied, sentences, method.settings.route)
    else:
        own = list(islice(parts, len(split.sentences)))
        target, sentences = join(original.text, split.sentences, [part.text for part in own])
    fixed = supplied.tokens if supplied else ()
    edges = (
        sentence.target[0] + edge
        for sentence, part in zip(sentences, own, strict=True)
        for _, place in part.carried
        for edge in place
    )
    tokens = fixed or split_ranges(tokenize(target, lang), chain(edges, *tags_in(target)))
    units = [trim(target, *token) for token in fixed] or find_units(target, tokens)

    sides = (original.text.split(), source_lang), ((target[a:b] for a, b in tokens), lang)
    small = [function_words(*side) if method.settings.trim else () for side in sides]
    stops = stop_words(source_lang), stop_words(lang)
    pairs, flags, fields = [], [], {}
    for sentence, part in zip(sentences, own, strict=True):
        source = original.text[slice(*sentence.source)]
        spans = within(split.spans, *sentence.source)
        if spans and max(method.size(source), method.size(part.text)) > FULL:
            spans = ()  # Like spans that are in no one sentence, they are too long.
        words = within(units, *sentence.target)
        if not _overlapping(spans, tags_in(source)):  # Then no span starts or ends in a tag.
            marked_up = _overlapping(words, tags_in(part.text))
            words = tuple(word for word in words if word not in marked_up)
        known = part.supplied, part.bracketed, bool(fixed), stops, part.carried
        pairs.append(Pair(source, spans, part.text, words, *known))
        flags += [Flag(*sentence.target, part.flag)] if part.flag else []
    for name, ranges in split.fields.items():
        own = list(islice(parts, len(ranges)))
        fields[name], _ = join(original.fields[name], ranges, [part.text for part in own])
        flags += [Flag(0, 0, part.flag) for part in own if part.flag]
    projection = Projection(
        source_lang=source_lang,
        target_lang=lang,
        source=original.text,
        target=target,
        tokens=tuple(tokens),
        sentences=tuple(sentences),
        groups=original.groups,
        flags=tuple(flags),
        fields={**fields, **original.supplied_fields},
        is_tagged=original.is_tagged,
        unannotated=tuple(original.unannotated),
        is_classified=original.is_classified,
    )
    return Draft(
        projection,
        original.spans,
        pairs,
        bool(fixed),
        small,
        supplied.earlier if supplied else None,
    )


def _supplied_parts(
    source: str, supplied: Supplied, sentences: Sequence[Sentence], route: tuple[str, str]
) -> list[Translation]:
    """An earlier run's translations are not judged again, and its certain places stay."""
    if not (earlier := supplied.earlier):
        texts = ((source[slice(*s.source)], supplied.text[slice(*s.target)]) for s in sentences)
        # A lone sentence may have been left out, or paired with its neighbour.
        is_judged = len(sentences) == 1 or not supplied.text.strip()
        return [
            Translation(b, supplied_fault(a, b, route) if b or is_judged else None, supplied=True)
            for a, b in texts
        ]
    parts = []
    for excerpt in earlier.excerpts()[: len(sentences)]:
        (at, _), (start, end), _ = excerpt.sentence
        certain = {
            trim(earlier.source, span.source.start, span.source.end): span
            for span in excerpt.placed
            if span.score == 1 and not span.runners_up and not span.source.is_added
        }
        known = [
            ((a - at, b - at), (s.start - start, s.end - start)) for (a, b), s in certain.items()
        ]
        is_suspect = UNRELATED in excerpt.flags
        parts.append(
            Translation(supplied.text[start:end], supplied=is_suspect, carried=tuple(known))
        )
    return parts


def _overlapping(ranges: Sequence[Range], others: Sequence[Range]) -> set[Range]:
    return {(a, b) for start, end in others for a, b in ranges if a < end and start < b}
