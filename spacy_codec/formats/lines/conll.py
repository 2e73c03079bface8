"""CoNLL and CoNLL-U: one token on each line, and a blank line after each sentence."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...files.tables import escape_formula, unescape_formula
from ...pipeline.extensions import RESULT, missing_of
from ...pipeline.user_data import LANGUAGE_KEY
from ...text import tags
from ...text.words import split_overlapping
from .. import files, records
from ..files import Entry, LineError
from ..options import MAX_TEXT, Options
from ..records import ENTS, NESTED, CharSpan, Json, RecordFields, Words
from .columns import (
    COMMENT,
    CONLLU,
    DOCSTART,
    MISC,
    NOT_TRANSFERRED,
    UPOS,
    Layout,
    guess_layout,
    with_value,
)

_OFFSETS = re.compile(r"#\s*slots\s*[:=]")  # xSID repeats its spans as character offsets.
# A spreadsheet may open `.tsv`. Only possible function calls are escaped, so `@name` stays.
_FORMULA_CALL = re.compile(r"(?<![^\t])[^\t]*[(|][^\t]*")
_COLON = re.compile(r"^# ?(text|intent): ")  # Earlier releases of xSID write comments so.
_BREAK = re.compile(r"\s{2,}|[^\S \xa0]")  # White space that no word of CoNLL-U may hold.


@dataclass
class _Block:
    """A sentence's numbered lines, with the comments and document markers around them."""

    before: list[tuple[int, str]] = field(default_factory=list)
    rows: list[tuple[int, str]] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    layout = guess_layout(files.head(path, options), options, files.suffix(path))
    lines = ((n, line) for n, line in files.lines(path, options) if line != layout.header)
    if files.suffix(path) == ".tsv":
        lines = (
            (number, _FORMULA_CALL.sub(lambda x: unescape_formula(x[0]), line))
            for number, line in lines
        )
    for block in _blocks(lines, layout):
        parse = partial(_parse, block, layout, lang, files.suffix(path))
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


def _row(number: int, line: str, layout: Layout) -> list[str]:
    """Return a line's cells, checking their number and their tags."""
    cells = layout.cells(line)
    if len(cells) > layout.width or len(cells) <= max([layout.token_column, *layout.tag_columns]):
        cause = "A tag or column is missing" if len(cells) < layout.width else "Too many columns"
        raise LineError(
            f"{cause} in {files.brief(line)}: the file's lines have {layout.width}.", number
        )
    try:
        for column in layout.tag_columns:
            tags.check(layout.tag(cells[column]))
    except CodecError as error:
        raise LineError(str(error), number) from None
    return cells + [""] * (layout.width - len(cells))


def _decode(rows: Sequence[Sequence[str]], column: int, layout: Layout) -> list[CharSpan]:
    return tags.decode([layout.tag(row[column]) for row in rows])


def _group(level: int) -> str:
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
        if (match := COMMENT.fullmatch(line)) and not _OFFSETS.match(line):
            key, operator, value = match.groups()
            values[key] = files.parse_json(value, number) if operator == ":=" else value.strip(" ")
    return values


def _parse(block: _Block, layout: Layout, lang: str, suffix: str) -> Doc:
    block, intent_line = _take_intent(block, layout)
    rows = [_row(number, line, layout) for number, line in block.rows if layout.is_word(line)]
    meta = _comment_fields(block)
    text, has_several_intents = meta.pop("text", None), isinstance(meta.get("intent"), list)
    intent = "" if has_several_intents else str(meta.pop("intent", "")).strip()
    cats = records.pop_cats(meta)
    tokens = [row[layout.token_column].removeprefix(layout.prefix) for row in rows]
    words = Words(tokens, None if text is None else str(text))

    # The rows need not be stored if the writer can rebuild them from the words and spans.
    can_rebuild = layout.width == 2 and not layout.prefix and len(rows) == len(block.rows)
    spans = []
    for level, column in enumerate(layout.tag_columns):
        found = _decode(rows, column, layout)
        spans += [words.to_chars(span)._replace(group=_group(level)) for span in found]
        can_rebuild &= tags.encode(found, len(rows), layout.scheme) == [row[column] for row in rows]
    missing = [
        words.ranges[i]
        for column in layout.tag_columns[:1]
        for i, row in enumerate(rows)
        if layout.tag(row[column]) == tags.UNKNOWN
    ]
    as_read: Json = {} if can_rebuild else {"rows": ["\t".join(row) for row in rows]}
    if extra := [[n, line] for n, (_, line) in enumerate(block.rows) if not layout.is_word(line)]:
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
        "filler": "-" if any(row[-1] == "-" for row in rows) else None,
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
        line for line in format_data.get("before", ()) if not _OFFSETS.match(line)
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


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    is_conllu = files.suffix(path) == ".conllu"
    ids: set[str] = set()
    with files.create(path) as file:
        for number, doc in enumerate(docs):
            format_data = records.record_of(doc).get("conll", {})
            layout = Layout(**format_data.get("layout", {}))
            if not is_conllu:
                if layout.header and not number:
                    file.write(layout.header + "\n")
                lines, lost = _lines(doc, format_data, layout, options.scheme)
            elif doc.text.strip():
                lines, lost = _conllu_lines(doc, format_data, layout, options.scheme, ids)
                lines = [unicodedata.normalize("NFC", line) for line in lines]  # As UD demands.
            else:
                warnings.warn("CoNLL-U has no empty sentences, so they are left out.", stacklevel=1)
                continue
            yield from lost
            if files.suffix(path) == ".tsv":
                lines = [_FORMULA_CALL.sub(lambda x: escape_formula(x[0]), line) for line in lines]
            file.write("\n".join(lines) + "\n")


def _lines(
    doc: Doc, format_data: Json, layout: Layout, scheme: str | None
) -> tuple[list[str], list[CharSpan]]:
    """Return a record's lines in its original layout, and the spans that were lost."""
    words, as_read = Words.of(doc), records.verbatim(doc)
    rows = _rows(doc, words, layout, format_data, as_read)
    lost = _fill_tags(rows, doc, words, layout, scheme)
    body, has_line = _joined(rows, layout, as_read), False
    if layout.intent_line is not None and (intent := "_".join(records.intent_of(doc).split())):
        body, has_line = [*body, intent] if layout.intent_line else [intent, *body], True
    return [*_comments(doc, words, not has_line), *body, "", *format_data.get("after", ())], lost


def _conllu_lines(
    doc: Doc, format_data: Json, layout: Layout, scheme: str | None, ids: set[str]
) -> tuple[list[str], list[CharSpan]]:
    """Return a record's lines in CoNLL-U, and the spans lost. `ids` are the sentence ids in use."""
    words, as_read = Words.of(doc), records.verbatim(doc)
    is_copy = layout.is_conllu and bool(as_read) and RESULT not in doc.user_data
    columns = [column for column in layout.tag_columns if column <= MISC]
    if is_copy and layout.width == CONLLU.width and (columns or not _is_tagged(doc)):
        return _lines(doc, format_data, layout, scheme)
    # A bare tag in MISC leaves no room for the spacing.
    if not layout.is_conllu or (MISC in columns and not layout.tag_key):
        columns, as_read = [], {}
    if columns:
        layout = replace(layout, width=CONLLU.width, tag_columns=columns)
    else:
        layout = CONLLU if _is_tagged(doc) else replace(CONLLU, tag_columns=())
    if not as_read:
        forms = (form for token in doc for form in _BREAK.split(token.text.strip()) if form)
        words = Words(list(forms), doc.text)
    rows = [row[: layout.width] for row in _rows(doc, words, layout, {}, as_read)]
    comments = [*_comments(doc, words)]
    # With multiword tokens, the original comments still describe the text correctly.
    if "extra" not in as_read:
        comments = _conllu_comments(comments, _set_spacing(rows, words), doc.text, ids)
    scheme = scheme or layout.scheme
    lost = _fill_tags(
        rows, doc, words, layout, "iob1" if scheme == "io" and layout.tag_key else scheme
    )
    return [*comments, *_joined(rows, layout, as_read), ""], lost


def _set_spacing(rows: list[list[str]], words: Words) -> str:
    """Set `SpaceAfter=No` in MISC where needed, and return the text that the rows then spell."""
    text = ""
    touching = [end == start for (_, end), (start, _) in pairwise(words.ranges)]
    for row, touches in zip(rows, [*touching, False], strict=True):
        row[MISC] = with_value(row[MISC], "SpaceAfter", "No" if touches else None)
        text += row[CONLLU.token_column] + ("" if touches else " ")
    return text.strip()


def _conllu_comments(lines: Iterable[str], spelled: str, text: str, ids: set[str]) -> list[str]:
    """Return the comments with a unique `sent_id` and one `text`. Odd spacing is kept as JSON."""
    others, id = [], ""
    for line in lines:
        key, _, value = match.groups() if (match := COMMENT.fullmatch(line)) else ("", "", "")
        if key == "sent_id":
            id = "_".join(value.replace("/", " ").split())  # UD keeps the slash for parallel data.
        elif key != "text" and line.startswith(("#", DOCSTART)):
            others.append(line if line.startswith("#") else "# newdoc")
    while not id or id in ids:
        id = f"{id}-{len(ids) + 1}".removeprefix("-")
    ids.add(id)
    exact = [] if spelled == text else [f"# text := {files.to_json(text)}"]
    return [*others, f"# sent_id = {id}", f"# text = {spelled}", *exact]


def _joined(rows: Iterable[list[str]], layout: Layout, as_read: Json) -> list[str]:
    lines = list(map(layout.separator.join, rows))
    for position, line in as_read.get("extra", ()):
        lines.insert(position, line)
    return lines


def _intent(doc: Doc) -> str | None:
    return next(iter(doc.cats)) if list(doc.cats.values()) == [1.0] else None


def _is_tagged(doc: Doc) -> bool:
    return bool(records.mentions_of(doc) or missing_of(doc)) or doc.has_annotation("ENT_IOB")


def _rows(
    doc: Doc, words: Words, layout: Layout, format_data: Json, as_read: Json
) -> list[list[str]]:
    """Return the original rows, or new rows with empty columns where the old tokens had values."""
    rows = [row.split("\t") for row in as_read.get("rows", ())]
    new_words = [] if rows else words.words
    for index, word in enumerate(new_words):
        row = [format_data.get("filler", "_")] * layout.width
        for column, value in format_data.get("ids", ()):
            row[column] = value
        if layout.first_index is not None:
            row[layout.index_column] = str(layout.first_index + index)
        row[layout.token_column] = re.sub("[\t\r\n]", " ", word)
        rows.append(row)
    if layout.is_conllu:
        for row, pos in zip(rows, records.pos_of(doc, words), strict=True):
            row[UPOS] = pos if row[UPOS] == "_" else row[UPOS]
    for row in rows:
        for column in format_data.get("intent_columns", ()):
            row[column] = _intent(doc) or "_"
    return rows


def _fill_tags(
    rows: list[list[str]], doc: Doc, words: Words, layout: Layout, scheme: str | None
) -> list[CharSpan]:
    """Fill in the tag columns, and return the spans that did not fit in them."""
    spans = [words.to_words(span) for span in records.mentions_of(doc)]
    unknown = records.unknown_words(doc, words)
    columns = list(layout.tag_columns)
    if not columns and _is_tagged(doc):
        columns = [layout.width]
        for row in rows:
            row.append("O")
    for level, column in enumerate(columns):
        deeper_groups = {_group(deeper) for deeper in range(level + 1, len(columns))}
        flat, rest = split_overlapping(span for span in spans if span.group not in deeper_groups)
        placed = [span[:3] for span in flat]
        spans = [span for span in spans if span.group in deeper_groups]
        spans += [span for span in rest if span[:3] not in placed]
        unannotated = unknown if level == 0 else []
        old = [layout.tag(row[column]) for row in rows]
        is_same = all(map(tags.TAG.fullmatch, old)) and [m[:3] for m in tags.decode(old)] == placed
        if scheme or unannotated or not is_same:  # Otherwise even irregular tags stay as they were.
            separator = "_" if layout.separator == " " else " "
            flat = [m._replace(label=separator.join(m.label.split()) or m.group) for m in flat]
            new = tags.encode(flat, len(rows), scheme or layout.scheme, unannotated)
            for row, tag in zip(rows, new, strict=True):
                row[column] = layout.with_tag(row[column], tag)
    return spans


def _comments(doc: Doc, words: Words, with_cats: bool = True) -> Iterator[str]:
    """Yield a record's comment lines, updated for its current text, intent and language."""
    record, intent, unchanged = records.record_of(doc), _intent(doc), bool(records.verbatim(doc))
    values: Json = {"intent": intent} if intent else {"cats": doc.cats} if doc.cats else {}
    values = values if with_cats else {}
    if "conll" not in record:
        values = records.output_fields(doc, values)
        if RESULT not in doc.user_data and doc.text != Words(words.words).text:
            values["text"] = doc.text
    if not words.words:  # Nothing else would keep an empty record's place.
        values["text"] = ""
    removed = record.get("verbatim", {}).get("stale", ())
    meta = record.get("meta", {}) if RESULT in doc.user_data else {}
    languages = {key: value for key, value in meta.items() if LANGUAGE_KEY.fullmatch(key)}
    has_text = False
    for line in record.get("conll", {}).get("before", ()):
        key = match[1] if (match := COMMENT.fullmatch(line)) else None
        if key == "text":
            text = values.pop("text", doc.text)
            if unchanged or not has_text:
                yield line if unchanged else _comment(key, text)
            has_text = True
        elif key in ("intent", "cats"):
            if key in values:
                yield _comment(key, values.pop(key))
        elif key in languages:
            yield _comment(key, languages[key])
        elif unchanged or not (_OFFSETS.match(line) or key in removed):
            yield line
    yield from (_comment(key, value) for key, value in values.items())


def _comment(key: str, value: Any) -> str:
    """Return `# key = text`, or `# key := JSON` for a value that a line of text cannot hold."""
    key = re.sub(r"[=\t\r\n]", "_", key)
    if isinstance(value, str) and not re.search("[\t\r\n]|^ | $", value):
        return f"# {key} = {value}"
    return f"# {key} := {files.to_json(value)}"
