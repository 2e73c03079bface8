"""Local names. Translated news has few, so a tagger learns them from the language's own text."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ..projection.record import ENTS
from .examples import Example
from .gazetteer import Capitals
from .network import Tagged

Words = tuple[str, ...]
Names = Mapping[tuple[str, int], Sequence[Words]]  # By label and length.

LIKELY, SURE = 0.4, 0.7  # For a span to be taught as such, and a word as `O`.
AGREED = 0.6  # A name is mined if more than this share of its uses have one label.
SWAPPED = 0.5  # The share of the corpus's names that give way to local ones.


def self_labelled(texts: Sequence[Words], tagged: Sequence[Tagged]) -> list[Example]:
    """The tagger's own labels, where it is sure. A word that is written as a name is never `O`.

    Otherwise it would be taught the very names that it misses as no names.
    """
    capitals, examples = Capitals(texts), []
    for words, each in zip(texts, tagged, strict=True):
        is_unknown = (each.outside < SURE) | list(map(capitals.is_name, words))
        likely = (mark._replace(score=1.0) for mark in each.marks if mark.score >= LIKELY)
        examples.append(Example(words, tuple(likely), tuple(np.flatnonzero(is_unknown).tolist())))
    return examples


def with_mined(
    corpus: Sequence[Example], labelled: Sequence[Example], chance: random.Random
) -> list[Example]:
    """Some of the corpus, with names that the tagger found in the text and labelled alike."""
    votes: dict[Words, Counter] = defaultdict(Counter)
    for example in labelled:
        for mark in (mark for mark in example.marks if mark.group == ENTS):
            votes[example.name(mark)][mark.label] += 1
    names = defaultdict(list)
    for name, labels in votes.items():
        [(label, count)] = labels.most_common(1)
        if count > AGREED * labels.total():
            names[label, len(name)].append(name)
    sample = chance.sample(corpus, min(len(corpus), max(len(labelled), 1000)))
    return [swapped(example, names, chance) for example in sample]


def swapped(example: Example, names: Names, chance: random.Random) -> Example:
    """With some of its entities replaced by names of as many words, so that nothing moves."""
    words, covering = list(example.words), Counter(n for x in example.marks for n in x.words)
    for mark in example.marks:
        is_alone = mark.group == ENTS and all(covering[n] == 1 for n in mark.words)
        others = names.get((mark.label, len(mark.words)))
        if is_alone and others and chance.random() < SWAPPED:
            words[mark.start : mark.end] = chance.choice(others)
    return example._replace(words=tuple(words))
