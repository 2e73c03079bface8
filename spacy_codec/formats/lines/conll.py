"""CoNLL: a token a line, a blank line after each sentence."""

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
from ...files.tables import guarded, unguarded
from ...pipeline.extensions import RESULT, missing_of
from ...pipeline.user_data import LANGUAGE_KEY
from ...text import tags
from .. import files, records
from ..files import Entry, LineError
from ..options import MAX_TEXT, Options
from ..records import ENTS, NESTED, CharSpan, Json, RecordFields, Words
from .columns import (
    COMMENT,
    CONLLU,
    DOCSTART,
    MISC,
    STAYING,
    UPOS,
    Layout,
    guess_layout,
    with_value,
)

_OFFSETS = re.compile(r"#\s*slots\s*[:=]")  # xSID repeats its spans as character offsets.
# A spreadsheet opens `.tsv`. Only a cell that could call something is guarded, so `@name` stays.
_RUNNABLE = re.compile(r"(?<![^\t])[^\t]*[(|][^\t]*")
_COLON = re.compile(r"^# ?(text|intent): ")  # Its earlier releases have these.
_BREAK = re.compile(r"\s{2,}|[^\S \xa0]")  # White space that no word of CoNLL-U may hold.


@dataclass
class _Block:
    """A sentence's numbered rows, and the comments and document marks around them."""

    before: list[tuple[int, str]] = field(default_factory=list)
    rows: list[tuple[int, str]] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    layout = guess_layout(files.head(path, options), options, files.suffix(path))
    lines = (each for each in files.lines(path, options) if each[1] != layout.header)
    if files.suffix(path) == ".tsv":
        lines = ((number, _RUNNABLE.sub(lambda x: unguarded(x[0]), line)) for number, line in lines)
    for block in _blocks(lines, layout):
        parse = partial(_parse, block, layout, lang, files.suffix(path))
        yield (block.rows or block.before)[0][0], parse


def _blocks(lines: Iterable[tuple[int, str]], layout: Layout) -> Iterator[_Block]:
    done, block = None, _Block()  # One is held back, for what may follow the last sentence.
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
    return ENTS if level == 0 else NESTED if level == 1 else f"{NESTED}{level}"


def _take_intent(block: _Block, layout: Layout) -> tuple[_Block, str]:
    """Return the sentence without the line that has only its intent, and that intent."""
    rows = list(block.rows)
    if layout.intent_line is None or not rows or len(rows[layout.intent_line][1].split()) > 1:
        return block, ""
    intent = rows.pop(layout.intent_line)[1].strip()
    return replace(block, rows=rows), intent


def _parse(block: _Block, layout: Layout, lang: str, suffix: str) -> Doc:
    block, intent_line = _take_intent(block, layout)
    rows = [_row(number, line, layout) for number, line in block.rows if layout.is_word(line)]
    meta: Json = {}
    for number, line in block.before:
        if (match := COMMENT.fullmatch(line)) and not _OFFSETS.match(line):
            key, sign, value = match.groups()
            meta[key] = files.parse_json(value, number) if sign == ":=" else value.strip(" ")
    text, has_several = meta.pop("text", None), isinstance(meta.get("intent"), list)
    intent = "" if has_several else str(meta.pop("intent", "")).strip()
    tokens = [row[layout.token_column].removeprefix(layout.prefix) for row in rows]
    words = Words(tokens, None if text is None else str(text))
    mentions, regular = [], layout.width == 2 and not layout.prefix and len(rows) == len(block.rows)
    for level, column in enumerate(layout.tag_columns):
        found = _decode(rows, column, layout)
        mentions += [words.to_chars(mention)._replace(group=_group(level)) for mention in found]
        regular &= tags.encode(found, len(rows), layout.scheme) == [row[column] for row in rows]
    missing = [
        words.ranges[i]
        for column in layout.tag_columns[:1]
        for i, row in enumerate(rows)
        if layout.tag(row[column]) == tags.UNKNOWN
    ]
    others = set(range(layout.token_column + 1, layout.width)) - set(layout.tag_columns)
    as_read: Json = {} if regular else {"rows": ["\t".join(row) for row in rows]}
    if extra := [[n, line] for n, (_, line) in enumerate(block.rows) if not layout.is_word(line)]:
        as_read["extra"] = extra
    ids = [n for n in range(layout.token_column) if len({row[n] for row in rows}) == 1]
    if block.before:
        as_read["comments"] = True
    format_data = {
        "layout": dict(vars(layout)),
        "suffix": suffix,
        "before": [line for _, line in block.before],
        "after": block.after,
        "intent_columns": [i for i in sorted(others) if {row[i] for row in rows} == {intent}],
        "ids": [[n, rows[0][n]] for n in ids if n not in layout.tag_columns],
        "filler": "-" if any(row[-1] == "-" for row in rows) else None,
    }
    cats = records.pop_cats(meta)
    record: RecordFields = {
        "meta": meta,
        "verbatim": as_read,
        "conll": {k: v for k, v in format_data.items() if v},
    }
    filled = [
        n for n in sorted(others) if any(row[n] not in ("_", "-", "", intent) for row in rows)
    ]
    names = [STAYING.get(n) if layout.is_conllu else f"column {n + 1}" for n in filled]
    record["behind"] = list(filter(None, names))
    annotation = mentions if layout.tag_columns else None
    doc = records.build(lang, words, record, annotation, missing=missing, sentence_starts=[0])
    intents = [intent] if intent else list(filter(None, intent_line.split(records.INTENT_JOINER)))
    doc.cats = dict.fromkeys(intents, 1.0) or cats
    if layout.is_conllu:
        records.set_pos(doc, words, [row[UPOS] for row in rows])
    return doc


def without_labels(record: RecordFields, source: RecordFields, has_only_pos: bool) -> RecordFields:
    """A record with blank tag columns, as many as `source` needs.

    The columns after the first tag, such as who annotated it, are blanked too. So are its
    parts of speech, if the source `has_only_pos` to give.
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
                lines = [_RUNNABLE.sub(lambda x: guarded(x[0]), line) for line in lines]
            file.write("\n".join(lines) + "\n")


def _lines(
    doc: Doc, format_data: Json, layout: Layout, scheme: str | None
) -> tuple[list[str], list[CharSpan]]:
    """A record in the layout that it came in, and the spans that found no room."""
    words, as_read = Words.of(doc), records.verbatim(doc)
    rows = _rows(doc, words, layout, format_data, as_read)
    lost = _tag(rows, doc, words, layout, scheme)
    body, has_line = _joined(rows, layout, as_read), False
    if layout.intent_line is not None and (intent := "_".join(records.intent_of(doc).split())):
        body, has_line = [*body, intent] if layout.intent_line else [intent, *body], True
    return [*_comments(doc, words, not has_line), *body, "", *format_data.get("after", ())], lost


def _conllu_lines(
    doc: Doc, format_data: Json, layout: Layout, scheme: str | None, ids: set[str]
) -> tuple[list[str], list[CharSpan]]:
    """A record in ten columns, whatever it came in. `ids` are those that sentences have taken."""
    words, as_read = Words.of(doc), records.verbatim(doc)
    is_copy = layout.is_conllu and bool(as_read) and RESULT not in doc.user_data
    columns = [column for column in layout.tag_columns if column <= MISC]
    if is_copy and layout.width == CONLLU.width and (columns or not _is_tagged(doc)):
        return _lines(doc, format_data, layout, scheme)
    # A bare tag in MISC leaves no room for the spacing.
    if not layout.is_conllu or (MISC in columns and not layout.tag_key):
        columns, as_read = [], {}
    is_plain = not columns and not _is_tagged(doc)
    layout = replace(layout, width=CONLLU.width, tag_columns=columns) if columns else CONLLU
    layout = replace(layout, tag_columns=()) if is_plain else layout
    if not as_read:
        forms = (form for token in doc for form in _BREAK.split(token.text.strip()) if form)
        words = Words(list(forms), doc.text)
    rows = [row[: layout.width] for row in _rows(doc, words, layout, {}, as_read)]
    comments = [*_comments(doc, words)]
    if (
        "extra" not in as_read
    ):  # Otherwise contractions spell the text, as they did when it was read.
        comments = _conllu_comments(comments, _spell(rows, words), doc.text, ids)
    scheme = scheme or layout.scheme
    lost = _tag(rows, doc, words, layout, "iob1" if scheme == "io" and layout.tag_key else scheme)
    return [*comments, *_joined(rows, layout, as_read), ""], lost


def _spell(rows: list[list[str]], words: Words) -> str:
    """Say in MISC which words no space follows, and return the text that the rows then spell."""
    text = ""
    touching = [end == start for (_, end), (start, _) in pairwise(words.ranges)]
    for row, touches in zip(rows, [*touching, False], strict=True):
        row[MISC] = with_value(row[MISC], "SpaceAfter", "No" if touches else None)
        text += row[CONLLU.token_column] + ("" if touches else " ")
    return text.strip()


def _conllu_comments(lines: Iterable[str], spelled: str, text: str, ids: set[str]) -> list[str]:
    """One id of its own and one line of text. Any other spacing is kept in `# text :=`."""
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
    """The rows as read, or new ones with nothing in the columns that described the old tokens."""
    rows = [row.split("\t") for row in as_read.get("rows", ())]
    for index, word in enumerate(() if rows else words.words):
        row = [format_data.get("filler", "_")] * layout.width
        for column, value in format_data.get("ids", ()):
            row[column] = value
        if layout.first_index is not None:
            row[layout.index_column] = str(layout.first_index + index)
        row[layout.token_column] = re.sub("[\t\r\n]", " ", word)
        rows.append(row)
    for row, pos in zip(rows, records.pos_of(doc, words), strict=True) if layout.is_conllu else ():
        row[UPOS] = pos if row[UPOS] == "_" else row[UPOS]
    for row in rows:
        for column in format_data.get("intent_columns", ()):
            row[column] = _intent(doc) or "_"
    return rows


def _tag(
    rows: list[list[str]], doc: Doc, words: Words, layout: Layout, scheme: str | None
) -> list[CharSpan]:
    """Fill in the tag columns, and return the spans that found no room."""
    mentions = [words.to_words(mention) for mention in records.mentions_of(doc)]
    unknown = records.unknown_words(doc, words)
    columns = list(layout.tag_columns)
    if not columns and _is_tagged(doc):
        columns = [layout.width]
        for row in rows:
            row.append("O")
    for level, column in enumerate(columns):
        later = {_group(deeper) for deeper in range(level + 1, len(columns))}
        flat, rest = records.flatten(mention for mention in mentions if mention.group not in later)
        placed = [mention[:3] for mention in flat]
        mentions = [m for m in mentions if m.group in later] + [
            m for m in rest if m[:3] not in placed
        ]
        gaps = unknown if level == 0 else []
        old = [layout.tag(row[column]) for row in rows]
        is_same = all(map(tags.TAG.fullmatch, old)) and [m[:3] for m in tags.decode(old)] == placed
        if scheme or gaps or not is_same:  # Otherwise even irregular tags stay as they were.
            separator = "_" if layout.separator == " " else " "
            flat = [m._replace(label=separator.join(m.label.split()) or m.group) for m in flat]
            new = tags.encode(flat, len(rows), scheme or layout.scheme, gaps)
            for row, tag in zip(rows, new, strict=True):
                row[column] = layout.with_tag(row[column], tag)
    return mentions


def _comments(doc: Doc, words: Words, with_cats: bool = True) -> Iterator[str]:
    record, intent, unchanged = records.record_of(doc), _intent(doc), bool(records.verbatim(doc))
    values: Json = {"intent": intent} if intent else {"cats": doc.cats} if doc.cats else {}
    values = values if with_cats else {}
    if "conll" not in record:
        values = records.values_of(doc, values)
        if RESULT not in doc.user_data and doc.text != Words(words.words).text:
            values["text"] = doc.text
    if not words.words:  # Nothing else would keep an empty record's place.
        values["text"] = ""
    stale = record.get("verbatim", {}).get("stale", ())
    meta = record.get("meta", {}) if RESULT in doc.user_data else {}
    restated = {key: value for key, value in meta.items() if LANGUAGE_KEY.fullmatch(key)}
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
        elif key in restated:
            yield _comment(key, restated[key])
        elif unchanged or not (_OFFSETS.match(line) or key in stale):
            yield line
    yield from (_comment(key, value) for key, value in values.items())


def _comment(key: str, value: Any) -> str:
    """`# key = text`, or `# key := JSON` for what a line of text cannot hold."""
    key = re.sub(r"[=\t\r\n]", "_", key)
    if isinstance(value, str) and not re.search("[\t\r\n]|^ | $", value):
        return f"# {key} = {value}"
    return f"# {key} := {files.to_json(value)}"
