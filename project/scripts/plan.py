"""Say how long the workflow `every-route` will take, by timing a little of each kind of work.

Its arguments are four .spacy files: the English, the raw text, and the sample of each. Then come
the language, the encoder, and the models that translate, align, and translate into English.
"""

import sys
import time
from collections.abc import Callable, Sequence

import spacy
from spacy.tokens import Doc, DocBin
from spacy.training import Example

from spacy_codec import CodecError

TIMED = 16  # Records.
# What `spacy-codec train` reads, in characters: about this much of a large corpus before it
# converges, or a small one this many times; and this much in each of the two rounds on the text.
CORPUS_SIZE, EPOCHS, ROUND_SIZE = 2_000_000, 20, 300_000
SOURCE_SIZE = 400_000  # What it reads of the English alone, for the model that it averages in.
MOST_LABELLED = 5_000  # Records of the text, in each round.


def size(docs: Sequence[Doc]) -> int:
    return sum(len(doc.text) for doc in docs)


def seconds_per_character(work: Callable[[list[Doc]], object], docs: Sequence[Doc]) -> float:
    """Time the work on evenly spaced Docs, after one Doc has made it load its models."""
    work([docs[-1].copy()])
    timed = [doc.copy() for doc in docs[:: max(len(docs) // TIMED, 1)][:TIMED]]
    started = time.perf_counter()
    work(timed)
    return (time.perf_counter() - started) / size(timed)


def translating(docs: Sequence[Doc], **config: str) -> float:
    """Return the seconds that translating and projecting the Docs will take."""
    projector = spacy.blank("en").add_pipe("codec_projector", config=config)
    return size(docs) * seconds_per_character(lambda some: list(projector.pipe(some)), docs)


def tagger_speeds(docs: Sequence[Doc], encoder: str) -> tuple[float, float]:
    """Return the seconds that a character takes to train on, and to label."""
    nlp = spacy.blank("xx")
    nlp.add_pipe("codec_tagger", config={"encoder": encoder})
    optimizer = nlp.initialize(lambda: [Example(doc, doc) for doc in docs[:1000]])

    def train(batch: list[Doc]) -> None:
        nlp.update([Example(doc, doc) for doc in batch], sgd=optimizer)

    training = seconds_per_character(train, docs)
    return training, seconds_per_character(lambda some: list(nlp.pipe(some)), docs)


def clock(seconds: float) -> str:
    hours, minutes = divmod(max(round(seconds / 60), 1), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def main(*arguments: str) -> None:
    *paths, lang, encoder, translator, model, back_model = arguments
    vocab = spacy.blank("xx").vocab
    english, text, english_sample, text_sample = (
        list(DocBin().from_disk(path).get_docs(vocab)) for path in paths
    )
    training, labelling = tagger_speeds(english_sample, encoder)
    on_corpus = training * min(CORPUS_SIZE, EPOCHS * size(english))
    one_round = training * min(ROUND_SIZE, size(text)) + labelling * size(text[:MOST_LABELLED])
    outward = translating(english_sample, target_lang=lang, translator=translator, model=model)
    back = translating(text_sample, source_lang=lang, target_lang="en", model=back_model)
    steps = {
        "Train the English model": on_corpus,
        f"Translate {len(english_sample):,} English records": outward,
        f"Label {len(text_sample):,} records through English": back + labelling * size(text_sample),
        "Train on all of it": on_corpus + 2 * one_round + training * SOURCE_SIZE,
    }
    for name, seconds in (steps | {"In all, before packaging": sum(steps.values())}).items():
        print(f"{name:<45} about {clock(seconds)}")
    print("A lower `budget` in project.yml shortens the translation. A stopped run resumes.")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except CodecError as error:
        sys.exit(f"Error: {error}")
