"""How the report and its corrections name a corpus and its sentences."""

import json
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

from ..projection.record import Excerpt, Projection


class Row(NamedTuple):
    excerpt: Excerpt
    key: str  # It stays the same wherever the spans are placed, and under no other change.
    lot: bytes  # Sorting by these shuffles the corpus.


class Rows:
    """Give it every record in order. Then `corpus` names them, with all that was placed."""

    def __init__(self) -> None:
        self._seen = blake2b(digest_size=8)

    @property
    def corpus(self) -> str:
        return self._seen.hexdigest()

    def of(self, record: int, projection: Projection) -> Iterator[Row]:
        for excerpt in projection.excerpts():
            source, target, review = excerpt.sentence
            texts = projection.source[slice(*source)], projection.target[slice(*target)]
            spans = [
                (s.source.start, s.source.end, s.source.group, s.label) for s in excerpt.sought
            ]
            named = json.dumps([record, source, texts, spans]).encode()
            key = blake2b(named, digest_size=8).hexdigest()
            self._seen.update(
                json.dumps([key, review, [s.mention for s in excerpt.placed]]).encode()
            )
            yield Row(excerpt, key, self._seen.digest())
