"""Keeping the user's paths out of shared outputs, and their source texts out of git."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from ..errors import log
from .writing import cache_folder

GITIGNORE = ".gitignore"
# The settings, and the entries of a manifest, whose values may be paths.
PATH_KEYS = frozenset(
    """model back_model translator tokenizer encoder nlp tagger lexicon weights glossary
    translations layout report corrections""".split()  # noqa: SIM905
)
_PREFIX = re.compile(r"(hf:|openai:)?(.*)", re.DOTALL)


def public_name(path: str | Path) -> str:
    """Return the last component of an absolute path. Other paths and hub names are unchanged."""
    prefix, rest = _PREFIX.findall(str(path))[0]
    return prefix + (PurePath(rest).name if os.path.isabs(rest) else rest)


def without_paths(value: Any, key: str = "") -> Any:
    """Return settings, or a description of models, with `public_name` applied to each path."""
    if isinstance(value, dict) and key not in ("rename", "options"):  # Their keys are user-defined.
        return {name: without_paths(inner, name) for name, inner in value.items()}
    if key in PATH_KEYS and isinstance(value, list):
        return list(map(public_name, value))
    return public_name(value) if key in PATH_KEYS and isinstance(value, str) else value


def unique_name(path: str | Path) -> str:
    """Return the `public_name` with a hash that distinguishes absolute paths of the same name."""
    if not os.path.isabs(path):
        return str(path)
    return f"{public_name(path)}#{hashlib.sha256(os.fsencode(path)).hexdigest()[:6]}"


@cache
def alias_for(path: str) -> str:
    """Return the `unique_name`, and record its path in the cache folder for `path_of`."""
    if (alias := unique_name(path)) != path:
        with suppress(OSError):  # Without the file, `path_of` returns the alias itself.
            _alias_file(alias).parent.mkdir(parents=True, exist_ok=True)
            _alias_file(alias).write_bytes(os.fsencode(path))
    return alias


def path_of(alias: str) -> str:
    """Return the path behind a name from `alias_for`, or the name itself if it is unknown."""
    with suppress(OSError):
        return os.fsdecode(_alias_file(alias).read_bytes())
    return alias


def _alias_file(alias: str) -> Path:
    return cache_folder() / "aliases" / hashlib.sha256(os.fsencode(alias)).hexdigest()


def make_private(folder: Path) -> None:
    """Create a folder, if necessary, with a `.gitignore` that excludes all of its content."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / GITIGNORE).exists():
        (folder / GITIGNORE).write_text("*\n")


def is_in_repository(folder: Path) -> bool:
    real = folder.resolve()
    return any((parent / ".git").exists() for parent in (real, *real.parents))


def ignore(folder: Path, patterns: Sequence[str]) -> None:
    """Add to a folder's `.gitignore` the patterns that it neither lists nor negates."""
    path = folder / GITIGNORE
    content = path.read_bytes() if path.exists() else b""
    listed = {line.removeprefix(b"!") for line in content.split()}
    if new := [pattern for pattern in patterns if pattern.encode() not in listed]:
        separator = "\n" if content else ""
        comment = "# Beside a corpus, spacy-codec keeps these files with its source texts."
        with path.open("a", encoding="utf-8") as file:
            print(separator + comment, *new, sep="\n", file=file)
        log(f"Added the files that hold source texts to {path}.")
