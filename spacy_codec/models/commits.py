"""Which commit of a hub model to load. Naming one does not import transformers."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_commits: ContextVar[Mapping[str, str]] = ContextVar("commits")


@contextmanager
def at_commits(commits: Mapping[str, str]) -> Iterator[None]:
    """Within this, these hub models load at these commits, and not at their latest."""
    token = _commits.set({**_commits.get({}), **commits})
    try:
        yield
    finally:
        _commits.reset(token)


def chosen_commit(name: str) -> str | None:
    return None if os.path.isdir(name) else _commits.get({}).get(name)
