"""Translate-test on German text, with English taggers trained on ORIG and on BT sentences.

It shares the German sentences and their translations with `taggers.py`.
"""

from pathlib import Path

import typer
from gold import FLAN, T5
from quick_tagger import QuickTagger
from steps import count, for_tagging, step
from tables import f1, interval, print_table
from taggers import german

from spacy_codec import formats
from spacy_codec.corpus import Input, ProjectJob
from spacy_codec.settings import Settings


def main(
    data: Path, original: Path, backtranslated: Path, output: Path, steps: int = 200, seeds: int = 3
) -> None:
    gold, student, counts = german(data, output), QuickTagger(), {}
    into_english = ProjectJob(Settings(source_lang="de", target_lang="en", model=FLAN, labels=[]))
    english = step(into_english, Input(gold, "de"), output / "translations.spacy")
    back = ProjectJob(Settings(source_lang="en", target_lang="de", model=T5))
    for name, corpus in {"ORIG": original, "BT": backtranslated}.items():
        for seed in range(seeds):
            tagged = output / f"{name}.{seed}.en.spacy"
            if not tagged.exists():
                student.fit(for_tagging(corpus, "en"), steps, seed)
                formats.write(student.tag(list(formats.read(english, "en"))), tagged)
            records = Input(tagged, "en", onto=Input(gold, "de"))
            found = step(back, records, output / f"{name}.{seed}.spacy")
            counts.setdefault(name, []).append(count(found, gold))
    pooled = {name: f1(sum(runs)) for name, runs in counts.items()}
    rows = [
        [name, interval(pooled[name]), ", ".join(f"{f1(run)[0]:.1f}" for run in runs)]
        for name, runs in counts.items()
    ]
    gain = ["Gain", interval(pooled["BT"] - pooled["ORIG"], "+"), ""]
    print_table(["", "F1", "Each seed"], [*rows, gain])


if __name__ == "__main__":
    typer.run(main)
