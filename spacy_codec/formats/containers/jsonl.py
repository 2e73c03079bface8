"""JSON lines, or an array of the same records. `dialects` knows their layouts."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, cast

from spacy.tokens import Doc

from ...errors import CodecError
from ...pipeline.extensions import RESULT
from .. import files, records
from ..files import Entry
from ..layouts import detect, dialects
from ..layouts.schema import LAYOUTS
from ..options import Options
from ..records import CharSpan, Json, RecordFields
from ..resolver import ReadState
from . import wrappers

# Holds what another format needs to write the record again. It is a string so that every line has
# one schema, and it is ignored if its checksum shows that it was edited.
_CARRIED = "codec_record"


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    state, entries = ReadState(lang, options), files.json_values(path, options)
    layout = files.json_layout(files.head(path, options))
    start, format_data = list(islice(entries, detect.SAMPLE)), {"array": layout == "array"}
    places: Iterable[Json] = repeat({})
    if layout == "lines" and start[1:]:
        later = _loaded(islice(files.json_values(path, options), len(start), None))
    else:  # It was parsed whole.
        values = list(_loaded(start := [*start, *entries]))
        top = values if format_data["array"] else next(iter(values), None)
        if inner := top and wrappers.unwrapped(top, options):
            values, places = [x for x, _ in inner.records], [x for _, x in inner.records]
            places[0] |= {} if inner.rest is None else {"rest": inner.rest}
            start, format_data["array"] = list(files.numbered(values)), True
        later = iter(values[detect.SAMPLE :])
    sample = list(_loaded(start[: detect.SAMPLE]))
    if not any(isinstance(values, dict) and _CARRIED in values for values in sample):
        state.layout = detect.layout_of(sample, options, later)
    for (where, load), place in zip(chain(start, entries), places, strict=False):
        yield where, partial(_parse, load, format_data | place, state)
    state.finish(path)


def _loaded(entries: Iterable[tuple[object, Callable[[], Any]]]) -> Iterator[Any]:
    for _, load in entries:
        with suppress(CodecError):  # It is reported in its turn.
            yield load()


def _parse(load: Callable[[], Any], format_data: Json, state: ReadState) -> Doc:
    values = load()
    carried = _verified(values.pop(_CARRIED, None)) if isinstance(values, dict) else {}
    wanted = carried.pop("fields", None)
    record = cast(RecordFields, {**carried, "jsonl": format_data})
    return dialects.parse(values, record, state, wanted)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    docs = iter(docs)
    first = list(islice(docs, 1))
    format_data = records.record_of(first[0]).get("jsonl", {}) if first else {}
    as_read = options.format == "json" and format_data.get("array", True)
    is_wrapped = as_read and "rest" in format_data
    lost: list[CharSpan] = []

    def dumped() -> Iterator[tuple[Any, Json, Json]]:
        for doc in chain(first, docs):
            values, unwritten = _dump(doc, options)
            lost.extend(unwritten)
            if values is not None:
                layout = records.record_of(doc).get("jsonl", {})
                names = layout.get("added", ()) if is_wrapped else ()
                added = {name: values.pop(name) for name in names if name in values}
                yield _shaped(values, layout, options), added, layout

    rows = dumped()
    start = list(islice(rows, 1))
    if first and not start and options.format in LAYOUTS:
        raise CodecError(f"No record has all that {options.format} needs. Write another format.")
    if is_wrapped:
        with files.create(path) as file:
            whole = wrappers.wrapped(files.plain(format_data["rest"]), chain(start, rows))
            file.write(files.to_json(whole) + "\n")
    elif as_read or _wants_array(path, options):
        files.write_array((values for values, _, _ in chain(start, rows)), path)
    else:
        with files.create(path) as file:
            file.writelines(files.to_json(values) + "\n" for values, _, _ in chain(start, rows))
    yield from lost


def _shaped(values: Json, format_data: Json, options: Options) -> Any:
    """Return a record as a pair of its text and labels, if it is to be written as one."""
    dialect = dialects.named(options)
    kind = dialect == "spacy-pairs" if dialect else format_data.get("pair")
    return dialects.as_pair(values, kind) if kind else values


def _wants_array(path: Path, options: Options) -> bool:
    """These tools import an array. The others take lines, whatever the file is called."""
    takes_array = options.format in ("label-studio", "label-studio-min", "spacy-pairs", *LAYOUTS)
    return takes_array and files.suffix(path) == ".json"


def _dump(doc: Doc, options: Options) -> tuple[Any, list[CharSpan]]:
    record, dialect = records.record_of(doc), dialects.named(options)
    format_data, lost = dialects.dump(doc, dialect, options)
    if format_data is None:
        return None, lost
    values = records.values_of(doc, format_data)
    key = "text" if dialect else record.get("text_key", "text")
    has_links = any(name in record for name in ("squad", "oneie", "brat", "pubtator"))
    is_copy = not dialect and RESULT not in doc.user_data
    is_carried = has_links or (is_copy and ("conll" in record or "table" in record)) or key == "1"
    if is_carried and dialect in (None, "prodigy", "doccano", "hf"):
        carried = {name: value for name, value in record.items() if name not in ("meta", "jsonl")}
        carried["fields"] = [key, *(doc._.codec_fields or ())]
        carried["verbatim"] = records.verbatim(doc)
        values[_CARRIED] = _with_checksum(files.to_json(carried))
    return values, lost


def _with_checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}{text}"


def _verified(sealed: object) -> Json:
    is_whole = (
        isinstance(sealed, str) and sealed[8:9] == "{" and _with_checksum(sealed[8:]) == sealed
    )
    return json.loads(str(sealed)[8:]) if is_whole else {}
