"""The stages of training, for the kinds of data that a user has."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b

from ..models.hardware import has_bfloat16
from . import augmentation, pseudo_labels
from .examples import Example, LabelSet
from .network import Network
from .predictor import Predictor
from .training import Part, Stage

# The most multiplications that the first stage spends, as the encoder's trained weights times the
# subwords read. With LaBSE on two cores it is under an hour: 2.3 million subwords with bfloat16,
# and 1.3 million without.
BFLOAT16_BUDGET, FLOAT32_BUDGET, GPU_BUDGET = 1.3e14, 7.5e13, 4e15
EXCERPTS = 2  # How many excerpts of its context each question is also asked of.
HELD_OUT = 0.05  # The share of the corpus that is held out.
MOST_HELD_OUT = 15_000  # Words.
FEWEST_HELD_OUT = 30  # Records.
MOST_PSEUDO_LABELLED = 5_000  # Records of the text, in each language and round.
SWAPPED = 0.5  # The share of the text's spans that are replaced by others with their label.
GOLD_COPIES, GOLD_SWAPPED = 5, 0.3  # Beside the text, the gold has copies with some spans swapped.


@dataclass(frozen=True)
class TrainingData:
    corpus: Sequence[Example]  # Usually translations with projected labels.
    source: Sequence[Example] = ()  # The texts that the corpus was translated from.
    text: Sequence[Example] = ()  # Target-language text. Any labels on it are a teacher model's.
    gold: Sequence[Example] = ()  # Target-language text that people labelled.
    dev: Sequence[Example] = ()

    @property
    def labelled(self) -> list[Example]:
        return [*self.corpus, *self.source, *self.gold]

    def holding_out(self) -> tuple["TrainingData", list[Example]]:
        """Return the data without a part of the corpus and its sources, and that part.

        A corpus of under about 300 records can spare none.
        """
        # The order is random but repeatable, and keeps the translations of one text together.
        ordered = sorted(
            self.corpus, key=lambda example: blake2b(ascii(example.origin).encode()).digest()
        )
        # A small corpus gives up to a tenth of its records, to have 60 held out.
        wanted = max(int(HELD_OUT * len(ordered)), min(60, len(ordered) // 10))
        origins, words = set[str](), 0
        for example in ordered[:wanted]:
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
    cpu_budget = BFLOAT16_BUDGET if has_bfloat16(network.device) else FLOAT32_BUDGET
    budget = (cpu_budget if network.device.type == "cpu" else GPU_BUDGET) / trained

    def corpus(predictor: Callable[[], Predictor], rng: random.Random) -> list[Part]:
        examples = [*augmentation.with_invented_names(data.corpus, rng), *data.source]
        if any(known):
            examples = pseudo_labels.completed(predictor(), examples, known)
        examples += augmentation.excerpts(examples * EXCERPTS, rng)
        return balanced(augmentation.with_lower_case(examples, rng))

    def gold(_: Callable[[], Predictor], rng: random.Random) -> list[Part]:
        return [
            *balanced(augmentation.with_lower_case(data.gold, rng)),
            *replay(consistent_with(data.gold, data.corpus), 1),
        ]

    def text_and_gold(predictor: Callable[[], Predictor], rng: random.Random) -> list[Part]:
        # A teacher's labels are left out, since they have the conventions of the English.
        texts = [text.unlabelled() for text in data.text]
        parts = _pseudo_labelled(texts, consistent_with(data.gold, data.corpus), predictor, rng)
        swapped = augmentation.with_swapped_spans([*data.gold] * GOLD_COPIES, GOLD_SWAPPED, rng)
        return [*parts, *replay(augmentation.with_lower_case([*data.gold, *swapped], rng), 0.3)]

    stages = [
        Stage(
            "Corpus",
            corpus,
            rate=1,
            epochs=20,
            min_steps=400,
            max_subwords=budget,
            until_converged=True,
            # Each question is read with its whole context, so only about a hundred are held out.
            # Their score is too noisy to stop on before the model has seen all the others.
            min_epochs=1 if any(example.questions for example in data.corpus) else 0,
            is_anchored=any(known),
        )
    ]
    one_round = partial(Stage, rate=0.7, epochs=1, min_steps=20, max_subwords=75_000)
    if data.text:
        # The second round pools the labels of a model that has already learned the local names.
        text = partial(_pseudo_labelled, data.text, data.corpus)
        stages += [one_round(f"Text, round {n}", text) for n in (1, 2)]
    if data.gold:
        stages.append(Stage("Gold", gold, rate=0.7, epochs=4, min_steps=40, max_subwords=250_000))
    if data.text and data.gold:
        stages.append(one_round("Text and gold", text_and_gold))
    return stages


def source_stage(data: TrainingData, network: Network, known: LabelSet) -> Stage | None:
    """Return the stage of a model that learns the source language alone, if one is of use.

    It has none of the errors of translation, projection and self-training, so averaging it in
    helps with spans. It would undo what only the gold, another file or an earlier model taught.
    """
    langs = {example.lang for example in data.source}
    examples = [x for x in (*data.source, *data.corpus) if x.lang in langs]
    taught = {label for example in examples for label in example.labels.spans}
    schema = network.schema
    teaches_all = schema.tasks.keys() == {"spans"} and taught == schema.label_set.spans
    if not teaches_all or data.gold or any(known):
        return None

    def parts(_: Callable[[], Predictor], rng: random.Random) -> list[Part]:
        return balanced(augmentation.with_lower_case(examples, rng))

    return Stage("Source alone", parts, rate=1, epochs=0, min_steps=200, max_subwords=0)


def _pseudo_labelled(
    texts: Sequence[Example],
    corpus: Sequence[Example],
    predictor: Callable[[], Predictor],
    rng: random.Random,
) -> list[Part]:
    """Return the parts of one round of self-training on the texts."""
    langs = dict.fromkeys(text.lang for text in texts)
    labelled: list[Example] = []
    for lang in langs:
        sample = sample_of([text for text in texts if text.lang == lang], MOST_PSEUDO_LABELLED, rng)
        labelled += pseudo_labels.pseudo_label(predictor(), sample)
    labelled = augmentation.with_swapped_spans(labelled, SWAPPED, rng)
    labelled = augmentation.with_lower_case(augmentation.with_invented_names(labelled, rng), rng)
    with_names = [example for example in labelled if _may_have_names(example)]
    # Relations and answers are learned from the teacher alone.
    from_teacher = [
        text._replace(labels=LabelSet(relations=text.labels.relations), classes={})
        for text in texts
        if text.relations or any(question.answers for question in text.questions)
    ]
    # Plain text cannot stand in for questions, pairs or another language.
    uncovered = [x for x in corpus if x.questions or x.pair or x.lang not in langs]
    parts = [*balanced(with_names), *balanced(labelled, 0.2), *balanced(from_teacher, 0.3)]
    return [*parts, *replay(uncovered, 0.3)]


def sample_of(texts: Sequence[Example], count: int, rng: random.Random) -> list[Example]:
    """Return `count` random texts, of which half have a teacher's labels if there are enough.

    So a small file that was labelled through English is not lost beside a large plain one.
    """
    shuffled = rng.sample(texts, len(texts))
    taught = [text for text in shuffled if any(text.labels)]
    plain = [text for text in shuffled if not any(text.labels)]
    taught = taught[: max(count // 2, count - len(plain))]
    return taught + plain[: count - len(taught)]


def _may_have_names(example: Example) -> bool:
    return bool(example.spans) or any(word != word.lower() for word in example.words[1:])


def consistent_with(gold: Sequence[Example], corpus: Sequence[Example]) -> list[Example]:
    """Return the corpus without examples that label a phrase as the gold never does.

    Only a phrase that the gold has, in a file that uses that label, can be contradicted.
    """
    phrases = {example.text_of(span) for example in corpus for span in example.spans}
    lengths = set(map(len, phrases))
    # Each phrase of the gold with each label that it could have had, and with those that it has.
    judged = {
        (example.lang, phrase, label)
        for example in gold
        for length in lengths
        for start in range(len(example.words) - length + 1)
        if (phrase := example.words[start : start + length]) in phrases
        for label in example.labels.spans
    }
    marked = {(x.lang, x.text_of(span), span.type) for x in gold for span in x.spans}
    wrong = judged - marked
    return [
        example
        for example in corpus
        if wrong.isdisjoint((example.lang, example.text_of(x), x.type) for x in example.spans)
    ]


def replay(examples: Sequence[Example], weight: float) -> list[Part]:
    """Return parts that are mixed into a stage only to keep the model from forgetting them."""
    return [part._replace(is_replay=True) for part in balanced(examples, weight)]


def balanced(examples: Sequence[Example], weight: float = 1) -> list[Part]:
    """Return a part for each language and set of labels, weighted by the square root of its size.

    So a small language or corpus is seen more often than its size alone would have it.
    """
    groups = defaultdict(list)
    for example in examples:
        groups[example.lang, example.labels].append(example)
    total = sum(len(group) ** 0.5 for group in groups.values())
    return [Part(group, weight * len(group) ** 0.5 / total) for group in groups.values()]
