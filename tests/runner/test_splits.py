"""A dataset is published whole, its evaluation splits keep every record, and skew is reported."""

import json
import re
from pathlib import Path
from tempfile import mkdtemp

import datasets
import pytest
import spacy
from review.guesses import codec

import spacy_codec
from spacy_codec.runner.outputs import Output

NAMES = "Anna Boris Carla Dmitri Elif Farid Greta Hamid Ines Jonas".split()  # noqa: SIM905
DEEDS = {
    "de": ["wohnt in einem kleinen Haus", "kaufte drei alte Ziegen", "liest nie die Zeitung"],
    "nl": ["woont in een klein huis", "kocht drie oude geiten", "leest nooit de krant"],
    "en": ["lives in a small house", "bought three old goats", "never reads the newspaper"],
}
TEXTS = {lang: [f"{x} {y}." for x in NAMES for y in deeds] for lang, deeds in DEEDS.items()}
TOPICS = datasets.ClassLabel(names=["home", "trade", "news"])
HOW = "--method match --translator test_whole"


@pytest.fixture(autouse=True)
def replies(tmp_path, monkeypatch):
    """What the translator answers in place of a sentence's translation. None stops the run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    replies = {}

    def translate(texts, target_lang):
        known = dict(zip(TEXTS["en"], TEXTS[target_lang], strict=True)) | replies
        return [known.get(text, text).strip() for text in texts]

    spacy.registry.misc.register("test_whole", func=translate)
    return replies


def dataset(**parts):
    rows = [
        {"text": text, "spans": [{"start": 0, "end": text.index(" "), "label": "PER"}]}
        | {"topic": number % 3}
        for number, text in enumerate(TEXTS["en"])
    ]
    whole = datasets.Dataset.from_list(rows).cast_column("topic", TOPICS)
    parts = parts or {"train": range(20), "test": range(20, 30)}
    return datasets.DatasetDict({name: whole.select(own) for name, own in parts.items()})


@pytest.fixture(params=["saved", "hub"])
def source(request):
    if request.param == "saved":
        dataset().save_to_disk("en")
    for split, rows in dataset().items() if request.param == "hub" else ():
        rows.to_parquet(f"en/data/{split}-00000-of-00001.parquet")


def loaded(folder):
    return datasets.load_dataset(folder, cache_dir=mkdtemp(dir="."))


def texts(folder):
    return [text for rows in loaded(folder).values() for text in rows["text"]]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["ner-v1.2", "ner.de"])
def test_a_folder_with_any_name_holds_only_its_splits_and_card(source, replies, name):
    replies[TEXTS["en"][0]] = ""
    codec(f"project en {name} --to de {HOW}")
    assert texts(name) == TEXTS["de"][1:]
    usual = r"README.md|(dataset_dict|dataset_info|state).json|.*-00001.(arrow|parquet)"
    assert [path for path in contents(name) if not re.fullmatch(usual, path.name)] == []
    [listed] = Path(f"{name}.private").glob("train*.left-out.jsonl")
    assert json.loads(listed.read_text())["source"] == TEXTS["en"][0]
    codec(f"project en again --to de {HOW} --reuse {name}")


@pytest.mark.parametrize("reply", [None, "I cannot translate that.", ""])
def test_a_failed_rerun_in_another_language_changes_nothing(source, replies, reply):
    codec(f"project en out --to de {HOW}")
    before = contents("out")
    replies.update(dict.fromkeys(TEXTS["en"][20:], reply))
    codec(f"project en out --to nl {HOW}", 1)
    assert contents("out") == before
    codec(f"project en first --to nl {HOW}", 1)
    assert not contents("first")
    replies.clear()
    codec(f"project en out --to nl {HOW}")
    assert texts("out") == TEXTS["nl"] and "in Dutch" in Path("out/README.md").read_text()


def test_files_named_by_split_are_replaced_together_too(replies):
    dataset().save_to_disk("en")
    codec(f"project en out/{{split}}.jsonl --to de {HOW}")
    before = Path("out/train.jsonl").read_bytes()
    replies.update(dict.fromkeys(TEXTS["en"][20:], ""))
    assert "No split of" in codec(f"project en out/{{split}}.jsonl --to nl {HOW}", 1)
    assert Path("out/train.jsonl").read_bytes() == before
    codec(f"project en out/{{split}}.jsonl --to de {HOW} --beams 2")  # It needs no --restart.


def test_a_stop_between_two_splits_leaves_nothing_that_opens(source, monkeypatch):
    codec(f"project en out --to de {HOW}")
    move_in = Output.move_in
    with monkeypatch.context() as patch:
        patch.setattr(Output, "move_in", lambda x, y: move_in(x, y) or Path("no/such").touch())
        codec(f"project en out --to nl {HOW}", 1)
    assert not any(b"Zeitung" in content for content in contents("out").values())
    with pytest.raises((FileNotFoundError, ValueError)):
        loaded("out")
    codec(f"project en out --to nl {HOW}")
    assert texts("out") == TEXTS["nl"]


def test_a_split_that_the_new_dataset_lacks_does_not_stay_in_the_old_language(source):
    codec(f"project en out --to de {HOW}")
    dataset(train=range(20)).save_to_disk("part")
    codec(f"project part out --to nl {HOW}")
    assert not any(b"Zeitung" in content for content in contents("out").values())
    assert texts("out") == TEXTS["nl"][:20]


def test_an_evaluation_split_keeps_every_record_and_marks_the_failures(source, replies):
    replies.update({TEXTS["en"][n]: "" for n in (0, 20)})
    replies[TEXTS["en"][22]] = "Sie kaufte drei alte Ziegen."
    assert "codec_failures" in codec(f"project en out --to de {HOW}")
    done = loaded("out")
    assert done["train"]["codec_failures"][:] == [""] * 19
    assert done["test"]["codec_failures"][:] == ["empty_reply", "", "lost_span", *[""] * 7]
    assert done["test"]["topic"][:] == dataset()["test"]["topic"][:]
    assert "`codec_failures`" in Path("out/README.md").read_text()
    codec(f"project en out --to de {HOW} --flagged drop --incomplete drop")
    assert loaded("out")["test"].shape == (8, 3)


def test_a_question_that_lost_its_answer_stays_in_an_evaluation_split(replies):
    question, text = TEXTS["en"][0], TEXTS["en"][1]
    answers = {"text": ["Anna"], "answer_start": [0]}
    rows = [{"context": x, "question": question, "answers": answers} for x in (text, question)]
    replies[text] = "Sie kaufte drei alte Ziegen."
    given = datasets.DatasetDict(
        dict.fromkeys(("train", "dev_matched"), datasets.Dataset.from_list(rows))
    )
    done = spacy_codec.project_dataset(given, "de", translator="test_whole", method="match")
    assert done["train"]["codec_failures"][:] == [""]
    assert done["dev_matched"]["codec_failures"][:] == ["lost_span", ""]


def test_the_summary_names_a_class_or_label_that_loses_far_more_than_the_rest(replies):
    rows = dataset(train=range(30))["train"]
    rows = rows.map(lambda x: {"spans": [x["spans"][0] | {"label": "AB"[x["topic"] == 2]}]})
    rows.to_parquet("en.parquet")
    replies.update(dict.fromkeys(TEXTS["en"][:6], ""))
    assert "Skewed" not in codec(f"project en.parquet even/de.jsonl --to de {HOW}")
    replies.clear()
    replies.update(dict.fromkeys(TEXTS["en"][2:20:3], ""))
    said = codec(f"project en.parquet de.jsonl --to de {HOW}")
    assert "topic 'news' lost 6 of its 10 records (60%), against 0% of the others" in said
    assert "the label B lost 6 of its 10 spans" in said and said.count("Skewed") == 2
    assert "Skewed" not in codec(
        f"project en.parquet some.jsonl --to de {HOW} --labels A --flagged keep"
    )


def test_supplied_translations_that_are_missing_blame_no_translator():
    dataset(train=range(30))["train"].to_json("en.jsonl")
    Path("de.txt").write_text("\n".join(TEXTS["de"][:15] + TEXTS["en"][15:]))
    said = codec("project en.jsonl de.jsonl --to de --onto de.txt --evidence lexicon", 1)
    assert "Check that de.txt has" in said and "translator" not in said


def test_the_summary_says_when_mostly_records_with_spans_are_left_out(replies):
    rows = dataset(train=range(30))["train"].remove_columns("topic")
    rows.map(lambda x, n: {"spans": x["spans"] * (n % 3 == 1)}, with_indices=True).to_json(
        "en.jsonl"
    )
    replies.update({text: f"Sie kaufte {n} Ziegen." for n, text in enumerate(TEXTS["en"][1:20:3])})
    said = codec(f"project en.jsonl de.jsonl --to de {HOW} --flagged keep")
    assert "'with spans' lost 7 of its 10 records (70%), against 0%" in said
