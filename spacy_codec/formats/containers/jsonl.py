"""JSON lines, or a JSON array of the same records. `layouts/dialects.py` parses each record."""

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

# This field holds what the record's original format needs to write it again. It is a string, so
# that every line has the same schema. It is ignored if its checksum shows that it was edited.
_CARRIED = "codec_record"


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    state, entries = ReadState(lang, options), files.json_values(path, options)
    shape = files.json_layout(files.head(path, options))
    start, format_data = list(islice(entries, detect.SAMPLE)), {"array": shape == "array"}
    locations: Iterable[Json] = repeat({})  # Where each record lies within a wrapper.
    if shape == "lines" and len(start) > 1:
        later = _loaded(islice(files.json_values(path, options), len(start), None))
    else:  # The file is one JSON value, which may wrap the records.
        start += entries
        values = list(_loaded(start))
        top = values if format_data["array"] else next(iter(values), None)
        if unwrapped := top and wrappers.unwrap(top, options):
            values = [record for record, _ in unwrapped.records]
            locations = [location for _, location in unwrapped.records]
            locations[0] |= {} if unwrapped.rest is None else {"rest": unwrapped.rest}
            start, format_data["array"] = list(files.numbered(values)), True
        later = iter(values[detect.SAMPLE :])
    sample = list(_loaded(start[: detect.SAMPLE]))
    if not any(isinstance(values, dict) and _CARRIED in values for values in sample):
        state.layout = detect.layout_of(sample, options, later)
    for (where, load), location in zip(chain(start, entries), locations, strict=False):
        yield where, partial(_parse, load, format_data | location, state)
    state.offsets.check_file(path)


def _loaded(entries: Iterable[tuple[object, Callable[[], Any]]]) -> Iterator[Any]:
    for _, load in entries:
        with suppress(CodecError):  # The error is reported when the record itself is parsed.
            yield load()


def _parse(load: Callable[[], Any], format_data: Json, state: ReadState) -> Doc:
    values = load()
    carried = _verified(values.pop(_CARRIED, None)) if isinstance(values, dict) else {}
    text_fields = carried.pop("fields", None)
    record = cast(RecordFields, {**carried, "jsonl": format_data})
    return dialects.parse(values, record, state, text_fields)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    docs = iter(docs)
    first = list(islice(docs, 1))
    format_data = records.record_of(first[0]).get("jsonl", {}) if first else {}
    is_array = options.format == "json" and format_data.get("array", True)
    is_wrapped = is_array and "rest" in format_data
    lost: list[CharSpan] = []

    def dumped() -> Iterator[tuple[Any, Json, Json]]:
        for doc in chain(first, docs):
            values, unwritten = _dump(doc, options)
            lost.extend(unwritten)
            if values is not None:
                record_data = records.record_of(doc).get("jsonl", {})
                added_keys = record_data.get("added", ()) if is_wrapped else ()
                added = {name: values.pop(name) for name in added_keys if name in values}
                yield _shaped(values, record_data, options), added, record_data

    rows = dumped()
    start = list(islice(rows, 1))
    if first and not start and options.format in LAYOUTS:
        raise CodecError(f"No record has all that {options.format} needs. Write another format.")
    if is_wrapped:
        with files.create(path) as file:
            whole = wrappers.wrap(files.json_copy(format_data["rest"]), chain(start, rows))
            file.write(files.to_json(whole) + "\n")
    elif is_array or _wants_array(path, options):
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
    """Return whether the dialect's tool imports a JSON array. Other tools take JSON lines."""
    takes_array = options.format in ("label-studio", "label-studio-min", "spacy-pairs", *LAYOUTS)
    return takes_array and files.suffix(path) == ".json"


def _dump(doc: Doc, options: Options) -> tuple[Any, list[CharSpan]]:
    """Return a Doc's JSON object, or None if it is skipped, and the spans that were lost."""
    record, dialect = records.record_of(doc), dialects.named(options)
    format_values, lost = dialects.dump(doc, dialect, options)
    if format_values is None:
        return None, lost
    values = records.output_fields(doc, format_values)
    key = "text" if dialect else record.get("text_key", "text")
    has_links = any(name in record for name in ("squad", "oneie", "brat", "pubtator"))
    is_copy = not dialect and RESULT not in doc.user_data
    needs_format_data = (
        has_links or (is_copy and ("conll" in record or "table" in record)) or key == "1"
    )
    if needs_format_data and dialect in (None, "prodigy", "doccano", "hf"):
        carried = {name: value for name, value in record.items() if name not in ("meta", "jsonl")}
        carried["fields"] = [key, *(doc._.codec_fields or ())]
        carried["verbatim"] = records.verbatim(doc)
        values[_CARRIED] = _with_checksum(files.to_json(carried))
    return values, lost


def _with_checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}{text}"


def _verified(stored: object) -> Json:
    """Return the object that `_with_checksum` stored, or an empty one if it has been edited."""
    is_intact = (
        isinstance(stored, str) and stored[8:9] == "{" and _with_checksum(stored[8:]) == stored
    )
    return json.loads(str(stored)[8:]) if is_intact else {}
