"""Tables with one record in each row: CSV, TSV and .xlsx."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile

from spacy.tokens import Doc

from ...errors import CodecError
from ...files import tables
from ...files.tables import Row
from .. import fields, files, offset_fields, records
from ..files import Entry, LineError
from ..layouts import detect, dialects, hf, offsets
from ..options import Options
from ..records import CharSpan, Json, RecordFields
from ..resolver import ReadState
from . import tokenrows

KINDS = ("csv", "tsv", "xlsx")


def _kind(path: Path, options: Options) -> str:
    named = options.format if options.format in KINDS else files.suffix(path)[1:]
    return named if named in KINDS else "csv"


def _rows(path: Path, options: Options) -> tuple[Iterator[Row], str]:
    def is_one_column_header(line: str) -> bool:
        return bool(fields.find([line], None))

    return tables.read_table(path, _kind(path, options), is_one_column_header, options)


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    rows, delimiter = _rows(path, options)
    if not (start := list(islice(rows, detect.SAMPLE + tables.TITLE_ROWS))):
        return
    token_header = next(
        (n for n in range(tables.TITLE_ROWS) if tokenrows.recognises(start[n:])), None
    )
    if options.format == "token-rows" or (token_header is not None and not options.fields):
        yield from tokenrows.read(chain(start[token_header:], rows), {"delimiter": delimiter}, lang)
        return
    state, header_error = ReadState(lang, options), None
    try:
        header, names, text_columns = _header(start, options.fields)
    except CodecError as error:  # Layout detection may still find the text.
        header, names, text_columns, header_error = 0, start[0][1], [], error
    body = start[0 if header is None else header + 1 :]

    def as_record(row: Row) -> Json:
        return _decoded(dict(zip(names, row[1], strict=False)), text_columns)

    later = map(as_record, _later_rows(path, options, len(start)))
    state.layout = detect.layout_of(list(map(as_record, body)), options, later)
    # If the text column's name is a whole sentence, the first row was no header.
    if header_error and not (state.layout and len(str(state.layout.text).split()) <= 3):
        raise header_error
    format_data = {"header": header is not None, "delimiter": delimiter}
    format_data |= {"typed": True} if _kind(path, options) == "xlsx" else {}
    usual_width = Counter(len(cells) for _, cells in start).most_common(1)[0][0]
    for number, cells in chain(body, rows):
        if len(cells) == usual_width and not any(map(str.strip, cells[len(names) :])):
            cells = cells[: len(names)]  # Spreadsheets pad every row with the same empty cells.
        yield number, partial(_parse, cells, names, text_columns, format_data, state)
    state.offsets.check_file(path)


def _later_rows(path: Path, options: Options, first: int) -> Iterator[Row]:
    yield from islice(_rows(path, options)[0], first, None)


def _header(
    start: Sequence[Row], requested: Sequence[str] | None
) -> tuple[int | None, list[str], list[str]]:
    """Return the header's row index or None, all column names, and the text columns' names."""
    numbers = [str(n) for n in range(1, len(start[0][1]) + 1)]
    if requested and all(name.isdecimal() for name in requested):
        return None, numbers, fields.choose(numbers, requested)
    for index, (number, names) in enumerate(start[: tables.TITLE_ROWS]):
        tokens = [] if requested else [name for name in names if name in hf.TOKENS[:2]]
        if text_columns := fields.find(names, requested) or tokens[:1]:
            while not names[-1].strip():
                names = names[:-1]
            if len(set(names)) < len(names):
                raise LineError("Two columns have the same name. Rename one.", number)
            return index, names, text_columns
        if index + 1 < len(start) and sum(map(bool, names)) >= len(start[index + 1][1]) > 1:
            break  # The row is as full as the next, so it is no title.
    columns = list(zip(*(cells for _, cells in start if len(cells) == len(numbers)), strict=True))
    prose = [n for n, column in zip(numbers, columns, strict=True) if _is_prose(column)]
    # A first row is data if one of its values, such as a label, comes again below it.
    if not requested and prose and any(column[0] and column[0] in column[1:] for column in columns):
        return None, numbers, prose
    try:
        return 0, start[0][1], fields.choose(start[0][1], requested)
    except CodecError as error:
        raise LineError(str(error), start[0][0]) from None


def _is_prose(column: Sequence[str]) -> bool:
    return 2 * sum(len(cell.split()) > 2 for cell in column) > len(column)


def _parse(
    cells: list[str], names: list[str], text_columns: list[str], format_data: Json, state: ReadState
) -> Doc:
    if len(cells) != len(names):
        raise CodecError(
            f"The row has {len(cells)} cells, and the table {len(names)} columns. "
            "Look for a missing value, or a separator or line break inside one."
        )
    unescape = str if format_data.get("typed") else tables.unescape_formula
    names, text_columns, cells = (
        list(map(unescape, texts)) for texts in (names, text_columns, cells)
    )
    meta = dict(zip(names, cells, strict=True))
    record: RecordFields = {"keys": names, "table": format_data}
    values = _decoded(meta, text_columns)
    if state.layout or dialects.is_labelled(values, text_columns):
        return _parse_labelled(values, meta, text_columns, record, state)
    text, *others = (meta.pop(name).replace("\r\n", "\n") for name in text_columns)
    record.update({"meta": meta, "text_key": text_columns[0]})
    further = dict(zip(text_columns[1:], others, strict=True))
    if cats := records.pop_cats({"cats": values.get("cats")}):
        del meta["cats"]
    doc = records.build(state.lang, text, record, fields=further)
    doc.cats = cats
    return doc


def _decoded(cells: Json, text_columns: list[str]) -> Json:
    """Parse the cells that hold lists or objects, except in the text columns."""
    texts = set(text_columns) - set(hf.TOKENS)
    return {
        name: cell if name in texts else offset_fields.decoded(cell) for name, cell in cells.items()
    }


def _parse_labelled(
    values: Json, cells: Json, text_columns: list[str], record: RecordFields, state: ReadState
) -> Doc:
    values = files.parse_json(json.dumps(values))
    record["table"] = {**record["table"], "labelled": True}
    doc = dialects.parse(values, record, state, text_columns)
    values.update({name: cells[name] for name in values})  # Other cells pass through unparsed.
    return doc


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    docs = iter(docs)
    first = list(islice(docs, 1))
    format_data = records.record_of(first[0]).get("table", {}) if first else {}
    lost: list[CharSpan] = []
    kind, docs = _kind(path, options), chain(first, docs)
    if options.format == "token-rows" or ("tokens" in format_data and not dialects.named(options)):
        rows = tokenrows.rows_of(docs, options, lost)
    else:
        rows = _record_rows(docs, options, format_data.get("header", True), lost)
    if kind == "xlsx":  # Its cells are typed as text, so formulas need no escaping.
        tables.write_workbook(rows, path)
    else:
        with files.create(path) as file:
            delimiter = format_data.get("delimiter", ",").replace("\t", ",")
            writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
            for row in (list(map(tables.escape_formula, row)) for row in rows):
                if kind == "tsv":
                    file.write("\t".join(map(tables.tsv_cell, row)) + "\n")
                else:
                    writer.writerow(row)
    yield from lost


def _record_rows(
    docs: Iterable[Doc], options: Options, header: bool, lost: list[CharSpan]
) -> Iterator[list[str]]:
    """Yield the header and rows. Records may differ in their fields, so all are spooled first."""
    names: Json = {}
    with TemporaryFile("w+", encoding="utf-8") as spool:
        for doc in docs:
            values, rest = _cells(doc, options)
            lost += rest
            if values:
                names.update(dict.fromkeys(values))
                spool.write(json.dumps(values) + "\n")
        spool.seek(0)
        if names and header:
            yield list(names)
        yield from ([values.get(name, "") for name in names] for values in map(json.loads, spool))


def _cells(doc: Doc, options: Options) -> tuple[Json | None, list[CharSpan]]:
    """Return a Doc's cells by column, or None if it is skipped, and the spans that were lost."""
    record, dialect = records.record_of(doc), dialects.named(options)
    format_values: Json | None
    if dialect or record.get("table", {}).get("labelled"):
        # Label Studio's own CSV export has its minimal layout.
        flat_dialect = "label-studio-min" if dialect == "label-studio" else dialect
        format_values, lost = dialects.dump(doc, flat_dialect, options)
    else:
        spans = {} if records.is_blank(doc) else offsets.dump(doc, {"key": "spans"}, None)
        spans.pop("tokens", None)
        cats = {"cats": doc.cats} if doc.cats else {}
        format_values, lost = {record.get("text_key", "text"): doc.text, **spans, **cats}, []
    values = format_values and records.output_fields(doc, format_values)
    return values and {name: _cell(value) for name, value in values.items()}, lost


def _cell(value: object) -> str:
    return value if isinstance(value, str) else files.to_json(value)
