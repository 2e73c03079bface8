"""What could be misread is read right, warned of, or refused."""

import json
from contextlib import nullcontext

import pytest
import samples
from samples import SPANS, TEXT

from spacy_codec import CodecError, formats

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
# What goes before the text, and how far that moves a span's start and its end.
SHIFTS = {
    "utf16": ("🎉🎉🎉 ", 7, 7),
    "crlf": ("Log\r\n\r\n", 5, 5),
    "inclusive": ("", 0, -1),
    "utf16,crlf": ("🎉🎉🎉\r\n", 7, 7),
}


def line(convention, repeats=False):
    before, start, end = SHIFTS[convention]
    spans = [{"start": a + start, "end": b + end, "label": x} for a, b, x in samples.PLACES]
    texts = [{"text": text} if repeats else {} for text, _ in SPANS]
    return {
        "text": before + TEXT + " Well.",
        "spans": [a | b for a, b in zip(spans, texts, strict=True)],
    }


def found(docs):
    return [[(span.text, span.label_) for span in doc.ents] for doc in docs]


@pytest.mark.parametrize("convention", SHIFTS)
def test_a_convention_is_named_or_given_or_decided_by_the_text(load, convention):
    with pytest.raises(CodecError, match=f"Add --offsets {convention},"):
        load("a.jsonl", [line(convention)])
    assert found(load("a.jsonl", [line(convention)], offsets=convention)) == [SPANS]
    assert found(load("a.jsonl", [line(convention, repeats=True)])) == [SPANS]


def test_a_few_shifted_spans_among_many_are_noticed(load):
    with pytest.raises(CodecError, match="--offsets utf16"):
        load("a.jsonl", [{"text": TEXT, "label": samples.PLACES}] * 50 + [line("utf16")])


def test_a_span_may_be_meant_to_cut_a_word(load):
    cut = {"text": "An African port", "label": [[3, 9, "LOC"]]}
    assert found(load("a.jsonl", [{"text": TEXT, "label": samples.PLACES}, cut]))[1] == [
        ("Africa", "LOC")
    ]
    assert found(load("a.jsonl", [cut], offsets="codepoints")) == [[("Africa", "LOC")]]


def test_offsets_that_count_tokens_are_refused(load):
    with pytest.raises(CodecError, match="4 of its 4 spans cut a word"):
        load(
            "a.jsonl",
            [{"text": "Kingston lies in Jamaica", "label": [[0, 1, "A"], [3, 4, "B"]]}] * 2,
        )


def test_answers_are_repaired_and_counted_and_an_empty_one_is_none(load, dump):
    answers = [[{"text": "Port Said", "answer_start": 3}], [{"text": "", "answer_start": -1}], []]
    qas = [{"id": str(n), "question": "?", "answers": each} for n, each in enumerate(answers)]
    with pytest.warns(UserWarning, match="the one place that has their text: 1"):
        docs = load("a.json", {"data": [{"paragraphs": [{"context": TEXT, "qas": qas}]}]})
    [paragraph] = json.loads(dump(docs, "b.json"))["data"][0]["paragraphs"]
    repaired = [{"text": "Port Said", "answer_start": 18}]
    assert [qa["answers"] for qa in paragraph["qas"]] == [repaired, [], []]


@pytest.mark.parametrize(
    "unknown",
    [
        {"marks": [{"startIndex": 0, "stopIndex": 7}]},
        {"deep": {"by": [{"ranges": [[0, 7], [18, 27]]}]}},
        {"subj_start": 0, "subj_end": 1},
        {"pos": list("NNVPNNP")},
        {"guess": ["B-PER", "I-PER", "B-LOC"]},
        {"tagged": "<name>Ada Obi</name> sailed to Port Said ."},
        {"tokens": TEXT.split(), "ner_tags": ["O"] * 7, "fine_ner_tags": [0] * 7},
        {"cell": "[(0, 7), (18, 27)]"},
    ],
)
@pytest.mark.parametrize("name", ["b.jsonl", "b.csv"])
def test_unknown_labels_stay_with_the_text_that_they_point_into(load, dump, project, unknown, name):
    *_, key = unknown
    known = {} if "tokens" in unknown else {"spans": [{"start": 0, "end": 3, "label": "PER"}]}
    with pytest.warns(UserWarning, match="looks like labels") if key != "tagged" else nullcontext():
        [doc] = load("a.jsonl", [{"text": TEXT, "id": 3, **known, **unknown}])
    assert key in dump([doc], name)
    translated = dump([project(doc, {}, "Ada fuhr.")], name)
    assert key not in translated and "id" in translated


def test_a_list_of_topics_may_be_as_long_as_the_text(load):
    [doc] = load("a.jsonl", [{"text": "python error", "tags": ["python", "pandas"]}])
    assert doc._.codec_record["meta"] == {"tags": ["python", "pandas"]}


def test_rejected_work_is_no_annotation(load):
    [doc] = load("a.jsonl", [{"text": TEXT, "label": samples.PLACES, "answer": "reject"}])
    assert not doc.has_annotation("ENT_IOB")


def test_ordinary_fields_pass(load, dump, project):
    meta = {"topics": ["sea", "news"], "start": 1869, "end": 1956, "scores": [1, 2], "grade": "O"}
    [doc] = load("a.jsonl", [{"text": TEXT, **meta}])
    assert json.loads(dump([project(doc, {}, "Ada fuhr.")], "b.jsonl")).items() >= meta.items()


@pytest.mark.parametrize(
    "text",
    [
        "wake me at [time : five]\n",
        "fly to [Oslo](city)\n",
        '<ENAMEX TYPE="PER">Ada</ENAMEX> sailed\n',
        'DATA = [\n("Ada sailed", {"entities": [(0, 3, "PER")]}),\n]\n',
        "Ada_B-PER sailed_O\n",
        "play:O abba:B-artist <=> PlayMusic\n",
        "__label__good a fine film\n",
        "B-PER;Ada\nO;sailed\n",
        "A fine film.\t1\n",
    ],
)
def test_a_labelled_file_is_not_taken_for_plain_text(load, text):
    with pytest.raises(CodecError, match=r"looks like labelled text.*--format text"):
        load("a.txt", text)
    assert load("a.txt", text, format="text")


def test_prose_is_plain_text(load):
    assert load("a.txt", "send e-mail\ncheck e-mail\nAna o Luis\n")[1].text == "check e-mail"
    lines = ["O Romeo, a B-52 and/or an I-beam [sic].", "See [this](https://x.org).", "Go."]
    assert [doc.text for doc in load("a.txt", "\n".join(lines))] == lines


def test_a_record_that_could_not_be_saved_is_skipped(save, tmp_path):
    deep = '{"text": "a", "x": ' + "[" * 600 + "]" * 600 + "}\n"
    good, bad = formats.read(save("a.txt", "b\nc\n"), "xx")
    bad.spans["ents"] = [bad[:]]
    formats.write([bad, good], tmp_path / "a.spacy")
    for path in (save("a.jsonl", deep + '{"text": "b"}\n'), tmp_path / "a.spacy"):
        skipped = []
        assert [doc.text for doc in formats.read(path, "xx", on_invalid=skipped.append)] == ["b"]
        assert len(skipped) == 1


def test_a_huge_file_is_refused_from_its_size(save):
    with (path := save("a.json", "[" + '{"text": "a"}, ' * 20_000)).open("r+b") as file:
        file.truncate(3 * 10**9)  # Sparse, and full of NULs that reading would stop at.
    with pytest.raises(CodecError, match="at most 1,000,000,000 bytes"):
        list(formats.read(path, "xx"))
