from dataclasses import replace

import pytest
import torch
import transformers

from spacy_codec.tagger import recipe

LETTERS = [chr(n) for n in (*range(33, 127), *range(0xE01, 0xE50))]
WORDS = "Ann Bob Eve Max Rome Oslo Lima Dutch Bank of saw left in met the and".split()  # noqa: SIM905


@pytest.fixture(scope="session")
def tokenizer():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *LETTERS]
    pieces += [f"##{letter}" for letter in LETTERS]
    vocab = {piece: number for number, piece in enumerate(pieces)}
    return transformers.BertTokenizer(vocab=vocab, do_lower_case=False)


@pytest.fixture(scope="session")
def encoder(tokenizer, tmp_path_factory):
    """Random, and in float16 as mDeBERTa is. It can learn a few words by heart."""
    folder = tmp_path_factory.mktemp("encoder")
    shape = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 2}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(tokenizer), num_attention_heads=2, **shape)
    model = transformers.BertModel(config)
    model.embeddings.position_embeddings.weight.data.zero_()
    model.half().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\nA model.\n")
    return str(folder)


@pytest.fixture(autouse=True)
def quick(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, steps in (("CORPUS", 80), ("TEXT", 10), ("GOLD", 60)):
        pacing = replace(getattr(recipe, name), least=steps, most=steps, rate=3e-3, subwords=128)
        monkeypatch.setattr(recipe, name, pacing)
