"""The lattice search: four decoder calls score a whole batch of spans.

The translation is fixed, so one teacher-forced pass scores a marker at every position.

0. Once a sentence, unmarked: which words align (see `evidence`). That settles the plain cases.
1. Once for each other span, with its source marked: `[` before every word. With the alignment,
   that picks a pool of candidates.
2. From each of the pool's openings, `[` and the words after it: `]` at each of the pool's ends.
3. From each end, `]` and two more tokens.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from ..evidence import Evidence
from ..evidence.model import ModelEvidence
from ..models.batches import map_batches
from ..models.forest import Path, Query, along
from ..models.model import AnyForest, Direction, Encoded
from ..projection.record import Range
from ..segment.texts import Pair
from ..settings import LatticeConfig, Settings
from .method import Method, Proposal
from .ranker import Pool, Ranker, linear, softmax
from .signals import Alignment, Runs, Signals

AFTER = 2  # Tokens scored after `]`. Going on to the end of the sentence adds nothing.
SHORTLIST = 32


class Doubt(NamedTuple):
    """A span that the links alone do not settle."""

    tokens: Encoded
    alignment: Alignment
    span: Range


class Lattice(Method):
    config: LatticeConfig

    def __init__(self, settings: Settings, ranker: Ranker | None = None) -> None:
        super().__init__(settings)
        self.ranker = ranker or Ranker.load()

    @cached_property
    def evidence(self) -> list[Evidence]:
        return [ModelEvidence(self.direction)]

    def propose(self, pairs: Sequence[Pair]) -> list[list[Proposal]]:
        return [
            [self.ranker.proposal(pool, self.config.decline) for pool in pools]
            for pools in self.pools(pairs)
        ]

    @torch.inference_mode()
    def pools(self, pairs: Sequence[Pair]) -> list[list[Pool]]:
        """Each span's candidates, with all their signals."""
        settled, doubts = [], []
        for pair, *links in zip(pairs, *(each.links(pairs) for each in self.evidence), strict=True):
            alignment = Alignment(pair, links)
            for span in pair.spans:
                settled.append(self._settle(pair, *alignment.candidates(span)))
                if settled[-1] is None:
                    doubts.append(Doubt(Encoded(pair, self.direction), alignment, span))
        budget = self.direction.model.budget
        searched = iter(map_batches(self._search, doubts, lambda doubt: doubt.tokens.size, budget))
        pools = (pool or next(searched) for pool in settled)
        return [list(islice(pools, len(pair.spans))) for pair in pairs]

    def _settle(self, pair: Pair, runs: Runs, signals: Signals) -> Pool | None:
        """The span's pool, if the links alone leave no doubt."""
        if softmax(linear(self.ranker.propose, signals)).max() <= self.config.sure:
            return None
        return self._pool(pair, runs, signals | {"settled": np.ones(len(runs.i))})

    def _pool(self, pair: Pair, runs: Runs, signals: Signals) -> Pool:
        share = softmax(linear(self.ranker.propose, signals))
        best = np.argsort(-share, kind="stable")[: max(SHORTLIST, self.config.pool)]
        ranges = [(pair.words[runs.i[n]][0], pair.words[runs.j[n]][1]) for n in best]
        shortlist = Pool(ranges, {name: values[best] for name, values in signals.items()})
        count = np.clip((share >= self.config.prune).sum(), 1, self.config.pool)
        return shortlist.best(count, share[best])

    def _search(self, doubts: list[Doubt]) -> list[Pool]:
        direction, prefix = self.direction, self.direction.prefixes.target
        forest = direction.model.forest([doubt.tokens.marked(doubt.span) for doubt in doubts])
        targets = [prefix + doubt.tokens.target.ids for doubt in doubts]
        trunks = forest.grow([(Path(n), ids) for n, ids in enumerate(targets)])
        pools = self._open(forest, doubts, trunks)
        self._close(forest, doubts, trunks, pools)
        del forest
        if back := direction.reversed():
            _translate_back(back, doubts, pools)
        return pools

    def _open(self, forest: AnyForest, doubts: list[Doubt], trunks: list[Path]) -> list[Pool]:
        """Round 1. The odds of `[` against the next word need no sum over the vocabulary."""
        start, vocabulary = len(self.direction.prefixes.target), doubts[0].tokens.vocabulary
        queries, pools = [], []
        for doubt, trunk in zip(doubts, trunks, strict=True):
            after = doubt.tokens.first + start - 1
            following = np.append(trunk.tokens, vocabulary.eos)[after + 1]
            queries += [Query(trunk, after, vocabulary.open), Query(trunk, after, following)]
        logits = forest.read(queries, normalise=False)
        for doubt, marker, word in zip(doubts, logits[::2], logits[1::2], strict=True):
            runs, signals = doubt.alignment.candidates(doubt.span)
            signals["opening"] = _squash(np.log(softmax(marker - word) + 1e-30))[runs.i]
            pools.append(self._pool(doubt.tokens.pair, runs, signals))
        return pools

    def _close(
        self, forest: AnyForest, doubts: list[Doubt], trunks: list[Path], pools: list[Pool]
    ) -> None:
        """Rounds 2 and 3. What follows `]` is compared with the same tokens on the trunk."""
        start, vocabulary = len(self.direction.prefixes.target), doubts[0].tokens.vocabulary
        templates = [[*doubt.tokens.target.ids, vocabulary.eos] for doubt in doubts]
        places = [
            (n, *doubt.tokens.target.covering(*candidate))
            for n, doubt in enumerate(doubts)
            for candidate in pools[n].ranges
        ]
        reach = {(n, opening): closing for n, opening, closing in sorted(places)}
        branches = [
            (trunks[n].cut(start + opening), [vocabulary.open, *templates[n][opening:closing]])
            for (n, opening), closing in reach.items()
        ]
        opened = dict(zip(reach, forest.grow(branches), strict=True))
        tails = [templates[n][closing : closing + AFTER] for n, _, closing in places]
        branches = [
            (opened[n, opening].cut(start + closing + 1), [vocabulary.close, *tail[:-1]])
            for (n, opening, closing), tail in zip(places, tails, strict=True)
        ]
        queries = []
        for (n, opening, closing), path, tail in zip(
            places, forest.grow(branches), tails, strict=True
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


def _translate_back(back: Direction, doubts: list[Doubt], pools: list[Pool]) -> None:
    """The paper's span score, log P(source span | candidate), where there is a choice to make."""
    choices = [(d, pool) for d, pool in zip(doubts, pools, strict=True) if len(pool.ranges) > 1]
    texts = [
        (doubt.tokens.pair.target[start:end], doubt.tokens.pair.source[slice(*doubt.span)])
        for doubt, pool in choices
        for start, end in pool.ranges
    ]
    scores = iter(back.likelihoods(texts))
    for _, pool in choices:
        values = np.array(list(islice(scores, len(pool.ranges))))
        pool.signals["back"] = _squash(values - values.max())


def _squash(values: np.ndarray) -> np.ndarray:
    """Models differ most in how extreme their log-probabilities are, so compress those."""
    return np.sign(values) * np.log1p(np.abs(values))
