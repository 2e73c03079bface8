"""Other tools' exports that change words, labels and relations, and decisions over rounds."""

import json
import re
from pathlib import Path

import pytest
import spacy
from review.guesses import (
    PAIRS,
    Guesses,
    codec,
    corpus,
    decide,
    labelled,
    manifest,
    old_file,
    page_data,
    parse,
)
from runner.cheap import run_one

from spacy_codec import formats
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.pipeline.spans import relations_of
from spacy_codec.review.matching import CorpusRecord, match
from spacy_codec.review.text_alignment import restore_spacing, split_like
from spacy_codec.runner.store import ProjectionStore

AS_RUN = ["[Ann|PER] sah [das|LOC] Rom", "Der [Bob|PER] sank", "Eva ging", "nichts hier"]


def export(name, *records):
    parsed = map(parse, records)
    lines = (json.dumps({"text": text, "entities": spans}) for text, spans in parsed)
    Path(name).write_text("\n".join(lines))


def projections(path):
    return [projection_of(doc) for _, doc in ProjectionStore(Path(path)).records()]


def test_an_export_changes_words_labels_and_spans():
    corpus()
    fixed = ["Gestern sah [Ann|ORG] das [Rom|LOC]", AS_RUN[1], "Sie ist [fort|LOC]", AS_RUN[3]]
    export("all.jsonl", *fixed)
    assert "changes the words of 2" in codec("correct de.jsonl all.jsonl out.jsonl")
    assert labelled("out.jsonl") == fixed
    assert manifest("out.jsonl")["counts"]["reviews"] == {"corrected": 2, "unreviewed": 2}
    first, _, third, _ = projections("out.jsonl")
    assert [span.source.text for span in first.placed] == ["Ann", "Rome"]
    assert [(link.source, first.target[link.start :][:3]) for link in first.word_links][-1] == (
        2,
        "das",
    )
    assert third.word_links == ()


def test_a_conll_file_that_was_edited_in_place_keeps_the_translations_own_spacing():
    pairs = [
        (
            "[Ann|PER] left. It rained. [Bob|PER] came.",
            "[Ann|0] ging, ja. Es regnte. [Bob|1]s Rad kam.",
        )
    ]
    corpus("de.conll", pairs + PAIRS)
    text = Path("de.conll").read_text()
    Path("de.conll").write_text(text.replace("regnte", "regnete"))
    codec("correct de.conll de.conll out.jsonl")
    assert labelled("out.jsonl")[0] == "[Ann|PER] ging, ja. Es regnete. [Bob|PER]s Rad kam."
    assert [x.review for x in projections("out.jsonl")[0].sentences] == [
        "accepted",
        "corrected",
        "accepted",
    ]


@pytest.mark.parametrize(
    "parts",
    [
        ["Der Mann ging heim.", "Der Mann kam.", "Es regnet."],
        ["Der Mann ging.", "Dann kam der Mann.", "Es regnet sehr."],
        ["", "Der Mann kam.", "Es regnet."],
        ["Der Mann ging.", "", "Es regnet."],
        ["Der Mann ging.", "Der Mann kam.", ""],
    ],
)
def test_new_words_go_to_their_own_sentence(parts):
    old = ["Der Mann ging.", "Der Mann kam.", "Es regnet."]
    assert list(split_like(" ".join(parts), old)) == parts


@pytest.mark.parametrize(
    ("edited", "original", "wanted"),
    [
        ("Ja , ( Rom ) .", "Ja, (Rom).", "Ja, (Rom)."),
        ("Ja , nein , Rom .", "Ja, Rom.", "Ja, nein, Rom."),
        ("die Weltbank", "die Welt bank", "die Weltbank"),
        ("in Rom", "inRom", "in Rom"),
        ("我 去 上 海", "我去北京", "我去上海"),
    ],
)
def test_white_space_changes_only_where_a_person_must_have_meant_it(edited, original, wanted):
    starts = {token.start() for token in re.finditer(r"[a-zA-Z]+|\S", original)}
    assert restore_spacing(edited, original, starts) == wanted


@pytest.mark.parametrize(
    ("texts", "ids", "numbers"),
    [
        (["play jazz", "anything", "play rock"], "...", [1, 2, 3]),
        (["play jazz", "play rock", "play rock"], "...", [1, 2, 3]),
        (["anything", "play jazz"], "ca", [3, 1]),
        (["anything", "play jazz"], "ab", [None, 1]),
        (["stop it now"], "a", [2]),
        (["play jack"], ".", [None]),
        (["play jazz", "play jazzy"], "..", [1, 1]),
        (["stop it", "stop it"], "..", [2, 2]),
    ],
)
def test_a_reworded_record_is_found_only_by_signs_that_hold(texts, ids, numbers):
    corpus = zip("abc", ["play jazz", "stop it", "play rock"], strict=True)
    known = [CorpusRecord(n, id, (text, text)) for n, (id, text) in enumerate(corpus, 1)]
    assert [each and each.number for each in match(texts, list(ids), known)] == numbers


def test_an_export_of_another_corpus_or_translation_is_refused():
    corpus()
    export("other.jsonl", "Ganz was anderes")
    assert "other.jsonl, record 1" in codec("correct de.jsonl other.jsonl out.jsonl", 1)
    others = ["[Ann|PER] sah mal [Rom|LOC]", "Der [Bob|PER] sinkt", "Eva geht", "nichts hier"]
    export("other.jsonl", *others)
    assert "another translation" in codec("correct de.jsonl other.jsonl out.jsonl", 1)
    codec("correct de.jsonl other.jsonl out.jsonl --reworded")
    assert labelled("out.jsonl") == others


def test_corrections_that_say_nothing_are_mentioned():
    corpus()
    export("same.jsonl", *AS_RUN)
    old_file("de.jsonl.html", {})
    said = codec("correct de.jsonl same.jsonl fixes.json out.jsonl")
    assert "No record of same.jsonl counts as reviewed" in said
    assert "fixes.json holds no decisions" in said


def test_an_export_removes_a_relation_only_if_it_has_room_for_it():
    pair = "[Ann|PER] saw [Rome|LOC] and [Bob|PER]", "[Ann|0] sah [Rom|1] und [Bob|2]"
    corpus("de.spacy", [pair], relates=True)
    doc = spacy.blank("de")("Ann sah Rom und Bob")
    doc.ents = [
        spacy.tokens.Span(doc, n, n + 1, x, span_id=f"e{n}")
        for n, x in ((0, "PER"), (2, "LOC"), (4, "PER"))
    ]
    doc._.codec_relations = [{"label": "MET", "head": "e0", "child": "e4"}]
    formats.write([doc], "tool.spacy")
    Path("flat.conll").write_text("Ann B-PER\nsah O\nRom B-ORG\nund O\nBob B-PER\n")
    for name, kept in (("tool.spacy", ["T2"]), ("flat.conll", ["T1", "T2"])):
        codec(f"correct de.spacy {name} {name}.out.spacy")
        [fixed] = formats.read(f"{name}.out.spacy", "de")
        assert [relation.child for relation in relations_of(fixed)] == kept


def test_a_late_export_undoes_nothing_and_editing_the_corpus_settles_a_dispute():
    corpus()
    export("anna.jsonl", "[Ann|PER] sah doch [Rom|LOC]", "[Der Bob|PER] sank")
    old_file("de.jsonl.html", {4: {"verdict": "rejected", "places": []}})
    codec("correct de.jsonl anna.jsonl fixes.json one.jsonl")
    export("ben.jsonl", AS_RUN[0], "Der [Bob|LOC] sank", "[Eva|PER] ging", AS_RUN[3])
    assert "records 2 (anna.jsonl, ben.jsonl)" in codec("correct one.jsonl ben.jsonl two.jsonl")
    assert labelled("two.jsonl") == [*labelled("one.jsonl")[:2], "[Eva|PER] ging"]
    export("two.jsonl", *labelled("two.jsonl")[::2], AS_RUN[1])
    assert "disagree" not in codec("correct two.jsonl two.jsonl three.jsonl")
    assert labelled("three.jsonl")[1] == AS_RUN[1]


def test_a_corpus_that_the_first_release_corrected_keeps_its_verdicts_and_audit():
    corpus("de.spacy")
    old_file("de.spacy.html", {2: {"places": [[0, 7]], "audit": 0}}, "anna.json")
    old_file("de.spacy.html", {2: {"places": [None]}}, "late.json")
    codec("correct de.spacy anna.json new.spacy")
    docs, audit = list(formats.read("new.spacy", "de")), manifest("new.spacy")["audit"]
    for doc in docs:
        doc.user_data["codec"].update(dockets=(), unrevised=None)
    formats.write(docs, "old.spacy")
    del audit["round"]
    Path("old.spacy.manifest.json").write_text(json.dumps({"audit": audit}))
    assert "disagree on 1" in codec("correct old.spacy late.json out.spacy --report out.html")
    assert labelled("out.spacy")[1] == "[Der Bob|PER] sank"
    assert manifest("out.spacy")["audit"] == audit
    old_file("out.html", {2: {"places": [[4, 7]]}}, "next.json")
    assert "disagree" not in codec("correct old.spacy next.json next.spacy")
    assert labelled("next.spacy")[1] == AS_RUN[1]


def test_reuse_keeps_new_words_and_what_a_late_file_needs():
    places = ("Oslo", "Lima", "Riga")
    Path("en.conll").write_text("\n".join(f"We O\nlove O\n{x} B-LOC\n" for x in places))
    Path("onto.conll").write_text("\n".join(f"Wir O\nliben O\n{x} O\n" for x in places))
    how = "--to de --evidence encoder --incomplete keep"
    codec(f"project en.conll de.jsonl {how} --onto onto.conll --report de.html")
    export("fix.jsonl", "[Wir|ORG] lieben [Oslo|CITY]")
    codec("correct de.jsonl fix.jsonl fixed.jsonl")
    for name, more in (("plain", ""), ("onto", "--onto onto.conll")):
        codec(f"project en.conll {name}.jsonl {how} {more} --reuse fixed.jsonl")
        assert labelled(f"{name}.jsonl") == labelled("fixed.jsonl")
    assert labelled("onto.jsonl")[0] == "[Wir|ORG] lieben [Oslo|CITY]"
    old_file("de.html", {1: {"places": [None]}, 2: {"places": [[0, 3]]}})
    assert "disagree on 1" in codec("correct onto.jsonl fixes.json late.jsonl")
    assert labelled("late.jsonl")[:2] == [labelled("fixed.jsonl")[0], "[Wir|LOC] liben Lima"]


def test_guidelines_reach_the_page_and_its_next_round():
    corpus()
    old_file("de.jsonl.html", {2: {"places": [[0, 7]]}})
    line = "correct de.jsonl fixes.json one.jsonl --guidelines rules.txt"
    assert "rules.txt: Cannot read" in codec(f"{line} --report one.html", 1)
    Path("rules.txt").write_text("Leave titles out.")
    assert "Add --report" in codec(line, 1)
    codec(f"{line} --report one.html")
    codec("correct one.jsonl fixes.json two.jsonl --report two.html")
    assert "Leave titles out." in Path("two.html").read_text("utf-8")


def test_a_docs_own_spans_tags_and_tokens_outlast_new_words():
    corpus("run.spacy", [("[Bob|PER] left Rome", "[Bob|0] verlis New-York")])
    [doc] = formats.read("run.spacy", "de")
    doc.spans["own"] = [spacy.tokens.Span(doc, 2, 3, "PLACE")]
    doc[2].tag_ = "NE"
    formats.write([doc], "de.spacy")
    export("fix.jsonl", "Dann verließ [Bob|PER] New-York")
    codec("correct de.spacy fix.jsonl out.spacy")
    [fixed] = formats.read("out.spacy", "de")
    assert [(token.text, token.tag_) for token in fixed][2:] == [("Bob", ""), ("New-York", "NE")]
    assert [span.text for span in fixed.spans["own"]] == ["New-York"]


@pytest.mark.parametrize("name", ["prodigy", "label-studio", "brat"])
def test_a_formats_only_relation_is_removed_but_not_if_the_tool_never_had_it(name):
    options, suffix = formats.Options(format=name), "" if name == "brat" else ".json"
    corpus(f"de{suffix}", PAIRS[:1], relates=True, options=options)
    corpus("flat.conll", PAIRS[:1], relates=True)
    [(_, doc)] = ProjectionStore(Path(f"de{suffix}")).records()
    doc._.codec_relations = []
    formats.write([doc], f"tool{suffix}", options)
    for source, unlinked in ((f"de{suffix}", (0,)), ("flat.conll", ())):
        codec(f"correct {source} tool{suffix} {source}.spacy")
        assert projections(f"{source}.spacy")[0].unlinked == unlinked


def test_the_only_cluster_of_an_export_is_removed():
    record = {"doc_key": "a", "sentences": [["Ann", "said", "she", "left"]], "ner": [[]]}
    Path("en.json").write_text(json.dumps(record | {"clusters": [[[0, 0], [2, 2]]]}))
    job = Guesses(["[Ann|0] sagte [sie|1] ging"])
    run_one(Path("en.json"), Path("de.json"), job)
    written = json.loads(Path("de.json").read_text())
    assert written["clusters"] == [[[0, 0], [2, 2]]]
    Path("tool.json").write_text(json.dumps(written | {"clusters": [[[0, 0]], [[2, 2]]]}))
    codec("correct de.json tool.json out.spacy")
    assert projections("out.spacy")[0].unlinked == (0,)


@pytest.mark.parametrize("name", ["tacred.json", "opennre.jsonl", "semeval.txt"])
def test_a_layout_of_one_relation_removes_no_other_span(name):
    pair = "[Ann|PER] saw [Rome|LOC] and [Bob|PER]", "[Ann|0] sah [Rom|1] und [Bob|2]"
    corpus("de.spacy", [pair, PAIRS[1]], relates=True)
    [(_, doc), _] = ProjectionStore(Path("de.spacy")).records()
    formats.write([doc], name, formats.Options(format=Path(name).stem))
    codec(f"correct de.spacy {name} out.spacy")
    fixed = projections("out.spacy")[0]
    assert [span.source.text for span in fixed.placed] == ["Ann", "Rome", "Bob"]
    assert [span.mention.label for span in fixed.placed] == ["PER", "LOC", "PER"]
    assert fixed.unlinked == ()


def test_a_missing_translation_is_written_and_a_partly_corrected_span_outlasts_reuse():
    export("en.jsonl", "We love [Oslo|LOC] and [Lima|LOC]", "We love [Riga|LOC]")
    Path("de.txt").write_text("Wir lieben Oslo und Lima\n\n")
    how = "--to de --evidence encoder"
    codec(f"project en.jsonl de.jsonl {how} --onto de.txt --report de.html")
    spans = [{"start": 0, "end": 4, "label": "LOC", "source": 0}]
    decide("de.html", 2, 0, text="Riga mögen wir", spans=spans)
    codec("correct de.jsonl page.json one.jsonl")
    decide("de.html", 1, 0, verdict="unreviewed", spans=[spans[0] | {"end": 3}])
    assert "1 corrected, 1 unreviewed" in codec("correct one.jsonl page.json two.jsonl")
    codec(f"project en.jsonl new.jsonl {how} --reuse two.jsonl")
    wanted = ["[Wir|LOC] lieben Oslo und Lima", "[Riga|LOC] mögen wir"]
    assert labelled("two.jsonl") == labelled("new.jsonl") == wanted
    decide("de.html", 1, 0, verdict="unreviewed", spans=spans)
    assert "is not as another file" in codec("correct new.jsonl page.json no.jsonl", 1)


def test_a_span_drawn_across_sentences_outlasts_the_next_round():
    corpus(pairs=[("In [St|LOC]. Louis. It rained.", "In [St|0]. Louis. Es regnte."), *PAIRS])
    export("fix.jsonl", "Dort in [St. Louis|LOC]. Es regnte.")
    codec("correct de.jsonl fix.jsonl one.jsonl --report one.html")
    [seen] = next(x for x in page_data("one.html")["rows"] if x["sentence"] == 3)["decisions"]
    decide("one.html", 1, 3, text="Es regnete.", spans=[], replaces=[seen["id"]])
    codec("correct one.jsonl page.json two.jsonl")
    assert labelled("two.jsonl")[0] == "Dort in [St. Louis|LOC]. Es regnete."


@pytest.mark.parametrize("edited", [False, True])
def test_an_export_with_composed_accents_is_not_reworded(edited):
    source = "Then [Ann|PER] left. We met [Eve|PER]"
    targets = [f"Spa\u0308ter ging [Zoe\u0308|0] {n}. Wir trafen [Rene\u0301|1]" for n in "abc"]
    corpus("de.conllu", [(source, target) for target in targets])
    text = Path("de.conllu").read_text("utf-8")
    Path("back.conllu").write_text(text.replace("trafen", "sahen", 2) if edited else text, "utf-8")
    output = codec("correct de.conllu back.conllu out.jsonl")
    assert ("changes the words of 1 " in output) == ("changes the words" in output) == edited
    expected = [re.sub(r"\|\d", "|PER", target) for target in targets]
    expected[0] = expected[0].replace("trafen", "sahen") if edited else expected[0]
    assert labelled("out.jsonl") == expected
    assert manifest("out.jsonl")["counts"]["reviews"].get("corrected", 0) == edited
