"""Training and tagging, beside transformers' `Trainer` and `pipeline` on the same encoder.

Each row runs in a process of its own, on the same Swahili sentences, and leaves out loading.
"""

import random
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import spacy
import torch
import transformers
from harness.tables import print_table, spread
from harness.timing import alone, timed

from spacy_codec import formats
from spacy_codec.learn import training
from spacy_codec.learn.examples import Example, with_label_set
from spacy_codec.learn.heads.spans import SpanHead
from spacy_codec.learn.loop import Schedule, fit
from spacy_codec.learn.losses import batch_loss, rows_of
from spacy_codec.learn.network import Network, freeze
from spacy_codec.models.hardware import choose_device, has_bfloat16
from spacy_codec.pipeline.examples import example_of
from spacy_codec.settings import LABSE

BATCH = 16  # Sentences, as in the paper.


def our_training(examples: list[Example], encoder: str, folder: Path) -> dict[str, Any]:
    network = Network(encoder)
    network.extend(network.schema.extended(examples))
    network.prepare_for_training("auto")

    def one_pass() -> None:
        rows = iter(list(rows_of(examples, network)))
        batches, loss = list(training.batched(rows, random.Random(0))), partial(batch_loss, network)
        schedule = Schedule.linear(len(batches))
        list(fit(iter(batches), loss, training.new_optimizer(network.train()), schedule, 0))

    row = timed(one_pass)[1]
    network.save(folder)
    return row


def their_training(examples: list[Example], encoder: str, is_frozen: bool) -> dict[str, Any]:
    """In bfloat16 where the hardware has it, as ours is."""
    head = SpanHead().extended(examples)
    kind = transformers.AutoModelForTokenClassification
    model = kind.from_pretrained(encoder, num_labels=len(head.layers[0].tags), dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder, add_prefix_space=True)
    if is_frozen:
        freeze(model)
    rows = []
    for example in examples:
        row = tokenizer(example.words, is_split_into_words=True)
        tags = head.targets(example).argmax(1)
        rows.append(
            {**row, "labels": [-100 if n is None else int(tags[n]) for n in row.word_ids()]}
        )
    device = choose_device("auto")
    arguments = transformers.TrainingArguments(
        per_device_train_batch_size=BATCH,
        num_train_epochs=1,
        bf16=has_bfloat16(device),
        use_cpu=device.type == "cpu",
        save_strategy="no",
        output_dir=tempfile.gettempdir(),
        disable_tqdm=True,
    )
    collator = transformers.DataCollatorForTokenClassification(tokenizer)
    return timed(transformers.Trainer(model, arguments, collator, rows).train)[1]


def our_tagging(texts: list[str], folder: Path) -> dict[str, Any]:
    nlp = spacy.blank("xx")
    nlp.add_pipe("codec_tagger").from_disk(folder)
    nlp(texts[0])
    return timed(lambda: list(nlp.pipe(texts)))[1]


def their_tagging(texts: list[str], folder: Path, batch: int, dtype: str) -> dict[str, Any]:
    options = {
        "aggregation_strategy": "simple",
        "batch_size": batch,
        "dtype": getattr(torch, dtype),
    }
    tag = transformers.pipeline("ner", str(folder), **options)
    tag(texts[0])
    return timed(lambda: tag(texts))[1]


def show(title: str, count: int, rows: dict[str, dict[str, Any]]) -> None:
    ours = next(iter(rows.values()))["seconds"]
    cells = [[k, count / x["seconds"], x["seconds"] / ours, x["memory"]] for k, x in rows.items()]
    print_table([title, "Sentences a second", "Times as long", "Peak GB"], cells)


def main(data: Path, encoder: str = LABSE, count: int = 200) -> None:
    folder = data / "conll-mt/swa"
    docs = spread(list(formats.read(folder / "few.conll", "swa")), count)
    examples, texts = with_label_set(map(example_of, docs)), [doc.text for doc in docs]
    with tempfile.TemporaryDirectory() as name:
        saved = Path(name)
        rows = {
            "`train`": alone(our_training, examples, encoder, saved),
            "`Trainer`": alone(their_training, examples, encoder, False),
            "`Trainer`, with our frozen layers": alone(their_training, examples, encoder, True),
        }
        show("Training", count, rows)
        rows = {
            "`nlp.pipe`": alone(our_tagging, texts, saved),
            "`pipeline`": alone(their_tagging, texts, saved, 1, "float32"),
            f"`pipeline`, in bfloat16 and batches of {BATCH}": alone(
                their_tagging, texts, saved, BATCH, "bfloat16"
            ),
        }
        show("Tagging", count, rows)
