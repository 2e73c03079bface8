"""A disk cache for slow results, under names that change whenever the result would.

A name is made from the inputs, and from the code's output for a small probe. So after a change to a
model, an aligner or the data, nothing has to be deleted.
"""

import hashlib
import pickle
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from spacy_codec.align import Aligner, CachedAligner, Links
from spacy_codec.learn.predictor import Backend
from spacy_codec.learn.windows import Arrays, Window
from spacy_codec.text.texts import SentencePair
from spacy_codec.text.words import find_words

_TEXTS = "Anna paid 12 euros for the old map of Rome.", "Anna zahlte für die alte Romkarte 12 Euro."
PROBE = SentencePair(_TEXTS[0], [(0, 4)], _TEXTS[1], find_words(_TEXTS[1]))


def cached(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        _save(path, compute())
    return pickle.loads(path.read_bytes())


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def behaviour(aligner: Aligner, probe: SentencePair = PROBE) -> list[object]:
    """Return an aligner's links for a probe, which identify its code and weights."""
    [links] = aligner.links([probe])
    return [(kind, weights.round(3).tolist()) for kind, weights in links.weights.items()]


class DiskCachedAligner:
    """Keeps an aligner's links in a file. `probed` replaces its `behaviour` in the file's name."""

    def __init__(self, path: Path, aligner: Aligner, probed: object = None) -> None:
        self.path = path.with_name(f"{path.name}-{fingerprint(probed or behaviour(aligner))}")
        self.aligner = aligner

    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        count = len(known := _known(self.path))
        found = CachedAligner(self.aligner, known).links(pairs)
        if len(known) > count:
            _save(self.path, known)
        return found


class DiskCachedBackend:
    """Keeps a tagger's logits for spans and classes in a file, once `save` is called.

    seconds_saved: The CPU seconds that the logits which came from the cache had once taken.
    """

    def __init__(self, path: Path, backend: Backend) -> None:
        self.path, self.backend, self.seconds_saved = path, backend, 0.0

    def __call__(self, windows: Sequence[Window]) -> list[Arrays]:
        known, keys = _known(self.path), [tuple(window.ids) for window in windows]
        self.seconds_saved += sum(known[key][1] for key in keys if key in known)
        new = {key: window for key, window in zip(keys, windows, strict=True) if key not in known}
        started = time.process_time()
        outputs = self.backend(list(new.values()))
        each_id = (time.process_time() - started) / max(sum(map(len, new)), 1)
        known |= {key: (own, each_id * len(key)) for key, own in zip(new, outputs, strict=True)}
        return [known[key][0] for key in keys]

    def save(self) -> None:
        _save(self.path, _known(self.path))


@cache
def _known(path: Path) -> dict[Any, Any]:
    return cached(path, dict)


def _save(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(pickle.dumps(value))
    partial.replace(path)
