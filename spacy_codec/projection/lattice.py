"""The default method. Links and spelling score every run of target words, and a ranker chooses."""

import warnings
from collections.abc import Mapping, MutableMapping, Sequence
from functools import cached_property
from itertools import compress

import torch

from ..align import NO_LINKS, Aligner, CachedAligner, Links
from ..align.encoder import EncoderAligner
from ..align.hallucinations import find_hallucinations, is_long
from ..align.lexicon import Lexicon
from ..align.model import ModelAligner
from ..align.parallel import non_parallel, strength_of
from ..errors import CodecError
from ..models.encoder import Encoder, load_encoder
from ..models.model import Direction
from ..records.record import Range
from ..settings import LABSE, NLLB, LatticeConfig, Settings
from ..text.texts import SentencePair
from ..text.words import rough_size
from . import weights
from .cascade import Cascade, PairState
from .compounds import separate
from .method import Method, PairResult
from .ranker import Ranker

SUSPECT = 0.5  # The ranker's probability of "unrelated" above which a pair is checked.
# The aligners that check it. A translation model's attention is as strong on any pair.
CHECKING = ("lexicon", "encoder")
LINKING = ("encoder", "model", "lexicon")  # The first that runs links the tokens. More add nothing.


class Lattice(Method):
    config: LatticeConfig

    def __init__(
        self, settings: Settings, ranker: Ranker | None = None, lexicon: Lexicon | None = None
    ) -> None:
        super().__init__(settings)
        self.ranker = ranker or weights.shipped()
        self.lexicon = lexicon and lexicon.facing(settings.lang_pair)
        # By source, a place to keep its links beyond one batch, such as for a second pass.
        self.memory: dict[str, MutableMapping[str, Links]] = {}
        # Weights from before there were other sources know the translation model alone.
        knows_all = settings.explicit_aligners or self.ranker.knows("encoder")
        self.aligner_names = settings.aligners if knows_all else ["model"]
        is_default = settings.model == NLLB and not settings.explicit_aligners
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
        return "model" in self.aligner_names

    @cached_property
    def encoder(self) -> Encoder | None:
        settings = self.settings
        if "encoder" not in self.aligner_names:
            return None
        try:
            return load_encoder(settings.encoder or LABSE, settings.device, settings.precision)
        except CodecError as error:
            if settings.explicit_aligners or settings.encoder:
                raise
            _go_on_without("an encoder", error)
            return None

    @cached_property
    def aligners(self) -> dict[str, Aligner]:
        """The sources that really run, the cheapest first."""
        if self.settings.explicit_aligners and "lexicon" in self.aligner_names and not self.lexicon:
            raise CodecError(
                "`evidence` lists a lexicon, but there is none. Give --bitext or --lexicon; "
                "in Python, call `learn_lexicon` first."
            )
        found: dict[str, Aligner] = {}
        model = ModelAligner(self.direction) if self.uses_model else None
        if self.lexicon and "lexicon" in self.aligner_names:
            found["lexicon"] = self.lexicon
        if self.encoder:
            kinds = ["embedding"] * self.ranker.knows("embedding") + ["encoder"]
            found |= {kind: EncoderAligner(self.encoder, kind) for kind in kinds}
        if model:
            found["model"] = model
        if not found:
            raise CodecError(
                "Nothing is left to place the spans by. Name a --model or an --encoder that "
                "loads, or use --evidence lexicon, which needs neither."
            )
        return found

    @cached_property
    def cascade(self) -> Cascade:
        """It works on the models' device, unless that is Apple's, which has no float64."""
        direction = self.direction if "model" in self.aligners else None
        engine = self.encoder or (direction and direction.model)
        device = engine.device if engine and engine.device.type != "mps" else torch.device("cpu")
        return Cascade(self.ranker, self.config, device, direction)

    def load(self) -> dict[str, str]:
        found = {"evidence": ",".join(name for name in self.aligners if name != "embedding")}
        if self.lexicon and "lexicon" in self.aligners:
            found["lexicon"] = f"{self.lexicon.pairs} pairs"
        if self.encoder:
            found |= self.encoder.describe("encoder")
        return found | super().load()

    def size(self, text: str) -> float:
        return rough_size(text) if self._model_is_optional else super().size(text)

    def search(self, pairs: Sequence[SentencePair]) -> list[PairResult]:
        asked = [
            x for x in pairs if x.searchable or (x.check_parallel and x.words and x.source_words)
        ]
        linked = [x for x in pairs if x.is_linked and x.words and x.source_words]
        if not (asked or linked or any(map(is_long, pairs))):  # Then no source has to be loaded.
            return [PairResult()] * len(pairs)
        evidence = {
            name: CachedAligner(source, self.memory.get(name, {}))
            for name, source in self.aligners.items()
        }
        inquiries = {id(each.pair): each for each in self.cascade(asked, evidence)}
        made_up = find_hallucinations(
            pairs, [source for name, source in evidence.items() if name != "model"]
        )
        suspects = [each.pair for each in inquiries.values() if each.unrelated > SUSPECT]
        unrelated = self._non_parallel(suspects, asked, evidence)
        findings = (
            _finding(inquiries.get(id(pair)) or PairState(pair), id(pair) in unrelated, words)
            for pair, words in zip(pairs, made_up, strict=True)
        )
        best = next((evidence[name] for name in LINKING if name in evidence), None)
        links = (
            dict(zip(map(id, linked), best.links(linked), strict=True)) if best and linked else {}
        )
        return [
            x._replace(links=links.get(id(y), NO_LINKS))
            for x, y in zip(findings, pairs, strict=True)
        ]

    def _non_parallel(
        self,
        suspects: list[SentencePair],
        batch: list[SentencePair],
        evidence: Mapping[str, Aligner],
    ) -> set[int]:
        """Return the ids of the suspects that one of the aligners shows to be no translation."""
        found: set[int] = set()
        for name in filter(evidence.__contains__, CHECKING):
            encoder = self.encoder.name if self.encoder and name == "encoder" else ""
            known_strength = strength_of(encoder, self.settings.lang_pair)
            verdicts = non_parallel(suspects, batch, evidence[name], known_strength)
            found.update(map(id, compress(suspects, verdicts)))
        return found


def _finding(inquiry: PairState, is_unrelated: bool, made_up: Range | None) -> PairResult:
    pair, proposals = inquiry.pair, [span.proposal for span in inquiry.spans]
    if is_unrelated:
        proposals = [each.scaled(1 - inquiry.unrelated) for each in proposals]
    return PairResult(
        separate(pair, list(inquiry.links.values()), proposals), is_unrelated, made_up
    )


def _go_on_without(what: str, error: CodecError) -> None:
    cause = str(error).splitlines()[0]
    warnings.warn(f"Going on without {what}, less accurately. {cause}", stacklevel=1)
