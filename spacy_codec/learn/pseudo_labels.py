"""Self-training: a model's own labels for a text, corrected by what the whole text shows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .. import progress
from .examples import Example, LabelSet, Words
from .predictor import Predictor

POOLED = 0.85  # The share of a word's label that its other uses decide, if it has many.
ORDINARY = 1.0  # The rise in the log-odds of `O` for a capitalised word that is often lower case.
NAME = 1.0  # Their fall for a word that is nearly always capitalised.


class Casing:
    """Counts of each word in lower case, and with capitals other than at a sentence's start."""

    def __init__(self, texts: Sequence[Words]) -> None:
        self.lower = Counter(word for words in texts for word in words if word == word.lower())
        inner_words = (word for words in texts for word in words[1:])
        self.upper = Counter(word.lower() for word in inner_words if word != word.lower())

    def is_ordinary(self, word: str) -> bool:
        return word != word.lower() and self.lower[word.lower()] > 0.15 * self.upper[word.lower()]

    def is_name(self, word: str) -> bool:
        return word != word.lower() and self.upper[word.lower()] > 0 and not self.is_ordinary(word)


def pooled(words: Sequence[str], probs: np.ndarray, casing: Casing) -> np.ndarray:
    """Move each capitalised word's tag probabilities towards the mean over all its occurrences."""
    types, inverse, uses = np.unique(words, return_inverse=True, return_counts=True)
    probs = probs.astype(float) + 1e-12
    by_label = np.c_[probs[:, 0], probs[:, 1::2] + probs[:, 2::2]]  # `O`, then each label's B + I.
    totals = np.zeros((len(types), by_label.shape[1]))
    np.add.at(totals, inverse, by_label)
    means = (totals / uses[:, None])[inverse]
    is_capitalised = np.array([word != word.lower() for word in types])
    share = (POOLED * uses / (uses + 1) * is_capitalised)[inverse, None]
    factors = 1 - share + share * means / by_label
    probs *= np.repeat(factors, 2, 1)[:, 1:]  # A label's factor applies to both its tags.
    shifts = [ORDINARY * casing.is_ordinary(word) - NAME * casing.is_name(word) for word in types]
    probs[:, 0] *= np.exp(shifts)[inverse]
    return probs / probs.sum(1, keepdims=True)


def pseudo_label(predictor: Predictor, texts: Sequence[Example]) -> list[Example]:
    """Return the texts with the model's labels."""
    schema = predictor.schema
    with progress.bar("Reading the text", len(texts), delay=5):
        predicted = predictor(texts)
    if not schema.spans.layers:
        return [example._replace(labels=schema.label_set, questions=()) for example in predicted]
    casing = Casing([example.words for example in texts])
    words = [word for example in texts for word in example.words]
    probs = np.concatenate([x.tag_probs for x in predicted if x.tag_probs is not None])
    probs = np.hstack([pooled(words, probs[:, part], casing) for part in schema.spans.columns])
    return [
        example._replace(
            spans=tuple(span._replace(score=1.0) for span in example.spans),
            tag_probs=None,
            classes=own.classes,
            questions=(),
            labels=schema.label_set,
        )
        for example, own in zip(predictor.with_spans(texts, np.log(probs)), predicted, strict=True)
    ]


def completed(predictor: Predictor, examples: Sequence[Example], known: LabelSet) -> list[Example]:
    """Add the model's own predictions for the `known` labels that an example's file never uses.

    Training on the result keeps those labels as they were.
    """
    inputs = [
        example.unlabelled()._replace(spans=example.spans, questions=()) for example in examples
    ]
    with progress.bar("Reading the corpus", len(examples), delay=5):
        predictions = predictor(inputs)
    return [_completed(*both, known) for both in zip(examples, predictions, strict=True)]


def _completed(example: Example, predicted: Example, known: LabelSet) -> Example:
    own, given = example.labels, set(example.spans)
    links = (link for link in predicted.relations or () if link.type not in own.relations)
    relations = (*(example.relations or ()), *links) if known.relations else example.relations
    classes = {name: prob for name, prob in predicted.classes.items() if name not in own.classes}
    # If the classes are exclusive, the example's own class rules out the predicted ones.
    is_decided = example.classes and abs(sum(predicted.classes.values()) - 1) < 1e-3
    both = example._replace(
        spans=predicted.spans,
        relations=relations,
        classes=example.classes if is_decided else {**classes, **example.classes},
        labels=LabelSet(
            own.spans | known.spans, own.classes | known.classes, own.relations | known.relations
        ),
    )
    return both.with_spans(lambda span: span in given or span.type not in own.spans)
