"""Reading CoNLL and CoNLL-U: one token on each line, and a blank line after each sentence."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import Doc

from ...errors import CodecError
from ...files.tables import unescape_formula
from ...text import tags
from .. import files, records
from ..files import Entry, LineError
from ..options import MAX_TEXT, Options
from ..records import ENTS, NESTED, Json, RecordFields, Words
from .columns import (
    COMMENT,
    DOCSTART,
    NOT_TRANSFERRED,
    UPOS,
    Layout,
    guess_layout,
)

# xSID repeats its spans as character offsets.
OFFSETS_COMMENT = re.compile(r"#\s*slots\s*[:=]")
# A spreadsheet may open `.tsv`. Only possible function calls are escaped, so `@name` stays.
FORMULA_CALL = re.compile(r"(?<![^\t])[^\t]*[(|][^\t]*")
_COLON = re.compile(r"^# ?(text|intent): ")  # Earlier releases of xSID write comments so.


@dataclass
class _Block:
    """A sentence's numbered lines, with the comments and document markers around them."""

    before: list[tuple[int, str]] = field(default_factory=list)
    rows: list[tuple[int, str]] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


class _Row(NamedTuple):
    """A word's line, with its tags in their normal spelling: one for each level of nesting."""

    cells: list[str]
    word: str
    tags: list[str]


_ParseRow = Callable[[str], _Row | None]


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    suffix = files.suffix(path)
    layout = guess_layout(files.head(path, options), options, suffix)
    parse_row = lru_cache(10_000)(partial(_row, layout))  # With few columns, most lines recur.
    lines = ((n, line) for n, line in files.lines(path, options) if line != layout.header)
    if suffix == ".tsv":
        lines = (
            (number, FORMULA_CALL.sub(lambda cell: unescape_formula(cell[0]), line))
            for number, line in lines
        )
    for block in _blocks(lines, layout):
        parse = partial(_parse, block, layout, parse_row, lang, suffix)
        yield (block.rows or block.before)[0][0], parse


def _blocks(lines: Iterable[tuple[int, str]], layout: Layout) -> Iterator[_Block]:
    done, block = None, _Block()  # A block waits, as trailing lines join the last one.
    for number, line in lines:
        is_docstart = line.startswith(DOCSTART)
        if is_docstart or not line.strip():
            if block.rows or any(text.strip() == "# text =" for _, text in block.before):
                if done:
                    yield done
                done, block = block, _Block()
            if is_docstart or (block.before and block.before[-1][1]):
                block.before.append((number, line if is_docstart else ""))
        elif not block.rows and layout.is_comment(line):
            block.before.append((number, _COLON.sub(r"# \1 = ", line)))
        elif len(block.rows) < MAX_TEXT // 2:
            block.rows.append((number, line))
        else:
            raise LineError("The sentence is too long. Put a blank line after each.", number)
    if done and not block.rows:
        done.after = [line for _, line in block.before]
    yield from filter(None, (done, block if block.rows else None))


def _row(layout: Layout, line: str) -> _Row | None:
    """Parse a line, checking its tags and its number of cells. Return None if it is no word's."""
    if not layout.is_word(line):
        return None
    cells, token_column = layout.cells(line), layout.token_column
    if len(cells) > layout.width or len(cells) <= max([token_column, *layout.tag_columns]):
        cause = "A tag or column is missing" if len(cells) < layout.width else "Too many columns"
        raise CodecError(f"{cause} in {files.brief(line)}: the file's lines have {layout.width}.")
    row_tags = [tags.check(layout.tag(cells[column])) for column in layout.tag_columns]
    word = cells[token_column].removeprefix(layout.prefix)
    return _Row(cells + [""] * (layout.width - len(cells)), word, row_tags)


def _rows(block: _Block, parse_row: _ParseRow) -> tuple[list[_Row], list[list[object]]]:
    """Return the rows of a sentence's words, and its other lines with their positions."""
    rows, others = [], []
    for position, (number, line) in enumerate(block.rows):
        try:
            row = parse_row(line)
        except CodecError as error:
            raise LineError(str(error), number) from None
        if row:
            rows.append(row)
        else:
            others.append([position, line])
    return rows, others


def group_at(level: int) -> str:
    """Return the span group of the tag column at this level of nesting."""
    return ENTS if level == 0 else NESTED if level == 1 else f"{NESTED}{level}"


def _take_intent(block: _Block, layout: Layout) -> tuple[_Block, str]:
    """Return the sentence without its intent line, and the intent."""
    rows = list(block.rows)
    if layout.intent_line is None or not rows or len(rows[layout.intent_line][1].split()) > 1:
        return block, ""
    intent = rows.pop(layout.intent_line)[1].strip()
    return replace(block, rows=rows), intent


def _comment_fields(block: _Block) -> Json:
    """Return the values of the comments of the form `# key = text` or `# key := JSON`."""
    values: Json = {}
    for number, line in block.before:
        if (match := COMMENT.fullmatch(line)) and not OFFSETS_COMMENT.match(line):
            key, operator, value = match.groups()
            values[key] = files.parse_json(value, number) if operator == ":=" else value.strip(" ")
    return values


def _parse(block: _Block, layout: Layout, parse_row: _ParseRow, lang: str, suffix: str) -> Doc:
    block, intent_line = _take_intent(block, layout)
    parsed, extra = _rows(block, parse_row)
    rows = [row.cells for row in parsed]
    meta = _comment_fields(block)
    text, has_several_intents = meta.pop("text", None), isinstance(meta.get("intent"), list)
    intent = "" if has_several_intents else str(meta.pop("intent", "")).strip()
    cats = records.pop_cats(meta)
    words = Words([row.word for row in parsed], None if text is None else str(text))

    # The rows need not be stored if the writer can rebuild them from the words and spans.
    can_rebuild = layout.width == 2 and not layout.prefix and not extra
    spans, missing = [], []
    for level, column in enumerate(layout.tag_columns):
        column_tags = [row.tags[level] for row in parsed]
        found = tags.decode(column_tags)
        spans += [words.to_chars(span)._replace(group=group_at(level)) for span in found]
        can_rebuild &= tags.encode(found, len(rows), layout.scheme) == [row[column] for row in rows]
        if level == 0:
            missing = [words.ranges[i] for i, tag in enumerate(column_tags) if tag == tags.UNKNOWN]
    as_read: Json = {} if can_rebuild else {"rows": ["\t".join(row) for row in rows]}
    if extra:
        as_read["extra"] = extra
    if block.before:
        as_read["comments"] = True

    others = [
        n for n in range(layout.token_column + 1, layout.width) if n not in layout.tag_columns
    ]
    id_columns = [n for n in range(layout.token_column) if len({row[n] for row in rows}) == 1]
    format_data = {
        "layout": dict(vars(layout)),
        "suffix": suffix,
        "before": [line for _, line in block.before],
        "after": block.after,
        "intent_columns": [n for n in others if {row[n] for row in rows} == {intent}],
        "ids": [[n, rows[0][n]] for n in id_columns if n not in layout.tag_columns],
        "filler": "-" if "-" in [row[-1] for row in rows] else None,
    }
    filled = [n for n in others if any(row[n] not in ("_", "-", "", intent) for row in rows)]
    names = [NOT_TRANSFERRED.get(n) if layout.is_conllu else f"column {n + 1}" for n in filled]
    record: RecordFields = {
        "meta": meta,
        "verbatim": as_read,
        "conll": {key: value for key, value in format_data.items() if value},
        "behind": list(filter(None, names)),
    }
    annotation = spans if layout.tag_columns else None
    doc = records.build(lang, words, record, annotation, missing=missing, sentence_starts=[0])
    intents = [intent] if intent else list(filter(None, intent_line.split(records.INTENT_JOINER)))
    doc.cats = dict.fromkeys(intents, 1.0) or cats
    if layout.is_conllu:
        records.set_pos(doc, words, [row[UPOS] for row in rows])
    return doc


def without_labels(record: RecordFields, source: RecordFields, has_only_pos: bool) -> RecordFields:
    """Return a translation's record with blank tag columns, as many as `source` needs.

    The columns after the first tag, such as who annotated it, are blanked too. With `has_only_pos`,
    the source has parts of speech but no spans, and the translation's own are blanked as well.
    """
    format_data, as_read = dict(record["conll"]), dict(record.get("verbatim", {}))
    layout = Layout(**format_data["layout"])
    levels = len(Layout(**source.get("conll", {}).get("layout", {})).tag_columns)
    width = layout.width + max(levels - len(layout.tag_columns), 0)
    columns = [*layout.tag_columns, *range(layout.width, width)]
    format_data["layout"] = vars(layout) | {"width": width, "tag_columns": columns}
    format_data["before"] = [
        line for line in format_data.get("before", ()) if not OFFSETS_COMMENT.match(line)
    ]
    first = min(columns, default=width)
    blanks = {
        i: "O" if i in columns else format_data.get("filler", "_") for i in range(first, width)
    }
    blanks.pop(layout.token_column, None)
    if has_only_pos and layout.is_conllu:
        blanks[UPOS] = "_"
    if layout.tag_key:
        blanks[first] = layout.with_tag("_", "O")
    if "rows" in as_read:
        rows = (dict(enumerate(row.split("\t"))) | blanks for row in as_read["rows"])
        as_read["rows"] = ["\t".join(row.values()) for row in rows]
    return {**record, "conll": format_data, "verbatim": as_read}
