"""How often the quality checks catch a bad translation, and how often they flag a good one."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from harness.gold import T5, read
from harness.tables import print_table
from sacrebleu import sentence_chrf

from spacy_codec import formats
from spacy_codec.settings import Settings
from spacy_codec.translate.checks.quality import check_translation
from spacy_codec.translate.translators.model import ModelTranslator

FLAGS = ["untranslated", "too_short", "wrong_language", "number_changed"]
NEAR_COPY = 80  # The chrF of a near copy against its own source.
HUMAN = {
    "MASSIVE": "am ar bn de fa hi hu ja jv ko my ru sw ta te th tr vi zh",
    "Europarl": "de es it",
    "xSID": "ar de ja zh",
    "XQuAD": "de es hi ro th zh",
    "PUD": "de ru zh",
    "MAFAND": "lug tsn twi",
}
Translated = tuple[str, str, str]  # An English sentence, a translation, and the language asked for.


def texts(data: Path, corpus: str, lang: str) -> list[str]:
    return [doc.text for doc in read(data, corpus, lang)]


def human(data: Path, corpus: str) -> Iterator[Translated]:
    for lang in HUMAN[corpus].split():
        if corpus == "MAFAND":
            sources = (data / f"mafand/{lang}/dev.en.txt").read_text("utf-8").splitlines()
            targets = [doc.text for doc in formats.read(data / f"mafand/{lang}/dev.conll", lang)]
        else:
            sources, targets = texts(data, corpus, "en"), texts(data, corpus, lang)
        pairs = dict.fromkeys(zip(sources, targets, strict=False))  # xSID ja has only half.
        yield from ((source, target, lang) for source, target in pairs)


def with_errors(cases: list[Translated]) -> dict[str, list[Translated]]:
    """Return bad translations of each kind, made from good ones."""
    rng, kinds = random.Random(0), {}
    langs = sorted({lang for _, _, lang in cases})
    for source, target, lang in cases:
        faulty = {
            "copied": (source, lang),
            "another language": (target, rng.choice([each for each in langs if each != lang])),
            "other English": (rng.choice(cases)[0], lang),
        }
        if shared := [n for n in re.finditer("[0-9]+", target) if n[0] in source]:
            number = rng.choice(shared)
            head, tail = target[: number.start()], target[number.end() :]
            faulty["number changed"] = (f"{head}{int(number[0]) + rng.randint(1, 9)}{tail}", lang)
            faulty["number removed"] = (head + tail, lang)
        for kind, case in faulty.items():
            kinds.setdefault(kind, []).append((source, *case))
    return kinds


def outputs(data: Path, corpus: str, lang: str) -> dict[str, list[Translated]]:
    sources, kinds = texts(data, corpus, "en"), {}
    translations = ModelTranslator(Settings(model=T5))(sources, "en", lang)
    for source, (output, *_) in zip(sources, translations, strict=True):
        kinds.setdefault(kind_of_output(source, output), []).append((source, output, lang))
    return kinds


def kind_of_output(source: str, output: str) -> str:
    source, output = source.lower(), output.lower()
    if re.findall(r"\w", source) == re.findall(r"\w", output):
        return "copies"
    return "near copies" if sentence_chrf(output, [source]).score >= NEAR_COPY else "others"


def row(name: str, cases: list[Translated]) -> list[str]:
    found = Counter(
        check_translation(source, target, ("en", lang)) for source, target, lang in cases
    )
    share = f"{1 - found[None] / len(cases):.1%}"
    return [name, str(len(cases)), share, *(str(found[each]) for each in FLAGS)]


def main(data: Path) -> None:
    runs = product(("xSID", "MASSIVE", "Europarl"), ("de", "fr"))
    rows = [
        row(f"t5-small, {corpus} {lang}, {kind}", cases)
        for corpus, lang in runs
        for kind, cases in sorted(outputs(data, corpus, lang).items())
    ]
    good = {corpus: list(human(data, corpus)) for corpus in HUMAN}
    rows += [row(f"Human, {corpus}", cases) for corpus, cases in good.items()]
    for corpus, cases in good.items():
        rows += [row(f"Planted, {corpus}, {kind}", bad) for kind, bad in with_errors(cases).items()]
    print_table(["", "Sentences", "Flagged", *FLAGS], rows)
