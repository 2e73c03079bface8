"""`hf:NAME`, on a real token classifier."""

import pytest
import spacy
import transformers
from spacy.tokens import Doc

from spacy_codec import CodecError
from spacy_codec.models.quantization import Int8Linear
from spacy_codec.models.task_heads import load_with_head
from spacy_codec.pipeline.hf import load_pipeline
from spacy_codec.pipeline.hf.tagger import _entities
from spacy_codec.text.tokens import blank


@pytest.fixture(scope="module")
def nlp():
    return load_pipeline("hf:dslim/bert-base-NER", "en")


def entities(spans):
    return [(span.text, span.label_) for span in spans]


def test_texts_and_tokenised_docs_are_tagged_on_their_own_tokens(nlp):
    tokenised = Doc(nlp.vocab, ["Angela Merkel", "flew", "to", "New", "York", "\u200b", "."])
    docs = list(nlp.pipe(["", " \n", "Maria  Keller works for Siemens [SEP] 🎉", tokenised]))
    assert [entities(doc.ents) for doc in docs] == [
        [],
        [],
        [("Maria  Keller", "PER"), ("Siemens", "ORG")],
        [("Angela Merkel", "PER"), ("New York", "LOC")],
    ]
    assert len(docs[-1]) == 7


def test_a_doc_longer_than_the_model_is_tagged_to_its_end(nlp):
    doc = nlp("She lives in Paris, and it rains there on most days of the year. " * 36)
    assert entities(doc.ents) == [("Paris", "LOC")] * 36


@pytest.mark.parametrize(
    "tags", ["B-X I-X B-X O I-Y", "B-X E-X S-X O S-Y", "B_X L_X U_X O U_Y", "I-X I-X B-X O Y"]
)
def test_every_tag_scheme_is_read(tags):
    spans = _entities(Doc(blank("en").vocab, list("abcde")), dict(enumerate(tags.split())))
    assert entities(spans) == [("a b", "X"), ("c", "X"), ("e", "Y")]


def test_what_is_no_tagger_is_refused(tmp_path):
    config = transformers.BertConfig(vocab_size=9, hidden_size=12, num_hidden_layers=1)
    transformers.BertModel(config).save_pretrained(tmp_path)
    with pytest.raises(CodecError, match="lacks trained weights"):
        load_pipeline(f"hf:{tmp_path}", "en")
    with pytest.raises(CodecError, match="Cannot load the spaCy pipeline"):
        load_pipeline(str(tmp_path), "en")


@pytest.mark.parametrize(
    ("spaces", "tags", "wanted"),
    [
        (False, "B-X O I-X", ["a-b"]),
        (False, "B-X O B-X", ["a", "b"]),
        (False, "X O X", ["a", "b"]),
        (True, "B-X O I-X", ["a", "b"]),
    ],
)
def test_a_hyphen_does_not_end_a_name_that_goes_on(spaces, tags, wanted):
    doc = Doc(blank("en").vocab, list("a-b"), [spaces] * 3)
    assert [span.text for span in _entities(doc, dict(enumerate(tags.split())))] == wanted


@pytest.mark.parametrize(
    ("own", "same", "other"),
    [("en", "eng_Latn", "de"), ("nb", "no", "nn"), ("zh", "zho_Hant", "ja"), ("cs", "CS-cz", "sk")],
)
def test_a_pipeline_must_be_in_the_texts_language(tmp_path, own, same, other):
    spacy.blank(own).to_disk(tmp_path)
    assert load_pipeline(str(tmp_path), same).lang == own
    with pytest.raises(CodecError, match=f"is for '{own}', but would read text in '{other}'"):
        load_pipeline(str(tmp_path), other)


def test_a_multilingual_pipeline_reads_any_language(tmp_path):
    spacy.blank("xx").to_disk(tmp_path)
    assert load_pipeline(str(tmp_path), "sw").lang == "xx"


@pytest.mark.filterwarnings("error:.*unreliable")
@pytest.mark.parametrize("precision", ["int8", "bfloat16", "float32"])
def test_each_precision_finds_the_same_plain_entities(precision):
    doc = load_pipeline("hf:dslim/bert-base-NER", "en", "cpu", precision)("Ada Obi flew to Lagos.")
    assert entities(doc.ents) == [("Ada Obi", "PER"), ("Lagos", "LOC")]


def test_a_model_that_a_lower_precision_breaks_runs_in_float32(monkeypatch):
    monkeypatch.setattr(Int8Linear, "__call__", lambda self, x: x[:, :1] * 0 + self.bias)
    load_with_head.cache_clear()
    with pytest.warns(UserWarning, match="unreliable in int8"):
        nlp = load_pipeline("hf:dslim/bert-base-NER", "en", "cpu", "int8")
    assert entities(nlp("Ada flew to Lagos.").ents) == [("Ada", "PER"), ("Lagos", "LOC")]
    load_with_head.cache_clear()
    with pytest.raises(CodecError, match="precision cannot be 'int4'"):
        load_pipeline("hf:dslim/bert-base-NER", "en", "cpu", "int4")
