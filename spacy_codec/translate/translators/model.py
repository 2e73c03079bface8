"""Translating with an encoder-decoder model, and flagging its failures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from ...models.batches import TokenBudget, map_batches
from ...models.model import Direction, Model, load_model
from ...models.vocabulary import Vocabulary
from ...settings import Settings
from .. import Translation
from ..cache import cached
from .capitals import fill_capitals
from .engines import engine_for
from .sampling import Sampler, sample
from .truncation import is_truncated, translate_fully


class ModelTranslator:
    """The `Translator` that runs a local encoder-decoder model.

    Its flags are `looping`, `cut_off`, `too_short`, `untranslated` and `unknown_characters`.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = "none"  # The name of the engine that has translated, if any has.

    @cached_property
    def model(self) -> Model:
        settings = self.settings
        name = settings.translator or settings.model
        tokenizer = settings.tokenizer if name == settings.model else None
        setting = "translator" if settings.translator else "model"
        return load_model(name, tokenizer, settings.device, settings.precision, setting)

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's vocabulary, by which `enforce_constraints` masks what it cannot read."""
        return self.model.vocabulary

    def __call__(self, texts: Sequence[str], source: str, target: str) -> list[Translation]:
        direction = self.model.direction(source, target)
        engine = "sampler" if self.settings.temperature else engine_for(self.model).name
        self.engine = engine if texts else self.engine

        def translate(new: list[str]) -> Iterator[dict[str, tuple[str, str | None]]]:
            done = translate_fully(new, partial(self._translate, direction))
            yield {text: (each.text, each.flag) for text, each in zip(new, done, strict=True)}

        model, settings = self.model, self.settings
        search = [settings.tokenizer, settings.beams, settings.temperature, settings.seed]
        identity = [model.name, model.revision, model.precision, *search, source, target]
        found = cached(identity, texts, translate)
        return [Translation(*found[text]) for text in texts]

    def _translate(self, direction: Direction, texts: Sequence[str]) -> list[Translation]:
        """Translate, and retry what loops or is cut off with repeated trigrams blocked."""
        done = self._attempt(direction, texts, no_repeat=0)
        failed = [n for n, each in enumerate(done) if each.flag in ("looping", "cut_off")]
        again = self._attempt(direction, [texts[n] for n in failed], no_repeat=3)
        for n, translation in zip(failed, again, strict=True):
            done[n] = translation
        return done

    def _attempt(
        self, direction: Direction, texts: Sequence[str], no_repeat: int
    ) -> list[Translation]:
        model, vocabulary = self.model, self.vocabulary
        sources = [vocabulary.encode(text, brackets=True).ids for text in texts]
        # Placeholders can make a sentence too long for the model. It is then left untranslated.
        sources = [ids if len(ids) < model.limit - 16 else [] for ids in sources]
        generate = partial(self._generate, direction, no_repeat=no_repeat)
        outputs = map_batches(generate, sources, self._size, self._budget)
        translations = []
        for text, source, ids in zip(texts, sources, outputs, strict=True):
            limit = self._limit(source)
            filled_in = (
                source and vocabulary.unk in ids and fill_capitals(direction, text, ids[:limit])
            )
            decoded = filled_in or (vocabulary.decode(ids[:limit]) if source else "")
            checks = {
                "looping": _repeats(ids) > 2 * _repeats(source) + 1,
                "cut_off": len(ids) >= limit,
                "too_short": is_truncated(text, decoded),
                "unknown_characters": vocabulary.unk in ids and not filled_in,
            }
            flag = next((name for name, found in checks.items() if found), None)
            translations.append(Translation(decoded or text, flag if decoded else "untranslated"))
        return translations

    def _generate(
        self, direction: Direction, batch: list[list[int]], no_repeat: int
    ) -> list[list[int]]:
        settings, prefix = self.settings, direction.prefixes.target
        sources, limits = list(map(direction.source, batch)), list(map(self._limit, batch))
        if not settings.temperature:
            engine = engine_for(direction.model)
            return engine.generate(sources, prefix, max(limits), settings.beams, no_repeat)
        sampler = Sampler(sources, settings.temperature, settings.seed)
        return sample(direction, sources, limits, no_repeat, sampler)

    @property
    def _budget(self) -> TokenBudget:
        return self.model.budget if self.settings.temperature else engine_for(self.model).budget

    def _size(self, source: list[int]) -> int:
        """Estimate a sentence's memory in tokens: the source, each beam, and its rows of logits."""
        beams = 1 if self.settings.temperature else self.settings.beams
        logits = 8 * self.model.config.vocab_size // self._budget.cost
        return len(source) + beams * (3 * len(source) // 2 + logits)

    def _limit(self, source: list[int]) -> int:
        """Return the most tokens that a source's translation may have."""
        return min(3 * len(source) + 16, self.model.limit - 8)


def _repeats(ids: list[int]) -> int:
    """Return the count of the most frequent 4-gram."""
    return max(Counter(zip(ids, ids[1:], ids[2:], ids[3:], strict=False)).values(), default=1)
