"""Corrected classes and relations, from the page or an export to the corpus in each format."""

import json
import shutil
from pathlib import Path

import pytest
from review.browsing import ROW
from review.guesses import Guesses, codec, corpus, decide, manifest, page_data, relations
from runner.cheap import run_one

from spacy_codec import formats
from spacy_codec.formats.classes import class_names

TRIO = "[Ann|PER] saw [Rome|LOC] and [Bob|PER]", "[Ann|0] sah [Rom|1] und [Bob|2] heute"
TWO = "[Ann|PER] left. [Bob|PER] saw [Rome|LOC].", "[Ann|0] ging. [Bob|1] sah [Rom|2]."
INTENTS = [{"intent": "see"}, {"intent": "leave"}]


def classes(path):
    return [class_names(doc) for doc in formats.read(path, "de")]


def link(label, head, child, kind="relation"):
    return {"label": label, "kind": kind, "head": {"source": head}, "child": {"source": child}}


# In the page


@pytest.mark.firefox
def test_the_page_changes_a_class_and_adds_and_relabels_relations(visit):
    corpus(pairs=[TRIO, TWO], relates=True, fields=INTENTS)
    page = visit()
    page.fill("#record", "1")
    assert page.text(".class") == "Class: see"
    page.push("class")
    page.click(page.at("dialog button", "leave"))
    page.click(page.at(".relation"))
    page.push("relabel")
    page.click(page.at("dialog button", "MET"))
    page.click(page.word("heute"))
    page.press("+ l Enter + 3 Enter s Enter")
    assert page.text("#message") == "✓ Record 1: added relation “heute” (4) → SAW → “Bob” (3)."
    page.click(page.word("heute"))
    page.press("= p Enter + 3 Enter s Enter")
    assert "listed already" in page.text("#message")
    page.fill("#record", "2")
    page.press("j = s Enter s s + 1 Down Enter m Enter")
    assert page.texts(".class") == ["Class of the record: see (before: leave)"] * 2
    page.corrected()
    assert classes("out.jsonl") == [("leave",), ("see",)]
    assert relations("out.jsonl") == [
        ["Ann MET Bob", "Ann MET Rom", "heute SAW Bob"],
        ["Ann MET Bob", "Ann SAW Rom", "Rom MET Ann"],
    ]
    assert manifest("out.jsonl")["counts"]["reviews"] == {"corrected": 2, "unreviewed": 1}


def test_a_class_outlasts_a_rejected_first_sentence_or_the_page_says_that_the_record_goes(visit):
    corpus(pairs=[TWO, TWO], fields=[{"intent": "see"}, {"cats": {"leave": 1.0}}])
    page = visit()
    page.fill("#record", "2")
    page.press("x")
    assert "leaves out its whole record" in page.text("#message")
    page.fill("#record", "1")
    page.press("x = l Enter")
    assert page.corrected() == [["Bob", "Rom"]] and classes("out.jsonl") == [("leave",)]
    Path("out.jsonl").write_text(Path("out.jsonl").read_text().replace("leave", "go"))
    codec("correct out.jsonl out.jsonl two.jsonl")
    assert classes("two.jsonl") == [("go",)]


def test_a_record_of_several_classes_shows_its_other_texts(visit):
    records = [
        {"premise": "It rains", "hypothesis": "It is wet", "labels": x} for x in (["a", "b"], ["c"])
    ]
    Path("en.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("de.jsonl").write_text('{"premise": "Es regnet", "hypothesis": "Es ist nass"}\n' * 2)
    codec("project en.jsonl nli.jsonl --to de --onto de.jsonl --evidence lexicon --report nli.html")
    page = visit("nli.html")
    assert page.text(f"{ROW} .note") == "hypothesis: Es ist nass"
    page.choose("#label", "b")
    page.press("=")
    for name in "ac":
        page.click(page.at("dialog label", name))
    page.click(page.at("dialog button", "Use"))
    page.corrected("nli.jsonl")
    assert [json.loads(x)["labels"] for x in Path("out.jsonl").read_text().splitlines()] == [
        ["b", "c"],
        ["c"],
    ]


def test_a_dispute_over_a_class_and_a_relation_is_shown_and_settled_in_the_next_round(visit):
    corpus(pairs=[TRIO, TWO], relates=True, fields=INTENTS)
    decide("de.jsonl.html", 1, 0, id="b", by="Ben", classes=["leave"], linked=[link("SAW", 2, 1)])
    codec("correct de.jsonl page.json one.jsonl")
    decide("de.jsonl.html", 1, 0, by="Anna", relabelled=[[1, "SAW"]])
    assert "disagree on 1" in codec("correct one.jsonl page.json two.jsonl --report two.html")
    assert (classes("two.jsonl")[0], len(relations("two.jsonl")[0])) == (("leave",), 3)
    page = visit("two.html")
    assert page.texts(".side p") == [
        "Differs in relation “Ann” (1) → SAW → “Bob” (3); class see",
        "Differs in relation “Ann” (1) → MET → “Bob” (3); "
        "relation “Bob” (3) → SAW → “Rom” (2); class leave",
    ]
    page.click(page.at(".side button"))
    page.corrected("two.jsonl")
    assert classes("out.jsonl")[0] == ("see",)
    assert relations("out.jsonl")[0] == ["Ann SAW Bob", "Ann SAW Rom"]


# In the corrections file


@pytest.mark.parametrize(
    "damage",
    [
        {"relabelled": [[9, "X"]]},
        {"linked": [link("X", 0, 9)]},
        {"linked": [link("X", 0, 1) | {"child": {"start": 0, "end": 2, "label": "PER"}}]},
        {"linked": [link("X", 0, 1) | {"child": {"sentence": 5, "source": 0}}]},
        {"classes": "see"},
    ],
)
def test_a_decision_that_names_what_is_not_there_is_refused(damage):
    corpus(pairs=[TRIO], relates=True, fields=INTENTS[:1])
    decide("de.jsonl.html", 1, 0, **damage)
    assert "is damaged" in codec("correct de.jsonl page.json out.jsonl", 1)


def test_a_file_of_version_2_still_applies_and_loads(visit):
    corpus(pairs=[TRIO], relates=True)
    decide("de.jsonl.html", 1, 0, unlinked=[0])
    saved = json.loads(Path("page.json").read_text())
    Path("page.json").write_text(json.dumps(saved | {"version": 2}))
    codec("correct de.jsonl page.json old.jsonl")
    page = visit()
    page.load("page.json")
    page.corrected()
    assert relations("old.jsonl") == relations("out.jsonl") == [["Ann MET Bob"]]


def test_reuse_keeps_classes_and_relations_and_a_later_round_takes_them_back():
    def record(text, intent):
        spans = [{"start": 0, "end": 3, "label": "PER"}, {"start": 10, "end": 13, "label": "PER"}]
        return json.dumps({"text": text, "spans": spans, "intent": intent})

    Path("en.jsonl").write_text(record("Ann left. Bob came.", "leave"))
    Path("de.txt").write_text("Ann ging. Bob kam.")
    how = "--to de --evidence encoder"
    codec(f"project en.jsonl de.jsonl {how} --onto de.txt --report de.html")
    added = link("MET", 0, 0) | {"child": {"sentence": 2, "source": 0}}
    decide("de.html", 1, 1, classes=["meet"], linked=[added])
    codec("correct de.jsonl page.json one.jsonl --report one.html")
    assert page_data("one.html")["header"]["corpus"] == page_data("de.html")["header"]["corpus"]
    for earlier, output in (("one", "two"), ("two", "three")):
        codec(f"project en.jsonl {output}.jsonl {how} --reuse {earlier}.jsonl")
        assert (classes(f"{output}.jsonl"), relations(f"{output}.jsonl")) == (
            [("meet",)],
            [["Ann MET Bob"]],
        )
    decide("de.html", 1, 1, id="b", replaces=["a"], verdict="undone")
    codec("correct three.jsonl page.json four.jsonl")
    assert (classes("four.jsonl"), relations("four.jsonl")) == ([("leave",)], [[]])


# In each format


def project_as(name, doc, target, format=None):
    """Write an English Doc in a format, and project it into the same."""
    options = formats.Options(format=format)
    formats.write([doc], f"en{name}", options)
    run_one(
        Path(f"en{name}"),
        Path(f"de{name}"),
        Guesses([target]),
        options=options,
        report=Path("de.html"),
    )
    return options


def english(**more):
    spans = [(0, 3, "PER"), (8, 12, "LOC"), (17, 20, "PER")]
    spans = [dict(zip(("start", "end", "label"), span, strict=True)) for span in spans]
    record = {"text": "Ann saw Rome and Bob", "spans": spans, **more}
    Path("given.jsonl").write_text(json.dumps(record))
    return next(formats.read("given.jsonl", "en"))


RELATION_FORMATS = [
    (".spacy", None),
    (".jsonl", None),
    (".jsonl", "prodigy"),
    (".jsonl", "doccano"),
    (".json", "label-studio"),
    (".jsonl", "dygie"),
    (".jsonl", "hf"),
    (".json", "spert"),
    (".csv", None),
    (".parquet", None),
    (".tsv", "webanno"),
    ("", "brat"),
]


@pytest.mark.parametrize(("name", "format"), RELATION_FORMATS)
def test_relations_are_written_and_read_from_exports(name, format):
    corpus("seed.spacy", [(TRIO[0], "[Ann|0] saw [Rome|1] and [Bob|2]")], relates=True)
    [doc] = formats.read("seed.spacy", "en")
    del doc.user_data["codec"]
    options = project_as(name, doc, TRIO[1], format)
    spans = [
        *page_data("de.html")["rows"][0]["spans"],
        today := {"start": 20, "end": 25, "label": "DATE"},
    ]
    linked = [link("NEAR", 2, 1), link("WHEN", 0, 0) | {"child": today}]
    decide("de.html", 1, 0, spans=spans, relabelled=[[0, "LEFT"]], linked=linked)
    codec(f"correct de{name} page.json one{name}")
    wanted = ["Ann LEFT Rom", "Ann MET Bob", "Ann WHEN heute", "Bob NEAR Rom"]
    assert relations(f"one{name}") == [wanted]

    # The same file is an export that makes the same changes, and it changes nothing a second time.
    assert "lacks: DATE, LEFT, NEAR, WHEN" in codec(f"correct de{name} one{name} same.spacy")
    assert relations("same.spacy") == [wanted]
    assert "disagree" not in codec(f"correct same.spacy page.json one{name} again.spacy")

    # The corpus itself is edited in the next round.
    [doc] = formats.read(f"one{name}", "de")
    doc._.codec_relations = [
        each | {"label": each["label"].replace("NEAR", "IN")}
        for each in doc._.codec_relations
        if each["label"] != "WHEN"
    ]
    if not name:
        shutil.rmtree("one")
    formats.write([doc], f"one{name}", options)
    codec(f"correct one{name} one{name} two.spacy")
    assert relations("two.spacy") == [["Ann LEFT Rom", "Ann MET Bob", "Bob IN Rom"]]


def test_an_export_without_relations_leaves_the_added_ones_through_new_words():
    corpus("de.spacy", [TRIO], relates=True)
    spans = [
        *page_data("de.spacy.html")["rows"][0]["spans"],
        today := {"start": 20, "end": 25, "label": "DATE"},
    ]
    decide(
        "de.spacy.html",
        1,
        0,
        spans=spans,
        relabelled=[[0, "LEFT"]],
        linked=[link("WHEN", 0, 0) | {"child": today}],
    )
    codec("correct de.spacy page.json one.conll")
    Path("one.conll").write_text(Path("one.conll").read_text().replace("sah", "besuchte"))
    codec("correct one.conll one.conll two.spacy")
    assert relations("two.spacy") == [["Ann LEFT Rom", "Ann MET Bob", "Ann WHEN heute"]]


@pytest.mark.parametrize("name", ["tacred.json", "opennre.jsonl", "semeval.txt"])
def test_a_record_that_is_one_relation_is_relabelled(name):
    corpus("seed.spacy", [("[Ann|PER] saw [Rome|LOC]", "[Ann|0] saw [Rome|1]")], relates=True)
    format, suffix = name.split(".")
    formats.write(formats.read("seed.spacy", "en"), f"en.{suffix}", formats.Options(format=format))
    job = Guesses(["[Ann|0] sah [Rom|1]"])
    run_one(Path(f"en.{suffix}"), Path(f"de.{suffix}"), job, report=Path("de.html"))
    decide("de.html", 1, 0, relabelled=[[0, "LEFT"]])
    codec(f"correct de.{suffix} page.json one.{suffix}")
    codec(f"correct de.{suffix} one.{suffix} two.spacy")
    assert relations(f"one.{suffix}") == relations("two.spacy") == [["Ann LEFT Rom"]]


EVENT = {
    "tokens": ["Ann", "saw", "Rome", "and", "Bob"],
    "entity_mentions": [
        {"id": f"e{n}", "start": n, "end": n + 1, "entity_type": "X"} for n in (0, 2, 4)
    ],
    "relation_mentions": [
        {
            "id": "r",
            "relation_type": "AT",
            "arguments": [
                {"entity_id": "e0", "role": "Arg-1"},
                {"entity_id": "e2", "role": "Arg-2"},
            ],
        }
    ],
    "event_mentions": [
        {
            "id": "v",
            "event_type": "See",
            "trigger": {"start": 1, "end": 2},
            "arguments": [{"entity_id": "e0", "role": "Agent"}],
        }
    ],
}


@pytest.mark.parametrize(
    ("name", "format"), [(".jsonl", "oneie"), (".jsonl", "dygie"), ("", "brat")]
)
def test_an_events_roles_are_added_and_relabelled_within_that_event(name, format):
    Path("given.jsonl").write_text(json.dumps(EVENT))
    options = formats.Options(format=format)
    formats.write(formats.read("given.jsonl", "en"), f"en{name}", options)
    how = f"--to de --onto de.txt --evidence encoder --output-format {format} --incomplete keep"
    Path("de.txt").write_text("Ann saw Rome und Bob")
    codec(f"project en{name} de{name} {how} --flagged keep --report de.html")
    [row] = page_data("de.html")["rows"]
    labels = {"Agent": "Seer", "AT": "IN"}
    relabelled = [[each["number"], labels[each["label"]]] for each in row["relations"]]
    linked = [
        link("Place", 1, 2, "argument"),
        link("AT", 3, 2),
        link("SAME_AS", 0, 3, "coreference"),
    ]
    new = {"start": 13, "end": 16, "label": "X"}
    linked.append(link("Time", 1, 0, "argument") | {"child": new})
    spans = [*row["spans"], new | {"group": row["sourceSpans"][0]["group"]}]
    decide("de.html", 1, 0, spans=spans, relabelled=relabelled, linked=linked)
    codec(f"correct de{name} page.json one{name}")
    codec(f"correct de{name} one{name} two.spacy")
    wanted = ["Ann IN Rome", "Ann SAME_AS Bob", "Bob AT Rome", "saw Place Rome", "saw Seer Ann"]
    wanted.append("saw Time und")
    assert relations(f"one{name}") == relations("two.spacy") == [wanted]
    written = (next(Path("one").glob("*.ann")) if not name else Path(f"one{name}")).read_text()
    assert written.count("See:" if not name else '"See"') == 1


CLASS_FORMATS = [
    ({"intent": "see"}, ".jsonl", None),
    ({"label": "see"}, ".csv", None),
    ({"label": "see"}, ".parquet", None),
    ({"accept": ["see"], "answer": "accept"}, ".jsonl", "prodigy"),
    ({"cats": {"see": 0.8, "go": 0.2}}, ".spacy", None),
    ({"cats": {"see": 1.0, "go": 0.0}}, ".tsv", None),
    *(
        ({"cats": {"see": 1.0}}, *written)
        for written in [
            (".conll", None),
            (".jsonl", "massive"),
            (".yml", None),
            (".json", "snips"),
            ("", "parallel"),
            (".json", "spacy2"),
        ]
    ),
]


@pytest.mark.parametrize(("fields", "name", "format"), CLASS_FORMATS)
def test_a_class_is_written_and_read_from_exports(fields, name, format):
    project_as(name, english(**fields), TRIO[1], format)
    assert page_data("de.html")["rows"][0]["classes"] == ["see"]
    decide("de.html", 1, 0, classes=["go"])
    codec(f"correct de{name} page.json one{name}")
    codec(f"correct de{name} one{name} two.spacy")
    assert classes(f"one{name}") == classes("two.spacy") == [("go",)]


def test_a_table_of_texts_and_scores_is_corrected_in_place():
    Path("en.csv").write_text('text,cats\nHello,"{""see"": 0.9, ""go"": 0.1}"\n')
    run_one(Path("en.csv"), Path("de.csv"), Guesses(["Hallo"]), report=Path("de.html"))
    assert page_data("de.html")["rows"][0]["classes"] == ["see"]
    Path("de.csv").write_text(Path("de.csv").read_text().replace("0.9", "0").replace("0.1", "1"))
    assert "1 corrected" in codec("correct de.csv de.csv one.csv")
    assert classes("one.csv") == [("go",)]


def test_a_projection_of_version_4_has_no_corrected_classes():
    corpus("run.spacy", [TRIO], fields=INTENTS[:1])
    [doc] = formats.read("run.spacy", "de")
    del doc.user_data["codec"]["classes"]
    doc.user_data["codec"]["version"] = 4
    formats.write([doc], "de.spacy")
    decide("run.spacy.html", 1, 0, classes=["go"])
    codec("correct de.spacy page.json one.spacy")
    assert classes("de.spacy") + classes("one.spacy") == [("see",), ("go",)]


def test_a_numbered_class_stays_a_number():
    project_as(".jsonl", english(label=0), TRIO[1])
    decide("de.html", 1, 0, classes=["2"])
    codec("correct de.jsonl page.json one.jsonl")
    assert json.loads(Path("one.jsonl").read_text())["label"] == 2


def test_a_class_that_was_chosen_in_label_studio_overrules_the_one_that_passed_through():
    project_as(".json", english(intent="see"), TRIO[1], "label-studio")
    [task] = json.loads(Path("de.json").read_text())
    choice = {
        "from_name": "intent",
        "to_name": "text",
        "type": "choices",
        "value": {"choices": ["go"]},
    }
    task["annotations"][0]["result"].append(choice)
    Path("tool.json").write_text(json.dumps([task]))
    assert "lacks: go" in codec("correct de.json tool.json out.jsonl")
    assert json.loads(Path("out.jsonl").read_text())["intent"] == "go"


@pytest.mark.parametrize("place", ["data", "choices"])
def test_label_studios_own_class_is_changed_wherever_a_task_has_it(place):
    project_as(".json", english(), TRIO[1], "label-studio")
    [task] = json.loads(Path("en.json").read_text())
    choice = {"from_name": "intent", "type": "choices", "value": {"choices": ["see"]}}
    task["data"] |= {"intent": "see"} if place == "data" else {}
    task["annotations"][0]["result"] += [choice] if place == "choices" else []
    Path("en.json").write_text(json.dumps([task]))
    run_one(Path("en.json"), Path("de.json"), Guesses([TRIO[1]]), report=Path("de.html"))
    decide("de.html", 1, 0, classes=["go"])
    for name in ("one.json", "one.conll"):
        codec(f"correct de.json page.json {name}")
        assert '"see"' not in Path(name).read_text() and classes(name) == [("go",)]


def test_a_tools_choice_is_no_class_in_a_corpus_that_has_none():
    corpus(pairs=[TRIO])
    task = json.loads(Path("de.jsonl").read_text()) | {"accept": ["fluent"], "answer": "accept"}
    Path("tool.jsonl").write_text(json.dumps(task))
    assert "1 accepted" in codec("correct de.jsonl tool.jsonl out.jsonl")
    assert classes("out.jsonl") == [None]


def test_an_export_of_classes_alone_leaves_the_spans_unreviewed():
    corpus(pairs=[TRIO, TWO], fields=INTENTS)
    texts = [doc.text for doc in formats.read("de.jsonl", "de")]
    Path("tool.csv").write_text(f"text,intent\n{texts[0]},leave\n{texts[1]},leave\n")
    codec("correct de.jsonl tool.csv out.jsonl")
    assert classes("out.jsonl") == [("leave",), ("leave",)]
    counts = manifest("out.jsonl")["counts"]
    assert (counts["placed"], counts["reviews"]) == (6, {"unreviewed": 3})
