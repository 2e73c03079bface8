"""Choosing the sentences that would teach a model most, if they were labelled or translated."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from .examples import Example
from .schema import Schema

OVERHEAD = 10  # The fixed cost of labelling or translating a sentence, in words.
REPEAT = 0.5  # The share of its worth that a feature keeps, each time that a sample gains it.


def most_informative(predicted: Sequence[Example], schema: Schema, count: int) -> list[int]:
    """Return the indexes of the `count` examples that cover the most uncertainty for their length.

    Uncertainty is pooled by word, and a word counts in only one of the chosen sentences.
    """
    texts = [[word.lower() for word in example.words] for example in predicted]
    uncertainty: Counter = Counter()
    for words, example in zip(texts, predicted, strict=True):
        for word, own in zip(words, _uncertainties(example, schema).tolist(), strict=True):
            uncertainty[word] += own
    features = [sorted(set(words)) for words in texts]
    return _greedy_cover(features, list(map(len, texts)), uncertainty, count, repeat=0)


def most_varied(examples: Iterable[Example], count: int) -> list[int]:
    """Return the indexes of the `count` examples that cover the most words, labels and contexts.

    This needs no model. Repeated sentences, and tables of names and numbers, come last.
    """
    features, lengths = [], []
    for example in examples:
        features.append(sorted(_features(example)))
        lengths.append(len(example.words))
    frequencies = Counter(feature for found in features for feature in found)
    return _greedy_cover(features, lengths, frequencies, count, REPEAT)


def _features(example: Example) -> set[str]:
    """Return an example's labels, its words outside spans, and each span's label with its context.

    The words of a span are left out, since most names are only copied in translation.
    """
    in_spans = {number for span in example.spans for number in span.words}
    context = {
        number: word.lower()
        for number, word in enumerate(example.words)
        if number not in in_spans and any(map(str.isalpha, word))
    }
    features = set(context.values())
    for span in example.spans:
        features.add(f"[{span.label}]")
        if before := context.get(span.start - 1):
            features.add(f"{before} [{span.label}]")
        if after := context.get(span.end):
            features.add(f"[{span.label}] {after}")
    features.update(f"class {name}" for name, prob in example.classes.items() if prob >= 0.5)
    return features | {f"relation {link.label}" for link in example.relations or ()}


def _greedy_cover(
    features: Sequence[Collection[str]],
    lengths: Sequence[int],
    totals: Mapping[str, float],
    count: int,
    repeat: float,
) -> list[int]:
    """Return the indexes of the `count` sentences whose features are worth most for their length.

    totals: A feature is worth the square root of its total.
    repeat: The share of that worth which is left, each time a chosen sentence has the feature.
    """
    worths = {feature: total**0.5 for feature, total in totals.items()}

    def worth(number: int) -> float:
        return sum(map(worths.__getitem__, features[number])) / (lengths[number] + OVERHEAD)

    waiting = sorted((-worth(number), number) for number in range(len(features)))
    chosen: list[int] = []
    while waiting and len(chosen) < count:
        _, number = heapq.heappop(waiting)
        # Lazy greedy selection: a sentence's worth only falls, so only the top one is updated.
        if waiting and (now := -worth(number)) > waiting[0][0]:
            heapq.heappush(waiting, (now, number))
            continue
        chosen.append(number)
        for feature in features[number]:
            worths[feature] *= repeat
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
