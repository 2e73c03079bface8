"""Carrying a reviewer's decisions to the sentences that nobody has read."""

from collections.abc import Iterable
from functools import partial
from math import log

import numpy as np
from scipy import special

from ..projection.record import ENTS, Place, Placed, Projection
from ..search.edges import EdgeModel, edge_features, places_of, rescored

PENALTY = 1.0
UNLISTED = 0.01  # The least prior of a place, and that of one which was not on offer.


class Fixes:
    """Learns where people disagreed with the confidences, from records before and after review."""

    def __init__(self, reviewed: Iterable[tuple[Projection, Projection]]) -> None:
        options, priors, right = [], [], []
        for before, after in reviewed:
            decided = {span.source: (span.start, span.end) for span in after.placed}
            for old, new in zip(before.excerpts(), after.excerpts(), strict=True):
                is_fresh = new.sentence.is_approved and not old.sentence.is_approved
                for span in (x for x in old.placed if is_fresh and x.source.group == ENTS):
                    places, chosen = places_of(span), decided.get(span.source)
                    if chosen and chosen not in (place[:2] for place in places):
                        places.append(Place(*chosen, 0))
                    options.append(_options(before.target, span, places))
                    priors.append(_priors(places))
                    right.append([*(place[:2] for place in places), None].index(chosen))
        self.spans = len(right)
        weights = np.ones((1, self.spans))
        self.model = EdgeModel(options, priors, right, weights, PENALTY) if right else None

    def __call__(self, projection: Projection) -> Projection:
        if not self.model:
            return projection
        return rescored(projection, partial(_confidences, self.model, projection.target))


def _confidences(model: EdgeModel, text: str, span: Placed) -> list[float]:
    """What the places do not get is the chance that people would have removed the span."""
    places = places_of(span)
    prior = special.softmax(_priors(places))
    posterior = special.softmax(np.log(prior) + model.scores(_options(text, span, places)))
    shift = special.logit(posterior) - special.logit(prior)
    scores = np.clip([place.score for place in places], 1e-3, 1 - 1e-4)
    return special.expit(special.logit(scores) + shift[:-1]).tolist()


def _options(text: str, span: Placed, places: list[Place]) -> list[list[str]]:
    """Its places, and last, its removal."""
    source, found = span.source.text, text[span.start : span.end]
    removal = [f"✗{span.label}{x}" for x in ("", f"←{source}", f"→{found}")] + [f"✗←{source}"]
    return [*(edge_features(text, span, place) for place in places), removal]


def _priors(places: list[Place]) -> list[float]:
    scores = [place.score for place in places]
    return [log(max(score, UNLISTED)) for score in (*scores, 1 - sum(scores))]
