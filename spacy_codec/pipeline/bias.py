"""Class-bias correction, from section 4.5 of Artetxe, Labaka and Agirre (2020)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from spacy.language import Language
from spacy.tokens import Doc

from ..errors import CodecError
from .component import Saved

ROUNDS = 100


def fit_bias(scores: ArrayLike, distribution: ArrayLike | None = None) -> np.ndarray:
    """Return a bias for each class, such that `(scores + bias).argmax(1)` has `distribution`.

    Each class in turn gets the bias that makes it win its share of the examples, until all do.
    Tied examples cannot be separated, so the closest fit is returned.

    scores: Logits or log-probabilities, [examples, classes].
    distribution: The classes' shares or counts. By default they are equal.
    """
    scores = np.asarray(scores, dtype=float)
    if scores.ndim != 2 or not len(scores) or scores.shape[1] < 2 or not np.isfinite(scores).all():
        raise CodecError("Give finite scores with a row an example, and two or more classes.")
    examples, classes = scores.shape
    shares = np.ones(classes) if distribution is None else np.asarray(distribution, dtype=float)
    if shares.shape != (classes,) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise CodecError(f"Give {classes} shares of 0 or more, one a class, not {distribution!r}.")
    quotas = np.diff(np.rint(examples * shares.cumsum() / shares.sum()), prepend=0).astype(int)

    def misfit(bias: np.ndarray) -> int:
        return int(abs(np.bincount((scores + bias).argmax(1), minlength=classes) - quotas).sum())

    bias, best = np.zeros(classes), np.zeros(classes)
    for step in range(ROUNDS * classes):
        if not misfit(best):
            break
        chosen = step % classes
        # The class wins an example once its bias is above that example's threshold.
        thresholds = np.sort(np.delete(scores + bias, chosen, 1).max(1) - scores[:, chosen])
        edges = np.concatenate([thresholds[:1] - 1, thresholds, thresholds[-1:] + 1])
        bias[chosen] = edges[quotas[chosen] : quotas[chosen] + 2].mean()
        best = min(best, bias.copy(), key=misfit)
    return best - best.mean()


@Language.factory("codec_bias", requires=["doc.cats"], assigns=["doc.cats"])
def make_bias(nlp: Language, name: str) -> "ClassBias":
    return ClassBias()


class ClassBias(Saved):
    """Adjusts the probabilities of exclusive classes in `doc.cats`, once it is `fit`."""

    def __init__(self) -> None:
        self.bias: dict[str, float] = {}

    def fit(self, docs: Iterable[Doc], distribution: Mapping[str, float] | None = None) -> None:
        """Fit to uncorrected predictions. `distribution` is by label; by default, it is even."""
        predicted = [doc.cats for doc in docs]
        if not predicted or not predicted[0]:
            raise CodecError("There are no doc.cats to fit. Pass the Docs through a classifier.")
        labels = list(distribution or predicted[0])
        scores = [_logarithms(cats, labels) for cats in predicted]
        bias = fit_bias(scores, list(distribution.values()) if distribution else None)
        self.bias = dict(zip(labels, bias.tolist(), strict=True))

    def __call__(self, doc: Doc) -> Doc:
        if not self.bias:
            raise CodecError("codec_bias has not been fitted. Call its `fit` on predicted Docs.")
        if any(doc.cats.values()) or len(doc):  # spaCy's classifiers score an empty Doc as zeros.
            scores = _logarithms(doc.cats, list(self.bias)) + list(self.bias.values())
            scores = np.exp(scores - np.logaddexp.reduce(scores))
            doc.cats = dict(zip(self.bias, scores.tolist(), strict=True))
        return doc

    def state(self) -> dict[str, Any]:
        return {"bias": self.bias}

    def restore(self, state: dict[str, Any]) -> None:
        self.bias = state["bias"]


def is_exclusive(cats: Mapping[str, float]) -> bool:
    """Return whether the scores sum to 1, as those of exclusive classes do."""
    return abs(sum(cats.values()) - 1) < 0.01


def _logarithms(cats: Mapping[str, Any], labels: Sequence[str]) -> np.ndarray:
    if set(cats) != set(labels):
        raise CodecError(
            f"doc.cats has the labels {sorted(cats)}, and the bias {sorted(labels)}. "
            "Use the classifier's own labels, and put codec_bias after it."
        )
    probabilities = np.array([cats[label] for label in labels], dtype=float)
    if not (probabilities.min() >= 0 and is_exclusive(cats)):
        raise CodecError(
            f"The scores {dict(cats)} are not probabilities that sum to 1. "
            "Use codec_bias with exclusive classes, or `fit_bias` on raw scores."
        )
    return np.log(probabilities.clip(1e-30))
