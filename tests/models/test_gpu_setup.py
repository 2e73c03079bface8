"""GPUs that a library cannot use, and where cuBLAS is found."""

from types import SimpleNamespace

import pytest
import torch

from spacy_codec import CodecError
from spacy_codec.models import hardware
from spacy_codec.translate.translators import engines


@pytest.mark.parametrize(
    "message",
    [
        "parallel_for failed: cudaErrorInvalidDeviceFunction: invalid device function",
        "CUDA failed with error invalid device function",
        "CUDA error: no kernel image is available for execution on the device",
    ],
)
def test_an_unsupported_gpu_is_not_a_full_one(message):
    assert not hardware.out_of_memory(RuntimeError(message))
    advice = pytest.raises(CodecError, match="Install a torch for this GPU")
    with advice, hardware.within_memory("model", torch.device("cuda")):
        raise RuntimeError(message)


def test_a_bad_pointer_is_not_a_full_gpu():
    assert not hardware.out_of_memory(RuntimeError("cudaErrorInvalidDevicePointer"))


@pytest.mark.parametrize("variable", ["CUDA_PATH", "CUDA_PATH_V12_4"])
def test_cublas_is_found_in_a_toolkit(monkeypatch, tmp_path, variable):
    def load(library):
        if library != str(tmp_path / "v12.4/bin/cublas64_12.dll"):
            raise FileNotFoundError(library)

    monkeypatch.setattr(engines, "CUBLAS", "cublas64_12.dll")
    monkeypatch.setattr(engines, "ctypes", SimpleNamespace(CDLL=load))
    monkeypatch.setenv("CUDA_PATH", str(tmp_path / "v13.0"))
    with pytest.raises(OSError, match="pip install nvidia-cublas-cu12"):
        engines.load_cublas()
    monkeypatch.setenv(variable, str(tmp_path / "v12.4"))
    engines.load_cublas()
