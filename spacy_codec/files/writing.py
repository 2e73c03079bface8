"""Atomic writes that never destroy a user's work.

A ledger in the cache folder records the checksum of each output, by its path and its kind, such as
"report". A file is overwritten only if the ledger shows that it is an unedited output of the same
kind. Any other file is backed up first.
"""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import CodecError, log


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SPACY_CODEC_CACHE") or home / "spacy-codec")


@contextmanager
def replacing(output: Path, kind: str, *inputs: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces the output only if no error occurs."""
    output = resolve_output(output)
    refuse_overwriting(inputs, [output])
    if output.is_dir() and any(output.iterdir()) and not is_unedited_output(output, kind):
        raise CodecError(f"{output} holds other work, so it is not replaced. Name a new one.")
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=output.parent) as stage:
        yield (draft := Path(stage, output.name))
        back_up(output, kind, [digest(draft)])
        publish(draft, output, kind)


def back_up(path: Path, kind: str, safe_checksums: Collection[str | None] = ()) -> None:
    """Move a file or folder aside, unless overwriting it would lose nothing.

    Nothing is lost if it is empty, is an unedited output of this kind, or has one of the
    `safe_checksums`.
    """
    is_empty = not (path.exists() and any(file.stat().st_size for file in _all_files(path)))
    has_hidden_files = not is_empty and _all_files(path) != files_under(path)
    if (
        is_empty
        or is_unedited_output(path, kind)
        or (digest(path) in safe_checksums and not has_hidden_files)
    ):
        return
    copy = path.replace(path.with_name(f"{path.name}.edited-{_tree_hash(path)[:8]}"))
    log(f"{path} was edited, or is no {kind} that spacy-codec wrote. It is kept as {copy}")


def publish(staged: Path, path: Path, kind: str | None = None) -> None:
    """Move a finished file or folder into place atomically. With a `kind`, add it to the ledger."""
    for file in _all_files(staged):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    if kind:
        with suppress(OSError):  # Without an entry, the next write only makes a needless backup.
            _ledger_entry(path, kind).parent.mkdir(parents=True, exist_ok=True)
            with _ledger_entry(path, kind).open("a") as entry:
                print(_tree_hash(staged), file=entry)
    if path.is_dir():
        path.rename(staged.with_name(f"{staged.name}.old"))
    staged.replace(path)


def is_unedited_output(path: Path, kind: str) -> bool:
    """Return whether this program wrote the path, as this kind, and nobody has changed it since."""
    return _tree_hash(path) in recorded_checksums(path, kind)


def recorded_checksums(path: Path, kind: str) -> list[str]:
    """Return the checksums of every output of this kind that was ever written to the path."""
    with suppress(OSError):
        return _ledger_entry(path, kind).read_text().split()
    return []


def _ledger_entry(path: Path, kind: str) -> Path:
    name = hashlib.sha256(os.fsencode(path.resolve()) + kind.encode()).hexdigest()
    return cache_folder() / "written" / name


def _tree_hash(path: Path) -> str:
    """Return a checksum that, unlike `digest`, also covers file names and hidden files."""
    listing = [(file.relative_to(path).as_posix(), digest(file)) for file in _all_files(path)]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def _all_files(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def files_under(path: Path) -> list[Path]:
    """Return the files in a folder that are not hidden, or the path itself if it is a file."""
    return [f for f in _all_files(path) if not any(p[0] == "." for p in f.relative_to(path).parts)]


def digest(path: Path) -> str:
    """Return the SHA-256 of a file, or of the digests of a folder's visible files."""
    if path.is_dir():
        return hashlib.sha256("".join(map(digest, files_under(path))).encode()).hexdigest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def resolve_output(path: Path) -> Path:
    """Return the path to write: the target of a symbolic link, and the real name of `.` or `..`."""
    path = path.resolve() if path.is_symlink() or path.name in ("", "..") else path
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise CodecError(f"{path} is not a regular file. Name a file.")
    return path


def refuse_overwriting(read: Sequence[Path], written: Sequence[Path]) -> None:
    """Raise an error if an output equals, contains or lies within an input or another output."""
    by_identity: dict[object, Path] = {}  # The paths so far, by real path and by inode.
    by_parent: dict[object, Path] = {}  # The paths so far, by each folder that contains them.
    for number, path in enumerate([*read, *written]):
        real = path.resolve()
        identities: list[object] = [real]
        with suppress(OSError):
            status = real.stat()
            identities += [(status.st_dev, status.st_ino)] if status.st_ino else []
        clashes = [*map(by_identity.get, (*identities, *real.parents)), by_parent.get(real)]
        if number >= len(read) and (other := next(filter(None, clashes), None)):
            if other in read:
                raise CodecError(f"Writing {path} would change the input {other}. Write elsewhere.")
            raise CodecError(f"The outputs {other} and {path} collide. Give each its own name.")
        by_identity.update(dict.fromkeys(identities, path))
        by_parent.update(dict.fromkeys(real.parents, path))
