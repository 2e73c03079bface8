"""Projection onto Europarl's human German translation, before and after marker fine-tuning."""

from pathlib import Path

from harness.gold import read
from harness.steps import count, step
from harness.tables import f1, interval, print_table

from spacy_codec import formats
from spacy_codec.runner import Input, project_job
from spacy_codec.settings import Settings


def main(data: Path, base: str, tuned: str, output: Path, size: int = 200) -> None:
    source, gold = output / "source.spacy", output / "gold.spacy"
    formats.write(read(data, "Europarl", "en")[:size], source)
    formats.write(read(data, "Europarl", "de")[:size], gold)
    records, rows = Input(source, "en", onto=Input(gold, "de")), []
    for method in ("paper", "lattice"):
        scores = []
        for name, model in (("before", base), ("after", tuned)):
            settings = Settings(source_lang="en", target_lang="de", model=model, method=method)
            found = step(project_job(settings), records, output / f"{method}-{name}.spacy")
            scores.append(f1(count(found, gold)))
        before, after = scores
        rows.append([f"`{method}`", *map(interval, scores), interval(after - before, "+")])
    print_table(["Method", "Before", "After", "Change"], rows)
