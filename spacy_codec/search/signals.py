"""Signals for every run of target words, from the links and from the `shapes` of the words.

Each is a share, a ratio or a yes-or-no, so that it means the same whichever source gave it.
"""

import numpy as np

from ..projection.record import Range
from . import shapes
from .alignment import Alignment, Runs, Signals, padded


def candidates(pair: Alignment, span: Range) -> tuple[Runs, Signals]:
    """Every run of a plausible length, and its signals."""
    source, target = pair.source, pair.target
    a = min(int(np.searchsorted(source.starts, span[0])), source.count - 1)
    b = max(int(np.searchsorted(source.starts, span[1])) - 1, a)
    every = Runs(a, b, *np.tri(target.count, dtype=bool).T.nonzero())
    size, wanted = every.sums(target.length), source.length[every.span].sum()
    plausible = (every.i == every.j) | ((size <= 2.5 * wanted + 25) & (size >= wanted / 5 - 5))
    runs = Runs(a, b, every.i[plausible], every.j[plausible])
    steps = [_coverage, _neighbours, _strength, _context, *shapes.STEPS]
    signals = {name: values for step in steps for name, values in step(pair, runs).items()}
    return runs, signals


def _coverage(pair: Alignment, runs: Runs) -> Signals:
    """For each kind of link, how far the run and the span account for each other."""
    _, _, i, j = runs
    inside = pair.origin[:, :, runs.span].sum(2)  # How far each word comes from the span.
    outside = pair.origin.sum(2) - inside
    held, around = runs.sums(inside), padded(inside)
    covered = runs.sums(pair.share[:, :, runs.span].transpose(0, 2, 1))  # Of each span word.
    weight = np.sqrt(pair.source.length[runs.span])
    each = {
        "inside": held / (j - i + 1),
        "outside": np.log1p(runs.sums(outside)),
        "left_out": np.log1p(inside.sum(1, keepdims=True) - held + 1e-6),
        "covered": weight @ covered / weight.sum(),
        "first_covered": covered[:, 0],
        "last_covered": covered[:, -1],
        "first_inside": inside.take(i, 1),
        "last_inside": inside.take(j, 1),
        "before_inside": around.take(i, 1),
        "after_inside": around.take(j + 2, 1),
    }
    signals = pair.by_kind(each)
    for name in ("covered", "first_inside", "last_inside"):
        signals[f"log_{name}"] = np.log(signals[f"joint_{name}"] + 0.02)
    return signals | {"least_covered": covered[-1].min(0)}


def _neighbours(pair: Alignment, runs: Runs) -> Signals:
    """Whether the words at and beside the run's edges come from those of the span's."""
    origin = padded(pair.origin[-1], 2)
    a, b, i, j = (index + 1 for index in runs)
    both_open = (i == 1) * (a == 1)
    both_close = (j == pair.target.count) * (b == pair.source.count)
    return {
        "first_is_first": origin[i, a],
        "last_is_last": origin[j, b],
        "first_is_before": origin[i, a - 1],
        "last_is_after": origin[j, b + 1],
        "before_is_before": origin[i - 1, a - 1] + both_open,
        "after_is_after": origin[j + 1, b + 1] + both_close,
    }


def _strength(pair: Alignment, runs: Runs) -> Signals:
    """The links' own weights, which show how sure their source is."""
    _, _, i, j = runs
    inside = pair.links[:, :, runs.span].sum(2)
    outside = padded(pair.links.sum(2) - inside)
    part = pair.target.part
    return pair.by_kind(
        {
            "held": runs.sums(inside * part) / runs.sums(part),
            "first_held": inside.take(i, 1),
            "last_held": inside.take(j, 1),
            "first_other": outside.take(i + 1, 1),
            "last_other": outside.take(j + 1, 1),
            "before_other": outside.take(i, 1),
            "after_other": outside.take(j + 2, 1),
        }
    )


def _context(pair: Alignment, runs: Runs) -> Signals:
    """Where the words at the run's edges come from: other spans, or the span's neighbours."""
    source, (a, b, i, j) = pair.source, runs
    places = np.arange(source.count)
    beyond = (places < a) | (places > b)
    origins = {
        "taken": pair.labelled & beyond,
        "previous": places == a - 1,
        "next": places == b + 1,
        "small": source.short[:-1] & beyond,
    }
    signals: Signals = {}
    for name, chosen in origins.items():
        weights = padded(pair.origin[-1] @ chosen)
        edges = {"before": i, "first": i + 1, "last": j + 1, "after": j + 2}
        signals |= {f"{edge}_from_{name}": weights[at] for edge, at in edges.items()}
    inside = pair.origin[-1, :, runs.span].sum(1) * pair.target.part
    signals["taken"] = np.log1p(runs.sums(pair.origin[-1] @ origins["taken"] * pair.target.part))
    signals["words_outside"] = np.log1p(np.abs(runs.sums(pair.target.part - inside)))
    signals["words_left_out"] = np.log1p(np.abs(inside.sum() - runs.sums(inside)))
    return signals
