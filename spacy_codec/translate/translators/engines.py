"""Beam search engines: CTranslate2 where it reproduces the model's scores, else transformers."""

import ctypes
import os
import sys
import warnings
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from weakref import WeakKeyDictionary

import torch

from ...errors import CodecError, log
from ...models.batches import TokenBudget
from ...models.hardware import empty_cache, out_of_memory, within_memory
from ...models.loading import quiet
from ...models.model import Model
from .conversion import converted, token_names

CPU_BATCH_TOKENS = 8192  # Tokens in a batch on a CPU, counting every beam.
CUBLAS = "cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12"

# Each model's engine. CTranslate2's threads do not survive a fork, so a child starts its own. It
# must never free its parent's either: it would wait for those threads.
_running: WeakKeyDictionary[Model, "CTranslate2 | Transformers"] = WeakKeyDictionary()
_inherited: list[object] = []


def _after_fork() -> None:
    _inherited.extend(_running.values())
    _running.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class Transformers:
    name = "transformers"

    def __init__(self, model: Model) -> None:
        self.module, self.eos = model.module, model.vocabulary.eos
        self.precision = str(self.module.dtype).removeprefix("torch.")
        self.budget = TokenBudget(
            model.device, 2 * model.token_bytes(self.precision), CPU_BATCH_TOKENS, self.precision
        )

    @torch.inference_mode()
    def generate(
        self, sources: list[list[int]], prefix: list[int], limit: int, beams: int, no_repeat: int
    ) -> list[list[int]]:
        """Return each translation's ids, without prefix or end token. A cut one has `limit` ids."""
        module, eos = self.module, self.eos
        rows = [torch.tensor(ids, device=module.device) for ids in sources]
        pad, padding = torch.nn.utils.rnn.pad_sequence, module.config.pad_token_id
        with quiet():
            outputs = module.generate(
                input_ids=pad(rows, True, padding),
                attention_mask=pad([torch.ones_like(row) for row in rows], True),
                decoder_input_ids=torch.tensor([prefix] * len(rows), device=module.device),
                max_new_tokens=limit,
                num_beams=beams,
                do_sample=False,
                no_repeat_ngram_size=no_repeat,
                forced_bos_token_id=None,
                forced_eos_token_id=None,  # A forced end would hide that the output was cut.
            )
        return [ids[: [*ids, eos].index(eos)] for ids in outputs[:, len(prefix) :].tolist()]


class CTranslate2:
    name = "ctranslate2"

    def __init__(self, model: Model, precision: str) -> None:
        import ctranslate2

        self.precision, reference = precision, model.reference
        self.budget = TokenBudget(
            model.device, model.token_bytes(precision), CPU_BATCH_TOKENS, precision
        )
        folder = converted(model, precision)
        empty_cache()
        self.translator = ctranslate2.Translator(
            str(folder),
            device=model.device.type,
            device_index=model.device.index or 0,
            compute_type=precision,
            intra_threads=torch.get_num_threads(),
        )
        targets = [token_names(ids[1:-1]) for ids in reference.targets]
        found = self.translator.score_batch(list(map(token_names, reference.sources)), targets)
        difference = reference.difference([each.log_probs for each in found])
        if not difference < (0.03 if precision == "float32" else 1):
            raise _ScoreMismatch(f"log-probabilities differ by {difference:.3g}")

    def generate(
        self, sources: list[list[int]], prefix: list[int], limit: int, beams: int, no_repeat: int
    ) -> list[list[int]]:
        forced = token_names(prefix[1:])
        try:
            self.translator.load_model()  # If it was unloaded below.
            results = self.translator.translate_batch(
                list(map(token_names, sources)),
                target_prefix=[forced] * len(sources) if forced else None,
                beam_size=beams,
                max_input_length=0,
                max_decoding_length=limit + len(forced),
                no_repeat_ngram_size=no_repeat,
            )
        except RuntimeError as error:
            if out_of_memory(error):  # Nothing else empties its cache on a GPU.
                self.translator.unload_model(to_cpu=True)
            raise
        return [[int(token) for token in r.hypotheses[0][len(forced) :]] for r in results]


class _ScoreMismatch(ValueError):
    """CTranslate2's log-probabilities differ from those of the reference forward pass."""


def engine_for(model: Model) -> CTranslate2 | Transformers:
    """Return the model's engine in this process, starting it on first use."""
    if model not in _running:
        with within_memory(model.name, model.device):
            engine = _running[model] = _fast_engine(model) or Transformers(model)
        log(f"Translating with {engine.name} on {model.device}, in {engine.precision}.")
    return _running[model]


def _fast_engine(model: Model) -> CTranslate2 | None:
    if model.device.type not in ("cpu", "cuda"):
        return None
    try:
        if (precision := _precision_for(model)) != "float32":
            with suppress(_ScoreMismatch):
                return CTranslate2(model, precision)
            problem = f"{model.name} is unreliable in {precision}"
            warnings.warn(f"{problem}: translating in float32.", stacklevel=3)
        return CTranslate2(model, "float32")
    except Exception as error:  # No converter, no CUDA library, no room in the cache.
        if isinstance(error, CodecError) or out_of_memory(error):  # transformers would fail too.
            raise
        remedy = "Translating with transformers, which is slower."
        warnings.warn(f"CTranslate2 cannot run {model.name} ({error}). {remedy}", stacklevel=3)
        return None


def _precision_for(model: Model) -> str:
    """Choose CTranslate2's compute type. Raise, before converting, if the device is unusable."""
    import ctranslate2

    device, precision = model.device, model.precision
    if device.type == "cuda":
        load_cublas()
    if precision == "bfloat16" and not model.overflows_in_float16:
        precision = "float16"  # It sums a beam's scores in this type, and bfloat16 is too coarse.
    supported = ctranslate2.get_supported_compute_types(device.type, device.index or 0)
    return precision if precision in supported else "float32"


def load_cublas() -> None:
    """Load cuBLAS 12, which CTranslate2 does not seek among pip's packages. torch may bring 13."""
    found: list[object] = []
    with suppress(metadata.PackageNotFoundError):
        found = [f.locate() for f in metadata.files("nvidia-cublas-cu12") or () if f.name == CUBLAS]
    # On Windows, Python does not search PATH. Each toolkit sets a variable such as CUDA_PATH_V12_4.
    toolkits = sorted(name for name in os.environ if name.startswith("CUDA_PATH"))
    found += [Path(os.environ[name], "bin", CUBLAS) for name in toolkits if os.environ[name]]
    for library in [*found, CUBLAS]:
        with suppress(OSError):
            ctypes.CDLL(str(library))
            return
    raise OSError(
        f"it needs {CUBLAS}: run `pip install nvidia-cublas-cu12`, "
        "which is spacy-codec's `cuda` extra"
    )
