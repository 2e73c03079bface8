"""Components that run a Hugging Face checkpoint, and loading the pipeline that `--nlp` names."""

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
from ...settings import Settings
from ...text.tokens import new_blank
from ..component import Component

_FACTORIES = {"SequenceClassification": "codec_hf_textcat", "QuestionAnswering": "codec_hf_qa"}
_TOKEN_LEVEL_PIPES = ("tagger", "morphologizer", "parser", "senter", "trainable_lemmatizer")


class HubComponent(Component):
    """The base of the `codec_hf_*` factories, which name a transformers `head` and `annotate`."""

    head: str

    def __init__(
        self,
        nlp: Language,
        name: str,
        model: str,
        device: str = "auto",
        batch_size: int = 256,
        precision: Any = "auto",
    ) -> None:
        super().__init__(batch_size, device)
        self.model = model
        self.precision = Settings(precision=precision).precision  # This validates it.

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return pipeline_labels(f"hf:{self.model}")

    def load(self) -> tuple[Any, Any]:
        """Return the tokenizer and the model, loading them on first use."""
        from ...models.task_heads import load_with_head

        return load_with_head(self.model, self.head, self.device, self.precision)

    @cached_property
    def _budget(self) -> Any:
        from ...models.batches import TokenBudget

        _, model = self.load()
        return TokenBudget(model.device, 4 * 24 * model.config.hidden_size, 1024)

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in self.batches(docs, batch_size):
            self.annotate(batch)
            yield from batch

    def annotate(self, docs: list[Doc]) -> None:
        raise NotImplementedError

    def windows(self, *texts: list[Any], **options: Any) -> Any:
        """Tokenise texts into windows that fit the model, and overlap by a quarter."""
        tokenizer, _ = self.load()
        stride = tokenizer.model_max_length // 4
        return tokenizer(*texts, stride=stride, return_overflowing_tokens=True, **options)

    def run(self, rows: list[dict[str, list[int]]], read: Callable[[Any], Any]) -> list[Any]:
        """Run the model in length-sorted batches, and return each row of `read(output)`."""
        import torch

        from ...models.batches import map_batches

        tokenizer, model = self.load()

        @torch.inference_mode()
        def predict(batch: list[dict[str, list[int]]]) -> list[Any]:
            inputs = tokenizer.pad(batch, return_tensors="pt").to(model.device)
            return list(read(model(**inputs)).float().cpu())

        return map_batches(predict, rows, lambda row: len(row["input_ids"]), self._budget)


def load_pipeline(
    name: str, lang: str | None, device: str = "auto", precision: str = "auto"
) -> Language:
    """Open a spaCy pipeline, or a transformers model as `hf:NAME`, to read text in `lang`."""
    if name.startswith("hf:"):
        nlp = new_blank(lang or "xx")
        nlp.meta["hf"] = name
        config = {"model": name[3:], "device": device, "precision": precision}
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
    pipeline_lang = str(nlp.lang)
    is_multilingual = pipeline_lang in ("xx", "mul")
    if lang and not is_multilingual and not is_code_for(pipeline_lang, languages.short(lang)):
        raise CodecError(
            f"The pipeline {name!r} is for {pipeline_lang!r}, but would read text in {lang!r}. "
            "Use another, or name its language: --from, or for annotating --nlp-lang "
            "(`pipeline_lang`)."
        )
    return nlp


def pipeline_labels(name: str) -> tuple[str, ...]:
    """Return a pipeline's span and class labels without loading it, or none if it is missing."""
    with suppress(OSError, ValueError):
        if name.startswith("hf:"):
            return _labels_of(name[3:])
        meta = spacy.util.get_model_meta(
            spacy.util.get_package_path(name) if spacy.util.is_package(name) else name
        )
        by_pipe = meta.get("labels", {})
        kept = (labels for pipe, labels in by_pipe.items() if pipe not in _TOKEN_LEVEL_PIPES)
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
    """Return the name of the component that suits a checkpoint's architecture."""
    from transformers import AutoConfig

    from ...models.loading import pretrained

    saved = " ".join(pretrained(AutoConfig, model, "nlp").architectures or ())
    return next((name for head, name in _FACTORIES.items() if head in saved), "codec_hf_ner")
