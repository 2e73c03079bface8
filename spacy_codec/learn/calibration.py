"""Fitting each head's confidences to how often it is right on held-out examples."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from . import scoring
from .examples import Example
from .heads.probabilities import Calibration, log_odds, log_softmax
from .predictor import Predictor
from .schema import Schema
from .training import predict

PRIOR = 2.0  # The L2 penalty towards no calibration, which matters only with few examples.
# The scored tasks that these heads predict.
_HEADS = {"spans": [scoring.SPANS], "relations": [scoring.RELATIONS, scoring.ARGUMENTS]}


def calibrated(predictor: Predictor, gold: Sequence[Example]) -> Schema:
    """Return the predictor's schema, with calibrations that are fitted on `gold`."""
    heads = ("spans", "classes", "relations", "answers")
    schema = _with_calibrations(predictor.schema, dict.fromkeys(heads, Calibration()))
    pairs = list(zip(predict(replace(predictor, schema=schema), gold), gold, strict=True))
    outcomes: dict[str, list[tuple[float, bool]]] = {head: [] for head in heads}
    for predicted, example in pairs:
        found, wanted = scoring.judged(predicted, example)
        for head, tasks in _HEADS.items():
            for task in wanted.items.keys() & tasks:
                own = found.items.get(task, {}).items()
                outcomes[head] += [(score or 0, key in wanted.items[task]) for key, score in own]
        for asked, right in zip(predicted.questions, example.questions, strict=True):
            gold_words = [answer.words for answer in right.answers]
            outcomes["answers"] += [
                (answer.score, answer.words in gold_words) for answer in asked.answers
            ]
        for name in example.labels.classes.intersection(predicted.classes):
            is_right = example.classes.get(name, 0) >= 0.5
            if example.classes:
                outcomes["classes"].append((predicted.classes[name], is_right))
    calibrations = {head: _platt(own) for head, own in outcomes.items() if own}
    if schema.classes.exclusive and outcomes["classes"]:
        classified = [pair for pair in pairs if all(side.classes for side in pair)]
        calibrations["classes"] = _temperature(classified)
    return _with_calibrations(schema, calibrations)


def _with_calibrations(schema: Schema, calibrations: dict[str, Calibration]) -> Schema:
    heads = {
        name: replace(getattr(schema, name), calibration=calibration)
        for name, calibration in calibrations.items()
    }
    return replace(schema, **heads)


def _platt(outcomes: Sequence[tuple[float, bool]]) -> Calibration:
    """Fit Platt scaling to predictions, each a probability and whether it was right."""
    probs, is_right = np.array(outcomes).T
    odds, signs = log_odds(probs), 2 * is_right - 1
    return _fitted(lambda slope, bias: np.logaddexp(0, -signs * (slope * odds + bias)).sum())


def _temperature(pairs: Sequence[tuple[Example, Example]]) -> Calibration:
    """Fit temperature scaling for exclusive classes, to predicted examples and their gold."""
    logits = np.log([list(predicted.classes.values()) for predicted, _ in pairs]).clip(-50)
    targets = np.array([[gold.classes.get(x, 0) for x in found.classes] for found, gold in pairs])
    return _fitted(lambda slope, _: -(targets * log_softmax(slope * logits)).sum())


def _fitted(loss: Callable[[float, float], float]) -> Calibration:
    """Return the slope and bias that minimise the loss."""

    def penalised(point: np.ndarray) -> float:
        return loss(*point) + PRIOR * ((point - Calibration()) ** 2).sum()

    best = minimize(penalised, np.array(Calibration()), bounds=[(0.1, 3), (-5, 5)])
    return Calibration(*best.x.round(4).tolist())
