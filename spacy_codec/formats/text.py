"""Plain text: a record a line. Blank lines are records, so that parallel files stay parallel."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from spacy.tokens import Doc

from ..projection.record import Mark
from . import files, records
from .files import Entry
from .options import Options


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    pending = []  # Blank lines count only if text follows them.
    for number, line in files.lines(path, options):
        pending.append((number, partial(records.build, lang, line, {})))
        if line.strip():
            yield from pending
            pending.clear()


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[Mark]:
    with files.create(path) as file:
        for doc in docs:
            texts = [doc.text, *(doc._.codec_fields or {}).values()]
            file.write("\t".join(re.sub(r"[\r\n]+", " ", text) for text in texts) + "\n")
            yield from records.marks_of(doc)
