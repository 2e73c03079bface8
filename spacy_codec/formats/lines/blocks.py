"""Records of one line or a few, for the layouts that give a template of their `lines`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from string import Formatter

from spacy.tokens import Doc

from ...errors import CodecError
from .. import files, records, stale
from ..files import Entry
from ..layouts import described, guessing
from ..layouts.description import LAYOUTS, Description, given_layout
from ..options import Options
from ..parsing import Parsing
from ..records import CharSpan, Json, RecordFields


def recognises(lines: Sequence[str], extension: str) -> bool:
    return _layout(lines) is not None


def _layout(lines: Sequence[str]) -> Description | None:
    filled = [line for line in lines if line.strip()]
    for layout in (each for each in LAYOUTS.values() if each.lines):
        size = _height(layout)
        found = (_values(filled[n : n + size], layout) for n in range(0, 20 * size, size))
        if guessing.fits(layout, list(filter(None, found))):
            return layout
    return None


def _height(layout: Description) -> int:
    return str(layout.lines).strip().count("\n") + 1


def _values(block: Sequence[str], layout: Description) -> Json | None:
    parts = list(Formatter().parse(str(layout.lines).strip()))
    pattern = "".join(re.escape(between) + "(.*)" * bool(name) for between, name, *_ in parts)
    if not (found := re.fullmatch(pattern, "\n".join(line.rstrip() for line in block))):
        return None
    cells = list(zip((name for _, name, *_ in parts if name), found.groups(), strict=True))
    marks = [spot.marks[0] for spot in layout.spots if spot.marks]
    labels = [each.label for each in layout.relations or ()]
    if any(mark in cell for name, cell in cells if name in labels for mark in marks):
        return None  # A record lacks its label, and the next one's text stands in its place.
    return {name: x if name in layout.texts else stale.decoded(x) for name, x in cells}


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    layout = given_layout(options) or _layout(files.head(path, options))
    if not (layout and layout.lines):
        raise CodecError("Its lines are in no known layout. Describe them with --layout.")
    parsing = Parsing(lang, options)
    lines = (each for each in files.lines(path, options) if each[1].strip())
    while block := list(islice(lines, _height(layout))):
        yield block[0][0], partial(_parse, [line for _, line in block], layout, parsing)


def _parse(block: list[str], layout: Description, parsing: Parsing) -> Doc:
    if (values := _values(block, layout)) is None:
        raise CodecError(f"The record is not laid out as {layout.lines!r}. Correct it.")
    record: RecordFields = {"meta": values, "blocks": {}}
    return described.parse(values, record, record["blocks"], layout, parsing)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    with files.create(path) as file:
        for number, doc in enumerate(docs, 1):
            own = records.record_of(doc).get("blocks", {})
            layout = LAYOUTS.get(options.format or "")
            if own and (not layout or layout.lines == own["layout"].get("lines")):
                layout = Description.model_validate(own["layout"])
            else:
                own = {}
            if not (layout and layout.lines):
                raise CodecError("These records have no layout of lines. Write .jsonl or .spacy.")
            values, lost = described.dump(doc, own, layout)
            yield from lost
            if values:
                given = {"id": number} | records.values_of(doc, values)
                names = (name for _, name, *_ in Formatter().parse(layout.lines) if name)
                cells = {x: re.sub(r"[\r\n]", " ", str(given.get(x, ""))) for x in names}
                file.write(layout.lines.format_map(cells) + "\n")
