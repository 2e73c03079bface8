"""The licences of models and datasets, from their cards. No request is tried twice."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from .workspace import read_json

CARD, UNKNOWN = "README.md", "not known"
NLLB_LICENCE = "cc-by-nc-4.0"
TIMEOUT = 5  # Seconds.


def licence_in(card: Path) -> str:
    """Return the licence that a card names. One that the hub does not list has its own name."""
    header = header_of(card)
    given = header.get("license_name") or header.get("license") or UNKNOWN
    return ", ".join(map(str, given)) if isinstance(given, list) else str(given)


def folder_licence(folder: Path) -> str:
    """Return the licence of the model in a folder. NLLB's holds for all that is tuned from it."""
    config, own = read_json(folder / "config.json"), licence_in(folder / CARD)
    is_nllb = config.get("model_type") == "nllb-moe" or config.get("vocab_size") == 256_206
    if not is_nllb or own == NLLB_LICENCE:
        return own
    return NLLB_LICENCE if own == UNKNOWN else f"{own}, and NLLB's {NLLB_LICENCE}"


@cache
def hub_licence(name: str, revision: str) -> str:
    """Return the licence of a model on the hub, which need not be in reach if it is NLLB."""
    from huggingface_hub import (
        get_hf_file_metadata,
        hf_hub_download,
        hf_hub_url,
        try_to_load_from_cache,
    )

    if re.match("facebook/nllb-", name, re.IGNORECASE):
        return NLLB_LICENCE
    if revision and try_to_load_from_cache(name, CARD, revision=revision) is None:
        with suppress(Exception):  # The errors of the hub and of its HTTP client share no class.
            # A download retries for half a minute if the hub is out of reach. This does not.
            get_hf_file_metadata(hf_hub_url(name, CARD, revision=revision), timeout=TIMEOUT)
            hf_hub_download(name, CARD, revision=revision)
    for file in (CARD, "config.json"):
        if isinstance(found := try_to_load_from_cache(name, file, revision=revision or None), str):
            return folder_licence(Path(found).parent)
    return UNKNOWN


def header_of(card: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, LookupError, yaml.YAMLError):
        if isinstance(header := yaml.safe_load(card.read_text("utf-8").split("---")[1]), dict):
            return header
    return {}
