"""The engine's checks and benchmark, on random weights of NLLB-600M's and LaBSE's shapes.

It needs no download and no spaCy. Random weights can judge nothing, so the doubt is scripted.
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
from harness.timing import COST, HOURS, alone, cost, ctranslate2_alone, hours, plain_passes, timed

from spacy_codec.models.model import Encoded
from spacy_codec.projection.cascade import Cascade, PairState
from spacy_codec.projection.lattice import Lattice
from spacy_codec.settings import Settings
from spacy_codec.text.texts import SentencePair
from spacy_codec.translate.translators.engines import engine_for
from spacy_codec.translate.translators.model import ModelTranslator


class UncertainSpan(NamedTuple):
    pairs: float  # The share of pairs that the model is asked about,
    spans: float  # and of spans that it scores markers for,
    candidates: int  # at this many places.


REAL = UncertainSpan(0.25, 0.125, 4)  # About twice Europarl's, as the ranker has seen that set.
TOTAL = UncertainSpan(1, 1, 6)


class ScriptedCascade(Cascade):
    doubts: dict[
        int, list[int]
    ]  # By a pair's id: its spans that get markers, if the model sees it.

    def uncertain_spans(self, state: PairState) -> list[int]:
        spans = self.doubts.get(id(state.pair))
        if "model" in state.links:
            return spans or []
        return [0] * (spans is not None or "encoder" not in state.links)


class Scripted(Lattice):
    """The encoder reads every pair."""

    def __init__(self, folder: Path, doubt: UncertainSpan, **chosen: str) -> None:
        config = {"pool": doubt.candidates, "prune": 0}
        chosen |= {name: str(folder / name) for name in ("model", "encoder")}
        super().__init__(Settings(target_lang="sw", method_config=config, **chosen))
        self.doubt, self.translator = doubt, ModelTranslator(self.settings)
        self.translator._limit = lambda _: TARGET_TOKENS  # It never ends a sentence by itself.

    def propose(self, pairs: Sequence[SentencePair]) -> Any:
        cascade, marked = ScriptedCascade(**vars(self.cascade)), self.doubt.spans * 2 * len(pairs)
        asked = enumerate(pairs[: round(self.doubt.pairs * len(pairs))])
        cascade.doubts = {id(pair): [0, 1][: max(0, round(marked) - 2 * n)] for n, pair in asked}
        return cascade(pairs, self.aligners)

    def both(self, pairs: list[SentencePair]) -> None:
        self.translator._attempt(self.direction, [pair.source for pair in pairs], no_repeat=0)
        self.propose(pairs)


@torch.inference_mode()
def check(folder: Path, device: str, precision: str) -> tuple[dict[str, str], np.ndarray]:
    """Any fallback is an error here, except for the lack of CTranslate2."""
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


def project(folder: Path, count: int, doubt: UncertainSpan, precision: str) -> dict[str, Any]:
    pairs, lattice = workload(count), Scripted(folder, doubt, precision=precision)
    lattice.propose(pairs[:4])
    lattice.direction.model.work.clear()
    return timed(lambda: lattice.propose(pairs))[1] | lattice.direction.model.work | lattice.load()


def translate(folder: Path, count: int, precision: str, ours: bool) -> dict[str, Any]:
    """As a user's run goes: all is loaded, and then sentences are translated and projected."""
    pairs, lattice = workload(count), Scripted(folder, REAL, precision=precision)
    if not ours:
        return ctranslate2_alone(lattice.direction, [x.source for x in pairs], TARGET_TOKENS)[1]
    _, start = timed(lambda: (engine_for(lattice.direction.model), lattice.load()))
    lattice.both(pairs[:4])
    return timed(lambda: lattice.both(pairs))[1] | lattice.load() | {"start": start["seconds"]}


def from_disk(folder: Path, count: int) -> dict[str, Any]:
    """Linux forgets the files, and then counts what is read."""
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    row = translate(folder, count, "auto", ours=True)
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return row | {"read": int(counts["read_bytes"]) / 1e9}


def compare_starts(folder: Path, count: int) -> None:
    rows = []
    for name in ("First", "Later"):
        row = alone(from_disk, folder, count)
        rows.append([name, f"{row['start']:.0f}", row["read"], row["memory"]])
    print_table(["Run", "Seconds to load", "GB read from disk", "Peak GB"], rows)


def compare_devices(folder: Path) -> None:
    ways = [("cpu", "float32"), ("auto", "float32"), ("auto", "auto")]
    runs = [alone(check, folder, *way) for way in ways[0 if torch.cuda.is_available() else 1 :]]
    rows = []
    for found, scores in runs:
        gap = np.abs(scores - runs[0][1]).max() / TARGET_TOKENS
        rows.append([found["device"], found["precision"], found["engine"], f"{gap:.2g}"])
    print_table(["Device", "Scorer", "Translator", "Difference a token from the first row"], rows)


def compare_projection(folder: Path, count: int) -> None:
    unit = alone(plain, folder, count)
    rows = [cost("One float32 pass", unit, unit)]
    for name, doubt, precision in (
        ("Real doubt", REAL, "auto"),
        ("Real doubt", REAL, "float32"),
        ("Every span in doubt", TOTAL, "auto"),
    ):
        row = alone(project, folder, count, doubt, precision)
        rows.append(cost(f"{name}, {row['precision']} on {row['device']}", row, unit))
    print_table(COST, rows)


def compare_translation(folder: Path, count: int) -> None:
    rows, estimates = [], []
    for precision in ("auto", "float32"):
        unit, row = (alone(translate, folder, count, precision, ours) for ours in (False, True))
        name = f"{row['precision']} on {row['device']}"
        for what, each in (("CTranslate2 alone", unit), ("Translating and projecting", row)):
            rate, ratio = count / each["seconds"], each["seconds"] / unit["seconds"]
            rows.append([f"{what}, {name}", f"{ratio:.2f}", f"{rate:.2f}", each["memory"]])
        estimates.append(hours(f"NLLB-600M's shape, {name}", count / row["seconds"]))
    print_table(["4 beams", "Times as long", "Sentences a second", "Peak GB"], rows)
    print_table(HOURS, estimates)


def main(count: int = 1000 if torch.cuda.is_available() else 24) -> None:
    cards.main()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SPACY_CODEC_CACHE"] = str(folder / "cache")
        alone(build, folder)
        if hasattr(os, "posix_fadvise"):
            compare_starts(folder, count)
        compare_devices(folder)
        compare_projection(folder, count)
        if find_spec("ctranslate2"):
            compare_translation(folder, count)
