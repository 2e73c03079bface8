"""The parallel gold sets that the accuracy and speed benchmarks read from a data folder."""

from collections import Counter
from pathlib import Path

from spacy.tokens import Doc

from spacy_codec import formats

T5, FLAN = "google-t5/t5-small", "google/flan-t5-base"
FILES = {
    "Europarl": "europarl-ner/{}-europarl.test.conll02",
    "PUD": "uner-pud/{}_pud-ud-test.iob2",
    "xSID": "xsid/{}.valid.conll",
    "XQuAD": "xquad/xquad.{}.json",
    "MASSIVE": "massive/dev/{}.jsonl",
}
LANGUAGES = {"Europarl": ["de", "es"], "PUD": ["de"], "xSID": ["de"], "XQuAD": ["de", "es", "ro"]}
# Corpus, language and model. t5-small has no Spanish.
RUNS = [
    (corpus, lang, model)
    for model in (T5, FLAN)
    for corpus, langs in LANGUAGES.items()
    for lang in langs
    if (model, lang) != (T5, "es")
]


def read(data: Path, corpus: str, lang: str) -> list[Doc]:
    return list(formats.read(data / FILES[corpus].format(lang), lang))


def parallel(data: Path, corpus: str, lang: str) -> tuple[list[Doc], list[Doc]]:
    """Return English Docs with the human translation supplied, and the translation's gold Docs."""
    golds = read(data, corpus, lang)
    sources = read(data, corpus, "en")[: len(golds)]  # xSID ja has only half.
    pairs = zip(sources, golds, strict=True)
    return [formats.pair(source, gold) for source, gold in pairs], golds


def labels(doc: Doc) -> Counter[str]:
    return Counter(span.label_ for group in (doc.ents, *doc.spans.values()) for span in group)
