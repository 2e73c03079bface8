"""No Vocab of ours grows with the corpus, and Docs that are collected share one."""

from itertools import islice

import pytest
import spacy
from runner.cheap import project, run_one, write_corpus
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.util import minibatch

from spacy_codec import formats
from spacy_codec.pipeline.docs import apply_policy
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.runner.shards import Shard
from spacy_codec.runner.steps import Tag
from spacy_codec.settings import Settings
from spacy_codec.text import tokens

STALE, COUNT = 200, 600


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(tokens, "MAX_STALE_STRINGS", STALE)
    monkeypatch.setattr(tokens, "_shared", {})
    monkeypatch.setattr(tokens, "blank", tokens.renewing(tokens.new_blank))


@pytest.fixture(params=["conll", "projected"])
def stream(request, tmp_path):
    path = write_corpus(tmp_path / "en.conll", COUNT)
    if request.param == "projected":
        return lambda: map(project, formats.read(path, "en"))
    return lambda: formats.read(path, "en")


def test_a_stream_leaves_a_bounded_vocab_and_valid_docs(stream):
    kept, sizes = [], []
    for number, doc in enumerate(stream()):
        sizes.append(len(doc.vocab.strings))
        kept += [doc] * (number % 400 == 0)
    assert max(sizes) < 1.5 * STALE
    [*copies] = DocBin(docs=kept).get_docs(spacy.blank("xx").vocab)
    assert [doc[2].lower_ for doc in copies] == [f"n{n}" for n in range(1, COUNT, 400)]
    assert Example(kept[0], kept[0].copy()).get_aligned_ner()[0] == "U-PER"
    moved = [Doc(kept[0].vocab).from_bytes(doc.to_bytes()) for doc in kept]
    assert len(Doc.from_docs(moved, exclude=["user_data"])) == 3 * len(kept)


def test_docs_that_are_collected_can_be_joined_whatever_came_before(stream):
    for batch in minibatch(stream(), 35):
        assert len({doc.vocab for doc in batch}) == 1
    assert len(Doc.from_docs(list(stream()), exclude=["user_data"])) == 3 * COUNT
    assert len(Doc.from_docs(list(islice(stream(), 0, None, 10)), exclude=["user_data"])) == 180


def test_the_tokenizer_forgets():
    first = len(tokens.blank("xx").vocab.strings)
    for number in range(COUNT):
        assert len(tokens.tokenize(f"n{number}!", "xx")) == 2
        assert len(tokens.blank("xx").vocab.strings) <= first + STALE


def test_a_run_keeps_only_a_shards_words(tmp_path, monkeypatch):
    sizes, add = [], DocBin.add
    monkeypatch.setattr(
        DocBin, "add", lambda self, doc: (sizes.append(len(doc.vocab.strings)), add(self, doc))
    )
    run_one(write_corpus(tmp_path / "en.conll", COUNT), tmp_path / "de.spacy", shard_size=20)
    assert max(sizes) < 2 * STALE


def test_a_runs_tagger_forgets(tmp_path):
    spacy.blank("xx").to_disk(tmp_path / "nlp")
    step = Tag(str(tmp_path / "nlp"), Settings(source_lang="en", target_lang="de"))
    first = len(step.nlp.vocab.strings)
    for batch in minibatch(formats.read(write_corpus(tmp_path / "en.conll", COUNT), "en"), 50):
        step(Shard.from_docs(list(enumerate(batch)), None, with_docbin=True))
        assert len(step.nlp.vocab.strings) <= first + STALE


def test_a_cut_doc_keeps_lemmas_from_another_vocab():
    words, ents = ["a", "b"], ["B-LOST", "O"]
    source = Doc(spacy.blank("en").vocab, words, ents=ents, sent_starts=[True, True])
    doc = Doc(spacy.blank("de").vocab).from_bytes(project(source).to_bytes())
    doc[1].lemma_ = "unheard-of"
    assert apply_policy(doc, projection_of(doc), "drop")[0].lemma_ == "unheard-of"


def test_the_bare_vocabs_of_a_run_reach_no_user(tmp_path):
    source = write_corpus(tmp_path / "en.conll", 3)
    run_one(source, tmp_path / "de.spacy")
    written = DocBin().from_disk(tmp_path / "de.spacy").get_docs(spacy.blank("de").vocab)
    docs = [*written, *formats.read(tmp_path / "de.spacy", "de"), *formats.read(source, "en")]
    assert len(docs) == 9
    assert all(token.norm_ == token.text.lower() and token.shape_ for doc in docs for token in doc)
