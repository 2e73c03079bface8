"""Fitting the ranker that the package ships, and the same without each group of languages."""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from caching import cached
from gold import FLAN, RUNS
from network import train
from sets import Set, every_set
from tables import spread

from spacy_codec.evidence import Links
from spacy_codec.evidence.learning import learn
from spacy_codec.models.batches import map_batches
from spacy_codec.models.model import Encoded
from spacy_codec.pipeline.calibration import Lesson
from spacy_codec.search import fitting
from spacy_codec.search.alignment import Alignment
from spacy_codec.search.fitting import Case
from spacy_codec.search.lattice import Inquiry, Lattice
from spacy_codec.search.ranker import Pool, Ranker, Weights
from spacy_codec.segment.texts import Pair
from spacy_codec.settings import LABSE

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TWINS, TWIN_LANGUAGES = ("mini-nllb", "mini-nllb-marked"), ("sw", "am", "ta", "th")
FOLDS = ("de sw te fa", "es am ja tr", "ro ta zh bn ko", "it th ru hu my", "ar hi vi jv")
# Each pair is shown with the best evidence, and with some of these, so that one ranker suits all.
MIXES = ["lexicon", "lexicon", "own", "few", "labse", "labse", "few labse", "own labse", "minilm"]
MIXES += ["lexicon minilm", "few labse", "own labse"]
WITH_MODEL = ["model"] * 4 + ["labse model", "few labse model", "lexicon model", ""]
OF_PAIRS = ("given", "strength", "length_gap", "spelled_alike")  # How signals of a whole pair end.
# In log-odds, how much rarer omissions and wrong pairs are than among the made-up cases.
RARER = 1.0
FEW = 16  # Pairs in a very small lexicon.


class Shown(NamedTuple):
    case: Case
    mix: str
    kind: str  # "real", "omitted" or "slipped"


def models_of(each: Set) -> list[str]:
    if each.corpus == "MASSIVE" and each.lang in TWIN_LANGUAGES:
        return [str(each.data.parent / "models" / twin) for twin in TWINS]
    return [model for *where, model in RUNS if where == [each.corpus, each.lang]]


def show(each: Set, model: str | None) -> Iterator[Shown]:
    """The set's spans under many mixes of evidence. The present weights make the shortlists."""
    lattice, taught = each.lattice(Ranker.load(), model, prune=0.003), _taught(each, model)
    links = _links(each, lattice, [pair for _, (pair, _) in taught])
    draw, inquiries, about = random.Random(str(each)), [], []
    for n, (kind, (pair, rights)) in enumerate(taught):
        if model:
            with_all = each.corpus != "MASSIVE" or n % 3 == 0
            mixes = [draw.choice(WITH_MODEL), *["lexicon labse model"] * with_all]
        else:
            mixes = ["lexicon labse", *draw.sample(MIXES, 2)]
        for mix in mixes:
            inquiries.append(Inquiry(pair, [links[name][n] for name in mix.split()], [], []))
            alignment = Alignment(pair, inquiries[-1].links)
            for span, right in zip(pair.spans, rights, strict=True):
                about.append((right, mix, kind))
                yield Shown(Case(_small(lattice.shortlist(alignment, span)), right), mix, kind)
    if model:
        for pool, (right, mix, kind) in zip(_marked(lattice, inquiries), about, strict=True):
            yield Shown(Case(_small(pool.shortlist), right), f"{mix} opening", kind)
            yield Shown(Case(_small(pool), right), f"{mix} markers", kind)


def _taught(each: Set, model: str | None) -> list[tuple[str, Lesson]]:
    """MASSIVE would outweigh the other sets, and flan-t5-base is slow, so they give samples."""
    omitted, slipped = each.made_up()
    kinds = {"real": each.lessons(), "omitted": omitted, "slipped": slipped}
    taught = [(kind, lesson) for kind, lessons in kinds.items() for lesson in lessons]
    if model == FLAN:
        return spread(taught, 30)
    return taught[::2] if each.corpus == "MASSIVE" and not model else taught


def _links(each: Set, lattice: Lattice, pairs: list[Pair]) -> dict[str, list[Links]]:
    """`own` is a lexicon from the set alone, and `few` is one from a handful of its pairs."""
    sources = {"lexicon": each.lexicon(), "own": each.lexicon(bitext=False)}
    sources |= {"labse": each.encoder(LABSE), "minilm": each.encoder(MINILM), **lattice.evidence}
    few = []
    for handful in (pairs[at : at + FEW] for at in range(0, len(pairs), FEW)):
        texts = [(pair.source, pair.target) for pair in handful]
        few += learn(texts, ("en", each.lang)).links(handful)
    return {"few": few} | {name: source.links(pairs) for name, source in sources.items()}


@torch.inference_mode()
def _marked(lattice: Lattice, inquiries: list[Inquiry]) -> list[Pool]:
    encoded = [(inquiry, Encoded(inquiry.pair, lattice.direction)) for inquiry in inquiries]
    doubts = [(x, n, tokens) for x, tokens in encoded for n in range(len(x.pair.spans))]
    return map_batches(
        lattice.mark, doubts, lambda doubt: doubt[2].size, lattice.direction.model.budget
    )


def _small(pool: Pool) -> Pool:
    return Pool(pool.ranges, pool.names, pool.values.astype(np.float16))


@cache
def shown(each: Set, model: str | None) -> list[Shown]:
    return cached(each.path("cases", model), lambda: list(show(each, model)))


@cache
def fitted(data: Path, output: Path, without: str) -> Ranker:
    """MAFAND's licence is non-commercial, so no weights are fitted on it."""
    path = output / f"{'-'.join(['weights', *without.split()])}.json"
    if not path.exists():
        sets = [each for each in every_set(data, output) if each.corpus != "MAFAND"]
        path.write_text(
            _readable(_fit([each for each in sets if each.lang not in without.split()]))
        )
    return Ranker.load(json.loads(path.read_text()))


def _fit(sets: list[Set]) -> Ranker:
    every, faithful = [], []
    for each in sets:
        found = [x for model in (None, *models_of(each)) for x in shown(each, model)]
        every += found
        # MASSIVE's translators were free to change a sentence, so its pairs can seem unrelated.
        faithful += found if each.corpus != "MASSIVE" else []
    real = [x.case for x in every if x.kind == "real"]
    made_up = [x.case for x in every if x.kind != "real"]
    ranker = train(real)
    absent = fitting.absent([x.case for x in every if x.kind != "slipped"], ranker)
    unrelated = _unrelated([x for x in faithful if "settled" in x.case.pool.names])
    confidence = fitting.confidence(real[::2] + made_up[::9], ranker)
    return replace(
        ranker, confidence=confidence, absent=_rarer(absent), unrelated=_rarer(unrelated)
    )


def _unrelated(every: list[Shown]) -> Weights:
    rows = []
    for pool in (x.case.pool for x in every):
        signals = {name: pool[name][0] for name in pool.names if name.endswith(OF_PAIRS)}
        rows.append(Pool.of([(0, 0)], signals | {"bias": 1}))
    return fitting.yes_or_no(rows, [x.kind == "slipped" for x in every], {})


def _rarer(weights: Weights) -> Weights:
    return weights | {"bias": round(weights["bias"] - RARER, 3)}


def _readable(ranker: Ranker) -> str:
    """JSON, with a line for each signal of each part."""
    text = json.dumps(ranker.dump(), indent=1)
    return re.sub(r"\[[^]]*]", lambda row: "".join(row[0].split()), text) + "\n"


def held_out(each: Set) -> Ranker:
    without = next((fold for fold in FOLDS if each.lang in fold.split()), "")
    return fitted(each.data, each.output, without)


def main(data: Path, output: Path) -> None:
    fitted(data, output, "")
    print(f"To ship these weights, copy {output / 'weights.json'} to spacy_codec/search/.")


if __name__ == "__main__":
    typer.run(main)
