"""Tiny random checkpoints of each family's real classes."""

import io
import json
from pathlib import Path

import sentencepiece
import tokenizers
import torch
import transformers
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"  # A small real one.
FAMILIES = ["nllb", "m2m100", "mbart50", "marian", "t5", "flan", "madlad"]
LINES = [
    "The train left Berlin at noon, and [ Anna Weber ] waved (twice).",
    "Only France and [ Britain ] backed the proposal in 1987; why?",
    "Der Zug verließ [ Berlin ] am Mittag, und Anna Weber winkte!",
    "Nur [ Frankreich ] und Großbritannien unterstützten den Vorschlag.",
    "translate English to German: Jambo, quick brown foxes vex Zoe's lazy dog - 0 2 3 4 5 6.",
    'ABCDEFGHIJKLMNOPQRSTUVWXYZ [x] "q" 我 住在北京和上海。',
] * 20
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
SHAPE = {
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 64,
    "scale_embedding": True,
    "init_std": 0.2,
    "decoder_start_token_id": 2,
}


def build(family, folder):
    """Save a checkpoint into `folder`, and return the folder's name."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer, config = globals()[family](folder)
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    with torch.no_grad():
        for name, values in [*model.named_parameters(), *model.named_buffers()]:
            if "bias" in name or "norm" in name:  # Their neutral starting values hide mistakes.
                values += 0.1 * torch.randn_like(values)
        if family == "marian":  # As in every real one, the decoder starts from zeros.
            model.get_input_embeddings().weight[config.pad_token_id] = 0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def bert(folder, layers, dtype=torch.float32):
    """Save a random encoder with a real tokenizer into `folder`, and return that."""
    tokenizer = transformers.AutoTokenizer.from_pretrained("dslim/bert-base-NER")
    shape = {"hidden_size": 12, "intermediate_size": 12, "num_hidden_layers": layers}
    config = transformers.BertConfig(vocab_size=len(tokenizer), **shape)
    transformers.BertModel(config).to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _pieces(folder, kind):
    data = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_writer=data,
        model_type=kind,
        vocab_size=200,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    (folder / "spm.model").write_bytes(data.getvalue())
    model = sentencepiece.SentencePieceProcessor(model_proto=data.getvalue())
    return [(model.id_to_piece(i), model.get_score(i)) for i in range(3, len(model))]


def _vocab_file(folder, tokens):
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    return str(folder / "vocab.json")


def nllb(folder, codes=NLLB_CODES, first_code=0):
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    bpe.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=260, special_tokens=SPECIALS, show_progress=False
    )
    bpe.train_from_iterator(LINES, trainer)
    trained = json.loads(bpe.to_str())["model"]
    vocab, merges = trained["vocab"], [tuple(pair) for pair in trained["merges"]]
    filler = [f"▁{index}#" for index in range(len(vocab), first_code)]
    for token in [*filler, *codes, "<mask>"]:
        vocab[token] = len(vocab)
    tokenizer = transformers.NllbTokenizer(vocab, merges, extra_special_tokens=codes)
    return tokenizer, transformers.M2M100Config(vocab_size=len(tokenizer) + 2, **SHAPE)


def m2m100(folder):
    vocab = _vocab_file(folder, SPECIALS + [piece for piece, _ in _pieces(folder, "bpe")])
    codes = [f"__{code}__" for code in M2M_CODES["m2m100"]]
    tokenizer = transformers.M2M100Tokenizer(
        vocab, str(folder / "spm.model"), additional_special_tokens=codes
    )
    return tokenizer, transformers.M2M100Config(vocab_size=tokenizer.vocab_size + 108, **SHAPE)


def mbart50(folder):
    vocab = [("<unk>", 0.0), ("<s>", 0.0), ("</s>", 0.0), *_pieces(folder, "unigram")]
    tokenizer = transformers.MBart50Tokenizer(vocab=vocab)
    return tokenizer, transformers.MBartConfig(vocab_size=len(tokenizer), **SHAPE)


def marian(folder, tags=()):
    tokens = ["</s>", "<unk>", *(piece for piece, _ in _pieces(folder, "unigram")), *tags, "<pad>"]
    spm, pad = str(folder / "spm.model"), len(tokens) - 1
    tokenizer = transformers.MarianTokenizer(
        spm, spm, _vocab_file(folder, tokens), source_lang="en", target_lang="de"
    )
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    ids["max_position_embeddings"] = 512
    config = transformers.MarianConfig(
        vocab_size=len(tokens), forced_eos_token_id=0, activation_function="swish", **SHAPE | ids
    )
    return tokenizer, config


def t5(folder, tags=(), **changes):
    vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *_pieces(folder, "unigram")]
    tokenizer = transformers.T5Tokenizer(vocab=vocab + [(tag, 0.0) for tag in tags], extra_ids=0)
    shape = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 2}
    config = transformers.T5Config(
        vocab_size=len(tokenizer), decoder_start_token_id=0, **shape, **changes
    )
    return tokenizer, config


def flan(folder):
    return t5(folder, feed_forward_proj="gated-gelu", tie_word_embeddings=False)


def madlad(folder, tags=("<2en>", "<2de>", "<2zh_Hant>", "<2translate>")):
    return t5(folder, tags, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
