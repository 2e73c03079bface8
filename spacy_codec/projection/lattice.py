"""The default method: aligners score every target span, and a ranker chooses among the best."""

import warnings
from collections.abc import Mapping, MutableMapping, Sequence
from functools import cached_property
from itertools import compress

import torch

from ..align import NO_LINKS, Aligner, CachedAligner, Links
from ..align.encoder import EncoderAligner
from ..align.hallucinations import find_hallucinations, is_suspiciously_long
from ..align.lexicon import Lexicon
from ..align.model import ModelAligner
from ..align.parallel import non_parallel, strength_of
from ..errors import CodecError
from ..models.encoder import Encoder, load_encoder
from ..models.model import Direction
from ..settings import LABSE, NLLB, LatticeConfig, Settings
from ..text.texts import SentencePair
from ..text.words import rough_size
from . import weights
from .cascade import Cascade, PairState
from .compounds import split_compounds
from .method import Method, NBest, PairResult
from .ranker import Ranker

CHECK_THRESHOLD = 0.5  # The ranker's probability of "unrelated" above which a pair is checked.
# The aligners that check it. A translation model's attention is as strong on any pair.
CHECKING_ALIGNERS = ("lexicon", "encoder")
# For aligning tokens, the first of these that is loaded is used. Adding others gains nothing.
LINKING_ALIGNERS = ("encoder", "model", "lexicon")


class Lattice(Method):
    """Loads the aligners that the settings allow, and runs the `Cascade` over them."""

    config: LatticeConfig

    def __init__(
        self, settings: Settings, ranker: Ranker | None = None, lexicon: Lexicon | None = None
    ) -> None:
        super().__init__(settings)
        self.ranker = ranker or weights.shipped()
        self.lexicon = lexicon and lexicon.for_lang_pair(settings.lang_pair)
        # By aligner, a mapping in which to keep its links beyond one batch.
        self.link_caches: dict[str, MutableMapping[str, Links]] = {}
        # Ranker weights of format version 1 have features for the translation model only.
        knows_all_aligners = settings.explicit_aligners or self.ranker.knows("encoder")
        self.aligner_names = settings.aligners if knows_all_aligners else ["model"]
        is_default = settings.model == NLLB and not settings.explicit_aligners
        self._model_is_optional = (
            knows_all_aligners and is_default and not settings.model_translates
        )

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
                _warn_missing("a translation model's evidence", error)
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
            _warn_missing("an encoder", error)
            return None

    @cached_property
    def aligners(self) -> dict[str, Aligner]:
        """The aligners that have loaded, the cheapest first."""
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
            kinds = ["embedding", "encoder"] if self.ranker.knows("embedding") else ["encoder"]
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
        """The cascade, on the models' device. Apple's GPUs lack float64, so they use the CPU."""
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
        with_words = [pair for pair in pairs if pair.words and pair.source_words]
        to_check = {id(pair) for pair in with_words if pair.check_parallel}
        to_rank = [pair for pair in pairs if pair.searchable or id(pair) in to_check]
        to_link = [pair for pair in with_words if pair.is_linked]
        if not (
            to_rank or to_link or any(map(is_suspiciously_long, pairs))
        ):  # No aligner has to be loaded.
            return [PairResult()] * len(pairs)
        aligners = {
            name: CachedAligner(aligner, self.link_caches.get(name, {}))
            for name, aligner in self.aligners.items()
        }
        states = {id(state.pair): state for state in self.cascade(to_rank, aligners)}
        cheap_aligners = [aligner for name, aligner in aligners.items() if name != "model"]
        hallucinations = find_hallucinations(pairs, cheap_aligners)
        suspects = [state.pair for state in states.values() if state.unrelated > CHECK_THRESHOLD]
        unrelated = self._non_parallel(suspects, to_rank, aligners)
        links: dict[int, Links] = {}
        linker = next((aligners[name] for name in LINKING_ALIGNERS if name in aligners), None)
        if linker and to_link:
            links = dict(zip(map(id, to_link), linker.links(to_link), strict=True))

        results = []
        for pair, hallucination in zip(pairs, hallucinations, strict=True):
            is_unrelated = id(pair) in unrelated
            n_best_lists = _n_best_lists(states.get(id(pair)) or PairState(pair), is_unrelated)
            pair_links = links.get(id(pair), NO_LINKS)
            results.append(PairResult(n_best_lists, is_unrelated, hallucination, pair_links))
        return results

    def _non_parallel(
        self,
        suspects: list[SentencePair],
        batch: list[SentencePair],
        aligners: Mapping[str, Aligner],
    ) -> set[int]:
        """Return the ids of the suspects that one of the aligners shows to be no translation."""
        found: set[int] = set()
        for name in filter(aligners.__contains__, CHECKING_ALIGNERS):
            encoder = self.encoder.name if self.encoder and name == "encoder" else ""
            known_strength = strength_of(encoder, self.settings.lang_pair)
            suspects = [pair for pair in suspects if id(pair) not in found]
            verdicts = non_parallel(suspects, batch, aligners[name], known_strength)
            found.update(map(id, compress(suspects, verdicts)))
        return found


def _n_best_lists(state: PairState, is_unrelated: bool) -> list[NBest]:
    """Return each span's final candidates, with lower confidences if the pair is not parallel."""
    n_best_lists = [span.n_best for span in state.spans]
    if is_unrelated:
        n_best_lists = [n_best.scaled(1 - state.unrelated) for n_best in n_best_lists]
    return split_compounds(state.pair, list(state.links.values()), n_best_lists)


def _warn_missing(what: str, error: CodecError) -> None:
    cause = str(error).splitlines()[0]
    warnings.warn(f"Going on without {what}, less accurately. {cause}", stacklevel=1)
