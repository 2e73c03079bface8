"""CODEC as Le et al. (2024) describe it, with its exact and beam-search variants.

One span is projected at a time (section 3.1). The searches of a batch's spans advance together,
sharing each decoder call, and every prefix's keys and values are cached.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np
import torch

from ..models.batches import map_batches
from ..models.forest import Path, Query, along
from ..text import Range
from .method import Method
from .segments import Candidate, Options, Pair, Segment


@dataclass(frozen=True, kw_only=True)
class PaperConfig:
    prune: bool = True  # Section 3.2, with the thresholds and window of appendix A.1.
    alpha1: float = 0.5
    alpha2: float = 0.1
    window: int = 5
    k: int = 5
    delta: int | None = 5  # Equation 8. None is the exact bound of equation 6.
    batch: int = 16
    beam: int | None = None  # Appendix E's beam search, in place of branch and bound.
    rerank: bool = True  # Section 3.4.
    filter: bool | None = None  # Appendix A.3. None filters unless the translation was supplied.
    min_similarity: float = 0.5
    min_span_score: float = -5.0


@dataclass(frozen=True, kw_only=True)
class ExactConfig(PaperConfig):
    prune: bool = False
    delta: int | None = None


@dataclass(frozen=True, kw_only=True)
class BeamConfig(PaperConfig):
    prune: bool = False
    beam: int | None = 16
    rerank: bool = False


class Hypothesis(NamedTuple):
    """A prefix, all of which but its `pending` tokens the decoder has read."""

    path: Path
    pending: list[int]
    scores: tuple[float, ...]  # L: the log-probability of each of its prefixes.
    copied: int = 0  # Template tokens so far.
    markers: tuple[int, ...] = ()  # How many template tokens stand before each marker.


@dataclass
class Search:
    """Algorithm 1 for one span, with an explicit stack so that its steps can be batched."""

    pair: Pair
    config: PaperConfig
    openings: set[int]  # M
    stack: list[Hypothesis]
    best: list[Hypothesis] = field(default_factory=list)  # H, best first.

    def __post_init__(self) -> None:
        self.template = [*self.pair.target.ids, self.pair.vocabulary.eos]
        self.closings = set(self.pair.last.tolist())

    def pop(self) -> list[Hypothesis]:
        if self.config.beam:
            ranked, self.stack = sorted(self.stack, key=lambda h: -h.scores[-1]), []
            return ranked[: self.config.beam]
        batch: list[Hypothesis] = []
        while self.stack and len(batch) < self.config.batch:
            if (hypothesis := self.stack.pop()).scores[-1] > self.bound(hypothesis):
                batch.append(hypothesis)
        return batch

    def bound(self, hypothesis: Hypothesis) -> float:
        """Equations 6 to 8. Only the exact bound is safe: scores fall as a prefix grows."""
        if len(self.best) < self.config.k:
            return -np.inf
        kth = self.best[-1]
        if self.config.delta is None:
            return kth.scores[-1]
        j, q = len(hypothesis.scores) - 1, kth.markers[0] + 1
        return kth.scores[min(max(j + self.config.delta, q), len(kth.scores) - 1)]

    def moves(self, hypothesis: Hypothesis) -> list[tuple[int, bool]]:
        """The template's next token and the next marker, where each can lead to a valid end."""
        at, markers, vocabulary = hypothesis.copied, hypothesis.markers, self.pair.vocabulary
        moves = []
        if len(markers) == 2 or at < max(self.closings if markers else self.openings):
            moves.append((self.template[at], False))
        if not markers and at in self.openings:
            moves.append((vocabulary.open, True))
        elif len(markers) == 1 and at in self.closings and at > markers[0]:
            moves.append((vocabulary.close, True))
        return moves

    def expand(self, parent: Hypothesis, path: Path, scores: np.ndarray) -> None:
        """Push the likelier child last, so that it is explored first."""
        for score, (token, marker) in sorted(zip(scores.tolist(), self.moves(parent), strict=True)):
            child = Hypothesis(
                path,
                [token],
                (*parent.scores, parent.scores[-1] + score),
                parent.copied + (not marker),
                parent.markers + (parent.copied,) * marker,
            )
            if child.copied < len(self.template):
                self.stack.append(child)
            else:
                ranked = sorted([*self.best, child], key=lambda h: -h.scores[-1])
                self.best = ranked[: self.config.k]


class Paper(Method):
    Config: ClassVar[type] = PaperConfig
    config: PaperConfig

    @torch.inference_mode()
    def propose(self, segments: list[Segment]) -> list[list[Options]]:
        pairs = [Pair(segment, self.models.direction) for segment in segments]
        jobs = [(pair, span) for pair in pairs for span in pair.segment.spans]
        budget = self.models.direction.model.budget // 2
        options = iter(map_batches(self._project, jobs, lambda job: job[0].size, budget))
        return [list(islice(options, len(segment.spans))) for segment in segments]

    def top_k(self, jobs: list[tuple[Pair, Range]]) -> list[list[Hypothesis]]:
        direction = self.models.direction
        forest = direction.model.forest([pair.marked(span) for pair, span in jobs])
        searches = [
            Search(
                pair, self.config, openings, [Hypothesis(Path(n), direction.layout.target, (0,))]
            )
            for n, ((pair, _), openings) in enumerate(zip(jobs, self._openings(jobs), strict=True))
        ]
        while step := [(search, popped) for search in searches for popped in search.pop()]:
            # The worst of a batch is expanded first, which leaves the best on top of the stack.
            step.reverse()
            waiting = [hypothesis for search in searches for hypothesis in search.stack]
            forest.keep(hypothesis.path for hypothesis in [*waiting, *(h for _, h in step)])
            paths = forest.grow([(hypothesis.path, hypothesis.pending) for _, hypothesis in step])
            tokens = [[token for token, _ in search.moves(h)] for search, h in step]
            queries = [Query(p, [-1] * len(t), t) for p, t in zip(paths, tokens, strict=True)]
            for (search, parent), path, scores in zip(
                step, paths, forest.read(queries), strict=True
            ):
                search.expand(parent, path, scores)
        return [search.best for search in searches]

    def _openings(self, jobs: list[tuple[Pair, Range]]) -> Iterator[set[int]]:
        """Equation 5: keep the positions where marking the source disturbs the template."""
        everywhere = [set(pair.first[pair.last > pair.first].tolist()) or {0} for pair, _ in jobs]
        if not self.config.prune:
            yield from everywhere
            return
        pairs = list(dict.fromkeys(pair for pair, _ in jobs))
        plain = dict(zip(pairs, self._template([(p, p.plain()) for p in pairs]), strict=True))
        marked = self._template([(pair, pair.marked(span)) for pair, span in jobs])
        for (pair, _), scores, starts in zip(jobs, marked, everywhere, strict=True):
            change = np.abs(scores - plain[pair])
            strong = np.flatnonzero(change > self.config.alpha1)
            near = [
                at
                for at in np.flatnonzero(change > self.config.alpha2)
                if (np.abs(strong - at) <= self.config.window).any()
            ]
            # An opening inside a word moves back to the word's start.
            yield {
                max((s for s in starts if s <= at), default=min(starts)) for at in near
            } or starts

    def _template(self, jobs: list[tuple[Pair, list[int]]]) -> list[np.ndarray]:
        """The log-probability of each template token, given each source."""
        direction = self.models.direction
        forest, prefix = direction.model.forest([ids for _, ids in jobs]), direction.layout.target
        paths = forest.grow([(Path(n), prefix + job[0].target.ids) for n, job in enumerate(jobs)])
        return forest.read([along(path, len(prefix)) for path in paths])

    def _project(self, jobs: list[tuple[Pair, Range]]) -> list[Options]:
        found = []
        for (pair, _), hypotheses in zip(jobs, self.top_k(jobs), strict=True):
            shares = torch.tensor([h.scores[-1] for h in hypotheses]).softmax(0).tolist()
            candidates = []
            for hypothesis, share in zip(hypotheses, shares, strict=True):
                opening, closing = hypothesis.markers
                first, last = (
                    np.flatnonzero(pair.first == opening),
                    np.flatnonzero(pair.last == closing),
                )
                words = sorted((first[0], last[-1]))  # Reversed if the two words share a token.
                candidates.append(Candidate(*pair.characters(*words), share, share))
            # Only the best hypothesis and the spans inside it are re-ranked.
            found.append([c for c in candidates if _inside(c, candidates[0])])
        return self._rerank(jobs, found)

    def _rerank(
        self, jobs: list[tuple[Pair, Range]], found: list[list[Candidate]]
    ) -> list[Options]:
        """Equation 9, then the filter of appendix A.3."""
        config, direction = self.config, self.models.direction
        # A one-way model is given the spans in swapped roles, which still rewards copied names.
        back = direction.reversed() or direction
        names = [pair.segment.source[start:end] for pair, (start, end) in jobs]
        texts = [
            [pair.segment.target[c.start : c.end] for c in candidates]
            for (pair, _), candidates in zip(jobs, found, strict=True)
        ]
        pairs = [(text, name) for name, row in zip(names, texts, strict=True) for text in row]
        scores = iter(back.likelihoods(pairs))
        filtered = [
            not pair.segment.supplied if config.filter is None else config.filter
            for pair, _ in jobs
        ]
        alone = iter(self.models.translate([n for n, f in zip(names, filtered, strict=True) if f]))
        options = []
        for candidates, row, check in zip(found, texts, filtered, strict=True):
            span_scores = [next(scores) for _ in candidates]
            best = int(np.argmax(span_scores)) if config.rerank and candidates else 0
            translated = next(alone).text if check else ""
            if (
                check
                and candidates
                and span_scores[best] < config.min_span_score
                and SequenceMatcher(None, translated, row[best]).ratio() < config.min_similarity
            ):
                options.append(Options([], "low_score"))
            else:
                options.append(Options(candidates[best : best + 1]))
        return options


class Exact(Paper):
    Config = ExactConfig


class Beam(Paper):
    Config = BeamConfig


def _inside(inner: Candidate, outer: Candidate) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end
