"""Layouts with a row, without one, and the user's own: read, written back, and translated."""

import json
import shlex

import datasets
import pytest
from layout_samples import FILES, GERMAN, GOES, LINKED, PLACES, TEXT, USUAL, WORDS, found, links

from spacy_codec import CodecError, formats
from spacy_codec.formats import Options
from spacy_codec.formats.records import mentions_of


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", FILES)
def test_it_is_read_and_written_back(load, dump, name):
    [doc] = load(name, FILES[name])
    assert (doc.text, found(doc)) == (TEXT, list(PLACES))
    assert links(doc) == [("Ada Obi", "goes", "Suez")] * (name in LINKED)
    written = dump([doc], f"out-{name}")
    if name.endswith("jsonl"):
        assert list(map(json.loads, written.splitlines())) == FILES[name]
    elif name != "webanno.tsv":
        assert (json.loads(written) if name.endswith("json") else written) == FILES[name]


@pytest.mark.parametrize("name", FILES)
def test_a_translation_keeps_the_layout_and_the_direction_and_no_english(load, dump, project, name):
    [doc] = load(name, FILES[name])
    written = dump([project(doc, PLACES, GERMAN, doc._.codec_fields)], f"out-{name}")
    [again] = load(name, written)
    assert (again.text, found(again)) == (GERMAN, ["Sues", "Ada Obi"])
    assert links(again) == [("Ada Obi", "goes", "Sues")] * (name in LINKED)
    assert {x.label for x in mentions_of(again)} == {x.label for x in mentions_of(doc)}
    for kept in ('"source_text": "Suez"', '"qid": "Suez"'):
        written = written.replace(kept, "")
    assert "sailed" not in written and "Suez" not in written


@pytest.mark.parametrize("name", LINKED)
def test_a_relation_goes_with_its_lost_end(load, dump, project, name):
    [doc] = load(name, FILES[name])
    target = project(doc, {"Ada Obi": "Ada Obi"}, GERMAN)
    assert "goes" not in dump([target], f"out-{name}")
    [*_, lost] = target._.codec_dropped
    assert (lost["label"], lost["text"], lost["reason"]) == ("goes", "Ada Obi → Suez", "end_lost")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("spert", {"relations": [GOES | {"tail": 2}]}, "names span 2, but there are 2"),
        ("tags", {"relations": [GOES | {"head": -1}]}, "names span -1, but there are 2"),
        (
            "numbered",
            {"relations": [{"from_id": "a", "to_id": "b", "type": "x"}]},
            "names no span's id",
        ),
        ("numbered", {"relations": [{"one": 0, "other": 1}]}, "Cannot tell which spans"),
        ("tacred", {"obj_end": 6}, "no span of the 6 tokens"),
    ],
)
def test_a_broken_relation_is_refused(load, name, content, message):
    good = LINKED[f"{name}.jsonl"]
    with pytest.raises(CodecError, match=f"a.jsonl:2: .*{message}"):
        load("a.jsonl", [good, good | content])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", [{"text": TEXT, "marks": [{"startIndex": 4, "stopIndex": 7}]}]),
        ("a.jsonl", [{"text": TEXT, "deep": {"by": [{"ranges": [[0, 7]]}]}}]),
        ("a.jsonl", [{"words": WORDS, "e1_start": 1, "e1_end": 2}]),
        ("a.jsonl", [{"context": TEXT, "question": "Where?", "answers": ["Suez"]}]),
        ("a.jsonl", [{"text": TEXT, "entities": {"LOC": ["Suez"]}}]),
        ("a.jsonl", [{"turns": [{"said": TEXT, "slots": [{"from": 18, "to": 22}]}]}]),
        ("a.jsonl", [{"text": TEXT, "tagged": "<name>Ada Obi</name> sailed to Suez ."}]),
        ("a.jsonl", [{"text": "[PER Ada Obi] sailed to [LOC Suez] ."}]),
        ("a.csv", f"text,name,name offset\n{TEXT},Suez,18\n"),
        ("a.csv", f'text,cell\n{TEXT},"[(0, 7), (18, 22)]"\n'),
    ],
)
@pytest.mark.filterwarnings("ignore:The field")
def test_labels_that_cannot_be_read_are_refused_with_advice_that_works(load, name, content):
    with pytest.raises(CodecError, match=r"holds labels.*not known") as caught:
        load(name, content)
    [layout] = shlex.split(str(caught.value).rpartition("--layout ")[2].rstrip("."))
    [doc] = load(name, content, layout=layout)
    assert "sailed" in doc.text and not doc.has_annotation("ENT_IOB")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", f"{TEXT}####[([0], [4], 'goes')] and so on\n{LINKED['triplets.txt']}"),
        ("a.jsonl", [LINKED["tacred.jsonl"] | {"subj_start": "n/a"}, LINKED["tacred.jsonl"]]),
    ],
)
def test_a_broken_first_record_does_not_hide_the_layout(save, name, content):
    errors = []
    [doc] = formats.read(save(name, content), "xx", on_invalid=errors.append)
    assert found(doc) == list(PLACES) and f"{name}:1: " in str(errors[0])


@pytest.mark.parametrize(
    "fields",
    [
        {"start": 0, "end": 3, "speaker": "A"},
        {"turns": [{"start": 2, "end": 5}, {"start": 5, "end": 11}]},
        {"entities": ["company", "person"], "title": "Suez", "votes": [[1, 2], [5, 6]]},
    ],
)
@pytest.mark.filterwarnings("ignore:The field")
def test_numbers_and_names_that_mark_nothing_are_no_labels(load, fields):
    [doc] = load("a.jsonl", [{"text": TEXT, **fields}])
    assert not doc.has_annotation("ENT_IOB")


def test_what_a_layout_cannot_keep_is_named(load):
    turns = [{"said": TEXT, "at": [x | {"tok_span": [0, 2]} for x in USUAL]}, {"at": USUAL}]
    layout = "{text: turns.0.said, spans: {at: turns.0.at.*, start: start, end: end}}"
    [doc] = load("a.jsonl", [{"turns": turns}], layout=layout)
    assert doc._.codec_record["behind"] == ["the field tok_span", "the field turns.*"]
    with pytest.raises(CodecError, match=r"None of the first records has 'turns\.0\.ta"):
        load("a.jsonl", [{"turns": turns}], layout=layout.replace("0.at", "0.ta"))


def test_a_copy_of_tacred_may_have_exclusive_ends(load):
    record = LINKED["tacred.jsonl"] | {"subj_end": 2, "obj_end": 5}
    assert found(load("a.jsonl", [record] * 3)[0]) == list(PLACES)


def test_users_describe_their_own_layout(load, dump, project, save):
    record = {"a": {"b": TEXT}, "c": ["x", [["PER", 6, 0], ["LOC", 21, 18]]], "d": [[1, 0, "goes"]]}
    layout = """{text: a.b, inclusive: true, spans: {at: c.1.*, label: 0, end: 1, start: 2},
        relations: {at: d.*, label: 2, head: {index: 1}, child: {index: 0}}}"""
    for given in (layout, str(save("own.yml", layout))):
        [doc] = load("a.jsonl", [record], layout=given)
        assert json.loads(dump([project(doc, PLACES, GERMAN)], "b.jsonl")) == {
            "a": {"b": GERMAN},
            "c": ["x", [["LOC", 8, 5], ["PER", 21, 15]]],
            "d": [[0, 1, "goes"]],
        }
    with pytest.raises(CodecError, match=r"Cannot read --layout \(spans.0.begin: Extra"):
        load("a.jsonl", [record], layout="{text: a.b, spans: {at: c.*, begin: 0}}")
    [doc] = load("a.jsonl", [{"a": {"b": TEXT}}], fields=("a.b",))
    assert doc.text == TEXT


def test_semevals_marks_stay_in_reading_order(load, dump, project):
    [doc] = load("a.txt", LINKED["semeval.txt"])
    written = dump([project(doc, PLACES, GERMAN)], "b.txt")
    assert written == '7\t"Nach <e1>Sues</e1> fuhr <e2>Ada Obi</e2> ."\ngoes(e2,e1)\nComment:\n\n'


def test_aspects_may_be_implicit_or_cut_out(load, dump, project):
    quads = [["NULL", "port", "good", "Suez"], ["NULL", "trip", "bad", "NULL"]]
    [doc] = load("a.txt", f"{TEXT}####{quads}\n")
    expected = [quads[1], ["NULL", "port", "good", "Sues"]]
    assert dump([project(doc, PLACES, GERMAN)], "b.txt") == f"{GERMAN}####{expected}\n"
    [doc] = load("a.txt", "Ada Obi sailed to $T$ .\nSuez\n-1\n")
    assert dump([project(doc, PLACES, GERMAN)], "b.txt") == "Nach $T$ fuhr Ada Obi .\nSues\n-1\n"


def test_a_pronoun_keeps_both_of_its_candidates(load, dump, project):
    header = "Text\tPronoun\tPronoun-offset\tA\tA-offset\tA-coref\tB\tB-offset\tB-coref\n"
    [doc] = load("a.tsv", f"{header}Ada saw Ben as he left\the\t15\tAda\t0\tFALSE\tBen\t8\tTRUE\n")
    target = project(doc, {"Ada": "Ada", "Ben": "Ben", "he": "er"}, "Als er ging, sah Ada Ben")
    expected = "Als er ging, sah Ada Ben\ter\t4\tAda\t17\tFALSE\tBen\t21\tTRUE\n"
    assert dump([target], "b.tsv") == header + expected


def test_a_datasets_numbered_relation_keeps_its_names(tmp_path, project):
    kinds = datasets.ClassLabel(names=["Other", "goes(e1,e2)", "goes(e2,e1)"])
    features = datasets.Features(sentence=datasets.Value("string"), relation=kinds)
    rows = {"sentence": ["<e1>Ada Obi</e1> sailed to <e2>Suez</e2> ."], "relation": [1]}
    datasets.Dataset.from_dict(rows, features).save_to_disk(tmp_path / "in")
    [doc] = formats.read(tmp_path / "in", "xx")
    formats.write([project(doc, PLACES, GERMAN)], tmp_path / "out", Options(format="datasets"))
    again = datasets.load_from_disk(tmp_path / "out")
    assert (again.features, again[0]["relation"]) == (features, 2)


def test_unspaced_scripts_gain_no_spaces(load, dump):
    lines = "林 B-PER\n小 M-PER\n舟 E-PER\n在 O\nI B-ORG\nB M-ORG\nM E-ORG\n\n"
    [doc] = load("a.bmes", lines)
    assert (doc.text, found(doc), dump([doc], "b.bmes")) == (
        "林小舟在IBM",
        ["林小舟", "IBM"],
        lines,
    )
    [doc] = load("a.conll", "北京 B-LOC\n， O\n大学 O\nNew B-LOC\nYork I-LOC\n")
    assert doc.text == "北京，大学 New York"


def test_an_answer_may_differ_by_case_or_a_dash(load):
    answers = {"text": ["oslo-suez"], "answer_start": [4]}
    [doc] = load(
        "a.jsonl", [{"context": "The Oslo–Suez line", "question": "?", "answers": answers}]
    )
    assert found(doc) == ["Oslo–Suez"]


@pytest.mark.parametrize("task", [lambda x: {"data": x}, lambda x: x | {"annotation_id": 1}])
def test_an_uploads_path_is_no_text(load, task):
    with pytest.raises(CodecError, match="only the path of an uploaded file"):
        load("a.jsonl", [task({"text": "/data/upload/3/a1b2-report.txt"})])


def test_a_field_that_repeats_the_text_stays_behind_but_not_one_that_only_holds_it(load):
    parse = "(ROOT (S (NP (NNP Ada) (NNP Obi)) (VP (VBD sailed) (PP (TO to) (NP (NNP Suez))))))"
    fields = {"parse": parse, "raw": TEXT, "article": f"{'It was late . ' * 10}{TEXT}"}
    [doc] = load("a.jsonl", [{"text": TEXT, **fields}])
    assert list(doc._.codec_record["meta"]) == ["article"]


@pytest.mark.parametrize(
    ("label", "translated", "expected"),
    [
        ("goes(e1,e2)", "goes(e2,e1)", ("Ada Obi", "goes", "Suez")),
        ("goes(e2,e1)", "goes(e1,e2)", ("Suez", "goes", "Ada Obi")),
        ("no_relation", "no_relation", ("Ada Obi", "no_relation", "Suez")),
        ("Other", "Other", ("Ada Obi", "Other", "Suez")),
    ],
)
def test_marked_sentences_may_be_padded_and_have_no_comment(
    load, dump, project, label, translated, expected
):
    content = f'7\t" <e1> Ada Obi </e1> sailed to <e2> Suez </e2> . "\n{label}\n\n\n' * 2
    docs = load("a.txt", content)
    assert (docs[1].text, links(docs[1]), dump(docs, "b.txt")) == (TEXT, [expected], content)
    target = project(docs[0], PLACES, GERMAN)
    sentence = "Nach <e1> Sues </e1> fuhr <e2> Ada Obi </e2> ."
    assert dump([target], "b.txt") == f'7\t"{sentence}"\n{translated}\n\n\n'
    again = load("c.jsonl", dump([target], "c.jsonl", format="prodigy"))
    assert dump(again, "d.txt", format="kbp37").splitlines()[1] == translated


def test_a_sentence_without_its_class_does_not_take_the_next_for_one(load):
    with pytest.raises(CodecError, match="looks like labelled text"):
        load("a.txt", '7\t"<e1>Ada</e1> left <e2>Suez</e2>"\n' * 2)


def test_fewrel_has_its_labels_as_keys_and_every_mention_of_an_end(load, dump, project):
    record = {
        "tokens": [*WORDS, "She"],
        "h": ["ada obi", "Q1", [[0, 1], [6]]],
        "t": ["suez", "Q2", [[4]]],
    }
    [doc] = load("a.json", {"goes": [record]})
    assert (found(doc), links(doc)) == ([*PLACES, "She"], [("Ada Obi", "goes", "Suez")])
    assert json.loads(dump([doc], "b.json")) == {"goes": [record]}
    target = project(doc, PLACES | {"She": "Sie"}, f"Sie {GERMAN}")
    ends = {"h": ["Ada Obi", "Q1", [[4, 5], [0]]], "t": ["Sues", "Q2", [[2]]]}
    assert json.loads(dump([target], "b.json")) == {
        "goes": [{"tokens": ["Sie", *GERMAN.split()], **ends}]
    }


def test_a_record_with_an_empty_end_has_no_relation_but_keeps_its_place(load, dump, project):
    content = '7\t"Then <e1> </e1> sailed to <e2> Suez </e2> ."\ngoes(e1,e2)\n\n\n'
    with pytest.warns(UserWarning, match="marks is empty"):
        [doc] = load("a.txt", content)
    assert (doc.text, found(doc), links(doc)) == ("Then sailed to Suez .", ["Suez"], [])
    assert dump([doc], "b.txt") == content
    written = dump([project(doc, PLACES, "Nach Sues .")], "b.txt")
    assert written == '7\t"<e1> </e1>Nach <e2> Sues </e2> ."\ngoes(e1,e2)\n\n\n'


def test_the_checksum_of_a_records_labels_is_the_one_that_release_0_2_stored(load):
    [doc] = load("a.jsonl", [{"tokenized_text": ["in", "Oslo"], "ner": [[1, 1, "LOC"]]}])
    assert doc._.codec_record["jsonl"]["checksum"] == 1160824100
