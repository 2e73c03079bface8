"""Cut the benchmarks' samples out of a data folder. Nothing in it is random."""

import re
from pathlib import Path

HEADER = ["premise", "hypothesis", "label"]
LONGEST = 25  # Words in a training premise. Long ones would take most of the time.


def nli_pairs(data: Path) -> list[list[str]]:
    return [
        [detokenize(premise), detokenize(hypothesis), label.replace("ory", "ion")]
        for premise, hypothesis, label in read(data / "multinli/multinli.train.en.tsv")[1:]
        if len(premise.split()) <= LONGEST
    ]


def main(data: Path, output: Path, mnli: int = 150) -> None:
    write(output / "mnli.tsv", [HEADER, *nli_pairs(data)[:mnli]])

    header, *rows = read(data / "esxnli/esxnli.tsv")
    for lang in ("es", "en"):
        write(output / f"esxnli-{lang}.tsv", [header, *(row for row in rows if row[0] == lang)])


def detokenize(text: str) -> str:
    """Undo tokenisation, or the original would differ from its translations in spacing too."""
    text = re.sub(r'" (.*?) "', r'"\1"', text)
    text = re.sub(r" ' ?(s|t|m|d|re|ve|ll)\b", r"'\1", text)
    return re.sub(r" (?=[.,;:!?)%])|(?<=[($]) ", "", text)


def read(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text("utf-8").rstrip("\n").split("\n")]


def write(path: Path, rows: list[list[str]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
