import json
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app

ENGLISH = """\
Only O
France B-GPE
and O
Britain B-GPE
backed O
the O
proposal O
. O

Angela B-PERSON
Merkel I-PERSON
lives O
in O
Berlin B-GPE
. O
"""
T5 = "google-t5/t5-small"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("en.conll").write_text(ENGLISH)
    Path("en.txt").write_text("We flew to Paris.\n")


def project(line, *more):
    arguments = ["project", *line.split(), *map(str, more)]
    return CliRunner().invoke(make_app(), arguments, catch_exceptions=False)


def entities(path):
    return [[(ent.text, ent.label_) for ent in doc.ents] for doc in formats.read(path, "de")]


def test_a_real_model_projects_into_two_languages():
    result = project(
        f"en.conll {{lang}}.spacy --to de,fr --model {T5} --rename GPE=LOC --report {{lang}}.html"
    )
    assert result.exit_code == 0 and result.stdout == ""
    merkel = [("Angela Merkel", "PERSON"), ("Berlin", "LOC")]
    assert entities("de.spacy") == [[("Frankreich", "LOC"), ("Großbritannien", "LOC")], merkel]
    assert entities("fr.spacy")[1] == merkel
    assert "4 = 4 projected" in result.stderr and "Frankreich" in Path("de.html").read_text("utf-8")
    manifest = json.loads(Path("fr.spacy.manifest.json").read_text())
    assert (manifest["settings"]["target_lang"], manifest["settings"]["beams"]) == ("fr", 4)
    assert manifest["models"]["model"] == T5
    assert manifest["models"]["engine"] != "none"
    assert f"engine {manifest['models']['engine']}" in result.stderr


def test_onto_keeps_the_given_tokens_and_ignores_their_labels():
    german = ["Nur Frankreich und Großbritannien waren dafür .", "In Berlin wohnt Angela Merkel ."]
    records = ("".join(f"{word} B-X\n" for word in line.split()) for line in german)
    Path("de.conll").write_text("\n".join(records), encoding="utf-8")
    result = project(f"en.conll out.conll --to de --onto de.conll --model {T5} --labels PERSON")
    assert [doc.text for doc in formats.read("out.conll", "de")] == german
    assert entities("out.conll") == [[], [("Angela Merkel", "PERSON")]]
    assert "4 = 1 projected (100.0% of those that --labels keeps) + 3 dropped" in result.stderr
    assert " complete\n" in result.stderr and "Dropped:    3 filtered;" in result.stderr


def test_labels_that_match_nothing_are_refused(tiny_nllb):
    result = project("en.conll out.conll --to de --onto en.conll --labels PER --model", tiny_nllb)
    assert result.exit_code == 1 and "in en.conll, which are GPE, PERSON" in result.stderr


def test_plain_text_gets_its_spans_from_a_pipeline():
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "CITY", "pattern": "Paris"}])
    nlp.to_disk("ruler")
    assert project(f"en.txt de.conll --to de --nlp ruler --model {T5}").exit_code == 0
    assert entities("de.conll") == [[("Paris", "CITY")]]


TAGGED = []


@spacy.Language.component("test_counter")
def counter(doc):
    TAGGED.append(doc.text)
    doc.user_data["unsaveable"] = object()
    doc._.codec_fields = {"note": "7"}
    return doc


def test_the_pipeline_runs_once_for_all_languages_and_each_keeps_its_translation():
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "CITY", "pattern": "Vienna"}])
    nlp.add_pipe("test_counter")
    nlp.to_disk("counter")
    texts = {"en": "We live in Vienna.", "de": "Wir leben in Wien.", "fr": "Nous vivons à Vienne."}
    for lang, text in texts.items():
        Path(f"{lang}.txt").write_text(f"{text}\n" * 3, encoding="utf-8")
    line = "en.txt {lang}.spacy --to de,fr --onto {lang}.txt --nlp counter --shard-size 2"
    assert project(line, "--model", T5).exit_code == 0
    assert len(TAGGED) == 3
    assert entities("de.spacy") == [[("Wien", "CITY")]] * 3
    assert entities("fr.spacy") == [[("Vienne", "CITY")]] * 3
    assert next(formats.read("fr.spacy", "fr"))._.codec_fields == {"note": "7"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.conll de.spacy --to de", "absent.conll: There is no such file"),
        ("en.conll de.spacy --to de,fr", "as in de.{lang}.spacy"),
        ("en.conll {lang}.spacy --to de,fr --report r.html", "as in r.{lang}.html"),
        ("en.conll {lang}.spacy --to de,germann", "Unknown language code 'germann'"),
        ("en.conll de.spacy --to ,", "No language is given"),
        ("en.conll de.spacy --to de --from englsh", "Unknown language code 'englsh'"),
        ("en.conll de.spacy --to de --method magic", "lattice"),
        ("en.conll de.spacy --to de --rename GPE", "PERSON=PER"),
        ("en.conll de.spacy --to de --method-config [1]", "--method-config"),
        ('en.conll de.spacy --to de --method-config {"pool":-1}', "pool cannot be -1"),
        ("en.conll de.spacy --to de --translator ./absent", "absent"),
        ("en.conll de.spacy --to de --onto en.txt", "has 2 records, but en.txt has 1"),
        ("en.conll de.docx --to de", "--output-format"),
        ("en.conll de.conll --to de --scheme iob9", "iob9"),
        ("en.conll en.conll --to de", "would change the input"),
        ("en.conll en.txt/de.conll --to de", "Not a directory"),
        ("en.txt de.spacy --to de", "--nlp"),
        ("en.txt de.spacy --to de --nlp ./absent", "absent"),
    ],
)
def test_mistakes_get_one_message_and_leave_nothing_behind(line, message):
    result = project(line, "--model", T5)
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: ") and message in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["en.conll", "en.txt"]


def test_the_three_ways_to_start_are_one_program():
    script = Path(sys.executable).with_name("spacy-codec")
    python = [sys.executable, "-m"]
    for start in ([script], [*python, "spacy_codec"], [*python, "spacy", "codec"]):
        command = [*start, "project", "en.conll", "de.spacy", "--to", "de,fr"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 1
        assert result.stderr.startswith("Error: Several languages need {lang}")
        assert result.stderr.count("\n") == 1


def test_help_imports_nothing_heavy():
    code = "import sys, spacy_codec.cli as c; c.make_app(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"spacy", "torch", "transformers", "ray"} & set(modules)
