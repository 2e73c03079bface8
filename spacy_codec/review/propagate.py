"""`correct --spread`: propagating reviewers' corrections to the sentences that nobody has read."""

from collections.abc import Iterable
from functools import partial
from math import log

import numpy as np
from scipy import special

from ..projection.boundaries import (
    FEATURES,
    BoundaryModel,
    boundary_features,
    candidates_of,
    hashed,
    rescored,
)
from ..records.record import ENTS, Alternative, ProjectedSpan, Projection

PENALTY = 1.0
UNLISTED = 0.01  # The lowest prior of a candidate, and the prior of one that the run lacked.


class CorrectionModel:
    """Learns where reviewers overruled the confidences, from records before and after review."""

    def __init__(self, reviewed: Iterable[tuple[Projection, Projection]]) -> None:
        options, priors, chosen_indices = [], [], []
        for before, after in reviewed:
            decided = {span.source: (span.start, span.end) for span in after.placed}
            for old, new in zip(before.sentence_views(), after.sentence_views(), strict=True):
                is_new = new.sentence.is_approved and not old.sentence.is_approved
                for span in (x for x in old.placed if is_new and x.source.group == ENTS):
                    candidates, chosen = candidates_of(span), decided.get(span.source)
                    if chosen and chosen not in (candidate[:2] for candidate in candidates):
                        candidates.append(Alternative(*chosen, 0))
                    options.append(_options(before.target, span, candidates))
                    priors.append(_priors(candidates))
                    chosen_indices.append(
                        [*(candidate[:2] for candidate in candidates), None].index(chosen)
                    )
        self.spans = len(chosen_indices)
        weights = np.ones((1, self.spans))
        self.model = (
            BoundaryModel(np.vstack(options), priors, chosen_indices, weights, PENALTY)
            if chosen_indices
            else None
        )

    def __call__(self, projection: Projection) -> Projection:
        if not self.model:
            return projection
        return rescored(projection, partial(_confidences, self.model, projection.target))


def _confidences(model: BoundaryModel, text: str, span: ProjectedSpan) -> list[float]:
    """Return each candidate's new confidence. The rest is the chance of the span's removal."""
    candidates = candidates_of(span)
    prior = special.softmax(_priors(candidates))
    posterior = special.softmax(np.log(prior) + model.scores(_options(text, span, candidates)))
    shift = special.logit(posterior) - special.logit(prior)
    scores = np.clip([candidate.score for candidate in candidates], 1e-3, 1 - 1e-4)
    return special.expit(special.logit(scores) + shift[:-1]).tolist()


def _options(text: str, span: ProjectedSpan, candidates: list[Alternative]) -> np.ndarray:
    """Return the features of each candidate, and last, those of removing the span."""
    source, found = span.source.text, text[span.start : span.end]
    removal = [f"✗{span.label}{x}" for x in ("", f"←{source}", f"→{found}")] + [f"✗←{source}"]
    features = boundary_features([(text, span, candidate) for candidate in candidates])
    return np.vstack([features, np.pad(hashed(removal), (0, FEATURES - len(removal)))])


def _priors(candidates: list[Alternative]) -> list[float]:
    scores = [candidate.score for candidate in candidates]
    return [log(max(score, UNLISTED)) for score in (*scores, 1 - sum(scores))]
