"""Tables with one token in each row, as on Kaggle. A new id or a blank row starts a sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from spacy.tokens import Doc

from ...errors import CodecError
from ...files import tables
from ...files.tables import Row
from ...text import tags
from .. import records
from ..files import Entry, LineError
from ..options import MAX_TEXT, Options
from ..records import CharSpan, Json, RecordFields, Words

WORD = re.compile(r"(?i)(word|token|form)s?")
TAG = re.compile(r"(?i)((ner?|bio|iob|entity|slot)[ _-]?)?(tag|label)s?|ner?|bio|iob2?|entity")
SENTENCE = re.compile(r"(?i)sent(ence)?[ _-]?(#|id|idx|index|no|nr|num|number)?")
_DEFAULT_LAYOUT: Json = {
    "names": ["sentence", "word", "tag"],
    "columns": [0, 1, 2],
    "every_row": True,
}


def columns_in(names: Sequence[str]) -> list[int | None] | None:
    """Return the columns of the sentence id (or None), word and tag, if this header names them."""
    found = [
        next((n for n, name in enumerate(names) if pattern.fullmatch(name.strip())), None)
        for pattern in (SENTENCE, WORD, TAG)
    ]
    return None if None in found[1:] else found


def recognises(start: Sequence[Row]) -> bool:
    if not (start[1:] and (columns := columns_in(start[0][1]))):
        return False
    cells = [cell for _, row in start[1:] for cell in row[columns[2] :][:1]]
    return 2 * sum(map(tags.is_tag, cells)) > len(cells)


def read(rows: Iterator[Row], table: Json, lang: str) -> Iterator[Entry]:
    previous, names = next(rows)
    if not (columns := columns_in(names)):
        raise LineError("The first row must name the columns, as in sentence,word,tag.", previous)
    id_column, format_data = columns[0], {**table, "tokens": {"names": names, "columns": columns}}
    block: list[Row] = []
    for number, cells in rows:
        if id_column is None:
            is_new = number > previous + 1
        else:
            is_new = bool(block) and cells[id_column : id_column + 1] not in (
                [""],
                block[0][1][id_column : id_column + 1],
            )
        if block and is_new:
            yield block[0][0], partial(_parse, block, format_data, lang)
            block = []
        if len(block) > MAX_TEXT // 2:
            raise LineError("The sentence is too long. Number the sentences in a column.", number)
        block.append((previous := number, cells))
    if block:
        yield block[0][0], partial(_parse, block, format_data, lang)


def _parse(block: list[Row], format_data: Json, lang: str) -> Doc:
    layout = format_data["tokens"]
    id_column, word, tag = layout["columns"]
    for number, cells in block:
        try:
            if len(cells) != len(layout["names"]):
                raise CodecError(f"The row needs {len(layout['names'])} cells. Quote its commas.")
            tags.check(tags.normal(cells[tag]))
        except CodecError as error:
            raise LineError(str(error), number) from None
    rows = [list(map(tables.unescape_formula, cells)) for _, cells in block]
    found = [tags.normal(row[tag]) for row in rows]
    constant = [
        cell if {row[n] for row in rows} <= {cell, ""} else "" for n, cell in enumerate(rows[0])
    ]
    # In a sentence of one token, every column looks constant, so only the id is kept.
    same = (
        constant
        if rows[1:]
        else [cell if n == id_column else "" for n, cell in enumerate(constant)]
    )
    layout = {
        **layout,
        "same": same,
        "every_row": id_column is not None and bool(rows[-1][id_column]),
    }
    format_data = {**format_data, "tokens": {**layout, "scheme": tags.guess_scheme(found)}}
    record: RecordFields = {"table": format_data, "verbatim": {"cells": rows}}
    return records.from_tags(lang, Words([row[word] for row in rows]), found, record)


def rows_of(docs: Iterable[Doc], options: Options, lost: list[CharSpan]) -> Iterator[list[str]]:
    """Yield the rows. For new tokens, other columns keep only values constant in their sentence."""
    for number, doc in enumerate(docs, 1):
        layout = records.record_of(doc).get("table", {}).get("tokens") or _DEFAULT_LAYOUT
        id_column, word, tag = layout["columns"]
        words, found, rest = records.to_tags(doc, options.scheme or layout.get("scheme"))
        lost += rest
        if number == 1:
            yield list(layout["names"])
        elif id_column is None:
            yield []
        old = records.verbatim(doc).get("cells")
        for index in range(len(words)):
            row = list(old[index] if old else layout.get("same", [str(number), "", ""]))
            row[word], row[tag] = words[index], found[index]
            if index and id_column is not None and not layout["every_row"]:
                row[id_column] = ""
            yield row
