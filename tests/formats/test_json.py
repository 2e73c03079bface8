import json

import pytest

from spacy_codec import CodecError, formats
from spacy_codec.pipeline.extensions import SUPPLIED

NAMES = ("O", "B-LOC", "I-LOC")
TEXT = "Oslo and New York"
OSLO = {"start": 0, "end": 4, "label": "LOC"}
YORK = {"start": 9, "end": 17, "label": "LOC"}
TOKENS = [
    {"text": word, "start": TEXT.index(word), "end": TEXT.index(word) + len(word), "id": i}
    for i, word in enumerate(TEXT.split())
]
PRODIGY = {
    "text": TEXT,
    "_input_hash": -5,
    "tokens": TOKENS,
    "spans": [{**YORK, "text": "New York", "token_start": 2, "token_end": 3, "by": "rule"}, OSLO],
    "relations": [{"head": 0, "child": 3, "head_span": OSLO, "child_span": YORK, "label": "AND"}],
}
DOCCANO = {
    "id": 1,
    "text": TEXT,
    "entities": [
        {"id": 5, "label": "LOC", "start_offset": 0, "end_offset": 4},
        {"id": 6, "label": "LOC", "start_offset": 9, "end_offset": 17},
    ],
    "relations": [{"id": 1, "from_id": 5, "to_id": 6, "type": "AND"}],
}
HF = {"id": "0", "tokens": TEXT.split(), "pos_tags": [4, 2, 4, 4], "ner_tags": [1, 0, 1, 2]}
QUESTIONS = [
    {"id": "q1", "question": "North?", "answers": [{"text": "Oslo", "answer_start": 0}] * 2},
    {"id": 2, "question": "West?", "answers": [{"text": "New York", "answer_start": 9, "n": 1}]},
    {
        "id": "q3",
        "question": "South?",
        "answers": [],
        "plausible_answers": [{"text": "Oslo", "answer_start": 0}],
        "is_impossible": True,
    },
]
EVENT = {
    "wnd_id": "w1",
    "tokens": ["Ships", "left", "Oslo", "and", "sank", "."],
    "sentence": "Ships left Oslo and sank.",
    "pieces": ["Ship", "##s", "left", "Oslo", "and", "sank", "."],
    "sentence_starts": [0],
    "entity_mentions": [
        {"id": "m1", "start": 0, "end": 1, "text": "Ships"},
        {"id": "m2", "start": 2, "end": 3, "text": "Oslo", "entity_type": "GPE"},
    ],
    "event_mentions": [
        {
            "id": "e1",
            "event_type": "Move",
            "trigger": {"start": 1, "end": 2, "text": "left"},
            "arguments": [
                {"entity_id": "m1", "role": "Vehicle", "text": "Ships"},
                {"entity_id": "m2", "role": "Origin", "text": "Oslo"},
            ],
        },
        {"id": "e2", "event_type": "End", "trigger": {"start": 4, "end": 5}, "arguments": []},
    ],
    "relation_mentions": [{"id": "r1", "arguments": [{"entity_id": "m1"}, {"entity_id": "m2"}]}],
    "event_coreference": [{"id": "c1", "events": [{"id": "e1"}, {"id": "e2"}]}],
}


def squad(context=TEXT, qas=QUESTIONS):
    paragraphs = [{"context": context, "qas": qas, "note": 1}]
    return {"version": "2", "data": [{"title": "T", "paragraphs": paragraphs}] * 2}


@pytest.mark.parametrize(
    "line",
    [
        PRODIGY,
        DOCCANO,
        HF,
        {"text": TEXT, "spans": [OSLO, YORK], "label": "travel", "meta": {"tags": ["a"]}},
        {"id": 1, "data": TEXT, "label": [[9, 17, "LOC"], [0, 4, "LOC"]]},
        {"tokens": TEXT.split(), "tags": ["S-LOC", "O", "B-LOC", "E-LOC"]},
    ],
)
def test_dialects_are_read_and_written_back(load, dump, line):
    (doc,) = load("in.jsonl", [line], label_names=NAMES)
    assert [(ent.text, ent.label_) for ent in doc.ents] == [("Oslo", "LOC"), ("New York", "LOC")]
    assert dump([doc], "out.jsonl") == json.dumps(line) + "\n"
    docs = load("in.json", json.dumps([line, line], indent=2), label_names=NAMES)
    assert json.loads(dump(docs, "out.json")) == [line, line]


def test_a_dialect_can_be_asked_for(load, dump):
    docs = load("in.conll", "in O\nOslo B-LOC\n")
    written = json.loads(dump(docs, "out.jsonl", format="hf", label_names=NAMES))
    assert written == {"tokens": ["in", "Oslo"], "ner_tags": [0, 1]}
    written = json.loads(dump(docs, "out.jsonl", format="doccano"))
    assert written == {"text": "in Oslo", "label": [[3, 7, "LOC"]]}
    (span,) = json.loads(dump(docs, "out.jsonl", format="prodigy"))["spans"]
    assert span == {"start": 3, "end": 7, "label": "LOC", "token_start": 1, "token_end": 1}


def test_overlaps_edge_spaces_and_spans_inside_words(load):
    line = {"text": "the  Bankhaus of Ghana ", "label": [[3, 23, "ORG"], [5, 9, "X"]]}
    (doc,) = load("in.jsonl", [line])
    assert [doc.ents[0].text, doc.spans["nested"][0].text] == ["Bankhaus of Ghana", "Bank"]
    (doc,) = load("in.jsonl", [line], spans_key="sc")
    assert (len(doc.ents), len(doc.spans["sc"])) == (0, 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "a"', "Invalid JSON"),
        ('{"text": "\\ud83d"}', "surrogate"),
        ('{"text": "a", "id": 123456789012345678901}', "too long"),
        ("[1]", "must be a JSON object"),
        ({"body": TEXT}, "--fields"),
        ({"text": TEXT, "spans": [{**OSLO, "end": 99}]}, "does not lie within"),
        ({"text": TEXT, "spans": [{**OSLO, "text": "York"}]}, "first occurs at 13"),
        ({"text": TEXT, "spans": [{"start": 0, "end": 4}]}, "'label' is missing"),
        ({"text": TEXT, "spans": [OSLO] * 10_001}, "over 10,000 spans"),
        ({"text": "a" * 1_000_001}, "over 1,000,000 characters"),
        (HF, "--label-names"),
        ({**HF, "ner_tags": ["O"]}, "4 tokens but 1 tags"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_broken_lines_are_named(load, line, cause):
    line = line if isinstance(line, str) else json.dumps(line)
    with pytest.raises(CodecError, match=f"in.jsonl:3: .*{cause}"):
        load("in.jsonl", f'{{"text": "fine"}}\n\n{line}\n')


def test_translation_moves_offsets_and_relations(load, dump, project):
    def translated(line, places):
        doc = project(load("in.jsonl", [line], label_names=NAMES)[0], places, "Neuyork sowie Oslo")
        return json.loads(dump([doc], "out.jsonl"))

    both = {"Oslo": "Oslo", "New York": "Neuyork"}
    line = translated(PRODIGY, both)
    moved = {"start": 0, "end": 7, "text": "Neuyork", "token_start": 0, "token_end": 0}
    assert line["spans"][0] == {
        **PRODIGY["spans"][0],
        **moved,
        "score": 1,
        "source_text": "New York",
    }
    assert [token["text"] for token in line["tokens"]] == ["Neuyork", "sowie", "Oslo"]
    assert [(link["head"], link["child"]) for link in line["relations"]] == [(2, 0)]
    assert translated(DOCCANO, both)["relations"] == DOCCANO["relations"]
    assert translated(DOCCANO, {"Oslo": "Oslo"})["relations"] == []
    assert translated(PRODIGY, {"Oslo": "Oslo"})["relations"] == []
    tokens = ["Neuyork", "sowie", "Oslo"]
    assert translated(HF, both) == {"id": "0", "tokens": tokens, "ner_tags": [1, 0, 1]}


@pytest.mark.parametrize("tokens", [{}, {"tokens": ["Osloer"]}])
def test_onto_does_not_leak_the_targets_labels(load, tokens):
    source = load("en.jsonl", [{"text": "Oslo", "id": "en", "label": "ours"}])[0]
    line = {"text": "Osloer", "spans": [OSLO], "id": "de", "label": "theirs", **tokens}
    doc = formats.pair(source, load("de.jsonl", [line])[0])
    assert doc.user_data[SUPPLIED]["tokens"] is None
    assert doc._.codec_record["meta"] == {"id": "de", "label": "ours"}


@pytest.mark.parametrize(("name", "content"), [("a.json", squad()), ("b.json", [EVENT])])
def test_linked_formats_survive_json_lines(load, dump, name, content):
    docs = load("mid.jsonl", dump(load(name, content), "mid.jsonl", format="prodigy"))
    assert json.loads(dump(docs, "out.json")) == (EVENT if name == "b.json" else content)


def test_a_question_that_lost_its_answer_is_not_unanswerable(load, dump, project):
    asked = [{**qa, "question": f"Frage {qa['id']}"} for qa in QUESTIONS]
    target = load("de.json", squad(TEXT + "!", asked))[0]
    doc = project(formats.pair(load("en.json", squad())[0], target), {"New York": "York"})
    (paragraph,) = json.loads(dump([doc], "out.json"))["data"][0]["paragraphs"]
    assert paragraph["context"] == TEXT + "!"
    assert paragraph["qas"] == [
        {**asked[1], "answers": [{"text": "York", "answer_start": 13, "n": 1}]},
        {**asked[2], "plausible_answers": []},
    ]


def test_questions_a_line(load, dump, project):
    line = {"context": TEXT, "question": "?", "answers": {"text": ["Oslo"], "answer_start": [0]}}
    kept, lost = load("in.jsonl", [line, line])
    docs = [project(kept, {"Oslo": "Oslo"}, "In Oslo", {"question": "Wo?"}), project(lost, {}, "X")]
    answers = {"text": ["Oslo"], "answer_start": [3]}
    expected = {"context": "In Oslo", "question": "Wo?", "answers": answers}
    assert json.loads(dump(docs, "out.jsonl")) == expected


def test_broken_links_are_named(load):
    with pytest.raises(CodecError, match=r"article 1, paragraph 1: Question q1: .*occurs at 3"):
        load("in.json", squad(f"So {TEXT} {TEXT}"))
    with pytest.raises(CodecError, match="lacks the question or field '2', 'q3'"):
        formats.pair(load("en.json", squad())[0], load("de.json", squad(qas=QUESTIONS[:1]))[0])
    with pytest.raises(CodecError, match=r"in.json:1: The argument .* names no entity mention"):
        load("in.json", [{**EVENT, "entity_mentions": []}])
    with pytest.raises(CodecError, match='are "So", not "Ships"'):
        load("in.json", [{**EVENT, "tokens": ["So", *EVENT["tokens"]]}])


def test_events_keep_only_links_between_placed_spans(load, dump, project):
    places = {"Ships": "Die Schiffe", "left": "verließen"}
    doc = project(load("in.json", [EVENT])[0], places, "Die Schiffe verließen es.")
    assert json.loads(dump([doc], "out.jsonl")) == {
        "wnd_id": "w1",
        "tokens": ["Die", "Schiffe", "verließen", "es", "."],
        "sentence": "Die Schiffe verließen es.",
        "sentence_starts": [0],
        "entity_mentions": [{"id": "m1", "start": 0, "end": 2, "text": "Die Schiffe"}],
        "event_mentions": [
            {
                "id": "e1",
                "event_type": "Move",
                "trigger": {"start": 2, "end": 3, "text": "verließen"},
                "arguments": [{"entity_id": "m1", "role": "Vehicle", "text": "Die Schiffe"}],
            }
        ],
        "relation_mentions": [],
        "event_coreference": [{"id": "c1", "events": [{"id": "e1"}]}],
    }
