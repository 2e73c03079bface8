"""JSON lines, or an array of the same records. `offsets` and `hf` know their dialects."""

import json
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import cast

from spacy.tokens import Doc

from ..pipeline.extensions import RESULT
from . import fields, files, hf, offsets, records
from .files import Entry, need
from .options import Options
from .records import Json, Mark, Record

# Holds what another format needs to write the record again. It is a string so that every line has
# one schema, and it is ignored if its checksum shows that it was edited.
_CARRIED = "codec_record"


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    return files.json_entries(path, options, partial(_parse, lang=lang, options=options))


def _parse(values: Json, in_array: bool, lang: str, options: Options) -> Doc:
    carried = _unseal(values.pop(_CARRIED, None))
    wanted = carried.pop("fields", None)
    record = cast(Record, carried)
    record.setdefault("keys", list(values))
    record.update({"meta": values, "jsonl": {"array": in_array}})
    cats = records.pop_cats(values)
    texts = {}
    if (key := hf.tags_key(values)) is not None and not options.fields:
        doc = hf.parse(values, key, record, lang, options)
    else:
        names = fields.choose(values, options.fields or wanted)
        texts = {name: need(values, name, str) for name in names}
        for name in names:
            del values[name]
        record["text_key"] = names[0]
        text = texts.pop(names[0])
        records.check_size(len(text) + sum(map(len, texts.values())), 0)
        if isinstance(values.get("answers"), dict):
            doc = hf.parse_answers(values, text, record, lang)
        else:
            doc = offsets.parse(values, text, record, lang, options)
    doc.cats = cats
    if texts:
        doc._.codec_fields = texts
    return doc


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[Mark]:
    with files.create(path) as file:
        in_array = None
        for doc in docs:
            values, lost = _dump(doc, options)
            yield from lost
            if values is None:
                continue
            if in_array is None:
                layout = records.record_of(doc).get("jsonl", {})
                in_array = options.format == "json" and layout.get("array", True)
                file.write("[\n" if in_array else "")
            else:
                file.write(",\n" if in_array else "\n")
            file.write(files.to_json(values))
        if in_array is not None:
            file.write("\n]\n" if in_array else "\n")
        elif options.format == "json":
            file.write("[]\n")


def _dump(doc: Doc, options: Options) -> tuple[Json | None, list[Mark]]:
    record = records.record_of(doc)
    own = record.get("jsonl", {})
    dialect = options.format if options.format in ("prodigy", "doccano", "hf") else None
    key = "text" if dialect else record.get("text_key", "text")
    lost: list[Mark] = []
    values: Json
    if dialect == "hf" or (not dialect and "tags" in own):
        values, lost = hf.dump(doc, own, options)
    elif not dialect and "answers" in own:
        answers, lost = hf.dump_answers(doc, own)
        if answers is None:
            return None, lost
        values = {key: doc.text, **answers}
    else:
        values = {key: doc.text, **offsets.dump(doc, own, dialect)}
    values = records.values_of(doc, {**values, **({"cats": doc.cats} if doc.cats else {})})
    has_links = "squad" in record or "oneie" in record
    is_copy = not dialect and RESULT not in doc.user_data
    if has_links or (is_copy and ("conll" in record or "table" in record)) or key == "1":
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
