"""Whole datasets, with the real `datasets` library."""

import json
from pathlib import Path

import datasets
import pytest
import spacy
import tiny
import yaml
from scripted import GERMAN, translated
from typer.testing import CliRunner

import spacy_codec
from spacy_codec.cli import make_app

spacy.registry.misc.register("test_splits", func=lambda texts: list(map(translated, texts)))
ASKING = f"--to de --translator test_splits --evidence encoder --encoder {tiny.ENCODER}"
FEATURES = datasets.Features(
    id=datasets.Value("int32"),
    text=datasets.Value("string"),
    spans=datasets.List(
        {"start": datasets.Value("int16"), "end": datasets.Value("int16")}
        | {"label": datasets.ClassLabel(names=["ORG", "LOC"])}
    ),
    topic=datasets.ClassLabel(names=["work", "travel"]),
    weight=datasets.Value("float32"),
    seen=datasets.Value("timestamp[ms]"),
)


def dataset(texts=tuple(GERMAN)):
    rows = [
        {"id": n, "text": text, "topic": 1, "weight": 0.5, "seen": 86400}
        | {"spans": [{"start": text.rindex(" ") + 1, "end": len(text) - 1, "label": 1}]}
        for n, text in enumerate(texts)
    ]
    parts = {"train": rows[:3], "validation": rows[3:]}
    return datasets.DatasetDict(
        {k: datasets.Dataset.from_list(v, FEATURES) for k, v in parts.items()}
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def project(arguments):
    return CliRunner().invoke(make_app(), ["project", *arguments.split()])


def in_hub_layout(splits, name):
    for split, rows in splits.items():
        rows.to_parquet(f"{name}/data/{split}-00000-of-00001.parquet")
    Path(name, "README.md").write_text("---\nlicense: cc-by-4.0\n---\n")


@pytest.mark.parametrize("is_saved", [True, False])
def test_every_split_comes_back_in_its_layout_with_its_features_and_a_card(is_saved):
    dataset().save_to_disk("trips") if is_saved else in_hub_layout(dataset(), "trips")
    result = project(f"trips de {ASKING} --report page.html")
    assert result.exit_code == 0, result.output
    expected = dataset(GERMAN.values())
    for opened in (
        datasets.load_dataset("de"),
        *[datasets.load_from_disk("de") for _ in range(is_saved)],
    ):
        assert list(opened) == list(expected)
        for split, rows in expected.items():
            assert (opened[split].features, opened[split][:]) == (FEATURES, rows[:])
    _, header, card = Path("de/README.md").read_text().split("---", 2)
    assert yaml.safe_load(header)["language"] == ["de"]
    assert ("Its licence is cc-by-4.0" in card) != is_saved
    assert f"| encoder | {tiny.ENCODER} |" in card and "| apache-2.0 |" in card
    assert "| validation | 1 | 1 | 1 | 0 |" in card
    assert Path("page.validation.html").exists()
    assert project(f"trips de {ASKING} --report page.html").output.count("is up to date") == 2


def test_the_splits_share_one_lexicon_and_may_each_have_a_file():
    in_hub_layout(dataset(), "trips")
    dataset(GERMAN.values()).save_to_disk("reisen")
    result = project("trips out/{split}.spacy --to de --onto reisen --evidence lexicon")
    assert result.exit_code == 0, result.output
    manifests = [json.loads(Path(f"out/{x}.spacy.manifest.json").read_text()) for x in dataset()]
    assert [each["models"]["lexicon"] for each in manifests] == ["4 pairs"] * 2


def test_a_hub_id_is_loaded_by_the_library(monkeypatch, tmp_path):
    card = tmp_path / "snapshots/abc123/README.md"
    card.parent.mkdir(parents=True)
    card.write_text("---\nlicense: [mit]\n---\n")
    known = {("some/trips", "en"): dataset()}
    monkeypatch.setattr(datasets, "load_dataset", lambda *names: known[names])
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: card)
    assert project(f"some/trips de --subset en {ASKING}").exit_code == 0
    assert (
        "trips), revision abc123, in English. Its licence is mit."
        in Path("de/README.md").read_text()
    )
    result = project(f"some/other de {ASKING}")
    assert result.exit_code == 1 and "no such file, or dataset on the hub" in result.output


def test_a_dataset_is_never_written_into_itself():
    dataset().save_to_disk("trips")
    assert "would change the input" in project(f"trips trips/de {ASKING}").output


def test_the_folder_of_a_parquet_output_opens_as_a_dataset():
    for split, rows in dataset().items():
        rows.to_parquet(f"{split}.parquet")
        assert project(f"{split}.parquet de/{split}.parquet {ASKING}").exit_code == 0
    assert datasets.load_dataset("de").num_rows == {"train": 3, "validation": 1}


def test_one_call_takes_a_dataset_and_returns_one():
    settings = {"translator": lambda texts: list(map(translated, texts))}
    settings |= {"evidence": "encoder", "encoder": tiny.ENCODER}
    both, expected = (
        spacy_codec.project_dataset(dataset(), "de", **settings),
        dataset(GERMAN.values()),
    )
    assert {k: v[:] for k, v in both.items()} == {k: v[:] for k, v in expected.items()}
    onto = expected["train"].select_columns("text")
    one = spacy_codec.project_dataset(dataset()["train"], "de", onto=onto, **settings)
    assert (one.features, one[:]) == (FEATURES, expected["train"][:])
    with pytest.raises(spacy_codec.CodecError, match="beems"):
        spacy_codec.project_dataset(dataset(), "de", beems=2)


def test_a_test_split_may_hide_its_tags_and_parts_of_speech_travel():
    names = {"ner_tags": ["O", "B-LOC", "I-LOC"], "upos": ["PROPN", "VERB", "ADP", "PUNCT", "_"]}
    features = datasets.Features(
        tokens=datasets.List(datasets.Value("string")),
        **{key: datasets.List(datasets.ClassLabel(names=own)) for key, own in names.items()},
    )
    row = {"tokens": ["Anna", "lives", "in", "Berlin", "."], "upos": [0, 1, 2, 0, 3]}
    tags = {"train": [[0, 0, 0, 1, 0]], "test": [[-1] * 5], "empty": []}
    given = datasets.DatasetDict(
        {
            k: datasets.Dataset.from_dict(
                {"ner_tags": v} | {x: [y] * len(v) for x, y in row.items()}, features
            )
            for k, v in tags.items()
        }
    )
    settings = {"evidence": "encoder", "encoder": tiny.ENCODER}
    done = spacy_codec.project_dataset(
        given, "de", translator=lambda texts: ["Anna wohnt in Berlin ."] * len(texts), **settings
    )
    assert {name: rows["ner_tags"][0] for name, rows in done.items()} == {
        "train": [0, 0, 0, 1, 0],
        "test": [-1] * 5,
    }
    assert done["test"].features == features and done["test"][0]["upos"][::3] == [0, 0]


def test_classes_follow_renamed_labels_in_every_split():
    settings = {"evidence": "encoder", "encoder": tiny.ENCODER, "flagged": "keep"}
    settings |= {"translator": lambda texts: list(map(translated, texts))}
    rename = {"LOC": "PLACE", "travel": "trip"}
    for rows in spacy_codec.project_dataset(dataset(), "de", rename=rename, **settings).values():
        assert rows.features["spans"].feature["label"].names == ["ORG", "PLACE"]
        assert rows.features["topic"] == FEATURES["topic"]
        assert rows[0]["spans"][0]["label"] == 1

    names = ["O", "B-GPE", "I-GPE", "B-LOC", "I-LOC", "B-PER", "I-PER"]
    features = datasets.Features(
        tokens=datasets.List(datasets.Value("string")),
        ner_tags=datasets.List(datasets.ClassLabel(names=names)),
    )
    rows = {"tokens": [["Anna"], ["Berlin"], ["Oslo"]], "ner_tags": [[5], [1], [3]]}
    given, rename = datasets.Dataset.from_dict(rows, features), {"GPE": "LOC"}
    merged = spacy_codec.project_dataset(given, "de", rename=rename, **settings)
    assert merged.features["ner_tags"].feature.names == ["O", *names[3:]]
    assert merged[:]["ner_tags"] == [[3], [1], [1]]


@pytest.mark.parametrize(
    "before, after",
    [("en", "de"), ("eng", "de"), ("en-US", "de"), ("English", "German"), ("english", "german")]
    + [(other, other) for other in ("fr", "Python", "", 3, None)],
)
def test_a_field_that_named_the_sources_language_names_the_translations(before, after):
    def record(text, language):
        about = {"language": language, "meta": {"lang": language}}
        return {"text": text, **about, "asked_in": before, "slots": {"language": before}}

    english, german = next(iter(GERMAN.items()))
    Path("en.jsonl").write_text(json.dumps(record(english, before)))
    assert project(f"en.jsonl de.jsonl {ASKING}").exit_code == 0
    assert json.loads(Path("de.jsonl").read_text()) == record(german, after)


def test_a_conll_comment_names_the_translations_language():
    Path("en.conll").write_text("# lang = en\nAnna B-PER\nlives O\nin O\nBerlin B-LOC\n. O\n")
    Path("de.txt").write_text("Anna wohnt in Berlin.")
    assert project("en.conll de.conll --to de --onto de.txt --evidence encoder").exit_code == 0
    assert Path("de.conll").read_text().startswith("# lang = de\n")


@pytest.mark.parametrize("names, number", [(["en", "fr"], 2), (["en", "de", "fr"], 1)])
def test_a_language_stored_as_a_class_becomes_the_translations(names, number):
    language = datasets.ClassLabel(names=names)
    features = datasets.Features(FEATURES, lang=language, meta={"locale": language})
    given = dataset().map(lambda _: {"lang": 0, "meta": {"locale": 0}}, features=features)
    given.save_to_disk("en")
    assert project(f"en de {ASKING} --flagged keep").exit_code == 0
    for rows in datasets.load_from_disk("de").values():
        assert (rows[0]["lang"], rows[0]["meta"]) == (number, {"locale": number})
        assert rows.features["lang"].names == list(dict.fromkeys([*names, "de"]))
        assert rows.features["meta"]["locale"] == rows.features["lang"]
