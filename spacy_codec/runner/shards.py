"""The records of a run, and the shard: the batch in which they are processed and stored.

A run holds no Docs. A reader's Doc becomes an `InputRecord`, a job's steps make a `Result` of that,
and a Doc is built again only for a spaCy pipeline or for the writer.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from spacy.tokens import Doc
from srsly.msgpack import Packer, Unpacker

from .. import migrations
from ..errors import CodecError
from ..pipeline import packing
from ..pipeline.docs import record_from_doc, relabelled
from ..pipeline.extensions import RESULT, projection_of, target_doc
from ..pipeline.user_data import transferable
from ..records import stored
from ..records.record import Projection
from ..text.texts import Record
from ..text.tokens import new_vocab

FORMAT_VERSION = 2  # Of a shard, and of a file of shards.


class InputRecord(NamedTuple):
    """A record that was read, with its position in the input, counted from 1."""

    number: int
    record: Record
    passed_through: bytes  # The `cats` and `user_data` for its translation, as msgpack.


class Result(NamedTuple):
    """A processed record: its projection, and the `cats` and `user_data` of its target Doc."""

    number: int
    projection: Projection
    cats: dict[str, Any]
    user_data: dict[Any, Any]
    # A user's own Doc is kept whole, as it may have lemmas, a parse or spans of its own.
    doc: Doc | None = None

    @classmethod
    def from_doc(cls, number: int, doc: Doc) -> "Result":
        return cls(number, projection_of(doc), doc.cats, doc.user_data, doc)

    def to_doc(self) -> Doc:
        if self.doc is not None:
            return self.doc
        data = self.user_data | {RESULT: stored.dump(self.projection)}
        return target_doc(self.projection, self.cats, data)

    def revised(self, projection: Projection) -> "Result":
        """Return the result with another projection onto the same text."""
        if self.doc is None or projection == self.projection:
            return self._replace(projection=projection)
        return Result.from_doc(self.number, relabelled(self.doc, projection))


@dataclass(frozen=True, kw_only=True)
class Shard:
    """Consecutive records, to which each step adds. Only `results` and `models` are stored."""

    lang: str = "xx"  # The language of the input.
    inputs: Sequence[InputRecord] = ()
    docbin: bytes = b""  # The input as a DocBin, if a step needs Docs.
    tagged: bytes = b""  # The same after tagging, which serves every target language.
    results: Sequence[Result] = ()
    models: dict[str, Any] | None = None  # What processed it, as `Job.load` describes it.

    @classmethod
    def from_docs(
        cls, docs: Sequence[tuple[int, Doc]], groups: Collection[str] | None, with_docbin: bool
    ) -> Self:
        """Return a shard of numbered source Docs. Of their span groups, only `groups` are read."""
        inputs, pack = [], packing.packer()
        for number, doc in docs:
            record = record_from_doc(doc, groups)
            passed_through = [doc.cats, transferable(doc, record.left_behind)]
            inputs.append(InputRecord(number, record, pack(passed_through, record.text)))
        docbin = packing.pack(doc for _, doc in docs) if with_docbin else b""
        return cls(lang=docs[0][1].lang_ or "xx", inputs=inputs, docbin=docbin)

    def first(self, count: int) -> Self:
        """Return a shard of the first `count` input records."""
        if count >= len(self.inputs):
            return self
        docbin = self.docbin and packing.pack(islice(packing.unpack(self.docbin, self.lang), count))
        return replace(self, inputs=self.inputs[:count], docbin=docbin)

    def projections(self) -> list[Projection]:
        return [result.projection for result in self.results]

    def docs(self) -> Iterator[Doc]:
        """Yield the target Docs."""
        return (result.to_doc() for result in self.results)

    def to_bytes(self) -> bytes:
        """Serialise the results. Those that have a Doc go in a DocBin, and the rest as msgpack."""
        pack, rows, docs = packing.packer(), [], []
        for _, projection, cats, user_data, doc in self.results:
            if doc is None:
                rows.append(pack([stored.dump(projection), cats, user_data], projection.source))
            else:
                rows.append(pack(None, ""))
                docs.append(doc)
        numbers = [result.number for result in self.results]
        lang, docbin = (docs[0].lang_ or "xx", packing.pack(docs)) if docs else ("xx", b"")
        return pack([numbers, lang, docbin, self.models, zlib.compress(b"".join(rows), 1)], "")

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        unpacker = Unpacker(raw=False, max_buffer_size=packing.MAX_BYTES)
        unpacker.feed(data)
        return cls._from_parts(unpacker.unpack())

    @classmethod
    def _from_parts(cls, parts: list[Any]) -> Self:
        numbers, lang, docbin, models, packed_rows = migrations.shard(parts)
        # A Vocab never forgets a string, so these Docs get one that goes when the shard does.
        docs = packing.unpack_into(new_vocab(lang), docbin) if docbin else iter(())
        results = []
        for number, row in zip(
            numbers, packing.values_in(zlib.decompress(packed_rows)), strict=True
        ):
            if row is None:
                results.append(Result.from_doc(number, next(docs)))
            else:
                results.append(Result(number, stored.load(row[0]), *row[1:]))
        return cls(results=results, models=models)


def write_shards(shards: Iterable[Shard], path: Path) -> Iterator[Shard]:
    """Yield the shards, and write each to the file before it is yielded."""
    with path.open("wb") as file:
        file.write(Packer().pack({"format_version": FORMAT_VERSION}))
        for shard in shards:
            file.write(shard.to_bytes())
            yield shard


def read_shards(path: Path) -> Iterator[Shard]:
    with path.open("rb") as file:
        items = Unpacker(file, raw=False, max_buffer_size=packing.MAX_BYTES)
        if (version := next(items)["format_version"]) > FORMAT_VERSION:
            raise CodecError(f"{path} has format version {version}. Upgrade spacy-codec.")
        yield from map(Shard._from_parts, items)
