"""Label names at any depth of a dataset's features, as `datasets` itself reads them."""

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
