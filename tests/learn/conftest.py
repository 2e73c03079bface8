import pytest
import torch
import transformers
from learn.records import LINES, write
from review.guesses import codec

from spacy_codec.learn import training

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
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "BATCH_SUBWORDS", 128)


@pytest.fixture
def train(encoder):
    """Runs the command, by default on a few sentences with people and places."""
    write("train.jsonl", LINES)

    def run(options="", exit_code=0, files="train.jsonl", lang="sw", output="out"):
        own = "" if "--encoder" in options else f"--encoder {encoder}"
        return codec(f"train {files} {output} --lang {lang} {own} {options}", exit_code)

    return run
