"""The unit of work, as it travels to a worker and waits on disk."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from spacy.tokens import Doc, DocBin

from ..segment.tokens import new_vocab


class Shard(NamedTuple):
    """Consecutive records. `records` holds their positions in the input, counted from 1."""

    records: list[int]
    lang: str
    data: bytes
    models: dict[str, Any] | None = None  # What processed it, as `Job.load` describes it.
    tagged: bytes | None = None  # The source Docs after the job's tagging. It is not saved.

    @classmethod
    def pack(cls, records: Iterable[int], docs: Iterable[Doc]) -> "Shard":
        numbers, lang, packed = list(records), "xx", DocBin(store_user_data=True)
        for _, doc in zip(numbers, docs, strict=True):
            lang = doc.lang_ or lang
            packed.add(doc)
        return cls(numbers, lang, packed.to_bytes())

    def docs(self) -> Iterator[Doc]:
        return DocBin(store_user_data=True).from_bytes(self.data).get_docs(new_vocab(self.lang))

    def tagged_docs(self) -> Iterator[Doc]:
        """With this shard's own supplied translations, whichever language the tagging was for."""
        docs = list(self.docs())
        tagged = DocBin().from_bytes(self.tagged).get_docs(docs[0].vocab) if self.tagged else docs
        for doc, original in zip(tagged, docs, strict=True):
            doc.user_data = original.user_data | doc.user_data
            yield doc
