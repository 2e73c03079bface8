"""What a Doc has beside its spans: relations, word links, parts of speech, and the user's data."""

import json
import re
from datetime import date
from pathlib import Path

import pytest
import spacy
import tiny
from scripted import serving
from spacy.tokens import Doc, DocBin, Span, Token
from typer.testing import CliRunner

from spacy_codec import CodecError, formats
from spacy_codec.cli import make_app

ENCODER = f"--evidence encoder --encoder {tiny.ENCODER}"
ENGLISH, GERMAN = "Anna has bought a house in Berlin .", "Anna hat in Berlin ein Haus gekauft ."
LINKS = [(0, 0), (1, 1), (2, 6), (3, 4), (4, 5), (5, 2), (6, 3), (7, 7)]
POS = ["PROPN", "AUX", "VERB", "DET", "NOUN", "ADP", "PROPN", "PUNCT"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pipeline(**config):
    nlp = spacy.blank("en")
    nlp.add_pipe(
        "codec_projector", config={"evidence": "encoder", "encoder": tiny.ENCODER} | config
    )
    return nlp


def command(line):
    result = CliRunner().invoke(make_app(), line.split())
    assert result.exit_code == 0, result.output
    return result.output


def source(nlp, **annotation):
    doc = Doc(nlp.vocab, ENGLISH.split(), **annotation)
    doc.ents = [Span(doc, 0, 1, "PER", span_id="a"), Span(doc, 6, 7, "LOC", span_id="b")]
    doc._.translation = GERMAN
    return doc


@pytest.mark.parametrize("word_links", [None, True])
def test_word_links_number_both_docs_tokens_and_survive_a_docbin(word_links):
    nlp = pipeline(word_links=word_links)
    doc = nlp(source(nlp))
    saved = DocBin(docs=[doc._.projected], store_user_data=True).to_bytes()
    assert bool(doc.user_data["codec"]["word_links"]) == bool(word_links)
    assert doc._.codec_alignment == doc._.projected._.codec_alignment == LINKS
    assert next(DocBin().from_bytes(saved).get_docs(nlp.vocab))._.codec_alignment == LINKS


def test_a_lexicon_links_words_at_once_as_no_one_could_load_it_later():
    nlp = pipeline(evidence="lexicon")
    nlp.get_pipe("codec_projector").learn_lexicon([(ENGLISH, GERMAN)] * 3)
    assert {(0, 0), (6, 3)} <= set(nlp(source(nlp))._.codec_alignment)


def test_links_and_tags_follow_the_text_when_a_sentence_is_cut():
    replies = {"It rains .": "", ENGLISH: GERMAN}
    spacy.registry.misc.register("test_cut", func=lambda texts: [replies[x] for x in texts])
    nlp = pipeline(translator="test_cut")
    words = ["It", "rains", ".", *ENGLISH.split()]
    starts = [n in (0, 3) for n in range(len(words))]
    doc = nlp(Doc(nlp.vocab, words, pos=["PRON", "VERB", "PUNCT", *POS], sent_starts=starts))
    assert doc._.projected.text.strip() == GERMAN
    assert doc._.codec_alignment == [(a + 3, b) for a, b in LINKS]
    assert [doc._.projected[n].pos_ for n in (0, 5, 7)] == ["PROPN", "NOUN", "PUNCT"]


def test_users_data_is_copied_unless_it_points_into_the_text():
    for kind in (Doc, Span, Token):
        kind.set_extension("test_own", default=None, force=True)
    nlp = pipeline()
    doc = source(nlp)
    doc.user_data |= {
        "seen": [date(2020, 1, 2)],
        "first": doc[:2],
        "marks": [{"start": 0, "end": 4}],
    }
    doc._.test_own, doc.ents[1]._.test_own, doc[0]._.test_own = {"id": 7}, "Q64", 1
    target = nlp(doc)._.projected
    assert (target._.test_own, target.user_data["seen"]) == ({"id": 7}, [date(2020, 1, 2)])
    assert [each._.test_own for each in (*target.ents, target[0])] == [None, "Q64", None]
    assert not target.user_data.keys() & {"first", "marks"}
    behind = ("user_data['first']", "user_data['marks']", "token._.test_own")
    assert target.user_data["codec"]["left_behind"] == behind


def test_the_documented_examples_set_and_read_relations(capsys):
    page = (Path(__file__).parents[2] / "docs/relations.md").read_text("utf-8")
    nlp = pipeline()
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {"nlp": nlp})
    assert capsys.readouterr().out == "Anna visits Berlin\n"
    doc = source(nlp)
    doc._.codec_relations = [{"label": "x", "head": 0, "child": 1}]
    with pytest.raises(CodecError, match="is no relation"):
        nlp(doc)


@pytest.mark.parametrize(
    ("arguments", "line", "reasons"),
    [
        ("de.jsonl", "1 of 1 kept\n", []),
        ("de.conll", "0 of 1 kept; 1 no_room_in_format", ["no_room_in_format"]),
        ("de.jsonl --labels PER", "0 of 1 kept; 1 filtered", ["filtered", "filtered"]),
    ],
)
def test_a_run_counts_relations_and_lists_the_dropped(arguments, line, reasons):
    doc = source(spacy.blank("en"))
    doc._.codec_relations = [{"label": "owns_in", "head": "a", "child": "b"}]
    formats.write([doc], "en.spacy")
    said = command(f"project en.spacy {arguments} --to de {ENCODER}")
    assert f"Relations:  {line}" in said and "Warning" not in said
    dropped = Path(f"{arguments.split()[0]}.dropped.jsonl").read_text().splitlines()
    assert [json.loads(each)["reason"] for each in dropped] == reasons


def treebank(text, tags):
    rows = (
        f"{n}\t{word}\t{word.lower()}\t{pos}\t_\t_\t{n - 1}\tdep\t_\t_\n"
        for n, (word, pos) in enumerate(zip(text.split(), tags, strict=True), 1)
    )
    return f"# sent_id = s1\n# text = {text}\n{''.join(rows)}\n"


@pytest.mark.parametrize("onto", ["de.txt", "de.conllu"])
def test_a_treebank_gives_its_parts_of_speech_and_names_the_rest(onto):
    Path("en.conllu").write_text(treebank(ENGLISH, POS))
    Path(onto).write_text(GERMAN if onto == "de.txt" else treebank(GERMAN, ["X"] * 8))
    said = command(f"project en.conllu out.conllu --to de --onto {onto} {ENCODER}")
    assert (
        said.count("lemmas") == 1 and "Not kept:   lemmas, parse" in said and "Warning" not in said
    )
    lines = Path("out.conllu").read_text().splitlines()
    assert lines[:2] == ["# sent_id = s1", f"# text = {GERMAN}"]
    rows = [line.split("\t") for line in lines[2:-1]]
    assert {len(row) for row in rows} == {10} and {row[9] for row in rows} == {"_"}
    right = [POS[a] for a, _ in sorted(LINKS, key=lambda link: link[1])]
    assert all(row[3] in (pos, "_") for row, pos in zip(rows, right, strict=True))
    assert [rows[n][3] for n in (0, 5, 6)] == ["PROPN", "NOUN", "VERB"]
    said = command(f"project en.conllu out.jsonl --to de --onto {onto} {ENCODER}")
    assert "lemmas, parse, parts of speech" in said


def test_align_writes_a_line_of_links_for_each_line():
    Path("en.txt").write_text(f"{ENGLISH}\n\n  Berlin,\tGermany \nOslo\n")
    Path("de.txt").write_text(f"{GERMAN}\n\nBerlin,  Deutschland\n\n")
    command(f"align en.txt de.txt links.txt --to de --encoder {tiny.ENCODER}")
    expected = [" ".join(f"{a}-{b}" for a, b in LINKS), "", "0-0 1-1", ""]
    assert Path("links.txt").read_text().splitlines() == expected


LAMP = "Anna bought a lamp. Then she left. It was red."
REPLIES = ["Anna kaufte eine Lampe.", "Dann ging sie fort.", "Sie war rot."]
BY_SENTENCE = dict(zip(re.split(r"(?<=\.) ", LAMP), REPLIES, strict=True))


@pytest.mark.parametrize("strays", [False, True])
def test_a_function_that_asks_is_shown_the_sentences_before(strays):
    shown = []

    def translate(texts, context):
        shown.extend(context)
        strayed = ("Anna kaufte eine Lampe. " * bool(x and strays) for x in context)
        return [before + BY_SENTENCE[text] for before, text in zip(strayed, texts, strict=True)]

    spacy.registry.misc.register("test_context", func=translate)
    assert pipeline(translator="test_context")(LAMP)._.projected.text == " ".join(REPLIES)
    contexts = ["", "Anna bought a lamp.", "Anna bought a lamp. Then she left."]
    assert sorted(shown) == [""] * 2 * strays + contexts


@pytest.mark.parametrize(("config", "is_shown"), [({}, True), ({"context": 0}, False)])
def test_and_so_is_a_chat_model(config, is_shown):
    with serving() as server:
        server.answer = BY_SENTENCE.get
        nlp = pipeline(
            translator="openai:tiny", translator_url=server.url, translator_config=config
        )
        assert nlp(LAMP)._.projected.text == " ".join(REPLIES)
    [last] = (x["messages"][0]["content"] for x in server.requests if x["text"] == "It was red.")
    assert ('"Anna bought a lamp. Then she left."' in last) == is_shown
