"""Parquet files and Hugging Face `datasets` folders, including their ClassLabel names."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from spacy.tokens import Doc

from ...errors import CodecError
from ...pipeline.extensions import RESULT
from ...pipeline.user_data import LANGUAGE_KEY
from ...text import tags
from .. import files, offset_fields, records
from ..files import Entry
from ..layouts import detect, dialects, hf, offsets
from ..options import Options
from ..records import CharSpan, Json
from ..resolver import ReadState

BATCH = 1000
_SHARD = "data-00000-of-00001.arrow"
_JSON = "arrow.json"  # The type of a Json feature, which `datasets` also infers for uneven objects.
_UNLABELLED = -1  # The ClassLabel index of an unlabelled example.


def parts_of(path: Path) -> list[Path]:
    """Return the data files of a dataset's folder, or the path itself if it is a file."""
    found = [*path.rglob("*.arrow"), *path.rglob("*.parquet")] if path.is_dir() else [path]
    return sorted(part for part in found if not part.name.startswith(("cache-", ".")))


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    pyarrow, parts = _import_pyarrow(), parts_of(path)
    splits = {
        part.with_name(re.sub(r"[-_]?\d+(-of-\d+.*)?$", "", part.stem) or "-") for part in parts
    }
    if len(splits) > 1:
        listed = ", ".join(str(part.relative_to(path)) for part in parts[:4])
        raise CodecError(
            f"The folder holds several splits: {listed}. Name one's folder or file, or "
            "give `project` a folder as its output."
        )
    state, number = ReadState(lang, options), 0
    try:
        for part in parts:
            schema, batches = _open(pyarrow, part)
            classes = _classes(_features(schema))
            languages = _language_labels(classes)
            state.label_names = {
                key: names
                for key, names in classes.items()
                if isinstance(names, list) and (any(map(tags.is_tag, names)) or key == "ner_tags")
            }
            format_data = {
                "classes": classes,
                "schema": b64encode(schema.remove_metadata().serialize()).decode(),
            }
            rows = _rows(pyarrow, schema, batches)
            start = list(islice(rows, detect.SAMPLE))
            if not number:
                later = islice(_rows(pyarrow, *_open(pyarrow, part)), len(start), None)
                state.layout = detect.layout_of(_as_json(start), options, map(_as_json, later))
            for row in chain(start, rows):
                number += 1
                yield f"record {number}", partial(_parse, row, format_data, languages, state)
    except CodecError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise CodecError(f"It is damaged, or no dataset ({error!s:.80}). Save it again.") from None
    state.offsets.check_file(path)


def _rows(pyarrow: Any, schema: Any, batches: Iterable[Any]) -> Iterator[Json]:
    kind = pyarrow.struct(schema)
    for batch in batches:
        yield from (_decoded(_recoded(row, kind, json.loads)) for row in batch.to_pylist())


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def _recoded(value: Any, kind: Any, recode: Callable[[Any], Any]) -> Any:
    """Return `value` with `recode` applied to each part whose Arrow type is JSON."""
    if value is None or _JSON not in str(kind):
        return value
    if getattr(kind, "extension_name", None) == _JSON:
        return recode(value)
    if isinstance(value, list) and hasattr(kind, "value_field"):
        return [_recoded(item, kind.value_type, recode) for item in value]
    if isinstance(value, dict):
        kinds = {kind.field(n).name: kind.field(n).type for n in range(kind.num_fields)}
        return {key: _recoded(item, kinds.get(key), recode) for key, item in value.items()}
    return value


def _decoded(row: Json) -> Json:
    """Parse the token and tag lists that are strings, as in a dataset that was loaded from CSV."""
    return row | {
        key: offset_fields.decoded(row[key]) for key in row.keys() & {*hf.TOKENS, *hf.TAGS}
    }


def _import_pyarrow() -> Any:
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


def _classes(fields: Json) -> Json:
    """Return each field's ClassLabel names, or a nested table for a struct. Lists add no level."""
    return {key: names for key, feature in fields.items() if (names := _names(feature))}


def _names(feature: Any) -> list[str] | Json:
    match feature:
        case {"_type": str(), "names": list() as names}:
            return list(map(str, names))
        case {"_type": str(), "feature": inner} | [inner]:
            return _names(inner)
        case dict():
            return _classes(feature)
    return []


def _map_labels(value: Any, names: Any, change: Callable[[Any, list[str]], Any]) -> Any:
    """Return `value` with `change` applied to each part for which `names` has ClassLabel names."""
    if isinstance(value, list):
        return [_map_labels(each, names, change) for each in value]
    if isinstance(value, dict) and isinstance(names, dict):
        return {key: _map_labels(each, names.get(key), change) for key, each in value.items()}
    return change(value, names) if isinstance(names, list) else value


def _name(label: Any, names: list[str]) -> Any:
    if type(label) is not int or label == _UNLABELLED:
        return label
    if not 0 <= label < len(names):
        raise CodecError(f"The label {label} has no name. Add one to the dataset's ClassLabel.")
    return names[label]


def _number(label: Any, names: list[str]) -> Any:
    """Return a label's index. A new label is appended to `names`, so others keep their indices."""
    if not isinstance(label, str):
        return label
    if label not in names:
        if label == str(_UNLABELLED):
            return _UNLABELLED
        names.append(label)
    return names.index(label)


def _parse(row: Json, format_data: Json, languages: Json, state: ReadState) -> Doc:
    classes = format_data["classes"]
    values = files.parse_json(json.dumps(row, default=_to_string))
    nested = (key for key, names in classes.items() if isinstance(names, dict))
    usual = offsets.list_key({key: values.get(key) for key in nested})
    described = state.layout.keys if state.layout else ()
    labelled = {usual, "relations", dialects.UPOS, *described} & classes.keys()
    by_name = languages | {key: classes[key] for key in labelled}
    for key in by_name.keys() & values.keys():
        values[key] = _map_labels(values[key], by_name[key], _name)
    return dialects.parse(values, {"jsonl": dict(format_data)}, state)


def _language_labels(classes: Json) -> Json:
    """Return the ClassLabels of language fields. They are read by name, so they can be updated."""
    return {
        key: _language_labels(names) if isinstance(names, dict) else names
        for key, names in classes.items()
        if isinstance(names, dict) or LANGUAGE_KEY.fullmatch(key)
    }


def _to_string(value: Any) -> str:
    """Return a string for an Arrow value that JSON has no type for."""
    if isinstance(value, bytes):
        raise CodecError("A column holds bytes, such as images or sound. Remove it first.")
    if isinstance(value, datetime) and value.microsecond and not value.microsecond % 1000:
        return value.isoformat(" ", "milliseconds")  # Microseconds would not fit its type.
    return str(value)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    pyarrow = _import_pyarrow()
    classes: Json = {}
    input_schema = None  # The input's serialised schema.
    needs_all = False  # Whether to complete the label names with their missing tags.
    # Records can differ in their fields, so the schema is known only after the last.
    with TemporaryFile("w+", encoding="utf-8") as spool:
        for doc in docs:
            record = records.record_of(doc)
            format_data = record.get("jsonl", {})
            dialect = dialects.named(options) or (
                "hf" if "conll" in record and not format_data else None
            )
            values, lost = dialects.dump(doc, dialect, replace(options, format="parquet"))
            yield from lost
            classes |= format_data.get("classes", {})
            input_schema = None if dialect else format_data.get("schema")
            if (dialect == "hf" or "tags" in format_data) and (
                names := hf.names_for(format_data, options)
            ):
                key = hf.key_for(format_data)
                # Every split of a translated dataset gets the same list, whichever tags it uses.
                used = (tag for tag in (values or {}).get(key, ()) if isinstance(tag, int))
                needs_all |= RESULT in doc.user_data or max(used, default=0) >= len(names)
                classes[key] = hf.with_all_tags(names, options) if needs_all else list(names)
            if values:
                spool.write(json.dumps(records.output_fields(doc, values)) + "\n")
        try:
            _save(
                pyarrow, spool, classes, input_schema, path, is_folder=options.format == "datasets"
            )
        except (pyarrow.ArrowException, OverflowError) as error:
            raise CodecError(
                f"The records do not fit one table ({error!s:.100}). Write .jsonl, or for Parquet "
                "use --output-format hf or prodigy."
            ) from None


def _save(
    pyarrow: Any,
    spool: TextIO,
    classes: Json,
    input_schema: str | None,
    path: Path,
    is_folder: bool,
) -> None:
    """Write the spooled rows. Columns keep the types of `input_schema` where they can."""
    classes = files.json_copy(classes)
    original = pyarrow.schema([])
    if input_schema:
        original = pyarrow.ipc.read_schema(pyarrow.py_buffer(b64decode(input_schema)))
    kind = pyarrow.struct(original)

    def batches() -> Iterator[list[Json]]:
        spool.seek(0)
        while rows := list(map(json.loads, islice(spool, BATCH))):
            rows = _map_labels(rows, classes, _number) if classes else rows
            yield [_recoded(row, kind, files.to_json) for row in rows]

    found = [pyarrow.schema(pyarrow.array(rows).type) for rows in batches()]
    schema = pyarrow.unify_schemas(found or [pyarrow.schema([])], promote_options="permissive")
    inferred = schema

    def tables() -> Iterator[Any]:
        return (pyarrow.Table.from_pylist(rows, inferred) for rows in batches())

    if input_schema:
        schema = _retyped(pyarrow, inferred, original, tables())
    # `datasets` works out every other column's feature from its Arrow type.
    with_classes = [field for field in schema if field.name in classes]
    features = _feature(pyarrow, pyarrow.struct(with_classes), classes)
    schema = schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    if is_folder:
        path.mkdir(exist_ok=True)
        (path / "dataset_info.json").write_text("{}")
        unset = dict.fromkeys(("_format_columns", "_format_type", "_split", "_fingerprint"))
        state: Json = {"_data_files": [{"filename": _SHARD}], "_format_kwargs": {}, **unset}
        (path / "state.json").write_text(json.dumps({**state, "_output_all_columns": False}))
    writer = pyarrow.ipc.new_stream if is_folder else pyarrow.parquet.ParquetWriter
    with writer(str(path / _SHARD if is_folder else path), schema) as file:
        for table in tables():
            file.write_table(table.cast(schema))


def _retyped(pyarrow: Any, schema: Any, original: Any, tables: Iterable[Any]) -> Any:
    """Return the schema with each column's original type, wherever its values still fit that."""
    kept = {field.name: field for field in original if field.name in schema.names}
    for table in tables:
        for name, field in list(kept.items()):
            try:
                table[name].cast(field.type)
            except pyarrow.ArrowException:
                del kept[name]
    return pyarrow.schema([kept.get(field.name, field).with_nullable(True) for field in schema])


def _feature(pyarrow: Any, kind: Any, names: Any) -> Any:
    """Return the `datasets` feature that describes an Arrow type.

    It must be exact, as `datasets` otherwise ignores the column's label names.
    """
    if pyarrow.types.is_struct(kind):
        names = names if isinstance(names, dict) else {}
        return {field.name: _feature(pyarrow, field.type, names.get(field.name)) for field in kind}
    if hasattr(kind, "value_field"):
        inner = _feature(pyarrow, kind.value_type, names)
        if not pyarrow.types.is_list(kind):
            size = getattr(kind, "list_size", None)
            list_type = (
                {"_type": "LargeList"} if size is None else {"_type": "Sequence", "length": size}
            )
            return {"feature": inner, **list_type}
        # A Sequence of structs would mean a struct of lists, and older releases know no List.
        is_struct = pyarrow.types.is_struct(kind.value_type)
        return [inner] if is_struct else {"feature": inner, "_type": "Sequence"}
    if isinstance(names, list) and pyarrow.types.is_integer(kind):
        return {"names": names, "_type": "ClassLabel"}
    if getattr(kind, "extension_name", None) == _JSON:
        return {"_type": "Json"}
    if hasattr(kind, "ndims"):  # One of Array2D to Array5D.
        return {"shape": kind.shape, "dtype": kind.value_type, "_type": f"Array{kind.ndims}D"}
    name = str(kind.value_type if pyarrow.types.is_dictionary(kind) else kind)
    dtype = {"halffloat": "float16", "float": "float32", "double": "float64"}.get(name, name)
    return {"dtype": re.sub(r"(?<=date\d\d)\[.*", "", dtype), "_type": "Value"}
