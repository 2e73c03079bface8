"""How much longer ten times the records take to read, in each format."""

import tempfile
import time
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


def seconds(name: str, count: int) -> float:
    """The best of three, in processor time."""
    with tempfile.TemporaryDirectory() as folder:
        path, times = Path(folder, FILES[name]), []
        docs = islice(cycle(formats.read(SAMPLE, "en")), count)
        formats.write(docs, path, formats.Options(format=name))
        for _ in range(3):
            start = time.process_time()
            assert sum(1 for _ in formats.read(path, "en")) == count
            times.append(time.process_time() - start)
    return min(times)


def main(records: int = 2000) -> None:
    rows = []
    for name in FILES:
        few, many = seconds(name, records), seconds(name, 10 * records)
        rows.append([name, f"{10 * records / many:,.0f}", f"{many / few:.1f}"])
    print_table(["Format", "Records a second", f"Times as long as {records}"], rows)


if __name__ == "__main__":
    typer.run(main)
