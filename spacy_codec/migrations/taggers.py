"""Migrating trained taggers of format version 1, and the checkpoints of their training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

Json = dict[str, Any]

POOLED = 0.85  # The share of a word's label that its other uses decide, if it has many.
ORDINARY = 2.0  # By how much the log-odds of `O` rise for a word that is often in lower case.


def tagger_schema(stored: Json) -> Json:
    """Return a tagger's schema in the latest version. Version 1 has only layers of span tags."""
    if stored["version"] > 1:
        return stored
    head: Json = {"calibration": []}
    other_heads = dict.fromkeys(("classes", "relations", "answers"), head)
    spans = head | {"layers": stored["layers"]}
    return {"version": 2, "spans": spans, **other_heads, "lowercase": False}


def tagger_heads(weights: Json) -> Json:
    """Return the heads' weights by name. Version 1 had heads only for tags, and numbered them."""
    return {f"tags{key}" if key[0].isdigit() else key: weight for key, weight in weights.items()}


def tested_files(meta: Json) -> list[Json]:
    """Return the files that a pipeline was scored on, each with its scores.

    Version 1 had one score, on its test file or else on its dev file.
    """
    facts = meta.get("spacy_codec", {})
    if "tested" in facts:
        return facts["tested"]
    files = [x for role in ("test", "dev") for x in meta.get("sources", ()) if x["role"] == role]
    scores = [100 * score for key, score in meta.get("performance", {}).items() if key[-2:] == "_f"]
    pairs = zip(files, scores, strict=False)
    return [file | {"lang": facts.get("lang"), "scores": {"spans": score}} for file, score in pairs]


def training_checkpoint(stored: Any) -> Json:
    """Return a checkpoint in the latest version. Of version 1, only the weights carry over."""
    if not isinstance(stored, tuple):
        return stored
    weights = {name.replace("heads.", "heads.tags"): weight for name, weight in stored[1].items()}
    return {"progress": {}, "stage_start": weights}


class _Ignored(tuple):
    """Stands in for the classes that a version 1 checkpoint pickled, whose values are unused."""

    def __new__(cls, *fields: Any) -> "_Ignored":
        return super().__new__(cls)


PICKLED_CLASSES: list[Any] = [
    (_Ignored, f"spacy_codec.tagger.examples.{name}") for name in ("Example", "Mark")
]


@dataclass(frozen=True)
class Gazetteer:
    """Statistics of words, which bias the scores of a tagger of version 1. No later one has any.

    entries: By a word's hash, its number of occurrences, whether it is often in lower case, and
        its mean probability of `O` and of each label.
    """

    entries: Mapping[str, tuple[int, bool, list[float]]]

    def __call__(self, words: Sequence[str], scores: np.ndarray) -> np.ndarray:
        """Return the tags' log-probabilities, with the first layer's moved towards the entries."""
        scores = scores.copy()
        for word, row in zip(words, scores, strict=True):
            key = blake2b(word.encode(errors="replace"), digest_size=6).hexdigest()
            if entry := self.entries.get(key):
                uses, is_ordinary, usual = entry
                probs = np.exp(row[: 2 * len(usual) - 1], dtype=float) + 1e-12
                by_label, share = np.r_[probs[0], probs[1::2] + probs[2::2]], uses / (uses + 1)
                factors = 1 - POOLED * share + POOLED * share * np.array(usual) / by_label
                probs *= np.repeat(factors, 2)[1:]
                probs[0] *= np.exp(ORDINARY * is_ordinary)
                row[: len(probs)] = np.log(probs / probs.sum())
        return scores
