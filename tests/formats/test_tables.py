import pytest

from spacy_codec import CodecError, formats

ROWS = '"It rains, she said.\tThe day is wet.\tyes\nIt is dry now.\tThe day is wet.\tyes\n'


@pytest.mark.parametrize(
    ("name", "content", "fields", "second"),
    [
        ("in.tsv", "premise\thypo\tlabel\n" + ROWS, None, "hypo"),
        ("in.tsv", "a\tb\tlabel\n" + ROWS, ("a", "b"), "b"),
        ("in.tsv", ROWS, ("1", "2"), "2"),
        ("in.tsv", ROWS, None, "2"),
        (
            "in.csv",
            'Sentence1;Sentence2\n"""It rains, she said.";The day is wet.\n',
            None,
            "Sentence2",
        ),
        ("in.jsonl", '{"b": "The day is wet.", "a": "\\"It rains, she said."}\n', ("a", "b"), "b"),
    ],
)
def test_fields_are_found_and_written_back(load, dump, name, content, fields, second):
    docs = load(name, content, fields=fields)
    assert docs[0].text == '"It rains, she said.'
    assert docs[0]._.codec_fields == {second: "The day is wet."}
    assert dump(docs, name) == content


def test_only_the_chosen_columns_are_translated(load, dump, project):
    (doc,) = load("in.csv", "id,premise,hypothesis,label\n007,Rain.,Wet.,yes\n")
    doc = project(doc, {}, "Ja,\nRegen.", {"hypothesis": "Nass."})
    assert dump([doc], "out.csv") == 'id,premise,hypothesis,label\n007,"Ja,\nRegen.",Nass.,yes\n'
    assert dump([doc], "out.tsv").splitlines()[1] == "007\tJa, Regen.\tNass.\tyes"


def test_a_table_has_every_key_of_its_records(load, dump):
    docs = load("in.jsonl", [{"text": "a"}, {"text": "b", "n": [1]}])
    assert dump(docs, "out.tsv") == "text\tn\na\t\nb\t[1]\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.tsv", "a\tb\nx\ty\n", "in.tsv:1: .*'a', 'b'.*--fields"),
        ("in.tsv", "text\tlabel\nx\ty\nz\n", "in.tsv:3: The row has 1 cells"),
        ("in.tsv", "text\tn\nx\t\ny\tz\t\n", "in.tsv:3: The row has 3 cells"),
        ("in.csv", 'text,label\nx,y\n"z,y\nx,y\n', "in.csv:3: Invalid CSV"),
    ],
)
def test_broken_tables_are_named(load, name, content, message):
    with pytest.raises(CodecError, match=message):
        load(name, content)


def test_plain_text_stays_line_parallel(load, dump, project):
    docs = load("in.txt", "one\u2028line\n\n three\n\n")
    assert [doc.text for doc in docs] == ["one\u2028line", "", " three"]
    docs[0] = project(docs[0], {}, "two\r\nlines")
    assert dump(docs, "out.txt") == "two lines\n\n three\n"


def test_a_folder_of_spacy_files_is_read_in_order(load, tmp_path):
    (tmp_path / "corpus").mkdir()
    for name in ("b", "a", ".hidden"):
        formats.write(load("in.txt", name), tmp_path / "corpus" / f"{name}.spacy")
    docs = list(formats.read(tmp_path / "corpus", "xx"))
    assert [doc.text for doc in docs] == ["a", "b"]
    assert not docs[0].has_annotation("ENT_IOB")


@pytest.mark.parametrize(
    "content", ['"text"\t"n"\n"a ""b"""\t"1"\n', 'Title\t\t\ntext\tn\t\n\t\t\na "b"\t1\t\n']
)
def test_tables_as_spreadsheets_save_them(load, dump, content):
    assert dump(load("in.tsv", content), "out.tsv") == 'text\tn\na "b"\t1\n'


def test_a_long_run_of_punctuation_is_read_quickly(load):
    (doc,) = load("in.txt", "no" + "!" * 50_000)
    assert (doc[0].text, len(doc)) == ("no", 50_001)


def test_a_tsv_cell_that_pandas_quoted_is_unquoted(load, dump):
    docs = load("in.tsv", 'text\tn\n"He said ""no""."\t1\n"Yes"\t2\n')
    assert [doc.text for doc in docs] == ['He said "no".', '"Yes"']
    odd = load("in.jsonl", [{"text": '"a ""b"" c"'}])
    assert load("back.tsv", dump(odd, "out.tsv"))[0].text == '"a ""b"" c"'


def test_excels_delimiter_hint_is_no_row(load):
    [doc] = load("in.csv", "sep=;\ntext;n\nYes, he did;1\n")
    assert doc.text == "Yes, he did"
