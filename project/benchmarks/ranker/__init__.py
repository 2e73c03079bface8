"""Fit the ranker that the package ships, from the data folder alone."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from harness.sets import Set, every_set
from harness.tables import progress
from torch import Tensor

import spacy_codec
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

SHIPPED = Path(spacy_codec.__file__).with_name("search") / "weights.json"
FOLDS = ("de sw te fa", "es am ja tr", "ro ta zh bn ko", "it th ru hu my", "ar hi vi jv")
# In log-odds, how much rarer omissions are than among the made-up examples.
RARER = 1.0
OF_PAIRS = ("given", "strength", "length_gap", "spelled_alike", "bias")  # What `unrelated` reads.
CHUNK = 2000  # Spans that are expanded at a time.


def cascade(ranker: Ranker | None = None) -> Cascade:
    return Cascade(
        ranker or Ranker({}, {}, {}, {}, {}), LatticeConfig(prune=0.003), torch.device("cpu")
    )


class Training:
    """Each step needs only those above it, so the result depends on no earlier weights.

    MAFAND's licence is non-commercial, so no weights are fitted on it.
    """

    def __init__(self, data: Path, output: Path) -> None:
        self.sets = [each for each in every_set(data, output) if each.corpus != "MAFAND"]

    def examples(self, each: Set) -> list[Example]:
        return [x for model in (None, *models_of(each)) for x in examples(each, model)]

    @cached_property
    def cuts(self) -> dict[Set, list[tuple[CandidateScorer, Tensor]]]:
        """For a sample of the spans, what the first cut reads and which runs are right."""
        sets = progress(self.sets, "Linking")
        real = {each: [x for x in self.examples(each) if x.kind == "real"] for each in sets}
        return {each: list(_cuts([x for x in own[::9] if x.answers])) for each, own in real.items()}

    def propose(self, without: Collection[str] = ()) -> Weights:
        cuts = [x for each, own in self.cuts.items() if each.lang not in without for x in own]
        every = [(cut, cut.all_spans(), is_right) for cut, is_right in cuts]

        def loss(weights: Tensor) -> Tensor:
            scored = ((cut.scores(weights, runs), is_right) for cut, runs, is_right in every)
            return -sum(log_probability(x, x.isfinite(), right).sum() for x, right in scored)

        return fitting.minimise(loss, cuts[0][0].names, {}, cuts[0][0].words, steps=30)

    @cached_property
    def first_cut(self) -> Weights:
        return self.propose()

    @cached_property
    def unmarked(self) -> dict[Set, list[Described]]:
        shortlisting = cascade(Ranker(self.first_cut, {}, {}, {}, {}))
        sets = progress(self.sets, "Describing")
        return {each: list(described(self.examples(each), shortlisting)) for each in sets}

    @cached_property
    def spans(self) -> dict[Set, list[Described]]:
        """With markers too. A ranker that knows of none chooses the places that get them."""
        every = [part for own in self.unmarked.values() for part in own]
        marking, found = cascade(train(findable(every), self.first_cut)), {}
        for each in progress(self.sets, "Scoring markers"):
            found[each] = list(self.unmarked[each])
            for model in models_of(each):
                marking.direction = Method(each.settings(model=model)).direction
                found[each] += with_markers(examples(each, model), marking)
        return found

    @cached_property
    def pairs(self) -> dict[Set, list[tuple[Candidates, Tensor]]]:
        """MASSIVE's translators were free to change a sentence, so its pairs can seem unrelated."""
        faithful = [each for each in self.sets if each.corpus != "MASSIVE"]
        return {each: list(_pair_features(self.examples(each))) for each in faithful}

    def fit(self, without: Collection[str] = ()) -> Ranker:
        parts = [x for each, own in self.spans.items() if each.lang not in without for x in own]
        ranker = train(findable(parts), self.propose(without) if without else self.first_cut)
        related = chosen(parts, lambda n, example: example.kind != "slipped")
        absent = _regression(fitting.absent_examples, related, ranker)
        sample = chosen(parts, lambda n, example: n % (2 if example.kind == "real" else 9) == 0)
        confidence = _regression(fitting.confidence_examples, sample, ranker)
        pairs = (x for each, own in self.pairs.items() if each.lang not in without for x in own)
        features, is_slipped = zip(*pairs, strict=True)
        table = Candidates.join(features)
        unrelated = logistic_regression(
            table.names, table.values[..., 0], torch.cat(is_slipped), {}
        )
        absent["bias"] = round(absent["bias"] - RARER, 3)
        return replace(ranker, confidence=confidence, absent=absent, unrelated=unrelated)


def chosen(parts: Sequence[Described], is_wanted: Callable[[int, Example], bool]) -> LabelledSpans:
    """The wanted spans, in one table."""
    own = [
        spans.rows(torch.tensor([is_wanted(n, x) for n, x in enumerate(owners)]))
        for spans, owners in parts
    ]
    shortlist = Candidates.join([spans.shortlist for spans in own])
    width = shortlist.is_real.shape[1]
    is_right = [torch.nn.functional.pad(x.is_right, (0, width - x.is_right.shape[1])) for x in own]
    return LabelledSpans(shortlist, torch.cat(is_right), torch.cat([x.is_absent for x in own]))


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


def _cuts(given: Sequence[Example]) -> Iterator[tuple[CandidateScorer, Tensor]]:
    for batch in batches(given):
        spans = spans_in(batch, cascade())
        cut, (starts, ends) = CandidateScorer.of(spans), spans.target.ranges.unbind(2)
        runs = cut.all_spans()
        starts, ends, is_right = (
            runs.first(starts),
            runs.last(ends),
            torch.zeros_like(runs.start) > 0,
        )
        for row, answers in enumerate(right for example in batch for right in example.answers):
            for start, end in answers:
                is_right[row] |= (starts[row] == start) & (ends[row] == end)
        if (is_known := is_right.any(1)).any():
            rows = (values[is_known] for values in cut[2:])
            yield CandidateScorer(cut.names, cut.words[:, is_known], *rows), is_right[is_known]


def _pair_features(given: Sequence[Example]) -> Iterator[tuple[Candidates, Tensor]]:
    """As shortlists of one candidate, with whether each pair is wrong."""
    for batch in batches(given):
        features = cascade().align([example.state for example in batch]).features
        names = tuple(name for name in features if name.endswith(OF_PAIRS))
        values = torch.stack([features[name] for name in names])[..., None].float()
        is_slipped = torch.tensor([example.kind == "slipped" for example in batch])
        yield (
            Candidates(torch.zeros(len(batch), 1, 2), is_slipped[:, None], names, values),
            is_slipped,
        )


def readable(ranker: Ranker) -> str:
    """JSON, with a line for each feature of each part."""
    text = json.dumps(weights.dump(ranker), indent=1)
    return re.sub(r"\[[^]]*]", lambda row: "".join(row[0].split()), text) + "\n"


def held_out(each: Set) -> Ranker:
    """The weights from `main` that have not seen a set's language."""
    fold = next((n for n, langs in enumerate(FOLDS) if each.lang in langs.split()), None)
    path = (
        SHIPPED if fold is None else each.output / f"without-{'-'.join(FOLDS[fold].split())}.json"
    )
    return weights.load(json.loads(path.read_bytes()))


def main(data: Path, output: Path, folds: bool = False) -> None:
    """`folds` also fits one without each group of languages, for `accuracy`."""
    training = Training(data, output)
    text = readable(training.fit())
    print(f"{SHIPPED} {'is as it was' if text == SHIPPED.read_text() else 'has changed'}.")
    SHIPPED.write_text(text)
    for without in map(str.split, progress(FOLDS if folds else (), "Fitting without")):
        (output / f"without-{'-'.join(without)}.json").write_text(readable(training.fit(without)))
