"""Which sentences are most worth labelling."""

import heapq
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .network import Tagged

SHORT = 10  # Any sentence takes about as long to judge as one that has so many more words.


def most_informative(
    texts: Sequence[Sequence[str]], tagged: Sequence[Tagged], count: int
) -> list[int]:
    """Those that cover most of the tagger's doubt for their length. A word's counts only once."""
    doubt: Counter = Counter()
    for words, (_, scores) in zip(texts, tagged, strict=True):
        sure = np.exp(sum(layer.max(1) for layer in scores))
        for word, chance in zip(words, sure.tolist(), strict=True):
            doubt[word.lower()] += max(1 - chance, 0)

    def worth(number: int) -> float:
        words = sorted({word.lower() for word in texts[number]})
        return sum(doubt[word] ** 0.5 for word in words) / (len(texts[number]) + SHORT)

    waiting = sorted((-worth(number), number) for number in range(len(texts)))
    chosen: list[int] = []
    while waiting and len(chosen) < count:
        _, number = heapq.heappop(waiting)
        if waiting and (now := -worth(number)) > waiting[0][0]:  # A worth only ever falls.
            heapq.heappush(waiting, (now, number))
            continue
        chosen.append(number)
        for word in texts[number]:
            doubt[word.lower()] = 0
    return chosen
