"""Self-training: a model's own labels for a text, corrected by a teacher and by the whole text.

The teacher's labels are those that a text brings along, usually from its English translation.
"""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .. import progress
from .examples import Example, LabelSet, Words
from .heads.spans import SpanHead
from .predictor import Predictor

# The chance that a tag is right, where the teacher or the student is fully confident of it. The
# teacher has seen the text in English, and knows better what is a title and what a name.
TEACHER_TRUST, STUDENT_TRUST = 0.9, 0.8
# A use of a word resists pooling by the probability of its label to this power, unless that label
# is `O`. So "Madrid" can stay a club in one sentence, while a name that was missed is found.
RESISTANCE = 4
TINY = 1e-12  # Keeps a probability's logarithm finite.


def may_be_name(word: str) -> bool:
    """Return whether a word has a capital, or is in a script that has none.

    A single character of such a script is too ambiguous to count.
    """
    is_uncased = word.lower() == word.upper() and sum(map(str.isalpha, word)) > 1
    return is_uncased or word != word.lower()


def name_key(word: str) -> str:
    """Return what a name's spellings share: the word from its first capital on, without accents.

    So "uZuma" and "noZuma" are one name, as are "Abíọ́dún" and "Abiodun".
    """
    start = next((at for at, letter in enumerate(word) if letter != letter.lower()), 0)
    letters = unicodedata.normalize("NFD", word[start:])
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def pooled(words: Sequence[str], probs: np.ndarray) -> np.ndarray:
    """Move each possible name's tag probabilities towards the mean over all its uses."""
    keys = {word: name_key(word) if may_be_name(word) else "" for word in set(words)}
    names, inverse, uses = np.unique(
        [keys[word] for word in words], return_inverse=True, return_counts=True
    )
    probs = probs.astype(float) + TINY
    by_label = np.c_[probs[:, 0], probs[:, 1::2] + probs[:, 2::2]]  # `O`, then each label's B + I.
    totals = np.zeros((len(names), by_label.shape[1]))
    np.add.at(totals, inverse, by_label)
    means = (totals / uses[:, None])[inverse]
    resistance = np.where(by_label.argmax(1) > 0, by_label.max(1) ** RESISTANCE, 0)
    share = np.where(names != "", uses / (uses + 1), 0)[inverse] * (1 - resistance)
    factors = 1 + share[:, None] * (means / by_label - 1)
    probs *= np.repeat(factors, 2, 1)[:, 1:]  # A label's factor applies to both its tags.
    return probs / probs.sum(1, keepdims=True)


def with_teacher(head: SpanHead, text: Example, probs: np.ndarray) -> np.ndarray:
    """Return the product of the student's tag probabilities and the teacher's, normalised.

    Each is scaled by the trust in it, and the rest is spread over all tags. So the teacher says
    nothing about an unannotated word, and its `O` nothing against a label that it lacks.
    """
    if not text.labels.spans:
        return probs
    targets, is_outside = TEACHER_TRUST * head.targets(text), head.outside(text.labels.spans)
    layers = []
    for part in head.columns:
        taught, tags = targets[:, part], part.stop - part.start
        doubt = 1 - taught.sum(1, keepdims=True)
        teacher = np.where(is_outside[part], taught[:, :1], taught) + doubt / tags
        product = teacher * (STUDENT_TRUST * probs[:, part] + (1 - STUDENT_TRUST) / tags)
        layers.append(product / product.sum(1, keepdims=True))
    return np.hstack(layers)


def pseudo_label(predictor: Predictor, texts: Sequence[Example]) -> list[Example]:
    """Return the texts with the spans and classes that the model and their teacher decide on."""
    schema, inputs = predictor.schema, [text.unlabelled()._replace(questions=()) for text in texts]
    with progress.bar("Reading the text", len(texts), delay=5):
        predicted = predictor(inputs)
    classes = list(map(_mean_classes, texts, predicted))
    if schema.spans.layers:
        scores = tag_scores(schema.spans, texts, predicted)
        predicted = predictor.with_spans(inputs, scores)
    return [
        example._replace(
            spans=tuple(span._replace(score=1.0) for span in example.spans),
            tag_probs=None,
            classes=probs,
            labels=schema.label_set,
        )
        for example, probs in zip(predicted, classes, strict=True)
    ]


def tag_scores(
    head: SpanHead, texts: Sequence[Example], predicted: Sequence[Example]
) -> np.ndarray:
    """Return [all words, tags]: log-probabilities, combined with the teacher's and pooled.

    The Han characters of a dictionary word get one label. A model is least sure at the end of a
    name, and would otherwise teach itself to cut names short.
    """
    probs = np.concatenate(
        [
            with_teacher(head, text, found.tag_probs)
            for text, found in zip(texts, predicted, strict=True)
            if found.tag_probs is not None
        ]
    )
    pieces = [own for text in texts for own in _dictionary_words(text)]
    words, lengths = list(map("".join, pieces)), np.array(list(map(len, pieces)))
    probs = np.exp(head.merged(np.log(probs + TINY), lengths))
    probs = np.hstack([pooled(words, probs[:, part]) for part in head.columns])
    return np.log(head.split(probs, lengths) + TINY)


def _dictionary_words(text: Example) -> list[Words]:
    starts = sorted(set(range(len(text.words))).difference(text.joined))
    return [text.words[start:end] for start, end in pairwise([*starts, len(text.words)])]


def _mean_classes(text: Example, predicted: Example) -> dict[str, float]:
    """Return the predicted classes, averaged with the teacher's if it has the same ones."""
    if not text.classes or text.labels.classes != predicted.classes.keys():
        return dict(predicted.classes)
    return {name: (p + text.classes.get(name, 0)) / 2 for name, p in predicted.classes.items()}


def completed(predictor: Predictor, examples: Sequence[Example], known: LabelSet) -> list[Example]:
    """Add the model's own predictions for the `known` labels that an example's file never uses.

    Training on the result keeps those labels as they were.
    """
    inputs = [
        example.unlabelled()._replace(spans=example.spans, questions=()) for example in examples
    ]
    with progress.bar("Reading the corpus", len(examples), delay=5):
        predictions = predictor(inputs)
    return [_completed(*both, known) for both in zip(examples, predictions, strict=True)]


def _completed(example: Example, predicted: Example, known: LabelSet) -> Example:
    own, given = example.labels, set(example.spans)
    links = (link for link in predicted.relations or () if link.type not in own.relations)
    relations = (*(example.relations or ()), *links) if known.relations else example.relations
    classes = {name: prob for name, prob in predicted.classes.items() if name not in own.classes}
    # If the classes are exclusive, the example's own class rules out the predicted ones.
    is_decided = example.classes and abs(sum(predicted.classes.values()) - 1) < 1e-3
    both = example._replace(
        spans=predicted.spans,
        relations=relations,
        classes=example.classes if is_decided else {**classes, **example.classes},
        labels=LabelSet(
            own.spans | known.spans, own.classes | known.classes, own.relations | known.relations
        ),
    )
    return both.with_spans(lambda span: span in given or span.type not in own.spans)
