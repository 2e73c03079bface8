import json
from unicodedata import normalize

import pytest

from spacy_codec import formats

TEXT = "Über Jahre fuhr José für Siemens nach Köln."
NAMES = ["José", "Siemens", "Köln"]


@pytest.mark.parametrize("counted", ["NFC", "NFD"])
@pytest.mark.parametrize("layout", ["prodigy", "squad"])
def test_decomposed_text_is_read_whichever_way_its_offsets_count(tmp_path, counted, layout):
    text, names = normalize(counted, TEXT), [normalize(counted, name) for name in NAMES]
    found = [(text.index(name), name) for name in names]
    spans = [{"start": at, "end": at + len(name), "label": "X"} for at, name in found]
    answers = [{"answer_start": at, "text": name} for at, name in found]
    paragraph = {"context": text, "qas": [{"id": "q", "question": "Wer?", "answers": answers}]}
    records = {
        "prodigy": {"text": text, "spans": spans},
        "squad": {"data": [{"paragraphs": [paragraph]}]},
    }
    path = tmp_path / "file.json"
    path.write_text(normalize("NFD", json.dumps(records[layout], ensure_ascii=False)), "utf-8")
    [doc] = formats.read(path, "de")
    assert doc.text == normalize("NFD", TEXT)
    assert [normalize("NFC", span.text) for span in doc.ents or doc.spans["answers"]] == NAMES
