"""What runs beam search: CTranslate2 where it reproduces the model, else transformers."""

import os
import shutil
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from filelock import FileLock

from .loading import quiet
from .model import Direction, Model

CACHE_VERSION = 1


class Transformers:
    name = "transformers"

    def __init__(self, model: Model) -> None:
        self.model = model

    @torch.inference_mode()
    def generate(
        self,
        sources: list[list[int]],
        prefix: list[int],
        limit: int,
        beams: int,
        no_repeat: int = 0,
        sampler: Any = None,
    ) -> list[list[int]]:
        """Each source's translation, without prefix or end token; `limit` ids if it was cut."""
        module, eos = self.model.module, self.model.vocabulary.eos
        rows = [torch.tensor(ids, device=module.device) for ids in sources]
        pad, padding = torch.nn.utils.rnn.pad_sequence, module.config.pad_token_id
        halve = module.device.type == "cuda" and self.model.precision == "bfloat16"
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
                logits_processor=transformers.LogitsProcessorList([sampler] if sampler else []),
            )
        return [ids[: [*ids, eos].index(eos)] for ids in outputs[:, len(prefix) :].tolist()]


class CTranslate2:
    name = "ctranslate2"

    def __init__(self, model: Model) -> None:
        import ctranslate2

        device = model.device
        kinds = ctranslate2.get_supported_compute_types(device.type, device.index or 0)
        precision = model.precision if model.precision in kinds else "float32"
        self.translator = ctranslate2.Translator(
            str(_converted(model, precision)),
            device=device.type,
            device_index=device.index or 0,
            compute_type=precision,
            intra_threads=torch.get_num_threads(),
        )

    def generate(
        self,
        sources: list[list[int]],
        prefix: list[int],
        limit: int,
        beams: int,
        no_repeat: int = 0,
    ) -> list[list[int]]:
        forced = [str(index) for index in prefix[1:]]
        results = self.translator.translate_batch(
            [[str(index) for index in ids] for ids in sources],
            target_prefix=[forced] * len(sources) if forced else None,
            beam_size=beams,
            max_input_length=0,
            max_decoding_length=limit + len(forced),
            no_repeat_ngram_size=no_repeat,
        )
        return [[int(token) for token in r.hypotheses[0][len(forced) :]] for r in results]


def engine_for(direction: Direction) -> CTranslate2 | Transformers:
    # CTranslate2's threads do not survive a fork, so each process has its own.
    model, key = direction.model, ("engine", os.getpid())
    if key not in model.derived:
        model.derived[key] = Transformers(model)
        if model.device.type in ("cpu", "cuda"):
            try:
                engine = CTranslate2(model)
                engine.generate([direction.source([])], direction.layout.target, 2, 1)
                model.derived[key] = engine
            except Exception as error:  # No converter, no CUDA library, no room in the cache.
                warnings.warn(
                    f"CTranslate2 cannot run {model.name} ({error}). Translating with "
                    "transformers, which is slower.",
                    stacklevel=2,
                )
    return model.derived[key]


def _converted(model: Model, precision: str) -> Path:
    """Convert once, under a lock, into a folder that appears whole or not at all."""
    import ctranslate2

    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("SPACY_CODEC_CACHE") or home / "spacy-codec")
    key = f"{model.revision[:16]}-{precision}-ct{ctranslate2.__version__}-v{CACHE_VERSION}"
    folder = cache / f"{Path(model.name).name}-{key}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                partial = f"{folder}.partial"
                try:
                    with quiet():
                        _converter(model).convert(partial, quantization=precision, force=True)
                    os.rename(partial, folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    return folder


def _converter(model: Model) -> Any:
    """A converter whose tokens are named by their ids, so that no vocabulary can be misread."""
    from ctranslate2.converters import TransformersConverter

    config, vocabulary = model.config, model.vocabulary
    names = [str(index) for index in range(config.vocab_size)]
    if config.model_type == "marian":
        names[config.pad_token_id] = "<pad>"  # The converter removes it by this name.

    class Numbered:
        bos_token = pad_token = names[config.pad_token_id]
        eos_token, unk_token = names[vocabulary.eos], names[vocabulary.unk]
        unk_token_id, special_tokens_map = vocabulary.unk, dict[str, str]()
        convert_ids_to_tokens = names.__getitem__

        def get_vocab(self) -> dict[str, int]:
            return {name: index for index, name in enumerate(names)}

    class Converter(TransformersConverter):
        def load_model(self, *args: Any, **kwargs: Any) -> Any:
            module = model.load_module()
            module.config.tokenizer_class = "MBart50Tokenizer"  # Or mBART-25's layout is assumed.
            return module

        def load_tokenizer(self, *args: Any, **kwargs: Any) -> Any:
            return Numbered()

    return Converter(model.name)
