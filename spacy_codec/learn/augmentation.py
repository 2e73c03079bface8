"""More varied examples from the same labels: other names, and other case."""

import random
from collections import defaultdict
from collections.abc import Sequence

from .examples import ENTS, Example

LOWER_CASED = 0.1  # The share of examples that get a lower-case copy.
INVENTED = 0.25  # The share of the corpus's names that are replaced by invented ones.


def with_lower_case(examples: Sequence[Example], rng: random.Random) -> list[Example]:
    """Add lower-case copies of some examples.

    They also stand for text in capitals, since both are truecased before they are read.
    """
    chosen = (example for example in examples if rng.random() < LOWER_CASED)
    lowered = ((example, tuple(word.lower() for word in example.words)) for example in chosen)
    copies = (example._replace(words=words) for example, words in lowered if words != example.words)
    return [*examples, *copies]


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
