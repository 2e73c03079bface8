"""WebAnno TSV as INCEpTION writes it, and as it must be for INCEpTION to read it."""

import pytest
from layout_samples import GERMAN, LINKED, PLACES, TEXT, WEBANNO, links

from spacy_codec.formats.records import mentions_of

DKPRO = "de.tudarmstadt.ukp.dkpro.core.api"
CHAIN = f"CH={DKPRO}.coref.type.CoreferenceLink|referenceRelation|referenceType"


def export(layers, text, cells):
    """`cells` gives the columns of some of the words, or of their parts such as `2.1 4-6`."""
    width = sum(layer.count("|") for layer in layers)
    lines = ["#FORMAT=WebAnno TSV 3.3", *(f"#T_{layer}" for layer in layers), "", ""]
    lines.append("#Text=" + text.replace("\\", "\\\\"))
    start = 0
    for number, word in enumerate(text.split(), 1):
        columns = cells.get(number, "_ " * width).split()
        lines.append("\t".join([f"1-{number}", f"{start}-{start + len(word)}", word, *columns, ""]))
        for part in (key for key in cells if str(key).startswith(f"{number}.")):
            name, place = part.split()
            letters = text[slice(*map(int, place.split("-")))]
            lines.append("\t".join([f"1-{name}", place, letters, *cells[part].split(), ""]))
        start += len(word) + 1
    return "\n".join(lines) + "\n"


def spans(doc):
    return [(doc.text[x.start : x.end], x.label) for x in sorted(mentions_of(doc))]


def header(content):
    return [line[3:] for line in content.splitlines() if line.startswith("#T_")]


EXPORTS = {
    "chain": (
        [CHAIN],
        {1: "anaphoric->1-2 nam[1]", 2: "anaphoric->1-2 nam[1]", 5: "*->1-1 *[1]"},
        [("Ada Obi", "nam"), ("Suez", "MENTION")],
        [("Suez", "SAME_AS", "Ada Obi")],
    ),
    "slots": (
        [
            "SP=custom.Span|label",
            "SP=custom.Event|ROLE_custom.Event:roles_custom.EventRolesLink|uima.tcas.Annotation|kind",
        ],
        {1: "PER[1] _ _ _", 2: "PER[1] _ _ _", 3: "_ who;where 1-1[1];1-5 Move", 5: "LOC _ _ _"},
        [("Ada Obi", "PER"), ("sailed", "Move"), ("Suez", "LOC")],
        [("sailed", "who", "Ada Obi"), ("sailed", "where", "Suez")],
    ),
    "between tokens": (
        [f"RL=custom.Link|label|BT_{DKPRO}.segmentation.type.Token"],
        {5: "goes 1-3"},
        [("sailed", "MENTION"), ("Suez", "MENTION")],
        [("sailed", "goes", "Suez")],
    ),
    "no features": (
        ["SP=custom.Mark|", "RL=custom.Link|BT_custom.Mark"],
        {3: "* _", 5: "* 1-3"},
        [("sailed", "MENTION"), ("Suez", "MENTION")],
        [("sailed", "", "Suez")],
    ),
    "stacked": (
        ["SP=custom.Span|label"],
        {5: r"LOC[1]|a\|b\_c[2]"},
        [("Suez", "LOC"), ("Suez", "a|b_c")],
        [],
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_kind_of_layer_is_read_and_a_translation_has_the_same_layers(
    load, dump, project, name
):
    layers, cells, expected, relations = EXPORTS[name]
    [doc] = load("a.tsv", export(layers, TEXT, cells))
    assert (spans(doc), links(doc)) == (expected, relations)
    german = PLACES | {"sailed": "fuhr"}
    written = dump([project(doc, german, GERMAN)], "b.tsv", format="webanno")
    [again] = load("b.tsv", written)
    assert header(written) == layers
    assert sorted(spans(again)) == sorted((german[text], label) for text, label in expected)
    assert links(again) == [(german[a], label, german[b]) for a, label, b in relations]


def test_the_label_is_a_feature_that_has_values(load):
    [doc] = load("a.tsv", export(["SP=custom.Name|comment|kind"], TEXT, {5: "* LOC"}))
    assert spans(doc) == [("Suez", "LOC")]


def test_tokens_are_not_escaped(load, dump):
    content = export(["SP=custom.Span|label"], r"see C:\data a_b", {2: "PATH[1]"})
    [doc] = load("a.tsv", content)
    assert spans(doc) == [(r"C:\data", "PATH")]
    assert dump([doc], "b.tsv", format="webanno") == content


def test_a_span_may_end_within_a_word_and_an_empty_one_is_counted(load):
    layers = ["SP=custom.Span|label", "RL=custom.Relation|label|BT_custom.Span"]
    cells = {1: "PER[1] _ _", "2.1 4-6": "PER[1] _ _", "3.1 8-8": "GAP of 1-1[1_0]"}
    with pytest.warns(UserWarning, match="cover no text.*: 1"):
        [doc] = load("a.tsv", export(layers, TEXT, cells))
    assert (spans(doc), links(doc)) == ([("Ada Ob", "PER")], [])


def test_other_records_get_the_stock_layers_that_they_need(load, dump):
    plain = load("a.conll", "Oslo B-LOC\n")
    assert header(dump(plain, "a.tsv", format="webanno")) == ["SP=custom.Span|label"]
    linked = load("a.jsonl", [LINKED["spert.jsonl"]])
    assert header(dump(plain + linked, "a.tsv", format="webanno")) == [
        "SP=custom.Span|label",
        "RL=custom.Relation|label|BT_custom.Span",
    ]


def test_a_record_that_release_0_2_stored_keeps_its_layers(load, dump):
    [doc] = load("a.tsv", WEBANNO)
    doc._.codec_record["webanno"] = {"SP": "custom.Name|value", "RL": "custom.Link|value"}
    assert header(dump([doc], "b.tsv", format="webanno")) == [
        "SP=custom.Name|value",
        "RL=custom.Link|value|BT_custom.Name",
    ]
