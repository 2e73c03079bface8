"""Finished translations, in tables, XLIFF and TMX."""

import pytest

from spacy_codec.errors import CodecError
from spacy_codec.exchange import read_translations

QUOTES = {'"Row!': '"Rudert!', 'Now."': 'Jetzt."', '"Go," he said.': '"Los", sagte er.'}


@pytest.fixture
def read(tmp_path):
    def read(name, text, route=("en", "de"), encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_translations(tmp_path / name, route)

    return read


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


def xliff_1(units, languages='source-language="en-GB" target-language="de-DE"'):
    namespace = 'xmlns="urn:oasis:names:tc:xliff:document:1.2"'
    body = "".join(f"\n<trans-unit>{unit}</trans-unit>" for unit in units)
    return f"<xliff {namespace}><file {languages}><body><group>{body}</group></body></file></xliff>"


def xliff_2(*units, target="de"):
    body = "".join(f"<unit>{unit}</unit>" for unit in units)
    return f'<xliff version="2.1" srcLang="en" trgLang="{target}"><file>{body}</file></xliff>'


def tmx(*units):
    body = ""
    for date, texts in units:
        variants = (f'<tuv xml:lang="{k}"><seg>{text}</seg></tuv>' for k, text in texts.items())
        body += f'<tu changedate="{date}"><note>n</note>{"".join(variants)}</tu>'
    return f'<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><header/><body>{body}</body></tmx>'


def test_a_table_can_have_other_columns_and_gaps(read):
    text = 'n;Target;note;Source\r\n2;"Ja,\r\nbitte. ";ok;Yes, do, please.\r\n1;;;No.\r\n3; ;;Hm.'
    assert read("a.csv", text, encoding="utf-16") == {"Yes, do, please.": "Ja,\nbitte."}
    assert read("a.tsv", "source\ttarget\nOne, two.\nThree, four.\n") == {}


@pytest.mark.parametrize(("left", "right"), [(str, str), (quoted, str), (quoted, quoted)])
@pytest.mark.parametrize("count", [2, 3])
def test_quotation_marks_survive_editors_and_spreadsheets(read, left, right, count):
    pairs = dict(list(QUOTES.items())[:count])
    rows = "".join(f"{left(source)}\t{right(target)}\n" for source, target in pairs.items())
    assert read("a.tsv", "source\ttarget\n" + rows) == pairs


@pytest.mark.parametrize("cell", [str, quoted])
def test_a_wholly_quoted_sentence_keeps_its_marks(read, cell):
    pairs = {'"Yes."': '"Ja."', 'A "no".': 'Ein "Nein".'}
    rows = "".join(f"{cell(source)}\t{cell(target)}\n" for source, target in pairs.items())
    assert read("a.tsv", "source\ttarget\n" + rows) == pairs


def test_two_translations_of_one_sentence_are_an_error(read):
    with pytest.raises(CodecError, match=r"a.csv:4: .*'Halt!' here, .*'Stopp!' in line 2"):
        read("a.csv", "source,target\nStop it!,Stopp!\nStop it!,\nStop  it!,Halt!\n")
    units = [f"<source>Stop!</source><target>{word}</target>" for word in ("Stopp!", "Halt!")]
    with pytest.raises(CodecError, match=r"a.xlf:3: .* in line 2"):
        read("a.xlf", xliff_1(units))


def test_xliff_1(read):
    def marked(*texts):
        return " ".join(f'<mrk mtype="seg" mid="{n}">{t}</mrk>' for n, t in enumerate(texts))

    def segmented(sources, targets):
        source = f"<source>{' '.join(sources)}</source><seg-source>{marked(*sources)}</seg-source>"
        return f"{source}<target>{marked(*targets)}</target>"

    units = [
        '<source>A <g>red</g> kite<x id="2"/>.</source><target>Ein <g>Rotmilan</g>.</target>',
        "<source>Hi <ph>{name}</ph></source><target>Hallo <ph>{name}</ph></target>",
        '<source>Up<x ctype="lb"/>there</source><target><bpt>{\\b</bpt>Oben<ept>}</ept></target>',
        "<source>Fuzzy</source><alt-trans><target>Vorschlag</target></alt-trans>",
        '<source>Copied</source><target state="needs-translation">Copied</target>',
        '<source>Oslo</source><target state="translated">Oslo</target>',
        segmented(["One.", "Two."], ["Eins.", "Zwei."]),
        segmented(["Three.", "Four."], ["Drei.", ""]),
    ]
    assert read("a.sdlxliff", xliff_1(units)) == {
        "A red kite.": "Ein Rotmilan.",
        "Hi": "Hallo",
        "Hi {name}": "Hallo {name}",
        "Up there": "Oben",
        "Oslo": "Oslo",
        "One. Two.": "Eins. Zwei.",
        "One.": "Eins.",
        "Two.": "Zwei.",
        "Three.": "Drei.",
    }


def test_xliff_2(read):
    text = xliff_2(
        '<segment><source>One.</source><target order="3">Eins.</target></segment>'
        "<ignorable><source> </source></ignorable>"
        '<segment><source>Two.</source><target order="1">Zwei.</target></segment>',
        '<originalData><data id="a">&lt;b></data><data id="z">&lt;/b></data></originalData>'
        '<segment><source><pc dataRefStart="a" dataRefEnd="z">Ring<cp hex="7"/></pc></source>'
        '<target><pc dataRefStart="a" dataRefEnd="z"><mrk>Läute</mrk></pc></target></segment>',
        "<segment><source>Waiting</source></segment>",
    )
    assert read("a.xliff", text, encoding="utf-16") == {
        "One. Two.": "Zwei. Eins.",
        "One.": "Eins.",
        "Two.": "Zwei.",
        "Ring\a": "Läute",
        "<b>Ring\a</b>": "<b>Läute</b>",
    }


def test_a_memory_gives_the_nearest_region_then_the_newest(read):
    text = tmx(
        ("20240101T000000Z", {"fr": "Janvier", "DE-de": "Januar", "EN-US": "January"}),
        ("20250101T000000Z", {"en": "January", "de-AT": "Jänner"}),
        ("20230101T000000Z", {"en": "January", "de-DE": "Hartung"}),
        ("", {"en": "<bpt>{\\i </bpt>May<ept>}</ept>", "deu": "<hi>Mai</hi>"}),
        ("", {"en": "June", "de": " "}),
        ("", {"en": "July", "fr": "Juillet", "x-none": "?"}),
    )
    assert read("a.tmx", text) == {"January": "Januar", "May": "Mai", "{\\i May}": "Mai"}
    assert read("a.tmx", text, ("eng_Latn", "de-AT"))["January"] == "Jänner"
    assert read("a.tmx", text, ("fr", "en")) == {"Janvier": "January", "Juillet": "July"}


BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tmx", tmx(("", {"en": "Yes", "fr": "Oui"})), "needs text in en and de, and has en, fr"),
        ("a.xlf", xliff_2(target="fr"), "translates en into fr, not en into de"),
        ("a.xlf", xliff_1([], 'source-language="de"'), "translates de into"),
        ("a.xlf", "<html/>", "It holds <html>"),
        ("a.xlf", "<xliff>\n<file>", ":2: Invalid XML"),
        ("a.xlf", '<?xml version="1.0" encoding="odd"?><xliff/>', ":1: Invalid XML"),
        ("a.xlf", xliff_1([f"<source>{'<g>' * 5000}{'</g>' * 5000}</source>"]), "Excessive depth"),
        ("a.xlf", xliff_1(['<source><cp hex="D800"/></source>']), "names no character"),
        ("a.tmx", f'<!DOCTYPE t [<!ENTITY e0 "{"ha" * 99}">{BOMB}]><t>&e9;</t>', "amplification"),
        ("a.tmx", '<!DOCTYPE t [<!ENTITY e SYSTEM "a.tmx">]><t>&e;</t>', "'e' not defined"),
        ("a.tmx", tmx(("", {"en": "Yes", "de": "J&auml;"})), "'auml' not defined"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file_is_refused(read, name, text, message):
    with pytest.raises(CodecError, match=f"{name}.*{message}"):
        read(name, text)
