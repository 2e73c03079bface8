"""A table with a token a row, as on Kaggle. A sentence ends at a new number, or at a gap."""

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
_USUAL: Json = {"names": ["sentence", "word", "tag"], "columns": [0, 1, 2], "every_row": True}


def columns_in(names: Sequence[str]) -> list[int | None] | None:
    """Where a header has the sentence's number, if anywhere, the word and the tag."""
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
    last, names = next(rows)
    if not (columns := columns_in(names)):
        raise LineError("The first row must name the columns, as in sentence,word,tag.", last)
    at, format_data = columns[0], {**table, "tokens": {"names": names, "columns": columns}}
    block: list[Row] = []
    for number, cells in rows:
        if at is None:
            is_new = number > last + 1
        else:
            is_new = bool(block) and cells[at : at + 1] not in ([""], block[0][1][at : at + 1])
        if block and is_new:
            yield block[0][0], partial(_parse, block, format_data, lang)
            block = []
        if len(block) > MAX_TEXT // 2:
            raise LineError("The sentence is too long. Number the sentences in a column.", number)
        block.append((last := number, cells))
    if block:
        yield block[0][0], partial(_parse, block, format_data, lang)


def _parse(block: list[Row], format_data: Json, lang: str) -> Doc:
    layout = format_data["tokens"]
    at, word, tag = layout["columns"]
    for number, cells in block:
        try:
            if len(cells) != len(layout["names"]):
                raise CodecError(f"The row needs {len(layout['names'])} cells. Quote its commas.")
            tags.check(tags.normal(cells[tag]))
        except CodecError as error:
            raise LineError(str(error), number) from None
    rows = [list(map(tables.unguarded, cells)) for _, cells in block]
    found = [tags.normal(row[tag]) for row in rows]
    first = [
        cell if {row[n] for row in rows} <= {cell, ""} else "" for n, cell in enumerate(rows[0])
    ]
    same = first if rows[1:] else [cell * (n == at) for n, cell in enumerate(first)]
    layout = {**layout, "same": same, "every_row": at is not None and bool(rows[-1][at])}
    format_data = {**format_data, "tokens": {**layout, "scheme": tags.guess_scheme(found)}}
    record: RecordFields = {"table": format_data, "verbatim": {"cells": rows}}
    return records.from_tags(lang, Words([row[word] for row in rows]), found, record)


def rows_of(docs: Iterable[Doc], options: Options, lost: list[CharSpan]) -> Iterator[list[str]]:
    """Of the other columns, only those that were the same throughout a sentence are kept."""
    for number, doc in enumerate(docs, 1):
        layout = records.record_of(doc).get("table", {}).get("tokens") or _USUAL
        at, word, tag = layout["columns"]
        words, found, rest = records.to_tags(doc, options.scheme or layout.get("scheme"))
        lost += rest
        if number == 1:
            yield list(layout["names"])
        elif at is None:
            yield []
        old = records.verbatim(doc).get("cells")
        for n in range(len(words)):
            row = list(old[n] if old else layout.get("same", [str(number), "", ""]))
            row[word], row[tag] = words[n], found[n]
            if n and at is not None and not layout["every_row"]:
                row[at] = ""
            yield row
