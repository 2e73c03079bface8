"""TSV and CSV: a record a row. In TSV `"` is text, unless it wraps every cell of row one."""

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

from ..errors import CodecError
from ..exchange import plain
from ..exchange.plain import Row
from . import fields, files, records
from .files import Entry, LineError
from .options import Options
from .records import Json, Mark, Record

_ALL_QUOTED = re.compile(r'"[^\t]*"(\t"[^\t]*")+')


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    head = [line for line in files.head(path, options) if line.strip()]
    is_one_column = bool(head and fields.find(head[:1], None))
    delimiter = "\t" if options.format == "tsv" else "," if is_one_column else plain.delimiter(head)
    quoted = options.format == "csv" or any(map(_ALL_QUOTED.fullmatch, head[:1]))
    rows = plain.rows(files.lines(path, options), delimiter, quoted)
    start = list(islice(rows, 200))
    if not start:
        return
    header, names, chosen = _header(start, options.fields)
    own = {"header": header is not None, "delimiter": delimiter}
    usual = Counter(len(cells) for _, cells in start).most_common(1)[0][0]
    for number, cells in chain(start[0 if header is None else header + 1 :], rows):
        if len(cells) == usual and not any(map(str.strip, cells[len(names) :])):
            cells = cells[: len(names)]  # Spreadsheets pad every row alike.
        yield number, partial(_parse, cells, names, chosen, own, lang)


def _header(
    start: Sequence[Row], wanted: Sequence[str] | None
) -> tuple[int | None, list[str], list[str]]:
    """Which row is the header, the columns' names, and those of the text fields."""
    numbers = [str(n) for n in range(1, len(start[0][1]) + 1)]
    if wanted and all(name.isdecimal() for name in wanted):
        return None, numbers, fields.choose(numbers, wanted)
    for index, (number, names) in enumerate(start[:5]):  # A title can stand above the header.
        if chosen := fields.find(names, wanted):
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


def _parse(cells: list[str], names: list[str], chosen: list[str], own: Json, lang: str) -> Doc:
    if len(cells) != len(names):
        raise CodecError(
            f"The row has {len(cells)} cells, and the table {len(names)} columns. "
            "Look for a missing value, or a separator or line break inside one."
        )
    meta = dict(zip(names, cells, strict=True))
    text, others = meta.pop(chosen[0]), {name: meta.pop(name) for name in chosen[1:]}
    record: Record = {"meta": meta, "keys": names, "text_key": chosen[0], "table": own}
    return records.build(lang, text, record, fields=others)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[Mark]:
    names: Json = {}
    own: Json = {}
    # Records from JSON can differ in their fields, so the header is known only after the last.
    with TemporaryFile("w+", encoding="utf-8") as spool, files.create(path) as file:
        for doc in docs:
            record = records.record_of(doc)
            own = record.get("table", {})
            cats = {"cats": doc.cats} if doc.cats else {}
            values = records.values_of(doc, {record.get("text_key", "text"): doc.text, **cats})
            names.update(dict.fromkeys(values))
            spool.write(json.dumps(values) + "\n")
            yield from records.marks_of(doc)
        spool.seek(0)
        header = [{name: name for name in names}] if names and own.get("header", True) else []
        delimiter = own.get("delimiter", ",").replace("\t", ",")
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        for values in chain(header, map(json.loads, spool)):
            row = [values.get(name, "") for name in names]
            row = [cell if isinstance(cell, str) else files.to_json(cell) for cell in row]
            if options.format == "tsv":
                file.write("\t".join(re.sub(r"[\t\r\n]+", " ", cell) for cell in row) + "\n")
            else:
                writer.writerow(row)
