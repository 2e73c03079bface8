"""Keeping what is slow to work out, under a name that changes whenever the result would.

A name is made from the inputs, and from what the code gives for a small probe. So after a change to
a model, a source of evidence or the data, nothing has to be deleted.
"""

import hashlib
import pickle
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from spacy_codec.align import Aligner, CachedAligner, Links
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


def behaviour(source: Aligner, probe: SentencePair = PROBE) -> list[object]:
    [links] = source.links([probe])
    return [(kind, weights.round(3).tolist()) for kind, weights in links.weights.items()]


class CachedEvidence:
    """A source whose links are kept in a file. `probed` stands in for it in the file's name."""

    def __init__(self, path: Path, source: Aligner, probed: object = None) -> None:
        self.path = path.with_name(f"{path.name}-{fingerprint(probed or behaviour(source))}")
        self.source = source

    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        count = len(known := _known(self.path))
        found = CachedAligner(self.source, known).links(pairs)
        if len(known) > count:
            _save(self.path, known)
        return found


@cache
def _known(path: Path) -> dict[str, Links]:
    return cached(path, dict)


def _save(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(pickle.dumps(value))
    partial.replace(path)
