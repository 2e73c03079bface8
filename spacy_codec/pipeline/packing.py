"""Docs with their user data, to and from a DocBin's bytes.

DocBin makes a msgpack packer for each Doc, and making one searches the installed entry points. That
takes longer than projecting the Doc's spans, so here one packer serves them all.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab
from srsly.msgpack import Packer, Unpacker

from ..errors import CodecError
from ..text.tokens import shared_vocab

MAX_BYTES = 2**31 - 1
_UNPACKABLE = (ValueError, TypeError, OverflowError)
_EMPTY_MAP = b"\x80"


def packer() -> Callable[[Any, str | Doc], bytes]:
    """Return a function that packs a value as msgpack. Its second argument is for the error."""
    pack_value = Packer(use_bin_type=True).pack

    def pack_checked(value: Any, record: str | Doc) -> bytes:
        try:
            return pack_value(value)
        except _UNPACKABLE as error:
            raise CodecError(
                f"The record {str(record)[:40]!r} holds data that .spacy cannot ({error}). "
                "Keep only plain, shallow values on a Doc."
            ) from None

    return pack_checked


def values_in(data: bytes) -> Iterator[Any]:
    """Yield the values in a run of msgpack messages. Lists become tuples, as in a DocBin."""
    unpacker = Unpacker(raw=False, use_list=False, max_buffer_size=MAX_BYTES)
    unpacker.feed(data)
    return iter(unpacker)


def pack(docs: Iterable[Doc]) -> bytes:
    packed, pack_value = DocBin(), packer()
    for doc in docs:
        packed.add(doc)
        pack_value(doc.cats, doc)  # DocBin packs these last, and could not name the record.
        packed.user_data.append(pack_value(doc.user_data, doc))
    packed.store_user_data = True
    try:
        return packed.to_bytes()
    except _UNPACKABLE:
        remedy = "Write a folder of them with --sharded, or write .jsonl."
        raise CodecError(f"There is too much for one .spacy file. {remedy}") from None


def unpack(data: bytes, lang: str) -> Iterator[Doc]:
    """Yield a DocBin's Docs, in the language's shared Vocab."""
    shared = shared_vocab(lang)
    yield from map(shared.track, unpack_into(shared.vocab, data))


def unpack_into(vocab: Vocab, data: bytes) -> Iterator[Doc]:
    packed = DocBin().from_bytes(data)
    user_data, packed.user_data = _user_data(packed.user_data), []
    for doc, own in zip(packed.get_docs(vocab), user_data, strict=True):
        doc.user_data.update(own)
        yield doc


def user_data_in(data: bytes) -> Iterator[dict[Any, Any]]:
    """Yield the `user_data` of each Doc in a DocBin, without the cost of making the Docs."""
    return _user_data(DocBin().from_bytes(data).user_data)


def _user_data(messages: Iterable[bytes | None]) -> Iterator[dict[Any, Any]]:
    unpacker = Unpacker(raw=False, use_list=False, max_buffer_size=MAX_BYTES)
    for message in messages:
        unpacker.feed(message or _EMPTY_MAP)
        yield unpacker.unpack()
