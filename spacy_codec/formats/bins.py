"""A DocBin's file, written and read a Doc at a time.

It is one compressed msgpack map of columns, each with something of every Doc, and spaCy handles it
only whole. Here the columns wait in temporary files, and the strings in a temporary database.
"""

import errno
import io
import sqlite3
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import srsly
from spacy.strings import get_string_id
from spacy.tokens import DocBin
from srsly.msgpack import Packer, Unpacker, UnpackException

from ..errors import CodecError

# What reading a damaged file raises.
DAMAGE = (ValueError, LookupError, TypeError, zlib.error, struct.error, UnpackException)
_BINARY = ("tokens", "spaces", "lengths")
_LISTS = ("cats", "flags", "span_groups", "user_data")  # Older files lack some.
_WIDTHS = {b"\xc4": 1, b"\xc5": 2, b"\xc6": 4}  # msgpack's marks of bytes, and their size's width.
_CHUNK = 1 << 16
_SIGNED = 2**63  # Taken off a hash, to make it one of SQLite's integers.

Columns = Mapping[str, IO[bytes]]


def join(bins: Iterable[DocBin], path: Path) -> None:
    """Write what `DocBin.to_disk` would for all their Docs."""
    with _scratch() as (columns, database):
        database.execute("CREATE TABLE strings (text TEXT PRIMARY KEY) WITHOUT ROWID")
        count, packer = 0, _packer()
        for each in bins:
            count += len(each)
            for tokens, spaces in zip(each.tokens, each.spaces, strict=True):
                columns["tokens"].write(tokens.tobytes())
                columns["spaces"].write(spaces.tobytes())
                columns["lengths"].write(struct.pack("i", len(tokens)))
            for name in _LISTS:
                columns[name].writelines(map(packer.pack, getattr(each, name)))
            database.executemany("INSERT OR IGNORE INTO strings VALUES (?)", zip(each.strings))
            if columns["tokens"].tell() >= 256 ** max(_WIDTHS.values()):
                raise CodecError(
                    f"A .spacy file has room for only the first {count - len(each):,} records. "
                    "Write a folder of them with --sharded, or write .jsonl."
                )
        compressor = zlib.compressobj()
        with path.open("wb") as file:
            file.writelines(map(compressor.compress, _message(columns, database, count)))
            file.write(compressor.flush())


def _message(columns: Columns, database: sqlite3.Connection, count: int) -> Iterator[bytes]:
    packer = _packer()
    empty = srsly.msgpack_loads(zlib.decompress(DocBin(store_user_data=True).to_bytes()))
    yield packer.pack_map_header(len(empty))
    for name, value in empty.items():
        yield packer.pack(name)
        if name == "strings":
            [(distinct,)] = database.execute("SELECT count(*) FROM strings")
            yield packer.pack_array_header(distinct)
            rows = database.execute("SELECT text FROM strings ORDER BY text")
            yield from (packer.pack(text) for (text,) in rows)
        elif name in _BINARY:
            size = columns[name].tell()
            yield next(mark + size.to_bytes(n) for mark, n in _WIDTHS.items() if size < 256**n)
            yield from _rewound(columns[name])
        elif name in _LISTS:
            yield packer.pack_array_header(count)
            yield from _rewound(columns[name])
        else:
            yield packer.pack(value)


def split(path: Path) -> Iterator[DocBin]:
    """A DocBin for each Doc of a file, with the strings that it needs."""
    with _scratch() as (columns, database):
        database.execute("CREATE TABLE strings (key INTEGER PRIMARY KEY, text TEXT)")
        with path.open("rb") as file:
            attrs = _spread(io.BufferedReader(_Inflated(file)), columns, database)
        for column in columns.values():
            column.seek(0)
        lists = {name: _unpacker(columns[name]) for name in _LISTS}
        for (length,) in map(partial(struct.unpack, "i"), _rewound(columns["lengths"], 4)):
            one = DocBin(store_user_data=True)
            tokens = np.frombuffer(columns["tokens"].read(8 * length * len(attrs)), np.uint64)
            spaces = np.frombuffer(columns["spaces"].read(length), bool)
            one.attrs, one.tokens = attrs, [tokens.reshape(length, len(attrs))]
            one.spaces = [spaces.reshape(length, 1)]
            one.cats, one.flags = [lists["cats"].unpack()], [next(lists["flags"], {})]
            one.span_groups = [next(lists["span_groups"], b"")]
            one.user_data = [next(lists["user_data"], None)]
            for key in {*tokens.tolist(), *_span_keys(one.span_groups[0])}:
                found = database.execute("SELECT text FROM strings WHERE key = ?", [key - _SIGNED])
                one.strings.update(text for (text,) in found)
            yield one


def _spread(stream: IO[bytes], columns: Columns, database: sqlite3.Connection) -> list[int]:
    """Put each column in its place. Returns the token attributes that are stored."""
    unpacker, packer, rest = _unpacker(stream), _packer(), {}
    for _ in range(unpacker.read_map_header()):
        name = unpacker.unpack()
        if name in _BINARY:
            size = int.from_bytes(unpacker.read_bytes(_WIDTHS[unpacker.read_bytes(1)]))
            for at in range(0, size, _CHUNK):
                columns[name].write(unpacker.read_bytes(min(_CHUNK, size - at)))
        elif name in _LISTS or name == "strings":
            items = (unpacker.unpack() for _ in range(unpacker.read_array_header()))
            if name == "strings":
                rows = ((get_string_id(text) - _SIGNED, text) for text in items)
                database.executemany("INSERT OR IGNORE INTO strings VALUES (?, ?)", rows)
            else:
                columns[name].writelines(map(packer.pack, items))
        else:
            rest[name] = unpacker.unpack()
    if unpacker.read_bytes(1):  # Parsing to the end also has zlib compare its checksum.
        raise ValueError("There is more than one message.")
    return rest["attrs"]


def _span_keys(groups: bytes) -> Iterator[int]:
    """The hashes of each span's id, kb_id and label."""
    for group in srsly.msgpack_loads(groups) if len(groups) > 1 else ():
        for span in srsly.msgpack_loads(group)["spans"]:
            yield from struct.unpack_from(">QQQ", span)


class _Inflated(io.RawIOBase):
    """What `gzip.open` is to gzip, for zlib."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.zlib = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self.zlib.eof:
            packed = self.zlib.unconsumed_tail or self.file.read(_CHUNK)
            if data := self.zlib.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed:
                raise zlib.error("The file is cut short.")
        return 0


@contextmanager
def _scratch() -> Iterator[tuple[Columns, sqlite3.Connection]]:
    """All of it is nameless, so not even a killed process leaves any behind."""
    advice = "(.spacy files also need room in the temporary folder, which TMPDIR names)"
    try:
        with ExitStack() as stack:
            columns = {name: stack.enter_context(TemporaryFile()) for name in _BINARY + _LISTS}
            database = sqlite3.connect("", check_same_thread=False)
            yield columns, stack.enter_context(closing(database))
    except sqlite3.OperationalError as error:
        raise OSError(errno.EIO, f"{error} {advice}") from None
    except OSError as error:
        if error.errno == errno.ENOSPC:
            error.strerror = f"{error.strerror} {advice}"
        raise


def _packer() -> Packer:
    """Keep it for a whole file: making one, as `msgpack_dumps` does, searches the entry points."""
    return Packer(use_bin_type=True)


def _unpacker(file: IO[bytes]) -> Unpacker:
    """Any Doc fits, but a damaged count does not reserve gigabytes."""
    limits = {"max_buffer_size": 2**31 - 1, "max_array_len": 2**24, "max_map_len": 2**24}
    return Unpacker(file, read_size=_CHUNK, raw=False, **limits)


def _rewound(file: IO[bytes], size: int = _CHUNK) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, size), b"")
