"""In Argilla 2's exports, only a submitted response is an annotation."""

import json

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Some records have only")
TEXT = "Ada left Oslo"
ADA, OSLO = ([{"start": a, "end": b, "label": "X"}] for a, b in ((0, 3), (9, 13)))


def flat(status, responses):
    statuses, values = map(list, zip(*responses, strict=True)) if responses else (None, None)
    return {"text": TEXT, "status": status, "ner.suggestion": ADA, "mood.responses": ["glad"]} | {
        "ner.responses": values,
        "ner.responses.users": values and ["u"] * len(values),
        "ner.responses.status": statuses,
    }


def nested(status, responses):
    given = {"mood": [{"value": "glad"}], "ner": [{"value": x} for _, x in responses]}
    own = {"responses": given, "suggestions": {"ner": {"value": ADA}}}
    return {"fields": {"text": TEXT}, "status": status, **own}


def names(docs):
    return [[x.text for x in doc.ents] if doc.has_annotation("ENT_IOB") else None for doc in docs]


@pytest.mark.filterwarnings("error:The field")
@pytest.mark.parametrize("shape", [flat, nested])
def test_drafts_discarded_answers_and_suggestions_are_no_gold(load, dump, project, shape):
    records = [
        shape("pending", [("draft", ADA)]),
        shape("completed", [("submitted", OSLO)]),
        shape("completed", [("submitted", [])]),
        shape("pending", [("discarded", OSLO)]),
        shape("pending", []),
    ]
    docs = load("a.jsonl", records)
    assert names(docs) == [None, ["Oslo"], [], None, None]
    assert list(map(json.loads, dump(docs, "b.jsonl").splitlines())) == records
    translated = project(docs[1], {"Oslo": "Oslo"}, "Oslo verließ Ada")
    assert names(load("c.jsonl", dump([translated], "c.jsonl"))) == [["Oslo"]]
    assert names(load("a.jsonl", records, suggestions=True))[:3] == [["Ada"], ["Oslo"], []]
    assert names(load("a.jsonl", records[4:], suggestions=True)) == [["Ada"]]


def test_the_first_submitted_response_is_read(load):
    responses = [("discarded", ADA), ("submitted", OSLO), ("submitted", ADA)]
    assert names(load("a.jsonl", [flat("pending", responses)])) == [["Oslo"]]
