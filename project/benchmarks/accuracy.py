"""Exact-span F1 on human translations, always with weights that were fitted without the language.

Run `ranker --folds` first, with the same output folder, which is also the cache.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from harness.gold import RUNS, T5, labels
from harness.sets import ParallelSet, every_set
from harness.tables import print_table, spread
from ranker import held_out
from ranker.examples import MINILM, TWIN_LANGUAGES, models_of
from spacy.tokens import Doc

from spacy_codec.evaluation import evaluate
from spacy_codec.pipeline.projector import Projector
from spacy_codec.settings import LABSE, MBERT

ENCODERS = [LABSE, MINILM, MBERT, "FacebookAI/xlm-roberta-base"]
COMPARED = ["MASSIVE sw", "MASSIVE am", "MASSIVE th", "MASSIVE ta", "MAFAND twi", "xSID ja"]
ALL = "lexicon,encoder,model"

Records = Sequence[int] | None  # None is the whole set.


def selected(docs: list[Doc], records: Records) -> list[Doc]:
    return docs if records is None else [docs[n] for n in records]


def projected(
    dataset: ParallelSet,
    evidence: str,
    model: str | None = None,
    records: Records = None,
    encoder: str = LABSE,
) -> list[Doc]:
    projector = dataset.projector(held_out(dataset), evidence, model, encoder)
    return list(projector.pipe(selected(dataset.docs[0], records)))


def baseline(
    dataset: ParallelSet, method: str, model: str = T5, records: Records = None
) -> list[Doc]:
    projector = Projector(dataset.settings(method=method, model=model))
    return list(projector.pipe(selected(dataset.docs[0], records)))


def f1(dataset: ParallelSet, docs: list[Doc], records: Records = None) -> float:
    return evaluate(docs, selected(dataset.docs[1], records), samples=0)["f1"]


def scores_with_interval(dataset: ParallelSet, docs: list[Doc]) -> list[Any]:
    """Return F1, its interval, and the calibration error."""
    score = evaluate(docs, dataset.docs[1])
    error = score["confidence"]["calibration_error"]
    return [score["f1"], "{:.1f} to {:.1f}".format(*score["interval"]), f"{error:.3f}"]


def best_possible(dataset: ParallelSet) -> float:
    """Return the highest F1 that the differences between the two sides' labels allow."""
    pairs = [(labels(source), labels(gold)) for source, gold in zip(*dataset.docs, strict=True)]
    is_included = dataset.settings().includes_label
    total = sum(count for a, b in pairs for label, count in (a + b).items() if is_included(label))
    return 200 * sum((a & b).total() for a, b in pairs) / total


def sample(dataset: ParallelSet, count: int) -> list[int]:
    return spread(range(len(dataset.docs[1])), count)


def without_a_model(sets: list[ParallelSet]) -> None:
    for massive in (True, False):
        rows, predicted, golds = [], [], []
        for dataset in (dataset for dataset in sets if (dataset.corpus == "MASSIVE") == massive):
            singles = [projected(dataset, "lexicon"), projected(dataset, "encoder")]
            both = projected(dataset, "lexicon,encoder")
            rows.append(
                [
                    dataset,
                    *(f1(dataset, x) for x in singles),
                    *scores_with_interval(dataset, both),
                    best_possible(dataset),
                ]
            )
            predicted += both
            golds += dataset.docs[1]
        header = ["Set", "`lexicon`", "`encoder`", "Both", "95% interval"]
        print_table([*header, "Calibration error", "Best possible"], with_mean(rows))
        confidence = evaluate(predicted, golds, samples=0)["confidence"]
        print(
            f"Over all of these, the calibration error is {confidence['calibration_error']:.3f}.\n"
        )


def word_alignment(sets: list[ParallelSet]) -> None:
    for massive in (True, False):
        group = [dataset for dataset in sets if (dataset.corpus == "MASSIVE") == massive]
        print_table(
            ["Set", "`align`"], with_mean([[x, f1(x, baseline(x, "align"))] for x in group])
        )


def with_a_model(sets: list[ParallelSet]) -> None:
    """Score the aligners with a translation model. flan-t5-base is too slow to run alone."""
    rows, by_name = [], {(dataset.corpus, dataset.lang): dataset for dataset in sets}
    for corpus, lang, model in RUNS:
        dataset = by_name[corpus, lang]
        alone = f1(dataset, projected(dataset, "model", model)) if model == T5 else ""
        rows.append([dataset, Path(model).name, alone, f1(dataset, projected(dataset, ALL, model))])
    print_table(["Set", "Model", "`model`", "`auto`"], with_mean(rows))


def twins(sets: list[ParallelSet]) -> None:
    """Compare the two tiny NLLB-like models, of which one was fine-tuned on markers."""
    rows = []
    for dataset in (
        dataset
        for dataset in sets
        if dataset.corpus == "MASSIVE" and dataset.lang in TWIN_LANGUAGES
    ):
        for model in models_of(dataset):
            records = sample(dataset, 150)
            found = [baseline(dataset, "paper", model, records)]
            found += [projected(dataset, evidence, model, records) for evidence in ("model", ALL)]
            rows.append([Path(model).name, dataset.lang, *(f1(dataset, x, records) for x in found)])
    print_table(["Model", "Language", "`paper`", "`model`", "`auto`"], with_mean(sorted(rows)))


def encoders(sets: list[ParallelSet]) -> None:
    rows = []
    for dataset in (dataset for dataset in sets if str(dataset) in COMPARED):
        records = sample(dataset, 100)
        found = (projected(dataset, "encoder", None, records, name) for name in ENCODERS)
        rows.append([dataset, *(f1(dataset, docs, records) for docs in found)])
    print_table(["Set", "LaBSE", "MiniLM", "mBERT", "XLM-R"], with_mean(rows))


def with_mean(rows: list[list[Any]]) -> list[list[Any]]:
    means = [
        mean(c) if all(isinstance(x, float) for x in c) else "" for c in zip(*rows, strict=True)
    ]
    return [*rows, ["Mean", *means[1:]]]


TABLES = [without_a_model, word_alignment, with_a_model, twins, encoders]


def main(data: Path, output: Path, tables: list) -> None:
    sets = list(every_set(data, output))
    for table in tables:
        table(sets)
