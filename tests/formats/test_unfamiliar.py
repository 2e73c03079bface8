"""Shapes that public datasets and tools have. Each is read right, or refused with a remedy."""

import contextlib
import cProfile
import json
import pstats
import re
import shlex
from typing import NamedTuple

import pytest

from spacy_codec import CodecError, formats
from spacy_codec.formats.records import mentions_of

SENTENCES = {
    "Zoë Obi sailed to São Tomé and left Suez .": {
        "Zoë Obi": "PER",
        "São Tomé": "LOC",
        "Suez": "LOC",
    },
    "The Harbour Trust met in Accra on Monday .": {"Harbour Trust": "ORG", "Accra": "LOC"},
    "Lagos is where Ben Okri was raised .": {"Lagos": "LOC", "Ben Okri": "PER"},
}
EXPECTED = [list(spans.items()) for spans in SENTENCES.values()]


class Span(NamedTuple):
    text: str
    label: str
    chars: list
    bytes: list
    tokens: list


def spans_in(text):
    for quote, label in SENTENCES[text].items():
        before = text[: text.index(quote)]
        counts = (len, lambda x: len(x.encode()), lambda x: len(x.split()))
        yield Span(quote, label, *([size(before), size(before + quote)] for size in counts))


def rows(shape):
    return [shape(text, list(spans_in(text))) for text in SENTENCES]


def listed(item, key="entities"):
    """A record with a text, and one item for each span."""
    return lambda text, spans: {"text": text, key: list(map(item, spans))}


def tokenized(item, tokens="tokens", key="entities"):
    return lambda text, spans: {tokens: text.split(), key: list(map(item, spans))}


def by_label(spans):
    return {x.label: [y for y in spans if y.label == x.label] for x in spans}.items()


def edges(names, place, shift=(0, 0)):
    return {name: at + by for name, at, by in zip(names.split(), place, shift, strict=True)}


def found(docs):
    return [
        [(doc.text[x.start : x.end], x.label) for x in sorted(mentions_of(doc))] for doc in docs
    ]


SHAPES = {
    "bytes": lambda text, spans: {
        "text": text,
        "spans": [edges("start_byte limit_byte", x.bytes) | {"label": x.label} for x in spans],
        "target": " $$ ".join(f"{x.label}: {x.text}" for x in spans),
    },
    "bytes in an object": listed(
        lambda x: {"index": edges("byteStart byteEnd", x.bytes), "type": x.label}
    ),
    "bytes by their text": listed(
        lambda x: edges("start end", x.bytes) | {"label": x.label, "text": x.text}
    ),
    "characters called bytes": listed(
        lambda x: edges("start_byte end_byte", x.chars) | {"label": x.label}
    ),
    "characters from one": listed(
        lambda x: edges("first last", x.chars, (1, 0)) | {"kind": x.label}
    ),
    "tokens from one": tokenized(
        lambda x: edges("start end", x.tokens, (1, 0)) | {"type": x.label}
    ),
    "tokens from one by their text": tokenized(
        lambda x: edges("start end", x.tokens, (1, 1)) | {"type": x.label, "text": x.text}
    ),
    "gliner from one": tokenized(
        lambda x: [x.tokens[0] + 1, x.tokens[1], x.label], "tokenized_text", "ner"
    ),
    "words of a string": listed(
        lambda x: edges("start end", x.tokens) | {"type": x.label, "text": x.text}
    ),
    "every token's number": tokenized(
        lambda x: {"offset": list(range(*x.tokens)), "type": x.label}
    ),
    "a term's tokens": tokenized(
        lambda x: edges("from to", x.tokens) | {"term": x.text.split(), "polarity": x.label}
    ),
    "no zero": listed(
        lambda x: {
            "slot": x.label,
            "valueSpan": {k: v for k, v in edges("startIndex endIndex", x.chars).items() if v},
        },
        "labels",
    ),
    "several points": lambda text, spans: {
        "content": text,
        "annotation": [
            {
                "label": [label],
                "points": [edges("start end", x.chars, (0, -1)) | {"text": x.text} for x in own],
            }
            for label, own in by_label(spans)
        ],
    },
    "several pairs and texts": lambda text, spans: {
        "text": text,
        "entities": [
            {"type": label, "text": [x.text for x in own], "offsets": [x.chars for x in own]}
            for label, own in by_label(spans)
        ],
    },
    "labels as keys": lambda text, spans: {
        "text": text,
        "entities": {label: [x.chars for x in own] for label, own in by_label(spans)},
    },
    "starts and ends under a label": lambda text, spans: {
        "text": text,
        "indexes": {
            label: {"start_char": [x.chars[0] for x in own], "end_char": [x.chars[1] for x in own]}
            for label, own in by_label(spans)
        },
    },
    "entity is the text": listed(
        lambda x: edges("start end", x.chars) | {"entity": x.text, "type": x.label}
    ),
    "text before label": listed(lambda x: [*x.chars, x.text, x.label]),
    "id before label": listed(lambda x: [f"T{x.chars[0]}", x.label, *x.chars]),
    "a deep label": listed(
        lambda x: (
            edges("begin end", x.chars)
            | {"annotatorType": "chunk", "metadata": {"entity": x.label}}
        )
    ),
    "two lists": lambda text, spans: (
        {"text": text}
        | {
            key: [
                edges("start end", x.chars) | {"label": x.label}
                for x in spans
                if (x.label == "LOC") == is_place
            ]
            for key, is_place in (("spans", False), ("entities", True))
        }
    ),
    "colons": lambda text, spans: {
        "text": text,
        "slots": ",".join("{}:{}:{}".format(*x.chars, x.label) for x in spans),
    },
}
USUAL = listed(lambda x: edges("start end", x.chars) | {"label": x.label}, "spans")


def shouted(project, doc):
    """A translation in which every offset, in any unit, differs."""
    places = {span: span.upper() for spans in SENTENCES.values() for span in spans}
    return project(doc, places, f"Então , {doc.text.upper()}")


SHOUTED = [[(text.upper(), label) for text, label in spans] for spans in EXPECTED]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", SHAPES)
def test_it_is_read_written_back_and_translated(load, dump, project, name):
    given = rows(SHAPES[name])
    docs = load("a.jsonl", given)
    assert found(docs) == EXPECTED
    if name != "bytes by their text":  # The usual keys are written as they usually count.
        assert list(map(json.loads, dump(docs, "b.jsonl").splitlines())) == given
    written = dump([shouted(project, doc) for doc in docs], "b.jsonl")
    assert found(load("b.jsonl", written)) == SHOUTED
    assert "Accra" not in written.replace('"source_text": "Accra"', "")


def test_a_translation_counts_bytes_too_even_if_the_source_is_ascii(load, dump, project):
    [doc] = load("a.jsonl", rows(SHAPES["bytes"])[2:])
    [span] = json.loads(dump([project(doc, {"Lagos": "ላጎስ"}, "በ ላጎስ")], "b.jsonl"))["spans"]
    assert span == {"start_byte": 4, "limit_byte": 13, "label": "LOC"}


def test_an_items_places_stay_together_and_relations_count_items(load, dump, project):
    record = rows(SHAPES["several pairs and texts"])[0]
    record["entities"].reverse()
    [doc] = load("a.jsonl", [record | {"relations": [{"head": 1, "tail": 0, "type": "goes"}]}])
    written = json.loads(dump([shouted(project, doc)], "b.jsonl"))
    assert [item["text"] for item in written["entities"]] == [["ZOË OBI"], ["SÃO TOMÉ", "SUEZ"]]
    assert written["relations"] == [{"head": 0, "tail": 1, "type": "goes"}]


def test_a_gap_in_a_spans_tokens_is_in_no_span(load, dump, project):
    record = {"sentence": ["left", "and", "right", "knee"], "ner": [{"index": [0, 3], "type": "X"}]}
    [doc] = load("a.jsonl", [record])
    assert found([doc]) == [[("left", "X"), ("knee", "X")]]
    translated = project(doc, {"left": "links", "knee": "Knie"}, "Knie rechts links")
    assert json.loads(dump([translated], "b.jsonl"))["ner"] == [{"index": [0, 2], "type": "X"}]


@pytest.mark.parametrize(
    "shape",
    [
        tokenized(lambda x: [*x.tokens, x.label], "tokenized_text", "ner"),
        tokenized(lambda x: edges("start end", x.tokens, (1, 1)) | {"type": x.label}),
        listed(lambda x: edges("start end", x.chars, (1, 0)) | {"label": x.label}),
        listed(lambda x: edges("start end", x.bytes) | {"label": x.label}),
    ],
)
def test_a_count_that_is_only_likely_is_advised_and_the_advice_works(load, shape):
    with pytest.raises(CodecError) as caught:
        load("a.jsonl", rows(shape))
    flag, value = re.search(r"--(layout|offsets) ('.*?'|\w+(,\w+)?)", str(caught.value)).groups()[
        :2
    ]
    assert found(load("a.jsonl", rows(shape), **{flag: shlex.split(value)[0]})) == EXPECTED


def test_one_broken_record_does_not_shift_the_others(save):
    shape = tokenized(lambda x: edges("start end", x.tokens) | {"type": x.label})
    good = rows(shape)[1]
    broken = good | {"entities": [{"start": 8, "end": 10, "type": "LOC"}]}
    errors = []
    docs = formats.read(save("a.jsonl", [good, broken]), "xx", on_invalid=errors.append)
    assert (found(docs), len(errors)) == (EXPECTED[1:2], 1)


@pytest.mark.parametrize(
    "shape",
    [
        lambda text, spans: {
            "text": text,
            "starts": [x.chars[0] for x in spans],
            "ends": [x.chars[1] for x in spans],
        },
        lambda text, spans: {"text": text, "position": [n for x in spans for n in range(*x.chars)]},
        lambda text, spans: {
            "text": text,
            "tokens": [{"text": x, "ner": "B-X"} for x in text.split()],
        },
        lambda text, spans: {
            "text": text,
            "answer": edges("start_byte limit_byte", spans[1].bytes),
        },
    ],
)
def test_labels_that_are_not_read_are_never_taken_for_none(load, shape):
    with pytest.raises(CodecError, match="holds labels"):
        load("a.jsonl", rows(shape))


def test_spans_may_begin_after_many_records_without_any(load):
    docs = load("a.jsonl", [{"text": "Nobody came ."}] * 300 + rows(SHAPES["colons"]))
    assert found(docs)[300:] == EXPECTED


USUALS = rows(USUAL)
WRAPPED = {
    "splits": ({"train": USUALS[:2], "test": USUALS[2:]}, "split", ["train", "train", "test"]),
    "ids": (dict(zip("abc", USUALS, strict=True)), "id", ["a", "b", "c"]),
    "dialogues": (
        [{"dialogue": 7, "turns": USUALS[:1]}, {"dialogue": 8, "turns": USUALS[1:]}],
        "dialogue",
        [7, 8, 8],
    ),
    "unusual keys": ({"job": 1, "examples": rows(SHAPES["several points"])}, "job", [None] * 3),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_records_within_a_file_go_back_to_their_places(load, dump, project, name):
    content, field, values = WRAPPED[name]
    docs = load("a.json", json.dumps(content))
    assert found(docs) == EXPECTED
    assert json.loads(dump(docs, "b.json")) == content
    assert [json.loads(line).get(field) for line in dump(docs, "b.jsonl").splitlines()] == values
    written = dump([shouted(project, doc) for doc in docs], "b.json")
    assert found(load("b.json", written)) == SHOUTED and len(json.loads(written)) == len(content)


@pytest.mark.parametrize("column", [list, lambda values: dict(enumerate(values))])
def test_a_table_may_be_saved_by_columns(load, column):
    content = {key: column([row[key] for row in USUALS]) for key in USUALS[0]}
    assert found(load("a.json", content)) == EXPECTED


def test_a_wrapper_that_release_0_2_stored_is_filled_again(load, dump):
    docs = load("a.json", {"name": "trips", "data": USUALS})
    for doc in docs:
        doc._.codec_record["jsonl"].pop("way")
    docs[0]._.codec_record["jsonl"]["rest"]["data"] = "\0records"
    assert json.loads(dump(docs, "b.json")) == {"name": "trips", "data": USUALS}


def test_pairs_of_a_text_and_its_class_keep_class_and_split(load, dump, project):
    docs = load("a.json", {"oos_val": [["wake me", "alarm"]], "train": [["ring Ada", "call"]]})
    assert json.loads(dump(docs[1:], "b.jsonl")) == {
        "text": "ring Ada",
        "cats": {"call": 1},
        "split": "train",
    }
    written = dump([project(doc, {}, doc.text.upper()) for doc in docs], "b.json")
    assert json.loads(written) == {
        "oos_val": [["WAKE ME", "alarm"]],
        "train": [["RING ADA", "call"]],
    }


@pytest.mark.parametrize("fields", [None, ("train",)])
def test_the_work_on_an_unknown_layout_grows_with_its_size_and_no_faster(save, fields):
    """Calls are counted, as times vary. The larger file has as many rows as CLINC150."""

    def calls(size):
        lists = [[f"wake me at {n} please", "alarm", {"span": n}] for n in range(size)]
        path = save("a.json", {"train": lists, "test": lists[:10]})
        with cProfile.Profile() as profile, contextlib.suppress(CodecError):
            list(formats.read(path, "xx", formats.Options(fields=fields)))
        return pstats.Stats(profile).total_calls

    assert calls(23_700) < 12 * calls(2_370)


def test_label_studios_comments_and_choices_reach_other_formats_and_stay_in_its_own(load, dump):
    place = {"start": 3, "end": 7}
    results = [
        {"id": "a", "from_name": "ner", "value": place | {"text": "Oslo", "labels": ["LOC"]}},
        {"id": "a", "from_name": "note", "value": place | {"text": ["A city?"]}},
        {"id": "b", "from_name": "comment", "value": {"text": ["Checked."]}},
        {"id": "c", "from_name": "label", "value": {"choices": ["travel"]}},
    ]
    task = {"data": {"text": "to Oslo", "url": "u"}, "annotations": [{"result": results}]}
    docs = load("a.json", json.dumps([task]))
    assert (
        json.loads(dump(docs, "b.jsonl", format="prodigy")).items()
        >= {
            "note": [{"about": "Oslo", "answer": "A city?"}],
            "comment": ["Checked."],
            "task_label": ["travel"],
            "url": "u",
        }.items()
    )
    assert json.loads(dump(docs, "b.json")) == [task]


@pytest.mark.parametrize("name", ["bytes", "colons", "a deep label"])
def test_a_broken_record_is_named_and_does_not_hide_the_layout(save, name):
    first, *others = rows(SHAPES[name])
    errors = []
    path = save("a.jsonl", [first | {"text": "Too short for them all"}, *others])
    assert found(formats.read(path, "xx", on_invalid=errors.append)) == EXPECTED[1:]
    assert "a.jsonl:1: " in str(errors[0])


def test_spans_under_an_unknown_key_may_cut_words(load):
    record = {"text": "서울에서 부산까지", "marks": [[0, 2, "LOC"], [5, 7, "LOC"]]}
    records = [record | {"marks": [{"from": a, "to": b, "kind": x} for a, b, x in record["marks"]]}]
    assert found(load("a.jsonl", records)) == [[("서울", "LOC"), ("부산", "LOC")]]
