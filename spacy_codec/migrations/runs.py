"""Migrating what a run stores: its manifest, shards, state and translation caches."""

import hashlib
import json
import shutil
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from .. import credentials
from ..files.privacy import make_private

Json = dict[str, Any]

OLD_RUN_FILES = ("state.json", "shards", "replies")  # In `OUTPUT.partial`, before release 0.3.
_SIX_DIGITS = "[0-9]" * 6


def manifest(stored: Json) -> Json:
    """Return a manifest, or the plan of an unfinished run, in the latest version.

    The `counts` of version 1 stay as they are. They lack `sentences`, `complete`, `marked`, `kept`
    and `spans`, which cannot be worked out from the others.
    """
    if stored.get("format_version", 1) > 1:
        return stored
    settings = dict(stored.get("settings", {}))
    if config := settings.get("translator_config"):  # Release 0.1 wrote it as it was given.
        settings["translator_config"] = credentials.without_secrets(config)
    audits = stored.get("audits", [stored.get("audit")])  # Release 0.1 had only one.
    return stored | {
        "format_version": 2,
        "settings": settings,
        "audits": list(filter(None, audits)),
    }


def shard(parts: list[Any]) -> list[Any]:
    """Return the parts of a stored shard in the latest version.

    Version 1 has all its records in the DocBin. Version 2 adds a compressed msgpack message for
    each record, which is nil for one that is in the DocBin.
    """
    numbers, nil = parts[0], b"\xc0"
    return parts if len(parts) > 4 else [*parts, zlib.compress(nil * len(numbers))]


def unfinished_run(folder: Path, put: Callable[[str, bytes], None]) -> None:
    """Move the state that releases before 0.3 kept in loose files into a run's journal.

    put: Stores an entry in the journal.
    """
    state, shards = folder / "state.json", folder / "shards"
    if state.exists():
        put("plan", state.read_bytes())
    for file in sorted(shards.glob(_SIX_DIGITS)):
        content = file.read_bytes()
        checksum, data = content[:32], content[32:]
        if hashlib.sha256(data).digest() == checksum:  # A damaged one is made again.
            put(f"shard {int(file.name)}", data)
    if (shards / "complete").exists():
        put("complete", b"")
    if (shards / "checkpoint").exists():
        (shards / "checkpoint").replace(folder / "checkpoint")
    if shards.exists():
        shutil.rmtree(shards)
    state.unlink(missing_ok=True)


def translation_caches(
    cache: Path,
    partial: Path,
    translators: Sequence[Any],
    code: Sequence[Path],
    code_digest: str,
    merge: Callable[[Path, Path], None],
) -> None:
    """Merge the translations that releases before 0.3 kept into today's `cache` file.

    Those releases began a numbered file at each restart, of which only the last counts. Release
    0.1 kept them in a run's `partial` folder. Release 0.2 kept them where today's are, named by the
    input, the translators and the path of the code. Beside them, NAME.code has the code's digest.

    merge: Copies the translations of one file into another.
    """

    def take(files: list[Path]) -> None:
        if files:
            merge(files[-1], cache)
        for file in files:
            file.unlink()

    by_marker: dict[Path, list[Path]] = {}
    for file in sorted(cache.parent.rglob(f"*.{_SIX_DIGITS}.sqlite")):
        marker = file.with_suffix("").with_suffix(".code")
        if not marker.exists() or marker.read_text() == code_digest:
            by_marker.setdefault(marker, []).append(file)
    name = json.dumps([translators, [str(path.resolve()) for path in code]])
    ending = hashlib.sha256(name.encode()).hexdigest()[:8]
    matching = [marker for marker in by_marker if marker.stem.endswith(ending)]
    if code and not matching and not cache.exists():
        # The code has moved, so any of them may be its own. Each entry's key names its translator.
        for files in by_marker.values():
            merge(files[-1], cache)
    for marker in matching:
        take(by_marker[marker])
        marker.unlink(missing_ok=True)
    take(sorted((partial / "replies").glob(f"{_SIX_DIGITS}.sqlite")))
    with suppress(OSError):
        (partial / "replies").rmdir()


def reply_keys(cache: sqlite3.Connection, keys: Iterable[tuple[bytes, bytes]]) -> None:
    """Rename the replies that release 0.2 keyed by a local model's path and its files' times.

    keys: Each request's key of today, and its old one. Keys are hashes, so a reply can be renamed
        only when it is requested.
    """
    cache.executemany("UPDATE OR IGNORE replies SET key = ? WHERE key = ?", keys)


def dataset_folder(dataset: Path, splits: Collection[str], private: Path, cache: Path) -> None:
    """Move out the side files and translation caches that release 0.2 kept within a dataset.

    splits: The names of the splits' files or folders.
    private: The folder for the side files.
    cache: The folder of the translation cache.
    """
    part = "-00000-of-00001.parquet"
    lists = (f"{name}.jsonl" for name in ("dropped", "flagged", "left-out", "skipped"))
    endings = ("manifest.json", "projections", "partial", *lists)
    for folder in (dataset, dataset / "data"):
        finished = (path.stem for path in folder.glob("*.projections"))
        # Other corpora may lie in the folder too, but their names have an extension.
        stems = {*splits, *(stem for stem in finished if "." not in stem.removesuffix(part))}
        for name in (f"{stem}.{ending}" for stem in stems for ending in endings):
            if (folder / name).exists() and not (private / name).exists():
                (folder / name).rename(private / name)
        if folder != dataset and any(private.glob(f"*{part}.*")):
            (folder / ".huggingface.yaml").unlink(missing_ok=True)  # The card lists the files now.
        if (folder / cache.name).is_dir():
            make_private(cache)
            (folder / cache.name).rename(Path(mkdtemp(dir=cache), cache.name))
