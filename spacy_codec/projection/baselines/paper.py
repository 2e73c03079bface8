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

EncodedSpan = tuple[Encoded, Range]  # A sentence pair, and one of its spans.


class Hypothesis(NamedTuple):
    """A target prefix. The decoder has read all of it but the `pending` tokens."""

    path: Path
    pending: list[int]
    scores: tuple[float, ...]  # L: the log-probability of each of its prefixes.
    copied: int = 0  # The number of template tokens in it. The template is the plain translation.
    markers: tuple[int, ...] = ()  # How many template tokens stand before each marker.


@dataclass
class Search:
    """Algorithm 1 for one span, with an explicit stack so that its steps can be batched."""

    encoded: Encoded
    config: PaperConfig
    openings: set[int]  # M: the template positions at which `[` may stand.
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
        """Return the score to beat, by equations 6 to 8. Only the exact bound is safe."""
        if len(self.best) < self.config.k:
            return -np.inf
        kth = self.best[-1]
        if self.config.delta is None:
            return kth.scores[-1]
        j, q = len(hypothesis.scores) - 1, kth.markers[0] + 1
        return kth.scores[min(max(j + self.config.delta, q), len(kth.scores) - 1)]

    def moves(self, hypothesis: Hypothesis) -> list[tuple[int, bool]]:
        """Return the tokens that may come next, each with whether it is a marker."""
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
                parent.copied if marker else parent.copied + 1,
                (*parent.markers, parent.copied) if marker else parent.markers,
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
        encoded_pairs = [Encoded(pair, self.direction) for pair in pairs]
        spans = [(encoded, span) for encoded in encoded_pairs for span in encoded.pair.spans]
        budget = self.direction.model.budget
        n_best_lists = iter(
            map_batches(self._project, spans, lambda span: 2 * span[0].size, budget)
        )
        return [list(islice(n_best_lists, len(pair.spans))) for pair in pairs]

    def top_k(self, spans: list[EncodedSpan]) -> list[list[Hypothesis]]:
        """Return the k best complete hypotheses for each span."""
        direction = self.direction
        decoder = direction.model.tree_decoder([encoded.marked(span) for encoded, span in spans])
        prefix, searches = direction.prefixes.target, []
        for index, openings in enumerate(self._openings(spans)):
            root = Hypothesis(Path(index), prefix, (0,))
            searches.append(Search(spans[index][0], self.config, openings, [root]))
        while step := [(search, popped) for search in searches for popped in search.pop()]:
            # The worst of a batch is expanded first, which leaves the best on top of the stack.
            step.reverse()
            waiting = [hypothesis for search in searches for hypothesis in search.stack]
            decoder.retain(hypothesis.path for hypothesis in [*waiting, *(h for _, h in step)])
            paths = decoder.grow([(hypothesis.path, hypothesis.pending) for _, hypothesis in step])
            tokens = [[token for token, _ in search.moves(h)] for search, h in step]
            queries = [Query(p, [-1] * len(t), t) for p, t in zip(paths, tokens, strict=True)]
            for (search, parent), path, scores in zip(
                step, paths, decoder.read(queries), strict=True
            ):
                search.expand(parent, path, scores)
        return [search.best for search in searches]

    def _openings(self, spans: list[EncodedSpan]) -> Iterator[set[int]]:
        """Equation 5: keep the positions where marking the source disturbs the template."""
        everywhere = [set(e.first[e.last > e.first].tolist()) or {0} for e, _ in spans]
        if not self.config.prune:
            yield from everywhere
            return
        distinct = list(dict.fromkeys(encoded for encoded, _ in spans))
        plain = dict(zip(distinct, self._template([(p, p.plain()) for p in distinct]), strict=True))
        marked = self._template([(encoded, encoded.marked(span)) for encoded, span in spans])
        for (encoded, _), scores, starts in zip(spans, marked, everywhere, strict=True):
            change = np.abs(scores - plain[encoded])
            strong = np.flatnonzero(change > self.config.alpha1)
            near = [
                at
                for at in np.flatnonzero(change > self.config.alpha2)
                if (np.abs(strong - at) <= self.config.window).any()
            ]
            # An opening inside a word moves back to the word's start.
            kept = {max((s for s in starts if s <= at), default=min(starts)) for at in near}
            yield kept or starts

    def _template(self, spans: list[tuple[Encoded, list[int]]]) -> list[np.ndarray]:
        """Return the log-probability of each template token, given each source."""
        decoder = self.direction.model.tree_decoder([ids for _, ids in spans])
        prefix = self.direction.prefixes.target
        paths = decoder.grow([(Path(n), prefix + e.target.ids) for n, (e, _) in enumerate(spans)])
        return decoder.read([along(path, len(prefix)) for path in paths])

    def _project(self, spans: list[EncodedSpan]) -> list[NBest]:
        """Search, re-rank by equation 9, and apply the filter of appendix A.3."""
        config = self.config
        found = list(map(_candidates, (encoded for encoded, _ in spans), self.top_k(spans)))
        # Only the best hypothesis and the spans inside it are re-ranked.
        rows = [[c for c in candidates if _inside(c, candidates[0])] for candidates in found]
        names = [encoded.pair.source[start:end] for encoded, (start, end) in spans]
        texts = [
            [encoded.pair.target[c.start : c.end] for c in row]
            for (encoded, _), row in zip(spans, rows, strict=True)
        ]
        # A one-way model is given the spans in swapped roles, which still rewards copied names.
        back = self.direction.reversed() or self.direction
        swapped = [(text, name) for name, row in zip(names, texts, strict=True) for text in row]
        scores = iter(back.likelihoods(swapped))
        checks = [
            not encoded.pair.supplied if config.filter is None else config.filter
            for encoded, _ in spans
        ]
        translations = iter(self.translate(list(map(Segment, compress(names, checks)))))
        n_best_lists = []
        for candidates, row, written, check in zip(found, rows, texts, checks, strict=True):
            span_scores = list(islice(scores, len(row)))
            best = int(np.argmax(span_scores)) if config.rerank and row else 0
            translated = next(translations).text if check else ""
            if (
                check
                and row
                and span_scores[best] < config.min_span_score
                and Indel.normalized_similarity(translated, written[best]) < config.min_similarity
            ):
                n_best_lists.append(NBest([], "low_score", candidates))
            else:
                n_best_lists.append(NBest(row[best : best + 1], alternatives=candidates))
        return n_best_lists


def _candidates(encoded: Encoded, hypotheses: list[Hypothesis]) -> list[Candidate]:
    shares = torch.tensor([h.scores[-1] for h in hypotheses]).softmax(0).tolist()
    candidates, words = [], encoded.pair.words
    for hypothesis, share in zip(hypotheses, shares, strict=True):
        opening, closing = hypothesis.markers
        word_indexes = (
            np.flatnonzero(encoded.first == opening)[0],
            np.flatnonzero(encoded.last == closing)[-1],
        )
        first, last = sorted(word_indexes)  # Reversed if the two words share a token.
        candidates.append(Candidate(words[first][0], words[last][1], share, share))
    return candidates


def _inside(inner: Candidate, outer: Candidate) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end
