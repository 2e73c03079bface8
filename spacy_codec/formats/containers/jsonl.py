"""JSON lines, or an array of the same records. `dialects` knows their layouts."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

from spacy.tokens import Doc

from ...errors import CodecError
from ...pipeline.extensions import RESULT
from .. import files, records
from ..files import Entry
from ..layouts import choosing, dialects, paths
from ..layouts.description import LAYOUTS
from ..options import Options
from ..parsing import Parsing
from ..records import Json, Mention, Record

# Holds what another format needs to write the record again. It is a string so that every line has
# one schema, and it is ignored if its checksum shows that it was edited.
_CARRIED = "codec_record"
_HERE = "\0records"  # Stands for them, in an object that holds them and more.


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    parsing, entries = Parsing(lang, options), files.json_values(path, options)
    own: Json = {"array": files.json_layout(files.head(path, options)) == "array"}
    start, first = list(islice(entries, choosing.SAMPLE)), {}
    top = _sample(start) if len(start) == 1 and not own["array"] else None
    if top and (way := choosing.records_within(top[0], options)):
        entries = files.numbered(paths.get(top[0], way))
        start, own["array"] = list(islice(entries, choosing.SAMPLE)), True
        first = {"rest": paths.put(top[0], paths.steps_of(way), _HERE)}
    sample = _sample(start)
    if not any(isinstance(values, dict) and _CARRIED in values for values in sample):
        parsing.layout = choosing.layout_of(sample, options)
    for where, load in chain(start, entries):
        yield where, partial(_parse, load, own | first, parsing)
        first = {}
    parsing.finish(path)


def _sample(entries: Iterable[tuple[object, Callable[[], Any]]]) -> list[Any]:
    sample = []
    for _, load in entries:
        with suppress(CodecError):  # It is reported in its turn.
            sample.append(load())
    return sample


def _parse(load: Callable[[], Any], own: Json, parsing: Parsing) -> Doc:
    values = load()
    carried = _unseal(values.pop(_CARRIED, None)) if isinstance(values, dict) else {}
    wanted = carried.pop("fields", None)
    record = cast(Record, {**carried, "jsonl": own})
    return dialects.parse(values, record, parsing, wanted)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[Mention]:
    with files.create(path) as file:
        in_array, before, after, is_any = None, "", "", False
        for doc in docs:
            values, lost = _dump(doc, options)
            is_any = True
            yield from lost
            if values is None:
                continue
            if in_array is None:
                layout = records.record_of(doc).get("jsonl", {})
                as_read = options.format == "json" and layout.get("array", True)
                in_array = as_read or _wants_array(path, options)
                if as_read and "rest" in layout:
                    before, after = files.to_json(layout["rest"]).split(files.to_json(_HERE))
                file.write(f"{before}[\n" if in_array else "")
            else:
                file.write(",\n" if in_array else "\n")
            file.write(files.to_json(values))
        if in_array is not None:
            file.write(f"\n]{after}\n" if in_array else "\n")
        elif is_any and options.format in LAYOUTS:
            raise CodecError(
                f"No record has all that {options.format} needs. Write another format."
            )
        elif options.format == "json":
            file.write("[]\n")


def _wants_array(path: Path, options: Options) -> bool:
    """These tools import an array. The others take lines, whatever the file is called."""
    takes_array = options.format in ("label-studio", "label-studio-min", "spacy-pairs", *LAYOUTS)
    return takes_array and files.suffix(path) == ".json"


def _dump(doc: Doc, options: Options) -> tuple[Any, list[Mention]]:
    record, dialect = records.record_of(doc), dialects.named(options)
    own, lost = dialects.dump(doc, dialect, options)
    if own is None:
        return None, lost
    values, layout = records.values_of(doc, own), record.get("jsonl", {})
    if dialect == "spacy-pairs" or (layout.get("pair") and not dialect):
        return [values.pop("text"), values], lost
    key = "text" if dialect else record.get("text_key", "text")
    has_links = any(name in record for name in ("squad", "oneie", "brat", "pubtator"))
    is_copy = not dialect and RESULT not in doc.user_data
    is_carried = has_links or (is_copy and ("conll" in record or "table" in record)) or key == "1"
    if is_carried and dialect in (None, "prodigy", "doccano", "hf"):
        carried = {name: value for name, value in record.items() if name not in ("meta", "jsonl")}
        carried["fields"] = [key, *(doc._.codec_fields or ())]
        carried["verbatim"] = records.verbatim(doc)
        values[_CARRIED] = _seal(files.to_json(carried))
    return values, lost


def _seal(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}{text}"


def _unseal(sealed: object) -> Json:
    is_whole = isinstance(sealed, str) and sealed[8:9] == "{" and _seal(sealed[8:]) == sealed
    return json.loads(str(sealed)[8:]) if is_whole else {}
