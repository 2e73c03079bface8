"""What is judged only once all the shards are done, so that a change of mind repeats no work."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from spacy.tokens import Doc

from .. import progress
from ..align.hallucinations import RepeatedHallucinations
from ..pipeline.extensions import projection_of
from ..records.filters import filter_spans_by_score
from ..records.record import HALLUCINATION, Flag, Projection
from ..text.tokens import stop_words
from .jobs import Job
from .shards import Shard


def screened(load: Callable[[int], Shard], count: int, job: Job, flagged: str) -> Iterator[Shard]:
    """The shards, with recurring filler flagged, and without the spans that are not believed."""
    projections = (each for shard in map(load, range(count)) for each in shard.projections())
    pairs = (each.texts(sentence) for each in projections for sentence in each.sentences)
    filler = RepeatedHallucinations(
        pairs, {word for each in job.routes() for word in stop_words(each.lang_pair[0])}
    )

    def screen(doc: Doc) -> Doc:
        projection = _flagged(projection_of(doc), filler)
        return job.revised(doc, filter_spans_by_score(projection, job.floor, flagged), flagged)

    for shard in map(load, range(count)):
        packed = Shard.pack(shard.records, map(screen, shard.docs()), hand_over=True)
        yield packed._replace(models=shard.models)
        progress.advance(len(shard.records))


def _flagged(projection: Projection, filler: RepeatedHallucinations) -> Projection:
    flags = list(projection.flags)
    for view in projection.sentence_views():
        ending = filler.find(*projection.texts(view.sentence))
        if ending and HALLUCINATION not in view.flags:
            start, _ = view.sentence.target
            flags.append(Flag(start + ending[0], start + ending[1], HALLUCINATION))
    return replace(projection, flags=tuple(flags))
