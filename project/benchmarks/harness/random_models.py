"""Random checkpoints of the real models' shapes, and sentences for them."""

import random
import string
from itertools import islice, product
from pathlib import Path

import torch
import transformers
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from spacy_codec.text.texts import SentencePair
from spacy_codec.text.words import find_words

LETTERS = string.ascii_letters + string.digits + "[].,"
TARGET_TOKENS = 53


def nllb_config(layers: int = 12, width: int = 1024) -> transformers.M2M100Config:
    """Return the config of an NLLB model, by default NLLB-600M."""
    sizes = {"layers": layers, "ffn_dim": 4 * width}
    sides = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    return transformers.M2M100Config(vocab_size=256206, d_model=width, **sides)


def labse_config() -> transformers.BertConfig:
    return transformers.BertConfig(vocab_size=501153)


def build(folder: Path) -> None:
    """Save random models as `model`, in NLLB's format, and `encoder`. Each letter is a token."""
    unused = [chr(0x4E00 + n) for n in range(710)]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *LETTERS, *unused]
    merges = [("▁", letter) for letter in LETTERS]
    merges += islice(product(unused, unused), 256001 - len(pieces) - len(merges))
    pieces += [*map("".join, merges), *FAIRSEQ_LANGUAGE_CODES, "<mask>"]
    transformers.NllbTokenizer(_numbered(pieces), merges).save_pretrained(folder / "model")
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(nllb_config())
    model.config.save_pretrained(folder / "model")
    torch.save(model.state_dict(), folder / "model" / "pytorch_model.bin")

    config = labse_config()
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *(f"##{c}" for c in LETTERS)]
    pieces += map("".join, islice(product(unused, unused), config.vocab_size - len(pieces)))
    transformers.BertTokenizer(_numbered(pieces)).save_pretrained(folder / "encoder")
    transformers.logging.disable_progress_bar()
    transformers.BertModel(config).save_pretrained(folder / "encoder")


def workload(count: int) -> list[SentencePair]:
    """Return pairs of about 45 and 53 tokens, each with two spans of two words."""
    rng, pairs = random.Random(0), []

    def sentence(words: int) -> str:
        letters = (rng.choices(string.ascii_lowercase, k=rng.randint(1, 2)) for _ in range(words))
        return " ".join(map("".join, letters))

    for _ in range(count):
        source, target = sentence(30), sentence(35)
        words = find_words(source)
        spans = [(words[n][0], words[n + 1][1]) for n in (rng.randrange(13), rng.randrange(15, 29))]
        pairs.append(SentencePair(source, spans, target, find_words(target)))
    return pairs


def _numbered(pieces: list[str]) -> dict[str, int]:
    return {piece: index for index, piece in enumerate(pieces)}
