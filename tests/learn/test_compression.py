"""The parts of an export: its vocabulary, and its packed embeddings."""

from itertools import product
from string import ascii_lowercase

import pytest
import torch
import transformers

from spacy_codec.learn import vocabulary
from spacy_codec.learn.compression import MixedEmbedding
from spacy_codec.learn.examples import Example
from spacy_codec.learn.windows import Subwords

CHARACTERS = [*ascii_lowercase, *"Aжук東"]
# Two languages in one script, which take turns in the order of frequency, and one in another.
OURS, THEIRS = (["".join(x) for x in product(own, repeat=3)] for own in ("bcdefg", "stuvwx"))
WORDS = ["Anna", "жук", *(word for both in zip(OURS, THEIRS, strict=True) for word in both)]
TEXTS = [Example((*OURS[:100], "a" * n)) for n in range(1, 6)]


@pytest.fixture(params=["WordPiece", "Unigram"])
def subwords(request):
    if request.param == "WordPiece":
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CHARACTERS]
        pieces += [*(f"##{letter}" for letter in CHARACTERS), *WORDS]
        vocab = {piece: number for number, piece in enumerate(pieces)}
        tokenizer = transformers.BertTokenizer(vocab=vocab, do_lower_case=False)
    else:
        pieces = ["<s>", "<pad>", "</s>", "<unk>", *(f"▁{x}" for x in WORDS), "▁", *CHARACTERS]
        vocab = [(piece, -1.0) for piece in (*pieces, "<mask>")]
        tokenizer = transformers.XLMRobertaTokenizer(vocab=vocab)
    return Subwords(tokenizer.backend_tokenizer, 512)


def trimmed(subwords, texts):
    pieces = vocabulary.pieces_of(subwords)
    embeddings = torch.randn(len(pieces), 8, generator=torch.Generator().manual_seed(0)) / 5
    embeddings[:, 0] += torch.tensor([1 if x.lstrip("▁") in OURS else -1 for x in pieces])
    common = vocabulary.common_subwords(subwords, texts)
    profile = vocabulary.language_profile(subwords, embeddings, ["sw"], common)
    assert vocabulary.covers(profile, ["sw"]) == bool(texts)
    ids = vocabulary.choose_subwords(subwords, embeddings, ["sw"], common, profile, 280)
    assert len(ids) == 280
    return vocabulary.trimmed(subwords, ids)


def spelled(subwords, word):
    return [subwords.tokenizer.id_to_token(id).strip("#▁") for id in subwords.of([word])[0]]


def test_subwords_are_kept_by_language_and_any_word_is_still_spelled(subwords):
    with_text, without = trimmed(subwords, TEXTS), trimmed(subwords, [])
    assert len(spelled(with_text, OURS[150])) == 1 < len(spelled(with_text, THEIRS[150]))
    assert len(spelled(without, OURS[150])) > 1 == len(spelled(without, THEIRS[10]))
    assert spelled(without, "Anna") == ["Anna"] and len(spelled(without, "жук")) > 1
    for word in ("жук", "東", THEIRS[-1], "unseen"):
        assert "".join(spelled(with_text, word)) == word
    framed = [own.tokenizer.encode("Anna", "bbb").tokens for own in (subwords, without)]
    assert framed[0] == framed[1]


def test_a_word_that_few_records_have_leaves_no_trace(subwords):
    def kept(records):
        secret = [Example((THEIRS[-1],) * 9 + (OURS[n],)) for n in range(records)]
        return vocabulary.pieces_of(trimmed(subwords, TEXTS + secret))

    assert kept(0) == kept(1) == kept(4) != kept(5)


@pytest.mark.parametrize("width", [190, 191])
def test_embeddings_are_as_close_as_their_bits_allow(width):
    table = torch.randn(50, width, generator=torch.Generator().manual_seed(0))
    is_precise = torch.arange(50) % 5 == 1
    found = MixedEmbedding(table + 1, is_precise)(torch.arange(50)[None])[0] - 1
    errors = (found - table).norm(dim=1) / table.norm(dim=1)
    assert errors[is_precise].max() < 0.02 and errors[~is_precise].max() < 0.17
