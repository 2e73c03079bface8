"""Local names. Translated news has few, so a tagger learns them from the language's own text."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, groupby

import numpy as np

from ..projection.record import ENTS
from .examples import Example, Mark
from .layers import Layer
from .network import Tagged

Words = tuple[str, ...]
Names = Mapping[tuple[str, int], Sequence[Words]]  # By label and length.

MOST_TEXTS = 10_000  # The tagger reads no more than these.
EAGER = 1.0  # By how much the log-odds of `O` fall for a word that is written as names are.
POOLED = 0.7  # The share of such a word's label that its other uses decide.
LIKELY, SURE = 0.5, 0.9  # For a span to be taught as such, and a word as `O`.


class Capitals:
    """Which words the text writes as names, apart from those that the corpus has as `O`."""

    def __init__(self, texts: Sequence[Words], corpus: Sequence[Example]) -> None:
        self._lead: Counter[str] = Counter()  # Of capitals, where they do not start a text.
        for word in chain.from_iterable(words[1:] for words in texts):
            self._lead[word.lower()] += 1 if word != word.lower() else -1
        self._outside: Counter[str] = Counter()
        for example in corpus:
            votes = dict.fromkeys(example.unknown, 0) | {
                n: -1 for x in example.marks for n in x.words
            }
            for number, word in enumerate(example.words):
                self._outside[word.lower()] += votes.get(number, 1)

    def __call__(self, words: Words) -> list[bool]:
        lowered = ((word, word.lower()) for word in words)
        return [a != b and self._lead[b] > 0 >= self._outside[b] for a, b in lowered]


def with_capitalised(
    corpus: Sequence[Example], texts: Sequence[Words], chance: random.Random, share: float = 0.15
) -> list[Example]:
    """The corpus, with some names replaced by capitalised runs of the text, whatever those name.

    It takes no tagger, and teaches that words which look like these can be names at all.
    """
    capitals, runs = Capitals(texts, corpus), defaultdict(set)
    for words in texts:
        for is_name, run in groupby(zip(capitals(words), words, strict=True), lambda x: x[0]):
            if is_name:
                name = tuple(word for _, word in run)
                runs[len(name)].add(name)
    listed = {length: sorted(names) for length, names in runs.items()}
    sizes = {(x.label, len(x.words)) for example in corpus for x in example.marks}
    names = {(label, size): listed.get(size, ()) for label, size in sizes}
    return [swapped(example, names, share, chance, only_capitalised=True) for example in corpus]


def self_labelled(
    texts: Sequence[Words],
    tagged: Sequence[Tagged],
    layers: Sequence[Layer],
    corpus: Sequence[Example],
) -> list[Example]:
    """The tagger's own labels, where it is sure. Its misses must not be taught as `O`.

    So a word that is written as a name is never `O`, and leans to its label in the whole text.
    """
    is_name = list(map(Capitals(texts, corpus), texts))
    uses = defaultdict(list)
    for words, flags, each in zip(texts, is_name, tagged, strict=True):
        for number in np.flatnonzero(flags):
            uses[words[number].lower()].append(_by_label(np.exp(each.scores[0][number])))
    usual = {word: np.mean(chances, 0) for word, chances in uses.items()}
    examples = []
    for words, flags, each in zip(texts, is_name, tagged, strict=True):
        chances = np.exp(each.scores[0].astype(float)) + 1e-12
        for number in np.flatnonzero(flags):
            own = _by_label(chances[number])
            factors = 1 - POOLED + POOLED * usual[words[number].lower()] / own
            chances[number] *= np.repeat(factors, 2)[1:]
            chances[number, 0] *= np.exp(-EAGER)
        scores = [np.log(chances / chances.sum(1, keepdims=True)), *each.scores[1:]]
        marks = list(chain(*map(Layer.decode, layers, scores)))
        is_unknown = (Tagged(marks, scores).outside < SURE) | flags
        likely = tuple(mark for mark in marks if mark.score >= LIKELY)
        examples.append(Example(words, likely, tuple(np.flatnonzero(is_unknown).tolist())))
    return examples


def with_mined(
    corpus: Sequence[Example],
    labelled: Sequence[Example],
    chance: random.Random,
    share: float = 0.5,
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
    return [swapped(example, names, share, chance) for example in sample]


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
        is_capitalised = all(word != word.lower() for word in example.name(mark))
        is_alone = mark.group == ENTS and all(covering[n] == 1 for n in mark.words)
        return is_alone and (is_capitalised or not only_capitalised)

    for mark in filter(is_open, example.marks):
        if (others := names.get((mark.label, len(mark.words)))) and chance.random() < share:
            words[mark.start : mark.end] = chance.choice(others)
    return example._replace(words=tuple(words))


def _by_label(chances: np.ndarray) -> np.ndarray:
    """From the probabilities of the tags, those of `O` and of each label."""
    return np.r_[chances[0], chances[1::2] + chances[2::2]]
