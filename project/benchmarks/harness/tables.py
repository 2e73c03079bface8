"""Samples, intervals and tables for the benchmarks."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np


def spread(items: Sequence[Any], count: int) -> list[Any]:
    """Return at most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[n * len(items) // count] for n in range(count)]


def progress(items: Sequence[Any], title: str) -> Iterator[Any]:
    for item in items:
        print(time.strftime("%X"), title, item, file=sys.stderr, flush=True)
        yield item


def resampled(counts: np.ndarray) -> np.ndarray:
    """Return column sums, then those of 1,000 bootstrap samples. A fixed seed pairs them."""
    size = len(counts)
    weights = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), 1000)
    return (np.vstack([np.ones(size), weights]) @ counts).T


def accuracy(right: np.ndarray, premises: Sequence[str]) -> np.ndarray:
    """Return accuracy and its bootstrap samples. Pairs with one premise are drawn together."""
    _, groups = np.unique(premises, return_inverse=True)
    correct, total = resampled(np.transpose([np.bincount(groups, right), np.bincount(groups)]))
    return 100 * correct / total


def interval(scores: np.ndarray, sign: str = "") -> str:
    """Format a bootstrapped score, or a difference of two, with its 95% interval."""
    low, high = np.percentile(scores[1:], [2.5, 97.5])
    return f"{scores[0]:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
