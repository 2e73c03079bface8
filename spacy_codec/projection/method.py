"""What the projection methods have in common. Offsets count characters within a sentence."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ..align import NO_LINKS, Links
from ..align.hallucinations import find_hallucinations
from ..models.model import Direction, load_model
from ..records.record import Range
from ..settings import Settings
from ..text.texts import SentencePair
from ..text.words import rough_size
from ..translate import Segment, Translate, Translation, copied


class Candidate(NamedTuple):
    """A target range to which a source span may be projected."""

    start: int
    end: int
    score: float  # The confidence that users see.
    gain: float = 1.0  # The value of choosing it, which `assign` maximises over a sentence.


class NBest(NamedTuple):
    """A span's candidates, best first, and the reason to report if it has none."""

    candidates: Sequence[Candidate]
    reason: str = "not_in_translation"
    alternatives: Sequence[Candidate] = ()  # Never chosen, but worth showing to a reviewer.

    def scaled(self, factor: float) -> "NBest":
        """Return the same candidates with their confidences multiplied by a factor."""
        candidates, alternatives = (
            [each._replace(score=factor * each.score) for each in group]
            for group in (self.candidates, self.alternatives)
        )
        return NBest(candidates, self.reason, alternatives)


class PairResult(NamedTuple):
    """A method's result for one sentence pair."""

    n_best_lists: Sequence[NBest] = ()  # One for each span, if the pair is searchable.
    is_unrelated: bool = False  # Whether the target seems not to translate the source.
    hallucination: Range | None = None  # Target words with no counterpart in the source.
    links: Links = NO_LINKS  # The alignment, if the pair asks for it and the method has one.


class Method:
    """A projection method. Subclasses override `propose` or `search`, and load models lazily.

    translate: For the methods that translate a span's text on its own.
    """

    def __init__(self, settings: Settings, translate: Translate = copied) -> None:
        self.settings, self.config, self.translate = settings, settings.config, translate

    @property
    def uses_model(self) -> bool:
        """Whether `model` is needed. A method that does not score with it needs it to translate."""
        return self.settings.model_translates

    @cached_property
    def direction(self) -> Direction:
        settings = self.settings
        model = load_model(settings.model, settings.tokenizer, settings.device, settings.precision)
        return model.direction(*settings.lang_pair)

    def load(self) -> dict[str, str]:
        """Load the method's models, and return their description for the manifest."""
        if not self.uses_model:
            return {}
        model = self.direction.model
        scorer = "lattice" if model.network else "plain passes"
        found = {"model": model.name, "revision": model.revision, "scorer": scorer}
        return {**found, "device": str(model.device), "precision": model.scoring_precision}

    def size(self, text: str) -> float:
        """Return a text's length as a share of the model's length limit."""
        if not self.uses_model:
            return rough_size(text)
        model = self.direction.model
        return model.vocabulary.count(text) / model.limit

    def translate_segments(
        self, segments: Sequence[Segment], spans: Sequence[Sequence[Range]], translate: Translate
    ) -> list[Translation]:
        """Return the target sentences. `spans` has each segment's, for a method that marks them."""
        return translate(segments)

    def translate_spans(self, pairs: Sequence[SentencePair]) -> dict[str, str]:
        """Return the translation of each span's text without its sentence."""
        names = [pair.source[start:end] for pair in pairs for start, end in pair.spans]
        if not (self.uses_model or self.settings.translator):  # No model is loaded just for this.
            return {name: name for name in names}
        translations = self.translate(list(map(Segment, names)))
        return {name: done.text for name, done in zip(names, translations, strict=True)}

    def search(self, pairs: Sequence[SentencePair]) -> list[PairResult]:
        """Find the candidates of each pair's spans, and check its translation."""
        searchable = [pair for pair in pairs if pair.searchable]
        found = iter(self.propose(searchable) if searchable else ())
        return [
            PairResult(next(found) if pair.searchable else (), hallucination=words)
            for pair, words in zip(pairs, find_hallucinations(pairs), strict=True)
        ]

    def propose(self, pairs: Sequence[SentencePair]) -> list[list[NBest]]:
        """Return an n-best list for each span of each pair. All pairs are searchable."""
        raise NotImplementedError
