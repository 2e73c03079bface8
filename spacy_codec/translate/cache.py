"""The translation cache: SQLite stores each reply on arrival, so none is paid for twice.

Replies that gave no translation are marked as failed. They are reused until a run deletes them.
"""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from .. import migrations, progress
from ..errors import CodecError
from ..files.privacy import make_private
from ..files.writing import digest

FORMAT_VERSION = 1
_LINK_TEXT = (
    "INSERT OR IGNORE INTO subjects VALUES (?, ?)"  # Links a reply to the text it translates.
)

Request = TypeVar("Request")
_file: ContextVar[Path | None] = ContextVar("replies", default=None)


@contextmanager
def use_cache(file: Path | None) -> Iterator[None]:
    """Make `cached` store its results in `file`, which several processes may share."""
    before = _file.set(file)
    try:
        yield
    finally:
        _file.reset(before)


def cached(
    identity: Any,
    requests: Sequence[Request],
    compute: Callable[[list[Request]], Iterable[dict[Request, Any]]],
    texts: Sequence[str] = (),
) -> dict[Request, Any]:
    """Return the reply to each request, from the cache or else from `compute`.

    identity: All that decides the replies, apart from the requests. For a model, it starts with
        the name and the revision. Like the requests and the replies, it is a JSON value.
    compute: Takes the requests that are not cached, and yields their replies as they arrive.
    texts: Each request's source text, for `mark_failed`. Only needed if a retry may do better.
    """
    file, found = _file.get(), {}
    stable_identity = _by_content(identity) if file and requests else identity
    keys = {request: _key(stable_identity, request) for request in requests}
    if file and not is_reachable(file):
        raise CodecError(
            f"A worker cannot keep its replies in {file.parent}. Write the output to a disk that "
            "every node has at that path."
        )
    subjects = [(text, keys[each]) for text, each in zip(texts, requests, strict=False)]
    if file and file.exists():
        with _transaction(file) as database:
            if stable_identity != identity:
                renamed = [(key, _key(identity, request)) for request, key in keys.items()]
                migrations.reply_keys(database, renamed)
            for request, key in keys.items():
                for [reply] in database.execute("SELECT reply FROM replies WHERE key = ?", [key]):
                    found[request] = json.loads(reply)
            database.executemany(_LINK_TEXT, subjects)
            subjects = []
    progress.advance(len(found))
    new = [request for request in keys if request not in found]
    for arrived in compute(new) if new else ():
        if file and arrived:
            rows = [(keys[request], json.dumps(reply)) for request, reply in arrived.items()]
            with _transaction(file) as database:
                database.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?)", rows)
                database.executemany(_LINK_TEXT, subjects)
                subjects = []
        found |= arrived
        progress.advance(len(arrived))
    return found


def _key(identity: Any, request: Any) -> bytes:
    return hashlib.sha256(json.dumps([identity, request]).encode()).digest()


def _by_content(identity: Any) -> Any:
    """Return an identity with a local model's checksum in place of its folder and revision."""
    match identity:
        case [list() as model, *rest]:
            return [_by_content(model), *rest]
        case [str() as name, str() as revision, *rest] if re.fullmatch("[0-9a-f]{40}", revision):
            return [_checksum(name, revision), *rest] if os.path.isdir(name) else identity
    return identity


@cache
def _checksum(folder: str, revision: str) -> str:
    """Return a folder's checksum. `revision` changes with the files, and so renews the cache."""
    return digest(Path(folder))


def merge(source: Path, target: Path) -> None:
    """Copy one cache's replies into another, replacing those to the same requests."""
    with _transaction(source) as old, _transaction(target) as new:
        new.executemany("DELETE FROM failed WHERE key = ?", old.execute("SELECT key FROM replies"))
        for table in ("replies", "failed"):
            rows = old.execute(f"SELECT * FROM {table}")
            new.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", rows)


def mark_failed(reasons: Mapping[str, str]) -> None:
    """Mark all the replies for these source texts as failed, each with its text's reason."""
    if reasons and (file := _file.get()) and file.exists():
        with _transaction(file) as database:
            statement = "INSERT OR REPLACE INTO failed SELECT key, ?2 FROM subjects WHERE text = ?1"
            database.executemany(statement, reasons.items())


def forget_failed(file: Path, reasons: Collection[str]) -> None:
    """Delete the replies that failed for one of these reasons."""
    with _transaction(file) as database:
        for reason in reasons:
            keys = "SELECT key FROM failed WHERE reason = ?"
            database.execute(f"DELETE FROM replies WHERE key IN ({keys})", [reason])
            database.execute("DELETE FROM failed WHERE reason = ?", [reason])


def is_reachable(file: Path) -> bool:
    """Return whether this machine has the output's folder. The cache's own is made on demand."""
    return file.parents[1].is_dir()


@contextmanager
def _transaction(file: Path) -> Iterator[sqlite3.Connection]:
    """Open the cache for one transaction, creating it if need be."""
    if not file.exists():
        make_private(file.parent)
    try:
        with closing(sqlite3.connect(file, timeout=60)) as database, database:
            [[version]] = database.execute("PRAGMA user_version")
            if version > FORMAT_VERSION:
                raise CodecError(f"{file} is from a newer spacy-codec. Upgrade spacy-codec.")
            database.execute("CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply)")
            database.execute("CREATE TABLE IF NOT EXISTS failed (key BLOB PRIMARY KEY, reason)")
            database.execute(
                "CREATE TABLE IF NOT EXISTS subjects (text, key, PRIMARY KEY (text, key))"
            )
            if not version:
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield database
    except sqlite3.Error as error:
        raise CodecError(
            f"Cannot keep replies in {file}: {error}. Make room if the disk is full; if the file "
            "is damaged, delete it."
        ) from None
