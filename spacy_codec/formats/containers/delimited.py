"""Tables: a record a row, in CSV, TSV or a workbook."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile

from spacy.tokens import Doc

from ...errors import CodecError
from ...files import tables, workbook
from ...files import text as text_file
from ...files.tables import Row
from .. import fields, files, offset_fields, records
from ..files import Entry, LineError
from ..layouts import detect, dialects, hf, offsets
from ..options import Options
from ..records import CharSpan, Json, RecordFields
from ..resolver import ReadState
from . import tokenrows

_ALL_QUOTED = re.compile(r'"[^\t]*"(\t"[^\t]*")+')
_QUOTED_JSON = re.compile(r'(^|\t)"[\[{].*""')
KINDS = ("csv", "tsv", "xlsx")


def _kind(path: Path, options: Options) -> str:
    named = options.format if options.format in KINDS else files.suffix(path)[1:]
    return named if named in KINDS else "csv"


def _rows(path: Path, options: Options) -> tuple[Iterator[Row], str]:
    """In TSV `"` is text, unless it wraps every cell of the first row, or a cell of JSON."""
    if (kind := _kind(path, options)) == "xlsx":
        return workbook.read(path), ","
    head = [line for line in files.head(path, options) if line.strip()]
    is_one_column = bool(head and fields.find(head[:1], None))
    delimiter = "\t" if kind == "tsv" else "," if is_one_column else tables.delimiter(head)
    quoted = any(map(_ALL_QUOTED.fullmatch, head[:1])) or any(map(_QUOTED_JSON.search, head))
    lines = text_file.ended_lines(path, options)
    return tables.rows(lines, delimiter, quoted or kind == "csv"), delimiter


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    rows, delimiter = _rows(path, options)
    if not (start := list(islice(rows, detect.SAMPLE + 5))):
        return
    titles = next((n for n in range(5) if tokenrows.recognises(start[n:])), None)
    if options.format == "token-rows" or (titles is not None and not options.fields):
        yield from tokenrows.read(chain(start[titles:], rows), {"delimiter": delimiter}, lang)
        return
    state = ReadState(lang, options)
    try:
        header, names, chosen = _header(start, options.fields)
        fault = None
    except CodecError as error:  # The layout may yet know where the text is.
        header, names, chosen, fault = 0, start[0][1], [], error
    body = (cells for _, cells in start[0 if header is None else header + 1 :])
    sample = [_decoded(dict(zip(names, x, strict=False)), chosen) for x in body]
    later = (
        _decoded(dict(zip(names, cells, strict=False)), chosen)
        for _, cells in _later_rows(path, options, len(start))
    )
    state.layout = detect.layout_of(sample, options, later)
    # A first row that has a whole sentence for the text's name is no header.
    if fault and not (state.layout and len(str(state.layout.text).split()) <= 3):
        raise fault
    format_data = {"header": header is not None, "delimiter": delimiter}
    format_data |= {"typed": True} if _kind(path, options) == "xlsx" else {}
    usual = Counter(len(cells) for _, cells in start).most_common(1)[0][0]
    for number, cells in chain(start[0 if header is None else header + 1 :], rows):
        if len(cells) == usual and not any(map(str.strip, cells[len(names) :])):
            cells = cells[: len(names)]  # Spreadsheets pad every row alike.
        yield number, partial(_parse, cells, names, chosen, format_data, state)
    state.finish(path)


def _later_rows(path: Path, options: Options, first: int) -> Iterator[Row]:
    yield from islice(_rows(path, options)[0], first, None)


def _header(
    start: Sequence[Row], wanted: Sequence[str] | None
) -> tuple[int | None, list[str], list[str]]:
    """Which row is the header, the columns' names, and those of the text fields."""
    numbers = [str(n) for n in range(1, len(start[0][1]) + 1)]
    if wanted and all(name.isdecimal() for name in wanted):
        return None, numbers, fields.choose(numbers, wanted)
    for index, (number, names) in enumerate(start[:5]):  # A title can stand above the header.
        tokens = [] if wanted else [name for name in names if name in hf.TOKENS[:2]]
        if chosen := fields.find(names, wanted) or tokens[:1]:
            while not names[-1].strip():
                names = names[:-1]
            if len(set(names)) < len(names):
                raise LineError("Two columns have the same name. Rename one.", number)
            return index, names, chosen
        if index + 1 < len(start) and sum(map(bool, names)) >= len(start[index + 1][1]) > 1:
            break
    columns = list(zip(*(cells for _, cells in start if len(cells) == len(numbers)), strict=True))
    prose = [n for n, column in zip(numbers, columns, strict=True) if _is_prose(column)]
    # A first row is data if one of its values, such as a label, comes again below it.
    if not wanted and prose and any(column[0] and column[0] in column[1:] for column in columns):
        return None, numbers, prose
    try:
        return 0, start[0][1], fields.choose(start[0][1], wanted)
    except CodecError as error:
        raise LineError(str(error), start[0][0]) from None


def _is_prose(column: Sequence[str]) -> bool:
    return 2 * sum(len(cell.split()) > 2 for cell in column) > len(column)


def _parse(
    cells: list[str], names: list[str], chosen: list[str], format_data: Json, state: ReadState
) -> Doc:
    if len(cells) != len(names):
        raise CodecError(
            f"The row has {len(cells)} cells, and the table {len(names)} columns. "
            "Look for a missing value, or a separator or line break inside one."
        )
    unguard = str if format_data.get("typed") else tables.unguarded
    names, chosen, cells = (list(map(unguard, each)) for each in (names, chosen, cells))
    meta = dict(zip(names, cells, strict=True))
    record: RecordFields = {"keys": names, "table": format_data}
    values = _decoded(meta, chosen)
    if state.layout or dialects.is_labelled(values, chosen):
        return _parse_labelled(values, meta, chosen, record, state)
    text, *others = (meta.pop(name).replace("\r\n", "\n") for name in chosen)
    record.update({"meta": meta, "text_key": chosen[0]})
    further = dict(zip(chosen[1:], others, strict=True))
    if cats := records.pop_cats({"cats": values.get("cats")}):
        del meta["cats"]
    doc = records.build(state.lang, text, record, fields=further)
    doc.cats = cats
    return doc


def _decoded(cells: Json, chosen: list[str]) -> Json:
    texts = set(chosen) - set(hf.TOKENS)
    return {
        name: cell if name in texts else offset_fields.decoded(cell) for name, cell in cells.items()
    }


def _parse_labelled(
    values: Json, cells: Json, chosen: list[str], record: RecordFields, state: ReadState
) -> Doc:
    values = files.parse_json(json.dumps(values))
    record["table"] = {**record["table"], "labelled": True}
    doc = dialects.parse(values, record, state, chosen)
    values.update({name: cells[name] for name in values})  # What passes through keeps its spelling.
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
    if kind == "xlsx":  # Its cells have types.
        workbook.write(rows, path)
    else:
        with files.create(path) as file:
            delimiter = format_data.get("delimiter", ",").replace("\t", ",")
            writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
            for row in (list(map(tables.guarded, row)) for row in rows):
                if kind == "tsv":
                    file.write("\t".join(re.sub(r"[\t\r\n]", " ", cell) for cell in row) + "\n")
                else:
                    writer.writerow(row)
    yield from lost


def _record_rows(
    docs: Iterable[Doc], options: Options, header: bool, lost: list[CharSpan]
) -> Iterator[list[str]]:
    """Records from JSON can differ in their fields, so the header is known only after the last."""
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
    record, dialect = records.record_of(doc), dialects.named(options)
    format_data: Json | None
    if dialect or record.get("table", {}).get("labelled"):
        flat = "label-studio-min" if dialect == "label-studio" else dialect  # As in its own CSV.
        format_data, lost = dialects.dump(doc, flat, options)
    else:
        spans = {} if records.is_blank(doc) else offsets.dump(doc, {"key": "spans"}, None)
        spans.pop("tokens", None)
        cats = {"cats": doc.cats} if doc.cats else {}
        format_data, lost = {record.get("text_key", "text"): doc.text, **spans, **cats}, []
    values = format_data and records.values_of(doc, format_data)
    return values and {name: _cell(value) for name, value in values.items()}, lost


def _cell(value: object) -> str:
    return value if isinstance(value, str) else files.to_json(value)
