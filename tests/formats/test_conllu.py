"""Whatever is written to a `.conllu` file is CoNLL-U."""

import re
import unicodedata

import pytest
import samples
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.evaluation import evaluate
from spacy_codec.text.tokens import blank

BLANKS = "\t_" * 7
TREEBANK = (
    "# sent_id = a-1\n# text = Oslo!\n"
    "1\tOslo\tOslo\tPROPN\t_\t_\t0\troot\t_\tSpaceAfter=No|NE=B-LOC\n"
    "2\t!\t!\tPUNCT\t_\t_\t1\tpunct\t_\tNE=O\n\n"
)
UNTAGGED = TREEBANK.replace("|NE=B-LOC", "").replace("NE=O", "_")


def check(content):
    """The format's rules for columns, ids and text."""
    *sentences, end = content.split("\n\n")
    ids = re.findall(r"^# sent_id = (\S+)$", content, re.MULTILINE)
    assert not end and len(ids) == len(set(ids)) == len(sentences)
    for sentence in sentences:
        assert re.fullmatch(r"(#.*\n)+(\d.*\n)+", sentence + "\n")
        rows = [line.split("\t") for line in sentence.split("\n") if line[0] != "#"]
        assert [(row[0], len(row)) for row in rows] == [(str(n + 1), 10) for n in range(len(rows))]
        assert all(cell and cell == cell.strip() for row in rows for cell in row)
        text = "".join(row[1] + " " * ("SpaceAfter=No" not in row[9].split("|")) for row in rows)
        assert re.findall("^# text = (.*)", sentence, re.MULTILINE) == [text.strip()]
    return content


def spans(docs):
    return [(doc.text, [(e.start_char, e.end_char, e.label_) for e in doc.ents]) for doc in docs]


def test_a_record_gets_ten_columns_an_id_and_its_text(load, dump):
    docs = load("a.jsonl", [{"text": "Hi, Ada", "label": [[4, 7, "PER"]], "id": 7}])
    assert dump(docs, "a.conllu") == (
        f"# id := 7\n# sent_id = 1\n# text = Hi, Ada\n1\tHi{BLANKS}\tSpaceAfter=No|name=O\n"
        f"2\t,{BLANKS}\tname=O\n3\tAda{BLANKS}\tname=B-PER\n\n"
    )


@pytest.mark.parametrize("name", sorted(set(samples.NAMES) - {"misc.conllu"}))
def test_any_format_becomes_conllu(tmp_path, load, dump, name):
    docs = list(formats.read(samples.save(name, tmp_path), "xx")) * 2
    assert spans(load("b.conllu", check(dump(docs, "a.conllu")))) == spans(docs)


@pytest.mark.parametrize("scheme", [None, "io", "bioes"])
@pytest.mark.parametrize(
    "words",
    [
        ["O"],
        ["B-52", "O"],
        ["1", "2", "3", "4"],
        ['"a,b"', "c"],
        ["en:a", "en:b"],
        ["#", "_", "="],
        ["a", "\n", "b c", "d\te", " "],
        ["a" * 250_000],
    ],
)
def test_odd_words_spacing_and_labels_are_read_back(load, dump, words, scheme):
    doc = Doc(blank("xx").vocab, words=words)
    doc.ents = [("a|b=c d", 0, 1)]
    content = check(dump([doc], "a.conllu", scheme=scheme))
    assert spans(again := load("b.conllu", content)) == spans([doc])
    assert dump(again, "c.conllu") == content


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "No labels, none.\n"),
        ("a.conll", "in -\nthe -\nOslo B-LOC\n"),
        ("a.conll", "-DOCSTART- O\n\nOslo B-LOC\n\n-DOCSTART- O\n\n"),
        ("a.conll", "in\tO\n\tO\nOslo\tB-LOC\n"),
        ("a.conllu", "Oslo\tB-LOC\n"),
        ("a.conllu", f"1\tOslo{BLANKS}\t_\tB-LOC\n"),
        ("a.jsonl", [{"text": "a", "sent_id": id} for id in (2, None, "x y", "x y")]),
    ],
)
def test_what_conllu_lacks_does_not_break_it(load, dump, name, content):
    docs = load(name, content)
    assert spans(load("b.conllu", check(dump(docs, "out.conllu")))) == spans(docs)


def test_empty_records_are_left_out_with_a_warning(load, dump):
    with pytest.warns(UserWarning, match="no empty sentences"):
        assert check(dump(load("a.txt", "a\n\nb\n"), "a.conllu")).count("# text") == 2


def test_a_treebank_keeps_its_layout_and_gains_tags_in_misc(load, dump):
    assert dump(load("a.conllu", TREEBANK), "b.conllu") == TREEBANK
    [doc] = load("a.conllu", UNTAGGED, tag_column=0)
    assert dump([doc], "b.conllu") == UNTAGGED
    doc.ents = [("LOC", 0, 1)]
    assert dump([doc], "b.conllu") == TREEBANK.replace("NE=", "name=")


def test_a_translated_treebank_has_its_new_spacing(load, dump, project):
    doc = project(load("a.conllu", TREEBANK)[0], {"Oslo": "Oslo"}, "Ja, Oslo")
    assert dump([doc], "b.conllu") == (
        f"# sent_id = a-1\n# text = Ja, Oslo\n1\tJa{BLANKS}\tSpaceAfter=No|NE=O\n"
        f"2\t,{BLANKS}\tNE=O\n3\tOslo{BLANKS}\tNE=B-LOC\n\n"
    )


@pytest.mark.parametrize(("target", "column", "key"), [(TREEBANK, 10, "NE"), (UNTAGGED, 0, "name")])
def test_onto_keeps_a_treebanks_columns(load, dump, project, target, column, key):
    [source], [target] = (
        load("a.conll", "Oslo B-LOC\n"),
        load("b.conllu", target, tag_column=column),
    )
    doc = project(formats.pair(source, target), {"Oslo": "Oslo"})
    assert dump([doc], "c.conllu") == TREEBANK.replace("NE=", f"{key}=")


def test_accents_are_composed_and_still_score_against_the_source(save, load, dump):
    docs = load("a.conll", "si O\nO\u0300yo\u0301 B-LOC\n")
    written = check(dump(docs, "a.conllu"))
    assert unicodedata.is_normalized("NFC", written) and "Òyó" in written
    assert evaluate(load("b.conllu", written), docs)["f1"] == 100
