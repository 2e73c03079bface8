"""`OUTPUT.partial`: a run's lock, finished shards, paid replies and unpublished files."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import srsly
from filelock import FileLock, Timeout

from ..errors import CodecError
from ..settings import Settings
from .shards import Shard

FORMAT_VERSION = 1  # Of the workspace and the manifest.
_REVISIONS = {"model": "revision", "encoder": "encoder_revision", "back_model": "back_revision"}
_CHECKSUM = hashlib.sha256().digest_size


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._state = folder / "state.json"
        self._shards = folder / "shards"
        self._replies = folder / "replies"
        self._stage = folder / ".stage"  # Hidden from `spacy train`, which searches folders.

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system releases the lock of a run that is killed."""
        path = self.folder / "lock"
        self.folder.mkdir(parents=True, exist_ok=True)
        own = {path, self._state, self._shards, self._replies, self._stage}
        if strange := set(self.folder.iterdir()) - own:
            raise CodecError(
                f"{self.folder} is needed for unfinished work, but holds {min(strange).name}. "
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
                yield
            finally:
                _remove(self._stage)
                if not self._has_work() and not self._attempts():
                    self.clear()
                    with suppress(OSError):
                        path.unlink()
                        self.folder.rmdir()

    def check(self, identity: dict[str, Any]) -> None:
        """Refuse to add to shards that differ from `identity`. An upgrade alone loses no work."""
        if not self._has_work():
            return
        state = read_json(self._state)
        if state.get("format_version") != FORMAT_VERSION:
            changes = ["its state is damaged or in another version's format"]
        else:
            # A later release may have more settings, and say more about the same models.
            defaults = {k: v for k, v in asdict(Settings()).items() if k in identity["settings"]}
            added = {"settings": defaults, "models": identity.get("models", {})}
            known = state | {key: new | state.get(key, {}) for key, new in added.items()}
            if "models" in identity:  # And it may load fewer.
                known["models"] = {key: known["models"][key] for key in identity["models"]}
            keys = [key for key in identity if key != "versions"]
            changes = [c for key in keys for c in _changes(known.get(key), identity[key], key)]
        if changes:
            raise CodecError(
                f"{self.folder} holds an unfinished run that this one cannot continue: "
                f"{'; '.join(changes)}. Undo the change to resume, or add --restart to discard it."
            )

    def begin(self, identity: dict[str, Any]) -> None:
        self.check(identity)
        if not self._has_work():
            self._write(self._state, json.dumps(identity, indent=2).encode())
            self._shards.mkdir(exist_ok=True)

    def versions(self) -> dict[str, str]:
        """The libraries that the run began with."""
        return read_json(self._state)["versions"]

    def commits(self) -> dict[str, str]:
        """The revision of each model that the finished shards were made with."""
        models = read_json(self._state).get("models", {}) if self._has_work() else {}
        commits = {models[name]: models[key] for name, key in _REVISIONS.items() if key in models}
        translator, _, commit = models.get("translator", "").rpartition(" ")
        return commits | ({translator: commit} if translator else {})

    def save(self, index: int, shard: Shard) -> None:
        data = srsly.msgpack_dumps([shard.records, shard.lang, shard.data, shard.models])
        self._write(self._shard(index), hashlib.sha256(data).digest() + data)

    def has(self, index: int) -> bool:
        """Whether a shard is there and intact. A damaged one is simply made again."""
        with suppress(FileNotFoundError):
            data = self._shard(index).read_bytes()
            return hashlib.sha256(data[_CHECKSUM:]).digest() == data[:_CHECKSUM]
        return False

    def load(self, index: int) -> Shard:
        return Shard(*srsly.msgpack_loads(self._shard(index).read_bytes()[_CHECKSUM:]))

    def stage(self) -> Path:
        """An empty folder on the output's file system."""
        _remove(self._stage)
        self._stage.mkdir()
        return self._stage

    def replies(self, restart: bool) -> Path:
        """The file for them. A restart has a new one, so it loses none until it gets a reply."""
        self._replies.mkdir(exist_ok=True)
        number = max(self._attempts(), default=0) + restart
        return self._replies.resolve() / f"{number:06}.sqlite"

    def clear_shards(self) -> None:
        _remove(self._shards)
        self._state.unlink(missing_ok=True)

    def clear(self) -> None:
        self.clear_shards()
        _remove(self._replies)

    def _attempts(self) -> list[int]:
        return [int(file.stem) for file in self._replies.glob(f"{'[0-9]' * 6}.sqlite")]

    def _has_work(self) -> bool:
        return any(self._shards.glob("*"))

    def _shard(self, index: int) -> Path:
        return self._shards / f"{index:06}"

    def _write(self, path: Path, data: bytes) -> None:
        staged = self.stage() / path.name
        staged.write_bytes(data)
        publish(staged, path)


def publish(staged: Path, path: Path) -> None:
    """Put a finished file or folder in place, so that even a power cut leaves none in part."""
    for file in files_under(staged):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    if staged.is_dir() and path.is_dir():
        path.rename(staged.with_name(f"{staged.name}.old"))
    staged.replace(path)


def files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.is_file())
    return sorted(f for f in found if not any(p[0] == "." for p in f.relative_to(path).parts))


def digest(path: Path) -> str:
    """The SHA-256 of a file, or of those of a folder's files."""
    if path.is_dir():
        return hashlib.sha256("".join(map(digest, files_under(path))).encode()).hexdigest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_json(path: Path) -> dict[str, Any]:
    """A state or manifest, or nothing if it is missing or damaged."""
    with suppress(FileNotFoundError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def _changes(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _changes(old.get(key), new.get(key), f"{name}.{key}")
    elif old != new and name.startswith("checksums."):
        yield f"the content of {name.removeprefix('checksums.')} is different"
    elif name.endswith(".label_names") and (new or [])[: len(old or [])] == (old or []):
        return  # Names that are added at the end change no tag that has been read.
    elif old != new:
        yield f"{name} was {old!r} and is now {new!r}"
