"""Docs with their user data, to and from a DocBin's bytes.

DocBin makes a msgpack packer for each Doc, and making one searches the installed entry points. That
takes longer than projecting the Doc's spans, so here one packer serves them all.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from spacy.tokens import Doc, DocBin
from srsly.msgpack import Packer, Unpacker

from ..errors import CodecError
from ..text.tokens import shared_vocab

_UNPACKABLE = (ValueError, TypeError, OverflowError)


def pack(docs: Iterable[Doc]) -> bytes:
    packed, packer = DocBin(), Packer(use_bin_type=True)
    for doc in docs:
        packed.add(doc)
        try:
            packer.pack(doc.cats)
            packed.user_data.append(packer.pack(doc.user_data))
        except _UNPACKABLE as error:
            raise CodecError(
                f"The record {doc.text[:40]!r} holds data that .spacy cannot ({error}). "
                "Keep only plain, shallow values on a Doc."
            ) from None
    packed.store_user_data = True
    try:
        return packed.to_bytes()
    except _UNPACKABLE:
        remedy = "Write a folder of them with --sharded, or write .jsonl."
        raise CodecError(f"There is too much for one .spacy file. {remedy}") from None


def unpack(data: bytes, lang: str) -> Iterator[Doc]:
    packed, shared = DocBin().from_bytes(data), shared_vocab(lang)
    user_data, packed.user_data = _unpacked(packed.user_data), []
    for doc, own in zip(packed.get_docs(shared.vocab), user_data, strict=True):
        doc.user_data.update(own)
        yield shared.track(doc)


def user_data_in(data: bytes) -> Iterator[dict[Any, Any]]:
    """Each Doc's, without the cost of making the Doc."""
    return _unpacked(DocBin().from_bytes(data).user_data)


def _unpacked(messages: Iterable[bytes | None]) -> Iterator[dict[Any, Any]]:
    unpacker = Unpacker(raw=False, use_list=False, max_buffer_size=2**31 - 1)
    for message in messages:
        unpacker.feed(message or b"\x80")  # An empty map.
        yield unpacker.unpack()
