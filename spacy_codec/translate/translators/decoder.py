"""A local decoder-only model, prompted through its chat template."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from ...errors import CodecError
from ...models.batches import TokenBudget, map_batches
from ...models.hardware import choose_device, choose_precision, within_memory
from ...models.loading import pretrained, quiet, revision
from ...settings import Settings
from ..checks.postprocess import Reply
from .chat import NO_REPLY, Request, escape_control_tokens, simplify_language
from .sampling import Sampler

MAX_SAMPLED_TOKENS = 512  # The number of random draws that a `Sampler` has for each sentence.

Prompted = tuple[list[int], Request]


class Decoder:
    """A `ChatModel` on this machine. It decodes greedily or samples, and ignores `beams`."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self._device = name, choose_device(settings.device)
        precision = choose_precision(settings.precision, self._device)
        self._precision = "float32" if precision == "int8" else precision
        self._tokenizer = pretrained(transformers.AutoTokenizer, name, "translator")
        if not (template := self._tokenizer.chat_template):
            raise CodecError(
                f"{name} is no encoder-decoder and has no chat template, so it cannot be asked to "
                "translate. Name a translation model, or an instruction-tuned one."
            )
        self.has_own_prompt = "source_lang_code" in str(template)  # As TranslateGemma's does.
        self._revision = revision(name)
        self.identity = [name, self._revision, self._precision]

    def load(self, lang_pair: tuple[str, str]) -> None:
        self._encode("", lang_pair)  # Its template may not know the languages.
        _ = self._module

    def __call__(
        self, requests: Sequence[Request], lang_pair: tuple[str, str]
    ) -> Iterator[dict[Request, Reply]]:
        config = self._module.config.get_text_config()
        max_length = getattr(config, "max_position_embeddings", torch.inf)
        prompted = [(self._encode(request.content, lang_pair), request) for request in requests]
        short_enough = [(ids, request) for ids, request in prompted if len(ids) < max_length]
        found = map_batches(partial(self._generate, max_length), short_enough, _size, self._budget)
        replies = {request: reply for (_, request), reply in zip(short_enough, found, strict=True)}
        yield {request: replies.get(request, Reply("", NO_REPLY)) for request in requests}

    def describe(self) -> dict[str, str]:
        engine = f"transformers, {self._precision} on {self._device}"
        return {"translator": f"{self.name} {self._revision}", "engine": engine}

    @cached_property
    def _module(self) -> Any:
        return _load(self.name, self._revision, self._device, self._precision)

    @cached_property
    def _budget(self) -> TokenBudget:
        """The batch size in tokens. Each token takes a key and a value in every layer."""
        config = self._module.config.get_text_config()
        cost = 2 * config.num_hidden_layers * config.hidden_size * self._module.dtype.itemsize
        return TokenBudget(self._device, cost, 8192, self._precision)

    def _encode(self, text: str, lang_pair: tuple[str, str]) -> list[int]:
        added = self._tokenizer.added_tokens_decoder.values()
        content: Any = escape_control_tokens(text, (each.content for each in added if each.special))
        if self.has_own_prompt:
            source, target = map(simplify_language, lang_pair)
            codes = {"source_lang_code": str(source), "target_lang_code": str(target)}
            content = [{"type": "text", "text": content, **codes}]
        try:
            return self._tokenizer.apply_chat_template(
                [{"role": "user", "content": content}],
                add_generation_prompt=True,
                enable_thinking=False,
                return_dict=False,
            )
        except TemplateError as error:
            raise CodecError(
                f"The chat template of {self.name} takes no request to translate {lang_pair[0]!r} "
                f"into {lang_pair[1]!r}: {error}. Try other codes, or another model."
            ) from None

    @torch.inference_mode()
    def _generate(self, max_length: float, batch: list[Prompted]) -> list[Reply]:
        """Generate the replies to a batch of requests, which share a temperature and a seed."""
        prompts, first = [ids for ids, _ in batch], batch[0][1]
        stops, width = self._stops, max(map(len, prompts))
        ids = torch.tensor([stops[:1] * (width - len(row)) + row for row in prompts])
        mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in prompts])
        limit = min(max(request.limit for _, request in batch), max_length - width)
        processors = transformers.LogitsProcessorList()
        if first.temperature:
            limit = min(limit, MAX_SAMPLED_TOKENS)
            processors.append(partial(_draw, Sampler(prompts, first.temperature, first.seed)))
        with quiet():
            written = self._module.generate(
                ids.to(self._device),
                attention_mask=mask.to(self._device),
                logits_processor=processors,
                max_new_tokens=limit,
                do_sample=False,
                num_beams=1,
                eos_token_id=stops,
                pad_token_id=stops[0],
            )
        rows = written[:, width:].tolist()
        return [self._reply(row[: each.limit]) for row, (_, each) in zip(rows, batch, strict=True)]

    @cached_property
    def _stops(self) -> list[int]:
        named = self._module.generation_config.eos_token_id
        stops = [*(named if isinstance(named, list) else [named]), self._tokenizer.eos_token_id]
        return [token for token in stops if token is not None]

    def _reply(self, ids: list[int]) -> Reply:
        end = next((at for at, token in enumerate(ids) if token in self._stops), None)
        text = self._tokenizer.decode(ids[:end], skip_special_tokens=True)
        return Reply(text, "cut_off" if end is None else None)


@lru_cache(1)  # One copy serves every language pair.
def _load(name: str, revision: str, device: torch.device, precision: str) -> Any:
    with within_memory(name, device):
        module = pretrained(transformers.AutoModelForCausalLM, name, "translator", dtype=precision)
        return module.to(device).eval()


def _size(prompted: Prompted) -> int:
    ids, request = prompted
    return len(ids) + request.limit // 4  # A reply seldom comes near its limit.


def _draw(sampler: Sampler, _: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    """Sample a token for each row, and return scores that allow only that token."""
    drawn = sampler.draw(scores, list(range(len(scores))))
    return torch.full_like(scores, -torch.inf).scatter(1, drawn, 0)
