"""Words that a translator made up stay out of a corpus, and a free translation stays in."""

import json
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.align.hallucinations import RepeatedHallucinations
from spacy_codec.cli import make_app
from spacy_codec.settings import LABSE
from spacy_codec.text.tokens import stop_words

TOWNS = "Lyon Graz Turku Porto Gdansk Malmo".split()  # noqa: SIM905
NEWS = {
    "The council will close the old bridge for the whole of the winter.": (
        "Der Stadtrat wird die alte Brücke den ganzen Winter über schließen."
    ),
    "Farmers expect a poor harvest after months without any rain at all.": (
        "Die Bauern erwarten nach Monaten ganz ohne Regen eine schlechte Ernte."
    ),
    "Nobody was hurt when a lorry overturned on the motorway this morning.": (
        "Niemand wurde verletzt, als heute Morgen ein Lastwagen auf der Autobahn umkippte."
    ),
}


@pytest.mark.parametrize(
    ("source", "target", "is_hallucinated"),
    [
        ("Lyon 6 3 1 2 10", "Lyon 6 3 1 2 10 Wohnungen zu vermieten", True),
        ("OSLO 1996-08-22", "OSLO 1996-08-22 [Bild auf Seite]", True),
        ("Prices rose.", "Die Preise stiegen. Vielen Dank fürs Zuschauen.", True),
        ("Lyon 6 3 1 2 10", "Lyon 6 3 1 2 10", False),
        ("EU bans beef.", "Die Europäische Union verbietet Rindfleisch.", False),
        *((source, target, False) for source, target in NEWS.items()),
    ],
)
def test_a_component_leaves_out_a_sentence_with_invented_words(source, target, is_hallucinated):
    nlp = spacy.blank("en")
    nlp.add_pipe("codec_projector", config={"evidence": "encoder", "encoder": LABSE})
    doc = nlp.make_doc(source)
    doc._.translation = target
    doc = nlp(doc)
    assert [flag["reason"] for flag in doc._.codec_flags] == ["invented_text"] * is_hallucinated
    assert doc._.projected.text == ("" if is_hallucinated else target)


def found(pairs):
    repeated = RepeatedHallucinations(stop_words("en"))
    for pair in pairs:
        repeated.add(*pair)
    return [target[slice(*at)] for source, target in pairs if (at := repeated.find(source, target))]


def test_filler_is_what_follows_unrelated_sentences():
    rows = [(f"{town} 4 2 1", f"{town} 4 2 1 Werbeanzeige") for town in TOWNS]
    assert found(rows) == ["Werbeanzeige"] * 6
    assert found(rows[:2]) == found(rows[:1] * 3) == []
    assert found([(a, f"{b} Bis bald wieder!") for a, b in NEWS.items()]) == ["Bis bald wieder"] * 3


def test_a_recurring_ending_that_translates_something_is_no_filler():
    assert not found(
        [(f"He has visited {x}", f"Er hat damals schon {x} besichtigt") for x in TOWNS]
    )


def test_a_run_leaves_out_filler_that_is_too_short_to_notice_in_one_sentence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = ({"text": text, "spans": []} for text in [*NEWS, "Good night."])
    Path("en.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("de.txt").write_text(
        "\n".join([*(f"{x} Anzeigenteil" for x in NEWS.values()), "Gute Nacht."])
    )
    line = "project en.jsonl de.jsonl --to de --onto de.txt --evidence lexicon --shard-size 1"
    assert CliRunner().invoke(make_app(), line.split(), catch_exceptions=False).exit_code == 0
    assert [doc.text for doc in formats.read("de.jsonl", "de")] == ["Gute Nacht."]
    flags = map(json.loads, Path("de.jsonl.flagged.jsonl").read_text().splitlines())
    assert [(x["reason"], x["text"]) for x in flags] == [("invented_text", "Anzeigenteil")] * 3
