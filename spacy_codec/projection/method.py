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
    start: int
    end: int
    score: float  # The confidence that users see.
    gain: float = 1.0  # What choosing it is worth, against leaving the span out.


class NBest(NamedTuple):
    """A span's candidates, best first, and why it is dropped if there are none."""

    candidates: Sequence[Candidate]
    reason: str = "not_in_translation"
    spare: Sequence[Candidate] = ()  # Never chosen, but worth showing to a reviewer.

    def scaled(self, factor: float) -> "NBest":
        """With every confidence multiplied."""
        candidates, spare = (
            [each._replace(score=factor * each.score) for each in own]
            for own in (self.candidates, self.spare)
        )
        return NBest(candidates, self.reason, spare)


class PairResult(NamedTuple):
    """What a method makes of a pair."""

    proposals: Sequence[NBest] = ()  # For each span, if the pair is searchable.
    is_unrelated: bool = False  # Whether it seems to be no translation at all.
    hallucination: Range | None = (
        None  # Words of the target that have no counterpart in the source.
    )
    links: Links = NO_LINKS  # If the pair is to be linked, and the method can.


class Method:
    """Subclasses write `propose`, or else `search`. Each model loads when it is first used.

    translate: For the methods that translate a span by itself.
    """

    def __init__(self, settings: Settings, translate: Translate = copied) -> None:
        self.settings, self.config, self.translate = settings, settings.config, translate

    @property
    def uses_model(self) -> bool:
        """Whether it needs `model`. Unless it scores with that, it only may to translate."""
        return self.settings.model_translates

    @cached_property
    def direction(self) -> Direction:
        settings = self.settings
        model = load_model(settings.model, settings.tokenizer, settings.device, settings.precision)
        return model.direction(*settings.lang_pair)

    def load(self) -> dict[str, str]:
        """Load what places the spans, and say what it is."""
        if not self.uses_model:
            return {}
        model = self.direction.model
        scorer = "lattice" if model.network else "plain passes"
        found = {"model": model.name, "revision": model.revision, "scorer": scorer}
        return {**found, "device": str(model.device), "precision": model.scoring_precision}

    def size(self, text: str) -> float:
        """How much of the model's length limit a text takes, from 0 to 1."""
        if not self.uses_model:
            return rough_size(text)
        model = self.direction.model
        return model.vocabulary.count(text) / model.limit

    def translate_segments(
        self, segments: Sequence[Segment], spans: Sequence[Sequence[Range]], translate: Translate
    ) -> list[Translation]:
        """Return the target sentences. `spans` has each segment's, for a method that marks them."""
        return translate(segments)

    def alone(self, pairs: Sequence[SentencePair]) -> dict[str, str]:
        """Each span's text, translated without its sentence."""
        names = [pair.source[start:end] for pair in pairs for start, end in pair.spans]
        if not (self.uses_model or self.settings.translator):  # No model is loaded just for this.
            return {name: name for name in names}
        translations = self.translate(list(map(Segment, names)))
        return {name: done.text for name, done in zip(names, translations, strict=True)}

    def search(self, pairs: Sequence[SentencePair]) -> list[PairResult]:
        searchable = [pair for pair in pairs if pair.searchable]
        found = iter(self.propose(searchable) if searchable else ())
        return [
            PairResult(next(found) if pair.searchable else (), hallucination=words)
            for pair, words in zip(pairs, find_hallucinations(pairs), strict=True)
        ]

    def propose(self, pairs: Sequence[SentencePair]) -> list[list[NBest]]:
        """For each span of each pair. Every pair has spans and target words."""
        raise NotImplementedError
