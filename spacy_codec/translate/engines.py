"""What runs beam search: CTranslate2 where it reproduces the model, else transformers."""

import json
import os
import shutil
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from filelock import FileLock

from ..errors import CodecError
from ..models import forest
from ..models.loading import quiet
from ..models.model import Direction, Model
from ..models.plain import PlainForest

CACHE_VERSION = 2

# Each model's fast engine, or None if it has none. Its threads do not survive a fork, so a child
# starts its own. It must never free its parent's either: it would wait for those threads.
_running: WeakKeyDictionary[Model, "CTranslate2 | None"] = WeakKeyDictionary()
_inherited: list[object] = []


def _after_fork() -> None:
    _inherited.extend(_running.values())
    _running.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class Transformers:
    name = "transformers"

    def __init__(self, model: Model) -> None:
        self.model = model

    @torch.inference_mode()
    def generate(
        self, sources: list[list[int]], prefix: list[int], limit: int, beams: int, no_repeat: int
    ) -> list[list[int]]:
        """Each source's translation, without prefix or end token; `limit` ids if it was cut."""
        module, eos = self.model.module, self.model.vocabulary.eos
        rows = [torch.tensor(ids, device=module.device) for ids in sources]
        pad, padding = torch.nn.utils.rnn.pad_sequence, module.config.pad_token_id
        halve = module.device.type == "cuda" and self.model.scoring_precision == "bfloat16"
        with quiet(), torch.autocast(module.device.type, torch.bfloat16, enabled=halve):
            outputs = module.generate(
                input_ids=pad(rows, True, padding),
                attention_mask=pad([torch.ones_like(row) for row in rows], True),
                decoder_input_ids=torch.tensor([prefix] * len(rows), device=module.device),
                max_new_tokens=limit,
                num_beams=beams,
                do_sample=False,
                no_repeat_ngram_size=no_repeat,
                forced_bos_token_id=None,
                forced_eos_token_id=None,  # It would disguise a cut.
            )
        return [ids[: [*ids, eos].index(eos)] for ids in outputs[:, len(prefix) :].tolist()]


class CTranslate2:
    name = "ctranslate2"

    def __init__(self, direction: Direction) -> None:
        import ctranslate2

        model, device = direction.model, direction.model.device
        kinds = ctranslate2.get_supported_compute_types(device.type, device.index or 0)
        precision = model.precision if model.precision in kinds else "float32"
        folder = _converted(direction, precision)
        self.translator = ctranslate2.Translator(
            str(folder),
            device=device.type,
            device_index=device.index or 0,
            compute_type=precision,
            intra_threads=torch.get_num_threads(),
        )
        source, target, wanted = json.loads((folder / "reference.json").read_text())
        [found] = self.translator.score_batch([_names(source)], [_names(target)])
        difference = np.abs(np.subtract(found.log_probs, wanted)).mean()
        if not difference < (0.03 if precision == "float32" else 1):
            raise ValueError(f"log-probabilities differ by {difference:.3g}")

    def generate(
        self, sources: list[list[int]], prefix: list[int], limit: int, beams: int, no_repeat: int
    ) -> list[list[int]]:
        forced = _names(prefix[1:])
        results = self.translator.translate_batch(
            [_names(ids) for ids in sources],
            target_prefix=[forced] * len(sources) if forced else None,
            beam_size=beams,
            max_input_length=0,
            max_decoding_length=limit + len(forced),
            no_repeat_ngram_size=no_repeat,
        )
        return [[int(token) for token in r.hypotheses[0][len(forced) :]] for r in results]


def engine_for(direction: Direction) -> CTranslate2 | Transformers:
    model = direction.model
    if model not in _running and model.device.type in ("cpu", "cuda"):
        try:
            _running[model] = CTranslate2(direction)
        except Exception as error:  # No converter, no CUDA library, no room in the cache.
            if isinstance(error, CodecError):  # The weights themselves are at fault.
                raise
            remedy = "Translating with transformers, which is slower."
            warnings.warn(f"CTranslate2 cannot run {model.name} ({error}). {remedy}", stacklevel=2)
            _running[model] = None
    return _running.get(model) or Transformers(model)


def _converted(direction: Direction, precision: str) -> Path:
    """Convert once, under a lock, into a folder that appears whole or not at all."""
    import ctranslate2

    model = direction.model
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("SPACY_CODEC_CACHE") or home / "spacy-codec")
    key = f"{model.revision[:16]}-{precision}-ct{ctranslate2.__version__}-v{CACHE_VERSION}"
    folder = cache / f"{Path(model.name).name}-{key}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                partial, module = f"{folder}.partial", model.load_module()
                reference = _reference(direction, module)  # Converting spoils the module.
                try:
                    with quiet():
                        _converter(model, module).convert(partial, None, precision, force=True)
                    Path(partial, "reference.json").write_text(json.dumps(reference))
                    os.rename(partial, folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    return folder


@torch.inference_mode()
def _reference(direction: Direction, module: Any) -> tuple[list[int], list[int], list[float]]:
    """A source, a target and transformers' scores, which the converted model must reproduce."""
    vocabulary = direction.model.vocabulary
    source = direction.source(vocabulary.encode("Berlin, 1987.").ids)
    target = direction.prefixes.target + vocabulary.encode("Berlin, 1987.", target=True).ids
    plain = PlainForest(module, [source], Counter())
    [path] = plain.grow([(forest.Path(0), target)])
    return source, target[1:], plain.read([forest.along(path, 1, [vocabulary.eos])])[0].tolist()


def _names(ids: Iterable[int]) -> list[str]:
    return [str(index) for index in ids]


def _converter(model: Model, module: Any) -> Any:
    """A converter whose tokens are named by their ids, so that no vocabulary can be misread."""
    from ctranslate2.converters import TransformersConverter

    config, vocabulary = model.config, model.vocabulary
    names = _names(range(config.vocab_size))
    if config.model_type == "marian":
        names[config.pad_token_id] = "<pad>"  # The converter removes it by this name.
    if config.model_type == "mbart":  # The converter relies on these optional keys.
        module.config.update({"tokenizer_class": "MBart50Tokenizer", "normalize_before": True})
    tokenizer = SimpleNamespace(
        bos_token=names[config.pad_token_id],
        pad_token=names[config.pad_token_id],
        eos_token=names[vocabulary.eos],
        unk_token=names[vocabulary.unk],
        unk_token_id=vocabulary.unk,
        special_tokens_map={},
        convert_ids_to_tokens=names.__getitem__,
        get_vocab=lambda: {name: index for index, name in enumerate(names)},
    )
    converter = TransformersConverter(model.name)
    converter.load_model = lambda *_, **__: module
    converter.load_tokenizer = lambda *_, **__: tokenizer
    return converter
