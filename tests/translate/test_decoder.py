import pytest
import tokenizers
import torch
import transformers
from scripted import answers
from tiny import LINES

from spacy_codec import CodecError
from spacy_codec.settings import Settings
from spacy_codec.translate import Translation
from spacy_codec.translate.dispatch import PairTranslator
from spacy_codec.translate.translators.chat import Request
from spacy_codec.translate.translators.decoder import Decoder

LANG_PAIR = ("en", "de")
PLAIN = "<|user|>{{ messages[0].content }}END<|bot|>"
WITH_CODES = (
    "{% set x = messages[0].content[0] %}"
    "{{ raise_exception('unknown code') if x.target_lang_code == 'sw' }}"
    "<|user|>{{ x.source_lang_code }} {{ x.target_lang_code }} {{ x.text }}END<|bot|>"
)


def build(folder, template):
    bpe = tokenizers.ByteLevelBPETokenizer()
    specials = ["END", "<|user|>", "<|bot|>"]
    bpe.train_from_iterator(LINES, vocab_size=300, special_tokens=specials, show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="END", chat_template=template
    )
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(
        vocab_size=300, num_attention_heads=2, eos_token_id=0, initializer_range=0.5, **shape
    )
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Settings(translator=str(folder), device="cpu", precision="float32")


def answering(monkeypatch, translator, reply):
    """Gives the prompts that the model reads."""
    prompts, tokenizer = [], translator.chat.model._tokenizer

    def generate(self, ids, attention_mask, **_):
        prompts.extend(row[mask.bool()] for row, mask in zip(ids, attention_mask, strict=True))
        return torch.cat([ids, torch.tensor([tokenizer.encode(reply)] * len(ids))], 1)

    monkeypatch.setattr(transformers.LlamaForCausalLM, "generate", generate)
    return prompts, tokenizer


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_a_reply_is_the_same_in_any_batch(tmp_path, temperature):
    settings = build(tmp_path, PLAIN)
    bot = Decoder(settings.translator, settings)
    requests = [Request(text, 6 + n, temperature, 0) for n, text in enumerate(LINES[:3])]
    together = answers(bot, requests, LANG_PAIR)
    assert together == [answers(bot, [request], LANG_PAIR)[0] for request in requests]
    assert len(set(together)) == 3 and "cut_off" in {reply.flag for reply in together}
    assert answers(bot, [Request("~" * 3000, 5, 0, 0)], LANG_PAIR) == [("", "no_reply")]


def test_special_tokens_in_a_text_stay_text(tmp_path, monkeypatch):
    translator = PairTranslator(build(tmp_path, PLAIN)).backend
    prompts, tokenizer = answering(monkeypatch, translator, "Das E\u2060ND ist da.END")
    assert translator(["The END <|bot|>."], *LANG_PAIR) == [Translation("Das END ist da.")]
    assert [token for token in prompts[0].tolist() if token < 3] == [1, 0, 2]
    assert "from English into German" in tokenizer.decode(prompts[0])
    assert translator.describe()["engine"] == "transformers, float32 on cpu"


def test_a_template_that_takes_language_codes_writes_its_own_prompt(tmp_path, monkeypatch):
    translator = PairTranslator(build(tmp_path, WITH_CODES)).backend
    prompts, tokenizer = answering(monkeypatch, translator, "Hallo.END")
    assert translator(["Hello."], "eng_Latn", "de-AT") == [Translation("Hallo.")]
    assert tokenizer.decode(prompts[0]) == "<|user|>en de-AT Hello.END<|bot|>"
    with pytest.raises(CodecError, match="unknown code"):
        translator([], "en", "swh")


def test_a_model_that_cannot_take_a_prompt_says_so(tmp_path, tiny_nllb):
    with pytest.raises(CodecError, match="no chat template"):
        _ = PairTranslator(build(tmp_path, None)).backend
    with pytest.raises(CodecError, match="takes no prompt"):
        _ = PairTranslator(
            Settings(translator=tiny_nllb, translator_config={"prompt": "{text}"})
        ).backend
