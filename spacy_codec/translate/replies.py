"""Replies that may have been paid for. A run keeps each as it arrives, and never asks twice."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from ..errors import CodecError

FORMAT_VERSION = 1

Question = TypeVar("Question")
_file: ContextVar[Path | None] = ContextVar("replies", default=None)


@contextmanager
def kept_in(file: Path | None) -> Iterator[None]:
    """Within this, `recalling` keeps replies in `file`, which several processes may share."""
    before = _file.set(file)
    try:
        yield
    finally:
        _file.reset(before)


def recalling(
    whom: Any,
    questions: Sequence[Question],
    ask: Callable[[list[Question]], Iterable[dict[Question, Any]]],
) -> dict[Question, Any]:
    """The replies to the questions. `ask` gets the new ones, and yields replies as they arrive.

    `whom`, the questions and the replies are JSON values.
    """
    keys = {each: hashlib.sha256(json.dumps([whom, each]).encode()).digest() for each in questions}
    file, found = _file.get(), {}
    if file and not file.parent.is_dir():
        raise CodecError(
            f"A worker cannot keep its replies in {file.parent}. Write the output to a disk that "
            "every node has at that path."
        )
    if file and file.exists():
        with _opened(file) as kept:
            for question, key in keys.items():
                for [reply] in kept.execute("SELECT reply FROM replies WHERE key = ?", [key]):
                    found[question] = json.loads(reply)
    new = [question for question in keys if question not in found]
    for arrived in ask(new) if new else ():
        if file and arrived:
            rows = [(keys[question], json.dumps(reply)) for question, reply in arrived.items()]
            with _opened(file) as kept:
                kept.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?)", rows)
        found |= arrived
    return found


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    """One transaction."""
    try:
        with closing(sqlite3.connect(file, timeout=60)) as kept, kept:
            [[version]] = kept.execute("PRAGMA user_version")
            if version > FORMAT_VERSION:
                raise CodecError(f"{file} is from a newer spacy-codec. Upgrade spacy-codec.")
            if not version:
                kept.execute("CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply)")
                kept.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield kept
    except sqlite3.Error as error:
        raise CodecError(
            f"Cannot keep replies in {file}: {error}. Make room if the disk is full; if the file "
            "is damaged, delete it."
        ) from None
