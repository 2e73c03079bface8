"""What translators replied. A run keeps each reply as it arrives, so that none is paid for twice.

Replies that gave no translation are noted as failed. They serve until the next run asks again.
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

from .. import progress
from ..errors import CodecError
from ..files.privacy import make_private
from ..files.writing import digest

FORMAT_VERSION = 1
_ABOUT = "INSERT OR IGNORE INTO subjects VALUES (?, ?)"  # Which text a reply is about.

Question = TypeVar("Question")
_file: ContextVar[Path | None] = ContextVar("replies", default=None)


@contextmanager
def use_cache(file: Path | None) -> Iterator[None]:
    """Within this, `recalling` keeps replies in `file`, which several processes may share."""
    before = _file.set(file)
    try:
        yield
    finally:
        _file.reset(before)


def cached(
    whom: Any,
    questions: Sequence[Question],
    ask: Callable[[list[Question]], Iterable[dict[Question, Any]]],
    about: Sequence[str] = (),
) -> dict[Question, Any]:
    """The replies to the questions. `ask` gets the new ones, and yields replies as they arrive.

    `whom`, the questions and the replies are JSON values. `about` has each question's text, if
    asking again may give another reply. For a model, `whom` starts with its name and revision.
    """
    file, found = _file.get(), {}
    content = _by_content(whom) if file and questions else whom
    keys = {question: _key(content, question) for question in questions}
    if file and not is_reachable(file):
        raise CodecError(
            f"A worker cannot keep its replies in {file.parent}. Write the output to a disk that "
            "every node has at that path."
        )
    subjects = [(text, keys[each]) for text, each in zip(about, questions, strict=False)]
    if file and file.exists():
        with _opened(file) as database:
            if content != whom:  # Release 0.2 knew a folder by its path and its files' times.
                renamed = [(key, _key(whom, question)) for question, key in keys.items()]
                database.executemany("UPDATE OR IGNORE replies SET key = ? WHERE key = ?", renamed)
            for question, key in keys.items():
                for [reply] in database.execute("SELECT reply FROM replies WHERE key = ?", [key]):
                    found[question] = json.loads(reply)
            database.executemany(_ABOUT, subjects)
            subjects = []
    progress.advance(len(found))
    new = [question for question in keys if question not in found]
    for arrived in ask(new) if new else ():
        if file and arrived:
            rows = [(keys[question], json.dumps(reply)) for question, reply in arrived.items()]
            with _opened(file) as database:
                database.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?)", rows)
                database.executemany(_ABOUT, subjects)
                subjects = []
        found |= arrived
        progress.advance(len(arrived))
    return found


def _key(whom: Any, question: Any) -> bytes:
    return hashlib.sha256(json.dumps([whom, question]).encode()).digest()


def _by_content(whom: Any) -> Any:
    """Return `whom` with a local model's checksum in place of its folder and revision."""
    match whom:
        case [list() as model, *rest]:
            return [_by_content(model), *rest]
        case [str() as name, str() as revision, *rest] if re.fullmatch("[0-9a-f]{40}", revision):
            return [_checksum(name, revision), *rest] if os.path.isdir(name) else whom
    return whom


@cache
def _checksum(folder: str, revision: str) -> str:
    """The files are read once for each revision, which changes whenever they do."""
    return digest(Path(folder))


def merge(source: Path, target: Path) -> None:
    """Copy one file's replies into another, in place of any to the same questions."""
    with _opened(source) as old, _opened(target) as new:
        new.executemany("DELETE FROM failed WHERE key = ?", old.execute("SELECT key FROM replies"))
        for table in ("replies", "failed"):
            rows = old.execute(f"SELECT * FROM {table}")
            new.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", rows)


def mark_failed(reasons: Mapping[str, str]) -> None:
    """These texts got no translation, so all the replies about them are worth asking again."""
    if reasons and (file := _file.get()) and file.exists():
        with _opened(file) as database:
            noting = "INSERT OR REPLACE INTO failed SELECT key, ?2 FROM subjects WHERE text = ?1"
            database.executemany(noting, reasons.items())


def forget_failed(file: Path, reasons: Collection[str]) -> None:
    """Delete the replies that failed for one of these reasons."""
    with _opened(file) as database:
        for reason in reasons:
            keys = "SELECT key FROM failed WHERE reason = ?"
            database.execute(f"DELETE FROM replies WHERE key IN ({keys})", [reason])
            database.execute("DELETE FROM failed WHERE reason = ?", [reason])


def is_reachable(file: Path) -> bool:
    """Whether this machine has the output's folder. The file's own is made on first use."""
    return file.parents[1].is_dir()


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    """One transaction."""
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
