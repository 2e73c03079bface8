"""Training and tagging, beside transformers' `Trainer` and `pipeline` on the same encoder.

Each row runs in a process of its own, on the same Swahili sentences, and leaves out loading.
"""

import tempfile
from pathlib import Path
from typing import Any

import spacy
import torch
import transformers
from harness.tables import print_table, spread
from harness.timing import alone, timed

from spacy_codec import formats
from spacy_codec.models.hardware import choose_device, has_bfloat16
from spacy_codec.pipeline.examples import example_of
from spacy_codec.settings import LABSE
from spacy_codec.tagger import recipe
from spacy_codec.tagger.examples import Example
from spacy_codec.tagger.fitting import Fitting, Pacing
from spacy_codec.tagger.layers import layers_of

BATCH = 16  # Sentences, as in the paper.


def our_training(examples: list[Example], encoder: str, folder: Path) -> dict[str, Any]:
    network = recipe.new_network(recipe.Material(examples), encoder, "auto", 0)
    fitting = Fitting(network, examples, Pacing(epochs=1, least=1, most=len(examples)), 0)
    # Batches are not all full, so the steps are counted out to cover every sentence once.
    batches, left = fitting.batches(), len(fitting.windows)
    fitting.steps = 0
    while left > 0:
        fitting.steps, left = fitting.steps + 1, left - len(next(batches))
    row = timed(lambda: list(fitting.run()))[1]
    network.save(folder)
    return row


def their_training(examples: list[Example], encoder: str, is_frozen: bool) -> dict[str, Any]:
    """In bfloat16 where the hardware has it, as ours is."""
    [layer] = layers_of(examples)
    kind = transformers.AutoModelForTokenClassification
    model = kind.from_pretrained(encoder, num_labels=len(layer.tags), dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder, add_prefix_space=True)
    if is_frozen:
        recipe.freeze(model, recipe.FROZEN)
    rows = []
    for example in examples:
        row, (tags, _) = tokenizer(example.words, is_split_into_words=True), layer.encode(example)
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
    examples, texts = list(map(example_of, docs)), [doc.text for doc in docs]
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
