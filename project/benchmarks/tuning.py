"""Projection onto a human German translation, before and after marker fine-tuning."""

from pathlib import Path

import typer
from steps import count, interval, resampled

from spacy_codec.corpus import Input, Output, ProjectJob, Task, run


def main(
    source: Path, gold: Path, base: str, tuned: str, output: Path, methods: str = "paper,lattice"
) -> None:
    records = Input(source, "en", onto=Input(gold, "de"))
    lines = ["| Method | Before | After | Change |", "| - | - | - | - |"]
    for method in methods.split(","):
        scores = []
        for name, model in (("before", base), ("after", tuned)):
            config = {"source_lang": "en", "target_lang": "de", "model": model, "method": method}
            path = output / f"{method}-{name}.spacy"
            run([Task(ProjectJob(config), records, Output(path))], shard_size=50)
            scores.append(resampled(count(path, gold)))
        before, after = scores
        change = interval(after - before, "+")
        lines.append(f"| {method} | {interval(before)} | {interval(after)} | {change} |")
    print("\n".join(lines))


if __name__ == "__main__":
    typer.run(main)
