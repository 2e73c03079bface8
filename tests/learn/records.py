"""Small labelled files. `[words|LABEL]` is a span."""

import json
from pathlib import Path

from review.guesses import parse

LINES = [
    f"[{who}|PER] {verb} [{where}|LOC]"
    for who in ("Ann", "Bob", "Eve")
    for verb in ("saw", "left")
    for where in ("Rome", "Oslo")
]
OTHERS = ["in [Rome|LOC] [Bob|PER] met the and", "[Eve|PER] met [Ann|PER] in [Oslo|LOC]"]


def record(line, **fields):
    text, found = parse(line)
    listed = [{"start": start, "end": end, "label": label} for start, end, label in found]
    return {"text": text, "spans": listed, **fields}


def write(name, lines):
    """Each line is a record, or a text with spans."""
    records = (record(line) if isinstance(line, str) else line for line in lines)
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in records))


def spans(found):
    return [(span.text, span.label_) for span in found]
