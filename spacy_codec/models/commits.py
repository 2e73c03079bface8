"""Pinning hub models to commits. This module is separate so that it imports no transformers."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_commits: ContextVar[Mapping[str, str]] = ContextVar("commits")


@contextmanager
def at_commits(commits: Mapping[str, str]) -> Iterator[None]:
    """Make these hub models load at these commits, and not at their latest ones."""
    token = _commits.set({**_commits.get({}), **commits})
    try:
        yield
    finally:
        _commits.reset(token)


def chosen_commit(name: str) -> str | None:
    """Return the commit that `at_commits` has pinned a model to, if it has."""
    return None if os.path.isdir(name) else _commits.get({}).get(name)
