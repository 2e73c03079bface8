"""Translating sentences, and noticing when it went wrong."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from anyascii import anyascii
from torch import Tensor

from ..text import LETTER
from .batches import map_batches
from .engines import Transformers, engine_for
from .model import Direction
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
        return Transformers.name if self.temperature else engine_for(self.direction).name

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
        generate = partial(self._generate, no_repeat=no_repeat)
        outputs = map_batches(generate, sources, len, model.budget)
        translations = []
        for text, each, source, ids in zip(texts, stand_ins, sources, outputs, strict=True):
            limit = self._limit(source)
            decoded = vocabulary.decode(ids[:limit])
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
        sampler = _Sampler(sources, limit, self.temperature, self.seed)
        engine = Transformers(self.direction.model)
        return engine.generate(sources, prefix, limit, 1, no_repeat, sampler)

    def _limit(self, source: list[int]) -> int:
        return min(3 * len(source) + 16, self.direction.model.limit - 8)


class _Sampler:
    """Draws each sentence's tokens from its own seeded stream, whatever batch it is in."""

    def __init__(self, sources: list[list[int]], steps: int, temperature: float, seed: int) -> None:
        digests = [hashlib.sha1(repr((seed, ids)).encode()).digest() for ids in sources]
        streams = [torch.Generator().manual_seed(int.from_bytes(d[:7])) for d in digests]
        draws = torch.stack([torch.rand(512, generator=stream)[:steps] for stream in streams])
        self._draws, self._temperature = iter(draws.T), temperature

    def __call__(self, _: Tensor, scores: Tensor) -> Tensor:
        top, tokens = scores.float().topk(min(64, scores.shape[1]))
        cumulative = (top / self._temperature).softmax(-1).cumsum(-1)
        drawn = (cumulative < next(self._draws).to(top.device)[:, None] * cumulative[:, -1:]).sum(1)
        return torch.full_like(scores, -torch.inf).scatter_(1, tokens.gather(1, drawn[:, None]), 0)


def _repeats(ids: list[int]) -> int:
    """How often the commonest run of four tokens occurs."""
    return max(Counter(zip(ids, ids[1:], ids[2:], ids[3:], strict=False)).values(), default=1)
