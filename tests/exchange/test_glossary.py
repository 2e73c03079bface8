"""Glossaries, as spreadsheets and editors save them."""

import zipfile

import openpyxl
import pytest

from spacy_codec.errors import CodecError
from spacy_codec.exchange import read_glossary

ROUTE = "en", "de"
TERMS = {"lock keeper": "Schleusenwärter", "ebb, flow": "Ebbe, Flut"}
CLEAN = 'lock keeper,Schleusenwärter\n"ebb, flow","Ebbe, Flut"\n'
TABBED = "lock keeper\tSchleusenwärter\nebb, flow\tEbbe, Flut\n"
TURNED = "Schleusenwärter;lock keeper\nEbbe, Flut;ebb, flow\n"


def read(tmp_path, text, encoding="utf-8", route=ROUTE):
    path = tmp_path / "terms.csv"
    path.write_bytes(text.encode(encoding))
    return read_glossary(str(path), route)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        TABBED,
        TABBED.replace("\t", ";"),
        "sep=;\n" + TABBED.replace("\t", ";"),
        CLEAN.replace("\n", ",,\r\n,,,\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN + CLEAN,
        'lock keeper\tSchleusenwärter\n"ebb, flow"\t"Ebbe, Flut"',
        '\n lock  keeper\xa0, Schleusenwa\u0308rter \n\n"ebb, flow","Ebbe,\nFlut"',
        "term,translation\n" + CLEAN,
        '"Source term","Target term"\n' + CLEAN,
        "Our terms,\n,\nEN,de-DE\n" + CLEAN,
        "English\tGerman\n" + TABBED,
        "eng_Latn\tdeu_Latn\n" + TABBED,
        "Deutsch;Englisch\n" + TURNED,
        "target;source\n" + TURNED,
        "German (Austria);Term\n" + TURNED,
        "fr,de,en,note\néclusier,Schleusenwärter,lock keeper,job\n" + ',"Ebbe, Flut","ebb, flow"',
    ],
)
def test_every_layout_reads_like_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == TERMS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_unicode_needs_no_option(tmp_path, encoding):
    assert read(tmp_path, "term\ttranslation\n" + TABBED, encoding) == TERMS


@pytest.mark.parametrize("row", ["English,Englisch", "German,Deutsch", "source,Quelle", "it,es"])
def test_a_first_term_is_not_taken_for_a_header(tmp_path, row):
    assert read(tmp_path, f"{row}\n{CLEAN}") == dict([row.split(",")]) | TERMS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "lock keeper,Wärter", r":3: 'lock keeper' .* in line 1\. Keep one"),
        (CLEAN + "weir", ":3: 'weir' has no translation"),
        (CLEAN + ",Wehr", ":3: 'Wehr' has no term"),
        (CLEAN + "weir,Wehr, das", ":3: The row has more than 2 cells"),
        (CLEAN + '"weir,Wehr', ":3: Invalid CSV"),
        (CLEAN + "-ish,#NAME?", ":3: A spreadsheet took"),
        ("English,French\n" + CLEAN, ":1: The columns are English, French"),
        ("en,de-DE,de-AT\n" + CLEAN, ":1: 'de-DE' and 'de-AT' could each be the target"),
        ("term,translation\n", ": It has no terms"),
        ("", ": It has no terms"),
    ],
)
def test_a_fault_is_located(tmp_path, text, message):
    with pytest.raises(CodecError, match="terms.csv" + message):
        read(tmp_path, text)


def test_an_unreadable_file_gets_a_remedy_that_applies(tmp_path):
    with pytest.raises(CodecError, match=r"terms.csv:1: .* Save the file as UTF-8\.$"):
        read(tmp_path, CLEAN, "cp1252")
    with zipfile.ZipFile(tmp_path / "terms.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(CodecError, match=r"terms.xlsx: It is no .xlsx workbook"):
        read_glossary(tmp_path / "terms.xlsx", ROUTE)
    with pytest.raises(CodecError, match=r"none.csv: Cannot read it"):
        read_glossary(tmp_path / "none.csv", ROUTE)


def test_a_workbook_is_a_glossary(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["source", "target"]), book.active.append([24, "vierundzwanzig"])
    book.save(tmp_path / "terms.xlsx")
    assert read_glossary(tmp_path / "terms.xlsx", ROUTE) == {"24": "vierundzwanzig"}
