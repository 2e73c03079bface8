"""Excerpts of a question's context, and swapped spans."""

import random

import numpy as np
import pytest

from spacy_codec.learn.augmentation import EXCERPT_WORDS, excerpts, with_swapped_spans
from spacy_codec.learn.examples import Example, Question, Relation, WordSpan


def paragraph(rng, sentences):
    lengths = [rng.randint(3, 30) for _ in range(sentences)]
    return tuple(
        word
        for number, length in enumerate(lengths)
        for word in (*(f"{number}-{n}" for n in range(length)), rng.choice(".?。"))
    )


@pytest.mark.parametrize("seed", range(20))
def test_an_excerpt_is_whole_sentences_around_the_same_answer(seed):
    rng = random.Random(seed)
    words = paragraph(rng, 12)
    starts = [0, len(words) - 4, *rng.sample(range(len(words) - 4), 5)]
    answers = [WordSpan(start, start + 4, "ANSWER") for start in starts]
    questions = tuple(Question(str(n), ("Who",), (x,)) for n, x in enumerate(answers))
    whole = Example(words, questions=questions, lang="de")
    for excerpt, answer in zip(excerpts([whole], rng), answers, strict=True):
        [question] = excerpt.questions
        assert excerpt.text_of(question.answers[0]) == whole.text_of(answer)
        assert EXCERPT_WORDS <= len(excerpt.words) < len(words) and excerpt.lang == "de"
        assert " ".join(excerpt.words) in " ".join(words)
        assert excerpt.words[0].endswith("-0") and excerpt.words[-1] in ".?。"


def test_an_unanswerable_question_stays_unanswerable():
    rng, question = random.Random(0), Question("who", ("Who",))
    [excerpt] = excerpts([Example(paragraph(rng, 12), questions=(question,))], rng)
    assert excerpt.questions == (question,)


@pytest.mark.parametrize("words", [("Ann", ".", "Max", "."), ("Ann",) * 100])
def test_a_short_context_or_a_single_sentence_has_no_excerpt(words):
    question = Question("who", ("Who",), (WordSpan(0, 1, "ANSWER"),))
    assert excerpts([Example(words, questions=(question,))], random.Random(0)) == []


def named(rng, lang):
    """Return an example whose words say their language and label, as its soft labels do."""
    words, spans = [], []
    for label in rng.choices(["O", "PER", "LOC"], k=6):
        start = len(words)
        words += [f"{lang} {label} {rng.random()}" for _ in range(rng.randint(1, 3))]
        spans += [WordSpan(start, len(words), label)] * (label != "O")
    probs = np.array([[float(word.split()[2])] for word in words])
    return Example(tuple(words), tuple(spans), tag_probs=probs, lang=lang)


@pytest.mark.parametrize("seed", range(10))
def test_a_swapped_span_has_the_same_label_and_language_and_its_own_probabilities(seed):
    rng = random.Random(seed)
    examples = [named(rng, lang) for lang in ("de", "sw") * 10]
    swapped = with_swapped_spans(examples, 0.5, rng)
    assert [x.words for x in swapped] != [x.words for x in examples]
    for new, old in zip(swapped, examples, strict=True):
        labels = {word: span.label for span in new.spans for word in span.words}
        assert [span.label for span in new.spans] == [span.label for span in old.spans]
        assert [word.split() for word in new.words] == [
            [old.lang, labels.get(number, "O"), str(prob)]
            for number, [prob] in enumerate(new.tag_probs.tolist())
        ]


def test_spans_that_overlap_or_are_related_are_not_swapped():
    spans = WordSpan(0, 1, "PER"), WordSpan(1, 2, "PER")
    nested = Example(("Ann", "Lee"), (*spans, WordSpan(0, 2, "PER", "nested")))
    related = Example(("Max", "Eve"), spans, relations=(Relation(0, 1, "knows"),))
    examples = [nested, related, Example(("Bob", "Tom"), spans)]
    assert with_swapped_spans(examples, 1, random.Random(0))[:2] == [nested, related]
