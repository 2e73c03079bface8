"""Working out which column of a CoNLL file is which."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..errors import CodecError
from ..segment import tags
from .options import Options

DOCSTART = "-DOCSTART-"
COMMENT = re.compile(r"# ?([^\s=][^=\t]*?) ?(:?=) ?(.*)")
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}


@dataclass(frozen=True)
class Layout:
    """Columns count from 0."""

    separator: str = "\t"
    width: int = 2
    first_index: int | None = None  # What the first column counts from, if it numbers the tokens.
    tag_columns: Sequence[int] = (1,)  # The entities, then each level of nested spans.
    scheme: str = "iob2"

    @property
    def token_column(self) -> int:
        return 0 if self.first_index is None else 1

    def cells(self, line: str) -> list[str]:
        """A line's cells. Where spaces separate them, surplus ones are part of the token."""
        cells, at = _split(line), self.token_column
        surplus = len(cells) - self.width
        if surplus > 0 and not _has_tabs(line):
            pieces = cells[at : at + surplus + 1]
            if not any(map(tags.TAG.fullmatch, pieces[1:])):  # Or two lines have run together.
                cells[at : at + surplus + 1] = [" ".join(pieces)]
        elif surplus == -1 and self.separator == " " and line.startswith("  "):
            cells.insert(at, " ")
        return cells

    def is_comment(self, line: str) -> bool:
        """Tell a comment from a token such as `#` or `#hashtag`."""
        if not line.startswith("#"):
            return False
        if line.startswith("# ") and "\t" not in line and COMMENT.fullmatch(line):
            return True
        cells = _split(line)
        if self.first_index is not None or len(cells) != self.width:
            return True
        found = (tags.prefixed(cells[column], self.scheme) for column in self.tag_columns)
        return not all(tag == tags.UNKNOWN or tags.TAG.fullmatch(tag) for tag in found)


def _has_tabs(line: str) -> bool:
    """Whether tabs separate a line's cells, the first of which can be blank."""
    return "\t" in line.strip(" \t") or bool(re.fullmatch(r" *\t\S+\s*", line))


def _split(line: str) -> list[str]:
    line = line.rstrip(" \t")
    if _has_tabs(line):
        return [cell.strip(" ") or cell for cell in line.split("\t")]
    return re.split(" +", line.lstrip(" \t"))


def _body(lines: Sequence[str]) -> list[str]:
    body = [line for line in lines if line.strip() and not line.startswith(DOCSTART)]
    plain = [line for line in body if not line.startswith("#")]
    return plain or [line for line in body if not COMMENT.fullmatch(line)]


def _mostly(facts: Sequence[object]) -> bool:
    return 2 * sum(map(bool, facts)) >= len(facts) > 0


def looks_like_conll(lines: Sequence[str], extension: str) -> bool:
    rows = [_split(line) for line in _body(lines)]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    return any(
        _mostly([len(row) == width and tags.TAG.fullmatch(row[column]) for row in rows])
        and any(row[column : column + 1] == ["O"] or " " not in row[0] for row in rows)
        for column in range(1, min(width, 20))
    )


def guess_layout(lines: Sequence[str], options: Options) -> Layout:
    body = _body(lines)
    if not body:
        return Layout()
    separator = "\t" if _mostly([_has_tabs(line) for line in body]) else " "
    rows = [_split(line) for line in body]
    tagged = [row for row in rows if any(map(tags.TAG.fullmatch, row[1:]))]
    widths = Counter(map(len, tagged or rows))
    width = min(widths, key=lambda width: (-widths[width], width))
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    first_index = _first_index(columns[0]) if width > 1 + bool(tagged) else None
    others = range(1 if first_index is None else 2, width)
    if options.tag_column is not None:
        if options.tag_column and options.tag_column - 1 not in others:
            raise CodecError(f"--tag-column must name a column after the token's, up to {width}.")
        found = [options.tag_column - 1] if options.tag_column else []
    else:
        found = [i for i in others if _holds_tags(columns[i])]
        found = [i for i in found if not _holds_chunks(columns[i])] or found
        found = found or [i for i in others[-1:] if "O" in columns[i] or {*columns[i]} == {"-"}]
        if others and not found:
            raise CodecError(
                "No column holds tags such as O and B-PER. Name it with --tag-column "
                "(0 if there is none), or name another --format."
            )
    main = columns[found[0]] if found else ()
    labelled = [tag for tag in main if tag not in ("O", tags.UNKNOWN)]
    bare = len(labelled) > 1 and not any(re.match(r"[BIESLUbi]([-_]|$)", t) for t in labelled)
    scheme = "io" if bare else tags.guess_scheme(main)
    return Layout(separator, width, first_index, found, scheme)


def _first_index(column: Sequence[str]) -> int | None:
    numbers = [int(cell) if re.fullmatch("[0-9]{1,7}", cell) else -1 for cell in column]
    first = numbers[0]
    counts = [after in (first, before + 1) and after >= 0 for before, after in pairwise(numbers)]
    return first if first in (0, 1) and _mostly(counts or [True]) else None


def _holds_tags(column: Sequence[str]) -> bool:
    known = [cell for cell in column if cell != tags.UNKNOWN]
    return _mostly([tags.TAG.fullmatch(cell) for cell in known])


def _holds_chunks(column: Sequence[str]) -> bool:
    """CoNLL-2003 has phrase chunks, tagged like entities, in the column before them."""
    labels = {cell[2:] for cell in column} - {""}
    return bool(labels) and labels <= _CHUNKS
