"""Fine-tuning a translation model on marked pairs, and the folder that this leaves."""

import json
import math
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from shutil import copymode
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from .. import progress
from ..errors import CodecError
from ..files.privacy import public_name
from ..files.writing import back_up, publish
from ..learn.loop import Optimizer, Schedule, bucketed, fit, shuffled_forever
from ..models.hardware import has_bfloat16, out_of_memory, within_memory
from ..models.loading import quiet
from ..models.model import Model
from .pairs import TuningPair

FORMAT_VERSION = 1
RECORD = "codec_finetune.json"
KIND = "tuned model"
IGNORED = -100  # The label that torch's loss passes over.
POOLED_BATCHES = 20  # Batches that are drawn together and sorted by length, to save padding.


@dataclass(frozen=True, kw_only=True)
class TuningSettings:
    epochs: int
    learning_rate: float
    batch_size: int
    seed: int


def check_folder(folder: Path, base: str) -> None:
    """Raise an error unless the folder is empty, absent, or an earlier result of fine-tuning."""
    if folder.resolve() == Path(base).resolve():
        raise CodecError(f"{folder} is the model to be tuned. Name a new folder for the result.")
    if folder.is_file() or (any(folder.glob("*")) and not (folder / RECORD).exists()):
        raise CodecError(f"{folder} exists, and finetune did not write it. Name a new folder.")


def tune(
    model: Model, examples: Sequence[TuningPair], settings: TuningSettings, folder: Path
) -> list[float]:
    """Tune a copy of `model` and save it with its tokenizer. Returns each epoch's mean loss."""
    if not any(example.marked for example in examples):
        raise CodecError(
            "No span was found in its translation, so there is nothing to learn. Check that the "
            "source has spans and that --onto translates it, or try --method align."
        )
    torch.manual_seed(settings.seed)
    with within_memory(model.name, model.device):
        module = model.load_module().to(model.device).train()
    # Brackets need no new words, and the embeddings are 40% of NLLB-600M.
    for embeddings in (module.get_input_embeddings(), module.get_output_embeddings()):
        embeddings.requires_grad_(False)
    # The weights stay in float32, and only the arithmetic is in bfloat16. That also replaces int8,
    # which `auto` chooses on a CPU but which cannot be trained.
    bfloat16 = model.precision == "bfloat16" or (
        model.precision == "int8" and has_bfloat16(model.device)
    )
    try:
        losses = _train(module, examples, settings, bfloat16)
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        raise CodecError("Out of memory in training. Lower --train-batch.") from None
    record = {
        "base": public_name(model.name),
        "revision": model.revision,
        "examples": len(examples),
    }
    record |= {"format_version": FORMAT_VERSION, **asdict(settings), "losses": losses}
    with TemporaryDirectory(prefix=".finetune-", dir=folder.parent) as stage, quiet():
        staged = Path(stage, "model")
        module.save_pretrained(staged)
        model.vocabulary.tokenizer.save_pretrained(staged)
        (staged / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        for file in staged.iterdir():  # safetensors writes files that only their owner can read.
            copymode(staged / RECORD, file)
        back_up(folder, KIND)
        publish(staged, folder, KIND)
    return losses


def _train(
    module: Any, examples: Sequence[TuningPair], settings: TuningSettings, bfloat16: bool
) -> list[float]:
    weights = (weight for weight in module.parameters() if weight.requires_grad)
    size, rng = settings.batch_size, random.Random(settings.seed)
    epoch = math.ceil(len(examples) / size)
    schedule = Schedule.linear(settings.epochs * epoch, warmup=0.05)
    batches = bucketed(
        shuffled_forever(examples, rng),
        length=lambda example: len(example.target),
        is_full=lambda batch: len(batch) == size,
        rng=rng,
        pool=min(POOLED_BATCHES, epoch) * size,
    )

    def loss_of(batch: list[TuningPair]) -> torch.Tensor:
        with torch.autocast(module.device.type, torch.bfloat16, enabled=bfloat16):
            return module(**_tensors(batch, module), use_cache=False).loss

    optimizer, losses = Optimizer((weights, settings.learning_rate)), []
    with progress.bar("Tuning", schedule.steps, unit="steps"):
        for loss in fit(batches, loss_of, optimizer, schedule, settings.seed):
            losses.append(loss)
            progress.advance(1)
    return [round(mean(losses[at : at + epoch]), 4) for at in range(0, len(losses), epoch)]


def _tensors(batch: list[TuningPair], module: Any) -> dict[str, torch.Tensor]:
    def padded(rows: list[list[int]], value: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], True, value).to(module.device)

    pad = module.config.pad_token_id
    labels = [[IGNORED] * (pair.forced - 1) + pair.target[pair.forced :] for pair in batch]
    return {
        "input_ids": padded([pair.source for pair in batch], pad),
        "attention_mask": padded([[1] * len(pair.source) for pair in batch], 0),
        "decoder_input_ids": padded([pair.target[:-1] for pair in batch], pad),
        "labels": padded(labels, IGNORED),
    }
