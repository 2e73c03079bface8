"""Choosing a device and a precision, and handling a device that runs out of memory."""

import ctypes
import gc
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..errors import CodecError

# How torch, cuBLAS, cuDNN and CTranslate2 word it. After a failed allocation, CTranslate2's next
# call may find the error still set, and report it as an invalid device.
_OUT_OF_MEMORY = re.compile(
    "out of memory|not enough memory|allocated? memory|bad.alloc|alloc(ation)?_failed"
    r"|cublas_status_not_initialized|cudaErrorMemoryAllocation|cudaErrorInvalidDevice\b"
    "|get_temporary_buffer failed|invalid buffer size",
    re.IGNORECASE,
)
# A library was built with no code for this GPU.
_UNSUPPORTED = re.compile("no ?kernel ?image|invalid ?device ?function", re.IGNORECASE)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        gpu = "cuda" if torch.cuda.is_available() else "mps"
        name = gpu if gpu == "cuda" or torch.backends.mps.is_available() else "cpu"
    try:
        probe = torch.ones(1, device=name)  # A GPU that is too old for torch fails only in use.
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise _unusable(name, error) from None
    return probe.device


def _unusable(device: str, error: Exception) -> CodecError:
    cause = str(error).splitlines()[0][:100]
    remedy = "Try 'auto' or 'cpu'."
    if _UNSUPPORTED.search(str(error)):
        built = ", ".join(torch.cuda.get_arch_list())
        remedy = f"Install a torch for this GPU (this one is for {built}), or try 'cpu'."
    return CodecError(f"Cannot use the device {device!r} ({cause}). {remedy}")


def choose_precision(name: str, device: torch.device) -> str:
    """Resolve `auto` to the fastest precision that this hardware has instructions for."""
    if name == "int8" and device.type != "cpu":
        raise CodecError("The precision 'int8' runs on the CPU only. Use 'auto' on a GPU.")
    if name != "auto":
        return name
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return "bfloat16" if generation >= 8 else "float16" if generation == 7 else "float32"
    instructions = torch.backends.cpu.get_cpu_capability()
    return "int8" if device.type == "cpu" and instructions in ("AVX2", "AVX512") else "float32"


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def free_memory(gpu: torch.device) -> int:
    """Return a GPU's free memory in bytes."""
    empty_cache()
    if gpu.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return torch.cuda.mem_get_info(gpu)[0]


def limit_kernel_cache(kernels: int) -> None:
    """Bound oneDNN's cache of CPU kernels, if it has not run yet.

    By default it keeps one for each of the last 1,024 input shapes. Few of them recur, and
    together they take gigabytes.
    """
    for setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(setting, str(kernels))


def empty_cache() -> None:
    """Return freed memory to the system, so that torch and CTranslate2 can use each other's."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def recover() -> None:
    """Free what a failed attempt has left."""
    gc.collect()
    empty_cache()


def out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(
        _OUT_OF_MEMORY.search(str(error))
    )


@contextmanager
def within_memory(name: str, device: torch.device) -> Iterator[None]:
    """Turn a lack of memory while a model loads into a `CodecError` with a remedy."""
    empty_cache()
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if _UNSUPPORTED.search(str(error)):
            raise _unusable(str(device), error) from None
        if not out_of_memory(error):
            raise
        raise CodecError(
            f"{name} does not fit in the free memory of {device}. Stop other programs that use "
            "it, or choose a smaller model, a lower --precision or another --device."
        ) from None
