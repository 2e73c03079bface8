"""`.spacy` files, for which spaCy's own DocBin is the reference."""

import zlib

import pytest
import srsly
from spacy.tokens import Doc, DocBin, Span
from spacy.vocab import Vocab

from spacy_codec import CodecError, formats
from spacy_codec.text.tokens import new_vocab


def rich(number):
    words = ["Ærø", f"w{number}", "a\0b", "😀", "\uffee"]
    notes = {"lemmas": [f"lemma{number}"] * 5, "morphs": [f"N={number}"] * 5, "deps": ["x"] * 5}
    doc = Doc(Vocab(), words, [True] * 5 if number % 2 else None, heads=[0] * 5, **notes)
    doc.ents = [Span(doc, 0, 1, "PERSON", kb_id=f"Q{number}")]
    doc.spans["sc"] = [Span(doc, 1, 3, f"L{number}", kb_id=f"K{number}", span_id=f"i{number}")]
    doc.cats, doc.user_data = {"good": 0.5}, {("a", number): [1, b"2"]}
    return doc if number != 3 else Doc(Vocab())


def content(doc):
    spans = [(span.label_, span.kb_id_, span.id_) for span in doc.spans.get("sc", ())]
    return doc.to_json(), spans, doc.user_data, doc.has_unknown_spaces, [t.norm_ for t in doc]


@pytest.mark.parametrize("count", [0, 20])
def test_files_are_spacys_own(tmp_path, count):
    docs, path = list(map(rich, range(count))), tmp_path / "a.spacy"
    formats.write(docs, path)
    expected = DocBin(store_user_data=True, docs=docs).to_bytes()
    assert zlib.decompress(path.read_bytes()) == zlib.decompress(expected)
    by_reader, by_spacy = (
        formats.read(path, "xx"),
        DocBin().from_disk(path).get_docs(new_vocab("xx")),
    )
    assert list(map(content, by_reader)) == list(map(content, by_spacy))


def test_an_older_file_with_few_attributes_is_read(save):
    message = srsly.msgpack_loads(zlib.decompress(DocBin(["LEMMA"], docs=[rich(1)]).to_bytes()))
    del message["flags"], message["span_groups"], message["version"]
    [doc] = formats.read(save("a.spacy", zlib.compress(srsly.msgpack_dumps(message))), "xx")
    assert (doc.text, doc[0].lemma_) == (rich(1).text, "lemma1")


def test_damage_is_found_before_the_first_doc(save):
    data = DocBin(docs=map(rich, range(3))).to_bytes()
    cut = (data[:at] for at in (0, 2, len(data) // 2, -4, -1))
    changed = (data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in range(0, len(data), 9))
    for damaged in (*cut, *changed, data[:-4] + bytes(4), zlib.compress(b"\x01")):
        with pytest.raises(CodecError, match="is damaged"):
            next(formats.read(save("a.spacy", damaged), "xx"))


def test_classes_that_cannot_be_stored_are_refused(tmp_path):
    doc = rich(1)
    doc.cats["odd"] = object()
    with pytest.raises(CodecError, match="plain, shallow values"):
        formats.write([doc], tmp_path / "a.spacy")
