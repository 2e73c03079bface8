"""Progress reporting. Inner loops call `advance`, and each enclosing `step` rescales the units."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

Listener = Callable[[float], object]

_listener: ContextVar[Listener] = ContextVar("progress", default=lambda units: None)
_LAYOUT = "{l_bar}{bar}| {n:,.0f}/{total:,} {unit} [{elapsed}<{remaining}]"


def advance(units: float) -> None:
    """Report finished work, in the units of the innermost step."""
    _listener.get()(units)


@contextmanager
def reporting(listener: Listener) -> Iterator[None]:
    """Send the progress within this context to a listener."""
    before = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(before)


@contextmanager
def step(weight: float, units: float) -> Iterator[None]:
    """Count about `units` of inner work as exactly `weight` units of the enclosing step."""
    outer, remaining = _listener.get(), weight

    def listen(done: float) -> None:
        nonlocal remaining
        part = min(remaining, weight * done / max(units, 1))
        remaining -= part
        outer(part)

    with reporting(listen):
        yield
    outer(remaining)


@contextmanager
def bar(
    title: str, records: int, done: int = 0, delay: float = 0, unit: str = "records"
) -> Iterator[tqdm]:
    """Show a progress bar for this context. The time left is estimated from the mean rate."""
    interval = 0.2 if sys.stderr.isatty() else 5  # Seconds.
    style = {"bar_format": _LAYOUT, "smoothing": 0, "miniters": 0, "mininterval": interval}
    with (
        tqdm(desc=title, total=records, initial=done, delay=delay, unit=unit, **style) as shown,
        reporting(lambda units: shown.update(min(units, shown.total - shown.n))),
    ):
        yield shown
