"""Hard-wrapped plain text: blank lines part the records, and a record's lines are joined."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path

import regex
from spacy.tokens import Doc

from ...records.record import CharSpan
from ...text.words import SELF_SPACED, UNSPACED
from .. import files, records
from ..files import Entry
from ..options import Options

WIDTHS = range(20, 121)  # At which text is wrapped, in characters.
_WIDE = f"(?:{UNSPACED.pattern}|{SELF_SPACED.pattern})"
# The breaks that stand for no space: in unspaced text, or after a hyphen or dash within a word.
_CLOSED = regex.compile(
    rf"(?<={_WIDE}[\p{{M}}”’]*)\n(?={_WIDE}|[“‘])|(?<={SELF_SPACED.pattern}|\w\p{{Pd}})\n|\xad\n"
)
_ITEM = regex.compile(r"([-*•]|\d{1,2}[.)])\s")
_STOP = regex.compile(r"\p{STerm}")
_ENDED = regex.compile(r"\p{STerm}[\p{P}\s]*$")


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    for is_text, run in groupby(files.lines(path, options), lambda line: bool(line[1].strip())):
        if is_text:
            numbers, lines = zip(*run, strict=True)
            yield numbers[0], partial(records.build, lang, _unwrapped(lines), {"paragraphs": True})


def _unwrapped(lines: Sequence[str]) -> str:
    """One line, or in a list one for each item."""
    lines = [line.strip() for line in lines]
    items = [n for n, line in enumerate(lines) if _ITEM.match(line)]
    cuts = sorted({0, len(lines), *(items if len(items) > 1 else ())})
    blocks = ("\n".join(lines[start:end]) for start, end in pairwise(cuts))
    return "\n".join(_CLOSED.sub("", block).replace("\n", " ") for block in blocks)


def looks_wrapped(lines: Sequence[str]) -> bool:
    """Whether it is prose whose lines mostly run to one margin, and break off in mid-sentence."""
    inner = [line.rstrip() for line, below in pairwise(lines) if line.strip() and below.strip()]
    if len(inner) < 3 or not any(map(_STOP.search, lines)):
        return False
    margin = sorted(map(len, inner))[len(inner) * 9 // 10]
    broken = sum(len(line) >= 0.8 * margin and not _ENDED.search(line[-9:]) for line in inner)
    return margin in WIDTHS and broken > 0.6 * len(inner)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    with files.create(path) as file:
        for number, doc in enumerate(docs):
            text = "\n".join([doc.text, *(doc._.codec_fields or {}).values()])
            lines = (line + "\n" for line in regex.split(r"[\r\n]", text) if line.strip())
            file.write("\n" * (number > 0) + "".join(lines))
            yield from records.mentions_of(doc)
