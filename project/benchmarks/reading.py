"""How much longer ten times the records take to read, in each format."""

import tempfile
import time
from collections import deque
from itertools import cycle, islice
from pathlib import Path

import typer
from tables import print_table

from spacy_codec import formats
from spacy_codec.formats import dialects

SAMPLE = Path(__file__).parents[1] / "samples/en-train.jsonl"
FILES = {
    **dict.fromkeys(dialects.NAMES, "a.json"),
    **{name: f"a.{name}" for name in ("spacy", "conll", "parquet", "csv", "xlsx")},
    **dict.fromkeys(("brat", "parallel", "datasets"), "folder"),
    **dict.fromkeys(("pubtator", "pipes", "text"), "a.txt"),
    **dict.fromkeys(("spacy2", "snips"), "a.json"),
    "token-rows": "a.csv",
    "rasa": "a.yml",
}


def seconds(path: Path, times: int) -> float:
    start = time.process_time()
    for _ in range(times):
        deque(formats.read(path, "en"), maxlen=0)
    return (time.process_time() - start) / times


def measure(name: str, count: int, folder: Path) -> list[str]:
    """The small file is read ten times over, in turn with the large, as machines' speeds drift."""
    small, large = (folder / f"{size}-{FILES[name]}" for size in ("small", "large"))
    for path, size in ((small, count), (large, 10 * count)):
        docs = islice(cycle(formats.read(SAMPLE, "en")), size)
        formats.write(docs, path, formats.Options(format=name))
    rounds = [(seconds(small, 10), seconds(large, 1)) for _ in range(5)]
    few, many = map(min, zip(*rounds, strict=True))
    return [name, f"{10 * count / many:,.0f}", f"{many / few:.1f}"]


def main(records: int = 400) -> None:
    rows = []
    for name in FILES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(name, records, Path(folder)))
    print_table(["Format", "Records a second", f"Times as long as {records}"], rows)


if __name__ == "__main__":
    typer.run(main)
