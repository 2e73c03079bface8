"""`correct` on saved files and other tools' exports, and what is learned from them."""

import gzip
import json
import random
import re
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
import tiny
from review.guesses import codec, corpus, entities, manifest, old_file

from spacy_codec import formats
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.review import audit


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_lines(path, records):
    Path(path).write_text("\n".join(map(json.dumps, records)))


def reviews(path):
    return manifest(path)["counts"]["reviews"]


def test_the_summary_estimates_precision_from_the_scores(capsys):
    assert corpus()["counts"]["estimated_precision"] == 55.6  # Scores of 1/2, 1/2 and 2/3.
    assert "about 56%, an estimate" in capsys.readouterr().err


def test_a_sentence_that_was_left_out_comes_back_once_it_is_corrected():
    corpus("de.conll", incomplete="drop")
    old_file("de.conll.html", {3: {"places": [[0, 3]]}})
    codec("correct de.conll fixes.json out.conll")
    assert len(entities("de.conll")) == 3
    assert entities("out.conll") == [["Ann", "das"], ["Bob"], ["Eva"], []]


def test_a_corrected_corpus_can_be_reviewed_again():
    corpus()
    old_file("de.jsonl.html", {2: {"places": [[0, 7]]}})
    codec("correct de.jsonl fixes.json once.jsonl --report once.html")
    old_file("once.html", {3: {"places": [[0, 2]]}})
    codec("correct once.jsonl fixes.json twice.spacy")
    assert entities("twice.spacy") == [["Ann", "das"], ["Der Bob"], ["Ev"], []]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"places": [[0, 3]]}, "damaged"),
        ({"places": [[0, 3], [8, 99]]}, "damaged"),
        ({"places": [[0, 3], [3, 4]]}, "damaged"),
        ({"places": [[0, 3], None], "verdict": "fine"}, "damaged"),
        ({"places": [[0, 7], [4, 11]]}, "overlap"),
    ],
)
def test_damaged_corrections_are_refused(entry, message):
    corpus()
    old_file("de.jsonl.html", {1: entry})
    error = codec("correct de.jsonl fixes.json out.jsonl", 1)
    assert message in error and "fixes.json" in error and "record 1" in error
    assert not Path("out.jsonl").exists()


def test_the_corpus_is_never_overwritten_and_needs_its_projections():
    corpus(), corpus("de.spacy")
    old_file("de.jsonl.html", {2: {"places": [[0, 7]]}})
    assert "would change the input" in codec("correct de.jsonl fixes.json de.jsonl", 1)
    shutil.copy("de.jsonl", "bare.jsonl"), shutil.copy("de.spacy", "bare.spacy")
    assert "lost its projections" in codec("correct bare.jsonl fixes.json out.jsonl", 1)
    codec("correct bare.spacy fixes.json out.jsonl")
    assert entities("out.jsonl")[1] == ["Der Bob"]


def test_edited_json_lines_are_corrections_in_any_order():
    corpus()
    first, second, *_ = lines("de.jsonl")
    assert [(s["score"], s["source_text"]) for s in first["spans"]] == [(0.5, "Ann"), (0.5, "Rome")]
    first["spans"][1] |= {"start": 12, "end": 15}
    second["spans"].append({"start": 8, "end": 12, "label": "ACT"})
    write_lines("some.jsonl", [second, first])
    codec("correct de.jsonl some.jsonl out.jsonl")
    assert entities("out.jsonl") == [["Ann", "Rom"], ["Bob", "sank"], [], []]
    assert lines("out.jsonl")[0]["spans"][1]["source_text"] == "Rome"
    assert reviews("out.jsonl") == {"corrected": 2, "unreviewed": 2}


def test_a_corpus_that_was_edited_in_place_corrects_itself():
    corpus("de.conll")
    Path("de.conll").write_text(re.sub(r"(Eva\s)O", r"\1B-PER", Path("de.conll").read_text()))
    old_file("de.conll.html", {2: {"places": [None]}})
    assert "has changed" in codec("correct de.conll fixes.json out.conll", 1)
    codec("correct de.conll de.conll fixes.json out.conll")
    assert entities("out.conll") == [["Ann", "das"], [], ["Eva"], []]
    assert reviews("out.conll") == {"corrected": 2, "unreviewed": 2}


def test_a_record_deleted_from_the_corpus_is_rejected_and_the_rest_stay_unreviewed():
    corpus()
    write_lines("de.jsonl", lines("de.jsonl")[1:])
    codec("correct de.jsonl de.jsonl out.jsonl")
    assert entities("out.jsonl") == [["Bob"], [], []]
    assert reviews("out.jsonl") == {"rejected": 1, "unreviewed": 3}


def test_a_subset_and_a_new_label_are_mentioned():
    corpus()
    write_lines(
        "one.jsonl", [{"text": "Eva ging", "spans": [{"start": 0, "end": 3, "label": "PRE"}]}]
    )
    said = codec("correct de.jsonl one.jsonl out.jsonl")
    assert "lacks 3 of the corpus's records (number 1, 2, 4)" in said and "lacks: PRE." in said


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--missing reject", {"unreviewed": 3, "rejected": 1}),
        ("--missing keep", {"unreviewed": 4}),
        ("--missing reject --accept-unchanged", {"accepted": 3, "rejected": 1}),
    ],
)
def test_a_copy_without_its_last_record_accepts_nothing_and_needs_a_choice(flags, wanted):
    corpus()
    write_lines("copy.jsonl", lines("de.jsonl")[:-1])
    assert "(number 4). If people deleted" in codec("correct de.jsonl copy.jsonl out.jsonl", 1)
    assert not Path("out.jsonl").exists()
    codec(f"correct de.jsonl copy.jsonl out.jsonl {flags}")
    assert reviews("out.jsonl") == wanted
    assert len(lines("out.jsonl")) == 4 - wanted.get("rejected", 0)
    assert (lines("out.jsonl")[1]["spans"][0]["score"] == 1) == ("accepted" in wanted)


def test_the_parts_of_a_divided_corpus_neither_accept_nor_reject_each_other():
    corpus()
    write_lines("anna.jsonl", lines("de.jsonl")[:3])
    write_lines("ben.jsonl", lines("de.jsonl")[3:])
    for flags in ("", "--missing reject"):
        codec(f"correct de.jsonl anna.jsonl ben.jsonl out.jsonl {flags}")
        assert reviews("out.jsonl") == {"unreviewed": 4}


def test_files_with_one_name_in_two_folders_are_not_taken_for_each_other():
    corpus()
    for name, number in (("anna", 2), ("ben", 3)):
        Path(name).mkdir()
        old_file("de.jsonl.html", {number: {"places": [[0, 3]]}}, f"{name}/fixes.json")
    codec(f"correct de.jsonl {Path.cwd()}/anna/fixes.json out.jsonl")
    assert "exists" in codec(f"correct de.jsonl {Path.cwd()}/ben/fixes.json out.jsonl", 1)


def test_only_an_earlier_try_is_ever_replaced():
    corpus()
    old_file("de.jsonl.html", {2: {"places": [[0, 7]]}}, "anna.json")
    old_file("de.jsonl.html", {3: {"places": [[0, 3]]}}, "ben.json")
    assert "ben.json exists" in codec("correct de.jsonl anna.json ben.json", 1)
    codec("correct de.jsonl anna.json out.jsonl")
    codec("correct de.jsonl anna.json ben.json out.jsonl --report again.html")
    old_file("again.html", {1: {"places": [None, None]}})
    assert "out.jsonl exists" in codec("correct de.jsonl fixes.json out.jsonl", 1)
    assert entities("out.jsonl") == [["Ann", "das"], ["Der Bob"], ["Eva"], []]


def test_the_extension_within_a_gzipped_name_gives_the_format():
    corpus("de.conll.gz")
    old_file("de.conll.gz.html", {2: {"places": [[0, 7]]}})
    codec("correct de.conll.gz fixes.json out.jsonl.gz")
    assert json.loads(gzip.decompress(Path("out.jsonl.gz").read_bytes()).splitlines()[1])["spans"]


def test_prodigys_answers_are_verdicts():
    corpus(options=formats.Options(format="prodigy"))
    tasks = lines("de.jsonl")
    assert tasks[1]["spans"][0].keys() >= {"score", "source_text", "token_start"}
    answers = zip(tasks, ["accept", "reject", "ignore", "accept"], strict=True)
    write_lines("db.jsonl", [task | {"answer": answer} for task, answer in answers])
    codec("correct de.jsonl db.jsonl out.jsonl")
    assert entities("out.jsonl") == [["Ann", "das"], [], []]
    assert reviews("out.jsonl") == {"accepted": 2, "rejected": 1, "unreviewed": 1}


def test_label_studios_export_counts_only_what_people_opened():
    corpus("de.json", options=formats.Options(format="label-studio"))
    tasks = json.loads(Path("de.json").read_bytes())
    [region] = tasks[1]["annotations"][0]["result"]
    assert region["meta"] == {"text": ["Bob"]} and region["score"] == pytest.approx(2 / 3)
    region["value"] |= {"start": 0, "text": "Der Bob"}
    for task in tasks[:2]:
        task["annotations"][0]["lead_time"] = 4.2
    Path("export.json").write_text(json.dumps(tasks))
    codec("correct de.json export.json out.json")
    assert entities("out.json")[:2] == [["Ann", "das"], ["Der Bob"]]
    assert reviews("out.json") == {"accepted": 1, "corrected": 1, "unreviewed": 2}


def test_the_audit_stops_at_a_skipped_sentence():
    assert audit.estimate({0: (1, 2), 1: (2, 2), 3: (0, 9)})["precision"] == 75
    assert audit.estimate({1: (1, 1)}) is None


@pytest.mark.parametrize("share", [0.7, 0.97])
def test_the_interval_holds_when_a_sentences_spans_fail_together(share):
    draw, covered = random.Random(0), 0
    for _ in range(300):
        sizes = [draw.randint(1, 6) for _ in range(60)]
        verdicts = {n: (size * (draw.random() < share), size) for n, size in enumerate(sizes)}
        low, high = audit.estimate(verdicts)["interval"]
        covered += low <= 100 * share <= high
    assert covered >= 270


@pytest.mark.parametrize("suffix", ["conll", "spacy"])
def test_rerun_after_rerun_leaves_out_what_was_rejected_and_keeps_the_reasons(suffix):
    rows = [f"We O\nlove O\n{place} B-LOC\n" for place in ("Oslo", "Lima", "Riga", "Bern")]
    Path("en.conll").write_text("\n".join(rows))
    Path("de.txt").write_text("Wir lieben Oslo\nWir lieben Lima\nWir lieben Riga\nWir lieben Bern")
    how = "--to de --evidence encoder --incomplete keep"
    codec(f"project en.conll de.jsonl {how} --onto de.txt --min-score 1 --report de.html")
    rejected, accepted = ({"verdict": x, "places": [None]} for x in ("rejected", "accepted"))
    old_file("de.html", {1: rejected, 2: accepted})
    codec("correct de.jsonl fixes.json fixed.jsonl")
    for earlier, output in pairwise(["fixed.jsonl", f"once.{suffix}", f"twice.{suffix}"]):
        assert "Wrote 3 of 4" in codec(f"project en.conll {output} {how} --reuse {earlier}")
        assert entities(output) == [[], ["Riga"], ["Bern"]]
        assert reviews(output) == {"rejected": 1, "accepted": 1, "unreviewed": 2}
        assert lines(f"{output}.dropped.jsonl") == lines("fixed.jsonl.dropped.jsonl")[:2]


def test_a_rerun_keeps_a_copy_of_a_corpus_that_was_edited():
    corpus("de.conll")
    edited = Path("de.conll").read_text().replace("B-", "B-X")
    Path("de.conll").write_text(edited)
    corpus("de.conll"), corpus("de.conll", incomplete="drop")
    assert [path.read_text() for path in Path().glob("de.conll.edited-*")] == [edited]


def test_a_rerun_learns_from_some_corrections_keeps_them_and_does_not_translate():
    """The reviewer wants the preposition in the span."""
    places = re.findall(r"\w+", "Berlin Paris Oslo Lima Kigali Accra Hanoi Quito Dakar Tokyo Lagos")
    places += ["Bern", "Riga"]
    records = [
        {"text": f"We live in {x} .", "spans": [{"start": 11, "end": 11 + len(x), "label": "X"}]}
        for x in places
    ]
    write_lines("en.jsonl", records)
    Path("de.txt").write_text("".join(f"Wir wohnen in {place} .\n" for place in places))
    how = f"--to de --evidence encoder --encoder {tiny.ENCODER}"
    codec(f"project en.jsonl de.jsonl {how} --onto de.txt --report de.html")
    assert entities("de.jsonl")[-1] == ["Riga"]
    decisions = {n: {"places": [[11, 14 + len(x)]]} for n, x in enumerate(places[:11], 1)}
    old_file("de.html", decisions | {12: {"places": [[0, 3]]}})
    old_file("de.html", decisions | {12: {"places": [None], "verdict": "rejected"}}, "fewer.json")
    assert "11 records" in codec(f"calibrate de.jsonl fewer.json weights.json {how}")
    assert "12 records" in codec(f"calibrate de.jsonl fixes.json weights.json {how}")
    codec("correct de.jsonl fixes.json fixed.jsonl")
    # With no --onto, only the corpus can give the translations.
    codec(f"project en.jsonl new.spacy {how} --weights weights.json --reuse fixed.jsonl")
    assert entities("new.spacy")[-2:] == [["Wir"], ["in Riga"]]
    verdicts = [projection_of(doc).sentences[0].review for doc in formats.read("new.spacy", "de")]
    assert verdicts == ["corrected"] * 12 + ["unreviewed"]
    write_lines("en.jsonl", records[::-1])
    assert "another text" in codec(f"project en.jsonl no.spacy {how} --reuse fixed.jsonl", 1)
