"""How far the work has come. Loops say what they finish, and steps say what that is worth."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

Listener = Callable[[float], object]

_listener: ContextVar[Listener] = ContextVar("progress", default=lambda units: None)
_LAYOUT = "{l_bar}{bar}| {n:,.0f}/{total:,} {unit} [{elapsed}<{remaining}]"


def advance(units: float) -> None:
    _listener.get()(units)


@contextmanager
def reporting(listener: Listener) -> Iterator[None]:
    before = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(before)


@contextmanager
def step(worth: float, units: float) -> Iterator[None]:
    """About `units` of work, which count for exactly `worth` in the step around this one."""
    outer, left = _listener.get(), worth

    def listen(done: float) -> None:
        nonlocal left
        part = min(left, worth * done / max(units, 1))
        left -= part
        outer(part)

    with reporting(listen):
        yield
    outer(left)


@contextmanager
def bar(
    title: str, records: int, done: int = 0, delay: float = 0, unit: str = "records"
) -> Iterator[tqdm]:
    """Show the progress within this. The time left goes by the mean rate."""
    every = 0.2 if sys.stderr.isatty() else 5  # Seconds.
    style = {"bar_format": _LAYOUT, "smoothing": 0, "miniters": 0, "mininterval": every}
    with (
        tqdm(desc=title, total=records, initial=done, delay=delay, unit=unit, **style) as shown,
        reporting(lambda units: shown.update(min(units, shown.total - shown.n))),
    ):
        yield shown
