"""Bracketed sentence pairs, as in appendix D.3 of the paper. They are read off projections."""

from collections.abc import Iterator
from typing import NamedTuple

from ..models.model import Direction, Model
from ..records.record import Projection, Range


class TuningPair(NamedTuple):
    """Token ids. The decoder is given the first `forced` of `target`, and learns the rest."""

    source: list[int]
    target: list[int]
    forced: int
    marked: bool


def examples(projection: Projection, model: Model) -> Iterator[TuningPair]:
    """Yield each sentence with a projected span, plain and marked, in each direction of the model.

    One span is marked at a time, with the token ids that the search will use.
    """
    forward = model.direction(projection.source_lang, projection.target_lang)
    backward = forward.reversed()
    for view in projection.sentence_views():
        if view.flags or not view.placed:
            continue
        (source_start, _), (target_start, _), _ = view.sentence
        texts = projection.texts(view.sentence)
        spans = dict.fromkeys(
            (
                (span.source.start - source_start, span.source.end - source_start),
                (span.start - target_start, span.end - target_start),
            )
            for span in view.placed
        )
        yield from _encode(forward, *texts, list(spans))
        if backward:
            yield from _encode(backward, texts[1], texts[0], [(y, x) for x, y in spans])


def _encode(
    direction: Direction, source: str, target: str, spans: list[tuple[Range, Range]]
) -> Iterator[TuningPair]:
    vocabulary, prefix = direction.model.vocabulary, direction.prefixes.target
    encoded_source = vocabulary.encode(source)
    encoded_target = vocabulary.encode(target, target=True)
    versions = [(encoded_source.ids, encoded_target.ids)] + [
        (
            vocabulary.with_markers(encoded_source.ids, *encoded_source.covering(*left)),
            vocabulary.with_markers(encoded_target.ids, *encoded_target.covering(*right)),
        )
        for left, right in spans
    ]
    for number, (read, written) in enumerate(versions):
        read, written = direction.source(read), [*prefix, *written, vocabulary.eos]
        if max(len(read), len(written)) <= direction.model.limit:
            yield TuningPair(read, written, len(prefix), marked=number > 0)
