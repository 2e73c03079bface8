"""ORIG against BT and MT training: a logistic regression over a frozen sentence encoder.

The problem is convex, so no seed comes into it.
"""

from pathlib import Path

import numpy as np
import torch
import transformers
from harness.steps import ENCODER
from harness.tables import accuracy, interval, print_table
from samples import read
from torch import Tensor
from torch.nn import functional

from spacy_codec.models.batches import Budget, map_batches

CLASSES = ["entailment", "neutral", "contradiction"]
VARIANTS = {"ORIG": "mnli", "BT": "mnli-bt", "MT": "mnli-mt"}
TESTS = {
    "English": ["xnli-en"],
    "Translate-test": ["xnli-de-en", "xnli-es-en"],
    "Zero-shot": ["xnli-de", "xnli-es"],
}
PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # Each variant's is chosen on its own training pairs.


def main(samples: Path, translated: Path) -> None:
    files = {path.stem: path for folder in (samples, translated) for path in folder.glob("*.tsv")}
    names = [*VARIANTS.values(), *(name for names in TESTS.values() for name in names)]
    tables = {name: read(files[name])[1:] for name in names}
    vectors = embed([text for rows in tables.values() for row in rows for text in row[:2]])
    pairs = {name: features(rows, vectors) for name, rows in tables.items()}
    gold = {n: torch.tensor([CLASSES.index(row[2]) for row in rows]) for n, rows in tables.items()}
    premises = [row[0] for row in tables["xnli-en"]]
    right: dict[tuple[str, str], np.ndarray] = {}
    lines = []
    for variant, name in VARIANTS.items():
        mean, deviation = pairs[name].mean(0), pairs[name].std(0)
        scaled = {n: (x - mean) / deviation for n, x in pairs.items()}
        penalty = max(PENALTIES, key=lambda p: cross_validate(scaled[name], gold[name], p))
        model = fit(scaled[name], gold[name], penalty)
        lines.append([variant, str(penalty)])
        for test, parts in TESTS.items():
            hits = [(model(scaled[n]).argmax(1) == gold[n]).numpy() for n in parts]
            right[variant, test] = accuracy(np.mean(hits, 0), premises)
            gain = interval(right[variant, test] - right["ORIG", test], "+")
            lines[-1] += [interval(right[variant, test]), gain * (variant != "ORIG")]
    print_table(["", "Penalty", *(cell for test in TESTS for cell in (test, "Gain"))], lines)


@torch.no_grad()
def embed(texts: list[str]) -> dict[str, Tensor]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    model = transformers.AutoModel.from_pretrained(ENCODER, dtype=torch.float32).eval()

    def pool(rows: list[list[int]]) -> list[Tensor]:
        inputs = tokenizer.pad({"input_ids": rows}, return_tensors="pt")
        states = model(**inputs).last_hidden_state
        return list(functional.normalize((states * inputs.attention_mask[..., None]).sum(1)))

    distinct = list(dict.fromkeys(texts))
    rows = tokenizer(distinct, truncation=True).input_ids
    return dict(
        zip(distinct, map_batches(pool, rows, len, Budget(torch.device("cpu"), 1)), strict=True)
    )


def features(rows: list[list[str]], vectors: dict[str, Tensor]) -> Tensor:
    u, v = (torch.stack([vectors[row[side]] for row in rows]) for side in (0, 1))
    return torch.cat([u, v, (u - v).abs(), u * v], 1)


def fit(inputs: Tensor, labels: Tensor, penalty: float) -> torch.nn.Module:
    model = torch.nn.Linear(inputs.shape[1], len(CLASSES))
    for parameter in model.parameters():
        torch.nn.init.zeros_(parameter)
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = (
            functional.cross_entropy(model(inputs), labels) + penalty * model.weight.pow(2).sum()
        )
        value.backward()
        return value.detach()

    optimizer.step(loss)
    return model


def cross_validate(inputs: Tensor, labels: Tensor, penalty: float) -> int:
    """How many pairs are right, over five folds."""
    folds = torch.arange(len(labels)) * 5 // len(labels)
    right = 0
    for held in (folds == fold for fold in range(5)):
        model = fit(inputs[~held], labels[~held], penalty)
        right += int((model(inputs[held]).argmax(1) == labels[held]).sum())
    return right
