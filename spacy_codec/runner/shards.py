"""The unit of work, as it travels to a worker and waits on disk."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from spacy.tokens import Doc
from srsly.msgpack import Packer, Unpacker

from ..errors import CodecError
from ..pipeline import packing
from ..pipeline.extensions import RESULT
from ..records import stored
from ..records.record import Projection

FORMAT_VERSION = 1  # Of a file of shards.


class Shard(NamedTuple):
    """Consecutive records. `records` holds their positions in the input, counted from 1."""

    records: list[int]
    lang: str
    data: bytes
    models: dict[str, Any] | None = None  # What processed it, as `Job.load` describes it.
    # These two are not saved:
    tagged: bytes | None = None  # The source Docs after the job's tagging.
    in_hand: deque[Doc] | None = None  # The Docs that were packed, for the next reader to take.

    @classmethod
    def pack(cls, records: Iterable[int], docs: Iterable[Doc], hand_over: bool = False) -> "Shard":
        numbers, own = zip(*zip(records, docs, strict=True), strict=True)
        in_hand = deque(own) if hand_over else None
        return cls(list(numbers), own[-1].lang_ or "xx", packing.pack(own), in_hand=in_hand)

    def docs(self) -> Iterator[Doc]:
        if in_hand := self.in_hand:
            return (in_hand.popleft() for _ in self.records)
        return packing.unpack(self.data, self.lang)

    def projections(self) -> Iterator[Projection]:
        return (stored.load(each[RESULT]) for each in packing.user_data_in(self.data))

    def tagged_docs(self) -> Iterator[Doc]:
        """With this shard's own supplied translations, whichever language the tagging was for."""
        if not self.tagged:
            yield from self.docs()
            return
        docs = packing.unpack(self.tagged, self.lang)
        for doc, user_data in zip(docs, packing.user_data_in(self.data), strict=True):
            doc.user_data = user_data | doc.user_data
            yield doc


def saving(shards: Iterable[Shard], path: Path) -> Iterator[Shard]:
    """Write them to one file as they pass."""
    packer = Packer(use_bin_type=True)
    with path.open("wb") as file:
        file.write(packer.pack({"format_version": FORMAT_VERSION}))
        for shard in shards:
            file.write(packer.pack(list(shard[:4])))
            yield shard


def saved(path: Path) -> Iterator[Shard]:
    with path.open("rb") as file:
        items = Unpacker(file, raw=False, max_buffer_size=2**31 - 1)
        if (version := next(items)["format_version"]) > FORMAT_VERSION:
            raise CodecError(f"{path} has format version {version}. Upgrade spacy-codec.")
        yield from (Shard(*item) for item in items)


def sharded(records: Iterable[tuple[int, Doc]], size: int) -> Iterator[Shard]:
    """No Doc is held in between, as that would keep its Vocab from being replaced."""
    records = iter(records)
    while batch := list(islice(records, size)):
        shard = Shard.pack((number for number, _ in batch), (doc for _, doc in batch))
        batch.clear()
        yield shard
