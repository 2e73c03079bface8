"""Label names at any depth of a dataset's features, as `datasets` itself reads them."""

import datetime
import json

import datasets
import pyarrow.parquet
import pytest
from datasets import ClassLabel, List, Value

from spacy_codec import CodecError, formats

KINDS, MOODS = ClassLabel(names=["PER", "LOC"]), ClassLabel(names=["sad", "glad"])
SPAN = {"start": Value("int64"), "end": Value("int64"), "label": KINDS}
FEATURES = {
    "text": Value("string"),
    "spans": List(SPAN),
    "about": {"names": List(Value("string")), "feature": MOODS, "weight": Value("float64")},
    "votes": List({"sure": Value("bool"), "by": {"moods": List(List(MOODS))}}),
}
ROW = {
    "text": "Ada left Oslo",
    "spans": [{"start": 0, "end": 3, "label": 0}, {"start": 9, "end": 13, "label": 1}],
    "about": {"names": ["x"], "feature": 1, "weight": 0.5},
    "votes": [{"sure": True, "by": {"moods": [[1, -1]]}}],
}


@pytest.fixture(params=["folder", "a.parquet"])
def through(tmp_path, request):
    """Save rows with `datasets`, read them, change each Doc, write them, and load the result."""
    is_folder = request.param == "folder"
    source, out = tmp_path / request.param, tmp_path / f"out-{request.param}"

    def through(rows, change=lambda doc: doc):
        given = datasets.Dataset.from_list(rows, datasets.Features(FEATURES))
        (given.save_to_disk if is_folder else given.to_parquet)(str(source))
        formats.write(map(change, formats.read(source, "xx")), tmp_path / "shard.spacy")
        docs = list(formats.read(tmp_path / "shard.spacy", "xx"))
        formats.write(docs, out, formats.Options(format="datasets" * is_folder))
        if is_folder:
            return docs, datasets.load_from_disk(str(out))
        return docs, datasets.Dataset.from_parquet(str(out), cache_dir=str(tmp_path / "cache"))

    return through


def test_nested_names_survive_and_spans_are_read_by_name(through):
    rows = [{**ROW, "spans": []}, ROW, {**ROW, "spans": [{"start": 0, "end": 3, "label": -1}]}]
    docs, again = through(rows)
    assert [ent.label_ for ent in docs[1].ents] == ["PER", "LOC"]
    assert (again.features, again.to_list()) == (FEATURES, rows)


def test_translated_spans_keep_their_numbers(through, project):
    _, again = through([ROW], lambda doc: project(doc, {"Oslo": "Oslo"}, "Oslo verließ sie"))
    assert again.features["spans"].feature["label"] == KINDS
    assert [(span["start"], span["label"]) for span in again[0]["spans"]] == [(0, 1)]


def test_a_new_label_is_named_last(through):
    def change(doc):
        doc.ents = [("ACT", 1, 2), doc.ents[1]]
        return doc

    _, again = through([ROW], change)
    assert again.features["spans"].feature["label"].names == ["PER", "LOC", "ACT"]
    assert [span["label"] for span in again[0]["spans"]] == [2, 1]


def test_a_number_with_no_name_is_refused(tmp_path):
    features = {"spans": [{"label": {"names": ["PER"], "_type": "ClassLabel"}}]}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pyarrow.Table.from_pylist([ROW], metadata=metadata)
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(CodecError, match=r"a.parquet, record 1: The label 1 has no name"):
        list(formats.read(tmp_path / "a.parquet", "xx"))


ODD_COLUMNS = {
    "grid": (datasets.Array2D((1, 2), "float32"), [[0.5, 1.0]]),
    "meta": (datasets.Json(), {"a": [1, "x"], "b": None}),
    "votes": (List({"mood": MOODS, "more": datasets.Json()}), [{"mood": 1, "more": {"a": 1}}]),
    "spans": (List(datasets.Json()), [{"start": 9, "end": 13, "label": "LOC"}]),
    "day": (Value("date64"), datetime.date(2020, 1, 2)),
}


@pytest.mark.parametrize("name", [*ODD_COLUMNS, "categorical"])
@pytest.mark.parametrize("output", ["out.parquet", "out"])
def test_datasets_loads_any_type_of_column_that_it_saved(tmp_path, name, output):
    source, out = tmp_path / "in.parquet", tmp_path / output
    kind, value = ODD_COLUMNS.get(name, (Value("string"), "news"))
    row = {"text": ROW["text"], name: value}
    if name in ODD_COLUMNS:
        features = datasets.Features({"text": Value("string"), name: kind})
        datasets.Dataset.from_list([row], features).to_parquet(str(source))
    else:
        column = pyarrow.array([value]).dictionary_encode()
        pyarrow.parquet.write_table(pyarrow.table({"text": [row["text"]], name: column}), source)
    [doc] = formats.read(source, "xx")
    assert [ent.text for ent in doc.ents] == (["Oslo"] if name == "spans" else [])
    formats.write([doc], out, formats.Options(format=None if out.suffix else "datasets"))
    if out.suffix:
        again = datasets.load_dataset("parquet", data_files=str(out), cache_dir=str(tmp_path))
    else:
        again = {"train": datasets.load_from_disk(str(out))}
    assert again["train"][0] == row
    assert name == "day" or again["train"].features[name] == kind
