"""Excerpts of a question's context."""

import random

import pytest

from spacy_codec.learn.augmentation import EXCERPT_WORDS, excerpts
from spacy_codec.learn.examples import Example, Question, WordSpan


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
