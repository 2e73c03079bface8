"""The stages of training, for the kinds of data that a user has."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

from . import augmentation, pseudo_labels
from .examples import Example, LabelSet
from .network import Network
from .predictor import Predictor
from .training import Part, Stage

# The most multiplications that the first stage spends, as the encoder's trained weights times the
# subwords read. With LaBSE that is 2.3 million subwords, or 40 minutes on two cores.
CPU_BUDGET, GPU_BUDGET = 1.3e14, 4e15
HELD_OUT, MOST_HELD_OUT, FEWEST_HELD_OUT = 0.05, 15_000, 30  # A share; words; records.
REPLAY = 1.0


@dataclass(frozen=True)
class TrainingData:
    corpus: Sequence[Example]  # Usually translated,
    source: Sequence[Example] = ()  # and as it was before.
    text: Sequence[Example] = ()  # Unlabelled.
    gold: Sequence[Example] = ()
    dev: Sequence[Example] = ()

    @property
    def labelled(self) -> list[Example]:
        return [*self.corpus, *self.source, *self.gold]

    def holding_out(self) -> tuple["TrainingData", list[Example]]:
        """Return the data without a part of the corpus and its sources, and that part.

        A corpus of under about 300 records can spare none.
        """
        ordered = sorted(self.corpus, key=lambda x: blake2b(ascii(x.origin).encode()).digest())
        origins, words = set[str](), 0
        for example in ordered[: max(int(HELD_OUT * len(ordered)), min(60, len(ordered) // 10))]:
            words += len(example.words) * max(len(example.questions), 1) + len(example.pair)
            if words <= MOST_HELD_OUT or len(origins) < FEWEST_HELD_OUT:
                origins.add(example.origin)
        if len(origins) < FEWEST_HELD_OUT:
            return self, []
        corpus, source = (
            [example for example in examples if example.origin not in origins]
            for examples in (self.corpus, self.source)
        )
        held_out = [example for example in self.corpus if example.origin in origins]
        return replace(self, corpus=corpus, source=source), held_out


def stages_for(data: TrainingData, network: Network, known: LabelSet) -> list[Stage]:
    """Return the stages for this data. `known` are the labels that the network has learned."""
    trained = sum(weight.numel() for weight in network.trainable().values())
    budget = (CPU_BUDGET if network.device.type == "cpu" else GPU_BUDGET) / trained

    def corpus(predictor: Callable[[], Predictor], rng: random.Random) -> list[Part]:
        examples = [*augmentation.with_invented_names(data.corpus, rng), *data.source]
        if any(known):
            examples = pseudo_labels.completed(predictor(), examples, known)
        return balanced(augmentation.with_lower_case(examples, rng))

    def text(predictor: Callable[[], Predictor], rng: random.Random) -> list[Part]:
        labelled = pseudo_labels.pseudo_label(predictor(), data.text)
        replayed = augmentation.with_local_names(data.corpus, labelled, rng)
        return [*balanced(augmentation.with_lower_case(labelled, rng)), *replay(replayed, 0.3)]

    def gold(_: Callable[[], Predictor], rng: random.Random) -> list[Part]:
        return [
            *balanced(augmentation.with_lower_case(data.gold, rng)),
            *replay(data.corpus, REPLAY),
        ]

    stages = [
        Stage("Corpus", corpus, 1, 20, 400, budget, until_converged=True, is_anchored=any(known))
    ]
    if data.text:
        stages.append(Stage("Text", text, 0.5, 1, 20, 60_000))
    if data.gold:
        stages.append(Stage("Gold", gold, 0.7, 4, 40, 250_000))
    return stages


def replay(examples: Sequence[Example], weight: float) -> list[Part]:
    return [part._replace(is_replay=True) for part in balanced(examples, weight)]


def balanced(examples: Sequence[Example], weight: float = 1) -> list[Part]:
    """Return a part for each language and set of labels, weighted by the root of its size.

    So a small language or corpus is seen more often than its size alone would have it.
    """
    groups = defaultdict(list)
    for example in examples:
        groups[example.lang, example.labels].append(example)
    total = sum(len(group) ** 0.5 for group in groups.values())
    return [Part(group, weight * len(group) ** 0.5 / total) for group in groups.values()]
