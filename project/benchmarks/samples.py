"""Cut the benchmarks' samples out of a data folder. Nothing in it is random."""

import re
from itertools import groupby
from pathlib import Path

from harness.tables import spread

from spacy_codec import formats

HEADER = ["premise", "hypothesis", "label"]
LONGEST = 25  # Words in a training premise. Long ones would take most of the time.


def main(data: Path, output: Path, mnli: int = 600, xnli: int = 300, sentences: int = 300) -> None:
    pairs = [
        [detokenize(premise), detokenize(hypothesis), label.replace("ory", "ion")]
        for premise, hypothesis, label in read(data / "multinli/multinli.train.en.tsv")[1:]
        if len(premise.split()) <= LONGEST
    ]
    write(output / "mnli.tsv", [HEADER, *pairs[:mnli]])

    # XNLI is ordered by genre. A premise's three pairs stay together, in the same half.
    english = enumerate(read(data / "xnli/dev-en.tsv"))
    premises = [[n for n, _ in rows] for _, rows in groupby(english, lambda row: row[1][0])]
    chosen = spread(premises, xnli // 3)
    for lang in ("en", "de", "es"):
        rows = read(data / f"xnli/dev-{lang}.tsv")
        sample = [[*rows[n], "ab"[at % 2]] for at, group in enumerate(chosen) for n in group]
        write(output / f"xnli-{lang}.tsv", [[*HEADER, "half"], *sample])

    header, *rows = read(data / "esxnli/esxnli.tsv")
    for lang in ("es", "en"):
        write(output / f"esxnli-{lang}.tsv", [header, *(row for row in rows if row[0] == lang)])

    wikigold = list(formats.read(data / "wikigold/wikigold.conll.txt", "en"))
    formats.write(spread(wikigold, sentences), output / "wikigold.spacy")


def detokenize(text: str) -> str:
    """Or the original would differ from every translation in its spacing too."""
    text = re.sub(r'" (.*?) "', r'"\1"', text)
    text = re.sub(r" ' ?(s|t|m|d|re|ve|ll)\b", r"'\1", text)
    return re.sub(r" (?=[.,;:!?)%])|(?<=[($]) ", "", text)


def read(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text("utf-8").rstrip("\n").split("\n")]


def write(path: Path, rows: list[list[str]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
