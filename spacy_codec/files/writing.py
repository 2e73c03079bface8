"""Writes that destroy nothing. A file is replaced only if it is as we left it.

A ledger in the cache folder has the checksum of each file that we wrote, by its path and its kind.
So a report never passes for an earlier corpus, nor a new corpus for an earlier corrected one.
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
    """A file or folder to write, which takes the output's place only if all goes well."""
    output = resolve_output(output)
    refuse_overwriting(inputs, [output])
    if output.is_dir() and any(output.iterdir()) and not is_unedited_output(output, kind):
        raise CodecError(f"{output} holds other work, so it is not replaced. Name a new one.")
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=output.parent) as stage:
        yield (draft := Path(stage, output.name))
        back_up(output, kind, [digest(draft)])
        publish(draft, output, kind)


def back_up(path: Path, kind: str, harmless: Collection[str | None] = ()) -> None:
    """Move aside what is there, unless it is ours, is empty, or has a `harmless` checksum."""
    is_empty = not (path.exists() and any(file.stat().st_size for file in _contents(path)))
    has_hidden_files = not is_empty and _contents(path) != files_under(path)
    if (
        is_empty
        or is_unedited_output(path, kind)
        or (digest(path) in harmless and not has_hidden_files)
    ):
        return
    copy = path.replace(path.with_name(f"{path.name}.edited-{_seal(path)[:8]}"))
    log(f"{path} was edited, or is not an earlier {kind} of ours. It is kept as {copy}")


def publish(staged: Path, path: Path, kind: str | None = None) -> None:
    """Put a finished file or folder in place, so that even a power cut leaves none in part."""
    for file in _contents(staged):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    if kind:
        with suppress(OSError):  # With no entry, the next write only keeps a copy too many.
            _entry(path, kind).parent.mkdir(parents=True, exist_ok=True)
            with _entry(path, kind).open("a") as entry:
                print(_seal(staged), file=entry)
    if path.is_dir():
        path.rename(staged.with_name(f"{staged.name}.old"))
    staged.replace(path)


def is_unedited_output(path: Path, kind: str) -> bool:
    return _seal(path) in recorded_checksums(path, kind)


def recorded_checksums(path: Path, kind: str) -> list[str]:
    """The checksums of all that we ever wrote there, of that kind."""
    with suppress(OSError):
        return _entry(path, kind).read_text().split()
    return []


def _entry(path: Path, kind: str) -> Path:
    name = hashlib.sha256(os.fsencode(path.resolve()) + kind.encode()).hexdigest()
    return cache_folder() / "written" / name


def _seal(path: Path) -> str:
    """Unlike a folder's `digest`, this covers its files' names and its hidden files too."""
    listing = [(file.relative_to(path).as_posix(), digest(file)) for file in _contents(path)]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def _contents(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def files_under(path: Path) -> list[Path]:
    """A file itself, or those of a folder's files that are not hidden."""
    return [f for f in _contents(path) if not any(p[0] == "." for p in f.relative_to(path).parts)]


def digest(path: Path) -> str:
    """The SHA-256 of a file, or of those of a folder's files."""
    if path.is_dir():
        return hashlib.sha256("".join(map(digest, files_under(path))).encode()).hexdigest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def resolve_output(path: Path) -> Path:
    """Write through a link instead of replacing it, and give `.` a name."""
    path = path.resolve() if path.is_symlink() or path.name in ("", "..") else path
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise CodecError(f"{path} is not a regular file. Name a file.")
    return path


def refuse_overwriting(read: Sequence[Path], written: Sequence[Path]) -> None:
    """Raise an error if an output is an input or another output, lies within one, or holds one."""
    taken: dict[object, Path] = {}  # The paths so far, by their real paths and their inodes.
    holding: dict[object, Path] = {}  # The same, by each folder that they lie in.
    for number, path in enumerate([*read, *written]):
        real = path.resolve()
        names: list[object] = [real]
        with suppress(OSError):
            status = real.stat()
            names += [(status.st_dev, status.st_ino)] if status.st_ino else []
        clashes = [*map(taken.get, (*names, *real.parents)), holding.get(real)]
        if number >= len(read) and (other := next(filter(None, clashes), None)):
            if other in read:
                raise CodecError(f"Writing {path} would change the input {other}. Write elsewhere.")
            raise CodecError(f"The outputs {other} and {path} collide. Give each its own name.")
        taken.update(dict.fromkeys(names, path))
        holding.update(dict.fromkeys(real.parents, path))
