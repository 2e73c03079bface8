"""Rescoring entities by a log-linear model of the characters around their boundaries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np
from scipy import optimize, sparse, special

from ..records.record import ENTS, Alternative, ProjectedSpan, Projection
from ..text.words import split_ranges
from .method import Candidate
from .resolve import assign

Options = Sequence[Sequence[str]]  # The feature names of each of a span's candidates.
LBFGS_STEPS = 20


def candidates_of(span: ProjectedSpan) -> list[Alternative]:
    """Return a span's chosen range, followed by its alternatives."""
    return [Alternative(span.start, span.end, span.score), *span.runners_up]


def boundary_features(text: str, span: ProjectedSpan, candidate: Alternative) -> list[str]:
    """Name the characters inside, outside and across each boundary, with and without the label."""
    start, end, _ = candidate
    before, inside, after = text[max(start - 8, 0) : start], text[start:end], text[end : end + 8]
    found = [f"={inside}", f"#{len(inside.split())}"]
    for n in (1, 2, 3, 5, 8):
        found += f"({inside[:n]}", f"){inside[-n:]}", f"<{before[-n:]}", f">{after[:n]}"
    for n in (1, 2, 3):
        found += f"[{before[-n:]}|{inside[:n]}", f"]{inside[-n:]}|{after[:n]}"
    return [*found, *(span.label + each for each in found), f"{span.source.text}→{inside}"]


class BoundaryModel:
    """A softmax over each span's candidates, whose scores are added to the `priors`' log-odds.

    answers_by_span: The index of each span's right candidate.
    weights: [versions, spans]. Each row weights the spans for one version of the model.
    penalty: The strength of the L2 regularisation.
    """

    def __init__(
        self,
        spans: Sequence[Options],
        priors: Sequence[Sequence[float]],
        answers_by_span: Sequence[int],
        weights: np.ndarray,
        penalty: float,
    ) -> None:
        options = list(chain.from_iterable(spans))
        self.ids = {name: n for n, name in enumerate(dict.fromkeys(chain.from_iterable(options)))}
        columns = [self.ids[name] for option in options for name in option]
        rows = np.cumsum([0, *map(len, options)])
        table = sparse.csr_array((np.ones(len(columns)), columns, rows))
        sizes = np.array(list(map(len, spans)))
        is_real = np.arange(sizes.max()) < sizes[:, None]
        prior = np.full(is_real.shape, -np.inf)
        prior[is_real] = list(chain.from_iterable(priors))
        answers = np.arange(len(spans)), answers_by_span

        def loss(values: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
            scores = prior.copy()
            scores[is_real] += table @ values
            scores = special.log_softmax(scores, 1)
            errors = np.exp(scores)
            errors[answers] -= 1
            gradient = table.T @ (errors * weight[:, None])[is_real] + penalty * values
            return penalty * (values @ values) / 2 - weight @ scores[answers], gradient

        zeros, limit = np.zeros(len(self.ids)), {"maxiter": LBFGS_STEPS}
        fits = (
            optimize.minimize(loss, zeros, (x,), "L-BFGS-B", True, options=limit) for x in weights
        )
        self.values = np.array([each.x for each in fits], "float32")

    def scores(self, options: Options, version: int = 0) -> np.ndarray:
        known = ([self.ids[name] for name in each if name in self.ids] for each in options)
        return np.array([self.values[version, ids].sum() for ids in known], float)


def unreviewed_entities(projection: Projection) -> Iterator[list[ProjectedSpan]]:
    """Yield the entities of each sentence that nobody has reviewed."""
    for view in projection.sentence_views():
        if view.sentence.review == "unreviewed":
            yield [span for span in view.placed if span.source.group == ENTS]


def rescored(
    projection: Projection, rescore: Callable[[ProjectedSpan], Sequence[float]]
) -> Projection:
    """Rescore the unreviewed entities' candidates, and choose again the best without overlap."""
    changed = {}
    for spans in unreviewed_entities(projection):
        by_span = [_rescored_candidates(span, rescore) for span in spans]
        chosen = assign(
            [
                [Candidate(*candidate, 1 + candidate.score) for candidate in candidates]
                for candidates in by_span
            ]
        )
        if not all(chosen):
            continue
        for span, candidates, best in zip(spans, by_span, chosen, strict=True):
            assert best
            others = tuple(
                compress(candidates, (candidate != best[:3] for candidate in candidates))
            )
            changed[span] = ProjectedSpan(span.source, span.label, *best[:3], others)
    placed = tuple(changed.get(span, span) for span in projection.placed)
    boundaries = (at for span in placed for at in (span.start, span.end))
    tokens = split_ranges(projection.tokens, boundaries)
    return replace(projection, placed=placed, tokens=tuple(tokens))


def _rescored_candidates(
    span: ProjectedSpan, rescore: Callable[[ProjectedSpan], Sequence[float]]
) -> list[Alternative]:
    """Return a span's candidates, best first. One that a constraint fixed keeps its score of 1."""
    if span.score == 1 and not span.runners_up:
        return candidates_of(span)
    scored = zip(candidates_of(span), rescore(span), strict=True)
    candidates = (
        Alternative(start, end, round(float(score), 4)) for (start, end, _), score in scored
    )
    return sorted(candidates, key=lambda candidate: -candidate.score)
