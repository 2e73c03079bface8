"""`codec_hf_textcat` and `codec_hf_qa`: transformers classifiers and extractive readers.

Both read a Doc's further texts, a hypothesis or questions, from `doc._.codec_fields`.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import CodecError
from .component import Component

ANSWERS, ANSWER = "answers", "ANSWER"  # The span group and the label, as SQuAD files are read.
LONGEST_ANSWER, LONGEST_QUESTION = 30, 64  # In subwords.
_SETTINGS = {"device": "auto", "batch_size": 256}


@Language.factory(
    "codec_hf_textcat",
    default_config={"model": "facebook/bart-large-mnli", **_SETTINGS},
    assigns=["doc.cats"],
)
def make_classifier(nlp: Language, name: str, model: str, device: str, batch_size: int) -> "Task":
    return Classifier(model, device, batch_size)


@Language.factory(
    "codec_hf_qa",
    default_config={"model": "distilbert/distilbert-base-cased-distilled-squad", **_SETTINGS},
    assigns=["doc.spans"],
)
def make_reader(nlp: Language, name: str, model: str, device: str, batch_size: int) -> "Task":
    return Reader(model, device, batch_size)


def factory_for(model: str) -> str | None:
    """The factory that runs a checkpoint, if it is one of these two kinds."""
    from transformers import AutoConfig

    from ..models.loading import pretrained

    kinds = {Classifier.head: "codec_hf_textcat", Reader.head: "codec_hf_qa"}
    saved = " ".join(pretrained(AutoConfig, model, "nlp").architectures or ())
    return next((factory for head, factory in kinds.items() if head in saved), None)


@cache
def _load(name: str, head: str, device: str) -> tuple[Any, Any]:
    import transformers

    from ..models.hardware import choose_device
    from ..models.loading import pretrained

    kind = getattr(transformers, f"AutoModel{head}")
    model, found = pretrained(kind, name, "nlp", output_loading_info=True)
    if found["missing_keys"]:
        raise CodecError(f"{name} lacks trained weights for this task. Name a model {head}.")
    tokenizer = pretrained(transformers.AutoTokenizer, name, "nlp", split_special_tokens=True)
    tokenizer.model_max_length = min(tokenizer.model_max_length, 512)
    tokenizer.padding_side = "right"
    return tokenizer, model.to(choose_device(device)).eval()


class Task(Component):
    """Subclasses name a transformers `head`, and write `label`."""

    head: str

    def __init__(self, model: str, device: str, batch_size: int) -> None:
        super().__init__(batch_size)
        self.model, self.device = model, device

    def load(self) -> tuple[Any, Any]:
        """The tokenizer and the model."""
        return _load(self.model, self.head, self.device)

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in self.batches(docs, batch_size):
            self.label(batch)
            yield from batch

    def label(self, docs: list[Doc]) -> None:
        raise NotImplementedError

    def run(self, rows: list[dict[str, list[int]]], read: Callable[[Any], Any]) -> list[Any]:
        """What `read` takes from the model's output, for each row of inputs."""
        import torch

        from ..models.batches import map_batches
        from ..models.hardware import has_bfloat16

        tokenizer, model = self.load()
        halve = has_bfloat16(model.device)

        def predict(batch: list[dict[str, list[int]]]) -> list[Any]:
            inputs = tokenizer.pad(batch, return_tensors="pt").to(model.device)
            with torch.inference_mode(), torch.autocast(model.device.type, torch.bfloat16, halve):
                return list(read(model(**inputs)).float().cpu())

        return map_batches(predict, rows, lambda row: len(row["input_ids"]), 2048)


class Classifier(Task):
    """Sets `doc.cats` from a text or a pair of texts. What does not fit the model is not read."""

    head = "ForSequenceClassification"

    def label(self, docs: list[Doc]) -> None:
        tokenizer, model = self.load()
        rows = []
        for doc in docs:
            others = doc._.codec_fields or {}
            if len(others) > 1:
                raise CodecError(
                    f"{self.model} reads one text or a pair, and a record has {len(others) + 1}. "
                    "Name one or two with --fields."
                )
            rows.append(dict(tokenizer(doc.text, *others.values(), truncation=True)))
        config = model.config
        independent = config.problem_type == "multi_label_classification" or config.num_labels == 1
        for doc, logits in zip(docs, self.run(rows, lambda out: out.logits), strict=True):
            scores = logits.sigmoid() if independent else logits.softmax(0)
            doc.cats = {config.id2label[n]: score for n, score in enumerate(scores.tolist())}


class Reader(Task):
    """Puts each question's best answer in `doc.spans["answers"]`, with its name as `id_`."""

    head = "ForQuestionAnswering"

    def label(self, docs: list[Doc]) -> None:
        import torch

        tokenizer, _ = self.load()
        rows, places = [], []
        for number, doc in enumerate(docs):
            doc.spans[ANSWERS] = []
            for name, question in (doc._.codec_fields or {}).items():
                for row, offsets in _windows(tokenizer, question, doc.text):
                    rows.append(row)
                    places.append((number, name, offsets))
        found = self.run(rows, lambda out: torch.stack([out.start_logits, out.end_logits], 1))
        best: dict[tuple[int, str], tuple[float, int, int]] = {}
        for (number, name, offsets), logits in zip(places, found, strict=True):
            at = torch.tensor(list(offsets))
            scores, lengths = logits[0, at, None] + logits[1, at], at - at[:, None]
            scores[(lengths < 0) | (lengths >= LONGEST_ANSWER)] = -torch.inf
            first, last = (int(at[n]) for n in divmod(int(scores.argmax()), len(at)))
            answer = (float(scores.max()), offsets[first][0], offsets[last][1])
            best[number, name] = max(answer, best.get((number, name), answer))
        for (number, name), (_, start, end) in best.items():
            doc = docs[number]
            if span := doc.char_span(start, end, ANSWER, alignment_mode="expand", span_id=name):
                doc.spans[ANSWERS].append(span)


def _windows(tokenizer: Any, question: str, context: str) -> Iterator[tuple[dict, dict]]:
    """Model inputs that overlap, each with its context tokens' character ranges by position."""
    words = tokenizer(
        question, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )
    kept = words.offset_mapping[:LONGEST_QUESTION]
    windows = tokenizer(
        [question[: kept[-1][1]] if kept else ""],
        [context],
        truncation="only_second",
        stride=tokenizer.model_max_length // 4,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    for n, ranges in enumerate(windows.offset_mapping):
        if offsets := {at: ranges[at] for at, side in enumerate(windows.sequence_ids(n)) if side}:
            yield {key: windows[key][n] for key in tokenizer.model_input_names}, offsets
