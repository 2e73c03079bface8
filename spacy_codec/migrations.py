"""How data that older releases stored becomes what today's code reads.

The module that owns a format checks its version, refuses a newer one, and calls a function here.
These functions work on plain data and files, so that every package can import them.
`tests/releases` has files that each release wrote.
"""

import json
from importlib import resources
from typing import Any

import numpy as np

Json = dict[str, Any]

_LISTS_SINCE_4 = (
    "unannotated",
    "left_out",
    "suggested",
    "relations",
    "unlinked",
    "source_tokens",
    "word_links",
    "notes",
    "left_behind",
    "offered",
    "dockets",
)


def projection(stored: Json) -> Json:
    """Return a stored projection in the latest version.

    Users' programs read these keys too, so a version may only add to them.
    """
    if stored["version"] == 1:
        stored = stored | {
            "version": 2,
            "placed": [{**span, "runners_up": []} for span in stored["placed"]],
            "dropped": [
                {**span, "new_label": span["label"], "runners_up": []} for span in stored["dropped"]
            ],
            "incomplete": "mark",
            "reviews": ["unreviewed"] * len(stored["sentences"]),
        }
    if stored["version"] == 2:
        stored = stored | {"version": 3, "flagged": "keep"}
    if stored["version"] == 3:
        added: Json = {"is_tagged": True, "is_classified": False, "linker": "", "unrevised": None}
        stored = stored | {"version": 4, **added, **{key: [] for key in _LISTS_SINCE_4}}
    if stored["version"] == 4:
        stored = stored | {"version": 5, "classes": None, "models": []}
    return stored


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
