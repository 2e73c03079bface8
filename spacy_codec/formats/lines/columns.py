"""Detecting the layout of a CoNLL file: its separator, and which column holds what."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from spacy.parts_of_speech import IDS

from ...errors import CodecError
from ...files import tables
from ...text import tags
from ..containers import tokenrows
from ..options import Options

DOCSTART = "-DOCSTART-"
UPOS, MISC = 3, 9  # Columns of CoNLL-U.
# The columns of CoNLL-U that cannot be transferred to a translation.
NOT_TRANSFERRED = {2: "lemmas", 4: "fine-grained tags", 5: "morphology", 6: "parse"}
COMMENT = re.compile(r"# ?([^\s=][^=\t]*?) ?(:?=) ?(.*)")
_QUOTED = re.compile(r'"(?:[^"]|"")+"')
_INTENT = re.compile(r"[^\W\d_]\S+")
_BRACKETED = re.compile(r"\([A-Z][A-Z_]+[*)]")  # As CoNLL-2012 opens an entity.
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_CHUNKS |= {"NC", "VC", "PC"}  # These are in CoNLL-2003's German data.


@dataclass(frozen=True)
class Layout:
    """The columns of a CoNLL file, which count from 0."""

    separator: str = "\t"
    width: int = 2
    first_index: int | None = None  # What the first column counts from, if it numbers the tokens.
    tag_columns: Sequence[int] = (1,)  # The entities, then each level of nested spans.
    scheme: str = "iob2"
    index_column: int = 0
    word_column: int | None = None  # By default, the first column after any index.
    tag_key: str | None = None  # The tag's key, in cells of the form `key=value|key=value`.
    quoted: bool = False  # Whether a spreadsheet has quoted some cells.
    header: str | None = None
    prefix: str = ""  # A prefix of every word, such as WikiANN's `en:`.
    intent_line: int | None = None  # 0 or -1, if a sentence's first or last line is its intent.

    @property
    def token_column(self) -> int:
        usual = 0 if self.first_index is None else 1
        return usual if self.word_column is None else self.word_column

    @property
    def is_conllu(self) -> bool:
        """Whether it has CoNLL-U's ten columns, and any further ones hold only tags."""
        start = self.separator, self.first_index, self.index_column, self.token_column
        later = set(range(MISC + 1, self.width)) - set(self.tag_columns)
        return start == ("\t", 1, 0, 1) and self.width > MISC and not later and not self.header

    def tag(self, cell: str) -> str:
        """Return the tag in a cell, in its normal spelling."""
        return tags.prefixed(_value(cell, self.tag_key) if self.tag_key else cell, self.scheme)

    def with_tag(self, cell: str, tag: str) -> str:
        return with_value(cell, self.tag_key, tag) if self.tag_key else tag

    def is_word(self, line: str) -> bool:
        """Return False for CoNLL-U's multiword tokens (`1-2`) and empty nodes (`1.1`)."""
        return self.first_index is None or not re.match(r"\d+[-.]\d+\t", line)

    def cells(self, line: str) -> list[str]:
        """Split a line into cells. If spaces separate them, surplus cells join the token."""
        cells, at = _split(line, self.quoted), self.token_column
        surplus = len(cells) - self.width
        if surplus > 0 and not _has_tabs(line):
            pieces = cells[at : at + surplus + 1]
            if not any(map(tags.TAG.fullmatch, pieces[1:])):  # A tag means two merged lines.
                cells[at : at + surplus + 1] = [" ".join(pieces)]
        elif surplus == -1 and self.separator == " " and line.startswith("  "):
            cells.insert(at, " ")
        return cells

    def is_comment(self, line: str) -> bool:
        """Return whether a line is a comment, as opposed to a token such as `#` or `#hashtag`."""
        if not line.startswith("#"):
            return False
        if line.startswith("# ") and "\t" not in line and COMMENT.fullmatch(line):
            return True
        cells = _split(line, self.quoted)
        if self.token_column or len(cells) != self.width:
            return True
        found = (self.tag(cells[column]) for column in self.tag_columns)
        return not all(tag == tags.UNKNOWN or tags.TAG.fullmatch(tag) for tag in found)


CONLLU = Layout(width=MISC + 1, first_index=1, tag_columns=(MISC,), tag_key="name")


def _has_tabs(line: str) -> bool:
    """Return whether tabs separate a line's cells, of which the first may be blank."""
    return "\t" in line.strip(" \t") or bool(re.fullmatch(r" *\t\S+\s*", line))


def _split(line: str, quoted: bool = False) -> list[str]:
    line = line.rstrip(" \t")
    if not _has_tabs(line):
        return re.split(" +", line.lstrip(" \t"))
    cells = [cell.strip(" ") or cell for cell in line.split("\t")]
    if not quoted:
        return cells
    # A token can have quotation marks of its own. A spreadsheet quotes either every cell, even
    # the tag, or only those that contain a special character.
    quotes_all = bool(_QUOTED.fullmatch(cells[-1]))

    def unquoted(cell: str) -> str:
        was_quoted = _QUOTED.fullmatch(cell) and (quotes_all or re.search('[",; ]', cell[1:-1]))
        return tables.unquote(cell) if was_quoted else cell

    return list(map(unquoted, cells))


def _is_quoted(lines: Sequence[str]) -> bool:
    return all(
        _QUOTED.fullmatch(x) for line in lines if '"' in line for x in _split(line) if '"' in x
    )


def _value(cell: str, key: str) -> str:
    values = dict(item.partition("=")[::2] for item in cell.split("|"))
    return values.get(key, "O").replace(r"\p", "|")


def with_value(cell: str, key: str, value: str | None) -> str:
    """Set or remove a key in a cell such as `key=value|key=value`. A bar is escaped as `\\p`."""
    others = [x for x in cell.split("|") if x != "_" and not x.startswith(f"{key}=")]
    item = [f"{key}={value}".replace("|", r"\p")] if value else []
    return "|".join(others + item) or "_"


def _tag_key(column: Sequence[str]) -> str | None:
    """Return the key under which a column of `key=value` cells holds tags, if there is one."""
    items = [item.partition("=")[::2] for cell in column if "=" in cell for item in cell.split("|")]
    tagged = Counter(key for key, value in items if tags.TAG.fullmatch(value))
    tagged.update(key for key, value in items if (key, value) == (CONLLU.tag_key, tags.UNKNOWN))
    every = Counter(key for key, _ in items)
    return next((key for key, count in tagged.most_common() if 2 * count > every[key]), None)


def _header(body: Sequence[str]) -> str | None:
    names = _split(body[0], quoted=True) if body else []
    names_words = names[1:] and tokenrows.WORD.fullmatch(names[0])
    is_over_tags = names_words and names[0].isupper() and not any(map(tags.is_tag, names))
    return body[0] if tokenrows.columns_in(names) or is_over_tags else None


def _body(lines: Sequence[str]) -> list[str]:
    """Return the token lines, without blank lines, comments and document markers."""
    body = [line for line in lines if line.strip() and not line.startswith(DOCSTART)]
    plain = [line for line in body if not line.startswith("#")]
    return plain or [line for line in body if not COMMENT.fullmatch(line)]


def _mostly(facts: Sequence[object]) -> bool:
    return 2 * sum(map(bool, facts)) >= len(facts) > 0


def looks_like_conll(lines: Sequence[str], extension: str) -> bool:
    body = _body(lines)
    rows = [_split(line, quoted=True) for line in body]
    if _header(body) and (tokenrows.columns_in(rows.pop(0)) or [None])[0] is not None:
        return False  # It is a table of token rows, with sentence ids.
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    if width < 2:
        return False
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))[:20]
    has_words = not all(" " in row[0] for row in rows)

    def is_tagged(n: int, cells: Sequence[str]) -> bool:
        """Return whether a column holds tags. Words such as `e-mail` and `o` look like odd tags."""
        if n and _mostly([tags.TAG.fullmatch(cell) for cell in cells if cell != tags.UNKNOWN]):
            return has_words or "O" in cells
        return len(cells) > 2 and _holds_tags(cells) and {"O"} < set(map(tags.normal, cells))

    def is_conll_column(n: int, cells: Sequence[str]) -> bool:
        word_columns = columns[:2] if n else columns[1:2]
        if is_tagged(n, cells) and not any(map(_is_prose, word_columns)):
            return True
        return width == CONLLU.width and bool(_tag_key(cells) or set(cells) <= IDS.keys() - {""})

    is_regular = _mostly([len(row) == width for row in rows])
    return is_regular and any(is_conll_column(n, cells) for n, cells in enumerate(columns))


def _is_prose(column: Sequence[str]) -> bool:
    return _mostly([cell.count(" ") > 2 for cell in column])


def guess_layout(lines: Sequence[str], options: Options, suffix: str) -> Layout:
    """Infer the layout from a file's first lines."""
    body = _body(lines)
    if header := _header(body):
        body = body[1:]
    if not body:
        return CONLLU if suffix == ".conllu" and not header else Layout(header=header)
    separator = "\t" if _mostly([_has_tabs(line) for line in body]) else " "
    quoted = separator == "\t" and _is_quoted(body)
    rows = [_split(line, quoted) for line in body]
    tagged = [row for row in rows if any(map(tags.is_tag, row[1:]))]
    widths = Counter(map(len, tagged or rows))
    width = min(widths, key=lambda width: (-widths[width], width))
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    # In CoNLL-U the second column holds the words, unquoted, even if they look like tags or ids.
    if suffix == ".conllu" and width == CONLLU.width and _first_index(columns[0]) == 1:
        columns[1], quoted = ("word",), False
    tag_columns, tag_key = _tag_columns(columns, options.tag_column)
    others = [n for n in range(width) if n not in tag_columns]
    first_indices = {n: _first_index(columns[n]) for n in others[:-1]}
    word = _word_column(columns, [n for n in others if n or first_indices.get(0) is None])
    index = max((n for n in others if n < word and first_indices[n] is not None), default=0)
    return Layout(
        separator=separator,
        width=width,
        first_index=first_indices.get(index) if index < word else None,
        tag_columns=tag_columns,
        scheme=_scheme(columns[tag_columns[0]] if tag_columns else (), tag_key),
        index_column=index,
        word_column=word,
        tag_key=tag_key,
        quoted=quoted,
        header=header,
        prefix=_prefix(columns[word]),
        intent_line=_intent_line(lines) if tag_columns else None,
    )


def _scheme(column: Sequence[str], tag_key: str | None) -> str:
    """Return a column's tagging scheme, which is `io` if its labels have no prefixes."""
    found = [_value(cell, tag_key) if tag_key else cell for cell in column]
    labelled = [tag for tag in found if tag not in ("O", tags.UNKNOWN)]
    has_prefixes = any(tags.is_tag(x) or re.match(r"[BIESLUMbi]([-_]|$)", x) for x in labelled)
    if len(labelled) > 1 and not has_prefixes:
        return "io"
    return tags.guess_scheme(list(map(tags.normal, found)))


def _intent_line(lines: Sequence[str]) -> int | None:
    """Return -1 if sentences end with a line that holds their intent, or 0 if they start so."""
    runs = (list(run) for is_filled, run in groupby(lines, lambda x: bool(x.strip())) if is_filled)
    sentences = [body for run in runs if len(body := _body(run)) > 1]
    for at in (-1, 0):
        names = [body[at].strip() for body in sentences if _INTENT.fullmatch(body[at].strip())]
        # In a single sentence, a plain word is more likely a token that has lost its tag.
        is_clear = len(names) > 1 or any(re.search("[_#]|[a-z][A-Z]", name) for name in names)
        if is_clear and len(names) >= 0.8 * len(sentences):
            return at
    return None


def _prefix(words: Sequence[str]) -> str:
    """Return the language prefix that all words share, as in WikiANN, or an empty string."""
    first = re.match("[a-z-]{2,12}:", words[0])
    return first[0] if first and words[1:] and all(x.startswith(first[0]) for x in words) else ""


def _tag_columns(
    columns: Sequence[Sequence[str]], named: int | None
) -> tuple[list[int], str | None]:
    """Return the tag columns, and the key of the tags if their cells have the form `key=value`.

    named: The value of `--tag-column`, which counts from 1.
    """
    width = len(columns)
    if named == 0 or (width == 1 and not named):
        return [], None
    if named and not (1 <= named <= width and width > 1):
        raise CodecError(f"--tag-column must name a column other than the token's, up to {width}.")
    # The words stand first, unless no later column has tags.
    later = [named - 1] if named else range(1, width)
    for candidates in (later, [] if named else [0]):
        found = [n for n in candidates if _holds_tags(columns[n])]
        if found := [n for n in found if not _holds_chunks(columns[n])] or found:
            return found, None
        for candidate in candidates:
            if key := _tag_key(columns[candidate]):
                return [candidate], key
    if not named and any(_holds_brackets(column) for column in columns):
        raise CodecError(
            "Its spans are in brackets, as in (PERSON* and *), which are not read. Convert them to "
            "tags such as B-PERSON, or add --tag-column 0 to read only the text."
        )
    if "O" in columns[later[-1]] or {*columns[later[-1]]} == {tags.UNKNOWN}:  # Bare labels.
        return [later[-1]], None
    is_treebank = width == CONLLU.width and _first_index(columns[0]) == 1
    if is_treebank and not named and not any("Entity=" in cell for cell in columns[MISC]):
        return [], None
    if named:
        shown = ", ".join(list(dict.fromkeys(columns[named - 1]))[:3])
        raise CodecError(
            f"Column {named} holds {shown:.80}, not tags such as O and B-PER. Name another with "
            "--tag-column, or 0 if there is none."
        )
    raise CodecError(
        "No column holds tags such as O and B-PER. Name it with --tag-column "
        "(0 if there is none), or name another --format."
    )


def _word_column(columns: Sequence[Sequence[str]], candidates: Sequence[int]) -> int:
    """Return the first candidate column that holds no ids, which are numbers or repeated values."""

    def holds_ids(cells: Sequence[str]) -> bool:
        ids = sum(cell[-1:].isdecimal() or cell == before for before, cell in pairwise(cells))
        return len(cells) > 2 and ids >= 0.9 * (len(cells) - 1)

    return next((n for n in candidates if not holds_ids(columns[n])), candidates[0])


def _first_index(column: Sequence[str]) -> int | None:
    """Return the number that a column of token indices starts at, or None if it holds none."""
    column = [cell for cell in column if not re.fullmatch(r"\d+[-.]\d+", cell)] or column
    numbers = [int(cell) if re.fullmatch("[0-9]{1,7}", cell) else -1 for cell in column]
    first = numbers[0]
    counts = [after in (first, before + 1) and after >= 0 for before, after in pairwise(numbers)]
    return first if first in (0, 1) and _mostly(counts or [True]) else None


def _holds_tags(column: Sequence[str]) -> bool:
    known = [cell for cell in column if cell != tags.UNKNOWN]
    return _mostly(list(map(tags.is_tag, known)))


def _holds_brackets(column: Sequence[str]) -> bool:
    return "*" in column and any(map(_BRACKETED.fullmatch, column))


def _holds_chunks(column: Sequence[str]) -> bool:
    """Return whether a column holds phrase chunks, which CoNLL-2003 tags like entities."""
    labels = {tags.normal(cell)[2:] for cell in column} - {""}
    return bool(labels) and labels <= _CHUNKS
