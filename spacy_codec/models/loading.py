"""Loading transformers objects from the hub or a folder, quietly and with short errors."""

import hashlib
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open

from ..errors import CodecError, log
from ..settings import NLLB
from .commits import chosen_commit

MAX_SUBWORDS = 512  # The longest input that an encoder is given.
# transformers asks for these beside a tokenizer's vocabulary, and goes on without any it lacks.
_TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "added_tokens.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)


@contextmanager
def quiet() -> Iterator[None]:
    """Silence transformers' warnings and progress bars."""
    logging = transformers.logging
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kw: bar(*args, **{**kw, "disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


def pretrained(kind: Any, name: str, setting: str = "model", **options: Any) -> Any:
    """Call `kind.from_pretrained`, offline if possible. An error names the `setting` to change."""
    # Without this, a checkpoint in .bin format is downloaded a second time, converted.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    snapshot = _snapshot(name)
    is_new = kind is transformers.AutoConfig and not (os.path.isdir(name) or snapshot)
    if commit := snapshot.name if snapshot else chosen_commit(name):  # For all its files alike.
        options["revision"] = commit
    try:
        with quiet(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*sacremoses")  # Marian asks, and never uses it.
            loaded = _from_cache(kind, name, snapshot, options) if snapshot else None
            if loaded is None:
                loaded = _load(kind, name, options)
    except Exception as error:  # Hub, file, format and tokenizer errors share no base class.
        raise _failure(error, name, setting) from None
    if is_new:  # The weights come next.
        log(f"Downloading {name}. This is done once.")
    if getattr(loaded, "is_fast", False):  # A tokenizer keeps a second, unused copy in Python.
        for copy in ("_vocab", "_merges", "_vocab_scores"):
            vars(loaded).pop(copy, None)
    return loaded


def _failure(error: Exception, name: str, setting: str) -> CodecError:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0][:160]
    access = (
        f"ask for access at https://huggingface.co/{name}, then log in with `hf auth login` or "
        "set HF_TOKEN."
    )
    if name.startswith((".", "/")) and not os.path.isdir(name):
        return CodecError(f"Cannot load {name!r}: There is no such folder. Check --{setting}.")
    if "gated repo" in str(error):
        return CodecError(f"Cannot load {name!r}: It is gated, so {access}")
    if commit := chosen_commit(name):
        return CodecError(
            f"Cannot load {name!r} at the commit {commit}, which an unfinished run began "
            f"with: {cause}\nCheck your connection, or add --restart to discard that run."
        )
    # transformers reports gated weights as missing ones.
    may_be_gated = re.search("private repo|does not appear to have", str(error))
    hint = f" If it is gated or private, {access}" if may_be_gated else ""
    return CodecError(
        f"Cannot load {name!r}: {cause}\nCheck the name and your connection, or name another "
        f"hub model or folder with --{setting} (in Python, the `{setting}` setting)."
        + ("" if os.path.isdir(name) else hint)
    )


def _load(kind: Any, name: str, options: dict[str, Any]) -> Any:
    loaded = kind.from_pretrained(name, **options)
    # With no files to read, transformers makes a tokenizer of little but the special tokens.
    is_tokenizer = isinstance(loaded, transformers.PreTrainedTokenizerBase)
    if is_tokenizer and len(loaded) - len(loaded.added_tokens_decoder) < 5:
        raise OSError("Its tokenizer's files are missing.")
    return loaded


def _from_cache(kind: Any, name: str, snapshot: Path, options: dict[str, Any]) -> Any:
    """Load without asking the hub, or return None if a file may still have to be downloaded."""
    try:
        loaded = _load(kind, name, {**options, "local_files_only": True})
    except Exception:
        return None
    optional = []
    if isinstance(loaded, transformers.PreTrainedTokenizerBase):
        optional = [*_TOKENIZER_FILES, *loaded.vocab_files_names.values()]
    elif getattr(loaded, "generation_config", None):
        optional = ["generation_config.json"]
    # The cache records which files the hub lacks, unless it was filled by `hf download` or through
    # some mirrors. In that case, having the weights is taken to mean having everything.
    absent = snapshot.parents[1] / ".no_exist" / snapshot.name
    has_weights = any(file.suffix in (".safetensors", ".bin") for file in snapshot.iterdir())
    if has_weights and not absent.exists():
        return loaded
    is_complete = all((snapshot / file).exists() or (absent / file).exists() for file in optional)
    return loaded if is_complete else None


def _snapshot(name: str) -> Path | None:
    """Return a hub model's cached folder: that of its pinned commit, or else the latest one."""
    if not os.path.isdir(name):
        with suppress(OSError, ValueError):
            config = transformers.utils.cached_file(
                name, "config.json", revision=chosen_commit(name), local_files_only=True
            )
            return Path(config).parent if config else None
    return None


def stored_embeddings(name: str) -> torch.nn.Embedding | None:
    """Map a BERT-like model's embedding table from its safetensors file, if it has one."""
    path = (_snapshot(name) or Path(name)) / "model.safetensors"
    with suppress(OSError, SafetensorError, ValueError), safe_open(path, "pt") as file:
        [key] = [key for key in file.keys() if key.endswith("word_embeddings.weight")]  # noqa: SIM118
        return torch.nn.Embedding.from_pretrained(file.get_tensor(key))
    return None


def load_text_tokenizer(name: str, config: Any, setting: str) -> Any:
    """Load a tokenizer that reads a text's special tokens as text, and knows the model's limit."""
    options = {"split_special_tokens": True, "padding_side": "right"}
    tokenizer = pretrained(transformers.AutoTokenizer, name, setting, **options)
    positions = getattr(config, "max_position_embeddings", MAX_SUBWORDS + 2)
    if tokenizer.model_max_length > positions:  # It states none. XLM-R counts positions from 2.
        tokenizer.model_max_length = positions - 2
    tokenizer.model_max_length = min(tokenizer.model_max_length, MAX_SUBWORDS)
    return tokenizer


def encoder_tokenizer(name: str, config: Any) -> Any:
    """Load the tokenizer of an encoder such as BERT, and refuse any other kind of model."""
    tokenizer = load_text_tokenizer(name, config, "encoder")
    if config.is_encoder_decoder or not tokenizer.is_fast:
        raise CodecError(f"{name} is not a BERT-like encoder. Name one with --encoder.")
    return tokenizer


def revision(name: str) -> str:
    """Return a model's version: the hub's commit, or a hash of a folder's file sizes and times.

    It is empty if the model has not been downloaded.
    """
    if not os.path.isdir(name):
        return snapshot.name if (snapshot := _snapshot(name)) else ""
    files = [file for file in sorted(Path(name).iterdir()) if file.is_file()]
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha1(repr(stamps).encode()).hexdigest()


def load_tokenizer(name: str, config: Any, chosen: str | None, setting: str = "model") -> Any:
    """Load a translation model's tokenizer, or NLLB's for a fine-tune whose copy is broken."""
    if chosen:
        tokenizer = pretrained(transformers.AutoTokenizer, chosen, "tokenizer")
    elif re.search("nllb.*easyproject", name, re.IGNORECASE) and not os.path.isdir(name):
        return pretrained(transformers.AutoTokenizer, NLLB, "tokenizer")
    else:
        tokenizer = pretrained(transformers.AutoTokenizer, name, setting)
    if not _broken_nllb(tokenizer, config):
        return tokenizer
    problem = f"The tokenizer of {chosen or name} gives NLLB's language codes the wrong ids."
    if chosen or config.vocab_size != 256206:
        raise CodecError(f"{problem} Name the base model's with --tokenizer.")
    warnings.warn(f"{problem} Using the tokenizer of {NLLB}.", stacklevel=2)
    return pretrained(transformers.AutoTokenizer, NLLB, "tokenizer")


def _broken_nllb(tokenizer: Any, config: Any) -> bool:
    if "Nllb" not in type(tokenizer).__name__:
        return False
    english = tokenizer.convert_tokens_to_ids("eng_Latn")
    return english == tokenizer.unk_token_id or (config.vocab_size == 256206 and english != 256047)
