import json
from itertools import product
from pathlib import Path

import pytest
import spacy
from runner.cheap import run_one
from spacy.tokens import Doc

from spacy_codec import CodecError, formats


def document(*labels):
    """One sentence for each label, which its third word has."""
    words, ents = [], []
    for number, label in enumerate(labels):
        words += ["Ann", "saw", f"n{number}", "."]
        ents += ["B-PER", "O", f"B-{label}", "O"]
    starts = [i % 4 == 0 for i in range(len(words))]
    spaces = [i % 4 != 2 for i in range(len(words) - 1)] + [False]
    return Doc(spacy.blank("en").vocab, words, spaces, ents=ents, sent_starts=starts)


def projected(tmp_path, docs, name="de.spacy", **settings):
    formats.write(docs, tmp_path / "en.spacy")
    manifest = run_one(tmp_path / "en.spacy", tmp_path / name, **settings)
    return list(formats.read(tmp_path / name, "de")), manifest["counts"]


def tags(doc):
    return "".join(token.ent_iob_ or "?" for token in doc)


def test_spacy_output_marks_only_the_sentence_that_lost_an_entity(tmp_path):
    [doc], counts = projected(tmp_path, [document("LOC", "LOST", "SKIP")])
    assert tags(doc) == "BOBO" + "B???" + "BOOO"
    assert counts["marked"] == {"lost_span": 1}
    assert counts["reasons"] == {"no place": 1, "filtered": 1}


def test_a_span_lost_from_a_group_costs_its_sentence_as_groups_cannot_be_marked(tmp_path):
    doc = document("LOC", "LOC")
    doc.spans["sc"] = [doc.char_span(0, 7, "LOST")]
    assert projected(tmp_path, [doc])[0][0].text == "ANN SAW N1."
    assert tags(projected(tmp_path, [doc], incomplete="mark")[0][0]) == "BOBO" * 2


@pytest.mark.parametrize("name", ["de.conll", "de.jsonl", "de.csv", "de.parquet"])
def test_other_formats_leave_the_sentence_out_unless_it_is_to_be_kept(tmp_path, name):
    [doc], _ = projected(tmp_path, [document("LOST", "LOC")], name)
    assert [ent.text for ent in doc.ents] == ["ANN", "N1"] and "N0" not in doc.text
    [doc], _ = projected(tmp_path, [document("LOST")], name, incomplete="keep")
    assert "N0" in doc.text and tags(doc).rstrip("O") == "B"


def test_marking_is_refused_where_it_is_impossible(tmp_path):
    with pytest.raises(CodecError, match="--incomplete drop or keep"):
        projected(tmp_path, [document("LOST")], "de.conll", incomplete="mark")


def test_dropping_cuts_only_the_incomplete_sentences_of_a_document(tmp_path):
    patterns = list(product(["LOC", "LOST"], repeat=3))
    docs, counts = projected(tmp_path, [document(*p) for p in patterns], incomplete="drop")
    assert (counts["read"], counts["written"]) == (8, 7)
    for doc, pattern in zip(docs, patterns[:-1], strict=True):
        kept = [f"N{i}" for i, label in enumerate(pattern) if label == "LOC"]
        assert doc.text == " ".join(f"ANN SAW {word}." for word in kept)
        assert [[ent.text for ent in s.ents] for s in doc.sents] == [["ANN", w] for w in kept]
        assert all(ent._.codec_score for ent in doc.ents)
    listed = Path(tmp_path / "de.spacy.dropped.jsonl").read_text().splitlines()
    assert [json.loads(line)["reason"] for line in listed[:2]] == ["no place", "sentence_removed"]
    assert counts["placed"] == sum(len(doc.ents) for doc in docs) == 48 - len(listed)
