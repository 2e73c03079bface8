"""Text files whose records follow a template of one or more lines: a schema's `lines`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from string import Formatter

from spacy.tokens import Doc

from ...errors import CodecError
from .. import files, offset_fields, records
from ..files import Entry
from ..layouts import generic, infer_schema
from ..layouts.schema import LAYOUTS, Schema, given_layout
from ..options import Options
from ..records import CharSpan, Json, RecordFields
from ..resolver import ReadState


def recognises(lines: Sequence[str], extension: str) -> bool:
    return _layout(lines) is not None


def _layout(lines: Sequence[str]) -> Schema | None:
    """Return the named layout whose template matches the first lines."""
    filled = [line for line in lines if line.strip()]
    for layout in (each for each in LAYOUTS.values() if each.lines):
        size = _height(layout)
        found = (_values(filled[n : n + size], layout) for n in range(0, 20 * size, size))
        if infer_schema.fits(layout, list(filter(None, found))):
            return layout
    return None


def _height(layout: Schema) -> int:
    """Return the number of non-blank lines in a record."""
    return str(layout.lines).strip().count("\n") + 1


def _values(block: Sequence[str], layout: Schema) -> Json | None:
    """Return the fields of a record's lines, or None if they do not match the template."""
    parts = list(Formatter().parse(str(layout.lines).strip()))
    pattern = "".join(re.escape(literal) + ("(.*)" if name else "") for literal, name, *_ in parts)
    if not (found := re.fullmatch(pattern, "\n".join(line.rstrip() for line in block))):
        return None
    cells = list(zip((name for _, name, *_ in parts if name), found.groups(), strict=True))
    marks = [spec.marks[0] for spec in layout.span_specs if spec.marks]
    labels = [each.label for each in layout.relations or ()]
    if any(mark in cell for name, cell in cells if name in labels for mark in marks):
        return None  # A record lacks its label, and the next one's text stands in its place.
    return {name: x if name in layout.texts else offset_fields.decoded(x) for name, x in cells}


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    layout = given_layout(options) or _layout(files.head(path, options))
    if not (layout and layout.lines):
        raise CodecError("Its lines are in no known layout. Describe them with --layout.")
    state = ReadState(lang, options)
    lines = files.non_blank_lines(path, options)
    while block := list(islice(lines, _height(layout))):
        yield block[0][0], partial(_parse, [line for _, line in block], layout, state)


def _parse(block: list[str], layout: Schema, state: ReadState) -> Doc:
    if (values := _values(block, layout)) is None:
        raise CodecError(f"The record is not laid out as {layout.lines!r}. Correct it.")
    record: RecordFields = {"meta": values, "blocks": {}}
    return generic.parse(values, record, record["blocks"], layout, state)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    with files.create(path) as file:
        for number, doc in enumerate(docs, 1):
            format_data = records.record_of(doc).get("blocks", {})
            layout = LAYOUTS.get(options.format or "")
            if format_data and (not layout or layout.lines == format_data["layout"].get("lines")):
                layout = Schema.model_validate(format_data["layout"])
            else:
                format_data = {}
            if not (layout and layout.lines):
                raise CodecError("These records have no layout of lines. Write .jsonl or .spacy.")
            values, lost = generic.dump(doc, format_data, layout)
            yield from lost
            if values:
                given = {"id": number} | records.output_fields(doc, values)
                names = (name for _, name, *_ in Formatter().parse(layout.lines) if name)
                cells = {x: re.sub(r"[\r\n]", " ", str(given.get(x, ""))) for x in names}
                file.write(layout.lines.format_map(cells) + "\n")
