"""Reading the licences of models and datasets from their cards, without retrying the hub."""

import json
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

CARD, UNKNOWN = "README.md", "not known"
NLLB_LICENCE = "cc-by-nc-4.0"
TIMEOUT = 5  # Seconds.


def licence_in(card: Path) -> str:
    """Return the licence that a card names. One that the hub does not list has its own name."""
    header = header_of(card)
    given = header.get("license_name") or header.get("license") or UNKNOWN
    return ", ".join(map(str, given)) if isinstance(given, list) else str(given)


def folder_licence(folder: Path) -> str:
    """Return the licence of the model in a folder."""
    return _with_nllb_licence(licence_in(folder / CARD), _config(folder / "config.json"))


@cache
def hub_licence(name: str, revision: str) -> str:
    """Return the licence of a model on the hub, which need not be in reach if it is NLLB."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    if re.match("facebook/nllb-", name, re.IGNORECASE):
        return NLLB_LICENCE
    card, config = (_downloaded(name, file, revision) for file in (CARD, "config.json"))
    if revision and not card:
        with suppress(Exception):  # The errors of the hub and of its HTTP client share no class.
            # A download retries for half a minute if the hub is out of reach. This does not.
            get_hf_file_metadata(hf_hub_url(name, CARD, revision=revision), timeout=TIMEOUT)
            card = Path(hf_hub_download(name, CARD, revision=revision))
    return _with_nllb_licence(licence_in(card) if card else UNKNOWN, _config(config))


def _config(path: Path | None) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes()) if path else {}
    return {}


def _downloaded(name: str, file: str, revision: str) -> Path | None:
    from transformers.utils import cached_file

    with suppress(OSError, ValueError):
        found = cached_file(name, file, revision=revision or None, local_files_only=True)
        return Path(found) if found else None
    return None


def _with_nllb_licence(licence: str, config: dict[str, Any]) -> str:
    """Add NLLB's licence to that of a model with its shape, as it holds for all tuned from it."""
    is_nllb = config.get("model_type") == "nllb-moe" or config.get("vocab_size") == 256_206
    if not is_nllb or licence == NLLB_LICENCE:
        return licence
    return NLLB_LICENCE if licence == UNKNOWN else f"{licence}, and NLLB's {NLLB_LICENCE}"


def credit(role: str, name: str, revision: str) -> dict[str, str]:
    """Return a model's entry in a Doc's provenance, without asking the hub or naming a path."""
    if os.path.isdir(name):
        return {
            "role": role,
            "name": Path(name).resolve().name,
            "license": folder_licence(Path(name)),
        }
    return {"role": role, "name": name, "revision": revision}


def header_of(card: Path) -> dict[str, Any]:
    """Return a card's YAML front matter, or nothing if it has none."""
    with suppress(OSError, ValueError, LookupError, yaml.YAMLError):
        if isinstance(header := yaml.safe_load(card.read_text("utf-8").split("---")[1]), dict):
            return header
    return {}
