"""Whether a translation given by `sentences` and `--translations` does as well as by `--onto`.

Europarl's German stands in for the translator. It comes record by record, so a record of several
sentences is divided as `--onto` would. Where the German merges sentences, the first row gets all.
"""

import csv
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness.gold import FILES, parallel
from harness.tables import f1, interval, print_table
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.pipeline.docs import record_from_doc
from spacy_codec.text.sentences import pair_with, split_sentences
from spacy_codec.text.words import rough_size


def codec(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "spacy_codec", *map(str, arguments)], check=True)


def translated(doc: Doc) -> Iterator[tuple[str, str]]:
    record = record_from_doc(doc)
    text, supplied = record.text, record.supplied
    spans = [(span.start, span.end) for span in record.spans]
    sentences = split_sentences(text, record.boundaries, spans, rough_size)
    ends = dict(sentences)
    for pair in pair_with(text, sentences, supplied, "de", rough_size):
        if (start := pair.source[0]) in ends:
            yield text[start : ends[start]], supplied.text[slice(*pair.target)]


def fill(table: Path, german: dict[str, str]) -> None:
    with table.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    filled = [[source, german.get(source.removeprefix("'"), "")] for source, _ in rows]
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *sorted(filled)])


def unspaced(text: str) -> str:
    return "".join(text.split())


def counts(doc: Doc, gold: Doc) -> tuple[int, int, int]:
    """Count correct, predicted and gold spans by offset, text and label, ignoring spaces."""
    predicted, expected = (
        {(len(unspaced(d.text[: e.start_char])), unspaced(e.text), e.label_) for e in d.ents}
        for d in (doc, gold)
    )
    return len(predicted & expected), len(predicted), len(expected)


def main(data: Path, work: Path, evidence: str = "lexicon") -> None:
    english, german = (data / FILES["Europarl"].format(lang) for lang in ("en", "de"))
    sources, golds = parallel(data, "Europarl", "de")
    table, lines = work / "sentences.csv", work / "de.txt"
    table.unlink(missing_ok=True)
    codec("sentences", english, table)
    fill(table, dict(pair for doc in sources for pair in translated(doc)))
    formats.write(golds, lines)
    setups = {
        "`--onto`, with the gold tokens": ["--onto", german],
        "`--onto`, as plain text": ["--onto", lines],
        "`--translations`": ["--translations", table, "--translator", "none"],
    }
    scores, rows = [], []
    for number, (name, flags) in enumerate(setups.items()):
        output = work / f"{evidence}-{number}.spacy"
        whole = ["--incomplete", "keep", "--flagged", "keep", "--min-score", "0", "--restart"]
        codec("project", english, output, "--to", "de", "--evidence", evidence, *whole, *flags)
        pairs = list(zip(formats.read(output, "de"), golds, strict=True))
        scores.append(f1(np.array([counts(doc, gold) for doc, gold in pairs])))
        same = sum(unspaced(doc.text) == unspaced(gold.text) for doc, gold in pairs)
        difference = interval(scores[-1] - scores[0], "+")
        rows.append([name, f"{same} of {len(golds)}", interval(scores[-1]), difference])
    print_table(["Translation", "Records with the gold text", "F1", "Difference"], rows)
