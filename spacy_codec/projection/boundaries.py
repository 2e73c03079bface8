"""What a label's edges look like: a log-linear model of the letters around a span's places."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np
from scipy import optimize, sparse, special

from ..records.record import ENTS, Alternative, ProjectedSpan, Projection
from ..text.words import split_ranges
from .assign import assign
from .method import Candidate

Options = Sequence[Sequence[str]]  # For each of a span's places, its features.
STEPS = 20  # Of L-BFGS.


def candidates_of(span: ProjectedSpan) -> list[Alternative]:
    return [Alternative(span.start, span.end, span.score), *span.runners_up]


def boundary_features(text: str, span: ProjectedSpan, place: Alternative) -> list[str]:
    """The letters inside and outside each edge, and across it: for this label, and for any."""
    start, end, _ = place
    before, inside, after = text[max(start - 8, 0) : start], text[start:end], text[end : end + 8]
    found = [f"={inside}", f"#{len(inside.split())}"]
    for n in (1, 2, 3, 5, 8):
        found += f"({inside[:n]}", f"){inside[-n:]}", f"<{before[-n:]}", f">{after[:n]}"
    for n in (1, 2, 3):
        found += f"[{before[-n:]}|{inside[:n]}", f"]{inside[-n:]}|{after[:n]}"
    return [*found, *(span.label + each for each in found), f"{span.source.text}→{inside}"]


class BoundaryModel:
    """A softmax over each span's options, added to the `priors`, which are log-odds.

    Each row of `weights` says how much each span counts, and gives one version of the model.
    """

    def __init__(
        self,
        spans: Sequence[Options],
        priors: Sequence[Sequence[float]],
        right: Sequence[int],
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
        answers = np.arange(len(spans)), right

        def loss(values: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
            scores = prior.copy()
            scores[is_real] += table @ values
            scores = special.log_softmax(scores, 1)
            errors = np.exp(scores)
            errors[answers] -= 1
            slope = table.T @ (errors * weight[:, None])[is_real] + penalty * values
            return penalty * (values @ values) / 2 - weight @ scores[answers], slope

        zeros, limit = np.zeros(len(self.ids)), {"maxiter": STEPS}
        fits = (
            optimize.minimize(loss, zeros, (x,), "L-BFGS-B", True, options=limit) for x in weights
        )
        self.values = np.array([each.x for each in fits], "float32")

    def scores(self, options: Options, version: int = 0) -> np.ndarray:
        known = ([self.ids[name] for name in each if name in self.ids] for each in options)
        return np.array([self.values[version, ids].sum() for ids in known], float)


def open_entities(projection: Projection) -> Iterator[list[ProjectedSpan]]:
    """For each sentence that nobody has reviewed, its entities."""
    for view in projection.sentence_views():
        if view.sentence.review == "unreviewed":
            yield [span for span in view.placed if span.source.group == ENTS]


def rescored(
    projection: Projection, rescore: Callable[[ProjectedSpan], Sequence[float]]
) -> Projection:
    """With new confidences in the places of its open entities, and each at its best free one."""
    changed = {}
    for spans in open_entities(projection):
        offers = [_offers(span, rescore) for span in spans]
        chosen = assign([[Candidate(*place, 1 + place.score) for place in x] for x in offers])
        for span, places, best in zip(spans, offers, chosen, strict=True) if all(chosen) else ():
            assert best
            others = tuple(compress(places, (place != best[:3] for place in places)))
            changed[span] = ProjectedSpan(span.source, span.label, *best[:3], others)
    placed = tuple(changed.get(span, span) for span in projection.placed)
    tokens = split_ranges(projection.tokens, (x for span in placed for x in (span.start, span.end)))
    return replace(projection, placed=placed, tokens=tuple(tokens))


def _offers(
    span: ProjectedSpan, rescore: Callable[[ProjectedSpan], Sequence[float]]
) -> list[Alternative]:
    """The best first. A span that was copied into the translation is certain."""
    if span.score == 1 and not span.runners_up:
        return candidates_of(span)
    scored = zip(candidates_of(span), rescore(span), strict=True)
    places = (Alternative(start, end, round(float(score), 4)) for (start, end, _), score in scored)
    return sorted(places, key=lambda place: -place.score)
