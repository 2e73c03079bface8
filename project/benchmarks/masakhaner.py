"""Table 1 of Le et al. (2024): CoNLL-2003 to the 18 MasakhaNER 2.0 languages that NLLB knows.

Each step is skipped if its output exists, so a run can be stopped and started again.
"""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from statistics import mean
from typing import Any

import spacy
from harness.steps import for_tagging, for_training, step, translated
from harness.tables import print_table
from spacy.cli.train import train
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.evaluation import evaluate
from spacy_codec.runner import Input, annotate_job
from spacy_codec.settings import Settings

CONFIG = Path(__file__).parents[1] / "configs" / "ner_transformer.cfg"
PUBLISHED = Path(__file__).with_name("masakhaner_published.csv")
NAMES = {"train": ("eng.train", "train.txt"), "dev": ("eng.testa", "valid.txt", "dev.txt")}
EPOCHS = {"english": 10, "projected": 5}


def main(
    conll: Path,
    masakhaner: Path,
    output: Path,
    languages: str = "all",
    seeds: int = 5,
    method: str = "paper",
    model: str = "facebook/nllb-200-distilled-600M",
    translator: str = "facebook/nllb-200-3.3B",
    markers_model: str = "ychenNLP/nllb-200-3.3B-easyproject",
    aligner: str = "google-bert/bert-base-multilingual-cased",
    encoder: str = "microsoft/mdeberta-v3-base",
    gpu: int = -1,
) -> None:
    """`conll` has CoNLL-2003's English files, and `masakhaner` has LANG/test.txt."""
    rows = csv.DictReader(PUBLISHED.read_text(encoding="utf-8").splitlines())
    published = {row.pop("language"): row for row in rows}
    codes = list(published) if languages == "all" else languages.split(",")
    if unknown := set(codes) - set(published):
        raise SystemExit(f"Table 1 has no {', '.join(unknown)}. It has {', '.join(published)}.")
    tests = {code: find(masakhaner / code, "test.txt") for code in codes}
    sources = {split: find(conll, *names) for split, names in NAMES.items()}
    chosen = [conll, masakhaner, method, model, translator, markers_model, aligner, encoder]
    check_settings(output, list(map(str, chosen)))
    english, dev = (output / f"{split}.spacy" for split in NAMES)
    for path, source in zip((english, dev), sources.values(), strict=True):
        formats.write(for_tagging(source, "en"), path)

    def fit(corpus: Path, epochs: int, seed: int) -> Path:
        folder = corpus.with_suffix(f".{seed}")
        if not (folder / "finished").exists():
            overrides = {"paths.train": str(corpus), "paths.dev": str(dev), "system.seed": seed}
            overrides |= {"training.max_epochs": epochs}
            overrides |= {"paths.encoder": encoder}
            train(CONFIG, folder, use_gpu=gpu, overrides=overrides)
            (folder / "finished").touch()
        return folder / "model-best"

    baselines = [fit(english, EPOCHS["english"], seed) for seed in range(seeds)]
    methods: dict[str, dict[str, Any]] = {
        "align": {"method": "align", "method_config": {"encoder": aligner}},
        "markers": {"method": "markers", "model": markers_model},
        "codec": {"method": method, "model": model},
    }
    scores = {}
    for code in codes:
        folder, gold = output / code, output / code / "gold.spacy"
        folder.mkdir(exist_ok=True)
        formats.write(for_tagging(tests[code], code), gold)
        out = {"source_lang": "en", "target_lang": code, "model": translator}
        back = {"source_lang": code, "target_lang": "en", "model": translator}
        train_set = translated(english, out, folder / "train" / "source.spacy")
        test_set = translated(gold, back, folder / "test" / "source.spacy")
        found = {"english": [score(tag(spacy.load(path), gold), gold) for path in baselines]}
        for name, config in methods.items():
            source = english if name == "markers" else train_set  # It translates for itself.
            job = for_training(out | config)
            projected = step(job, Input(source, "en"), folder / "train" / f"{name}.spacy", "drop")
            combined = folder / f"{name}.spacy"
            formats.write([*formats.read(english, "en"), *formats.read(projected, code)], combined)
            taggers = (fit(combined, EPOCHS["projected"], seed) for seed in range(seeds))
            found[f"train-{name}"] = [score(tag(spacy.load(path), gold), gold) for path in taggers]
            for seed, tagger in enumerate(baselines if name != "markers" else ()):
                job = annotate_job(Settings(**out | config, translator=translator), str(tagger))
                path = step(job, Input(test_set, code), folder / "test" / f"{name}.{seed}.spacy")
                found.setdefault(f"test-{name}", []).append(score(formats.read(path, code), gold))
        scores[code] = found
    (output / "scores.json").write_text(json.dumps(scores, indent=2) + "\n")
    compare(scores, published)


def find(folder: Path, *names: str) -> Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise SystemExit(f"{folder} has no {' or '.join(names)}. Check the path in project.yml's vars.")


def check_settings(output: Path, settings: list[str]) -> None:
    """Refuse a folder that holds a run with other settings, as finished steps are reused."""
    record = output / "settings.json"
    if record.exists() and json.loads(record.read_text()) != settings:
        raise SystemExit(f"{output} holds a run with other settings. Remove it, or name another.")
    output.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(settings))


def tag(nlp: spacy.Language, gold: Path) -> Iterable[Doc]:
    """Run a pipeline on the gold tokens."""
    return nlp.pipe(
        Doc(nlp.vocab, [t.text for t in doc], [bool(t.whitespace_) for t in doc])
        for doc in formats.read(gold, "xx")
    )


def score(predicted: Iterable[Doc], gold: Path) -> float:
    return evaluate(predicted, formats.read(gold, "xx"), samples=0)["f1"]


def compare(
    scores: dict[str, dict[str, list[float]]], published: dict[str, dict[str, str]]
) -> None:
    """Print our mean F1 over the seeds, with the published one in brackets."""
    columns = list(next(iter(published.values())))
    rows = {
        code: [(mean(found[column]), float(published[code][column])) for column in columns]
        for code, found in scores.items()
    }
    by_column = zip(*rows.values(), strict=True)
    rows["mean"] = [tuple(map(mean, zip(*cells, strict=True))) for cells in by_column]
    lines = [[code, *(f"{a:.1f} ({b:.1f})" for a, b in cells)] for code, cells in rows.items()]
    print_table(["Ours (published)", *columns], lines)
