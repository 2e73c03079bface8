"""Fit the ranker that the package ships, from the data folder alone."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from harness.sets import ParallelSet, every_set
from harness.tables import progress
from torch import Tensor

from spacy_codec.projection import fitting, weights
from spacy_codec.projection.candidates import Candidates, CandidateScorer
from spacy_codec.projection.cascade import Cascade
from spacy_codec.projection.fitting import LabelledSpans, log_probability, logistic_regression
from spacy_codec.projection.method import Method
from spacy_codec.projection.ranker import Ranker, Weights
from spacy_codec.settings import LatticeConfig

from .examples import (
    Described,
    Example,
    batches,
    described,
    examples,
    models_of,
    spans_in,
    with_markers,
)
from .network import train

SHIPPED = Path(weights.__file__).with_name("weights.json")
FOLDS = ("de sw te fa", "es am ja tr", "ro ta zh bn ko", "it th ru hu my", "ar hi vi jv")
# Real omissions are this much rarer, in log-odds, than they are among the synthetic examples.
OMISSION_LOG_ODDS = 1.0
# The inputs of `unrelated`.
PAIR_FEATURES = ("given", "strength", "length_gap", "spelled_alike", "bias")
CHUNK = 2000  # Spans that are expanded at a time.


def cascade(ranker: Ranker | None = None) -> Cascade:
    return Cascade(
        ranker or Ranker({}, {}, {}, {}, {}), LatticeConfig(prune=0.003), torch.device("cpu")
    )


class Training:
    """The steps of fitting. Each uses only those above it, and no earlier weights.

    MAFAND's licence is non-commercial, so no weights are fitted on it.
    """

    def __init__(self, data: Path, output: Path) -> None:
        self.sets = [dataset for dataset in every_set(data, output) if dataset.corpus != "MAFAND"]

    def examples(self, dataset: ParallelSet) -> list[Example]:
        return [x for model in (None, *models_of(dataset)) for x in examples(dataset, model)]

    @cached_property
    def scorers(self) -> dict[ParallelSet, list[tuple[CandidateScorer, Tensor]]]:
        """Each set's training data for the candidate scorer: its inputs and correct candidates."""
        sets = progress(self.sets, "Linking")
        real = {
            dataset: [x for x in self.examples(dataset) if x.kind == "real"] for dataset in sets
        }
        return {
            dataset: list(_scorers([x for x in items[::9] if x.answers]))
            for dataset, items in real.items()
        }

    def propose(self, without: Collection[str] = ()) -> Weights:
        scorers = [
            x
            for dataset, items in self.scorers.items()
            if dataset.lang not in without
            for x in items
        ]
        every = [(scorer, scorer.all_spans(), is_right) for scorer, is_right in scorers]

        def loss(weights: Tensor) -> Tensor:
            scored = ((scorer.scores(weights, runs), is_right) for scorer, runs, is_right in every)
            return -sum(log_probability(x, x.isfinite(), right).sum() for x, right in scored)

        return fitting.minimise(loss, scorers[0][0].names, {}, scorers[0][0].words, steps=30)

    @cached_property
    def propose_weights(self) -> Weights:
        return self.propose()

    @cached_property
    def unmarked(self) -> dict[ParallelSet, list[Described]]:
        shortlisting = cascade(Ranker(self.propose_weights, {}, {}, {}, {}))
        sets = progress(self.sets, "Describing")
        return {dataset: list(described(self.examples(dataset), shortlisting)) for dataset in sets}

    @cached_property
    def spans(self) -> dict[ParallelSet, list[Described]]:
        """The spans with marker features too, for candidates that a ranker without them chose."""
        every = [part for items in self.unmarked.values() for part in items]
        with_model, found = cascade(train(findable(every), self.propose_weights)), {}
        for dataset in progress(self.sets, "Scoring markers"):
            found[dataset] = list(self.unmarked[dataset])
            for model in models_of(dataset):
                with_model.direction = Method(dataset.settings(model=model)).direction
                found[dataset] += with_markers(examples(dataset, model), with_model)
        return found

    @cached_property
    def pairs(self) -> dict[ParallelSet, list[tuple[Candidates, Tensor]]]:
        """The pairs' features, without MASSIVE, whose translators were free to change sentences."""
        faithful = [dataset for dataset in self.sets if dataset.corpus != "MASSIVE"]
        return {dataset: list(_pair_features(self.examples(dataset))) for dataset in faithful}

    def fit(self, without: Collection[str] = ()) -> Ranker:
        parts = [
            x for dataset, items in self.spans.items() if dataset.lang not in without for x in items
        ]
        ranker = train(findable(parts), self.propose(without) if without else self.propose_weights)
        related = chosen(parts, lambda n, example: example.kind != "mismatched")
        absent = _regression(fitting.absent_examples, related, ranker)
        sample = chosen(parts, lambda n, example: n % (2 if example.kind == "real" else 9) == 0)
        confidence = _regression(fitting.confidence_examples, sample, ranker)
        pairs = (
            x for dataset, items in self.pairs.items() if dataset.lang not in without for x in items
        )
        features, is_mismatched = zip(*pairs, strict=True)
        table = Candidates.join(features)
        unrelated = logistic_regression(
            table.names, table.values[..., 0], torch.cat(is_mismatched), {}
        )
        absent["bias"] = round(absent["bias"] - OMISSION_LOG_ODDS, 3)
        return replace(ranker, confidence=confidence, absent=absent, unrelated=unrelated)


def chosen(parts: Sequence[Described], is_wanted: Callable[[int, Example], bool]) -> LabelledSpans:
    """Return the wanted spans in one table."""
    tables = [
        spans.rows(torch.tensor([is_wanted(n, x) for n, x in enumerate(owners)]))
        for spans, owners in parts
    ]
    shortlist = Candidates.join([spans.shortlist for spans in tables])
    width = shortlist.is_real.shape[1]
    is_right = [
        torch.nn.functional.pad(x.is_right, (0, width - x.is_right.shape[1])) for x in tables
    ]
    return LabelledSpans(shortlist, torch.cat(is_right), torch.cat([x.is_absent for x in tables]))


def findable(parts: Sequence[Described]) -> LabelledSpans:
    spans = chosen(parts, lambda n, example: example.kind == "real")
    return spans.rows(spans.is_right.any(1))


def chunks(spans: LabelledSpans) -> Iterator[LabelledSpans]:
    for start in range(0, len(spans.is_right), CHUNK):
        some = spans.rows(slice(start, start + CHUNK))
        yield some._replace(shortlist=replace(some.shortlist, values=some.shortlist.values.float()))


def _regression(examples_in: Callable, spans: LabelledSpans, ranker: Ranker) -> Weights:
    names, values, answers = zip(*(examples_in(x, ranker) for x in chunks(spans)), strict=True)
    return logistic_regression(names[0], torch.cat(values, 1), torch.cat(answers), {})


def _scorers(given: Sequence[Example]) -> Iterator[tuple[CandidateScorer, Tensor]]:
    for batch in batches(given):
        spans = spans_in(batch, cascade())
        scorer, (starts, ends) = CandidateScorer.of(spans), spans.target.ranges.unbind(2)
        runs = scorer.all_spans()
        starts, ends = runs.first(starts), runs.last(ends)
        is_right = torch.zeros_like(runs.start, dtype=torch.bool)
        for row, answers in enumerate(right for example in batch for right in example.answers):
            for start, end in answers:
                is_right[row] |= (starts[row] == start) & (ends[row] == end)
        if (is_known := is_right.any(1)).any():
            rows = (values[is_known] for values in scorer[2:])
            yield (
                CandidateScorer(scorer.names, scorer.words[:, is_known], *rows),
                is_right[is_known],
            )


def _pair_features(given: Sequence[Example]) -> Iterator[tuple[Candidates, Tensor]]:
    """Yield pairs' features as shortlists of one candidate, with whether each is mismatched."""
    for batch in batches(given):
        features = cascade().align([example.state for example in batch]).features
        names = tuple(name for name in features if name.endswith(PAIR_FEATURES))
        values = torch.stack([features[name] for name in names])[..., None].float()
        is_mismatched = torch.tensor([example.kind == "mismatched" for example in batch])
        yield (
            Candidates(torch.zeros(len(batch), 1, 2), is_mismatched[:, None], names, values),
            is_mismatched,
        )


def readable(ranker: Ranker) -> str:
    """Return a ranker as JSON, with a line for each feature of each part."""
    text = json.dumps(weights.dump(ranker), indent=1)
    return re.sub(r"\[[^]]*]", lambda row: "".join(row[0].split()), text) + "\n"


def held_out(dataset: ParallelSet) -> Ranker:
    """Return the weights from `main` that were fitted without a set's language."""
    fold = next((n for n, langs in enumerate(FOLDS) if dataset.lang in langs.split()), None)
    path = (
        SHIPPED
        if fold is None
        else dataset.output / f"without-{'-'.join(FOLDS[fold].split())}.json"
    )
    return weights.load(json.loads(path.read_bytes()))


def main(data: Path, output: Path, folds: bool = False) -> None:
    """Fit the weights. `folds` also fits some without each group of languages, for `accuracy`."""
    training = Training(data, output)
    text = readable(training.fit())
    print(f"{SHIPPED} {'is as it was' if text == SHIPPED.read_text() else 'has changed'}.")
    SHIPPED.write_text(text)
    for without in map(str.split, progress(FOLDS if folds else (), "Fitting without")):
        (output / f"without-{'-'.join(without)}.json").write_text(readable(training.fit(without)))
