"""A ranker as plain data: the shipped weights, and those that `calibrate` wrote in any release."""

import json
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from ..errors import CodecError
from .ranker import Ranker

FORMAT_VERSION = 3


def dump(ranker: Ranker) -> dict[str, Any]:
    return {"version": FORMAT_VERSION, **{part: vars(ranker)[part] for part in _PARTS}}


def load(data: Any) -> Ranker:
    try:
        if (version := int(data["version"])) <= FORMAT_VERSION:
            parts = _migrated(data, version)
            return Ranker(*(_numbers(parts[part], part) for part in _PARTS))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise CodecError(
            "These are not ranker weights. Give a file that `spacy-codec calibrate` wrote."
        ) from None
    raise CodecError(f"These weights have format version {version}. Upgrade spacy-codec.")


@cache
def shipped() -> Ranker:
    return load(_resource("weights.json"))


_PARTS = tuple(Ranker.__dataclass_fields__)


def _numbers(weights: dict[str, Any], part: str) -> dict[str, Any]:
    rows = np.array(list(weights.values()), float)
    if weights and rows.ndim != 1 + (part == "hidden"):
        raise ValueError
    return dict(zip(weights, rows.tolist(), strict=True))


def _migrated(data: dict[str, Any], version: int) -> dict[str, Any]:
    """Version 1 has no `unrelated` and no `hidden`. Versions 1 and 2 have other features.

    `features_v2.json` gives each of those as a weighted sum of today's: exactly, if it was renamed,
    and by least squares if it was dropped. The first cut only makes a shortlist, so it is new.
    """
    if version >= 3:
        return data
    older: dict[str, Any] = {"hidden": {}} | data
    parts = {
        part: _substituted(older[part]) for part in ("choose", "absent", "confidence", "hidden")
    }
    if version == 1:  # A sum may take in sources that these weights never knew.
        parts = {part: _of_the_model(own) for part, own in parts.items()}
    unrelated = _substituted(older["unrelated"]) if version == 2 else shipped().unrelated
    return parts | {"propose": shipped().propose, "unrelated": unrelated}


def _substituted(weights: dict[str, Any]) -> dict[str, Any]:
    sums, new = _resource("features_v2.json"), dict[str, Any]()
    for old_name, weight in weights.items():
        for name, factor in sums.get(old_name, {old_name: 1}).items():
            new[name] = new.get(name, 0) + factor * np.array(weight, float)
    return new


def _of_the_model(weights: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in weights.items() if not k.startswith(("encoder_", "lexicon_"))}


def _resource(name: str) -> Any:
    return json.loads(resources.files(__package__).joinpath(name).read_bytes())
