"""A dataset's list of tags may lack some that its translation needs."""

import json

import datasets
import pytest
import spacy

import spacy_codec
from spacy_codec import formats

LONGER = {"Oslo": "Oslo Stadt"}


@spacy.registry.misc("test_same_words")
def same_words(texts):
    return [f"{text} ja" for text in texts]


def dataset(names, tags, words="to Oslo"):
    features = datasets.Features(
        tokens=datasets.List(datasets.Value("string")),
        ner_tags=datasets.List(datasets.ClassLabel(names=names)),
    )
    return datasets.Dataset.from_list([{"tokens": words.split(), "ner_tags": tags}], features)


def names_of(split):
    return split.features["ner_tags"].feature.names


@pytest.mark.parametrize(
    ("names", "after"),
    [
        (["O", "B-LOC"], ["O", "B-LOC", "I-LOC"]),
        (["O", "S-LOC"], ["O", "S-LOC", "B-LOC", "I-LOC", "E-LOC"]),
        (["O", "I-LOC"], ["O", "I-LOC"]),
        (["O", "LOC"], ["O", "LOC"]),
    ],
)
def test_every_split_gets_the_same_completed_list(names, after):
    given = datasets.DatasetDict(train=dataset(names, [0, 0]), test=dataset(names, [0, 1]))
    done = spacy_codec.project_dataset(
        given, "de", translator="test_same_words", method="match", flagged="keep"
    )
    assert names_of(done["train"]) == names_of(done["test"]) == after
    assert done["test"][0]["ner_tags"] == [0, 1, 0]


def test_a_longer_span_gets_the_new_tag_and_a_copy_keeps_its_list(tmp_path, project, dump):
    dataset(["O", "B-LOC"], [0, 1]).save_to_disk(tmp_path / "in")
    [doc] = formats.read(tmp_path / "in", "xx")
    formats.write([doc], tmp_path / "copy", formats.Options(format="datasets"))
    assert names_of(datasets.load_from_disk(tmp_path / "copy")) == ["O", "B-LOC"]
    translated = project(doc, LONGER, "nach Oslo Stadt")
    formats.write([translated], tmp_path / "out", formats.Options(format="datasets"))
    done = datasets.load_from_disk(tmp_path / "out")
    assert [names_of(done)[tag] for tag in done[0]["ner_tags"]] == ["O", "B-LOC", "I-LOC"]
    with pytest.warns(UserWarning, match="lack I-LOC, so it is written as 2"):
        assert json.loads(dump([translated], "out.jsonl"))["ner_tags"] == [0, 1, 2]


def test_classes_without_edges_join_neighbours_and_say_so(tmp_path, project, dump):
    dataset(["O", "LOC"], [1, 0, 1], "Oslo or Suez").save_to_disk(tmp_path / "in")
    [doc] = formats.read(tmp_path / "in", "xx")
    translated = project(doc, {"Oslo": "Oslo", "Suez": "Sues"}, "Oslo Sues")
    with pytest.warns(UserWarning, match="are joined"):
        assert json.loads(dump([translated], "out.jsonl"))["ner_tags"] == [1, 1]
