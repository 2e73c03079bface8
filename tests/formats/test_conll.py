import pytest

from spacy_codec import CodecError, formats

UNIVERSAL = (
    "# sent_id = a-1\n# text = See New York, now.\n1\tSee\tO\t-\t-\n2\tNew\tB-LOC\t-\tx\n"
    "3\tYork\tI-LOC\t-\tx\n4\t,\tO\t-\t-\n5\tnow\tO\t-\t-\n6\t.\tO\t-\t-\n\n"
)
NESTED = "#\tsource\t[2020]\t\n1\tBank\tB-ORG\tO\n2\tof\tI-ORG\tO\n3\tGhana\tI-ORG\tB-LOC\n\n"
SLOTS = (
    "# text = rain today?\n# intent = weather/find\n# slots: 5:10:date/time\n"
    "1\train\tweather/find\tO\n2\ttoday\tweather/find\tB-date/time\n3\t?\tweather/find\tO\n\n"
)
CHUNKED = (
    "-DOCSTART- -X- -X- O\n\nSee VB B-VP O\nNew NNP B-NP B-LOC\nYork NNP I-NP I-LOC\n\n"
    "-DOCSTART- -X- -X- O\n\n"
)
LAYOUTS = [
    (UNIVERSAL, "See New York, now.", ["New York"]),
    (NESTED, "Bank of Ghana", ["Bank of Ghana"]),
    (SLOTS, "rain today?", ["today"]),
    (CHUNKED, "See New York", ["New York"]),
    ("Oslo I-LOC\nLima B-LOC\nor O\nRome I-LOC\n\n", "Oslo Lima or Rome", ["Oslo", "Lima", "Rome"]),
    ("New B-LOC\nYork E-LOC\nOslo S-LOC\n\n", "New York Oslo", ["New York", "Oslo"]),
    ("New B-LOC\nYork L-LOC\nOslo U-LOC\n\n", "New York Oslo", ["New York", "Oslo"]),
    ("in O\nNew LOC\nYork LOC\n\n", "in New York", ["New York"]),
    ("Oslo B-LOC\nor O\nLima B-LOC\nor O\nRome I-LOC\n\n", None, ["Oslo", "Lima", "Rome"]),
    ("# O\n#tag B-MISC\nNew York B-LOC\nnow O\n\n", "# #tag New York now", ["#tag", "New York"]),
    ("#\tO\n\tO\n \tO\nNew York\tB-LOC\n\n", "# New York", ["New York"]),
    ("1 O\n2 B-NUM\n\n", "1 2", ["2"]),
    ("just\ntokens\n\n", "just tokens", []),
    ("in -\nOslo B-LOC\nnow O\n\n", "in Oslo now", ["Oslo"]),
]


@pytest.mark.parametrize(("content", "text", "ents"), LAYOUTS)
def test_layouts_are_read_and_survive_any_round_trip(load, dump, content, text, ents):
    (doc,) = load("in.conll", content)
    assert doc.text == (text or doc.text)
    assert [ent.text for ent in doc.ents] == ents
    assert dump([doc], "out.conll") == content
    assert dump(load("mid.jsonl", dump([doc], "mid.jsonl")), "out.conll") == content


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.rstrip(),
        lambda text: "\n\n" + text.replace("\n\n", "\n \n\n\t\n"),
        lambda text: text.replace("x\n", "x \t\n"),
    ],
)
def test_ordinary_files_read_like_clean_ones(load, dump, resave):
    assert dump(load("in.txt", resave(UNIVERSAL * 2)), "out.txt") == UNIVERSAL * 2


@pytest.mark.parametrize(
    ("row", "cause"),
    [("Oslo", "tag or column is missing"), ("Oslo B:LOC", "not a tag"), ("a O b O", "Too many")],
)
def test_a_broken_sentence_is_named_or_skipped(save, row, cause):
    path = save("in.conll", f"a O\nb B-X\n\nc O\n{row}\n\nd O\n")
    with pytest.raises(CodecError, match=f"in.conll:5: .*{cause}"):
        list(formats.read(path, "xx"))
    skipped = []
    assert [doc.text for doc in formats.read(path, "xx", on_invalid=skipped.append)] == ["a b", "d"]
    assert len(skipped) == 1


def test_other_encodings_must_be_named(load):
    content = "in O\nKöln B-LOC\n".encode("cp1252")
    with pytest.raises(CodecError, match=r"in.conll:2: .*--encoding"):
        load("in.conll", content)
    assert load("in.conll", content, encoding="cp1252")[0].text == "in Köln"


def test_tag_column_and_scheme_can_be_chosen(load, dump):
    assert [ent.label_ for ent in load("in.conll", CHUNKED, tag_column=3)[0].ents] == ["VP", "NP"]
    docs = load("in.conll", "New I-LOC\nYork I-LOC\n")
    assert dump(docs, "out.conll", scheme="biluo") == "New B-LOC\nYork L-LOC\n\n"
    with pytest.raises(CodecError, match="--tag-column"):
        load("in.conll", "See VB\nOslo NNP\n")


def test_translation_refreshes_text_and_columns(load, dump, project):
    doc = project(load("in.conll", SLOTS)[0], {"today": "heute"}, "Regnet es heute?")
    assert dump([doc], "out.conll") == (
        "# text = Regnet es heute?\n# intent = weather/find\n1\tRegnet\tweather/find\tO\n"
        "2\tes\tweather/find\tO\n3\theute\tweather/find\tB-date/time\n4\t?\tweather/find\tO\n\n"
    )


def test_onto_keeps_the_targets_tokens_and_comments_and_the_sources_labels(load, dump, project):
    target = (
        "# id = 7\n# intent = other\n1\tRegen\tother\tB-X\n2\t\tother\tO\n3\theute?\tother\tO\n"
    )
    doc = formats.pair(load("in.conll", SLOTS)[0], load("de.conll", target)[0])
    assert dump([project(doc, {"today": "heute?"})], "out.conll") == (
        "# id = 7\n# intent = weather/find\n1\tRegen\tweather/find\tO\n2\t\tweather/find\tO\n"
        "3\theute?\tweather/find\tB-date/time\n\n"
    )


def test_onto_adds_the_tag_columns_that_the_source_needs(load, dump, project):
    doc = formats.pair(load("in.conll", NESTED)[0], load("de.conll", "Ghanas\nBank\n")[0])
    doc = project(doc, {"Bank of Ghana": "Ghanas Bank", "Ghana": "Ghanas"})
    assert dump([doc], "out.conll") == "Ghanas B-ORG B-LOC\nBank I-ORG O\n\n"


def test_spans_with_no_room_are_reported(load, dump, caplog):
    docs = load("in.jsonl", [{"text": "Bank of Ghana", "label": [[0, 13, "ORG"], [8, 13, "LOC"]]}])
    assert dump(docs, "out.conll") == "Bank\tB-ORG\nof\tI-ORG\nGhana\tI-ORG\n\n"
    assert "1 span left out" in caplog.text


def test_ids_spacing_and_empty_records_pass_through_comments(load, dump):
    lines = [{"text": "a,\nb", "id": 3, "note": "x = y", "cats": {"A": 0.5}}, {"text": ""}]
    docs = load("mid.conll", dump(load("in.jsonl", lines), "mid.conll"))
    assert [doc.text for doc in docs] == ["a,\nb", ""]
    assert docs[0]._.codec_record["meta"] == {"id": 3, "note": "x = y"}
    assert docs[0].cats == {"A": 0.5}


@pytest.mark.parametrize("saved_as", ["cp1252", "utf-8"])
def test_a_named_encoding_does_not_garble_utf_8(saved_as, tmp_path):
    (path := tmp_path / "a.conll").write_text("für O\nBrüssel B-LOC\n", saved_as)
    [doc] = formats.read(path, "de", formats.Options(encoding="cp1252"))
    assert [token.text for token in doc] == ["für", "Brüssel"]


@pytest.mark.parametrize("layout", ["{rows}{intent}\n\n", "{intent}\n{rows}\n"])
@pytest.mark.parametrize("name", ["a.txt", "a.conll"])
def test_a_line_of_its_own_may_give_the_intents(load, dump, project, layout, name):
    def content(*sentences):
        return "".join(layout.format(rows=rows, intent=intent) for rows, intent in sentences)

    given = content(("to O\nOslo B-LOC\n", "fly#book"), ("ring O\nAda B-PER\n", "call"))
    docs = load(name, given)
    assert [(doc.text, doc.cats) for doc in docs] == [
        ("to Oslo", {"fly": 1, "book": 1}),
        ("ring Ada", {"call": 1}),
    ]
    assert dump(docs, f"out-{name}") == given
    translated = project(docs[0], {"Oslo": "Oslo"}, "nach Oslo")
    assert dump([translated], f"out-{name}") == content(("nach O\nOslo B-LOC\n", "fly#book"))


def test_spans_in_brackets_are_not_taken_for_none(load):
    content = "doc 0 0 Ada NNP - (PERSON* -\ndoc 0 1 Obi NNP - *) -\ndoc 0 2 left VBD - * -\n"
    with pytest.raises(CodecError, match="in brackets"):
        load("a.conll", content)
    assert load("a.conll", content, tag_column=0)[0].text == "Ada Obi left"
