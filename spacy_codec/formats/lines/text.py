"""Plain text: a record a line. Blank lines are records, so that parallel files stay parallel."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from spacy.tokens import Doc

from ...records.record import CharSpan
from .. import files, records
from ..files import Entry
from ..options import Options

# Labels within a line, as tools write them: as tags, in brackets, as XML, or in Python.
_SIGNS = [
    r"""(?<![^\s|/:,;_"'])[BI]-[A-Za-z]{2}.*(?<![^\s|/:,;_"'])(O|[BI]-[A-Z]{2}\w*)(?!\w)""",
    r"[|/:_]O\s.*[|/:_][BI]-\w|\t(O|-?\d)$|^__label__|^#begin document",
    r"[\t,;|][BI]-[A-Z]{3,}$|^[BI]-[A-Z]{3,}[\t,;|]|^T\d+\t\S+ \d",
    r"""\[[^][]{1,80} : [^][]{1,200}\]|\[[^][]{1,200}\](\(\w+(:[^/)]+)?\)|\{")|\[(IN|SL):\w""",
    r"<(ENAMEX|START:|e[12]>|[A-Z]{3,}>[^<]+</)|^\s*<\?xml|^#FORMAT=WebAnno",
    r"####([({\[]|\S+=)|\$T\$|\[[A-Z]{3,} [^][]{1,80}\]|\t\d+[\t ,:]\d+[\t ,:][A-Za-z]|\[E1\]",
    r"""\|\d+\|\d+(\||$)|^\d+,\d+ \S+(\||$)|^\s*<\w+( [\w:]+="[^"]*")+/?>\s*$""",
    r"""["'](entities|spans|tokens)["']\s*:""",
]
_LABELLED = re.compile("|".join(_SIGNS))
_HEADER = re.compile(r"\s*<\?xml|#FORMAT=WebAnno|#begin document|\w*\s*=\s*\[")


def labelled_line(lines: Sequence[str]) -> int | None:
    """The first line that shows labels, if a good share of them do. Prose may quote a few."""
    filled = [(n, line[:2000]) for n, line in enumerate(lines[:500], 1) if line.strip()]
    found = [number for number, line in filled if _LABELLED.search(line)]
    is_announced = bool(found and _HEADER.match(filled[0][1]))
    return found[0] if is_announced or 20 * len(found) > len(filled) else None


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    pending = []  # Blank lines count only if text follows them.
    for number, line in files.lines(path, options):
        pending.append((number, partial(records.build, lang, line, {})))
        if line.strip():
            yield from pending
            pending.clear()


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    with files.create(path) as file:
        for doc in docs:
            texts = [doc.text, *(doc._.codec_fields or {}).values()]
            file.write("\t".join(re.sub(r"[\r\n]+", " ", text) for text in texts) + "\n")
            yield from records.mentions_of(doc)
