"""Parquet files and Hugging Face `datasets` folders, with their own label names."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from spacy.tokens import Doc

from ..errors import CodecError
from ..segment import tags
from . import dialects, files, hf, records
from .files import Entry
from .options import Options
from .parsing import Parsing
from .records import Json, Mark

BATCH = 1000
_SHARD = "data-00000-of-00001.arrow"


def parts_of(path: Path) -> list[Path]:
    found = [*path.rglob("*.arrow"), *path.rglob("*.parquet")] if path.is_dir() else [path]
    return sorted(part for part in found if not part.name.startswith(("cache-", ".")))


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    pyarrow, parts = _library(), parts_of(path)
    splits = {
        part.with_name(re.sub(r"[-_]?\d+(-of-\d+.*)?$", "", part.stem) or "-") for part in parts
    }
    if len(splits) > 1:
        listed = ", ".join(str(part.relative_to(path)) for part in parts[:4])
        raise CodecError(f"The folder holds several splits: {listed}. Name one's folder or file.")
    parsing, number = Parsing(lang, options), 0
    try:
        for part in parts:
            schema, batches = _open(pyarrow, part)
            features = _features(schema)
            names = {key: _names(feature) for key, feature in features.items()}
            parsing.label_names = {
                k: v for k, v in names.items() if any(map(tags.is_tag, v)) or k == "ner_tags"
            }
            own = {"classes": {key: value for key, value in names.items() if value}}
            for row in (row for batch in batches for row in batch.to_pylist()):
                number += 1
                yield f"record {number}", partial(_parse, row, own, parsing)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise CodecError(f"It is damaged, or no dataset ({error!s:.80}). Save it again.") from None
    parsing.finish(path)


def _library() -> Any:
    if not find_spec("pyarrow"):
        raise CodecError("Parquet and datasets need pyarrow. Install it with: pip install pyarrow")
    import pyarrow.parquet

    return pyarrow


def _open(pyarrow: Any, part: Path) -> tuple[Any, Iterable[Any]]:
    if part.suffix == ".arrow":
        stream = pyarrow.ipc.open_stream(pyarrow.memory_map(str(part)))
        return stream.schema, stream
    file = pyarrow.parquet.ParquetFile(part)
    return file.schema_arrow, file.iter_batches(BATCH)


def _features(schema: Any) -> Json:
    match json.loads((schema.metadata or {}).get(b"huggingface", "{}")):
        case {"info": {"features": dict() as features}}:
            return features
    return {}


def _names(feature: Any) -> list[str]:
    match feature:
        case {"names": list() as names}:
            return list(map(str, names))
        case {"feature": inner} | [inner]:
            return _names(inner)
    return []


def _parse(row: Json, own: Json, parsing: Parsing) -> Doc:
    values = files.parse_json(json.dumps(row, default=_plain))
    return dialects.parse(values, {"jsonl": dict(own)}, parsing)


def _plain(value: Any) -> str:
    if isinstance(value, bytes):
        raise CodecError("A column holds bytes, such as images or sound. Remove it first.")
    return str(value)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[Mark]:
    pyarrow = _library()
    classes: Json = {}
    # Records can differ in their fields, so the schema is known only after the last.
    with TemporaryFile("w+", encoding="utf-8") as spool:
        for doc in docs:
            record = records.record_of(doc)
            own = record.get("jsonl", {})
            dialect = dialects.named(options) or ("hf" if "conll" in record and not own else None)
            values, lost = dialects.dump(doc, dialect, options)
            yield from lost
            classes |= own.get("classes", {})
            if (dialect == "hf" or "tags" in own) and (names := hf.names_for(own, options)):
                classes[hf.key_for(own)] = list(names)
            if values:
                spool.write(json.dumps(records.values_of(doc, values)) + "\n")
        try:
            _save(pyarrow, spool, classes, path, is_folder=options.format == "datasets")
        except (pyarrow.ArrowException, OverflowError) as error:
            raise CodecError(
                f"The records do not fit one table ({error!s:.100}). Write .jsonl, or for Parquet "
                "use --output-format hf or prodigy."
            ) from None


def _save(pyarrow: Any, spool: TextIO, classes: Json, path: Path, is_folder: bool) -> None:
    def batches() -> Iterator[list[Json]]:
        spool.seek(0)
        while rows := list(map(json.loads, islice(spool, BATCH))):
            yield rows

    found = [pyarrow.schema(pyarrow.array(rows).type) for rows in batches()]
    schema = pyarrow.unify_schemas(found or [pyarrow.schema([])], promote_options="permissive")
    features = {}
    for name in (name for name in schema.names if name in classes):
        label = {"names": classes[name], "_type": "ClassLabel"}
        is_list = pyarrow.types.is_list(schema.field(name).type)
        features[name] = {"feature": label, "_type": "Sequence"} if is_list else label
    schema = schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    if is_folder:
        path.mkdir(exist_ok=True)
        (path / "dataset_info.json").write_text("{}")
        unset = dict.fromkeys(("_format_columns", "_format_type", "_split", "_fingerprint"))
        state: Json = {"_data_files": [{"filename": _SHARD}], "_format_kwargs": {}, **unset}
        (path / "state.json").write_text(json.dumps({**state, "_output_all_columns": False}))
    writer = pyarrow.ipc.new_stream if is_folder else pyarrow.parquet.ParquetWriter
    with writer(str(path / _SHARD if is_folder else path), schema) as file:
        for rows in batches():
            file.write_table(pyarrow.Table.from_pylist(rows, schema))
