"""More varied examples from the same labels: other names, other case, and shorter contexts."""

import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .examples import ENTS, Example, Question, WordSpan

LOWER_CASED = 0.1  # The share of examples that get a lower-case copy.
INVENTED = 0.25  # The share of the corpus's names that are replaced by invented ones.
EXCERPT_WORDS = 35  # The fewest words in an excerpt of a question's context.
SENTENCE_ENDS = frozenset(".!?。！？।።؟")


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


def with_swapped_spans(
    examples: Sequence[Example], share: float, rng: random.Random
) -> list[Example]:
    """Replace this share of the spans by others of their type, from examples in their language.

    A model that learns its own labels back learns little, unless it meets them in new contexts.
    """
    donors = defaultdict(list)
    for example in examples:
        for span in _swappable(example):
            donors[example.lang, span.type].append((example, span))

    def swapped(example: Example) -> Example:
        for span in reversed(_swappable(example)):
            if rng.random() < share:
                example = _replaced(example, span, *rng.choice(donors[example.lang, span.type]))
        return example

    return list(map(swapped, examples))


def _swappable(example: Example) -> list[WordSpan]:
    """Return an example's spans in order, or none if they overlap or other labels rest on them."""
    spans = sorted(example.spans)
    overlaps = any(first.end > second.start for first, second in pairwise(spans))
    return [] if overlaps or example.relations or example.questions or example.masked else spans


def _replaced(example: Example, old: WordSpan, donor: Example, new: WordSpan) -> Example:
    """Return the example with the donor's span in place of `old`, and with its soft labels."""

    def moved(position: int) -> int:
        return position + len(new.words) - len(old.words) if position >= old.end else position

    probs = example.tag_probs
    if probs is not None and donor.tag_probs is not None:
        probs = np.r_[probs[: old.start], donor.tag_probs[new.start : new.end], probs[old.end :]]
    return example._replace(
        words=example.words[: old.start] + donor.text_of(new) + example.words[old.end :],
        spans=tuple(x._replace(start=moved(x.start), end=moved(x.end)) for x in example.spans),
        tag_probs=probs,
        breaks=tuple(map(moved, example.breaks)),
        joined=(),
    )


def excerpts(examples: Sequence[Example], rng: random.Random) -> list[Example]:
    """Return each question with only a few sentences of its context, which hold the answer.

    They teach nearly as much as the whole context, in a fraction of the time.
    """
    asked = ((example, question) for example in examples for question in example.questions)
    shortened = (_excerpt(example, question, rng) for example, question in asked)
    return [example for example in shortened if example]


def _excerpt(example: Example, question: Question, rng: random.Random) -> Example | None:
    """Return the answer's sentences and some neighbours, or None if that leaves nothing out."""
    if len(words := example.words) <= EXCERPT_WORDS:
        return None
    starts = [0, *(n for n, word in enumerate(words[:-1], 1) if word in SENTENCE_ENDS)]
    edges, answers = [*starts, len(words)], question.answers[:1]
    # A question without an answer has none in any sentence.
    kept = answers[0].words if answers else [rng.randrange(len(words))]
    first, last = bisect_right(starts, kept[0]) - 1, bisect_right(starts, kept[-1])
    while edges[last] - edges[first] < EXCERPT_WORDS:
        if first > 0 and (last == len(starts) or rng.random() < 0.5):
            first -= 1
        else:
            last += 1
    start, end = edges[first], edges[last]
    if end - start == len(words):
        return None
    moved = tuple(x._replace(start=x.start - start, end=x.end - start) for x in answers)
    questions = (question._replace(answers=moved),)
    return Example(words[start:end], questions=questions, lang=example.lang, origin=example.origin)
