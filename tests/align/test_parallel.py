"""The check for non-parallel pairs flags only on evidence that is strong enough."""

import json
import random
from pathlib import Path

import invented
import numpy as np
import pytest
from review.guesses import codec
from tiny import ENCODER

from spacy_codec.align import Links, parallel
from spacy_codec.text.texts import SentencePair

SAMPLES = Path(__file__).parents[2] / "project/samples"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(name):
    return (SAMPLES / name).read_text("utf-8").splitlines()


def flagged(sources, targets, options, spans=False):
    """Return the numbers, from 0, of the pairs that `project` calls no translation."""
    first_words = ([{"start": 0, "end": text.index(" "), "label": "X"}] * spans for text in sources)
    records = ({"text": x, "spans": own} for x, own in zip(sources, first_words, strict=True))
    Path("en.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("onto.txt").write_text("\n".join(targets), "utf-8")
    codec(f"project en.jsonl out.spacy --onto onto.txt {options}")
    listed = Path("out.spacy.flagged.jsonl")
    flags = map(json.loads, listed.read_text("utf-8").splitlines() if listed.exists() else ())
    return [flag["record"] - 1 for flag in flags if flag["reason"] == "not_a_translation"]


@pytest.mark.parametrize("size", [1, 10, 30])
@pytest.mark.parametrize("aligners", ["lexicon", "encoder", "lexicon,encoder", "model"])
def test_aligners_that_hardly_know_the_language_flag_no_translation(aligners, size, tiny_nllb):
    pairs = lines("en-parallel.txt")[:size], lines("sw-parallel.txt")[:size]
    options = f"--to sw --evidence {aligners} --encoder {ENCODER} --model {tiny_nllb}"
    assert flagged(*pairs, options, spans=True) == []


@pytest.mark.parametrize("spans", [False, True])
def test_an_encoder_that_knows_it_finds_wrong_pairs_with_spans_or_without(spans):
    sources, targets = lines("en-parallel.txt"), lines("de-parallel.txt")
    wrong = range(0, 30, 6)
    for number in wrong:
        targets[number] = targets[(number + 15) % 30]
    found = flagged(sources, targets, "--to de --evidence lexicon,encoder", spans)
    assert len(found) >= 3 and set(found) <= set(wrong)


def test_a_lexicon_finds_wrong_pairs_once_it_has_learned_the_words():
    sources, targets, *_ = map(list, zip(*invented.corpus(200), strict=True))
    wrong = range(5, 200, 20)
    for number in wrong:
        targets[number] = targets[number + 7]
    found = flagged(sources, targets, "--to luo --evidence lexicon")
    assert found and set(found) <= set(wrong)


class KnownStrengths:
    """An aligner that links each pair as strongly as it is told, and notes which it has seen."""

    def __init__(self, strengths):
        self.strengths, self.seen = strengths, set()

    def links(self, pairs):
        self.seen.update(pair.source for pair in pairs)
        matrices = (np.full((1, 1), self.strengths[pair.source]) for pair in pairs)
        return [Links([(0, 4)], [(0, 4)], {"forward": link, "back": link}) for link in matrices]


def test_stopping_early_changes_no_verdict_and_saves_alignments(monkeypatch):
    batch = [SentencePair("word " * size, (), "Wort " * size, ()) for size in range(5, 37)]
    verdicts, aligned = [], []
    for seed in range(40):
        rng = random.Random(seed)
        strengths = {pair.source: rng.uniform(0.05, 1.2) for pair in batch}
        suspects, results = rng.sample(batch, 2), []
        for step in (parallel.REFERENCE_PAIRS, 5):
            monkeypatch.setattr(parallel, "REFERENCE_STEP", step)
            aligner = KnownStrengths(strengths)
            results.append(parallel.non_parallel(suspects, batch, aligner))
        assert results[0] == results[1]
        verdicts += results[1]
        aligned.append(len(aligner.seen))
    assert set(verdicts) == {True, False} and np.mean(aligned) < 0.8 * len(batch)
