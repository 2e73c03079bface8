"""Translating sentences, and noticing when it went wrong."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from anyascii import anyascii

from ..text import LETTER
from .batches import map_batches
from .engines import Transformers, engine_for
from .model import Direction
from .sampling import Sampler, sample
from .standins import StandIns


@dataclass(frozen=True)
class Translation:
    """`flag` is `looping`, `cut_off`, `too_short`, `untranslated` or `unknown_characters`."""

    text: str
    flag: str | None = None


@dataclass(frozen=True)
class Translator:
    direction: Direction
    beams: int = 4
    temperature: float = 0.0
    seed: int = 0

    @property
    def engine(self) -> str:
        if not self.temperature:
            return engine_for(self.direction).name
        return "sampler" if self.direction.model.network else Transformers.name

    def __call__(self, texts: Sequence[str]) -> list[Translation]:
        """Translate each distinct text once. One with no letters is copied."""
        distinct = [text for text in dict.fromkeys(texts) if LETTER.search(text)]
        done = dict(zip(distinct, self._attempt(distinct, no_repeat=0), strict=True))
        failed = [text for text in distinct if done[text].flag in ("looping", "cut_off")]
        done.update(zip(failed, self._attempt(failed, no_repeat=3), strict=True))
        return [done.get(text) or Translation(text) for text in texts]

    def _attempt(self, texts: list[str], no_repeat: int) -> list[Translation]:
        model = self.direction.model
        vocabulary = model.vocabulary
        stand_ins = [StandIns(text, vocabulary) for text in texts]
        sources = [vocabulary.encode(each.text, brackets=True).ids for each in stand_ins]
        # Stand-ins can make a sentence too long for the model. It is then left as it is.
        sources = [ids if len(ids) < model.limit - 16 else [] for ids in sources]
        generate = partial(self._generate, no_repeat=no_repeat)
        outputs = map_batches(generate, sources, len, model.budget)
        translations = []
        for text, each, source, ids in zip(texts, stand_ins, sources, outputs, strict=True):
            limit = self._limit(source)
            decoded = vocabulary.decode(ids[:limit]) if source else ""
            faults = {
                "looping": _repeats(ids) > 2 * _repeats(source) + 1,
                "cut_off": len(ids) >= limit,
                # Lengths in ASCII letters are comparable between scripts.
                "too_short": len(anyascii(decoded)) < 0.5 * len(anyascii(text)) - 10,
                "unknown_characters": vocabulary.unk in ids,
            }
            flag = next((name for name, found in faults.items() if found), None)
            translation = Translation(each.restore(decoded), flag)
            translations.append(translation if decoded else Translation(text, "untranslated"))
        return translations

    def _generate(self, batch: list[list[int]], no_repeat: int) -> list[list[int]]:
        sources, prefix = (
            [self.direction.source(ids) for ids in batch],
            self.direction.layout.target,
        )
        limit = max(self._limit(ids) for ids in batch)
        if not self.temperature:
            return engine_for(self.direction).generate(
                sources, prefix, limit, self.beams, no_repeat
            )
        model, sampler = self.direction.model, Sampler(sources, self.temperature, self.seed)
        if model.network is None:
            return Transformers(model).generate(sources, prefix, limit, 1, no_repeat, sampler)
        limits, eos = [self._limit(ids) for ids in batch], model.vocabulary.eos
        return sample(model.network, sources, prefix, limits, eos, no_repeat, sampler)

    def _limit(self, source: list[int]) -> int:
        return min(3 * len(source) + 16, self.direction.model.limit - 8)


def _repeats(ids: list[int]) -> int:
    """How often the commonest run of four tokens occurs."""
    return max(Counter(zip(ids, ids[1:], ids[2:], ids[3:], strict=False)).values(), default=1)
