"""The engine's checks and benchmark, on random weights of NLLB-600M's and LaBSE's shapes.

It needs no download and no spaCy. Random weights rank nothing, so uncertainty is scripted.
"""

import os
import tempfile
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from harness import cards
from harness.random_models import TARGET_TOKENS, build, workload
from harness.tables import print_table
from harness.timing import alone, ctranslate2_alone, plain_passes, timed

from spacy_codec.models.model import Encoded
from spacy_codec.projection.cascade import Cascade, PairState
from spacy_codec.projection.lattice import Lattice
from spacy_codec.settings import Settings
from spacy_codec.text.texts import SentencePair
from spacy_codec.translate.translators.engines import engine_for
from spacy_codec.translate.translators.model import ModelTranslator


class Uncertainty(NamedTuple):
    pairs: float  # The share of pairs that reach the translation model.
    spans: float  # The share of spans whose markers it scores.
    candidates: int  # The number of candidates of each such span.


REAL = Uncertainty(0.25, 0.125, 4)  # About twice Europarl's, as the ranker has seen that set.
TOTAL = Uncertainty(1, 1, 6)


class ScriptedCascade(Cascade):
    # By a pair's id, its spans whose markers are scored. Other pairs stop after the encoder.
    marked_spans: dict[int, list[int]]

    def uncertain_spans(self, state: PairState) -> list[int]:
        spans = self.marked_spans.get(id(state.pair))
        if "model" in state.links:
            return spans or []
        return [0] if spans is not None or "encoder" not in state.links else []


class Scripted(Lattice):
    """The default method, with a fixed share of uncertain spans. The encoder reads every pair."""

    def __init__(self, folder: Path, uncertainty: Uncertainty, **chosen: str) -> None:
        config = {"pool": uncertainty.candidates, "prune": 0}
        chosen |= {name: str(folder / name) for name in ("model", "encoder")}
        super().__init__(Settings(target_lang="sw", method_config=config, **chosen))
        self.uncertainty, self.translator = uncertainty, ModelTranslator(self.settings)
        self.translator._limit = lambda _: TARGET_TOKENS  # It never ends a sentence by itself.

    def propose(self, pairs: Sequence[SentencePair]) -> Any:
        cascade, marked = (
            ScriptedCascade(**vars(self.cascade)),
            self.uncertainty.spans * 2 * len(pairs),
        )
        asked = enumerate(pairs[: round(self.uncertainty.pairs * len(pairs))])
        cascade.marked_spans = {
            id(pair): [0, 1][: max(0, round(marked) - 2 * n)] for n, pair in asked
        }
        return cascade(pairs, self.aligners)

    def both(self, pairs: list[SentencePair]) -> None:
        self.translator._attempt(self.direction, [pair.source for pair in pairs], no_repeat=0)
        self.propose(pairs)


@torch.inference_mode()
def check(folder: Path, device: str, precision: str) -> tuple[dict[str, str], np.ndarray]:
    """Run everything once. Any fallback is an error, except for the lack of CTranslate2."""
    warnings.simplefilter("error", UserWarning)
    warnings.filterwarnings("always", ".*No module named 'ctranslate2'")
    lattice = Scripted(folder, TOTAL, device=device, precision=precision)
    engine = engine_for(lattice.direction.model)
    lattice.both(pairs := workload(2))
    scores = lattice.direction.likelihoods([(pair.source, pair.target) for pair in pairs])
    return lattice.load() | {"engine": f"{engine.name}, {engine.precision}"}, np.array(scores)


def plain(folder: Path, count: int) -> dict[str, Any]:
    direction = Scripted(folder, TOTAL, precision="float32").direction
    return plain_passes([Encoded(pair, direction) for pair in workload(count)])


def project(folder: Path, count: int, uncertainty: Uncertainty, precision: str) -> dict[str, Any]:
    pairs, lattice = workload(count), Scripted(folder, uncertainty, precision=precision)
    lattice.propose(pairs[:4])
    return timed(lambda: lattice.propose(pairs))[1] | lattice.load()


def translate(folder: Path, count: int, with_projection: bool) -> dict[str, Any]:
    """Time translating, either by CTranslate2 alone or followed by projection."""
    pairs, lattice = workload(count), Scripted(folder, REAL)
    if not with_projection:
        return ctranslate2_alone(lattice.direction, [x.source for x in pairs], TARGET_TOKENS)[1]
    lattice.load()
    lattice.both(pairs[:4])
    return timed(lambda: lattice.both(pairs))[1] | lattice.load()


def convert(folder: Path) -> None:
    """Fill the cache with the converted model, so that no timed run pays for that in memory."""
    engine_for(Scripted(folder, REAL).direction.model)


def devices(folder: Path, count: int) -> None:
    setups = [("cpu", "float32"), ("auto", "float32"), ("auto", "auto")]
    runs = [
        alone(check, folder, *setup) for setup in setups[0 if torch.cuda.is_available() else 1 :]
    ]
    rows = []
    for found, scores in runs:
        gap = np.abs(scores - runs[0][1]).max() / TARGET_TOKENS
        rows.append([found["device"], found["precision"], found["engine"], f"{gap:.2g}"])
    print_table(["Device", "Scorer", "Translator", "Difference a token from the first row"], rows)


def projection(folder: Path, count: int) -> None:
    unit = alone(plain, folder, count)
    results = {"One float32 pass": unit}
    for name, uncertainty, precision in (
        ("Usual uncertainty", REAL, "auto"),
        ("Usual uncertainty", REAL, "float32"),
        ("Every span uncertain", TOTAL, "auto"),
    ):
        result = alone(project, folder, count, uncertainty, precision)
        results[f"{name}, {result['precision']} on {result['device']}"] = result
    rows = []
    for name, result in results.items():
        ratio, rate = result["seconds"] / unit["seconds"], unit["spans"] / result["seconds"]
        rows.append([name, f"{ratio:.2f}", rate, result["memory"]])
    print_table(["Projecting spans", "Forward passes a span", "Spans a second", "Peak GB"], rows)


def translation(folder: Path, count: int) -> None:
    if not find_spec("ctranslate2"):
        return
    alone(convert, folder)
    unit, both = alone(translate, folder, count, False), alone(translate, folder, count, True)
    clock = "cpu" if both["device"] == "cpu" else "seconds"
    rows = []
    for name, result in (("CTranslate2 alone", unit), ("Translating and projecting", both)):
        seconds = result[clock]
        rows.append(
            [name, f"{seconds / unit[clock]:.2f}", f"{seconds / count:.2f}", result["memory"]]
        )
    title = f"4 beams, {both['precision']} on {both['device']}"
    measure = "CPU seconds a sentence" if clock == "cpu" else "Seconds a sentence"
    print_table([title, "Times as long", measure, "Peak GB"], rows)


TABLES = [devices, projection, translation]


def main(tables: list, count: int = 1000 if torch.cuda.is_available() else 24) -> None:
    cards.main()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SPACY_CODEC_CACHE"] = str(folder / "cache")
        alone(build, folder)
        for table in tables:
            table(folder, count)
