"""Bracketed sentence pairs, as in appendix D.3 of the paper. They are read off projections."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

from ..corpus import ProjectJob
from ..errors import CodecError
from ..models.model import Direction, Model
from ..pipeline.extensions import Projection
from ..pipeline.projector import Projector, Settings
from ..report.pairs import split
from ..search.method import Method, Models
from ..search.segments import Candidate, Options, Segment
from ..text import Range, find_words


class Example(NamedTuple):
    """Token ids. The decoder is given the first `forced` of `target`, and learns the rest."""

    source: list[int]
    target: list[int]
    forced: int
    marked: bool


class Match(Method):
    """Place a span where the target spells it, or its translation alone, word for word."""

    def propose(self, segments: list[Segment]) -> list[list[Options]]:
        names = [segment.source[start:end] for segment in segments for start, end in segment.spans]
        alone = {n: t.text for n, t in zip(names, self.models.translate(names), strict=True)}
        return [[self._find(s, span, alone) for span in s.spans] for s in segments]

    def _find(self, segment: Segment, span: Range, alone: dict[str, str]) -> Options:
        name = segment.source[span[0] : span[1]]
        words = find_words(segment.source)
        repeats = _occurrences(name, segment.source, words)
        # A model often ends even a lone word with a full stop.
        for text in (name, alone[name], alone[name].rstrip(".。")):
            found = _occurrences(text, segment.target, segment.words)
            if span in repeats and len(found) == len(repeats):  # Otherwise it is unclear which.
                return Options([Candidate(*found[repeats.index(span)], score=1.0)])
        return Options([], "no_match")


def _occurrences(wanted: str, text: str, words: list[Range]) -> list[Range]:
    """The runs of words that spell `wanted`, but for case and spacing."""
    wanted, found = "".join(wanted.split()).casefold(), []
    for first, (start, _) in enumerate(words):
        spelled = ""
        for edges in words[first:]:
            spelled += text[slice(*edges)].casefold()
            if spelled == wanted:
                found.append((start, edges[1]))
            if not wanted.startswith(spelled):
                break
    return found


@dataclass
class MatchJob(ProjectJob):
    """A projection by string matching: too sparse to label a corpus, but seldom wrong."""

    def settings(self) -> dict[str, Any]:
        if self.config.get("method_config"):
            raise CodecError("The method 'match' has no settings. Leave out --method-config.")
        return {**super().settings(), "method": "match"}

    @cached_property
    def _projector(self) -> Projector:
        projector = Projector(Settings(**self.config, output="target"))
        models = {each.name: getattr(projector.settings, each.name) for each in fields(Models)}
        projector.method = Match(Models(**models), None)
        return projector


def examples(projection: Projection, model: Model) -> Iterator[Example]:
    """Each sentence with a placed span: once plain, and once a span, in each of the model's ways.

    One span is marked at a time, with the token ids that the search will use.
    """
    forward = model.direction(projection["source_lang"], projection["target_lang"])
    backward = forward.reversed()
    for pair in split(projection):
        if pair.flags or not pair.placed:
            continue
        a, b, c, d = pair.ranges
        texts = projection["source"][a:b], projection["target"][c:d]
        spans = dict.fromkeys(
            ((p["source"]["start"] - a, p["source"]["end"] - a), (p["start"] - c, p["end"] - c))
            for p in pair.placed
        )
        yield from _encode(forward, *texts, list(spans))
        if backward:
            yield from _encode(backward, texts[1], texts[0], [(y, x) for x, y in spans])


def _encode(
    direction: Direction, source: str, target: str, spans: list[tuple[Range, Range]]
) -> Iterator[Example]:
    vocabulary, prefix = direction.model.vocabulary, direction.layout.target
    ours, theirs = vocabulary.encode(source), vocabulary.encode(target, target=True)
    versions = [(ours.ids, theirs.ids)] + [
        (
            vocabulary.mark(ours.ids, *ours.covering(*left)),
            vocabulary.mark(theirs.ids, *theirs.covering(*right)),
        )
        for left, right in spans
    ]
    for number, (read, written) in enumerate(versions):
        read, written = direction.source(read), [*prefix, *written, vocabulary.eos]
        if max(len(read), len(written)) <= direction.model.limit:
            yield Example(read, written, len(prefix), marked=number > 0)
