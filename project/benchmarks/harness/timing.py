"""Running work in a process of its own, and timing it. It needs neither spaCy nor a download."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

from spacy_codec.models.model import Direction, Encoded
from spacy_codec.translate.translators.conversion import token_names
from spacy_codec.translate.translators.engines import engine_for


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(work: Callable[[], Any]) -> tuple[Any, dict[str, Any]]:
    """Return a function's result, with its seconds and this process's peak memory so far."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start, cpu_start = time.perf_counter(), time.process_time()
    result = work()
    wait()
    gigabytes = peak_gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    times = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu_start}
    return result, times | {"memory": f"{gigabytes:.2f}"}


def peak_gigabytes(usage: resource.struct_rusage) -> float:
    """Return a process's peak memory. macOS reports it in bytes, and Linux in kibibytes."""
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


@torch.inference_mode()
def plain_passes(pairs: list[Encoded]) -> dict[str, Any]:
    """Time the unit of cost: a float32 `model(input_ids, labels)` for each span, in batches."""
    model, prefix = pairs[0].direction.model, pairs[0].direction.prefixes.target
    rows = [
        (encoded.marked(span), [*prefix[1:], *encoded.target.ids, model.vocabulary.eos])
        for encoded in pairs
        for span in encoded.pair.spans
    ]
    rows.sort(key=lambda row: len(row[1]))
    size, padding = 8 if model.device.type == "cpu" else 128, model.config.pad_token_id

    def pad(lists: Any, value: int) -> torch.Tensor:
        tensors = [torch.tensor(ids) for ids in lists]
        return torch.nn.utils.rnn.pad_sequence(tensors, True, value).to(model.device)

    def run(count: int) -> None:
        for start in range(0, count, size):
            sources, labels = zip(*rows[start : start + size], strict=True)
            ids = pad(sources, padding)
            model.module(input_ids=ids, attention_mask=ids != padding, labels=pad(labels, -100))

    run(1)
    return timed(lambda: run(len(rows)))[1] | {"spans": len(rows)}


def ctranslate2_alone(
    direction: Direction, texts: list[str], limit: int
) -> tuple[Any, dict[str, Any]]:
    """Translate with CTranslate2 alone, with 4 beams in its own batches, and time it."""
    model, forced = direction.model, token_names(direction.prefixes.target[1:])
    sources = [token_names(direction.source(model.vocabulary.encode(text).ids)) for text in texts]
    options = {"beam_size": 4, "max_decoding_length": limit + len(forced)}
    options["max_batch_size"] = 32 if model.device.type == "cpu" else 256

    def run(rows: list[list[str]]) -> list[Any]:
        prefixes = [forced] * len(rows) if forced else None
        return engine_for(model).translator.translate_batch(rows, prefixes, **options)

    run(sources[:2])
    results, row = timed(lambda: run(sources))
    return [model.vocabulary.decode(list(map(int, each.hypotheses[0]))) for each in results], row
