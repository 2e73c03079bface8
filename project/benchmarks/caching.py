"""Keeping what the models say, so that the ranker can be refitted and scored without them."""

import pickle
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from spacy_codec.evidence import Evidence, Links
from spacy_codec.models.model import Direction, Encoded
from spacy_codec.projection.record import Range
from spacy_codec.search.marking import Marking
from spacy_codec.segment.texts import Pair


def cached(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        print(path.parent.name, path.name, file=sys.stderr, flush=True)
        _save(path, compute())
    return pickle.loads(path.read_bytes())


def _save(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(pickle.dumps(value))
    partial.replace(path)


@cache
def _known(path: Path) -> dict[Hashable, Any]:
    return cached(path, dict)


def recall(path: Path, keys: Sequence[Hashable], ask: Callable[[list[int]], Any]) -> list[Any]:
    """An answer for each key. `ask` is given the places of the keys that are new."""
    known = _known(path)
    if new := [n for n, key in enumerate(keys) if key not in known]:
        known.update(zip((keys[n] for n in new), ask(new), strict=True))
        _save(path, known)
    return [known[key] for key in keys]


@dataclass
class CachedEvidence:
    path: Path
    load: Callable[[], Evidence]

    def links(self, pairs: Sequence[Pair]) -> list[Links]:
        keys = [(pair.source, pair.target, *pair.spans) for pair in pairs]
        return recall(self.path, keys, lambda new: self.load().links([pairs[n] for n in new]))


@dataclass
class CachedMarking:
    path: Path
    direction: Direction
    sought: Sequence[tuple[Encoded, Range]]

    def __post_init__(self) -> None:
        self.keys = [(tokens.pair.source, tokens.pair.target, at) for tokens, at in self.sought]
        self._marking = cache(lambda *ns: Marking(self.direction, [self.sought[n] for n in ns]))

    def openings(self) -> list[np.ndarray]:
        return recall(self.path, self.keys, lambda new: self._marking(*new).openings())

    def scores(self, candidates: Sequence[Sequence[Range]]) -> list[np.ndarray]:
        places = [(n, place) for n, ranges in enumerate(candidates) for place in ranges]

        def ask(new: list[int]) -> np.ndarray:
            groups = groupby(map(places.__getitem__, new), lambda each: each[0])
            wanted = {n: [place for _, place in group] for n, group in groups}
            return np.vstack(self._marking(*wanted).scores(list(wanted.values())))

        rows = iter(recall(self.path, [(self.keys[n], place) for n, place in places], ask))
        return [np.array(list(islice(rows, len(ranges)))) for ranges in candidates]
