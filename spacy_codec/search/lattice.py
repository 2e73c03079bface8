"""The lattice search: four decoder calls score a whole batch of spans.

The translation is fixed, so one teacher-forced pass scores a marker at every position.

0. Once a sentence, unmarked: which words align (see `evidence`). That settles the plain cases.
1. Once for each other span, with its source marked: `[` before every word. With the alignment,
   that picks a pool of candidates.
2. From each of the pool's openings, `[` and the words after it: `]` at each of the pool's ends.
3. From each end, `]` and two more tokens.
"""

from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import numpy as np
import torch

from ..models.batches import map_batches
from ..models.forest import Path, Query, along
from ..models.model import AnyForest, Direction
from ..text import Range
from .evidence import gather
from .method import Method, Models
from .ranker import Pool, Ranker, linear, softmax
from .segments import Options, Pair, Segment
from .signals import Alignment, Signals

AFTER = 2  # Tokens scored after `]`. Going on to the end of the sentence adds nothing.
SHORTLIST = 32


@dataclass(frozen=True, kw_only=True)
class LatticeConfig:
    pool: int = 6  # The most candidates that a span may have,
    prune: float = 0.01  # none of them less likely than this.
    sure: float = 0.95  # A span needs no markers if the alignment makes one place likelier.
    decline: float = 0.5  # Drop a span that is likelier than this to have no counterpart.


@dataclass
class Job:
    """One span's search."""

    pair: Pair
    alignment: Alignment
    span: Range


class Lattice(Method):
    Config: ClassVar[type] = LatticeConfig
    config: LatticeConfig

    def __init__(self, models: Models, config: LatticeConfig, ranker: Ranker) -> None:
        super().__init__(models, config)
        self.ranker = ranker

    def propose(self, segments: list[Segment]) -> list[list[Options]]:
        return [
            [self.ranker.options(pool, self.config.decline) for pool in pools]
            for pools in self.pools(segments)
        ]

    @torch.inference_mode()
    def pools(self, segments: list[Segment]) -> list[list[Pool]]:
        """Each span's candidates, with all their signals."""
        pairs = [Pair(segment, self.models.direction) for segment in segments]
        budget = self.models.direction.model.budget
        alignments = map_batches(self._align, pairs, lambda pair: pair.size, budget)
        jobs = [
            Job(pair, alignment, span)
            for pair, alignment in zip(pairs, alignments, strict=True)
            for span in pair.segment.spans
        ]
        settled = [self._settle(job) for job in jobs]
        doubtful = [job for job, pool in zip(jobs, settled, strict=True) if pool is None]
        searched = iter(map_batches(self._search, doubtful, lambda job: job.pair.size, budget))
        pools = (pool or next(searched) for pool in settled)
        return [list(islice(pools, len(segment.spans))) for segment in segments]

    def _align(self, pairs: list[Pair]) -> list[Alignment]:
        return [Alignment(*both) for both in zip(pairs, gather(pairs), strict=True)]

    def _settle(self, job: Job) -> Pool | None:
        """The span's pool, if the alignment alone leaves no doubt."""
        first, last, signals = job.alignment.candidates(job.span)
        if softmax(linear(self.ranker.propose, signals)).max() <= self.config.sure:
            return None
        return self._pool(job, first, last, signals | {"settled": np.ones(len(first))})

    def _pool(self, job: Job, first: np.ndarray, last: np.ndarray, signals: Signals) -> Pool:
        share = softmax(linear(self.ranker.propose, signals))
        best = np.argsort(-share, kind="stable")[: max(SHORTLIST, self.config.pool)]
        ranges = [job.pair.characters(first[n], last[n]) for n in best]
        shortlist = Pool(ranges, {name: values[best] for name, values in signals.items()})
        return shortlist.best(np.clip((share >= self.config.prune).sum(), 1, self.config.pool))

    def _search(self, jobs: list[Job]) -> list[Pool]:
        direction = self.models.direction
        forest = direction.model.forest([job.pair.marked(job.span) for job in jobs])
        prefix = direction.layout.target
        trunks = forest.grow(
            [(Path(n), prefix + job.pair.target.ids) for n, job in enumerate(jobs)]
        )
        pools = self._open(forest, jobs, trunks)
        self._close(forest, jobs, trunks, pools)
        del forest
        if back := direction.reversed():
            _translate_back(back, jobs, pools)
        return pools

    def _open(self, forest: AnyForest, jobs: list[Job], trunks: list[Path]) -> list[Pool]:
        """Round 1. The odds of `[` against the next word need no sum over the vocabulary."""
        start, vocabulary = len(self.models.direction.layout.target), jobs[0].pair.vocabulary
        queries, pools = [], []
        for job, trunk in zip(jobs, trunks, strict=True):
            after = job.pair.first + start - 1
            following = np.append(trunk.tokens, vocabulary.eos)[after + 1]
            queries += [Query(trunk, after, vocabulary.open), Query(trunk, after, following)]
        logits = forest.read(queries, normalise=False)
        for job, marker, word in zip(jobs, logits[::2], logits[1::2], strict=True):
            first, last, signals = job.alignment.candidates(job.span)
            signals["opening"] = _squash(np.log(softmax(marker - word) + 1e-30))[first]
            pools.append(self._pool(job, first, last, signals))
        return pools

    def _close(
        self, forest: AnyForest, jobs: list[Job], trunks: list[Path], pools: list[Pool]
    ) -> None:
        """Rounds 2 and 3. What follows `]` is compared with the same tokens on the trunk."""
        start, vocabulary = len(self.models.direction.layout.target), jobs[0].pair.vocabulary
        templates = [[*job.pair.target.ids, vocabulary.eos] for job in jobs]
        pairs = [
            (n, *job.pair.target.covering(*candidate))
            for n, job in enumerate(jobs)
            for candidate in pools[n].ranges
        ]
        reach = {(n, opening): closing for n, opening, closing in sorted(pairs)}
        branches = [
            (trunks[n].cut(start + opening), [vocabulary.open, *templates[n][opening:closing]])
            for (n, opening), closing in reach.items()
        ]
        opened = dict(zip(reach, forest.grow(branches), strict=True))
        tails = [templates[n][closing : closing + AFTER] for n, _, closing in pairs]
        branches = [
            (opened[n, opening].cut(start + closing + 1), [vocabulary.close, *tail[:-1]])
            for (n, opening, closing), tail in zip(pairs, tails, strict=True)
        ]
        queries = []
        for (n, opening, closing), path, tail in zip(
            pairs, forest.grow(branches), tails, strict=True
        ):
            end = start + closing
            queries += [
                Query(path, [start + opening - 1, end], [vocabulary.open, vocabulary.close]),
                along(path, end + 2, tail[-1:]),
                along(trunks[n].cut(end + len(tail) - 1), end, tail[-1:]),
            ]
        scores = forest.read(queries)
        found = zip(scores[::3], scores[1::3], scores[2::3], strict=True)
        rows = ((*markers, tail.sum() - plain.sum()) for markers, tail, plain in found)
        for pool in pools:
            values = np.array(list(islice(rows, len(pool.ranges)))).T
            pool.signals.update(zip(("open", "close", "after"), _squash(values), strict=True))
            pool.signals["path"] = _squash(values.sum(0) - values.sum(0).max())


def _translate_back(back: Direction, jobs: list[Job], pools: list[Pool]) -> None:
    """The paper's span score, log P(source span | candidate), where there is a choice to make."""
    choices = [(job, pool) for job, pool in zip(jobs, pools, strict=True) if len(pool.ranges) > 1]
    pairs = [
        (job.pair.segment.target[start:end], job.pair.segment.source[slice(*job.span)])
        for job, pool in choices
        for start, end in pool.ranges
    ]
    scores = iter(back.likelihoods(pairs))
    for _, pool in choices:
        values = np.array(list(islice(scores, len(pool.ranges))))
        pool.signals["back"] = _squash(values - values.max())


def _squash(values: np.ndarray) -> np.ndarray:
    """Models differ most in how extreme their log-probabilities are, so compress those."""
    return np.sign(values) * np.log1p(np.abs(values))
