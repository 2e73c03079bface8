"""`codec_hf_ner`: entities from a transformers token classifier, on the Doc's own tokens."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc, Span

from ..errors import CodecError
from .component import Component
from .tasks import factory_for
from .tokens import new_blank


@Language.factory(
    "codec_hf_ner",
    default_config={"model": "dslim/bert-base-NER", "device": "auto", "batch_size": 256},
    assigns=["doc.ents"],
)
def make_tagger(nlp: Language, name: str, model: str, device: str, batch_size: int) -> "Tagger":
    return Tagger(model, device, batch_size)


def load_pipeline(name: str, lang: str, device: str = "auto") -> Language:
    """A spaCy pipeline by name or folder, or a transformers model as `hf:NAME`."""
    if name.startswith("hf:"):
        nlp = new_blank(lang)
        nlp.meta["hf"] = name
        factory = factory_for(name[3:]) or "codec_hf_ner"
        component: Any = nlp.add_pipe(factory, config={"model": name[3:], "device": device})
        component.load()
        return nlp
    try:
        return spacy.load(name)
    except (OSError, ValueError) as error:
        raise CodecError(
            f"Cannot load the spaCy pipeline {name!r}: {str(error).strip().splitlines()[0]}\n"
            "Install it, give its folder, or name a Hugging Face token classifier as hf:NAME."
        ) from None


def describe_pipeline(nlp: Language) -> str:
    return nlp.meta.get("hf") or "{lang}_{name} {version}".format_map(nlp.meta)


@cache
def _load(name: str, device: str) -> tuple[Any, Any]:
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    from ..models.hardware import choose_device
    from ..models.loading import pretrained

    model, found = pretrained(
        AutoModelForTokenClassification, name, "nlp", output_loading_info=True
    )
    if any("classifier" in key for key in found["missing_keys"]):
        raise CodecError(f"{name} has no trained token classifier. Try hf:dslim/bert-base-NER.")
    tokenizer = pretrained(AutoTokenizer, name, "nlp", add_prefix_space=True)
    return tokenizer, model.to(choose_device(device)).eval()


class Tagger(Component):
    def __init__(self, model: str, device: str, batch_size: int) -> None:
        super().__init__(batch_size)
        self.model, self.device = model, device

    def load(self) -> tuple[Any, Any]:
        return _load(self.model, self.device)

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in self.batches(docs, batch_size):
            for doc, tags in zip(batch, self._tag(batch), strict=True):
                doc.set_ents(_entities(doc, tags))
                yield doc

    def _tag(self, docs: list[Doc]) -> list[dict[int, str]]:
        """Tag words by their first subwords. A long Doc is read in windows that overlap."""
        import torch

        from ..models.batches import map_batches

        tokenizer, model = self.load()
        limit = min(tokenizer.model_max_length, 512)
        windows = tokenizer(
            [[token.text.strip() for token in doc] or [""] for doc in docs],
            is_split_into_words=True,
            split_special_tokens=True,
            truncation=True,
            max_length=limit,
            stride=limit // 4,
            return_overflowing_tokens=True,
        )

        @torch.inference_mode()
        def predict(rows: list[list[int]]) -> list[list[int]]:
            padded = tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(model.device)
            return model(**padded).logits.argmax(-1).tolist()

        best: list[dict[int, tuple[int, str]]] = [{} for _ in docs]
        for row, labels in enumerate(map_batches(predict, windows.input_ids, len, 2048)):
            words, tags = windows.word_ids(row), best[windows.overflow_to_sample_mapping[row]]
            for at, word in enumerate(words):
                margin = min(at, len(words) - at)  # The window with the most context wins.
                first = word is not None and (at == 0 or word != words[at - 1])
                if first and margin > tags.get(word, (-1,))[0]:
                    tags[word] = (margin, model.config.id2label[labels[at]])
        return [{word: tag for word, (_, tag) in tags.items()} for tags in best]


def _entities(doc: Doc, tags: dict[int, str]) -> list[Span]:
    """Read IOB, BIOES, BILUO or bare tags. White space does not end an entity."""
    spans: list[Span] = []
    open_label = None
    for index, tag in sorted(tags.items()):
        prefix, label = (tag[0], tag[2:]) if tag[1:2] in ("-", "_") else ("I", tag)
        if label == open_label and prefix in "IEL":
            spans[-1] = Span(doc, spans[-1].start, index + 1, label)
        elif tag != "O":
            spans.append(Span(doc, index, index + 1, label))
        open_label = label if tag != "O" and prefix in "BI" else None
    return spans
