"""What the projection methods have in common. Offsets count characters within a sentence."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ..evidence.invented import invented
from ..models.model import Direction, load_model
from ..projection.record import Range
from ..segment.texts import Pair, Segment
from ..segment.words import rough_size
from ..settings import Settings
from ..translate import Nobody, Translate, Translation, Translator
from ..translate.control.guard import translate_guarded
from ..translate.translators.chat import ChatTranslator
from ..translate.translators.function import FunctionTranslator
from ..translate.translators.kinds import translator_for
from ..translate.translators.model import ModelTranslator


class Candidate(NamedTuple):
    start: int
    end: int
    score: float  # The confidence that users see.
    gain: float = 1.0  # What choosing it is worth, against leaving the span out.


class Proposal(NamedTuple):
    """A span's candidates, best first, and why it is dropped if there are none."""

    candidates: Sequence[Candidate]
    reason: str = "not_in_translation"
    spare: Sequence[Candidate] = ()  # Never chosen, but worth showing to a reviewer.
    flag: str | None = None  # Why the whole pair is doubtful.


class Method:
    """Subclasses write `propose`. Each model loads when it is first used."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.config = settings, settings.config

    @cached_property
    def translator(self) -> Translator:
        return translator_for(self.settings)

    @property
    def uses_model(self) -> bool:
        """Whether it needs `model`. Unless it scores with that, it only may to translate."""
        return self.settings.model_translates

    @cached_property
    def direction(self) -> Direction:
        settings = self.settings
        model = load_model(settings.model, settings.tokenizer, settings.device, settings.precision)
        return model.direction(*settings.route)

    def load(self) -> dict[str, str]:
        """Load what places the spans, and say what it is."""
        if not self.uses_model:
            return {}
        model = self.direction.model
        scorer = "lattice" if model.network else "plain passes"
        found = {"model": model.name, "revision": model.revision, "scorer": scorer}
        return {**found, "device": str(model.device), "precision": model.scoring_precision}

    def load_translator(self) -> None:
        """This goes before the other models, because its first use takes the most memory."""
        if not self.settings.translations:  # Which may leave it nothing to do.
            self.translator([], *self.settings.route)

    def describe_translator(self, check: bool) -> dict[str, str]:
        """The engine, once it has translated. `check` the model's languages, and name it too."""
        translator, check = self.translator, check and not self.settings.translations
        if isinstance(translator, ChatTranslator | FunctionTranslator):
            return translator.describe()
        if isinstance(translator, Nobody):
            return {"engine": "none"}
        if not isinstance(translator, ModelTranslator):
            return {"engine": type(translator).__name__}
        is_named = "direction" in vars(self) and not self.settings.translator  # By `load`.
        if not check and (is_named or translator.engine == "none"):
            return {"engine": translator.engine}
        model = translator.model.direction(*self.settings.route).model
        return {"translator": f"{model.name} {model.revision}", "engine": translator.engine}

    def size(self, text: str) -> float:
        """How much of the model's length limit a text takes, from 0 to 1."""
        if not self.uses_model:
            return rough_size(text)
        model = self.direction.model
        return model.vocabulary.count(text) / model.limit

    def translate(self, texts: Sequence[str]) -> list[Translation]:
        return translate_guarded(texts, self.translator, self.settings.route) if texts else []

    def write(self, segments: Sequence[Segment], translate: Translate) -> list[Translation]:
        """The target sentences, in which the spans will be sought."""
        return translate([text for text, _ in segments])

    def alone(self, pairs: Sequence[Pair]) -> dict[str, str]:
        """Each span's text, translated without its sentence."""
        names = [pair.source[start:end] for pair in pairs for start, end in pair.spans]
        if not (self.uses_model or self.settings.translator):  # No model is loaded just for this.
            return {name: name for name in names}
        return {name: done.text for name, done in zip(names, self.translate(names), strict=True)}

    def invented(self, pairs: Sequence[Pair]) -> list[Range | None]:
        """For each pair, the words of its target that have no counterpart in its source."""
        return invented(pairs)

    def unrelated(self, pairs: Sequence[Pair]) -> list[bool]:
        """Whether each is surely no translation. `propose` judges those with spans to place."""
        return [False] * len(pairs)

    def propose(self, pairs: Sequence[Pair]) -> list[list[Proposal]]:
        """For each span of each pair. Every pair has spans and target words."""
        raise NotImplementedError
