"""The searches against brute force, and the pairing of sentences."""

import random
from itertools import combinations, product

import numpy as np
import pytest
import torch

from spacy_codec.models.model import Encoded
from spacy_codec.projection.baselines.markers import bracket, unbracket
from spacy_codec.projection.baselines.paper import Paper
from spacy_codec.projection.method import Candidate
from spacy_codec.projection.resolve import assign
from spacy_codec.settings import Settings
from spacy_codec.text.pairing import pair_sentences
from spacy_codec.text.texts import SentencePair
from spacy_codec.text.words import find_words

WORDS = ["Der", "Zug", "Berlin", "Anna", "quickly", "und", ",", "1987", "北京", "(x)", "🎉"]


def random_job(rng, direction):
    source, target = (" ".join(rng.choices(WORDS, k=rng.randint(1, 5))) for _ in range(2))
    span = rng.choice(find_words(source))
    return Encoded(SentencePair(source, [span], target, find_words(target)), direction), span


def brute_force(pair, span):
    """The score of every way to mark a run of words, by a plain forward pass."""
    direction, scores = pair.direction, {}
    prefix, eos = direction.prefixes.target, pair.vocabulary.eos
    for first, last in product(set(pair.first.tolist()), set(pair.last.tolist())):
        if first < last:
            ids = torch.tensor(
                [*prefix, *pair.vocabulary.with_markers(pair.target.ids, first, last), eos]
            )
            logits = direction.model.module(
                input_ids=torch.tensor([pair.marked(span)]), decoder_input_ids=ids[None, :-1]
            ).logits[0]
            chosen = logits.log_softmax(-1).gather(1, ids[1:, None])
            scores[first, last] = chosen[len(prefix) - 1 :].sum().item()
    return scores


@pytest.mark.parametrize("family", ["nllb", "marian", "t5"])
@pytest.mark.parametrize(("k", "batch"), [(1, 16), (3, 1), (5, 4)])
@torch.inference_mode()
def test_exact_search_returns_brute_forces_top_k(checkpoint, family, k, batch):
    rng = random.Random(f"{family} {k}")
    exact = {"method": "exact", "method_config": {"k": k, "batch": batch}}
    method = Paper(Settings(model=checkpoint(family), device="cpu", precision="float32", **exact))
    jobs = [random_job(rng, method.direction) for _ in range(6)]
    found = method.top_k(jobs)
    for job, hypotheses in zip(jobs, found, strict=True):
        scores = brute_force(*job)
        best = sorted(scores.values(), reverse=True)[:k]
        assert len({each.markers for each in hypotheses}) == len(best)
        np.testing.assert_allclose([each.scores[-1] for each in hypotheses], best, atol=1e-3)
        np.testing.assert_allclose([scores[each.markers] for each in hypotheses], best, atol=1e-3)


def gain(choice):
    chosen = [each for each in choice if each]
    overlap = any(a.start < b.end and b.start < a.end for a, b in combinations(chosen, 2))
    return -1 if overlap else sum(each.gain for each in chosen)


def test_assignment_equals_brute_force():
    rng = random.Random(0)

    def candidate():
        start = rng.randrange(10)
        return Candidate(start, start + rng.randint(1, 4), 0.5, rng.uniform(-0.2, 1))

    for _ in range(300):
        spans = [[candidate() for _ in range(rng.randint(0, 3))] for _ in range(rng.randint(0, 5))]
        chosen = assign(spans)
        assert all(c is None or c in options for c, options in zip(chosen, spans, strict=True))
        best = max(map(gain, product(*([*options, None] for options in spans))))
        assert gain(chosen) == pytest.approx(best)


ENGLISH = [
    "The treaty was signed in Lisbon in 2007.",
    "It took two years to ratify, and Ireland had to vote on it twice before it could apply.",
    "Why?",
    "Voters feared for their taxes.",
    "They also feared for their neutrality.",
    "Today the treaty is rarely discussed in Dublin.",
]
GERMAN = [
    "Der Vertrag wurde 2007 in Lissabon unterzeichnet.",
    "Die Ratifizierung dauerte zwei Jahre.",
    "Irland musste zweimal darüber abstimmen, bevor er gelten konnte.",
    "Warum?",
    "Die Wähler fürchteten um ihre Steuern und auch um ihre Neutralität.",
    "Heute wird in Dublin kaum noch über den Vertrag gesprochen.",
]


def shapes(source, target, size=lambda text: len(text) / 1000):
    pairs = pair_sentences(source, target, size)
    for side, sentences in enumerate((source, target)):
        assert [index for pair in pairs for index in pair[side]] == list(range(len(sentences)))
    return [(len(actual), len(expected)) for actual, expected in pairs]


def test_sentences_pair_one_to_two_and_two_to_one():
    wanted = [(1, 1), (1, 2), (1, 1), (2, 1), (1, 1)]
    assert shapes(ENGLISH, GERMAN) == wanted
    assert shapes(GERMAN, ENGLISH) == [(b, a) for a, b in wanted]


def test_pairing_covers_texts_that_do_not_match():
    assert shapes([], []) == []
    assert shapes(ENGLISH[:2], []) == [(1, 0)] * 2
    assert shapes([], GERMAN[:2]) == [(0, 1)] * 2
    assert (0, 1) in shapes(ENGLISH[:1], GERMAN * 20)
    assert (1, 0) in shapes(ENGLISH * 20, GERMAN[:1])
    assert max(map(max, shapes(ENGLISH, GERMAN, lambda text: 0.5))) == 1


def test_brackets_go_in_and_come_out():
    marked = bracket("Anna [x] met New York", [(0, 4), (13, 21), (17, 21)])
    assert marked == "[ Anna ] (x) met [ New York ]"
    assert unbracket(marked) == ("Anna (x) met New York", [(0, 4), (13, 21)])
    assert unbracket("Anna ] traf [Bo]") == ("Anna traf Bo", [(10, 12)])
