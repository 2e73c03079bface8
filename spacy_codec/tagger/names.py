"""Local names. Translated news has few, so a tagger learns them from the language's own text."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from ..projection.record import ENTS
from .examples import Example, Mark
from .gazetteer import Capitals, has_capital
from .network import Tagged

Words = tuple[str, ...]
Names = Mapping[tuple[str, int], Sequence[Words]]  # By label and length.

LIKELY, SURE = 0.4, 0.7  # For a span to be taught as such, and a word as `O`.
SWAPPED, MINED = 0.3, 0.5  # The shares of the corpus's names that give way to local ones.


def with_capitalised(
    corpus: Sequence[Example], texts: Sequence[Words], chance: random.Random
) -> list[Example]:
    """The corpus, with some names replaced by capitalised runs of the text, whatever those name.

    It takes no tagger, and teaches that words which look like these can be names at all.
    """
    capitals, runs = Capitals(texts), defaultdict(set)
    for words in texts:
        for name in (tuple(run) for is_name, run in groupby(words, capitals.is_name) if is_name):
            runs[len(name)].add(name)
    listed = {length: sorted(names) for length, names in runs.items()}
    sizes = {(x.label, len(x.words)) for example in corpus for x in example.marks}
    names = {(label, size): listed.get(size, ()) for label, size in sizes}
    return [swapped(example, names, SWAPPED, chance, only_capitalised=True) for example in corpus]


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
            votes[example.name(mark)].update({mark.label: mark.score})
    names = defaultdict(list)
    for name, labels in votes.items():
        [(label, weight)] = labels.most_common(1)
        if weight >= 0.7 and weight > 0.6 * labels.total():
            names[label, len(name)].append(name)
    sample = chance.sample(corpus, min(len(corpus), max(len(labelled), 1000)))
    return [swapped(example, names, MINED, chance) for example in sample]


def swapped(
    example: Example,
    names: Names,
    share: float,
    chance: random.Random,
    only_capitalised: bool = False,
) -> Example:
    """With this share of its entities replaced by names of as many words, so that nothing moves."""
    words, covering = list(example.words), Counter(n for x in example.marks for n in x.words)

    def is_open(mark: Mark) -> bool:
        is_capitalised = all(map(has_capital, example.name(mark)))
        is_alone = mark.group == ENTS and all(covering[n] == 1 for n in mark.words)
        return is_alone and (is_capitalised or not only_capitalised)

    for mark in filter(is_open, example.marks):
        if (others := names.get((mark.label, len(mark.words)))) and chance.random() < share:
            words[mark.start : mark.end] = chance.choice(others)
    return example._replace(words=tuple(words))
