"""What the projection methods have in common."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from ..models.loading import NLLB
from ..models.model import Direction, load_model
from ..models.translate import Translation, Translator
from .segments import Options, Segment

REMEMBERED = 20_000  # Translations kept for sentences that recur.


@dataclass(frozen=True, kw_only=True)
class Models:
    """Which models to run, and how. Each loads when it is first used."""

    source_lang: str
    target_lang: str
    model: str = NLLB
    translator: str | None = None
    tokenizer: str | None = None
    device: str = "auto"
    precision: str = "auto"
    beams: int = 4
    temperature: float = 0.0
    seed: int = 0

    @cached_property
    def direction(self) -> Direction:
        model = load_model(self.model, self.tokenizer, self.device, self.precision)
        return model.direction(self.source_lang, self.target_lang)

    @cached_property
    def translate(self) -> Translator:
        if self.translator in (None, self.model):
            direction = self.direction
        else:
            model = load_model(str(self.translator), None, self.device, self.precision)
            direction = model.direction(self.source_lang, self.target_lang)
        return Translator(direction, self.beams, self.temperature, self.seed)


class Method:
    """Subclasses name a dataclass of settings, and write `propose`."""

    Config: ClassVar[type]

    def __init__(self, models: Models, config: Any) -> None:
        self.models, self.config = models, config

    def load(self) -> dict[str, str]:
        """Load what places the spans, and say what it is."""
        model = self.models.direction.model
        scorer = "lattice" if model.network else "plain passes"
        found = {"model": model.name, "revision": model.revision, "scorer": scorer}
        return {**found, "device": str(model.device), "precision": model.precision}

    def size(self, text: str) -> float:
        """How much of the model's length limit a text takes, from 0 to 1."""
        model = self.models.direction.model
        return len(model.vocabulary.encode(text).ids) / model.limit

    def translate(self, segments: list[Segment], memory: dict[str, Translation]) -> None:
        """Fill in each segment's target. `memory` holds earlier batches' translations."""
        if len(memory) > REMEMBERED:
            memory.clear()
        if new := [segment.source for segment in segments if segment.source not in memory]:
            memory.update(zip(new, self.models.translate(new), strict=True))
        for segment in segments:
            segment.target, segment.flag = memory[segment.source].text, memory[segment.source].flag

    def propose(self, segments: list[Segment]) -> list[list[Options]]:
        """Options for each span of each segment. Every segment has spans and target words."""
        raise NotImplementedError
