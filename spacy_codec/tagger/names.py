"""Local names. Translated news has few, so a tagger learns them from the language's own text."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, groupby, pairwise

import numpy as np

from ..projection.record import ENTS
from .examples import Example, Mark
from .layers import Layer
from .network import Tagged

Words = tuple[str, ...]
Names = Mapping[tuple[str, int], Sequence[Words]]  # By label and length.

MOST_TEXTS = 10_000  # The tagger reads no more than these.
POOLED = 0.7  # The share of a capitalised word's label that its other uses decide.
ORDINARY = 3.0  # By how much the log-odds of `O` rise for a title, or a word that is often small.
LIKELY, SURE = 0.5, 0.7  # For a span to be taught as such, and a word as `O`.
NAMES = False
SWAPPED = 0.15  # The share of the corpus's names that give way to local ones.


class Capitals:
    """How a text uses capitals. In a script that has none, no word is a name or a title to it."""

    def __init__(self, texts: Sequence[Words]) -> None:
        self.small = Counter(word for words in texts for word in words if not _has_capital(word))
        self.large, self._continuing = Counter[str](), Counter[str]()
        self._followers: dict[str, set[str]] = defaultdict(set)
        for words in texts:
            for number, (before, word) in enumerate(pairwise(words)):
                if _has_capital(word):
                    self.large[word.lower()] += 1
                    if _has_capital(before):
                        self._followers[before.lower()].add(word)
                        self._continuing[word.lower()] += number > 0

    def is_ordinary(self, word: str) -> bool:
        """Whether it is often written small, or is a title: it opens many different names."""
        word = word.lower()
        opens = self._continuing[word] < 0.2 * self.large[word]
        is_title = opens and len(self._followers.get(word, ())) >= 5
        return is_title or self.small[word] > 0.15 * self.large[word]

    def is_name(self, word: str) -> bool:
        return _has_capital(word) and self.large[word.lower()] > 0 and not self.is_ordinary(word)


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


def self_labelled(
    texts: Sequence[Words], tagged: Sequence[Tagged], layers: Sequence[Layer]
) -> list[Example]:
    """The tagger's own labels, mended by what the whole text shows."""
    capitals, uses = Capitals(texts), defaultdict(list)
    for words, each in zip(texts, tagged, strict=True):
        for word, scores in zip(words, each.scores[0], strict=True):
            if _has_capital(word):
                uses[word].append(_by_label(np.exp(scores)))
    usual = {word: np.mean(chances, 0) for word, chances in uses.items()}
    examples = []
    for words, each in zip(texts, tagged, strict=True):
        chances = np.exp(each.scores[0].astype(float)) + 1e-12
        for word, own in zip(words, chances, strict=True):
            if word in usual:
                own *= np.repeat(1 - POOLED + POOLED * usual[word] / _by_label(own), 2)[1:]
                own[0] *= np.exp(ORDINARY * capitals.is_ordinary(word))
        scores = [np.log(chances / chances.sum(1, keepdims=True)), *each.scores[1:]]
        marks = list(chain(*map(Layer.decode, layers, scores)))
        is_sure = Tagged(marks, scores).outside >= SURE
        unknown = (n for n, word in enumerate(words) if not is_sure[n] or (NAMES and capitals.is_name(word)))
        likely = (mark._replace(score=1.0) for mark in marks if mark.score >= LIKELY)
        examples.append(Example(words, tuple(likely), tuple(unknown)))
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
        is_capitalised = all(map(_has_capital, example.name(mark)))
        is_alone = mark.group == ENTS and all(covering[n] == 1 for n in mark.words)
        return is_alone and (is_capitalised or not only_capitalised)

    for mark in filter(is_open, example.marks):
        if (others := names.get((mark.label, len(mark.words)))) and chance.random() < share:
            words[mark.start : mark.end] = chance.choice(others)
    return example._replace(words=tuple(words))


def _has_capital(word: str) -> bool:
    return word != word.lower()


def _by_label(chances: np.ndarray) -> np.ndarray:
    """From the probabilities of the tags, those of `O` and of each label."""
    return np.r_[chances[0], chances[1::2] + chances[2::2]]
