"""Active learning: choosing the sentences whose labels would teach a model most."""

import heapq
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .examples import Example
from .schema import Schema

OVERHEAD = 10  # The fixed cost of labelling a sentence, in words. Its length is added to this.


def most_informative(predicted: Sequence[Example], schema: Schema, count: int) -> list[int]:
    """Return the indexes of the `count` examples that cover the most uncertainty for their length.

    Uncertainty is pooled by word, and a word counts in only one of the chosen sentences.
    """
    texts = [[word.lower() for word in example.words] for example in predicted]
    uncertainty: Counter = Counter()
    for words, example in zip(texts, predicted, strict=True):
        for word, own in zip(words, _uncertainties(example, schema).tolist(), strict=True):
            uncertainty[word] += own

    def worth(number: int) -> float:
        words = sorted(set(texts[number]))
        return sum(uncertainty[word] ** 0.5 for word in words) / (len(texts[number]) + OVERHEAD)

    waiting = sorted((-worth(number), number) for number in range(len(texts)))
    chosen: list[int] = []
    while waiting and len(chosen) < count:
        _, number = heapq.heappop(waiting)
        # Lazy greedy selection: a sentence's worth only falls, so only the top one is updated.
        if waiting and (now := -worth(number)) > waiting[0][0]:
            heapq.heappush(waiting, (now, number))
            continue
        chosen.append(number)
        for word in texts[number]:
            uncertainty[word] = 0
    return chosen


def _uncertainties(example: Example, schema: Schema) -> np.ndarray:
    """Return each word's chance of a wrong tag, plus its share of the chance of a wrong class."""
    confidence = np.ones(len(example.words))
    if example.tag_probs is not None:
        for part in schema.spans.columns:
            confidence *= example.tag_probs[:, part].max(1)
    class_uncertainty = 1 - max(
        (max(prob, 1 - prob) for prob in example.classes.values()), default=1
    )
    if example.classes and schema.classes.exclusive:
        class_uncertainty = 1 - max(example.classes.values())
    return np.maximum(1 - confidence, 0) + class_uncertainty / max(len(example.words), 1)
