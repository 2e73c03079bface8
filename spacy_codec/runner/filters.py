"""What is decided once all the shards are done: rescoring, repeated hallucinations, and filters.

None of it needs a model or is stored in the journal, so changing a policy repeats no work.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from .. import progress
from ..align.hallucinations import RepeatedHallucinations
from ..records.filters import filter_spans_by_score
from ..records.record import HALLUCINATION, Flag, Projection
from ..text.tokens import stop_words
from .jobs import Job
from .shards import Shard


class CorpusFilter:
    """Learns from all of a job's results, and then revises them shard by shard.

    shards: Returns the finished shards, from the first, each time that it is called.
    """

    def __init__(self, shards: Callable[[], Iterable[Shard]], job: Job, flagged: str) -> None:
        self._shards, self._job, self._flagged = shards, job, flagged
        source_langs = (settings.lang_pair[0] for settings in job.directions())
        self._hallucinations = RepeatedHallucinations(set().union(*map(stop_words, source_langs)))
        # One pass serves both. The rescorer may take only the first projections.
        projections = self._learn_endings()
        self._rescore = job.fit_rescorer(projections)
        for _ in projections:
            pass

    def __iter__(self) -> Iterator[Shard]:
        """Yield the shards, rescored and flagged, and without the spans that score too low."""
        job = self._job
        for shard in self._shards():
            projections: Sequence[Projection] = shard.projections()
            if self._rescore:
                projections = self._rescore(projections)
            results = []
            for result, projection in zip(shard.results, projections, strict=True):
                projection = self._with_flags(projection)
                projection = filter_spans_by_score(projection, job.min_score, self._flagged)
                results.append(job.steps[-1].filtered(result.revised(projection), self._flagged))
            yield replace(shard, results=results)
            progress.advance(len(results))

    def _learn_endings(self) -> Iterator[Projection]:
        """Yield all the projections, and look in each for hallucinations that may repeat."""
        for shard in self._shards():
            for projection in shard.projections():
                for sentence in projection.sentences:
                    self._hallucinations.add(*projection.texts(sentence))
                yield projection

    def _with_flags(self, projection: Projection) -> Projection:
        """Flag each sentence that ends in a repeated hallucination, unless it has that flag."""
        flags = []
        for index, sentence in enumerate(projection.sentences):
            ending = self._hallucinations.find(*projection.texts(sentence))
            if ending and HALLUCINATION not in projection.sentence_views()[index].flags:
                start, _ = sentence.target
                flags.append(Flag(start + ending[0], start + ending[1], HALLUCINATION))
        return replace(projection, flags=(*projection.flags, *flags)) if flags else projection
