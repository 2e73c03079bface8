"""Relations, events and clusters pass between the formats that have room for them."""

import json
from dataclasses import replace
from itertools import product

import pytest
import samples
from layout_samples import GERMAN, LINKED, PLACES, TEXT, USUAL, links

from spacy_codec import formats
from spacy_codec.formats import Options
from spacy_codec.formats.records import links_of
from spacy_codec.pipeline.docs import relabelled
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.records import relations
from spacy_codec.records.record import Relation

ROOMY = {
    **dict.fromkeys(["prodigy", "doccano", "hf", "gliner", "spert", "docred", "dygie"], "a.jsonl"),
    **{"label-studio": "a.json", "spacy-pairs": "a.json", "tacred": "a.json", "brat": "a"},
    **{"webanno": "a.tsv", "spacy": "a.spacy", "csv": "a.csv", "parquet": "a.parquet"},
}
EVENT = {
    "doc_key": "d",
    "sentences": [TEXT.split(), ["She", "said", "she", "would", "."]],
    "ner": [[[0, 1, "PER"], [4, 4, "LOC"]], []],
    "events": [[[[2, "Move"], [0, 1, "Who"], [4, 4, "Where"]]], []],
    "speakers": [["-"] * 6, ["-"] * 5],
    "clusters": [[[0, 1], [6, 6], [8, 8]]],
}


@pytest.fixture
def through(tmp_path):
    def through(docs, name):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        formats.write(docs, folder / ROOMY[name], Options(format=name))
        return list(formats.read(folder / ROOMY[name], "xx"))

    return through


@pytest.mark.parametrize("first", ROOMY)
def test_any_format_gives_its_relations_to_any_other(load, project, through, first):
    [doc] = through(load("a.jsonl", [LINKED["spert.jsonl"]]), first)
    target = project(doc, PLACES, GERMAN)
    for second, each in product(ROOMY.keys() - {"parquet"}, (doc, target)):
        [again] = through([each], second)
        assert links(again) == [("Ada Obi", "goes", "Suez" if each is doc else "Sues")], second


@pytest.mark.parametrize("name", sorted(ROOMY.keys() - {"tacred"}))
def test_a_relation_that_a_reviewer_removed_is_not_written(load, project, through, name):
    [doc] = through(load("a.jsonl", [LINKED["spert.jsonl"]]), name)
    target = project(doc, PLACES, GERMAN)
    target = relabelled(target, replace(projection_of(target), unlinked=(0,)))
    [again] = through([target], name)
    assert (links(again), len(again.ents)) == ([], 2)
    assert target._.codec_dropped[0]["reason"] == "removed_in_review"


def test_prodigy_gets_its_own_layout(load, dump, project):
    [doc] = load("a.jsonl", [LINKED["spert.jsonl"]])
    line = json.loads(dump([project(doc, PLACES, GERMAN)], "b.jsonl", format="prodigy"))
    head = {"start": 15, "end": 22, "label": "PER", "token_start": 3, "token_end": 4}
    child = {"start": 5, "end": 9, "label": "LOC", "token_start": 1, "token_end": 1}
    ends = {"head": 4, "child": 1, "head_span": head, "child_span": child}
    assert line["relations"] == [{"label": "goes", **ends}]


def test_prodigy_may_link_a_token_that_is_no_span(load, dump, project):
    ends = {"head_span": {"start": 8, "end": 14, "label": None}, "child_span": USUAL[0]}
    [doc] = load(
        "a.jsonl", [{"text": TEXT, "spans": USUAL, "relations": [{"label": "by", **ends}]}]
    )
    line = json.loads(dump([project(doc, PLACES | {"sailed": "fuhr"}, GERMAN)], "b.jsonl"))
    assert line["relations"][0]["head_span"] == {"start": 10, "end": 14, "label": None}
    assert len(line["spans"]) == 2


def test_doccano_gets_one_layout_for_all_records(load, dump):
    docs = load("a.jsonl", [{"text": TEXT, "spans": USUAL}, LINKED["numbered.jsonl"]])
    lines = map(json.loads, dump(docs, "b.jsonl", format="doccano").splitlines())
    assert [(len(x["entities"]), len(x["relations"])) for x in lines] == [(2, 0), (2, 1)]


@pytest.mark.parametrize("name", ["spacy", "prodigy", "brat", "dygie"])
def test_events_and_clusters_keep_their_kind(load, through, name):
    [doc] = through(load("a.jsonl", [EVENT]), name)
    kinds = [link.relation.kind for link in links_of(doc)]
    assert sorted(zip(kinds, links(doc), strict=True)) == [
        ("argument", ("sailed", "Where", "Suez")),
        ("argument", ("sailed", "Who", "Ada Obi")),
        ("coreference", ("Ada Obi", "SAME_AS", "She")),
        ("coreference", ("She", "SAME_AS", "she")),
    ]
    [again] = through([doc], "dygie")
    line = again._.codec_record["jsonl"]["links"]
    assert (line["events"][0], line["clusters"]) == (EVENT["events"][0], EVENT["clusters"])


def test_a_cluster_outlives_a_member_and_an_event_an_argument(load, dump, project):
    [doc] = load("a.jsonl", [EVENT])
    places = {"Ada Obi": "Ada Obi", "sailed": "fuhr", "she": "sie"}
    line = json.loads(dump([project(doc, places, "Ada Obi fuhr , sagt sie")], "b.jsonl"))
    assert line["events"] == [[[[2, "Move"], [0, 1, "Who"]]]]
    assert line["clusters"] == [[[0, 1], [5, 5]]] and "speakers" not in line


def test_removing_a_link_splits_its_cluster():
    chain = relations.chained("abcd")
    assert list(map(sorted, relations.clusters(relations.among(chain, "acd")))) == [list("acd")]
    assert relations.clusters([chain[0], chain[2], Relation("x", "b", "c")]) == [
        ["a", "b"],
        ["c", "d"],
    ]


def test_a_format_with_no_room_says_so(load, dump, caplog):
    dump(load("a.jsonl", [LINKED["spert.jsonl"]]), "b.conll")
    assert "1 relation left out, as conll output has no room" in caplog.text


@pytest.mark.parametrize("name", ["studio.json", "dygie.jsonl", "brat"])
def test_a_doc_from_an_earlier_release_gets_its_relations(tmp_path, through, name):
    [doc] = formats.read(samples.save(name, tmp_path), "xx")
    expected, doc._.codec_relations = links(doc), None
    assert expected and links(through([doc], "prodigy")[0]) == expected


def test_and_so_does_one_that_kept_them_as_they_were_read(load, project, through):
    [doc] = load("a.jsonl", [{"text": TEXT, "spans": [x | {"note": 1} for x in USUAL]}])
    ends = {"head_span": USUAL[0], "child_span": USUAL[1]}
    doc._.codec_record["jsonl"]["relations"] = [{"label": "goes", **ends}]
    [again] = through([project(doc, PLACES, GERMAN)], "brat")
    assert links(again) == [("Ada Obi", "goes", "Sues")]


def test_brat_gets_one_colon_in_each_part_of_an_event(load, tmp_path):
    events = [[[[2, "Movement:Transport"], [0, 1, "arg:who"]]], []]
    docs = load("a.jsonl", [EVENT | {"events": events}])
    formats.write(docs, tmp_path / "out", Options(format="brat"))
    lines = next((tmp_path / "out").glob("*.ann")).read_text().splitlines()
    assert {"T2\tMovement_Transport 8 14\tsailed", "E1\tMovement_Transport:T2 arg_who:T1"} < {
        *lines
    }
