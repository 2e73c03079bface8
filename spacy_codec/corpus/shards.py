"""The unit of work, as it travels to a worker and waits on disk."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from spacy.tokens import Doc, DocBin

from ..pipeline.tokens import blank


class Shard(NamedTuple):
    """Consecutive records. `records` holds their positions in the input, counted from 1."""

    records: list[int]
    lang: str
    data: bytes
    models: dict[str, Any] | None = None  # What processed it, as `Job.load` describes it.

    @classmethod
    def pack(cls, records: Iterable[int], docs: Iterable[Doc]) -> "Shard":
        numbers, lang, packed = list(records), "xx", DocBin(store_user_data=True)
        for _, doc in zip(numbers, docs, strict=True):
            lang = doc.lang_ or lang
            packed.add(doc)
        return cls(numbers, lang, packed.to_bytes())

    def docs(self) -> Iterator[Doc]:
        return DocBin(store_user_data=True).from_bytes(self.data).get_docs(blank(self.lang).vocab)
