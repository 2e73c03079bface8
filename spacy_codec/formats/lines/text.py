"""Plain text, with one record on each line or in each hard-wrapped paragraph."""

import re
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

# Labels within a line, as tools write them: as tags, in brackets, as XML, or in Python.
_LABEL_PATTERNS = [
    r"""(?<![^\s|/:,;_"'])[BI]-[A-Za-z]{2}.*(?<![^\s|/:,;_"'])(O|[BI]-[A-Z]{2}\w*)(?!\w)""",
    r"[|/:_]O\s.*[|/:_][BI]-\w|\t(O|-?\d)$|^__label__|^#begin document",
    r"[\t,;|][BI]-[A-Z]{3,}$|^[BI]-[A-Z]{3,}[\t,;|]|^T\d+\t\S+ \d",
    r"""\[[^][]{1,80} : [^][]{1,200}\]|\[[^][]{1,200}\](\(\w+(:[^/)]+)?\)|\{")|\[(IN|SL):\w""",
    r"<(ENAMEX|START:|e[12]>|[A-Z]{3,}>[^<]+</)|^\s*<\?xml|^#FORMAT=WebAnno",
    r"####([({\[]|\S+=)|\$T\$|\[[A-Z]{3,} [^][]{1,80}\]|\t\d+[\t ,:]\d+[\t ,:][A-Za-z]|\[E1\]",
    r"""\|\d+\|\d+(\||$)|^\d+,\d+ \S+(\||$)|^\s*<\w+( [\w:]+="[^"]*")+/?>\s*$""",
    r"""["'](entities|spans|tokens)["']\s*:""",
]
_LABELLED = re.compile("|".join(_LABEL_PATTERNS))
_HEADER = re.compile(r"\s*<\?xml|#FORMAT=WebAnno|#begin document|\w*\s*=\s*\[")

WIDTHS = range(20, 121)  # The usual widths of wrapped text, in characters.
_WIDE = f"(?:{UNSPACED.pattern}|{SELF_SPACED.pattern})"
# Line breaks that stand for no space: in unspaced scripts, or after a hyphen or dash in a word.
_BREAK_WITHOUT_SPACE = regex.compile(
    rf"(?<={_WIDE}[\p{{M}}”’]*)\n(?={_WIDE}|[“‘])|(?<={SELF_SPACED.pattern}|\w\p{{Pd}})\n|\xad\n"
)
_LIST_ITEM = regex.compile(r"([-*•]|\d{1,2}[.)])\s")
_TERMINATOR = regex.compile(r"\p{STerm}")
_SENTENCE_END = regex.compile(r"\p{STerm}[\p{P}\s]*$")


def labelled_line(lines: Sequence[str]) -> int | None:
    """Return the number of the first line with labels, if too many have them to be mere quotes."""
    filled = [(n, line[:2000]) for n, line in enumerate(lines[:500], 1) if line.strip()]
    found = [number for number, line in filled if _LABELLED.search(line)]
    is_announced = bool(found and _HEADER.match(filled[0][1]))
    return found[0] if is_announced or 20 * len(found) > len(filled) else None


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    """Yield each line as a record. Blank lines count too, so that parallel files stay parallel."""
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


def read_paragraphs(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    """Yield each run of non-blank lines as one record."""
    for is_text, run in groupby(files.lines(path, options), lambda line: bool(line[1].strip())):
        if is_text:
            numbers, lines = zip(*run, strict=True)
            yield numbers[0], partial(records.build, lang, _unwrapped(lines), {"paragraphs": True})


def _unwrapped(lines: Sequence[str]) -> str:
    """Join a paragraph's lines into one line, or into one line for each item of a list."""
    lines = [line.strip() for line in lines]
    items = [n for n, line in enumerate(lines) if _LIST_ITEM.match(line)]
    cuts = sorted({0, len(lines), *(items if len(items) > 1 else ())})
    blocks = ("\n".join(lines[start:end]) for start, end in pairwise(cuts))
    return "\n".join(_BREAK_WITHOUT_SPACE.sub("", block).replace("\n", " ") for block in blocks)


def looks_wrapped(lines: Sequence[str]) -> bool:
    """Return whether the lines are prose that mostly breaks at one margin, in mid-sentence."""
    inner = [line.rstrip() for line, below in pairwise(lines) if line.strip() and below.strip()]
    if len(inner) < 3 or not any(map(_TERMINATOR.search, lines)):
        return False
    margin = sorted(map(len, inner))[len(inner) * 9 // 10]
    broken = sum(
        len(line) >= 0.8 * margin and not _SENTENCE_END.search(line[-9:]) for line in inner
    )
    return margin in WIDTHS and broken > 0.6 * len(inner)


def write_paragraphs(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    with files.create(path) as file:
        for number, doc in enumerate(docs):
            text = "\n".join([doc.text, *(doc._.codec_fields or {}).values()])
            lines = (line + "\n" for line in regex.split(r"[\r\n]", text) if line.strip())
            file.write(("\n" if number else "") + "".join(lines))
            yield from records.mentions_of(doc)
