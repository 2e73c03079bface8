"""The training loop, and the folder that it leaves."""

import json
import math
import random
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from ..errors import CodecError
from ..files.paths import public_name
from ..files.writing import publish, spare
from ..models.hardware import has_bfloat16, out_of_memory, within_memory
from ..models.loading import quiet
from ..models.model import Model
from .pairs import TuningPair

FORMAT_VERSION = 1
RECORD = "codec_finetune.json"
KIND = "tuned model"
IGNORED = -100  # The label that torch's loss passes over.
SORTED = 20  # Batches that are drawn together and sorted by length, to save padding.


@dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: int
    learning_rate: float
    batch_size: int
    seed: int


def check_folder(folder: Path, base: str) -> None:
    """Only an earlier result is ever replaced."""
    if folder.resolve() == Path(base).resolve():
        raise CodecError(f"{folder} is the model to be tuned. Name a new folder for the result.")
    if folder.is_file() or (any(folder.glob("*")) and not (folder / RECORD).exists()):
        raise CodecError(f"{folder} exists, and finetune did not write it. Name a new folder.")


def tune(
    model: Model, examples: Sequence[TuningPair], schedule: Schedule, folder: Path
) -> list[float]:
    """Tune a copy of `model` and save it with its tokenizer. Returns each epoch's mean loss."""
    if not any(example.marked for example in examples):
        raise CodecError(
            "No span was found in its translation, so there is nothing to learn. Check that the "
            "source has spans and that --onto translates it, or try --method align."
        )
    torch.manual_seed(schedule.seed)
    with within_memory(model.name, model.device):
        module = model.load_module().to(model.device).train()
    # Brackets need no new words, and the embeddings are 40% of NLLB-600M.
    for embeddings in (module.get_input_embeddings(), module.get_output_embeddings()):
        embeddings.requires_grad_(False)
    # The weights stay in float32. int8, which `auto` is on a CPU, cannot be trained in.
    half = model.precision == "bfloat16" or (
        model.precision == "int8" and has_bfloat16(model.device)
    )
    try:
        losses = _train(module, examples, schedule, half)
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        raise CodecError("Out of memory in training. Lower --train-batch.") from None
    record = {
        "base": public_name(model.name),
        "revision": model.revision,
        "examples": len(examples),
    }
    record |= {"format_version": FORMAT_VERSION, **asdict(schedule), "losses": losses}
    with TemporaryDirectory(prefix=".finetune-", dir=folder.parent) as stage, quiet():
        staged = Path(stage, "model")
        module.save_pretrained(staged)
        model.vocabulary.tokenizer.save_pretrained(staged)
        (staged / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        spare(folder, KIND)
        publish(staged, folder, KIND)
    return losses


def _train(
    module: Any, examples: Sequence[TuningPair], schedule: Schedule, half: bool
) -> list[float]:
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, schedule.learning_rate, weight_decay=0, fused=True)
    steps = schedule.epochs * math.ceil(len(examples) / schedule.batch_size)
    rates = transformers.get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    shuffler, means = random.Random(schedule.seed), []
    interval = 0.2 if sys.stderr.isatty() else 30
    with tqdm(desc="Tuning", total=steps, unit=" steps", mininterval=interval) as bar:
        for _ in range(schedule.epochs):
            losses = []
            for batch in _batches(examples, schedule.batch_size, shuffler):
                with torch.autocast(module.device.type, torch.bfloat16, enabled=half):
                    loss = module(**_tensors(batch, module), use_cache=False).loss
                if not loss.isfinite():
                    raise CodecError("Training diverged. Lower --learning-rate.")
                loss.backward()
                torch.nn.utils.clip_grad_norm_(weights, 1.0)
                optimizer.step()
                optimizer.zero_grad()
                rates.step()
                losses.append(loss.item())
                bar.update()
            means.append(round(sum(losses) / len(losses), 4))
    return means


def _batches(
    examples: Sequence[TuningPair], size: int, shuffler: random.Random
) -> list[list[TuningPair]]:
    shuffled, ordered = shuffler.sample(examples, len(examples)), []
    for at in range(0, len(shuffled), size * SORTED):
        ordered += sorted(shuffled[at : at + size * SORTED], key=lambda each: len(each.target))
    batches = [ordered[at : at + size] for at in range(0, len(ordered), size)]
    return shuffler.sample(batches, len(batches))


def _tensors(batch: list[TuningPair], module: Any) -> dict[str, torch.Tensor]:
    def padded(rows: list[list[int]], value: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], True, value).to(module.device)

    pad = module.config.pad_token_id
    labels = [[IGNORED] * (each.forced - 1) + each.target[each.forced :] for each in batch]
    return {
        "input_ids": padded([each.source for each in batch], pad),
        "attention_mask": padded([[1] * len(each.source) for each in batch], 0),
        "decoder_input_ids": padded([each.target[:-1] for each in batch], pad),
        "labels": padded(labels, IGNORED),
    }
