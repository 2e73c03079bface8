"""Components that run a Hugging Face checkpoint, and pipelines by name."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ... import languages
from ...errors import CodecError
from ...exchange.entries import is_code_for
from ...text.tokens import new_blank
from ..component import Component

_FACTORIES = {"SequenceClassification": "codec_hf_textcat", "QuestionAnswering": "codec_hf_qa"}
_OF_WORDS = ("tagger", "morphologizer", "parser", "senter", "trainable_lemmatizer")


class Wrapper(Component):
    """Subclasses are factories. They name a transformers `head`, and write `label`."""

    head: str
    halves = True  # Whether it runs in bfloat16 where the hardware has that.

    def __init__(
        self, nlp: Language, name: str, model: str, device: str = "auto", batch_size: int = 256
    ) -> None:
        super().__init__(batch_size, device)
        self.model = model

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return pipeline_labels(f"hf:{self.model}")

    def load(self) -> tuple[Any, Any]:
        """The tokenizer and the model."""
        from ...models.loading import load_with_head

        return load_with_head(self.model, self.head, self.device)

    @cached_property
    def _budget(self) -> Any:
        from ...models.batches import TokenBudget

        _, model = self.load()
        return TokenBudget(model.device, 4 * 24 * model.config.hidden_size)

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in self.batches(docs, batch_size):
            self.label(batch)
            yield from batch

    def label(self, docs: list[Doc]) -> None:
        raise NotImplementedError

    def run(self, rows: list[dict[str, list[int]]], read: Callable[[Any], Any]) -> list[Any]:
        """What `read` takes from the model's output, for each row of inputs."""
        import torch

        from ...models.batches import map_batches
        from ...models.hardware import has_bfloat16

        tokenizer, model = self.load()
        halve = self.halves and has_bfloat16(model.device)

        def predict(batch: list[dict[str, list[int]]]) -> list[Any]:
            inputs = tokenizer.pad(batch, return_tensors="pt").to(model.device)
            with torch.inference_mode(), torch.autocast(model.device.type, torch.bfloat16, halve):
                return list(read(model(**inputs)).float().cpu())

        return map_batches(predict, rows, lambda row: len(row["input_ids"]), self._budget)


def load_pipeline(name: str, lang: str | None, device: str = "auto") -> Language:
    """Open a spaCy pipeline, or a transformers model as `hf:NAME`, to read text in `lang`."""
    if name.startswith("hf:"):
        nlp = new_blank(lang or "xx")
        nlp.meta["hf"] = name
        config = {"model": name[3:], "device": device}
        component: Any = nlp.add_pipe(_factory_for(name[3:]), config=config)
        component.load()
        return nlp
    try:
        nlp = spacy.load(name)
    except (OSError, ValueError) as error:
        raise CodecError(
            f"Cannot load the spaCy pipeline {name!r}: {str(error).strip().splitlines()[0]}\n"
            "Install it, give its folder, or name a Hugging Face token classifier as hf:NAME."
        ) from None
    own = str(nlp.lang)
    if lang and own not in ("xx", "mul") and not is_code_for(own, languages.short(lang)):
        raise CodecError(
            f"The pipeline {name!r} is for {own!r}, but would read text in {lang!r}. Use another, "
            "or name its language: --from, or for annotating --nlp-lang (`pipeline_lang`)."
        )
    return nlp


def pipeline_labels(name: str) -> tuple[str, ...]:
    """Those of its spans and classes, from its description alone. None if that is out of reach."""
    with suppress(OSError, ValueError):
        if name.startswith("hf:"):
            return _labels_of(name[3:])
        meta = spacy.util.get_model_meta(
            spacy.util.get_package_path(name) if spacy.util.is_package(name) else name
        )
        own = meta.get("labels", {})
        kept = (labels for pipe, labels in own.items() if pipe not in _OF_WORDS)
        return tuple(sorted({label for labels in kept for label in labels}))
    return ()


def _labels_of(model: str) -> tuple[str, ...]:
    from transformers import AutoConfig

    from ...models.loading import pretrained

    names = pretrained(AutoConfig, model, "nlp").id2label.values()
    if (factory := _factory_for(model)) == "codec_hf_ner":
        names = {re.sub("^.[-_]", "", tag) for tag in names} - {"O"}
    return () if factory == "codec_hf_qa" else tuple(sorted(names))


def describe_pipeline(nlp: Language) -> str:
    return nlp.meta.get("hf") or "{lang}_{name} {version}".format_map(nlp.meta)


def _factory_for(model: str) -> str:
    from transformers import AutoConfig

    from ...models.loading import pretrained

    saved = " ".join(pretrained(AutoConfig, model, "nlp").architectures or ())
    return next((name for head, name in _FACTORIES.items() if head in saved), "codec_hf_ner")
