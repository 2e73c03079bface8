"""The default method. Links and spelling score every run of target words, and a ranker chooses.

The sources of evidence are asked in turn, the cheapest first, about the pairs that are still in
doubt. Last, the translation model scores markers around the best places of each doubtful span.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import torch

from ..errors import CodecError
from ..evidence import Evidence, Links
from ..evidence.encoder import EncoderEvidence
from ..evidence.invented import invented, is_long
from ..evidence.lexicon import Lexicon
from ..evidence.model import ModelEvidence
from ..models.batches import map_batches
from ..models.encoder import Encoder, load_encoder
from ..models.model import Direction, Encoded
from ..projection.record import UNRELATED, Range
from ..segment.texts import Pair
from ..segment.words import rough_size
from ..settings import LABSE, NLLB, LatticeConfig, Settings
from ..translate.translators.chat import ChatTranslator
from ..translate.translators.function import FunctionTranslator
from .alignment import Alignment
from .compounds import separate
from .marking import Marking
from .method import Method, Proposal
from .ranker import Pool, Ranker, sigmoid, softmax
from .signals import candidates

SHORTLIST = 24
# The model costs far more than the encoder and seldom overrules it, so `sure` goes to this power.
AFTER_ENCODER = 6
# The chance at which a pair is flagged as unrelated, with spans and without. The ranker was fitted
# on the first kind, which has names to link, and is too quick to doubt the second.
LIKELY, EVIDENT = 0.5, 0.9


@dataclass
class Inquiry:
    """What is known of a pair so far."""

    pair: Pair
    links: list[Links]
    pools: list[Pool]
    doubtful: list[int]  # Which of its spans.
    sure: float = 1.0  # How likely a place must be, for its span to be left in peace.


Doubt = tuple[Inquiry, int, Encoded]


class Lattice(Method):
    config: LatticeConfig
    marking = Marking

    def __init__(
        self, settings: Settings, ranker: Ranker | None = None, lexicon: Lexicon | None = None
    ) -> None:
        super().__init__(settings)
        self.ranker = ranker or Ranker.load()
        self.lexicon = lexicon and lexicon.facing(settings.route)
        # Weights from before there were other sources know the translation model alone.
        knows_all = settings.insists or "context_inside" in self.ranker.propose
        self.sources = settings.sources if knows_all else ["model"]
        is_default = settings.model == NLLB and not settings.insists
        self._model_is_optional = knows_all and is_default and not settings.model_translates

    @cached_property
    def direction(self) -> Direction:
        try:
            return super().direction
        except CodecError as error:
            error.add_note(
                "To label a translation that you have without a translation model, use "
                "--onto FILE --evidence encoder,lexicon. With --evidence lexicon, nothing is "
                "downloaded."
            )
            raise

    @cached_property
    def uses_model(self) -> bool:
        if self._model_is_optional:
            try:
                _ = self.direction.model.network
            except CodecError as error:
                _go_on_without("a translation model's evidence", error)
                return False
        return "model" in self.sources

    @cached_property
    def encoder(self) -> Encoder | None:
        settings = self.settings
        if "encoder" not in self.sources:
            return None
        try:
            return load_encoder(settings.encoder or LABSE, settings.device, settings.precision)
        except CodecError as error:
            if settings.insists or settings.encoder:
                raise
            _go_on_without("an encoder", error)
            return None

    @cached_property
    def evidence(self) -> dict[str, Evidence]:
        """The sources that really run, the cheapest first."""
        if self.settings.insists and "lexicon" in self.sources and not self.lexicon:
            raise CodecError(
                "`evidence` lists a lexicon, but there is none. Give --bitext or --lexicon; "
                "in Python, call `learn_lexicon` first."
            )
        model = ModelEvidence(self.direction) if self.uses_model else None
        encoder = self.encoder and EncoderEvidence(self.encoder)
        found = {"lexicon": self.lexicon, "encoder": encoder, "model": model}
        if not any(found.values()):
            raise CodecError(
                "Nothing is left to place the spans by. Name a --model or an --encoder that "
                "loads, or use --evidence lexicon, which needs neither."
            )
        return {name: source for name in self.sources if (source := found[name])}

    def load(self) -> dict[str, str]:
        found = {"evidence": ",".join(self.evidence)}
        if self.lexicon and "lexicon" in self.evidence:
            found["lexicon"] = f"{self.lexicon.pairs} pairs"
        if self.encoder:
            found |= self.encoder.describe("encoder")
        return found | super().load()

    def size(self, text: str) -> float:
        return rough_size(text) if self._model_is_optional else super().size(text)

    def propose(self, pairs: Sequence[Pair]) -> list[list[Proposal]]:
        found = []
        for inquiry in self._inquire(pairs):
            pair, chance = inquiry.pair, self._chance_unrelated(inquiry)
            trust, flag = (1 - chance, UNRELATED) if chance > LIKELY else (1.0, None)
            ranked = [self.ranker.proposal(x, self.config.decline, trust) for x in inquiry.pools]
            found.append([x._replace(flag=flag) for x in separate(pair, inquiry.links, ranked)])
        return found

    def invented(self, pairs: Sequence[Pair]) -> list[Range | None]:
        # With no suspects, no source has to be loaded.
        return invented(pairs, self._cheap_sources() if any(map(is_long, pairs)) else ())

    def unrelated(self, pairs: Sequence[Pair]) -> list[bool]:
        """The ranker judges a pair by way of a span, so the first word stands in for one."""
        waiting = {
            n: Inquiry(replace(pair, spans=pair.source_words[:1]), [], [], [])
            for n, pair in enumerate(pairs)
            if not pair.searchable and pair.words and pair.source_words and self._may_stray(pair)
        }
        chances = [0.0] * len(pairs)
        for source in self._cheap_sources() if waiting else ():
            found = source.links([each.pair for each in waiting.values()]) if waiting else []
            for (n, inquiry), links in zip(waiting.items(), found, strict=True):
                inquiry.links.append(links)
                pool = self.shortlist(Alignment(inquiry.pair, inquiry.links), inquiry.pair.spans[0])
                chances[n] = self.ranker.chance_unrelated(pool)
            waiting = {n: x for n, x in waiting.items() if 1 - chances[n] <= self.config.sure}
        return [chance > EVIDENT for chance in chances]

    def _may_stray(self, pair: Pair) -> bool:
        """A file may be out of step, and a service may reply anything. A local model does not."""
        return pair.supplied or isinstance(self.translator, ChatTranslator | FunctionTranslator)

    def _cheap_sources(self) -> list[Evidence]:
        """For judging a translation, the model's links would cost more than they add."""
        return [source for name, source in self.evidence.items() if name != "model"]

    def pools(self, pairs: Sequence[Pair]) -> list[list[Pool]]:
        """Each span's candidates, with all their signals."""
        return [inquiry.pools for inquiry in self._inquire(pairs)]

    @torch.inference_mode()
    def _inquire(self, pairs: Sequence[Pair]) -> list[Inquiry]:
        waiting = inquiries = [Inquiry(pair, [], [], [], self.config.sure) for pair in pairs]
        for name, source in self.evidence.items():
            found = source.links([inquiry.pair for inquiry in waiting])
            for inquiry, links in zip(waiting, found, strict=True):
                inquiry.links.append(links)
                if name == "encoder" and links.weights:
                    inquiry.sure = self.config.sure**AFTER_ENCODER
                self._weigh(inquiry)
            waiting = [inquiry for inquiry in waiting if inquiry.doubtful]
        if "model" in self.evidence:
            encoded = [(inquiry, Encoded(inquiry.pair, self.direction)) for inquiry in waiting]
            doubts = [
                (x, n, tokens) for x, tokens in encoded if tokens.readable for n in x.doubtful
            ]
            marked = map_batches(
                self.mark, doubts, lambda d: d[2].size, self.direction.model.budget
            )
            for (inquiry, n, _), pool in zip(doubts, marked, strict=True):
                inquiry.pools[n] = pool
        return inquiries

    def _weigh(self, inquiry: Inquiry) -> None:
        """A span is in doubt if it has no clear place, or one that a separate span wants too."""
        alignment, spans = Alignment(inquiry.pair, inquiry.links), inquiry.pair.spans
        inquiry.pools = [self.shortlist(alignment, span) for span in spans]
        best, chances = zip(*map(self.ranker.favourite, inquiry.pools), strict=True)
        related = 1 - self._chance_unrelated(inquiry)
        doubtful = {n for n, x in enumerate(chances) if min(x, related) <= inquiry.sure}
        for m, n in combinations(range(len(spans)), 2):
            if _overlap(best[m], best[n]) and not _overlap(spans[m], spans[n]):
                doubtful |= {m, n}
        inquiry.doubtful = sorted(doubtful)

    def _chance_unrelated(self, inquiry: Inquiry) -> float:
        may_stray = self._may_stray(inquiry.pair)
        return self.ranker.chance_unrelated(inquiry.pools[0]) if may_stray else 0.0

    def shortlist(self, alignment: Alignment, span: Range, odds: np.ndarray | None = None) -> Pool:
        """`odds` are those of `[` before each word."""
        runs, signals = candidates(alignment, span)
        if odds is None:
            signals["settled"] = 1
        else:
            signals["opening"] = _squash(np.log(softmax(odds) + 1e-30))[runs.i]
            # A model that has learned to carry brackets gives them good odds somewhere.
            signals["opening_chance"] = sigmoid(odds)[runs.i]
            signals["opening_trust"] = _squash(odds.max())
        every = Pool.of(alignment.target.ranges(runs.i, runs.j), signals)
        return every.best(max(SHORTLIST, self.config.pool), self.ranker.linear("propose", every))

    def mark(self, doubts: list[Doubt]) -> list[Pool]:
        sought = [(tokens, inquiry.pair.spans[n]) for inquiry, n, tokens in doubts]
        marking, pools = self.marking(self.direction, sought), []
        for (inquiry, n, _), odds in zip(doubts, marking.openings(), strict=True):
            alignment = Alignment(inquiry.pair, inquiry.links)
            shortlist = self.shortlist(alignment, inquiry.pair.spans[n], odds)
            pools.append(self.ranker.narrowed(shortlist, self.config.pool, self.config.prune))
        scores = marking.scores([pool.places for pool in pools])
        return [_marked(*each) for each in zip(pools, scores, sought, strict=True)]


def _go_on_without(what: str, error: CodecError) -> None:
    cause = str(error).splitlines()[0]
    warnings.warn(f"Going on without {what}, less accurately. {cause}", stacklevel=1)


def _marked(pool: Pool, scores: np.ndarray, sought: tuple[Encoded, Range]) -> Pool:
    """With the signals that the markers' scores give."""
    (opening, closing, after, *back), pieces = scores.T, sought[0].target
    path = opening + closing + after
    edges = {*pieces.starts, *pieces.ends}
    signals = {
        "open": _squash(opening),
        "close": _squash(closing),
        "after": _squash(after),
        "path": _squash(path - path.max()),
        "close_chance": np.exp(closing),
        "path_share": softmax(path),
        "path_trust": _squash(path.max()),
        "subword_cut": [len(set(place) - edges) for place in pool.places],
    }
    if back:
        signals["back"] = _squash(back[0] - back[0].max())
    return pool.plus(signals)


def _overlap(first: Sequence[int], second: Sequence[int]) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _squash(values: np.ndarray) -> np.ndarray:
    """Models differ most in how extreme their log-probabilities are, so compress those."""
    return np.sign(values) * np.log1p(np.abs(values))
