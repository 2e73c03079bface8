"""Stop, with the remedy, if `spacy train --gpu-id ID` would fail."""

import sys


def check(gpu: int) -> None:
    if gpu < 0:
        return
    import torch
    from thinc.api import require_gpu
    from thinc.util import has_cupy

    try:
        require_gpu(gpu)
    except (ValueError, RuntimeError) as error:
        remedy = "Check the GPU's number and driver."
        if not has_cupy and sys.platform != "darwin":
            cuda = torch.version.cuda
            remedy = (
                f"spaCy needs CuPy for a GPU: pip install cupy-cuda{cuda.split('.')[0]}x"
                if cuda
                else "spaCy needs CuPy for a GPU, and this torch has no CUDA. Install a build that "
                "has, then cupy-cuda12x or cupy-cuda13x to match it."
            )
        raise SystemExit(
            f"Cannot train on GPU {gpu} ({error}).\n{remedy}\n"
            "Or leave vars.gpu at -1 to train on the CPU. Projection finds a GPU either way."
        ) from None


if __name__ == "__main__":
    check(int(sys.argv[1]))
