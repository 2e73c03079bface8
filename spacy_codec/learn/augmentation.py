"""More varied examples from the same labels: other names, and other case."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from .examples import ENTS, Example, Words

LOWER_CASED = 0.1  # The share of examples that are also taught in lower case.
INVENTED = 0.25  # The share of the corpus's names that give way to invented ones,
SWAPPED = 0.5  # and to those of the unlabelled text.
AGREED = 0.6  # A name from that text is used if more than this share of its uses have one label.
MOST_REPLAYED = 10_000


def with_lower_case(examples: Sequence[Example], rng: random.Random) -> list[Example]:
    """Add lower-case copies of some examples. Text in capitals is read just as those are."""
    chosen = (example for example in examples if rng.random() < LOWER_CASED)
    lowered = ((example, tuple(word.lower() for word in example.words)) for example in chosen)
    return [*examples, *(x._replace(words=words) for x, words in lowered if words != x.words)]


def with_invented_names(corpus: Sequence[Example], rng: random.Random) -> list[Example]:
    """Replace some entities' capitalised words by ordinary words of the language, capitalised.

    Nearly all the names in a translation are foreign, so a model would learn that a word which
    looks native is no name.
    """
    ordinary: dict[str, set[str]] = defaultdict(set)
    for example in corpus:
        ordinary[example.lang].update(x for x in example.words if len(x) > 3 and x.islower())
    pools = {lang: sorted(words) for lang, words in ordinary.items() if len(words) >= 1000}

    def invented(example: Example) -> Example:
        words, pool = list(example.words), pools[example.lang]
        for span in example.spans:
            if span.group == ENTS and rng.random() < INVENTED:
                for at in (at for at in span.words if words[at].istitle()):
                    words[at] = rng.choice(pool).capitalize()
        return example._replace(words=tuple(words))

    return [invented(example) if example.lang in pools else example for example in corpus]


def with_local_names(
    corpus: Sequence[Example], labelled: Sequence[Example], rng: random.Random
) -> list[Example]:
    """Return some of the corpus, with names that the model found in the text and labelled alike."""
    votes: dict[tuple[str, Words], Counter] = defaultdict(Counter)
    for example in labelled:
        for span in (span for span in example.spans if span.group == ENTS):
            votes[example.lang, example.text_of(span)][span.label] += 1
    names = defaultdict(list)
    for (lang, name), labels in votes.items():
        [(label, uses)] = labels.most_common(1)
        if uses > AGREED * labels.total():
            names[lang, label, len(name)].append(name)
    return [_swapped(x, names, rng) for x in rng.sample(corpus, min(len(corpus), MOST_REPLAYED))]


def _swapped(
    example: Example, names: Mapping[tuple[str, str, int], Sequence[Words]], rng: random.Random
) -> Example:
    """Return it with some entities replaced by names of as many words, so that nothing moves."""
    words, covering = list(example.words), Counter(n for x in example.spans for n in x.words)
    for span in example.spans:
        is_alone = span.group == ENTS and all(covering[n] == 1 for n in span.words)
        others = names.get((example.lang, span.label, len(span.words)))
        if is_alone and others and rng.random() < SWAPPED:
            words[span.start : span.end] = rng.choice(others)
    return example._replace(words=tuple(words))
