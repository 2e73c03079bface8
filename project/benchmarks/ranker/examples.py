"""The ranker's training examples: each set's spans, under many mixes of aligners.

Nothing here depends on earlier weights.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

import torch
from harness.caching import DiskCachedAligner, behaviour
from harness.gold import FLAN, RUNS, T5
from harness.sets import ParallelSet
from harness.tables import spread

from spacy_codec.align import Aligner, Links
from spacy_codec.align.learning import learn
from spacy_codec.models.batches import by_shape, map_batches
from spacy_codec.models.model import Encoded
from spacy_codec.projection.candidates import Candidates
from spacy_codec.projection.cascade import Cascade, PairState, UncertainSpan, shape_of
from spacy_codec.projection.fitting import LabelledSpans
from spacy_codec.projection.spans import Spans
from spacy_codec.records.record import Range
from spacy_codec.settings import LABSE
from spacy_codec.text.texts import SentencePair

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TWINS, TWIN_LANGUAGES = ("mini-nllb", "mini-nllb-marked"), ("sw", "am", "ta", "th")
CELLS = 100_000  # Fixed here, as batches decide the order of the examples, and so the weights.
FEW = 16  # Pairs in a very small lexicon.
# Each pair comes with the best aligners and with three of these mixes, so that one ranker suits
# all. `own` is a lexicon from the set alone, and `few` is one from a handful of its pairs.
BEST = "lexicon labse"
MIXES = ["lexicon", "lexicon", "own", "few", "labse", "labse", "few labse", "own labse"]
MIXES += ["labse-embedding"] * 2 + [f"{x} labse-embedding" for x in ("lexicon", "own", "few")]
MIXES += ["minilm", "lexicon minilm", "minilm-embedding", "own minilm-embedding"]
WITH_MODEL = [
    "model",
    "model",
    "labse model",
    "few labse model",
    "lexicon model",
    "own labse model",
]
PAIRS_FOR_MODEL = {T5: 150, FLAN: 20}  # The twins are fast, and get 300.


class Example(NamedTuple):
    state: PairState  # A pair, with the links of one mix.
    answers: list[set[Range]]
    kind: str  # "real", "omitted" (a span is cut out) or "mismatched" (a wrong translation).
    mix: str


class Described(NamedTuple):
    """A batch of spans with their features, and the example that each is from."""

    spans: LabelledSpans
    examples: list[Example]


class TinyLexicons(NamedTuple):
    """Links from a lexicon that knows only a few neighbouring pairs."""

    lang: str

    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        found = []
        for group in (pairs[at : at + FEW] for at in range(0, len(pairs), FEW)):
            texts = [(pair.source, pair.target) for pair in group]
            found += learn(texts, ("en", self.lang)).links(group)
        return found


def models_of(dataset: ParallelSet) -> list[str]:
    if dataset.corpus == "MASSIVE" and dataset.lang in TWIN_LANGUAGES:
        return [str(dataset.data.parent / "models" / twin) for twin in TWINS]
    return [model for *where, model in RUNS if where == [dataset.corpus, dataset.lang]]


@cache
def examples(dataset: ParallelSet, model: str | None) -> list[Example]:
    """Return a set's examples. MASSIVE is halved, and a model, being slow, gets a sample."""
    labelled = [(kind, *x) for kind, items in dataset.kinds_of_pair().items() for x in items]
    labelled = labelled[:: 2 if dataset.corpus == "MASSIVE" else 1]
    rng = random.Random(f"{dataset} {model and model.rpartition('/')[2]}")
    if model:
        labelled = spread([x for x in labelled if x[1].spans], PAIRS_FOR_MODEL.get(model, 300))
    found = [
        Example(PairState(pair), answers, kind, mix)
        for kind, pair, answers in labelled
        for mix in (rng.sample(WITH_MODEL, 3) if model else [BEST, *rng.sample(MIXES, 3)])
    ]
    for name, source in _aligners(dataset, model).items():
        states = [x.state for x in found if name in x.mix.split()]
        for state, links in zip(states, source.links([x.pair for x in states]), strict=True):
            state.links[_ROLES.get(name, name)] = links
    return found


_ROLES = dict.fromkeys(("own", "few"), "lexicon") | dict.fromkeys(("labse", "minilm"), "encoder")
_ROLES |= dict.fromkeys(("labse-embedding", "minilm-embedding"), "embedding")


def _aligners(dataset: ParallelSet, model: str | None) -> dict[str, Aligner]:
    set_lexicon = dataset.lexicon(bitext=False)
    sources = {"lexicon": dataset.lexicon(), "own": set_lexicon}
    sources["few"] = DiskCachedAligner(
        dataset.path("few"), TinyLexicons(dataset.lang), behaviour(set_lexicon)
    )
    for short, name in (("labse", LABSE), ("minilm", MINILM)):
        sources[short] = dataset.encoder(name)
        sources[f"{short}-embedding"] = dataset.encoder(name, "embedding")
    return sources | ({"model": dataset.model(model)} if model else {})


def batches(given: Sequence[Example]) -> Iterator[list[Example]]:
    for batch in by_shape([shape_of(example.state) for example in given], CELLS):
        yield [given[index] for index in batch]


def spans_in(batch: Sequence[Example], cascade: Cascade) -> Spans:
    source_spans = [(n, span) for n, x in enumerate(batch) for span in x.state.pair.spans]
    return Spans(cascade.align([example.state for example in batch]), source_spans)


def described(given: Sequence[Example], cascade: Cascade) -> Iterator[Described]:
    for batch in batches([example for example in given if example.answers]):
        shortlist = cascade.shortlist(spans_in(batch, cascade))
        owners = [(example, right) for example in batch for right in example.answers]
        yield _labelled(shortlist, owners)


@torch.inference_mode()
def with_markers(given: Sequence[Example], cascade: Cascade) -> list[Described]:
    """Describe each pair once with the scores of `[`, and its best candidates with both markers."""
    found, direction = [], cascade.direction
    encoded = ((x, Encoded(x.state.pair, direction)) for x in islice(given, 0, None, 3))
    spans = [
        (UncertainSpan(example.state, n, tokens), (example, right))
        for example, tokens in encoded
        for n, right in enumerate(example.answers if tokens.readable else ())
    ]

    def describe(batch: list) -> list:
        uncertain, owners = zip(*batch, strict=True)
        found.extend(_labelled(shortlist, owners) for shortlist in cascade.with_markers(uncertain))
        return batch

    map_batches(describe, spans, lambda span: span[0].tokens.size, direction.model.budget)
    return found


def _labelled(shortlist: Candidates, owners: Sequence[tuple[Example, set[Range]]]) -> Described:
    small = replace(shortlist, values=shortlist.values.half())
    span_examples, answers = zip(*owners, strict=True)
    return Described(LabelledSpans.of(small, answers), list(span_examples))
