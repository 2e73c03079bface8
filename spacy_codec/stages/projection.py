"""The second stage: projecting the spans of translated records, and aligning their tokens."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from .. import progress
from ..align.encoder import EncoderAligner
from ..files.privacy import path_of
from ..models.encoder import load_encoder
from ..projection.method import Method, PairResult
from ..projection.resolve import resolve_spans
from ..projection.token_alignment import Tokens, token_links
from ..records.record import (
    HALLUCINATION,
    NOT_A_TRANSLATION,
    Flag,
    Projection,
    WordLink,
)
from ..records.review import carry_over
from ..text.texts import SentencePair, TranslatedRecord, within
from ..text.tokens import function_words
from ..translate.cache import mark_failed


def project(translated_records: Sequence[TranslatedRecord], method: Method) -> Iterator[Projection]:
    """Project the spans of each record, and flag hallucinations and non-parallel sentences.

    A translation that is reused from an earlier run keeps its flags, and is not checked again.
    """
    pairs_by_record = list(map(_pairs_to_search, translated_records))
    all_pairs = list(chain.from_iterable(pairs_by_record))
    texts_read = 3 * len(all_pairs)  # On average: one or two models read both texts of a pair.
    with progress.step(len(translated_records), texts_read):
        found = iter(method.search(all_pairs))
    for translated, pairs in zip(translated_records, pairs_by_record, strict=True):
        results = list(islice(found, len(pairs)))
        searched = zip(results, pairs, strict=True)
        n_best = (result.n_best_lists for result, pair in searched if pair.searchable)
        projection = resolve_spans(translated, n_best, method.settings)
        if any(pair.is_linked for pair in pairs):
            word_links = tuple(_links(projection, results, translated.pos))
            projection = replace(projection, word_links=word_links)
        yield (
            carry_over(translated.earlier, projection)
            if translated.earlier
            else _with_flags(projection, results)
        )


def _pairs_to_search(record: TranslatedRecord) -> list[SentencePair]:
    """Return all the pairs, or of a reused translation only those with spans or links to find."""
    is_new = not record.earlier
    return [pair for pair in record.pairs if is_new or pair.searchable or pair.is_linked]


def align_words(projection: Projection) -> list[WordLink]:
    """Compute the word alignment of a projection that was stored without it.

    Few users need the alignment, and computing it for every record would double a run's work.
    """
    aligner = EncoderAligner(load_encoder(path_of(projection.linker), "auto", "auto"))
    pairs = [SentencePair(a, (), b, ()) for a, b in map(projection.texts, projection.sentences)]
    results = [PairResult(links=links) for links in aligner.links(pairs)] if pairs else []
    return list(_links(projection, results))


def _links(
    projection: Projection, results: Sequence[PairResult], tags: Sequence[str] = ()
) -> Iterator[WordLink]:
    """Yield the links between tokens. `tags` has each source token's part of speech."""
    all_tokens = projection.source_tokens, projection.tokens
    languages = projection.source_lang, projection.target_lang
    for sentence, result in zip(projection.sentences, results, strict=True):
        sides, texts = [], projection.texts(sentence)
        parts = zip(texts, all_tokens, sentence[:2], languages, strict=True)
        for text, tokens, (start, end), lang in parts:
            ranges = [(a, b) for a, b in within(tokens, start, end) if text[a:b].strip()]
            sides.append(Tokens(text, ranges, function_words((text[a:b] for a, b in ranges), lang)))
        source, target = sides
        for in_source, in_target, is_confident in token_links(result.links, source, target):
            source_start = sentence.source[0] + source.ranges[in_source][0]
            number = bisect_left(projection.source_tokens, (source_start, 0))
            pos = tags[number] if tags and is_confident and not result.is_unrelated else ""
            yield WordLink(number, sentence.target[0] + target.ranges[in_target][0], pos)


def _with_flags(projection: Projection, results: Sequence[PairResult]) -> Projection:
    """Flag the sentences that do not translate their source, and any hallucinated words."""
    flags = []
    for sentence, result in zip(projection.sentences, results, strict=True):
        start, end = sentence.target
        if result.is_unrelated:
            flags.append(Flag(start, end, NOT_A_TRANSLATION))
            # Either side may be the one that a translator was asked about.
            mark_failed(dict.fromkeys(projection.texts(sentence), NOT_A_TRANSLATION))
        if words := result.hallucination:
            flags.append(Flag(start + words[0], start + words[1], HALLUCINATION))
    return replace(projection, flags=(*projection.flags, *flags)) if flags else projection
