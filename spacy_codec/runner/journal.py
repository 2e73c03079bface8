"""`OUTPUT.partial`, the folder of an unfinished run: its lock, its journal and its staged files."""

import hashlib
import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .. import migrations
from ..errors import CodecError
from ..files.privacy import GITIGNORE, make_private
from .manifest import FORMAT_VERSION, Manifest, commits_in

_PLAN, _COMPLETE, _SHARD = "plan", "complete", "shard "
_TABLE = "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, checksum BLOB, data BLOB)"


class Database:
    """Byte strings by name, in an SQLite file. A write is atomic; a damaged entry reads as None."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self, key: str) -> bytes | None:
        for checksum, data in self._read("SELECT checksum, data FROM entries WHERE key = ?", key):
            if hashlib.sha256(data).digest() == checksum:
                return data
        return None

    def has_any(self, prefix: str) -> bool:
        return bool(self._read("SELECT 1 FROM entries WHERE key LIKE ? LIMIT 1", f"{prefix}%"))

    def put(self, key: str, data: bytes) -> None:
        checksum = hashlib.sha256(data).digest()
        self._write("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", key, checksum, data)

    def delete(self, key: str) -> None:
        self._write("DELETE FROM entries WHERE key = ?", key)

    def _read(self, query: str, *values: Any) -> list[Any]:
        if self.path.exists():
            with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(self.path)) as database:
                return database.execute(query, values).fetchall()
        return []

    def _write(self, statement: str, *values: Any) -> None:
        try:
            with closing(sqlite3.connect(self.path)) as database, database:
                database.execute(_TABLE)
                database.execute(statement, values)
        except sqlite3.OperationalError as error:  # Most often, the disk is full.
            raise OSError(f"Cannot write {self.path}: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise CodecError(f"{self.path} is damaged ({error}). Add --restart.") from None


class Journal:
    """All the state of one run: its plan, and its finished shards or its training checkpoint."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.checkpoint = folder / "checkpoint"
        self._database = Database(folder / "state.sqlite")
        # SQLite and training each write a second file beside their own.
        self._state = ["state.sqlite", "state.sqlite-journal", "checkpoint", "checkpoint.new"]
        self._stage = folder / ".stage"  # It is hidden, since `spacy train` searches folders.

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and remove the folder afterwards unless it holds unfinished work.

        The operating system releases the lock of a run that is killed.
        """
        path, gitignore = self.folder / "lock", self.folder / GITIGNORE
        self.folder.mkdir(parents=True, exist_ok=True)
        known = {path.name, GITIGNORE, self._stage.name, *self._state, *migrations.OLD_RUN_FILES}
        if unknown := {file.name for file in self.folder.iterdir()} - known:
            raise CodecError(
                f"{self.folder} is needed for unfinished work, but holds {min(unknown)}. "
                "Move it, or name another output."
            )
        try:
            lock = FileLock(path, timeout=0).acquire()
        except Timeout:
            raise CodecError(
                f"Another run is writing {self.folder.with_suffix('')}. "
                "Wait for it, or name another output."
            ) from None
        with lock:
            try:
                make_private(self.folder)
                migrations.unfinished_run(self.folder, self._database.put)
                yield
            finally:
                _remove(self._stage)
                if not self.has_work():
                    self.clear()
                    with suppress(OSError):
                        gitignore.unlink()
                        path.unlink()
                        self.folder.rmdir()

    def plan(self) -> Manifest | None:
        """Return the plan that the finished work was done by, if there is any that can be read."""
        with suppress(ValueError, AttributeError):
            data = json.loads(self._database.get(_PLAN) or "")
            if self.has_work() and 0 < data.get("format_version", 0) <= FORMAT_VERSION:
                return Manifest.from_dict(data)
        return None

    def commits(self) -> dict[str, str]:
        """Return the revision of each model that the finished work was done with."""
        return commits_in(plan.models) if (plan := self.plan()) else {}

    def changes(self, plan: Manifest) -> dict[str, str]:
        """Describe each way in which a plan differs from that of the finished work."""
        if begun := self.plan():
            return plan.changes_since(begun)
        unreadable = {"state": "its state is damaged or in another version's format"}
        return unreadable if self.has_work() else {}

    def check(self, plan: Manifest) -> None:
        """Refuse to add to work that was done by another plan."""
        if changes := self.changes(plan):
            raise CodecError(
                f"{self.folder} holds an unfinished run that this one cannot continue: "
                f"{'; '.join(changes.values())}. Undo the change to resume, or add --restart to "
                "discard it."
            )

    def begin(self, plan: Manifest) -> None:
        """Start on a plan, or resume the work that was begun on it."""
        self.check(plan)
        if not self.has_work():
            self.clear()
            self._database.put(_PLAN, plan.shareable().to_json().encode())
        self._database.delete(_COMPLETE)

    def save(self, index: int, shard: bytes) -> None:
        self._database.put(f"{_SHARD}{index}", shard)

    def load(self, index: int) -> bytes | None:
        """Return a finished shard. One that is damaged counts as missing, and is made again."""
        return self._database.get(f"{_SHARD}{index}")

    def mark_complete(self) -> None:
        """Note that all the shards are done. From then on, they count as finished output does."""
        self._database.put(_COMPLETE, b"")

    def is_complete(self) -> bool:
        return self._database.has_any(_COMPLETE)

    def has_work(self) -> bool:
        return self.checkpoint.exists() or self._database.has_any(_SHARD)

    def clear(self) -> None:
        for name in self._state:
            (self.folder / name).unlink(missing_ok=True)

    def stage(self) -> Path:
        """Return an empty folder on the output's file system, in which to write the output."""
        _remove(self._stage)
        self._stage.mkdir()
        return self._stage


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
