"""CODEC as Le et al. (2024) describe it, with its exact and beam-search variants.

One span is projected at a time (section 3.1). The searches of a batch's spans advance together,
sharing each decoder call, and every prefix's keys and values are cached.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import NamedTuple

import numpy as np
import torch
from rapidfuzz.distance import Indel

from ...models.batches import map_batches
from ...models.model import Encoded
from ...models.prefix_tree import Path, Query, along
from ...records.record import Range
from ...settings import PaperConfig
from ...text.texts import SentencePair
from ...translate import Segment
from ..method import Candidate, Method, NBest

Sought = tuple[Encoded, Range]  # A sentence pair, and one of its spans.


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

    encoded: Encoded
    config: PaperConfig
    openings: set[int]  # M
    stack: list[Hypothesis]
    best: list[Hypothesis] = field(default_factory=list)  # H, best first.

    def __post_init__(self) -> None:
        self.template = [*self.encoded.target.ids, self.encoded.vocabulary.eos]
        self.closings = set(self.encoded.last.tolist())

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
        at, markers, vocabulary = hypothesis.copied, hypothesis.markers, self.encoded.vocabulary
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
    config: PaperConfig
    uses_model = True

    @torch.inference_mode()
    def propose(self, pairs: Sequence[SentencePair]) -> list[list[NBest]]:
        encoded = [Encoded(pair, self.direction) for pair in pairs]
        sought = [(each, span) for each in encoded for span in each.pair.spans]
        budget = self.direction.model.budget
        proposals = iter(map_batches(self._project, sought, lambda each: 2 * each[0].size, budget))
        return [list(islice(proposals, len(pair.spans))) for pair in pairs]

    def top_k(self, sought: list[Sought]) -> list[list[Hypothesis]]:
        direction = self.direction
        forest = direction.model.tree_decoder([encoded.marked(span) for encoded, span in sought])
        prefix, searches = direction.prefixes.target, []
        for n, openings in enumerate(self._openings(sought)):
            root = Hypothesis(Path(n), prefix, (0,))
            searches.append(Search(sought[n][0], self.config, openings, [root]))
        while step := [(search, popped) for search in searches for popped in search.pop()]:
            # The worst of a batch is expanded first, which leaves the best on top of the stack.
            step.reverse()
            waiting = [hypothesis for search in searches for hypothesis in search.stack]
            forest.retain(hypothesis.path for hypothesis in [*waiting, *(h for _, h in step)])
            paths = forest.grow([(hypothesis.path, hypothesis.pending) for _, hypothesis in step])
            tokens = [[token for token, _ in search.moves(h)] for search, h in step]
            queries = [Query(p, [-1] * len(t), t) for p, t in zip(paths, tokens, strict=True)]
            for (search, parent), path, scores in zip(
                step, paths, forest.read(queries), strict=True
            ):
                search.expand(parent, path, scores)
        return [search.best for search in searches]

    def _openings(self, sought: list[Sought]) -> Iterator[set[int]]:
        """Equation 5: keep the positions where marking the source disturbs the template."""
        everywhere = [set(e.first[e.last > e.first].tolist()) or {0} for e, _ in sought]
        if not self.config.prune:
            yield from everywhere
            return
        distinct = list(dict.fromkeys(encoded for encoded, _ in sought))
        plain = dict(zip(distinct, self._template([(p, p.plain()) for p in distinct]), strict=True))
        marked = self._template([(encoded, encoded.marked(span)) for encoded, span in sought])
        for (encoded, _), scores, starts in zip(sought, marked, everywhere, strict=True):
            change = np.abs(scores - plain[encoded])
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

    def _template(self, sought: list[tuple[Encoded, list[int]]]) -> list[np.ndarray]:
        """The log-probability of each template token, given each source."""
        forest = self.direction.model.tree_decoder([ids for _, ids in sought])
        prefix = self.direction.prefixes.target
        paths = forest.grow([(Path(n), prefix + e.target.ids) for n, (e, _) in enumerate(sought)])
        return forest.read([along(path, len(prefix)) for path in paths])

    def _project(self, sought: list[Sought]) -> list[NBest]:
        """Equation 9, then the filter of appendix A.3."""
        config = self.config
        found = list(map(_candidates, (each for each, _ in sought), self.top_k(sought)))
        # Only the best hypothesis and the spans inside it are re-ranked.
        rows = [[c for c in candidates if _inside(c, candidates[0])] for candidates in found]
        names = [each.pair.source[start:end] for each, (start, end) in sought]
        texts = [
            [each.pair.target[c.start : c.end] for c in row]
            for (each, _), row in zip(sought, rows, strict=True)
        ]
        # A one-way model is given the spans in swapped roles, which still rewards copied names.
        back = self.direction.reversed() or self.direction
        swapped = [(text, name) for name, row in zip(names, texts, strict=True) for text in row]
        scores = iter(back.likelihoods(swapped))
        checks = [
            not each.pair.supplied if config.filter is None else config.filter for each, _ in sought
        ]
        alone = iter(self.translate(list(map(Segment, compress(names, checks)))))
        proposals = []
        for candidates, row, written, check in zip(found, rows, texts, checks, strict=True):
            span_scores = list(islice(scores, len(row)))
            best = int(np.argmax(span_scores)) if config.rerank and row else 0
            translated = next(alone).text if check else ""
            if (
                check
                and row
                and span_scores[best] < config.min_span_score
                and Indel.normalized_similarity(translated, written[best]) < config.min_similarity
            ):
                proposals.append(NBest([], "low_score", candidates))
            else:
                proposals.append(NBest(row[best : best + 1], spare=candidates))
        return proposals


def _candidates(each: Encoded, hypotheses: list[Hypothesis]) -> list[Candidate]:
    shares = torch.tensor([h.scores[-1] for h in hypotheses]).softmax(0).tolist()
    candidates, words = [], each.pair.words
    for hypothesis, share in zip(hypotheses, shares, strict=True):
        opening, closing = hypothesis.markers
        edges = np.flatnonzero(each.first == opening)[0], np.flatnonzero(each.last == closing)[-1]
        first, last = sorted(edges)  # Reversed if the two words share a token.
        candidates.append(Candidate(words[first][0], words[last][1], share, share))
    return candidates


def _inside(inner: Candidate, outer: Candidate) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end
