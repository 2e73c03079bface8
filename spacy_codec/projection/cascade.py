"""The cascade: ranking each span's candidates, with costlier aligners only for uncertain spans.

The aligners run in turn, the cheapest first. Last, the translation model scores markers around the
best candidates of each span that is still uncertain.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor

from ..align import NO_LINKS, Aligner, Links
from ..models.batches import map_batches, map_by_shape
from ..models.model import Direction, Encoded
from ..records.record import Range
from ..settings import LatticeConfig
from ..text.texts import SentencePair
from .alignment import Alignment
from .candidates import Candidates, CandidateScorer, best_candidates
from .marker_scoring import MarkerScorer, marker_features, opening_features
from .method import Candidate, NBest
from .ranker import Ranker
from .spans import Spans

MIN_PROBABILITY = 0.01  # A less likely candidate is never chosen, even if the best one is taken.
EXTRA_ALTERNATIVES = 3  # The number of such candidates that are still shown to a reviewer.
# Each aligner costs far more than the one before, and changes the result less often. So once a pair
# has these links, the setting `sure` is raised to this power, which lowers the threshold.
THRESHOLD_POWERS = {"embedding": 3, "encoder": 6}


class Ranked(NamedTuple):
    """A span's ranked candidates, according to the aligners that have run so far."""

    n_best: NBest
    best: Range
    certainty: float  # The best candidate's probability, or that of a counterpart if that is less.
    shortlist: Candidates  # The candidates of its whole batch.
    row: int  # This span's row in `shortlist`.

    @property
    def own_shortlist(self) -> Candidates:
        return self.shortlist.rows(slice(self.row, self.row + 1))


@dataclass
class PairState:
    """A sentence pair's alignments and ranked spans, as far as the cascade has got."""

    pair: SentencePair
    links: dict[str, Links] = field(default_factory=dict)  # By aligner.
    spans: list[Ranked] = field(default_factory=list)
    unrelated: float = 0.0  # The probability that its two texts do not translate each other.


class UncertainSpan(NamedTuple):
    """A span that the aligners left uncertain, and whose markers are to be scored."""

    state: PairState
    number: int  # Its index among the pair's spans.
    tokens: Encoded


@dataclass
class Cascade:
    ranker: Ranker
    config: LatticeConfig
    device: torch.device
    direction: Direction | None = None  # The translation model that scores markers, if any.
    marker_scorer: type[MarkerScorer] = MarkerScorer
    size: int = 12  # The length of a shortlist. It holds the right candidate for 99% of spans.

    @torch.inference_mode()
    def __call__(
        self, pairs: Sequence[SentencePair], aligners: Mapping[str, Aligner]
    ) -> list[PairState]:
        """Rank the pairs' spans. A pair without spans is only checked for being a translation."""
        pending = states = list(map(PairState, pairs))
        for name, aligner in aligners.items():
            if name == "model":  # Too costly for merely checking a translation.
                pending = [state for state in pending if state.pair.searchable]
            found = aligner.links([state.pair for state in pending]) if pending else []
            for state, links in zip(pending, found, strict=True):
                state.links[name] = links
                if name == "encoder":  # Its links supersede those of its embeddings.
                    state.links.pop("embedding", None)
            map_by_shape(self._rank, pending, shape_of)
            pending = list(filter(self._is_uncertain, pending))
        if self.direction and pending:
            self._score_markers(pending, self.direction)
        return states

    def _score_markers(self, states: Sequence[PairState], direction: Direction) -> None:
        """Rank the uncertain spans again, with the translation model's scores for markers."""
        uncertain = []
        for state in states:
            if state.spans and (tokens := Encoded(state.pair, direction)).readable:
                uncertain += [UncertainSpan(state, n, tokens) for n in self.uncertain_spans(state)]
        budget = direction.model.budget
        reranked = map_batches(self._rank_marked, uncertain, lambda span: span.tokens.size, budget)
        for (state, number, _), ranked in zip(uncertain, reranked, strict=True):
            state.spans[number] = ranked

    def _is_uncertain(self, state: PairState) -> bool:
        """Return whether a pair may be no translation, or has an uncertain span."""
        return 1 - state.unrelated <= self._threshold(state) or bool(self.uncertain_spans(state))

    def uncertain_spans(self, state: PairState) -> list[int]:
        """Return the indexes of the spans that have no clear best candidate, or compete for one."""
        spans, ranked, related = state.pair.spans, state.spans, 1 - state.unrelated
        threshold = self._threshold(state)
        numbers = {n for n, span in enumerate(ranked) if min(span.certainty, related) <= threshold}
        for first, second in combinations(range(len(ranked)), 2):
            overlap_in_target = _overlap(ranked[first].best, ranked[second].best)
            if overlap_in_target and not _overlap(spans[first], spans[second]):
                numbers |= {first, second}
        return sorted(numbers)

    def _threshold(self, state: PairState) -> float:
        """Return the probability above which no further aligner runs for a span."""
        given = (name for name, links in state.links.items() if links.weights)
        return self.config.sure ** max((THRESHOLD_POWERS.get(name, 1) for name in given), default=1)

    def align(self, states: Sequence[PairState]) -> Alignment:
        """Gather the pairs' links so far into tensors."""
        names = dict.fromkeys(name for state in states for name in state.links)
        links = ([state.links.get(name, NO_LINKS) for state in states] for name in names)
        return Alignment([state.pair for state in states], links, self.device)

    def _rank(self, states: list[PairState]) -> list[PairState]:
        alignment = self.align(states)
        unrelated = self.ranker.probability_unrelated(alignment.features).tolist()
        pairs = enumerate(alignment.pairs)
        source_spans = [(n, span) for n, pair in pairs if pair.searchable for span in pair.spans]
        ranked = iter(
            self._ranked(self.shortlist(Spans(alignment, source_spans))) if source_spans else ()
        )
        for state, probability in zip(states, unrelated, strict=True):
            state.spans = [next(ranked) for _ in state.pair.spans if state.pair.searchable]
            state.unrelated = probability if state.pair.check_parallel else 0.0
        return states

    def shortlist(self, spans: Spans, openings: Mapping[str, Tensor] | None = None) -> Candidates:
        """Return each span's best candidates. `openings` has features of `[` before each word."""
        scorer = CandidateScorer.of(spans)
        runs = scorer.all_spans()
        scores = scorer.scores(self.ranker.weights("propose", scorer.names, scorer.words), runs)
        if openings:
            scores += runs.first(openings["opening"])
        runs, is_real = best_candidates(scores, runs, max(self.size, self.config.pool))
        extra = {name: runs.first(values) for name, values in (openings or {}).items()}
        return Candidates.of(spans, runs, is_real, extra)

    def with_markers(self, uncertain: Sequence[UncertainSpan]) -> tuple[Candidates, Candidates]:
        """Return shortlists that use the scores of `[`, and their best few with `]` scored too."""
        assert self.direction
        source_spans = [(tokens, tokens.pair.spans[number]) for _, number, tokens in uncertain]
        alignment = self.align([span.state for span in uncertain])
        spans = Spans(alignment, [(n, span) for n, (_, span) in enumerate(source_spans)])
        marker_scorer = self.marker_scorer(self.direction, source_spans)
        wide = self.shortlist(
            spans, opening_features(marker_scorer.openings(), spans.target.is_word)
        )
        probability, order = self.ranker.rank(wide).probability.sort(1, descending=True)
        pool = wide.columns(order[:, : self.config.pool])
        is_likely = probability[:, : self.config.pool] >= self.config.prune
        is_likely[:, 0] = True
        pool = replace(pool, is_real=pool.is_real & is_likely)
        rows = zip(pool.ranges.tolist(), pool.is_real.sum(1).tolist(), strict=True)
        ranges = [list(map(tuple, row[:count])) for row, count in rows]
        features = marker_features(marker_scorer.scores(ranges), ranges, source_spans, pool.is_real)
        return wide, pool.plus(features)

    def _rank_marked(self, uncertain: list[UncertainSpan]) -> list[Ranked]:
        """Rank with marker scores. Candidates that got none remain as alternatives."""
        wide, pool = self.with_markers(uncertain)
        return list(map(_with_alternatives, self._ranked(pool), self._ranked(wide)))

    def _ranked(self, shortlist: Candidates) -> list[Ranked]:
        """Rank a batch's candidates, and return each span's n-best list."""
        ranking = self.ranker.rank(shortlist)
        real_probability = ranking.probability.where(shortlist.is_real, -1)
        order = real_probability.argsort(stable=True, descending=True)
        columns = (*shortlist.ranges.unbind(2), ranking.confidence, ranking.probability)
        starts, ends, confidences, probabilities = (
            column.gather(1, order).tolist() for column in columns
        )
        likely = (ranking.probability >= MIN_PROBABILITY).sum(1)
        shown = (likely + EXTRA_ALTERNATIVES).minimum(shortlist.is_real.sum(1))
        absent = ranking.absent.gather(1, order)[:, 0]
        found = []
        for row, (likely_count, shown_count, p_absent) in enumerate(
            zip(likely.tolist(), shown.tolist(), absent.tolist(), strict=True)
        ):
            values = starts[row][:shown_count], ends[row], confidences[row], probabilities[row]
            best, *_ = candidates = list(map(Candidate, *values))
            eligible = likely_count if p_absent <= self.config.decline else 0
            n_best = NBest(candidates[:eligible], alternatives=candidates[eligible:])
            found.append(Ranked(n_best, best[:2], min(best.gain, 1 - p_absent), shortlist, row))
        return found


def shape_of(state: PairState) -> tuple[int, int]:
    """Return the shape of a pair's alignment matrix, with its two blank slots on each side."""
    return len(state.pair.words) + 2, len(state.pair.source_words) + 2


def _with_alternatives(marked: Ranked, unmarked: Ranked) -> Ranked:
    candidates, reason, alternatives = marked.n_best
    scored = {each[:2] for each in (*candidates, *alternatives)}
    others = (*unmarked.n_best.candidates, *unmarked.n_best.alternatives)
    alternatives = [*alternatives, *(each for each in others if each[:2] not in scored)]
    return marked._replace(n_best=NBest(candidates, reason, alternatives))


def _overlap(first: Range, second: Range) -> bool:
    return first[0] < second[1] and second[0] < first[1]
