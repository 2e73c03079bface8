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
    """Each sentence with a placed span: once plain, and once a span, in each of the model's ways.

    One span is marked at a time, with the token ids that the search will use.
    """
    forward = model.direction(projection.source_lang, projection.target_lang)
    backward = forward.reversed()
    for view in projection.sentence_views():
        if view.flags or not view.placed:
            continue
        (a, _), (c, _), _ = view.sentence
        texts = projection.texts(view.sentence)
        spans = dict.fromkeys(
            ((p.source.start - a, p.source.end - a), (p.start - c, p.end - c)) for p in view.placed
        )
        yield from _encode(forward, *texts, list(spans))
        if backward:
            yield from _encode(backward, texts[1], texts[0], [(y, x) for x, y in spans])


def _encode(
    direction: Direction, source: str, target: str, spans: list[tuple[Range, Range]]
) -> Iterator[TuningPair]:
    vocabulary, prefix = direction.model.vocabulary, direction.prefixes.target
    ours, theirs = vocabulary.encode(source), vocabulary.encode(target, target=True)
    versions = [(ours.ids, theirs.ids)] + [
        (
            vocabulary.with_markers(ours.ids, *ours.covering(*left)),
            vocabulary.with_markers(theirs.ids, *theirs.covering(*right)),
        )
        for left, right in spans
    ]
    for number, (read, written) in enumerate(versions):
        read, written = direction.source(read), [*prefix, *written, vocabulary.eos]
        if max(len(read), len(written)) <= direction.model.limit:
            yield TuningPair(read, written, len(prefix), marked=number > 0)
