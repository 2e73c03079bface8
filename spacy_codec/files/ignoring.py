"""Keeping files that hold the user's texts out of git, and out of uploads that follow its rules."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import log

GITIGNORE = ".gitignore"


def make_private(folder: Path) -> None:
    """Make a folder, if it is not there, that tells git to ignore all of it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / GITIGNORE).exists():
        (folder / GITIGNORE).write_text("*\n")


def is_in_repository(folder: Path) -> bool:
    real = folder.resolve()
    return any((each / ".git").exists() for each in (real, *real.parents))


def ignore(folder: Path, patterns: Sequence[str]) -> None:
    """Add to a folder's `.gitignore` the patterns that it neither lists nor negates."""
    path = folder / GITIGNORE
    content = path.read_bytes() if path.exists() else b""
    listed = {line.removeprefix(b"!") for line in content.split()}
    if new := [pattern for pattern in patterns if pattern.encode() not in listed]:
        lines = [
            "",
            "# Beside a corpus, spacy-codec keeps these files with its source texts.",
            *new,
        ]
        with path.open("a", encoding="utf-8") as file:
            print(*lines[not content :], sep="\n", file=file)
        log(f"Added the files that hold source texts to {path}.")
