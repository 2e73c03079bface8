"""Ranking the places of a batch's spans, with more evidence for those that stay in doubt.

The sources are asked in turn, the cheapest first. Last, the translation model scores markers around
the best places of each span that is still in doubt.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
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
from .candidates import Candidates, CandidateScorer, best_runs
from .marker_scoring import MarkerScorer, marker_features, opening_features
from .method import Candidate, NBest
from .ranker import Ranker
from .spans import Spans

UNLIKELY = 0.01  # A less likely candidate is not worth having even when the best one is taken.
SPARE = 3  # But so many more are shown to a reviewer.
# Each source costs far more than the last, and overrules it more seldom. So once a pair has these
# links, `sure` goes to this power.
POWERS = {"embedding": 3, "encoder": 6}


class Ranked(NamedTuple):
    """A span's candidates, by the evidence so far."""

    proposal: NBest
    best: Range
    certainty: float  # The best place's probability, or that of there being any, if that is less.
    shortlist: Candidates  # That of its batch,
    row: int  # and its place there.

    @property
    def own_shortlist(self) -> Candidates:
        return self.shortlist.rows(slice(self.row, self.row + 1))


@dataclass
class PairState:
    """What is known of a pair so far."""

    pair: SentencePair
    links: dict[str, Links] = field(default_factory=dict)  # By source.
    spans: list[Ranked] = field(default_factory=list)
    unrelated: float = 0.0  # The probability that its two texts do not translate each other.


class UncertainSpan(NamedTuple):
    inquiry: PairState
    number: int  # Which of its spans.
    tokens: Encoded


@dataclass
class Cascade:
    ranker: Ranker
    config: LatticeConfig
    device: torch.device
    direction: Direction | None = None  # Of the model that scores markers.
    marking: type[MarkerScorer] = MarkerScorer
    size: int = 12  # Of a shortlist. It holds the right place for 99% of spans.

    @torch.inference_mode()
    def __call__(
        self, pairs: Sequence[SentencePair], evidence: Mapping[str, Aligner]
    ) -> list[PairState]:
        """A pair with no spans to place is only asked whether it is a translation."""
        waiting = inquiries = list(map(PairState, pairs))
        for name, source in evidence.items():
            if name == "model":  # For judging a translation, it would cost more than it adds.
                waiting = [each for each in waiting if each.pair.searchable]
            found = source.links([each.pair for each in waiting]) if waiting else []
            for inquiry, links in zip(waiting, found, strict=True):
                inquiry.links[name] = links
                if name == "encoder":  # Which knows all that its embeddings do.
                    inquiry.links.pop("embedding", None)
            map_by_shape(self._rank, waiting, shape_of)
            waiting = [x for x in waiting if 1 - x.unrelated <= self._sure(x) or self.doubtful(x)]
        if self.direction and waiting:
            encoded = ((x, Encoded(x.pair, self.direction)) for x in waiting if x.spans)
            doubts = [
                UncertainSpan(x, n, own)
                for x, own in encoded
                if own.readable
                for n in self.doubtful(x)
            ]
            budget = self.direction.model.budget
            found_again = map_batches(self._rank_marked, doubts, lambda x: x.tokens.size, budget)
            for (inquiry, number, _), ranked in zip(doubts, found_again, strict=True):
                inquiry.spans[number] = ranked
        return inquiries

    def doubtful(self, inquiry: PairState) -> list[int]:
        """A span is in doubt if it has no clear place, or one that a separate span wants too."""
        spans, ranked, related = inquiry.pair.spans, inquiry.spans, 1 - inquiry.unrelated
        sure = self._sure(inquiry)
        numbers = {n for n, each in enumerate(ranked) if min(each.certainty, related) <= sure}
        for m, n in combinations(range(len(ranked)), 2):
            if _overlap(ranked[m].best, ranked[n].best) and not _overlap(spans[m], spans[n]):
                numbers |= {m, n}
        return sorted(numbers)

    def _sure(self, inquiry: PairState) -> float:
        """How likely a place must be, for its span to be left in peace."""
        given = (name for name, links in inquiry.links.items() if links.weights)
        return self.config.sure ** max((POWERS.get(name, 1) for name in given), default=1)

    def align(self, inquiries: Sequence[PairState]) -> Alignment:
        sources = dict.fromkeys(name for each in inquiries for name in each.links)
        evidence = ([each.links.get(name, NO_LINKS) for each in inquiries] for name in sources)
        return Alignment([each.pair for each in inquiries], evidence, self.device)

    def _rank(self, inquiries: list[PairState]) -> list[PairState]:
        alignment = self.align(inquiries)
        unrelated = self.ranker.probability_unrelated(alignment.features).tolist()
        pairs = enumerate(alignment.pairs)
        sought = [(n, span) for n, pair in pairs if pair.searchable for span in pair.spans]
        ranked = iter(self._ranked(self.shortlist(Spans(alignment, sought))) if sought else ())
        for inquiry, probability in zip(inquiries, unrelated, strict=True):
            inquiry.spans = [next(ranked) for _ in inquiry.pair.spans if inquiry.pair.searchable]
            inquiry.unrelated = probability * inquiry.pair.check_parallel
        return inquiries

    def shortlist(self, spans: Spans, openings: Mapping[str, Tensor] | None = None) -> Candidates:
        """`openings` are features of `[` before each word."""
        cut = CandidateScorer.of(spans)
        runs = cut.runs()
        scores = cut.scores(self.ranker.weights("propose", cut.names, cut.words), runs)
        if openings:
            scores += runs.first(openings["opening"])
        runs, is_real = best_runs(scores, runs, max(self.size, self.config.pool))
        more = {name: runs.first(values) for name, values in (openings or {}).items()}
        return Candidates.of(spans, runs, is_real, more)

    def with_markers(self, doubts: Sequence[UncertainSpan]) -> tuple[Candidates, Candidates]:
        """The shortlists with the odds of `[`; and the best few of each, with both markers."""
        assert self.direction
        sought = [(tokens, tokens.pair.spans[number]) for _, number, tokens in doubts]
        alignment = self.align([doubt.inquiry for doubt in doubts])
        spans = Spans(alignment, [(n, span) for n, (_, span) in enumerate(sought)])
        marking = self.marking(self.direction, sought)
        wide = self.shortlist(spans, opening_features(marking.openings(), spans.target.is_word))
        probability, order = self.ranker.rank(wide).probability.sort(1, descending=True)
        pool = wide.columns(order[:, : self.config.pool])
        is_worth_it = probability[:, : self.config.pool] >= self.config.prune
        is_worth_it[:, 0] = True
        pool = replace(pool, is_real=pool.is_real & is_worth_it)
        counts = pool.is_real.sum(1).tolist()
        places = [[*map(tuple, x[:n])] for x, n in zip(pool.places.tolist(), counts, strict=True)]
        features = marker_features(marking.scores(places), places, sought, pool.is_real)
        return wide, pool.plus(features)

    def _rank_marked(self, doubts: list[UncertainSpan]) -> list[Ranked]:
        """The candidates that got no markers are still worth showing to a reviewer."""
        wide, pool = self.with_markers(doubts)
        return list(map(_with_spare, self._ranked(pool), self._ranked(wide)))

    def _ranked(self, shortlist: Candidates) -> list[Ranked]:
        ranking = self.ranker.rank(shortlist)
        order = ranking.probability.where(shortlist.is_real, -1).argsort(
            stable=True, descending=True
        )
        ordered = partial(torch.gather, dim=1, index=order)
        columns = (*shortlist.places.unbind(2), ranking.confidence, ranking.probability)
        likely = (ranking.probability >= UNLIKELY).sum(1)
        shown = (likely + SPARE).minimum(shortlist.is_real.sum(1))
        absent = ordered(ranking.absent)[:, 0]
        rows = (each.tolist() for each in (likely, shown, absent, *map(ordered, columns)))
        found = []
        for row, (count, total, is_absent, *values) in enumerate(zip(*rows, strict=True)):
            best, *_ = candidates = list(map(Candidate, *(each[:total] for each in values)))
            count *= is_absent <= self.config.decline
            proposal = NBest(candidates[:count], spare=candidates[count:])
            found.append(Ranked(proposal, best[:2], min(best.gain, 1 - is_absent), shortlist, row))
        return found


def shape_of(inquiry: PairState) -> tuple[int, int]:
    return len(inquiry.pair.words) + 2, len(inquiry.pair.source_words) + 2


def _with_spare(marked: Ranked, unmarked: Ranked) -> Ranked:
    candidates, reason, spare = marked.proposal
    scored = {each[:2] for each in (*candidates, *spare)}
    others = (*unmarked.proposal.candidates, *unmarked.proposal.spare)
    spare = [*spare, *(each for each in others if each[:2] not in scored)]
    return marked._replace(proposal=NBest(candidates, reason, spare))


def _overlap(first: Range, second: Range) -> bool:
    return first[0] < second[1] and second[0] < first[1]
