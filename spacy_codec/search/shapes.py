"""Signals from how a run is written, against the span: spelling, size, capitals and small words."""

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist

from .alignment import Alignment, Runs, Signals, padded


def _spelling(pair: Alignment, runs: Runs) -> Signals:
    name, text = "".join(pair.source.spelled[runs.span]), "".join(pair.target.spelled)
    at = np.cumsum([0, *map(len, pair.target.spelled)])
    edges = zip(at[runs.i].tolist(), at[runs.j + 1].tolist(), strict=True)
    texts = [text[a:b] for a, b in edges]
    [spelling] = cdist([name], texts, scorer=Indel.normalized_similarity)
    alike = pair.alike[:, runs.span].max(1)
    ends = {"first_alike": alike[runs.i], "last_alike": alike[runs.j]}
    return {"spelling": spelling, "copied": spelling == 1, **ends}


def _sizes(pair: Alignment, runs: Runs) -> Signals:
    source, target, (a, b, i, j) = pair.source, pair.target, runs
    ratio = np.log((runs.sums(target.length) + 3) / (source.length[runs.span].sum() + 3))
    ratio -= np.log((target.length.sum() + 20) / (source.length.sum() + 20))
    added_words = (j - i) - (b - a)
    return {
        "longer": np.maximum(ratio, 0),
        "shorter": np.maximum(-ratio, 0),
        "more_words": np.log1p(np.maximum(added_words, 0)),
        "fewer_words": np.log1p(np.maximum(-added_words, 0)),
        "moved": np.abs(i / target.count - a / source.count),
    }


def _edges(pair: Alignment, runs: Runs) -> Signals:
    """Whether the run is written like the span: punctuation, capitals, small words, spaces."""
    source, target, (a, b, i, j) = pair.source, pair.target, runs
    added_marks = runs.sums(target.mark) - source.mark[runs.span].sum()
    is_name = source.upper[a] and source.upper[b]
    name_starts = is_name and not source.upper[(a - 1) % source.count]
    name_ends = is_name and not source.upper[(b + 1) % source.count]
    return {
        "first_mark": target.mark[i] != source.mark[a],
        "last_mark": target.mark[j] != source.mark[b],
        "last_stop": target.stop[j] & ~source.stop[b],
        "more_marks": np.log1p(np.maximum(added_marks, 0)),
        "unpaired": (runs.sums(target.paired) + source.paired[runs.span].sum()) % 2,
        "first_lowered": target.lower[i] & source.upper[a] & (j > i),
        "last_lowered": target.lower[j] & source.upper[b] & (j > i),
        "capital_before": target.upper[i - 1] & (i > 1) & name_starts,
        "capital_after": target.upper[j + 1] & name_ends,
        "first_short": target.short[i] & ~source.short[a],
        "both_short": target.short[i] & source.short[a],
        "short_before": target.short[i - 1] & source.short[a],
        "last_short": target.short[j] & ~source.short[b],
        "digits": (runs.sums(target.digit) > 0) != source.digit[runs.span].any(),
        "first_joined": target.joined[i] & ~source.joined[a],
        "last_joined": target.joined[j + 1] & target.joined[j + 2] & ~source.joined[b + 1],
    }


def _words(pair: Alignment, runs: Runs) -> Signals:
    """What stands at and beside the run's edges, and whether an edge cuts a word or a subword."""
    source, target, (_, _, i, j) = pair.source, pair.target, runs
    size = padded(np.log(target.length / target.part) / 2)
    mark = padded(target.mark)
    cuts = {f"{kind}_cut": 1.0 * cut[i] + cut[j + 1] for kind, cut in pair.cuts.items()}
    return cuts | {
        "first_inner": target.inner[i],
        "last_inner": target.inner[j + 1],
        "first_unspaced": target.unspaced[i],
        "last_unspaced": target.unspaced[j],
        "first_new_script": target.new_script[i],
        "last_new_script": target.new_script[j],
        "after_new_script": target.new_script[j + 1],
        "joined_before": target.joined[i],
        "joined_after": target.joined[j + 1],
        "words": np.log(runs.sums(target.part) + 0.5),
        "first_size": size[i + 1],
        "last_size": size[j + 1],
        "before_size": size[i],
        "after_size": size[j + 2],
        "mark_before": mark[i],
        "mark_after": mark[j + 2],
        "first_capital": target.upper[i] & (i > 0),
        "last_capital": target.upper[j] & (j > 0),
        "lowered": np.log1p(runs.sums(target.lower[:-1])) * source.upper[runs.span].all(),
        "opens": i == 0,
        "closes": j == target.count - 1,
    }


def _habits(pair: Alignment, runs: Runs) -> Signals:
    """Whether the run has a function word at an edge where the span has one, and only there."""
    source, (a, b, i, j) = pair.source, runs
    # One language's preposition is another's postposition, so some signals take both edges alike.
    is_bare = not (source.function[a] or source.function[b])
    from_function = pair.origin[-1] @ source.function[:-1]
    signals: Signals = {"edge_from_function": (from_function[i] + from_function[j]) * is_bare}
    for name, small in (("function", 1.0 * pair.target.function), ("common", pair.common)):
        signals |= {
            f"edge_{name}_added": np.maximum(small[i], small[j]) * is_bare,
            f"only_{name}": runs.sums(small[:-1]) / (j - i + 1),
            f"first_{name}_added": small[i] * ~source.function[a],
            f"first_{name}_kept": small[i] * source.function[a],
            f"last_{name}_added": small[j] * ~source.function[b],
            f"last_{name}_kept": small[j] * source.function[b],
            f"{name}_before": small[i - 1],
            f"{name}_after": small[j + 1],
        }
    return signals


def _about(pair: Alignment, runs: Runs) -> Signals:
    """What holds for all of a span's candidates."""
    source, (a, b, _, _) = pair.source, runs
    return pair.overall | {
        "span_words": np.log(source.part[runs.span].sum() + 0.5),
        "span_name": source.upper[a] and source.upper[b],
        "span_digits": source.digit[runs.span].any(),
        "span_first_function": source.function[a],
        "span_last_function": source.function[b],
        "span_function_before": source.function[a - 1],
        "span_first_short": source.short[a],
        "span_short_before": source.short[a - 1],
        "span_first_size": np.log(source.length[a]) / 2,
        "span_last_size": np.log(source.length[b]) / 2,
        "span_opens": a == 0,
        "span_closes": b == source.count - 1,
    }


STEPS = [_spelling, _sizes, _edges, _words, _habits, _about]
