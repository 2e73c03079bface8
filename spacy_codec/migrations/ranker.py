"""Migrating ranker weights."""

import json
from importlib import resources
from typing import Any

import numpy as np

Json = dict[str, Any]


def ranker_weights(stored: Json, version: int, shipped: Json) -> Json:
    """Return the parts of a ranker of version 1 or 2, with today's features.

    Those versions had other features. `features_v2.json` gives each as a weighted sum of today's:
    exactly if it was renamed, and by least squares if it was dropped. Version 1 has no `unrelated`
    and no `hidden`. The parts that cannot be converted are taken from the `shipped` ranker.
    """
    stored = {"hidden": {}} | stored
    names = ("choose", "absent", "confidence", "hidden")
    parts = {name: _with_todays_features(stored[name]) for name in names}
    if version == 1:  # A sum may include aligners that these weights never knew.
        parts = {name: _without_later_aligners(weights) for name, weights in parts.items()}
    unrelated = _with_todays_features(stored["unrelated"]) if version == 2 else shipped["unrelated"]
    return parts | {"propose": shipped["propose"], "unrelated": unrelated}


def _with_todays_features(weights: Json) -> Json:
    sums = json.loads(resources.files(__package__).joinpath("features_v2.json").read_bytes())
    converted: Json = {}
    for old_name, weight in weights.items():
        for name, factor in sums.get(old_name, {old_name: 1}).items():
            converted[name] = converted.get(name, 0) + factor * np.array(weight, float)
    return converted


def _without_later_aligners(weights: Json) -> Json:
    later = ("encoder_", "lexicon_")
    return {name: weight for name, weight in weights.items() if not name.startswith(later)}
