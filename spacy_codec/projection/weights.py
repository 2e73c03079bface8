"""Saving and loading ranker weights: the shipped ones, and those that `calibrate` writes."""

import json
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from .. import migrations
from ..errors import CodecError
from .ranker import Ranker

FORMAT_VERSION = 3


def dump(ranker: Ranker) -> dict[str, Any]:
    return {"version": FORMAT_VERSION, **{part: vars(ranker)[part] for part in _PARTS}}


def load(data: Any) -> Ranker:
    try:
        if (version := int(data["version"])) <= FORMAT_VERSION:
            is_current = version == FORMAT_VERSION
            parts = (
                data if is_current else migrations.ranker_weights(data, version, vars(shipped()))
            )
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
    """Return one part's weights as floats, or raise ValueError if they have the wrong shape."""
    rows = np.array(list(weights.values()), float)
    if weights and rows.ndim != (2 if part == "hidden" else 1):
        raise ValueError
    return dict(zip(weights, rows.tolist(), strict=True))


def _resource(name: str) -> Any:
    return json.loads(resources.files(__package__).joinpath(name).read_bytes())
