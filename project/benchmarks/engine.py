"""The engine alone, on random weights of NLLB-600M's shape. No download, and no spaCy.

Random weights measure arithmetic only, so the workload is fixed: every span gets the same number
of candidates. On a GPU, the scores are also compared with the CPU's.
"""

import argparse
import random
import string
import tempfile
from typing import Any

import numpy as np
import torch
import transformers
from tables import print_table
from timing import COST, alone, cost, plain_passes, timed
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from spacy_codec.models.loading import quiet
from spacy_codec.models.model import Encoded
from spacy_codec.search.lattice import Lattice
from spacy_codec.segment.texts import Pair
from spacy_codec.segment.words import find_words
from spacy_codec.settings import Settings


def build(folder: str) -> None:
    """A checkpoint in which each letter is a token."""
    letters = string.ascii_letters + string.digits + "[].,"
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "▁", *letters, *(f"▁{c}" for c in letters)]
    tokens += [f"unused{n}" for n in range(len(tokens), 256001)] + [
        *FAIRSEQ_LANGUAGE_CODES,
        "<mask>",
    ]
    vocab = {token: index for index, token in enumerate(tokens)}
    transformers.NllbTokenizer(vocab, [("▁", c) for c in letters]).save_pretrained(folder)
    torch.manual_seed(0)
    # The other defaults of this class are NLLB-600M's: 12 layers a side, 1024 wide, 16 heads.
    config = transformers.M2M100Config(vocab_size=256206)
    with quiet():
        transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)


def workload(count: int) -> list[Pair]:
    """Sentences of about 45 tokens, with translations of about 53, and two spans of two words."""
    rng, pairs = random.Random(0), []
    for _ in range(count):
        source, target = (
            " ".join(
                "".join(rng.choices(string.ascii_lowercase, k=rng.randint(1, 2))) for _ in range(n)
            )
            for n in (30, 35)
        )
        words = find_words(source)
        spans = [(words[n][0], words[n + 1][1]) for n in (rng.randrange(13), rng.randrange(15, 29))]
        pairs.append(Pair(source, spans, target, find_words(target)))
    return pairs


def measure(folder: str, count: int, pool: int | None, precision: str = "auto") -> dict[str, Any]:
    config = {"pool": pool or 1, "prune": 0, "sure": 1}
    chosen = {"model": folder, "evidence": "model", "precision": precision}
    settings = Settings(target_lang="sw", method_config=config, **chosen)
    pairs, lattice = workload(count), Lattice(settings)
    model = lattice.direction.model
    if pool is None:
        return plain_passes([Encoded(pair, lattice.direction) for pair in pairs])
    lattice.propose(pairs[:2])
    model.work.clear()
    return timed(lambda: lattice.propose(pairs))[1] | model.work | lattice.load()


@torch.inference_mode()
def scores(folder: str, device: str, precision: str) -> np.ndarray:
    lattice = Lattice(Settings(target_lang="sw", model=folder, device=device, precision=precision))
    return np.array(lattice.direction.likelihoods([(s.source, s.target) for s in workload(4)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=2000 if torch.cuda.is_available() else 20)
    count = parser.parse_args().sentences
    with tempfile.TemporaryDirectory() as folder:
        alone(build, folder)
        plain = alone(measure, folder, count, None)
        rows = [cost("Plain float32 pass", plain, plain)]
        for pool in (3, 6):
            row = alone(measure, folder, count, pool)
            name = f"`lattice`, {pool} candidates, {row['precision']} on {row['device']}"
            rows.append(cost(name, row, plain))
        print_table(COST, rows)
        if torch.cuda.is_available():
            reference = alone(scores, folder, "cpu", "float32")
            for precision in ("float32", "auto"):
                gap = np.abs(alone(scores, folder, "cuda", precision) - reference).max()
                print(
                    f"{torch.cuda.get_device_name()}, {precision}: sentence scores within {gap:.3g}"
                )


if __name__ == "__main__":
    main()
