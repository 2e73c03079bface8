"""Writing CoNLL in the layout that it was read in, and writing valid CoNLL-U."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ...files.tables import escape_formula
from ...pipeline.extensions import RESULT, missing_of
from ...pipeline.user_data import LANGUAGE_KEY
from ...text import tags
from ...text.words import split_overlapping
from .. import files, records
from ..options import Options
from ..records import CharSpan, Json, Words
from .columns import (
    COMMENT,
    CONLLU,
    DOCSTART,
    MISC,
    UPOS,
    Layout,
    with_value,
)
from .conll import FORMULA_CALL, OFFSETS_COMMENT, group_at

_BREAK = re.compile(r"\s{2,}|[^\S \xa0]")  # White space that no word of CoNLL-U may hold.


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
                lines = [
                    FORMULA_CALL.sub(lambda cell: escape_formula(cell[0]), line) for line in lines
                ]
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
        deeper_groups = {group_at(deeper) for deeper in range(level + 1, len(columns))}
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
        elif unchanged or not (OFFSETS_COMMENT.match(line) or key in removed):
            yield line
    yield from (_comment(key, value) for key, value in values.items())


def _comment(key: str, value: Any) -> str:
    """Return `# key = text`, or `# key := JSON` for a value that a line of text cannot hold."""
    key = re.sub(r"[=\t\r\n]", "_", key)
    if isinstance(value, str) and not re.search("[\t\r\n]|^ | $", value):
        return f"# {key} = {value}"
    return f"# {key} := {files.to_json(value)}"
