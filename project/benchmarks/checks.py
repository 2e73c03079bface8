"""How often the quality checks catch a bad translation, and how often they flag a good one."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.gold import read
from harness.tables import print_table, spread

from spacy_codec import formats
from spacy_codec.translate.checks.quality import check_translation

FLAGS = ["untranslated", "too_short", "wrong_language", "number_changed"]
PLANTED = 500  # The most sentences of a corpus that get each kind of error.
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


def row(name: str, cases: list[Translated]) -> list[str]:
    found = Counter(
        check_translation(source, target, ("en", lang)) for source, target, lang in cases
    )
    share = f"{1 - found[None] / len(cases):.1%}"
    return [name, str(len(cases)), share, *(str(found[each]) for each in FLAGS)]


def main(data: Path) -> None:
    good = {corpus: list(human(data, corpus)) for corpus in HUMAN}
    rows = [row(f"Human, {corpus}", cases) for corpus, cases in good.items()]
    for corpus, cases in good.items():
        for kind, bad in with_errors(cases).items():
            rows.append(row(f"Planted, {corpus}, {kind}", spread(bad, PLANTED)))
    print_table(["", "Sentences", "Flagged", *FLAGS], rows)
