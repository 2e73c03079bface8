"""Batches, full devices, and weights that stay in their files."""

import re
import sys
import weakref
from collections import Counter
from pathlib import Path as File

import pytest
import tiny
import torch
import transformers
from torch.overrides import TorchFunctionMode

from spacy_codec import CodecError
from spacy_codec.models import batches, hardware, network, quantization
from spacy_codec.models.batches import TokenBudget, map_batches
from spacy_codec.models.checkpoint import Checkpoint
from spacy_codec.models.model import Model
from spacy_codec.models.prefix_tree import Path, PrefixTreeDecoder

CPU = torch.device("cpu")
WORDINGS = [
    "DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes",
    "DefaultCPUAllocator: not enough memory",
    "CUDA error: out of memory",
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
    "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
    "MPS backend out of memory (MPS allocated: 9 GB)",
    "Invalid buffer size: 12.00 GB",
    "CUDA failed with error out of memory",
    "cuBLAS failed with status CUBLAS_STATUS_ALLOC_FAILED",
    "parallel_for failed: cudaErrorInvalidDevice: invalid device ordinal",
    "temporary_buffer::allocate: get_temporary_buffer failed",
    "failed to allocated memory",
    "std::bad_alloc",
]
full_errors = pytest.mark.parametrize(
    "error", [MemoryError(), torch.OutOfMemoryError(), *map(RuntimeError, WORDINGS)], ids=repr
)


@full_errors
def test_a_full_device_halves_the_batch_for_good(error, monkeypatch):
    steps, budget = [], TokenBudget(CPU, 1, 100)
    monkeypatch.setattr(batches, "recover", lambda: steps.append("freed"))

    def upper(batch, room=2):
        steps.append(len(batch))
        if len(batch) > room:
            raise error
        return [item.upper() for item in batch]

    for _ in range(2):
        assert map_batches(upper, "abcdefgh", len, budget) == list("ABCDEFGH")
    assert steps == [8, "freed", 4, "freed", *[2] * 8]
    with pytest.raises(CodecError, match="Out of memory on a single sentence"):
        map_batches(lambda batch: upper(batch, 0), "ab", len, budget)


def test_a_single_sentence_is_tried_again_once_the_failed_attempt_is_freed():
    held = []

    def work(batch):
        if not held:
            held.append(weakref.ref(tensor := torch.ones(1)))
            raise torch.OutOfMemoryError(f"{len(tensor)} is too many")
        return [held[0]() is None]

    assert map_batches(work, "a", len, TokenBudget(CPU, 1)) == [True]


def test_batches_keep_to_the_budget_and_hide_no_other_error():
    items, budget = ["a", "bbbb", "cc", "d" * 9, "ee"], TokenBudget(CPU, 1, 6)
    sizes = map_batches(lambda batch: [len(batch)] * len(batch), items, len, budget)
    assert sizes == [3, 1, 3, 1, 3]
    with pytest.raises(RuntimeError, match="shape"):
        map_batches(lambda _: torch.ones(2).view(3), items, len, budget)


def test_the_room_on_a_cpu_can_be_set(monkeypatch):
    assert TokenBudget(CPU, 400_000).tokens == 500
    monkeypatch.setenv("SPACY_CODEC_BATCH_MB", "400")
    assert TokenBudget(CPU, 400_000).tokens == 1000
    monkeypatch.setenv("SPACY_CODEC_BATCH_MB", "1 GB")
    with pytest.raises(CodecError, match="SPACY_CODEC_BATCH_MB is '1 GB'"):
        map_batches(list, "a", len, TokenBudget(CPU, 1))


@pytest.mark.parametrize("device", ["cuda", "mps"])
@pytest.mark.parametrize(("free", "tokens"), [(0, 1), (1e9, 2048), (3e9, 4096), (80e9, 32768)])
def test_a_gpus_batches_follow_its_free_memory(monkeypatch, device, free, tokens):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free * (device == "cuda"), 99e9))
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: free + 5e9)
    monkeypatch.setattr(torch.mps, "driver_allocated_memory", lambda: 5e9)
    assert TokenBudget(torch.device(device), 190_000).tokens == tokens


@full_errors
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_full_device_is_never_taken_for_a_disagreement(tiny_nllb, monkeypatch, error):
    def full(*_):
        raise error

    monkeypatch.setattr(quantization.Int8Linear, "__call__", full)
    with pytest.raises(CodecError, match="does not fit in the free memory"):
        Model(tiny_nllb, None, CPU, "int8").tree_decoder([[5]])


def test_a_gpu_that_is_too_old_for_torch_is_explained(monkeypatch):
    def old(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch, "ones", old)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90"])
    with pytest.raises(CodecError, match=r"Install a torch for this GPU .*sm_75, sm_90"):
        hardware.choose_device("cuda")


class Results(TorchFunctionMode):
    """Counts the shapes of all that torch returns."""

    def __init__(self):
        self.shapes = Counter()

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        self.shapes[tuple(getattr(result, "shape", ()))] += 1
        return result


@pytest.mark.parametrize("family", ["nllb", "marian"])
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_normalisers_take_the_vocabulary_in_parts(checkpoint, monkeypatch, family, precision):
    monkeypatch.setattr(network, "VOCABULARY_CHUNK", 50)
    model, hidden = Model(checkpoint(family), None, CPU, precision), torch.randn(600, 32)
    wanted = model.module.lm_head(hidden) + getattr(model.module, "final_logits_bias", 0)
    scorer = model.network
    with Results() as results:
        found = scorer.normalisers(hidden)
    assert max(shape[1] for shape in results.shapes if len(shape) == 2 and shape[0] > 16) == 50
    tolerance = 1e-4 if precision == "float32" else 0.05
    torch.testing.assert_close(found, wanted.logsumexp(1), atol=tolerance, rtol=0)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_everything_that_the_scorer_uses_is_on_its_device(checkpoint, family):
    """torch refuses to mix the CPU's tensors with those of the device `meta`, as with a GPU's."""
    weights = Model(checkpoint(family), None, CPU, "float32").checkpoint
    scorer = network.Network(quantization.Quantizer(weights, torch.device("meta"), "bfloat16"))
    decoder = PrefixTreeDecoder(scorer, [[5, 6, 7], [8]], Counter())
    paths = decoder.grow([(Path(0), [2, 9]), (Path(1), [2])])
    assert decoder.following(paths).is_meta and scorer.normalisers(decoder.states()[0]).is_meta


def resident(folder):
    """Kilobytes of the folder's files."""
    listing = File("/proc/self/smaps").read_text()
    return sum(map(int, re.findall(rf"{folder}/.*\n(?:.*\n)*?Rss: +(\d+)", listing)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's pages are given back")
@pytest.mark.parametrize("stored", ["safetensors", "bin", "float16", "changed"])
def test_weights_are_given_back_and_still_read_right(tiny_nllb, tmp_path, stored):
    kind = transformers.AutoModelForSeq2SeqLM
    original = kind.from_pretrained(tiny_nllb, dtype="float16" if stored == "float16" else "auto")
    original.save_pretrained(tmp_path)
    if stored == "bin":
        (tmp_path / "model.safetensors").unlink()
        torch.save(original.state_dict(), tmp_path / "pytorch_model.bin")
    module = kind.from_pretrained(tmp_path, dtype="float32")
    table, wanted = module.lm_head.weight.data, original.lm_head.weight.data.float()
    if stored == "changed":  # Giving these pages back would undo the change.
        table += 1
        wanted = wanted + 1
    ids = torch.tensor([[7, 3, 200], [3, 0, 99]])
    assert torch.equal(Checkpoint(module).rows(table, ids), wanted[ids])
    assert bool(resident(tmp_path)) == (stored == "changed")
