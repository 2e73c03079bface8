"""`OUTPUT.partial`: a run's lock, finished shards and unpublished files."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import srsly
from filelock import FileLock, Timeout

from ..errors import CodecError
from ..files.privacy import GITIGNORE, make_private, public_name, without_paths
from ..files.writing import publish
from ..settings import Settings
from .shards import Shard

FORMAT_VERSION = 1  # Of the workspace and the manifest.
_REVISIONS = {"model": "revision", "encoder": "encoder_revision", "back_model": "back_revision"}
_CHECKSUM = hashlib.sha256().digest_size


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._state = folder / "state.json"
        self._shards = folder / "shards"
        self.checkpoint = self._shards / "checkpoint"  # Training has this in place of shards.
        self._complete = self._shards / "complete"
        self.old_replies = folder / "replies"  # Of a run that release 0.1 began.
        self._stage = folder / ".stage"  # Hidden from `spacy train`, which searches folders.

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system releases the lock of a run that is killed."""
        path, gitignore = self.folder / "lock", self.folder / GITIGNORE
        self.folder.mkdir(parents=True, exist_ok=True)
        own = {path, gitignore, self._state, self._shards, self.old_replies, self._stage}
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
                make_private(self.folder)
                yield
            finally:
                _remove(self._stage)
                with suppress(OSError):
                    self.old_replies.rmdir()
                if not self.has_work():
                    self.clear()
                    with suppress(OSError):
                        gitignore.unlink()
                        path.unlink()
                        self.folder.rmdir()

    def check(self, identity: dict[str, Any]) -> None:
        """Refuse to add to shards that differ from `identity`. An upgrade alone loses no work."""
        if changes := self.changes(identity):
            raise CodecError(
                f"{self.folder} holds an unfinished run that this one cannot continue: "
                f"{'; '.join(changes.values())}. Undo the change to resume, or add --restart to "
                "discard it."
            )

    def changes(self, identity: dict[str, Any]) -> dict[str, str]:
        """How `identity` differs from the finished shards' own, by names like `settings.seed`."""
        if not self.has_work():
            return {}
        state, identity = shareable(read_json(self._state)), shareable(identity)
        if state.get("format_version") != FORMAT_VERSION:
            return {"state": "its state is damaged or in another version's format"}
        # A later release may have more settings, and say more about the same models.
        defaults = {k: v for k, v in asdict(Settings()).items() if k in identity["settings"]}
        added = {"settings": defaults, "models": identity.get("models", {})}
        known = state | {key: new | state.get(key, {}) for key, new in added.items()}
        for key in added.keys() & identity.keys():  # And it may have fewer of either.
            known[key] = {name: known[key].get(name) for name in identity[key]}
        keys = [key for key in identity if key != "versions"]
        return dict(c for key in keys for c in _changes(known.get(key), identity[key], key))

    def begin(self, identity: dict[str, Any]) -> None:
        self.check(identity)
        if not self.has_work():
            self._write(self._state, json.dumps(shareable(identity), indent=2).encode())
        self._complete.unlink(missing_ok=True)

    def mark_complete(self) -> None:
        """Note that all the shards are done. From then on, they count as finished output does."""
        self._complete.touch()

    def is_complete(self) -> bool:
        return self._complete.exists()

    def versions(self) -> dict[str, str]:
        """The libraries that the run began with."""
        return read_json(self._state)["versions"]

    def commits(self) -> dict[str, str]:
        """The revision of each model that the finished shards were made with."""
        return commits_in(read_json(self._state).get("models", {}) if self.has_work() else {})

    def save(self, index: int, shard: Shard, number: int = 1) -> None:
        """`number` is the pass's. A new shard in the first makes all of the second stale."""
        if number == 1:
            _remove(self._shard(index, 2).parent)
        data = srsly.msgpack_dumps(list(shard[:4]))
        self._write(self._shard(index, number), hashlib.sha256(data).digest() + data)

    def has(self, index: int, number: int = 1) -> bool:
        """Whether a shard is there and intact. A damaged one is simply made again."""
        with suppress(FileNotFoundError):
            data = self._shard(index, number).read_bytes()
            return hashlib.sha256(data[_CHECKSUM:]).digest() == data[:_CHECKSUM]
        return False

    def load(self, index: int, number: int = 1) -> Shard:
        return Shard(*srsly.msgpack_loads(self._shard(index, number).read_bytes()[_CHECKSUM:]))

    def stage(self) -> Path:
        """An empty folder on the output's file system."""
        _remove(self._stage)
        self._stage.mkdir()
        return self._stage

    def clear(self) -> None:
        _remove(self._shards)
        self._state.unlink(missing_ok=True)

    def has_work(self) -> bool:
        return any(self._shards.glob("*"))

    def _shard(self, index: int, number: int) -> Path:
        return self._shards / ("second" if number == 2 else "") / f"{index:06}"

    def _write(self, path: Path, data: bytes) -> None:
        staged = self.stage() / path.name
        staged.write_bytes(data)
        path.parent.mkdir(exist_ok=True)
        publish(staged, path)


def shareable(plan: dict[str, Any]) -> dict[str, Any]:
    """Return a run's identity or plan with its files named by their last names, if absolute."""
    public = {key: without_paths(plan[key]) for key in plan.keys() & {"settings", "models"}}
    if "inputs" in plan:
        inputs = plan["inputs"].items()
        public["inputs"] = {public_name(role): public_name(path) for role, path in inputs}
    if "checksums" in plan:
        checksums = public["checksums"] = {}
        for path, checksum in plan["checksums"].items():
            name = public_name(path)
            checksums[f"{name} ({len(checksums)})" if name in checksums else name] = checksum
    return plan | public


def commits_in(models: dict[str, Any]) -> dict[str, str]:
    """From a manifest's `models`, each one's revision."""
    commits = {models[name]: models[key] for name, key in _REVISIONS.items() if key in models}
    translator, _, commit = models.get("translator", "").rpartition(" ")
    return commits | ({translator: commit} if translator else {})


def read_json(path: Path) -> dict[str, Any]:
    """A state or manifest, or nothing if it is missing or damaged."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def _changes(old: Any, new: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _changes(old.get(key), new.get(key), f"{name}.{key}")
    elif old != new and name.startswith("checksums."):
        yield name, f"the content of {name.removeprefix('checksums.')} is different"
    elif name.endswith(".label_names") and (new or [])[: len(old or [])] == (old or []):
        return  # Names that are added at the end change no tag that has been read.
    elif old != new and not (old is None and new is False):  # That is a switch that was added.
        yield name, f"{name} was {old!r} and is now {new!r}"
